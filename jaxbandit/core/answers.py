"""Checks the shape and type of what a component's method returns, and names the user's line in the error."""

import sys
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core.component import Component
from jaxbandit.typing import ArrayLike, PyTree, State

_INDIRECT = ("absl", "ml_dtypes", "opt_einsum", "toolz")  # libraries that the ones below call
_LIBRARIES = {"jaxbandit", "jax", "jaxlib", "numpy", "scipy", "optax", "chex", *_INDIRECT, *sys.stdlib_module_names}
# The methods that a user may write when a base class supplies `act`.
_HOOKS = {"act": ("scores", "index", "probabilities")}
# For each kind of value: the types that are accepted, and the type that it is converted to.
_KINDS = {"real": (np.generic, float), "integer": (np.integer, np.int32), "Boolean": (np.bool_, bool)}


def is_library(module: str | None) -> bool:
    """Whether `module` belongs to a library, and so is not the user's own code."""
    return (module or "").partition(".")[0] in _LIBRARIES


def writer_of(owner: object, method: str) -> type:
    """The class in which `owner.method` is defined."""
    return next(kind for kind in type(owner).__mro__ if method in vars(kind))


def users_method(owner: object, method: str) -> tuple[str, str] | None:
    """The name and location of the user's code that implements `owner.method`, also inside wrappers."""
    for name in (method, *_HOOKS.get(method, ())):
        function = getattr(type(owner), name, None)
        if hasattr(function, "__code__") and not is_library(function.__module__):
            code = function.__code__  # type: ignore[union-attr]
            return f"{type(owner).__name__}.{name}", f"{code.co_filename}, line {code.co_firstlineno}"
    inner = getattr(owner, "learner", getattr(owner, "env", None))
    return users_method(inner, method) if isinstance(inner, Component) else None


def where(owner: Component, method: str) -> str:
    """Name `owner.method` for an error message, with its file and line if the user wrote it."""
    found = users_method(owner, method)
    return f"{found[1]}: {found[0]}" if found else f"{type(owner).__name__}.{method}"


def holds(assertion: Callable[..., None], *args: object) -> bool:
    """Whether a chex assertion holds. The message of chex would name neither the user's line nor the fix."""
    try:
        assertion(*args)
    except AssertionError:
        return False
    return True


def checked_field(
    place: tuple[Component, str], name: str, value: ArrayLike | None, shape: tuple[int, ...] | None, kind: str = "real"
) -> Array:
    """Return `value` as an array, if it has `shape`. If `shape` is None, `value` must be None too."""
    if (value is None) != (shape is None):
        wanted = "None" if shape is None else f"an array of shape {shape}"
        raise ValueError(f"{where(*place)}: {name} must be {wanted} for this environment's spec")
    if value is None:
        return None
    array, (allowed, dtype) = fixed_array(value), _KINDS[kind]
    if not holds(chex.assert_shape, array, shape):
        raise ValueError(f"{where(*place)}: {name} must have shape {shape}, got shape {array.shape}")
    if kind != "real" and not holds(chex.assert_type, array, allowed):
        raise TypeError(f"{where(*place)}: {name} must be {kind}, got {array.dtype}")
    return array.astype(dtype)


def fixed_array(value: ArrayLike) -> Array:
    """Convert `value` to an array with a fixed dtype. JAX would give a Python number a weak type."""
    if isinstance(value, jax.Array) and not getattr(value, "weak_type", False):
        return value
    array = jnp.asarray(value)
    return array.astype(array.dtype)


def checked_answer(owner: Component, method: str, value: ArrayLike, shape: tuple[int, ...], kind: str) -> Array:
    """Return what `method` gave, as an array of `shape`. `kind` is `"real"`, `"integer"` or `"Boolean"`."""
    return checked_field((owner, method), "the result", value, shape, kind)


def as_state(state: PyTree) -> State:
    """Convert the Python numbers in `state` to arrays with a fixed dtype."""
    return jax.tree.map(fixed_array, state)
