"""What every way of reading a column shares: its distinct values as text, and errors that name a cell."""

import functools
from collections.abc import Hashable
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types

from jaxbandit.data.readers import cells, dates
from jaxbandit.data.readers.table import Table

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


class Levels(NamedTuple):
    """A column of categories: each row's index into the sorted `names`, or -1 for an empty cell."""

    codes: np.ndarray
    names: tuple[Hashable, ...]

    def to_categorical(self) -> pd.Categorical:
        mixed = len(set(map(type, self.names))) > 1  # pandas would turn whole numbers beside a fraction into floats
        return pd.Categorical.from_codes(self.codes, pd.Index(self.names, object if mixed else None))


class Text:
    """A column's distinct `values`, the same as `written` text, and each row's index among them in `codes`.

    An empty cell is written "".
    """

    def __init__(self, table: Table, column: int, series: pd.Series) -> None:
        self.table, self.column = table, column
        try:
            self.codes, distinct = pd.factorize(series)
        except (TypeError, NotImplementedError):
            raise TypeError(f"column {table.names[column]!r} must hold one number or word in each row") from None
        self.values = [*distinct.tolist(), ""] if self.codes.min() < 0 else distinct.tolist()  # at index -1
        self.written = [cells.tidy(str(value)) for value in self.values]

    @functools.cached_property
    def plain(self) -> list[str]:
        return list(map(cells.plain, self.written))

    @functools.cached_property
    def missing(self) -> np.ndarray:
        return np.array(list(map(cells.is_missing, self.plain)))

    @functools.cached_property
    def days_and_times(self) -> list[tuple[str, ...]]:
        return list(map(dates.split, self.plain))

    def first_row(self, chosen: ArrayLike) -> int:
        return int(np.asarray(chosen)[self.codes].argmax())

    def rows(self, chosen: ArrayLike) -> int:
        return int(np.asarray(chosen)[self.codes].sum())

    def cell(self, row: int) -> str:
        """The text in `row`, for a message."""
        return self.written[self.codes[row]]

    def refuse(self, bad: ArrayLike, fault: str) -> None:
        """Refuse the first row with one of the `bad` values, if there is any."""
        if np.any(bad):
            row = self.first_row(bad)
            refuse(self.table, row, self.column, f"{self.cell(row)[:100]!r} {fault}")


def series_of(table: Table, column: int) -> pd.Series:
    """A column as it was read."""
    series = table.frame.iloc[:, column]
    if series.dtype.kind in "mc":
        raise TypeError(
            f"column {table.names[column]!r} has type {series.dtype}. Convert it to real numbers, or leave it out."
        )
    return series


def holds_numbers(series: pd.Series) -> bool:
    """Whether every cell that is not empty has the type of a number or a Boolean."""
    return types.is_numeric_dtype(series) or (series.dtype == object and types.infer_dtype(series) in _NUMBERS)


def is_declared(table: Table, column: int) -> bool:
    """Whether the user said that a column holds categories, by `categories=` or by its type."""
    return column in table.declared or isinstance(table.frame.iloc[:, column].dtype, pd.CategoricalDtype)


def factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's index among the sorted distinct values, and those. Small whole numbers need no hash table."""
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() < len(values):
        present = np.bincount(values) > 0
        return (present.cumsum() - 1)[values], np.flatnonzero(present)
    return pd.factorize(values, sort=True, size_hint=1024)


def refuse(table: Table, row: int, column: int, fault: str) -> NoReturn:
    """Raise an error that names a cell."""
    raise ValueError(f"{table.where(row, column)}: {fault}")


def require(table: Table, column: int, values: np.ndarray, good: np.ndarray, rule: str) -> None:
    """Raise an error for the first row that is not `good`. The message states the `rule` that it breaks."""
    if not good.all():
        row, others = int(good.argmin()), int((~good).sum()) - 1
        more = f" (and {others:,} more rows)" if others else ""
        refuse(table, row, column, f"{rule}, got {values[row]:g}{more}")


def refuse_empty(table: Table, column: int, empty: np.ndarray) -> None:
    """Raise an error for the first row that is `empty`."""
    if empty.any():
        fault = f"the value is missing (empty or NaN). This column has {empty.sum():,} missing value(s)"
        refuse(table, int(empty.argmax()), column, f"{fault}. Fill them in, or leave out the rows.")


def as_categories(table: Table, column: int) -> str:
    """The end of a sentence that offers `categories=`."""
    return f", or pass categories=[{table.names[column]!r}] if the column holds categories"
