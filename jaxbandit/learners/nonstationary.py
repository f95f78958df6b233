"""Upper confidence bounds that forget, for worlds that change.

Garivier and Moulines (2011), "On upper-confidence bound policies for switching bandit problems".
Both forget by rewards received, so a late reward is remembered for as long as a prompt one.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.arithmetic import divisor
from jaxbandit.core.component import Room, derived
from jaxbandit.core.protocols import Learner
from jaxbandit.core.records import Feedback, Observation, Spec
from jaxbandit.core.summation import Sum
from jaxbandit.learners.bases import ArmStats, ScoreLearner
from jaxbandit.sampling.arms import is_arm

_LONGEST_WINDOW = 2**24


class WindowState(NamedTuple):
    """The statistics of the window, and what is needed to move it."""

    recent: ArmStats
    lap: ArmStats  # since `seen` was last a multiple of the window
    ring: Array  # (room, 2): arm and reward
    seen: Array


class SlidingWindowUCB(ScoreLearner):
    """Plays the largest mean + sqrt(c ln min(t, window) / pulls), counting only the last `window` rewards.

    Garivier and Moulines (2011), where c = xi B^2 for rewards in [0, B]; a window that never fills gives `UCB1`.
    By default window = 2 sqrt(T ln T), their choice for one change in the horizon T.
    """

    window: int | None = None
    c: float = 2.0
    room: Room = derived()

    def __post_init__(self) -> None:
        checks.number("c", self.c, 0)
        window = None if self.window is None else checks.integer("window", self.window, high=_LONGEST_WINDOW)
        self.set_fields(window=window, room=Room.at_least(1 if window is None else window + 1))

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        tuned = max(1, round(2 * math.sqrt(horizon * math.log(horizon))))
        return self.replace(window=tuned) if self.window is None else self

    def init(self, spec: Spec, key: Array) -> WindowState:
        ring = jnp.full((self.room.size, 2), sampling.NO_ARM, float)
        return WindowState(ArmStats.empty(spec.arms), ArmStats.empty(spec.arms), ring, jnp.int32(0))

    def scores(self, state: WindowState, obs: Observation) -> Array:
        pulls, span = state.recent.pulls, jnp.minimum(obs.t, self.window).astype(float)
        return jnp.where(pulls > 0, state.recent.mean + jnp.sqrt(self.c * jnp.log(span) / divisor(pulls)), jnp.inf)

    def update(self, state: WindowState, feedback: Feedback) -> WindowState:
        assert self.window is not None
        # One spare slot lets the write come before the read; the other order makes XLA copy the ring.
        slots, seen = self.window + 1, state.seen + 1
        ring = state.ring.at[state.seen % slots].set(jnp.array([feedback.action, feedback.reward], float))
        old_arm, old_reward = ring[seen % slots]
        pulls, total = state.recent.add(feedback.action, feedback.reward)
        expired = jnp.arange(len(pulls), dtype=float) == old_arm
        recent = ArmStats(pulls - expired.astype(jnp.int32), total.add(jnp.where(expired, -old_reward, 0)))
        # A full lap is the same window summed with no subtraction, so rounding errors do not outlive it.
        lap, full = state.lap.add(feedback.action, feedback.reward), seen % self.window == 0
        recent = jax.tree.map(lambda new, old: jnp.where(full, new, old), lap, recent)
        return WindowState(recent, jax.tree.map(lambda part: jnp.where(full, 0, part), lap), ring, seen)


class DiscountedState(NamedTuple):
    """Each arm's discounted number of pulls and discounted mean reward."""

    pulls: Sum
    mean: Sum


class DiscountedUCB(ScoreLearner):
    """Plays the largest mean + sqrt(c ln sum(pulls) / pulls), where the reward s before the last counts discount^s.

    Garivier and Moulines (2011), where c = 4 xi B^2 for rewards in [0, B].
    By default discount = 1 - 1 / (4 sqrt(T)), their choice for one change in the horizon T.
    """

    discount: float | None = None
    c: float = 2.0
    decay: float = derived()  # 1 - discount, taken before float32 rounds a discount near 1

    def __post_init__(self) -> None:
        checks.number("c", self.c, 0)
        discount = None if self.discount is None else checks.number("discount", self.discount, 0, 1, open_low=True)
        self.set_fields(discount=discount, decay=None if discount is None else 1 - discount)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        return self.replace(discount=1 - 1 / (4 * math.sqrt(horizon))) if self.discount is None else self

    def init(self, spec: Spec, key: Array) -> DiscountedState:
        return DiscountedState(Sum.zeros(spec.arms), Sum.zeros(spec.arms))

    def scores(self, state: DiscountedState, obs: Observation) -> Array:
        pulls = state.pulls.value
        bonus = jnp.sqrt(self.c * jnp.log(jnp.maximum(pulls.sum(), 1)) / jnp.where(pulls > 0, pulls, 1))
        return jnp.where(pulls > 0, state.mean.value + bonus, jnp.inf)

    def update(self, state: DiscountedState, feedback: Feedback) -> DiscountedState:
        played = is_arm(feedback.action, len(state.mean.value))
        pulls = state.pulls.add(played.astype(float) - self.decay * state.pulls.value)
        step = jnp.where(played, (feedback.reward - state.mean.value) / jnp.where(played, pulls.value, 1), 0)
        return DiscountedState(pulls, state.mean.add(step))
