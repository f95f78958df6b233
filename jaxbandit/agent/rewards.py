"""Checks the rewards that a user gives to an `Agent`, finds the round of each, and packs them."""

import reprlib
from collections.abc import Mapping, Sequence

import jax
import numpy as np
import pandas as pd

from jaxbandit.agent.packing import Packing, packed, packing_of
from jaxbandit.agent.record import Record
from jaxbandit.agent.waiting import Move
from jaxbandit.core import checks
from jaxbandit.engine.setup import as_array
from jaxbandit.protocols import Spec
from jaxbandit.run import arguments
from jaxbandit.typing import PyTree

_NUMBERS = float, int, np.floating, np.integer, np.bool_


def waiting_rounds(waiting: Mapping[int, Move], t: int | Sequence[int]) -> list[int]:
    """`t` as a list, if all its rounds are `waiting`."""
    if (type(t) is int or isinstance(t, np.integer)) and int(t) in waiting:
        return [int(t)]
    given = list(t) if checks.ndim(t) else [t]  # type: ignore[arg-type]
    due = arguments.distinct("t", given, 1, checks.INT32_MAX) if given else []
    if not all(each in waiting for each in due):
        raise ValueError(f"t must be from the waiting rounds {reprlib.repr(sorted(waiting))}; got {reprlib.repr(due)}")
    return due


class Rewards:
    """Reads the arguments of `Agent.update`, for one agent."""

    def __init__(self, record: Record) -> None:
        self._spec, self._x64, rules = record.spec, record.x64, record.spec.interaction
        # The range is that of each observation, which `steps.learn` checks. The total of several arms may exceed it.
        is_total = rules.shape and rules.overrides("observations") and not rules.reward_ndim
        self._allowed = low, high = Spec.rewards if is_total else record.spec.rewards
        self._low, self._high = max(float(low), -checks.FLOAT32_MAX), min(float(high), checks.FLOAT32_MAX)
        self._real, self._is_plain = np.float64 if record.x64 else np.float32, not rules.overrides("reported")
        self._alone = packing_of((self._real(0), None))

    def paid(
        self, waiting: Mapping[int, Move], reward: PyTree, t: int | Sequence[int] | None, info: PyTree
    ) -> list[tuple[int, Move, Packing, bytes]]:
        """Each round that gets a reward, in the order given, with its move, and its reward and info packed."""
        if isinstance(reward, _NUMBERS) or checks.ndim(reward) <= self._spec.interaction.reward_ndim:
            (due,) = _due(waiting, 1, t)
            return [(due, (move := waiting[due]), *self._told(move, reward, info))]
        rewards = list(reward)
        infos, rounds = _each(info, len(rewards)), _due(waiting, len(rewards), t)
        is_indexed = t is None and isinstance(reward, pd.Series)
        if is_indexed and list(reward.index) != rounds and set(reward.index) == set(rounds):
            raise ValueError("reward has the waiting rounds as its index, in another order. Pass t=reward.index.")
        return [
            (x, waiting[x], *self._told(waiting[x], *told)) for x, *told in zip(rounds, rewards, infos, strict=True)
        ]

    def _told(self, move: Move, reward: PyTree, info: PyTree) -> tuple[Packing, bytes]:
        if self._is_plain and info is None:
            return self._alone, self._checked(reward).tobytes()
        if jax.config.jax_enable_x64 != self._x64:
            with jax.enable_x64(self._x64):
                return self._told(move, reward, info)
        spec = self._spec
        reward, info = spec.interaction.reported(spec, move[0].from_bytes(move[1]), reward, info, self._checked)
        told = self._array(reward), jax.tree.map(self._number, info, is_leaf=lambda x: isinstance(x, list))
        return packed(told)

    def _array(self, value: PyTree) -> np.ndarray:
        array = np.asarray(value)
        if (kind := array.dtype.kind) == "f":
            return array.astype(self._real, copy=False)
        return array if kind == "b" else array.astype(jax.dtypes.canonicalize_dtype(as_array(array).dtype))

    def _number(self, value: PyTree) -> np.ndarray:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf" or np.count_nonzero(array != array):
            raise ValueError(f"info must hold only numbers or Booleans, and no NaN, got {reprlib.repr(value)}")
        return self._array(array)

    def _checked(self, value: float) -> np.ndarray:
        try:
            if isinstance(value, _NUMBERS) and self._low <= float(value) <= self._high:
                return np.array(value, self._real)
            value = int(value) if np.asarray(value).dtype == bool else value
            reward, (low, high) = np.array(checks.number("reward", value), self._real), self._allowed
        except OverflowError:
            allowed = f"[{self._low:g}, {self._high:g}]"
            raise ValueError(f"reward must be in {allowed}, got {reprlib.repr(value)}") from None
        # Compare in the engine's precision, so that a reward from a simulation is never refused.
        if not self._real(self._low) <= reward <= self._real(self._high):
            raise ValueError(f"reward must be in [{low:g}, {high:g}], as the spec says, got {value!r}")
        return reward


def _due(waiting: Mapping[int, Move], rewards: int, t: int | Sequence[int] | None) -> list[int]:
    """The round of each of so many `rewards`."""
    if rewards > (count := len(waiting)):
        raise ValueError(f"got {rewards} reward(s), but {count} round(s) are waiting for one; call act first")
    if t is None:
        if 0 < rewards < count:
            raise ValueError(
                f"got {rewards} reward(s), but the {count} rounds {reprlib.repr(sorted(waiting))} are "
                "waiting. Pass t= to say which round each reward belongs to; after act, that round is agent.t. If a "
                "reward will never come, call cancel(t)."
            )
        return sorted(waiting) if rewards else []
    if len(due := waiting_rounds(waiting, t)) != rewards:
        raise ValueError(f"t must give one round for each of the {rewards} reward(s), got {reprlib.repr(due)}")
    return due


def _each(info: PyTree, rounds: int) -> list[PyTree]:
    if info is None:
        return [None] * rounds
    if not isinstance(info, list | np.ndarray | pd.Series | jax.Array) or not checks.ndim(info) or len(info) != rounds:
        raise ValueError(
            f"info must be a list with one entry for each of the {rounds} rewards, got {reprlib.repr(info)}"
        )
    return list(info)
