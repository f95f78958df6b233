"""Random keys. Each one depends only on the seed, the stream (environment or learner) and the round."""

import abc
from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.fusion import jitted
from jaxbandit.typing import Key, PyTree

T = TypeVar("T")

PHILOX, THREEFRY = "philox4x32", "threefry2x32"
ENVIRONMENT, LEARNER = 0, 1
METRICS_ROUND = checks.INT32_MAX
"""No horizon reaches this round, so the metrics can use its keys."""


class Later(NamedTuple):
    """A seed for a run that goes on after some `rounds` of `seed`. Its round 1 has the keys of the next round."""

    seed: int | Array
    rounds: int | Array


Seed: TypeAlias = int | Array | Later


class OwnStream(abc.ABC):
    """A mixin for an environment that gives each seed other random numbers. Its interaction then gets others too."""

    @abc.abstractmethod
    def rekeyed(self, key: Key) -> Key:
        """The key to use in place of a round's `key`."""


@jitted
def round_key(seed: Seed, stream: int | Array, t: int | Array) -> Key:
    """The key of `stream` in round `t`. Round 0 is for `init`. `seed` is a whole number, or two 32-bit words.

    Different Philox keys give independent streams, so the three numbers are packed into the key without hashing. On a
    CPU, Philox also compiles and runs faster than Threefry.
    """
    if isinstance(seed, Later):
        return round_key(seed.seed, stream, seed.rounds + t)
    seed, stream, t = (jnp.asarray(x).astype(jnp.uint32) for x in (seed, stream, t))
    counter = 2 * t + stream
    words = [seed[0], seed[1] ^ counter] if seed.ndim else [seed, counter]
    return jax.random.wrap_key_data(jnp.stack(words), impl=PHILOX)


def for_row(number: Array) -> Array:
    """The round whose key a learner uses for a row of a log. These count down from the last round.

    The key of round `number` itself may be the one that chose the logged action, if the log was simulated.
    """
    return ~number


def is_key(array: object) -> bool:
    """Whether `array` holds random keys. It may also be a description of an array, such as a `ShapeDtypeStruct`."""
    return jax.dtypes.issubdtype(getattr(array, "dtype", int), jax.dtypes.prng_key)


def retyped(array: Array, old: str, new: str) -> Array:
    """Convert keys of the generator `old` to keys of `new` with the same bits. Return any other array unchanged."""
    if is_key(array) and jax.random.key_impl(array) == old:
        return jax.random.wrap_key_data(jax.random.key_data(array), impl=new)
    return array


def with_any_sampler(function: Callable[..., T], *args: PyTree) -> T:
    """Call `function(*args)`. If a sampler rejects Philox keys, as `jax.random.poisson` does, retry with Threefry keys.

    A function that accepts Philox keys is called once, so its random numbers do not change. Otherwise, the keys are
    converted in one argument at a time, starting from the last. Pass a state before the noise, so that it is converted
    only if necessary: other methods may use the state's keys too.
    """
    for kept in range(len(args), 0, -1):
        try:
            return function(*args)
        except NotImplementedError as error:
            if THREEFRY not in str(error):
                raise
        changed = jax.tree.map(lambda leaf: retyped(leaf, PHILOX, THREEFRY), args[kept - 1])
        args = (*args[: kept - 1], changed, *args[kept:])
    return function(*args)


def checked_seed(seed: object) -> int | Array:
    """Convert a seed to the form that `round_key` takes.

    The seed is a whole number, which may be traced, or a key from `jax.random.key` or `jax.random.PRNGKey`.
    """
    shape, dtype = getattr(seed, "shape", ()), getattr(seed, "dtype", None)
    if (is_key(seed) and not shape) or (shape == (2,) and dtype == np.uint32):
        return jax.random.bits(seed, (2,), jnp.uint32)
    if shape or (checks.is_traced(seed) and not jnp.issubdtype(dtype, jnp.integer)):
        raise TypeError(
            f"seed must be one whole number or one key, got {dtype}{list(shape)}; for several seeds, use jax.vmap"
        )
    return checks.integer("seed", seed, 0)
