"""MAP queries: read a task, condition, search or translate, decode, check."""
