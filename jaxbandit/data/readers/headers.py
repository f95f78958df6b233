"""Finds the separator of delimited text, and the header of such text or of a sheet, from the first rows."""

import csv
import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from jaxbandit.data.readers import cells

SPACES = " "
Row = tuple[int, list[str]]  # the line that it starts on, from 1, and its fields


def rows(lines: Iterable[str], sep: str) -> Iterator[Row]:
    """The rows that are not blank."""
    lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines) if sep == SPACES else lines
    reader, line = csv.reader(lines, delimiter=sep, skipinitialspace=True), 1
    while True:
        limit = csv.field_size_limit(2**31 - 1)  # the limit belongs to the whole process, so it is put back
        try:
            fields = next(reader, None)
        finally:
            csv.field_size_limit(limit)
        if fields is None:
            return
        if any(map(str.strip, fields)):
            yield line, fields
        line = reader.line_num + 1


def separator(lines: list[str], keys: set[str]) -> str:
    """The separator that splits out the wanted names. If there is none, the one that CleverCSV scores highest."""
    head = "".join(lines)
    split = {sep: [row for _, row in rows(lines, sep)] for sep in "\t;,| " if sep in head}
    named = [sep for sep in split if any(row[1:] and cells.count(keys, row) == len(keys) > 0 for row in split[sep])]
    fitting = [sep for sep in named or split if sep != SPACES and (named or not _is_spaced(head, sep))]
    # Spaces also occur inside values and around them, so they count only if nothing else splits the rows evenly.
    widths = {sep: set(map(len, found[len(found) // 2 :])) for sep, found in split.items() if sep in [*fitting, SPACES]}
    if not fitting or (not named and [sep for sep in widths if len(widths[sep]) == 1 < max(widths[sep])] == [SPACES]):
        fitting.append(SPACES)
    if len(fitting) == 1:
        return fitting[0]

    from clevercsv.consistency import ConsistencyDetector, SimpleDialect

    dialects = {SimpleDialect(sep, '"', ""): sep for sep in fitting}  # a tie goes to the earlier
    start = re.sub(" +", " ", head)[:100_000]  # CleverCSV refuses a much longer field
    scores = ConsistencyDetector(skip=False).compute_consistency_scores(start, list(dialects))
    return dialects[max(dialects, key=lambda dialect: scores[dialect].Q or 0)]


def _is_spaced(head: str, sep: str) -> bool:
    """Whether spaces are the real separator: the commas are decimal marks, or the tabs only align numbers."""
    lines = head.strip().split("\n")
    if sep != ",":
        return sep == "\t" and bool(re.search(r"\S  +\S", lines[-1])) and all(map(cells.marks, lines[-1].split()))
    if all(re.fullmatch(r"[^\d,][^,]* \d+,\d+", line) for line in lines):
        raise ValueError(f"the comma or the space may be the separator in {lines[0]!r}. Pass sep=',' or sep=' '.")
    words = [word for word in head.split() if "," in word and not re.fullmatch(r"[^,]*[^\d,],", word)]  # not in prose
    return bool(words and lines[-1].split()[1:]) and all(cells.marks(x) and re.search(r"\d,\d", x) for x in words)


def _is_title(fields: list[str], width: int) -> bool:
    """Whether a row is too short or too empty to belong to the table. A row of numbers is never a title."""
    filled = [cells.plain(field) for field in fields if field.strip()]
    return (len(fields) != width or (len(filled) == 1 and bool(fields[0].strip()))) and not all(
        map(cells.marks, filled)
    )


def _has_header(line: int, top: list[str], body: list[list[str]]) -> bool:
    """Whether the `top` row differs in kind from the rows below it."""
    kinds = []
    for cell, column in zip(map(cells.plain, top), itertools.zip_longest(*body, fillvalue=""), strict=False):
        if (below := list(filter(None, map(cells.plain, column)))) and not cells.is_missing(cell):
            if 2 * sum(map(cells.is_value, below)) > len(below):
                kinds.append("value" if cells.is_value(cell) else "name")
            elif cell in below or 2 * len(set(below)) <= len(below):
                kinds.append("repeated" if cell in below else "unique")
    values, names, repeated, unique = map(kinds.count, ["value", "name", "repeated", "unique"])
    counting = list(filter(cells.marks, map(cells.plain, top)))  # pandas names columns 0, 1, 2...
    counts_up = len(counting) >= 3 and counting == [str(i) for i in range(len(counting))]
    if (counts_up and (len(counting) > 5 or names or not top[0])) or ((names or unique) and not (values or repeated)):
        return True
    if not (names or counts_up) and (repeated > unique or (values and not unique)):
        return False
    raise ValueError(f"line {line} could be the column names or the first row: {top[:8]}. Pass header=True or False.")


def _is_numbered(body: list[list[str]]) -> bool:
    """Whether the rows start with 1, 2, 3 and so on. R writes such a column, and leaves it out of the header."""
    return all(fields[0] == str(count) for count, fields in enumerate(body, 1))


def names_and_body(sample: list[Row], sep: str, keys: set[str], header: bool | None) -> tuple[list[str], list[Row]]:
    """The header's names, if there is one, and the rows of data. Titles above the table are left out."""
    table = [fields for _, fields in sample]
    width = statistics.mode(map(len, reversed(table)))  # later rows win a tie, since titles come first
    start = next((i for i, fields in enumerate(table) if not _is_title(fields, width)), 0)
    above = table[start - 1] if start else []
    best = max(table[:100], key=lambda fields: (cells.count(keys, fields), any(fields[1:])))
    if header is not False and cells.count(keys, best):
        start, header = table.index(best), True
    elif header is not False and len(above) == width - 1 and _is_numbered(table[start:]):
        start, header = start - 1, True
    elif header is None:
        header = bool(keys) or _has_header(*sample[start], table[start + 1 :])
    if not header and sep != SPACES and sum(map(bool, above)) > max(2, width - 2):
        start -= 1  # this row has too many values for a title, so it is a header or a faulty row of data
    names, body = list(map(cells.tidy, table[start])) if header else [], table[start + header :]
    if not body:
        raise ValueError("the file has a header but no rows of data")
    width = len(names) if len(names) in map(len, body) else statistics.mode(map(len, reversed(body)))
    if width < 2:
        raise ValueError(f"{sep!r} does not split the rows into columns. Pass the separator as sep=.")
    if header and not any(field.strip() for fields in [names, *body] for field in fields[min(len(names), width) :]):
        names = (names + [""] * width)[:width]  # only the header, or only the rows, end with separators
    elif header and len(names) == width - 1 and _is_numbered(body):
        names.insert(0, "")
    check_widths(sample[start + header :], len(names) or width)
    return names, sample[start + header :]


def check_repeats(frame: pd.DataFrame, names: list[str], line: Callable[[int], int]) -> None:
    """Raise an error for a row that repeats the header, as in two files that were joined."""
    if names and not any(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        again = np.logical_and.reduce([frame.iloc[:, i] == name for i, name in enumerate(names)])
        if again.any():
            raise ValueError(f"line {line(int(again.argmax()))} repeats the header; remove it")


def check_widths(body: Iterable[Row], width: int) -> None:
    """Raise an error for a row of the wrong length, because its values may be in the wrong columns."""
    for line, fields in body:
        if len(fields) != width:
            raise ValueError(
                f"line {line} has {len(fields)} field(s) where the table has {width}: {[x[:50] for x in fields[:8]]}. "
                "Remove a line that is not data, close an open quote, put quotes around a value that contains the "
                "separator, or pass the separator as sep=."
            )
