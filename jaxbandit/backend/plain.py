"""The plain engine, which uses only JAX's public transformations. It also defines the interface of every engine."""

import functools
import math
import re
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.backend import constants, jaxprs
from jaxbandit.backend.layout import RUNS_FIRST, Layout
from jaxbandit.engine.retracing import uncached
from jaxbandit.engine.runs import BatchValue, PerRun, is_per_run
from jaxbandit.engine.setup import dtype_of
from jaxbandit.typing import ArrayLike, PyTree


class Executable(Protocol):
    """A function that an engine has compiled."""

    def __call__(self, *args: PyTree) -> PyTree: ...

    @property
    def out_info(self) -> PyTree:
        """The shapes of the result."""


class Traced(NamedTuple):
    """A traced function of one run, from the leaves of its arguments to the leaves of its result.

    Attributes:
        code: What the engine needs to run it. Each engine has its own form.
        result: Its result, with a `ShapeDtypeStruct` for each array.
        digest: A hash of every operation and constant, including those from helpers and global variables. It ignores
            comments and line numbers. Functions with equal digests compute the same thing. If anything is `opaque`, the
            digest is random, so that nothing is ever found under it.
        largest: The largest array that it computes.
        opaque: The names of the things that can change the result, and that a digest cannot cover.
        hidden: Those, and the operations for debugging. Their compiled form may hold code that has since changed.
        scope: The name under which it bypassed JAX's caches, if any. Its parts are traced under the same name,
            so they reuse its traces of helper functions, and no older ones.
    """

    code: Any
    result: PyTree
    digest: str
    largest: jax.ShapeDtypeStruct
    opaque: frozenset[str]
    hidden: frozenset[str]
    scope: str | None = None

    @classmethod
    def of(cls, code: Any, result: PyTree, largest: jax.ShapeDtypeStruct, summary: jaxprs.Summary) -> "Traced":
        """A trace whose jaxpr has this `summary`."""
        digest = uuid.uuid4().hex if summary.opaque else summary.digest
        return cls(code, result, digest, largest, summary.opaque, summary.opaque | summary.debugging)


def shape_of(leaf: BatchValue | ArrayLike) -> jax.ShapeDtypeStruct:
    """The shape and type of one run's value."""
    return jax.ShapeDtypeStruct(getattr(leaf, "shape", ()), getattr(leaf, "dtype", None) or dtype_of(leaf))


def flattened(
    function: Callable[..., PyTree], args: Sequence[PyTree]
) -> tuple[Callable[..., PyTree], list[BatchValue]]:
    """Return a version of `function` that takes the leaves of its arguments, and the leaves of `args`."""
    leaves, structure = jax.tree.flatten(tuple(args), is_leaf=is_per_run)
    return (lambda *leaves: function(*structure.unflatten(leaves))), leaves


class _Code(NamedTuple):
    function: Callable[..., list[Array]]
    branches: bool


class Plain:
    """Puts the runs in the first axis, and uses `jax.vmap` and `jax.jit`."""

    name = "plain"

    def layout(self, traced: Traced, platform: str) -> Layout:
        """The layout for a batch of `traced`, or of any part of it."""
        return RUNS_FIRST

    def trace(self, function: Callable[..., PyTree], *args: PyTree) -> Traced:
        """Trace `function` for one run with arguments like `args`, without reusing a cached trace."""
        flat, leaves = flattened(function, args)
        staged = jax.jit(functools.partial(uncached, flat), keep_unused=True).trace(*map(shape_of, leaves))
        lowered = staged.lower()
        text = lowered.as_text()
        code = _Code(
            lambda *leaves: jax.tree.leaves(uncached(flat, *leaves)), bool(re.search(r"stablehlo\.(while|case)", text))
        )
        shapes = [tuple(map(int, sizes.split("x"))) for sizes in set(re.findall(r"tensor<([\dx]*\d)x[a-z]", text))]
        largest = jax.ShapeDtypeStruct(max(shapes, key=math.prod, default=()), jnp.float32)
        result = jax.tree.map(shape_of, lowered.out_info)
        try:  # the text is not enough for a digest: it can leave out large constants, and the rules for `vmap`
            summary = jaxprs.summary(staged.jaxpr)
        except Exception:  # this engine must still work after a change in JAX's internals
            summary = jaxprs.unreadable(f"JAX {jax.__version__}")
        return Traced.of(code, result, largest, summary)

    def stage(self, whole: Traced, function: Callable[..., PyTree], *args: PyTree) -> Traced:
        """Like `trace`, for a function that is part of `whole`. The result is only good for running."""
        return self.trace(function, *args)

    def call(self, traced: Traced, *leaves: Array) -> list[Array]:
        """Evaluate `traced` for one run."""
        return traced.code.function(*leaves)

    def batched(self, traced: Traced, layout: Layout, *leaves: BatchValue) -> list[PerRun]:
        """Evaluate `traced` for every run. At least one of `leaves` must be `PerRun`."""

        def one(own: list[Array | None]) -> list[Array]:
            return self.call(traced, *(leaf if mine is None else mine for leaf, mine in zip(leaves, own, strict=True)))

        # `vmap` would evaluate every branch for every run, and a loop in a branch that is not taken might never end.
        each = functools.partial(lax.map, one) if traced.code.branches else jax.vmap(one)
        return list(map(PerRun, each([leaf.to(0).array if is_per_run(leaf) else None for leaf in leaves])))

    def compile(
        self,
        function: Callable[..., PyTree],
        args: tuple[PyTree, ...],
        device: jax.Device,
        donate: tuple[int, ...] = (),
        quick: bool = False,
    ) -> Executable:
        """Compile `function` for arguments like `args`. Use `quick` for code that will run only briefly."""
        return constants.lowered(jax.jit(lambda *args: function(*args), donate_argnums=donate).trace(*args)).compile()

    def load_or_compile(
        self, identity: str, device: jax.Device, make: Callable[[], Sequence[Executable]], trial: Callable[..., PyTree]
    ) -> Sequence[Executable]:
        """Return the functions that `make` compiles. An engine may cache them on disk, under `identity`."""
        return make()


class _Uncompiled:
    out_info = None

    def __init__(self, function: Callable[..., PyTree]) -> None:
        self._function = function

    def __call__(self, *args: PyTree) -> PyTree:
        with jax.disable_jit():  # an `Agent` may outlive the caller's own `with` block
            return self._function(*jax.tree.map(jnp.asarray, args))


class Eager(Plain):
    """The engine for `jax_disable_jit`. It runs one operation of one run at a time, so user code sees real values."""

    name = "eager"

    def trace(self, function: Callable[..., PyTree], *args: PyTree) -> Traced:
        """Call `function` once, on the first run of `args`. The result has real values, which the next call needs."""
        flat, leaves = flattened(function, args)
        result = flat(*(jnp.asarray(leaf.to(0).array[0] if is_per_run(leaf) else leaf) for leaf in leaves))
        return self.stage(None, function, *args)._replace(result=jax.tree.map(jnp.asarray, result))

    def stage(self, whole: Traced | None, function: Callable[..., PyTree], *args: PyTree) -> Traced:
        flat, _ = flattened(function, args)
        code = _Code(lambda *leaves: list(map(jnp.asarray, jax.tree.leaves(flat(*map(jnp.asarray, leaves))))), True)
        return Traced.of(code, None, shape_of(0), jaxprs.unreadable("jax_disable_jit"))

    def compile(
        self,
        function: Callable[..., PyTree],
        args: tuple[PyTree, ...],
        device: jax.Device,
        donate: tuple[int, ...] = (),
        quick: bool = False,
    ) -> Executable:
        return _Uncompiled(function)
