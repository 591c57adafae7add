"""`spn export`."""
