"""A world whose rewards are written down in advance."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.protocols import Environment
from jaxbandit.core.records import UNKNOWN_RANGE, Round, Spec
from jaxbandit.core.summation import Sum
from jaxbandit.envs import rounding


class Adversarial(Environment):
    """In round `t`, arm `a` pays `rewards[t - 1, a]`: an oblivious adversary, the same for every seed.

    As everywhere, `regret` is against the best arm of each round. Adversarial bounds are on the diagnostic
    `fixed_regret`, max_a sum_s rewards[s, a] minus the reward earned, which can be negative.
    """

    rewards: Any

    def __post_init__(self) -> None:
        self.set_fields(rewards=checks.array("rewards", self.rewards, ("rounds", "arms")))
        rounding.check_gaps("rewards", self.rewards)

    @property
    def spec(self) -> Spec:
        if checks.is_traced(self.rewards):
            return Spec(self.rewards.shape[1], rewards=UNKNOWN_RANGE)
        low, high = float(self.rewards.min()), float(self.rewards.max())
        # Tables within [0, 1] share a spec, and so a compilation.
        return Spec(self.rewards.shape[1], rewards=(0.0, 1.0) if low >= 0 and high <= 1 else (low, high))

    def prepare(self, horizon: int) -> Environment:
        if horizon > len(self.rewards):
            raise ValueError(f"horizon must be at most the {len(self.rewards):,} rounds of rewards, got {horizon:,}")
        return self

    def init(self, key: Array) -> Sum:
        return Sum.zeros(self.rewards.shape[1])

    def draw(self, t: Array, key: Array) -> Array:
        return jnp.asarray(self.rewards, float)[t - 1]

    def round(self, state: Sum, t: Array, noise: Array) -> Round:
        return Round(noise, noise)

    def update(self, state: Sum, t: Array, action: Array, noise: Array) -> Sum:
        return state.add(noise - noise[action])  # summing differences keeps the digits that two totals would lose

    def diagnostics(self, state: Sum, t: Array) -> dict[str, Array]:
        return {"fixed_regret": state.value.max()}
