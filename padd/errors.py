"""The errors that callers may want to tell apart."""


class LimitError(MemoryError):
    """A result would pass a stated size limit. The manager and its diagrams stay usable."""


class NotMultilinearError(ValueError):
    """A product would square a parameter that is not binary."""

    def __init__(self, parameter: str, is_probability: bool = False) -> None:
        super().__init__(parameter, is_probability)
        self.parameter, self.is_probability = parameter, is_probability

    def __str__(self) -> str:
        return (
            f"the product is not multilinear: both factors contain the parameter {self.parameter!r}. "
            "For a polynomial in one shared probability, give each part a parameter of its own, and call padd.tie"
        ) + ("" if self.is_probability else ". If it is only ever 0 or 1, declare it with binary=True")


class PrecisionError(ArithmeticError, ValueError):
    """Floats cannot give the digits of a value."""

    def __str__(self) -> str:
        return (
            f"the value would be mostly rounding error: {super().__str__()}. Declare probabilities with "
            "m.probabilities, whose terms never cancel, or use Manager(exact=True) and evaluate"
        )
