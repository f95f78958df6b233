"""Parses dates in many formats."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ORDINAL = r"\d\d?(?:\.|st|nd|rd|th)?"
_DAYS = [
    rf"\d{{4}}(?:[-/.]\d\d?[-/.]|[-/ ]{_MONTH}[-/ ])\d\d?|\d{{4}}年\d\d?月\d\d?日",
    r"\d\d?(?:[-/]|\. ?)\d\d?(?:[-/]|\. ?)\d{4}",
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",  # 1.2.10 is a version
    rf"{_ORDINAL}[-/ ]?{_MONTH},?[-/ ]?(?:\d\d){{1,2}}",
    rf"{_MONTH}[-/ ]{_ORDINAL},?[-/ ](?:\d\d){{1,2}}",
]
_CLOCK = r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?(?: ?([ap])m)?"
_OFFSET = r"(?:utc ?|gmt ?)?([-+])([01]?\d)(?::?([0-5]\d))?(?: [a-z]{3,5}| ?[(\[].+[)\]])?"  # and a zone's name
_TIME = re.compile(rf"{_CLOCK}(?: ?(?:z|utc|gmt|{_OFFSET}))?")
_DATE = re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_DAYS)})(?:(?:t|,? |:)(\d\d?:\d\d.*))?")
_YEAR_LAST = re.compile(r"(.+) (\d\d:\d\d.*) (\d{4})")  # Wed Jan 31 10:00:00 2024

_UNAMBIGUOUS = ["%Y-%m-%d", "%Y-%b-%d", "%d-%b-%Y", "%d-%b-%y", "%b-%d-%Y", "%b-%d-%y"]
_ORDERS = {"day": ["%d-%m-%Y", "%d-%m-%y"], "month": ["%m-%d-%Y", "%m-%d-%y"], "year": ["%y-%m-%d"]}
CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}
"""The periods, in days, that each give a sine and a cosine."""


class Dates(NamedTuple):
    """A column of dates, with NaT for an empty cell. `dayfirst` is the order in its text, if that mattered."""

    values: np.ndarray
    dayfirst: bool | None = None

    def days(self, part: slice = slice(None)) -> np.ndarray:
        """Days since 1970, with NaN for an empty cell."""
        return (self.values[part] - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def in_utc(values: pd.Series) -> np.ndarray:
    """Dates without a time zone. Those that had one are converted to UTC."""
    if isinstance(values.dtype, pd.ArrowDtype):
        values = pd.to_datetime(values, utc=True)
    return values.to_numpy("datetime64[us]", copy=True)


def split(text: str) -> tuple[str, ...]:
    """The day and the time in `plain` text. The day is empty if the text does not look like a date."""
    moved = _YEAR_LAST.fullmatch(text) if text[:1].isalpha() else None
    match = _DATE.fullmatch(moved.expand(r"\1 \3 \2") if moved else text)
    return match.groups("0:00") if match else ("", "0:00")


def _microseconds(time: str) -> int | None:
    """The time in UTC since the day's midnight, or None if `time` is not a time."""
    if not (match := _TIME.fullmatch(time)):
        return None
    hour, minute, second, fraction, half, sign, hours_ahead, minutes_ahead = match.groups("0")
    if half == "a" and int(hour) > 12:
        return None
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "p")
    ahead = (60 * int(hours_ahead) + int(minutes_ahead)) * (-1 if sign == "-" else 1)
    return ((60 * hours + int(minute) - ahead) * 60 + int(second)) * 10**6 + int(fraction[:6].ljust(6, "0"))


def readings(parts: list[tuple[str, ...]], dayfirst: bool | None) -> dict[str, np.ndarray]:
    """The dates in results of `split`, for each possible order: "day", "month" or "year" first. NaT is a failure."""
    (day_codes, days), (time_codes, times) = map(pd.factorize, np.array(parts, object).T)
    since_midnight = np.array(list(map(_microseconds, times)), "timedelta64[us]")[time_codes]
    normalised = pd.Series(["-".join(re.findall(r"\d+|(?<![a-z])[a-z]{3}", day)) for day in days])  # 31-jan-2024

    def read(forms: list[str], found: np.ndarray) -> np.ndarray:
        for form in forms:  # a day fits at most one of them
            if np.isnat(found).any():
                found = np.fmax(found, in_utc(pd.to_datetime(normalised, format=form, errors="coerce")))
        return found

    if dayfirst is not None:
        orders = ["day" if dayfirst else "month"]
    else:
        orders = ["day", "month", "year"] if any("-" in day for day in days) else ["day", "month"]
    clear = read(_UNAMBIGUOUS, np.full(len(days), "NaT", "datetime64[us]"))
    return {order: read(_ORDERS[order], clear)[day_codes] + since_midnight for order in orders}
