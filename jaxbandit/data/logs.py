"""A log of past decisions."""

import dataclasses
import datetime
import functools
import reprlib
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.data import preprocessing as preparing
from jaxbandit.data import splits
from jaxbandit.data.preprocessing import Preprocessing
from jaxbandit.data.readers import columns
from jaxbandit.data.readers.columns import Levels
from jaxbandit.data.readers.dates import Dates

MOST_CONTEXTS = 100_000


class Origin(NamedTuple):
    """How a log was made. A copy from `dataclasses.replace` keeps this.

    Attributes:
        defaults: The options of `data.log` that the user left out.
        is_file: Whether the table was a file, whose rows may have lost their labels.
        problem: Where a simulated log left its environment.
    """

    defaults: tuple[str, ...] = ()
    is_file: bool = False
    problem: object = None


class Rows(NamedTuple):
    """Which rows a log holds. A copy from `dataclasses.replace` drops this, because it may hold other rows.

    Attributes:
        labels: The index of the table that it was read from, if it was not split.
        whole: The log that this one was split from, if any.
        positions: Each row's position in `whole`.
    """

    labels: pd.Index | None = None
    whole: "Log | None" = None
    positions: np.ndarray | None = None


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Log:
    """A log of past decisions, with one row per decision. `data.log` and `offline.simulate_log` return one.

    Attributes:
        actions: The arm that was played in each row, as a position in `arms`.
        rewards: The reward of each row.
        propensities: The probability with which the logging policy chose each row's action, or None if the log
            does not record it.
        arms: The names of the arms.
        context: The columns of side information, after checking and cleaning. Empty cells stay empty. A log without
            side information has no columns here.
        preprocessing: How the `features` are made from the context.
        times: The time of each decision, as a date in UTC or as a number. If it is None, the rows are assumed to be
            in order of time.
        groups: The user, or other group, that each row belongs to. If it is None, the rows are independent.
    """

    actions: np.ndarray
    rewards: np.ndarray
    propensities: np.ndarray | None
    arms: tuple[Hashable, ...]
    context: pd.DataFrame
    preprocessing: Preprocessing
    times: np.ndarray | None = dataclasses.field(default=None, kw_only=True)
    groups: pd.Categorical | None = dataclasses.field(default=None, kw_only=True)
    _origin: Origin = dataclasses.field(default=Origin(), kw_only=True)
    _held: Rows = dataclasses.field(default=Rows(), init=False)

    def _holding(self, rows: Rows) -> "Log":
        """A copy that knows which `rows` it holds."""
        log = dataclasses.replace(self)
        object.__setattr__(log, "_held", rows)
        return log

    def __len__(self) -> int:
        return len(self.actions)

    @functools.cached_property
    def features(self) -> np.ndarray:
        """The context as an array of numbers, of shape (rows, features)."""
        values: list[preparing.Values] = []
        for step in self.preprocessing.steps:
            column = self.context[step.column]
            if step.levels:
                values.append(Levels(column.cat.codes.to_numpy(np.int64), step.levels))
            elif column.dtype.kind == "M":
                values.append(Dates(column.to_numpy()))
            else:
                values.append(column.to_numpy(np.float64))
        return preparing.matrix(self.preprocessing, values, len(self))

    @functools.cached_property
    def _discrete(self) -> tuple[np.ndarray, pd.Index] | None:
        """Each row's discrete context and the contexts' labels, if no column holds fractions."""
        # A simulated log may hold its discrete context beside the columns that make its features.
        beside = self.context.columns.difference([step.column for step in self.preprocessing.steps])
        keys = self.context[beside] if len(beside) else self.context
        if keys.columns.empty or any(dtype.kind == "f" for dtype in keys.dtypes):
            return None
        codes = np.zeros(len(self), np.int64)
        for _, column in keys.items():
            own, values = columns.factorize((column.cat.codes if column.dtype == "category" else column).to_numpy())
            own[own < 0] = len(values)  # an empty cell is one more value
            codes, seen = columns.factorize(codes * (len(values) + 1) + own)
            if len(seen) > MOST_CONTEXTS:
                return None
        example = np.zeros(len(seen), np.int64)
        example[codes] = np.arange(len(self))
        return codes, keys.iloc[example].set_index(list(keys.columns)).index

    @property
    def _order(self) -> np.ndarray:
        """The rows in order of time."""
        return np.arange(len(self)) if self.times is None else np.argsort(self.times, kind="stable")

    @property
    def _whole(self) -> "Log":
        """The log that this one was split from. If it was not split, this is the log itself."""
        return self if self._held.whole is None else self._held.whole

    @property
    def _rows(self) -> np.ndarray:
        """Each row's position in `_whole`."""
        return np.arange(len(self)) if self._held.positions is None else self._held.positions

    @property
    def _index(self) -> pd.Index:
        """Each row's label in the table that it was read from."""
        if self._whole is not self:
            return self._whole._index[self._rows]
        return pd.RangeIndex(len(self)) if self._held.labels is None else self._held.labels

    def _part(self, rows: np.ndarray) -> "Log":
        context = self.context.iloc[rows].reset_index(drop=True)
        names = "actions", "rewards", "propensities", "times", "groups"
        by_row = {name: column[rows] for name in names if (column := getattr(self, name)) is not None}
        part = dataclasses.replace(self, context=context, **by_row)
        return part._holding(Rows(whole=self._whole, positions=self._rows[rows]))

    def split(
        self,
        fraction: float | None = None,
        *,
        by: str = "time",
        at: str | float | datetime.date | np.datetime64 | None = None,
        seed: int = 0,
    ) -> tuple["Log", "Log"]:
        """Split the log into two parts with no row in common: one for training, and one for evaluation.

        `offline.evaluate` and `train` warn if an agent has already learnt from some rows. They recognise any part of a
        split, the same table read again, and the same table with more rows at its end. They also recognise a DataFrame
        that was filtered, sliced or reordered, if it keeps a unique index and the agent was not loaded from a file. It
        must share enough rows to rule out chance: about 30, of which five have a reward. They do not recognise a log
        in which each arm always pays the same reward.

        Args:
            fraction: The share of the rows that go to the first part. The default is 0.5.
            by: With `"time"`, the first part gets the earliest rows, and rows with the same time stay together.
                With `"random"`, its rows are chosen at random, and the rows of a group stay together.
            at: The time at which the second part starts, such as `"2024-01-31"`. Use it instead of `fraction`.
                A time without a time zone is in UTC.
            seed: The seed of a random split.

        Returns:
            The two parts. Both keep all the arms, the preprocessing, and the order of their rows.

        Examples:
            >>> import jaxbandit as jb
            >>> import pandas as pd
            >>> frame = pd.DataFrame({"action": [0, 1, 1, 0], "reward": [1, 2, 3, 4], "day": [9, 7, 8, 6]})
            >>> early, late = jb.data.log(frame, propensity=0.5, time="day").split(0.75)
            >>> early.rewards.tolist(), late.rewards.tolist()
            ([2.0, 3.0, 4.0], [1.0])
        """
        first = splits.first_part(len(self), self.times, self.groups, fraction, by, at, seed)
        return self._part(np.flatnonzero(first)), self._part(np.flatnonzero(~first))

    def to_frame(self) -> pd.DataFrame:
        """Return the log as a DataFrame.

        It has the context columns, then `action` and `reward`, and then `propensity`, `time` and `group` if the log has
        them. If a context column has one of these names too, an underscore is added to one of the two: the first three
        keep their names, and `time` and `group` give way.
        """
        action = np.asarray(Levels(self.actions, self.arms).to_categorical())
        decisions = {"action": action, "reward": self.rewards, "propensity": self.propensities}
        others = {"time": self.times, "group": self.groups}
        if self.times is not None and np.array_equal(self.context.get("time"), self.times):
            del others["time"]
        taken: set[Hashable] = {*decisions}

        def renamed(columns: Iterable[tuple[Hashable, object]]) -> Iterator[tuple[Hashable, object]]:
            for name, values in columns:
                while name in taken:
                    name = f"{name}_"
                taken.add(name)
                yield name, values

        everything = [*renamed(self.context.items()), *decisions.items(), *renamed(others.items())]
        return pd.DataFrame({name: values for name, values in everything if values is not None})

    def __repr__(self) -> str:
        chances = "no propensities"
        if self.propensities is not None:
            chances = f"propensities from {self.propensities.min():.4g} to {self.propensities.max():.4g}"
        groups = "" if self.groups is None else f", in {len(self.groups.unique()):,} groups"
        return (
            f"Log of {len(self):,} decisions among {len(self.arms):,} arms {reprlib.repr(self.arms)}{groups}\n"
            f"  mean reward {self.rewards.mean():.4g}; {chances}\n  {self.preprocessing}"
        )
