"""Weighted clauses, and the search that compiles them into a decomposable, deterministic circuit."""
