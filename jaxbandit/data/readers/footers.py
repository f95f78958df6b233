"""Detects totals, other summaries and notes in a file. A word alone proves nothing: any word can be an arm's name."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from jaxbandit.data.readers import cells
from jaxbandit.data.readers.columns import Levels
from jaxbandit.data.readers.table import Table

_FEW_ROWS = 10  # with so few rows, a value can equal the sum by chance
_LONGEST = 12  # rows of a footer


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)] if np.isnan(values.sum()) else values


def _digits(value: float) -> int:
    return next((digits for digits in range(9) if round(value, digits) == value), 9)


def _rounds_to(value: float, exact: float) -> bool:
    return bool(abs(value - exact) <= 0.51 / 10 ** _digits(value))


def _is_sum(value: float, above: np.ndarray) -> bool:
    total = above.sum()
    totals = [total, total / 2] if len(above) > _FEW_ROWS and abs(value) > 1 else [total]  # subtotals double the sum
    counts_up = (np.diff([*above[-3:], value]) == 1).all()
    return bool(np.isclose(value, totals, rtol=1e-3, atol=0).any()) and not counts_up  # as rounded for display


def _is_mean(value: float, above: np.ndarray) -> bool:
    """Whether `value` equals the mean up to its last digit, and is too precise for that to be chance."""
    if not _rounds_to(value, above.mean()):
        return False
    digits = _digits(value)
    finer = digits > 0 and (above.round(digits - 1) == above).all()
    return bool(finer or (0.51 / 10**digits < 0.02 * above.std() and value not in above))


def _is_median(value: float, above: np.ndarray) -> bool:
    rounding = 0.51 / 10 ** _digits(value)
    sides = np.count_nonzero(above < value - rounding), np.count_nonzero(above > value + rounding)
    return bool(2 * max(sides) <= len(above))


_Test = Callable[[float, np.ndarray], bool]
_QUICK: dict[str, _Test] = {  # by a pattern for the statistic's name
    r"(grand )?totals?\b.*|sum": _is_sum,
    "median|50%": _is_median,
    "count|n": lambda value, above: value == len(above),
    "min(imum)?": lambda value, above: _rounds_to(value, above.min()),
    "max(imum)?": lambda value, above: _rounds_to(value, above.max()),
    "mean|average|avg": lambda value, above: _rounds_to(value, above.mean()),
}
_STATISTICS: dict[str, _Test] = _QUICK | {
    "std?|sd|std? ?dev|standard deviation": lambda x, above: any(_rounds_to(x, above.std(ddof=i)) for i in (0, 1)),
    "var(iance)?": lambda x, above: any(_rounds_to(x, above.var(ddof=i)) for i in (0, 1)),
    "[27]5%": lambda x, above: any(_rounds_to(x, quartile) for quartile in np.quantile(above, [0.25, 0.75])),
}


def _filled(columns: list[np.ndarray], row: int, start: int) -> Iterable[tuple[float, np.ndarray]]:
    """Each number in `row`, with the numbers above `start` in its column."""
    for x in columns:
        if not np.isnan(x[row]) and len(above := _known(x[:start])) > 1:
            yield float(x[row]), above


def _is_total(columns: list[np.ndarray], row: int, unique_arm: bool) -> bool:
    """Whether `row` holds the sums or the means of the rows above it."""
    filled = list(_filled(columns, row, row))
    found = [(value, above) for value, above in filled if _is_sum(value, above) or _is_mean(value, above)]
    convincing = [(value, above) for value, above in found if value not in above or (value and row > _FEW_ROWS)]
    if unique_arm and row > _FEW_ROWS and any(_is_sum(x, above) and x not in above for x, above in convincing):
        return True
    return bool(convincing) and (2 * len(found) > len(filled) if unique_arm else len(found) == len(filled))


def _is_summary(columns: list[np.ndarray], row: int, start: int, tests: Iterable[_Test]) -> bool:
    """Whether `row` holds one statistic of the rows above `start`, in every column that it fills."""
    if all(np.isnan(x[row]) for x in columns):
        return False
    return any(all(test(*pair) for pair in _filled(columns, row, start)) for test in tests)


def _named(table: Table, row: int) -> list[_Test]:
    """The statistics that a cell of `row` names, if no other row has that word in its column."""
    words = [(table.frame.iloc[:, i], cell) for i, cell in enumerate(table.frame.iloc[row]) if isinstance(cell, str)]
    words += [] if table.labels is None else [(table.labels, table.labels.iloc[row])]
    return [
        test
        for column, word in words
        for name, test in _STATISTICS.items()
        if re.fullmatch(name, cells.plain(str(word)).rstrip(":.")) and (column == word).sum() == 1
    ]


def _is_unlikely(columns: list[np.ndarray], start: int) -> bool:
    """Whether all rows from `start` on are summaries, with too many rare values for that to be chance."""
    footer = range(start, len(columns[0]))
    if start <= _FEW_ROWS or not _is_summary(columns, start, start, _QUICK.values()):
        return False
    if not all(_is_summary(columns, row, start, _STATISTICS.values()) for row in footer[1:]):
        return False
    new = [row for row in footer if not np.logical_and.reduce([x[:start] == x[row] for x in columns]).any()]
    rare = [sum(int(np.count_nonzero(above == x) <= 1) for x, above in _filled(columns, row, start)) for row in new]
    return sum(map(bool, rare)) >= 2 and sum(rare) >= 3


def check(table: Table, columns: Iterable[object], arms: Levels | None = None) -> None:
    """Raise an error if the file ends with a note or with summaries of `columns`, or starts with their total.

    If `arms` is given, a summary that has no name must be the only row of its arm.
    """
    rows = len(table.frame)
    if table.line is None or (arms is not None and len(arms.names) == rows):
        return
    numbers = [values for values in columns if isinstance(values, np.ndarray)]
    if _is_sum in _named(table, 0) and _is_total([np.roll(x, -1) for x in numbers], rows - 1, arms is not None):
        raise ValueError(f"line {table.line(0)} looks like the total of the rows below it. Remove it.")
    first, named, alone = None, list(_QUICK.values()), True
    for row in range(rows - 1, max(rows - 1 - _LONGEST, 2), -1):
        named = named and _named(table, row)  # as long as every row below has a name too
        alone = alone and (arms is None or np.count_nonzero(arms.codes == arms.codes[row]) == 1)
        # One last row with a usual arm and usual values is data, even if its user is called Max.
        usual = named and row == rows - 1 and not alone and all(x in above for x, above in _filled(numbers, row, row))
        if (
            (named and not usual and _is_summary(numbers, row, row, named))
            or (alone and (named or row >= rows - 2) and _is_total(numbers, row, arms is not None))
            or (alone and numbers and row < rows - 1 and _is_unlikely(numbers, row))
        ):
            first = row
        elif alone and row == rows - 1 and len(table.names) > 2 and table.frame.iloc[row].count() == 1:
            kind = "a note, because it has only one value"
            raise ValueError(f"line {table.line(row)} looks like {kind}. Remove it, or move it up if it is data.")
    if first is not None:
        raise ValueError(
            f"line {table.line(first)} looks like a summary of the rows above it, such as their sum, mean or maximum. "
            "Remove it and any summaries below it, or move it up if it is data."
        )
