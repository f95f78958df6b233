"""The functions that an `Agent` compiles. Each takes its learner, its spec and its seed first."""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.agent import monte_carlo
from jaxbandit.agent.record import Record
from jaxbandit.backend import programs
from jaxbandit.engine import contract, faults, identification, keys, rounds
from jaxbandit.engine.setup import as_arrays
from jaxbandit.protocols import Feedback, Identifier, Learner, Observation, Spec
from jaxbandit.typing import PyTree, State

T = TypeVar("T")


@dataclasses.dataclass(frozen=True, eq=False)
class Steps:
    """Calls such functions for one agent, in its precision. Each function is compiled once."""

    given: Learner
    learner: Learner
    spec: Spec
    seed: int
    x64: bool
    _compiled: dict[Hashable, Callable[..., PyTree]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, record: Record) -> "Steps":
        return cls(record.given, record.learner, record.spec, record.seed, record.x64)

    @functools.cached_property
    def fixed(self) -> tuple[Learner, Spec, Array]:
        """The first three arguments."""
        with jax.enable_x64(self.x64):
            return jax.device_put(as_arrays((self.learner, self.spec, np.int32(self.seed))))

    @property
    def owners(self) -> dict[str, object]:
        """The arguments whose settings decide how much memory is needed."""
        return {"learner": self.given, "spec": self.spec}

    def call(self, function: Callable[..., T], *args: PyTree) -> T:
        """Call `function`. The shapes of `args` must be the same in every call."""
        with jax.enable_x64(self.x64):
            args = (*self.fixed, *args)
            if function not in self._compiled:
                self._compiled[function] = programs.compiled(function, *args, owners=self.owners, keep=True)
            return self._compiled[function](*args)

    def shapes(self, function: Callable[..., T], *args: PyTree) -> T:
        with jax.enable_x64(self.x64):
            return programs.shapes(function, *self.fixed, *args)

    def feedback_shapes(self) -> Feedback:
        """The shapes of the feedback for a round that is waiting for its reward."""
        return self.shapes(first_decision)[0]

    def started(self, record: Record) -> Record:
        """A new `record`, with the state before the first round."""
        if self.spec.interaction.overrides("outcome"):  # tracing a decision checks that the learner can play it
            self.feedback_shapes()
        return record._replace(state=self.call(rounds.first_state))


def decide(learner: Learner, spec: Spec, seed: Array, state: State, obs: Observation) -> tuple[Feedback, Array]:
    return rounds.decide(learner, spec, state, obs, rounds.learner_noise(learner, spec, seed, obs.t))


def count(
    learner: Learner, spec: Spec, seed: Array, state: State, obs: Observation, draws: Array
) -> tuple[Array, Array]:
    return monte_carlo.count(learner, spec, state, obs, keys.round_key(seed, keys.LEARNER, obs.t), draws)


def first_decision(learner: Learner, spec: Spec, seed: Array) -> tuple[Feedback, Array]:
    features = jnp.zeros((spec.arms, spec.features) if spec.per_arm else spec.features) if spec.features else None
    available = jnp.ones(spec.arms, bool) if spec.masked else None
    obs = Observation(jnp.int32(1), jnp.int32(0) if spec.contexts else None, features, available)
    return decide(learner, spec, seed, rounds.first_state(learner, spec, seed), obs)


def learn(learner: Learner, spec: Spec, seed: Array, state: State, feedback: Feedback) -> tuple[State, Array]:
    """The next state, and the code of any fault in the feedback. The caller checks the state."""
    feedback, fault = spec.interaction.feedback(feedback), np.int32(0)
    state = rounds.learn(learner, state, feedback)
    if (found := contract.checked_observations(spec.interaction, feedback)) is not None:
        fault = faults.with_outcome_fault(fault, spec, feedback.reward, 0.0, None, found)
    return state, jnp.asarray(fault)


def own_recommendation(learner: Learner, spec: Spec, seed: Array, state: State, t: Array) -> Array | None:
    return learner.recommend(state, spec, t) if isinstance(learner, Identifier) else None


def recommended(learner: Learner, spec: Spec, seed: Array, state: State, t: Array, pulls: Array) -> Array:
    u = jax.random.uniform(keys.round_key(seed, keys.LEARNER, keys.METRICS_ROUND))
    return identification.recommended(learner, spec, state, t, pulls, u)
