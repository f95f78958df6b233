"""Reads a column as dates, or as the times that order a log."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

from jaxbandit.data.blocks import blocks
from jaxbandit.data.readers import cells, clocks, columns, dates, quantities
from jaxbandit.data.readers.columns import Text
from jaxbandit.data.readers.dates import Dates
from jaxbandit.data.readers.table import Table

_SAMPLE = 100


class _Days(Text):
    """A column of dates with their clocks turned back, each by its time in `later`. It has few distinct values."""

    def __init__(self, table: Table, column: int, series: pd.Series, skipped: np.ndarray) -> None:
        self._series, self.later = series.fillna(""), np.zeros(len(series), "timedelta64[us]")
        codes, distinct = np.zeros(len(series), np.intp), list[str]()
        for part in blocks(len(series)):
            coarse, self.later[part] = clocks.coarsened(self._series.iloc[part].to_numpy().tolist(), skipped[part])
            own, found = pd.factorize(np.array(coarse, object))
            codes[part] = own + len(distinct)
            distinct += found.tolist()
        super().__init__(table, column, pd.Series(distinct, dtype=object))
        self.codes = self.codes[codes]

    def cell(self, row: int) -> str:
        return cells.tidy(self._series.iloc[row])


def text_of(table: Table, column: int, series: pd.Series) -> Text:
    """A column as text, for `is_dates` and `parsed`. If it is no column of dates, it is an ordinary `Text`."""
    first = (cells.plain(cell) for cell in series.iloc[:_SAMPLE].tolist() if isinstance(cell, str))
    if any(":" in cell and dates.split(cell)[0] for cell in first) and types.infer_dtype(series) == "string":
        days = _Days(table, column, series, np.zeros(len(series), bool))
        pairs = zip(days.plain, days.days_and_times, strict=True)  # in 31/Jan/2024:10:00, a colon ends the day
        if any(skipped := [bool(day) and text.count(":") > time.count(":") for text, (day, time) in pairs]):
            days = _Days(table, column, series, np.array(skipped)[days.codes])
        if is_dates(days):
            return days
    return Text(table, column, series)


def typed_dates(series: pd.Series) -> Dates | None:
    """A column's dates, if every cell that is not empty has the type of a date."""
    if series.dtype == object and types.infer_dtype(series) in ("date", "datetime"):
        series = pd.to_datetime(series, utc=True)
    return Dates(dates.in_utc(series)) if series.dtype.kind == "M" else None


def datetimes(table: Table, column: int, dayfirst: bool | None) -> Dates:
    """A column as dates. `dayfirst` is used only if neither the column nor the user's option settles the order."""
    series = columns.series_of(table, column)
    return typed_dates(series) or parsed(text_of(table, column, series), dayfirst)


def is_dates(text: Text) -> bool:
    """Whether most cells that hold anything look like dates, and are not just codes such as 12-34-56."""
    days = [day for day, _ in text.days_and_times]
    if 2 * text.rows(list(map(bool, days))) <= text.rows(~text.missing):
        return False
    readings = dates.readings([(day, "0:00") for day in list(filter(None, days))[:_SAMPLE]], None)
    return not all(np.isnat(found).all() for found in readings.values())


def parsed(text: Text, dayfirst: bool | None = None) -> Dates:
    """Parse text as dates, with one order of day and month for the whole column."""
    given = text.table.options.dayfirst
    readings, present = dates.readings(text.days_and_times, given), ~text.missing
    failed = {order: np.isnat(found) & present for order, found in readings.items()}
    preferred = "month" if dayfirst is False else "day"
    best = min(readings, key=lambda order: (text.rows(failed[order]), order != preferred))
    fault = "is not a date, or its format is unknown or differs from the other rows"
    if given is not None:
        fault += f", with dayfirst={given}"
    text.refuse(failed[best], f"{fault}. Correct it{columns.as_categories(text.table, text.column)}.")
    for other in readings:
        differ = (readings[other] != readings[best]) & present
        if differ.any() and (failed[other].any() or dayfirst is not None):
            given = {"day": True, "month": False}.get(best)
        else:
            fault = f"is ambiguous: the {best} or the {other} may come first. Pass dayfirst=True or dayfirst=False."
            text.refuse(differ, fault)
    values = readings[best][text.codes]
    return Dates(values + text.later if isinstance(text, _Days) else values, given)


def times_in(table: Table, column: int) -> np.ndarray:
    """A column of dates or of numbers, with no empty cell."""
    series = columns.series_of(table, column)
    if found := typed_dates(series):
        times = found.values
    elif not columns.holds_numbers(series) and is_dates(text := text_of(table, column, series)):
        times = parsed(text).values
    elif columns.holds_numbers(series) or quantities.is_numeric(text):
        times = quantities.numbers(table, column, gaps=True)
    else:
        first = text.written[text.codes[0]]
        columns.refuse(table, 0, column, f"time must be a column of dates or of numbers, got the category {first!r}")
    if (empty := np.isnan(times)).any():
        columns.refuse(table, int(empty.argmax()), column, "the time is missing. Fill it in, or drop the row.")
    if times.dtype.kind == "M":
        finer = series.dtype.kind == "M" and "[ns" in str(series.dtype) and series.dt.nanosecond.any()
        return series.to_numpy("datetime64[ns]", copy=True) if finer else times
    if quantities.largest(times) < cells.EXACT:
        return times
    # A float would round times such as nanoseconds since 1970.
    if series.dtype.kind in "iu":
        return series.to_numpy(f"{series.dtype.kind}8", copy=True)
    written = [str(value).strip() for value in table.as_written(column).tolist()]
    return np.array(list(map(int, written))) if all(re.fullmatch(r"-?[0-9]{1,19}", x) for x in written) else times
