"""The first stage of `tune`: finding the best point of each grid."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxbandit.core import checks
from jaxbandit.engine import memory
from jaxbandit.metrics import StoppingTime
from jaxbandit.protocols import Environment, Learner, Metric
from jaxbandit.results import ranking
from jaxbandit.run import provenance
from jaxbandit.run.batches import Group
from jaxbandit.run.execute import Runner, planned
from jaxbandit.run.fields import at_point
from jaxbandit.run.grid import Axis, Case, label_of, metrics_of
from jaxbandit.run.records import shapes_of
from jaxbandit.support.labels import texts
from jaxbandit.support.warn import warn


class Report(NamedTuple):
    """What will be kept of each winner."""

    seeds: int
    points: int
    states: bool

    def check(self, groups: Sequence[Group], winners: int) -> None:
        """Check before the search that the winners' records will fit in memory."""
        numbers = max(sum(map(math.prod, shapes_of(group).values())) for group in groups)
        state = max(memory.size_of(group.program.state.learner) for group in groups) if self.states else 0
        remedy = "Use fewer report_seeds, recorded rounds (record=) or metrics"
        if self.states:
            remedy += ", or no keep_state"
        needed = winners * self.seeds * (8 * self.points * numbers + state)
        memory.check(needed, f"reporting on {self.seeds:,} seeds", f"{remedy}.")


class Choice(NamedTuple):
    """The index of a group's best case by `variable`, and the final values of all its cases, with their dimensions."""

    winner: int
    finals: Mapping[str, NDArray[np.number]]
    dims: dict[str, tuple[str, ...]]
    variable: str
    metrics: dict[str, Metric]


def search(
    candidates: Sequence[Sequence[Case]],
    seeds: Sequence[int],
    runner: Runner,
    variable: str | None,
    better: str | None,
    report: Report,
    keys: Sequence[str],
) -> list[Choice]:
    """Run all the cases together. In each group of `candidates`, find the case with the best mean final `variable`.

    `keys` are the names of the dimensions that the cases stand for.
    """
    cases = [case for own in candidates for case in own]
    groups, config = planned(cases, keys), provenance.of_metrics(metrics_of(cases))
    group_of = {int(case): group for group in groups for case in group.cases}
    ends = np.cumsum(list(map(len, candidates))).tolist()
    places = [range(end - len(own), end) for own, end in zip(candidates, ends, strict=True)]
    any_grid = any(len(own) > 1 for own in candidates)
    rules = []
    for own in places:  # all of this is checked before the long search
        reacts = [group_of[case].reacts for case in own]
        name = ranking.default_variable(any(reacts)) if variable is None else variable
        for group, case in {group_of[case]: case for case in reversed(own)}.items():
            shapes = shapes_of(group)
            if len(own) > 1 or not any_grid:
                checks.choice(f"for {cases[case].name}, variable", name, shapes)
            if shapes.get(name):
                raise ValueError(f"variable must be one number per run, but {name!r} has shape {shapes[name]}")
        is_time = isinstance(cases[own[0]].setup.metrics.get(name), StoppingTime)
        rule = ranking.Rule.of(name, config)._replace(is_time=is_time)
        if len(own) > 1:
            rule.check_means(reacts)
        rules.append((rule, ranking.direction(name, better, config)))
    report.check(groups, len(candidates))
    rounds = sorted({case.horizon for case in cases})
    records = runner.execute(cases, groups, seeds, rounds)
    found = []
    for own, (rule, side) in zip(places, rules, strict=True):
        finals = {name: x[own.start : own.stop] for name, x in records.values.items()}
        horizon = cases[own[0]].horizon
        last = {name: x[:, :, rounds.index(horizon)] for name, x in finals.items()}
        means = last[rule.variable].mean(axis=1)
        ranking.Runs.of(horizon, last).check(rule, list(range(len(means))), means)
        winner = int(ranking.losses(means, side).argmin())
        found.append(Choice(winner, finals, records.dims, rule.variable, metrics_of(cases[own.start : own.stop])))
    return found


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


def warn_of_edges(name: str, learner: Learner, env: Environment, best: dict[str, Any], axes: dict[str, Axis]) -> None:
    for key, value in best.items():
        labels = axes[key].labels
        if len(labels) > 1 and all(type(x) in (int, float) for x in labels) and value in (min(labels), max(labels)):
            labels_are_values = labels == list(map(label_of, axes[key].values))
            if labels_are_values and _is_limit(learner, env, key, value, value == min(labels)):
                continue
            shown = texts(labels)[labels.index(value)]
            message = f"{name}: the best {key}, {shown}, is on the edge of its grid; a better one may lie beyond"
            warn(message, GridEdgeWarning)
