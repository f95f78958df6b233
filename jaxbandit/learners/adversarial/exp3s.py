"""EXP3.S."""

import math

import jax.numpy as jnp
from jax import Array

from jaxbandit import Feedback, Learner, Observation, Spec, Sum, bounded, checks, sampling
from jaxbandit.learners import DistributionLearner
from jaxbandit.learners.adversarial._importance import masked, round_gains
from jaxbandit.typing import Key


class EXP3S(DistributionLearner):
    r"""A variant of `EXP3` that shares some weight among all arms, so it can follow a best arm that changes.

    This is EXP3.S. With $K$ arms, it plays arm $a$ with probability

    $$p_a = (1 - \gamma) \frac{w_a}{\sum_b w_b} + \frac{\gamma}{K}.$$

    The weights start equal. After each round, every weight is updated by

    $$w_a \leftarrow w_a \exp\left(\frac{\gamma r_a}{K p_a}\right) + \frac{e \alpha}{K} \sum_b w_b,$$

    where $r_a$ is the reward for the played arm and 0 for the others.

    It accepts rewards in $[0, 1]$, which an adversary may choose. It reads no side information.

    Args:
        gamma: The share $\gamma$ of uniform exploration, in $(0, 1]$. `None` means
            $\min(1, \sqrt{K (S \ln(K T) + e) / ((e - 1) T)})$, where $T$ is the horizon and $S$ is `segments`.
        alpha: The rate of sharing $\alpha$, in $[10^{-30}, 1]$. `None` means $1 / T$.
        segments: One more than the number of times that you expect the best arm to change, so at least 1. It only sets
            the default `gamma`.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Piecewise([[0.9, 0.1], [0.1, 0.9]], changes=[1000])
        >>> favourite = jb.rollout(env, jb.learners.EXP3S(), horizon=2000).probabilities.argmax(axis=1)
        >>> int(favourite[999]), int(favourite[-1])  # before the change, and at the end
        (0, 1)

    References:
        Auer, Cesa-Bianchi, Freund and Schapire (2002),
        [The nonstochastic multiarmed bandit problem](https://doi.org/10.1137/S0097539701398375), section 8.
    """

    rewards = (0.0, 1.0)

    gamma: float | None = bounded(default=None, above=0, at_most=1)
    alpha: float | None = bounded(default=None, at_least=1e-30, at_most=1)  # so that no weight underflows
    segments: float = bounded(default=2.0, at_least=1)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        square = spec.arms * (self.segments * math.log(spec.arms * horizon) + math.e) / ((math.e - 1) * horizon)
        tuned = (jnp.minimum(square, 1) if checks.is_traced(square) else min(square, 1)) ** 0.5
        gamma, alpha = tuned if self.gamma is None else self.gamma, 1 / horizon if self.alpha is None else self.alpha
        return self.replace(gamma=gamma, alpha=alpha)

    def init(self, spec: Spec, key: Key) -> Sum:
        return Sum.zeros(spec.arms).add(1 / spec.arms)

    def probabilities(self, state: Sum, obs: Observation) -> Array:
        assert self.gamma is not None
        weights = masked(state.value, obs.available)
        uniform = sampling.uniform_over(len(weights), obs.available)
        return (1 - self.gamma) * weights / weights.sum() + self.gamma * uniform

    def update(self, state: Sum, feedback: Feedback) -> Sum:
        assert self.gamma is not None
        assert self.alpha is not None
        weights, arms = state.value, len(state.value)
        gains = round_gains(feedback, arms, feedback.reward / feedback.probability, feedback.reward)
        # The exponent is at most 1 in the learner's own rounds. A logged propensity can be so small that it overflows,
        # but long before that the arm has all the weight.
        exponent = jnp.minimum(self.gamma / arms * gains, math.log(jnp.finfo(weights.dtype).max) - 1)
        growth = weights * jnp.expm1(exponent) + math.e * self.alpha / arms
        # Add the difference to the new weights, which sum to 1. Multiplying the old weights would lose a small change
        # to rounding.
        return state.add((growth - weights * growth.sum()) / (1 + growth.sum()))
