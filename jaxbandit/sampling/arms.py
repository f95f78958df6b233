"""Choosing an arm from scores or probabilities, given one uniform number in [0, 1)."""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.fusion import jitted, once
from jaxbandit.sampling.choices import watched
from jaxbandit.typing import Scalar

NO_ARM = -1
"""The value -1, which stands for no arm.

A sampler returns it for invalid input, and a run raises an error if a learner plays it. In a slate, it also fills the
positions for which no available arm is left.
"""

# With at most this many arms, sums over the arms are written out term by term, which XLA vectorises across runs.
_UNROLL = 24
_GROUP = 8  # with more arms, we first draw a group of this size, and then an arm within it
SUM_TOLERANCE = 1e-3


def _invert(weights: Array, u: Scalar) -> tuple[Array, Array]:
    """The arm at quantile `u` of `weights`, and the total weight. An arm of weight 0 is never chosen."""
    return _search(weights, lambda total: jnp.asarray(u, float) * total)[:2]


def _search(weights: Array, target_of: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
    """Find the first index at which the running sum of `weights` exceeds `target_of(total)`.

    Returns:
        That index, the total of the weights, and the target minus the sum of the weights before the index.
    """
    if len(weights) <= _UNROLL:
        *partial, total = itertools.accumulate(weights[arm] for arm in range(len(weights)))
        index, before, target = jnp.int32(0), jnp.zeros_like(total), target_of(total)
        for value in partial:
            index, before = index + (value <= target).astype(jnp.int32), jnp.where(value <= target, value, before)
        return index, total, target - before
    groups = jnp.pad(weights, (0, -len(weights) % _GROUP)).reshape(-1, _GROUP)
    group, total, rest = _search(once(groups.sum(axis=1)), target_of)
    # Rounding must not carry the target past the group's last positive weight.
    below_one = 1 - float(jnp.finfo(weights.dtype).epsneg)
    index, _, rest = _search(once(groups[group]), lambda own: jnp.minimum(rest, below_one * own))
    return group * _GROUP + index, total, rest


def _checked(arm: Array, valid: Array) -> Array:
    """`arm` if it is `valid`, and otherwise `NO_ARM`. The result is computed only once."""
    # `once` accepts only floats. Passing the arm as the bits of a float saves a conversion wherever the arm is used.
    kind = jnp.finfo(jax.dtypes.canonicalize_dtype(float))
    # The offset makes those bits a normal float, which a division by 1 leaves unchanged.
    offset, integer = 2 << kind.nmant, f"int{kind.bits}"
    encoded = once(lax.bitcast_convert_type(jnp.where(valid, arm, NO_ARM).astype(integer) + offset, kind.dtype))
    return (lax.bitcast_convert_type(encoded, integer) - offset).astype(jnp.int32)


@watched
@jitted
def categorical(probabilities: Array, u: Scalar) -> Array:
    """Draws an arm with the given probabilities, by inverting their distribution function.

    Args:
        probabilities: One probability per arm. They must not be negative, and must sum to 1 within 0.001.
        u: A uniform random number in $[0, 1)$.

    Returns:
        The arm, or `NO_ARM` if `probabilities` is not a distribution. An arm with probability 0 is never drawn.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxbandit as jb
        >>> [int(jb.sampling.categorical(jnp.array([0.2, 0.0, 0.8]), u)) for u in (0.1, 0.2, 0.9)]
        [0, 2, 2]
    """
    probabilities = jnp.asarray(probabilities, float)
    arm, total = _invert(jnp.where(probabilities >= 0, probabilities, jnp.inf), u)
    return _checked(arm, jnp.abs(total - 1) < SUM_TOLERANCE)


def _best(scores: Array, available: Array | None) -> Array:
    """Which available arms have the top score. If an available arm has a NaN score, none does."""
    scores = jnp.asarray(scores, float)
    if available is not None:
        scores = jnp.where(available, scores, -jnp.inf)
    # If XLA computed a score twice, the copies could be rounded differently, and no score would equal the maximum.
    scores = once(scores)
    best = scores == scores.max()
    return best if available is None else best & available


@watched
@jitted
def argmax(scores: Array, u: Scalar, available: Array | None = None) -> Array:
    """Chooses the available arm with the highest score, and breaks ties uniformly at random.

    If your learner returns this function's result unchanged as its action, the learner can also play slates.

    Args:
        scores: One score per arm. Infinite scores are allowed.
        u: A uniform random number in $[0, 1)$, which breaks ties.
        available: Whether each arm can be played, usually `obs.available`. `None` means that all arms can.

    Returns:
        The arm, or `NO_ARM` if no arm is available or an available arm has a NaN score.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxbandit as jb
        >>> [int(jb.sampling.argmax(jnp.array([1.0, 3.0, 3.0]), u)) for u in (0.25, 0.75)]  # arms 1 and 2 are tied
        [1, 2]
    """
    arm, ties = _invert(_best(scores, available).astype(float), u)
    return _checked(arm, ties > 0)


@watched
@jitted
def greedy(scores: Array, available: Array | None = None) -> Array:
    """The probability with which `argmax` chooses each arm.

    Args:
        scores: One score per arm.
        available: Whether each arm can be played. `None` means that all arms can.

    Returns:
        One probability per arm. The available arms with the highest score share the probability equally.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxbandit as jb
        >>> jb.sampling.greedy(jnp.array([1.0, 3.0, 3.0])).tolist()
        [0.0, 0.5, 0.5]
    """
    best = _best(scores, available).astype(float)
    return best / best.sum()


def uniform_over(arms: int, available: Array | None = None) -> Array:
    """The uniform distribution over the available arms.

    Args:
        arms: The number of arms.
        available: Whether each arm can be played. `None` means that all arms can.

    Returns:
        One probability per arm. It is 0 for an arm that is not available.
    """
    if available is None:
        return jnp.full(arms, 1 / arms, float)
    return available.astype(float) / available.sum(dtype=float)


@jitted
def epsilon_greedy(scores: Array, epsilon: Scalar, available: Array | None = None) -> Array:
    """A mixture of two distributions: `uniform_over` with the weight `epsilon`, and `greedy` with the rest."""
    return epsilon * uniform_over(len(scores), available) + (1 - epsilon) * greedy(scores, available)


def is_arm(action: Array, arms: int) -> Array:
    """A Boolean for each arm, which is true only for `action`."""
    return jnp.arange(arms, dtype=jnp.int32) == action
