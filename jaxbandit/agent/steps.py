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

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Steps, (self.given, self.learner, self.spec, self.seed, self.x64)

    @functools.cached_property
    def fixed(self) -> tuple[Learner, Spec, Array]:
        """The first three arguments."""
        with jax.enable_x64(self.x64):
            return jax.device_put(as_arrays((self.learner, self.spec, np.int32(self.seed))))

    def call(self, function: Callable[..., T], *args: PyTree, form: Hashable = None) -> T:
        """Call `function`. If the shapes of `args` can differ between calls, `form` must tell them apart."""
        with jax.enable_x64(self.x64):
            args = (*self.fixed, *args)
            if (key := (function, form)) not in self._compiled:
                owners = {"learner": self.given, "spec": self.spec}
                self._compiled[key] = programs.compiled(function, *args, owners=owners, keep=True)
            return self._compiled[key](*args)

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

    def should_stop(self, record: Record) -> bool:
        """Whether the learner stops in the state of `record`."""
        return identification.can_stop(self.learner) and bool(self.call(should_stop, record.state, np.int32(record.t)))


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
    feedback, fault = spec.interaction.feedback(feedback), np.int32(0)
    state = rounds.learn(learner, state, feedback)
    if (found := contract.checked_observations(spec.interaction, feedback)) is not None:
        fault = faults.with_outcome_fault(fault, spec, feedback.reward, 0.0, None, found)
    return state, faults.with_state_fault(fault, state)


def should_stop(learner: Learner, spec: Spec, seed: Array, state: State, t: Array) -> Array:
    return identification.should_stop(learner, spec, state, t)


def own_recommendation(learner: Learner, spec: Spec, seed: Array, state: State, t: Array) -> Array | None:
    return learner.recommend(state, spec, t) if isinstance(learner, Identifier) else None


def recommended(learner: Learner, spec: Spec, seed: Array, state: State, t: Array, pulls: Array) -> Array:
    u = jax.random.uniform(keys.round_key(seed, keys.LEARNER, keys.METRICS_ROUND))
    return identification.recommended(learner, spec, state, t, pulls, u)
