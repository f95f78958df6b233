"""An environment whose rewards are fixed in advance."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.summation import Sum
from jaxbandit.envs import rounding
from jaxbandit.protocols import UNKNOWN_RANGE, Environment, Round, Spec
from jaxbandit.typing import ArrayLike, Diagnostics, Key


class Adversarial(Environment):
    r"""Pays rewards from a table that is fixed in advance: an oblivious adversary.

    In round $t$, arm $a$ pays $x_{t,a}$, which is `rewards[t - 1, a]`. The table is the same for every seed.

    As in every environment, `regret` is measured against the best arm of each round. Adversarial bounds are about the
    regret against the best single arm, which is recorded as the diagnostic `fixed_regret`:

    $$\max_a \sum_{s=1}^t x_{s,a} - \sum_{s=1}^t x_{s,A_s}.$$

    Here $A_s$ is the arm played in round $s$. This regret can be negative.

    Args:
        rewards: The table, of shape `(rounds, arms)`. The horizon must not exceed its number of rows.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Adversarial([[1, 0], [0, 1], [1, 0], [0, 1]])
        >>> result = jb.simulate(env, jb.learners.Uniform(), horizon=4, seeds=2)
        >>> last = result.data.sel(t=4)
        >>> (last["regret"] - last["fixed_regret"]).values.tolist()  # the best arms pay 4, a single arm pays 2
        [2.0, 2.0]

    References:
        Auer, Cesa-Bianchi, Freund and Schapire (2002),
        [The nonstochastic multiarmed bandit problem](https://doi.org/10.1137/S0097539701398375).
    """

    rewards: ArrayLike

    def __post_init__(self) -> None:
        self.set_fields(rewards=checks.array("rewards", self.rewards, ("rounds", "arms")))
        rounding.check_gaps("rewards", self.rewards)

    @property
    def spec(self) -> Spec:
        arms = np.shape(self.rewards)[1]
        if checks.is_traced(self.rewards):
            return Spec(arms, rewards=UNKNOWN_RANGE)
        low, high = float(np.min(self.rewards)), float(np.max(self.rewards))
        # All tables within [0, 1] get the same spec, so that they share a compilation.
        return Spec(arms, rewards=(0.0, 1.0) if low >= 0 and high <= 1 else (low, high))

    def prepare(self, horizon: int) -> Environment:
        rounds = np.shape(self.rewards)[0]
        if horizon > rounds:
            raise ValueError(f"horizon must be at most the {rounds:,} rounds in the table of rewards, got {horizon:,}")
        return self

    def init(self, key: Key) -> Sum:
        return Sum.zeros(np.shape(self.rewards)[1])

    def draw(self, t: Array, key: Key) -> Array:
        return jnp.asarray(self.rewards, float)[t - 1]

    def round(self, state: Sum, t: Array, noise: Array) -> Round:
        return Round(noise, noise)

    def update(self, state: Sum, t: Array, action: Array, noise: Array) -> Sum:
        return state.add(noise - noise[action])  # subtracting two large totals would lose precision

    def diagnostics(self, state: Sum, t: Array) -> Diagnostics:
        return {"fixed_regret": state.value.max()}
