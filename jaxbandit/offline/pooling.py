"""Lets the rows of one context share their draws of an agent's decisions, and measures the error that they share."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.data import Log, requirements
from jaxbandit.data.blocks import blocks


class Pools(NamedTuple):
    """The `rows` of a log that share their draws, the pool of each, and the number of rows in each pool."""

    log: Log
    rows: np.ndarray
    codes: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, log: Log, context: np.ndarray | None, features: np.ndarray | None) -> "Pools":
        """Rows with the same observation form a pool if they play every arm, so that `share` knows each one's worth."""
        seen = pd.DataFrame(features, pd.RangeIndex(len(log))).assign(context=0 if context is None else context)
        codes = seen.groupby(list(seen.columns), sort=False).ngroup().to_numpy()
        played = np.bincount(pd.unique(codes * len(log.arms) + log.actions) // len(log.arms))
        rows = np.flatnonzero(played[codes] == len(log.arms))
        codes = pd.factorize(codes[rows])[0]
        return cls(log, rows, codes, np.bincount(codes))

    def draws(self, total: int) -> np.ndarray:
        """The number of decisions that each row of the log must draw, so that it or its pool has at least `total`."""
        each = np.full(len(self.log), total)
        each[self.rows] = -(-total // self.sizes[self.codes])
        return each

    def share(self, table: np.ndarray) -> np.ndarray:
        """Overwrite each row of `table` with the mean of its pool, and return each row's term of the shared error.

        A term is what the row's own draws earn above its pool's. The rows draw independently, so the error of the
        policy's value varies like a mean of these terms. They sum to 0, so adding them changes only an interval.
        """
        log, rows, arms = self.log, self.rows, len(self.log.arms)
        cells, weights = self.codes * arms + log.actions[rows], 1 / requirements.propensities(log, "evaluate")[rows]
        worth = (np.bincount(cells, weights * log.rewards[rows]) / np.bincount(cells, weights)).reshape(-1, arms)
        means = np.column_stack([np.bincount(self.codes, column[rows]) / self.sizes for column in table.T])
        terms = np.zeros(len(log))
        for part in blocks(len(rows), arms):
            own, pool = rows[part], self.codes[part]
            terms[own] = np.einsum("ij,ij->i", table[own] - means[pool], worth[pool])
            table[own] = means[pool]
        return terms
