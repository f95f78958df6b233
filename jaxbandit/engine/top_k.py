"""Playing slates with a learner that was written for one arm per round."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.component import static
from jaxbandit.core.protocols import Learner, SlateLearner
from jaxbandit.core.records import Decision, Feedback, Observation, SlateFeedback, Spec
from jaxbandit.engine import contract
from jaxbandit.engine.faults import checks_probabilities
from jaxbandit.sampling.calls import Call, watching
from jaxbandit.sampling.several import inclusion, top_k
from jaxbandit.typing import Diagnostics, Key, Noise, PyTree, State

_UNROLL = 8  # a longer slate is updated in a loop, so that the compilation time stays bounded


def refusal(learner: Learner, reason: str) -> ValueError:
    """The error for a `learner` that cannot play a slate."""
    return ValueError(
        f"learner {type(learner).__name__} cannot play a slate: {reason}. Use a learner that scores the arms, such as "
        "UCB1, BetaThompson or your own ScoreLearner. To choose the whole slate yourself, write a "
        "jaxbandit.SlateLearner."
    )


def _source(calls: list[Call], name: str, value: Array) -> Call | None:
    """The call of the sampler `name` that returned the object `value` itself, or `None` if there is none."""
    return next((call for call in calls if call.name == name and call.result is value), None)


class TopK(SlateLearner):
    """Plays the `size` arms with the highest of the scores that `learner` passes to `sampling.argmax`.

    `learner` then gets one update for each position that was seen, in order, as if it had played only that arm.
    """

    learner: Learner
    size: int = static()

    @property
    def reads(self) -> Literal["nothing", "context", "features", "anything"]:  # type: ignore[override]
        return self.learner.reads

    @property
    def rewards(self) -> tuple[float, float]:  # type: ignore[override]
        return self.learner.rewards

    @property
    def iid_only(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.learner.iid_only

    def init(self, spec: Spec, key: Key) -> State:
        return self.learner.init(spec, key)

    def draw(self, spec: Spec, t: Array, key: Key) -> tuple[Spec, Noise]:
        return spec, self.learner.draw(spec, t, key)

    def diagnostics(self, state: State, spec: Spec, t: Array) -> Diagnostics:
        return self.learner.diagnostics(state, spec, t)

    @checks_probabilities
    def act(self, state: State, obs: Observation, noise: tuple[Spec, Noise]) -> Decision:
        spec, inner = noise
        with watching() as calls:
            decision = self.learner.act(state, obs, inner)
        contract.checked_decision(self.learner, spec.arms, (), decision)
        if (choice := _source(calls, "argmax", decision.action)) is None:
            raise refusal(self.learner, "its action is not the unchanged result of sampling.argmax")
        if decision.probabilities is not None and _source(calls, "greedy", decision.probabilities) is None:
            raise refusal(self.learner, "it reports the probabilities of drawing one arm")
        scores, u, available = (choice.arguments.get(name) for name in ("scores", "u", "available"))
        scores = contract.checked_answer(self.learner, "act", scores, (spec.arms,), "real")
        slate = top_k(scores, self.size, u, available)

        def memo_for(arm: Array) -> PyTree:
            with watching({choice.site: arm}):
                return self.learner.act(state, obs, inner).memo

        # A memo may depend on the action, so each position gets the memo that `act` gives for its arm.
        memos = jax.vmap(memo_for)(jnp.maximum(slate, 0)) if jax.tree.leaves(decision.memo) else decision.memo
        return Decision(slate, None if decision.probabilities is None else inclusion(scores, slate, available), memos)

    def update(self, state: State, feedback: SlateFeedback) -> State:  # type: ignore[override]
        def learn(state: State, position: tuple[Array, Array, PyTree, Array]) -> tuple[State, None]:
            arm, reward, memo, seen = position
            one = Feedback(feedback.obs, arm, reward, feedback.probabilities, memo)
            after = contract.checked_state(self.learner, state, self.learner.update(state, one))
            return jax.tree.map(lambda new, old: old if new is old else lax.select(seen, new, old), after, state), None

        positions = jnp.maximum(feedback.action, 0), feedback.rewards, feedback.memo, feedback.seen
        if self.size > _UNROLL:
            return lax.scan(learn, state, positions)[0]
        for index in range(self.size):
            state, _ = learn(state, jax.tree.map(lambda x: x[index], positions))  # noqa: B023
        return state
