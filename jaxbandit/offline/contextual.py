"""Matches a log to a target that has one row per context, such as the policy of a certificate."""

import reprlib
from collections.abc import Hashable

import numpy as np
import pandas as pd

from jaxbandit.data import Log, requirements
from jaxbandit.support.warn import warn


def is_by_context(log: Log, frame: pd.DataFrame) -> bool:
    """Whether the index of `frame` holds contexts: it is named, and not after the index of the log's table."""
    names = frame.index.names
    if None in names or (len(frame) == 1 and frame.columns.name != "arm"):
        return False
    if all(name in log.context for name in names):
        return frame.index.is_unique or distinct(frame).index.is_unique
    return names != log._index.names and frame.index.is_unique and len(frame) not in (len(log), len(log._whole))


def distinct(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` without the rows that repeat both the label and the values of an earlier row."""
    return frame[~frame.set_axis(range(frame.shape[1]), axis=1).reset_index().duplicated().to_numpy()]


def positions(log: Log, contexts: pd.Index, has_default: bool, owner: str) -> np.ndarray:
    """Each decision's position in `contexts`, matched by column name and value. It is -1 for an unknown context."""
    names = list(contexts.names)
    if not all(name in log.context for name in names):
        raise ValueError(
            f"{owner} has a row for each context in the columns {names}, but the log's context has "
            f"{list(log.context.columns)}. Pass those columns as context= to data.log, or give {owner} the "
            "index of the table that the log was read from."
        )
    codes, seen = requirements.combinations(log, names)

    # The same column can hold categories in one log and numbers in another.
    def as_text(key: tuple[Hashable, ...]) -> tuple[str, ...]:
        return tuple(map(str, key))

    keys = contexts.to_frame().itertuples(index=False, name=None)
    known = {form: place for place, key in enumerate(keys) for form in (key, as_text(key))}
    found = np.array([known.get(key, known.get(as_text(key), -1)) for key in seen])[codes]
    if (new := found < 0).any():
        first = dict(zip(names, seen[codes[new.argmax()]], strict=True))
        fault = f"{owner} has no row for the contexts of {new.sum():,} decisions, such as {reprlib.repr(first)}"
        if not has_default:
            raise ValueError(f"{fault}. Add them, or pass the certificate itself, which plays its prior in them.")
        warn(f"{fault}. In those contexts, it plays the certificate's smoothed prior.")
    return found
