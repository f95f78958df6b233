"""Designs that need only the counts so far."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import legendre
from scipy.special import betaln

from jaxbandit import checks

DRAWS = 1000
"""The number of decisions from which a day's shares are computed."""

_NODES, _WEIGHTS = legendre.leggauss(16)
# Multiplying a function's values at the nodes by this matrix gives its integral from each node up to 1.
_UP_TO_ONE = -legendre.legval(_NODES, legendre.legint(np.linalg.inv(legendre.legvander(_NODES, 15)), lbnd=1))
_GROWTH = 1.25  # each piece of the integral is this much longer than the one before


def even(conversions: np.ndarray, visitors: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
    """The same share for every variant."""
    return np.full(visitors.shape, 1 / visitors.shape[1])


def epsilon_greedy(
    conversions: np.ndarray, visitors: np.ndarray, rngs: Sequence[np.random.Generator], epsilon: float = 0.1
) -> np.ndarray:
    """The design for `plan` that gives the results of `learners.EpsilonGreedy`, but simulates a day at a time.

    Args:
        conversions: The conversions so far, of shape (runs, variants).
        visitors: The visitors so far, of the same shape.
        rngs: A random generator for each run. They are not used.
        epsilon: The share of the traffic that is split evenly. The rest goes to the variants with the best observed
            rate. To change it, pass `functools.partial(epsilon_greedy, epsilon=0.2)` to `plan`.

    Returns:
        Each variant's share of the next day's visitors, of shape (runs, variants).

    Examples:
        >>> import jaxbandit as jb
        >>> jb.planning.epsilon_greedy([[1, 5]], [[10, 10]], [], epsilon=0.5).tolist()
        [[0.25, 0.75]]
    """
    conversions, visitors = _checked(conversions, visitors)
    epsilon, rates = checks.probability("epsilon", epsilon), conversions / np.where(visitors > 0, visitors, 1)
    best = rates == rates.max(axis=1, keepdims=True)
    return epsilon / rates.shape[1] + (1 - epsilon) * best / best.sum(axis=1, keepdims=True)


def thompson(conversions: np.ndarray, visitors: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
    """The design for `plan` that gives the results of `learners.BetaThompson()`, but simulates a day at a time.

    A variant's share is the part of 1,000 draws from the posterior in which it is the best. The priors are uniform.

    Args:
        conversions: The conversions so far, of shape (runs, variants).
        visitors: The visitors so far, of the same shape.
        rngs: A random generator for each run.

    Returns:
        Each variant's share of the next day's visitors, of shape (runs, variants).

    Examples:
        >>> import numpy as np
        >>> import jaxbandit as jb
        >>> jb.planning.thompson([[10, 500]], [[1000, 1000]], [np.random.default_rng(0)]).tolist()
        [[0.0, 1.0]]
    """
    conversions, visitors = _checked(conversions, visitors)
    if len(rngs) != len(visitors):
        raise ValueError(f"rngs must have a generator for each of the {len(visitors)} runs, got {len(rngs)}")
    chances = chance_of_being_best(1 + conversions, 1 + visitors - conversions)
    return np.array([rng.multinomial(DRAWS, own) for rng, own in zip(rngs, chances, strict=True)]) / DRAWS


def _checked(conversions: np.ndarray, visitors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    conversions = checks.array("conversions", conversions, ("runs", "variants"), 0)
    visitors = checks.array("visitors", visitors, ("runs", "variants"), 0)
    if visitors.shape != conversions.shape:
        raise ValueError(f"visitors must have the shape of conversions, {conversions.shape}, got {visitors.shape}")
    checks.array("(visitors - conversions)", visitors - conversions, ("runs", "variants"), 0)
    return conversions, visitors


def chance_of_being_best(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each row of independent Beta(a, b) variables, with a and b at least 1, the chance that each is the largest.

    It integrates each density times the other distribution functions, over the angle θ with x = sin²θ. There, every
    density is smooth, and its tails fall at least as fast as those of a normal one with variance 1 / (2 (a + b - 1)).
    """
    mode, reach = np.arctan(np.sqrt((a - 0.5) / (b - 0.5))), 6.5 / np.sqrt(2 * (a + b - 1))
    low, high = (mode - reach).max(axis=1).clip(0), (mode + reach).max(axis=1).clip(max=np.pi / 2)
    # The largest variable is above `low`. A density that reaches above `low` also starts below it, so the narrow ones
    # are all near it, and the pieces can grow with their distance from it.
    unit = 2 * np.minimum(reach.min(axis=1), high - low)
    pieces = int(np.log1p((high - low) / unit).max() / np.log(_GROWTH)) + 1
    edges = np.minimum(low + unit * (_GROWTH ** np.arange(pieces + 1)[:, None] - 1), high)[..., None, None]
    a, b, scale = a[..., None], b[..., None], np.log(2) - betaln(a, b)[..., None]
    chance, above = np.zeros((2, *a.shape))
    for start, end in zip(edges[-2::-1], edges[:0:-1], strict=True):
        half = (end - start) / 2
        angle = start + half * (1 + _NODES)
        density = half * np.exp(scale + (2 * a - 1) * np.log(np.sin(angle)) + (2 * b - 1) * np.log(np.cos(angle)))
        below = (1 - above - density @ _UP_TO_ONE).clip(1e-30)
        chance += (density * below.prod(axis=1, keepdims=True) / below) @ _WEIGHTS[:, None]
        above += density @ _WEIGHTS[:, None]
    return chance[..., 0] / chance.sum(axis=1)
