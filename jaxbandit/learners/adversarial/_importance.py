"""Sums of importance-weighted gains, which the adversarial learners share. A loss is stored as a negative gain."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import Feedback, Sum
from jaxbandit.sampling import is_arm


def round_gains(feedback: Feedback, arms: int, gain: Array, learner_gain: Array) -> Array:
    """Each arm's estimate for one round: `gain` if it was played, `learner_gain` if it was unavailable, or else 0.

    If an unavailable arm got 0, the arms would be ranked by how often they are available.
    """
    available = feedback.obs.available
    others = 0 if available is None else jnp.where(available, 0, learner_gain)
    return jnp.where(is_arm(feedback.action, arms), gain, others)


def add_gains(gains: Sum, feedback: Feedback, gain: Array) -> Sum:
    """The sums `gains` after a round in which the played arm's estimate is `gain`."""
    return gains.add(round_gains(feedback, len(gains.value), gain, feedback.probability * gain))


def masked(values: Array, available: Array | None, fill: float = 0) -> Array:
    """`values`, with `fill` for the arms that are not available."""
    return values if available is None else jnp.where(available, values, fill)


@jax.jit
def gaps_to_best(gains: Sum, available: Array | None) -> Array:
    """How far each arm is behind the best available arm, or 0 if it is unavailable. Accurate even for large sums."""
    return masked((masked(gains.value, available, -jnp.inf).max() - gains.value) + gains.error, available)


def log_arms(arms: int) -> float:
    """The ln K in a default rate. It is ln 2 for a single arm, as a rate of 0 would be refused."""
    return math.log(max(arms, 2))


@jax.jit
def floored_softmax(gains: Sum, rate: Array, floors: Array, available: Array | None) -> Array:
    """(1 - sum(floors)) softmax(rate gains) + floors, over the available arms. `floors` may be one number."""
    gaps = gaps_to_best(gains, available)
    gaps -= masked(gaps, available, jnp.inf).min()  # a sum's rounding error, times a large rate, would overflow
    weights = masked(jnp.exp(-rate * masked(gaps, available)), available)
    floors = masked(jnp.broadcast_to(floors, gaps.shape), available)
    # K floors of 1 / K can round to more than 1.
    return weights * (jnp.maximum(1 - floors.sum(), 0) / weights.sum()) + floors
