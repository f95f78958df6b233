"""Helpers that control JAX's tracing and XLA's fusion."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import PyTreeDef

from jaxbandit.core.answers import is_library
from jaxbandit.core.structure import code_in

_P = ParamSpec("_P")
_R = TypeVar("_R")

scope = jax.make_user_context()
"""A part of the key of all JAX's caches. Under `with scope(name)`, only traces made under that name are reused."""


@functools.lru_cache(1024)
def _library_classes(structure: PyTreeDef) -> frozenset[type] | None:
    """The classes in a pytree of this structure, and their bases. None if it holds other code than a library's."""
    parts = list(code_in(structure))
    classes = [part for part in parts if isinstance(part, type) and is_library(part.__module__)]
    return frozenset(base for part in classes for base in part.__mro__) if len(classes) == len(parts) else None


def has_users_code(structure: PyTreeDef) -> bool:
    """Whether a pytree of this structure holds a class that the user wrote or patched, or any function."""
    if (classes := _library_classes(structure)) is None:
        return True
    members = (x for own in classes for x in list(vars(own).values()))
    methods = (x.fget if isinstance(x, property) else x for x in members)
    return not all(is_library(x.__globals__.get("__name__")) for x in methods if isinstance(x, FunctionType))


def jitted(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Wrap `jax.jit(function)` in a plain function with the same signature, so that its trace is reused.

    Unless its arguments hold a user's code, the trace is reused in every `scope`. So the function must not reach such
    code in any other way, or an edit would be missed.
    """
    compiled = jax.jit(function)

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if scope.value is None or has_users_code(jax.tree.structure((args, kwargs))):
            return compiled(*args, **kwargs)
        with scope(None):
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
