"""Divides the rows of a log by their context, to see which arms were played where."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from jaxbandit.data.logs import Log

_MOST_CELLS = 5_000_000


class Strata(NamedTuple):
    """The rows of a log, divided by their values in some `columns`. Each row has one of `size` codes."""

    columns: list[str]
    codes: np.ndarray
    size: int

    def plays(self, log: "Log", rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How often each arm (columns) is played in each stratum (rows)."""
        cells = self.codes[rows] * len(log.arms) + log.actions[rows]
        return np.bincount(cells, minlength=self.size * len(log.arms)).reshape(self.size, -1)


def whole(log: "Log") -> Strata:
    """All rows as one stratum."""
    return Strata([], np.broadcast_to(np.intp(0), len(log)), 1)


def by_context(log: "Log") -> Iterator[Strata]:
    """The strata of each column of categories or whole numbers, and then those of all such columns together."""
    joint = whole(log)
    for name, column in log.context.items():
        if column.dtype.kind in "fM":
            continue
        codes = column.cat.codes.to_numpy(np.intp) if column.dtype == "category" else pd.factorize(column)[0]
        own = Strata([str(name)], codes + 1, int(codes.max()) + 2)  # an empty cell is one more value
        yield _largest(own, len(log.arms))
        if joint.columns:
            own = Strata(joint.columns + own.columns, joint.codes * own.size + own.codes, joint.size * own.size)
        joint = own
        if joint.size > len(log):
            codes, seen = pd.factorize(joint.codes)
            joint = Strata(joint.columns, codes, len(seen))
    if len(joint.columns) > 1:
        yield _largest(joint, len(log.arms))


def _largest(strata: Strata, arms: int) -> Strata:
    """Merge the smallest strata into one, if a table of strata and arms would take too much memory."""
    most = max(_MOST_CELLS // arms, 1)
    if strata.size <= most:
        return strata
    ranks = np.argsort(np.argsort(-np.bincount(strata.codes)))
    return Strata(strata.columns, np.minimum(ranks, most - 1)[strata.codes], most)


def groups(log: "Log") -> np.ndarray | None:
    """Each row's group, numbered from 0 with no gaps. It is None if the rows are independent."""
    return None if log.groups is None else pd.factorize(log.groups.codes)[0]


def error(deviations: np.ndarray, groups: np.ndarray | None, variance: float = 0.0) -> float:
    """The standard error of the sum of `deviations`, if each has the mean 0 and at least this `variance`."""
    sums = deviations if groups is None else np.bincount(groups, deviations)
    pairs = len(deviations) if groups is None else np.square(np.bincount(groups)).sum()
    return float(np.sqrt(max(np.einsum("i,i", sums, sums), variance * pairs)))


def independent(log: "Log", strata: Strata, rows: np.ndarray | slice = slice(None)) -> np.ndarray | slice:
    """Of `rows`, one for each group and stratum. A group may keep one arm, so its other rows are no new evidence."""
    if log.groups is None:
        return rows
    shuffled = np.random.default_rng(0).permutation(np.arange(len(log))[rows])  # a table may be sorted by action
    pairs = log.groups.codes[shuffled].astype(np.intp) * strata.size + strata.codes[shuffled]
    return shuffled[~pd.Index(pairs).duplicated()]
