"""What SPFlow's text and JSON share: its parametric leaves."""

from collections.abc import Callable

from spn.base.arrays import Floats, Longs
from spn.formats.toolkits.draft import Draft, unsupported
from spn.formats.toolkits.ragged import Ragged, refuse


def add_parametric(draft: Draft, kind: str, node: Longs, variable: Longs, field: Callable[[str], Ragged]) -> None:
    """Add leaves of one kind. `field` returns the numbers that they have under a name."""

    def number(name: str) -> Floats:
        return single(node, field(name), f"`{name}`")

    match kind:
        case "Bernoulli":
            draft.bernoullis(node, variable, number("p"))
        case "Categorical":
            draft.categoricals(node, variable, field("p"))
        case "Gaussian":
            draft.gaussians(node, variable, number("mean"), number("stdev"))
        case "Uniform":
            draft.uniforms(node, variable, start := number("start"), number("end") - start)
        case _:
            raise unsupported(node, kind)


def single(node: Longs, numbers: Ragged, what: str) -> Floats:
    refuse(node, numbers.length != 1, f"{what} must be one number")
    return numbers.values
