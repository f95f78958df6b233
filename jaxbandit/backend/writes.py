"""Deferring the writes to a table, so that choosing between two versions of it does not copy it.

`where(learns, table.at[i].set(x), table)` passes over the whole table. So does writing one entry of `table[context]`,
and putting that row back. Wrappers do both to any state. This rewrites the trace of one run, so that each becomes a
write of one entry under a condition.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.backend import dense, jaxprs
from jaxbandit.backend.layout import Layout, Shape, chooses

if TYPE_CHECKING:
    from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

At = Mapping[int, Array]  # a position, in range, along some axes; the other axes are taken whole
_MOST_VERSIONS = 24  # a read looks through every deferred write, so a longer chain would take too long to compile


def _rest(shape: Shape, at: At) -> list[int]:
    return [axis for axis in range(len(shape)) if axis not in at]


@dataclasses.dataclass(eq=False)
class _Stored:
    """An array, with the parts that have been `read` from it."""

    array: Array
    reads: list[Array] = dataclasses.field(default_factory=list)

    @property
    def shape(self) -> Shape:
        return self.array.shape

    def whole(self) -> Array:
        return self.array

    def read(self, at: At) -> Array:
        if not at:
            return self.array
        starts = [at.get(axis, jnp.int32(0)) for axis in range(self.array.ndim)]
        sizes = [1 if axis in at else length for axis, length in enumerate(self.shape)]
        self.reads.append(lax.dynamic_slice(self.array, starts, sizes, allow_negative_indices=False))
        return lax.squeeze(self.reads[-1], sorted(at))

    def zero_after_reads(self) -> Array | int:
        """0, but known only after every read. XLA copies an array unless a write to it depends on all its reads."""
        return sum(jnp.minimum((part[(0,) * part.ndim] != 0).astype(jnp.int32), 0) for part in self.reads)


@dataclasses.dataclass(eq=False)
class _Row:
    """`table[index]`. `source` is the index as the trace gave it, before it was clamped."""

    table: _Table
    index: Array
    source: Array

    @property
    def shape(self) -> Shape:
        return self.table.shape[1:]

    def whole(self) -> Array:
        return self.read({})

    def read(self, at: At) -> Array:
        return self.table.read({0: self.index} | {axis + 1: index for axis, index in at.items()})


@dataclasses.dataclass(eq=False)
class _Written:
    """The table `before`, with `part` written `at` a position if `holds` is true."""

    before: _Table
    at: At
    part: _Table
    holds: Array
    done: _Stored | None = None
    known: dict[Hashable, tuple[At, Array]] = dataclasses.field(default_factory=dict)

    @property
    def shape(self) -> Shape:
        return self.before.shape

    def read(self, at: At) -> Array:
        if self.done:
            return self.done.read(at)
        # If `part` is another row of `before`, one read makes two. Over a chain of copies, that would keep doubling.
        key = frozenset((axis, id(index)) for axis, index in at.items())
        if key not in self.known:
            self.known[key] = at, self._merged(at)  # keeping the indices keeps their ids unique
        return self.known[key][1]

    def _merged(self, at: At) -> Array:
        old, rest = self.before.read(at), _rest(self.shape, at)
        new = self.part.read({place: at[axis] for place, axis in enumerate(_rest(self.shape, self.at)) if axis in at})
        here = self.holds
        for axis, index in self.at.items():
            here &= index == (at[axis] if axis in at else lax.broadcasted_iota(jnp.int32, old.shape, rest.index(axis)))
        return jnp.where(here, lax.expand_dims(new, [rest.index(axis) for axis in self.at if axis in rest]), old)

    def whole(self) -> Array:
        self.done = self.done or _Stored(self._applied(self.part.whole(), self.before.whole()))
        return self.done.array

    def _applied(self, part: Array, array: Array) -> Array:
        if not self.at:
            return lax.cond(self.holds, lambda: part, lambda: array)
        stored = self.before.done if isinstance(self.before, _Written) else self.before
        axes = tuple(sorted(self.at))
        index = jnp.where(self.holds, jnp.stack([self.at[axis] for axis in axes]), -1)
        index += stored.zero_after_reads() if isinstance(stored, _Stored) else 0
        numbers = lax.ScatterDimensionNumbers(tuple(range(part.ndim)), axes, axes)
        return lax.scatter(array, index, part, numbers, unique_indices=True, mode="drop")


_Table = _Stored | _Row | _Written


class _Expanded(NamedTuple):
    """`value[None]`. JAX reads a row in this form and then squeezes it, and passes a single index in it too."""

    value: Any

    def whole(self) -> Array:
        return lax.expand_dims(_plain(self.value), [0])


def _plain(value: Any) -> Array:
    return value.whole() if isinstance(value, _Table | _Expanded) else value


def _history(table: _Table) -> list[_Table]:
    """Every version of `table`, the oldest first."""
    return [*(_history(table.before) if isinstance(table, _Written) else []), table]


def _chosen(holds: Array, if_false: _Table, if_true: _Table) -> _Table:
    """One of two tables. If they share no version, `if_true` is copied, in those rounds that need it."""
    histories = _history(if_false), _history(if_true)
    if not (shared := sum(a is b for a, b in zip(*histories, strict=False))):
        return _Written(if_false, {}, if_true, holds)
    table = histories[0][shared - 1]
    for history, taken in zip(histories, (~holds, holds), strict=True):
        for write in history[shared:]:
            assert isinstance(write, _Written)
            table = _Written(table, write.at, write.part, write.holds & taken)
    return table


class _Rewriter:
    """Evaluates operations on arrays, and on the tables that stand for arrays with one of the `shapes`."""

    def __init__(self, shapes: frozenset[Shape]) -> None:
        self.shapes = shapes
        self.stored: dict[int, _Stored] = {}
        self.scalars: dict[Hashable, tuple[list[Array], list[Array]]] = {}

    def table(self, value: Array | _Table | _Expanded) -> _Table:
        if isinstance(value, _Table):
            return value
        array = _plain(value)
        return self.stored.setdefault(id(array), _Stored(array))

    def apply(self, eqn: JaxprEqn, values: list[Any]) -> Sequence[Any]:
        name, first = eqn.primitive.name, next(iter(values), None)
        if name in jaxprs.CALLS:
            return jaxprs.evaluate(eqn.params[jaxprs.CALLS[name]], values, self.apply)
        if name == "convert_element_type" and eqn.invars[0].aval.dtype == eqn.outvars[0].aval.dtype:
            return values
        if name == "squeeze" and isinstance(first, _Expanded) and eqn.params["dimensions"] == (0,):
            return [first.value]
        if name == "broadcast_in_dim" and eqn.outvars[0].aval.shape == (1,) and not eqn.invars[0].aval.shape:
            return [_Expanded(first)]
        if chooses(eqn) and any(isinstance(value, _Written) for value in values):
            return [_chosen(first, *map(self.table, values[1:]))]
        if isinstance(first, _Written) and len(_history(first)) > _MOST_VERSIONS:
            self.shapes -= {first.shape}
        indexes = name in ("dynamic_slice", *dense.COMBINE) and dense.is_plain(eqn)
        if indexes and eqn.invars[0].aval.shape in self.shapes:
            found = (self._slice if name == "dynamic_slice" else self._scatter)(eqn, self.table(first), *values[1:])
            if found is not None:
                return [found]
        return self._bound(eqn, list(map(_plain, values)))

    def _bound(self, eqn: JaxprEqn, values: list[Array]) -> list[Array]:
        """Evaluate `eqn`. The steps with which JAX wraps a negative index give the same array for the same index."""
        if eqn.primitive.name not in ("lt", "add", "select_n") or eqn.outvars[0].aval.shape:
            return jaxprs.bind(eqn, *values)
        pairs = zip(eqn.invars, values, strict=True)
        inputs = [(x.dtype, np.asarray(v.val, x.dtype).tobytes()) if hasattr(v, "val") else id(x) for v, x in pairs]
        key = eqn.primitive, *inputs
        if key not in self.scalars:
            self.scalars[key] = values, jaxprs.bind(eqn, *values)  # keeping the inputs keeps their ids unique
        return self.scalars[key][1]

    def _slice(self, eqn: JaxprEqn, table: _Table, *starts: Array) -> Array | _Expanded | None:
        sizes = eqn.params["slice_sizes"]
        if any(size not in (1, length) for size, length in zip(sizes, table.shape, strict=True)):
            return None
        at = {axis: _clamped(starts[axis], table.shape[axis]) for axis, size in enumerate(sizes) if size == 1}
        if list(at) == [0] and sizes[1:] in self.shapes:
            return _Expanded(_Row(table, at[0], starts[0]))
        # JAX 0.12 would copy a chain of deferred writes into each kernel that reads it, and not vectorise those.
        return lax.expand_dims(lax.optimization_barrier(table.read(at)), list(at))

    def _scatter(self, eqn: JaxprEqn, table: _Table, index: Array | _Expanded, part: Any) -> _Table | None:
        if not (axes := dense.scattered_axes(eqn)):
            return None
        starts = [index.value] if isinstance(index, _Expanded) else list(index)
        at = {axis: _clamped(start, table.shape[axis]) for axis, start in zip(axes, starts, strict=True)}
        holds = jnp.array(True)
        if eqn.params["mode"] != lax.GatherScatterMode.CLIP:
            for axis, start in zip(axes, starts, strict=True):
                holds &= at[axis] == dense.as_int32(start, table.shape[axis])
        if eqn.primitive.name != "scatter":
            return _Written(table, at, _Stored(dense.COMBINE[eqn.primitive.name](table.read(at), _plain(part))), holds)
        row, *writes = _history(self.table(part))
        if not (isinstance(row, _Row) and axes == (0,) and row.table is table and row.source is starts[0]):
            return _Written(table, at, self.table(part), holds)
        for write in writes:  # the row is put back where it came from, so only its changes are written
            assert isinstance(write, _Written)
            inner = {axis + 1: index for axis, index in write.at.items()}
            table = _Written(table, {**at, **inner}, write.part, write.holds & holds)
        return table


def _clamped(index: Array, length: int) -> Array:
    return lax.clamp(jnp.int32(0), dense.as_int32(index, length), jnp.int32(length - 1))


def deferred(closed: ClosedJaxpr | Jaxpr, layout: Layout) -> ClosedJaxpr | Jaxpr:
    """A jaxpr equal to `closed`, in which each write to one of the layout's tables is made as late as possible."""
    if not layout.defers:
        return closed

    def rewritten(*values: Array) -> list[Array]:
        return list(map(_plain, jaxprs.evaluate(closed, values, _Rewriter(layout.tables).apply)))

    inputs = getattr(closed, "jaxpr", closed).invars
    return jax.make_jaxpr(rewritten)(*(jax.ShapeDtypeStruct(var.aval.shape, var.aval.dtype) for var in inputs))
