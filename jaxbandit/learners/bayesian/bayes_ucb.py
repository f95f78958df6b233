"""Bayes-UCB."""

import jax.numpy as jnp
from jax import Array

from jaxbandit import Observation, bounded
from jaxbandit.learners import ArmStats, ScoreLearner
from jaxbandit.learners.bayesian._posterior import Bayesian


class BayesUCB(Bayesian, ScoreLearner):
    r"""Plays the arm with the highest upper quantile of the posterior of its mean.

    In round $t$, it plays the arm $a$ with the largest

    $$Q_a\left(1 - \frac{1}{t (\ln t)^c}\right),$$

    where $Q_a$ is the quantile function of the arm's posterior. The paper has the logarithm of the horizon in place of
    $\ln t$. Round 1, where the order of the quantile would be 0, uses the median. For a Beta posterior, `scores`
    returns the logit of the quantile.

    By default the priors are Beta distributions, and it accepts rewards in $[0, 1]$. If `std` is given, the priors are
    Gaussian, and it accepts any real rewards. It reads no side information. Each of the last five arguments is one
    number, or one per arm.

    Args:
        c: The exponent $c$, in $[0, 10]$. It takes effect from round 3, when $\ln t$ first exceeds 1.
        alpha: The first parameter of the Beta prior, at least 0.01. Leave it at 1 if `std` is given.
        beta: The second parameter of the Beta prior, at least 0.01. Leave it at 1 if `std` is given.
        std: The known standard deviation of Gaussian rewards, above 0. `None` means Bernoulli arms.
        prior_mean: The mean of the Gaussian prior. A value other than 0 needs `std` and `prior_std`.
        prior_std: The standard deviation of the Gaussian prior, above 0. It needs `std`. `None` means a flat prior,
            which plays each arm once first.

    Examples:
        >>> import jaxbandit as jb
        >>> learner = jb.learners.BayesUCB(alpha=[20, 1, 1])  # the prior wrongly favours arm 0
        >>> run = jb.rollout(jb.envs.Bernoulli([0.2, 0.5, 0.8]), learner, horizon=1000)
        >>> int(run.action[0]), int(run.state.pulls.argmax())  # the first arm played, and the most played
        (0, 2)

    References:
        Kaufmann, Cappé and Garivier (2012),
        [On Bayesian upper confidence bounds for bandit problems](https://proceedings.mlr.press/v22/kaufmann12.html).
    """

    c: float = bounded(default=0.0, at_least=0, at_most=10)

    def scores(self, state: ArmStats, obs: Observation) -> Array:
        posterior, t = self._posterior(state), jnp.maximum(jnp.asarray(obs.t, float), 2)
        tail = 1 / (t * jnp.maximum(jnp.log(t), 1) ** self.c)
        return jnp.where(posterior.unknown, jnp.inf, posterior.upper(tail))
