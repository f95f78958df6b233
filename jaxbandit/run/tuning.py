"""`tune`: choose settings on some seeds, and measure them on others."""

import contextlib
import dataclasses
import math
import numbers
import warnings
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxbandit.core import checks
from jaxbandit.core.protocols import Environment, Learner
from jaxbandit.engine import memory
from jaxbandit.metrics import StoppingTime
from jaxbandit.results import Result, ranking, tables
from jaxbandit.run import arguments, provenance
from jaxbandit.run.arguments import POINTS, Learners, Metrics, Record, Seeds
from jaxbandit.run.batches import Group
from jaxbandit.run.execute import Folder, Runner, planned
from jaxbandit.run.fields import at_point
from jaxbandit.run.grid import Axis, Case, Grid, axes_of, cases_of, label_of, metrics_of, size_of
from jaxbandit.run.records import shapes_of
from jaxbandit.run.sweeps import run_cases
from jaxbandit.support import html
from jaxbandit.support.warn import warn

if TYPE_CHECKING:
    from distributed import Client


@dataclasses.dataclass(frozen=True, repr=False)
class Tuning:
    """What `tune` found. It prints as a table of the winning settings and their results.

    If `tune` was given several learners, `best`, `learner` and `search` are dictionaries by the learner's name.

    Attributes:
        best: The winning grid point, as a dictionary from each key of the grid to its value.
        learner: The learner with those settings.
        search: A `Result` with the final values at every grid point, on the seeds that chose the winner.
            The winner's values there are too optimistic.
        result: The runs of the winners on new seeds. These are the numbers to report.
    """

    best: dict[str, Any]
    learner: Any
    search: Any
    result: Result

    def summary(self, variable: str | None = None) -> pd.DataFrame:
        """The final means of the winners on the new seeds, with their intervals. See `Result.summary`."""
        return self.result.summary(variable)

    def _table(self) -> tuple[str, tables.Cells]:
        """A heading, and a row for each learner with its settings and the variable that chose them."""
        data, variable = self.result.data, self.result.config.get("tuned_by", "regret")
        with warnings.catch_warnings():  # the column `stopped` gives the same information
            warnings.filterwarnings("ignore", ".* had not stopped")
            header, rows, names = tables.cells(self.summary(variable).drop(columns="se"))
        values = {row[0]: row[names:] for row in rows}
        best = self.best if "learner" in data.dims else {rows[0][0]: self.best}
        missing = ["n/a"] * len(header[names:])
        rows = [[name, _in_words(point), *values.get(name, missing)] for name, point in best.items()]
        heading = f"Tuning by {variable} at round {int(data['t'][-1]):,}, measured on {data.sizes['seed']:,} new seeds"
        return heading, tables.Cells(["learner", "best settings", *header[names:]], rows, 2)

    def __repr__(self) -> str:
        heading, cells = self._table()
        return f"{heading}:\n{tables.plain(cells)}"

    def _repr_html_(self) -> str:
        heading, (header, rows, names) = self._table()
        return html.table(header, rows, title=f"{heading}.", names=names, limit=len(rows))


def _in_words(point: Mapping[str, object]) -> str:
    texts = {key: f"{x:.6g}" if isinstance(x, float) else str(x) for key, x in point.items()}
    return ", ".join(f"{key}={x if len(x) <= 40 else x[:37] + '...'}" for key, x in texts.items()) or "(not tuned)"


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
    variable: str | None = None,
    better: str | None = None,
    keep_state: bool = False,
    progress: bool | None = None,
    store: Folder | None = None,
    executor: "Executor | Client | None" = None,
) -> Tuning:
    """Choose the best settings on some seeds, and then measure them on new seeds.

    The best grid point is the one with the best mean of `variable` at the horizon. A tie goes to the first point.
    A `GridEdgeWarning` tells you if a winning number is the smallest or the largest in its grid, unless the learner
    allows no value beyond it.

    Args:
        env: The environment. The grid must not change it.
        learners: One learner, or several in a list or in a dictionary by name.
        grid: The values to try for each setting, as for `sweep`. With several learners, it maps a learner's name
            to its own grid. A learner without a grid runs as it is.
        horizon: The number of rounds.
        seeds: The seeds that choose the winner: a count, for seeds from 0, or the seeds themselves.
        report_seeds: The seeds that measure the winner: a count of seeds that follow `seeds`, or the seeds
            themselves. By default, there are as many as in `seeds`.
        record: The rounds to record for the winners, as for `simulate`.
        metrics: Further metrics to record, as for `simulate`.
        variable: The total, metric or diagnostic to choose by. It must be one number per run. By default it is
            `"regret"`, or `"reward"` if the environment reacts to the learner's actions.
        better: Whether `"lower"` or `"higher"` values are good. It is needed if the variable does not declare it.
        keep_state: Whether to keep the winners' final states, as `result.state`.
        progress: Whether to show a progress bar. By default, long work in a terminal or a notebook shows one.
        store: A folder that keeps the runs, so that a later call computes only what is missing.
        executor: A `dask.distributed.Client` or a `concurrent.futures` executor to run the batches on.

    Returns:
        The winning settings, the learners with those settings, and their results on the new seeds.

    Raises:
        ValueError: If `variable` cannot be compared between the grid points. Examples are the regret of runs that
            stopped at different rounds, and the stopping time if some runs of the winner did not stop.
    """
    horizon, keep_state = arguments.checked_horizon(horizon), checks.flag("keep_state", keep_state)
    seeds, rounds = arguments.seed_list(seeds), arguments.recorded_rounds(record, horizon)
    fresh = fresh_seeds(report_seeds, seeds)
    named, single = arguments.named(learners), isinstance(learners, Learner)
    measured = arguments.named_metrics(metrics, variable)
    arguments.check_records(len(named) * len(fresh), len(rounds))
    grids: Mapping[str, Grid] = (
        dict.fromkeys(named, grid) if single else checks.instance("grid", grid, Mapping, "{name: grid}")
    )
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
    for (name, own), (winner, finals, dims, _) in zip(cases.items(), found, strict=True):
        index = dict(
            zip(axes[name], np.unravel_index(winner, [len(a.values) for a in axes[name].values()]), strict=True)
        )
        best[name] = {key: _shown(axes[name][key], int(i)) for key, i in index.items()}
        tuned[name] = at_point(named[name], env, {key: axes[name][key].values[i] for key, i in index.items()})[0]
        winners.append(own[winner])
        labels = {key: axis.labels for key, axis in axes[name].items()}
        config = {"env": env, "learners": {name: named[name]}, "grid": labels, "horizon": horizon, **runner.config}
        settings = provenance.describe(config | provenance.of_metrics(metrics_of(own))) | provenance.software()
        searches[name] = Result._from_arrays(finals, {**labels, "seed": seeds, "t": [horizon]}, settings, dims)
        _warn_of_edges(name, tuned[name], env, best[name], axes[name])

    config = {"env": env, "learners": tuned, "grid": {}, "tuned": best, "tuned_by": found[0].variable}
    labels = {} if single else {"learner": list(named)}
    result = run_cases(winners, labels, config, fresh, rounds, runner, keep_state)
    if single:
        (name,) = named
        return Tuning(best[name], tuned[name], searches[name], result)
    return Tuning(best, tuned, searches, result)


def _shown(axis: Axis, index: int) -> Hashable:
    """A winner's label. For a tuple that is labelled only by its text, it is the tuple itself."""
    label, value = axis.labels[index], axis.values[index]
    return value if type(value) is tuple and label == label_of(value) else label


class _Report(NamedTuple):
    """What will be kept of each winner."""

    seeds: int
    points: int
    states: bool

    def check(self, groups: Sequence[Group], winners: int) -> None:
        """Check before the search that the winners' records will fit in memory."""
        numbers = max(sum(map(math.prod, shapes_of(group).values())) for group in groups)
        state = max(memory.size_of(group.program.state.learner) for group in groups) * self.states
        remedy = "Use fewer report_seeds, recorded rounds (record=) or metrics" + ", or no keep_state" * self.states
        needed = winners * self.seeds * (8 * self.points * numbers + state)
        memory.check(needed, f"reporting on {self.seeds:,} seeds", f"{remedy}.")


class Choice(NamedTuple):
    """The index of a group's best case by `variable`, and the final values of all its cases, with their dimensions."""

    winner: int
    finals: Mapping[str, NDArray[np.number]]
    dims: dict[str, tuple[str, ...]]
    variable: str


def search(
    candidates: Sequence[Sequence[Case]],
    seeds: Sequence[int],
    runner: Runner,
    variable: str | None = None,
    better: str | None = None,
    report: _Report | None = None,
) -> list[Choice]:
    """Run all the cases together. In each group of `candidates`, find the case with the best mean final `variable`."""
    cases = [case for own in candidates for case in own]
    competes = np.repeat([len(own) > 1 for own in candidates], list(map(len, candidates)))
    groups, metrics = planned(cases), metrics_of(cases)
    if variable is None:
        variable = ranking.default_variable(any(group.reacts for group in groups))
    config = provenance.of_metrics(metrics)
    for group in groups:
        shapes = shapes_of(group)
        if competes[group.cases].any() or not competes.any():
            checks.choice(f"for {cases[group.cases[0]].name}, variable", variable, shapes)
        if shapes.get(variable):
            raise ValueError(f"variable must be one number per run, but {variable!r} has shape {shapes[variable]}")
    if report:
        report.check(groups, len(candidates))
    side = ranking.direction(variable, better, config)
    rule = ranking.Rule.of(variable, config)._replace(is_time=isinstance(metrics.get(variable), StoppingTime))
    rule.check_means([group.reacts for group in groups if competes[group.cases].any()])  # before the long search
    records = runner.execute(cases, groups, seeds, [cases[0].horizon])
    found = []
    for own, end in zip(candidates, np.cumsum(list(map(len, candidates))), strict=True):
        finals = {name: x[end - len(own) : end] for name, x in records.values.items()}
        means = finals[variable].mean(axis=(1, 2))
        winner = int(means.argmin() if side == "lower" else means.argmax())
        _check_comparable(rule, cases[0].horizon, finals, means)
        found.append(Choice(winner, finals, records.dims, variable))
    return found


def _check_comparable(
    rule: ranking.Rule, horizon: int, finals: Mapping[str, NDArray[np.number]], means: NDArray[np.float64]
) -> None:
    """Raise unless the cases with these `finals` can be ranked against each other."""
    missing = np.full_like(finals["regret"], np.nan)
    runs = ranking.Runs.of(horizon, lambda name: finals.get(name, missing)[..., 0])
    runs.check(rule, list(range(len(means))), means)


def fresh_seeds(report_seeds: Seeds | None, seeds: Sequence[int]) -> Sequence[int]:
    """Seeds that are all different from `seeds`. If `report_seeds` is a count, they follow the largest of `seeds`."""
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
    """A tuned value is the smallest or the largest that was tried."""


def _is_limit(learner: Learner, env: Environment, key: str, value: float, lowest: bool) -> bool:
    """Whether the learner's constructor refuses the values beyond `value`, so that the grid cannot be wider."""
    step = 1e-6 * (abs(value) or 1)
    # The larger steps are for settings that must be whole numbers, or powers of two.
    for other in (value - step, value + step, value - 1, value + 1, value // 2, value * 2):
        if other < value if lowest else other > value:
            with contextlib.suppress(Exception):  # a user's check may raise anything
                at_point(learner, env, {key: other})
                return False
    return True


def _warn_of_edges(name: str, learner: Learner, env: Environment, best: dict[str, Any], axes: dict[str, Axis]) -> None:
    for key, value in best.items():
        labels = axes[key].labels
        if len(labels) > 1 and all(type(x) in (int, float) for x in labels) and value in (min(labels), max(labels)):
            labels_are_values = labels == list(map(label_of, axes[key].values))
            if labels_are_values and _is_limit(learner, env, key, value, value == min(labels)):
                continue
            message = f"{name}: the best {key}, {value}, is on the edge of its grid; a better one may lie beyond"
            warn(message, GridEdgeWarning)
