"""Reads the table in a file. The format is detected from the contents, not from the name."""

import codecs
import gzip
import io
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, TextIO, TypeAlias

import numpy as np
import pandas as pd

from jaxbandit.data.readers import delimited, records, workbooks
from jaxbandit.data.readers.contents import Contents
from jaxbandit.data.readers.options import Options
from jaxbandit.support.extras import require

File: TypeAlias = str | os.PathLike[str] | IO[str] | IO[bytes]

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OTHER = "another encoding (pass encoding=), or in an unsupported format, such as .xls or .xz."
_SPACED = bytes(byte if byte > 127 or chr(byte).isalpha() else 32 for byte in range(256))
# Quotes, dashes, the no-break space, and the signs for euros, pounds and degrees.
_USUAL_SIGNS = set(b"\x80\x84\x85\x91\x92\x93\x94\x95\x96\x97\xa0\xa3\xab\xb0\xbb".decode("cp1252"))
_TABLE_NAME = re.compile(r"\.(csv|tsv|data|jsonl|ndjson|xlsx|parquet|gz)$", re.IGNORECASE)


def read(source: File, keys: set[str], options: Options) -> Contents:
    """The table in a path or an open file. `keys` are the `cells.name_key`s of the column names to look for."""
    raw = Path(source).expanduser().read_bytes() if isinstance(source, str | os.PathLike) else source.read()
    if isinstance(raw, str):
        raw, options = raw.encode(), options._replace(encoding="utf-8-sig")
    try:
        raw = _unzipped(raw) if raw.startswith(b"PK\x03\x04") else raw
        raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise ValueError(f"the compressed data are password-protected, damaged or cut short ({error})") from None
    if raw.startswith(b"PK\x03\x04"):
        return workbooks.read(raw, keys, options)
    if options.sheet is not None:
        raise ValueError(f"sheet={options.sheet!r} needs an .xlsx workbook, and this file is not one")
    if raw.startswith(b"PAR1") and b"\0" in raw:
        require("pyarrow", "parquet")
        return Contents(pd.read_parquet(io.BytesIO(raw), dtype_backend="numpy_nullable"))  # integers may have gaps
    encoding = options.encoding or _encoding(raw)

    def text() -> TextIO:  # decoded as it is read, so that a long file is held only once
        return io.TextIOWrapper(io.BytesIO(raw), encoding)

    try:
        if 0 in raw and (line := next((i for i, row in enumerate(text(), 1) if "\0" in row), 0)):
            raise ValueError(f"line {line} holds a NUL character: the file is damaged, or is in {_OTHER}")
        if not options.encoding and codecs.lookup(encoding).name == "cp1252":
            _check_western(raw)
        return records.read(text) if records.is_json(text) else delimited.read(text, keys, options)
    except UnicodeError:
        line = raw.decode(encoding, "replace").partition("\N{REPLACEMENT CHARACTER}")[0].count("\n") + 1
        raise ValueError(f"line {line} is not {encoding} text: the file is damaged, or is in {_OTHER}") from None


def _encoding(raw: bytes) -> str:
    import chardet  # imported here, because it is slow to import

    enough = 200_000 if raw.isascii() else len(raw) + 1  # the only special character may be the last
    found = chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=enough)
    return found["encoding"] or "utf-8"  # chardet finds none for text with a few control characters


def _check_western(raw: bytes) -> None:
    """Refuse a file that is not Western text. Nearly any bytes decode as Windows-1252, so the codec does not."""
    stream, words = io.BytesIO(raw), set()
    while part := stream.read(2**17) + stream.readline():
        special = np.frombuffer(part, np.uint8) > 127
        if (special[1:] & special[:-1]).any() or b"\x83" in part:  # most Western text is spared the split
            words.update(part.translate(_SPACED).split())
    if foreign := [word for word in words if not word.isascii() and not _is_western(word)]:
        word = max(foreign, key=lambda word: (len(word), word))
        line = len(raw[: raw.index(word) + 1].splitlines())
        raise ValueError(
            f"the file is not valid UTF-8, and in Windows-1252 line {line} would read "
            f"{word[:30].decode('cp1252', 'replace')!r}. Pass its encoding, such as encoding='cp1251'. "
            "If it is UTF-8, encoding='utf-8' reports the bad byte."
        )


def _is_western(word: bytes) -> bool:
    """Whether a word is not UTF-8, and has its special characters alone or among letters from a to z."""
    text = word.decode("cp1252", "replace")
    is_utf8 = word.decode("utf-8", "ignore").encode() == word and "ß" not in text  # ß“ is valid UTF-8 by chance
    if is_utf8 or "ƒ" in text:  # in Shift JIS, ƒ starts every katakana
        return False
    special = {character for character in text if not character.isascii()} - _USUAL_SIGNS
    return len(special) < 2 or bool(re.search("[a-z]", text)) or (text.isupper() and bool(re.search("[A-Z]", text)))


def _unzipped(raw: bytes) -> bytes:
    """The one table in a zip archive. A workbook is such an archive too, and stays as it is."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return raw
        # Leave out folders and hidden files.
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.", name)]
        tables = list(filter(_TABLE_NAME.search, names)) or names
        if len(tables) != 1:
            raise ValueError(f"the archive must hold one table, got {tables[:8]}. Pass ZipFile(path).open(name).")
        return archive.read(tables[0])
