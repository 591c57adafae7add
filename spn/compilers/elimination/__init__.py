"""Variable elimination: on numbers, to answer a question, or as a trace, which is a circuit."""
