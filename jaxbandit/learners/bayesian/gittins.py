"""Gittins indices of Bernoulli arms."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.ndimage import map_coordinates

from jaxbandit import Learner, Observation, Spec, bounded, checks, derived
from jaxbandit.learners import ArmStats, ScoreLearner
from jaxbandit.learners.bayesian._posterior import BetaPosterior, PerArm, check_arms

_GRID_SIZE = 512  # how many retirement rewards are tried
_MAX_ENTRIES = 2**22  # in all the tables of one learner


def _variance(a: Array, b: Array) -> Array:
    return a / (a + b) * b / (a + b) / (a + b + 1)


@functools.partial(jax.jit, static_argnums=3)
def _bonuses(discount: Array, alpha: Array, beta: Array, size: int) -> Array:
    """(index - mean) / variance for each number of pulls and of wins below `size`, by backward induction.

    Each retirement reward gives a best rule for when to stop pulling. The index is the largest reward per discounted
    pull among such rules. That is accurate even if the retirement rewards are further apart than the bonus.
    """
    # They span the posterior means in the table, and are closer together near both ends.
    shares = jnp.sin(jnp.linspace(0, math.pi / 2, _GRID_SIZE, dtype=float)) ** 2
    retirement = ((alpha + size * shares) / (alpha + beta + size))[None, :]

    def posterior(pulls: Array, columns: int) -> BetaPosterior:
        wins = jnp.minimum(jnp.arange(columns, dtype=float), pulls)[:, None]
        return BetaPosterior(alpha + wins, beta + (pulls - wins))

    def unless_retired(gain: Array, time: Array) -> tuple[Array, Array]:
        return jnp.maximum(gain, 0), jnp.where(gain > 0, time, 0)

    def pull(later: tuple[Array, Array], pulls: Array) -> tuple[Array, Array]:
        """The gain over retiring and the discounted number of pulls, by the number of wins and the retirement reward.

        `later` holds the same values one pull later.
        """
        p = posterior(pulls, len(later[0])).mean
        gain, time = (discount * (x + p * (jnp.concatenate([x[1:], x[-1:]]) - x)) for x in later)
        return p - retirement + gain, 1 + time

    def row(later: tuple[Array, Array], pulls: Array) -> tuple[tuple[Array, Array], Array]:
        (gain, time), arm = pull(later, pulls), posterior(pulls, size + 1)
        bonus = ((retirement - arm.mean + gain / time) / _variance(*arm)).max(axis=1)
        wins = jnp.minimum(jnp.arange(size, dtype=float), pulls).astype(jnp.int32)
        return unless_retired(gain, time), bonus[wins]

    pulls = jnp.arange(2 * size + 1, dtype=float)
    # The induction starts at twice the table's size, where the arm is either kept or dropped for ever.
    last = unless_retired((posterior(pulls[-1], len(pulls)).mean - retirement) / (1 - discount), 1 / (1 - discount))
    later, _ = lax.scan(lambda later, n: (unless_retired(*pull(later, n)), None), last, pulls[size:-1], reverse=True)
    return lax.scan(row, (later[0][: size + 1], later[1][: size + 1]), pulls[:size], reverse=True)[1]


class Gittins(ScoreLearner):
    r"""Plays the Bernoulli arm with the largest Gittins index, which maximises the expected discounted reward.

    Suppose that you may pull one arm, or retire and receive $\lambda$ in every round. If the arm's posterior is
    $\operatorname{Beta}(a, b)$, with mean $p = a / (a + b)$, this choice is worth

    $$V(a, b) = \max\left(\frac{\lambda}{1 - \gamma}, p + \gamma p V(a + 1, b) + \gamma (1 - p) V(a, b + 1)\right),$$

    where $\gamma$ is the discount. The arm's index is the $\lambda$ at which the two options are worth the same. A
    table of indices is computed when the learner is built. It is interpolated for rewards between 0 and 1.

    The learner can settle on a worse arm for ever, so its undiscounted regret grows linearly.

    It accepts rewards in $[0, 1]$, and reads no side information.

    Args:
        discount: The discount $\gamma$ per round, from 0 to `1 - 2 / size`.
        alpha: The first parameter of the Beta prior, at least 0.01. Give one number, or one per arm.
        beta: The second parameter of the Beta prior, at least 0.01. Give one number, or one per arm.
        size: The table covers arms with fewer pulls than this, a whole number from 8 to 2,048. Beyond the table, the
            index minus the mean shrinks in proportion to the posterior's variance. With one prior per arm,
            `arms * size**2` must be at most `2048**2`.

    Examples:
        >>> import jaxbandit as jb
        >>> arms = jb.learners.ArmStats.empty(3).add(1, 1.0).add(2, 0.0)  # no pulls, one success, one failure
        >>> indices = jb.learners.Gittins(discount=0.9, size=64).scores(arms, jb.Observation(t=3))
        >>> [round(index, 2) for index in indices.tolist()]  # the posterior means are 1/2, 2/3 and 1/3
        [0.7, 0.8, 0.5]

    References:
        Gittins (1979),
        [Bandit processes and dynamic allocation indices](https://doi.org/10.1111/j.2517-6161.1979.tb01068.x).
    """

    rewards = (0.0, 1.0)

    discount: float = 0.99
    alpha: PerArm = bounded(default=1.0, at_least=0.01)
    beta: PerArm = bounded(default=1.0, at_least=0.01)
    size: int = bounded(default=256, at_least=8, at_most=math.isqrt(_MAX_ENTRIES), static=True)
    table: Array | np.ndarray = derived()

    def __post_init__(self) -> None:
        size = self.size
        discount = checks.number(f"discount, with size={size},", self.discount, 0, 1 - 2 / size)
        alpha, beta = checks.per_arm("alpha", self.alpha), checks.per_arm("beta", self.beta)
        if np.ndim(alpha) and np.ndim(beta) and np.shape(alpha) != np.shape(beta):
            raise ValueError(f"alpha and beta must have the same length, got {np.size(alpha)} and {np.size(beta)}")
        priors = jnp.broadcast_arrays(*(jnp.atleast_1d(jnp.asarray(x, float)) for x in (alpha, beta)))
        if (count := len(priors[0])) * size**2 > _MAX_ENTRIES:
            raise ValueError(
                f"size must be at most {math.isqrt(_MAX_ENTRIES // count)} for {count} priors, got {size}. "
                "Use a smaller size, or the same alpha and beta for all arms."
            )
        table = jnp.stack([_bonuses(jnp.asarray(discount, float), a, b, size) for a, b in zip(*priors, strict=True)])
        self.set_fields(table=table if checks.is_traced(table) else np.asarray(table, float))

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        check_arms(self, spec, "alpha", "beta")
        return self

    def scores(self, state: ArmStats, obs: Observation) -> Array:
        arm, alpha, beta = BetaPosterior.of(state, self.alpha, self.beta), self.alpha, self.beta
        # Beyond the table, use the entry of its last row that has the same posterior mean.
        pulls = jnp.minimum(state.pulls.astype(float), self.size - 1)
        wins = jnp.clip(arm.mean * (pulls + jnp.asarray(alpha) + jnp.asarray(beta)) - jnp.asarray(alpha), 0, pulls)
        table = jnp.asarray(self.table, float)
        row = pulls + self.size * (jnp.arange(len(pulls), dtype=float) % len(table))
        bonus = map_coordinates(table.reshape(-1, self.size), [row, wins], order=1, mode="nearest")
        return arm.mean + bonus * _variance(*arm)
