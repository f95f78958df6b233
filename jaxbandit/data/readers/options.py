"""The readers' arguments that say how a table was saved."""

import codecs
import io
import numbers
from typing import NamedTuple

from jaxbandit.core import checks


class Options(NamedTuple):
    """The options for reading a file. An option that is None is detected."""

    header: bool | None = None
    decimal: str | None = None
    sep: str | None = None
    encoding: str | None = None
    dayfirst: bool | None = None
    sheet: str | int | None = None

    def checked(self) -> "Options":
        header, decimal, sep, encoding, dayfirst, sheet = self
        if isinstance(sheet, bool) or not isinstance(sheet, str | numbers.Integral | None):
            raise TypeError(f"sheet must be a sheet's name or position, got {sheet!r}")
        if sep is not None and not (isinstance(sep, str) and len(sep) == 1 and sep.isascii() and sep not in '"\r\n'):
            raise ValueError(f"sep must be one ASCII character, such as ';', or ' ' for runs of spaces; got {sep!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
        except (LookupError, TypeError):
            raise ValueError(f"encoding must be a text encoding's name, such as 'cp1251', got {encoding!r}") from None
        return self._replace(
            header=None if header is None else checks.flag("header", header),
            decimal=None if decimal is None else checks.choice("decimal", decimal, [".", ","]),
            encoding="utf-8-sig" if encoding and codecs.lookup(encoding).name == "utf-8" else encoding,  # allows a BOM
            dayfirst=None if dayfirst is None else checks.flag("dayfirst", dayfirst),
        )
