"""MAP tasks as mixed-integer linear programs."""
