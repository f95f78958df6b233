"""Deferring the writes to a table changes no value."""

import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import jaxpr_as_fun

from jaxbandit.backend import jaxprs, writes
from jaxbandit.backend.layout import Layout

SHAPE = 3, 4, 2
LAYOUT = Layout(frozenset([SHAPE, SHAPE[1:]]), defers=True)


def random_program(seed):
    """Reads, writes and choices among all the versions of two tables and of their rows."""

    def program(table, other, indices, flags):
        rng, indices = np.random.default_rng(seed), list(indices)
        tables, rows, seen = [table, other], [other[0]], []

        def pick(items):
            return items[-1] if rng.random() < 0.6 else items[rng.integers(len(items))]

        def position(x):
            return tuple(
                pick(indices) if rng.random() < 0.7 else slice(None) for _ in range(rng.integers(1, x.ndim + 1))
            )

        for _ in range(14):
            versions = tables if rng.random() < 0.5 else rows
            x, kind = pick(versions), rng.integers(7)
            if kind < 2:
                write = getattr(x.at[position(x)], rng.choice(["set", "set", "add", "max"]))
                versions.append(write(rng.integers(99), mode=rng.choice(["drop", "clip"])))
            elif kind == 2:
                pair = x, versions[rng.integers(len(versions))]
                versions.append(jnp.where(flags[rng.integers(len(flags))], *pair[:: rng.choice([1, -1])]))
            elif kind == 3:
                seen.append(x[position(x)] if rng.random() < 0.8 else lax.cumsum(x))
            elif kind == 4:
                rows.append(pick(tables)[pick(indices)])
            else:
                tables.append(pick(tables).at[pick(indices)].set(pick(rows)))
        return *seen, pick(rows), pick(tables)

    return program


def test_random_programs_give_the_same_values_with_any_indices():
    rng = np.random.default_rng(0)
    table, other = rng.integers(99, size=(2, *SHAPE), dtype=np.int32)
    indices, flags = rng.integers(-5, 6, (40, 3), np.int32), rng.random((40, 3)) < 0.5
    for seed in range(int(os.environ.get("JAXBANDIT_RANDOM_PROGRAMS", 10))):
        closed = jax.make_jaxpr(random_program(seed))(table, other, indices[0], flags[0])
        pair = [jax.vmap(jaxpr_as_fun(x), (None, None, 0, 0)) for x in (closed, writes.deferred(closed, LAYOUT))]
        both = jax.jit(lambda *args, pair=pair: [f(*args) for f in pair]).lower(table, other, indices, flags)
        expected, found = both.compile({"xla_backend_optimization_level": 0})(table, other, indices, flags)
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_array_equal(a, b, f"program {seed}")


@pytest.mark.parametrize("row_first", [False, True])
def test_a_conditional_write_to_a_row_makes_no_array_as_large_as_the_row(row_first):
    def program(table, row, slot, learns):
        own = table[row]
        new = own.at[slot].add(1)
        after = table.at[row].set(jnp.where(learns, new, own) if row_first else new)
        return new[slot - 1], after if row_first else jnp.where(learns, after, table)

    closed = writes.deferred(jax.make_jaxpr(program)(np.zeros(SHAPE), 1, 2, True), LAYOUT)
    large = [eqn.primitive.name for eqn in closed.eqns if eqn.outvars[0].aval.size >= np.prod(SHAPE[1:])]
    assert large == ["scatter"]
    assert "cond" not in jaxprs.summary(closed).primitives


def test_a_chain_of_copied_rows_does_not_double_the_program_with_each_copy():
    def size(copies):
        def program(table, index):
            for step in range(copies):
                table = table.at[index + step].set(table[index - step])
            return table[index, index, index]

        return len(writes.deferred(jax.make_jaxpr(program)(np.zeros(SHAPE), 1), LAYOUT).eqns)

    assert size(8) < 4 * size(4)


def test_a_long_chain_of_writes_is_made_at_once():
    def program(table, index, learns):
        after = table
        for step in range(60):
            after = after.at[index, step % 4, 0].add(step)
        return jnp.where(learns, after, table)

    table = np.ones(SHAPE, np.int32)
    closed = writes.deferred(jax.make_jaxpr(program)(table, 1, True), LAYOUT)
    assert "scatter-add" in jaxprs.summary(closed).primitives
    expected = table.copy()
    expected[1, :, 0] += np.arange(60, dtype=np.int32).reshape(-1, 4).sum(axis=0)
    np.testing.assert_array_equal(jaxpr_as_fun(closed)(table, np.int32(1), np.True_)[0], expected)
