"""Arm statistics that forget: over a sliding window, or with a discount."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.arithmetic import divisor
from jaxbandit.core.component import Room
from jaxbandit.core.summation import Sum
from jaxbandit.learners.bases import ArmMoments, ArmStats
from jaxbandit.sampling.arms import is_arm

LONGEST_WINDOW = 2**24


class WindowState(NamedTuple):
    """The statistics of the rewards in the window, and a ring buffer of those rewards."""

    recent: ArmStats | ArmMoments
    lap: ArmStats | ArmMoments  # the rewards after the first `lap_start`
    ring: Array  # (room, 2): arm and reward
    seen: Array
    dropped: Array  # the number of rewards that have left the window
    lap_start: Array

    @classmethod
    def start(cls, empty: ArmStats | ArmMoments, room: Room) -> "WindowState":
        """The state before any reward."""
        return cls(empty, empty, jnp.full((room.size, 2), sampling.NO_ARM, float), *[jnp.int32(0)] * 3)


def window_fields(window: int | None) -> dict[str, float | Room | None]:
    """A learner's fields: the `room` of its buffer, and its `length`.

    The length is the window as a real number. A copy for one context adapts such settings to its share of the rounds.
    """
    if window is None:
        return {"length": None, "room": Room.at_least(1)}
    length = jnp.asarray(window, float) if checks.is_traced(window) else float(window)
    return {"length": length, "room": Room.at_least(window + 1)}


def default_window(arms: int, horizon: int) -> int:
    """The window of Garivier and Moulines (2011) for one change, times sqrt(arms): each window explores every arm."""
    return min(max(1, round(2 * math.sqrt(arms * horizon * math.log(horizon)))), LONGEST_WINDOW)


def _without(arms: ArmStats | ArmMoments, expired: Array, reward: Array) -> ArmStats | ArmMoments:
    """The statistics after removing one `reward` from the arm that is marked as `expired`."""
    rest = ArmStats(arms.pulls - expired.astype(jnp.int32), arms.total.add(jnp.where(expired, -reward, 0)))
    if not isinstance(arms, ArmMoments):
        return rest
    square = (reward - rest.mean) ** 2 * rest.pulls.astype(float) / divisor(arms.pulls)
    squares = arms.squares.add(jnp.where(expired, -square, 0))
    is_zero = (rest.pulls < 2) | (squares.value < 0)  # rounding would leave a small error of either sign
    return ArmMoments(*rest, Sum(*(jnp.where(is_zero, 0, part) for part in squares)))


def slide(state: WindowState, length: float, action: Array, reward: Array) -> WindowState:
    """The window after one more reward. It grows until it has `length` rewards, and never shrinks."""
    # A spare slot lets us write before we read. In the other order, XLA would copy the whole buffer.
    slots, seen = len(state.ring), state.seen + 1
    ring = state.ring.at[state.seen % slots].set(jnp.array([action, reward], float))
    old_arm, old_reward = ring[state.dropped % slots]
    drops = seen - state.dropped > jnp.asarray(length).astype(jnp.int32)
    expired = drops & (jnp.arange(len(state.recent.pulls), dtype=float) == old_arm)
    recent = _without(state.recent.add(action, reward), expired, old_reward)
    dropped = state.dropped + drops.astype(jnp.int32)
    # Once per window, `lap` holds the same rewards, summed without subtraction. Using it clears the rounding errors.
    lap, full = state.lap.add(action, reward), dropped == state.lap_start
    recent = jax.tree.map(lambda new, old: jnp.where(full, new, old), lap, recent)
    lap = jax.tree.map(lambda part: jnp.where(full, 0, part), lap)
    return WindowState(recent, lap, ring, seen, dropped, jnp.where(full, seen, state.lap_start))


class DiscountedState(NamedTuple):
    """Each arm's discounted number of pulls and discounted mean reward."""

    pulls: Sum
    mean: Sum

    @classmethod
    def start(cls, arms: int) -> "DiscountedState":
        """The state before any reward."""
        return cls(Sum.zeros(arms), Sum.zeros(arms))


def default_discount(arms: int, horizon: int) -> float:
    """The discount of Garivier and Moulines (2011) for one change, with a memory that is sqrt(arms) times as long."""
    return 1 - 1 / (4 * math.sqrt(arms * horizon))


def add_discounted(state: DiscountedState, decay: float, action: Array, reward: Array) -> DiscountedState:
    """The statistics after the old rewards lose a fraction `decay` of their weight, and a new reward is added."""
    played = is_arm(action, len(state.mean.value))
    pulls = state.pulls.add(played.astype(float) - decay * state.pulls.value)
    step = jnp.where(played, (reward - state.mean.value) / jnp.where(played, pulls.value, 1), 0)
    return DiscountedState(pulls, state.mean.add(step))
