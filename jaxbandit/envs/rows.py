"""Environments that show one row of a data set per round."""

import abc
from collections.abc import Collection, Hashable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.component import static
from jaxbandit.envs import rounding
from jaxbandit.protocols import UNKNOWN_RANGE, Environment, Round, Spec
from jaxbandit.protocols.records import MaybeNone
from jaxbandit.sampling.arms import is_arm
from jaxbandit.typing import ArrayLike, Key


class Deck(NamedTuple):
    """A Fisher-Yates shuffle that takes one step per round. It holds the `order` so far, and the next `row`."""

    order: Array
    row: Array

    def deal(self, dealt: Array, bits: Array) -> "Deck":
        """Choose the next row at random, given that the first `dealt` rows of `order` have been used."""
        here = jnp.minimum(dealt, len(self.order) - 1)
        there = here + (bits % (len(self.order) - here).astype(jnp.uint32)).astype(jnp.int32)
        pair = self.order[jnp.stack([there, here])]
        return Deck(self.order.at[jnp.stack([here, there])].set(pair), pair[0])


def _stored(table: np.ndarray) -> np.ndarray:
    """Convert a checked table to JAX's float type, so that a run does not have to copy it."""
    if not checks.is_traced(table):
        table = table.astype(jnp.result_type(float), copy=False)
        table.setflags(write=False)
    return table


def _is_boolean(x: ArrayLike) -> bool:
    values = np.asarray(x)
    return bool(((values == 0) | (values == 1)).all())


class _Rows(Environment):
    x: ArrayLike
    replace_rows: bool = static(default=False, kw_only=True)
    names: Collection[Hashable] | MaybeNone = static(default=None, kw_only=True)

    # The dtype of this array records whether `x` is Boolean, so that `spec` still knows when `x` is traced. A flag
    # would be part of the pytree's structure, which must not depend on the values in `x`.
    _kind = np.zeros((), np.int32)

    def _check(self, name: str, rows: int, arms: int) -> None:
        featureless = isinstance(self.x, np.ndarray | Array) and self.x.shape[1:] == (0,)
        x = _stored(np.zeros(np.shape(self.x)) if featureless else checks.array("x", self.x, ("rows", "features")))
        boolean = jnp.asarray(self.x).dtype == bool if checks.is_traced(x) else _is_boolean(x)
        checks.flag("replace_rows", self.replace_rows)
        names = tuple(range(arms) if self.names is None else np.array(self.names, object).tolist())
        if rows != len(x):
            raise ValueError(f"{name} must have as many rows as x, which has {len(x)}, got {rows}")
        if len(names) != arms:
            raise ValueError(f"names must have an entry for each of the {arms} arms, got {len(names)}")
        self.set_fields(x=x, names=names, _kind=np.zeros((), bool if boolean else np.int32))

    @property
    def _length(self) -> int:
        return np.shape(self.x)[0]

    @property
    def _constant(self) -> bool:
        """Whether the features are the same in every row."""
        return False

    def _spec(self, low: float, high: float) -> Spec:
        if not np.shape(self.x)[1]:
            return Spec(len(self.names), rewards=(low, high))
        boolean = self._kind.dtype == bool if checks.is_traced(self.x) else _is_boolean(self.x)
        features, constant = np.shape(self.x)[1], self._constant
        return Spec(len(self.names), features=features, boolean=boolean, rewards=(low, high), constant=constant)

    @abc.abstractmethod
    def _rewards(self, row: Array) -> Array: ...

    def prepare(self, horizon: int) -> Environment:
        if horizon > self._length and not self.replace_rows:
            raise ValueError(
                f"horizon must be at most the table's {self._length:,} rows, got {horizon:,}. "
                "Pass replace_rows=True to draw rows with replacement."
            )
        return self

    def init(self, key: Key) -> Deck | None:
        if self.replace_rows:
            return None
        return Deck(jnp.arange(self._length, dtype=jnp.int32), jnp.int32(0)).deal(
            jnp.int32(0), _Rows.draw(self, 0, key)
        )

    def draw(self, t: Array, key: Key) -> Array:
        return jax.random.bits(key, dtype=jnp.uint32)

    def _row(self, state: Deck | None, bits: Array) -> Array:
        return sampling.index_from_bits(bits, self._length) if state is None else state.row

    def _round_of_row(self, row: Array, means: Array, rewards: Array) -> Round:
        if not np.shape(self.x)[1]:
            return Round(means, rewards)
        return Round(means, rewards, features=jnp.asarray(self.x)[row])

    def round(self, state: Deck | None, t: Array, noise: Array) -> Round:
        row = self._row(state, noise)
        rewards = self._rewards(row)
        return self._round_of_row(row, rewards, rewards)

    def update(self, state: Deck | None, t: Array, action: Array, noise: Array) -> Deck | None:
        return None if state is None else state.deal(t, noise)


class Classification(_Rows):
    r"""A classification data set as a contextual bandit, with one arm per label.

    Each round draws a row, and the learner sees its features as `obs.features`. The arm of the row's label pays 1, and
    the others pay 0. So the regret is the number of wrong predictions. The arrays are used as they are. To prepare a
    raw table, use `jb.data.classification`.

    Args:
        x: The features, of shape `(rows, features)`. If the array has no columns, rounds have no features.
        y: The label of each row. The arms are the distinct labels, in sorted order. If you give `names`, each entry
            must instead be a position in `names`.
        replace_rows: Whether to draw rows with replacement, which allows any horizon. By default, each seed sees the
            rows once, in its own random order, and the horizon must not exceed the number of rows.
        names: The names of the arms. By default, they are the labels.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Classification([[0], [1], [1]], ["cat", "dog", "dog"])
        >>> env.names
        ('cat', 'dog')
        >>> run = jb.rollout(env, jb.learners.Uniform(), horizon=3)
        >>> run.means.sum(axis=0).tolist()  # each row appeared once
        [1.0, 2.0]

    References:
        Bietti, Agarwal and Langford (2021), [A contextual bandit bake-off](https://arxiv.org/abs/1802.04064).
    """

    y: ArrayLike

    def __post_init__(self) -> None:
        traced = checks.is_traced(self.y)
        y = jnp.asarray(self.y) if traced else np.asarray(self.y)
        if y.ndim != 1 or not y.size:
            raise ValueError(f"y must have shape (rows) and not be empty, got shape {y.shape}")
        if traced and self.names is None:
            raise ValueError(
                "y is traced, so its labels cannot be counted. Give names, and give y as positions in names."
            )
        self.set_fields(y=(y if traced else self._positions(y)).astype(np.int32))
        self._check("y", len(y), len(self.names))

    def _positions(self, y: np.ndarray) -> np.ndarray:
        """Each label's position in `names`, which are filled in if none were given."""
        if (missing := pd.isna(y)).any():
            raise ValueError(f"y[{missing.argmax()}] must be a label, got {y[missing][0]}")
        if self.names is None:
            labels, y = np.unique(y, return_inverse=True)
            self.set_fields(names=labels)
        if (bad := ~np.isin(y, np.arange(len(self.names)))).any():
            raise ValueError(
                f"with names, y[{bad.argmax()}] must be a position from 0 to {len(self.names) - 1}, got {y[bad][0]}"
            )
        return y

    @property
    def spec(self) -> Spec:
        return self._spec(0.0, 1.0)

    def _rewards(self, row: Array) -> Array:
        return is_arm(jnp.asarray(self.y)[row], len(self.names))


class RewardRows(_Rows):
    """A contextual bandit made from a data set that gives the reward of every arm in every row.

    Each round draws a row, and the learner sees its features as `obs.features`. Each arm pays its reward in that row.
    Regret is measured against the best arm of each row. The arrays are used as they are.

    Args:
        x: The features, of shape `(rows, features)`. If the array has no columns, rounds have no features.
        rewards: The rewards, of shape `(rows, arms)`.
        replace_rows: Whether to draw rows with replacement, which allows any horizon. By default, each seed sees the
            rows once, in its own random order, and the horizon must not exceed the number of rows.
        names: The names of the arms. By default, they are the numbers from 0.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.RewardRows([[0.0], [1.0]], rewards=[[5, 1], [2, 3]])
        >>> run = jb.rollout(env, jb.learners.Uniform(), horizon=2)
        >>> float((run.reward + run.regret).sum())  # the best arms pay 5 and 3
        8.0

    References:
        Bietti, Agarwal and Langford (2021), [A contextual bandit bake-off](https://arxiv.org/abs/1802.04064).
    """

    rewards: ArrayLike

    def __post_init__(self) -> None:
        rewards = checks.array("rewards", self.rewards, ("rows", "arms"))
        rounding.check_gaps("rewards", rewards)
        self.set_fields(rewards=_stored(rewards))
        self._check("rewards", *rewards.shape)

    @property
    def spec(self) -> Spec:
        if checks.is_traced(self.rewards):
            return self._spec(*UNKNOWN_RANGE)
        return self._spec(float(np.min(self.rewards)), float(np.max(self.rewards)))

    def _rewards(self, row: Array) -> Array:
        return jnp.asarray(self.rewards)[row]
