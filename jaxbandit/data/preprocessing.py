"""Turns columns into features, and keeps a record of how it was done."""

import dataclasses
import reprlib
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.data.blocks import blocks
from jaxbandit.data.lookup import among
from jaxbandit.data.readers import dates, quantities, times
from jaxbandit.data.readers.columns import Levels
from jaxbandit.data.readers.dates import Dates
from jaxbandit.data.readers.features import Values, values_of
from jaxbandit.data.readers.options import Options
from jaxbandit.data.readers.table import Source, Table
from jaxbandit.support.warn import warn

MOST_VALUES = 250_000_000

_CYCLES = {"date": ("year", "week"), "date and time": ("year", "week", "day")}


def _empty(values: Values) -> np.ndarray:
    if isinstance(values, Levels):
        return values.codes < 0
    return np.isnat(values.values) if isinstance(values, Dates) else np.isnan(values)


class Step(NamedTuple):
    """What is done to one column.

    Attributes:
        column: The name of the column.
        treatment: The kind of encoding, such as "one-hot" or "standardised".
        levels: Its categories, if it has any.
        mean: A number x becomes (x - mean) / scale. For a date, x is the number of days since 1970.
        scale: See `mean`.
        empty: The number of empty cells in the training data.
        fill: The value of x in an empty cell.
        dayfirst: Whether its dates had the day first, if that mattered.
    """

    column: str
    treatment: str
    levels: tuple[Hashable, ...] = ()
    mean: float = 0.0
    scale: float = 1.0
    empty: int = 0
    fill: float = 0.0
    dayfirst: bool | None = None

    @classmethod
    def of(cls, column: str, values: Values, one_hot: bool, standardize: bool) -> "Step":
        empty = _empty(values)
        step = cls(column, "Boolean", empty=int(np.count_nonzero(empty)))
        if isinstance(values, Levels):
            step = step._replace(levels=values.names)
            return step._replace(treatment="one-hot") if one_hot else step._replace(treatment="numbered", fill=-1.0)
        known = values.days() if isinstance(values, Dates) else values
        known = known[~empty] if step.empty else known
        if isinstance(values, Dates):
            step = step._replace(treatment="date and time" if (known % 1).any() else "date", dayfirst=values.dayfirst)
        elif ((known == 0) | (known == 1)).all():
            return step
        elif not standardize:
            return step._replace(treatment="as given", fill=float(known.mean()))
        else:
            step = step._replace(treatment="standardised")
        mean, scale = (known[0], 1) if known.min() == known.max() else (known.mean(), known.std())
        return step._replace(mean=float(mean), scale=float(scale), fill=float(mean))

    @property
    def names(self) -> list[str]:
        names = [f"{self.column}={level}" for level in self.levels] if self.treatment == "one-hot" else [self.column]
        names += [f"{self.column} ({cycle} {f})" for cycle in _CYCLES.get(self.treatment, ()) for f in ("sin", "cos")]
        return [*names, f"{self.column} is empty"] if self.empty else names

    def write(self, values: Values, part: slice, out: np.ndarray) -> None:
        """Write the features of the rows `part` into `out`, which holds zeros."""
        if isinstance(values, Levels):
            codes = values.codes[part]
            empty, known = codes < 0, (codes >= 0) & (codes < len(self.levels))
            if self.treatment == "one-hot":
                out[np.flatnonzero(known), codes[known]] = 1
            else:
                out[:, 0] = np.where(known, codes, self.fill)
        else:
            x = values.days(part) if isinstance(values, Dates) else values[part]
            empty = np.isnan(x)
            out[:, 0] = ((np.where(empty, self.fill, x) if empty.any() else x) - self.mean) / self.scale
            for index, cycle in enumerate(_CYCLES.get(self.treatment, ())):
                angle = 2 * np.pi * (x[~empty] / dates.CYCLES[cycle] % 1)
                out[~empty, 1 + 2 * index], out[~empty, 2 + 2 * index] = np.sin(angle), np.cos(angle)
        if self.empty:
            out[:, -1] = empty


@dataclasses.dataclass(frozen=True, repr=False)
class Preprocessing:
    """A record of how the columns of a table were turned into features. Print it for a report.

    Attributes:
        steps: What was done to each column. `to_frame` shows this as a table.
        constant: Whether a last feature was added that is always 1.
        notes: Other things that were done to the table, such as leaving out a column.
    """

    steps: tuple[Step, ...]
    constant: bool
    notes: tuple[str, ...] = ()

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the features, in order."""
        names = tuple(name for step in self.steps for name in step.names)
        return (*names, "constant") if self.constant else names

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame with one row for each column of the table.

        It gives the column's `treatment`, its categories (`levels`), its `mean` and `scale`, its number of `empty`
        cells, and the value that fills them (`fill`).
        """
        return pd.DataFrame(list(self.steps), columns=list(Step._fields)).set_index("column")

    def apply(
        self,
        source: Source,
        *,
        header: bool | None = None,
        decimal: str | None = None,
        sep: str | None = None,
        encoding: str | None = None,
        dayfirst: bool | None = None,
        sheet: str | int | None = None,
    ) -> np.ndarray:
        """Compute the features of new rows, with the same means, scales and categories as before.

        A new category gives a warning, and matches none of the known categories. The keyword arguments are the same
        as for `data.classification`.

        Args:
            source: A DataFrame, a path or an open file, with the same columns as the original table.

        Returns:
            An array of shape (rows, features).

        Examples:
            >>> import jaxbandit as jb
            >>> import pandas as pd
            >>> env = jb.data.classification(pd.DataFrame({"age": [20, 40], "plan": ["free", "pro"]}), "plan")
            >>> env.preprocessing.apply(pd.DataFrame({"age": [50]})).tolist()  # (50 - 30) / 10, and the constant
            [[2.0, 1.0]]
        """
        options = Options(header, decimal, sep, encoding, dayfirst, sheet)
        table = Table.read(source, [step.column for step in self.steps], options, every_row=True)
        return matrix(self, matching(self, table.using(positions(self, table))), len(table.frame))

    def __repr__(self) -> str:
        groups: dict[str, list[str]] = {}
        for step in self.steps:
            name = f"{step.column} ({len(step.levels)})" if step.levels else step.column
            groups.setdefault(step.treatment, []).append(name)
        if filled := [f"{step.column} ({step.empty:,})" for step in self.steps if step.empty]:
            groups["empty cells filled and flagged"] = filled
        lines = [f"{len(self.features):,} feature(s) from {len(self.steps):,} column(s)"]
        for treatment, names in groups.items():
            more = f" and {len(names) - 25} more" if len(names) > 25 else ""
            lines.append(f"{treatment}: {', '.join(names[:25])}{more}")
        if self.constant:
            lines.append("added a constant")
        return "\n  ".join([*lines, *self.notes])


def plan(
    table: Table,
    chosen: Sequence[int],
    one_hot: bool,
    standardize: bool,
    constant: bool,
    notes: Sequence[str] = (),
    time: int | None = None,
) -> tuple[Preprocessing, list[Values]]:
    """Decide how to encode the `chosen` columns. Return the preprocessing, and the values of those columns."""
    one_hot, standardize = checks.flag("one_hot", one_hot), checks.flag("standardize", standardize)
    titles = pd.Index([table.names[position] for position in chosen])
    if len(repeated := titles[titles.duplicated()]):
        raise ValueError(f"two columns are named {repeated[0]!r}. Rename one, or leave it out by its position.")
    values = {table.names[position]: values_of(table, position, position == time) for position in chosen}
    blank = [name for name, found in values.items() if _empty(found).all()]
    values = {name: found for name, found in values.items() if name not in blank}
    notes = [*table.notes, *notes]
    if blank:
        notes.append(f"left out, since every cell is empty: {', '.join(blank)}")
    steps = tuple(Step.of(name, found, one_hot, standardize) for name, found in values.items())
    return Preprocessing(steps, checks.flag("constant", constant), tuple(notes)), list(values.values())


def unscaled(preprocessing: Preprocessing, *, dates: bool) -> Preprocessing:
    """`preprocessing` with numbers in their own units, as `standardize=False` gives them. `dates` become days too."""

    def own_units(step: Step) -> Step:
        if step.treatment == "standardised":
            return step._replace(treatment="as given", mean=0.0, scale=1.0)
        return step._replace(mean=0.0, scale=1.0) if dates else step

    return dataclasses.replace(preprocessing, steps=tuple(map(own_units, preprocessing.steps)))


def positions(preprocessing: Preprocessing, table: Table) -> list[int]:
    """Where `table` has the columns that `preprocessing` was made for."""
    return [table.find("a preprocessed column", step.column) for step in preprocessing.steps]


def matching(preprocessing: Preprocessing, table: Table) -> list[Values]:
    """The values of the columns that `preprocessing` was made for. Categories keep their numbers; new ones follow."""
    values: list[Values] = []

    def warn_of_rows(rows: np.ndarray, position: int, fault: str) -> None:
        if rows.any():
            place = table.where(int(rows.argmax()), position)
            warn(f"{place}: {fault} ({rows.sum():,} row(s) in all).")

    for step, position in zip(preprocessing.steps, positions(preprocessing, table), strict=True):
        if step.levels:
            values.append(found := among(table, position, step.levels))
            codes, new = found.codes, list(found.names[len(step.levels) :])
            fault = f"the training data had only {reprlib.repr(step.levels)}, so {reprlib.repr(new)} match no category"
            warn_of_rows(codes >= len(step.levels), position, fault)
        elif step.treatment in _CYCLES:
            values.append(times.datetimes(table, position, step.dayfirst))
        else:
            values.append(quantities.numbers(table, position, gaps=True))
        if not step.empty:
            warn_of_rows(
                _empty(values[-1]), position, "the training data had no empty cell, so this is filled but not marked"
            )
    return values


def matrix(preprocessing: Preprocessing, values: Sequence[Values], rows: int) -> np.ndarray:
    """The features, of shape (rows, features)."""
    width = len(preprocessing.features)
    if rows * width > MOST_VALUES:
        widest = max(preprocessing.steps, key=lambda step: len(step.names))
        raise ValueError(
            f"{rows:,} rows of {width:,} features are over the limit of {MOST_VALUES:,} values. Use fewer rows or "
            f"columns. The column {widest.column!r} gives the most features, {len(widest.names):,}."
        )
    x = np.zeros((rows, width))
    starts = np.cumsum([0, *(len(step.names) for step in preprocessing.steps)])
    for part in blocks(rows, width):
        for start, end, step, found in zip(starts[:-1], starts[1:], preprocessing.steps, values, strict=True):
            step.write(found, part, x[part, start:end])
        x[part, starts[-1] :] = 1
    return x
