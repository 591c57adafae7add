"""Layer 2: probabilities, marginals, means and samples, vectorised across rows."""
