"""Users' tables: files, arrays and DataFrames, and their way to a network's cells and back."""
