"""The knowledge gradient."""

import jax.numpy as jnp
from jax import Array

from jaxbandit import Learner, Observation, Spec, bounded
from jaxbandit.learners import ArmStats, ScoreLearner
from jaxbandit.learners.bayesian._posterior import Bayesian
from jaxbandit.numerics import once


class KnowledgeGradient(Bayesian, ScoreLearner):
    r"""Plays the arm that would be best to play if learning stopped after this round.

    Let $m_a$ be the posterior mean of arm $a$, and let $m'_b$ be the posterior means after one more reward. In round
    $t$, it plays the arm $a$ with the largest

    $$m_a + (T - t) v_a, \qquad v_a = \mathbb{E}(\max_b m'_b \mid a \text{ is played}) - \max_b m_b,$$

    where $T$ is the horizon. If some arms are unavailable, the maximum is over the available arms.

    It can stop exploring for ever, so its regret has a heavy tail. Compare its quantiles as well as its mean.

    By default the priors are Beta distributions, and it accepts rewards in $[0, 1]$. If `std` is given, the priors are
    Gaussian, and it accepts any real rewards. It reads no side information. Each of the last five arguments is one
    number, or one per arm.

    Args:
        horizon: The last round $T$ that it plans for, a whole number of at least 1. After that round it is greedy.
            `None` means the horizon of the run.
        alpha: The first parameter of the Beta prior, at least 0.01. Leave it at 1 if `std` is given.
        beta: The second parameter of the Beta prior, at least 0.01. Leave it at 1 if `std` is given.
        std: The known standard deviation of Gaussian rewards, above 0. `None` means Bernoulli arms.
        prior_mean: The mean of the Gaussian prior. A value other than 0 needs `std` and `prior_std`.
        prior_std: The standard deviation of the Gaussian prior, above 0. It needs `std`. `None` means a flat prior,
            which plays each arm once first.

    Examples:
        >>> import jaxbandit as jb
        >>> learner = jb.learners.KnowledgeGradient(horizon=13)
        >>> scores = learner.scores(jb.learners.ArmStats.empty(2), jb.Observation(t=1))
        >>> # Both means are 1/2. A success, which has probability 1/2, raises one to 2/3. So v is 1/12.
        >>> [round(score, 3) for score in scores.tolist()]
        [1.5, 1.5]

    References:
        Ryzhov, Powell and Frazier (2012),
        [The knowledge gradient algorithm for a general class of online learning
        problems](https://doi.org/10.1287/opre.1110.0999).
    """

    horizon: int | None = bounded(default=None, at_least=1)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        super().prepare(spec, horizon)
        return self.replace(horizon=horizon) if self.horizon is None else self

    def scores(self, state: ArmStats, obs: Observation) -> Array:
        assert self.horizon is not None
        posterior = self._posterior(state)
        mean = once(posterior.mean)
        candidates = mean if obs.available is None else jnp.where(obs.available, mean, mean.min())
        leads = candidates == candidates.max()
        second = jnp.where(leads.sum() > 1, candidates.max(), jnp.where(leads, mean.min(), candidates).max())
        rise = posterior.expected_crossing(jnp.where(leads, second, candidates.max()))
        remaining = jnp.maximum(self.horizon - obs.t, 0).astype(float)
        return jnp.where(posterior.unknown, jnp.inf, mean + remaining * rise)
