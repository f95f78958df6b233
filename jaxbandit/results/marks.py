"""Finding the best rows of a table, and the rows that cannot be told from them."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxbandit.core import checks
from jaxbandit.intervals import holm, paired
from jaxbandit.results.ranking import Rule, Runs


class Seeds(str):
    """The final value of each seed, which a summary keeps in its `attrs` so that a table can pair its rows.

    It is a string because pandas compares `attrs` when it joins frames, and writes them to some files as JSON.
    """

    labels: pd.Index
    samples: NDArray[np.float64]
    binary: bool
    level: float
    better: str | None
    along: Sequence[str]
    rule: Rule
    runs: Runs

    @classmethod
    def of(
        cls,
        labels: pd.Index,
        samples: NDArray[np.float64],
        binary: bool,
        level: float,
        better: str | None,
        along: Sequence[str],
        rule: Rule,
        runs: Runs,
    ) -> Self:
        """`samples` has a row for each of `labels`. `better` and `along` are the defaults for `table`."""
        made = cls(f"{samples.shape[1]} seeds, level {level}, better {better}, along {list(along)}")
        made.labels, made.samples, made.binary = labels, samples, binary
        made.level, made.better, made.along = level, better, along
        made.rule, made.runs = rule, runs
        return made

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies `attrs` in nearly every operation

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)  # so that a pickled frame opens without jaxbandit

    def places(self, index: pd.Index, means: NDArray[np.float64]) -> list[int] | None:
        """Where these rows are, which may have been selected, sorted or renamed. None if they are other rows."""
        places = {label: i for i, label in enumerate(self.labels)}
        own = np.asarray(self.samples, float).mean(axis=1)
        if all(label in places and own[places[label]] == mean for label, mean in zip(index, means, strict=True)):
            rows = [places[label] for label in index]
        elif len(index) == len(own) and np.array_equal(own, means):
            rows = list(range(len(own)))
        elif len(set(own)) == len(own):
            rows = np.abs(own - means[:, None]).argmin(axis=1).tolist()
        else:
            return None
        return rows if len(set(rows)) == len(rows) and np.array_equal(own[rows], means) else None


class Marks(NamedTuple):
    """The position of the marked `column`, and for each row `"best"`, `"tied"` or None."""

    column: int
    rows: list[str | None]
    best: str
    tied: str

    def note(self, style: str) -> str:
        """What the marks mean, if tied rows are shown in `style`."""
        return f"Bold: {self.best}. {style}: {self.tied}."


def of(frame: pd.DataFrame, better: str | None, along: str | Iterable[str] | None) -> Marks:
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
    seeds = frame.attrs.get("seeds")
    seeds = seeds if isinstance(seeds, Seeds) else None
    places = seeds.places(frame.index, means) if seeds else None
    samples = seeds.samples[places] if seeds and places is not None else None
    if better is None and seeds and samples is not None:  # edited values may have another direction
        better = seeds.better
    if better is None:
        raise ValueError("mark_best must know which values are good: pass better='lower' or better='higher'")
    losses = means if checks.choice("better", better, ["lower", "higher"]) == "lower" else -means
    if np.isnan(low[~np.isnan(means)]).any():
        raise ValueError("mark_best needs an interval for each mean, and so two or more seeds")

    rows: list[str | None] = [None] * len(frame)
    # The user may have dropped or renamed a level, such as the horizon, along which rows must not compete.
    index = seeds.labels[places] if seeds and places is not None and along is None else frame.index
    groups = _groups(index, along, seeds, ~np.isnan(means))
    for group in groups:
        best = group[losses[group].argmin()]
        if "stopped" in keys and better == "lower" and frame["stopped"].iloc[best] < 1:
            raise ValueError(
                f"mark_best cannot name the fastest row: some runs of {frame.index[best]!r} had not stopped, so "
                "its mean is only a lower bound. Run it again with a longer horizon."
            )
        if seeds and places is not None:
            seeds.runs.check(seeds.rule, [places[row] for row in group], means[group])
        elif len(group) > 1:
            _check_edited(frame.iloc[group], seeds)
        if seeds and samples is not None:
            tied = _p_against(best, group, samples, seeds.binary) >= 1 - seeds.level
        else:
            tied = (low[group] <= high[best]) & (high[group] >= low[best])
        for row, close in zip(group, tied, strict=True):
            rows[row] = "best" if means[row] == means[best] else "tied" if close else None

    winner = f"the {'lowest' if better == 'lower' else 'highest'} mean{' in its group of rows' * (len(groups) > 1)}"
    if seeds is None or samples is None:
        return Marks(column, rows, winner, "its interval overlaps that of the best")
    test = "McNemar's exact test" if seeds.binary else "paired t test"
    details = f"{test} on {samples.shape[1]:,} seeds, Holm's correction for all pairs, level {1 - seeds.level:.3g}"
    return Marks(column, rows, winner, f"not significantly different from the best ({details})")


def _check_edited(rows: pd.DataFrame, seeds: Seeds | None) -> None:
    """Apply the rule for rankings to a summary that was rounded, joined or edited, with what it still tells."""
    rule = seeds.rule if seeds else Rule.of(str(rows.columns.name), {})
    if seeds:
        rule.check_means(seeds.runs.reacts)
        if rows.index.isin(seeds.labels).all() and seeds.labels.is_unique:
            rule.check_rounds(seeds.runs.rounds[seeds.labels.get_indexer(rows.index)])
    if "horizon" in rows.index.names and rows.columns.name is not None:
        rule.check_rounds(rows.index.get_level_values("horizon").to_numpy(float))
    if "rounds" in rows and rows.columns.name is not None and rows["rounds"].notna().any():
        rule.check_rounds(rows["rounds"].to_numpy(float))


def _groups(
    index: pd.Index, along: str | Iterable[str] | None, seeds: Seeds | None, present: NDArray[np.bool_]
) -> list[list[int]]:
    """The rows that compete with each other: those that differ only in the levels `along`."""
    names = list(index.names)
    if along is not None:
        given = along if isinstance(along, Iterable) and not isinstance(along, str) else [along]
        varying = [checks.choice("each of along", name, [x for x in names if x is not None]) for name in given]
    elif seeds:
        varying = list(seeds.along)
        others = [name for name in seeds.labels.names if name not in names and name not in varying]
        if lost := [name for name in others if seeds.labels.get_level_values(name).nunique() > 1]:
            raise ValueError(
                f"mark_best cannot tell which rows compete, because the index no longer has {lost}. "
                "Keep those levels, or pass along= with the levels in which competing rows differ."
            )
        if not set(varying) & set(names):
            varying = [name for name in names if name not in seeds.labels.names]
    else:
        varying = ["learner"] if "learner" in names else [name for name in names if name != "horizon"]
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


def _p_against(best: int, group: list[int], samples: NDArray[np.float64], binary: bool) -> NDArray[np.float64]:
    """For each row of `group`, the p-value of its difference from `best`.

    It is corrected for all pairs in the group, because any row could have come out as the best.
    """
    own = samples[group]
    p = np.ones((len(group), len(group)))
    if pairs := list(itertools.combinations(range(len(group)), 2)):
        first, second = np.array(pairs).T
        raw = np.concatenate([paired(own[i], own[i + 1 :], 0.95, binary)["p"] for i in range(len(group) - 1)])
        p[first, second] = p[second, first] = holm(raw)
    return p[group.index(best)]
