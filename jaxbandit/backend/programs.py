"""Compiled programs, cached by the digest of their trace.

Every call traces its code again. This detects an edit, wherever it was made.
"""

import collections
import dataclasses
import functools
import math
import threading
import uuid
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Generic, TypeVar

import jax
import numpy as np
from jax import Array

from jaxbandit.backend import devices, versions
from jaxbandit.backend.engines import Context
from jaxbandit.backend.layout import Layout
from jaxbandit.backend.plain import Executable, Traced
from jaxbandit.engine import loop, memory, rounds
from jaxbandit.engine.contract import TOTALS
from jaxbandit.engine.frozen_draws import frozen_draws
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.runs import BatchValue, count, is_per_run
from jaxbandit.engine.setup import Setup
from jaxbandit.protocols import Named
from jaxbandit.support.digests import digest
from jaxbandit.typing import PyTree

T = TypeVar("T")

_CACHE_SIZE = 256
# One call of the loop records at most this many rounds, and fewer if they would take more bytes per run.
_MAX_RECORDS, _RECORD_BYTES = 256, 2**14
_NOISE_BYTES = 2**12

_cache: collections.OrderedDict[Hashable, tuple[threading.Lock, list[Any]]] = collections.OrderedDict()
_cache_lock = threading.Lock()


def _cached(key: Hashable, args: PyTree, make: Callable[[], T]) -> T:
    """Call `make` once for this `key` and these shapes of `args`, even if several threads ask at the same time."""
    leaves, structure = jax.tree.flatten(args)
    key = key, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    with _cache_lock:
        lock, made = _cache.setdefault(key, (threading.Lock(), []))
        _cache.move_to_end(key)
        if len(_cache) > _CACHE_SIZE:
            _cache.popitem(last=False)
    with lock:
        if not made:
            made.append(make())
        return made[0]


def _cache_key(traced: Traced) -> str:
    """The digest of the trace, or a unique key if its compiled form may hold code that the digest does not cover."""
    return uuid.uuid4().hex if traced.hidden else traced.digest


def _identity(context: Context, key: Hashable, args: PyTree) -> str:
    """What a program is kept under on disk: the software, its `key` in memory, and the shapes of `args`."""
    return repr([versions.software(context), key, jax.tree.map(lambda leaf: f"{leaf.dtype}{leaf.shape}", args)])


@dataclasses.dataclass
class Loop:
    """A compiled loop and its measured speed.

    Attributes:
        start: The compiled `loop.start`.
        advance: The compiled `loop.advance`.
        rate: The rounds per second in the last chunk.
        quickest: The seconds of the quickest call of `advance` so far, which bounds the fixed cost of a call.
    """

    start: Executable
    advance: Executable
    rate: float = 0.0
    quickest: float = math.inf


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    """The trace of the first round of a `setup`. It is compiled into one loop per batch width and device."""

    context: Context
    setup: Setup
    traced: Traced

    @classmethod
    def of(cls, setup: Setup, context: Context | None = None) -> "Program":
        """Trace one run of `setup`. This raises if any component returns something invalid."""
        context = context or Context.current()
        with context.applied(), user_errors(), frozen_draws(setup):
            return cls(context, setup, context.engine.trace(rounds.first_round, setup, np.int32(1)))

    @property
    def sample(self) -> rounds.Sample:
        """The shapes of everything that one run produces."""
        return self.traced.result

    @property
    def state(self) -> rounds.RunState:
        """The shapes of one run's state."""
        return self.sample.state

    @property
    def measurements(self) -> Mapping[str, Named]:
        """The shapes and dimensions of the metrics and diagnostics, by name."""
        return self.sample.measurements

    @functools.cached_property
    def digest(self) -> str:
        """A hash of everything that a run computes and records. It does not cover the values of the settings."""
        names = repr([(name, value.dims) for name, value in self.measurements.items()])
        return digest(self.traced.digest, names)

    @functools.cached_property
    def max_records(self) -> int:
        """The largest number of rounds that one call of the loop records."""
        return max(2, min(_MAX_RECORDS, _RECORD_BYTES // max(memory.size_of(self.measurements), 1)))

    @functools.cached_property
    def draws(self) -> int:
        """The number of rounds whose noise is drawn at once: as many as fit in the processor's cache."""
        fitting = _NOISE_BYTES // max(memory.size_of(self.sample.noise), 1)
        return min(loop.BLOCK, 1 << max(fitting.bit_length() - 1, 0))

    @functools.cached_property
    def working_bytes(self) -> tuple[int, int]:
        """For one run, the bytes that a round reads in full, and the bytes of the arrays that have the runs last."""
        layout = self.context.engine.layout(self.traced, "cpu")
        read = [leaf for leaf in jax.tree.leaves((self.state, self.sample.noise)) if leaf.shape not in layout.tables]
        made = layout.largest * self.sample.outcome.regret.dtype.itemsize
        in_lanes = [[x for x in arrays if layout.axis(x.shape)] for arrays in (read, [self.traced.largest])]
        return max(memory.size_of(read), made), max(map(memory.size_of, in_lanes))

    @functools.cached_property
    def state_bytes(self) -> int:
        """The size of what one run keeps while it plays."""
        record = memory.size_of(self.measurements) + 2 * len(TOTALS) * memory.size_of(self.sample.outcome.regret)
        return memory.size_of(self.state) + self.draws * memory.size_of(self.sample.noise) + self.max_records * record

    @functools.cached_property
    def peak_bytes(self) -> int:
        """An estimate of the most that one run needs at once."""
        return 2 * self.state_bytes + memory.size_of(self.traced.largest)

    def check_memory(self, owners: Mapping[str, object]) -> None:
        """Raise if even one run cannot fit in memory. The message names the setting in `owners` to reduce."""
        memory.check_arrays(self.peak_bytes, "one run", (self.sample, self.traced.largest), owners)

    @functools.cached_property
    def _key(self) -> Hashable:
        return self.context, _cache_key(self.traced), self.max_records, self.draws

    def _stages(self, layout: Layout) -> loop.Stages:
        engine, setup, t = self.context.engine, self.setup, np.int32(1)
        noise = jax.eval_shape(loop.with_key_data, self.sample.noise)
        calls = (
            (rounds.start, setup),
            (loop.draw, setup, t),
            (loop.step, setup, self.state, t, noise),
            (rounds.measure, setup, self.state, t),
            (loop.has_nan, setup, self.state),
        )
        with user_errors():
            traces = [engine.stage(self.traced, *call) for call in calls]
        layouts = layout, layout, layout, layout.for_reading_whole(), layout
        return loop.Stages(*(functools.partial(engine.batched, *pair) for pair in zip(traces, layouts, strict=True)))

    @property
    def _first_round(self) -> loop.RoundRange:
        return loop.RoundRange(np.int32(0), np.int32(1), np.full(self.max_records, 2, np.int32), np.False_)

    def compile(self, settings: list[BatchValue], device: jax.Device) -> tuple[Executable, Executable]:
        """Compile `loop.start` and `loop.advance` for settings of these shapes. `device` need not be present."""
        engine, place = self.context.engine, jax.sharding.make_single_device_sharding(device)
        layout = engine.layout(self.traced, device.platform)
        stages = self._stages(layout)

        def advance(settings: list[BatchValue], *rest: PyTree) -> PyTree:
            return loop.advance(stages, self.draws, self.state, list(map(layout.placed, settings)), *rest)

        args = settings, self._first_round
        settings, span = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place), args)
        start = engine.compile(functools.partial(loop.start, stages), (settings,), device)
        return start, engine.compile(advance, (settings, start.out_info, span), device, (1,))

    def compiled(self, settings: list[BatchValue], device: jax.Device) -> "Loop":
        """The cached loop on `device`, for a batch whose setup has the leaves `settings`."""
        make = functools.partial(self.compile, settings, device)

        def trial(start: Executable, advance: Executable) -> PyTree:
            return advance(settings, start(settings), self._first_round)

        def build() -> Loop:
            if self.traced.hidden:
                return Loop(*make())
            identity = _identity(self.context, self._key, settings)
            start, advance = self.context.engine.load_or_compile(identity, device, make, trial)
            return Loop(start, advance)

        return _cached((self._key, device), settings, build)


def shapes(function: Callable[..., T], *args: PyTree) -> T:
    """The shapes of what `function` returns for one run. Nothing is compiled."""
    context = Context.current()
    with context.applied(), user_errors():
        return context.engine.trace(function, *args).result


@dataclasses.dataclass(frozen=True)
class Function(Generic[T]):
    """A compiled function.

    Attributes:
        flat: The same function, from a list of the leaves of its arguments to a list of the leaves of its result.
        result: The shapes of its result for one run.
    """

    flat: Executable
    result: T

    def __call__(self, *args: PyTree) -> T:
        return jax.tree.structure(self.result).unflatten(self.flat(jax.tree.leaves(args, is_leaf=is_per_run)))


def compiled(
    function: Callable[..., T],
    *args: PyTree,
    owners: Mapping[str, object],
    quick: bool = False,
    keep: bool = False,
    device: jax.Device | None = None,
) -> Function[T]:
    """Compile `function` for arguments like `args`. If its arrays cannot fit, the error names a setting in `owners`.

    If any leaf of `args` is `PerRun`, the function is applied to each run, and every array in its result has the runs
    first. With `keep`, the program is cached on disk too. A loaded program is tried on `args`, which should be cheap.
    With a `device`, the function runs there, and its results are committed to it.
    """
    context = Context.current()
    place = device and jax.sharding.make_single_device_sharding(device)
    engine, device = context.engine, device or devices.local()[0]
    leaves = jax.tree.leaves(args, is_leaf=is_per_run)
    runs = count(leaves) if any(map(is_per_run, leaves)) else None

    def run(leaves: list[BatchValue]) -> list[Array]:
        if runs is None:
            return engine.call(traced, *leaves)
        layout = engine.layout(traced, device.platform)
        return [leaf.to(0).array for leaf in engine.batched(traced, layout, *leaves)]

    def make() -> list[Executable]:
        placed = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place) if place else x, leaves)
        return [engine.compile(run, (placed,), device, quick=quick)]

    def build() -> Executable:
        if not keep or traced.hidden:
            return make()[0]
        return engine.load_or_compile(_identity(context, key, leaves), device, make, lambda loaded: loaded(leaves))[0]

    with context.applied(), user_errors():
        with frozen_draws(args):
            traced = engine.trace(function, *args)
        arrays = traced.result, traced.largest
        memory.check_arrays(
            (runs or 1) * memory.size_of(arrays), f"a batch of {runs:,}" if runs else "one run", arrays, owners
        )
        key = context, _cache_key(traced), quick, place is None
        return Function(_cached((key, device), leaves, build), traced.result)
