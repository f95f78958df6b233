"""Bandit experiments at compiled speed.

Each name is imported on first use. So neither `import jaxbandit` nor `jaxbandit --help` has to import JAX.
"""

import lazy_loader

from jaxbandit.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # the names are in __init__.pyi
