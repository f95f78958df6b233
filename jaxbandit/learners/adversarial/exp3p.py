"""EXP3.P, and EXP3.P.1, which restarts it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import Feedback, Learner, Observation, Spec, Sum, bounded, sampling
from jaxbandit.learners import DistributionLearner
from jaxbandit.learners.adversarial._importance import floored_softmax, log_arms
from jaxbandit.numerics import divisor
from jaxbandit.sampling import is_arm
from jaxbandit.typing import Key, Scalar


def _default_settings(arms: int, horizon: Array, delta: Scalar) -> tuple[Array, Array]:
    """The values of gamma and the bonus in the paper's Theorem 6.3."""
    gamma = jnp.minimum(3 / 5, 2 * jnp.sqrt(3 / 5 * arms * log_arms(arms) / horizon))
    return gamma, 2 * jnp.sqrt((jnp.log(arms * horizon) - jnp.log(delta)) / (arms * horizon))


@jax.jit
def _probabilities(gains: Sum, gamma: Scalar, available: Array | None) -> Array:
    arms = len(gains.value)
    return floored_softmax(gains, gamma / (3 * arms), gamma * sampling.uniform_over(arms, available), available)


def _estimates(feedback: Feedback, bonus: Scalar) -> Array:
    """The optimistic estimate of each arm's gain in one round."""
    p, available = feedback.probabilities, feedback.obs.available
    gains = (jnp.where(is_arm(feedback.action, len(p)), feedback.reward, 0) + bonus) / divisor(p)
    # An unavailable arm is credited with the learner's own estimated gain.
    return gains if available is None else jnp.where(available, gains, (p * gains).sum())


class EXP3P(DistributionLearner):
    r"""A variant of `EXP3` that overestimates rewards, so that its regret bound holds with high probability.

    This is EXP3.P. With $K$ arms, it plays arm $a$ with probability

    $$p_a = (1 - \gamma) \frac{\exp(\gamma G_a / (3 K))}{\sum_b \exp(\gamma G_b / (3 K))} + \frac{\gamma}{K},$$

    where $G_a$ estimates the arm's total reward and starts at 0. After each round, $G_a$ grows by
    $(r_a + \mathrm{bonus}) / p_a$ for every arm, where $r_a$ is the reward for the played arm and 0 for the others.

    With the defaults, and with probability at least $1 - \delta$, the regret against the best single arm over the
    horizon $T$ is at most

    $$4 \sqrt{K T \ln \frac{K T}{\delta}} + 4 \sqrt{\frac{5}{3} K T \ln K} + 8 \ln \frac{K T}{\delta}.$$

    It accepts rewards in $[0, 1]$, which an adversary may choose. It reads no side information.

    Args:
        delta: The probability $\delta$ that the bound may fail, in $(0, 1)$. It sets the default `bonus`.
        gamma: The share $\gamma$ of uniform exploration, in $(0, 1]$. `None` means
            $\min(3/5, 2 \sqrt{3 K \ln K / (5 T)})$.
        bonus: The amount of optimism, at least 0. In the paper it is $\alpha / \sqrt{K T}$. `None` means
            $2 \sqrt{\ln(K T / \delta) / (K T)}$.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0.0, 1.0]), jb.learners.EXP3P(delta=0.05), horizon=10_000)
        >>> bool(run.regret.sum() < 2743)  # the bound above; uniform play would have a regret of 5,000
        True

    References:
        Auer, Cesa-Bianchi, Freund and Schapire (2002),
        [The nonstochastic multiarmed bandit problem](https://doi.org/10.1137/S0097539701398375), section 6.
    """

    rewards = (0.0, 1.0)

    delta: float = bounded(default=0.05, above=0, below=1)
    gamma: float | None = bounded(default=None, above=0, at_most=1)
    bonus: float | None = bounded(default=None, at_least=0)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        gamma, bonus = _default_settings(spec.arms, jnp.asarray(horizon, float), self.delta)
        return self.replace(
            gamma=gamma if self.gamma is None else self.gamma, bonus=bonus if self.bonus is None else self.bonus
        )

    def init(self, spec: Spec, key: Key) -> Sum:
        return Sum.zeros(spec.arms)

    def probabilities(self, state: Sum, obs: Observation) -> Array:
        assert self.gamma is not None
        return _probabilities(state, self.gamma, obs.available)

    def update(self, state: Sum, feedback: Feedback) -> Sum:
        assert self.bonus is not None
        return state.add(_estimates(feedback, self.bonus))


class Epochs(NamedTuple):
    """The state of `EXP3P1`: the `gains` in the `latest` epoch with a reward, and the number of the `first` epoch."""

    gains: Sum
    latest: Array
    first: Array

    def number_at(self, t: Array) -> Array:
        """The number of the epoch that contains round `t`. It uses integers, as a logarithm could round wrongly."""
        doublings = ((t - 1) >> self.first) + 1 >= 2 ** np.arange(1, 31, dtype=np.int32)
        return self.first + doublings.sum(dtype=jnp.int32)

    def gains_in(self, number: Array) -> Sum:
        """The stored gains, or zeros if epoch `number` has had no reward yet."""
        return jax.tree.map(lambda x: jnp.where(number > self.latest, 0, x), self.gains)


class EXP3P1(DistributionLearner):
    r"""Restarts `EXP3P` in epochs that double in length, so it does not need to know the horizon.

    This is EXP3.P.1. Epoch $r$ runs a new `EXP3P` with the default settings for the horizon and confidence

    $$T_r = 2^r, \qquad \delta_r = \frac{\delta}{(r + 1) (r + 2)}.$$

    With $K$ arms, the first epoch has the smallest $r$ for which $\delta_r \ge K T_r \exp(-K T_r)$. A delayed reward
    counts only in the epoch in which its arm was played.

    It accepts rewards in $[0, 1]$, which an adversary may choose. It reads no side information.

    Args:
        delta: The probability $\delta$ that the regret bound may fail, in $(0, 1)$.

    Examples:
        >>> import jaxbandit as jb
        >>> learner = jb.learners.EXP3P1(delta=0.001)  # on two arms, its epochs have 8, 16, 32, ... rounds
        >>> run = jb.rollout(jb.envs.Bernoulli([0.0, 1.0]), learner, horizon=1017)
        >>> before, after = run.probabilities[-2:, 1].tolist()  # an epoch ends with round 1,016
        >>> before > 0.6, round(after, 2)
        (True, 0.5)

    References:
        Auer, Cesa-Bianchi, Freund and Schapire (2002),
        [The nonstochastic multiarmed bandit problem](https://doi.org/10.1137/S0097539701398375), section 6.
    """

    rewards = (0.0, 1.0)

    delta: float = bounded(default=0.05, above=0, below=1)

    def _horizon_and_delta(self, number: Array) -> tuple[Array, Array]:
        r = number.astype(float)
        return jnp.exp2(r), self.delta / ((r + 1) * (r + 2))

    def init(self, spec: Spec, key: Key) -> Epochs:
        horizon, delta = self._horizon_and_delta(jnp.arange(12))  # exp(-2^11) underflows in every float type
        size = spec.arms * horizon
        first = jnp.argmax(delta >= size * jnp.exp(-size)).astype(jnp.int32)
        return Epochs(Sum.zeros(spec.arms), first, first)

    def probabilities(self, state: Epochs, obs: Observation) -> Array:
        number = state.number_at(obs.t)
        gamma, _ = _default_settings(len(state.gains.value), *self._horizon_and_delta(number))
        return _probabilities(state.gains_in(number), gamma, obs.available)

    def update(self, state: Epochs, feedback: Feedback) -> Epochs:
        number = state.number_at(feedback.obs.t)
        _, bonus = _default_settings(len(state.gains.value), *self._horizon_and_delta(number))
        estimates = jnp.where(number >= state.latest, _estimates(feedback, bonus), 0)
        return Epochs(state.gains_in(number).add(estimates), jnp.maximum(number, state.latest), state.first)
