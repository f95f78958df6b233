"""Running a function on one row of some tables, if its trace shows that it reads and writes no other row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.backend import jaxprs
from jaxbandit.backend.engines import Context

if TYPE_CHECKING:
    from jax.extend.core import JaxprEqn

T = TypeVar("T")
Tables = Mapping[int, Array]


class OtherRowsError(Exception):
    """The function may use other rows of these `tables`, so it needs the whole of them."""

    def __init__(self, tables: Iterable[int]) -> None:
        self.tables = frozenset(tables)


class _Row(NamedTuple):
    """Stands for a table whose other rows are still those of the given `table`. Its first axis has length 1."""

    value: Array
    table: int


class _Index(NamedTuple):
    """An array of integers. The entries that `equal` marks are known to equal the row's index."""

    value: Array
    equal: np.ndarray


class _False(NamedTuple):
    """The test whether the index is negative, which JAX adds to every use of it."""

    value: Array


def _plain(value: Any) -> Array:
    return value.value if isinstance(value, _Row | _Index | _False) else value


def _equal(value: Any) -> np.ndarray:
    return value.equal if isinstance(value, _Index) else np.zeros(jnp.shape(_plain(value)), bool)


def _on_row(eqn: JaxprEqn, row: _Row, rest: list[Any]) -> Array | _Row | None:
    """Evaluate an operation on a table, or return None if it may touch another row."""
    name, params = eqn.primitive.name, eqn.params
    if name == "dynamic_slice":
        place, axes, one_row = 0, None, params["slice_sizes"][0] == 1
    elif name == "dynamic_update_slice":
        place, axes, one_row = 1, None, eqn.invars[1].aval.shape[0] == 1
    elif name == "gather":
        place, axes, one_row = 0, params["dimension_numbers"].start_index_map, params["slice_sizes"][0] == 1
    elif name.startswith("scatter"):
        numbers = params["dimension_numbers"]
        place, axes, one_row = 0, numbers.scatter_dims_to_operand_dims, 0 in numbers.inserted_window_dims
    else:
        return None
    first = np.array(True if axes is None else [axis == 0 for axis in axes])  # the entries that choose the row
    if not (one_row and first.any() and (_equal(rest[place]) | ~first).all()):
        return None
    index = _plain(rest[place])
    rest[place] = jnp.where(np.broadcast_to(first, index.shape), jnp.zeros_like(index), index)
    (result,) = jaxprs.bind(eqn, row.value, *map(_plain, rest))
    return result if name in ("dynamic_slice", "gather") else _Row(result, row.table)


def _on_index(eqn: JaxprEqn, values: list[Any]) -> Sequence[Any]:
    """Evaluate any other operation, and follow the index through those with which JAX prepares it."""
    name, result = eqn.primitive.name, jaxprs.bind(eqn, *map(_plain, values))
    if name == "select_n" and isinstance(values[0], _False):
        return [values[1]]
    if not any(isinstance(value, _Index) for value in values):
        return result
    if name == "concatenate":
        return [_Index(result[0], np.concatenate(list(map(_equal, values)), eqn.params["dimension"]))]
    if not _equal(values[0]).all():
        return result
    if name == "lt" and np.array_equal(getattr(eqn.invars[1], "val", np.nan), 0):
        return [_False(result[0])]
    if name == "broadcast_in_dim" or (name == "convert_element_type" and result[0].dtype in (np.int32, np.int64)):
        return [_Index(result[0], np.ones(result[0].shape, bool))]
    return result


def _apply(eqn: JaxprEqn, values: list[Any]) -> Sequence[Any]:
    if eqn.primitive.name == "jit" and any(isinstance(value, _Row | _Index) for value in values):
        return jaxprs.evaluate(eqn.params["jaxpr"], values, _apply)
    if not (rows := [value for value in values if isinstance(value, _Row)]):
        return _on_index(eqn, values)
    if len(rows) == 1 and values[0] is rows[0] and (found := _on_row(eqn, rows[0], values[1:])) is not None:
        return [found]
    raise OtherRowsError(row.table for row in rows)


def _split(result: tuple[Mapping[int, Any], T]) -> tuple[Tables, T]:
    tables, rest = result
    others = {x.table for x in jax.tree.leaves(rest, lambda x: isinstance(x, _Row)) if isinstance(x, _Row)}
    others |= {name for name, x in tables.items() if not isinstance(x, _Row) or x.table != name}
    if others:
        raise OtherRowsError(others)
    rest = jax.tree.map(_plain, rest, is_leaf=lambda x: isinstance(x, _Index | _False))
    return {name: x.value[0] for name, x in tables.items()}, rest


def applied(
    function: Callable[[Tables, Array], tuple[Tables, T]], rows: Tables, length: int, index: Array
) -> tuple[Tables, T]:
    """Compute `function(tables, index)` from the `rows` of the tables at that `index`, which must be in range.

    Each table has `length` rows. The function returns some new tables, by the same keys, and any other result. This
    returns the new rows in place of those tables.

    Raises:
        OtherRowsError: If the trace does not prove that the result is the same as with the whole tables.
    """
    if not rows:
        return function(rows, index)
    if Context.current().engine.name == "tuned":
        tables = {name: jax.ShapeDtypeStruct((length, *row.shape), row.dtype) for name, row in rows.items()}
        closed, result = jax.make_jaxpr(function, return_shape=True)(tables, index)
        args = [*(_Row(rows[name][None], name) for name in sorted(rows)), _Index(index, np.array(True))]
        try:
            return _split(jax.tree.structure(result).unflatten(jaxprs.evaluate(closed, args, _apply)))
        except OtherRowsError:
            raise
        except Exception:  # a change in JAX's internals must cost only speed
            pass
    raise OtherRowsError(rows)
