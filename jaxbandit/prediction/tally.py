"""Sums over the examples on which each hypothesis is false, and over those on which it is true."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.fusion import once
from jaxbandit.core.summation import Sum
from jaxbandit.hypotheses import answers
from jaxbandit.typing import PyTree

# Examples are processed in blocks, so that the whole truth table of a large class is never in memory.
_CELLS, _MAX_ROWS, _MIN_ROWS = 2**18, 2**10, 8


def tally(family: answers.Evaluator, members: PyTree, x: Array, weights: Array) -> Array:
    """Sum each row of `weights` where each member is false and where it is true. The shape is (weights, 2, members).

    `family.holds` evaluates the members. A member's sums are NaN if it gives an invalid answer on a row that is used.
    """
    holds = functools.partial(answers.ask, family)

    def block(x: Array, weights: Array) -> Array:
        # Without `once`, a batch would transpose its examples again for every member.
        truth = jax.vmap(jax.vmap(holds, (None, 0)), (0, None))(members, once(jnp.asarray(x, float)))
        if truth.dtype != bool:  # padding and unused rows must have no effect
            truth = jnp.where(weights.any(axis=0)[None], truth, 0)
        where_true = jnp.einsum("wr,mr->wm", weights, truth.astype(float), precision="highest")
        return jnp.stack([weights.sum(axis=1, keepdims=True) - where_true, where_true], axis=1)

    size = len(jax.tree.leaves(members)[0])
    rows = min(max(_CELLS // size, _MIN_ROWS), _MAX_ROWS)
    if len(x) <= rows:
        return block(x, weights)

    def add(total: Sum, part: tuple[Array, Array]) -> tuple[Sum, None]:
        return total.add(block(part[0], part[1].T)), None

    padding = ((0, -len(x) % rows), (0, 0))
    parts = tuple(jnp.pad(table, padding).reshape(-1, rows, table.shape[1]) for table in (x, weights.T))
    return lax.scan(add, Sum.zeros((len(weights), 2, size)), parts)[0].value


def pick(members: PyTree, index: Array) -> PyTree:
    """The member at `index`."""
    return jax.tree.map(lambda parameters: parameters[index], members)
