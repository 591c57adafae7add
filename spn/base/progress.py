"""How long work tells its caller of its progress."""

from collections.abc import Callable

Report = Callable[[float, str], None]  # Is told the share of the work that is done, and a remark.
