"""Reads a column as numbers. Text whose decimal mark is ambiguous gives an error or a warning."""

from numbers import Number

import numpy as np
import pandas as pd

from jaxbandit.core.checks import FLOAT32_MAX
from jaxbandit.data.readers import cells, columns
from jaxbandit.data.readers.columns import Text
from jaxbandit.data.readers.table import Table
from jaxbandit.support.warn import warn

_LETTERS = {"t": 1.0, "f": 0.0}  # PostgreSQL's Booleans


def numbers(table: Table, column: int, gaps: bool = False) -> np.ndarray:
    """A column as float64. True and yes are 1, false and no are 0. With `gaps`, an empty cell is NaN."""
    series = settled(table, column)
    if columns.holds_numbers(series):
        values = floats(series, copy=table.line is None)
    else:
        values = parsed(Text(table, column, series))
    if not gaps:
        columns.refuse_empty(table, column, np.isnan(values))
    return finite(table, column, values)


def floats(series: pd.Series, copy: bool = False) -> np.ndarray:
    """Typed numbers as float64, with NaN for an empty cell."""
    if isinstance(series.dtype, np.dtype) and series.dtype != object:
        return series.to_numpy(np.float64, copy=copy)
    return series.to_numpy(np.float64, copy=copy, na_value=np.nan)


def largest(values: np.ndarray) -> float:
    """The largest magnitude among the cells that are not empty."""
    return float(np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values)))


def finite(table: Table, column: int, values: np.ndarray) -> np.ndarray:
    """Return `values`, or refuse one that is too large."""
    if largest(values) > FLOAT32_MAX:
        rule = "a number must be finite and fit in float32"
        columns.require(table, column, values, ~(abs(values) > FLOAT32_MAX), rule)
    return values


def settled(table: Table, column: int) -> pd.Series:
    """A column as it was read, or as text if pandas only assumed that the mark in 1.250 is decimal."""
    series, how = columns.series_of(table, column), table.parsed
    if not how or series.dtype.kind != "f" or how.mark in how.shown[column]:
        return series
    agreed = table.decimal(how.mark) == how.mark and not table.contradicts(how.mark)
    return series if agreed else table.as_written(column)


def is_numeric(text: Text) -> bool:
    """Whether a column is meant as numbers, even if some of its cells are words."""
    numeric = np.array([cells.is_number_like(value) for value in text.plain])
    words = ~numeric & ~text.missing & [value not in cells.BOOLEANS for value in text.plain]
    return bool(numeric.any()) and (text.rows(numeric) >= text.rows(words) or numeric.sum() > words.sum())


def parsed(text: Text, hint: str = "") -> np.ndarray:
    """Parse text as numbers, with the column's own decimal mark. A missing value becomes NaN."""
    present = {plain for plain, missing in zip(text.plain, text.missing, strict=True) if not missing}
    words = _LETTERS if _LETTERS.keys() >= present else cells.BOOLEANS
    known = [
        np.nan if plain not in present else value if isinstance(value, Number) else words.get(plain)
        for value, plain in zip(text.values, text.plain, strict=True)
    ]
    unread = [plain if value is None else "0" for value, plain in zip(known, text.plain, strict=True)]
    marks = list(map(cells.marks, unread))
    text.refuse([not found for found in marks], f"is not a number. Correct it{hint}.")
    proven = {found for found in marks if len(found) == 1}
    if len(proven) == 2:
        rarer = min(sorted(proven), key=marks.count)
        text.refuse([found == rarer for found in marks], "has a different decimal mark from the rest of its column")
    mark = proven.pop() if proven else _assumed_mark(text, unread)
    values = np.array([cells.number(x, mark) if y is None else y for x, y in zip(unread, known, strict=True)], float)
    if any(percent := [plain.endswith("%") for plain in unread]):
        text.refuse((abs(values) > 1) & ~np.array(percent), "has no % sign, but other values in its column have one")
    return values[text.codes]


def _assumed_mark(text: Text, unread: list[str]) -> str:
    """The decimal mark of a column that does not show its own."""
    if not any(ambiguous := list(map(cells.is_ambiguous, unread))):
        return "."
    table, row = text.table, text.first_row(ambiguous)
    value = unread[text.codes[row]]
    fault = f"{value!r} is ambiguous: the mark could be a decimal mark or a thousands separator."
    remedy = "Pass decimal='.' or decimal=','."
    if (mark := table.decimal("," if any("," in x for x in unread) else ".")) is None:
        columns.refuse(table, row, text.column, f"{fault} {remedy}")
    if table.contradicts(mark):
        warn(f"{table.where(row, text.column)}: {fault} It is read as {cells.number(value, mark):g}. {remedy}")
    return mark
