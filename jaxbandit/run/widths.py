"""Choosing the width of a batch: its number of runs, including padding. Each width needs its own compilation.

The width can change the last bit of a result. So the choice depends only on the call and the machine, and never on what
is already compiled.
"""

import math
from typing import NamedTuple

from jaxbandit.backend.devices import VECTOR_SIZE, Hardware
from jaxbandit.engine import memory

_FEWEST_PADDED = 5  # with fewer runs than this, padding them to a whole register is no faster
# Processing this many bytes of state, summed over the rounds, takes about as long as a compilation.
_CHEAP_PADDING = 2**29
_CPU_BYTES = 2**29  # the most bytes that one batch may keep on a CPU
_LEAST_ROUND_BYTES = 256
# If a run processes fewer bytes than this in all, starting a batch of 256 such runs is a large part of its cost.
_SHORT_BYTES = 2**17


class Footprint(NamedTuple):
    """The memory that one run uses, in bytes.

    Attributes:
        round: The arrays that a round reads in full. Tables that it only indexes do not count.
        vectorised: The arrays that are vectorised over the runs: the state and noise, or a larger temporary array.
        kept: Everything that the run keeps while it plays.
        peak: An estimate of the most that the run needs at once.
    """

    round: int
    vectorised: int
    kept: int
    peak: int

    @property
    def work(self) -> int:
        """The cost of a round, in bytes processed. Even the smallest state needs random numbers and totals."""
        return max(self.round, _LEAST_ROUND_BYTES)


def _widest(run: Footprint, workers: int, hardware: Hardware, on_cpu: int) -> int:
    if hardware.platform != "cpu":
        # A batch's records and its last state also pass through the host.
        on_device = hardware.memory / 2 / run.peak if hardware.memory else math.inf
        return max(1, int(min(2**17, on_device, memory.budget() / workers / run.kept)))
    # The arrays should fit in the cache, but there must be enough runs to fill the vector registers.
    cached = max(2 * VECTOR_SIZE, min(2**19 / max(run.vectorised, 1), 2**23 / run.kept))
    return max(1, int(min(on_cpu, cached, _CPU_BYTES / run.kept, memory.budget() / workers / run.peak)))


def _standard(runs: int, platform: str, on_cpu: int) -> int:
    """Choose one of a few widths, so that calls with different numbers of runs can share a compilation."""
    if platform != "cpu":
        return 4 ** max(4, math.ceil(math.log(runs, 4)))
    return VECTOR_SIZE if runs <= VECTOR_SIZE else 64 if runs <= 2048 else on_cpu


def width(runs: int, horizon: int | None, run: Footprint, workers: int, hardware: Hardware, pad: bool = True) -> int:
    """Choose a standard width if its padding costs less than a compilation. Otherwise, split the runs evenly.

    If `pad` is false, add only as many runs as are needed to give every worker the same share. `horizon` is None
    if the runs can stop. Those count as one round long, since they move to a narrower batch if they take long.
    """
    work = (horizon or 1) * run.work
    # 256 runs make the fixed cost of a round negligible, but not that of a batch.
    on_cpu = 1024 if horizon and work <= _SHORT_BYTES and runs >= 2**14 else 256
    widest = _widest(run, workers, hardware, on_cpu)

    def turns(width: int) -> int:
        return math.ceil(runs / (workers * width))

    if not pad:
        return math.ceil(runs / (workers * turns(widest)))
    standard = min(_standard(runs, hardware.platform, on_cpu), 1 << widest.bit_length() - 1)
    padding = turns(standard) * standard - runs / workers
    if padding * (work + run.kept) <= _CHEAP_PADDING:
        return standard
    if widest >= VECTOR_SIZE:
        widest -= widest % VECTOR_SIZE
    share = math.ceil(runs / (workers * turns(widest)))
    return min(widest, share + -share % VECTOR_SIZE) if share % VECTOR_SIZE >= _FEWEST_PADDED else share
