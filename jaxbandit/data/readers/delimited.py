"""Reading delimited text with pandas."""

import functools
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TextIO

import numpy as np
import pandas as pd

from jaxbandit.data.readers import cells, headers
from jaxbandit.data.readers.contents import Contents, Parsed
from jaxbandit.data.readers.options import Options

_SAMPLE_ROWS, _SAMPLE_CELLS = 100, 5_000


def read(text: Callable[[], TextIO], keys: set[str], options: Options) -> Contents:
    """The table in the stream that `text` opens. A column that pandas cannot read as numbers stays text."""
    declared = re.fullmatch(r'"?sep=(.)"?\n', text().readline(), re.IGNORECASE)  # as Excel reads it
    sep = options.sep or (declared[1] if declared else headers.separator(list(islice(text(), _SAMPLE_ROWS)), keys))
    later = islice(headers.rows(text(), sep), bool(declared), None)
    if not (top := list(islice(later, _SAMPLE_ROWS))):
        raise ValueError("the file is empty")
    top += islice(later, max(0, _SAMPLE_CELLS // len(top[-1][1]) - _SAMPLE_ROWS))
    names, sample = headers.names_and_body(top, sep, keys, options.header)
    shown = [cells.shown_marks(column) for column in zip(*(fields for _, fields in sample), strict=True)]
    first_line, width = sample[0][0], len(shown)
    mark = options.decimal or max(".,", key=lambda mark: shown.count({mark}))  # only speed depends on this choice

    def body() -> TextIO:
        list(islice(stream := text(), first_line - 1))
        return stream

    def rows() -> Iterator[headers.Row]:
        return (row for row in headers.rows(text(), sep) if row[0] >= first_line)

    def read_csv(**choices: object) -> pd.DataFrame:
        choices |= {"sep": r"\s+" if sep == headers.SPACES else sep, "decimal": mark, "skipinitialspace": True}
        choices["low_memory"] = False  # reading in pieces, pandas before 3.1 can drop a row's extra field
        return pd.read_csv(body(), names=range(width), keep_default_na=False, na_values=[""], **choices)  # NA is a name

    try:
        frame = read_csv()
    except pd.errors.ParserError as error:
        headers.check_widths(rows(), width)
        raise ValueError(f"a quote is not closed, or a row is malformed ({str(error).strip()})") from None
    if mixed := [position for position, column in frame.items() if column.dtype == object]:
        frame[mixed] = read_csv(usecols=mixed, dtype=str)  # as written, and not as Booleans or huge integers
    if frame[width - 1].hasnans:  # pandas pads a short row, so an empty last cell may be one
        unquoted = "".join(body().read().split('"')[::2])
        if sep == headers.SPACES or unquoted.count(sep) != len(frame) * (width - 1):
            headers.check_widths(rows(), width)
        frame = frame.dropna(how="all")

    def line(row: int) -> int:
        return next(islice(rows(), row, None))[0]

    spelt: dict[int, pd.Series] = {}

    def written(position: int) -> pd.Series:
        if position not in spelt:  # each pass takes twice as many columns, so that a wide file needs few passes
            nearest = sorted(set(range(width)) - set(spelt), key=lambda other: abs(other - position))
            spelt.update(read_csv(usecols=nearest[: len(spelt) + 1], dtype=object).items())
        return spelt[position]

    @functools.cache
    def padded() -> set[int]:
        whole = [i for i, dtype in enumerate(frame.dtypes) if dtype.kind in "iuf" and not shown[i]]
        if not (whole and _has_padded(body(), sep)):
            return set()
        spellings = read_csv(usecols=whole, dtype=object).items()
        return {i for i, column in spellings if _has_padded(io.StringIO("\n".join(column.dropna().unique())), sep)}

    headers.check_repeats(frame, names, line)
    parsed = Parsed(mark, "," if sep == ";" else ".", shown, lambda position: position in padded())
    titles = len(top) - len(sample) - bool(names)
    return Contents(frame.set_axis(names or range(width), axis=1), line, bool(names), titles, parsed, written)


def _has_padded(stream: TextIO, sep: str) -> bool:
    """Whether a field may be a whole number with a leading zero or plus sign. A regular expression is far slower."""
    ends = np.isin(np.arange(256), list(f'{sep}\n\t" '.encode()))
    while part := stream.read(2**17) + stream.readline():
        byte = np.frombuffer(f"\n{part}\n".replace("+", "0").encode(), np.uint8)
        digit, may_end = byte - ord("0") < 10, (byte <= ord('"')) | (byte == sep.encode()[-1])
        found = np.flatnonzero(may_end[:-2] & (byte[1:-1] == ord("0")) & digit[2:])
        found = found[ends[byte[found]]] + 2
        while len(found := found[digit[found]] + 1):
            if ends[byte[found]].any():
                return True
    return False
