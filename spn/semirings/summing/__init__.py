"""The sum-product theorem: sum each leaf, and then pass up the circuit once."""
