"""Finding the best rows of a table, and the rows that cannot be told from them."""

import itertools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from jaxbandit.core import checks
from jaxbandit.intervals import holm, paired
from jaxbandit.results import dimensions, ranking
from jaxbandit.results.ranking import REACTS, Rule
from jaxbandit.results.statistics import Finals
from jaxbandit.support.labels import span


class Summarised(Protocol):
    """The part of a `Result` that the paired test needs."""

    @property
    def data(self) -> xr.Dataset: ...

    @property
    def config(self) -> dimensions.Config: ...

    def variable(self, name: str | None = None) -> xr.DataArray: ...


class Marks(NamedTuple):
    """The position of the marked `column`, and for each row `"best"`, `"tied"` or None."""

    column: int
    rows: list[str | None]
    best: str
    tied: str

    def note(self, style: str) -> str:
        """What the marks mean, if tied rows are shown in `style`."""
        return f"Bold: {self.best}. {style}: {self.tied}."


def of(frame: pd.DataFrame, better: str | None, along: str | Iterable[str] | None, result: Summarised | None) -> Marks:
    """See `mark_best` of `table`."""
    keys = list(frame.columns)
    column = next((i for i in range(len(keys)) if keys[i + 1 : i + 3] == ["low", "high"]), None)
    if column is None or not all(map(pd.api.types.is_float_dtype, frame.dtypes.iloc[column : column + 3])):
        raise ValueError(
            f"mark_best needs a column of means, followed by the columns 'low' and 'high', but frame has {keys}. "
            "Pass a frame such as result.summary()."
        )
    if "versus" in frame.index.names:
        raise ValueError("mark_best needs means, but frame has differences from compare. Pass result.summary().")
    means, low, high = frame.iloc[:, column : column + 3].to_numpy(float).T
    about = frame.attrs.get("ranking", {})  # see `statistics.summary`
    frame = frame.copy()
    frame.attrs = {}  # pandas would copy them for each group of rows
    finals, places = (None, []) if result is None else _located(frame, means, result)
    if better is None and np.isin(means, about.get("means", [])).all():  # edited values may have another direction
        better = about.get("better")
    if better is None:
        raise ValueError("mark_best must know which values are good: pass better='lower' or better='higher'")
    losses = ranking.losses(means, checks.choice("better", better, ["lower", "higher"]))
    if np.isnan(low[~np.isnan(means)]).any():
        raise ValueError("mark_best needs an interval for each mean, and so two or more seeds")

    rows: list[str | None] = [None] * len(frame)
    groups, level = _groups(frame.index, along, about, ~np.isnan(means)), about.get("level", 0.95)
    for group in groups:
        best = group[losses[group].argmin()]
        if better == "lower" and (_column(frame.iloc[[best]], "stopped", about) < 1).any():
            raise ValueError(
                f"mark_best cannot name the fastest row: some runs of {frame.index[best]!r} had not stopped, so "
                "its mean is only a lower bound. Run it again with a longer horizon."
            )
        if finals is None:
            _check_rows(frame.iloc[group], about)
            tied = (low[group] <= high[best]) & (high[group] >= low[best])
        else:
            own = [places[row] for row in group]
            finals.runs.check(finals.rule, own, means[group])
            tied = _p_against(group.index(best), finals.samples[own], finals.binary) >= 1 - level
        for row, close in zip(group, tied, strict=True):
            rows[row] = "best" if means[row] == means[best] else "tied" if close else None

    winner = "the lowest mean" if better == "lower" else "the highest mean"
    if len(groups) > 1:
        winner += " in its group of rows"
    if finals is None:
        return Marks(column, rows, winner, "its interval overlaps that of the best")
    test = "McNemar's exact test" if finals.binary else "paired t test"
    seeds = span((~np.isnan(finals.samples[places])).sum(axis=1).tolist())
    details = f"{test} on {seeds} seeds, Holm's correction for all pairs, level {1 - level:.3g}"
    return Marks(column, rows, winner, f"not significantly different from the best ({details})")


def _located(frame: pd.DataFrame, means: NDArray[np.float64], result: Summarised) -> tuple[Finals, list[int]]:
    """The final values of `result`, and the row of them that each row of `frame` summarises."""
    if not callable(getattr(result, "variable", None)):
        raise TypeError(f"result must be the Result that frame summarises, got a {type(result).__name__}")
    name = frame.columns.name
    finals = Finals(result.variable(None if name is None else str(name)), result.data, result.config)
    own = finals.frame({"mean": finals.means})["mean"]
    places = {label: i for i, label in enumerate(own.index)}
    for label, mean in zip(frame.index, means, strict=True):
        if label not in places or own.iloc[places[label]] != mean:
            raise ValueError(
                f"frame must hold rows of result.summary() with their labels and values, but the row {label!r} is not "
                "one. To change names, use result.rename. To mark edited rows by their intervals, leave out result."
            )
    return finals, [places[label] for label in frame.index]


def _column(rows: pd.DataFrame, name: str, about: Mapping[str, Any]) -> NDArray[np.float64]:
    """A column that tells how the runs ended. If it was dropped, any of the values that it had may apply."""
    return rows[name].to_numpy(float) if name in rows else np.array(about.get("endings", {}).get(name, [np.nan]), float)


def _check_rows(rows: pd.DataFrame, about: Mapping[str, Any]) -> None:
    """Apply the rule for rankings to the competing `rows` of a summary, which may have been joined or edited."""
    if len(rows) < 2 or (not about and rows.columns.name is None):
        return
    rule = Rule(*about["rule"]) if about else Rule.of(str(rows.columns.name), {})
    ended = _column(rows, "ended", about)
    rule.check_means(_column(rows, REACTS, about) > 0)
    rule.check_ended(ended < 1)
    if not (ended == 1).all():
        if not np.isnan(rounds := _column(rows, "rounds", about)).all():
            rule.check_rounds(rounds)
        if "horizon" in rows.index.names and about.get("horizons", True):
            rule.check_rounds(rows.index.get_level_values("horizon").to_numpy(float))


def _groups(
    index: pd.Index, along: str | Iterable[str] | None, about: Mapping[str, Any], present: NDArray[np.bool_]
) -> list[list[int]]:
    """The rows that compete with each other: those that differ only in the levels `along`."""
    names = list(index.names)
    if along is not None:
        given = along if isinstance(along, Iterable) and not isinstance(along, str) else [along]
        varying = [checks.choice("each of along", name, [x for x in names if x is not None]) for name in given]
    elif about:
        if lost := [name for name in about["apart"] if name not in names]:
            raise ValueError(
                f"mark_best cannot tell which rows compete, because the index no longer has {lost}. "
                "Keep those levels, or pass along= with the levels in which competing rows differ."
            )
        varying = about["along"]
        if varying and not set(varying) & set(names):  # they were renamed
            varying = [name for name in names if name not in about["apart"]]
    elif "learner" in names:
        varying = ["learner"]
    else:
        varying = [name for name in names if name != "horizon" and not dimensions.changes_env(name, {})]
    fixed = [index.get_level_values(i) for i, name in enumerate(names) if name not in varying]
    groups: dict[tuple[Hashable, ...], list[int]] = {}
    for row in np.flatnonzero(present).tolist():
        groups.setdefault(tuple(level[row] for level in fixed), []).append(row)
    if all(len(group) < 2 for group in groups.values()):
        raise ValueError(
            f"mark_best needs two or more rows that differ only in {varying or 'the learner or the grid point'}. "
            f"To compare other rows, pass along= with some of {names}."
        )
    return list(groups.values())


def _p_against(best: int, samples: NDArray[np.float64], binary: bool) -> NDArray[np.float64]:
    """For each row of `samples`, the p-value of its difference from the row `best`.

    It is corrected for all pairs, because any row could have come out as the best.
    """
    p = np.ones((len(samples), len(samples)))
    if pairs := list(itertools.combinations(range(len(samples)), 2)):
        first, second = np.array(pairs).T
        raw = np.concatenate([paired(samples[i], samples[i + 1 :], 0.95, binary)["p"] for i in range(len(samples) - 1)])
        p[first, second] = p[second, first] = holm(raw)
    return p[best]
