"""Advancing one batch in short chunks. Between chunks, the host can show progress, stop or save."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxbandit.backend.programs import Program
from jaxbandit.core.checks import INT32_MAX
from jaxbandit.engine import loop
from jaxbandit.engine.contract import TOTALS
from jaxbandit.engine.keys import is_key
from jaxbandit.engine.runs import BatchValue, PerRun, is_per_run, padding

_CHUNK_SECONDS = 0.2
_LARGE_BYTES = 2**24  # with more state than this, a batch is slow to copy or to search for a NaN
_PASSED_BYTES, _COPIED_BYTES = 2**12, 2**22


class Chunk(NamedTuple):
    """The batch after round `t`. `state` can be called only until the next chunk is requested."""

    t: int
    state: Callable[[], list[np.ndarray]]  # copies the carry's leaves to the host, with the runs first
    points: slice  # the recorded rounds that this chunk passed
    values: dict[str, np.ndarray]  # each variable at those rounds, of shape (runs, points, ...)


class RunFailedError(Exception):
    """In one `run` of a batch, `variable` became non-finite in a round from `first` to `last`."""

    def __init__(self, run: int, variable: str, first: int, last: int) -> None:
        super().__init__(run, variable, first, last)
        self.run, self.variable, self.first, self.last = run, variable, first, last


def play(
    program: Program,
    settings: list[BatchValue],
    rounds: np.ndarray,
    device: jax.Device,
    t: int = 0,
    state: list[np.ndarray] | None = None,
    until: int | None = None,
) -> Iterator[Chunk]:
    """Play a batch up to the last of the recorded `rounds`. It starts at round 0, or from `state` after round `t`.

    `settings` are the leaves of the batch's setup. The caller must apply the program's context. `until`, a multiple of
    `loop.BLOCK`, ends the batch earlier.
    """
    compiled = program.compiled(settings, device)
    # A small array is cheaper to pass with each call than to place on the device.
    settings = jax.tree.map(lambda x: jax.device_put(x, device) if x.nbytes > _PASSED_BYTES else x, settings)
    carry = compiled.start(settings)
    if state is not None:
        carry = jax.device_put(_restored(carry, state), device, may_alias=False)
    large = program.state_bytes * carry.block.runs > _LARGE_BYTES
    if large:
        jax.block_until_ready(carry)  # otherwise this would count towards the first chunk's time

    def seconds() -> float:
        """The target duration of a chunk. Each one copies the state, which must take only a small part of it."""
        return max(_CHUNK_SECONDS, 8 * compiled.quickest) if large and compiled.rate else _CHUNK_SECONDS

    # With new settings, the loop may be slower than it was last time, so the first chunk is shorter.
    length = max(loop.BLOCK, int(compiled.rate * seconds() / 4))
    last = min(int(rounds[-1]), until or int(rounds[-1]))
    while t < last:
        first = int(np.searchsorted(rounds, t, side="right"))
        due = rounds[first : first + program.max_records - 1]
        end = min((t + length) // loop.BLOCK * loop.BLOCK, int(due[-1]), last)
        due = due[due <= end]
        record_at = np.full(program.max_records, INT32_MAX, np.int32)
        record_at[: len(due)] = due
        count = int(np.searchsorted(record_at, end)) + 1
        span = loop.RoundRange(np.int32(t), np.int32(end), record_at, np.bool_(end == last or not large))

        began = time.perf_counter()
        carry, (terms, measured), has_nan = compiled.advance(settings, carry, span)
        # Wait for the rounds only, so that the time to copy the records does not lower the measured rate.
        has_nan = np.asarray(has_nan)
        elapsed = max(time.perf_counter() - began, 1e-6)
        rate, compiled.quickest = (end - t) / elapsed, min(compiled.quickest, elapsed)
        # If all the runs have stopped, rounds were skipped, and the measured rate is too high.
        if program.state.stopped is None or not np.asarray(loop.stopped_in(carry.state, program.state).array).all():
            compiled.rate = rate

        terms = _to_host(terms, count, device)
        with np.errstate(invalid="ignore"):  # a fault is reported just below
            totals = np.add(terms[:, 0], terms[:, 1], dtype=np.float64)
        values = dict(zip(TOTALS, totals.transpose(1, 2, 0), strict=True))
        for name, rows in zip(program.measurements, measured, strict=True):
            values[name] = np.moveaxis(_to_host(rows, len(due), device), -1, 0)
        _check(values, np.hstack([rounds[first - 1] if first else 0, np.minimum(record_at, end)]))
        if has_nan.any():
            raise RunFailedError(int(has_nan.argmax()), "state", t + 1, end)
        t, length = end, max(loop.BLOCK, min(16 * length, int(rate * seconds())))
        values = {name: x[:, : len(due)] for name, x in values.items()}
        yield Chunk(t, functools.partial(_saved, carry), slice(first, first + len(due)), values)


def _saved(carry: loop.Carry) -> list[np.ndarray]:
    def to_host(leaf: PerRun) -> np.ndarray:
        data = jax.random.key_data(leaf.array) if is_key(leaf) else leaf.array
        return np.moveaxis(np.array(data), leaf.axis % leaf.array.ndim, 0)

    return list(map(to_host, jax.tree.leaves(carry, is_leaf=is_per_run)))


def from_host(data: np.ndarray, like: PerRun | jax.ShapeDtypeStruct) -> Array:
    """Convert a saved leaf back to the dtype of `like`."""
    if not is_key(like):
        return data.view(like.dtype)  # NumPy's files cannot record the dtype bfloat16
    found = []
    jax.eval_shape(lambda key: found.append(jax.random.key_impl(key)), jax.ShapeDtypeStruct((), like.dtype))
    return jax.random.wrap_key_data(data, impl=found[0])


def _restored(like: loop.Carry, state: list[np.ndarray]) -> loop.Carry:
    """The inverse of `_saved`, padded to the width of `like` with copies of the last run."""

    def restore(leaf: PerRun, saved: np.ndarray) -> PerRun:
        padded = saved[padding(len(saved), leaf.runs)]
        data = np.ascontiguousarray(np.moveaxis(padded, 0, leaf.axis % leaf.array.ndim))
        return PerRun(from_host(data, leaf), leaf.axis)

    leaves, structure = jax.tree.flatten(like, is_leaf=is_per_run)
    return structure.unflatten(restore(*pair) for pair in zip(leaves, state, strict=True))


def _check(values: dict[str, np.ndarray], record_at: np.ndarray) -> None:
    """Raise at the first non-finite value. `record_at` starts with the recorded round before those of `values`."""
    for name, rows in values.items():
        if not np.isfinite(rows).all():
            point, run = np.argwhere(~np.isfinite(rows.swapaxes(0, 1)))[0, :2]
            raise RunFailedError(int(run), name, int(record_at[point]) + 1, int(record_at[point + 1]))


def _to_host(rows: Array, count: int, device: jax.Device) -> np.ndarray:
    """Copy the first `count` rows to the host.

    An accelerator slices them first. Each length of slice needs a compilation, so it is rounded up to a power of two.
    """
    if rows.nbytes > _COPIED_BYTES and device.platform != "cpu":
        rows = rows[: 1 << (count - 1).bit_length()]
    return np.asarray(rows)[:count]
