"""Matches a log to a target that has one row per context, such as the policy of a certificate."""

import reprlib

import numpy as np
import pandas as pd

from jaxbandit.data import Log
from jaxbandit.data.lookup import places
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
    ours, theirs = [], []
    for name in names:  # in both lists, an empty cell has the code -1
        codes, values = pd.factorize(log.context[name])
        levels, known = pd.factorize(contexts.get_level_values(name))
        matches = places(values.tolist(), known.tolist())
        ours.append(np.array([*(len(known) if place < 0 else place for place in matches), -1])[codes])
        theirs.append(levels)
    found = pd.MultiIndex.from_arrays(theirs).get_indexer(pd.MultiIndex.from_arrays(ours))
    if (new := found < 0).any():
        first = log.context[names].iloc[[new.argmax()]].to_dict("records")[0]
        fault = f"{owner} has no row for the contexts of {new.sum():,} decisions, such as {reprlib.repr(first)}"
        if not has_default:
            raise ValueError(f"{fault}. Add them, or pass the certificate itself, which plays its prior in them.")
        warn(f"{fault}. In those contexts, it plays the certificate's smoothed prior.")
    return found
