"""Totals over the examples on each side of every hypothesis."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.summation import Sum
from jaxbandit.hypotheses import answers

# Examples are taken in blocks, so that a large class on many rows never holds its whole truth table.
_CELLS, _MOST_ROWS, _FEWEST_ROWS = 2**18, 2**10, 8


def tally(family: Any, members: Any, x: Array, weights: Array) -> Array:
    """Each row of `weights` summed where each member is false and where it is true: shape (weights, 2, members).

    `family.holds` reads the members. A member's totals are NaN if it answers neither yes nor no on a row that counts.
    """
    holds = functools.partial(answers.ask, family)

    def block(x: Array, weights: Array) -> Array:
        truth = jax.vmap(jax.vmap(holds, (0, None)), (None, 0))(members, x)
        if truth.dtype != bool:  # padding and unused rows must have no effect
            truth = jnp.where(weights.any(axis=0)[:, None], truth, 0)
        where_true = jnp.matmul(weights, truth.astype(float), precision="highest")
        return jnp.stack([weights.sum(axis=1, keepdims=True) - where_true, where_true], axis=1)

    size = len(jax.tree.leaves(members)[0])
    rows = min(max(_CELLS // size, _FEWEST_ROWS), _MOST_ROWS)
    if len(x) <= rows:
        return block(x, weights)

    def add(total: Sum, part: tuple[Array, Array]) -> tuple[Sum, None]:
        return total.add(block(part[0], part[1].T)), None

    padding = ((0, -len(x) % rows), (0, 0))
    parts = tuple(jnp.pad(table, padding).reshape(-1, rows, table.shape[1]) for table in (x, weights.T))
    return lax.scan(add, Sum.zeros((len(weights), 2, size)), parts)[0].value


def pick(members: Any, index: Array) -> Any:
    """The member at `index`."""
    return jax.tree.map(lambda parameters: parameters[index], members)
