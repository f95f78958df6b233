"""The rules for playing several arms in one round."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.component import Component, static
from jaxbandit.typing import Key


class Slate(Component):
    r"""The rules for playing several different arms per round. Declare them as in `Spec(arms, slate=Slate(3))`.

    This class pays and reveals every position. The expected reward of the arms $A_1, \ldots, A_m$ is therefore

    $$\mu_{A_1} + \cdots + \mu_{A_m},$$

    where $\mu_a$ is the mean of arm $a$. For other rules, such as a click model, write a subclass.

    Each method takes an array with one entry per position. If too few arms were available to fill a position, its entry
    is 0. A slate is part of the spec, so each value of its settings is compiled separately.

    Args:
        size: The number of positions $m$, from 1 to the number of arms.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxbandit as jb
        >>> class Discounted(jb.Slate):
        ...     def pay(self, rewards, key):
        ...         return rewards * 0.5 ** jnp.arange(self.size)
        ...
        ...     def value(self, means):
        ...         return (means * 0.5 ** jnp.arange(self.size)).sum()
        >>> best = jnp.array([1.0, 0.5])
        >>> round(float(Discounted(2).regret(best, best[::-1])), 3)  # the best arms in the wrong order
        0.25

    References:
        Lattimore and Szepesvári (2020),
        [Bandit Algorithms](https://doi.org/10.1017/9781108571401), chapters 30 and 32.
    """

    size: int = static()

    def __post_init__(self) -> None:
        self.set_fields(size=checks.size("size", self.size))

    @property
    def ordered(self) -> bool:
        """Whether the same arms in another order count as another action. By default, true for every subclass."""
        return type(self) is not Slate

    def pay(self, rewards: Array, key: Key) -> Array:
        """Give the reward of each position, from the `rewards` of its arm. Use `key` for random position effects."""
        return rewards

    def seen(self, paid: Array) -> Array:
        """Say which positions the learner sees, given what each has `paid`. The round's reward is the sum of those."""
        return jnp.ones(self.size, bool)

    def value(self, means: Array) -> Array:
        """Give the expected reward of a round that plays arms with these `means`."""
        return means.sum()

    def regret(self, best: Array, means: Array) -> Array:
        """Give the regret of a round. Override it if the best slate is not the top arms in decreasing order.

        Args:
            best: The largest means among the available arms, in decreasing order.
            means: The means of the arms played.
        """
        if type(self).value is Slate.value:
            return (best - means).sum()  # the two sums could be far larger than their difference
        return self.value(best) - self.value(means)
