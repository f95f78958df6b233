"""Converts the policy to evaluate into a table of probabilities."""

import dataclasses
import reprlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxbandit.core import checks
from jaxbandit.data import Log, requirements
from jaxbandit.data.lookup import places
from jaxbandit.data.payoffs import Name
from jaxbandit.data.readers import cells
from jaxbandit.offline import contextual, indexed

if TYPE_CHECKING:
    from jaxbandit.agent.agent import Agent
    from jaxbandit.offline.certificates import Certificate

Target: TypeAlias = "ArrayLike | Mapping[Name, float] | pd.Series | pd.DataFrame | Certificate | Agent"

_TOLERANCE = 1e-3  # for probabilities that were rounded
_TABLES = (Mapping, list, tuple, np.ndarray, pd.Series, pd.DataFrame)


def _by_name(log: Log, frame: pd.DataFrame, owner: str) -> tuple[Log, np.ndarray]:
    """Return the log and the columns of `frame`, with the same arms in the same order.

    The frame can leave out arms, which get probability 0. Or it can add arms that were never played.
    """
    names = frame.columns.tolist()
    if len({cells.tidy(str(name)) for name in names}) < len(names):
        raise ValueError(f"{owner} names an arm twice: {reprlib.repr(names)}")
    if len(names) > len(log.arms):
        log = requirements.with_names(log, names) or log
    columns = places(log.arms, names)
    for unknown in _others(columns, len(names)):
        checks.choice(f"an arm of {owner}", str(names[unknown]), [str(arm) for arm in log.arms])
    return log, _take(frame.to_numpy(float), columns)


def _others(columns: list[int], count: int) -> list[int]:
    return sorted(set(range(count)).difference(columns))


def _take(table: np.ndarray, columns: list[int]) -> np.ndarray:
    """These columns of `table`. The column -1 holds zeros."""
    if columns != list(range(table.shape[1])):
        table = table.take(columns, axis=1)
        table[:, np.less(columns, 0)] = 0
    return table


def _by_context(log: Log, policy: pd.DataFrame, default: pd.Series | None, owner: str) -> tuple[Log, np.ndarray]:
    """Return the log with the policy's arms, and each decision's row of `policy`. Unknown contexts get `default`."""
    positions = contextual.positions(log, policy.index, default is not None, owner)
    rows = policy.to_numpy() if default is None else np.vstack([policy, default])
    log, table = _by_name(log, pd.DataFrame(rows, columns=policy.columns), owner)
    return log, table[positions]


def tables(
    log: Log, policies: Mapping[str, Target], seed: int, draws: int | None
) -> tuple[Log, list[np.ndarray], list[np.ndarray]]:
    """Return the log with the arms of all `policies`, and the probabilities of each. The keys name them in errors.

    The last result has, for each policy, one term per row of the error of any draws that the rows share.
    """
    arms, matched, noises = list(log.arms), [], []
    for owner, policy in policies.items():
        own, table, noise = _of_any(log, policy, seed, draws, owner)
        noises.append(np.broadcast_to(0.0, len(log)) if noise is None else noise)
        columns = places(arms, own.arms)
        unplayed = _others(columns, len(own.arms))
        arms += [own.arms[column] for column in unplayed]
        matched.append((table, columns + unplayed))
    found = [_take(table, columns + [-1] * (len(arms) - len(columns))) for table, columns in matched]
    return log if len(arms) == len(log.arms) else dataclasses.replace(log, arms=tuple(arms)), found, noises


def _of_any(
    log: Log, target: Target, seed: int, draws: int | None, owner: str
) -> tuple[Log, np.ndarray, np.ndarray | None]:
    """Return the log with the target's arms, the target's probabilities, and the terms of any error in them."""
    if not isinstance(target, _TABLES):  # anything else may need JAX, which is slow to import
        from jaxbandit.offline import trained
        from jaxbandit.offline.certificates import Certificate

        if isinstance(target, Certificate):
            smoothed = (1 - len(target.prior) * target.smoothing) * target.prior + target.smoothing
            return *_by_context(log, target.policy, smoothed, owner), None
        if (found := trained.probabilities(log, target, seed, draws, owner)) is not None:
            return found
    return *_of_table(log, target, owner), None


def _of_table(log: Log, target: Target, owner: str) -> tuple[Log, np.ndarray]:
    """Return the log with the target's arms, and the target as one row for all decisions or one row per decision."""
    if isinstance(target, pd.Series) and all(name in log.context for name in target.index.names):
        raise ValueError(
            f"{owner} is a Series, so its index must hold the arms, but it holds the contexts {target.index.names}. "
            f"If its values are the arms to play, pass pd.get_dummies({owner})."
        )
    if isinstance(target, pd.DataFrame) and contextual.is_by_context(log, target):
        log, target = _by_context(log, contextual.distinct(target), None, owner)
    elif isinstance(target, Mapping | pd.Series | pd.DataFrame):
        frame = target if isinstance(target, pd.DataFrame) else pd.DataFrame([dict(target)])
        if len(frame) > 1:
            frame = frame.iloc[indexed.positions(log, frame.index, owner)]
        # pandas labels an array 0, 1, 2..., which are positions only if they cannot be the arms' names.
        unlabelled = not isinstance(target, Mapping) and list(frame.columns) == list(range(frame.shape[1]))
        if unlabelled and all(isinstance(arm, str) and not arm.isdigit() for arm in log.arms):
            target = frame.to_numpy()
        else:
            log, target = _by_name(log, frame, owner)
    try:
        table = np.asarray(target, np.float64)
    except (TypeError, ValueError):
        raise TypeError(
            f"{owner} must be probabilities of the arms, a dict of them by name, a Certificate or an Agent, "
            f"got {reprlib.repr(target)}"
        ) from None
    if table.ndim not in (1, 2) or not table.size or (table.ndim == 2 and len(table) not in (1, len(log))):
        arms = len(log.arms)
        raise ValueError(f"{owner} must have shape ({arms},) or ({len(log)}, {arms}), got shape {table.shape}")
    table = np.atleast_2d(table)
    log = requirements.with_arms(log, table.shape[1], owner)
    sums = table.sum(axis=1)
    if not (table.min() >= 0 and np.abs(sums - 1).max() <= _TOLERANCE):
        row = int(np.argmin((table >= 0).all(axis=1) & (np.abs(sums - 1) <= _TOLERANCE)))
        where = f"row {row + 1} of {owner}" if len(table) > 1 else owner
        raise ValueError(
            f"{where} must be probabilities that sum to 1, got {reprlib.repr(table[row].tolist())} "
            f"with the sum {sums[row]:g}"
        )
    return log, table
