"""Learners that spend a fixed number of rounds on finding the best arm."""

import abc
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit import Feedback, Identifier, Learner, Observation, Spec, bounded, checks
from jaxbandit.learners import ArmStats, IndexLearner, ScoreLearner
from jaxbandit.learners.identification._candidates import by_mean, least_pulled, require_two_arms, worst
from jaxbandit.numerics import divisor
from jaxbandit.sampling import is_arm
from jaxbandit.typing import Key


class UCBE(IndexLearner, Identifier):
    r"""Looks for the best arm with upper confidence bounds that explore much more than those of `UCB1`.

    It first plays each arm once. It then plays the arm $i$ with the largest

    $$\hat\mu_i + \sqrt{\frac{a}{N_i}},$$

    where $\hat\mu_i$ is the arm's mean reward so far, and $N_i$ is its number of pulls. It recommends the arm with the
    largest $\hat\mu_i$, and never stops early. It accepts any real rewards, and uses no side information.

    Args:
        a: The amount of exploration, above 0. For rewards in an interval of length 1, a good value is near $T / H$.
            Here $T$ is the horizon, $H = \sum_i \Delta_i^{-2}$, and $\Delta_i$ is the gap between the best mean and
            the mean of a worse arm $i$. For other rewards, scale it with their variance.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Bernoulli([0.3, 0.5, 0.7])  # H is about 31
        >>> result = jb.simulate(env, jb.learners.UCBE(a=500 / 31), horizon=500, seeds=64, metrics=["error"])
        >>> bool(result.data["error"].isel(t=-1).mean() < 0.1)  # it rarely recommends a wrong arm
        True

    References:
        Audibert, Bubeck and Munos (2010),
        [Best arm identification in multi-armed bandits](https://enpc.hal.science/hal-00654404), figure 2.
    """

    a: float = bounded(above=0)

    def index(self, arms: ArmStats, t: Array) -> Array:
        return arms.mean + jnp.sqrt(self.a / divisor(arms.pulls))

    def recommend(self, state: ArmStats, spec: Spec, t: Array) -> Array:
        return by_mean(state)


class Phase(NamedTuple):
    """The state of a learner that eliminates arms in phases.

    Attributes:
        arms: The statistics that decide the next elimination.
        candidates: Whether each arm remains.
        ties: One uniform random number per elimination, to break ties.
        seen: The number of rewards received in all phases.
        end: The value of `seen` at which this phase ends.
        earlier: The statistics of the rewards that are no longer in `arms`, if any.
    """

    arms: ArmStats
    candidates: Array
    ties: Array
    seen: Array
    end: Array
    earlier: ArmStats | None = None


class Elimination(ScoreLearner, Identifier):
    """Pulls the remaining arms equally often, and eliminates the worst ones at the end of each phase.

    A phase ends after a fixed number of rewards. Masks and late feedback can therefore make the pulls unequal, but they
    do not add rewards to a phase. Any rounds after the last phase go to the one arm that remains.
    """

    budget: int | None = bounded(default=None, at_least=1)

    @abc.abstractmethod
    def _phases(self, arms: int) -> tuple[np.ndarray, Array]:
        """For each phase, the number of arms in it and the number of pulls per arm."""

    @abc.abstractmethod
    def _min_budget(self, arms: int) -> int:
        """The smallest budget that gives every arm a pull in the first phase."""

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        require_two_arms(self, spec)
        name, budget = ("horizon", horizon) if self.budget is None else ("budget", self.budget)
        if not checks.is_traced(budget) and budget < (minimum := self._min_budget(spec.arms)):
            raise ValueError(
                f"{name} must be at least {minimum} for {type(self).__name__} on {spec.arms} arms, got {budget}"
            )
        return self.replace(budget=budget)

    def _phase_after(self, seen: Array, arms: int) -> tuple[Array, Array]:
        """The number of arms and the end of the phase that follows `seen` rewards. Empty phases are skipped."""
        sizes, pulls = self._phases(arms)
        ends = jnp.cumsum(sizes * pulls, dtype=jnp.int32)
        return jnp.where(ends > seen, sizes, 1).max(), jnp.where(ends > seen, ends, 2**31 - 1).min()

    def init(self, spec: Spec, key: Key) -> Phase:
        ties, seen = jax.random.uniform(key, (spec.arms,), float), jnp.int32(0)
        end = self._phase_after(seen, spec.arms)[1]
        return Phase(ArmStats.empty(spec.arms), jnp.ones(spec.arms, bool), ties, seen, end)

    def scores(self, state: Phase, obs: Observation) -> Array:
        return least_pulled(state.arms, state.candidates)

    def update(self, state: Phase, feedback: Feedback) -> Phase:
        arms, seen, count = state.arms.add(feedback.action, feedback.reward), state.seen + 1, len(state.ties)

        def drop(number: Array, left: Array) -> Array:
            return left & ~is_arm(worst(arms, left, state.ties[number]), count)

        def next_phase() -> tuple[Array, Array]:
            size, end = self._phase_after(seen, count)
            return lax.fori_loop(size, state.candidates.sum(dtype=jnp.int32), drop, state.candidates), end

        candidates, end = lax.cond(seen == state.end, next_phase, lambda: (state.candidates, state.end))
        return state._replace(arms=arms, candidates=candidates, seen=seen, end=end)

    def recommend(self, state: Phase, spec: Spec, t: Array) -> Array:
        return by_mean(state.arms, state.candidates)


class SuccessiveRejects(Elimination):
    r"""Looks for the best arm by eliminating the worst remaining arm after each phase.

    With $K$ arms and a budget of $T$ rounds, there are $K - 1$ phases. By the end of phase $k$, each remaining arm has

    $$n_k = \left\lceil \frac{T - K}{B\,(K + 1 - k)} \right\rceil$$

    pulls, where $B = 1/2 + \sum_{i=2}^{K} 1/i$. The arm with the smallest mean reward is then eliminated.

    The learner recommends the arm that remains at the end, and plays it in any rounds that are left over. Before that,
    it recommends the remaining arm with the largest mean reward. It accepts any real rewards, and uses no side
    information.

    Args:
        budget: The number of rounds $T$ to spend, at least $K + 1$. `None` means the horizon.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Gaussian([1, 2, 3], std=0.1)
        >>> run = jb.rollout(env, jb.learners.SuccessiveRejects(), horizon=100)
        >>> run.state.arms.pulls.tolist()  # n_1 = 25 and n_2 = 37, and one round is left over
        [25, 37, 38]

    References:
        Audibert, Bubeck and Munos (2010),
        [Best arm identification in multi-armed bandits](https://enpc.hal.science/hal-00654404), figure 3.
    """

    def _min_budget(self, arms: int) -> int:
        return arms + 1

    def _phases(self, arms: int) -> tuple[np.ndarray, Array]:
        assert self.budget is not None
        sizes = np.arange(arms, 1, -1, dtype=np.int32)
        shares = jnp.asarray(1 / ((0.5 + (1 / sizes).sum()) * sizes), float)
        below_one = 1 - 2 * float(jnp.finfo(shares.dtype).eps)  # keeps an exact integer from being rounded up
        totals = jnp.ceil(jnp.asarray(self.budget - arms, float) * shares * below_one).astype(jnp.int32)
        return sizes, jnp.diff(totals, prepend=jnp.int32(0))


class SequentialHalving(Elimination):
    r"""Looks for the best arm by eliminating the worse half of the remaining arms after each phase.

    With $K$ arms and a budget of $T$ rounds, there are $R = \lceil \log_2 K \rceil$ phases. A phase with $s$ arms pulls
    each of them

    $$\left\lfloor \frac{T}{s R} \right\rfloor$$

    times, and keeps the $\lceil s / 2 \rceil$ arms with the largest mean rewards.

    The learner recommends the arm that remains at the end, and plays it in any rounds that are left over. Before that,
    it recommends the remaining arm with the largest mean reward over all phases. It accepts any real rewards, and uses
    no side information.

    Args:
        budget: The number of rounds $T$ to spend, at least $K R$. `None` means the horizon.
        pooled: Whether an elimination uses the rewards of all phases so far. If false, it uses only the rewards of
            the current phase, as in the paper.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Gaussian([1, 2, 3, 4], std=0.1)
        >>> run = jb.rollout(env, jb.learners.SequentialHalving(), horizon=80)
        >>> [run.action.tolist().count(arm) for arm in range(4)]  # 10 pulls each, then 20 more for the better two
        [10, 10, 30, 30]

    References:
        Karnin, Koren and Somekh (2013),
        [Almost optimal exploration in multi-armed bandits](https://proceedings.mlr.press/v28/karnin13.html),
        algorithm 2.
    """

    pooled: bool = False

    def __post_init__(self) -> None:
        self.set_fields(pooled=checks.flag("pooled", self.pooled))

    def _min_budget(self, arms: int) -> int:
        return arms * (arms - 1).bit_length()

    def _phases(self, arms: int) -> tuple[np.ndarray, Array]:
        phases = (arms - 1).bit_length()
        sizes = np.ceil(arms / 2 ** np.arange(phases)).astype(np.int32)
        return sizes, jnp.asarray(self.budget, jnp.int32) // (sizes * phases)

    def init(self, spec: Spec, key: Key) -> Phase:
        return super().init(spec, key)._replace(earlier=ArmStats.empty(spec.arms))

    def update(self, state: Phase, feedback: Feedback) -> Phase:
        after = super().update(state, feedback)
        cleared = after._replace(arms=ArmStats.empty(len(after.ties)), earlier=_all_rewards(after))
        kept = self.pooled | (after.end == state.end)
        return jax.tree.map(lambda old, new: old if old is new else jnp.where(kept, old, new), after, cleared)

    def recommend(self, state: Phase, spec: Spec, t: Array) -> Array:
        return by_mean(_all_rewards(state), state.candidates)


def _all_rewards(state: Phase) -> ArmStats:
    assert state.earlier is not None
    return ArmStats(state.earlier.pulls + state.arms.pulls, state.earlier.total.add(state.arms.total.value))
