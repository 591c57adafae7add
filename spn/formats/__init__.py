"""Files of models, formulas and tasks."""
