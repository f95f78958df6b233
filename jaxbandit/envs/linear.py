"""Environments whose means are a function of random features and fixed weights."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtr

from jaxbandit.core import checks
from jaxbandit.core.component import static
from jaxbandit.envs import priors, rounding
from jaxbandit.envs.priors import Prior
from jaxbandit.protocols import Environment, Round, Spec
from jaxbandit.typing import ArrayLike, Key


class _Features(Environment):
    """Normally distributed features, with one weight vector per arm or one for all arms."""

    arms: int = static()
    features: int = static()
    per_arm: bool = static(default=False, kw_only=True)
    weights: ArrayLike | Prior | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self.set_fields(arms=checks.size("arms", self.arms), features=checks.size("features", self.features))
        axes = ("features",) if checks.flag("per_arm", self.per_arm) else ("arms", "features")
        if self.weights is not None:
            weights = priors.checked("weights", self.weights, axes)
            if weights.shape != self._shape:
                raise ValueError(f"weights must have shape {self._shape}, got shape {weights.shape}")
            if not self.per_arm and not isinstance(weights, Prior):
                rounding.check_gaps("weights", weights.T)
            self.set_fields(weights=weights)

    @property
    def _shape(self) -> tuple[int, ...]:
        return (self.features,) if self.per_arm else (self.arms, self.features)

    def init(self, key: Key) -> Array | None:
        return priors.drawn(priors.Normal(self._shape) if self.weights is None else self.weights, key)

    def draw(self, t: Array, key: Key) -> tuple[Array, Array]:
        shape = (self.arms, self.features) if self.per_arm else (self.features,)
        normals = jax.random.normal(key, (math.prod(shape) + 1,), float)
        return normals[1:].reshape(shape) / math.sqrt(self.features), normals[0]

    def _products(self, state: Array | None, x: Array) -> Array:
        return (jnp.atleast_2d(priors.current(self.weights, state)) * jnp.atleast_2d(x)).sum(axis=-1)


class Linear(_Features):
    r"""A contextual bandit whose mean rewards are linear in random features.

    Each round $t$ draws features $x_t \sim \mathcal{N}(0, I / d)$, and the learner sees them as `obs.features`. Arm
    $a$ has the weights $\theta_a$, and pays

    $$X_{t,a} = \theta_a^\top x_t + \varepsilon_t, \qquad \varepsilon_t \sim \mathcal{N}(0, \sigma^2).$$

    With `per_arm=True`, each round draws features $x_{t,a}$ for every arm, and the mean is $\theta^\top x_{t,a}$.

    Args:
        arms: The number of arms.
        features: The length $d$ of a feature vector.
        noise: The standard deviation $\sigma$ of the noise, at least 0.
        per_arm: Whether each arm has its own feature vector, and all arms share one weight vector.
        weights: An array or a prior of shape `(arms, features)`, or `(features,)` if `per_arm` is true. By default,
            each seed draws every weight from the standard normal distribution.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Linear(arms=2, features=2, weights=[[1, 0], [0, 1]])
        >>> run = jb.rollout(env, jb.learners.Uniform(), horizon=10)
        >>> bool(abs(run.means - run.features).max() < 1e-6)  # the mean of arm a is feature a
        True

    References:
        Li, Chu, Langford and Schapire (2010), [A contextual-bandit approach to personalized news article
        recommendation](https://arxiv.org/abs/1003.0146).
    """

    noise: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("noise", self.noise, 0)
        if self.weights is not None and not checks.is_traced(self.weights):
            typical_mean = np.sqrt(np.mean(np.square(priors.level(self.weights))))
            rounding.check_spread("noise", self.noise, typical_mean)

    @property
    def spec(self) -> Spec:
        return Spec(self.arms, features=self.features, per_arm=self.per_arm)

    def round(self, state: Array | None, t: Array, noise: tuple[Array, Array]) -> Round:
        x, z = noise
        means = self._products(state, x)
        return Round(means, means + self.noise * z, features=x)


class Logistic(_Features):
    r"""A contextual bandit that pays 0 or 1, with a probability that is a logistic function of random features.

    Each round $t$ draws features $x_t \sim \mathcal{N}(0, I / d)$, and the learner sees them as `obs.features`. Arm
    $a$ has the weights $\theta_a$, and pays 1 with probability

    $$\frac{1}{1 + \exp(-\theta_a^\top x_t)}.$$

    With `per_arm=True`, each round draws features $x_{t,a}$ for every arm, and $\theta^\top x_{t,a}$ takes the place
    of $\theta_a^\top x_t$.

    Args:
        arms: The number of arms.
        features: The length $d$ of a feature vector.
        per_arm: Whether each arm has its own feature vector, and all arms share one weight vector.
        weights: An array or a prior of shape `(arms, features)`, or `(features,)` if `per_arm` is true. By default,
            each seed draws every weight from the standard normal distribution.

    Examples:
        >>> import jax
        >>> import jaxbandit as jb
        >>> env = jb.envs.Logistic(arms=2, features=2, weights=[[1, 0], [0, 1]])
        >>> run = jb.rollout(env, jb.learners.Uniform(), horizon=10)
        >>> bool(abs(run.means - jax.nn.sigmoid(run.features)).max() < 1e-5)
        True

    References:
        Li, Lu and Zhou (2017),
        [Provably optimal algorithms for generalized linear contextual bandits](https://arxiv.org/abs/1703.00048).
    """

    @property
    def spec(self) -> Spec:
        return Spec(self.arms, features=self.features, per_arm=self.per_arm, rewards=(0.0, 1.0))

    def round(self, state: Array | None, t: Array, noise: tuple[Array, Array]) -> Round:
        x, z = noise
        means = jax.nn.sigmoid(self._products(state, x))
        return Round(means, ndtr(z) < means, features=x)
