"""LearnSPF: the recursion of LearnSPN, in other semirings."""
