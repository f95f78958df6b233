"""Steering JAX's tracing and XLA's fusion."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

_P = ParamSpec("_P")
_R = TypeVar("_R")


def jitted(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """`jax.jit(function)` as a plain function with the same signature, so that a round reuses its trace.

    It is for arithmetic on arrays only. A function that calls a user's code would miss an edit of that code.
    """
    compiled = jax.jit(function)

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        return compiled(*args, **kwargs)

    return call


@jitted
def once(x: Array) -> Array:
    """`x`, a float array, computed in one place however many times it is used.

    XLA's CPU backend copies cheap arithmetic into every kernel that uses it, and drops
    `optimization_barrier` before it does. The copies cost time and can round differently.
    It never copies a division, so this divides by a 1 that it cannot see through.
    """
    return x / jnp.where(jnp.isnan(x), 2, 1).astype(x.dtype)
