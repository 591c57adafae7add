"""Probabilities, marginals, means and samples."""

from spn.inference.queries import conditional_means, log_probability, marginals, sample

__all__ = ["conditional_means", "log_probability", "marginals", "sample"]
