"""How far a double can be trusted with logs."""

LOG_STEP = 600.0  # A weight stays within this log of 1, with room to spare. A chain of sums carries one that would not.
MAX_PRECISE_LOG = 1e5  # A larger log, as from a value far in a Gaussian's tail, keeps too few decimals for a proof.
