"""`spn learn`, `spn score`, `spn sample` and `spn impute`."""
