"""Feedback that arrives after a random delay."""

import dataclasses
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.arithmetic import divisor
from jaxbandit.core.component import Room, derived
from jaxbandit.envs.wrappers import Wrapper, built_in
from jaxbandit.protocols import Environment, Feedback, Spec
from jaxbandit.typing import ArrayLike, Key

_MAX_DELAY = 2**30
_MAX_DELAY_PER_MEAN = 23  # a geometric delay drawn from 32 bits is below 32 ln 2 = 22.2 times (mean + 1/2)


def _geometric(key: Key, mean: Array) -> Array:
    u = (jax.random.bits(key, dtype=jnp.uint32).astype(float) + 1) * 2.0**-32
    delay = jnp.where(mean == 0, 0, -jnp.log(u) / jnp.log1p(1 / divisor(mean)))
    return jnp.where(mean >= 0, jnp.minimum(delay, _MAX_DELAY), -1).astype(jnp.int32)


@built_in
class RandomDelay(Wrapper):
    r"""Delays the feedback of each round by a random number of rounds.

    Round $t$ draws a delay $D_t$, and the learner can first use its feedback in round $t + D_t + 1$. By default, the
    delay is geometric with the mean $m$:

    $$\mathbb{P}(D_t = d) = \frac{1}{1 + m} \left( \frac{m}{1 + m} \right)^d, \qquad d = 0, 1, 2, \ldots$$

    Feedback can therefore arrive out of order. None is lost. If the feedback of several rounds arrives together, the
    learner gets the oldest first.

    The work per round does not grow with the delays, except under `jax.grad`. The memory does grow, because the queue
    has space for the longest possible delay, or for the horizon if that is shorter. By default, the longest possible
    delay is about 23 times the mean. A sweep over `mean` or `longest` needs only one compilation.

    Args:
        env: The environment to wrap. It must not delay feedback itself, so put any `Delayed` or `Batched` outside.
        mean: The mean delay $m$, at least 0. Give one number, or one per arm. If an action has several arms, it must be
            one number, because their feedback arrives together.
        distribution: A function `(key, mean)` that draws a whole number, such as `jax.random.poisson`. If you give
            it, you must give `longest` too.
        longest: The longest delay. A longer one is shortened to this. By default, there is no limit.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.RandomDelay(jb.envs.Bernoulli([0.2, 0.8]), mean=50)
        >>> run = jb.rollout(env, jb.learners.UCB1(), horizon=500)
        >>> 20 < 500 - int(run.state.pulls.sum()) < 80  # about 50 rewards have not arrived
        True

    References:
        Joulani, György and Szepesvári (2013),
        [Online learning under delayed feedback](https://proceedings.mlr.press/v28/joulani13.html).
    """

    mean: ArrayLike
    distribution: Callable[[Key, Array], Array] | None = dataclasses.field(default=None, kw_only=True)
    longest: int | None = dataclasses.field(default=None, kw_only=True)
    room: Room = derived()

    def __post_init__(self) -> None:
        super().__post_init__()
        spec = self.env.spec
        if spec.backlog or spec.out_of_order:
            raise ValueError(
                f"env must not delay its feedback, got {self.env!r}. Use one RandomDelay, inside any other "
                "delay, as in Batched(RandomDelay(env, mean), size)."
            )
        mean = checks.per_arm("mean", self.mean, 0, arms=spec.arms)
        longest = None if self.longest is None else checks.integer("longest", self.longest, 0, _MAX_DELAY)
        if self.distribution is not None:
            checks.function("distribution", self.distribution, "jax.random.poisson")
            if longest is None:
                raise ValueError("longest must be given with a distribution, since it sets the queue's size, got None")
        needed = _MAX_DELAY if longest is None else longest
        if self.distribution is None and not checks.is_traced(mean, needed):
            needed = min(needed, math.ceil(_MAX_DELAY_PER_MEAN * (np.max(mean) + 0.5)))
        room = Room.at_least(needed if checks.is_traced(needed) else max(needed, 1))
        self.set_fields(mean=mean, longest=longest, room=room)

    @property
    def spec(self) -> Spec:
        return dataclasses.replace(self.env.spec, backlog=self.room.size, out_of_order=True)

    def prepare(self, horizon: int) -> Environment:
        prepared = self.replace(env=self.env.prepare(horizon))
        if not 0 < self.room.size <= horizon:  # a delay beyond the horizon gives the same run
            prepared.set_fields(room=Room.at_least(horizon))
        return prepared

    def feedback_delay(self, feedback: Feedback, key: Key) -> Array:
        mean = jnp.asarray(self.mean, float)
        if mean.ndim and jnp.ndim(feedback.action):
            raise ValueError(
                f"mean must be one number, since the feedback of several arms arrives together, got {len(mean)} numbers"
            )
        delay = jnp.asarray((self.distribution or _geometric)(key, mean[feedback.action] if mean.ndim else mean))
        if delay.shape or not jnp.issubdtype(delay.dtype, jnp.integer):
            raise TypeError(
                f"distribution must return one whole number, got {delay.dtype}{list(delay.shape)}; use .astype(int)"
            )
        delay = jnp.minimum(delay.astype(int), self.room.size).astype(jnp.int32)
        return delay if self.longest is None else jnp.minimum(delay, self.longest)
