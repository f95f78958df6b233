"""Matches a log to a target that is a DataFrame with one row per decision."""

import reprlib

import numpy as np
import pandas as pd

from jaxbandit.data import Log


def positions(log: Log, index: pd.Index, owner: str) -> np.ndarray | slice:
    """Each decision's position in `index`, matched to the index of the table that the log was read from."""
    own, whole = log._index, log._whole._index
    if index.equals(own):
        return slice(None)
    if index.equals(whole):
        return log._rows
    remedy = (
        f"Give {owner} the index of the table that the log was read from. Or, if its rows are in the order of the "
        f"log's and its columns in the order of log.arms, pass {owner}.to_numpy()."
    )
    repeated = f"{owner} cannot be matched to the log by its index, because labels repeat. {remedy}"
    if not index.is_unique:
        raise ValueError(repeated)
    is_named = None not in index.names
    if index.nlevels != own.nlevels or (is_named and index.names != own.names):
        found = np.full(len(own), -1)
    else:
        found = index.get_indexer(own)
    # pandas numbers the rows of an array from 0. So these may be positions, and not labels.
    if not is_named and index.equals(pd.RangeIndex(len(index))) and len(index) in (len(own), len(whole)):
        if found.min() < 0 or (len(index) == len(whole) and not whole.isin(index).all()):
            return slice(None) if len(index) == len(own) else log._rows
        raise ValueError(
            f"the index of {owner} counts from 0, but the log's rows have these labels in another order, "
            f"{reprlib.repr(own[:9].tolist())}. So they could be matched by label or by position. To match by label, "
            f"pass {owner}.loc[table.index]. To match by position, pass {owner}.to_numpy()."
        )
    if found.min() < 0:
        raise ValueError(
            f"the index of {owner} has no row for {np.count_nonzero(found < 0):,} of the log's {len(own):,} decisions, "
            f"such as {own[found < 0][:1].tolist()[0]!r}. {remedy} If it has one row per context, name its index "
            "after the context's columns."
        )
    if not (is_named or whole.is_unique):  # a named label, such as a user, may stand for several rows
        raise ValueError(repeated)
    return found
