"""A learner that starts from the current state of an agent."""

from typing import Any, ClassVar

from jax import Array

from jaxbandit.agent import states
from jaxbandit.agent.labels import Labels, numbered_features
from jaxbandit.agent.preparing import extended, inputs, tuned_for
from jaxbandit.agent.record import Record
from jaxbandit.core import checks
from jaxbandit.core.component import static
from jaxbandit.data.lookup import places
from jaxbandit.engine import contract
from jaxbandit.engine.adapting import Wrapper
from jaxbandit.engine.identification import can_stop
from jaxbandit.engine.setup import MAX_HORIZON
from jaxbandit.protocols import Decision, Environment, Feedback, Interaction, Learner, Observation, Spec
from jaxbandit.typing import Diagnostics, Key, Noise, State


class WarmStart(Wrapper):
    """Runs a learner from a given state, as if it had already played some rounds.

    Attributes:
        start: The arrays of the initial state, by name.
        played: The number of rounds that it has already played.
        tuned_to: The horizon that its settings were chosen for, if there was one.
    """

    reads = "anything"  # `prepare` makes any copies per context, since `start` holds them all
    interaction = Interaction
    rewards: ClassVar[Any] = property(lambda self: self.learner.rewards)
    other_rewards: ClassVar[Any] = property(lambda self: self.learner.other_rewards)

    start: dict[str, Array]
    played: int
    tuned_to: int | None = static()

    @property
    def can_stop(self) -> bool:
        return can_stop(self.learner)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        rounds = checks.integer("horizon plus the agent's rounds", self.played + horizon, high=MAX_HORIZON)
        return self.replace(learner=tuned_for(self.learner, spec, self.tuned_to, rounds)[0])

    def init(self, spec: Spec, key: Key) -> State:
        template = contract.as_state(super().init(spec, key))
        try:
            return states.from_arrays(template, self.start)
        except ValueError as error:
            raise ValueError(f"the agent's state does not fit this environment or these settings: {error}") from None

    def draw(self, spec: Spec, t: Array, key: Key) -> Noise:
        return super().draw(spec, t + self.played, key)

    def _later(self, obs: Observation) -> Observation:
        return obs._replace(t=obs.t + self.played)

    def act(self, state: State, obs: Observation, noise: Noise) -> Decision:
        return super().act(state, self._later(obs), noise)

    def update(self, state: State, feedback: Feedback) -> State:
        return super().update(state, feedback._replace(obs=self._later(feedback.obs)))

    def diagnostics(self, state: State, spec: Spec, t: Array) -> Diagnostics:
        return super().diagnostics(state, spec, t + self.played)

    def recommend(self, state: State, spec: Spec, t: Array) -> Array | None:
        return super().recommend(state, spec, t + self.played)

    def should_stop(self, state: State, spec: Spec, t: Array) -> Array | bool:
        return super().should_stop(state, spec, t + self.played)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.learner!r}, played={self.played})"


def of(record: Record, env: Environment) -> Learner:
    """The learner, if `env` has the agent's arms and side information."""
    spec = checks.instance("env", env, Environment, "envs.Bernoulli([0.1, 0.9])").spec
    record.check_running(", so it cannot play any more")
    if record.untuned and extended(record, MAX_HORIZON - record.t).horizon == record.horizon:
        record.check_tuned()  # its state depends on the horizon, so `prepare` cannot tune it to the run
    read = inputs(record.given)
    for field in (
        "arms",
        *(size for name, size in (("context", "contexts"), ("features", "features")) if name in read),
    ):
        if (mine := getattr(record.spec, field)) != (theirs := getattr(spec, field)):
            raise ValueError(
                f"env must have the agent's {field}={mine}, got {field}={theirs}. To train on a log for this "
                "environment, give the agent its sizes first, as in train(log, Agent(learner, env))."
            )
    names, plan, _ = Labels.of(env)
    # Arms that are only numbered match any others by position.
    named = [arms for arms in (record.labels.arms, names) if arms and arms != tuple(range(spec.arms))]
    if len(named) == 2 and places(named[1], named[0]) != list(range(spec.arms)):
        raise ValueError(
            f"env has the arms {list(named[1][:20])}, but the agent has {list(named[0][:20])}. "
            "Read the agent's log with data.log(..., arms=env.names)."
        )
    own = record.labels.preprocessing if "features" in read else None
    from_columns = own and own.features != numbered_features(len(own.features))
    if plan and own and from_columns and (own.steps, own.constant) != (plan.steps, plan.constant):
        raise ValueError(
            "env has a different preprocessing from the agent, so their features differ. "
            "Read the agent's log with data.log(..., preprocessing=env.preprocessing)."
        )
    return WarmStart(record.given, states.to_arrays(record.state), record.t, record.horizon)
