"""Parameterized algebraic decision diagrams: functions from 0/1 variables to multilinear expressions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
