"""Checks that a log has enough of the actions that a target policy would take."""

import numpy as np
import pandas as pd

from jaxbandit.data import Log, requirements, strata
from jaxbandit.data.propensities import ROUNDING, rounding
from jaxbandit.offline import missing
from jaxbandit.support.warn import warn

_SIGMAS = 5
_FALSE_ALARM = 1e-6


class OverlapWarning(UserWarning):
    """The log has too few of the actions that the target would take, so the estimate may be unreliable."""


def effective_size(weights: np.ndarray) -> float:
    """Kish's effective sample size, (sum of weights)^2 / (sum of squared weights). It is 0 if all weights are 0."""
    return float(weights.sum() ** 2 / np.einsum("i,i", weights, weights)) if weights.any() else 0.0


def _imbalance(mean: float) -> str:
    return (
        f"the importance weights average {mean:.4g} where 1 is expected: either the logging policy never (or very "
        "rarely) tried some actions in some contexts, or the propensities are not the probabilities that it used"
    )


def check(
    log: Log,
    propensities: np.ndarray,
    groups: np.ndarray | None,
    choices: missing.Choices,
    lacking: np.ndarray,
    owner: str,
) -> bool:
    """Warn of poor overlap. Return False if the weights show that more choices are missing than those in `lacking`."""
    weights, rows, lacked = choices.weights, choices.mass.sum(), lacking.sum()
    if not rows:
        return True
    shortfalls = choices.mass - lacking - weights
    shortfall, error = shortfalls.sum(), strata.error(shortfalls, groups)
    explained = max(missing.SIGMAS * error, 1e-6 * rows)
    if shortfall > explained:  # 1/6 may be saved as 0.17, which makes its weights 2% too small
        explained += np.einsum("i,i", weights, np.minimum(rounding(propensities) / propensities, ROUNDING))
    located = bool(shortfall <= explained)

    size, shares = effective_size(weights), np.einsum("ij->j", choices.table)
    unplayed = np.flatnonzero((np.bincount(log.actions, minlength=len(log.arms)) == 0) & (shares > 0))
    allowance = "The estimates can only guess their rewards, and the intervals allow for any reward."
    if not size:
        message = (
            f"the {owner} never agrees with the log, so the log says nothing about it. IPS counts its reward as 0, "
            "SNIPS is undefined (NaN) without other rows, and the other estimates are the reward model's guess."
        )
    elif len(unplayed):
        message = (
            f"{shares[unplayed].sum() / shares.sum():.1%} of the {owner}'s choices go to arms that the log never "
            f"plays, {[log.arms[arm] for arm in unplayed[:10]]}. {allowance}"
        )
    elif (not located and shortfall > _SIGMAS * error) or weights.sum() - rows > max(_SIGMAS * error, ROUNDING * rows):
        message = (
            f"for the {owner}, {_imbalance(weights.sum() / rows)}. The estimates may be biased. The intervals allow "
            "for untried actions, but not for wrong propensities."
        )
    elif lacked > min(10 * weights.max(), 0.05 * rows):
        message = (
            f"about {lacked / rows:.1%} of the {owner}'s choices are in rows where the logging policy could not play "
            f"them, or in contexts where it never did. The importance weights average {weights.sum() / rows:.3g} "
            f"where 1 is expected. {allowance}"
        )
    elif size < min(1000, rows / 10) or size < min(30, rows / 2):
        message = (
            f"the {owner} favours actions that the log rarely took, so the {rows:,.0f} rows are worth about "
            f"{size:,.0f} (the effective sample size). The estimates depend on a few rows, so the intervals are "
            "wide. Evaluate a policy closer to the logging policy, or collect a log with more exploration."
        )
    else:
        return located
    scope = "" if abs(rows / len(log) - 1) < ROUNDING else " where the two policies differ"
    warn(f"Poor overlap{scope}: {message}", OverlapWarning)
    return located


def check_every_arm(log: Log, floor: float) -> str | None:
    """A message if the logging policy cannot have given every arm at least `floor` in every row, or else None."""
    propensities = requirements.propensities(log, "floor")
    arms, row = len(log.arms), int(propensities.argmax())
    if propensities[row] > 1 - (arms - 1) * floor * (1 - 1e-5) + 1e-6:  # slack for float32, or six decimals
        return (
            f"row {row + 1} has the propensity {propensities[row]:g}, which leaves too little probability for "
            f"the other {arms - 1} arm(s)"
        )
    if cause := _too_rare(log, floor, np.zeros(len(log), np.intp), None):
        return cause
    if log._discrete and (cause := _too_rare(log, floor, *log._discrete)):
        return cause
    excess = 1 / (arms * propensities) - 1  # of the weights of a uniform target
    error = strata.error(excess, strata.groups(log), 1 / (arms * floor) - 1)
    return _imbalance(1 + excess.mean()) if abs(excess.sum()) > max(_SIGMAS * error, ROUNDING * len(log)) else None


def _too_rare(log: Log, floor: float, context: np.ndarray, labels: pd.Index | None) -> str | None:
    """A message if a context plays an arm too rarely. The count is at least binomial, even if the policy adapts."""
    from scipy.special import bdtr

    chosen = strata.independent(log, strata.Strata([], context, 1 if labels is None else len(labels)))
    context, actions = context[chosen], log.actions[chosen]
    arms, visits = len(log.arms), np.bincount(context)
    enough_rows = (1 - floor) ** visits < _FALSE_ALARM  # with fewer rows, even a count of 0 could be chance
    if not enough_rows.any():
        return None
    rows, places = enough_rows[context], np.flatnonzero(enough_rows)
    cells = (enough_rows.cumsum() - 1)[context[rows]] * arms + actions[rows]
    counts = np.bincount(cells, minlength=len(places) * arms).reshape(-1, arms)
    chances = bdtr(counts, visits[places, None], floor)
    if chances.min() * chances.size >= _FALSE_ALARM:
        return None
    place, arm = divmod(int(chances.argmin()), arms)
    seen, where = visits[places[place]], "" if labels is None else f" of context {labels.tolist()[places[place]]!r}"
    return (
        f"arm {log.arms[arm]!r} is played in {counts[place, arm]:,} of the {seen:,} "
        f"{'rows' if log.groups is None else 'groups'}{where}, where about {seen * floor:,.0f} or more are expected"
    )
