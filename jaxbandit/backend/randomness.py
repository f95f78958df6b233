"""JAX's operations on random keys, rewritten as arithmetic on their 32-bit words.

A key has a hidden last axis of words, which comes after the runs. XLA would therefore split keys one run at a time.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
from jax import Array, lax
from jax._src.random.core import _gamma_one

if TYPE_CHECKING:
    from jax.extend.core import JaxprEqn

HASH = "philox4x32"
"""The name of the generator, which is also the name of its elementwise primitive."""


def rewrite(eqn: JaxprEqn, loops: bool) -> Callable[..., Array] | None:
    """A function equal to `eqn` for one run, if there is a rule for it. `loops` says whether a short loop is cheap."""
    name = eqn.primitive.name
    if name == "random_gamma" and loops and eqn.outvars[0].aval.size:
        return functools.partial(_gammas, eqn.params["log_space"])
    if name not in ("random_bits", "random_split", "random_fold_in") or any(var.aval.shape for var in eqn.invars):
        return None
    generator = eqn.invars[0].aval.dtype._impl
    if generator.name != HASH:
        return None
    return functools.partial(_written_out, getattr(generator, name if name == "random_bits" else name[7:]), eqn)


def _written_out(function: Callable[..., Array], eqn: JaxprEqn, key: Array, *data: Array) -> Array:
    settings = [eqn.params[name] for name in ("bit_width", "shape") if name in eqn.params]
    words = function(jax.random.key_data(key), *data, *settings)
    if "bit_width" in eqn.params:
        return words
    # JAX 0.12 would merge this hash with the next one, into a kernel that it does not vectorise.
    return jax.random.wrap_key_data(lax.optimization_barrier(words), impl=HASH)


def _gammas(log_space: bool, key: Array, shapes: Array) -> Array:
    """JAX's own rejection loop with its own keys, written out so that all the runs go through it together."""
    split = functools.partial(jax.random.split, num=shapes.size // key.size)
    keys = jax.vmap(split)(key.ravel()).ravel() if key.ndim else split(key)
    return lax.map(lambda pair: _gamma_one(*pair, log_space), (keys, shapes.ravel())).reshape(shapes.shape)
