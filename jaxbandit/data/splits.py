"""Chooses the rows for each part of a split."""

import datetime
import numbers
from typing import TypeAlias

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.data.readers import dates

Time: TypeAlias = str | float | datetime.date | np.datetime64


def first_part(
    rows: int,
    times: np.ndarray | None,
    groups: pd.Categorical | None,
    fraction: float | None,
    by: str,
    at: Time | None,
    seed: int,
) -> np.ndarray:
    """Whether each row is in the first part. The arguments are those of `Log.split`."""
    by, seed = checks.choice("by", by, ("time", "random")), checks.integer("seed", seed, 0)
    if at is not None:
        if fraction is not None or by != "time":
            raise ValueError(f"at={at!r} already defines the split, so leave out fraction and by")
        return _before(times, at)
    fraction = checks.number("fraction", 0.5 if fraction is None else fraction, 0, 1, open_low=True, open_high=True)
    count = round(fraction * rows)
    if not 0 < count < rows:
        raise ValueError(f"fraction={fraction:g} of {rows:,} row(s) leaves one part empty")
    if by == "time":
        places = np.arange(rows) if times is None else times
        alike = f"every row has the time {places[0]}, so the log cannot be split by time; use by='random'"
    else:
        units, count_of_units = (np.arange(rows), rows) if groups is None else (groups.codes, len(groups.categories))
        places = np.random.default_rng(seed).permutation(count_of_units)[units]
        alike = "every row is in the same group, so the log cannot be split at random; use by='time'"
    distinct, sizes = np.unique(places, return_counts=True)  # rows with the same place stay together
    if len(distinct) == 1:
        raise ValueError(alike)
    return places <= distinct[np.abs(sizes.cumsum()[:-1] - count).argmin()]


def _before(times: np.ndarray | None, at: Time) -> np.ndarray:
    if times is None:
        raise ValueError(f"at={at!r} needs the time of each row; pass time= to data.log")
    if times.dtype.kind == "M":
        first = times < _as_date(at)
    else:  # a float would round a time such as nanoseconds since 1970
        first = times < (int(at) if isinstance(at, numbers.Integral) else checks.number("at", at))
    if first.all() or not first.any():
        raise ValueError(
            f"at must be after the first time, {times.min()}, and at most the last, {times.max()}; got {at!r}"
        )
    return first


def _as_date(at: Time) -> np.datetime64:
    wanted = f"at must be a date or a time, such as '2024-01-31' or '2024-01-31 18:00', got {at!r}"
    if not isinstance(at, str | datetime.date | np.datetime64):
        raise TypeError(wanted)
    try:  # other formats could have the day or the month first
        moment = datetime.datetime.fromisoformat(at) if isinstance(at, str) else at
    except ValueError:
        raise ValueError(wanted) from None
    return dates.in_utc(pd.Series([pd.Timestamp(moment)]))[0]
