"""A table from any source. It finds columns by name or position, and describes a cell's location for messages."""

import dataclasses
import difflib
import numbers
import os
import re
import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import pandas as pd

from jaxbandit.core import checks
from jaxbandit.data.readers import cells, files
from jaxbandit.data.readers.contents import Contents, Parsed
from jaxbandit.data.readers.options import Options

Source: TypeAlias = pd.DataFrame | files.File
"""A DataFrame, or a path or open file of delimited text, JSON, .xlsx or Parquet, perhaps in .gz or .zip."""

Column = str | int
Columns = Column | Iterable[Column] | None

_UNNAMED = re.compile(r"|Unnamed: \d+")
_BY_POSITION = re.compile(r"column \d+")  # the name that we give to a column without one


def listed(keys: Columns) -> list[Column]:
    """One column, several or none, as a list."""
    if keys is None:
        return []
    return list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows as they were read, and what is needed to interpret them.

    Attributes:
        frame: The values. Columns are addressed by position.
        names: Each column's name for messages and features.
        options: What the user said about how it was saved.
        line: A row's line in the file, if there is one.
        notes: What was left out in reading.
        parsed: How delimited text became numbers, if it is that.
        written: Reads a column again, with numbers as they are spelt, if the format spells them.
        labels: The unnamed first column that was left out, if there was one.
        indexes: How many of the last columns come from a DataFrame's index. They are found only by name.
        declared: The columns that the user said are categories.
        shown: The decimal marks that the columns in use show.
    """

    frame: pd.DataFrame
    names: list[str]
    options: Options = dataclasses.field(default_factory=Options)
    line: Callable[[int], int] | None = None
    notes: tuple[str, ...] = ()
    parsed: Parsed | None = None
    written: Callable[[int], pd.Series] | None = None
    labels: pd.Series | None = None
    indexes: int = 0
    declared: frozenset[int] = frozenset()
    shown: frozenset[str] = frozenset()

    @classmethod
    def read(
        cls,
        source: Source,
        wanted: Sequence[object],
        options: Options,
        categories: Columns = None,
        every_row: bool = False,
    ) -> "Table":
        """Read `source`. The names among `wanted` help to find the header. `every_row` keeps a frame's blank rows."""
        options = options.checked()
        keys = {cells.name_key(key) for key in wanted if isinstance(key, str) and not _BY_POSITION.fullmatch(key)}
        if isinstance(source, pd.DataFrame):
            if options.sheet is not None:
                raise ValueError(f"sheet={options.sheet!r} needs an .xlsx workbook, got a DataFrame")
            contents = Contents(source)
        elif isinstance(source, str | os.PathLike) or hasattr(source, "read"):
            try:
                contents = files.read(source, keys, options)
            except ValueError as error:
                name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the file"
                raise ValueError(f"cannot read {name}: {error}") from None
        else:
            raise TypeError(f"source must be a DataFrame, a path or an open file, got {reprlib.repr(source)}")
        frame = contents.frame
        if contents.line is None and not every_row:
            frame = frame.dropna(how="all") if frame.shape[1] and frame.iloc[:, 0].isna().any() else frame
        if frame.empty:
            raise ValueError(f"source must have rows and columns, got a table of shape {frame.shape}")

        names = [cells.tidy(str(name)) if contents.named else "" for name in frame.columns]
        unnamed = [i for i, name in enumerate(names) if _UNNAMED.fullmatch(name)]
        spare = {i for i in unnamed if frame.iloc[:, i].isna().all()}
        has_index = contents.named and unnamed[:1] == [0] and 0 not in spare
        kept = [i for i in range(len(names)) if i not in spare and not (has_index and i == 0)]
        if kept and not contents.named:  # an empty column between others must not move their positions
            kept = list(range(kept[0], kept[-1] + 1))
        if parsed := contents.parsed:
            padded = parsed.padded
            parsed = parsed._replace(shown=[parsed.shown[old] for old in kept], padded=lambda new: padded(kept[new]))
        written = contents.written
        notes = {
            f"skipped {contents.titles} line(s) above the table": contents.titles,
            "found no header, so columns are named by position": not contents.named,
            "left out the unnamed first column, as an index": has_index,
        }
        table = cls(
            frame.iloc[:, kept] if len(kept) < len(names) else frame,
            [f"column {new}" if old in unnamed else names[old] for new, old in enumerate(kept)],
            options,
            contents.line,
            tuple(filter(notes.get, notes)),
            parsed,
            written and (lambda new: written(kept[new])),
            frame.iloc[:, 0] if has_index else None,
        )._with_index(keys)
        return dataclasses.replace(table, declared=frozenset(table.find_all("categories", categories)))

    def _with_index(self, keys: set[str]) -> "Table":
        """This table, with each level of its index that `keys` ask for, and that no column stands for, as a column."""
        index, keys = self.frame.index, keys - set(map(cells.name_key, self.names))
        levels = [i for i, name in enumerate(index.names) if name is not None and cells.name_key(name) in keys]
        if not levels:
            return self
        frame, names = self.frame.copy(deep=False), [cells.tidy(str(index.names[level])) for level in levels]
        for level, name in zip(levels, names, strict=True):
            frame.insert(frame.shape[1], name, index.get_level_values(level))
        return dataclasses.replace(self, frame=frame, names=self.names + names, indexes=len(levels))

    def as_written(self, column: int) -> pd.Series:
        """A column with its numbers as they are spelt, if the format spells them."""
        return self.written(column).loc[self.frame.index] if self.written else self.frame.iloc[:, column]

    def using(self, positions: Iterable[int]) -> "Table":
        """This table, with a record that only the columns at `positions` will be used."""
        if self.parsed is None:
            return self
        shown = frozenset(mark for i in positions if i not in self.declared for mark in self.parsed.shown[i])
        notes = ("read commas as decimal marks",) if "," in (self.options.decimal or shown) else ()
        return dataclasses.replace(self, shown=shown, notes=self.notes + notes)

    def decimal(self, sign: str) -> str | None:
        """The decimal mark of a column whose numbers all look like 1.250 or 1,250, or None if it is ambiguous.

        `sign` is the mark in those numbers. Other columns never change the value of a column that is unambiguous by
        itself. A column that is not in use can only confirm the mark that is usual with the file's separator.
        """
        if self.options.decimal or self.parsed is None:
            return self.options.decimal
        usual = self.parsed.usual
        if sign == usual == ".":
            return None if self.shown == {","} else usual
        if self.shown in ({usual}, {sign}):
            return min(self.shown)
        return usual if sign == "," and self._anywhere == {usual} else None

    @property
    def _anywhere(self) -> set[str]:
        """The decimal marks that any column of numbers shows."""
        shown = self.parsed.shown if self.parsed else []
        return {mark for i, marks in enumerate(shown) if i not in self.declared for mark in marks}

    def contradicts(self, mark: str) -> bool:
        """Whether the separator, or all the columns that show a decimal mark, suggest another mark than `mark`."""
        if self.options.decimal or self.parsed is None:
            return False
        return mark != self.parsed.usual or self._anywhere == {".", ","} - {mark}

    def find(self, argument: str, key: object, remedy: str = "") -> int:
        """The position of the column with the name or position `key`. `argument` and `remedy` are for messages."""
        count = len(self.names) - self.indexes
        if isinstance(key, numbers.Integral) and not isinstance(key, bool):
            labels = list(self.frame.columns) if self.line is None else []
            if key in labels:
                return labels.index(key)
            return checks.integer(f"{argument}, as a position among {count} columns,", key, -count, count - 1) % count
        if not isinstance(key, str):
            raise TypeError(f"{argument} must be a column's name or position, got {reprlib.repr(key)}")
        found = [i for i, name in enumerate(self.names) if name == key]
        keys = [] if found else list(map(cells.name_key, self.names))
        found = found or [i for i, name in enumerate(keys) if name == cells.name_key(key)]
        if len(found) > 1:
            raise ValueError(f"{argument}={key!r} matches the columns at positions {found}. Give a position instead.")
        if not found:
            near = difflib.get_close_matches(cells.name_key(key), keys, n=1)
            hint = "If the file has no header, give positions." if self.parsed else ""
            hint = f"Did you mean {self.names[keys.index(near[0])]!r}?" if near else hint
            shown = ", ".join(map(repr, self.names[:30])) + (", ..." if count > 30 else "")
            raise ValueError(
                cells.tidy(f"{argument}={key!r} is not a column; the columns are {shown}. {hint} {remedy}")
            )
        return found[0]

    def find_all(self, argument: str, keys: Columns) -> list[int]:
        """The positions of the columns `keys`, which must all be different."""
        positions = [self.find(argument, key) for key in listed(keys)]
        if len(set(positions)) < len(positions):
            raise ValueError(f"{argument} names a column twice: {reprlib.repr(listed(keys))}")
        return positions

    def where(self, row: int, column: int) -> str:
        """The location of a cell, for a message. Rows of data are counted from 1."""
        origin = f"line {self.line(row)} of the file" if self.line else f"index {self.frame.index[row]}"
        return f"row {row + 1} ({origin}), column {self.names[column]!r}"
