"""Filling and repairing under rules, beside Banff and a least-change repair, on one core.

python -m tests.benchmarks.rules [retailers] [repairs] [fills] [speed] [repair_speed]

`retailers` includes Banff if `BANFF_PYTHON` names an interpreter that has it.
"""

import os
import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import spn
from tests.benchmarks.imputation import coded, hidden_table, is_category, scores
from tests.benchmarks.measure import print_row, print_table, timed
from tests.benchmarks.rules_tables import RETAILERS, RULES, survey
from tests.shared_data import DATA

SEEDS = range(5)

BANFF = """
import sys, banff, pandas as pd
table = pd.read_csv(sys.argv[1]).drop(columns="size").rename(columns=lambda name: name.replace(".", "_"))
table["id"] = [f"r{row:03}" for row in table.index]
edits = sys.argv[2].replace(".", "_").replace("==", "=").replace("`", "")
gaps = [(row, name, "FTI") for name in table if name in edits for row in table.id[table[name].isna()]]
status = pd.DataFrame(gaps, columns=["id", "FIELDID", "STATUS"])
found = banff.determin(indata=table, instatus=status, unit_id="id", edits=edits, accept_negative=True).outstatus
for cell in (found if isinstance(found, pd.DataFrame) else found.to_pandas()).itertuples():
    print("deduced", int(cell.id[1:]), cell.FIELDID.replace("_", "."), cell.VALUE)
"""


def columns_of(rule):
    return re.findall("`(.*?)`", rule)


def breaks(table, rules):
    """Tell by row whether a rule whose cells are all known is broken. pandas reads the rules, and we do not."""
    broken = [table[columns_of(rule)].notna().all(axis=1) & ~table.eval(rule, engine="python") for rule in rules]
    return np.any(broken, axis=0)


def retailers():
    table = pd.read_csv(path := DATA / "tables" / "retailers.csv")
    results = {"`impute`": spn.impute(table, where=RETAILERS)}
    results["`repair`, then `impute`"] = spn.impute(repaired := spn.repair(table, RETAILERS)[0], where=RETAILERS)
    if python := os.environ.get("BANFF_PYTHON"):
        edits = "; ".join(RETAILERS) + ";"
        printed = subprocess.run([python, "-c", BANFF, path, edits], capture_output=True, text=True, check=True).stdout
        results["Banff"] = table.copy()
        for row, name, value in re.findall(r"^deduced (\d+) (\S+) (\S+)", printed, re.MULTILINE):
            results["Banff"].loc[int(row), name] = float(value)
    lacks_other = table["other.rev"].isna() & table[["turnover", "total.rev"]].notna().all(axis=1)
    balances, rows = [columns_of(rule) for rule in RETAILERS[:2]], []
    for name, result in results.items():
        is_new = table.isna() & result.notna()
        deduced = sum(is_new[own][table[own].isna().sum(axis=1) == 1].to_numpy().sum() for own in balances)
        is_touched = is_new.any(axis=1)
        rows.append(
            [
                name,
                deduced,
                is_new["other.rev"][lacks_other].sum(),
                is_touched.sum(),
                breaks(result, RETAILERS)[is_touched].sum(),
            ]
        )
    print_table(
        ["Method", "Last gaps of a balance", f"Of {lacks_other.sum()} `other.rev`", "Rows filled", "That break a rule"],
        rows,
    )
    print(
        breaks(table, RETAILERS).sum(),
        "rows break a rule, and after the repair",
        breaks(repaired, RETAILERS).sum(),
        "\n",
    )


def sound_table(name):
    table = pd.read_csv(DATA / "tables" / "mixed" / f"{name}.csv")
    return table[~breaks(table, RULES[name])].reset_index(drop=True)


def spoil(table, rules, random, slips):
    """Spoil one cell that a rule mentions in 5% of the rows. Without `slips`, a number becomes another row's."""
    names = list(dict.fromkeys(name for rule in rules for name in columns_of(rule)))
    spoiled, wrong = table.astype({name: float for name in names if not is_category(table[name])}), {}
    for row in random.choice(len(table), len(table) // 20, replace=False):
        name = wrong[row] = random.choice([name for name in names if pd.notna(table.at[row, name])])
        old, others = table.at[row, name], table[name].dropna()
        if is_category(table[name]):
            spoiled.at[row, name] = random.choice(others[others != old].unique())
        else:
            spoiled.at[row, name] = round(old * random.choice([10, 0.1]), 9) if slips else random.choice(others)
    return spoiled, wrong


def least_changes(table, row, rules):
    """Return each column in which one change can mend a row. Fellegi and Holt's method takes any of these."""
    own, tried = table.loc[[row]], []
    misses = [
        own.eval(f"{rule.replace('==', '- (')})").item() for rule in rules if re.fullmatch(r"[^|']*\+.*==.*", rule)
    ]
    for name in dict.fromkeys(name for rule in rules for name in columns_of(rule)):
        values = list(table[name].dropna().unique())
        if pd.api.types.is_numeric_dtype(table[name]):
            values += [own[name].item() + sign * miss for miss in misses for sign in (1, -1) if miss == miss]
        if own[name].notna().item():
            tried.append(own.loc[[row] * len(values)].assign(**{name: values}, changed=name))
    tried = pd.concat(tried, ignore_index=True)
    return set(tried.changed[~breaks(tried, rules)])


def repairs():
    header = "Table", "Wrong numbers", "Rows that break a rule", "Missed", "By least change", "Ratio"
    print_row(*header, "Restored exactly", "Right cells changed")
    print_row(*["---"] * 8)
    for name, rules in RULES.items():
        table = sound_table(name)
        for slips in True, False:
            counts = np.zeros(5)
            for seed in SEEDS:
                spoiled, wrong = spoil(table, rules, np.random.default_rng(seed), slips)
                repaired, changes = spn.repair(spoiled, rules)
                assert not breaks(repaired, rules).any()
                for row in np.flatnonzero(breaks(spoiled, rules)):
                    changed, column = set(changes.column[changes.row == row]), wrong[row]
                    ties = least_changes(spoiled, row, rules)
                    is_restored = repaired.at[row, column] == table.at[row, column]
                    counts += (
                        1,
                        column not in changed,
                        1 - 1 / len(ties | {column}),
                        is_restored,
                        len(changed - {column}),
                    )
            rows, missed, by_peer, restored, needless = counts
            shares = (f"{own / rows:.1%}" for own in (missed, by_peer))
            kind = "Slipped decimals" if slips else "Another row's"
            print_row(
                name, kind, int(rows), *shares, f"{missed / by_peer:.2f}", f"{restored / rows:.0%}", int(needless)
            )
    print()


def fills():
    rows = []
    for name, rules in RULES.items():
        truth, is_hidden, categories = hidden_table(DATA / "tables" / "mixed" / f"{name}.csv")
        is_sound = ~breaks(truth, rules)
        truth, is_hidden, row = truth[is_sound], is_hidden[is_sound], [name]
        for where in (), rules:
            filled = spn.impute(truth.mask(is_hidden), where=where)
            nrmse, error = scores(coded(filled, truth), coded(truth, truth), is_hidden, categories)
            row += [f"{nrmse:.3f}, {error:.1%}", f"{breaks(filled, rules).mean():.1%}"]
        rows.append(row)
    print_table(
        ["Table", "Errors without rules", "Rows that break one", "Errors with rules", "Rows that break one"], rows
    )


def speed():
    truth, rules = survey(100_000)
    table, rows = truth.mask(np.random.default_rng(1).random(truth.shape) < 0.1), []
    spn.impute(table[:2_000], where=rules)  # Loads the kernels.
    models = {
        "Learning, then filling": (),
        "Filling from the default model": (spn.learn(table, where=rules),),
        "Filling from one LearnSPN network": (spn.learn(table, where=rules, structure="learnspn"),),
    }
    for name, model in models.items():
        (plain, without), (filled, within) = (timed(spn.impute, *model, table, where=own) for own in ((), rules))
        assert filled.notna().all(axis=None)
        assert not breaks(filled, rules).any()
        rows.append(
            [
                name,
                f"{without:.1f} s",
                f"{within:.1f} s",
                f"{within / without:.2f}",
                f"{breaks(plain, rules).mean():.1%}",
            ]
        )
    print_table(["Work", "Without rules", "With rules", "Ratio", "Plain fills that break a rule"], rows)


def repair_speed():
    rows = []
    for count in 1_000, 10_000, 100_000:
        truth, rules = survey(count)
        spoiled, _ = spoil(truth, rules, np.random.default_rng(0), slips=True)
        network, learning = timed(spn.learn, spoiled, where=rules)
        (_, changes), seconds = timed(spn.repair, spoiled, rules, network=network, repeats=2)
        rows.append([f"{count:,}", f"{changes.row.nunique():,}", f"{learning:.1f} s", f"{seconds:.1f} s"])
    print_table(["Rows", "Repaired", "Learning", "Repairing"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (retailers, repairs, fills, speed, repair_speed)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
