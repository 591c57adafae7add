"""Assignments chosen from a diagram: the best, random ones, and the minimal cut sets."""
