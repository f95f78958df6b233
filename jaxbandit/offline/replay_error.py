"""The sampling error that all seeds of a replay share, because they replay the same log."""

import math
from typing import NamedTuple

import numpy as np

from jaxbandit.data import Log, strata
from jaxbandit.offline import uncertainty


class LogError(NamedTuple):
    """Two measures of how one learner's mean reward would vary from log to log. The larger one is used.

    `terms` is valid for rare rewards, but treats the learner's choices as fixed. `resampled` is a standard error from
    `runs` runs on resampled logs. It also shows how luck in the log changes those choices.
    """

    terms: uncertainty.Terms
    possible: uncertainty.RewardRange
    resampled: float
    runs: int

    @property
    def se(self) -> float:
        """The standard error."""
        return max(self.terms.error, self.resampled)

    def margins(self, level: float) -> np.ndarray:
        """How far the truth may lie below and above the mean."""
        from scipy.special import stdtrit

        student = self.resampled and self.resampled * stdtrit(self.runs - 1, (1 + level) / 2)
        return np.maximum(uncertainty.margins(self.terms, level, self.possible), student)


def measure(
    log: Log,
    runs: list[np.ndarray],
    resampled: list[np.ndarray],
    floor: float,
    possible: uncertainty.RewardRange,
) -> LogError:
    """Measure the error from the rows kept by `runs` on the log, and by runs on their own `resampled` logs."""
    rewards = log.rewards
    # The mean over the runs is a weighted mean of the log's rewards, so its terms are those of SNIPS.
    weights = np.zeros(len(rewards))
    for rows in runs:
        weights[rows] += len(rewards) / len(runs) / len(rows)
    residuals = rewards - np.einsum("i,i", weights, rewards) / len(rewards)
    terms = uncertainty.summarise(weights * residuals, weights, rewards, possible, strata.groups(log))

    same, fresh = ([rewards[rows].mean() for rows in group if len(rows)] for group in (runs, resampled))
    if min(len(same), len(fresh)) < 2:
        return LogError(terms, possible, 0.0, len(fresh))
    # Runs on resampled logs vary with both the seed and the log. The difference of the two variances is noisy, so we
    # cap it: runs that read a small share of the log have at most that share of their variance in common.
    total, share = np.var(fresh, ddof=1), np.mean([len(rows) for rows in runs]) / (floor * len(rewards))
    shared = min(total - np.var(same, ddof=1), share * total)
    return LogError(terms, possible, math.sqrt(max(shared, 0)), len(fresh))
