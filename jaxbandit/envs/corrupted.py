"""Rewards that an adversary changes."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.summation import Sum
from jaxbandit.engine import dependence
from jaxbandit.engine.keys import with_any_sampler
from jaxbandit.envs.wrappers import Wrapper, built_in, nested
from jaxbandit.protocols import UNKNOWN_RANGE, Environment, Round
from jaxbandit.typing import ArrayLike, Diagnostics, Key, Noise, PyTree, State

_STREAM = 2**32 - 2**16  # folded into a round's key; it is far from the numbers that `Sleeping` folds in


class CorruptedState(NamedTuple):
    """The inner environment's state, and the corruption so far."""

    env: State
    spent: Sum


@built_in
class Corrupted(Wrapper):
    r"""Lets an adversary replace the rewards of some rounds.

    In an attacked round $t$, arm $a$ pays $\tilde X_{t,a}$ instead of $X_{t,a}$. The diagnostic `corruption` is

    $$C_T = \sum_{t=1}^T \max_a \left\vert \tilde X_{t,a} - X_{t,a} \right\vert,$$

    where the maximum is over the available arms. The adversary does not see which arm is played.

    In the result, `reward` counts what was paid, but `regret` is still computed from the true means. The rewards do
    not average to those means, so `testing.check_env` needs `skip=["means"]`.

    Args:
        env: The environment to wrap. With a slate, `Corrupted` must be on the outside, as in
            `Corrupted(Cascade(...), chance=0.1)`.
        chance: The probability that a round is attacked. By default, every round is. Give `chance`, `budget` or both.
        budget: The largest total corruption in a run. A round is not attacked if that would exceed the budget.
        attack: What an attacked round pays: a number, one number per arm, or a function `(round, t, key)` of the true
            `Round`. It must be within the range $[l, h]$ of the rewards of `env`. By default, a reward $r$ becomes
            $l + h - r$, which swaps 0 and 1. For unbounded rewards there is no default.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Corrupted(jb.envs.Bernoulli([1.0]), budget=2)
        >>> jb.rollout(env, jb.learners.Uniform(), horizon=4).reward.tolist()
        [0.0, 0.0, 1.0, 1.0]

    References:
        Lykouris, Mirrokni and Paes Leme (2018),
        [Stochastic bandits robust to adversarial corruptions](https://arxiv.org/abs/1803.09353).
    """

    chance: float | None = dataclasses.field(default=None, kw_only=True)
    budget: float | None = dataclasses.field(default=None, kw_only=True)
    attack: ArrayLike | Callable[[Round, Array, Key], ArrayLike] | None = dataclasses.field(default=None, kw_only=True)
    true_range: tuple[float, float] = dataclasses.field(init=False, repr=False, metadata={"static": True})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.chance is None and self.budget is None:
            raise ValueError("chance or budget must be given, as in Corrupted(env, budget=100), got neither")
        spec = self.env.spec
        self.set_fields(
            true_range=spec.rewards,
            chance=None if self.chance is None else checks.probability("chance", self.chance),
            budget=None if self.budget is None else checks.number("budget", self.budget, 0),
        )
        low, high = spec.rewards
        if self.attack is None:
            if not math.isfinite(high - low):
                raise ValueError(
                    f"attack must be given, such as attack=100, since the rewards of {type(self.env).__name__} have "
                    "no known bounds, which the default attack needs"
                )
        elif not callable(self.attack):
            self.set_fields(attack=checks.per_arm("attack", self.attack, arms=spec.arms))
            if spec.rewards != UNKNOWN_RANGE and not checks.is_traced(self.attack):
                for value in (np.min(self.attack), np.max(self.attack)):
                    checks.number("attack, like every reward of env,", value, low, high)

    def prepare(self, horizon: int) -> Environment:
        ready = super().prepare(horizon)
        if self.env.spec.interaction.overrides("outcome") and not dependence.pays_rewards(ready.env):  # type: ignore[attr-defined]
            raise ValueError(
                f"Corrupted changes the rewards of a round, but {self.env.spec.interaction!r} does not read them. "
                "Write an envs.Wrapper that changes the round's info."
            )
        return ready

    def init(self, key: Key) -> CorruptedState:
        return CorruptedState(self.env.init(key), Sum.zeros())

    def draw(self, t: Array, key: Key) -> tuple[Noise, Array | None, Key | None]:
        depth = sum(isinstance(env, Corrupted) for env in nested(self.env))
        own = jax.random.fold_in(key, np.uint32(_STREAM - depth))
        u = None if self.chance is None else sampling.uniform_from_bits(jax.random.bits(own, dtype=jnp.uint32))
        return self.env.draw(t, key), u, jax.random.fold_in(own, 1) if callable(self.attack) else None

    def _attacked(self, true_round: Round, t: Array, key: Key) -> Array:
        if self.attack is None:
            low, high = map(float, self.true_range)
            return jnp.clip(low + high - true_round.rewards, low, high)  # rounding must not leave the range
        paid = with_any_sampler(self.attack, true_round, t, key) if callable(self.attack) else self.attack
        if jnp.shape(paid) not in ((), true_round.rewards.shape):
            raise ValueError(f"attack must return one number, or one for each arm, got shape {jnp.shape(paid)}")
        return jnp.broadcast_to(jnp.asarray(paid, float), true_round.rewards.shape)

    def _corrupted(self, state: CorruptedState, t: Array, noise: Noise) -> tuple[Round, Array]:
        """Round `t` as it is played, and its corruption."""
        inner_noise, u, key = noise
        true_round = self.env.round(state.env, t, inner_noise)
        true_round = true_round._replace(
            means=jnp.asarray(true_round.means, float), rewards=jnp.asarray(true_round.rewards, float)
        )
        paid = self._attacked(true_round, t, key)
        cost = jnp.abs(paid - true_round.rewards).max(initial=0, where=true_round.available)
        is_attacked = np.True_ if self.chance is None else u < self.chance
        if self.budget is not None:
            is_attacked &= ~(state.spent.value + cost > self.budget)  # a NaN must pass, to be reported
        return true_round._replace(rewards=jnp.where(is_attacked, paid, true_round.rewards)), jnp.where(
            is_attacked, cost, 0
        )

    def round(self, state: CorruptedState, t: Array, noise: Noise) -> Round:
        return self._corrupted(state, t, noise)[0]

    def update(self, state: CorruptedState, t: Array, action: Array, noise: Noise) -> CorruptedState:
        cost = self._corrupted(state, t, noise)[1]
        return CorruptedState(self.env.update(state.env, t, action, noise[0]), state.spent.add(cost))

    def announce(self, state: CorruptedState) -> PyTree:
        return self.env.announce(state.env)

    def should_stop(self, state: CorruptedState, t: Array) -> Array | bool:
        return self.env.should_stop(state.env, t)

    def diagnostics(self, state: CorruptedState, t: Array) -> Diagnostics:
        inner = self.env.diagnostics(state.env, t)
        return {**inner, "corruption": state.spent.value + inner.get("corruption", 0)}
