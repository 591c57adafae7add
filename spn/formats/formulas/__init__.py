"""Files of Boolean formulas: DIMACS CNF and WCNF, and NNF."""
