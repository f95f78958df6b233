"""JAX's random keys and samplers, rewritten so that they use the vector registers.

A key has a hidden last axis of words, which comes after the runs. XLA would therefore split keys one run at a time.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax._src.random.core import _gamma_one

from jaxbandit.engine.keys import PHILOX, THREEFRY

if TYPE_CHECKING:
    from jax.extend.core import JaxprEqn

HASH = PHILOX
"""The name of the generator, which is also the name of its elementwise primitive."""

# The polynomials of Giles (2012), "Approximating the erfinv function", with the highest power first. XLA uses them too.
_CENTRE = (2.81022636e-8, 3.43273939e-7, -3.5233877e-6, -4.39150654e-6, 2.1858087e-4, -1.25372503e-3, -4.17768164e-3,
           0.246640727, 1.50140941)  # fmt: skip
_TAILS = (-2.00214257e-4, 1.00950558e-4, 1.34934322e-3, -3.67342844e-3, 5.73950773e-3, -7.6224613e-3, 9.43887047e-3,
          1.00167406, 2.83297682)  # fmt: skip


def rewrite(eqn: JaxprEqn, loops: bool) -> Callable[..., Array] | None:
    """A function equal to `eqn` for one run, if there is a rule for it. `loops` says whether a short loop is cheap."""
    name = eqn.primitive.name
    if name == "random_gamma" and loops and eqn.outvars[0].aval.size and "log_space" in eqn.params:
        # A batch of "rbg" keys draws from its first key alone. Once that run left the loop, the others never would.
        own_keys = eqn.invars[0].aval.dtype._impl.name in (PHILOX, THREEFRY)
        return functools.partial(_gammas, eqn.params.get("log_space")) if own_keys else None
    if name == "erf_inv" and loops and eqn.outvars[0].aval.dtype == jnp.float32:
        return _erf_inv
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


def can_draw_gammas() -> bool:
    """Whether JAX's loop takes the arguments that it gets here. Tracing it would delay the start of every process."""
    return list(inspect.signature(_gamma_one).parameters) == ["key", "alpha", "log_space"]


def _erf_inv(x: Array) -> Array:
    """The step that makes a uniform number normal. XLA's version uses `log1p`, which is much slower than `log`."""
    w = -jnp.log(1 - x * x)
    central = w < 5
    w = jnp.where(central, w - 2.5, jnp.sqrt(w) - 3)
    factor = jnp.zeros_like(x)
    for centre, tail in zip(_CENTRE, _TAILS, strict=True):
        factor = factor * w + jnp.where(central, jnp.float32(centre), jnp.float32(tail))
    return x * jnp.where(abs(x) == 1, jnp.inf, factor)
