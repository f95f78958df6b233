"""Learners that model each arm's probability of a reward by logistic regression on the features."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core.arithmetic import divisor
from jaxbandit.core.fusion import jitted
from jaxbandit.core.protocols import Learner
from jaxbandit.core.records import Feedback
from jaxbandit.learners.linear import LinThompson, LinUCB, Ridge


@jitted
def _beta_step(logit: Array, variance: Array, reward: Array) -> tuple[Array, Array]:
    """The error and the curvature for which `Ridge.moved` gives the logit the mode and variance of its Beta posterior.

    A Laplace update would add the curvature at the present estimate, and keep it however far the estimate then moves.
    With rare rewards, the first estimates would outweigh all the later data.
    """
    p, q = jax.nn.sigmoid(logit), jax.nn.sigmoid(-logit)
    up, down = reward * variance * q, (1 - reward) * variance * p  # the growth of a and of b, as shares of them
    kept = q / (1 + up) + p / (1 + down)  # the new variance, as a share of the old
    error = (jnp.log1p(up) - jnp.log1p(down)) / divisor(variance * kept)
    return error, (reward * q**2 / (1 + up) + (1 - reward) * p**2 / (1 + down)) / kept


class _Logistic(Learner):
    """Keeps a Gaussian approximation of the posterior of the weights, at a constant cost per round."""

    rewards = (0.0, 1.0)
    other_rewards = "Rescale the rewards, or use a learner that accepts any real reward, such as LinUCB or UCB1."

    def update(self, state: Ridge, feedback: Feedback) -> Ridge:
        x, arm = feedback.obs.features, feedback.action
        step = _beta_step(state.mean(x)[arm], state.width(x)[arm] ** 2, jnp.asarray(feedback.reward, float))
        return state.moved(x, arm, *step, feedback.obs.t)


class LogisticUCB(_Logistic, LinUCB):
    r"""Plays the arm with the highest upper confidence bound under a logistic model of its reward.

    The model gives an arm with features $x$ the mean reward $\sigma(w^\top x)$, where $\sigma(z) = 1 / (1 + e^{-z})$.
    The learner keeps a Gaussian approximation $\mathcal{N}(\hat w, A^{-1})$ of the posterior of the weights $w$, and
    plays the arm with the largest upper bound on the logit,

    $$\hat w^\top x + \alpha \sqrt{x^\top A^{-1} x}.$$

    It starts from $\hat w = 0$ and $A = \lambda I$. To learn from a reward $r$, it finds the distribution
    $\operatorname{Beta}(a, b)$ of the arm's mean for which

    $$\hat w^\top x = \ln \frac{a}{b}, \qquad x^\top A^{-1} x = \frac{1}{a} + \frac{1}{b}.$$

    It adds $r$ to $a$, and $1 - r$ to $b$. It then moves $\hat w$ along $A^{-1} x$, and adds a multiple of $x x^\top$
    to $A$, so that both equations hold again. This conjugate update stays close to an exact fit even if rewards are
    rare.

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
        West, Harrison and Migon (1985), [Dynamic generalized linear models and Bayesian
        forecasting](https://doi.org/10.1080/01621459.1985.10477131), for the conjugate update.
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
