"""Metrics that count pulls, switches and rewards."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.protocols import Metric
from jaxbandit.core.records import Named, Snapshot, Spec, Step
from jaxbandit.core.summation import Sum
from jaxbandit.sampling.arms import is_arm
from jaxbandit.sampling.several import in_slate
from jaxbandit.typing import Key


def with_pulls(pulls: Array, action: Array) -> Array:
    """Add 1 to `pulls` for the arm that was played, or for each arm of a slate."""
    return pulls + in_slate(action, len(pulls)).astype(pulls.dtype) if jnp.ndim(action) else pulls.at[action].add(1)


class Pulls(Metric):
    r"""The number of times that each arm has been played. Its name is `"pulls"`.

    If $A_s$ is the arm played in round $s$, the value for arm $a$ after round $t$ is

    $$\sum_{s=1}^{t} \mathbb{1}[A_s = a].$$

    The result has the dimension `arm`. Every arm of a slate counts, whether or not its reward was seen.
    """

    needs_same = ("rounds",)

    def init(self, spec: Spec, key: Key) -> Array:
        return jnp.zeros(spec.arms, jnp.int32)

    def update(self, state: Array, step: Step) -> Array:
        return with_pulls(state, step.action)

    def value(self, state: Array, run: Snapshot) -> Named:
        return Named(state, "arm")


class Switches(Metric):
    r"""The number of rounds whose action differs from that of the previous round. Its name is `"switches"`.

    If $A_s$ is the action in round $s$, the value after round $t$ is

    $$\sum_{s=2}^{t} \mathbb{1}[A_s \ne A_{s-1}].$$

    With slates, playing the same arms in a different order is a switch only if the `jb.Slate` is `ordered`. Lower
    values are better.
    """

    better = "lower"
    needs_same = ("rounds",)

    def init(self, spec: Spec, key: Key) -> tuple[Array, Array]:
        if spec.slate is None:
            return jnp.int32(0), jnp.int32(0)
        return jnp.int32(0), jnp.zeros(spec.slate.size, jnp.int32) if spec.slate.ordered else jnp.zeros(spec.arms, bool)

    def update(self, state: tuple[Array, Array], step: Step) -> tuple[Array, Array]:
        count, last = state
        now = in_slate(step.action, len(last)) if last.dtype == bool else step.action
        return count + ((step.obs.t > 1) & ((now != last).any() if last.ndim else now != last)).astype(jnp.int32), now

    def value(self, state: tuple[Array, Array], run: Snapshot) -> Array:
        return state[0]


class ArmReward(Metric):
    r"""The total reward that each arm has paid. Its name is `"arm_reward"`.

    If round $s$ plays the arm $A_s$ and pays $r_s$, the value for arm $a$ after round $t$ is

    $$\sum_{s=1}^{t} r_s \mathbb{1}[A_s = a].$$

    The result has the dimension `arm`. Divide it by `"pulls"` to get the mean reward per pull. In a slate, only the
    rewards that were seen are added.
    """

    needs_same = ("rounds",)

    def init(self, spec: Spec, key: Key) -> Sum:
        return Sum.zeros(spec.arms)

    def update(self, state: Sum, step: Step) -> Sum:
        arms = len(state.value)
        if step.rewards is None:
            return state.add(jnp.where(is_arm(step.action, arms), step.reward, 0))
        return state.add(jnp.where(is_arm(step.action[:, None], arms), step.rewards[:, None], 0).sum(axis=0))

    def value(self, state: Sum, run: Snapshot) -> Named:
        return Named(state.value, "arm")
