"""Thresholds for the log likelihood ratio between two arms, after `t` pulls in total.

`bernoulli` and `gaussian` are proven: however the arms are sampled, the probability that a worse arm's ratio against
the best arm ever exceeds the threshold is at most `delta`.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def heuristic(t: Array, delta: float) -> Array:
    """ln((ln t + 1) / delta), which has no proof. Garivier and Kaufmann (2016), section 6."""
    return jnp.log(jnp.log(t) + 1) - jnp.log(delta)


def bernoulli(t: Array, delta: float, arms: int) -> Array:
    """ln(2 t (K - 1) / delta). Garivier and Kaufmann (2016), Theorem 10."""
    return jnp.log(2 * (arms - 1) * t) - jnp.log(delta)


def gaussian(t: Array, delta: float, arms: int) -> Array:
    """2 C(ln((K - 1) / delta) / 2) + 4 ln(4 + ln(t / 2)).

    Kaufmann and Koolen (2021), "Mixture martingales revisited with applications to sequential tests and confidence
    intervals", Theorem 9 for each pair of the best arm and another, as in their Proposition 21.
    """
    return 2 * _calibration((math.log(arms - 1) - jnp.log(delta)) / 2) + 4 * jnp.log(4 + jnp.log(t / 2))


@functools.cache
def _grid() -> tuple[np.ndarray, np.ndarray]:
    """Values of l in (1/2, 1), and g(l) = 2 l - 2 l ln(4 l) + ln zeta(2 l) - ln(1 - l) / 2."""
    from scipy.special import zeta

    rates = 1 - np.geomspace(0.005, 0.25, 16)
    return rates, 2 * rates * (1 - np.log(4 * rates)) + np.log(zeta(2 * rates)) - np.log(1 - rates) / 2


@jax.jit
def _calibration(x: Array) -> Array:
    """C(x), the minimum of (g(l) + x) / l. The proof holds for every l, so a minimum over a grid is still valid."""
    rates, g = (jnp.asarray(column, float) for column in _grid())
    return ((g + x) / rates).min()
