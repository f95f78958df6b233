"""Checks the rewards that a user gives to an `Agent`, and finds the round of each."""

import functools
import reprlib
from collections.abc import Callable, Sequence
from typing import TypeAlias

import jax
import numpy as np
import pandas as pd

from jaxbandit.agent.record import Record
from jaxbandit.core import checks
from jaxbandit.core.records import Feedback, Spec
from jaxbandit.engine.setup import as_array, as_arrays
from jaxbandit.envs.slates import FirstClick
from jaxbandit.run import arguments
from jaxbandit.typing import PyTree

SlateReward: TypeAlias = Sequence[float | None]
"""One reward per position. It is None, or the list ends early, for positions that were not seen."""


def waiting_rounds(record: Record, t: int | Sequence[int]) -> list[int]:
    """`t` as a list, if all its rounds are waiting."""
    given = _listed(t)
    due = arguments.distinct("t", given, 1, checks.INT32_MAX) if given else []
    if not all(each in record.waiting for each in due):
        waiting = reprlib.repr(sorted(record.waiting))
        raise ValueError(f"t must be from the waiting rounds {waiting}; got {reprlib.repr(due)}")
    return due


def paid(record: Record, reward: PyTree, t: int | Sequence[int] | None) -> dict[int, Feedback]:
    """The feedback of each round that gets a reward, in the order given. The arguments are those of `Agent.update`."""
    several = record.spec.slate is None or checks.ndim(reward) > 1
    rewards, waiting = _listed(reward) if several else [reward], len(record.waiting)
    if len(rewards) > waiting:
        raise ValueError(f"got {len(rewards)} reward(s), but {waiting} round(s) are waiting for one; call act first")
    if t is not None:
        due = waiting_rounds(record, t)
    elif 0 < len(rewards) < waiting:
        raise ValueError(
            f"got {len(rewards)} reward(s), but the {waiting} rounds {reprlib.repr(sorted(record.waiting))} are "
            "waiting. Pass t= to say which round each reward belongs to; after act, that round is agent.t. If a "
            "reward will never come, call cancel(t)."
        )
    else:
        due = sorted(record.waiting) if rewards else []
        if isinstance(reward, pd.Series) and list(reward.index) != due and set(reward.index) == set(due):
            raise ValueError("reward has the waiting rounds as its index, in another order. Pass t=reward.index.")
    if len(due) != len(rewards):
        raise ValueError(f"t must give one round for each of the {len(rewards)} reward(s), got {reprlib.repr(due)}")
    with jax.enable_x64(record.x64):
        return {t: _with_reward(record.spec, record.waiting[t], x) for t, x in zip(due, rewards, strict=True)}


def _listed(value: PyTree) -> list[PyTree]:
    return list(value) if checks.ndim(value) else [value]


def _with_reward(spec: Spec, move: Feedback, reward: PyTree) -> Feedback:
    checked = functools.partial(_checked, spec)
    if spec.slate is None:
        return move._replace(reward=checked(reward))
    return move._replace(reward=as_arrays(_by_position(reward, np.asarray(move.action), checked)))


def _checked(spec: Spec, value: float) -> np.ndarray:
    value = int(value) if np.asarray(value).dtype == bool else value
    reward, (low, high) = as_array(checks.number("reward", value)), spec.rewards
    # Compare in the engine's precision, so that a reward from a simulation is never refused.
    if not as_array(float(low)) <= reward <= as_array(float(high)):
        raise ValueError(f"reward must be in [{low:g}, {high:g}], as the spec says, got {value!r}")
    if isinstance(spec.slate, FirstClick) and value not in (0, 1):
        raise ValueError(f"reward must be 0 or 1 in a cascade, where 1 is a click, got {value!r}")
    return reward


def _by_position(
    given: SlateReward, slate: np.ndarray, checked: Callable[[float], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The reward at each position of `slate`, and whether it is known."""
    shown = int((slate >= 0).sum())
    if checks.ndim(given) != 1 or len(given) > shown:
        raise ValueError(
            f"reward must be a list with at most one entry for each of the {shown} arms played, in their order, "
            f"got {reprlib.repr(given)}"
        )
    values = [*given, *[None] * (len(slate) - len(given))]
    amounts = np.array([0.0 if value is None else checked(value) for value in values], float)
    return amounts, np.array([value is not None for value in values])
