"""The density and the quantiles of Y = ln(X / (1 - X)) for X ~ Beta(a, b), at a cost that does not grow with a or b.

Y has a log-concave density for all shapes, and it distinguishes values of X that float32 would round to 1. A value of
Y is given as its `offset` from the mode ln(a / b), so that a narrow distribution does not lose precision.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

_TERMS = 8  # of the continued fraction
_MAX_STEPS = 20
_STEP_TOLERANCE = 0.05  # in standard deviations. The error after a step is about its cube.


@jax.jit
def log_peak(a: Array, b: Array) -> Array:
    """The log density of Y at its mode, by Stirling's series at x + 2. `gammaln` loses too many digits in float32."""

    def remainder(x: Array) -> Array:
        r = 1 / (x + 2)
        return (x + 1.5) * jnp.log1p(2 / x) - 2 + r * (1 / 12 - r**2 * (1 / 360 - r**2 * (1 / 1260 - r**2 / 1680)))

    n = a + b
    factor = (1 + 1 / a) * (1 + 1 / b) / (1 + 1 / n) * jnp.sqrt(a / n * b / (2 * math.pi))
    return jnp.log(factor) + remainder(n) - remainder(a) - remainder(b)


@jax.jit
def log_density(a: Array, b: Array, offset: Array) -> tuple[Array, Array]:
    """The log density of Y minus `log_peak`, and its slope, a - (a + b) X."""
    # Mirror the distribution so that the smaller shape comes first. The two terms that cancel are then smaller.
    sign, smaller, n = jnp.where(a <= b, 1.0, -1.0), jnp.minimum(a, b), a + b
    p, v = smaller / n, sign * offset
    rise = p * jnp.expm1(jnp.minimum(v, 60))
    return smaller * v - n * (jnp.log1p(rise) + jnp.maximum(v - 60, 0)), -sign * (n - smaller) * rise / (1 + rise)


def _density_over_tail(a: Array, b: Array, slope: Array) -> Array:
    """The density of Y divided by its lower tail probability: DiDonato and Morris (1992), equation 40."""
    x = (a - slope) / (a + b)

    def term(done: Array, rest: Array) -> Array:
        k = jnp.asarray(_TERMS - done, float)
        w = k * (b - k) * x / (a + 2 * k - 1)
        below = k + w + (a + k) / (a + 2 * k + 1) * (slope + 1 + k * (2 - x)) + rest
        return (a + k - 1) * ((a + b + k - 1) * x) * w / ((a + 2 * k - 1) * below)

    return a / (a + 1) * (slope + 1) + lax.fori_loop(0, _TERMS, term, jnp.zeros_like(x))


def _first_guess(a: Array, b: Array, z: Array) -> Array:
    """The offset at the normal quantile `z`: Abramowitz and Stegun (1964), 26.5.22. It is good for large shapes."""
    s, r = 1 / jnp.maximum(2 * a - 1, 1), 1 / jnp.maximum(2 * b - 1, 1)
    h, excess = (s + r) / 2, (z**2 - 3) / 6
    return 2 * (z * jnp.sqrt(h * (1 + h * excess)) + (r - s) * (excess + 5 / 6 - 2 / 3 * h))


@jax.jit
def upper_logit(a: Array, b: Array, tail: Array) -> Array:
    """The value that Y exceeds with probability `tail`, which is at most 1/2. It has no gradient."""
    a, b, tail = lax.stop_gradient((a, b, tail))
    peak, z, log_tail = log_peak(a, b), -ndtri(tail), jnp.log(tail)
    width = jnp.sqrt(1 / jnp.maximum(a, 1) + 1 / jnp.maximum(b, 1))
    # The continued fraction converges slowly only near the median of large shapes, where the first guess is accurate.
    refined = jnp.minimum(a, b) < 12 + 100 * z**4

    def improve(loop: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        count, _, offset = loop
        log_f, slope = log_density(a, b, offset)
        above = slope < (a - b) / (a + b + 2)
        ratio = _density_over_tail(jnp.where(above, b, a), jnp.where(above, a, b), jnp.where(above, -slope, slope))
        log_near = peak + log_f - jnp.log(ratio)  # of the tail on the side where the fraction converges
        far = jnp.maximum(1 - jnp.exp(log_near), 1e-7)
        hazard = jnp.where(above, ratio, jnp.exp(log_near) * ratio / far)
        newton = (jnp.where(above, log_near, jnp.log(far)) - log_tail) / hazard
        # Newton's step on the log tail, corrected for the rate at which the hazard grows.
        bend = jnp.maximum(newton * (hazard + slope), -0.9)
        step = newton * jnp.where(jnp.abs(bend) < 1e-3, 1, jnp.log1p(bend) / jnp.where(bend == 0, 1, bend))
        step = jnp.where(refined, step, 0)
        return count + 1, (jnp.abs(step) / width).max(), offset + step

    start = jnp.int32(0), jnp.asarray(jnp.inf, float), _first_guess(a, b, z)
    offset = lax.while_loop(lambda loop: (loop[0] < _MAX_STEPS) & (loop[1] > _STEP_TOLERANCE), improve, start)[2]
    return jnp.log(a / b) + offset
