"""Layer 1: what a network is, and what can be asked of one."""
