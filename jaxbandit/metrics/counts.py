"""Metrics that count pulls, switches and rewards."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.summation import Sum
from jaxbandit.protocols import Metric, Named, Snapshot, Spec, Step
from jaxbandit.sampling.arms import is_arm
from jaxbandit.typing import Key


class Pulls(Metric):
    r"""The number of times that each arm has been played. Its name is `"pulls"`.

    If $A_s$ is the arm played in round $s$, the value for arm $a$ after round $t$ is

    $$\sum_{s=1}^{t} \mathbb{1}[A_s = a].$$

    The result has the dimension `arm`. If an action is an array of arms, each entry counts, whether or not it was seen.
    """

    needs_same = ("rounds",)

    def init(self, spec: Spec, key: Key) -> Array:
        return jnp.zeros(spec.arms, jnp.int32)

    def update(self, state: Array, step: Step) -> Array:
        return state + step.spec.interaction.played(step.action, len(state)).astype(state.dtype)

    def value(self, state: Array, run: Snapshot) -> Named:
        return Named(state, "arm")


class Switches(Metric):
    r"""The number of rounds whose action differs from that of the previous round. Its name is `"switches"`.

    If $A_s$ is the action in round $s$, the value after round $t$ is

    $$\sum_{s=2}^{t} \mathbb{1}[A_s \ne A_{s-1}].$$

    Playing the same arms in a different order is a switch only if the `jb.Interaction` is `ordered`. Lower
    values are better.
    """

    better = "lower"
    needs_same = ("rounds",)

    def init(self, spec: Spec, key: Key) -> tuple[Array, Array]:
        return jnp.int32(0), jnp.zeros(spec.interaction.shape if spec.interaction.ordered else spec.arms, jnp.int32)

    def update(self, state: tuple[Array, Array], step: Step) -> tuple[Array, Array]:
        (count, last), rules = state, step.spec.interaction
        now = step.action if rules.ordered else rules.played(step.action, len(last)).astype(last.dtype)
        return count + ((step.obs.t > 1) & (now != last).any()).astype(jnp.int32), now

    def value(self, state: tuple[Array, Array], run: Snapshot) -> Array:
        return state[0]


class ArmReward(Metric):
    r"""The total reward that each arm has paid. Its name is `"arm_reward"`.

    If round $s$ plays the arm $A_s$ and pays $r_s$, the value for arm $a$ after round $t$ is

    $$\sum_{s=1}^{t} r_s \mathbb{1}[A_s = a].$$

    The result has the dimension `arm`. Divide it by `"pulls"` to get the mean reward per pull. If an action is an array
    of arms, the interaction must have `observations`, and only the rewards that were seen are added.
    """

    needs_same = ("rounds",)

    def init(self, spec: Spec, key: Key) -> Sum:
        if spec.interaction.shape and not spec.interaction.overrides("observations"):
            raise ValueError(
                f"the metric arm_reward needs the reward of each arm, but {spec.interaction!r} pays one reward for "
                "several arms. Give it the method `observations`, or write a metric of your own."
            )
        return Sum.zeros(spec.arms)

    def update(self, state: Sum, step: Step) -> Sum:
        arms = len(state.value)
        if not jnp.ndim(step.action):
            return state.add(jnp.where(is_arm(step.action, arms), step.reward, 0))
        paid = jnp.where(is_arm(step.arms[:, None], arms), step.rewards[:, None], 0).sum(axis=0)
        return state.add(jnp.where(step.spec.interaction.played(step.action, arms) > 0, paid, 0))

    def value(self, state: Sum, run: Snapshot) -> Named:
        return Named(state.value, "arm")
