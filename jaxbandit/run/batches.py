"""Splitting cases and seeds into batches: runs that share a compiled program and advance together."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence

import jax
import numpy as np
from jax import Array
from jax.tree_util import PyTreeDef

from jaxbandit.backend.devices import Hardware
from jaxbandit.backend.programs import Program
from jaxbandit.cluster.arrays import LARGE
from jaxbandit.engine import dependence
from jaxbandit.engine.loop import stopped_in
from jaxbandit.engine.runs import BatchValue, PerRun, is_per_run, padding
from jaxbandit.engine.setup import Setup, as_array, dtype_of, with_shared_room
from jaxbandit.run import widths
from jaxbandit.run.grid import Case

_answers: dict[Hashable, bool] = {}


@dataclasses.dataclass(frozen=True)
class Batch:
    """Runs that share a compiled program, and have all played `t` rounds."""

    group: "Group"
    members: np.ndarray  # for each run, its index among the group's cases
    seeds: np.ndarray  # for each run, its index among `all_seeds`
    all_seeds: np.ndarray
    width: int
    t: int

    @functools.cached_property
    def cases(self) -> np.ndarray:
        """For each run, its index among all the cases."""
        return self.group.cases[self.members]

    @property
    def setup(self) -> Setup:
        """The setup as NumPy arrays, padded to `width` with copies of the last run.

        It is built on demand, because the setups of all the batches might not fit in memory.
        """
        padded = padding(len(self.members), self.width)
        leaves = [
            PerRun(column[self.members[padded]]) if per_run else column
            for column, per_run in zip(self.group.columns, self.group.per_run, strict=True)
        ]
        seeds = as_array(self.all_seeds[self.seeds[padded]])
        return self.group.structure.unflatten(leaves)._replace(seed=PerRun(seeds))

    @property
    def settings(self) -> list[BatchValue]:
        """The leaves of `setup`."""
        return jax.tree.leaves(self.setup, is_leaf=is_per_run)

    def last_rounds(self, saved: Callable[[], list[np.ndarray]]) -> np.ndarray:
        """For each run, the round after which it stopped, or else the horizon. `saved` gives the batch's state."""
        like, horizon, runs = self.group.program.state, np.int64(self.group.horizon), len(self.members)
        if like.stopped is None:
            return np.full(runs, horizon)
        stopped = stopped_in(saved(), like)[:runs]
        return np.where(stopped > 0, stopped, horizon)


class Traces:
    """The traces of one call. Setups that differ only in the values of their arrays share one."""

    def __init__(self) -> None:
        self._programs: dict[Hashable, Program] = {}

    def of(self, setup: Setup) -> Program:
        """The traced program of `setup`."""
        leaves, structure = jax.tree.flatten(setup)
        key = structure, tuple((np.shape(leaf), dtype_of(leaf)) for leaf in leaves)
        if key not in self._programs:
            self._programs[key] = Program.of(structure.unflatten(map(as_array, leaves)))
        return self._programs[key]


@dataclasses.dataclass(frozen=True, eq=False)
class Group:
    """Cases that share a compiled program and a horizon.

    Attributes:
        cases: The index of each of these cases among all the cases.
        horizon: The number of rounds.
        structure: The pytree structure of their setups.
        columns: One array per leaf of the setup.
        per_run: For each leaf, whether its column is stacked over the cases. If not, all the runs share it.
        traces: The traces that all the groups of the call share.
    """

    cases: np.ndarray
    horizon: int
    structure: PyTreeDef
    columns: list[np.ndarray]
    per_run: list[bool]
    traces: Traces

    @property
    def one_run(self) -> Setup:
        """The setup of the first case, without an axis of runs."""
        sizes = zip(self.columns, self.per_run, strict=True)
        return self.structure.unflatten(column[0] if own else column for column, own in sizes)

    @functools.cached_property
    def program(self) -> Program:
        """The traced program. Tracing finds mistakes in a learner before anything is compiled."""
        return self.traces.of(self.one_run)

    @functools.cached_property
    def reacts(self) -> bool:
        """Whether the environment reacts to the learner.

        One that ends its runs counts too, if its regret is that of the arms' rewards, which is lowest for a short run.
        """
        if not jax.tree.leaves(self.program.state.env):
            return False
        rules = self.one_run.spec.interaction
        ends = self.one_run.env.can_stop and (not rules.overrides("outcome") or rules.overrides("observations"))
        return ends or self._answer(dependence.reacts)

    @property
    def is_iid(self) -> bool:
        """Whether the environment's rounds are independent and identically distributed."""
        return self._answer(dependence.is_iid)

    def _answer(self, question: Callable[[Setup], bool]) -> bool:
        """Each question needs a trace of its own. Equal programs have the same answer, so it is found once."""
        key = question, self.program.digest
        if self.program.traced.hidden or key not in _answers:
            with self.program.context.applied():
                _answers[key] = question(self.one_run)
        return _answers[key]

    @property
    def shape(self) -> Hashable:
        """A key that is equal for two groups if their batches of the same width compile to the same program."""
        sizes = zip(self.columns, self.per_run, strict=True)
        return self.structure, tuple((own, column.shape[own:]) for column, own in sizes)

    @functools.cached_property
    def footprint(self) -> widths.Footprint:
        """The memory that one run uses."""
        program = self.program
        settings = sum(column[0].nbytes for column, own in zip(self.columns, self.per_run, strict=True) if own)
        return widths.Footprint(*program.working_bytes, program.state_bytes + settings, program.peak_bytes + settings)

    def width(self, runs: int, workers: int, hardware: Hardware) -> int:
        """The width of this group's batches, if it has `runs` to play."""
        horizon = self.horizon if self.program.state.stopped is None else None
        # Avoid padding if the user would see it, in what a callback prints or in a debugger.
        return widths.width(runs, horizon, self.footprint, workers, hardware, pad=not self.program.traced.hidden)

    def batches(self, seeds: np.ndarray, width: int, done: np.ndarray) -> Iterator[Batch]:
        """Batches of all the runs that have rounds left. `done` has the rounds played, by case and seed."""
        reached = done[self.cases].ravel()
        for t in np.unique(reached[reached < self.horizon])[::-1]:
            runs = np.flatnonzero(reached == t)
            for first in range(0, len(runs), width):
                members, seed_indices = np.divmod(runs[first : first + width], len(seeds))
                yield Batch(self, members, seed_indices, seeds, width, int(t))


def groups_of(cases: Sequence[Case]) -> list[Group]:
    """Sort the cases into groups that can share a compiled program."""
    found: dict[tuple[int, PyTreeDef, Hashable], dict[int, list[Array]]] = {}
    for index, setup in enumerate(with_shared_room([case.setup for case in cases])):
        leaves, structure = jax.tree.flatten(setup)
        kinds = tuple(id(x) if np.size(x) > LARGE else (np.shape(x), dtype_of(x)) for x in leaves)
        found.setdefault((cases[index].horizon, structure, kinds), {})[index] = leaves

    groups, traces = [], Traces()
    for (horizon, structure, _), members in found.items():
        by_leaf = list(zip(*members.values(), strict=True))
        # Scalars are always per run, so that a grid point computes exactly the same numbers alone as in a sweep.
        per_run = [
            np.ndim(first) == 0 or any(x is not first and not np.array_equal(x, first) for x in rest)
            for first, *rest in by_leaf
        ]
        columns = [
            as_array(np.stack(values) if own else values[0]) for values, own in zip(by_leaf, per_run, strict=True)
        ]
        groups.append(Group(np.array(list(members)), horizon, structure, columns, per_run, traces))
    return groups


def interleaved(queues: Sequence[Iterator[Batch]]) -> list[Batch]:
    """Take one batch from each queue in turn, so that the workers start on different compilations."""
    return [batch for row in itertools.zip_longest(*queues) for batch in row if batch is not None]
