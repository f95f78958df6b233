"""An unconstrained coordinate for each trained setting, which always maps into the range that its field declares."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import logit

from jaxbandit.core.ranges import Range

_INSIDE = 0.01  # a limit is at infinity in the coordinate, so a value on the limit starts this far inside


class Coordinate(NamedTuple):
    """A setting's initial coordinate, and the function from a coordinate to the setting's value."""

    start: np.ndarray
    value: Callable[[Array], Array]


def coordinate(value: np.ndarray, declared: Range | None, allowed: Callable[[np.ndarray], bool]) -> Coordinate:
    """The coordinate for a setting that starts at `value`. `allowed` says whether the learner accepts another value."""
    if value.ndim and (value >= 0).all() and np.allclose(value.sum(axis=-1), 1, atol=1e-4) and not allowed(value / 2):
        start = np.log(np.where(value > 0, value, _INSIDE / value.shape[-1]))
        if allowed(np.asarray(jax.nn.softmax(start + _INSIDE * np.arange(value.shape[-1])))):
            return Coordinate(start, jax.nn.softmax)
    if declared is None or (math.isinf(declared.low) and math.isinf(declared.high)):
        return Coordinate(value, lambda x: x) if value.ndim else _any_number(value)
    low, high = _innermost(declared.low, declared.open_low, 1), _innermost(declared.high, declared.open_high, -1)
    if math.isinf(high):
        return Coordinate(np.log(_gap(value, low, _INSIDE)), lambda x: low + jnp.exp(x))
    if math.isinf(low):
        return Coordinate(np.log(_gap(value, high, _INSIDE)), lambda x: high - jnp.exp(x))
    below, above = (_gap(value, end, _INSIDE / (1 - _INSIDE) * (high - low)) for end in (low, high))
    return Coordinate(
        logit(below / (below + above)), lambda x: jnp.minimum(low + (high - low) * jax.nn.sigmoid(x), high)
    )


def _any_number(value: np.ndarray) -> Coordinate:
    """A coordinate that acts like a logarithm near `value`, so that steps suit its size, but can pass through 0."""
    unit = abs(float(value)) / 10 or 1.0
    return Coordinate(np.arcsinh(value / unit), lambda x: unit * jnp.sinh(x))


def _gap(value: np.ndarray, limit: float, inside: float) -> np.ndarray:
    return np.where(np.isclose(value, limit, atol=1e-30), inside, abs(value - limit))


def _innermost(limit: float, is_open: bool, inward: int) -> float:
    """The float32 number that is nearest to `limit` and inside the range. `inward` is 1 for a lower limit, or -1."""
    rounded = np.float32(limit)
    is_outside = inward * float(rounded) < inward * limit or (is_open and float(rounded) == limit)
    return float(np.nextafter(rounded, np.float32(inward * np.inf)) if is_outside else rounded)
