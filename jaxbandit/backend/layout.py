"""Choosing the axis of the runs in each array of a batch: the last, for vectorisation, or the first."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from jaxbandit.engine.rounds import ROUND
from jaxbandit.engine.runs import BatchValue, is_per_run

if TYPE_CHECKING:
    from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

Shape = tuple[int, ...]

# Masking a whole array is cheaper than a loop over the runs up to _TINY entries, and than a gather up to _SMALL.
_TINY, _SMALL = 32, 1024
_LONG_ROW = 24  # a longer row can fill a vector register by itself
# With enough runs to fill a vector register, an array above _LARGE entries does not fit in the core's own cache. One
# above _HUGE fits in no cache.
_LARGE, _HUGE = 2**13, 2**17

_INDEXING = ("gather", "scatter", "dynamic_slice", "dynamic_update_slice")


class Layout(NamedTuple):
    """The runs go in the last axis, except in `tables` and in large arrays with long rows.

    Attributes:
        tables: The shapes that a round indexes, but never reads in full. Each of their rows should be contiguous.
        max_entries: An array with long rows and more entries than this has the runs first. If None, every array does.
        loops: Whether a short loop is cheap, as it is on a CPU.
        row_loops: Whether a loop with one step per run is also cheap, as it is inside one compiled function.
        largest: The size of the largest array that every round reads in full, if that is known.
        defers: Whether a round passes a table around whole, so that `writes.deferred` can save a copy.
    """

    tables: frozenset[Shape] = frozenset()
    max_entries: int | None = _HUGE
    loops: bool = True
    row_loops: bool = True
    largest: int = 0
    defers: bool = False

    def axis(self, shape: Sequence[int]) -> int:
        """The axis of the runs in a batch of arrays of `shape`."""
        return (
            0
            if self.max_entries is None or tuple(shape) in self.tables or _has_long_rows(shape, self.max_entries)
            else -1
        )

    def for_reading_whole(self) -> Layout:
        """The layout for code that reads whole tables, such as a diagnostic. Only huge tables keep the runs first."""
        return self._replace(tables=frozenset(shape for shape in self.tables if math.prod(shape) > _HUGE))

    def placed(self, value: BatchValue) -> BatchValue:
        """Move the runs of `value`, if it has any, to the axis that this layout gives its shape."""
        return value.to(self.axis(value.shape)) if is_per_run(value) else value


RUNS_FIRST = Layout(max_entries=None)


def _has_long_rows(shape: Sequence[int], max_entries: int) -> bool:
    return math.prod(shape) > max_entries and shape[-1] > _LONG_ROW


def chooses(eqn: JaxprEqn) -> bool:
    """Whether `eqn` chooses between two whole arrays."""
    if eqn.primitive.name != "select_n" or len(eqn.invars) != 3:
        return False
    return not eqn.invars[0].aval.shape and eqn.invars[0].aval.dtype == bool


def _uses(closed: ClosedJaxpr | Jaxpr, how: str | None = None) -> Iterator[tuple[str | None, Shape]]:
    """Yield each use of a shape: `"indexed"`, `"passed"` on, or read in full `"always"` or `"sometimes"`."""
    for eqn in getattr(closed, "jaxpr", closed).eqns:
        name, own = eqn.primitive.name, how or ("always" if ROUND in str(eqn.source_info.name_stack) else None)
        params = [x for value in eqn.params.values() for x in (value if type(value) is tuple else [value])]
        if name.startswith(_INDEXING):
            yield "indexed", eqn.invars[0].aval.shape
            if own and name == "scatter":
                yield "passed", eqn.invars[2].aval.shape
        elif own and chooses(eqn):
            yield "passed", eqn.outvars[0].aval.shape
        elif nested := [value for value in params if hasattr(value, "eqns")]:
            for number, inner in enumerate(nested):
                yield from _uses(inner, "sometimes" if own and name == "cond" and number else own)
        elif own and name != "convert_element_type":
            yield from ((own, getattr(var.aval, "shape", ())) for var in eqn.invars)


def layout_of(closed: ClosedJaxpr | Jaxpr, loops: bool, row_loops: bool) -> Layout:
    """Choose the layout for a jaxpr. Work outside the rounds, such as filling a table, does not count."""
    uses = set(_uses(closed))
    indexed, passed, always, sometimes = (
        {shape for how, shape in uses if how == x} for x in ("indexed", "passed", "always", "sometimes")
    )
    small = _TINY if row_loops else _SMALL
    tables = {x for x in indexed - always - sometimes if math.prod(x) > small or max(x, default=1) > _TINY}
    # If one large array has the runs first, so does every array with long rows. Transposing would cost more.
    by_rows = any(_has_long_rows(shape, _LARGE) for shape in always)
    largest = max(map(math.prod, always), default=0)
    return Layout(frozenset(tables), _LONG_ROW if by_rows else _HUGE, loops, row_loops, largest, bool(tables & passed))
