"""The tuned engine, which reads and replays jaxprs."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import Array
from jax.extend.core import jaxpr_as_fun

from jaxbandit.backend import compiler, disk, jaxprs, lanes, probing
from jaxbandit.backend.layout import Layout, layout_of
from jaxbandit.backend.plain import Executable, Plain, Traced, flattened, shape_of
from jaxbandit.core import fusion
from jaxbandit.engine.retracing import new_name
from jaxbandit.engine.runs import BatchValue, PerRun
from jaxbandit.typing import PyTree


@functools.lru_cache(1024)
def _layouts(digest: str) -> dict[bool, Layout]:
    """The cached layouts of a trace, by whether they are for a CPU. Every call of `simulate` needs one."""
    return {}


def _trace(function: Callable[..., PyTree], args: Sequence[PyTree], scope: str | None) -> Traced:
    flat, leaves = flattened(function, args)
    with fusion.scope(scope):
        closed, result = jax.make_jaxpr(flat, return_shape=True)(*map(shape_of, leaves))
    summary = jaxprs.summary(closed)
    return Traced.of(closed, result, shape_of(summary.largest[1] or 0), summary)._replace(scope=scope)


class Tuned(Plain):
    """Puts the runs last in small arrays, and uses XLA's fastest options."""

    name = "tuned"

    def layout(self, traced: Traced, platform: str) -> Layout:
        on_cpu, known = platform == "cpu", _layouts(traced.digest)
        if on_cpu not in known:
            known[on_cpu] = layout_of(traced.code, on_cpu, on_cpu and compiler.may_inline(traced.code))
        return known[on_cpu]

    def trace(self, function: Callable[..., PyTree], *args: PyTree) -> Traced:
        # Bypassing JAX's caches takes many times as long, and built-in code never changes.
        return _trace(function, args, new_name() if fusion.has_users_code(jax.tree.structure(args)) else None)

    def stage(self, whole: Traced, function: Callable[..., PyTree], *args: PyTree) -> Traced:
        return _trace(function, args, whole.scope)

    def call(self, traced: Traced, *leaves: Array) -> list[Array]:
        return jaxpr_as_fun(traced.code)(*leaves)

    def batched(self, traced: Traced, layout: Layout, *leaves: BatchValue) -> list[PerRun]:
        return lanes.batched(traced.code, leaves, layout)

    def compile(
        self,
        function: Callable[..., PyTree],
        args: tuple[PyTree, ...],
        device: jax.Device,
        donate: tuple[int, ...] = (),
        quick: bool = False,
    ) -> Executable:
        return compiler.compiled(function, args, device, donate, quick)

    def load_or_compile(
        self, identity: str, device: jax.Device, make: Callable[[], Sequence[Any]], trial: Callable[..., PyTree]
    ) -> Sequence[Executable]:
        return disk.load_or_compile(identity, device, make, trial)

    def probe(self) -> None:
        """Raise if this version of JAX lacks something that the engine needs. This compiles nothing."""
        probing.check(self)
