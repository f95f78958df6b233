"""One round as the environment knows it."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core.arithmetic import zero_within
from jaxbandit.core.fusion import jitted, once
from jaxbandit.protocols.records import MaybeNone, entry
from jaxbandit.typing import PyTree, Scalar

OfArm: TypeAlias = Callable[[Array], Array]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Shortcut:
    """The functions that a round's `means` and `rewards` were made from. One holds only while its array is in use."""

    means: Array | None = None
    rewards: Array | None = None
    mean: OfArm | MaybeNone = None
    reward: OfArm | MaybeNone = None
    best: Scalar | None = None

    def __repr__(self) -> str:
        return "<shortcut>"


_NO_SHORTCUT = Shortcut()
# The functions refer to traced values, so they must not pass through a transformation.
jax.tree_util.register_pytree_node(Shortcut, lambda _: ((), None), lambda *_: _NO_SHORTCUT)


@jitted
def _gap(means: Array, available: Array | None, arm: Array) -> Array:
    means = once(means)  # so that a best arm's regret is exactly 0
    return (means if available is None else jnp.where(available, means, -jnp.inf)).max() - means[arm]


@jitted
def _gap_to(best: Array, mean: Array) -> Array:
    gap = zero_within(best - mean, 2, best)
    return jnp.where(gap < 0, jnp.inf, gap)  # `best` is wrong, so the round must fail


class Round(NamedTuple):
    """One round as the environment knows it. `Environment.round` returns it.

    Attributes:
        means: The expected reward of each arm, of shape `(arms,)`. Regret is computed from it.
        rewards: The reward that each arm would pay, of shape `(arms,)`. The learner sees only the reward of the
            arm that it plays, so all arms may share one random number, unless an action reveals several arms.
        context: An integer from 0 to `spec.contexts - 1`, or `None` if the spec has no contexts.
        features: An array of shape `(features,)`, or `(arms, features)` if `spec.per_arm` is true.
            It is `None` if the spec has no features.
        available: One Boolean per arm, true for the arms that may be played. It is `None` unless `spec.masked`
            is true.
        info: Any other arrays that the `Interaction` needs, such as preferences or costs. The learner never sees them.
        shortcut: `by_arm` sets it.
    """

    means: Array
    rewards: Array
    context: Array | MaybeNone = None
    features: Array | MaybeNone = None
    available: Array | MaybeNone = None
    info: PyTree = None
    shortcut: Shortcut = _NO_SHORTCUT

    @classmethod
    def by_arm(
        cls, arms: int, means: Array | OfArm, rewards: OfArm, *, best: Scalar | None = None, **others: PyTree
    ) -> "Round":
        """Make a round from functions of one arm, so that a run computes only the values of the arm that it plays.

        The round still has whole arrays. They are computed only if a wrapper, a mask or a metric reads them.

        Args:
            arms: The number of arms.
            means: The mean of each arm, as an array or as a function of the arm.
            rewards: A function from an arm to the reward that it would pay.
            best: The largest mean. Without it, every mean is computed to find the largest.
            **others: The other fields of the round, such as `context`.
        """
        mean = means if callable(means) else jnp.asarray(means).__getitem__

        def whole(function: OfArm) -> Array:
            return jax.vmap(lambda arm: jnp.asarray(function(arm), float))(jnp.arange(arms, dtype=jnp.int32))

        arrays = whole(mean) if callable(means) else jnp.asarray(means, float), whole(rewards)
        return cls(*arrays, **others)._replace(shortcut=Shortcut(*arrays, mean, rewards, best))

    def reward(self, arm: Array) -> Array:
        """The reward that `arm` pays."""
        own = self.shortcut
        return jnp.asarray(own.reward(arm), float) if self.rewards is own.rewards else entry(self.rewards, arm)

    def regret(self, arm: Array) -> Array:
        """The largest mean of an available arm, minus the mean of `arm`."""
        own = self.shortcut
        if self.means is own.means and own.best is not None and self.available is None:
            return _gap_to(jnp.asarray(own.best, float), jnp.asarray(own.mean(arm), float))
        return _gap(self.means, self.available, arm)
