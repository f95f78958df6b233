"""The feedback for a round that another policy played."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core.dependence import depends
from jaxbandit.engine import rounds
from jaxbandit.engine.adapting import PerContext
from jaxbandit.protocols import Feedback, Learner, Observation, Spec
from jaxbandit.sampling.arms import is_arm
from jaxbandit.sampling.choices import Choice
from jaxbandit.typing import Noise, PyTree, State


def _logging_policy(own: Array, action: Array, propensity: Array) -> Array:
    """Approximate the logging policy. The action has its propensity, and the rest is in proportion to `own`."""
    played = is_arm(action, len(own))
    others = jnp.where(played, 0, own)
    others = jnp.where(others.sum() == 0, (~played).astype(own.dtype), others)
    return jnp.where(played, propensity, (1 - propensity) * (others / jnp.where(played.all(), 1, others.sum())))


def _choice(learner: Learner, spec: Spec, state: State, obs: Observation, noise: Noise) -> Choice:
    return Choice(lambda: rounds.decide(learner, spec, state, obs, noise)[0])


def as_logged(
    learner: Learner,
    spec: Spec,
    state: State,
    obs: Observation,
    noise: Noise,
    action: Array,
    reward: Array,
    propensity: Array,
) -> Feedback:
    """The feedback that the learner would get if it had chosen `action`. The compiler drops unused parts."""
    choice = _choice(learner, spec, state, obs, noise)
    memo, own = choice.decision.memo, choice.decision.probabilities
    if jax.tree.leaves(memo) and choice.replaceable:
        memo = choice.memo_for(action)
    probabilities = None if own is None else _logging_policy(own, action, propensity)
    return Feedback(obs, action, reward, probabilities, memo, policy=own)


def uses_propensities(learner: Learner, spec: Spec, seed: Array, state: State, obs: Observation) -> bool:
    """Whether what the learner learns from a logged row depends on its propensity."""

    def after(learner: Learner, state: State, obs: Observation, action: Array, reward: Array, chance: Array) -> State:
        noise = rounds.learner_noise(learner, spec, seed, obs.t)
        return rounds.learn(learner, state, as_logged(learner, spec, state, obs, noise, action, reward, chance))

    with jax.disable_jit(False):
        args = learner, state, obs, jnp.int32(0), jnp.zeros(()), jnp.ones(())
        return any(jax.tree.leaves(depends(after, args, (*[False] * 5, True))))


def memo_may_mismatch(learner: Learner, spec: Spec, seed: Array, state: State, obs: Observation) -> bool:
    """Whether the learner's memo could depend on an action that `as_logged` cannot replace."""
    found = []

    def probe(learner: Learner, state: State, obs: Observation) -> None:
        noise = rounds.learner_noise(learner, spec, seed, obs.t)

        def memo(state: State) -> PyTree:
            memo = rounds.decide(learner, spec, state, obs, noise)[0].memo
            return memo[1] if isinstance(learner, PerContext) else memo

        if jax.tree.leaves(memo(state)) and not _choice(learner, spec, state, obs, noise).replaceable:
            # The action depends on the state, so a memo that does not is safe.
            found.extend(jax.tree.leaves(depends(memo, (state,), (True,))))

    with jax.disable_jit(False):
        jax.eval_shape(probe, learner, state, obs)
    return any(found)
