"""Checks the propensities of a log: whether they were rounded, and whether its actions are consistent with them."""

import math
from typing import TYPE_CHECKING

import numpy as np

from jaxbandit.data import strata
from jaxbandit.data.blocks import blocks
from jaxbandit.support.warn import warn

if TYPE_CHECKING:
    from jaxbandit.data.logs import Log

ROUNDING = 0.02  # 1/3 is often saved as 0.33
_FALSE_ALARM = 1e-6
_FLOAT32 = 2.0**-24  # the relative error of a number that was saved in float32


def rounding(propensities: np.ndarray) -> float:
    """How far rounding may have moved each propensity: half a unit of the last decimal that any of them has.

    It is 0 if they have more than seven decimals, or if all are multiples of 0.05, which people choose as they are.
    """
    for units in (20, *10 ** np.arange(2, 8)):
        scaled = (propensities[part] * units for part in blocks(len(propensities)))
        if all((np.abs(x - x.round()) <= _FLOAT32 * x).all() for x in scaled):
            return 0.0 if units == 20 else 0.5 / units
    return 0.0


def checked(log: "Log") -> "Log":
    """Return `log`. Warn if all its rows have the same propensity, and its actions contradict that."""
    if log.propensities is None:
        return log
    stated = float(log.propensities[0])
    if (log.propensities == stated).all() and (cause := _contradiction(log, stated)):
        warn(
            f"The logged actions contradict the constant propensity {stated:g}: {cause}. Estimates from this log may "
            "be biased. The propensity must be the probability with which the logging policy chose that row's action."
        )
    return log


def _contradiction(log: "Log", stated: float) -> str | None:
    """A constant propensity p means a uniform choice among 1 / p arms, in the whole log and in each context."""
    played = np.flatnonzero(np.bincount(log.actions))
    total = round(len(played) * stated, 9)
    if total > 1 + ROUNDING:
        return (
            f"{len(played):,} arms are played, so their probabilities would sum to {total:.3g}, unless some arms had "
            "probability 0 in some rows"
        )
    complete = total >= 1 - ROUNDING  # otherwise each row may have offered other arms, and any arm may be rare
    chance = 1 / len(played) if complete else stated * (1 + ROUNDING)
    for division in (strata.whole(log), *strata.by_context(log)):
        counts = division.plays(log, strata.independent(log, division))[:, played]
        visits = counts.sum(axis=1)
        limit = math.log(2 * counts.size * (len(log.context.columns) + 1) / _FALSE_ALARM)
        for places in (counts.argmax(axis=1), counts.argmin(axis=1)):
            count = counts[np.arange(division.size), places]
            surprise = _surprise(count, visits, chance) * (complete | (count > visits * chance))
            if surprise[worst := surprise.argmax()] > limit:
                example = log.context[division.columns].iloc[[np.argmax(division.codes == worst)]]
                where = f" with {example.to_dict('records')[0]}" if division.columns else ""
                return (
                    f"arm {log.arms[played[places[worst]]]!r} is played in {count[worst]:,} of the {visits[worst]:,} "
                    f"{'rows' if log.groups is None else 'groups'}{where}, where about {visits[worst] * stated:,.0f} "
                    "are expected"
                )
    return None


def _surprise(count: np.ndarray, visits: np.ndarray, chance: float) -> np.ndarray:
    """Minus the logarithm of Chernoff's bound on the binomial tail beyond `count`."""
    sides = (count, visits * chance), (visits - count, visits * (1 - chance))
    above, below = (seen * np.log(np.divide(seen, due, out=np.ones(len(seen)), where=seen > 0)) for seen, due in sides)
    return above + below
