"""The errors that callers may want to tell apart."""


class LimitError(MemoryError):
    """A result would pass a stated size limit. The manager and its diagrams stay usable."""


class NotMultilinearError(ValueError):
    """A product would square a parameter that is not binary."""

    def __init__(self, parameter: str) -> None:
        super().__init__(parameter)
        self.parameter = parameter

    def __str__(self) -> str:
        return (
            f"the product is not multilinear: both factors contain the parameter {self.parameter!r}; "
            "declare it with binary=True if it is only ever 0 or 1"
        )
