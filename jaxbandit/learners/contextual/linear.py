"""Learners that model each arm's reward by ridge regression on the features."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit import Decision, Feedback, Learner, Observation, Spec, Sum, bounded, sampling
from jaxbandit.learners import DistributionLearner, ScoreLearner
from jaxbandit.sampling import epsilon_greedy, is_arm
from jaxbandit.typing import Key

# If x' A^-1 x is above this value, an update changes the root by about a thousand times its rounding error.
_SMALL_STEP = 2.0**-12


def _ulp(x: Array) -> Array:
    """The distance from each |x| to the next larger float, computed from the bits of the exponent."""
    kind = jnp.finfo(x.dtype)
    bits = lax.bitcast_convert_type(x, f"int{kind.bits}") & ((2**kind.nexp - 1) << kind.nmant)
    return lax.bitcast_convert_type(bits, x.dtype) * float(kind.eps)


def _dither(t: Array) -> Array:
    """A number in (-1/2, 1/2). It moves in steps of the golden ratio, so it covers that range evenly as `t` grows."""
    phase = jnp.asarray(t).astype(jnp.uint32) * jnp.uint32(0x9E3779B9)
    return ((phase >> 9).astype(jnp.int32).astype(float) + 0.5) * 2.0**-23 - 0.5


class Ridge(NamedTuple):
    """Online ridge regression. There is one model per arm, or one shared model if each arm has its own features.

    Let A = ridge I + the sum of x x' over the examples. The state keeps a square `root` of the inverse of A, such that
    root' root = A^-1 (Potter's form). Updating the inverse itself in float32 could make x' A^-1 x negative. Computed
    from the root, that value is a sum of squares.
    """

    weights: Sum  # (models, features)
    root: Array  # (models, features, features)

    @classmethod
    def empty(cls, models: int, features: int, ridge: float) -> "Ridge":
        """The state before any example."""
        root = jnp.eye(features, dtype=float) / jnp.sqrt(ridge)
        return cls(Sum.zeros((models, features)), jnp.tile(root, (models, 1, 1)))

    @jax.jit
    def mean(self, x: Array) -> Array:
        """Each arm's predicted reward."""
        return (self.weights.value * jnp.atleast_2d(x)).sum(axis=-1)

    @jax.jit
    def whitened(self, x: Array) -> Array:
        """The product of `root` and `x` for each arm. Its length is that arm's `width`."""
        return x @ self.root[0].T if x.ndim == 2 else self.root @ x

    @jax.jit
    def width(self, x: Array) -> Array:
        """Each arm's confidence width, sqrt(x' A^-1 x)."""
        return jnp.sqrt(jnp.square(self.whitened(x)).sum(axis=-1))

    @jax.jit
    def add(self, features: Array, action: Array, reward: Array, t: Array | None = None) -> "Ridge":
        """The regression after adding the example of round `t`."""
        # `act` has computed the same means, so the compiler reuses them.
        return self.moved(features, action, reward - self.mean(features)[action], None, t)

    def moved(self, features: Array, action: Array, error: Array, curvature: Array | None, t: Array | None) -> "Ridge":
        """The state after A += curvature x x', and then weights += error A^-1 x. A `curvature` of None means 1."""
        model = 0 if features.ndim == 2 else action
        root, whitened = self.root[model], self.whitened(features)[action]
        direction = whitened @ root  # A^-1 x
        weighted = whitened if curvature is None else curvature * whitened
        size = weighted @ whitened
        gain = 1 / (1 + size)
        step = gain * error * direction
        scaled = gain / (1 + jnp.sqrt(gain)) * weighted

        def plain() -> Array:
            return root - jnp.outer(scaled, direction)

        def dithered() -> Array:
            # After millions of examples, an update is smaller than the spacing of floats, and rounding would always
            # drop it. Dithering makes the rounding correct on average. Large updates are not dithered, so that
            # tied arms stay tied.
            dither = _ulp(root) * jnp.where(direction != 0, _dither(t), 0)[None]
            return root - (jnp.outer(scaled, direction) + dither)

        root = plain() if t is None else lax.cond(size < _SMALL_STEP, dithered, plain)
        return Ridge(
            self.weights.add(jnp.where(is_arm(model, len(self.root))[:, None], step[None], 0)),
            self.root.at[model].set(root),
        )


class _RidgeLearner(Learner):
    reads = "features"

    def init(self, spec: Spec, key: Key) -> Ridge:
        return Ridge.empty(1 if spec.per_arm else spec.arms, spec.features or 0, self.ridge)  # type: ignore[attr-defined]

    def update(self, state: Ridge, feedback: Feedback) -> Ridge:
        return state.add(feedback.obs.features, feedback.action, feedback.reward, feedback.obs.t)


class LinUCB(_RidgeLearner, ScoreLearner):
    r"""Plays the arm with the highest upper confidence bound under a linear model of its reward.

    It plays the arm with the largest

    $$\hat w^\top x + \alpha \sqrt{x^\top A^{-1} x},$$

    where $x$ is the feature vector. The estimate $\hat w$ comes from ridge regression on the past features $x_i$ and
    rewards $r_i$:

    $$A = \lambda I + \sum_i x_i x_i^\top, \qquad \hat w = A^{-1} \sum_i r_i x_i.$$

    If all arms share one feature vector, each arm has its own model, fitted to the rounds in which it was played. If
    each arm has its own features, one model serves all arms. No intercept is added.

    The learner needs features, and accepts any real rewards. The defaults suit rewards that vary by about 1. Very small
    updates of $A$ are rounded with dithering, so the bounds keep shrinking over tens of millions of rounds in float32.

    Args:
        alpha: The amount of exploration $\alpha$, at least 0.
        ridge: The regularisation $\lambda$, above 0.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Linear(arms=2, features=2, weights=[[1, 2], [2, -1]])
        >>> run = jb.rollout(env, jb.learners.LinUCB(), horizon=1000)
        >>> run.state.weights.value.round().tolist()  # it recovers each arm's weights
        [[1.0, 2.0], [2.0, -1.0]]

    References:
        Li, Chu, Langford and Schapire (2010),
        [A contextual-bandit approach to personalized news article recommendation](https://arxiv.org/abs/1003.0146).
    """

    alpha: float = bounded(default=1.0, at_least=0)
    ridge: float = bounded(default=1.0, above=0)

    def scores(self, state: Ridge, obs: Observation) -> Array:
        return state.mean(obs.features) + self.alpha * state.width(obs.features)


class LinThompson(_RidgeLearner):
    r"""Thompson sampling for a linear model of the rewards.

    In each round, it draws the weights

    $$w \sim \mathcal{N}(\hat w, v^2 A^{-1}),$$

    and plays the arm with the largest $w^\top x$, where $x$ is the feature vector. The ridge estimate $\hat w$ and the
    matrix $A = \lambda I + \sum_i x_i x_i^\top$ are those of `LinUCB`. Each arm has its own model, unless each arm has
    its own features. No intercept is added. The learner needs features, and accepts any real rewards.

    Args:
        scale: The amount of exploration $v$, at least 0. The default suits rewards that vary by about 1.
        ridge: The regularisation $\lambda$, above 0.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Linear(arms=10, features=2, per_arm=True, weights=[2, -1])  # each arm has its own features
        >>> run = jb.rollout(env, jb.learners.LinThompson(), horizon=500)
        >>> run.state.weights.value.round().tolist()  # so all ten arms share one model
        [[2.0, -1.0]]

    References:
        Agrawal and Goyal (2013),
        [Thompson sampling for contextual bandits with linear payoffs](https://arxiv.org/abs/1209.3352).
    """

    scale: float = bounded(default=1.0, at_least=0)
    ridge: float = bounded(default=1.0, above=0)

    def draw(self, spec: Spec, t: Array, key: Key) -> tuple[Array, Array]:
        tie, normals = jax.random.split(key)
        count = spec.features if spec.per_arm else spec.arms
        return jax.random.uniform(tie, dtype=float), jax.random.normal(normals, (count,), float)

    def _sampled_means(self, state: Ridge, x: Array, normals: Array) -> Array:
        """Each arm's reward under one draw of the weights."""
        # Separate models are independent, so one normal per arm gives the same distribution as a full weight vector.
        spread = state.whitened(x) @ normals if x.ndim == 2 else state.width(x) * normals
        return state.mean(x) + self.scale * spread

    def act(self, state: Ridge, obs: Observation, noise: tuple[Array, Array]) -> Decision:
        u, normals = noise
        return Decision(sampling.argmax(self._sampled_means(state, obs.features, normals), u, obs.available))


class LinEpsilonGreedy(_RidgeLearner, DistributionLearner):
    r"""Usually plays the best arm under a linear model of the rewards, and sometimes a random arm.

    With probability $\epsilon$, it plays a uniformly random arm. Otherwise it plays the arm with the largest prediction
    $\hat w^\top x$, where $x$ is the feature vector, and $\hat w$ is the ridge estimate of `LinUCB`. Each arm has its
    own model, unless each arm has its own features. No intercept is added. The learner needs features, and accepts any
    real rewards.

    It is a version of the epoch-greedy algorithm with a constant rate of exploration.

    Args:
        epsilon: The probability $\epsilon$ of playing a random arm, in $[0, 1]$.
        ridge: The regularisation of the regression, above 0.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Linear(arms=4, features=3), jb.learners.LinEpsilonGreedy(0.2), horizon=100)
        >>> sorted(round(p, 2) for p in run.probabilities[-1].tolist())  # every arm gets at least 0.2 / 4
        [0.05, 0.05, 0.05, 0.85]

    References:
        Langford and Zhang (2007), [The epoch-greedy algorithm for contextual multi-armed
        bandits](https://papers.nips.cc/paper/3178-the-epoch-greedy-algorithm-for-multi-armed-bandits-with-side-information).
    """

    epsilon: float = bounded(default=0.1, at_least=0, at_most=1)
    ridge: float = bounded(default=1.0, above=0)

    def probabilities(self, state: Ridge, obs: Observation) -> Array:
        means = state.mean(obs.features)
        return epsilon_greedy(means, self.epsilon, obs.available)
