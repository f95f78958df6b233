"""Getting past JAX's caches of traces, without clearing them.

JAX reuses its trace of a function given to `jit`, `cond` or `scan`, even after a global that the function reads has
changed. Those caches are keyed on the named axes in scope, so under an axis with a new name everything is traced again.
"""

import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import jax

T = TypeVar("T")


def new_name() -> str:
    """The name of an axis that no cache has seen."""
    return uuid.uuid4().hex


def afresh(function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, with no trace taken from a cache."""
    return jax.vmap(lambda: function(*args), None, None, axis_name=new_name(), axis_size=1)()
