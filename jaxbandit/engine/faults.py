"""Error codes for what can go wrong in a run. Compiled code cannot raise, so it reports these instead."""

import enum
import functools
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core.answers import checked_answer
from jaxbandit.core.fusion import jitted
from jaxbandit.protocols import Observation, Spec
from jaxbandit.sampling.arms import NO_ARM, SUM_TOLERANCE
from jaxbandit.sampling.several import in_slate
from jaxbandit.typing import PyTree, State

Method = TypeVar("Method")


class Fault(enum.IntEnum):
    """What went wrong. If several faults occur in one round, the one with the lowest code is the likeliest cause."""

    NONE = 0
    NO_ARM = 1
    CONTEXT = 2
    ACTION = 3
    MASKED = 4
    MASKED_PROBABILITY = 5
    PROBABILITIES = 6
    PROPENSITY = 7
    REWARD = 8
    STATE = 9
    DISTINCT = 10
    INCLUSION = 11
    NEGATIVE_REGRET = 12
    DELAY = 13
    NOT_ALLOWED = 14
    INFO = 15


EXPLANATIONS = {
    Fault.NO_ARM: "the environment offered no available arm",
    Fault.CONTEXT: "the environment gave a context outside the range from 0 to spec.contexts - 1",
    Fault.ACTION: "the learner gave an invalid action: an arm out of range, a NaN among its scores, "
    "or probabilities that are negative, non-finite or do not sum to 1",
    Fault.MASKED: "the learner gave an invalid action: an arm that was not available",
    Fault.MASKED_PROBABILITY: "the learner reported probabilities that are above 0 for a masked arm",
    Fault.PROBABILITIES: "the learner reported probabilities that are not a distribution: "
    "they are negative, non-finite or do not sum to 1",
    Fault.PROPENSITY: "the learner reported probabilities that give 0 to the arm played",
    Fault.REWARD: "the environment gave a non-finite mean, or a reward that is non-finite or outside spec.rewards. "
    "Other causes are a mean above the `best` of Round.by_arm, and a non-finite regret from the interaction, which "
    "can mean that no available action is the best one",
    Fault.STATE: "the learner's state holds a non-finite value (NaN)",
    Fault.DISTINCT: "the learner gave an invalid slate: an arm out of range or repeated, a NaN among its scores, "
    "or an empty position while an available arm was left",
    Fault.INCLUSION: (
        "the learner reported probabilities that are not valid for a slate or another array of arms. Each is the "
        "expected number of plays of an arm, so they must be at least 0, at most 1 in a slate, sum to the number "
        "of arms played, be above 0 for the played arms, and be 0 for a masked arm"
    ),
    Fault.NEGATIVE_REGRET: (
        "the regret is negative, so the action played has a higher value than the one that the interaction takes as "
        "the best. If that is intended, set negative_regret = True in its class. If the best slate is not the largest "
        "means in decreasing order, override Slate.regret"
    ),
    Fault.NOT_ALLOWED: "the learner gave an invalid action: the interaction's method `valid` does not allow it",
    Fault.INFO: "the interaction revealed a NaN in its info, or an observation of an arm that is out of range. "
    "It also gives a NaN if it refuses a value in Round.info, such as a cost outside [0, 1] or a mean cost of 0",
    Fault.DELAY: "the environment gave a delay that is negative, or longer than spec.backlog allows",
}


def checks_probabilities(act: Method) -> Method:
    """Mark an `act` that returns an invalid action whenever its probabilities are invalid, as the samplers do.

    `rounds.decide` then skips its own check of the probabilities. A subclass that overrides `act` loses the mark.
    """
    act.checks_probabilities = True  # type: ignore[attr-defined]
    return act


def explained(learner: str, seed: int | Array, when: str, code: int | Array) -> ValueError:
    """Build the error for a fault in one run."""
    return ValueError(f"learner {learner}, seed {seed}, {when}: {EXPLANATIONS[Fault(int(code))]}")


def first(found: dict[Fault, Array]) -> Array:
    """The lowest code whose entry in `found` is true, or 0 if there is none."""
    code = np.int32(Fault.NONE)
    for fault in sorted(found, reverse=True):
        code = jnp.where(found[fault], np.int32(fault), code)
    return code


def in_observation(spec: Spec, obs: Observation) -> dict[Fault, Array]:
    """For each fault that an observation can have, whether `obs` has it."""
    found = {}
    if spec.contexts is not None:
        found[Fault.CONTEXT] = (obs.context < 0) | (obs.context >= spec.contexts)
    if spec.masked:
        found[Fault.NO_ARM] = ~obs.available.any()
    return found


def decision_fault(spec: Spec, obs: Observation, action: Array, probabilities: Array | None) -> Array:
    """The code of any fault in the observation or in the learner's decision, or 0."""
    rules = spec.interaction
    if action.ndim:
        counts = None if probabilities is None else rules.played(action, spec.arms)
        code = _array_fault(spec, obs, action, probabilities, counts)
    else:
        code = _arm_fault(spec, obs, action, probabilities)
    if not rules.overrides("valid"):
        return code
    return _or(code, ~checked_answer(rules, "valid", rules.valid(action, obs), (), "Boolean"), Fault.NOT_ALLOWED)


@jitted
def _array_fault(spec: Spec, obs: Observation, action: Array, probabilities: Array | None, counts: Array) -> Array:
    shown, found = in_slate(action.ravel(), spec.arms), in_observation(spec, obs)
    if spec.interaction.distinct:
        # An entry may be `NO_ARM` only if the earlier ones hold all the available arms.
        offered = obs.available.sum(dtype=jnp.int32) if spec.masked else spec.arms
        filled = jnp.arange(len(action), dtype=jnp.int32) < offered
        misplaced = jnp.where(filled, action < 0, action != NO_ARM).any()
        found[Fault.DISTINCT] = misplaced | (shown.sum(dtype=float) != filled.sum(dtype=float))
    else:
        found[Fault.ACTION] = ((action < 0) | (action >= spec.arms)).any()
    if spec.masked:
        found[Fault.MASKED] = (shown & ~obs.available).any()
    if probabilities is not None:
        valid, count = (probabilities > 0) | ((probabilities == 0) & (counts == 0)), counts.sum(dtype=float)
        if spec.interaction.distinct:
            valid &= probabilities <= 1 + SUM_TOLERANCE
        if spec.masked:
            valid &= obs.available | (probabilities == 0)
        found[Fault.INCLUSION] = ~(valid.all() & (jnp.abs(probabilities.sum() - count) <= SUM_TOLERANCE * count))
    return first(found)


@jitted
def _arm_fault(spec: Spec, obs: Observation, action: Array, probabilities: Array | None) -> Array:
    found = {Fault.ACTION: (action < 0) | (action >= spec.arms)} | in_observation(spec, obs)
    if spec.masked:
        found[Fault.MASKED] = ~obs.available[action]
    if probabilities is not None:
        # One sum does all the tests. A negative number or a NaN counts as inf, and a 0 for the played arm as -inf.
        unplayable = (probabilities == 0) & (jnp.arange(spec.arms, dtype=jnp.int32) == action)
        total = jnp.where(unplayable, -jnp.inf, jnp.where(probabilities >= 0, probabilities, jnp.inf)).sum()
        found[Fault.PROPENSITY] = total < 0
        found[Fault.PROBABILITIES] = ~(jnp.abs(total - 1) < SUM_TOLERANCE) & ~(total < 0)
        if spec.masked:
            found[Fault.MASKED_PROBABILITY] = jnp.where(obs.available, 0, probabilities).sum() >= SUM_TOLERANCE
    return first(found)


@jitted
def with_outcome_fault(
    code: Array, spec: Spec, reward: Array, regret: Array, info: PyTree, observations: tuple[Array, ...] | None
) -> Array:
    """Keep an earlier fault `code`, or else report a fault in what the action brought about."""
    (low, high), rules = map(float, spec.rewards), spec.interaction
    within = (reward >= low) & (reward <= high)
    if observations is not None:
        arms, rewards, seen = observations
        within = (((rewards >= low) & (rewards <= high) & jnp.isfinite(rewards)) | ~seen).all()
        code = _or(code, (seen & ((arms < 0) | (arms >= spec.arms))).any(), Fault.INFO)
    code = _or(code, ~(jnp.isfinite(regret + reward) & within), Fault.REWARD)
    if rules.overrides("outcome") and not rules.negative_regret:
        code = _or(code, regret < 0, Fault.NEGATIVE_REGRET)
    return code if info is None else _or(code, has_nan(info), Fault.INFO)


def with_delay_fault(code: Array, fits: Array) -> Array:
    """Keep an earlier fault `code`, or else report a delay that does not fit in the queue."""
    return _or(code, ~fits, Fault.DELAY)


def has_nan(state: State) -> Array:
    """Whether a learner's `state` holds a NaN. Infinity is allowed, because an index often starts there."""
    floats = [leaf for leaf in jax.tree.leaves(state) if jnp.issubdtype(leaf.dtype, jnp.floating)]
    return functools.reduce(jnp.logical_or, (jnp.isnan(leaf).any() for leaf in floats), jnp.array(False))


def with_state_fault(code: int | Array, state: State) -> Array:
    """Keep an earlier fault `code`, or else report a NaN in the learner's `state`."""
    return _or(code, has_nan(state), Fault.STATE)


def _or(code: int | Array, found: Array, fault: Fault) -> Array:
    return jnp.where((code == 0) & found, np.int32(fault), code)


def earliest(before: Array, now: Array) -> Array:
    """The code `before` if it is a fault, and otherwise the code `now`."""
    return jnp.where(before == 0, now, before)
