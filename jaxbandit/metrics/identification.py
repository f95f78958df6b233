"""How good the arm is that a run would recommend: its most-played arm, with ties broken at random."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import sampling
from jaxbandit.core.protocols import Metric
from jaxbandit.core.records import Snapshot, Spec, Step


class Evidence(NamedTuple):
    """Each arm's pulls and latest mean, and the run's random number for breaking ties."""

    pulls: Array
    means: Array
    tie: Array


class SimpleRegret(Metric):
    """`"simple_regret"`: the best mean less the mean of the most-played arm, both as of the recorded round."""

    better = "lower"

    def init(self, spec: Spec, key: Array) -> Evidence:
        if spec.contexts or spec.features:
            raise ValueError(
                f"metrics has {type(self).__name__}, which needs one best arm, but the best arm of this "
                "environment depends on its contexts or features"
            )
        return Evidence(jnp.zeros(spec.arms, jnp.int32), jnp.zeros(spec.arms), jax.random.uniform(key))

    def update(self, state: Evidence, step: Step) -> Evidence:
        return Evidence(state.pulls.at[step.action].add(1), step.means, state.tie)

    def value(self, state: Evidence, run: Snapshot) -> Array:
        most_played = state.pulls == state.pulls.max()  # compared as integers, which a float could merge
        return state.means.max() - state.means[sampling.argmax(most_played.astype(float), state.tie)]


class Error(SimpleRegret):
    """`"error"`: 1 if the most-played arm is not a best one, and otherwise 0."""

    def value(self, state: Evidence, run: Snapshot) -> Array:
        return super().value(state, run) > 0
