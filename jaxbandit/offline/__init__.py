"""Estimate from a log of decisions how well other policies would have done."""

import lazy_loader

# Names are imported on first use, so that `evaluate` on a table of probabilities does not import JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
