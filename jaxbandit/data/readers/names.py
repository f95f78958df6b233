"""Reads a column as names: of arms, classes, groups or categories. Two names that differ are never merged."""

import re
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
from pandas.api import types

from jaxbandit.data.readers import cells, columns
from jaxbandit.data.readers.columns import Levels, Text
from jaxbandit.data.readers.table import Table

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,99})(?:[.,]0{1,2})?")
_SHORTENED = re.compile(r"-?[1-9][.,][0-9]+[eE]\+(1[1-9]|[2-9][0-9])")  # as spreadsheets save 12 digits or more


def spelt_number(text: str) -> float | None:
    """The number or Boolean that `text` is, if it would be written back in the same way, apart from a final .0."""
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not (marks := cells.marks(text)) or ("," in text and len(marks) == 2):
        return None
    value = cells.number(text, marks[0])
    return value if str(value) == text.replace(",", ".") and abs(value) < cells.EXACT else None


def any_number(text: str) -> float | None:
    """The number that `text` is, however it is written."""
    if not (marks := cells.marks(text := cells.plain(text))):
        return None
    return int(text) if text.lstrip("+-").isdigit() and len(text) <= 100 else cells.number(text, marks[0])


def _refuse_rounded(table: Table, column: int, codes: np.ndarray, values: Sequence[object], limit: int) -> None:
    """Refuse floats that are too large to hold every whole number, because they may stand for several names."""
    large = [
        bool(_SHORTENED.fullmatch(x)) if isinstance(x, str) else isinstance(x, float) and abs(x) >= limit
        for x in values
    ]
    if any(large):
        row = int(np.array([*large, False])[codes].argmax())
        fault = f"{values[codes[row]]!r} is stored as a float, which cannot hold all the digits of such a name"
        columns.refuse(table, row, column, f"{fault}. Export it again, as text or as integers.")


def _comparable(cell: object) -> object:
    """A typed cell as a name. True differs from 1, and a decimal drops the zeros that only its column's type adds."""
    if isinstance(cell, Decimal) and cell.is_finite() and "." in (digits := f"{cell:f}"):
        return Decimal(digits.rstrip("0"))
    return str(cell) if isinstance(cell, bool) else cell


def distinct_values(table: Table, column: int) -> Levels | Text:
    """A column's distinct values, with nothing lost: as numbers if that is their type, and otherwise as text."""
    series = columns.series_of(table, column)
    if table.parsed:
        plain = series.dtype.kind in "iu" and series.min() >= 0 and not table.parsed.padded(column)
        series = series if plain or series.dtype.kind == "O" else table.as_written(column)
    elif table.written and types.infer_dtype(series) not in ("string", "integer", "boolean"):
        series = table.as_written(column)
    elif isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object) if series.hasnans else series.astype(series.cat.categories.dtype)
    if series.dtype.kind not in "iufb":
        if types.infer_dtype(series) in ("decimal", "mixed", "mixed-integer"):
            series = pd.Series(list(map(_comparable, series)), dtype=object)
        text = Text(table, column, series)
        _refuse_rounded(table, column, text.codes, text.values, cells.EXACT_IN_SHEETS)
        return text
    if isinstance(series.dtype, np.dtype):
        codes, distinct = columns.factorize(series.to_numpy())
    else:
        codes, distinct = pd.factorize(series.mask(series != series), sort=True)  # NaN is empty, as NA is
    distinct = np.asarray(distinct)
    values = distinct.tolist()
    if series.dtype.kind == "f":
        _refuse_rounded(table, column, codes, values, 2 ** (np.finfo(distinct.dtype).nmant + 1))
        values = [int(value) if value.is_integer() else value for value in values]
    return Levels(codes, tuple(values))


def _sorted(text: Text) -> Levels:
    """Text as sorted names. They become numbers if all are written as plain numbers, and their type is not text."""
    table, column = text.table, text.column
    spellings = sorted(set(text.written) - {""})
    names: Sequence[Hashable] = spellings
    order: Sequence[int] = range(len(names))
    is_text = not table.parsed and all(isinstance(value, str) for value in text.values)
    is_text = is_text and not (table.written and columns.holds_numbers(columns.series_of(table, column)))
    if not is_text and (values := _all(spelt_number, spellings)) and _are_apart(values):
        names, order = values, sorted(order, key=values.__getitem__)
    elif not columns.is_declared(table, column) and (values := _all(any_number, spellings)):
        order = sorted(order, key=values.__getitem__)
    codes = {spellings[old]: new for new, old in enumerate(order)}
    return Levels(np.array([codes.get(x, -1) for x in text.written])[text.codes], tuple(names[i] for i in order))


def _all(read: Callable[[str], float | None], spellings: list[str]) -> list[float]:
    """The number of each spelling, or nothing if one is not a number."""
    values = []
    for spelling in spellings:
        if (value := read(spelling)) is None:
            return []
        values.append(value)
    return values


def _are_apart(values: list[float]) -> bool:
    """Whether `values` all differ, and would still differ in one array."""
    kinds = set(map(type, values))
    fit = len(kinds) == 1 or (bool not in kinds and max(map(abs, values)) < cells.EXACT)
    return fit and len(set(values)) == len(values)


def of_text(text: Text) -> Levels:
    """Text as categories. Unless the user declared them, Oslo beside OSLO is refused, and so is 1 beside 1.0."""
    if not columns.is_declared(text.table, text.column):
        spellings: dict[str, str] = {}
        for name, plain in zip(text.written, text.plain, strict=True):
            other = spellings.setdefault(plain.removesuffix(".0").removesuffix("."), name)
            if other != name and name and other:
                hint = f"Use one spelling, or keep both with categories=[{text.table.names[text.column]!r}]."
                text.refuse([name == x for x in text.written], f"and {other!r} look like one value. {hint}")
    return _sorted(text)


def categories(table: Table, column: int) -> Levels:
    """A column as categories, whatever it holds."""
    found = distinct_values(table, column)
    return of_text(found) if isinstance(found, Text) else found


def _complete(table: Table, column: int) -> Levels | Text:
    """The result of `distinct_values` for a column that needs a name in every row."""
    found = distinct_values(table, column)
    columns.refuse_empty(table, column, found.codes < 0)
    if isinstance(found, Text):
        if "" in found.written:
            columns.refuse_empty(table, column, np.array([not x for x in found.written])[found.codes])
        if not columns.is_declared(table, column):
            found.refuse(found.missing, f"is a missing value. Fill it in{columns.as_categories(table, column)}.")
    return found


def arms(table: Table, column: int) -> Levels:
    """A column of labels or actions."""
    if isinstance(text := _complete(table, column), Levels):
        return text
    if not columns.is_declared(table, column):
        words = [not cells.marks(value) for value in text.plain]
        if any(words) and text.rows(words) == 1 < len(text.codes) - 2:  # a slip, where a real name would be repeated
            text.refuse(words, f"is not a number, as the others are. Correct it{columns.as_categories(table, column)}.")
        if cells.BOOLEANS.keys() >= set(text.plain) and len(set(text.plain)) < len(set(text.written)):
            text.written = text.plain
    return of_text(text)


def groups(table: Table, column: int) -> Levels:
    """A column of identifiers. There can be any number of them, and aB differs from ab."""
    found = _complete(table, column)
    return _sorted(found) if isinstance(found, Text) else found
