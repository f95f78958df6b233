"""Whether a value depends on an argument.

The test follows the flow of data, and computes no values. So any use of an argument counts, even if it has no effect.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap

from jaxbandit.core.answers import as_state
from jaxbandit.typing import PyTree


def depends(function: Callable[..., PyTree], args: tuple[PyTree, ...], marked: tuple[PyTree, ...]) -> PyTree:
    """For each leaf of `function(*args)`, whether it depends on a marked argument.

    `marked` has a Boolean for each leaf of `args`, or one for a whole subtree.
    """
    leaves, structure = jax.tree.flatten(args)
    flags = jax.tree.leaves(jax.tree.map(lambda flag, part: [flag] * len(jax.tree.leaves(part)), marked, args))
    found = []

    # `vmap` maps exactly the values that depend on a mapped argument, and tells a custom rule which they are.
    @custom_vmap
    def inspected(result: PyTree, index: Array) -> Array:
        return index

    @inspected.def_vmap
    def _(size: int, mapped: list[PyTree], result: PyTree, index: Array) -> tuple[Array, bool]:
        found.append(mapped[0])
        return index, True

    def one(leaves: list[Array], index: Array) -> Array:
        return inspected(as_state(function(*structure.unflatten(leaves))), index)

    def both(leaves: list[Array]) -> Array:
        stacked = [jnp.stack([leaf, leaf]) if flag else leaf for leaf, flag in zip(leaves, flags, strict=True)]
        return jax.vmap(one, ([0 if flag else None for flag in flags], 0))(stacked, jnp.zeros(2))

    jax.eval_shape(both, leaves)
    return found[0]
