"""Indexed minimum empirical divergence."""

import jax.numpy as jnp
from jax import Array

from jaxbandit import Observation
from jaxbandit.learners import ArmStats, ScoreLearner
from jaxbandit.numerics import divisor, xlog1py


class IMED(ScoreLearner):
    r"""Plays the arm that is most likely to be the best, relative to how often it has been played.

    The name stands for indexed minimum empirical divergence. It first plays each arm once. It then plays the arm $a$
    with the smallest

    $$N_a \operatorname{kl}(\hat\mu_a, \max_b \hat\mu_b) + \ln N_a,$$

    where $\hat\mu_a$ is the arm's mean reward so far, $N_a$ is its number of pulls, and $\operatorname{kl}$ is the
    Bernoulli divergence, as in `KLUCB`. For rewards of 0 or 1, this is the paper's index. For other rewards,
    $\operatorname{kl}$ is smaller than the paper's divergence, so the learner explores more.

    It accepts rewards in $[0, 1]$, and reads no side information. It has no arguments.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0.2, 0.5, 0.8]), jb.learners.IMED(), horizon=2000)
        >>> int(run.state.pulls.argmax())  # the most-played arm
        2

    References:
        Honda and Takemura (2015),
        [Non-asymptotic analysis of a new bandit algorithm for semi-bounded
        rewards](https://jmlr.org/papers/v16/honda15a.html).
    """

    rewards = (0.0, 1.0)

    def scores(self, state: ArmStats, obs: Observation) -> Array:
        mean = jnp.minimum(state.mean, 1)  # a compensated total can round to more than the number of pulls
        best = mean.max(where=obs.available, initial=0)
        # The divergence is written in terms of the gap. Millions of pulls would magnify the usual form's rounding.
        gap, pulls = jnp.maximum(best - mean, 0), divisor(state.pulls)
        divergence = xlog1py(1 - mean, gap / jnp.where(gap > 0, 1 - best, 1)) - xlog1py(mean, gap / divisor(mean))
        return jnp.where(state.pulls > 0, -(pulls * divergence + jnp.log(pulls)), jnp.inf)
