"""`spn map`."""
