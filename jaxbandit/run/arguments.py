"""Checking the arguments that `simulate`, `sweep` and `tune` share, and converting each to a standard form."""

import itertools
import numbers
import reprlib
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any, TypeVar

import numpy as np

from jaxbandit.core import checks
from jaxbandit.engine import memory
from jaxbandit.engine.contract import RESERVED, TOTALS
from jaxbandit.engine.setup import MAX_HORIZON, checked_learner
from jaxbandit.engine.setup import checked_horizon as checked_horizon
from jaxbandit.metrics import BY_NAME
from jaxbandit.protocols import Learner, Metric

Learners = Learner | Mapping[str, Learner] | Sequence[Learner]
Metrics = str | Metric | Iterable[str | Metric] | Mapping[str, str | Metric]
Seeds = int | Iterable[int]
Record = int | str | Iterable[int]

T = TypeVar("T")

POINTS = 200
_MOST_LISTED = 10**7


def listed(name: str, values: Iterable[T]) -> list[T]:
    """Convert `values` to a list. Raise if there are too many to hold as Python objects."""
    too_many = isinstance(values, Sized) and len(values) > _MOST_LISTED
    if too_many or len(found := list(itertools.islice(values, _MOST_LISTED + 1))) > _MOST_LISTED:
        raise ValueError(f"{name} must list at most {_MOST_LISTED:,} values, got {reprlib.repr(values)}")
    return found


def is_sequence(value: object) -> bool:
    """Whether `value` is a collection of values. A string is not, and nor is an array with no axes."""
    return isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "shape", None) != ()


def horizons(horizon: object) -> list[int]:
    """Check one horizon, or several different ones, and return a list."""
    return distinct("horizon", horizon, 1, MAX_HORIZON) if is_sequence(horizon) else [checked_horizon(horizon)]


def named(learners: Learners) -> dict[str, Learner]:
    """The learners by name. A learner without a name gets that of its class, or its `repr` if the class repeats."""
    if isinstance(learners, Mapping):
        pairs = list(learners.items())
    else:
        given: list[Any] = list(learners) if isinstance(learners, list | tuple) else [learners]
        kinds = [type(learner).__name__ for learner in given]
        pairs = [(kind if kinds.count(kind) == 1 else repr(x), x) for kind, x in zip(kinds, given, strict=True)]
    for name, learner in pairs:
        checked_learner(learner)
        checks.instance("a learner's name", name, str, "'UCB1'")
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError(
            f"learners must be one or more learners, each with its own name, got {[name for name, _ in pairs]}"
        )
    return dict(pairs)


def named_metrics(metrics: Metrics | None, variable: str | None = None) -> dict[str, Metric]:
    """The metrics by name. `variable` is added if it is a built-in metric.

    The names in `TOTALS` are accepted and dropped, because every run records them.
    """
    if isinstance(metrics, Mapping):
        pairs = list(metrics.items())
    else:
        given: Any = () if metrics is None else metrics if is_sequence(metrics) else [metrics]
        names = {type(metric): name for name, metric in BY_NAME.items()}
        given = [x if isinstance(x, str) else checks.instance("a metric", x, Metric, "metrics.Pulls()") for x in given]
        pairs = [(x if isinstance(x, str) else names.get(type(x), type(x).__name__), x) for x in given]
    found: dict[str, Metric] = {}
    for name, metric in pairs:
        if isinstance(metric, str) and checks.choice("each of metrics", metric, [*BY_NAME, *TOTALS]) == name in TOTALS:
            continue
        if checks.instance("a metric's name", name, str, "'pulls'") in (*RESERVED, *found):
            raise ValueError(
                f"metrics must have different names, none of {list(RESERVED)}, got {name!r}. Pass a dict to name them."
            )
        metric = BY_NAME.get(metric, metric) if isinstance(metric, str) else metric
        found[name] = checks.instance(f"the metric {name!r}", metric, Metric, "metrics.Pulls()")
        if (better := found[name].better) is not None:
            checks.choice(f"{type(metric).__name__}.better", better, ["lower", "higher"])
        place = f"{type(metric).__name__}.needs_same"
        for need in checks.instance(place, found[name].needs_same, tuple, "('rounds',)"):
            checks.choice(f"each of {place}", need, ["rounds", "means"])
    return found | {variable: BY_NAME[variable]} if variable in BY_NAME and variable not in found else found


def distinct(name: str, values: object, low: int, high: int) -> list[int]:
    """Return `values` as a list, if they are one or more different whole numbers from `low` to `high`."""
    if not (isinstance(values, Iterable) and is_sequence(values)):
        raise TypeError(f"{name} must be a sequence of whole numbers, got {reprlib.repr(values)}")
    checked = [checks.integer(f"each of {name}", value, low, high) for value in listed(name, values)]
    if not checked or len(set(checked)) < len(checked):
        raise ValueError(f"{name} must be one or more different numbers, got {reprlib.repr(checked)}")
    return checked


def seed_list(seeds: object, name: str = "seeds") -> Sequence[int]:
    """The seeds to run. `seeds=3` means 0, 1 and 2, and a sequence gives the seeds themselves."""
    if isinstance(seeds, numbers.Real):
        return range(checks.integer(name, seeds))
    if isinstance(seeds, range) and seeds:  # checking the two ends is enough, however long the range is
        distinct(name, {seeds[0], seeds[-1]}, 0, checks.INT32_MAX)
        return seeds
    return distinct(name, seeds, 0, checks.INT32_MAX)


def recorded_rounds(record: object, horizon: int) -> Sequence[int]:
    """The rounds to record, in increasing order. The last one is the horizon."""
    if isinstance(record, str):
        if checks.choice("record", record, ["all", "log"]) == "all":
            return range(1, horizon + 1)
        return np.unique(np.geomspace(1, horizon, POINTS).round().astype(int)).tolist()
    if isinstance(record, numbers.Real):
        count = checks.integer("record", record)
        if count >= horizon:
            return range(1, horizon + 1)
        check_records(1, count)
        return (np.arange(1, count + 1) * horizon // count).tolist()
    return sorted({*distinct("record", record, 1, horizon), horizon})


def all_recorded_rounds(record: Record, horizons: Sequence[int]) -> Sequence[int]:
    """The rounds to record for any of the `horizons`. Rounds in a list must only be within the longest horizon."""
    longest = recorded_rounds(record, max(horizons))
    if len(horizons) == 1 or len(longest) == max(horizons):
        return longest
    others = [[horizon] if is_sequence(record) else recorded_rounds(record, horizon) for horizon in horizons]
    return sorted(set(longest).union(*others))


def check_records(runs: int, points: int, numbers: int = len(TOTALS)) -> None:
    """Raise if the records would not fit in memory. They hold `numbers` values per run and recorded round."""
    fewer = "seeds or grid points" if numbers <= 2 * len(TOTALS) else "seeds, grid points or metrics"
    memory.check(
        8 * runs * points * numbers,
        f"recording {points:,} rounds of {runs:,} runs",
        f"Record fewer rounds (record=100, or record=1 for final values only), or use fewer {fewer}.",
    )
