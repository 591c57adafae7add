"""Sum-product functions over any semiring: build, read, compile, learn and sum them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
