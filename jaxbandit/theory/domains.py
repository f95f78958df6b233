"""The values that each argument of a formula may take. Traced arguments have no value yet, and pass."""

import math
import reprlib
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxbandit.core import checks

_ROUNDING = 1e-5
"""How far a float32 result, such as a sum of probabilities, may stray outside a closed range."""

_POSITIVE: dict[str, Any] = {"low": 0, "open_low": True}
_FRACTION: dict[str, Any] = {**_POSITIVE, "high": 1}
_NONNEGATIVE: dict[str, Any] = {"low": 0}
_RANGES: dict[str, dict[str, Any]] = {
    "t": {"low": 1},
    "delta": {**_FRACTION, "open_high": True},
    "c": {"low": 1, "open_low": True},
    **dict.fromkeys(["gamma", "variance", "increment", "std", "tolerance"], _POSITIVE),
    **dict.fromkeys(["epsilon", "next_epsilon", "prior_floor", "probability"], _FRACTION),
    **dict.fromkeys(["information", "divergence", "entropy"], _NONNEGATIVE),
}


def numbers(name: str, value: Any, **limits: Any) -> Any:
    """A float array of any shape, each entry within the `limits` of `checks.number`."""
    if checks.is_traced(value):
        return jnp.asarray(value, float)
    values = np.asarray(value)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be a number or an array of numbers, got {reprlib.repr(value)}")
    values = values.astype(np.float64)
    for extreme in (values.min(), values.max()) if values.size else ():
        rounded_below = limits == _NONNEGATIVE and -_ROUNDING < extreme < 0
        checks.number(name, 0 if rounded_below else extreme, **limits)
    return values


def whole(name: str, value: Any, low: int = 1, high: int = checks.INT32_MAX) -> Any:
    """A float array of whole numbers from `low` to `high`."""
    values = numbers(name, value)
    if not checks.is_traced(values):
        bad = values[(values % 1 != 0) | (values < low) | (values > high)]
        if bad.size:
            checks.integer(name, int(bad[0]) if bad[0].is_integer() else bad[0], low, high)
    return values


def checked(**arguments: Any) -> list[Any]:
    """The arguments as float arrays, each in the range that goes with its name. A floor must not pass 1 / `arms`."""
    values = {
        name: whole(name, value) if name in ("contexts", "arms") else numbers(name, value, **_RANGES[name])
        for name, value in arguments.items()
    }
    for name in ("epsilon", "next_epsilon", "prior_floor"):
        floor, arms = values.get(name, 0), values.get("arms", 1)
        if not checks.is_traced(floor, arms) and np.any(floor * arms > 1 + _ROUNDING):
            raise ValueError(f"{name} must be in (0, 1 / arms], got {np.max(floor):g} with {np.max(arms):g} arms")
    return list(values.values())


def shaped(name: str, value: Any, axes: dict[str, int | None], low: float = -math.inf, high: float = math.inf) -> Any:
    """A float array with the named `axes`, each of the given length or, for None, of any length above 0."""
    values = numbers(name, value, low=low, high=high)
    checks.shape(name, values.shape, list(axes.items()))
    return values


def distributions(name: str, value: Any, axes: dict[str, int | None]) -> Any:
    """Probabilities that sum to 1 along the last of `axes`."""
    values = shaped(name, value, axes, 0)
    if not checks.is_traced(values):
        totals = np.atleast_1d(values.sum(axis=-1))
        if (off := abs(totals - 1) > 10 * _ROUNDING).any():
            raise ValueError(f"{name} must sum to 1 over the arms, got {totals[off][0]:g}")
    return values


TABLE: dict[str, int | None] = {"contexts": None, "arms": None}
