"""Distributions to pass in place of an array, so that every seed gets a problem of its own."""

import abc
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.component import Component, static


class Prior(Component, abc.ABC):
    """An array of `shape` with independent random entries."""

    shape: Any = static()

    def __post_init__(self) -> None:
        self.set_fields(shape=tuple(checks.integer("shape", size) for size in np.ravel(self.shape)))

    @property
    def _support(self) -> tuple[float, float]:
        """The least and greatest possible entry."""
        return -math.inf, math.inf

    @abc.abstractmethod
    def _sample(self, key: Array) -> Array:
        """One array."""


class Normal(Prior):
    """Entries drawn from N(`mean`, `std`^2), afresh for every seed: `Gaussian(Normal(10))`."""

    mean: float = 0.0
    std: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("mean", self.mean)
        checks.number("std", self.std, 0)

    def _sample(self, key: Array) -> Array:
        return self.mean + self.std * jax.random.normal(key, self.shape, jnp.float32)


class Uniform(Prior):
    """Entries drawn uniformly from `low` to `high`, afresh for every seed: `Bernoulli(Uniform(10))`."""

    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("high", self.high, checks.number("low", self.low))

    @property
    def _support(self) -> tuple[float, float]:
        return self.low, self.high

    def _sample(self, key: Array) -> Array:
        return jax.random.uniform(key, self.shape, jnp.float32, self.low, self.high)


def checked(name: str, value: Any, axes: tuple[str, ...], low: float = -math.inf, high: float = math.inf) -> Any:
    """`checks.array`, for a value that may be a `Prior`."""
    if not isinstance(value, Prior):
        return checks.array(name, value, axes, low, high)
    if len(value.shape) != len(axes):
        raise ValueError(f"{name} must have shape ({', '.join(axes)}), got {value}")
    if value._support[0] < low or value._support[1] > high:
        raise ValueError(f"{name} must lie in [{low:g}, {high:g}], which {value} does not; use envs.Uniform within it")
    return value


def drawn(value: Any, key: Array) -> Array | None:
    """The state to keep for `value`: a sample of a prior. A fixed array needs none, and stays shared by all runs."""
    return value._sample(key) if isinstance(value, Prior) else None


def current(value: Any, state: Array | None) -> Array:
    """This run's array, given what `drawn` returned."""
    return jnp.asarray(value if state is None else state, jnp.float32)
