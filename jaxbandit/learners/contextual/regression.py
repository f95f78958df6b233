"""Learners that turn the predictions of any online regressor into a distribution over arms."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import Feedback, Learner, Observation, Spec, bounded, checks, regressors, sampling
from jaxbandit.learners import DistributionLearner
from jaxbandit.regressors import Regressor
from jaxbandit.sampling import epsilon_greedy
from jaxbandit.typing import Key, State


class _RegressorLearner(DistributionLearner):
    """Trains `regressor` on the reward of the played arm. Regression needs no importance weights."""

    reads = "features"

    regressor: Regressor = dataclasses.field(default=regressors.Linear(), kw_only=True)

    def __post_init__(self) -> None:
        checks.instance("regressor", self.regressor, Regressor, "regressors.Linear()")

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        (low, high), (smallest, largest) = self.regressor.rewards, spec.rewards
        if smallest < low or largest > high:
            raise ValueError(
                f"regressor {type(self.regressor).__name__} needs rewards in [{low:g}, {high:g}], but the "
                f"environment gives rewards in [{smallest:g}, {largest:g}]. Rescale the rewards, or use "
                "regressors.Linear()."
            )
        return self

    def init(self, spec: Spec, key: Key) -> State:
        return self.regressor.init(spec, key)

    def update(self, state: State, feedback: Feedback) -> State:
        return self.regressor.update(state, feedback.obs.features, feedback.action, feedback.reward)


@jax.jit
def _inverse_gaps(predictions: Array, gamma: Array, available: Array | None) -> Array:
    offered = jnp.ones(len(predictions), bool) if available is None else available
    gaps = jnp.where(offered, jnp.where(offered, predictions, -jnp.inf).max() - predictions, 0)
    weights = jnp.where(offered, 1 / (offered.sum(dtype=float) + gamma * gaps), 0)
    # The weights sum to at most 1, so only rounding can make the remainder negative.
    return weights + jnp.maximum(1 - weights.sum(), 0) * sampling.greedy(predictions, available)


class SquareCB(_RegressorLearner):
    r"""Plays an arm less often the further its predicted reward lies below the best prediction.

    Let $\hat y_a$ be the regressor's prediction for arm $a$, and let $b$ be the arm with the highest prediction. In
    round $t$, the learner plays each other arm with probability

    $$p(a) = \frac{1}{K + \gamma t^{\rho} (\hat y_b - \hat y_a)},$$

    where $K$ is the number of available arms. Arm $b$ gets the remaining probability, and arms that are tied for the
    highest prediction share it equally. The learner needs features, and accepts the same rewards as its regressor.

    Args:
        gamma: The factor $\gamma$, at least 0. A larger value explores less.
        exponent: The exponent $\rho$, in $[0, 1]$. With 0, the factor is constant, as in the paper. The default lets
            it grow with the round, so that it need not be tuned to the horizon.
        regressor: The model that predicts the rewards. It is trained on the played arm's reward in every round.
            `regressors.Linear` and `regressors.Network` accept any real rewards, and `regressors.Logistic` needs
            rewards in $[0, 1]$.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Logistic(arms=2, features=2, weights=[[5, 0], [-5, 0]])
        >>> learner = jb.learners.SquareCB(regressor=jb.regressors.Logistic())
        >>> bool(jb.rollout(env, learner, horizon=1000).reward.mean() > 0.7)  # random play would earn 0.5 per round
        True

    References:
        Foster and Rakhlin (2020), [Beyond UCB: optimal and efficient contextual bandits with regression
        oracles](https://arxiv.org/abs/2002.04926).
    """

    gamma: float = bounded(default=10.0, at_least=0)
    exponent: float = bounded(default=0.5, at_least=0, at_most=1)

    def probabilities(self, state: State, obs: Observation) -> Array:
        predictions = self.regressor.predict(state, obs.features)
        gamma = self.gamma * jnp.asarray(obs.t, float) ** self.exponent
        return _inverse_gaps(predictions, gamma, obs.available)


class RegressorEpsilonGreedy(_RegressorLearner):
    r"""Usually plays the arm with the highest predicted reward, and sometimes a random arm.

    With probability $\epsilon$, it plays a uniformly random arm. Otherwise it plays the arm with the regressor's
    highest prediction. Unlike in the paper, the regression has no importance weights. The learner needs features, and
    accepts the same rewards as its regressor.

    Args:
        epsilon: The probability $\epsilon$ of playing a random arm, in $[0, 1]$.
        regressor: The model that predicts the rewards. It is trained on the played arm's reward in every round.
            `regressors.Linear` and `regressors.Network` accept any real rewards, and `regressors.Logistic` needs
            rewards in $[0, 1]$.

    Examples:
        >>> import optax
        >>> import jaxbandit as jb
        >>> env = jb.envs.Linear(arms=2, features=2, weights=[[1, 0], [-1, 0]])
        >>> regressor = jb.regressors.Linear(optimizer=optax.sgd, learning_rate=0.1)
        >>> run = jb.rollout(env, jb.learners.RegressorEpsilonGreedy(0.1, regressor=regressor), horizon=1000)
        >>> bool(run.regret.mean() < 0.2)  # random play would lose 0.56 per round
        True

    References:
        Bietti, Agarwal and Langford (2021), [A contextual bandit bake-off](https://arxiv.org/abs/1802.04064).
    """

    epsilon: float = bounded(default=0.1, at_least=0, at_most=1)

    def probabilities(self, state: State, obs: Observation) -> Array:
        predictions = self.regressor.predict(state, obs.features)
        return epsilon_greedy(predictions, self.epsilon, obs.available)
