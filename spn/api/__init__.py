"""Layer 4: the public functions and estimators. DataFrames enter here and go no deeper."""
