"""`tune`: choose settings on some seeds, and measure them on others."""

import dataclasses
import math
import numbers
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.core.protocols import Environment, Learner
from jaxbandit.engine import memory
from jaxbandit.results import Result, statistics
from jaxbandit.run import arguments, provenance
from jaxbandit.run.arguments import POINTS, Learners, Metrics, Record, Seeds
from jaxbandit.run.batches import Group
from jaxbandit.run.execute import Folder, Runner, planned
from jaxbandit.run.fields import at_point
from jaxbandit.run.grid import Axis, Case, Grid, axes_of, cases_of, label_of, size_of
from jaxbandit.run.records import shapes_of
from jaxbandit.run.sweeps import run_cases


@dataclasses.dataclass(frozen=True)
class Tuning:
    """What `tune` found. If it was given several learners, the first three are dicts by name.

    Attributes:
        best: The winning grid point.
        learner: The learner with those settings.
        search: Final values at every grid point, on the seeds that chose. They flatter the winner.
        result: The winners on fresh seeds: the numbers to report.
    """

    best: dict[str, Any]
    learner: Any
    search: Any
    result: Result

    def summary(self, variable: str = "regret") -> pd.DataFrame:
        """The winners' final means with intervals, on the fresh seeds."""
        return self.result.summary(variable)


def tune(
    env: Environment,
    learners: Learners,
    grid: Grid | Mapping[str, Grid],
    *,
    horizon: int,
    seeds: Seeds = 100,
    report_seeds: Seeds | None = None,
    record: Record = POINTS,
    metrics: Metrics | None = None,
    variable: str = "regret",
    better: str | None = None,
    keep_state: bool = False,
    progress: bool | None = None,
    store: Folder | None = None,
    executor: Any = None,
) -> Tuning:
    """Find the grid point with the best mean final `variable` on `seeds`, then run it on `report_seeds`.

    For several learners, `grid` maps a learner's name to its own grid; one with no grid runs as it is.
    `report_seeds` is a count of seeds that follow `seeds`, by default as many, or the seeds themselves.
    `variable` is any scalar total, metric or diagnostic. `better`, `"lower"` or `"higher"`, is needed where
    the variable does not say which is good. Warns if a winner lies on the edge of its grid.
    Other arguments are as for `simulate`.
    """
    horizon, keep_state = arguments.checked_horizon(horizon), checks.flag("keep_state", keep_state)
    seeds, rounds = arguments.seed_list(seeds), arguments.recorded_rounds(record, horizon)
    fresh = fresh_seeds(report_seeds, seeds)
    named, single = arguments.named(learners), isinstance(learners, Learner)
    measured = arguments.named_metrics(metrics, variable)
    arguments.check_records(len(named) * len(fresh), len(rounds))
    grids: Any = dict.fromkeys(named, grid) if single else checks.instance("grid", grid, Mapping, "{name: grid}")
    for name in grids:
        checks.choice("with several learners, a key of grid", name, named)
    axes = {name: axes_of(grids.get(name, {})) for name in named}
    arguments.check_records(sum(map(size_of, axes.values())) * len(seeds), 1)
    cases = {name: cases_of({name: named[name]}, env, axes[name], [horizon], measured) for name in named}
    for name in named:
        for key, axis in axes[name].items():
            if any(at_point(named[name], env, {key: value})[1] is not env for value in axis.values):
                raise ValueError(f"tune chooses a learner's settings, but {key!r} changes the environment; use sweep")

    runner = Runner(progress, store, executor)
    found = search(list(cases.values()), seeds, runner, variable, better, _Report(len(fresh), len(rounds), keep_state))
    best, tuned, searches, winners = {}, {}, {}, []
    for (name, own), (winner, finals, dims) in zip(cases.items(), found, strict=True):
        index = dict(
            zip(axes[name], np.unravel_index(winner, [len(a.values) for a in axes[name].values()]), strict=True)
        )
        best[name] = {key: _shown(axes[name][key], int(i)) for key, i in index.items()}
        tuned[name] = at_point(named[name], env, {key: axes[name][key].values[i] for key, i in index.items()})[0]
        winners.append(own[winner])
        labels = {key: axis.labels for key, axis in axes[name].items()}
        config = {"env": env, "learners": {name: named[name]}, "grid": labels, "horizon": horizon, **runner.config}
        settings = provenance.describe(config | provenance.of_metrics(measured)) | provenance.software()
        searches[name] = Result._from_arrays(finals, {**labels, "seed": seeds, "t": [horizon]}, settings, dims)
        _warn_of_edges(name, best[name], axes[name])

    config = {"env": env, "learners": tuned, "grid": {}, "tuned": best}
    labels = {} if single else {"learner": list(named)}
    result = run_cases(winners, labels, config, fresh, rounds, runner, keep_state)
    if single:
        (name,) = named
        return Tuning(best[name], tuned[name], searches[name], result)
    return Tuning(best, tuned, searches, result)


def _shown(axis: Axis, index: int) -> Any:
    """A winner's label, or the value itself where that is a tuple whose label is only its text."""
    label, value = axis.labels[index], axis.values[index]
    return value if type(value) is tuple and label == label_of(value) else label


class _Report(NamedTuple):
    """What will be kept of each winner."""

    seeds: int
    points: int
    states: bool

    def check(self, groups: Sequence[Group], winners: int) -> None:
        """Refuse, before the search, a report that might not fit after it."""
        numbers = max(sum(map(math.prod, shapes_of(group).values())) for group in groups)
        state = max(memory.size_of(group.program.state.learner) for group in groups) * self.states
        remedy = "Use fewer report_seeds, recorded rounds (record=) or metrics" + ", or no keep_state" * self.states
        needed = winners * self.seeds * (8 * self.points * numbers + state)
        memory.check(needed, f"reporting on {self.seeds:,} seeds", f"{remedy}.")


class Contest(NamedTuple):
    """The index of the best case, and all the cases' final values with their dimensions."""

    winner: int
    finals: dict[str, np.ndarray]
    dims: dict[str, tuple[str, ...]]


def search(
    contests: Sequence[Sequence[Case]],
    seeds: Sequence[int],
    runner: Runner,
    variable: str = "regret",
    better: str | None = None,
    report: _Report | None = None,
) -> list[Contest]:
    """Run all the contests' cases together, and find the one with the best mean final `variable` in each."""
    cases = [case for contest in contests for case in contest]
    rivals = np.repeat([len(contest) > 1 for contest in contests], list(map(len, contests)))
    groups = planned(cases)
    for group in groups:
        shapes = shapes_of(group)
        if rivals[group.cases].any() or not rivals.any():
            checks.choice(f"for {cases[group.cases[0]].name}, variable", variable, shapes)
        if shapes.get(variable):
            raise ValueError(f"variable must be one number per run, but {variable!r} has shape {shapes[variable]}")
    if report:
        report.check(groups, len(contests))
    side = statistics.direction(variable, better, provenance.of_metrics(cases[0].setup.metrics))
    records = runner.execute(cases, groups, seeds, [cases[0].horizon])
    found = []
    for contest, end in zip(contests, np.cumsum(list(map(len, contests))), strict=True):
        finals = {name: x[end - len(contest) : end] for name, x in records.values.items()}
        means = finals[variable].mean(axis=(1, 2))
        found.append(Contest(int(means.argmin() if side == "lower" else means.argmax()), finals, records.dims))
    return found


def fresh_seeds(report_seeds: Seeds | None, seeds: Sequence[int]) -> Sequence[int]:
    """Seeds that share none with `seeds`. A count takes those that follow them."""
    fresh = arguments.seed_list(len(seeds) if report_seeds is None else report_seeds, "report_seeds")
    if report_seeds is None or isinstance(report_seeds, numbers.Real):
        first = max((seeds[0], seeds[-1]) if isinstance(seeds, range) else seeds) + 1
        checks.integer("the last of report_seeds", first + len(fresh) - 1)
        return range(first, first + len(fresh))
    arguments.check_records(len(fresh) + len(seeds), 1, 16)  # about what the set below needs
    if shared := sorted(set(fresh).intersection(seeds)):
        raise ValueError(f"report_seeds must differ from seeds, which chose the winner, but both have {shared[:5]}")
    return fresh


class GridEdgeWarning(UserWarning):
    """A tuned value is the least or the greatest that was tried."""


def _warn_of_edges(name: str, best: dict[str, Any], axes: dict[str, Axis]) -> None:
    for key, value in best.items():
        labels = axes[key].labels
        if len(labels) > 1 and all(type(x) in (int, float) for x in labels) and value in (min(labels), max(labels)):
            message = f"{name}: the best {key}, {value}, is on the edge of its grid; a better one may lie beyond"
            warnings.warn(message, GridEdgeWarning, stacklevel=3)
