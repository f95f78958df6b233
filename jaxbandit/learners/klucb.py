"""KL-UCB."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.arithmetic import divisor, xlogy
from jaxbandit.core.fusion import jitted
from jaxbandit.learners.bases import ArmStats, IndexLearner

_NEWTON_STEPS = {4: 4, 8: 5}  # by the bytes of a float: enough for its precision everywhere, as the tests check


@jitted
def kl_upper_bound(p: Array, budget: Array) -> Array:
    """The largest q with kl(p, q) <= `budget`.

    Newton's method in y = ln((1 - p) / (1 - q)), where kl is convex and has no pole, descending from an upper bound.
    """
    rest, mean = jnp.maximum(1 - p, 1e-30), jnp.maximum(p, 1e-30)  # the formulas have limits at 0 and 1
    # kl >= (q - p)^2 / (2 v), for v the least of 1/4, q and 1 - p.
    gap = jnp.minimum(jnp.sqrt(2 * budget * jnp.minimum(rest, 0.25)), budget + jnp.sqrt(budget * (budget + 2 * p)))
    y = jnp.minimum(-jnp.log1p(-jnp.minimum(gap / rest, 1)), (budget - xlogy(p, p)) / rest)
    for _ in range(_NEWTON_STEPS[max(y.dtype.itemsize, 4)]):
        gap = -rest * jnp.expm1(-y)
        excess = rest * y - p * jnp.log1p(gap / mean) - budget
        y -= jnp.where(gap > 0, excess * (p + gap) / divisor(gap), 0)
    return p - rest * jnp.expm1(-y)


class KLUCB(IndexLearner):
    """Plays the arm with the largest q such that pulls kl(mean, q) <= ln t + c ln ln t.

    Garivier and Cappe (2011), "The KL-UCB algorithm for bounded stochastic bandits and beyond". Their proof
    takes `c = 3`, and they recommend 0. The second term counts from round 3, where it turns positive.
    """

    rewards = (0.0, 1.0)

    c: float = 0.0

    def __post_init__(self) -> None:
        checks.number("c", self.c, 0)

    def index(self, arms: ArmStats, t: Array) -> Array:
        budget = jnp.log(t) + self.c * jnp.log(jnp.maximum(jnp.log(t), 1))
        return kl_upper_bound(jnp.minimum(arms.mean, 1), budget / divisor(arms.pulls))  # 1s may average above 1
