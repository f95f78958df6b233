"""The generalised likelihood ratio test for a change.

A split after s rewards corresponds to the point (s, sum of the first s rewards). The test statistic is a convex
function of that point, so its maximum is at a corner of the convex hull of all the points. The hull of n points of a
random walk has about ln n corners on each side, and only these corners are stored (Romano et al., 2023).
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit import Spec, Sum, bounded
from jaxbandit.learners import Detector
from jaxbandit.numerics import divisor, once
from jaxbandit.theory import family_of

_RISE = np.array([[True], [False]])  # row 0 is the lower side of the hull, which tests for a rise in the mean


class Splits(NamedTuple):
    """Points at which an arm's rewards can be split: the `count` and the `total` of the rewards up to each point."""

    count: Array
    total: Sum

    def mean_since(self, earlier: "Splits") -> Array:
        """The mean of the rewards between the `earlier` points and these points."""
        total = (self.total.value - earlier.total.value) - (self.total.error - earlier.total.error)
        return total / divisor(self.count - earlier.count)


class Hull(NamedTuple):
    """The `total` reward, and each side's `corners` in order. The first corner and the unused ones are (0, 0)."""

    total: Sum
    corners: Splits


@jax.jit
def _with_corner(corners: Splits, new: Splits, wanted: Array) -> Splits:
    """If `wanted`, adds the point `new` to both sides of the hull, and drops the corners that are then inside it."""
    size, places = corners.count.shape[1], lax.broadcasted_iota(jnp.int32, corners.count.shape, 1)
    slopes = once(jnp.where(_RISE, 1.0, -1.0) * new.mean_since(corners))
    tangent = jnp.where(slopes == slopes.max(axis=1, keepdims=True), places, size).min(axis=1, keepdims=True)
    place = jnp.where(wanted, tangent + 1, size)
    return jax.tree.map(lambda old, x: jnp.where(places < place, old, jnp.where(places == place, x, 0)), corners, new)


@jax.jit
def _with_space(corners: Splits) -> Splits:
    """Drops one corner from each full side: the one whose two segments differ least in mean, weighted by length."""
    before, here, after = (jax.tree.map(lambda x, i=i: x[:, i : x.shape[1] - 2 + i], corners) for i in range(3))
    a, b = divisor(abs(here.count - before.count)), divisor(abs(after.count - here.count))
    loss = (after.mean_since(here) - here.mean_since(before)) ** 2 / (1 / a + 1 / b)
    places = lax.broadcasted_iota(jnp.int32, corners.count.shape, 1)
    moves = (corners.count[:, -1:] > 0) & (places > lax.argmin(loss, 1, jnp.int32)[:, None])
    return jax.tree.map(lambda x: jnp.where(moves, jnp.pad(x[:, 1:], ((0, 0), (0, 1))), x), corners)


class GLR(Detector):
    r"""Detects a change with a generalised likelihood ratio test, which tries many possible times of the change.

    Suppose that the arm has had $n$ rewards, and let $\hat\mu_{i:j}$ be the mean of rewards $i$ to $j$. The detector
    signals a change if, for some split $s < n$,

    $$s \operatorname{KL}(\hat\mu_{1:s}, \hat\mu_{1:n}) + (n - s) \operatorname{KL}(\hat\mu_{s+1:n}, \hat\mu_{1:n}) >
    \ln \frac{n^{3/2}}{\delta},$$

    where $\operatorname{KL}$ is the Bernoulli or Gaussian divergence. By default, an arm is tested after each of its
    rewards. The experiments of Besson et al. use the same threshold, with `GLR(every=10, stride=5)`. Only the splits
    that can give the largest value are stored, by the method of Romano et al., so memory and time per round do not grow
    with $n$.

    Args:
        delta: The intended probability $\delta$ of a false alarm, from $10^{-37}$ to 1. `None` means $1 / \sqrt{T}$,
            for a horizon of $T$ rounds.
        every: The number of rounds between tests, at least 1. Tests take place in rounds 1, `1 + every`,
            `1 + 2 * every` and so on after a restart. Each tests only the arm that was played in that round, so with
            a value above 1, a fixed cycle of exploration can leave an arm untested.
        stride: The distance between splits, at least 1. The splits are 1, `1 + stride`, `1 + 2 * stride` and so on.
            If `every` and `stride` are both 1, every split is tested after every reward.
        std: `None` for the Bernoulli divergence, which needs rewards in $[0, 1]$. For Gaussian rewards, their standard
            deviation, above 0.
        splits: The number of splits that are stored for a rise, and also for a fall, from 2 to 65,536. Only about
            $\ln n$ splits can ever give the largest value, and the test is exact as long as they fit. A smooth drift
            with little noise can need more. The least important splits are then dropped, which can delay an alarm
            but never causes one.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Piecewise([[1.0], [0.0]], changes=[100])  # one arm, which stops paying after round 100
        >>> detector = jb.learners.GLR(delta=0.01, stride=1)
        >>> run = jb.rollout(env, jb.learners.Restarting(jb.learners.Uniform(), detector), horizon=200)
        >>> run.state.starts.tolist()  # the round of the restart: three losses give 13.6, and the threshold is 11.6
        [103]

    References:
        Besson, Kaufmann, Maillard and Seznec (2022), [Efficient change-point detection for tackling
        piecewise-stationary bandits](https://jmlr.org/papers/v23/20-1384.html).

        Romano, Eckley, Fearnhead and Rigaill (2023), [Fast online changepoint detection via functional pruning CUSUM
        statistics](https://jmlr.org/papers/v24/21-1230.html).
    """

    delta: float | None = bounded(default=None, at_least=1e-37, at_most=1)  # float32's lower limit
    every: int = bounded(default=1, at_least=1)
    stride: int = bounded(default=5, at_least=1)
    std: float | None = bounded(default=None, above=0)
    splits: int = bounded(default=22, at_least=2, at_most=2**16, static=True)

    other_rewards = "For Gaussian arms, give their standard deviation as GLR(std=...)."

    @property
    def rewards(self) -> tuple[float, float]:  # type: ignore[override]
        return (0.0, 1.0) if self.std is None else (-math.inf, math.inf)

    def prepare(self, spec: Spec, horizon: int) -> Detector:
        return self.replace(delta=horizon**-0.5) if self.delta is None else self

    def init(self) -> Hull:
        shape = 2, self.splits + 2  # two extra slots: the origin, and a free one
        return Hull(Sum.zeros(), Splits(jnp.zeros(shape, jnp.int32), Sum.zeros(shape)))

    def update(self, state: Hull, reward: Array, count: Array, t: Array) -> tuple[Hull, Array]:
        is_split = (count > 1) & ((count - 2) % self.stride == 0)
        corners = _with_corner(state.corners, Splits(count - 1, state.total), is_split)
        corners = lax.cond(corners.count[:, -1].max() > 0, _with_space, lambda corners: corners, corners)
        state = Hull(state.total.add(reward), corners)

        def test() -> Array:
            assert self.delta is not None
            return self.statistic(state, count) > 1.5 * jnp.log(count.astype(float)) - jnp.log(self.delta)

        return state, lax.cond((t - 1) % self.every == 0, test, lambda: jnp.array(False))

    def statistic(self, state: Hull, count: Array) -> Array:
        """The largest log likelihood ratio over the splits, for an arm that has had `count` rewards."""
        first, rest = state.corners.count, count - state.corners.count
        means = state.corners.total.value / divisor(first), Splits(count, state.total).mean_since(state.corners)
        before, after = (jnp.clip(mean, *self.rewards) for mean in means)  # rounding can exceed the range
        high = jnp.where(_RISE, after, before), jnp.where(_RISE, rest, first)
        low = jnp.where(_RISE, before, after), jnp.where(_RISE, first, rest)
        return jnp.where(first > 0, family_of(self.std).evidence(*high, *low), 0).max()
