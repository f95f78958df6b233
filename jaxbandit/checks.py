"""The checks that built-in components make of their settings, for your own `__post_init__`.

Each gives the value back in a standard form, or raises an error that names the argument, the value and what is
allowed. A traced value has nothing to check yet, and passes.
"""

from jaxbandit.core.checks import array, choice, flag, instance, integer, number, positive, probability

__all__ = ["array", "choice", "flag", "instance", "integer", "number", "positive", "probability"]
