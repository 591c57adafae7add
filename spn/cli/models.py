"""`spn info`, `spn convert` and `spn draw`."""

import json
import warnings
from pathlib import Path
from typing import Any

import click

from spn.cli.group import main
from spn.cli.options import BASE, PATH
from spn.cli.terminal import notice, print_table

_VARIABLES_SHOWN = 20

_model = click.argument("model", type=PATH)


@main.command()
@_model
@BASE
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every variable.")
def info(model: Path, base: int | None, as_json: bool) -> None:
    """Check MODEL, and describe it."""
    from spn.api.summary import summarize
    from spn.formats.reading import load

    network = load(model, base=base)
    facts = summarize(network)
    if as_json:
        click.echo(json.dumps(facts))
        return
    print_table((), (_graphical_lines if "width" in facts else _network_lines)(facts))
    click.echo()
    if "milp" in facts:
        print_table(("MILP", "columns", ""), _formulations(facts["milp"]))
        click.echo()
    rows = [(v.name, v.listed() or "continuous") for v in network.variables[:_VARIABLES_SHOWN]]
    more = len(network.variables) - len(rows)
    print_table(("variable", "states"), rows + [("...", f"and {more:,} more, which --json lists")] * (more > 0))


def _network_lines(facts: dict[str, Any]) -> list[tuple[str, str]]:
    shape = "{shared:,} with several parents" if facts["shared"] else "a tree"
    lines = {
        "variables": "{variables:,}" + ", of which {continuous:,} continuous" * bool(facts["continuous"]),
        "nodes": "{nodes:,} (" + shape + ")",
        "  sums": "{sums:,}",
        "  products": "{products:,}",
        "  leaves": "{leaves:,}",
        "edges": "{edges:,}",
        "depth": "{depth:,}",
        "log Z": _log_z(facts),
    }
    return [(name, line.format(**facts)) for name, line in lines.items()]


def _graphical_lines(facts: dict[str, Any]) -> list[tuple[str, str]]:
    cells = "{cells:,.0f}" if facts["cells"] < 1e12 else "{cells:.1e}"
    lines = {
        "kind": "{kind} network",
        "variables": "{variables:,}",
        "tables": "{tables:,}, with {numbers:,} numbers, of which {zeros:,} are 0",
        "width": "{width:,}, and " + cells + " cells to eliminate; evidence lowers both",
        "log Z": "unknown: the model is too wide" if facts["too_wide"] and facts["log_z"] is None else _log_z(facts),
    }
    return [(name, line.format(**facts)) for name, line in lines.items()]


def _log_z(facts: dict[str, Any]) -> str:
    return "none: the network is 0 everywhere" if facts["log_z"] is None else f"{round(facts['log_z'], 9) + 0.0:.9g}"


def _formulations(sizes: dict[str, Any]) -> list[tuple[str, str, str]]:
    rows = []
    for name, size in sizes["formulations"].items():
        remarks = {"only bounds the optimum": size["fits"] and not size["exact"], "the default": name == sizes["auto"]}
        columns = f"about {size['columns']:,}" if size["fits"] else "over the limit"
        rows.append((name, columns, "; ".join(remark for remark, applies in remarks.items() if applies)))
    return rows


@main.command()
@_model
@BASE
@click.option("-o", "--output", type=PATH, required=True, help="A .json, .npz, .spn, .maxspn, .bif or .uai file.")
@click.option(
    "--format",
    type=click.Choice(["json", "npz", "usp", "maxspn", "bif", "uai"], case_sensitive=False),
    help="What to write, whatever the suffix.",
)
def convert(model: Path, base: int | None, output: Path, format: str | None) -> None:
    """Write MODEL in another format. JSON, .npz and BIF keep the names.

    BIF and UAI hold a Bayesian or Markov network's tables. For the others, it is compiled to a sum-product network.
    """
    from spn.formats.reading import load
    from spn.formats.writing import LossWarning, save

    network = load(model, base=base)
    with warnings.catch_warnings(record=True, action="always", category=LossWarning) as losses:
        save(network, output, format)
    for loss in losses or ():
        notice(str(loss.message))


@main.command()
@_model
@BASE
@click.option("-o", "--output", type=PATH, required=True, help="A .svg, .png, .pdf or .dot file.")
@click.option("--max-edges", type=click.IntRange(0), metavar="N", help="Draw only the top N edges (1,000).")
def draw(model: Path, base: int | None, output: Path, max_edges: int | None) -> None:
    """Draw MODEL, with Graphviz."""
    from spn.formats import drawing
    from spn.formats.reading import load

    network = load(model, base=base)
    limit = drawing.MAX_EDGES if max_edges is None else max_edges
    drawing.draw(network, output, max_edges=limit)
    if (edges := drawing.count_edges(network)) > limit:
        notice(f"Drew the top {limit:,} of {edges:,} edges; --max-edges changes that.")
