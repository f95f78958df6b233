"""What an action brings about, by the rules of the spec's interaction."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core.arithmetic import zero_within
from jaxbandit.core.dependence import depends
from jaxbandit.core.fusion import once
from jaxbandit.engine import contract, faults, keys
from jaxbandit.protocols import Feedback, Interaction, Outcome, Round, Spec
from jaxbandit.typing import Key, PyTree

# Folded into a round's key to get the key of `Interaction.outcome`. No `split` and no wrapper uses this value.
_OUTCOME = np.uint32(2**31 - 1)


class Played(NamedTuple):
    """Everything that happened in one round.

    Attributes:
        round: The environment's round.
        feedback: What the learner is told, in the form that the interaction gives it.
        regret: The regret of the round.
        fault: A code of `faults.Fault`.
        arms: The arms of the interaction's `observations`, or None.
        rewards: Their rewards, which are 0 where they were not seen.
        seen: Whether each was seen.
    """

    round: Round
    feedback: PyTree
    regret: Array
    fault: Array
    arms: Array | None = None
    rewards: Array | None = None
    seen: Array | None = None


def outcome_of(rules: Interaction, this_round: Round, action: Array, key: Key) -> Outcome:
    """The checked outcome of `action`. The regret of a best action is exactly 0."""
    if not rules.overrides("outcome"):  # the default heeds masks and rounding itself
        return rules.outcome(this_round, action, key)
    means, available = once(this_round.means), this_round.available
    offered = this_round._replace(means=means if available is None else jnp.where(available, means, -jnp.inf))
    outcome = contract.checked_outcome(
        rules, keys.with_any_sampler(lambda key: rules.outcome(offered, action, key), key)
    )
    if not rules.tolerance:
        return outcome
    size = jnp.where(jnp.isfinite(means), abs(means), 0).max()
    return outcome._replace(regret=zero_within(outcome.regret, rules.tolerance * action.size, size))


def _check_masked_regret(rules: Interaction, this_round: Round, action: Array, key: Key) -> None:
    """Refuse a regret that would be measured against arms that the learner could not play."""

    def regret(available: Array) -> Array:
        return outcome_of(rules, this_round._replace(available=available), action, key).regret

    if not jax.config.jax_disable_jit and not depends(regret, (this_round.available,), (True,)):
        raise ValueError(
            f"some arms are not available, but the regret of {type(rules).__name__}.outcome reads neither round.means "
            "nor round.available. Measure it against the best action of available arms."
        )


def played(spec: Spec, seed: keys.Seed, this_round: Round, move: Feedback, fault: Array) -> Played:
    """Finish a round in which the learner made `move`, with the code `fault`."""
    rules, key = spec.interaction, None
    if rules.overrides("outcome"):
        key = jax.random.fold_in(keys.round_key(seed, keys.ENVIRONMENT, move.obs.t), _OUTCOME)
        if spec.masked:
            _check_masked_regret(rules, this_round, move.action, key)
    reward, regret, info = outcome_of(rules, this_round, move.action, key)
    feedback = rules.feedback(move._replace(reward=reward, info=info))
    found = contract.checked_observations(rules, feedback)
    fault = faults.with_outcome_fault(fault, spec, reward, regret, feedback.info, found)
    if found is None:
        return Played(this_round, feedback, regret, fault)
    arms, rewards, seen = found
    return Played(this_round, feedback, regret, fault, arms, jnp.where(seen, rewards, 0), seen)
