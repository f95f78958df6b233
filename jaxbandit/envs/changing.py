"""Worlds whose means change. Regret is against the best arm of each round."""

import math
import reprlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.protocols import Environment
from jaxbandit.core.records import Round, Spec
from jaxbandit.envs import priors, rounding


class _Changing(Environment):
    """Pays 0 or 1 if the field `std` is None, and otherwise the mean plus Gaussian noise."""

    means: Any

    def _check(self, axes: tuple[str, ...], std: float | None) -> None:
        if std is not None:
            self.set_fields(std=checks.number("std", std, 0))
        name = "means" if std is not None else "with std=None rewards are 0 or 1, so means"
        self.set_fields(means=priors.checked(name, self.means, axes, *_range(std)))
        priors.check_gaps("means", self.means)
        if std is not None:
            rounding.check_spread("std", std, priors.level(self.means))


def _range(std: float | None) -> tuple[float, float]:
    return (0.0, 1.0) if std is None else (-math.inf, math.inf)


def _noise(std: float | None, key: Array) -> Array:
    return (jax.random.uniform if std is None else jax.random.normal)(key, dtype=float)


def _round(means: Array, std: float | None, noise: Array) -> Round:
    return Round(means, noise < means if std is None else means + std * noise)


class Piecewise(_Changing):
    """Means that jump: `Piecewise([[0.9, 0.1], [0.1, 0.9]], [500])` swaps them after round 500.

    Attributes:
        means: Shape (phases, arms), or a distribution such as `Uniform((phases, arms))` to draw for each seed.
        changes: The last round of each phase but the final one, in increasing order.
        std: None pays 0 or 1. A number pays the mean plus Gaussian noise of that standard deviation.
    """

    changes: Any
    std: float | None = None

    def __post_init__(self) -> None:
        self._check(("phases", "arms"), self.std)
        traced = checks.is_traced(self.changes)
        if traced:
            changes = jnp.ravel(jnp.asarray(self.changes, jnp.int32))
        else:
            changes = np.array([checks.integer("each of changes", t) for t in np.ravel(self.changes)], np.int32)
        if len(changes) != self.means.shape[0] - 1 or (not traced and (np.diff(changes) <= 0).any()):
            raise ValueError(
                f"changes must be {self.means.shape[0] - 1} increasing round(s), one fewer than the phases of means, "
                f"got {len(changes) if traced else reprlib.repr(changes.tolist())}"
            )
        self.set_fields(changes=changes)

    @property
    def spec(self) -> Spec:
        return Spec(self.means.shape[1], rewards=_range(self.std))

    def init(self, key: Array) -> Any:
        return priors.drawn(self.means, key)

    def draw(self, t: Array, key: Array) -> tuple[Array, Array]:
        return (t > self.changes).sum(), _noise(self.std, key)

    def round(self, state: Any, t: Array, noise: tuple[Array, Array]) -> Round:
        phase, luck = noise
        return _round(priors.current(self.means, state)[phase], self.std, luck)


class Drifting(_Changing):
    """Means that take independent random walks: after each round, each moves by N(0, `drift`^2).

    Attributes:
        means: The means of round 1, or a distribution such as `Uniform(arms)` to draw for each seed.
        drift: The standard deviation of a step.
        std: None pays 0 or 1, and reflects the walks at 0 and 1. A number pays the mean plus Gaussian noise
            of that standard deviation, and leaves the walks free.
    """

    drift: float = 0.01
    std: float | None = None

    def __post_init__(self) -> None:
        self._check(("arms",), self.std)
        checks.number("drift", self.drift, 0)
        rounding.check_spread("drift", self.drift, priors.level(self.means))

    @property
    def spec(self) -> Spec:
        return Spec(self.means.shape[0], rewards=_range(self.std))

    def init(self, key: Array) -> Array:
        return priors.current(self.means, priors.drawn(self.means, key))

    def draw(self, t: Array, key: Array) -> tuple[Array, Array]:
        steps, luck = jax.random.split(key)
        return jax.random.normal(steps, self.means.shape, float), _noise(self.std, luck)

    def round(self, state: Array, t: Array, noise: tuple[Array, Array]) -> Round:
        return _round(state, self.std, noise[1])

    def update(self, state: Array, t: Array, action: Array, noise: tuple[Array, Array]) -> Array:
        moved = state + self.drift * noise[0]
        return moved if self.std is not None else jnp.abs(moved - 2 * jnp.round(moved / 2))
