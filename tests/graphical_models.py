"""Random graphical models, their files in each format, and enumeration that shares no code with the product."""

import itertools
import math
from typing import NamedTuple

import numpy as np

import spn
from spn.model.graphical import bayesian_network, markov_network


class Toy(NamedTuple):
    sizes: list
    scopes: list  # In a Bayesian network, scope `i` ends with variable `i`.
    tables: list
    is_bayesian: bool

    def model(self):
        variables = [spn.Variable(f"x{i}", range(size)) for i, size in enumerate(self.sizes)]
        if self.is_bayesian:
            return bayesian_network(variables, [scope[:-1] for scope in self.scopes], self.tables)
        return markov_network(variables, self.scopes, self.tables)

    def log_joint(self):
        """Return the log value of every assignment, with an axis for each variable."""
        grid, joint = np.indices(self.sizes), np.zeros(self.sizes)
        with np.errstate(divide="ignore"):
            for scope, table in zip(self.scopes, self.tables, strict=True):
                joint = joint + np.log(table[tuple(grid[scope])])
        return joint


def random_toy(rng, count=7, is_bayesian=None, spread=1.0, sizes=(1, 2, 2, 2, 3, 4)):
    """Its tables have zeros and repeats. Their positive numbers span up to `spread` times 3 nats."""
    is_bayesian = rng.random() < 0.5 if is_bayesian is None else is_bayesian
    sizes, order, zeros = rng.choice(sizes, count).tolist(), rng.permutation(count).tolist(), rng.choice([0, 0.1, 0.3])
    if is_bayesian:
        scopes = [[*map(int, rng.permutation(order[: order.index(v)])[: rng.integers(4)]), v] for v in range(count)]
    else:
        scopes = [rng.permutation(count)[: rng.integers(4)].tolist() for _ in range(rng.integers(1, 2 * count))]
    tables = []
    for scope in scopes:
        shape = [sizes[v] for v in scope]
        logs = rng.integers(3, size=shape) if rng.random() < 0.4 else rng.uniform(0, 3, shape)
        table = np.array(np.exp(-spread * logs) * (rng.random(shape) >= zeros * bool(scope)))
        if is_bayesian or (scope and rng.random() < 0.3):
            table[..., 0] += table.sum(axis=-1) == 0
            table /= table.sum(axis=-1, keepdims=True)
        tables.append(table)
    return Toy(sizes, scopes, tables, is_bayesian)


def random_task(rng, toy):
    """Return evidence, which may hold sets of states, and the names to maximise."""
    roles = rng.choice(list("gmms" if rng.random() < 0.7 else "gmmm"), len(toy.sizes))
    evidence = {}
    for v, size in enumerate(toy.sizes):
        if roles[v] == "g" and rng.random() < 0.6:
            evidence[f"x{v}"] = int(rng.integers(size))
        elif size > 2 and rng.random() < 0.2:
            evidence[f"x{v}"] = set(rng.permutation(size)[:2].tolist())
    return evidence, [f"x{v}" for v in np.flatnonzero(roles == "m")]


def restricted(toy, evidence):
    joint, grid = toy.log_joint(), np.indices(toy.sizes)
    for name, states in evidence.items():
        joint = np.where(
            np.isin(grid[int(name[1:])], list(states) if isinstance(states, set) else states), joint, -np.inf
        )
    return joint


def log_sum(joint, keep=()):
    """Sum out all but these axes, which stay in their order."""
    moved = np.moveaxis(joint, keep, range(len(keep)))
    return np.logaddexp.reduce(moved.reshape(*moved.shape[: len(keep)], -1), axis=-1)


def answers(toy, evidence, maximize):
    """Return the log value of each possible answer."""
    values = log_sum(restricted(toy, evidence), [int(name[1:]) for name in maximize])
    return {states: float(value) for states, value in np.ndenumerate(values) if value > -math.inf}


def grid(rng, side, table=None):
    """A Markov network on a square grid, as wide as its side."""
    cells = np.arange(side * side).reshape(side, side)
    scopes = [[int(a), int(b)] for rows in (cells, cells.T) for row in rows for a, b in itertools.pairwise(row)]
    tables = [rng.uniform(0.5, 2, (2, 2)) if table is None else np.array(table, float) for _ in scopes]
    return Toy([2] * side * side, scopes, tables, False)


def two_layers(rng, faults, findings, causes=6):
    """Each finding is a noisy-or of a few random faults, which makes the network wide."""
    scopes = [[v] for v in range(faults)]
    scopes += [[*rng.permutation(faults)[:causes].tolist(), v] for v in range(faults, faults + findings)]
    present = np.moveaxis(np.indices([2] * causes), 0, -1)
    absent = [0.99 * np.prod(rng.uniform(0.2, 0.8, causes) ** present, axis=-1) for _ in range(findings)]
    tables = [np.array([0.98, 0.02])] * faults + [np.stack([own, 1 - own], axis=-1) for own in absent]
    return Toy([2] * (faults + findings), scopes, tables, True)


STATES = "<5", "Asy/Patch", "12+", "no"


def _flat(numbers, separator=" "):
    return separator.join(map(repr, np.ravel(numbers).tolist()))


def to_bif(toy, rng):
    lines = ["network toy {", "}"]
    for v, size in enumerate(toy.sizes):
        lines += [f"variable x{v} {{", f"  type discrete [ {size} ] {{ {', '.join(STATES[:size])} }};", "}"]
    for (*parents, v), table in zip(toy.scopes, toy.tables, strict=True):
        lines.append(f"probability ( x{v}{' | ' * bool(parents)}{', '.join(f'x{p}' for p in parents)} ) {{")
        rows = list(np.ndindex(table.shape[:-1]))
        rng.shuffle(rows)
        if not parents or rng.random() < 0.3:
            lines.append(f"  table {_flat(np.moveaxis(table, -1, 0), ', ')};")
            rows = []
        elif rng.random() < 0.3:
            lines.append(f"  default {_flat(table[rows.pop()], ', ')};")
        lines += [f"  ({', '.join(STATES[s] for s in row)}) {_flat(table[row], ', ')};" for row in rows] + ["}"]
    return "\n".join(lines) + "\n"


def to_hugin(toy, rng):
    def nested(table):
        return f"({_flat(table)})" if table.ndim == 1 else "(" + " % a row\n".join(map(nested, table)) + ")"

    lines = ['net { HR_Desc = "100% {ours}; really"; }']
    for v, size in enumerate(toy.sizes):
        states = " ".join(f'"{state}"' for state in STATES[:size])
        lines += [f"node x{v}", "{", f'  label = "Node {v}";', f"  states = ({states});", "}"]
    for (*parents, v), table in zip(toy.scopes, toy.tables, strict=True):
        lines += [f"potential (x{v} | {' '.join(f'x{p}' for p in parents)})", f"{{ data = {nested(table)}; }}"]
    return "\n".join(lines) + "\n"


def _tags(template, values):
    return "".join(template.format(str(value).replace("<", "&lt;")) for value in values)


def to_xmlbif(toy, rng):
    lines = ['<?xml version="1.0"?>', '<BIF VERSION="0.3"><NETWORK>']
    for v, size in enumerate(toy.sizes):
        lines.append(
            f'<VARIABLE TYPE="nature"><NAME>x{v}</NAME>{_tags("<OUTCOME>{}</OUTCOME>", STATES[:size])}</VARIABLE>'
        )
    for (*parents, v), table in zip(toy.scopes, toy.tables, strict=True):
        given = _tags("<GIVEN>x{}</GIVEN>", parents)
        lines.append(f"<DEFINITION><FOR>x{v}</FOR>{given}<TABLE>{_flat(table)}</TABLE></DEFINITION>")
    return "\n".join([*lines, "</NETWORK></BIF>\n"])


def to_xdsl(toy, rng):
    lines = ['<?xml version="1.0" encoding="ISO-8859-1"?>', '<smile version="1.0"><nodes>']
    for (*parents, v), table in zip(toy.scopes, toy.tables, strict=True):
        inside = _tags('<state id="{}"/>', STATES[: toy.sizes[v]]) + f"<parents>{_tags('x{} ', parents)}</parents>"
        lines.append(f'<cpt id="x{v}">{inside}<probabilities>{_flat(table)}</probabilities></cpt>')
    return "\n".join([*lines, "</nodes></smile>\n"])


def to_uai(toy, rng):
    lines = ["BAYES" if toy.is_bayesian else "MARKOV", len(toy.sizes), _flat(toy.sizes), len(toy.scopes)]
    order = rng.permutation(len(toy.scopes))
    lines += [_flat([len(toy.scopes[at]), *toy.scopes[at]]) for at in order]
    lines += [f"\n{toy.tables[at].size}\n {_flat(toy.tables[at])}" for at in order]
    return "\n".join(map(str, lines)) + "\n"


WRITERS = to_bif, to_hugin, to_xmlbif, to_xdsl, to_uai
