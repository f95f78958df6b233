"""EXP3 with rates that change from round to round."""

import math

import jax.numpy as jnp
from jax import Array

from jaxbandit import Feedback, Observation, Spec, Sum, bounded
from jaxbandit.learners import DistributionLearner
from jaxbandit.learners.adversarial._importance import add_gains, floored_softmax
from jaxbandit.typing import Key


class AnytimeEXP3(DistributionLearner):
    r"""A variant of `EXP3` whose exploration decreases over time, so it does not need to know the horizon.

    With $K$ arms, it plays arm $a$ in round $t + 1$ with probability

    $$p_a = (1 - K \varepsilon_{t+1}) \frac{\exp(\gamma_t G_a / t)}{\sum_b \exp(\gamma_t G_b / t)}
    + \varepsilon_{t+1},$$

    where $G_a$ estimates the arm's total reward and starts at 0. When the played arm $a$ pays $r$, $G_a$ grows by
    $r / p_a$. With $x$ for `exponent`, the smallest probability and the inverse temperature are

    $$\varepsilon_t = \frac{\min(1, \mathrm{exploration} \cdot (K / t)^x)}{K}, \qquad
    \gamma_t = \mathrm{scale} \cdot (t / K)^x \sqrt{\ln K}.$$

    It accepts rewards in $[0, 1]$, and reads no side information.

    Args:
        exponent: How fast the two rates change, in $[0, 1]$. The paper's experiment uses 1/2. Its Theorem 4, for
            stochastic rewards, uses 1/3 with any `scale` of at least 1.
        scale: The factor of $\gamma_t$, above 0. A very large value gives epsilon-greedy on the estimates $G_a$.
        exploration: The factor of $\varepsilon_t$, above 0.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0.1, 0.9]), jb.learners.AnytimeEXP3(), horizon=5000)
        >>> [round(p, 3) for p in run.probabilities[-1].tolist()]  # the worse arm keeps 1 / sqrt(K t)
        [0.01, 0.99]

    References:
        Seldin, Cesa-Bianchi, Auer, Laviolette and Shawe-Taylor (2012),
        [PAC-Bayes-Bernstein inequality for martingales and its application to multiarmed
        bandits](https://proceedings.mlr.press/v26/seldin12a.html).
    """

    rewards = (0.0, 1.0)

    exponent: float = bounded(default=0.5, at_least=0, at_most=1)
    scale: float = bounded(default=1.0, above=0)
    exploration: float = bounded(default=1.0, above=0)

    def init(self, spec: Spec, key: Key) -> Sum:
        return Sum.zeros(spec.arms)

    def probabilities(self, state: Sum, obs: Observation) -> Array:
        arms, t = len(state.value), jnp.asarray(obs.t, float)
        past = jnp.maximum(t - 1, 1)
        # XLA's power is several times slower than its exp and log.
        epsilon = jnp.minimum(1, self.exploration * jnp.exp(self.exponent * jnp.log(arms / t))) / arms
        gamma = self.scale * math.sqrt(math.log(arms)) * jnp.exp(self.exponent * jnp.log(past / arms))
        return floored_softmax(state, gamma / past, epsilon, obs.available)

    def update(self, state: Sum, feedback: Feedback) -> Sum:
        return add_gains(state, feedback, feedback.reward / feedback.probability)
