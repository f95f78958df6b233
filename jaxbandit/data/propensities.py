"""Checks that the actions in a log are consistent with its propensities."""

import math
from typing import TYPE_CHECKING

import numpy as np

from jaxbandit.support.warn import warn

if TYPE_CHECKING:
    from jaxbandit.data.logs import Log

ROUNDING = 0.02  # 1/3 is often saved as 0.33
_FALSE_ALARM = 1e-6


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
    """A constant propensity p means a uniform choice among 1 / p arms, so no arm can have a probability above p."""
    counts = np.bincount(log.actions)
    played = np.flatnonzero(counts)
    total = round(len(played) * stated, 9)
    if total > 1 + ROUNDING:
        return (
            f"{len(played):,} arms are played, so their probabilities would sum to {total:.3g}, unless some arms had "
            "probability 0 in some rows"
        )
    complete = total >= 1 - ROUNDING  # otherwise each row may have offered other arms, and any arm may be rare
    chance = 1 / len(played) if complete else stated * (1 + ROUNDING)
    for arm in (played[counts[played].argmax()], played[counts[played].argmin()]):
        share = counts[arm] / len(log)
        # Chernoff's bound on a binomial tail, for each arm and side.
        divergence = sum(a * math.log(a / b) for a, b in ((share, chance), (1 - share, 1 - chance)) if a)
        if (complete or share > chance) and len(log) * divergence > math.log(2 * len(played) / _FALSE_ALARM):
            return (
                f"arm {log.arms[arm]!r} is played in {counts[arm]:,} of the {len(log):,} rows, where about "
                f"{len(log) * stated:,.0f} are expected"
            )
    return None
