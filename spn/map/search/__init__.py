"""Exact MAP by branch and bound, and the heuristics that share its kernels."""
