"""Learning networks from tables."""
