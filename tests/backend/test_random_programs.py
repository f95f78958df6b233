"""Small random programs, built from JAX's families of operations, give the same on the tuned and the plain engine.

Floats stay small multiples of 1/4, on which arithmetic is exact. The two engines must then agree to the bit,
and a branch or an index that follows from a float cannot go two ways.

A change to any one option or constant of such a program changes its digest.
"""

import functools
import itertools
import os
import random
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxbandit.backend.plain import Plain
from jaxbandit.backend.tuned import Tuned
from jaxbandit.engine.runs import PerRun

PROGRAMS = int(os.environ.get("JAXBANDIT_RANDOM_PROGRAMS", 12))
RUNS = 4  # equal to an axis of some arrays, so that a mixed-up axis gives wrong values and not only an error
SHAPES = [(4,), (3, 4), (4, 4), (2, 1, 4), (40,), (35, 4)]
INDEX_TYPES = [jnp.int8, jnp.uint8, jnp.int16, jnp.uint16, jnp.int32, jnp.uint32, jnp.int64, jnp.uint64]
BOTH = False, True


def tame(x):
    return jnp.clip(jnp.round(4 * x.astype(float)) / 4, -4, 4)


def like(y, x):
    return jnp.resize(y, x.shape)


def index(rng, y):
    """Of any integer type; in range, negative, or so large that a narrower type would wrap it back into range."""
    kind = jax.dtypes.canonicalize_dtype(rng.choice(INDEX_TYPES))
    small = (2 * y.ravel()[0]).astype(jnp.int32).astype(kind)
    return jnp.where(y.ravel()[-1] > 1, small | (kind.type(1) << kind.type(8 * kind.itemsize - 2)), small)


def elementwise(rng, x, y, inner):
    unary = rng.choice([jnp.negative, jnp.abs, jnp.floor, jnp.sign, jnp.square, jax.nn.relu, lax.stop_gradient])
    binary = rng.choice([jnp.add, jnp.multiply, jnp.maximum, jnp.less, jnp.copysign, jnp.subtract])
    return binary(unary(x), rng.choice([like(y, x), y.ravel()[0], jnp.resize(y, x.shape[-1])]))


def integers(rng, x, y, inner):
    kind = rng.choice([jnp.int8, jnp.uint8, jnp.int32, jnp.uint32])
    a, b = (jnp.abs(4 * z).astype(kind) for z in (x, like(y, x)))
    return rng.choice([jnp.bitwise_xor, jnp.right_shift, jnp.remainder, jnp.floor_divide])(a, b % 5 + 1) % 5


def bitcast(rng, x, y, inner):
    raw = lax.bitcast_convert_type(x, rng.choice([jnp.uint8, jnp.int16, jnp.int32]))
    return rng.choice([lambda: lax.bitcast_convert_type(raw, x.dtype), lambda: raw % 3])()


def reduction(rng, x, y, inner):
    function = rng.choice([jnp.sum, jnp.max, jnp.min, jnp.argmax, jnp.argmin, jnp.any, jnp.cumsum, lax.cummax])
    return function(x + (x == 0), rng.choice(range(x.ndim)))  # with no zeros, whose sign may be either


def reshaping(rng, x, y, inner):
    return rng.choice(
        [
            lambda: x.T,
            lambda: x[::-1],
            lambda: x.reshape(-1, 1),
            lambda: jnp.stack([x, like(y, x)], -1),
            lambda: jnp.concatenate([x, like(y, x)]),
            lambda: jnp.pad(x, 1),
            lambda: jnp.roll(x, 1, -1),
            lambda: jnp.sort(x + 8) - 8,
            lambda: lax.top_k(x + 8, 1)[0] - 8,
            lambda: jnp.tile(x, 2),
        ]
    )()


def read(rng, x, y, inner):
    i, j = index(rng, y), index(rng, x)
    return rng.choice(
        [
            lambda: x[i],
            lambda: x[..., i],
            lambda: jnp.signbit(x[i]),
            lambda: (x > 0)[i],
            lambda: x.at[i].get(mode="fill", fill_value=3),
            lambda: x[jnp.stack([i, i // 2])],
            lambda: lax.dynamic_index_in_dim(x, i, x.ndim - 1),
            lambda: lax.dynamic_slice_in_dim(x, j, min(2, len(x)), allow_negative_indices=False),
            lambda: lax.dynamic_slice_in_dim(x, j, 1, allow_negative_indices=False),
        ]
    )()


def write(rng, x, y, inner):
    i, value = index(rng, y), y.ravel()[-1]
    place = rng.choice([i, (..., i), (i,) * x.ndim, jnp.stack([i, i])])
    method = rng.choice(["set", "add", "subtract", "min", "max"])
    return rng.choice(
        [
            lambda: getattr(x.at[place], method)(value + 8 * (value == 0), mode="drop"),
            lambda: getattr(x.at[place], method)(value + 8 * (value == 0), mode="clip"),
            lambda: lax.dynamic_update_index_in_dim(x, x[0] + value, i, 0),
        ]
    )()


def product(rng, x, y, inner):
    other = jnp.resize(y, (x.shape[-1], 3))
    found = rng.choice([lambda: x @ other, lambda: x @ other[:, 0], lambda: (x > 0) @ (other > 0)])()
    return found + 0.25  # a sum of zeros may have either sign


def draws(rng, x, y, inner):
    key = jax.random.key(y.ravel()[0].astype(jnp.int32), impl=rng.choice(["threefry2x32", "philox4x32"]))
    return jax.random.bits(jax.random.split(key, 3)[index(rng, x)], x.shape, jnp.uint32) % 5


def branch(rng, x, y, inner):
    first, second, third = (lambda x, f=f: like(f(x, y), x) for f in (inner(), inner(), inner()))
    if rng.choice(BOTH):
        return lax.cond(y.ravel()[0] > 0, first, second, x)
    return lax.switch(y.ravel()[0].astype(jnp.int32), [first, second, third], x)


def loop(rng, x, y, inner):
    body, step = inner(), y.ravel()[0]

    def until_full():  # it ends only where `step` is positive
        return lax.while_loop(lambda c: c[0] < 1, lambda c: (c[0] + step, like(body(c[1], y), x)), (0 * step, x))[1]

    return rng.choice(
        [
            lambda: lax.cond(step > 0, until_full, lambda: x),
            lambda: lax.cond(step <= 0, lambda: x, until_full),
            lambda: lax.fori_loop(0, step.astype(jnp.int32), lambda k, c: like(body(c, y), x), x),
            lambda: lax.fori_loop(0, 2, lambda k, c: lax.cond(step > 0, until_full, lambda: -c), x),
        ]
    )()


def scan(rng, x, y, inner):
    body = inner()
    rows = jnp.resize(y, (3, 4))
    last, seen = lax.scan(lambda c, row: (like(body(c, row), x), c.ravel()[:2]), x, rows, reverse=rng.choice(BOTH))
    return last + like(seen, x)


def call(rng, x, y, inner):
    body = inner()
    with_rule = jax.custom_vjp(body)
    with_rule.defvjp(lambda x, y: (body(x, y), None), lambda rest, slope: (None, None))
    return rng.choice([jax.jit(body), jax.checkpoint(body), with_rule])(x, y)


def gradient(rng, x, y, inner):
    i = index(rng, y)
    return jax.grad(lambda x: (jax.nn.relu(x * like(y, x))[i] * x[0]).sum())(x) + 0.25


def table(size, value):
    """Zeros, except in the middle, which a printed array leaves out."""
    return np.where(np.arange(size) == size // 2, value, 0).astype(np.float32)


def lookup(x, numbers):
    return jnp.take(numbers, x.astype(jnp.int32) + len(numbers) // 2)


def slope(x, factor, forward):
    """A gradient that depends only on a rule."""
    if forward:
        same = jax.custom_jvp(lambda x: x)
        same.defjvp(lambda x, change: (x[0], factor * change[0]))
    else:
        same = jax.custom_vjp(lambda x: x)
        same.defvjp(lambda x: (x, None), lambda rest, change: (factor * change,))
    return jax.grad(lambda x: same(x).sum())(x)


def bits(x, impl="threefry2x32", seed=0, partitionable=True):
    with jax.threefry_partitionable(partitionable):
        return x + jax.random.bits(jax.random.key(seed, impl=impl), x.shape, jnp.uint32) % 5


# Each is a function of a vector and a setting, and two values of the setting that give different results.
SETTINGS = {
    "side": (lambda x, v: jnp.searchsorted(jnp.arange(3.0), x, side=v), "left", "right"),
    "right": (lambda x, v: jnp.digitize(x, jnp.arange(3.0), right=v), *BOTH),
    "fill of nonzero": (lambda x, v: jnp.nonzero(x, size=5, fill_value=v)[0], 1, 2),
    "fill of gather": (lambda x, v: x.at[jnp.array([0, 999])].get(mode="fill", fill_value=v), 1.0, 2.0),
    "mode": (lambda x, v: x.at[999].set(3, mode=v), "drop", "clip"),
    "descending": (lambda x, v: jnp.sort(x + 8, descending=v) - 8, *BOTH),
    "rounding": (lambda x, v: lax.round(x, lax.RoundingMethod(v)), 0, 1),
    "power": (lambda x, v: x**v, 2, 3),
    "function of reduce": (
        lambda x, v: lax.reduce(x + 8, x.dtype.type(8), lambda a, b: v(a, b), (0,)) - 8,
        lax.min,
        lax.max,
    ),
    "function of apply": (lambda x, v: x.at[0].apply(functools.partial(jnp.add, v)), 1, 2),
    "solver": (lambda x, v: lax.custom_root(lambda z: z - x, x, lambda f, z: z + v, lambda g, z: z), 1, 2),
    "jvp": (functools.partial(slope, forward=True), 1, 2),
    "vjp": (functools.partial(slope, forward=False), 1, 2),
    "generator": (bits, "threefry2x32", "philox4x32"),
    "seed": (lambda x, v: bits(x, seed=v), 0, 1),
    "partitionable": (lambda x, v: bits(x, partitionable=v), *BOTH),
    "constant key": (lambda x, v: x + jax.random.bits(v, x.shape, jnp.uint32) % 5, *map(jax.random.key, (0, 1))),
    "last bit": (lambda x, v: x < v, np.float32(1), np.nextafter(np.float32(1), np.float32(2))),
    "sign of zero": (lambda x, v: jnp.copysign(x, v), 0.0, -0.0),
    "small constant": (lookup, table(3, 1), table(3, 2)),
    "large constant": (lookup, table(5000, 1), table(5000, 2)),
    "large JAX array": (lookup, jnp.asarray(table(5000, 1)), jnp.asarray(table(5000, 2))),
    "large constant in a helper": (lambda x, v: jax.jit(lambda x: lookup(x, v))(x), table(5000, 1), table(5000, 2)),
}


def setting(rng, x, y, inner):
    function, *values = SETTINGS[rng.choice(list(SETTINGS))]
    return function(x.ravel(), rng.choice(values))


LEAVES = [elementwise, integers, bitcast, reduction, reshaping, read, read, write, write, product, draws, gradient]
LEAVES += [setting]
NESTING = [branch, loop, scan, call]


class Choices(random.Random):
    """The options of one operation. `edit` says, for the name of each choice, whether to take the next option."""

    def __init__(self, seed, edit):
        super().__init__(seed)
        self.names, self.edit = ((seed, count) for count in itertools.count()), edit

    def choice(self, options):
        return options[(self.randrange(len(options)) + self.edit(next(self.names))) % len(options)]


def operation(seed, family, depth=0, edit=lambda name: False):
    """A function of two arrays. It draws from its own seed each time, so every trace of it is the same."""

    def apply(x, y):
        rng = Choices(seed, edit)

        def inner():
            return operation(rng.random(), rng.choice(LEAVES + NESTING * 2 * (depth == 0)), depth + 1, edit)

        return jnp.atleast_1d(tame(family(rng, x, y, inner)))

    return apply


def program(seed):
    rng = random.Random(seed)
    families = [*rng.sample(LEAVES, 6), NESTING[seed % len(NESTING)]]
    rng.shuffle(families)
    steps = [(operation(rng.random(), f), rng.randrange(3 + n), rng.randrange(3 + n)) for n, f in enumerate(families)]

    def run(*values):
        for function, first, second in steps:
            values = (*values, function(values[first], values[second]))
        return values[3:]

    numbers = np.random.default_rng(seed)
    args = [tame(jnp.asarray(numbers.normal(0, 1.5, (RUNS, *rng.choice(SHAPES))))) for _ in range(3)]
    return run, [PerRun(x) if n == 0 or rng.random() < 0.6 else x[0] for n, x in enumerate(args)]


def on(engine, function, args):
    traced = engine.trace(function, *args)
    layout = engine.layout(traced, jax.default_backend())
    run = engine.compile(lambda args: engine.batched(traced, layout, *args), (args,), jax.devices()[0])
    return [np.asarray(leaf.to(0).array) for leaf in run(args)]


def assert_agree(function, args):
    for mine, theirs in zip(on(Tuned(), function, args), on(Plain(), function, args), strict=True):
        np.testing.assert_array_equal(mine, theirs, strict=True)


def test_every_type_of_index_at_its_extremes():
    def use(x, *indices):
        read = [lax.dynamic_slice_in_dim(x, i, 1, allow_negative_indices=False) for i in indices]
        return (
            jnp.signbit(jnp.stack(read)),
            read,
            [(x[i], x.at[i].set(9), x.at[i].add(1, mode="clip")) for i in indices],
        )

    with jax.enable_x64():
        limits = [np.iinfo(kind) for kind in INDEX_TYPES]
        indices = [np.array([0, 2, x.max, x.min, x.max // 2 + 2, x.min + 1], x.dtype) for x in limits]
        assert_agree(use, [PerRun(jnp.asarray(x)) for x in (np.tile([-0.0, 1, 2, 3], (6, 1)), *indices)])


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_the_engines_agree(seed):
    with jax.enable_x64(seed % 3 == 2):
        assert_agree(*program(seed))


ENGINES = pytest.mark.parametrize("engine", [Tuned(), Plain()], ids=lambda engine: engine.name)
ARGS = np.arange(-4.0, 8, dtype=np.float32).reshape(3, 4) / 4, np.ones(4, np.float32)
REPEATS = range(max(PROGRAMS // 12, 1))


def digest(engine, function):
    traced = engine.trace(function, *ARGS)
    assert not traced.hidden  # its digest would be random
    return traced.digest


def without_addresses(text):
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


@ENGINES
@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("seed", REPEATS)
def test_each_setting_changes_the_digest_at_any_depth(engine, name, seed):
    function, first, second = SETTINGS[name]

    def nested(value):
        def innermost(x, y):
            return tame(function(x.ravel(), value))

        def around(body, family):
            return lambda x, y: tame(family(random.Random(f"{name} {seed}"), x, y, lambda: body))

        return functools.reduce(around, random.Random(f"{name} {seed}").sample(NESTING, seed % 2 + 1), innermost)

    assert digest(engine, nested(first)) == digest(engine, nested(first)) != digest(engine, nested(second))


@ENGINES
@pytest.mark.parametrize("family", dict.fromkeys(LEAVES + NESTING))
@pytest.mark.parametrize("seed", REPEATS)
def test_each_choice_changes_the_digest(engine, family, seed):
    def with_edit(edit):
        function = operation(f"{family.__name__} {seed}", family, 1, edit)
        return digest(engine, function), str(jax.make_jaxpr(function)(*ARGS))

    names = {}
    original, text = with_edit(lambda name: names.setdefault(name, False))
    edited = [with_edit(name.__eq__) for name in names]
    # Two options can be the same program, as int32 and int64 are without x64.
    changed = [found for found, other in edited if without_addresses(other) != without_addresses(text)]
    assert changed and original not in changed
