"""The errors that bad input raises."""


class InputError(ValueError):
    """The user's file or argument is wrong. The message names the place and the cause."""


class NodeError(InputError):
    """A fault in a circuit. Whoever knows where `node` came from can restate it with a file and line."""

    def __init__(self, node: int, cause: str) -> None:
        super().__init__(node, cause)
        self.node = node
        self.cause = cause

    def __str__(self) -> str:
        return f"node {self.node}: {self.cause}"
