"""The arrays that a call fills: each variable at the recorded rounds, and the final states."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit.backend.chunks import from_host
from jaxbandit.engine import memory
from jaxbandit.engine.contract import TOTALS
from jaxbandit.run import arguments
from jaxbandit.run.batches import Group
from jaxbandit.typing import State

Index = int | slice | np.ndarray


def shapes_of(group: Group) -> dict[str, tuple[int, ...]]:
    """The shape of each of a group's variables, for one run and one round."""
    return dict.fromkeys(TOTALS, ()) | {name: x.values.shape for name, x in group.program.measurements.items()}


def _dimensions(groups: Sequence[Group]) -> tuple[dict[str, tuple[str, ...]], dict[str, int]]:
    """The dimensions of each variable, and the greatest length of each dimension."""
    dims: dict[str, tuple[str, ...]] = dict.fromkeys(TOTALS, ())
    lengths: dict[str, int] = {}
    for group in groups:
        own: dict[str, int] = {}
        for name, named in group.program.measurements.items():
            if dims.setdefault(name, named.dims) != named.dims:
                raise ValueError(
                    f"{name!r} has the dimensions {list(dims[name])} in some runs and {list(named.dims)} in "
                    "others; give the two different names, or use separate calls"
                )
            for dim, length in zip(named.dims, named.values.shape, strict=True):
                if own.setdefault(dim, length) != length:
                    raise ValueError(
                        f"the dimension {dim!r} has length {length} in {name!r} but {own[dim]} in another metric or "
                        "diagnostic; give the two different names"
                    )
                lengths[dim] = max(lengths.get(dim, 0), length)
    if clashes := sorted(lengths.keys() & dims.keys()):
        raise ValueError(f"{clashes[0]!r} names both a dimension and a metric or diagnostic; rename one of them")
    return dims, lengths


class Records:
    """What the runs of some groups record.

    Attributes:
        values: Each variable, of shape (cases, seeds, rounds, ...). It is NaN where a case has no such entry.
        dims: The names of each variable's dimensions after the rounds.
        devices: For each case, the names of the devices that played it.
    """

    def __init__(self, groups: Sequence[Group], seeds: int, points: int) -> None:
        self.dims, lengths = _dimensions(groups)
        cases = sum(len(group.cases) for group in groups)
        shapes = {name: tuple(lengths[dim] for dim in dims) for name, dims in self.dims.items()}
        arguments.check_records(cases * seeds, points, sum(map(math.prod, shapes.values())))
        one_horizon, own = len({group.horizon for group in groups}) == 1, list(map(shapes_of, groups))
        self.devices: list[set[tuple[str, str]]] = [set() for _ in range(cases)]
        self.values = {}
        for name, shape in shapes.items():
            if one_horizon and all(each.get(name) == shape for each in own):
                whole = all(_is_count(name, group) for group in groups)
                self.values[name] = np.zeros((cases, seeds, points, *shape), np.int64 if whole else np.float64)
            else:
                self.values[name] = np.full((cases, seeds, points, *shape), np.nan)

    def put(self, cases: Index, seeds: Index, points: slice, values: Mapping[str, np.ndarray]) -> None:
        """Fill in the records of some runs. Any extra rows in `values` are padding, and are ignored."""
        for name, rows in values.items():
            own = rows.shape[rows.ndim - len(self.dims[name]) :]
            unpadded = rows[: len(seeds)] if isinstance(seeds, np.ndarray) else rows
            self.values[name][_cells(cases, seeds, points, own)] = unpadded

    def played_on(self, cases: np.ndarray, devices: set[tuple[str, str]]) -> None:
        """Note that runs of `cases` were played on `devices`."""
        for case in set(cases.tolist()):
            self.devices[case] |= devices

    def get(self, group: Group, cases: Index, seeds: Index, points: int) -> dict[str, np.ndarray]:
        """The first `points` recorded rounds of some runs, in the shapes that their `group` uses."""
        shapes = shapes_of(group).items()
        return {name: self.values[name][_cells(cases, seeds, slice(points), shape)] for name, shape in shapes}


def _cells(cases: Index, seeds: Index, points: slice, shape: tuple[int, ...]) -> tuple[Index, ...]:
    return cases, seeds, points, *map(slice, shape)


def _is_count(name: str, group: Group) -> bool:
    """Whether a variable holds whole numbers. A diagnostic never does: it is NaN for a learner that lacks it."""
    if name in group.one_run.metrics:
        return group.program.measurements[name].values.dtype.kind in "biu"
    return name == "optimal"


class FinalStates:
    """The learner's state at the end of every run, for `Result.state`.

    `played` tells which combinations of `labels` have a case. The last dimension varies fastest.
    """

    def __init__(
        self,
        groups: Sequence[Group],
        labels: Mapping[str, Sequence[Hashable]],
        played: Sequence[bool],
        seeds: Sequence[int],
    ) -> None:
        needed = sum(len(group.cases) * len(seeds) * memory.size_of(group.program.state.learner) for group in groups)
        memory.check(
            needed,
            "keep_state=True",
            "Use fewer seeds or grid points, or record only the part of the state that you need, with a metric.",
        )
        self._dims, self._seeds = list(labels), seeds
        points = itertools.compress(itertools.product(*labels.values()), played)
        self._cases = {point: case for case, point in enumerate(points)}
        self._like = {int(case): group.program.state.learner for group in groups for case in group.cases}
        self._leaves: dict[int, list[np.ndarray]] = {}

    def put(self, cases: np.ndarray, seeds: np.ndarray, state: list[np.ndarray]) -> None:
        """Keep the learner's part of the saved `state` of some runs."""
        for case in np.unique(cases).tolist():
            runs, own = np.flatnonzero(cases == case), state[: len(jax.tree.leaves(self._like[case]))]
            blank = [np.zeros((len(self._seeds), *leaf.shape[1:]), leaf.dtype) for leaf in own]
            for kept, leaf in zip(self._leaves.setdefault(case, blank), own, strict=True):
                kept[seeds[runs]] = leaf[runs]

    def put_cases(self, cases: np.ndarray, state: list[np.ndarray]) -> None:
        """Keep what `of_cases` returned."""
        self._leaves |= {case: [leaf[row] for leaf in state] for row, case in enumerate(cases.tolist())}

    def of_cases(self, cases: np.ndarray) -> list[np.ndarray]:
        """The leaves of the states of some `cases` of one group. Their first axes are the cases and the seeds."""
        by_leaf = zip(*(self._leaves[case] for case in cases.tolist()), strict=True)
        # A bfloat16 leaf that was read from a file has lost its dtype.
        return [np.stack([leaf.view(leaves[0].dtype) for leaf in leaves]) for leaves in by_leaf]

    def at(self, point: Mapping[str, Hashable], seeds: Sequence[int]) -> State:
        """The state at `point`, which has one label per dimension. The first axis of each leaf is the `seeds`."""
        case = self._cases[tuple(point[dim] for dim in self._dims)]
        places = {seed: place for place, seed in enumerate(self._seeds)}
        rows, (like, structure) = [places[seed] for seed in seeds], jax.tree.flatten(self._like[case])
        return structure.unflatten(from_host(leaf[rows], x) for leaf, x in zip(self._leaves[case], like, strict=True))

    def stack(self, states: Sequence[State], order: Sequence[int]) -> State:
        """Join some `states` along their seeds, and take the seeds at the positions `order`."""
        return jax.tree.map(lambda *leaves: jnp.concatenate(leaves)[np.array(order)], *states)
