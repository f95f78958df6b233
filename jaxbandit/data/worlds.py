"""The environments that the readers return. Each keeps a record of how its features were made."""

# Saved results name these classes by their module, so this file cannot be renamed.

import dataclasses
from collections.abc import Hashable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.component import static
from jaxbandit.data.preprocessing import Preprocessing
from jaxbandit.envs import Classification, RewardRows, rounding
from jaxbandit.envs.rows import Deck
from jaxbandit.protocols import UNKNOWN_RANGE, Round, Spec
from jaxbandit.typing import Key, Noise


def _has_no_columns(env: "LabelledTable | RewardTable") -> bool:
    return env.preprocessing is not None and not env.preprocessing.steps


class LabelledTable(Classification):
    r"""Shows one row of a labelled table per round, and pays 1 for the arm of its label.

    `data.classification` returns this environment. It is `envs.Classification` with a record of the preprocessing.
    In a round that shows row $i$, the learner sees the features $x_i$, and arm $a$ pays $\mathbb{1}[a = y_i]$.

    Args:
        x: The features, of shape (rows, features).
        y: The label of each row. If `names` is given, a label is a position in it.
        preprocessing: How the features were made from the table's columns.
        replace_rows: Whether to draw the rows with replacement, which allows any horizon.
        names: The names of the arms. By default, they are the sorted labels.

    Examples:
        >>> import jaxbandit as jb
        >>> import pandas as pd
        >>> env = jb.data.classification(pd.DataFrame({"age": [20, 40], "plan": ["pro", "free"]}), "plan")
        >>> env.names, env.y.tolist()
        (('free', 'pro'), [1, 0])

    References:
        Dudík, Langford and Li (2011),
        [Doubly robust policy evaluation and learning](https://arxiv.org/abs/1103.4601).
    """

    preprocessing: Preprocessing | None = static(default=None)

    _constant = property(_has_no_columns)


class RewardTable(RewardRows):
    r"""Shows one row of a table per round, and pays the chosen arm's value in that row.

    `data.rewards` returns this environment. It is `envs.RewardRows` with a record of the preprocessing. In a round
    that shows row $i$, arm $a$ pays $r_{i,a}$, and its regret is $\max_b r_{i,b} - r_{i,a}$.

    Args:
        x: The features, of shape (rows, features).
        rewards: The rewards, of shape (rows, arms).
        preprocessing: How the features were made from the table's columns.
        replace_rows: Whether to draw the rows with replacement, which allows any horizon.
        names: The names of the arms.

    Examples:
        >>> import jaxbandit as jb
        >>> import pandas as pd
        >>> env = jb.data.rewards(pd.DataFrame({"call": [0, 3], "mail": [1, 2]}), arms=["mail", "call"])
        >>> env.rewards.tolist()
        [[1.0, 0.0], [2.0, 3.0]]

    References:
        Riquelme, Tucker and Snoek (2018), [Deep Bayesian bandits showdown](https://arxiv.org/abs/1802.09127).
    """

    preprocessing: Preprocessing | None = static(default=None)

    _constant = property(_has_no_columns)


class PayoffTable(LabelledTable):
    r"""A labelled table in which each arm pays a random amount that depends on the row's class.

    `data.classification` returns this environment if you pass `payoffs`. For a row of class $y$, arm $a$ pays the
    amount $v_{y,a,i}$ with probability $p_{y,a,i}$. Regret is measured against the best mean payoff for that class,

    $$\max_a \sum_i p_{y,a,i} \, v_{y,a,i}.$$

    Args:
        x: The features, of shape (rows, features).
        y: The class of each row, as a position in `classes`.
        preprocessing: How the features were made from the table's columns.
        replace_rows: Whether to draw the rows with replacement, which allows any horizon.
        names: The names of the arms.
        amounts: The possible payoffs $v$, of shape (classes, arms, amounts).
        chances: Their probabilities $p$, of the same shape.
        classes: The names of the classes.

    Examples:
        >>> import jaxbandit as jb
        >>> import pandas as pd
        >>> table = pd.DataFrame({"odour": ["none", "foul"], "kind": ["e", "p"]})
        >>> env = jb.data.classification(table, "kind", payoffs={"eat": {"e": 5, "p": [5, -35]}, "pass": 0})
        >>> (env.amounts * env.chances).sum(axis=-1).tolist()  # the mean payoffs, by class and arm
        [[5.0, 0.0], [-15.0, 0.0]]

    References:
        Riquelme, Tucker and Snoek (2018), [Deep Bayesian bandits showdown](https://arxiv.org/abs/1802.09127).
    """

    amounts: Array = dataclasses.field(kw_only=True)
    chances: Array = dataclasses.field(kw_only=True)
    classes: tuple[Hashable, ...] = static(kw_only=True)

    def __post_init__(self) -> None:
        axes = ("classes", "arms", "amounts")
        amounts = checks.array("amounts", self.amounts, axes)
        chances = checks.array("chances", self.chances, axes, 0, 1)
        y = checks.array("y", self.y, ("rows",), 0, len(amounts) - 1).astype(np.int32)
        rounding.check_gaps("payoffs", (amounts * chances).sum(axis=-1))
        self.set_fields(y=y, amounts=amounts, chances=chances)
        self._check("y", len(y), amounts.shape[1])

    @property
    def spec(self) -> Spec:
        if checks.is_traced(self.amounts):
            return self._spec(*UNKNOWN_RANGE)
        return self._spec(float(self.amounts.min()), float(self.amounts.max()))

    def draw(self, t: Array, key: Key) -> Noise:
        return super().draw(t, key), jax.random.uniform(jax.random.fold_in(key, 1))

    def round(self, state: Deck | None, t: Array, noise: Noise) -> Round:
        bits, uniform = noise
        row = self._row(state, bits)
        amounts, chances = (jnp.asarray(table)[jnp.asarray(self.y)[row]] for table in (self.amounts, self.chances))
        drawn = (uniform >= chances.cumsum(axis=-1)[:, :-1]).sum(axis=-1, keepdims=True)
        return self._round_of_row(
            row, (amounts * chances).sum(axis=-1), jnp.take_along_axis(amounts, drawn, axis=-1)[:, 0]
        )

    def update(self, state: Deck | None, t: Array, action: Array, noise: Noise) -> Deck | None:
        return super().update(state, t, action, noise[0])
