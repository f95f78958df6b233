"""Bypassing JAX's caches of traces, without clearing them.

JAX reuses its trace of a function given to `jit`, `cond` or `scan`, even if a global variable that the function reads
has changed. Under a `scope` with a new name, everything is traced again, except the library's `jitted` arithmetic.
"""

import uuid
from collections.abc import Callable
from typing import TypeVar

import jax
from jax.extend.core import get_opaque_trace_state

from jaxbandit.core import checks
from jaxbandit.core.fusion import scope
from jaxbandit.typing import PyTree

T = TypeVar("T")


def new_name() -> str:
    """The name of a scope that no cache has seen."""
    return uuid.uuid4().hex


def uncached(function: Callable[..., T], *args: PyTree) -> T:
    """Call `function(*args)` without using a cached trace of a user's code."""
    with scope(new_name()):
        return function(*args)


def is_transformed(args: PyTree) -> bool:
    """Whether a call with `args` is inside `jit`, `vmap` or `grad`, whose tracers may also hide in a closure."""
    with jax.core.eval_context():
        outside = get_opaque_trace_state()
    return get_opaque_trace_state() != outside or any(map(checks.is_traced, jax.tree.leaves(args)))
