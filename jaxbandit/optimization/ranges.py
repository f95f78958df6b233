"""Finding the range of a setting, and an unconstrained coordinate that always maps into that range.

A learner does not declare its ranges, but it rejects invalid values. So we find a range by trying values.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import logit

Test = Callable[[np.ndarray], bool]

_FAR = 1e6  # a setting counts as unbounded if it may grow by this factor
_INSIDE = 0.01  # a limit is at infinity in the coordinate, so a value on the limit starts this far inside


class Coordinate(NamedTuple):
    """A setting's initial coordinate, and the function from a coordinate to the setting's value."""

    start: np.ndarray
    value: Callable[[Array], Array]


def coordinate(value: np.ndarray, allowed: Test) -> Coordinate | None:
    """The coordinate that suits the range of `value`, or None if no value near it is `allowed`."""
    if value.ndim and (value >= 0).all() and np.allclose(value.sum(axis=-1), 1, atol=1e-4) and not allowed(value / 2):
        start = np.log(np.where(value > 0, value, _INSIDE / value.shape[-1]))
        if allowed(np.asarray(jax.nn.softmax(start + _INSIDE * np.arange(value.shape[-1])))):
            return Coordinate(start, jax.nn.softmax)
    low, high = _limit(value, allowed, -1), _limit(value, allowed, 1)
    if math.isinf(low) and math.isinf(high):
        return Coordinate(value, lambda x: x) if value.ndim else _any_number(value)
    if math.isinf(high):
        return Coordinate(np.log(_gap(value, low, _INSIDE)), lambda x: low + jnp.exp(x))
    if math.isinf(low):
        return Coordinate(np.log(_gap(value, high, _INSIDE)), lambda x: high - jnp.exp(x))
    if np.isclose(low, high, atol=0):
        return None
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


def _limit(value: np.ndarray, allowed: Test, side: int) -> float:
    """The least (`side=-1`) or greatest (`side=1`) allowed entry, found by bisection on the most extreme entry."""
    index = np.argmax(side * value)

    def allows(entry: float) -> bool:
        trial = value.copy()
        trial.flat[index] = entry
        return allowed(trial)

    good = float(value.flat[index])
    bad = side * _FAR * max(1, abs(good))
    if allows(bad):
        return side * math.inf
    while abs(_rank(bad) - _rank(good)) > 1:
        middle = _unrank((_rank(good) + _rank(bad)) // 2)
        good, bad = (middle, bad) if allows(middle) else (good, middle)
    return good


def _rank(number: float) -> int:
    """The position of `number` among all float32 numbers, where 0 has position 0. Bisection on it is exact."""
    return int(math.copysign(np.float32(abs(number)).view(np.int32), number))


def _unrank(rank: int) -> float:
    return math.copysign(np.int32(abs(rank)).view(np.float32), rank)
