"""Ranking the arms that may still be the best one."""

import jax.numpy as jnp
from jax import Array

from jaxbandit import Learner, Spec, sampling
from jaxbandit.learners import ArmStats


def require_two_arms(learner: Learner, spec: Spec) -> None:
    """Refuse a problem with a single arm, since there is nothing to identify."""
    if spec.arms < 2:
        raise ValueError(f"{type(learner).__name__} needs at least 2 arms, got {spec.arms}")


def by_mean(arms: ArmStats, candidates: Array | bool = True) -> Array:
    """Scores that rank the `candidates` first, by mean reward. A candidate with no reward ranks last among them."""
    mean = jnp.where(arms.pulls > 0, arms.mean, float(jnp.finfo(arms.mean.dtype).min))
    return jnp.where(candidates, mean, -jnp.inf)


def least_pulled(arms: ArmStats, wanted: Array) -> Array:
    """Scores that rank the `wanted` arms first. Within each group, arms with fewer pulls rank higher."""
    return -(1 + arms.pulls.astype(float)) * jnp.where(wanted, 1.0, 2.0**32)


def worst(arms: ArmStats, candidates: Array, tie: Array) -> Array:
    """The candidate with the smallest mean reward. `tie` is a uniform random number that breaks ties."""
    return sampling.argmax(-by_mean(arms), tie, candidates)
