"""What all three packages share: compiling kernels, writing files, and showing users' text."""
