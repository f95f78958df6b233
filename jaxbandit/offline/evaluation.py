"""Estimates the mean reward of a fixed policy from a log."""

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.data import Log, requirements, strata
from jaxbandit.data.blocks import blocks
from jaxbandit.data.propensities import rounding
from jaxbandit.offline import estimators, models, overlap, targets, uncertainty
from jaxbandit.offline.missing import Choices

_FIVE_DECIMALS = 1e-5


def evaluate(
    log: Log,
    target: "targets.Target",
    *,
    baseline: "targets.Target | None" = None,
    level: float = 0.95,
    model: models.Model | None = None,
    folds: int = 5,
    seed: int = 0,
    reward_range: tuple[float, float] | None = None,
    draws: int | None = None,
) -> pd.DataFrame:
    r"""Estimate the mean reward that a fixed policy would have earned in the rounds of a log.

    Row $i$ of the $n$ rows has the context $x_i$, the action $a_i$, the reward $r_i$ and the propensity $p_i$. For the
    target $\pi$, its weight is $w_i = \pi(a_i \mid x_i) / p_i$. With a reward model $q(x, a)$, the estimates are:

    - `ips`: $\frac{1}{n} \sum_i w_i r_i$.
    - `snips`: $\sum_i w_i r_i / \sum_i w_i$. It is NaN if the target never agrees with the log.
    - `dm`: $\frac{1}{n} \sum_i \sum_a \pi(a \mid x_i) \, q(x_i, a)$.
    - `dr`: `dm` plus $\frac{1}{n} \sum_i w_i (r_i - q(x_i, a_i))$.

    The effective sample size is $(\sum_i w_i)^2 / \sum_i w_i^2$.

    The rows are divided into folds, and the model for each row is fitted on the other folds. If the log has groups,
    the folds and the intervals keep each group together.

    The intervals allow for any reward where the log shows that the target's arm could not be played. You get an
    `OverlapWarning` if the log has too few of the actions that the target would take.

    An agent is matched to the log as follows. If that is not possible, you get an error.

    - Arms are matched by name if it was trained on a log, or on an environment with `names`. Otherwise they are
      matched to `log.arms` by position.
    - Features are matched by name if it was trained on a table or a log from `jb.data`, and they get the means, scales
      and categories of the training data. Otherwise they are matched by position. Numbers are then standardised, and
      a constant is added, only if you passed that option to `data.log`.
    - Discrete contexts are matched by column name and value if it was trained on a log. Otherwise the log needs one
      context column, with the environment's context numbers, counted from 0.

    Args:
        log: A log with propensities, from `data.log` or `offline.simulate_log`.
        target: The policy to evaluate. It can be one probability for each of `log.arms`, as a vector or a dict by
            name. It can be an array with one row per decision and one column per arm, or such a DataFrame, which is
            matched to the log's table by its index, also after a split. A file's rows count from 0, and must stay in
            order. An ambiguous index is an error. It can be a `Certificate`, or a DataFrame with one row per context,
            whose index is named after the context's columns. Or it can be a trained `Agent`. You get a warning if it
            was trained on rows of this log.
        baseline: A second policy, in any of the same forms. The estimates are then those of `target` minus those of
            `baseline`. The intervals are paired: a row in which both policies agree adds nothing to them.
        level: The confidence level of the intervals. Each end allows for one extra row with the most extreme reward.
            This keeps the coverage when rewards are rare or weights are large.
        model: A regressor with `fit(x, y)` and `predict(x)`, or a classifier with `predict_proba(x)`. It is copied
            for each arm and fold, and gets `log.features`. The default is the mean reward of each context and arm if
            the context is one column of categories, or is discrete with five or more rows per context and arm on
            average. Otherwise it is one ridge regression per arm.
        folds: The number of folds.
        seed: The seed for the folds, and for the draws of an agent whose probabilities have no closed form.
        reward_range: The smallest and the largest possible reward, for the intervals. The default is (0, 1) if all
            rewards are in that range, and otherwise the range of the logged rewards. If every reward is 0, or there are
            only a few amounts such as purchases, the log cannot show the range. The intervals are then infinite
            unless you pass it.
        draws: For an agent whose probabilities have no closed form, the least number of decisions from which to
            estimate them in each row. Rows in which the agent sees the same context and features share their draws if
            they play every arm, and each adds at least one. By default, each row uses one decision of its own. The
            intervals include the noise of the draws, so more draws make them narrower.

    Returns:
        A DataFrame with one row per estimator. It gives the estimate (`value`), its interval (`low` and `high`), and
            the effective sample size (`ess`). The interval of `dm` is NaN, because nothing bounds the bias of its
            model. With a baseline, `ess` is computed from the absolute differences between the two policies' weights.

    Examples:
        >>> import jaxbandit as jb
        >>> import pandas as pd
        >>> log = jb.data.log(pd.DataFrame({"action": [0, 1, 0, 1], "reward": [0, 1, 0, 1]}), propensity=0.5)
        >>> float(jb.offline.evaluate(log, [0.25, 0.75]).loc["ips", "value"])
        0.75

    References:
        Dudík, Langford and Li (2011),
        [Doubly robust policy evaluation and learning](https://arxiv.org/abs/1103.4601).

        Learned-Miller and Thomas (2019),
        [A new confidence interval for the mean of a bounded random variable](https://arxiv.org/abs/1905.06208).
    """
    level = checks.number("level", level, 0, 1, open_low=True, open_high=True)
    folds, seed = checks.integer("folds", folds, 2, 100), checks.integer("seed", seed, 0)
    draws = None if draws is None else checks.integer("draws", draws)
    propensities, groups = requirements.propensities(requirements.checked(log), "evaluate"), strata.groups(log)
    policies = {"target": target} if baseline is None else {"target": target, "baseline": baseline}
    log, tables, noises = targets.tables(log, policies, seed, draws)
    if len(log) < 2:
        raise ValueError("log must have two or more rows, got 1")
    if groups is not None and not groups.any():
        raise ValueError("log must have two or more groups, got 1")
    possible = uncertainty.reward_range(log.rewards, reward_range)
    fitted = models.cross_fit(log, model, groups, folds, seed)
    residuals = log.rewards.copy()
    for part in blocks(len(log), len(log.preprocessing.features)):
        residuals[part] -= fitted.logged(part)

    def side(sign: int, choices: Choices, owner: str) -> estimators.Side:
        return estimators.Side.of(log, propensities, groups, fitted, sign, choices, owner)

    wholes = [Choices.of(log, propensities, table) for table in tables]
    normalised = [estimators.self_normalised(choices.weights, log.rewards) for choices in wholes]
    if baseline is None:
        sides = [side(1, wholes[0], "target")]
        weights, snips, span, noise = wholes[0].weights, normalised[0], possible, noises[0]
    else:  # what both policies have in common cancels, even if the log could not show it
        common = np.minimum(*tables)
        own, other = (Choices.of(log, propensities, table - common) for table in tables)
        sides = [side(1, own, "target"), side(-1, other, "baseline")]
        weights, snips, noise = own.weights - other.weights, normalised[0] - normalised[1], noises[0] - noises[1]
        span = possible.difference() if own.table.any() or other.table.any() else uncertainty.RewardRange(0, 0, True)

    direct = sum(each.sign * each.expected.mean() for each in sides)
    ips, correction = (np.einsum("i,i", weights, paid) / len(log) for paid in (log.rewards, residuals))
    values = np.array([ips, snips, direct + correction])
    ends = estimators.limits(sides, log.rewards, residuals, noise, groups, possible)
    lowest = np.array([terms.mean - uncertainty.margins(terms, level, span)[0] for terms, _ in ends])
    highest = np.array([terms.mean + uncertainty.margins(terms, level, span)[1] for _, terms in ends])
    if rounding(propensities) > _FIVE_DECIMALS:  # rounding biases IPS in proportion, but mostly cancels in SNIPS
        lowest[0], highest[0] = lowest[:2].min(), highest[:2].max()
    low, high = uncertainty.interval(values, np.maximum(values - lowest, 0), np.maximum(highest - values, 0), span)
    return pd.DataFrame(
        {
            "value": np.insert(values, 2, direct),
            "low": np.insert(low, 2, np.nan),
            "high": np.insert(high, 2, np.nan),
            "ess": overlap.effective_size(np.abs(weights)),
        },
        pd.Index(["ips", "snips", "dm", "dr"], name="estimator"),
    )
