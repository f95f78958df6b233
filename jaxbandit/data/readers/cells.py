"""Interprets the text of one cell: as a number in some local format, as a Boolean, or as a missing value."""

import re
import unicodedata
from collections.abc import Iterable

EXACT = 2**53
"""A float holds every whole number below this one."""

EXACT_IN_SHEETS = 10**15
"""A spreadsheet keeps 15 digits of a number that is typed or imported, and puts zeros for the others."""

BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_MISSING = {"", "?", "na", "n/a", "nan", "null", "<na>", "\\n"}
_MISSING |= {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}  # a spreadsheet's errors


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+)"
    size = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"[+-]?{size}(e[+-]?\d+| ?%)?|\({size}\)|{size}-", re.IGNORECASE | re.ASCII)


_NUMBER = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_WITH_UNIT = re.compile(r"[-+(~<>$€£¥ ]*\d[\d.,' ]*([-)$€£¥]| [^\W\d]{1,3})?")


def tidy(text: str) -> str:
    """`text` with composed accents, no outer spaces, and one ordinary space between words."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain(text: str) -> str:
    """`text` in lower case, with ordinary digits, letters and minus signs."""
    if text.isascii():
        return " ".join(text.lower().split())
    return tidy(unicodedata.normalize("NFKC", text)).casefold().replace("\N{MINUS SIGN}", "-")


def name_key(name: object) -> str:
    """A key that is equal for column names that differ only in letter case, spaces and underscores."""
    return re.sub(r"[ _]", "", plain(str(name)))


def count(keys: set[str], names: Iterable[object]) -> int:
    """How many of the `keys` are among `names`."""
    return len(keys.intersection(map(name_key, names))) if keys else 0


def is_missing(text: str) -> bool:
    """Whether `plain` text is a usual way to write that there is no value."""
    return text in _MISSING


def marks(text: str) -> str:
    """The decimal marks under which `plain` text is a number: none, one or both."""
    return "".join(mark for mark, grammar in _NUMBER.items() if grammar.fullmatch(text))


def is_number_like(text: str) -> bool:
    """Whether `plain` text is a number, possibly with a unit, a currency or accounting brackets."""
    return bool(marks(text) or _WITH_UNIT.fullmatch(text))


def is_ambiguous(text: str) -> bool:
    """Whether `plain` text is a different number under each decimal mark, as 1,234 is."""
    return ("." in text or "," in text) and len(marks(text)) == 2


def is_value(text: str) -> bool:
    """Whether `plain` text is a number, a yes or a no."""
    return bool(marks(text)) or text in BOOLEANS


def shown_marks(column: Iterable[str]) -> set[str]:
    """The decimal marks that a column needs to be read as numbers. There are none if it is mostly words."""
    found = [marks(text) for text in map(plain, set(column)) if not is_missing(text)]
    return {".", ","}.intersection(found) if 2 * found.count("") < len(found) else set()


def number(text: str, mark: str) -> float:
    """The value of `plain` text that is a number under the decimal `mark`. A percentage is a number of hundredths."""
    if text.endswith((")", "-")):  # as accountants write a negative number
        text = f"-{text[:-1]}"
    return float(re.sub(rf"[^\deE+{mark}-]", "", text.replace("%", "e-2")).replace(",", "."))
