"""Tests for a change in one arm's mean, for `Restarting`."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import Room, Spec, Sum, bounded, checks, derived
from jaxbandit.learners import Detector


class Walks(NamedTuple):
    """The `total` of the warm-up rewards, and the cumulative sums that detect a move `up` or `down` from their mean."""

    total: Sum
    up: Array
    down: Array


class CUSUM(Detector):
    r"""Detects a change when an arm's rewards stay above or below their initial mean for long enough.

    Let $u$ be the mean of the arm's first `warmup` rewards. Each later reward $r$ updates two sums, which start at 0:

    $$g^+ \leftarrow \max(0, g^+ + r - u - \epsilon), \qquad g^- \leftarrow \max(0, g^- + u - r - \epsilon).$$

    The detector signals a change when either sum exceeds `threshold`. It accepts any real rewards, and the defaults
    suit rewards in an interval of length 1.

    Args:
        warmup: The number of rewards that estimate $u$, at least 1. These rewards are not tested. `None` means
            $\sqrt{T \ln T / K} / 3$, rounded up, and at most 200. With $K$ arms and a horizon of $T$ rounds, the
            default exploration of `Restarting` gives every arm that many rewards in the first third of the run.
        epsilon: The deviation $\epsilon$ from $u$ that is ignored, at least 0. It should be well below the smallest
            change that you want to detect.
        threshold: The value that a sum must exceed, at least 0. `None` means $\ln T$, which suits one change in a
            horizon of $T$ rounds.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Piecewise([[1.0], [0.0]], changes=[100])  # one arm, which stops paying after round 100
        >>> detector = jb.learners.CUSUM(warmup=50, epsilon=0.1, threshold=4)
        >>> run = jb.rollout(env, jb.learners.Restarting(jb.learners.Uniform(), detector), horizon=200)
        >>> run.state.starts.tolist()  # the round of the restart: each loss adds 0.9, so it takes five
        [105]

    References:
        Liu, Lee and Shroff (2018), [A change-detection based framework for piecewise-stationary multi-armed bandit
        problem](https://arxiv.org/abs/1711.03539).
    """

    warmup: int | None = bounded(default=None, at_least=1)
    epsilon: float = bounded(default=0.1, at_least=0)
    threshold: float | None = bounded(default=None, at_least=0)

    def prepare(self, spec: Spec, horizon: int) -> Detector:
        explored = math.sqrt(horizon * math.log(horizon) / spec.arms)
        warmup = min(max(math.ceil(explored / 3), 1), 200) if self.warmup is None else self.warmup
        return self.replace(warmup=warmup, threshold=math.log(horizon) if self.threshold is None else self.threshold)

    def init(self) -> Walks:
        return Walks(Sum.zeros(), jnp.zeros((), float), jnp.zeros((), float))

    def update(self, state: Walks, reward: Array, count: Array, t: Array) -> tuple[Walks, Array]:
        assert self.warmup is not None and self.threshold is not None
        testing = count > self.warmup
        step = jnp.where(testing, reward - state.total.value / jnp.asarray(self.warmup, float), 0)
        up, down = jnp.maximum(state.up + step - self.epsilon, 0), jnp.maximum(state.down - step - self.epsilon, 0)
        total = jax.tree.map(lambda old, new: jnp.where(testing, old, new), state.total, state.total.add(reward))
        return Walks(total, up, down), jnp.maximum(up, down) > self.threshold


class Halves(NamedTuple):
    """A `ring` buffer of the latest rewards, and the sum of the window's newer half minus that of its older half."""

    ring: Array
    difference: Sum


class TwoWindows(Detector):
    r"""Detects a change when the older and the newer half of an arm's latest rewards differ enough.

    Let $r_1, \dots, r_w$ be the arm's last $w$ rewards. The detector signals a change when

    $$\left| \sum_{i = w/2 + 1}^{w} r_i - \sum_{i = 1}^{w/2} r_i \right| > b.$$

    This is the test of the M-UCB algorithm. It accepts any real rewards, and the default threshold suits rewards in an
    interval of length 1.

    Args:
        window: The number of rewards $w$: an even number from 2 to $2^{24}$. An arm is not tested until it has that
            many rewards.
        threshold: The threshold $b$, at least 0. `None` means $\sqrt{w \ln(2 K T^2) / 2}$, for $K$ arms and a horizon
            of $T$ rounds.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Piecewise([[1.0], [0.0]], changes=[100])  # one arm, which stops paying after round 100
        >>> detector = jb.learners.TwoWindows(window=20, threshold=7.5)
        >>> run = jb.rollout(env, jb.learners.Restarting(jb.learners.Uniform(), detector), horizon=200)
        >>> run.state.starts.tolist()  # the round of the restart: after eight losses, the sums are 10 and 2
        [108]

    References:
        Cao, Wen, Kveton and Xie (2019), [Nearly optimal adaptive procedure with change detection for
        piecewise-stationary bandit](https://proceedings.mlr.press/v89/cao19a.html).
    """

    window: int = bounded(default=200, at_least=2, at_most=2**24)
    threshold: float | None = bounded(default=None, at_least=0)
    room: Room = derived()

    def __post_init__(self) -> None:
        if not checks.is_traced(self.window) and self.window % 2:
            raise ValueError(f"window must be even, so that it has two equal halves, got {self.window}")
        self.set_fields(room=Room.at_least(self.window + 1))

    def prepare(self, spec: Spec, horizon: int) -> Detector:
        window = jnp.asarray(self.window, float) if checks.is_traced(self.window) else self.window
        tuned = (window * math.log(2 * spec.arms * horizon**2) / 2) ** 0.5
        return self.replace(threshold=tuned) if self.threshold is None else self

    def init(self) -> Halves:
        return Halves(jnp.zeros(self.room.size, float), Sum.zeros())

    def update(self, state: Halves, reward: Array, count: Array, t: Array) -> tuple[Halves, Array]:
        states, changed = self.update_arm(jax.tree.map(lambda x: x[None], state), jnp.int32(0), reward, count, t)
        return jax.tree.map(lambda x: x[0], states), changed

    def update_arm(self, states: Halves, arm: Array, reward: Array, count: Array, t: Array) -> tuple[Halves, Array]:
        assert self.threshold is not None
        # A spare slot lets us write before we read. In the other order, XLA would copy the whole buffer.
        slots = self.window + 1
        ring = states.ring.at[arm, count % slots].set(reward)

        def earlier(lag: int) -> Array:
            return jnp.where(count > lag, ring[arm, (count - lag) % slots], 0)

        own = Sum(*(jnp.where(count == 1, 0, part[arm]) for part in states.difference))
        middle = earlier(self.window // 2)
        own = own.add(reward - middle).add(earlier(self.window) - middle)
        difference = Sum(*(part.at[arm].set(new) for part, new in zip(states.difference, own, strict=True)))
        return Halves(ring, difference), (count >= self.window) & (jnp.abs(own.value) > self.threshold)
