"""Recognises the logged rows that an agent was trained on, without keeping the log."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.data.logs import Log
from jaxbandit.support.digests import digest

_FALSE_ALARM = 1e-9


class Seen(NamedTuple):
    """Some rows of a log.

    Attributes:
        length: The number of rows in the whole log.
        checksum: The checksum of the whole log.
        bits: One bit per row of the whole log, which is set for these rows.
        hashes: The result of `_hashes` for these rows. It finds them in a filtered table. It is not saved.
    """

    length: int
    checksum: str
    bits: np.ndarray
    hashes: pd.Series | None = None

    @property
    def size(self) -> int:
        """The number of these rows."""
        return int(np.bitwise_count(self.bits).sum())

    @classmethod
    def of(cls, log: Log, rows: np.ndarray) -> "Seen":
        """The `rows` of `log`, as rows of the log that it was split from."""
        marked = np.zeros(len(log._whole), bool)
        marked[log._rows[rows]] = True
        return cls(len(marked), digest(*_columns(log._whole)[:2]), np.packbits(marked), _hashes(log).iloc[rows])


def _columns(log: Log) -> tuple[np.ndarray, ...]:
    """What a checksum covers: the first two, or all three in an agent file of format 1.

    It ignores the context, and the order and names of the arms.
    """
    chances = [] if log.propensities is None else [log.propensities.astype("<f4")]
    return pd.factorize(log.actions)[0].astype("<i4"), log.rewards.astype("<f4"), *chances


def _hashes(log: Log) -> pd.Series:
    """A hash of each decision, indexed by a hash of the row's label in the user's table."""
    names = pd.util.hash_array(np.array([str(arm) for arm in log.arms], object))
    decisions = pd.DataFrame({"action": names[log.actions], "reward": log.rewards.astype("f4")})
    index = log._index  # labels of type object can be unhashable, so they are converted to text
    labels = pd.util.hash_pandas_object(index.map(str) if index.dtype == object else index).to_numpy()
    return pd.Series(pd.util.hash_pandas_object(decisions, index=False).to_numpy(np.uint32), labels)


def _log_chance_of_rewards(log: Log, rows: np.ndarray | slice) -> float:
    """The logarithm of the chance that the same actions pay the same rewards again, from their frequencies."""
    pairs = pd.DataFrame({"action": log.actions[rows], "reward": log.rewards[rows]}).value_counts(sort=False)
    return float((pairs * np.log(pairs / pairs.groupby("action").transform("sum"))).sum())


class _ByLabel:
    """Finds earlier rows in a log by their labels. The log is indexed once, however many searches follow."""

    def __init__(self, log: Log) -> None:
        own = _hashes(log)
        self._log, hashes = log, own.to_numpy(np.int64)
        self._codes, self._labels = own.index.factorize()
        self._first_rows = np.unique(self._codes, return_index=True)[1]
        self._hashes = hashes[self._first_rows]
        self._hashes[self._codes[hashes != self._hashes[self._codes]]] = -1  # different rows with one label match none

    def same_rows(self, earlier: pd.Series) -> np.ndarray | bool:
        """Which rows are among the `earlier` ones, or False if none are.

        Unrelated tables often have the same labels. So all rows with a shared label must agree, and neither their
        actions nor their rewards may be likely to agree by chance. The actions alone could follow a fixed order.
        """
        for part in (earlier.iloc[:1000], earlier):  # most unrelated tables differ at the start
            positions = self._labels.get_indexer(part.index)
            shared = positions[positions >= 0]
            if (self._hashes[shared] != part.to_numpy()[positions >= 0]).any():
                return False
        marked = np.zeros(len(self._labels), bool)
        marked[shared] = True
        rows, limit = self._first_rows[marked], np.log(_FALSE_ALARM)
        log = self._log
        chances = (np.bincount(log.actions) / len(log))[log.actions] if log.propensities is None else log.propensities
        if np.log(chances[rows]).sum() < limit and _log_chance_of_rewards(log, rows) < limit:
            return marked[self._codes]
        return False


def count(earlier: Iterable[Seen], log: Log) -> int:
    """The number of rows of `log` that are among the `earlier` ones. Their table may have grown, or been filtered."""
    whole = log._whole
    by_label = functools.cache(lambda: _ByLabel(whole))
    columns = functools.cache(lambda: _columns(whole))
    checksums = functools.cache(lambda length: {digest(*(x[:length] for x in columns()[:n])) for n in (2, 3)})
    # Unrelated logs have the same checksum if their actions follow a fixed order and their rewards never vary.
    rewards_vary = functools.cache(lambda length: _log_chance_of_rewards(whole, slice(length)) < 0)
    marked = np.zeros(len(whole), bool)
    for length, checksum, bits, hashes in earlier:
        if length <= len(whole) and checksum in checksums(length) and rewards_vary(length):
            marked[:length] |= np.unpackbits(bits, count=length).astype(bool)
        elif hashes is not None:
            marked |= by_label().same_rows(hashes)
    return int(marked[log._rows].sum())
