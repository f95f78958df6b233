"""Compiled programs, cached by the digest of their trace.

Every call traces its code afresh. That is how an edit is noticed, wherever it was made.
"""

import collections
import dataclasses
import functools
import threading
import uuid
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import numpy as np

from jaxbandit.backend import versions
from jaxbandit.backend.engines import Context
from jaxbandit.backend.plain import Traced
from jaxbandit.core.records import Named
from jaxbandit.engine import loop, memory, rounds
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.runs import count, is_per_run
from jaxbandit.engine.setup import Setup
from jaxbandit.support.digests import digest

T = TypeVar("T")

_KEPT = 256
# One call of the loop records at most this many rounds, and fewer if they would take more bytes per run.
_MOST_STOPS, _RECORD_BYTES = 256, 2**14

_cache: collections.OrderedDict[Any, tuple[threading.Lock, list[Any]]] = collections.OrderedDict()
_cache_lock = threading.Lock()


def _cached(key: Any, args: Any, make: Callable[[], T]) -> T:
    """`make()`, run once for this `key` and arguments of these shapes, even if several threads ask together."""
    leaves, structure = jax.tree.flatten(args)
    key = key, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    with _cache_lock:
        lock, made = _cache.setdefault(key, (threading.Lock(), []))
        _cache.move_to_end(key)
        if len(_cache) > _KEPT:
            _cache.popitem(last=False)
    with lock:
        if not made:
            made.append(make())
        return made[0]


def _cache_key(traced: Traced) -> str:
    """Code that the digest cannot see may have changed, so a program that calls any is never found again."""
    return uuid.uuid4().hex if traced.hidden else traced.digest


def laid_out(context: Context, leaves: list[Any]) -> list[Any]:
    """`leaves`, with the runs of each `PerRun` where the engine wants them."""
    engine = context.engine
    return [leaf.to(engine.run_axis(leaf.shape)) if is_per_run(leaf) else leaf for leaf in leaves]


@dataclasses.dataclass
class Loop:
    """`loop.start` and `loop.advance`, compiled. `rate` is the rounds per second that they last played."""

    start: Any
    advance: Any
    rate: float = 0.0


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    """The first round of a `setup`, traced. It becomes a compiled loop for each width of batch and each device."""

    context: Context
    setup: Setup
    traced: Traced

    @classmethod
    def of(cls, setup: Setup, context: Context | None = None) -> "Program":
        """Trace one run of `setup`. That raises if any part of it breaks its contract."""
        context = context or Context.current()
        with context.applied(), user_errors():
            return cls(context, setup, context.engine.trace(rounds.first_round, setup, np.int32(1)))

    @property
    def sample(self) -> rounds.Sample:
        """The shapes of all that one run makes."""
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
        """Of all that a run computes and records, but not of its settings' values."""
        names = repr([(name, value.dims) for name, value in self.measurements.items()])
        return digest(self.traced.digest, names)

    @functools.cached_property
    def stops(self) -> int:
        """The most rounds that one call of the loop records."""
        return max(2, min(_MOST_STOPS, _RECORD_BYTES // max(memory.size_of(self.measurements), 1)))

    @functools.cached_property
    def lane_bytes(self) -> int:
        """The size of the arrays of one run's state that are computed across runs, and should stay in cache."""
        run_axis = self.context.engine.run_axis
        return memory.size_of([leaf for leaf in jax.tree.leaves(self.state) if run_axis(leaf.shape)])

    @functools.cached_property
    def state_bytes(self) -> int:
        """The size of what one run keeps while it plays."""
        noise, records = memory.size_of(self.sample.noise), memory.size_of(self.measurements)
        return memory.size_of(self.state) + loop.BLOCK * noise + self.stops * records

    @functools.cached_property
    def peak_bytes(self) -> int:
        """An estimate of the most that one run needs at once."""
        return 2 * self.state_bytes + memory.size_of(self.traced.largest)

    def check_memory(self, owners: Mapping[str, Any]) -> None:
        """Refuse a run that cannot fit even alone, naming the setting of `owners` to reduce."""
        memory.check_arrays(self.peak_bytes, "one run", (self.sample, self.traced.largest), owners)

    @functools.cached_property
    def _key(self) -> Any:
        return self.context, _cache_key(self.traced), self.stops

    def _stages(self) -> loop.Stages:
        engine, setup, t = self.context.engine, self.setup, np.int32(1)
        calls = (
            (rounds.start, setup),
            (rounds.draw, setup, t),
            (loop.step, setup, self.state, t, self.sample.noise),
            (rounds.measure, setup, self.state, t),
        )
        with user_errors():
            return loop.Stages(*(functools.partial(engine.batched, engine.stage(self.traced, *call)) for call in calls))

    def compiled(self, settings: list[Any], device: Any) -> "Loop":
        """The loop for the batch whose setup has the leaves `settings`, on `device`."""
        engine = self.context.engine

        def make() -> tuple[Any, Any]:
            stages, placed = self._stages(), jax.device_put(settings, device)
            start = engine.compile(functools.partial(loop.start, stages), (placed,), device.platform)
            args = placed, start(placed), np.int32(0), np.zeros(self.stops, np.int32), np.int32(0)
            return start, engine.compile(functools.partial(loop.advance, stages), args, device.platform, (1,))

        def trial(start: Any, advance: Any) -> Any:
            return advance(settings, start(settings), np.int32(0), np.ones(self.stops, np.int32), np.int32(1))

        def build() -> Loop:
            if self.traced.hidden:
                return Loop(*make())
            kinds = jax.tree.map(lambda leaf: f"{leaf.dtype}{leaf.shape}", settings)
            identity = repr([versions.software(self.context), self._key, kinds])
            return Loop(*engine.kept(identity, device, make, trial))

        return _cached((self._key, device), settings, build)


def shapes(function: Callable[..., T], *args: Any) -> T:
    """What `function` gives for one run, as shapes. Nothing is compiled."""
    context = Context.current()
    with context.applied(), user_errors():
        return context.engine.trace(function, *args).result


def compiled(
    function: Callable[..., T], *args: Any, owners: Mapping[str, Any], quick: bool = False
) -> Callable[..., T]:
    """`function`, compiled for arguments like `args`, unless its arrays cannot fit. `owners` are to blame for that.

    If any leaf of `args` is `PerRun`, it is called for each run, and every array of its result has the runs first.
    """
    context = Context.current()
    engine = context.engine
    leaves = laid_out(context, jax.tree.leaves(args, is_leaf=is_per_run))
    runs = count(leaves) if any(map(is_per_run, leaves)) else None

    def run(leaves: list[Any]) -> list[Any]:
        if runs is None:
            return engine.call(traced, *leaves)
        return [leaf.to(0).array for leaf in engine.batched(traced, *leaves)]

    with context.applied(), user_errors():
        traced = engine.trace(function, *args)
        arrays = traced.result, traced.largest
        memory.check_arrays(
            (runs or 1) * memory.size_of(arrays), f"a batch of {runs:,}" if runs else "one run", arrays, owners
        )
        key = context, _cache_key(traced), quick
        executable = _cached(key, leaves, lambda: engine.compile(run, (leaves,), jax.default_backend(), quick=quick))
    structure = jax.tree.structure(traced.result)

    def call(*args: Any) -> T:
        leaves = jax.tree.leaves(args, is_leaf=is_per_run)
        return structure.unflatten(executable(leaves if runs is None else laid_out(context, leaves)))

    return call
