"""A decision diagram as a sum-product function: each test is a sum of two products."""

from typing import Any

import padd
from spn.semirings.function import Function, booleans, constant


def from_diagram(diagram: Any) -> Function:
    """Return a `padd` diagram, or a `dd` BDD, as a decomposable function of the variables that it tests.

    A diagram's leaves become constants. A BDD's false and true become the semiring's zero and one.
    """
    if isinstance(diagram, padd.Diagram):
        arrays = padd.to_arrays(diagram)
        nodes = [constant(leaf) for leaf in arrays.leaves]
    else:
        arrays, nodes = padd.bdd_arrays(diagram), [Function.sum(()), Function.product(())]
    literals = [(~literal, literal) for literal in booleans(*arrays.names)]
    tests = (column[len(nodes) :].tolist() for column in (arrays.variable, arrays.low, arrays.high))
    for variable, low, high in zip(*tests, strict=True):
        nodes.append(literals[variable][0] * nodes[low] + literals[variable][1] * nodes[high])
    return nodes[arrays.root]
