"""MAP on graphical models: by elimination where that is exact, and else by compiling for another method."""
