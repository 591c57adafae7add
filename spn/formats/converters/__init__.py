"""Networks from the objects of libraries that train circuits on tensors. None of these files imports torch."""
