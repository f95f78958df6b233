"""Indexing and matrix products of small arrays, rewritten as plain arithmetic.

In a batch, `x[arm]` is a gather and `x.at[arm].add(r)` is a scatter. A CPU does those one run at a time. Comparing
every position with the index takes more arithmetic, but it uses the vector registers, and is faster.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from jax.extend.core import JaxprEqn

_LONGEST_MASK = 12  # on a longer axis, one read for each run is faster
COMBINE: dict[str, Callable[[Array, Array], Array]] = {
    "scatter": lambda old, new: new,
    "scatter-add": jnp.add,
    "scatter-mul": jnp.multiply,
    "scatter-min": jnp.minimum,
    "scatter-max": jnp.maximum,
}


def is_plain(eqn: JaxprEqn) -> bool:
    """Whether the first operand holds numbers: it is not empty, and does not hold keys."""
    operand = eqn.invars[0].aval
    return bool(operand.size) and not jnp.issubdtype(operand.dtype, jax.dtypes.extended)


def rewrite(eqn: JaxprEqn, varies: Sequence[bool]) -> Callable[..., Array] | None:
    """A function equal to `eqn` for one run, if there is a rule for it. `varies` marks the per-run inputs."""
    name, params = eqn.primitive.name, eqn.params
    if name == "stack" and len(eqn.invars) == 2:
        return functools.partial(_pair, params["axis"])
    if name == "concatenate" and [var.aval.shape for var in eqn.invars] == [(1,), (1,)]:
        return lambda first, second: _pair(0, first[0], second[0])
    if name == "unstack":
        return functools.partial(_unstack, params["axis"])
    if name not in ("dynamic_slice", *COMBINE) or not is_plain(eqn):
        return None
    operand = eqn.invars[0].aval
    if name == "dynamic_slice":
        sizes = params["slice_sizes"]
        cut = [(size, length) for size, length in zip(sizes, operand.shape, strict=True) if size < length]
        cheap = all(size == 1 and length <= _LONGEST_MASK for size, length in cut)
        return functools.partial(_slice, sizes) if cheap and any(varies[1:]) else None
    if (axes := scattered_axes(eqn)) is None:
        return None
    return functools.partial(_scatter, COMBINE[name], axes, params["mode"] == lax.GatherScatterMode.CLIP)


def scattered_axes(eqn: JaxprEqn) -> tuple[int, ...] | None:
    """The axes that a scatter indexes, if it writes at one position along them and across all the other axes."""
    numbers = eqn.params["dimension_numbers"]
    axes = numbers.scatter_dims_to_operand_dims
    rest = tuple(length for axis, length in enumerate(eqn.invars[0].aval.shape) if axis not in axes)
    one_position = eqn.invars[1].aval.shape == (len(axes),) and eqn.invars[2].aval.shape == rest
    plain = eqn.primitive.name != "scatter" or eqn.params["update_jaxpr"] is None
    return axes if one_position and plain and numbers.inserted_window_dims == tuple(sorted(axes)) else None


def as_int32(index: Array, length: int) -> Array:
    """Convert `index` to 32 bits. An index that was out of range stays out of range."""
    if index.dtype.itemsize >= 4 and index.dtype != jnp.int32:  # narrowing could wrap it back into range
        index = jnp.clip(index, -1 if jnp.issubdtype(index.dtype, jnp.signedinteger) else 0, length)
    return index.astype(jnp.int32)


def _at(shape: tuple[int, ...], axis: int, index: Array, clip: bool) -> Array:
    """True where the position along `axis` is `index`."""
    index = as_int32(index, shape[axis])
    return lax.broadcasted_iota(jnp.int32, shape, axis) == (jnp.clip(index, 0, shape[axis] - 1) if clip else index)


def _pair(axis: int, first: Array, second: Array) -> Array:
    """Stack two arrays with a select. XLA's own stack has a branch per entry, which prevents vectorisation."""
    shape = (*first.shape[:axis], 2, *first.shape[axis:])
    pair = (lax.broadcast_in_dim(x, shape, [i for i in range(len(shape)) if i != axis]) for x in (first, second))
    return lax.select(lax.broadcasted_iota(jnp.int32, shape, axis) == 0, *pair)


def _unstack(axis: int, x: Array) -> list[Array]:
    return [lax.index_in_dim(x, index, axis, keepdims=False) for index in range(x.shape[axis])]


def _slice(sizes: tuple[int, ...], x: Array, *starts: Array) -> Array:
    if jnp.issubdtype(x.dtype, jnp.floating):  # adding zeros to a float would lose the sign of -0.0
        bits = lax.bitcast_convert_type(x, jnp.dtype(f"int{8 * x.dtype.itemsize}"))
        return lax.bitcast_convert_type(_slice(sizes, bits, *starts), x.dtype)
    for axis, (size, start) in enumerate(zip(sizes, starts, strict=True)):
        if size < x.shape[axis]:
            kept = jnp.where(_at(x.shape, axis, start, clip=True), x, jnp.zeros((), x.dtype))
            x = kept.any(axis, keepdims=True) if x.dtype == bool else kept.sum(axis, x.dtype, keepdims=True)
    return x


def _scatter(
    combine: Callable[[Array, Array], Array], axes: tuple[int, ...], clip: bool, x: Array, index: Array, new: Array
) -> Array:
    here = [_at(x.shape, axis, index[i], clip) for i, axis in enumerate(axes)]
    return jnp.where(
        functools.reduce(jnp.logical_and, here, jnp.array(True)), combine(x, jnp.expand_dims(new, axes)), x
    )


def dot(dimensions: lax.DotDimensionNumbers, dtype: DTypeLike, left: Array, right: Array) -> Array:
    """A `dot_general` as a sum of products. The terms have the axes (summed, batch, left only, right only)."""
    (left_summed, right_summed), (left_batch, right_batch) = dimensions
    shared = len(left_summed) + len(left_batch)
    a = jnp.moveaxis(left, (*left_summed, *left_batch), range(shared)).astype(dtype)
    b = jnp.moveaxis(right, (*right_summed, *right_batch), range(shared)).astype(dtype)
    terms = jnp.expand_dims(a, range(a.ndim, a.ndim + b.ndim - shared)) * jnp.expand_dims(b, range(shared, a.ndim))
    return terms.sum(range(len(left_summed)), dtype)
