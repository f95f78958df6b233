"""The start-up check of the tuned engine. It uses each of JAX's internals that the engine needs."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.backend import compiler, randomness
from jaxbandit.backend.plain import Plain, shape_of
from jaxbandit.engine import keys
from jaxbandit.engine.rounds import ROUND
from jaxbandit.engine.runs import PerRun

_RUNS, _LONG, _TABLE = 2, 13, (40, 1)


@jax.named_scope(ROUND)
def _sample(x: Array, table: Array, index: Array, words: Array) -> list[Array]:
    """One operation for each rule of the engine."""
    same = jax.custom_vjp(lambda x: x)
    same.defvjp(lambda x: (x, None), lambda _, slope: (slope,))
    key = jax.random.wrap_key_data(words, impl=keys.PHILOX)
    first = lax.dynamic_index_in_dim(x, index, keepdims=False, allow_negative_indices=False)
    return [
        jax.random.bits(key, (), jnp.uint32),
        lax.cond(index > 0, lambda: lax.while_loop(lambda x: x < 1, lax.exp, first), lambda: first),
        lax.scan(lambda x, _: (-x, None), first, length=1)[0],
        jax.checkpoint(same)(jax.nn.relu(first)),
        *jnp.unstack(jnp.stack([first, first])),
        lax.transpose(lax.reshape(x, (1, _LONG)), (1, 0)),
        lax.reduce_sum(x, (0,)),
        lax.dot(x, x),
        x.at[index].set(first),
        lax.dynamic_index_in_dim(table, index, allow_negative_indices=False),
        lax.select(index > 0, table.at[index].set(first[None]), table),
        jax.random.fold_in(key, index),
        jax.random.split(key, 1),
        lax.optimization_barrier(first),
    ]


def _expect(holds: bool, what: str) -> None:
    if not holds:
        raise RuntimeError(what)


def check(engine: Plain) -> None:
    """Raise if `engine` cannot trace, summarise and batch the sample. This compiles nothing."""
    types = ((_LONG,), jnp.float32), (_TABLE, jnp.float32), ((), jnp.int32), ((2,), jnp.uint32)
    one = [jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in types]
    batch = [PerRun(jax.ShapeDtypeStruct((_RUNS, *shape), dtype)) for shape, dtype in types]
    traced = engine.trace(_sample, *one)
    layout = engine.layout(traced, "cpu")._replace(row_loops=True)
    _expect(layout.tables == {_TABLE} and layout.largest == _LONG, "it cannot find the operations of a round")
    alone = jax.eval_shape(lambda: engine.call(traced, *(jnp.zeros(x.shape, x.dtype) for x in one)))
    together = jax.eval_shape(lambda *args: engine.batched(traced, layout, *args), *batch)
    _expect(list(map(shape_of, together)) == list(map(shape_of, alone)), "a batch has the wrong shapes")
    jax.eval_shape(lambda: compiler.as_one_function(jnp.zeros(())))
    _expect(randomness.can_draw_gammas(), "its gamma sampler has other arguments")
    _check_retracing(engine)


def _check_retracing(engine: Plain) -> None:
    """An edit to a user's `jax.jit` helper is noticed only if the engine can bypass JAX's caches."""
    calls: list[None] = []
    helper = jax.jit(lambda: calls.append(None))
    for _ in range(2):
        engine.trace(lambda own: own(), jax.tree_util.Partial(helper))
    _expect(len(calls) == 2, "it cannot bypass JAX's caches")
