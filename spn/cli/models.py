"""`spn info`, `spn convert` and `spn draw`."""
