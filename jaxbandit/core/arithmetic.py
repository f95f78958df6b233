"""Arithmetic at the edge of its domain, with no NaN on the way.

`jnp.where(b > 0, a / b, 0)` has the right value, but the NaN that it discards stops `jax_debug_nans`, and
comes back in the gradient.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.fusion import jitted


@jitted
def divisor(count: Any) -> Array:
    """`count` as a float to divide by: 1 where it is 0."""
    whole = jnp.issubdtype(jnp.result_type(count), jnp.integer)
    return (jnp.maximum(count, 1) if whole else jnp.where(count == 0, 1, count)).astype(float)


@jitted
def xlogy(x: Array, y: Array) -> Array:
    """x ln y, which is 0 where x is."""
    return x * jnp.log(jnp.where(x == 0, 1, y))


@jitted
def xlog1py(x: Array, y: Array) -> Array:
    """x ln(1 + y), which is 0 where x is."""
    return x * jnp.log1p(jnp.where(x == 0, 0, y))


@jitted
def nan_unless(valid: Any, x: Any) -> Array:
    """`x` as a float, with NaN where it is not `valid`: how compiled code reports a fault."""
    return jnp.asarray(x, float) + 0 * jnp.where(valid, 0, jnp.inf)
