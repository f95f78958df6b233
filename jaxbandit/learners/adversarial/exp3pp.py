"""EXP3++."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit import Feedback, Observation, Spec, Sum, bounded
from jaxbandit.learners import ArmStats, DistributionLearner
from jaxbandit.learners.adversarial._importance import add_gains, floored_softmax, log_arms
from jaxbandit.numerics import divisor
from jaxbandit.typing import Key


class Estimates(NamedTuple):
    """The state of `EXP3PlusPlus`: importance-weighted `gains` for the weights, and plain statistics for the gaps."""

    gains: Sum
    arms: ArmStats


class EXP3PlusPlus(DistributionLearner):
    r"""A variant of `EXP3` that explores an arm less once it is clearly worse than the best one.

    This is EXP3++. With $K$ arms, it plays arm $a$ in round $t$ with probability

    $$p_a = \left(1 - \sum_b \varepsilon_b\right) \frac{\exp(-\eta L_a)}{\sum_b \exp(-\eta L_b)} + \varepsilon_a,
    \qquad \eta = \mathrm{scale} \cdot \sqrt{\frac{\ln K}{K t}},$$

    where $L_a$ estimates the arm's total loss and starts at 0. When the played arm $a$ pays $r$, $L_a$ grows by
    $(1 - r) / p_a$. Each arm has its own rate of exploration,

    $$\varepsilon_a = \min\left(\frac{1}{2 K}, \frac{1}{2} \sqrt{\frac{\ln K}{K t}},
    \frac{\beta \ln t}{t \hat\Delta_a^2}\right),$$

    which depends on a lower confidence bound on the arm's gap:

    $$\hat\Delta_a = \max\left(0, \max_b (\hat\mu_b - w_b) - (\hat\mu_a + w_a)\right), \qquad
    w_a = \sqrt{\frac{\ln(K t^\alpha)}{2 N_a}}.$$

    Here $\hat\mu_a$ is the arm's mean reward so far, and $N_a$ is its number of pulls. The algorithm is that of Seldin
    and Slivkins, with the gap estimates of Seldin and Lugosi. They play each arm once first; here, an arm
    with no pulls has an infinite $w_a$ instead. It does not need to know the horizon.

    It accepts rewards in $[0, 1]$, which an adversary may choose. It reads no side information.

    Args:
        alpha: The $\alpha$ that sets the width of the confidence intervals, at least 0.
        beta: The $\beta$ that sets how much a clearly worse arm is explored, above 0. The adversarial bound holds for
            any value. The stochastic bound of Seldin and Lugosi needs 256, which explores as much as `EXP3` does.
        scale: The factor of the learning rate $\eta$, above 0.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0.1, 0.9]), jb.learners.EXP3PlusPlus(beta=1), horizon=2000)
        >>> int(run.state.arms.pulls.argmax())  # the most-played arm
        1

    References:
        Seldin and Slivkins (2014),
        [One practical algorithm for both stochastic and adversarial
        bandits](https://proceedings.mlr.press/v32/seldinb14.html).

        Seldin and Lugosi (2017),
        [An improved parametrization and analysis of the EXP3++ algorithm for stochastic and adversarial
        bandits](https://proceedings.mlr.press/v65/seldin17a.html).
    """

    rewards = (0.0, 1.0)

    alpha: float = bounded(default=3.0, at_least=0)
    beta: float = bounded(default=0.1, above=0)
    scale: float = bounded(default=0.5, above=0)

    def init(self, spec: Spec, key: Key) -> Estimates:
        return Estimates(Sum.zeros(spec.arms), ArmStats.empty(spec.arms))

    def probabilities(self, state: Estimates, obs: Observation) -> Array:
        t, mean, pulls, arms = jnp.asarray(obs.t, float), state.arms.mean, state.arms.pulls, len(state.arms.pulls)
        r = jnp.sqrt(log_arms(arms) / (arms * t))
        width = jnp.sqrt((math.log(arms) + self.alpha * jnp.log(t)) / (2 * divisor(pulls)))
        width = jnp.where(pulls > 0, width, jnp.inf)
        gap = jnp.maximum((mean - width).max(where=obs.available, initial=0) - (mean + width), 0)
        gap_rate = jnp.where(gap > 0, self.beta * jnp.log(t) / divisor(t * gap**2), 1)
        epsilon = jnp.minimum(jnp.minimum(1 / (2 * arms), r / 2), gap_rate)
        return floored_softmax(state.gains, self.scale * r, epsilon, obs.available)

    def update(self, state: Estimates, feedback: Feedback) -> Estimates:
        gains = add_gains(state.gains, feedback, (feedback.reward - 1) / feedback.probability)
        return Estimates(gains, state.arms.add(feedback.action, feedback.reward))
