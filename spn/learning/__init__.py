"""Layer 3: learning networks from encoded tables."""
