"""Sums and other reductions along a long axis, in a form that LLVM vectorises.

LLVM vectorises only the innermost loop. For that to be the loop over runs, LLVM must unroll the reduction inside it,
which it does for up to about ten terms. So a longer axis is reduced one block at a time.
"""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import DTypeLike

from jaxbandit.backend.devices import VECTOR_SIZE

BLOCK, LONGEST = 8, 12

COMBINE: dict[str, Callable[[Array, Array], Array]] = {
    "reduce_sum": jnp.add,
    "reduce_prod": jnp.multiply,
    "reduce_max": jnp.maximum,
    "reduce_min": jnp.minimum,
    "reduce_and": jnp.bitwise_and,
    "reduce_or": jnp.bitwise_or,
}


def running_type(dtype: np.dtype) -> DTypeLike:
    """The dtype for a running sum of `dtype`. A 16-bit sum would soon stop growing, so it gets 32 bits."""
    return jnp.float32 if jnp.issubdtype(dtype, jnp.floating) and dtype.itemsize < 4 else dtype


def in_blocks(name: str, reduce: Callable[..., Array], arrays: Sequence[Array], axes: Sequence[int]) -> Array:
    """Compute `reduce(*arrays)` in blocks. It is the reduction `name`, along the given axis of each array."""
    length = arrays[0].shape[axes[0]]
    if length <= LONGEST:
        return reduce(*arrays)
    first = length - (length - 1) // BLOCK * BLOCK

    def part(start: Array | int, size: int) -> Array:
        pairs = zip(arrays, axes, strict=True)
        return reduce(
            *(lax.dynamic_slice_in_dim(x, start, size, axis, allow_negative_indices=False) for x, axis in pairs)
        )

    def step(loop: tuple[Array, Array]) -> tuple[Array, Array]:
        start, total = loop
        return start + BLOCK, COMBINE[name](total, part(start, BLOCK))

    return lax.while_loop(lambda loop: loop[0] < length, step, (jnp.int32(first), part(0, first)))[1]


def is_row_product(dimensions: lax.DotDimensionNumbers, matrix: Sequence[int], vector: Sequence[int]) -> bool:
    """Whether `row_product` suits a matrix product of factors with these shapes."""
    along_rows = dimensions == (((len(matrix) - 1,), (0,)), ((), ())) and len(matrix) > len(vector) == 1
    return along_rows and 2 * VECTOR_SIZE <= vector[0] <= LONGEST * VECTOR_SIZE


def row_product(matrix: Array, vector: Array) -> Array:
    """`matrix @ vector`, for a batch with the runs first. JAX 0.12 would add each row's terms one at a time."""
    terms = matrix * lax.broadcast(vector, matrix.shape[:-1])
    *parts, rest = jnp.split(terms, list(range(VECTOR_SIZE, len(vector) + 1, VECTOR_SIZE)), axis=-1)
    return lax.optimization_barrier(sum(parts[1:], parts[0])).sum(axis=-1) + rest.sum(axis=-1)
