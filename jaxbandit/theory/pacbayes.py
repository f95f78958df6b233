"""The theorems and lemmas of Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011).

Arguments broadcast, so an array of rounds gives a curve.
"""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.fusion import jitted
from jaxbandit.theory.domains import checked

E_MINUS_2 = math.e - 2


def grid_size(t: Any, log_confidence: Any, c: Any) -> Array:
    """Theorem 1's m_t, given `log_confidence` = ln(2 / delta). The paper's real number is rounded up, to 1 or more."""
    return jnp.maximum(0, jnp.ceil(0.5 * jnp.log(E_MINUS_2 * t / log_confidence) / jnp.log(c))) + 1


@jitted
def _confidence_cost(t: Any, delta: Any, c: Any, all_rounds: Any) -> Array:
    """ln(2 m_t / delta), with delta / (t (t + 1)) for `all_rounds`."""
    t = jnp.asarray(t, float)  # t (t + 1) overflows int32 at t = 46,341
    union = jnp.log(t * (t + 1))
    log_confidence = jnp.log(2 / delta) + jnp.where(all_rounds, union, 0)
    return log_confidence + jnp.log(grid_size(t, log_confidence, c))


def complexity(
    information: Any, *, t: Any, contexts: Any, arms: Any, delta: Any, c: Any, all_rounds: bool = False
) -> Array:
    """C_t = N I + K (ln N + ln K) + ln(2 m_t / delta), with delta / (t (t + 1)) for `all_rounds`."""
    t, delta, c = checked(t=t, delta=delta, c=c)
    all_rounds = checks.flag("all_rounds", all_rounds)
    return divergence_bound(information, contexts=contexts, arms=arms) + _confidence_cost(t, delta, c, all_rounds)


def regret_bound(
    information: Any,
    *,
    t: Any,
    contexts: Any,
    arms: Any,
    epsilon: Any,
    gamma: Any,
    prior_floor: Any = None,
    next_epsilon: Any = None,
    delta: Any = 0.05,
    c: Any = 1.1,
    all_rounds: bool = False,
) -> Array:
    """Theorem 1: the expected regret, in round `t + 1`, of the smoothed exponential policy.

        B_t + ln(1 / prior_floor) / gamma + K next_epsilon

    `B_t` is `deviation_bound`, and `information` is the unsmoothed policy's. `prior_floor` bounds the
    prior over arms from below, and `next_epsilon` is the smoothing; both default to `epsilon`.

    >>> round(float(regret_bound(1.0, t=1e6, contexts=100, arms=20, epsilon=0.004, gamma=36)), 4)
    0.8749
    """
    deviation = deviation_bound(
        information, t=t, contexts=contexts, arms=arms, epsilon=epsilon, delta=delta, c=c, all_rounds=all_rounds
    )
    arms, prior_floor, next_epsilon = checked(
        arms=arms,
        prior_floor=epsilon if prior_floor is None else prior_floor,
        next_epsilon=epsilon if next_epsilon is None else next_epsilon,
    )
    empirical = empirical_regret_bound(gamma=gamma, prior_floor=prior_floor)
    return deviation + empirical + smoothing_bound(arms=arms, epsilon=next_epsilon)


def deviation_bound(
    information: Any,
    *,
    t: Any,
    contexts: Any,
    arms: Any,
    epsilon: Any,
    delta: Any = 0.05,
    c: Any = 1.1,
    all_rounds: bool = False,
) -> Array:
    """Theorem 2: how far a policy's expected regret can lie from its empirical regret after `t` rounds.

        B_t = (1 + c) sqrt(2 (e - 2) C_t / (t epsilon))    if C_t / (2 (e - 2) t) <= epsilon / c^2
              2 C_t / (t epsilon)                          otherwise
        C_t = N information + K (ln N + ln K) + ln(2 m_t / delta)

    It holds for every policy at once with probability 1 - `delta`, for round `t` or for `all_rounds`, if
    every arm has had probability at least `epsilon`. It jumps where the branch changes.
    """
    t, arms, epsilon, c = checked(t=t, arms=arms, epsilon=epsilon, c=c)
    cost = complexity(information, t=t, contexts=contexts, arms=arms, delta=delta, c=c, all_rounds=all_rounds)
    ratio = cost / (t * epsilon)
    return jnp.where(ratio <= 2 * E_MINUS_2 / c**2, (1 + c) * jnp.sqrt(2 * E_MINUS_2 * ratio), 2 * ratio)


def bernstein_bound(
    divergence: Any, *, t: Any, variance: Any, increment: Any, delta: Any = 0.05, c: Any = 1.1, all_rounds: bool = False
) -> Array:
    """Theorem 3, the PAC-Bayes-Bernstein inequality: the size of an average of martingales after `t` steps.

        (1 + c) sqrt((e - 2) V C)    if sqrt(C / ((e - 2) V)) <= 1 / (c b)
        2 b C                        otherwise,          with C = divergence + ln(2 m_t / delta)

    `divergence` is the KL divergence of the average's weights from a prior fixed in advance. `variance`, V,
    is the averaged sum of conditional variances, or a bound on it. No step is larger than `increment`, b.
    It holds for all weights at once with probability 1 - `delta`, for step `t` or for `all_rounds`.
    """
    divergence, t, variance, increment, delta, c = checked(
        divergence=divergence, t=t, variance=variance, increment=increment, delta=delta, c=c
    )
    cost = divergence + _confidence_cost(t, delta, c, checks.flag("all_rounds", all_rounds))
    mild = cost * (c * increment) ** 2 <= E_MINUS_2 * variance
    return jnp.where(mild, (1 + c) * jnp.sqrt(E_MINUS_2 * variance * cost), 2 * increment * cost)


def empirical_regret_bound(*, gamma: Any, prior_floor: Any) -> Array:
    """Lemma 1: an `exponential_policy` has empirical regret at most ln(1 / prior_floor) / gamma."""
    gamma, prior_floor = checked(gamma=gamma, prior_floor=prior_floor)
    return -jnp.log(prior_floor) / gamma


def smoothing_bound(*, arms: Any, epsilon: Any) -> Array:
    """Lemma 2: with rewards in [0, 1], a `smoothed_policy` earns at most K epsilon less than the original."""
    arms, epsilon = checked(arms=arms, epsilon=epsilon)
    return jnp.asarray(arms * epsilon)


def variance_bound(*, t: Any, epsilon: Any) -> Array:
    """Lemma 3: over `t` rounds, the variances of a hypothesis's estimated regret sum to at most 2 t / epsilon."""
    t, epsilon = checked(t=t, epsilon=epsilon)
    return jnp.asarray(2 * t / epsilon)


@jitted
def _profile_cost(nats: Any, contexts: Any, arms: Any) -> Array:
    return contexts * nats + arms * (jnp.log(contexts) + jnp.log(arms))


def log_prior_bound(entropy: Any, *, contexts: Any, arms: Any) -> Array:
    """Lemma 4: the `log_prior` of a hypothesis with that `profile_entropy` is at least -N entropy - K ln(N K)."""
    return -_profile_cost(*checked(entropy=entropy, contexts=contexts, arms=arms))


def divergence_bound(information: Any, *, contexts: Any, arms: Any) -> Array:
    """Lemma 5: a policy's KL divergence from the prior of Lemma 4 is at most N information + K ln(N K)."""
    return _profile_cost(*checked(information=information, contexts=contexts, arms=arms))
