"""Advancing a batch whose runs may stop. When most have stopped, the others continue in a narrower batch.

The width changes only at rounds that are powers of two. So a run has the same width in each round, however the batch
was interrupted, and it computes exactly the same numbers.
"""

import contextlib
import functools
from collections.abc import Iterator

import jax
import numpy as np

from jaxbandit.backend import chunks
from jaxbandit.backend.chunks import Chunk, RunFailedError
from jaxbandit.backend.programs import Program
from jaxbandit.engine.loop import stopped_in
from jaxbandit.engine.runs import BatchValue, PerRun, count, is_per_run, padding

# A narrower batch needs a compilation. That is worth it after this many rounds, summed over the runs.
_WORTH_COMPILING = 2**21
_NARROWEST = 16

State = list[np.ndarray]


def play(
    program: Program,
    settings: list[BatchValue],
    rounds: np.ndarray,
    device: jax.Device,
    t: int = 0,
    state: State | None = None,
) -> Iterator[Chunk]:
    """Like `chunks.play`, but it narrows the batch if its runs can stop."""
    if program.state.stopped is None:
        return chunks.play(program, settings, rounds, device, t, state)
    first = 1 << max(_WORTH_COMPILING // count(settings), 2**10).bit_length() - 1
    return _Batch(program, rounds, device, first).play(settings, t, state)


class _Batch:
    def __init__(self, program: Program, rounds: np.ndarray, device: jax.Device, first: int) -> None:
        self.program, self.rounds, self.device, self.first = program, rounds, device, first

    def play(self, settings: list[BatchValue], t: int, state: State | None) -> Iterator[Chunk]:
        while t < self.rounds[-1]:
            until: int | None = self.first
            if state is not None and t >= self.first:
                point = 1 << t.bit_length() - 1
                stopped = stopped_in(state, self.program.state)[: _unpadded(settings)]
                live = (stopped == 0) | (stopped > point)
                if 0 < live.sum() < len(live) and _width(live.sum()) < count(settings):
                    yield from self._split(settings, t, state, live)
                    return
                until = 2 * point if live.any() else None
            for chunk in chunks.play(self.program, settings, self.rounds, self.device, t, state, until):
                yield chunk
            t, state = chunk.t, chunk.state()

    def _split(self, settings: list[BatchValue], t: int, state: State, live: np.ndarray) -> Iterator[Chunk]:
        """Finish the stopped runs at once, which costs nothing. Then play the `live` runs, and merge the two."""
        going, frozen = np.flatnonzero(live), np.flatnonzero(~live)
        skipped = int(np.searchsorted(self.rounds, t, side="right"))
        with _renumbering_failures(frozen):
            own, saved = _of_runs(settings, frozen, count(settings)), [leaf[frozen] for leaf in state]
            ends = [chunk.values for chunk in chunks.play(self.program, own, self.rounds, self.device, t, saved)]
        order = np.argsort(np.append(going, frozen))[padding(len(live), count(settings))]

        def merged(narrow: np.ndarray, rest: np.ndarray) -> np.ndarray:
            return np.concatenate([narrow[: len(going)], rest[: len(frozen)]])[order]

        def whole_state(chunk: Chunk) -> State:
            return [merged(new, old[frozen]) for new, old in zip(chunk.state(), state, strict=True)]

        final = {name: np.hstack([values[name] for values in ends]) for name in ends[0]}
        with _renumbering_failures(going):
            for chunk in self.play(_of_runs(settings, going, _width(len(going))), t, [x[going] for x in state]):
                points = slice(chunk.points.start - skipped, chunk.points.stop - skipped)
                values = {name: merged(x, final[name][:, points]) for name, x in chunk.values.items()}
                yield chunk._replace(state=functools.partial(whole_state, chunk), values=values)


@contextlib.contextmanager
def _renumbering_failures(runs: np.ndarray) -> Iterator[None]:
    """If one of `runs` fails in a partial batch, report it under its index in the whole batch."""
    try:
        yield
    except RunFailedError as failure:
        raise RunFailedError(int(runs[min(failure.run, len(runs) - 1)]), *failure.args[1:]) from None


def _width(runs: int) -> int:
    width = _NARROWEST
    while width < runs:
        width *= 4
    return width


def _unpadded(settings: list[BatchValue]) -> int:
    """The number of runs, not counting the copies of the last run that pad the batch."""
    columns = [leaf.array.reshape(leaf.runs, -1) for leaf in settings if is_per_run(leaf)]
    others = np.flatnonzero(np.any([(column != column[-1]).any(axis=1) for column in columns], axis=0))
    return int(others[-1]) + 2 if len(others) else 1


def _of_runs(settings: list[BatchValue], runs: np.ndarray, width: int) -> list[BatchValue]:
    padded = runs[padding(len(runs), width)]
    return [PerRun(leaf.array[padded]) if is_per_run(leaf) else leaf for leaf in settings]
