"""Sum-product networks: read, learn and query them, and get proven MAP answers."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, so that the command line starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
