"""A replacement for `vmap` that puts the axis of runs where the processor handles it fastest.

`jax.vmap` puts the runs first. Arithmetic over ten arms then becomes many loops of length ten, which XLA vectorises
badly. `batched` replays the trace of one run with the runs last, so that each run gets one lane (one element) of a
vector register. Tables keep the runs first, so that a row stays in one cache line.

An operation that has no rule here goes through `jax.vmap`. So any function that `vmap` accepts works and gives the same
values, unless it uses `jax.new_ref`.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import jax
from jax import Array, lax

from jaxbandit.backend import blocks, control, dense, jaxprs, randomness, rows, writes
from jaxbandit.backend.jaxprs import bind
from jaxbandit.backend.layout import Layout
from jaxbandit.core.fusion import once
from jaxbandit.engine.runs import BatchValue, PerRun, count, is_per_run
from jaxbandit.typing import PyTree

if TYPE_CHECKING:
    from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

ELEMENTWISE = """abs add add_any and atan2 bitcast_convert_type cbrt ceil clamp convert_element_type cos div eq erf
    erf_inv erfc exp exp2 expm1 floor ge gt integer_pow is_finite le log log1p logistic lt max min mul ne neg not or
    pow rem round rsqrt select_n shift_left shift_right_arithmetic shift_right_logical sign sin sqrt square
    stop_gradient sub tan tanh xor""".split()  # noqa: SIM905
# These operations count axes from the front, so an extra last axis changes nothing.
_AXIS_FROM_FRONT = ("concatenate", "stack")


def batched(closed: ClosedJaxpr | Jaxpr, values: Sequence[BatchValue], layout: Layout) -> list[PerRun]:
    """Evaluate the jaxpr `closed` for every run. At least one of `values` must be `PerRun`."""
    batch = Batch(count(values), layout)
    return [batch.spread(value) for value in batch.replay(closed, list(map(layout.placed, values)))]


@dataclasses.dataclass(frozen=True)
class Batch:
    """Evaluates operations for a number of runs.

    Inside a branch or a loop, `active` marks the runs whose results will be kept. At least one run is active.
    """

    runs: int
    layout: Layout
    active: Array | None = None

    def only(self, active: Array | None) -> Batch:
        """This batch inside a branch or a loop that the runs `active` take."""
        return dataclasses.replace(self, active=active)

    def spread(self, value: BatchValue) -> PerRun:
        """Give each run its own copy of `value`."""
        if is_per_run(value):
            return value
        if self.layout.axis(value.shape) == 0:
            return PerRun(lax.broadcast(value, (self.runs,)), 0)
        return PerRun(lax.broadcast_in_dim(value, (*value.shape, self.runs), range(len(value.shape))), -1)

    def call(self, function: Callable[..., PyTree], values: Sequence[BatchValue]) -> list[BatchValue]:
        """Trace `function` for one run and replay it on `values`."""
        one_run = [jax.ShapeDtypeStruct(value.shape, value.dtype) for value in values]
        return jaxprs.evaluate(jax.make_jaxpr(function)(*one_run), values, self.apply)

    def replay(self, closed: ClosedJaxpr | Jaxpr, values: Sequence[BatchValue]) -> list[BatchValue]:
        """Evaluate a jaxpr on `values`. A result that depends on no `PerRun` stays shared between the runs."""
        return jaxprs.evaluate(writes.deferred(closed, self.layout), values, self.apply)

    def apply(self, eqn: JaxprEqn, values: list[BatchValue]) -> Sequence[BatchValue]:
        """Evaluate one operation."""
        name, params = eqn.primitive.name, eqn.params
        if not any(map(is_per_run, values)):
            return bind(eqn, *values)
        if name == "erf_inv":  # this becomes several kernels, and each would run the random generator again
            values = self.call(once, values)
        if name == "optimization_barrier":
            return lax.optimization_barrier(values)
        if name in jaxprs.CALLS:
            return jaxprs.evaluate(params[jaxprs.CALLS[name]], values, self.apply)
        if rule := control.rule(eqn):
            return rule(self, params, values)
        if name == "bitcast_convert_type" and values[0].shape != eqn.outvars[0].aval.shape:
            return [self.layout.placed(PerRun(*bind(eqn, values[0].to(0).array)))]  # it adds or removes a last axis
        axes = [self.layout.axis(var.aval.shape) for var in eqn.outvars]
        if all(axes) and all(self.layout.axis(value.shape) for value in values):
            if name == "dot_general" and dense.is_plain(eqn):
                return [PerRun(self._dot(eqn, values), -1)]
            varies = list(map(is_per_run, values))
            if rewritten := dense.rewrite(eqn, varies) or randomness.rewrite(eqn, self.layout.loops):
                return self.call(rewritten, values)
            shape = eqn.outvars[0].aval.shape if eqn.outvars else ()
            if name in (*ELEMENTWISE, randomness.HASH) and all(len(value.shape) in (0, len(shape)) for value in values):
                broadcast = [self._broadcast(value, shape, range(len(value.shape))) for value in values]
                return [PerRun(array, -1) for array in bind(eqn, *broadcast)]
            if (array := self._in_lanes(eqn, values)) is not None:
                return [PerRun(array, -1)]
        if name == "dot_general" and self._has_long_rows(eqn, values):
            return [self.layout.placed(PerRun(jax.vmap(blocks.row_product)(*(x.to(0).array for x in values)), 0))]
        by_rows = self.layout.row_loops and values[0].shape in self.layout.tables
        if by_rows and (found := rows.apply(eqn, values, self.runs)):
            return [self.layout.placed(found)]
        arrays = [value.array if is_per_run(value) else value for value in values]
        in_axes = [value.axis if is_per_run(value) else None for value in values]
        outputs = jax.vmap(functools.partial(bind, eqn), in_axes, axes)(*arrays)
        return list(map(PerRun, outputs, axes))

    def _has_long_rows(self, eqn: JaxprEqn, values: list[BatchValue]) -> bool:
        plain = all(var.aval.dtype == "float32" for var in (*eqn.invars, *eqn.outvars)) and all(map(is_per_run, values))
        suits = blocks.is_row_product(eqn.params["dimension_numbers"], *(value.shape for value in values))
        return plain and suits and self.layout.loops

    def _in_lanes(self, eqn: JaxprEqn, values: list[BatchValue]) -> Array | None:
        """Evaluate an operation for which `jax.vmap` would move the runs to the front. Return None for any other."""
        name = eqn.primitive.name
        shape = eqn.outvars[0].aval.shape if eqn.outvars else ()
        if name == "broadcast_in_dim":
            return self._broadcast(values[0], shape, eqn.params["broadcast_dimensions"])
        if name == "squeeze" or (name == "reshape" and eqn.params["dimensions"] is None):
            return values[0].array.reshape(*shape, self.runs)
        if name in _AXIS_FROM_FRONT:
            return bind(eqn, *(self.spread(value).array for value in values))[0]
        if name == "transpose":
            return lax.transpose(values[0].array, (*eqn.params["permutation"], len(shape)))
        if name in blocks.COMBINE:
            wide = values[0].array.astype(blocks.running_type(values[0].dtype))
            return self._reduce(eqn, wide, sorted(eqn.params["axes"])).astype(values[0].dtype)
        return None

    def _reduce(self, eqn: JaxprEqn, array: Array, axes: Sequence[int]) -> Array:
        def along(axes: Sequence[int]) -> Callable[[Array], Array]:
            return lambda x: eqn.primitive.bind(x, **eqn.params | {"axes": tuple(axes)})

        if not self.layout.loops or math.prod(array.shape[axis] for axis in axes) <= blocks.LONGEST:
            return along(axes)(array)
        rest = blocks.in_blocks(eqn.primitive.name, along(axes[-1:]), [array], axes[-1:])
        return self._reduce(eqn, rest, axes[:-1]) if axes[:-1] else rest

    def _dot(self, eqn: JaxprEqn, values: list[BatchValue]) -> Array:
        """A matrix product. It is computed from blocks of the factors, so that its terms are never all stored."""
        dtype = eqn.outvars[0].aval.dtype
        product = functools.partial(dense.dot, eqn.params["dimension_numbers"], blocks.running_type(dtype))
        summed = eqn.params["dimension_numbers"][0]
        inner = dataclasses.replace(self, layout=Layout(max_entries=sys.maxsize, loops=False))

        def reduce(*arrays: Array) -> Array:
            factors = [PerRun(x, -1) if is_per_run(like) else x for x, like in zip(arrays, values, strict=True)]
            return inner.call(product, factors)[0].array

        arrays = [value.array if is_per_run(value) else value for value in values]
        if not (self.layout.loops and summed[0]):
            return reduce(*arrays).astype(dtype)
        return blocks.in_blocks("reduce_sum", reduce, arrays, [axes[0] for axes in summed]).astype(dtype)

    def _broadcast(self, value: BatchValue, shape: tuple[int, ...], dimensions: Sequence[int]) -> Array:
        """Broadcast `value` to `shape` and to the runs. Its axes become the given `dimensions` of `shape`."""
        if not is_per_run(value):
            return lax.broadcast_in_dim(value, (*shape, self.runs), dimensions)
        if value.shape == shape:
            return value.array
        return lax.broadcast_in_dim(value.array, (*shape, self.runs), (*dimensions, len(shape)))
