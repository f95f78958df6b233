"""Rejection sampling: the rows of a log that a learner keeps."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import jax
import numpy as np

from jaxbandit.agent.host_loop import HostLoop
from jaxbandit.agent.matching import ROWS_PER_CELL, spec_of
from jaxbandit.backend import programs
from jaxbandit.data import Log, requirements, strata
from jaxbandit.engine import memory, rounds
from jaxbandit.engine.adapting import adapt
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.runs import PerRun, padding
from jaxbandit.engine.setup import as_arrays
from jaxbandit.offline.replay_loops import Carry, Rows, Run, advance, by_row, quicker
from jaxbandit.protocols import Learner, Spec

_ROUNDS_AT_ONCE, _ROWS_AT_ONCE = 256, 1024
_RUNS_AT_ONCE = 64
_INDICES_AT_ONCE = 2**25
_STATE_BYTES_AT_ONCE = 2**28
_MOST_RESAMPLED = 20


@dataclasses.dataclass(frozen=True, eq=False)
class Offers:
    """Chooses the rows that a run is offered, and their order. `floor` and `shuffle` are as in `replay`."""

    log: Log
    floor: float
    shuffle: bool | None

    @functools.cached_property
    def _order(self) -> np.ndarray:
        return self.log._order

    @functools.cached_property
    def _units(self) -> np.ndarray:
        """For each row of `_order`, what is resampled as one: its group, or else the row itself."""
        groups = strata.groups(self.log)
        return self._order if groups is None else groups[self._order]

    @functools.cached_property
    def _moments(self) -> np.ndarray | None:
        """Each row's rank in time, if a run must keep that order and some rows have the same time."""
        if self.shuffle is not None or self.log.times is None:
            return None
        distinct, ranks = np.unique(self.log.times, return_inverse=True)
        return ranks if len(distinct) < len(ranks) else None

    def rows(self, seed: int, resampled: bool) -> np.ndarray:
        """The log, thinned so that every arm is equally likely. It may first be `resampled`, with replacement."""
        log, generator, rows = self.log, np.random.default_rng(seed), self._order
        if resampled:
            count = int(self._units.max()) + 1
            rows = rows.repeat(np.bincount(generator.integers(count, size=count), minlength=count)[self._units])
        rows = rows[generator.random(len(rows)) * requirements.propensities(log, "replay")[rows] < self.floor]
        if self._moments is not None:  # a file may have sorted the rows of one moment, for example by arm
            rows = generator.permutation(rows)
            return rows[np.argsort(self._moments[rows], kind="stable")]
        shuffle = log.times is None if self.shuffle is None else self.shuffle
        return generator.permutation(rows) if shuffle else rows

    def padded(self, seeds: Sequence[int], resampled: Sequence[bool]) -> tuple[np.ndarray, np.ndarray]:
        """The `rows` of each run, and their number. Resampled users can have more rows than the log, which are cut."""
        orders, lengths = np.zeros((len(seeds), len(self.log) + 1), np.int32), np.zeros(len(seeds), np.int32)
        for run, rows in enumerate(map(self.rows, seeds, resampled)):
            lengths[run] = length = min(len(rows), len(self.log))
            orders[run, :length] = rows[:length]
        return orders, lengths


def _checked_spec(offers: Offers, name: str, learner: Learner) -> Spec:
    spec, expected = spec_of(offers.log, learner), offers.floor * len(offers.log)
    copies = (spec.contexts or 1) if learner.reads == "nothing" else 1
    if copies > 1 and expected < ROWS_PER_CELL * copies * spec.arms:
        raise ValueError(
            f"learner {name!r} would run a copy for each of the log's {copies:,} contexts, but only about "
            f"{expected:,.0f} rows are kept. That is too few to learn about {spec.arms} arms. Use "
            f"learners.IgnoreContext({type(learner).__name__}()) to run a single copy, or use a learner that reads "
            "features, or fewer contexts."
        )
    return spec


def kept(
    offers: Offers, name: str, learner: Learner, seeds: Sequence[int], horizon: int | None
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The rows that `learner` kept with each seed, and the rows that it kept on resampled logs."""
    log, spec, count = offers.log, _checked_spec(offers, name, learner), len(seeds)
    all_seeds = np.array([*seeds, *seeds[:_MOST_RESAMPLED]] if count > 1 else seeds, np.int32)  # one has no interval
    context = requirements.discrete(log, "replay")[0] if spec.contexts else None
    rows = Rows(log.actions, log.rewards, context, log.features if spec.features else None)
    with user_errors():
        adapted = adapt(learner, spec, horizon or math.ceil(offers.floor * len(log)))
    fixed, owners = jax.device_put(as_arrays((adapted, spec, rows))), {"learner": learner}
    state = programs.shapes(rounds.first_state, *fixed[:2], np.int32(0))
    widest = min(_RUNS_AT_ONCE, _INDICES_AT_ONCE // len(log), _STATE_BYTES_AT_ONCE // max(memory.size_of(state), 1))
    width = math.ceil(len(all_seeds) / math.ceil(len(all_seeds) / max(widest, 1)))
    any_seeds = PerRun(np.zeros(width, np.int32))
    start = programs.compiled(rounds.first_state, *fixed[:2], any_seeds, owners=owners, keep=True)
    step, horizon = quicker(fixed[0], fixed[1], fixed[2], state), min(horizon or len(log), len(log))
    steps, length = (len(log), _ROWS_AT_ONCE) if step is by_row else (horizon, _ROUNDS_AT_ONCE)
    length = 1 if jax.config.jax_disable_jit else length  # a debugger should see no rounds without a row
    host = HostLoop(functools.partial(advance, step, length), length, repr(name), owners, lambda carry: carry.played)
    found = []
    for first in range(0, len(all_seeds), width):
        places = first + padding(len(all_seeds) - first, width)
        batch = all_seeds[places].tolist()
        orders, lengths = offers.padded(batch, list(places >= count))
        runs = jax.device_put(Run(PerRun(all_seeds[places]), PerRun(orders), PerRun(lengths), np.int32(horizon)))
        carry = jax.tree.map(PerRun, Carry(start(*fixed[:2], runs.seed), *np.zeros((2, width), np.int32)))
        chunks = []
        for after, chunk, _ in host.run((*fixed, runs), carry, steps, batch, lambda done: f"round {done + 1}"):
            chunks.append(np.asarray(chunk))
            if ((np.asarray(after.place) == lengths) | (np.asarray(after.played) == horizon)).all():
                break
        found += [run[run >= 0] for run in np.concatenate(chunks, axis=1)]
    return found[:count], found[count : len(all_seeds)]
