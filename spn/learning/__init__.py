"""Learning networks from tables."""

import lazy_loader

# The names load on first use: the command line reads `settings`, and the semirings `recursive`, without SciPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
