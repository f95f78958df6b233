"""Reading a table from a file with pandas, however it was saved."""

import codecs
import gzip
import io
import itertools
import os
import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxbandit.data import cells, layout
from jaxbandit.support.extras import require

_SAMPLE_BYTES = 2**15
_SAMPLE_LINES = 100
_PIECE_CELLS = 2**18
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_FORMATS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?")
_THREE_DECIMALS = re.compile(rb"\.\d{3}(?!\d)")


class Contents(NamedTuple):
    """A file's `frame`, whether its columns are `named`, its `decimal` mark, a row's `line`, and what was guessed.

    For a text file, `written` reads the columns at some positions again, as text.
    """

    frame: pd.DataFrame
    named: bool = True
    decimal: str | None = None
    line: Callable[[int], int] | None = None
    notes: tuple[str, ...] = ()
    written: Callable[[list[int]], pd.DataFrame] | None = None


def read(source: Any, wanted: Sequence[str], header: bool | None, decimal: str | None) -> Contents:
    """The table in a path or an open file. The format is told from the bytes, not from the name."""
    raw = Path(source).expanduser().read_bytes() if isinstance(source, str | os.PathLike) else source.read()
    if isinstance(raw, str):
        raw = raw.encode()
    if raw.startswith(b"\x1f\x8b"):
        try:
            raw = gzip.decompress(raw)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"the gzip data are damaged or cut short ({error})") from None
    if raw.startswith(b"PAR1") and b"\0" in raw:
        require("pyarrow", "parquet")
        return Contents(pd.read_parquet(io.BytesIO(raw)), decimal=decimal)
    if raw.startswith(_OTHER_FORMATS):
        raise ValueError("this is a workbook or an archive. Save it as CSV, or read it with pandas and pass the frame.")
    return _parse(_as_utf8(raw), wanted, header, decimal)


def _as_utf8(raw: bytes) -> bytes:
    """`raw` in UTF-8, with one kind of line end."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if raw.startswith(mark)), None)
    head = raw[:1000]
    if encoding is None and 4 * head.count(0) > len(head):
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    if encoding or not raw.isascii():
        for attempt in [encoding] if encoding else ["utf-8", "cp1252"]:
            try:
                raw = raw.decode(attempt).encode()
                break
            except UnicodeDecodeError:
                continue
        else:
            raise ValueError("the text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    if b"\r" in raw:
        raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (at := raw.find(0)) >= 0:
        line = raw.count(b"\n", 0, at) + 1
        raise ValueError(f"line {line} holds a NUL character: the file is damaged, or is not text")
    return raw


def _after_lines(raw: bytes, count: int) -> int:
    """The offset at which `count` lines have ended."""
    stream = io.BytesIO(raw)
    return sum(map(len, itertools.islice(stream, count)))


def _frame(raw: bytes, start: int, form: layout.Layout, **choices: Any) -> pd.DataFrame:
    """The rows from offset `start` on. Pieces are faster, but serve only if they agree on which columns are numbers."""

    def read_csv(**options: Any) -> Any:
        stream = io.BytesIO(raw)
        stream.seek(start)
        return pd.read_csv(
            stream,
            sep=r"\s+" if form.separator == layout.SPACES else form.separator,
            header=None,
            names=range(form.width),
            decimal=form.decimal or ".",
            skipinitialspace=True,
            keep_default_na=False,  # "None" and "NA" can be names
            na_values=[""],
            low_memory=False,
            **choices,
            **options,
        )

    with read_csv(chunksize=max(1000, _PIECE_CELLS // form.width)) as reader:
        pieces = list(reader)
    if len({tuple(dtype.kind in "if" or dtype for dtype in piece.dtypes) for piece in pieces}) > 1:
        return read_csv()
    return pd.concat(pieces, ignore_index=True)


def _parse(raw: bytes, wanted: Sequence[str], header: bool | None, decimal: str | None) -> Contents:
    end = raw.find(b"\n", max(_SAMPLE_BYTES, _after_lines(raw, _SAMPLE_LINES)))
    while end >= 0 and raw.count(b'"', 0, end) % 2 and end < 8 * _SAMPLE_BYTES:  # not inside a quoted value
        end = raw.find(b"\n", end + 1)
    form = layout.find(raw[: end if end >= 0 else None].decode(), wanted, header, decimal)
    start = _after_lines(raw, form.first_line - 1)

    def rows() -> Any:
        for line, fields in layout.records(raw[start:].decode(), form.separator):
            yield layout.Record(line + form.first_line - 1, fields)

    def check_widths() -> None:
        for row in rows():
            layout.check_width(row, form.width)

    def line(row: int) -> int:
        return next(itertools.islice(rows(), row, None)).line

    try:
        frame = _frame(raw, start, form)
    except pd.errors.ParserError as error:
        check_widths()
        raise ValueError(f"a quote is not closed, or a row is malformed ({str(error).strip()})") from None
    if frame.iloc[:, -1].isna().any():  # pandas pads a short row, so an empty last cell may be one
        if (
            raw.count(form.separator.encode(), start) != len(frame) * (form.width - 1)
            or form.separator == layout.SPACES
        ):
            check_widths()
        frame = frame.dropna(how="all")
    filled, frame = frame.index, frame.reset_index(drop=True)

    def written(positions: list[int]) -> pd.DataFrame:
        return _frame(raw, start, form, usecols=positions, dtype=str).take(filled).reset_index(drop=True)

    # Between semicolons 1.250 may be 1250. As text, its column must settle the mark or is refused.
    fractions = [position for position, dtype in enumerate(frame.dtypes) if dtype.kind == "f"]
    if fractions and form.decimal is None and form.separator == ";" and _THREE_DECIMALS.search(raw, start):
        for position, column in written(fractions).items():
            if any(cells.is_ambiguous(cells.plain(text)) for text in column.dropna().unique()):
                frame[position] = column
    _refuse_other_rows(frame, form.names, line)
    if form.names is not None:
        frame.columns = pd.Index(form.names)
    notes = {
        f"skipped {form.titles} line(s) above the table": form.titles,
        "found no header, so columns are named by position": form.names is None,
        "read commas as decimal marks": form.decimal == ",",
    }
    return Contents(frame, form.names is not None, form.decimal, line, tuple(filter(notes.get, notes)), written)


def _refuse_other_rows(frame: pd.DataFrame, names: Sequence[str] | None, line: Callable[[int], int]) -> None:
    """Refuse a row of totals or a second header, either of which could pass for data."""
    for position, value in enumerate(frame.iloc[-1]):
        if isinstance(value, str) and _TOTAL.fullmatch(cells.plain(value)) and (frame[position] == value).sum() == 1:
            raise ValueError(f"line {line(len(frame) - 1)} looks like a row of totals ({value!r}); remove it")
    if names is not None and not any(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        again = (frame == list(names)).all(axis=1)
        if again.any():
            raise ValueError(f"line {line(int(again.argmax()))} repeats the header; remove it")
