"""Rejection sampling: the rows of a log that a learner keeps."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.agent.host_loop import Chunk, HostLoop
from jaxbandit.agent.matching import ROWS_PER_CELL, spec_of
from jaxbandit.backend import programs
from jaxbandit.data import Log, requirements, strata
from jaxbandit.engine import faults, keys, loop, memory, rounds
from jaxbandit.engine.adapting import adapt
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.runs import PerRun, padding
from jaxbandit.engine.setup import as_arrays
from jaxbandit.protocols import Feedback, Learner, Observation, Spec
from jaxbandit.typing import State

_ROUNDS_AT_ONCE = 256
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


class _Rows(NamedTuple):
    action: Array
    reward: Array
    context: Array | None
    features: Array | None


_Carry = tuple[State, Array]  # the learner's state, and its position in the order of rows
_Progress = tuple[_Carry, Array, Array]  # the same, the row of each round so far, and the code of the first fault
_Offer = tuple[Array, Feedback, Array]  # a position in the order, the learner's decision there, and any fault


def _advance(
    size: int, learner: Learner, spec: Spec, rows: _Rows, run: tuple[Array, Array, Array], carry: _Carry, chunk: Chunk
) -> _Progress:
    """Play the rounds of `chunk`, at most `size`. A `run` is a seed, an order of rows, and their number.

    The output is each round's row, which is -1 after the rows have run out.
    """
    seed, order, length = run

    def play(done: Array, progress: _Progress) -> _Progress:
        ((state, place), found, before), t = progress, chunk.start + done + 1

        def offer(place: Array) -> _Offer:
            row = jax.tree.map(lambda column: column[order[place]], rows)
            noise = rounds.learner_noise(learner, spec, seed, t, keys.for_row(place + 1))
            return place, *rounds.decide(learner, spec, state, Observation(t, row.context, row.features), noise)

        def is_rejected(offered: _Offer) -> Array:
            place, move, fault = offered
            return (place < length) & (move.action != rows.action[order[place]]) & (fault == 0)

        # A rejected row does not change the state. A run with no rows left keeps learning, but is not recorded.
        place, move, fault = lax.while_loop(is_rejected, lambda offered: offer(offered[0] + 1), offer(place))
        state, kept = rounds.learn(learner, state, move._replace(reward=rows.reward[order[place]])), place < length
        found = loop.with_row(found, done, jnp.where(kept, order[place], -1))
        return (state, jnp.minimum(place + 1, length)), found, faults.earliest(before, jnp.where(kept, fault, 0))

    start = carry, jnp.full(size, -1, jnp.int32), jnp.int32(0)
    carry, found, fault = lax.fori_loop(np.int32(0), chunk.count, play, start)
    return carry, found, jnp.where(found[chunk.count - 1] >= 0, faults.with_state_fault(fault, carry[0]), fault)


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
    rows = _Rows(log.actions, log.rewards, context, log.features if spec.features else None)
    with user_errors():
        adapted = adapt(learner, spec, horizon or math.ceil(offers.floor * len(log)))
    fixed, owners = jax.device_put(as_arrays((adapted, spec, rows))), {"learner": learner}
    size = max(memory.size_of(programs.shapes(rounds.first_state, *fixed[:2], np.int32(0))), 1)
    widest = max(1, min(_RUNS_AT_ONCE, _INDICES_AT_ONCE // len(log), _STATE_BYTES_AT_ONCE // size))
    width = math.ceil(len(all_seeds) / math.ceil(len(all_seeds) / widest))
    any_seeds = PerRun(np.zeros(width, np.int32))
    start = programs.compiled(rounds.first_state, *fixed[:2], any_seeds, owners=owners, keep=True)
    length = 1 if jax.config.jax_disable_jit else _ROUNDS_AT_ONCE  # a debugger should see no rounds without a row
    host, found = HostLoop(functools.partial(_advance, length), length, repr(name), owners), []
    for first in range(0, len(all_seeds), width):
        places = first + padding(len(all_seeds) - first, width)
        batch = all_seeds[places].tolist()
        runs = jax.tree.map(PerRun, jax.device_put((all_seeds[places], *offers.padded(batch, list(places >= count)))))
        carry = jax.tree.map(PerRun, (start(*fixed[:2], runs[0]), np.zeros(width, np.int32)))
        chunks = []
        for _, chunk, _ in host.run(
            (*fixed, runs), carry, horizon or len(log), batch, lambda done: f"round {done + 1}"
        ):
            chunks.append(np.asarray(chunk))
            if (chunks[-1][:, -1] < 0).all():
                break
        found += [run[run >= 0] for run in np.concatenate(chunks, axis=1)]
    return found[:count], found[count : len(all_seeds)]
