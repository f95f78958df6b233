"""Tests for a change in one arm's mean, for `Restarting`."""

import abc
import math
import reprlib
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.component import Component, Room, derived
from jaxbandit.core.ranges import bounded
from jaxbandit.core.records import Spec
from jaxbandit.core.summation import Sum
from jaxbandit.engine import contract
from jaxbandit.typing import State


class Detector(Component, abc.ABC):
    r"""The base of a test for a change in the rewards of one arm. Write `init` and `update`.

    A detector maps its state $s$ and the arm's next reward $r$ to a new state and an alarm:

    $$(s, \text{changed}) \leftarrow \operatorname{update}(s, r, n, t).$$

    Here $n$ is the arm's number of rewards and $t$ is the round, both counted from the arm's last restart. `Restarting`
    keeps a separate state for each arm. A detector sees no side information.

    Attributes:
        rewards: The range of rewards that the detector accepts. By default, any real number.
        other_rewards: The advice in the error message for an environment whose rewards lie outside that range.

    Examples:
        >>> import jaxbandit as jb
        >>> class LosingStreak(jb.learners.Detector):
        ...     def init(self):
        ...         return 0
        ...
        ...     def update(self, losses, reward, count, t):
        ...         losses = (losses + 1) * (reward == 0)
        ...         return losses, losses >= 10
        >>> learner = jb.learners.Restarting(jb.learners.Uniform(), LosingStreak())
        >>> int(jb.rollout(jb.envs.Bernoulli([0.0]), learner, horizon=35).state.restarts)  # the only arm never pays
        3

    References:
        Besson, Kaufmann, Maillard and Seznec (2022), [Efficient change-point detection for tackling
        piecewise-stationary bandits](https://jmlr.org/papers/v23/20-1384.html).
    """

    rewards: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    other_rewards: ClassVar[str] = "Rescale the rewards, or use a detector that accepts any real reward, such as CUSUM."

    @abc.abstractmethod
    def init(self) -> State:
        """The state of one arm before its first reward, and after each restart. It can be any pytree of arrays."""

    @abc.abstractmethod
    def update(self, state: State, reward: Array, count: Array, t: Array) -> tuple[State, Array]:
        """Process one reward of the arm.

        Args:
            state: The arm's state before this reward.
            reward: The new reward.
            count: The arm's number of rewards since its last restart, including this one.
            t: The round, counted from 1 after the arm's last restart.

        Returns:
            The new state, and whether the arm has changed.
        """

    def prepare(self, spec: Spec, horizon: int) -> "Detector":
        """Check the problem, and fill in any settings that depend on it. It is called once, before the first round."""
        return self

    def update_arm(self, states: State, arm: Array, reward: Array, count: Array, t: Array) -> tuple[State, Array]:
        """Apply `update` to one `arm` of `states`, whose arrays have one row per arm. A `count` of 1 resets that row.

        This method copies the arm's row. Override it only to update a large state in place. If `arm` is past the last
        arm, the states must not change, as with `.at[arm].set`.
        """
        first = contract.as_state(self.init())
        own = jax.tree.map(lambda new, table: jnp.where(count == 1, new, table[arm]), first, states)
        answer = self.update(own, reward, count, t)
        if type(answer) is not tuple or len(answer) != 2:
            raise TypeError(
                f"{type(self).__name__}.update must return a pair: the state, and whether the arm has changed. "
                f"It returned {reprlib.repr(answer)}."
            )
        after = contract.checked_state(self, own, answer[0])
        return jax.tree.map(lambda table, row: table.at[arm].set(row), states, after), answer[1]


class Walks(NamedTuple):
    """The `total` of the warm-up rewards, and the cumulative sums that detect a move `up` or `down` from their mean."""

    total: Sum
    up: Array
    down: Array


class CUSUM(Detector):
    r"""Detects a change when an arm's rewards stay above or below their initial mean for long enough.

    Let $u$ be the mean of the arm's first `warmup` rewards. Each later reward $r$ updates two sums, which start at 0:

    $$g^+ \leftarrow \max(0, g^+ + r - u - \epsilon), \qquad g^- \leftarrow \max(0, g^- + u - r - \epsilon).$$

    The detector signals a change when either sum exceeds `threshold`. It accepts any real rewards, and the defaults
    suit rewards in an interval of length 1.

    Args:
        warmup: The number of rewards that estimate $u$, at least 1. These rewards are not tested. `None` means
            $\sqrt{T \ln T / K} / 3$, rounded up, and at most 200. With $K$ arms and a horizon of $T$ rounds, the
            default exploration of `Restarting` gives every arm that many rewards in the first third of the run.
        epsilon: The deviation $\epsilon$ from $u$ that is ignored, at least 0. It should be well below the smallest
            change that you want to detect.
        threshold: The value that a sum must exceed, at least 0. `None` means $\ln T$, which suits one change in a
            horizon of $T$ rounds.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Piecewise([[1.0], [0.0]], changes=[100])  # one arm, which stops paying after round 100
        >>> detector = jb.learners.CUSUM(warmup=50, epsilon=0.1, threshold=4)
        >>> run = jb.rollout(env, jb.learners.Restarting(jb.learners.Uniform(), detector), horizon=200)
        >>> run.state.starts.tolist()  # the round of the restart: each loss adds 0.9, so it takes five
        [105]

    References:
        Liu, Lee and Shroff (2018), [A change-detection based framework for piecewise-stationary multi-armed bandit
        problem](https://arxiv.org/abs/1711.03539).
    """

    warmup: int | None = bounded(default=None, at_least=1)
    epsilon: float = bounded(default=0.1, at_least=0)
    threshold: float | None = bounded(default=None, at_least=0)

    def prepare(self, spec: Spec, horizon: int) -> Detector:
        explored = math.sqrt(horizon * math.log(horizon) / spec.arms)
        warmup = min(max(math.ceil(explored / 3), 1), 200) if self.warmup is None else self.warmup
        return self.replace(warmup=warmup, threshold=math.log(horizon) if self.threshold is None else self.threshold)

    def init(self) -> Walks:
        return Walks(Sum.zeros(), jnp.zeros((), float), jnp.zeros((), float))

    def update(self, state: Walks, reward: Array, count: Array, t: Array) -> tuple[Walks, Array]:
        assert self.warmup is not None and self.threshold is not None
        testing = count > self.warmup
        step = jnp.where(testing, reward - state.total.value / jnp.asarray(self.warmup, float), 0)
        up, down = jnp.maximum(state.up + step - self.epsilon, 0), jnp.maximum(state.down - step - self.epsilon, 0)
        total = jax.tree.map(lambda old, new: jnp.where(testing, old, new), state.total, state.total.add(reward))
        return Walks(total, up, down), jnp.maximum(up, down) > self.threshold


class Halves(NamedTuple):
    """A `ring` buffer of the latest rewards, and the sum of the window's newer half minus that of its older half."""

    ring: Array
    difference: Sum


class TwoWindows(Detector):
    r"""Detects a change when the older and the newer half of an arm's latest rewards differ enough.

    Let $r_1, \dots, r_w$ be the arm's last $w$ rewards. The detector signals a change when

    $$\left| \sum_{i = w/2 + 1}^{w} r_i - \sum_{i = 1}^{w/2} r_i \right| > b.$$

    This is the test of the M-UCB algorithm. It accepts any real rewards, and the default threshold suits rewards in an
    interval of length 1.

    Args:
        window: The number of rewards $w$: an even number from 2 to $2^{24}$. An arm is not tested until it has that
            many rewards.
        threshold: The threshold $b$, at least 0. `None` means $\sqrt{w \ln(2 K T^2) / 2}$, for $K$ arms and a horizon
            of $T$ rounds.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Piecewise([[1.0], [0.0]], changes=[100])  # one arm, which stops paying after round 100
        >>> detector = jb.learners.TwoWindows(window=20, threshold=7.5)
        >>> run = jb.rollout(env, jb.learners.Restarting(jb.learners.Uniform(), detector), horizon=200)
        >>> run.state.starts.tolist()  # the round of the restart: after eight losses, the sums are 10 and 2
        [108]

    References:
        Cao, Wen, Kveton and Xie (2019), [Nearly optimal adaptive procedure with change detection for
        piecewise-stationary bandit](https://proceedings.mlr.press/v89/cao19a.html).
    """

    window: int = bounded(default=200, at_least=2, at_most=2**24)
    threshold: float | None = bounded(default=None, at_least=0)
    room: Room = derived()

    def __post_init__(self) -> None:
        if not checks.is_traced(self.window) and self.window % 2:
            raise ValueError(f"window must be even, so that it has two equal halves, got {self.window}")
        self.set_fields(room=Room.at_least(self.window + 1))

    def prepare(self, spec: Spec, horizon: int) -> Detector:
        window = jnp.asarray(self.window, float) if checks.is_traced(self.window) else self.window
        tuned = (window * math.log(2 * spec.arms * horizon**2) / 2) ** 0.5
        return self.replace(threshold=tuned) if self.threshold is None else self

    def init(self) -> Halves:
        return Halves(jnp.zeros(self.room.size, float), Sum.zeros())

    def update(self, state: Halves, reward: Array, count: Array, t: Array) -> tuple[Halves, Array]:
        states, changed = self.update_arm(jax.tree.map(lambda x: x[None], state), jnp.int32(0), reward, count, t)
        return jax.tree.map(lambda x: x[0], states), changed

    def update_arm(self, states: Halves, arm: Array, reward: Array, count: Array, t: Array) -> tuple[Halves, Array]:
        assert self.threshold is not None
        # A spare slot lets us write before we read. In the other order, XLA would copy the whole buffer.
        slots = self.window + 1
        ring = states.ring.at[arm, count % slots].set(reward)

        def earlier(lag: int) -> Array:
            return jnp.where(count > lag, ring[arm, (count - lag) % slots], 0)

        own = Sum(*(jnp.where(count == 1, 0, part[arm]) for part in states.difference))
        middle = earlier(self.window // 2)
        own = own.add(reward - middle).add(earlier(self.window) - middle)
        difference = Sum(*(part.at[arm].set(new) for part, new in zip(states.difference, own, strict=True)))
        return Halves(ring, difference), (count >= self.window) & (jnp.abs(own.value) > self.threshold)
