"""Layer 2: from formulas and factors to circuits."""
