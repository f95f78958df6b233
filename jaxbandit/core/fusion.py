"""Helpers that control JAX's tracing and XLA's fusion."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

_P = ParamSpec("_P")
_R = TypeVar("_R")


def jitted(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Wrap `jax.jit(function)` in a plain function with the same signature, so that its trace is reused.

    Use it only for arithmetic on arrays. If the function called a user's code, an edit of that code would be missed.
    """
    compiled = jax.jit(function)

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        return compiled(*args, **kwargs)

    return call


@jitted
def once(x: Array) -> Array:
    """Return the float array `x`, and make XLA compute it only once, however many times it is used.

    XLA copies cheap arithmetic into every kernel that uses the result. The copies cost time and can round differently.
    A barrier prevents that, except on a CPU before JAX 0.12, where XLA removes barriers first. There it never copies
    a division, so `x` is also divided by a 1 that XLA cannot simplify away.
    """
    if jax.__version_info__ < (0, 12):
        x = x / jnp.where(jnp.isnan(x), 2, 1).astype(x.dtype)
    return lax.optimization_barrier(x)
