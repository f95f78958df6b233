"""Indexed minimum empirical divergence."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.arithmetic import divisor, xlog1py
from jaxbandit.core.records import Observation
from jaxbandit.learners.bases import ArmStats, ScoreLearner


class IMED(ScoreLearner):
    """Plays the arm with the least pulls kl(mean, best mean) + ln pulls, where kl is the Bernoulli divergence.

    Honda and Takemura (2015), "Non-asymptotic analysis of a new bandit algorithm for semi-bounded rewards".
    For rewards of 0 or 1, kl is their divergence; for others in [0, 1] it is smaller, and explores more.
    """

    rewards = (0.0, 1.0)

    def scores(self, state: ArmStats, obs: Observation) -> Array:
        mean = jnp.minimum(state.mean, 1)  # a compensated total can round past the number of pulls
        best = mean.max(where=obs.available, initial=0)
        # In terms of the gap, as the usual form's rounding error would be multiplied by millions of pulls.
        gap, pulls = jnp.maximum(best - mean, 0), divisor(state.pulls)
        divergence = xlog1py(1 - mean, gap / jnp.where(gap > 0, 1 - best, 1)) - xlog1py(mean, gap / divisor(mean))
        return jnp.where(state.pulls > 0, -(pulls * divergence + jnp.log(pulls)), jnp.inf)
