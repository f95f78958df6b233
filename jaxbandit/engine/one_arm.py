"""Playing any interaction that has `observations` with a learner that was written for one arm per round."""

import dataclasses
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.answers import writer_of
from jaxbandit.core.component import static
from jaxbandit.core.dependence import depends
from jaxbandit.engine import contract
from jaxbandit.engine.faults import checks_probabilities
from jaxbandit.protocols import Decision, Feedback, Identifier, Interaction, Learner, Observation, Spec
from jaxbandit.sampling.choices import Choice
from jaxbandit.sampling.several import inclusion, top_k
from jaxbandit.typing import Diagnostics, Key, Noise, PyTree, State

_UNROLL = 8  # more observations are learnt in a loop, so that the compilation time stays bounded


def refusal(learner: Learner, rules: Interaction, reason: str) -> ValueError:
    """The error for a `learner` that cannot be adapted to `rules`."""
    return ValueError(f"learner {type(learner).__name__} cannot play {rules!r}: {reason}. {rules.other_learners}")


def _separates_arms(learner: Learner, state: State, arms: int) -> bool:
    """Whether `learner` says so of the `update` that it really has, and not of one that it has overridden."""
    if not issubclass(writer_of(learner, "separates_arms"), writer_of(learner, "update")):
        return False
    if not learner.separates_arms(state):
        return False
    for path, leaf in jax.tree.leaves_with_path(state):
        if leaf.shape[:1] != (arms,):
            raise ValueError(
                f"{type(learner).__name__}.separates_arms is true, so state{jax.tree_util.keystr(path)} must have a "
                f"row for each of the {arms} arms observed, got shape {leaf.shape}"
            )
    return True


class OneArm(Identifier):
    """Gives a prepared `learner` one update for each observation that was seen, as if it had played only that arm."""

    interaction = Interaction
    reads: ClassVar[Any] = property(lambda self: self.learner.reads)
    rewards: ClassVar[Any] = property(lambda self: self.learner.rewards)
    iid_only: ClassVar[Any] = property(lambda self: self.learner.iid_only)

    learner: Learner
    rules: Interaction = static()

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        rules = spec.interaction
        is_new = rules != self.rules  # other rules may refuse the learner, or adapt it in their own way
        if not rules.overrides("observations") or (is_new and rules.adapt(self.learner) is not self.learner):
            raise ValueError(f"this learner was prepared for {self.rules!r}, but the problem has {rules!r}")
        if not rules.shape:
            return OneArm(self.learner, rules)
        if not rules.distinct:
            reason = f"it chooses one arm, but an action has {math.prod(rules.shape)}, which need not be distinct"
            raise refusal(self.learner, rules, reason)
        return TopArms(self.learner, rules)

    def init(self, spec: Spec, key: Key) -> State:
        return self.learner.init(spec, key)

    def draw(self, spec: Spec, t: Array, key: Key) -> tuple[Spec, Noise]:
        return dataclasses.replace(spec, known=None), self.learner.draw(spec, t, key)

    def diagnostics(self, state: State, spec: Spec, t: Array) -> Diagnostics:
        return self.learner.diagnostics(state, spec, t)

    def recommend(self, state: State, spec: Spec, t: Array) -> Array | None:
        return self.learner.recommend(state, spec, t) if isinstance(self.learner, Identifier) else None

    def _with_memos(self, decision: Decision, choice: Choice, arms: Array) -> Decision:
        """`decision` with the memo that `act` gives for each of `arms`, since a memo may depend on the action."""
        if not jax.tree.leaves(decision.memo):
            return decision
        if not choice.replaceable:
            raise refusal(self.learner, self.rules, "it keeps a memo, and its action is not the result of a sampler")
        return decision._replace(memo=jax.vmap(choice.memo_for)(arms))

    def _memos_of(self, arms: Array, feedback: Feedback) -> PyTree:
        return jax.tree.map(lambda memos: memos[jnp.maximum(arms, 0)], feedback.memo)

    def act(self, state: State, obs: Observation, noise: tuple[Spec, Noise]) -> Decision:
        arms, choice = noise[0].arms, Choice(lambda: self.learner.act(state, obs, noise[1]))
        decision = contract.checked_decision(self.learner, arms, (), choice.decision)
        return self._with_memos(decision, choice, jnp.arange(arms, dtype=jnp.int32))

    def update(self, state: State, feedback: Feedback) -> State:
        found = contract.checked_observations(self.rules, feedback)
        assert found is not None
        (arms, rewards, seen), chances = found, feedback.probabilities
        every_arm = self.rules.observations(feedback)[0] is None  # type: ignore[index]
        observations = jnp.maximum(arms, 0), rewards, self._memos_of(arms, feedback), seen

        def learn(state: State, one: tuple[Array, Array, PyTree, Array], chances: Array | None) -> State:
            arm, reward, memo, seen = one
            told = Feedback(feedback.obs, arm, reward, chances, memo)
            after = contract.checked_state(self.learner, state, self.learner.update(state, told))
            return jax.tree.map(lambda new, old: old if new is old else lax.select(seen, new, old), after, state)

        def row(index: int | Array) -> PyTree:
            return jax.tree.map(lambda x: x[index], observations)

        if arms is not feedback.action and chances is not None:
            with jax.disable_jit(False):
                if any(jax.tree.leaves(depends(learn, (state, row(0), chances), (False, False, True)))):
                    raise refusal(self.learner, self.rules, "it weighs a reward by the chance of playing its arm")

        def learn_alone(row: State, one: tuple[Array, PyTree, Array]) -> State:
            after = learn(jax.tree.map(lambda x: x[None], row), (jnp.int32(0), *one), None)
            return jax.tree.map(lambda x: x[0], after)

        if every_arm and _separates_arms(self.learner, state, len(arms)):
            return jax.vmap(learn_alone)(state, observations[1:])
        if len(arms) > _UNROLL:
            return lax.fori_loop(0, len(arms), lambda index, state: learn(state, row(index), chances), state)
        for index in range(len(arms)):
            state = learn(state, row(index), chances)
        return state


class TopArms(OneArm):
    """`OneArm` for an array of distinct arms. It plays the top scores that `learner` passes to `sampling.argmax`."""

    def _memos_of(self, arms: Array, feedback: Feedback) -> PyTree:
        if arms is not feedback.action and jax.tree.leaves(feedback.memo):
            raise refusal(self.learner, self.rules, "it keeps a memo, and observes arms that it did not play")
        return feedback.memo

    @checks_probabilities
    def act(self, state: State, obs: Observation, noise: tuple[Spec, Noise]) -> Decision:
        arms, choice = noise[0].arms, Choice(lambda: self.learner.act(state, obs, noise[1]))
        contract.checked_decision(self.learner, arms, (), choice.decision)
        action, probabilities, memo = choice.decision
        if (given := choice.arguments("argmax", action)) is None:
            raise refusal(self.learner, self.rules, "its action is not the unchanged result of sampling.argmax")
        if probabilities is not None and choice.arguments("greedy", probabilities) is None:
            raise refusal(self.learner, self.rules, "it reports the probabilities of drawing one arm")
        scores, available = given["scores"], given.get("available")
        scores = contract.checked_answer(self.learner, "act", scores, (arms,), "real")
        top = top_k(scores, self.rules.shape[0], given["u"], available)
        decision = Decision(top, None if probabilities is None else inclusion(scores, top, available), memo)
        return self._with_memos(decision, choice, jnp.maximum(top, 0))
