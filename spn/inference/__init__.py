"""Probabilities, marginals, means and samples."""

from spn.inference.queries import conditional_means, encode, log_probability, marginals, sample

__all__ = ["conditional_means", "encode", "log_probability", "marginals", "sample"]
