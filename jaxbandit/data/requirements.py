"""Checks and conversions that training and the offline methods apply to a log."""

import dataclasses
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.data.logs import MOST_CONTEXTS, Log
from jaxbandit.data.lookup import places


def checked(log: Log) -> Log:
    """Return `log`, or raise an error if it is not a `Log`."""
    return checks.instance("log", log, Log, "data.log(source, action=..., reward=..., propensity=...)")


def propensities(log: Log, owner: str) -> np.ndarray:
    """The log's propensities, or an error if it has none."""
    if log.propensities is None:
        raise ValueError(
            f"{owner} needs the probability of each logged action, but the log was read with propensity=None. "
            "Pass its column, or one probability for all rows, as propensity= to data.log."
        )
    return log.propensities


def with_arms(log: Log, count: int, owner: str) -> Log:
    """`log` with `count` arms. If its arms are numbered from 0, the missing numbers are arms that were never played."""
    if count == len(log.arms):
        return log
    # If there is no arm 0, the arms could be numbered from 1.
    if 0 not in log.arms or not all(isinstance(arm, int) and 0 <= arm < count for arm in log.arms):
        raise ValueError(
            f"{owner} has {count} arms, but the log has {len(log.arms)}: {list(log.arms[:20])}. "
            "If some were never played, list them all in data.log(..., arms=)."
        )
    return dataclasses.replace(log, actions=np.array(log.arms, int)[log.actions], arms=tuple(range(count)))


def with_names(log: Log, names: Sequence[Hashable]) -> Log | None:
    """`log` with the arms `names`, in that order; None if it has an arm that is not among them."""
    moved = np.array(places(log.arms, names))
    if moved.min() < 0:
        return None
    return dataclasses.replace(log, actions=moved[log.actions], arms=tuple(names))


def discrete(log: Log, owner: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's discrete context, and the contexts' labels."""
    if log._discrete is None:
        real = [name for name, dtype in log.context.dtypes.items() if dtype.kind == "f"]
        cause = f"the columns {real[:10]} hold fractions. Put their values in bins" if real else "this log has more"
        raise ValueError(
            f"{owner} needs discrete contexts: columns of categories or whole numbers, with at most "
            f"{MOST_CONTEXTS:,} combinations. But "
            + ("this log has no context; pass context= to data.log." if log.context.columns.empty else f"{cause}.")
        )
    return log._discrete


def combinations(log: Log, columns: list[str]) -> tuple[np.ndarray, list[tuple[Hashable, ...]]]:
    """The distinct combinations of values in the context's `columns`: each row's index, and the combinations."""
    codes = log.context.groupby(columns, observed=True, sort=False, dropna=False).ngroup().to_numpy()
    example = np.zeros(codes.max() + 1, np.intp)
    example[codes] = np.arange(len(log))
    return codes, list(log.context[columns].iloc[example].itertuples(index=False, name=None))


def unit_rewards(log: Log, owner: str) -> None:
    """Refuse rewards outside [0, 1]."""
    if (outside := (log.rewards < 0) | (log.rewards > 1)).any():
        row = outside.argmax()
        raise ValueError(f"{owner} needs rewards in [0, 1], but row {row + 1} has {log.rewards[row]:g}. Rescale them.")


def every_arm_played(log: Log, owner: str) -> None:
    """Refuse a log that has no row for some arm."""
    if not (counts := np.bincount(log.actions, minlength=len(log.arms))).all():
        arm = counts.argmin()
        raise ValueError(f"{owner} needs rows of every arm, but the log never plays {log.arms[arm]!r}")


def floor(log: Log, stated: float) -> float:
    """Return the `stated` smallest logging probability, or raise an error if the log contradicts it."""
    stated, slack = checks.positive("floor", stated), 1 + 1e-5  # for probabilities that were saved in float32
    if stated > slack / len(log.arms):
        raise ValueError(f"floor must be at most 1/{len(log.arms)} for {len(log.arms)} arms, got {stated:g}")
    chances = propensities(log, "floor")
    if chances[row := int(chances.argmin())] * slack < stated:
        raise ValueError(f"floor={stated:g} is too high: row {row + 1} has the propensity {chances[row]:g}")
    return stated
