"""Bayesian and Markov networks: a file for each format, and one for other libraries' objects."""
