"""Learners that model each arm's probability of a reward by logistic regression on the features."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit import Feedback, Learner
from jaxbandit.learners.contextual.linear import LinThompson, LinUCB, Ridge

_NEWTON_STEPS = 32  # if the logit has a prior variance of v, about 3 + ln v steps are needed


@jax.jit
def _step(mean: Array, variance: Array, reward: Array) -> tuple[Array, Array]:
    """The error and the curvature for `Ridge.moved`, which then takes the logit to the mode of its posterior.

    The mode z solves z = mean + variance (reward - sigmoid(z)).
    """

    def linearised(z: Array) -> tuple[Array, Array]:
        p, q = jax.nn.sigmoid(z), jax.nn.sigmoid(-z)
        return p * q, reward * q - (1 - reward) * p + p * q * (z - mean)

    def newton(_: Array, z: Array) -> Array:
        curvature, error = linearised(z)
        return mean + variance * error / (1 + variance * curvature)

    # From any point between 0 and the mode, Newton's method never overshoots.
    far = mean + variance * linearised(mean)[1]
    start = jnp.clip(0, jnp.minimum(mean, far), jnp.maximum(mean, far))
    mode = lax.fori_loop(0, _NEWTON_STEPS, newton, start)
    (at_mode, error), sigmoid = linearised(mode), jax.nn.sigmoid
    curvature = reward * sigmoid(-mean) * sigmoid(-mode) + (1 - reward) * sigmoid(mean) * sigmoid(mode)
    return error * (1 + variance * curvature) / (1 + variance * at_mode), curvature


class _Logistic(Learner):
    """Keeps a Gaussian approximation of the posterior of the weights, at a constant cost per round."""

    rewards = (0.0, 1.0)
    other_rewards = "Rescale the rewards, or use a learner that accepts any real reward, such as LinUCB or UCB1."

    def update(self, state: Ridge, feedback: Feedback) -> Ridge:
        x, arm = feedback.obs.features, feedback.action
        error, curvature = _step(state.mean(x)[arm], state.width(x)[arm] ** 2, jnp.asarray(feedback.reward, float))
        return state.moved(x, arm, error, curvature, feedback.obs.t)


class LogisticUCB(_Logistic, LinUCB):
    r"""Plays the arm with the highest upper confidence bound under a logistic model of its reward.

    The model gives an arm with features $x$ the mean reward $\sigma(w^\top x)$, where $\sigma(z) = 1 / (1 + e^{-z})$.
    The learner keeps a Gaussian approximation $\mathcal{N}(\hat w, A^{-1})$ of the posterior of the weights $w$, and
    plays the arm with the largest upper bound on the logit,

    $$\hat w^\top x + \alpha \sqrt{x^\top A^{-1} x}.$$

    It starts from $\hat w = 0$ and $A = \lambda I$. After each reward $r$, it first updates

    $$\hat w \leftarrow \arg\min_v \left( \frac{1}{2} (v - \hat w)^\top A (v - \hat w) +
    \ln(1 + e^{v^\top x}) - r\, v^\top x \right),$$

    and then

    $$A \leftarrow A + \bigl( r (1 - p) (1 - p') + (1 - r) p p' \bigr)\, x x^\top,$$

    where $p$ and $p'$ are $\sigma(\hat w^\top x)$ with the old and the new weights. This is Algorithm 3 of the paper,
    with batches of one example, the full matrix $A$ instead of its diagonal, and another factor in place of
    $p' (1 - p')$. Both factors have the same mean once the model is right. But if rewards are rare, the paper's factor
    lets the first, far too high estimates outweigh all the later data.

    Each arm has its own model, unless each arm has its own features. No intercept is added. The learner needs features,
    and rewards in $[0, 1]$.

    Args:
        alpha: The number of standard deviations $\alpha$ to add, at least 0. With 1 or less, some runs stay on a worse
            arm for a long time.
        ridge: The precision $\lambda$ of the prior, above 0. Each weight has the prior $\mathcal{N}(0, 1 / \lambda)$.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Logistic(arms=2, features=2, weights=[[3, 0], [0, 3]])
        >>> run = jb.rollout(env, jb.learners.LogisticUCB(), horizon=1000)
        >>> run.state.weights.value.argmax(axis=1).tolist()  # it finds the feature that matters for each arm
        [0, 1]

    References:
        Chapelle and Li (2011), [An empirical evaluation of Thompson
        sampling](https://papers.nips.cc/paper/4321-an-empirical-evaluation-of-thompson-sampling).
    """

    alpha: float = 2.0


class LogisticThompson(_Logistic, LinThompson):
    r"""Thompson sampling for a logistic model of the rewards.

    In each round, it draws the weights

    $$w \sim \mathcal{N}(\hat w, v^2 A^{-1}),$$

    and plays the arm with the largest logit $w^\top x$, where $x$ is the feature vector. The mode $\hat w$ and the
    precision matrix $A$ are those of the approximate posterior in `LogisticUCB`. Each arm has its own model, unless
    each arm has its own features. No intercept is added. The learner needs features, and rewards in $[0, 1]$.

    Args:
        scale: The factor $v$, at least 0. With 1, the weights are drawn from the approximate posterior. A smaller
            value explores less.
        ridge: The precision $\lambda$ of the prior, above 0. Each weight has the prior $\mathcal{N}(0, 1 / \lambda)$.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Logistic(arms=10, features=2, per_arm=True, weights=[3, -3])
        >>> run = jb.rollout(env, jb.learners.LogisticThompson(), horizon=500)
        >>> bool(run.reward.mean() > 0.85)  # random play would earn 0.5 per round
        True

    References:
        Chapelle and Li (2011), [An empirical evaluation of Thompson
        sampling](https://papers.nips.cc/paper/4321-an-empirical-evaluation-of-thompson-sampling).
    """
