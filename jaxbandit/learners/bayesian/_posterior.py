"""What the Bayesian learners share: a prior for each arm, and the posterior of the arms' means."""

import math
from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtr, ndtri
from numpy.typing import ArrayLike

from jaxbandit import Learner, Spec, bounded, checks
from jaxbandit.learners import ArmStats
from jaxbandit.learners.bayesian import _logit_beta as logit_beta
from jaxbandit.numerics import divisor

PerArm: TypeAlias = float | ArrayLike
"""One number for all arms, or one per arm."""

FLAT_PRIOR = "under a flat prior; give prior_std too"


def check_arms(learner: Learner, spec: Spec, *names: str) -> None:
    """Check that each named setting is one number, or has one number per arm."""
    for name in names:
        if (value := getattr(learner, name)) is not None:
            checks.per_arm(name, value, arms=spec.arms)


def check_unused(name: str, value: PerArm | None, default: float | None, reason: str) -> None:
    """Refuse a setting that would be ignored."""
    if not checks.is_traced(value) and np.any(np.asarray(value) != default):
        shown = f"{value:g}" if isinstance(value, float) else np.asarray(value).tolist()
        raise ValueError(f"{name}={shown} has no effect {reason}")


class Tallies(NamedTuple):
    """Each arm's numbers of successes and failures, which is the state of `BetaThompson`.

    `SlidingWindow` and `Discounted` accept any learner with this state.

    Attributes:
        wins: The number of successes of each arm, of shape `(arms,)`.
        losses: The number of failures of each arm.
    """

    wins: Array
    losses: Array


class BetaPosterior(NamedTuple):
    """A Beta(a, b) posterior for each arm's mean. The mode, width, density and quantiles refer to the mean's logit."""

    a: Array
    b: Array

    @classmethod
    def of(cls, arms: ArmStats, alpha: PerArm, beta: PerArm) -> "BetaPosterior":
        """The posterior after the rewards in `arms`. A reward r counts as r successes and 1 - r failures."""
        wins = jnp.maximum(arms.total.value, 0)  # a compensated total can round to outside [0, pulls]
        return cls(jnp.asarray(alpha) + wins, jnp.asarray(beta) + jnp.maximum(arms.pulls.astype(float) - wins, 0))

    @property
    def unknown(self) -> Array:
        """Which arms have neither a prior nor a reward."""
        return jnp.zeros(self.a.shape, bool)

    @property
    def weight(self) -> Array:
        """The factor w for which the slope of the log density is w (`mean` - x), where the arm's mean is x."""
        return self.a + self.b

    @property
    def mean(self) -> Array:
        return self.a / self.weight

    @property
    def mode(self) -> Array:
        return jnp.log(self.a / self.b)

    @property
    def width(self) -> Array:
        """An approximation of the standard deviation."""
        return jnp.sqrt(1 / self.a + 1 / self.b)

    @property
    def log_peak(self) -> Array:
        """The log density at the mode."""
        return logit_beta.log_peak(self.a, self.b)

    def log_density(self, offset: Array) -> tuple[Array, Array]:
        """The log density at `mode + offset` minus `log_peak`, and its slope."""
        return logit_beta.log_density(self.a, self.b, offset)

    def upper(self, tail: Array) -> Array:
        """The quantile of order 1 - `tail`."""
        return logit_beta.upper_logit(self.a, self.b, tail)

    def expected_crossing(self, level: Array) -> Array:
        """The expected distance by which `mean` crosses `level` after one more reward."""
        up, down = (self.a + 1) / (self.weight + 1), self.a / (self.weight + 1)
        return (
            jnp.maximum(jnp.where(self.mean <= level, self.a * (up - level), self.b * (level - down)), 0) / self.weight
        )


class GaussianPosterior(NamedTuple):
    """A N(mean, std^2 / pulls) posterior for each arm's mean. It has the same methods as `BetaPosterior`."""

    mean: Array
    pulls: Array  # including the pulls that the prior is worth
    std: Array

    @classmethod
    def of(cls, arms: ArmStats, std: PerArm, prior_mean: PerArm, prior_std: PerArm | None) -> "GaussianPosterior":
        """The posterior after the rewards in `arms`. A prior counts as (std / prior_std)^2 rewards of `prior_mean`."""
        prior_pulls = 0.0 if prior_std is None else (jnp.asarray(std) / jnp.asarray(prior_std)) ** 2
        pulls = arms.pulls.astype(float) + prior_pulls
        return cls((arms.total.value + prior_pulls * jnp.asarray(prior_mean)) / divisor(pulls), pulls, jnp.asarray(std))

    @property
    def unknown(self) -> Array:
        return self.pulls == 0

    @property
    def weight(self) -> Array:
        return divisor(self.pulls) / self.std**2

    @property
    def mode(self) -> Array:
        return self.mean

    @property
    def width(self) -> Array:
        return self.std / jnp.sqrt(divisor(self.pulls))

    @property
    def log_peak(self) -> Array:
        return -jnp.log(math.sqrt(2 * math.pi) * self.width)

    def log_density(self, offset: Array) -> tuple[Array, Array]:
        return -self.weight * offset**2 / 2, -self.weight * offset

    def upper(self, tail: Array) -> Array:
        return self.mean - self.width * ndtri(tail)

    def expected_crossing(self, level: Array) -> Array:
        move = self.width / jnp.sqrt(self.pulls + 1)  # the standard deviation of the next mean
        z = -jnp.abs(self.mean - level) / move
        return move * jnp.maximum(z * ndtr(z) + jnp.exp(-(z**2) / 2) / math.sqrt(2 * math.pi), 0)


Posterior: TypeAlias = BetaPosterior | GaussianPosterior


class Bayesian(Learner):
    """The base of learners with a prior and a state of `ArmStats`. The prior is Beta, or Gaussian if `std` is given."""

    alpha: PerArm = bounded(default=1.0, at_least=0.01, kw_only=True)  # the accuracy is tested down to this
    beta: PerArm = bounded(default=1.0, at_least=0.01, kw_only=True)
    std: PerArm | None = bounded(default=None, above=0, kw_only=True)
    prior_mean: PerArm = bounded(default=0.0, kw_only=True)
    prior_std: PerArm | None = bounded(default=None, above=0, kw_only=True)

    other_rewards = "For Gaussian arms, give their standard deviation as std=."

    @property
    def rewards(self) -> tuple[float, float]:  # type: ignore[override]
        return (0.0, 1.0) if self.std is None else (-math.inf, math.inf)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        check_arms(self, spec, "alpha", "beta", "std", "prior_mean", "prior_std")
        if self.std is None:
            for name, default in ("prior_mean", 0), ("prior_std", None):
                check_unused(name, getattr(self, name), default, "on a Beta prior; give std too, or use alpha and beta")
        else:
            for name in "alpha", "beta":
                check_unused(name, getattr(self, name), 1, "on Gaussian arms; use prior_mean and prior_std instead")
            if self.prior_std is None:
                check_unused("prior_mean", self.prior_mean, 0, FLAT_PRIOR)
        return self

    def _posterior(self, arms: ArmStats) -> Posterior:
        if self.std is None:
            return BetaPosterior.of(arms, self.alpha, self.beta)
        return GaussianPosterior.of(arms, self.std, self.prior_mean, self.prior_std)
