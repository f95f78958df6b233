"""Decides whether a column of side information holds numbers, dates or categories."""

import re
from typing import TypeAlias

import numpy as np

from jaxbandit.data.readers import cells, columns, names, quantities, times
from jaxbandit.data.readers.columns import Levels, Text
from jaxbandit.data.readers.dates import Dates
from jaxbandit.data.readers.table import Table

Values: TypeAlias = np.ndarray | Dates | Levels

MOST_LEVELS = 1_000
_FEW_LEVELS = 50
_DIGITS = re.compile(r"[-+]?[0-9]+")


def values_of(table: Table, column: int, is_time: bool = False) -> Values:
    """A column as numbers if it holds numbers or Booleans, as dates if it holds those, and otherwise as categories."""
    if columns.is_declared(table, column):
        return _counted(table, column, names.categories(table, column))
    series = quantities.settled(table, column)
    if typed := times.typed_dates(series):
        return typed
    if columns.holds_numbers(series):
        values = quantities.floats(series, copy=table.line is None)
        if not is_time and _may_be_codes(table, column, values):
            if _are_codes(text := Text(table, column, table.as_written(column))):
                return _counted(table, column, names.categories(table, column))
            _refuse_rounded(text, values)
        return quantities.finite(table, column, values)
    text = times.text_of(table, column, series)
    if times.is_dates(text):
        return times.parsed(text)
    numeric = quantities.is_numeric(text) or cells.BOOLEANS.keys() >= set(text.plain) - {""}
    if numeric and (is_time or not _are_codes(text)):
        values = quantities.parsed(text, columns.as_categories(table, column))
        if not is_time:
            _refuse_rounded(text, values)
        return quantities.finite(table, column, values)
    check_count(table, column, len(set(text.written) - {""}), "a feature", "Leave it out")
    return names.of_text(text)


def _are_codes(text: Text) -> bool:
    """Whether a column holds whole numbers that are names: one has a leading zero, or is too long for a float.

    Hours, days and months have leading zeros too, so a column in which every number has two digits holds numbers.
    """
    present = [value for value, missing in zip(text.written, text.missing, strict=True) if not missing]
    if not all(map(_DIGITS.fullmatch, present)) or set(map(len, present)) == {2}:
        return False
    return any((value[0] == "0" and len(value) > 1) or abs(float(value)) >= cells.EXACT for value in present)


def _refuse_rounded(text: Text, values: np.ndarray) -> None:
    """Refuse a column in which every number is too long for a float. These are nearly always rounded identifiers."""
    if cells.EXACT <= np.fmin.reduce(abs(values)) < np.inf:
        remedy = "Export it again, as text or as integers. If it is a measurement, use a larger unit."
        text.refuse(~text.missing, f"looks like a long identifier that was stored as a float. {remedy}")


def _may_be_codes(table: Table, column: int, values: np.ndarray) -> bool:
    """A quick test that spares most columns of numbers from being read again as text."""
    if (values[:100] > np.floor(values[:100])).any():
        return False
    return quantities.largest(values) >= cells.EXACT or bool(table.parsed and table.parsed.padded(column))


def _counted(table: Table, column: int, found: Levels) -> Levels:
    check_count(table, column, len(found.names), "a feature", "Leave it out, convert it to numbers")
    return found


def check_count(table: Table, column: int, count: int, role: str, remedy: str) -> None:
    """Refuse a column with too many different values to be categories."""
    rows = len(table.frame)
    if (count > MOST_LEVELS or count > max(_FEW_LEVELS, rows / 2)) and column not in table.declared:
        raise ValueError(
            f"column {table.names[column]!r} has {count:,} different values in {rows:,} rows, so it looks like an "
            f"identifier, a time or a measurement. Each value would become {role}. "
            f"{remedy}{columns.as_categories(table, column)}."
        )
