"""The parts of a round that differ when a slate is played: the checks, the feedback and the regret."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core import checks
from jaxbandit.core.fusion import once
from jaxbandit.core.protocols import Identifier, Learner
from jaxbandit.core.records import Feedback, Observation, Round, SlateFeedback, Spec
from jaxbandit.core.slates import Slate
from jaxbandit.engine import contract, faults, keys
from jaxbandit.engine.faults import Fault
from jaxbandit.sampling.arms import NO_ARM, SUM_TOLERANCE
from jaxbandit.sampling.several import at_positions, in_slate, top_k
from jaxbandit.typing import State

# Folded into a round's key to get the key of `Slate.pay`. No `split` and no wrapper uses this value.
_POSITIONS = np.uint32(2**31 - 1)


def check_spec(spec: Spec) -> None:
    """Refuse a slate that has more positions than the problem has arms."""
    slate = checks.instance("spec.slate", spec.slate, Slate, "Slate(3)")
    checks.integer("spec.slate.size", slate.size, high=spec.arms)


@jax.jit
def decision_fault(spec: Spec, obs: Observation, action: Array, probabilities: Array | None) -> Array:
    """The version of `faults.decision_fault` for a slate.

    The arms must be different. A position may hold `NO_ARM` only if the earlier positions hold all available arms.
    """
    positions = jnp.arange(len(action), dtype=jnp.int32)
    filled = positions < (obs.available.sum(dtype=jnp.int32) if spec.masked else spec.arms)
    shown, count = in_slate(action, spec.arms), filled.sum(dtype=float)
    misplaced = jnp.where(filled, action < 0, action != NO_ARM).any()
    found = faults.in_observation(spec, obs) | {Fault.SLATE: misplaced | (shown.sum(dtype=float) != count)}
    if spec.masked:
        found[Fault.MASKED] = (shown & ~obs.available).any()
    if probabilities is not None:
        valid = (probabilities >= 0) & (probabilities <= 1 + SUM_TOLERANCE)
        valid &= (probabilities > 0) | ~shown
        if spec.masked:
            valid &= obs.available | (probabilities == 0)
        found[Fault.INCLUSION] = ~(valid.all() & (jnp.abs(probabilities.sum() - count) <= SUM_TOLERANCE * count))
    return faults.first(found)


def revealed(slate: Slate, played: Feedback, paid: Array, known: Array | bool = True) -> SlateFeedback:
    """The feedback for a slate, given what each position `paid`. Only a position that is `known` can be seen.

    `played` holds the round's observation and decision.
    """
    seen = contract.checked_answer(slate, "seen", slate.seen(paid), (slate.size,), "Boolean")
    seen = seen & known & (played.action >= 0)
    rewards = jnp.where(seen, paid, 0)
    return SlateFeedback(played.obs, played.action, rewards.sum(), played.probabilities, played.memo, rewards, seen)


def regret_of(slate: Slate, means: Array, action: Array, available: Array | None = None) -> Array:
    """The regret of `action`. It is exactly 0 for a best slate, and negative only if `slate.regret` is wrong."""
    means = once(means)
    best, own = at_positions(means, top_k(means, slate.size, 0.0, available)), at_positions(means, action)
    regret = contract.checked_answer(slate, "value", slate.regret(best, own), (), "real")
    # The best arms in another order may give a value that differs by rounding alone.
    error = 2 * slate.size * float(jnp.finfo(means.dtype).eps)
    size = jnp.maximum(abs(slate.value(best)), abs(best).sum())
    others = ~in_slate(action, len(means)) & (True if available is None else available)
    best_other = once(jnp.where(others, means, -jnp.inf).max())
    has_best_arms = jnp.where(action >= 0, own, jnp.inf).min() >= best_other
    # A value such as 1 - (1 - means).prod() has the rounding error of 1, however small the means are.
    lowest, highest = -error * jnp.maximum(size, 1), jnp.where(has_best_arms, error * size, 0)
    regret = jnp.where((regret >= lowest) & (regret <= highest), 0, regret)
    # If a mean is NaN, `top_k` finds no arm and the regret can be finite. An infinite regret makes the round fail.
    return jnp.where(jnp.isnan(best_other), jnp.inf, regret)


def pay(
    spec: Spec, seed: keys.Seed, round_: Round, played: Feedback, fault: Array
) -> tuple[SlateFeedback, Array, Array]:
    """The feedback for the slate in `played`, its regret, and the code of the round's first fault."""
    slate = spec.slate
    assert slate is not None
    key = jax.random.fold_in(keys.round_key(seed, keys.ENVIRONMENT, played.obs.t), _POSITIONS)
    paid = keys.with_any_sampler(slate.pay, at_positions(round_.rewards, played.action), key)
    feedback = revealed(slate, played, contract.checked_answer(slate, "pay", paid, (slate.size,), "real"))
    regret = regret_of(slate, round_.means, played.action, round_.available)
    low, high = map(float, spec.rewards)
    within = ((feedback.rewards >= low) & (feedback.rewards <= high)) | ~feedback.seen
    found = {Fault.REWARD: ~(within.all() & jnp.isfinite(regret + feedback.reward)), Fault.BEST_SLATE: regret < 0}
    return feedback, regret, faults.earliest(fault, faults.first(found))


def recommended(learner: Learner, spec: Spec, state: State, t: Array, pulls: Array, u: Array) -> Array:
    """The slate that `learner` recommends after round `t`: its highest-scoring or most-played arms."""
    assert spec.slate is not None
    scores = learner.recommend(state, spec, t) if isinstance(learner, Identifier) else None
    if scores is None:
        # These floats have the same order as the counts. A plain conversion would merge counts above 2^24.
        scores = lax.bitcast_convert_type(pulls + 2**23, jnp.float32)
    return top_k(contract.checked_answer(learner, "recommend", scores, (spec.arms,), "real"), spec.slate.size, u)
