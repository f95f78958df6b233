"""The cells of a table: rounding the numbers of a DataFrame, and arranging them in rows and columns."""

import math
import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.support.labels import texts

_MOST_DIGITS = 7  # all that float32 holds


class Cell(NamedTuple):
    """One cell of a table.

    Attributes:
        text: What it shows.
        is_number: Whether `text` is a number or an interval that was formatted here, and so needs no escaping.
        interval: What follows an estimate that shares the cell with its interval, such as `± 0.5` or `[0.1, 0.4]`.
        mark: `"best"`, `"tied"` or None.
    """

    text: str
    is_number: bool = False
    interval: str = ""
    mark: str | None = None


MISSING = Cell("n/a")


class Cells(NamedTuple):
    """A table as plain text. Its first `names` columns name the rows."""

    header: list[str]
    rows: list[list[str]]
    names: int


class Sheet(NamedTuple):
    """A table before it is written in some format. Its first `names` columns name the rows. `note` explains it."""

    header: list[str]
    rows: list[list[Cell]]
    names: int
    note: str = ""

    def cells(self) -> Cells:
        """The table as plain text."""
        rows = [[f"{x.text} {x.interval}" if x.interval else x.text for x in row] for row in self.rows]
        return Cells(self.header, rows, self.names)


def _cell(value: object, digits: int, margin: float = math.nan) -> Cell:
    """A float gets `digits` significant digits, or the decimals that show two digits of its interval's `margin`."""
    if pd.isna(value) is True:
        return MISSING
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return Cell(str(value), True)
    if not isinstance(value, float | np.floating) or math.isinf(value):
        return Cell(str(value))
    size = math.floor(math.log10(abs(float(value)))) if value else 0
    if 1e-8 < margin < math.inf and size < 15:
        decimals = min(1 - math.floor(math.log10(margin)), _MOST_DIGITS - 1 - size)
    elif -4 <= size < 15:
        decimals = digits - 1 - size if value else 0
    else:
        return Cell(f"{value:.{digits - 1}e}", True)
    return Cell(f"{value:.{max(decimals, 0)}f}", True)


def _intervals(frame: pd.DataFrame, keys: list[tuple[Hashable, ...]]) -> Iterator[tuple[int, int, list[int]]]:
    """For each interval, the positions of `low`, of `high`, and of the other columns that are rounded with them.

    With several levels of columns, `low` and `high` are neighbours among the columns that share the other labels.
    """
    for level in range(frame.columns.nlevels):
        groups: dict[tuple[Hashable, ...], list[int]] = {}
        for place, key in enumerate(keys):
            groups.setdefault(key[:level] + key[level + 1 :], []).append(place)
        for places in groups.values():
            names = [keys[place][level] for place in places]
            i = next((i for i in range(len(names)) if names[i : i + 2] == ["low", "high"]), None)
            if i is not None and all(map(pd.api.types.is_float_dtype, frame.dtypes.iloc[places[i : i + 2]])):
                others = [place for j, place in enumerate(places) if j == i - 1 or names[j] == "se"]
                yield places[i], places[i + 1], others


def _title(key: tuple[Hashable, ...], frame: pd.DataFrame) -> str:
    """The heading of a column. Its labels are joined, as in `mean, epsilon=0.1`. Only text needs no name."""
    titles = frame.attrs.get("titles", {})
    if len(key) == 1:
        return titles.get(key[0], str(key[0]))
    parts = [
        titles.get(label, label) if isinstance(label, str) else str(label) if name is None else f"{name}={label}"
        for name, label in zip(frame.columns.names, key, strict=True)
    ]
    return ", ".join(filter(None, parts))


def sheet(frame: pd.DataFrame, digits: int = 3) -> Sheet:
    """`frame` with its numbers rounded. Neighbouring columns `low` and `high` become one interval."""
    unnamed = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    levels = [] if unnamed else [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    labels = list(map(texts, levels))
    keys = [key if isinstance(frame.columns, pd.MultiIndex) else (key,) for key in frame.columns]
    intervals = list(_intervals(frame, keys))
    shown = [place for place in range(len(keys)) if all(place != high for _, high, _ in intervals)]
    rows = []
    for i, values in enumerate(frame.itertuples(index=False, name=None)):
        row = [_cell(value, digits) for value in values]
        for low, high, others in intervals:
            margin = (values[high] - values[low]) / 2
            for j in (low, high, *others):
                row[j] = _cell(values[j], digits, margin)
            row[low] = Cell(f"[{row[low].text}, {row[high].text}]", True) if math.isfinite(margin) else MISSING
        rows.append([*(Cell(level[i]) for level in labels), *(row[place] for place in shown)])
    for low, high, _ in intervals:
        pairs = zip(keys[low], keys[high], strict=True)
        keys[low] = tuple("interval" if pair == ("low", "high") else pair[0] for pair in pairs)
    header = ["" if level.name is None else str(level.name) for level in levels]
    return Sheet(header + texts(_title(keys[place], frame) for place in shown), rows, len(levels))


def spread(long: Sheet, frame: pd.DataFrame, level: str, digits: int = 3) -> Sheet:
    """The sheet `long` of `frame`, with columns for each label of `level` in place of rows."""
    named = [name for name in frame.index.names if name is not None]
    at = frame.index.names.index(checks.choice("columns", level, named))
    if not frame.index.is_unique:
        twice = frame.index[frame.index.duplicated()][0]
        raise ValueError(f"columns={level!r} needs one row for each cell, but frame has several rows for {twice!r}")
    titles, values = long.header[long.names :], [row[long.names :] for row in long.rows]
    subject = titles[0] if len(titles) == 1 else ""
    if list(frame.columns[1:3]) == ["low", "high"] and len(titles) < frame.shape[1]:
        subject = f"{titles[0]} with its {titles.pop(1)}"
        mean, low, high = frame.iloc[:, :3].to_numpy(float).T
        margins = (high - low) / 2
        symmetric = not (abs(high - mean - margins) > 1e-6 * margins + 1e-12 * abs(mean)).any()
        for row, margin in zip(values, margins, strict=True):
            if (interval := row.pop(1)) != MISSING:
                row[0] = row[0]._replace(
                    interval=f"± {_cell(margin, digits, margin).text}" if symmetric else interval.text
                )
    # The labels are told apart by their positions, because different labels may have the same text.
    index = frame.index if isinstance(frame.index, pd.MultiIndex) else pd.MultiIndex.from_arrays([frame.index])
    order = index.codes[at] if index is frame.index else range(len(index))
    labels = dict(sorted((code, row[at].text) for code, row in zip(order, long.rows, strict=True)))
    rows: dict[tuple[int, ...], tuple[list[Cell], dict[int, list[Cell]]]] = {}
    for i, row in enumerate(long.rows):
        key = tuple(codes[i] for j, codes in enumerate(index.codes) if j != at)
        rows.setdefault(key, (row[:at] + row[at + 1 : long.names], {}))[1][order[i]] = values[i]
    notes, shown = [subject] if subject else [], []
    for j, title in enumerate(titles):  # a further column with one value for each label fits in the note
        own = list(dict.fromkeys((code, row[j].text) for code, row in zip(order, values, strict=True)))
        if j > 0 and subject and len(own) == len(labels):
            notes.append(f"{title}: {', '.join(text for _, text in sorted(own))}")
        else:
            having = {code for code, row in zip(order, values, strict=True) if row[j] != MISSING}
            shown += [(code, j) for code in labels if j == 0 or code in having]
    header = long.header[:at] + long.header[at + 1 : long.names]
    header += [labels[code] if subject and j == 0 else f"{titles[j]}, {labels[code]}" for code, j in shown]
    wide = [names + [x[code][j] if code in x else MISSING for code, j in shown] for names, x in rows.values()]
    return Sheet(header, wide, long.names - 1, f"For each {level}: {'; '.join(notes)}." if notes else "")


def cells(frame: pd.DataFrame, digits: int = 3) -> Cells:
    """`frame` as text."""
    return sheet(frame, digits).cells()


def printed(frame: pd.DataFrame, max_rows: int | None = None) -> str:
    """`frame` as pandas prints it, but with short labels."""
    levels = [pd.Index(texts(frame.index.get_level_values(i)), name=x) for i, x in enumerate(frame.index.names)]
    return frame.set_index(levels).to_string(max_rows=max_rows, float_format="{:.5g}".format)


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text)


def plain(table: Cells) -> str:
    """A table as aligned text, for a terminal."""
    lines = [list(map(one_line, line)) for line in [table.header, *table.rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = [[x.ljust(widths[i]) if i < table.names else x.rjust(widths[i]) for i, x in enumerate(y)] for y in lines]
    return "\n".join("  ".join(line).rstrip() for line in padded)
