"""Converts a state to plain arrays by name, and back."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit.engine.keys import is_key
from jaxbandit.typing import PyTree


def _names(tree: PyTree) -> list[str]:
    """Each leaf's path, such as `state.total.value`. A path that repeats gets its position too."""
    paths = [jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in jax.tree.leaves_with_path(tree)]
    names = [f"state.{path}".removesuffix(".") for path in paths]
    return names if len(set(names)) == len(names) else [f"{name}#{place}" for place, name in enumerate(names)]


def to_arrays(tree: PyTree) -> dict[str, np.ndarray]:
    """The leaves of `tree` by name. A random key is stored as its integer data."""
    leaves = [np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf) for leaf in jax.tree.leaves(tree)]
    return dict(zip(_names(tree), leaves, strict=True))


def from_arrays(template: PyTree, arrays: Mapping[str, jax.Array]) -> PyTree:
    """The inverse of `to_arrays`, for a tree with the structure and the types of `template`."""
    names, (leaves, structure) = _names(template), jax.tree.flatten(template)
    if set(names) != set(arrays):
        raise ValueError(f"it has the arrays {sorted(arrays)}, but the learner now has {sorted(names)}")

    def restored(name: str, like: jax.Array) -> jax.Array:
        value = arrays[name]
        if is_key(like) and value.dtype == np.uint32:
            value = jax.random.wrap_key_data(value, dtype=like.dtype)
        if value.shape != like.shape or _kind(value) != _kind(like):
            raise ValueError(
                f"{name} is {value.dtype}{list(value.shape)}, but the learner now has {like.dtype}{list(like.shape)}"
            )
        return value if is_key(like) else value.astype(like.dtype)

    return structure.unflatten(map(restored, names, leaves))


def _kind(array: jax.Array) -> list[bool]:
    return [jnp.issubdtype(array.dtype, kind) for kind in (jnp.floating, jnp.integer, jnp.bool_)]
