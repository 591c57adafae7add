"""The user's constraints."""

from collections.abc import Iterable

from spn.constraints.model import Constraints
from spn.errors import InputError
from spn.network import Network


def parse(network: Network, where: object, files: Iterable[object] = ()) -> Constraints:
    if where or files:
        raise InputError("constraints cannot be read yet")
    return Constraints()
