"""Standard bounds on the expected cumulative regret of context-free learners. An array of rounds gives a curve."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.arithmetic import divisor, xlog1py
from jaxbandit.theory import domains

_ARMS: dict[str, int | None] = {"arms": None}


def _sum_over_worse_arms(gaps: Any, terms: Array) -> Array:
    return jnp.where(gaps == 0, 0, terms).sum()


def lai_robbins_bound(means: Any, *, t: Any, std: Any = None) -> Array:
    """ln t times the sum, over the worse arms, of gap(a) / KL(arm a || best arm).

    Lai and Robbins (1985), "Asymptotically efficient adaptive allocation rules". Arms are Bernoulli, or
    Gaussian with a known `std`: one number, or one for each arm. The bound is on the rate as t grows, so
    a good learner can lie below this curve at any horizon that can be simulated.

    >>> round(float(lai_robbins_bound([0.9, 0.8], t=math.e)), 4)
    2.2521
    """
    (t,) = domains.checked(t=t)
    means = domains.shaped("means", means, _ARMS, *((0, 1) if std is None else ()))
    best, gaps = means.max(), jnp.asarray(means.max() - means)
    if std is None:
        rest = jnp.where(gaps == 0, 1, 1 - best)
        divergences = xlog1py(means, -gaps / divisor(best)) + xlog1py(1 - means, gaps / rest)
    else:
        (std,) = domains.checked(std=std)
        std = domains.shaped("std", std, {"arms": len(means)} if std.ndim else {})
        divergences = (gaps / std) ** 2 / 2
    return _sum_over_worse_arms(gaps, gaps / jnp.where(gaps == 0, 1, divergences)) * jnp.log(t)


def ucb1_bound(means: Any, *, t: Any) -> Array:
    """The sum, over the worse arms, of 8 ln t / gap(a) + (1 + pi^2 / 3) gap(a).

    Auer, Cesa-Bianchi and Fischer (2002), "Finite-time analysis of the multiarmed bandit problem",
    Theorem 1. It holds for `UCB1(c=2)` with rewards in [0, 1].
    """
    (t,) = domains.checked(t=t)
    means = domains.shaped("means", means, _ARMS, 0, 1)
    gaps = jnp.asarray(means.max() - means)
    return _sum_over_worse_arms(gaps, 8 / divisor(gaps)) * jnp.log(t) + (1 + math.pi**2 / 3) * gaps.sum()


def exp3_bound(*, arms: Any, t: Any, gamma: Any = None) -> Array:
    """(e - 1) gamma t + K ln K / gamma, against the best fixed arm, for any rewards in [0, 1].

    Auer, Cesa-Bianchi, Freund and Schapire (2002), "The nonstochastic multiarmed bandit problem", Theorem 3.1.
    Without `gamma`, each point is for a learner tuned to that horizon: 2 sqrt((e - 1) t K ln K), Corollary 3.2.
    """
    arms, t = domains.checked(arms=arms, t=t)
    if gamma is None:
        return 2 * jnp.sqrt((math.e - 1) * t * arms * jnp.log(arms))
    gamma = domains.numbers("gamma", gamma, low=0, open_low=True, high=1)
    return (math.e - 1) * gamma * t + arms * jnp.log(arms) / gamma
