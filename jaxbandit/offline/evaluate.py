"""Estimating a fixed policy's mean reward from a log."""

from typing import Any

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.data import Log
from jaxbandit.data.blocks import blocks
from jaxbandit.offline import models, overlap, requirements, targets

_FOLD_PATTERN = 10_007  # longer logs repeat one random pattern of folds, which is far cheaper than a shuffle


def evaluate(
    log: Log, target: Any, *, level: float = 0.95, model: Any = None, folds: int = 5, seed: int = 0
) -> pd.DataFrame:
    """Estimate the mean reward that `target` would have earned in the log's rounds.

    With weights w = target(a | x) / propensity, a reward model q, and m(x) = sum_a target(a | x) q(x, a):

        ips    mean(w r)
        snips  sum(w r) / sum(w); NaN, for undefined, if the target never agrees with the log
        dm     mean(m(x))
        dr     mean(m(x) + w (r - q(x, a)))

    Dudik, Langford and Li (2011), "Doubly robust policy evaluation and learning". Each row's q is fitted on
    the other folds. Poor overlap between the target and the log gives an `OverlapWarning`.

    Args:
        log: From `data.log` or `simulate_log`.
        target: A probability for each of `log.arms`, as a vector or a dict by name; a row of them for each
            decision, as an array or a DataFrame with a column for each arm; or a trained `Agent`. If that was
            trained on a table, its arms and columns are matched to the log's by name.
        level: The intervals' confidence. They rest on the central limit theorem.
        model: A regressor with `fit(x, y)` and `predict(x)`, copied for each arm and fold. By default, mean
            rewards by context and arm where contexts are discrete and few, and otherwise ridge regression.
        folds: The number of folds.
        seed: Chooses the folds, and the draws of an agent whose probabilities have no closed form.

    Returns:
        A row for each estimator: its `value`, the interval from `low` to `high`, and the weights' effective
        sample size `ess`. The interval of `dm` covers its noise, not its model's bias.

    >>> from jaxbandit import data
    >>> log = data.log(pd.DataFrame({"action": [0, 1, 0, 1], "reward": [0, 1, 0, 1]}), propensity=0.5)
    >>> float(evaluate(log, [0.25, 0.75]).loc["ips", "value"])
    0.75
    """
    from scipy.special import stdtrit

    level = checks.number("level", level, 0, 1, open_low=True, open_high=True)
    folds, seed = checks.integer("folds", folds, 2, 100), checks.integer("seed", seed, 0)
    log, table = targets.probabilities(requirements.checked(log), target, seed)
    rows = len(log)
    if rows < 2:
        raise ValueError("log must have two or more rows, got 1")
    folds = min(folds, rows)
    fold = np.resize((np.random.default_rng(seed).permutation(min(rows, _FOLD_PATTERN)) % folds).astype(np.uint8), rows)
    predict = models.cross_fit(log, table, model, fold, folds)
    weights = table[0][log.actions] if len(table) == 1 else table[np.arange(rows), log.actions]
    weights /= log.propensities
    overlap.check(log, table.mean(axis=0), weights)

    agreement = weights.mean() or np.nan
    normalised = np.einsum("i,i", weights, log.rewards) / rows / agreement
    counts, estimates, centres, variances = [], [], [], []
    for part in blocks(rows, len(log.preprocessing.features)):
        weight, reward, predicted = weights[part], log.rewards[part], predict(part)
        weighted, residual = weight * reward, reward - predicted.logged
        robust = predicted.target + weight * residual
        direct = robust if predicted.influence is None else predicted.target + predicted.influence * residual
        # For each estimate, terms whose mean varies as it does.
        terms = [weighted, (weighted - weight * normalised) / agreement, direct, robust]
        counts.append(len(weight))
        centres.append([term.mean() for term in terms])
        variances.append([term.var() for term in terms])
        estimates.append([centres[-1][0], normalised, predicted.target.mean(), centres[-1][3]])
    values, centre = np.average(estimates, 0, counts), np.average(centres, 0, counts)
    variance = np.average(variances + np.square(centres - centre), 0, counts)
    errors = np.sqrt(variance / (rows - 1)) if weights.any() else np.nan
    half = errors * stdtrit(rows - 1, (1 + level) / 2)
    return pd.DataFrame(
        {"value": values, "low": values - half, "high": values + half, "ess": overlap.effective_size(weights)},
        pd.Index(["ips", "snips", "dm", "dr"], name="estimator"),
    )
