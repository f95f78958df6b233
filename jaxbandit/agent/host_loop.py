"""The Python loop around a compiled step. It divides a long job into chunks, and reports the first fault."""

import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

import jax
import numpy as np
from jax import Array

from jaxbandit.backend import programs
from jaxbandit.engine import faults
from jaxbandit.engine.runs import PerRun, is_per_run, padding
from jaxbandit.typing import PyTree

Out = TypeVar("Out")


class Chunk(NamedTuple):
    """The items, such as rounds or rows, that one call handles.

    Attributes:
        start: The number of items before this chunk.
        count: The number of its items. The step must report no fault for any later item.
        rows: The data of the items. It is padded to the loop's length, so that all chunks share one compilation.
    """

    start: Array
    count: Array
    rows: PyTree


class HostLoop(Generic[Out]):
    """Calls `step(*fixed, carry, chunk)`, which returns the next carry, an output and the code of any fault.

    If an argument holds a `PerRun`, the step is applied to each run, as in `programs.compiled`. The step is
    traced for every new loop, and its compiled program is cached under the trace's digest, in memory and on disk.

    Args:
        step: The function to compile.
        length: The largest number of items in a chunk.
        name: The learner's name, for errors.
        owners: The arguments whose settings decide how much memory is needed.
        position: For errors, each run's position in a carry, if that is not the number of items so far.
    """

    def __init__(
        self,
        step: Callable[..., tuple[PyTree, Out, Array]],
        length: int,
        name: str,
        owners: Mapping[str, object],
        position: Callable[[PyTree], Array] | None = None,
    ) -> None:
        self._step, self._length, self._name, self._owners, self._position = step, length, name, owners, position
        self._compiled: Callable[..., tuple[PyTree, Out, Array]] | None = None

    def run(
        self,
        fixed: tuple[PyTree, ...],
        carry: PyTree,
        items: int,
        seeds: int | Sequence[int],
        place: Callable[[int], str],
        rows: Callable[[np.ndarray], PyTree] = lambda positions: None,
    ) -> Iterator[tuple[PyTree, Out, int]]:
        """Yield the carry, the output and the number of items after each chunk. Stop iterating to end early.

        Args:
            fixed: The first arguments of the step.
            carry: The carry before the first chunk.
            items: The number of items.
            seeds: For errors, the seed of each run, or of all.
            place: For errors, a description of the item at a position.
            rows: The data of the items at some positions.
        """
        for start in range(0, items, self._length):
            count = min(self._length, items - start)
            width = count if jax.config.jax_disable_jit else self._length  # a debugger should see no padding
            chunk = Chunk(np.int32(start), np.int32(count), rows(start + padding(count, width)))
            if self._compiled is None:
                empty = chunk._replace(count=np.int32(0))  # a program from the disk is first tried on these arguments
                self._compiled = programs.compiled(self._step, *fixed, carry, empty, owners=self._owners, keep=True)
            after, output, codes = self._compiled(*fixed, carry, chunk)
            if np.any(np.asarray(codes)):
                raise self._error((*fixed, carry), chunk, seeds, place)
            yield after, output, count
            carry = jax.tree.map(lambda x, new: PerRun(new) if is_per_run(x) else new, carry, after, is_leaf=is_per_run)

    def _error(
        self, args: tuple[PyTree, ...], chunk: Chunk, seeds: int | Sequence[int], place: Callable[[int], str]
    ) -> ValueError:
        """The error for the first item with a fault. A step need not say which, so search over shorter chunks."""

        def after(count: int) -> tuple[PyTree, Out, Array]:
            assert self._compiled is not None
            return self._compiled(*args, chunk._replace(count=np.int32(count)))

        sound = bisect.bisect_left(range(1, int(chunk.count)), True, key=lambda count: bool(np.any(after(count)[2])))
        found = np.ravel(after(sound + 1)[2])
        run = int(np.argmax(found != 0))
        seed = np.broadcast_to(seeds, found.shape)[run]
        position = chunk.start + sound if self._position is None else self._position(after(sound)[0])[run]
        return faults.explained(self._name, seed, place(int(position)), found[run])
