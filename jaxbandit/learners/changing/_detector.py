"""The base of the tests for a change, which `jaxbandit.learners` exports."""

import abc
import math
import reprlib
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import Component, Spec
from jaxbandit.engine import contract
from jaxbandit.typing import State


class Detector(Component, abc.ABC):
    """The base of a test for a change in the rewards of one arm. Write `init` and `update`.

    `Restarting` keeps a separate state for each arm, and calls `update` with each reward of that arm. A detector sees
    no side information.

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
