"""Learns a readable rule for each arm from a uniform log, as in Strehl et al. (2006)."""

import dataclasses

import jax
import numpy as np
import pandas as pd

from jaxbandit.backend import programs
from jaxbandit.core import checks
from jaxbandit.data import Log, requirements
from jaxbandit.data.preprocessing import unscaled
from jaxbandit.data.propensities import ROUNDING
from jaxbandit.engine.setup import as_array, as_arrays
from jaxbandit.hypotheses import Conjunctions, HypothesisClass, Stumps
from jaxbandit.prediction import MaxDiversity
from jaxbandit.protocols import Spec

_MOST_PAIRS = 200_000_000  # of a row and a hypothesis, for one arm


def rules(log: Log, hypotheses: HypothesisClass | None = None, *, min_count: int = 10, seed: int = 0) -> pd.DataFrame:
    """Find, for each arm, the rule that best separates its high rewards from its low rewards.

    The best rule has the largest difference in mean reward between the rows where it is true and the rows where it
    is false. This is Algorithm 1 of Strehl, Mesterharm, Littman and Hirsh (2006), as in `prediction.MaxDiversity`.
    The rule is the best of many on these rows, so the difference is likely to be smaller on new rows.

    Args:
        log: A log of uniformly random actions, with rewards in [0, 1], and Booleans or categories as its context.
        hypotheses: The class of rules to choose from. By default, a rule is an AND of two features, and either of
            them can be negated. The rules see numbers in their columns' own units, and dates as days since 1970.
            They do not see the constant feature. `Stumps.at_quantiles(log.features)` is converted to these units.
        min_count: The smallest number of an arm's rows that a rule must have on each side.
        seed: The seed for breaking ties.

    Returns:
        A DataFrame with one row per arm. It gives the `rule` in the names of the log's columns, the mean rewards
            `payoff_if_true` and `payoff_if_false`, and the numbers of rows `rows_true` and `rows_false`.
    """
    log, seed = requirements.checked(log), checks.integer("seed", seed, 0)
    propensities = requirements.propensities(log, "rules")
    log, hypotheses = _in_own_units(log, hypotheses)
    arms, names = len(log.arms), log.preprocessing.features
    if not names:
        raise ValueError("rules needs features, but the log has no context; pass context= to data.log")
    solver = MaxDiversity(Conjunctions(min(2, len(names))) if hypotheses is None else hypotheses, min_count)
    if (uneven := np.abs(propensities * arms - 1) > ROUNDING).any():
        row = uneven.argmax()
        raise ValueError(
            f"rules needs a uniform log, with every propensity 1/{arms}, but row {row + 1} has {propensities[row]:g}"
        )
    requirements.unit_rewards(log, "rules")
    requirements.every_arm_played(log, "rules")
    x = as_array(log.features)
    if solver.hypotheses.boolean and (real := (x != 0) & (x != 1)).any():
        row, feature = np.argwhere(real)[0]
        raise ValueError(
            f"{solver.hypotheses} needs Boolean features, but row {row + 1}, column {names[feature]!r} has "
            f"{x[row, feature]:g}. Put the column in bins, or use hypotheses.Stumps."
        )
    solver.check(Spec(arms, features=len(names), boolean=solver.hypotheses.boolean))
    most, size = int(np.bincount(log.actions).max()), solver.hypotheses.size(len(names))
    if most * size > _MOST_PAIRS:
        raise ValueError(
            f"{size:,} hypotheses on an arm's {most:,} rows are over the limit of {_MOST_PAIRS:,} pairs; "
            "use fewer rows, fewer columns or a smaller class of hypotheses"
        )

    found, fit = [], None
    for arm, name in enumerate(log.arms):
        rows = np.flatnonzero(log.actions == arm)
        padded = np.resize(rows, most)
        examples = x[padded], as_array(log.rewards[padded]), jax.random.key(seed), np.int32(len(rows))
        fit = fit or programs.compiled(_fit, as_arrays(solver), *examples, owners={"hypotheses": solver.hypotheses})
        member, holds = fit(as_arrays(solver), *examples)
        holds = np.asarray(holds, bool)[: len(rows)]
        true, false = log.rewards[rows[holds]], log.rewards[rows[~holds]]
        if min(len(true), len(false)) < solver.min_count:
            raise ValueError(
                f"no rule has min_count={solver.min_count} rows on each side among the {len(rows):,} rows of arm "
                f"{name!r}. Lower min_count, or use a longer log."
            )
        rule = solver.hypotheses.rule(jax.tree.map(np.asarray, member), names)
        found.append((rule, true.mean(), false.mean(), len(true), len(false)))
    columns = ["rule", "payoff_if_true", "payoff_if_false", "rows_true", "rows_false"]
    return pd.DataFrame(found, pd.Index(log.arms, name="arm"), columns)


def _in_own_units(log: Log, hypotheses: HypothesisClass | None) -> tuple[Log, HypothesisClass | None]:
    """`log` with no scaling and no constant, which would only make a rule unreadable."""
    plan = log.preprocessing
    plain = dataclasses.replace(log, preprocessing=dataclasses.replace(unscaled(plan, dates=True), constant=False))
    if isinstance(hypotheses, Stumps) and plan.steps:
        cuts = np.shape(hypotheses.thresholds)[-1]
        if np.array_equal(hypotheses.thresholds, Stumps.at_quantiles(log.features, cuts).thresholds):
            hypotheses = Stumps.at_quantiles(plain.features, cuts)
    return plain, hypotheses


def _fit(
    solver: MaxDiversity, x: jax.Array, y: jax.Array, key: jax.Array, count: jax.Array
) -> tuple[object, jax.Array]:
    member = solver.fit(x, y, key, count).hypothesis
    return member, jax.vmap(solver.hypotheses.holds, (None, 0))(member, x)
