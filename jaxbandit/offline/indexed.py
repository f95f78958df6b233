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
    by_position = (
        f"if its rows are in the order of the log's and its columns in the order of log.arms, pass {owner}.to_numpy()"
    )

    def refusal(cause: str) -> ValueError:
        return ValueError(
            f"{owner} cannot be matched to the log by its index, because {cause}. Give it the index of the table that "
            f"the log was read from. Or, {by_position}. If it has one row per context, name its index after the "
            "context's columns."
        )

    # pandas numbers the rows of an array from 0. So these may be positions, and not labels.
    if index.names == [None] and len(index) in (len(own), len(whole)) and index.equals(pd.RangeIndex(len(index))):
        labels = own if len(index) == len(own) else whole
        if labels.nlevels > 1 or labels.dtype.kind not in "iu" or not labels.isin(index).all():
            return slice(None) if labels is own else log._rows
        raise ValueError(
            f"{owner} has the index 0, 1, 2..., but the log's table has {reprlib.repr(labels[:9].tolist())}. "
            f"So it could be matched by label or by position. For labels, pass {owner}.loc[table.index]. Or, "
            f"{by_position}."
        )
    if index.names != own.names:
        raise refusal(f"that is named {list(index.names)}, and the index of the log's table {list(own.names)}")
    # A named label, such as a user, may stand for several decisions. Others repeat by accident, as after pd.concat.
    if not index.is_unique or (None in index.names and not whole.is_unique):
        raise refusal("labels repeat")
    # The target may have been sorted after the file was read, or its table before the file was saved.
    is_numbered = log._origin.is_file and whole.equals(pd.RangeIndex(len(whole)))
    if is_numbered and not index.is_monotonic_increasing:
        raise ValueError(
            f"{owner} has the index {reprlib.repr(index[:9].tolist())}, but the log's file has none. So it could be "
            f"matched by label or by position. If its labels count the file's rows from 0, pass {owner}.sort_index(). "
            f"Or, {by_position}."
        )
    found = index.get_indexer(own)
    if (absent := own[found < 0]).size:
        raise refusal(
            f"it has no row for {len(absent):,} of the {len(own):,} decisions, such as {absent[:1].tolist()[0]!r}"
        )
    return found
