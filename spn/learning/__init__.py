"""Learning networks from tables."""

import lazy_loader

# The names load on first use, so that `settings` and `recursive` can be imported without SciPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
