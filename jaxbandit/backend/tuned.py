"""The tuned engine, which reads and replays jaxprs."""

import functools
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any

import jax
from jax import Array
from jax.extend.core import jaxpr_as_fun
from jax.tree_util import PyTreeDef

from jaxbandit.backend import compiler, disk, jaxprs, lanes, probing
from jaxbandit.backend.layout import Layout, layout_of
from jaxbandit.backend.plain import Executable, Plain, Traced, flattened, shape_of
from jaxbandit.engine.mistakes import code_in, is_library
from jaxbandit.engine.retracing import new_name
from jaxbandit.engine.runs import BatchValue, PerRun
from jaxbandit.typing import PyTree

_Calls = frozenset[tuple[CodeType, int]]  # how often each of the user's functions was called


@functools.lru_cache(1024)
def _safe_traces(structure: PyTreeDef) -> set[tuple[str, _Calls]] | None:
    """The digests and calls of the traces that JAX's caches cannot make stale, for arguments of this structure.

    Such a trace runs all of the user's code. None means that every trace is safe, because the arguments hold no class
    or function of the user's.
    """
    own = any(not (isinstance(part, type) and is_library(part.__module__)) for part in code_in(structure))
    return set() if own else None


@functools.lru_cache(1024)
def _layouts(digest: str) -> dict[bool, Layout]:
    """The cached layouts of a trace, by whether they are for a CPU. Every call of `simulate` needs one."""
    return {}


def _trace(function: Callable[..., PyTree], args: Sequence[PyTree], uncached: bool) -> Traced:
    flat, leaves = flattened(function, args)
    axes = [(new_name(), 1)] if uncached else None
    closed, result = jax.make_jaxpr(flat, axis_env=axes, return_shape=True)(*map(shape_of, leaves))
    summary = jaxprs.summary(closed)
    return Traced.of(closed, result, shape_of(summary.largest[1] or 0), summary)._replace(cached=uncached)


def _users_calls(function: Callable[..., PyTree], args: Sequence[PyTree], uncached: bool) -> tuple[Traced, _Calls]:
    """Trace `function`, and count how often that calls each of the user's functions."""
    calls: defaultdict[str | None, list[CodeType]] = defaultdict(list)

    def note(frame: FrameType, event: str, value: object) -> None:
        if event == "call":
            calls[frame.f_globals.get("__name__")].append(frame.f_code)

    sys.setprofile(note)
    try:
        traced = _trace(function, args, uncached)
    finally:
        sys.setprofile(None)
    users = [module for module in calls if not (is_library(module) or str(module).startswith("namedtuple_"))]
    return traced, frozenset(Counter(code for module in users for code in calls[module]).items())


class Tuned(Plain):
    """Puts the runs last in small arrays, and uses XLA's fastest options."""

    name = "tuned"

    def layout(self, traced: Traced, platform: str) -> Layout:
        on_cpu, known = platform == "cpu", _layouts(traced.digest)
        if on_cpu not in known:
            known[on_cpu] = layout_of(traced.code, on_cpu, on_cpu and compiler.may_inline(traced.code))
        return known[on_cpu]

    def trace(self, function: Callable[..., PyTree], *args: PyTree) -> Traced:
        # A trace that bypasses JAX's caches takes many times as long. Skip it when we know that they hide nothing.
        safe = _safe_traces(jax.tree.structure(args))
        if safe is None:
            return _trace(function, args, uncached=False)
        if sys.getprofile() is not None:  # a profiler is using the hook that counts the calls
            return _trace(function, args, uncached=True)
        if safe:
            traced, calls = _users_calls(function, args, uncached=False)
            if (traced.digest, calls) in safe:
                return traced
        traced, calls = _users_calls(function, args, uncached=True)
        # The first normal trace fills the caches. The second shows whether they then skip any of the user's code.
        if traced.opaque or (calls and any(_users_calls(function, args, uncached=False)[1] != calls for _ in range(2))):
            return traced
        safe.add((traced.digest, calls))
        return traced._replace(cached=False)

    def stage(self, whole: Traced, function: Callable[..., PyTree], *args: PyTree) -> Traced:
        return _trace(function, args, uncached=whole.cached)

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
