"""`batched` must give `jax.vmap`'s values for any function, whichever arguments vary."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax

from jaxbandit import envs, learners
from jaxbandit.backend.tuned import Tuned
from jaxbandit.engine import keys, rounds
from jaxbandit.engine.runs import PerRun
from jaxbandit.engine.setup import as_arrays, prepared

pytestmark = pytest.mark.modes

RUNS = 5  # equal to an axis of the arrays, so that a mixed-up axis gives wrong values and not only an error

# Each takes a vector (5), a cube (5, 3, 5), a table (40, 5) and an index, which may be negative or out of range.
FUNCTIONS = {
    "arithmetic": lambda v, m, big, i: (jnp.exp(m) * v + i, v[:, None, None] / m, v > i, jnp.clip(v, -0.1, i), v**2),
    "reductions": lambda v, m, big, i: (m.max(1), m.sum((0, 2)), v.argmax(), jnp.cumsum(m, 2), big.mean(0) + v),
    "shapes": lambda v, m, big, i: (
        m.reshape(15, 5),
        m.T,
        jnp.stack([v, m[0, 1]], 1),
        jnp.append(v, i),
        m.ravel(),
        v[::-1],
    ),
    "reads": lambda v, m, big, i: (
        v[i],
        m[i],
        m[i, :, i - 1],
        (v > 0)[i],
        big[i],
        big[7 * i, i],
        m[:, jnp.array([i, 0])],
    ),
    "windows": lambda v, m, big, i: (lax.dynamic_slice(v, (i,), (2,)), lax.dynamic_update_slice(v, m[0, 0, :2], (i,))),
    "a mapped loop": lambda v, m, big, i: jax.vmap(
        lambda x, row: lax.while_loop(lambda at: at[0] < 3, lambda at: (at[0] + 0.7, 2 * at[1] + i), (x, row))
    )(v, m),
    "reads beside NaN": lambda v, m, big, i: jnp.where(v > 0, v, jnp.nan)[i],
    "writes": lambda v, m, big, i: (
        v.at[i].add(2),
        m.at[i, :, i - 2].set(v[:3]),
        m.at[i].mul(m[0]),
        m.at[:, i].max(m[:, 0]),
    ),
    "other writes": lambda v, m, big, i: (
        v.at[i].set(9, mode="clip"),
        v.at[i].min(-9, mode="drop"),
        v.at[jnp.array([i, i])].add(1),
        v.at[i].apply(jnp.exp),
        big.at[i].set(v),
        m.at[i, :2].add(1),
    ),
    "products": lambda v, m, big, i: (
        m @ v,
        v @ v,
        jnp.einsum("aij,akj->aki", m, 2 * m[:, :2]),
        big @ v,
        jnp.tensordot(m, m, 0)[0, 0, 0],
    ),
    "library": lambda v, m, big, i: (jax.nn.softmax(m), jnp.sort(v), jnp.linalg.solve(jnp.outer(v, v) + jnp.eye(5), v)),
    "gradient": lambda v, m, big, i: jax.grad(lambda w: jax.nn.relu(m @ w)[i].sum())(v),
    "bits": lambda v, m, big, i: (lax.bitcast_convert_type(v, jnp.int32) >> 3, lax.bitcast_convert_type(v, jnp.uint8)),
    "random": lambda v, m, big, i: jax.random.normal(jax.random.split(jax.random.key(i), 3)[i % 3], (2, 5)) + v,
    "while": lambda v, m, big, i: lax.while_loop(
        lambda c: c[0] < i, lambda c: (c[0] + 1, c[1] * v + big[c[0]]), (0, m)
    ),
    "shared count": lambda v, m, big, i: lax.fori_loop(0, i, lambda k, c: (c[1], c[2], c[2] + v), (jnp.ones(5),) * 3),
    "while on a table": lambda v, m, big, i: lax.fori_loop(0, i, lambda k, table: table.at[k].add(v), big),
    "cond": lambda v, m, big, i: [lax.cond(i > k, lambda: (m + v, 2 * big), lambda: (m, big)) for k in (-9, 1, 99)],
    "switch": lambda v, m, big, i: lax.switch(i, [jnp.sin, jnp.cos, jnp.exp], v),
    "scan": lambda v, m, big, i: lax.scan(lambda c, row: (c + row * i, c.sum()), v, big),
    "long axes": lambda v, m, big, i: (
        big.max(0),
        (big > 1).any(0),
        big.sum(),
        jnp.tanh(big[:13]).prod(0),
        big[:, 0] @ big,
        big.T @ big[:, 0],
        jnp.einsum("ij,ij", big, 2 * big),
        (big > 0).astype(jnp.int32).min((0, 1)),
    ),
    "writes to a table": lambda v, m, big, i: (
        big.at[9 * i].add(v),
        big.at[9 * i, i].max(1),
        big.at[:, i].mul(big[:, 0], mode="clip"),
        lax.dynamic_slice(big, (9 * i, i), (3, 2)),
        jnp.tile(big, (1, 60))[9 * i],
    ),
    "pairs": lambda v, m, big, i: (jnp.stack([v, 2 * v]), jnp.stack([m, -m], 2), *jnp.unstack(m, axis=1)),
    "constants": lambda v, m, big, i: (1.5, jnp.ones(40), v),
}


def batched(function, *args, **changes):
    traced = Tuned().trace(function, *args)
    layout = Tuned().layout(traced, "cpu")._replace(**changes)
    return [leaf.to(0).array for leaf in Tuned().batched(traced, layout, *args)]


LAYOUTS = {
    "chosen": {},
    "lanes": {"tables": frozenset()},
    "gpu": {"loops": False, "row_loops": False},
    "by rows": {"max_entries": 4},
}
INDEXING = ("reads", "other writes", "long axes", "writes to a table")


@pytest.mark.parametrize(
    ("name", "varies", "layout"),
    [
        *itertools.product(FUNCTIONS, ["vmti", "i", "vmt"], ["chosen"]),
        *itertools.product(INDEXING, ["vmti"], ["lanes", "gpu", "by rows"]),
    ],
)
def test_agrees_with_vmap(name, varies, layout):
    random = np.random.default_rng(0)
    values = [random.normal(size=(RUNS, *shape)).astype(np.float32) for shape in [(5,), (5, 3, 5), (40, 5)]]
    values.append(np.array([0, 4, -2, 7, 2], np.int32))
    own = [letter in varies for letter in "vmti"]
    plain = [jnp.asarray(x if mine else x[1]) for x, mine in zip(values, own, strict=True)]

    expected = jax.jit(jax.vmap(FUNCTIONS[name], [0 if mine else None for mine in own]))(*plain)
    arguments = [PerRun(x) if mine else x for x, mine in zip(plain, own, strict=True)]
    found = jax.jit(lambda *args: batched(FUNCTIONS[name], *args, **LAYOUTS[layout]))(*arguments)

    for mine, theirs in itertools.zip_longest(found, jax.tree.leaves(expected)):
        assert mine.dtype == theirs.dtype
        np.testing.assert_allclose(mine, theirs, rtol=1e-4, atol=1e-5)


def test_a_long_product_of_16_bit_floats_does_not_stall():
    ones = jnp.ones((RUNS, 4000), jnp.bfloat16)
    (found,) = jax.jit(lambda x: batched(lambda x: x @ x, x))(PerRun(ones))
    assert found.dtype == jnp.bfloat16 and found.tolist() == [4000] * RUNS


def test_the_engines_keys_give_the_numbers_that_jax_gives():
    def draws(seed):
        first, second = jax.random.split(keys.round_key(seed, 1, 7))
        many = jax.random.split(jax.random.fold_in(second, seed), (2, 3))
        bits = [jax.random.bits(first, (2, 3), kind) for kind in (jnp.uint8, jnp.uint32)]
        return *bits, jax.random.key_data(many), jax.vmap(jax.random.bits)(many[0])

    seeds = jnp.arange(RUNS)
    found = jax.jit(lambda seeds: batched(draws, seeds))(PerRun(seeds))
    for mine, theirs in zip(found, jax.jit(jax.vmap(draws))(seeds), strict=True):
        np.testing.assert_array_equal(mine, theirs, strict=True)


def test_the_inverse_error_function_is_accurate_from_the_centre_to_the_ends():
    x = np.hstack([np.geomspace(1e-30, 1, 500), 1 - np.geomspace(2**-24, 1, 500), 2]).astype(np.float32)
    (found,) = jax.jit(lambda x: batched(lax.erf_inv, x))(PerRun(np.stack([x, -x])))
    np.testing.assert_allclose(found, scipy.special.erfinv(np.stack([x, -x]).astype(float)), rtol=1e-5)


@pytest.mark.parametrize("generator", [keys.PHILOX, keys.THREEFRY])
def test_gamma_draws_are_those_that_jax_gives_and_leave_no_call_of_its_own_loop(generator):
    def draws(words, shapes):
        key = jax.random.wrap_key_data(words, impl=generator)
        return jax.random.loggamma(key, shapes), jax.vmap(jax.random.gamma)(jax.random.split(key), shapes)

    words = np.arange(2 * RUNS, dtype=np.uint32).reshape(RUNS, 2)
    shapes = np.geomspace(0.2, 1e4, 6 * RUNS, dtype=np.float32).reshape(2, 3, RUNS).transpose(2, 0, 1)
    ours = jax.jit(lambda *args: batched(draws, *args)).trace(PerRun(words), PerRun(shapes))
    assert "random_gamma" not in str(ours.jaxpr)
    found = ours.lower().compile()(PerRun(words), PerRun(shapes))
    for mine, theirs in zip(found, jax.jit(jax.vmap(draws))(words, shapes), strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-5, atol=1e-6)


def test_gamma_draws_from_rbg_keys_are_left_to_jax():
    def draw(shapes):
        return jax.random.gamma(jax.random.key(0, impl="rbg"), shapes)

    assert "random_gamma" in str(jax.make_jaxpr(lambda x: batched(draw, x))(PerRun(np.ones((RUNS, 2), np.float32))))


@pytest.mark.parametrize(
    ("env", "learner", "last", "first"),
    [
        (envs.Bernoulli(np.linspace(0, 1, 100)), learners.BetaThompson(), [(100,)], []),
        (envs.Tabular(np.full((100, 20), 0.5)), learners.PACBayes(), [(20,)], [(100,), (100, 2, 20)]),
        (envs.Linear(10, 20), learners.LinUCB(), [(10, 20, 20)], []),
        (envs.Linear(10, 64), learners.LinUCB(), [(10,)], [(10, 64, 64), (64, 64)]),
    ],
)
def test_the_runs_go_first_only_in_tables_and_large_matrices(env, learner, last, first):
    traced = Tuned().trace(rounds.first_round, as_arrays(prepared(learner, env, 100)), np.int32(1))
    layout = Tuned().layout(traced, "cpu")
    assert [layout.axis(shape) for shape in last + first] == [-1] * len(last) + [0] * len(first)


def test_a_branch_that_no_run_takes_is_not_run():
    calls = []

    def rarely(x):
        return lax.cond(x > 10, lambda: jax.debug.callback(calls.append, x), lambda: None), x

    run = jax.jit(lambda x: batched(rarely, PerRun(x)))
    jax.block_until_ready(run(jnp.arange(3)))
    assert not calls
    jax.block_until_ready(run(jnp.array([0, 11, 2])))
    jax.effects_barrier()
    assert calls
