"""Finds the choices of a policy that a log could not have shown.

An interval already allows for one more row with the largest logged weight. That is enough for a choice which the log
lacks by chance. So a choice is *missing* only if the log shows that it was much rarer, or could not be played.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.data import Log, strata
from jaxbandit.data.blocks import blocks
from jaxbandit.data.propensities import rounding

SIGMAS = 3  # by which the sum of the weights may differ from what the missing choices explain
_FALSE_ALARM = 0.01  # a false alarm costs about as much width as the extra row, so it need not be very rare
_HEAVIER = 2  # a weight must exceed the largest by this factor, so that rounding does not count
_DIGITS = 1e-5  # the error of a sum of probabilities with six digits each
_SUM_TOLERANCE = 2e-3


class Choices(NamedTuple):
    """A policy in the rows of a log, or the part of a policy in which it differs from another.

    Attributes:
        table: The probability of each arm, as one row for all decisions or one row per decision.
        mass: The sum of the probabilities in each decision. It is 1 for a whole policy.
        weights: The probability of each logged action, divided by its propensity.
    """

    table: np.ndarray
    mass: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, log: Log, propensities: np.ndarray, table: np.ndarray) -> "Choices":
        logged = table[0][log.actions] if len(table) == 1 else table[np.arange(len(log)), log.actions]
        return cls(table, np.broadcast_to(np.einsum("ij->i", table), len(log)), logged / propensities)

    def at(self, rows: np.ndarray | slice) -> np.ndarray:
        """The probabilities in `rows`, or one row for all of them."""
        return self.table if len(self.table) == 1 else self.table[rows]


class _Gap(NamedTuple):
    """Whether each row lacks an arm, and for some rows, how many times each arm is lacking: usually 0 or 1."""

    rows: np.ndarray
    arms: Callable[[np.ndarray], np.ndarray]


class _Chance(NamedTuple):
    """How many choices a log can lack by chance.

    With weights of at most w, a mass m of choices is all absent with a chance below exp(-m / w). If the weights only
    average w, that still holds by Jensen's inequality.
    """

    heaviest: float
    average: float
    surprise: float

    def rules_out(self, mass: np.ndarray, tests: int = 1) -> np.ndarray:
        """Whether each absent `mass` is too large for chance.

        One outlier among the weights must not hide a gap, so the largest mass is judged by the average weight. The
        others are not, because contexts with large weights can have many gaps, whose false alarms would add up.
        """
        weights = np.full(mass.shape, self.heaviest)
        weights.flat[mass.argmax()] = self.average
        return mass > weights * (self.surprise + math.log(tests))


def find(log: Log, propensities: np.ndarray, choices: Choices) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of the rows with a missing choice, each with the probabilities of its missing choices."""
    wanted, weights = np.einsum("ij->j", choices.table) > 0, choices.weights
    tests = 3 * (len(log.context.columns) + (log.times is not None)) * wanted.sum()
    average = np.einsum("i,i", weights, weights) / (weights.sum() or 1)  # of the policy's choices, not of the rows
    chance = _Chance(weights.max(), average, math.log(max(tests, 1) / _FALSE_ALARM))
    played = np.bincount(log.actions, minlength=len(log.arms)) > 0
    gaps = [_in_strata(strata.whole(log), (wanted & ~played)[None]), _forced(log, propensities, choices, chance)]
    wanted &= played
    gaps.append(_crowded_out(log, propensities, choices, wanted, chance))
    gaps += [_in_contexts(log, propensities, choices, division, wanted, chance) for division in strata.by_context(log)]
    for values in _ordered_columns(log):
        gaps += [_beyond(log, choices, side, wanted, chance) for side in (values, -values)]
    if found := [gap for gap in gaps if gap is not None]:
        affected = np.flatnonzero(np.logical_or.reduce([gap.rows for gap in found]))
        for part in blocks(len(affected), len(log.arms)):
            rows = affected[part]
            yield rows, choices.at(rows) * functools.reduce(np.maximum, (gap.arms(rows) for gap in found))


def _in_strata(division: strata.Strata, lacking: np.ndarray) -> _Gap | None:
    if not lacking.any():
        return None
    return _Gap(np.take(lacking.any(axis=1), division.codes), lambda rows: lacking[division.codes[rows]])


def _forced(log: Log, propensities: np.ndarray, choices: Choices, chance: _Chance) -> _Gap | None:
    """Rows whose propensity leaves so little for the other arms that their weight exceeds all that were logged."""
    forced = np.zeros(len(log), bool)
    for part in blocks(len(log)):
        others = choices.mass[part] - choices.weights[part] * propensities[part]
        forced[part] = others > _HEAVIER * chance.heaviest * (1 - propensities[part]) + 1e-12
    if not forced.any():
        return None
    return _Gap(forced, lambda rows: forced[rows, None] & (np.arange(len(log.arms)) != log.actions[rows, None]))


def _crowded_out(
    log: Log, propensities: np.ndarray, choices: Choices, wanted: np.ndarray, chance: _Chance
) -> _Gap | None:
    """Arms that are never played in the rows whose propensity leaves too little for all the other arms.

    For example, three arms usually have 1/3 each, and the last is never played in the rows with the propensity 1/2.
    """
    least = np.full(len(log.arms), np.inf)
    np.minimum.at(least, log.actions, propensities)
    least[np.isinf(least)] = 0
    total = 1 + len(log.arms) * rounding(propensities) + _DIGITS
    crowded = (propensities > (total - least.sum() + least)[log.actions]) & (propensities < 1)
    played = np.bincount(log.actions[crowded], minlength=len(log.arms)) > 0
    absent = wanted & ~played
    if not (played.any() and absent.any()):
        return None
    # With the probabilities 0.8, 0.2 and 0, only the first arm's rows are crowded. Each stands for 1 / 0.8 rows.
    counts = crowded * np.maximum(1 / (propensities * played.sum()), 1)
    lacking = counts * np.einsum("ij,j->i", choices.table, absent)
    if lacking.sum() <= chance.heaviest * chance.surprise:
        return None
    # Some arm was held back in these rows, but it may have been another. The weights then have no room for this one.
    excess = choices.weights + lacking - choices.mass
    if excess.sum() > SIGMAS * strata.error(excess, strata.groups(log)):
        return None
    return _Gap(crowded, lambda rows: counts[rows, None] * absent)


def _in_contexts(
    log: Log, propensities: np.ndarray, choices: Choices, division: strata.Strata, wanted: np.ndarray, chance: _Chance
) -> _Gap | None:
    """Arms that a context never plays, if the others use up all its probability or if it has too many rows for that."""
    plays = division.plays(log)
    empty = (plays == 0) & wanted & plays.any(axis=1, keepdims=True)
    if not empty.any():
        return None
    policy = np.zeros(plays.shape)
    policy[division.codes, log.actions] = propensities
    is_fixed = (policy[division.codes, log.actions] == propensities).all()
    left = np.abs(1 - policy.sum(axis=1, keepdims=True))
    used_up = is_fixed & (left < _SUM_TOLERANCE)
    if used_up.any():  # among a thousand arms, what is left may be an ordinary arm's share
        used_up = used_up & (choices.table.max(axis=0) > _HEAVIER * chance.heaviest * left)

    candidates = empty.any(axis=1) & (plays.sum(axis=1) * choices.table.max() > chance.average * chance.surprise)
    rows = np.arange(len(log))[strata.independent(log, division, np.flatnonzero(candidates[division.codes]))]
    mass = np.zeros(plays.shape)
    for part in blocks(len(rows), len(log.arms)):
        np.add.at(mass, division.codes[rows[part]], choices.at(rows[part]))
    return _in_strata(division, empty & (used_up | chance.rules_out(mass * empty, division.size)))


def _ordered_columns(log: Log) -> Iterator[np.ndarray]:
    """The times, and each column of numbers or dates, as floats with NaN in the empty cells."""
    for column in [column for _, column in log.context.items()] + ([] if log.times is None else [pd.Series(log.times)]):
        if column.dtype.kind == "M":
            yield (column - column.min()).dt.total_seconds().to_numpy()
        elif column.dtype.kind in "iuf":
            yield column.to_numpy(np.float64)


def _beyond(log: Log, choices: Choices, values: np.ndarray, wanted: np.ndarray, chance: _Chance) -> _Gap | None:
    """Rows with a larger value than any that an arm was played at, if they are too many for chance."""
    largest = np.full(len(log.arms), -np.inf)
    np.fmax.at(largest, log.actions, values)
    beyond = np.flatnonzero(values > largest[wanted].min(initial=np.inf))
    rows = beyond if log.groups is None else np.asarray(strata.independent(log, strata.whole(log), beyond))
    mass = np.zeros(len(log.arms))
    for part in blocks(len(rows), len(log.arms)):
        mass += (choices.at(rows[part]) * (values[rows[part], None] > largest)).sum(axis=0)
    limits = np.where(chance.rules_out(mass * wanted), largest, np.inf)
    if np.isposinf(limits).all():
        return None
    return _Gap(values > limits.min(), lambda rows: values[rows, None] > limits)
