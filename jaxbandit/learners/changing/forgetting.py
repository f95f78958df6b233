"""Wrappers that add a sliding window or a discount to any learner whose state is arm statistics."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.arithmetic import divisor, nan_unless
from jaxbandit.core.component import Room, derived
from jaxbandit.core.protocols import Learner
from jaxbandit.core.ranges import bounded
from jaxbandit.core.records import Decision, Feedback, Observation, Spec
from jaxbandit.core.summation import Sum
from jaxbandit.engine import contract
from jaxbandit.engine.contexts import SameRewards, Wrapper, adapt
from jaxbandit.engine.identification import can_stop
from jaxbandit.learners.bases import ArmMoments, ArmStats
from jaxbandit.learners.bayesian.beta_thompson import Tallies
from jaxbandit.learners.changing import recent
from jaxbandit.learners.changing.recent import DiscountedState, WindowState
from jaxbandit.sampling.arms import is_arm
from jaxbandit.typing import Diagnostics, Key, Noise, State

Statistics = ArmStats | ArmMoments | Tallies

_MIN_WEIGHT = 1e-6  # dividing by a smaller weight could make an index overflow


class Memory(NamedTuple):
    """The wrapped learner's `empty` statistics, and what the wrapper has `kept` of the rewards."""

    empty: Statistics
    kept: State


def _with_whole_pulls(arms: Statistics) -> Statistics:
    """`arms` in the types that a learner's `update` expects. Counts are rounded down, and the means stay the same."""
    if isinstance(arms, Tallies):
        return Tallies(*(count.astype(jnp.int32) for count in arms))
    pulls = arms.pulls.astype(jnp.int32)

    def summed(mean: Array) -> Sum:
        return Sum(mean * pulls.astype(float), jnp.zeros_like(mean))

    if isinstance(arms, ArmMoments):
        return ArmMoments(pulls, summed(arms.mean), summed(arms.variance))
    return ArmStats(pulls, summed(arms.mean))


def _added(before: Any, after: Any) -> tuple[Array, Array]:
    """The pulls and the reward that each arm gained between two statistics of one type."""
    if isinstance(before, Tallies):
        wins = after.wins - before.wins
        return wins + after.losses - before.losses, wins
    return after.pulls - before.pulls, (after.total.value - before.total.value) - after.total.error


class _Forgetting(SameRewards, Wrapper):
    """Keeps the arm statistics itself, and passes them to `learner` in place of the learner's own state."""

    @abc.abstractmethod
    def _start(self, empty: ArmStats | ArmMoments) -> State:
        """What is kept before any reward."""

    @abc.abstractmethod
    def _add(self, kept: State, action: Array, reward: Array) -> State:
        """What is kept after one more reward."""

    @abc.abstractmethod
    def statistics(self, state: Memory) -> Statistics:
        """The arm statistics that the wrapped learner sees."""

    @abc.abstractmethod
    def _clock(self, state: Memory, t: Array) -> Array:
        """The round number that the wrapped learner sees in round `t`."""

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        learner = adapt(self.learner, spec, horizon)
        first, problem = learner.init(spec, jax.random.key(0)), None
        if can_stop(learner):
            problem = "it can stop, and its stopping rule needs every reward"
        elif type(first) not in (ArmStats, ArmMoments, Tallies):
            problem = f"its state is of type {type(first).__name__}"
        elif any(not checks.is_traced(leaf) and np.any(leaf) for leaf in jax.tree.leaves(first)):
            problem = "its statistics do not start empty"
        if problem:
            raise ValueError(
                f"{type(self).__name__} cannot wrap {type(self.learner).__name__}: {problem}. Use a learner whose "
                "state is ArmStats or ArmMoments, such as KLUCB, or use BetaThompson. Restarting accepts any learner."
            )
        return self.replace(learner=learner)

    def init(self, spec: Spec, key: Key) -> Memory:
        empty = super().init(spec, key)
        return Memory(empty, self._start(ArmStats.empty(spec.arms) if isinstance(empty, Tallies) else empty))

    def act(self, state: Memory, obs: Observation, noise: Noise) -> Decision:
        return super().act(self.statistics(state), obs._replace(t=self._clock(state, obs.t)), noise)

    def update(self, state: Memory, feedback: Feedback) -> Memory:
        # The wrapped learner decides how to count the reward: for example, as a win, a loss or a clipped value.
        inner = feedback._replace(obs=feedback.obs._replace(t=self._clock(state, feedback.obs.t)))
        before = _with_whole_pulls(self.statistics(state))
        pulls, total = _added(before, contract.checked_state(self.learner, before, super().update(before, inner)))
        is_one_pull = (pulls == is_arm(feedback.action, len(pulls)).astype(pulls.dtype)).all()
        reward = nan_unless(is_one_pull | ~pulls.any(), total.astype(float).sum())
        return state._replace(
            kept=self._add(state.kept, jnp.where(pulls.any(), feedback.action, sampling.NO_ARM), reward)
        )

    def diagnostics(self, state: Memory, spec: Spec, t: Array) -> Diagnostics:
        return super().diagnostics(self.statistics(state), spec, self._clock(state, t))

    def recommend(self, state: Memory, spec: Spec, t: Array) -> Array | None:
        return super().recommend(self.statistics(state), spec, self._clock(state, t))


class SlidingWindow(_Forgetting):
    r"""Makes a learner forget all but the most recent rewards.

    The wrapped learner sees the statistics of the last $w$ rewards only. In round $t$, it sees the round number

    $$\min(t, w).$$

    The window moves when a reward arrives, so a late reward is remembered for as long as any other. The wrapper accepts
    the same rewards and side information as its learner. `SlidingWindow(KLUCB())` is the SW-klUCB of Besson et al.

    Args:
        learner: `BetaThompson`, or a learner whose state is `ArmStats` or `ArmMoments`. Its statistics must start
            empty, and it must have no stopping rule. Its `update` gets the statistics of the window, and may transform
            or ignore the new reward. It may add at most one pull, and only to the arm that was played.
        window: The number of rewards $w$ to remember, from 1 to $2^{24}$. `None` means $2 \sqrt{K T \ln T}$, rounded,
            which suits $K$ arms and one change in a horizon of $T$ rounds. For $C$ changes, divide it by $\sqrt{C}$.
            The formula of Garivier and Moulines has no $K$.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Piecewise([[1, 0], [0, 1]], changes=[500])  # the arms swap after round 500
        >>> learner = jb.learners.SlidingWindow(jb.learners.UCB1(), window=100)
        >>> arms = learner.statistics(jb.rollout(env, learner, horizon=600).state)
        >>> int(arms.pulls.sum()), arms.mean.round(2).tolist()  # no reward from before the swap remains
        (100, [0.0, 1.0])

    References:
        Garivier and Moulines (2011),
        [On upper-confidence bound policies for switching bandit problems](https://doi.org/10.1007/978-3-642-24412-4_16).

        Besson, Kaufmann, Maillard and Seznec (2022), [Efficient change-point detection for tackling
        piecewise-stationary bandits](https://jmlr.org/papers/v23/20-1384.html).
    """

    window: int | None = bounded(default=None, at_least=1, at_most=recent.LONGEST_WINDOW)
    length: float = derived()
    room: Room = derived()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.set_fields(**recent.window_fields(self.window))

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        ready = super().prepare(spec, horizon)
        return ready.replace(window=recent.default_window(spec.arms, horizon)) if self.window is None else ready

    def _start(self, empty: ArmStats | ArmMoments) -> WindowState:
        return WindowState.start(empty, self.room)

    def _add(self, kept: WindowState, action: Array, reward: Array) -> WindowState:
        return recent.slide(kept, self.length, action, reward)

    def statistics(self, state: Memory) -> Statistics:
        arms = state.kept.recent
        if not isinstance(state.empty, Tallies):
            return arms
        wins = arms.total.value.astype(jnp.int32)  # exact, as a window has at most 2^24 rewards
        return Tallies(wins, arms.pulls - wins)

    def _clock(self, state: Memory, t: Array) -> Array:
        return jnp.minimum(t, jnp.asarray(self.length).astype(jnp.result_type(t)))


class _WeightedStats(ArmStats):
    """`ArmStats` whose `pulls` may lie between 0 and 1."""

    __slots__ = ()

    @property
    def mean(self) -> Array:
        return self.total.value / divisor(self.pulls)


class _WeightedMoments(ArmMoments):
    """`ArmMoments` whose `pulls` may lie between 0 and 1."""

    __slots__ = ()

    @property
    def mean(self) -> Array:
        return self.total.value / divisor(self.pulls)

    @property
    def variance(self) -> Array:
        return self.squares.value / divisor(self.pulls)


class Weighted(NamedTuple):
    """Each arm's discounted pulls and mean, and its discounted `variance` if the learner uses one."""

    arms: DiscountedState
    variance: Sum | None


class Discounted(_Forgetting):
    r"""Makes a learner give less weight to older rewards.

    After $n$ rewards, reward number $i$ has the weight $\gamma^{n - i}$. If it came from arm $a_i$ and had the value
    $r_i$, the wrapped learner sees the number of pulls and the mean reward of arm $a$ as

    $$N_a = \sum_{i : a_i = a} \gamma^{n-i}, \qquad \hat\mu_a = \frac{1}{N_a} \sum_{i : a_i = a} \gamma^{n-i} r_i.$$

    It sees $\max(1, \sum_a N_a)$ as the round number. The pulls and the round are therefore floats. An arm with
    $N_a < 10^{-6}$ appears as never pulled.

    The weights change when a reward arrives, so a late reward is remembered for as long as any other. The wrapper
    accepts the same rewards and side information as its learner. `Discounted(KLUCB())` is the D-klUCB of Besson et al.

    Args:
        learner: Any learner that `SlidingWindow` accepts. Its formula must also be valid for a number of pulls between
            0 and 1. For its `update`, the pulls are rounded down.
        discount: The factor $\gamma$, in $(0, 1]$. `None` means $1 - 1 / (4 \sqrt{K T})$, which suits $K$ arms and one
            change in a horizon of $T$ rounds. For $C$ changes, use $T / C$ in place of $T$. The formula of Garivier and
            Moulines has no $K$.

    Examples:
        >>> import jaxbandit as jb
        >>> learner = jb.learners.Discounted(jb.learners.UCB1(), discount=0.98)
        >>> run = jb.rollout(jb.envs.Bernoulli([0.2, 0.8]), learner, horizon=1000)
        >>> round(float(learner.statistics(run.state).pulls.sum()))  # the weights sum to 1 / (1 - discount)
        50

    References:
        Garivier and Moulines (2011),
        [On upper-confidence bound policies for switching bandit problems](https://doi.org/10.1007/978-3-642-24412-4_16).

        Besson, Kaufmann, Maillard and Seznec (2022), [Efficient change-point detection for tackling
        piecewise-stationary bandits](https://jmlr.org/papers/v23/20-1384.html).
    """

    discount: float | None = bounded(default=None, above=0, at_most=1)
    decay: float = derived()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.set_fields(decay=None if self.discount is None else 1 - self.discount)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        ready = super().prepare(spec, horizon)
        return ready.replace(discount=recent.default_discount(spec.arms, horizon)) if self.discount is None else ready

    def _start(self, empty: ArmStats | ArmMoments) -> Weighted:
        arms = len(empty.pulls)
        return Weighted(DiscountedState.start(arms), Sum.zeros(arms) if isinstance(empty, ArmMoments) else None)

    def _add(self, kept: Weighted, action: Array, reward: Array) -> Weighted:
        arms = recent.add_discounted(kept.arms, self.decay, action, reward)
        if kept.variance is None:
            return Weighted(arms, None)
        played = is_arm(action, len(arms.pulls.value))
        share = played.astype(float) / jnp.where(played, arms.pulls.value, 1)
        square = (1 - share) * (reward - kept.arms.mean.value) ** 2
        return Weighted(arms, kept.variance.add(share * (square - kept.variance.value)))

    def statistics(self, state: Memory) -> Statistics:
        (pulls, mean), variance = state.kept
        weight, zeros = jnp.where(pulls.value < _MIN_WEIGHT, 0, pulls.value), jnp.zeros_like(pulls.value)
        total = weight * mean.value
        if isinstance(state.empty, Tallies):
            wins = jnp.clip(total, 0, weight)  # rounding can push the mean outside [0, 1]
            return Tallies(wins, weight - wins)
        if variance is None:
            return _WeightedStats(weight, Sum(total, zeros))
        return _WeightedMoments(weight, Sum(total, zeros), Sum(weight * jnp.maximum(variance.value, 0), zeros))

    def _clock(self, state: Memory, t: Array) -> Array:
        return jnp.maximum(state.kept.arms.pulls.value.sum(), 1)
