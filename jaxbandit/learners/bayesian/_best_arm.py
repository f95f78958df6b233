"""The integrals over a posterior that information-directed sampling needs: which arm is best, and by how much.

Let f be an arm's posterior density, F its distribution function, and h = f / F. Let P be the product of F over all
arms. Then:

    chance[a] = ∫ P h[a]
    overlap[a, b] = ∫ P h[a] h[b]
    E[mean b | a is best] = E[mean b] - overlap[a, b] / (weight[b] chance[a]),  for b other than a

The last line holds because the derivative of ln f at x is weight (mean - x). It gives the shift in the mean directly,
so a tiny shift is not lost in the difference of two nearly equal numbers.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.learners.bayesian._posterior import Posterior
from jaxbandit.numerics import once

_MIN_CHANCE = 1e-30  # near the smallest float32


class BestArm(NamedTuple):
    """Each arm's `chance` of being best, its expected `regret`, and `shift[a, b]`: how b's mean moves if a is best."""

    chance: Array
    regret: Array
    shift: Array


def _grid(posterior: Posterior, offered: Array) -> tuple[Array, Array, Array, Array]:
    """The integration grid, start + scale sinh(v) for v from 0 to `end`. The `anchor` arms have no mass below it.

    The grid starts at the highest of the arms' lower limits. Any arm with mass on the grid therefore has its mode
    within about six widths of the start. Steps grow with the distance from the start, which suits both narrow and wide
    posteriors.
    """
    mode, width = posterior.mode, posterior.width
    mode -= jnp.where(offered, mode, -jnp.inf).max()

    def beyond(offset: Array, fall: float) -> Array:
        """A point past `offset` where the concave log density has fallen by at least another `fall`."""
        return mode + offset - fall / posterior.log_density(offset)[1]

    lows = once(jnp.where(offered, beyond(-3 * width, 9), -jnp.inf))
    # An arm far below the best matters through its far tail, which must be on the grid too.
    highs = jnp.where(offered, beyond(jnp.maximum(3 * width, -mode), 10), -jnp.inf)
    start = lows.max()
    scale = 6 * jnp.where(offered & (mode + 6 * width > start), width, jnp.inf).min()
    reach = (highs.max() - start) / scale
    return start - mode, scale, jnp.log(reach + jnp.sqrt(reach**2 + 1)), lows == start


def best_arm(posterior: Posterior, offered: Array, points: int) -> BestArm:
    """The integrals over the `offered` arms, by the trapezoid rule on `points` points."""
    first, scale, end, anchor = _grid(posterior, offered)
    step, zeros = end / (points - 1), jnp.zeros(offered.shape, float)
    rise = once(jnp.expm1(step * jnp.arange(points, dtype=float)))[:, None]
    sinh = (rise + rise / (1 + rise)) / 2
    cosh = 1 + rise - sinh
    lengths, stretches = scale * step * cosh, step * sinh / cosh
    log_f, slopes = jax.vmap(posterior.log_density)(first[None, :] + scale * sinh)
    masses = once(jnp.where(offered[None, :], jnp.exp(posterior.log_peak[None, :] + log_f) * lengths, 0))

    def add(i: Array, sums: tuple[Array, ...]) -> tuple[Array, ...]:
        below, chance, excess, overlap = sums
        length, mass, slope = lengths[i], masses[i], slopes[i]
        growth = slope * length + stretches[i]  # the change in ln(mass) from one point to the next
        # The Euler-Maclaurin correction, in a form that is nearly exact for a tail that grows exponentially.
        cdf = once(jnp.maximum(below + mass * (1 / 2 - growth / 12 * lax.rsqrt(1 + growth**2 / 30)), _MIN_CHANCE))
        hazard = mass / cdf
        top = hazard * cdf.prod()
        return below + mass, chance + top, excess - top * slope, overlap + (top / length)[:, None] * hazard[None, :]

    below = jnp.where(anchor, 0, jnp.maximum(1 - masses.sum(axis=0), 0))
    _, chance, excess, overlap = lax.fori_loop(0, points, add, (below, zeros, zeros, jnp.outer(zeros, zeros)))

    own, mean, weight = jnp.eye(len(offered), dtype=bool), posterior.mean, posterior.weight
    fall = jnp.where(own, 0, overlap / weight[None, :])
    # If a is best, its mean is above its posterior mean by excess / (weight chance).
    loss = chance[:, None] * (mean[:, None] - mean[None, :]) + (excess / weight)[:, None] + fall
    shift = jnp.where(own, fall.sum(axis=0)[None, :], -fall) / jnp.maximum(chance, _MIN_CHANCE)[:, None]
    return BestArm(chance, jnp.maximum(jnp.where(own, 0, loss).sum(axis=0), 0), shift)
