"""Takes the time of day out of many texts at once, so that only a few texts for each day are left to parse."""

import functools
import unicodedata

import numpy as np

_ZERO, _COLON, _END = b"0:\n"
_BEFORE, _AFTER = 2, 15  # the characters around a clock's first colon, as in 23:59:59.123456789


def _encoded(texts: list[str]) -> np.ndarray:
    """The bytes of one line per text, with ordinary digits and colons. Empty lines make a margin on each side."""
    joined = "\n".join(texts)
    if joined.count("\n") >= len(texts):
        joined = "\n".join(text.replace("\n", " ") for text in texts)
    padded = "\n" * _BEFORE + unicodedata.normalize("NFKC", joined) + "\n" * _AFTER
    return np.frombuffer(bytearray(padded, "utf-8", "surrogatepass"), np.uint8)


def coarsened(texts: list[str], skipped: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The texts with their clocks turned back, and by how much. A clock's first colon follows `skipped` other colons.

    Only digits change, and a clock is valid afterwards only if it was before. So the minutes and seconds become 0 only
    if they are below 60, and the hour becomes 0, 12 or 13, which AM and PM treat differently.
    """
    codes = _encoded(texts)
    marks = np.flatnonzero((codes == _END) | (codes == _COLON))
    ends = np.flatnonzero(codes[marks] == _END)[_BEFORE - 1 : _BEFORE + len(texts)]
    rows = np.flatnonzero(np.diff(ends) > skipped + 1)
    starts = marks[(ends[:-1] + skipped + 1)[rows]] - _BEFORE

    @functools.cache
    def character(offset: int) -> np.ndarray:
        return codes[_BEFORE + offset :].take(starts)

    def digit(offset: int) -> np.ndarray:
        """Any character but a digit gives 10 or more."""
        return character(offset) - _ZERO

    def take(offset: int, chosen: np.ndarray, left: np.ndarray | int = 0) -> np.ndarray:
        """Lower the `chosen` digits at `offset` to `left`, and return what was taken."""
        taken = chosen * (digit(offset) - left)
        codes[_BEFORE + offset :][starts] -= taken
        return taken

    def take_sixtieths(offset: int, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chosen = chosen & (character(offset) == _COLON) & (digit(offset + 1) < 6) & (digit(offset + 2) < 10)
        return 10 * take(offset + 1, chosen) + take(offset + 2, chosen), chosen

    minutes, is_clock = take_sixtieths(0, digit(-1) < 10)
    seconds, going = take_sixtieths(3, is_clock)
    has_tens = digit(-2) < 10
    hour = 10 * (has_tens * digit(-2)) + digit(-1)
    left, is_clock = (hour >= 12) * np.minimum(hour, 13), is_clock & (hour < 24)
    hours = 10 * take(-2, is_clock & has_tens, left // 10) + take(-1, is_clock, left % 10)  # 20 - 13 wraps, and back
    microseconds = ((60 * hours.astype(np.int64) + minutes) * 60 + seconds) * 10**6
    going &= (character(6) == ord(".")) | (character(6) == ord(","))
    for place in range(1, _AFTER - 5):
        if not (going := going & (digit(6 + place) < 10)).any():
            break
        microseconds += take(6 + place, going) * np.int64(10**6 // 10**place)
    later = np.zeros(len(texts), "timedelta64[us]")
    later[rows] = microseconds
    return str(codes[_BEFORE:-_AFTER].data, "utf-8", "surrogatepass").split("\n"), later
