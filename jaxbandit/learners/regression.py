"""Learners that turn the predictions of any online regressor into a distribution over arms."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from jaxbandit import regressors, sampling
from jaxbandit.core import checks
from jaxbandit.core.fusion import jitted
from jaxbandit.core.protocols import Learner
from jaxbandit.core.records import Feedback, Observation, Spec
from jaxbandit.learners.bases import DistributionLearner
from jaxbandit.regressors import Fit, Regressor
from jaxbandit.sampling.arms import epsilon_greedy


class _RegressorLearner(DistributionLearner):
    """Trains `regressor` on the played arm's reward. A regression needs no importance weights."""

    reads = "features"

    regressor: Regressor = dataclasses.field(default=regressors.Linear(), kw_only=True)

    def __post_init__(self) -> None:
        checks.instance("regressor", self.regressor, Regressor, "regressors.Linear()")

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        (low, high), (least, greatest) = self.regressor.rewards, spec.rewards
        if least < low or greatest > high:
            raise ValueError(
                f"regressor {type(self.regressor).__name__} needs rewards in [{low:g}, {high:g}], but the "
                f"environment's lie in [{least:g}, {greatest:g}]. Rescale the rewards, or use regressors.Linear()."
            )
        return self

    def init(self, spec: Spec, key: Array) -> Fit:
        return self.regressor.init(spec, key)

    def update(self, state: Fit, feedback: Feedback) -> Fit:
        return self.regressor.update(state, feedback.obs.features, feedback.action, feedback.reward)


@jitted
def _inverse_gaps(predictions: Array, gamma: Array, available: Array | None) -> Array:
    offered = jnp.ones(len(predictions), bool) if available is None else available
    gaps = jnp.where(offered, jnp.where(offered, predictions, -jnp.inf).max() - predictions, 0)
    weights = jnp.where(offered, 1 / (offered.sum(dtype=float) + gamma * gaps), 0)
    # The weights sum to at most 1, so the rest is only ever negative by rounding.
    return weights + jnp.maximum(1 - weights.sum(), 0) * sampling.greedy(predictions, available)


class SquareCB(_RegressorLearner):
    """Plays each arm with probability 1 / (K + gamma_t gap), and the arm predicted best with what is left.

    Foster and Rakhlin (2020), "Beyond UCB: optimal and efficient contextual bandits with regression oracles".
    An arm's gap is the best prediction less its own, K counts the available arms, and arms tied for best share
    equally. gamma_t = gamma t^exponent: their fixed gamma is `exponent=0`, and the default needs no horizon.
    """

    gamma: float = 10.0
    exponent: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("gamma", self.gamma, 0)
        checks.number("exponent", self.exponent, 0, 1)

    def probabilities(self, state: Fit, obs: Observation) -> Array:
        predictions = self.regressor.predict(state, obs.features)
        gamma = self.gamma * jnp.asarray(obs.t, float) ** self.exponent
        return _inverse_gaps(predictions, gamma, obs.available)


class RegressorEpsilonGreedy(_RegressorLearner):
    """Plays a uniform arm with probability `epsilon`, and otherwise one that `regressor` predicts best.

    Bietti, Agarwal and Langford (2021), "A contextual bandit bake-off", here with unweighted regression.
    """

    epsilon: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.probability("epsilon", self.epsilon)

    def probabilities(self, state: Fit, obs: Observation) -> Array:
        predictions = self.regressor.predict(state, obs.features)
        return epsilon_greedy(predictions, self.epsilon, obs.available)
