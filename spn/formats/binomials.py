"""Binomial leaves, which a network holds as tables."""

import numpy as np
from numpy.typing import ArrayLike

from spn.base.arrays import Floats, Longs

_LEAST_LOG = -708.0  # A rarer outcome is raised to this, so that it stays possible.


def binomial_probabilities(trials: ArrayLike, successes: Longs, log_p: Floats, log_q: Floats) -> Floats:
    """Return the probability of so many successes, given the logs of one success and one failure. All broadcast."""
    from scipy.special import gammaln

    failures = np.subtract(trials, successes)
    with np.errstate(invalid="ignore"):  # An outcome that never occurs may be impossible.
        logs = np.where(successes, successes * log_p, 0.0) + np.where(failures > 0, failures * log_q, 0.0)
    logs += gammaln(np.add(trials, 1)) - gammaln(np.add(successes, 1)) - gammaln(failures + 1)
    return np.where(logs == -np.inf, 0.0, np.exp(logs.clip(_LEAST_LOG)))
