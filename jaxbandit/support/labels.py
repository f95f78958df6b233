"""Labels as text for tables, legends and messages."""

import re
from collections.abc import Collection, Iterable

# A decimal this long was printed by a machine, as in 0.30000000000000004, or 0.10000000149011612 for a float32.
_LONG_DECIMAL = re.compile(r"(?<![\d.])(?=[\d.]{14})\d+\.\d+(?:e[-+]\d+)?(?![\d.])")


def texts(labels: Iterable[object], fewest: int = 6) -> list[str]:
    """Each of `labels` as text. Long decimals get `fewest` digits, or as many as keep the labels different."""
    full = list(map(str, labels))
    different = set(full)
    for digits in range(fewest, 17):
        short = {text: _rounded(text, digits) for text in different}
        if len(set(short.values())) == len(different):
            return [short[text] for text in full]
    return full


def span(counts: Collection[int]) -> str:
    """The range of `counts`, such as `20` or `100 to 1,000`."""
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def _rounded(text: str, digits: int) -> str:
    def rounded(found: re.Match[str]) -> str:
        value = float(found[0])
        return str(float(f"{value:.{digits}g}") if value < 10**digits else round(value, 1))

    return _LONG_DECIMAL.sub(rounded, text)
