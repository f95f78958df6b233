"""Every random key is a function of (seed, stream, round) alone."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks

ENVIRONMENT, LEARNER = 0, 1
METRICS_ROUND = checks.INT32_MAX
"""Beyond every horizon, so its keys are free for the metrics."""


@jax.jit
def round_key(seed: Any, stream: Any, t: Any) -> Array:
    """The key of `stream` in round `t`. Round 0 is for `init`. `seed` is a whole number, or two words of 32 bits.

    Philox is a keyed bijection whose distinct keys give independent streams, so the three numbers
    are packed into the key with no hashing. It also compiles and runs faster than Threefry on a CPU.
    """
    seed, stream, t = (jnp.asarray(x).astype(jnp.uint32) for x in (seed, stream, t))
    counter = 2 * t + stream
    words = [seed[0], seed[1] ^ counter] if seed.ndim else [seed, counter]
    return jax.random.wrap_key_data(jnp.stack(words), impl="philox4x32")


def is_key(array: Any) -> bool:
    """Whether `array`, or the array that it describes, holds random keys."""
    return jax.dtypes.issubdtype(getattr(array, "dtype", int), jax.dtypes.prng_key)


def checked_seed(seed: Any) -> Any:
    """What `round_key` takes, from a whole number that may be traced, or from a JAX key of either style."""
    shape, dtype = getattr(seed, "shape", ()), getattr(seed, "dtype", None)
    if (is_key(seed) and not shape) or (shape == (2,) and dtype == np.uint32):
        return jax.random.bits(seed, (2,), jnp.uint32)
    if shape or (checks.is_traced(seed) and not jnp.issubdtype(dtype, jnp.integer)):
        raise TypeError(
            f"seed must be one whole number or one key, got {dtype}{list(shape)}; for several, use jax.vmap"
        )
    return checks.integer("seed", seed, 0)
