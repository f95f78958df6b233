"""Confidence intervals that keep their coverage when rewards are rare or weights are large.

Each estimate varies like a mean of one term per row. The sample variance of the terms misses events that the log
happens to lack, such as a click on a row with a large weight. So each limit allows for one more, most extreme, row.
If the rows are in groups, each group gives one term, and each limit allows for one more group.
"""

import math
import reprlib
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from jaxbandit.core import checks
from jaxbandit.support.warn import warn

Values = TypeVar("Values", float, np.ndarray)

_FEWEST_FOR_RANGE = 20
_NO_SKEW = 1e-4  # below this, the gamma's quantile loses digits and is close to the normal's


class RewardRange(NamedTuple):
    """The smallest and the largest reward.

    If they are not `known`, they are only the extremes of the log. An end is not `bounded` if the log has too few
    rewards to suggest it.
    """

    low: float
    high: float
    known: bool
    bounded: tuple[bool, bool] = (True, True)

    def difference(self) -> "RewardRange":
        """The range of the difference between two rewards."""
        return RewardRange(self.low - self.high, self.high - self.low, self.known, (all(self.bounded),) * 2)


def reward_range(rewards: np.ndarray, stated: tuple[float, float] | None) -> RewardRange:
    """The `stated` range. The default is [0, 1] if all rewards are in it, and otherwise the range of the rewards."""
    least, most = float(rewards.min()), float(rewards.max())
    if stated is not None:
        if not isinstance(stated, tuple | list | np.ndarray) or np.shape(np.array(stated, object)) != (2,):
            raise TypeError(f"reward_range must be a pair (low, high), got {reprlib.repr(stated)}")
        low = checks.number("reward_range[0]", stated[0])
        high = checks.number("reward_range[1]", stated[1], low, open_low=True)
        if least < low or most > high:
            row = int(((rewards < low) | (rewards > high)).argmax())
            raise ValueError(
                f"reward_range=({low:g}, {high:g}) must hold every reward, but row {row + 1} has {rewards[row]:g}"
            )
        return RewardRange(low, high, True)
    if least >= 0 and 0 < most <= 1:
        return RewardRange(0.0, 1.0, True)
    others, usual = min((np.count_nonzero(rewards != usual), usual) for usual in (least, 0.0, most))
    if others >= _FEWEST_FOR_RANGE:
        return RewardRange(least, most, False)
    cause = f"Only {others} of the rewards differ from {usual:g}" if others else f"Every reward is {usual:g}"
    warn(
        f"{cause}, so the log cannot show the range of the rewards, and the intervals are infinite. Pass "
        "reward_range=(low, high), the smallest and the largest possible reward. For clicks, that is (0, 1)."
    )
    return RewardRange(min(least, 0.0), most, False, (least >= 0, False))


class Terms(NamedTuple):
    """A summary of one term per row: the mean, the second and third central moments, and the possible extremes."""

    rows: int
    mean: float
    second: float
    third: float
    least: float
    most: float

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        return math.sqrt(self.second / (self.rows - 1)) if self.rows > 1 else math.nan


def summarise(
    terms: np.ndarray, slopes: np.ndarray, rewards: np.ndarray, possible: RewardRange, groups: np.ndarray | None = None
) -> Terms:
    """Summarise `terms`. Each slope is the derivative of a term in its row's reward. `groups` are integer codes."""
    mean = terms.mean()
    centred = terms - mean
    moves = [slopes * (end - rewards) for end in (possible.low, possible.high)]
    if groups is not None:
        centred, moves = _by_group(centred, moves, groups)
    squares = centred * centred
    ends = [centred + move for move in moves]
    least, most = mean + min(end.min() for end in ends), mean + max(end.max() for end in ends)
    return Terms(len(centred), mean, squares.mean(), np.einsum("i,i", squares, centred) / len(centred), least, most)


def _by_group(centred: np.ndarray, moves: list[np.ndarray], groups: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """One centred term per group, and how far extreme rewards could move it down and up."""
    sizes = np.bincount(groups)
    used = np.flatnonzero(sizes)
    sizes, average = sizes[used], len(groups) / len(used)
    sums, down, up = (np.bincount(groups, x)[used] / average for x in (centred, np.minimum(*moves), np.maximum(*moves)))
    # Only as many rows are moved as a typical row has in its group. Otherwise the largest group would set the width.
    share = np.minimum(sizes @ sizes / len(groups) / sizes, 1)
    # A large group pulls the mean towards itself, so we measure it from the mean of the others, as a jackknife does.
    sums *= (len(groups) - average) / np.maximum(len(groups) - sizes, 1)
    return sums - sums.mean(), [share * down, share * up]


def pooled(parts: Sequence[Terms]) -> Terms:
    """The summary of all the rows of `parts`."""
    rows, means, seconds, thirds, least, most = np.array(parts).T
    shares = rows / rows.sum()
    mean = shares @ means
    gaps = means - mean
    second, third = shares @ (seconds + gaps**2), shares @ (thirds + 3 * seconds * gaps + gaps**3)
    return Terms(int(rows.sum()), mean, second, third, least.min(), most.max())


def margins(terms: Terms, level: float, possible: RewardRange) -> tuple[float, float]:
    """How far the expectation of `terms` may lie below and above their mean.

    Learned-Miller and Thomas (2019), "A new confidence interval for the mean of a bounded random variable", also
    known as Gaffke's bound: add the greatest possible term, and take a quantile of the terms' mean under uniform
    Dirichlet weights. For terms of 0 and 1 that is the limit of Clopper and Pearson.
    """
    from scipy.special import ndtri, stdtrit

    tail = (1 - level) / 2
    # A few rows underestimate an unknown range, as they do a normal's variance, so widen as Student's t does.
    student = 1 if possible.known else stdtrit(terms.rows - 1, tail) / ndtri(tail)
    low, high = (
        _dirichlet_quantile(pooled([terms, Terms(1, extra, 0, 0, extra, extra)]), chance)
        for extra, chance in ((terms.least, tail), (terms.most, 1 - tail))
    )
    # At a low level, a quantile of a skewed mean can pass the mean itself.
    below, above = student * np.maximum(terms.mean - low, 0), student * np.maximum(high - terms.mean, 0)
    return below if possible.bounded[0] else math.inf, above if possible.bounded[1] else math.inf


def _dirichlet_quantile(terms: Terms, chance: float) -> float:
    """The quantile of a shifted gamma distribution with the same three moments, which needs no sampling.

    Fay and Feuer (1997) match two moments, for weighted counts. The third moment allows terms of either sign.
    """
    from scipy.special import gammaincinv, ndtri

    if terms.second == 0:
        return terms.mean
    deviation = math.sqrt(terms.second / (terms.rows + 1))
    skew = 2 * terms.third / ((terms.rows + 1) * (terms.rows + 2)) / deviation**3
    if abs(skew) < _NO_SKEW:
        return terms.mean + deviation * ndtri(chance)
    shape = 4 / skew**2
    return terms.mean + deviation * skew / 2 * (gammaincinv(shape, chance if skew > 0 else 1 - chance) - shape)


def interval(value: Values, below: Values, above: Values, possible: RewardRange) -> tuple[Values, Values]:
    """The interval around `value`, clipped to the range of rewards if that is known. It always contains `value`."""
    if not possible.known:
        return value - below, value + above
    return np.clip(possible.low, value - below, value), np.clip(possible.high, value, value + above)
