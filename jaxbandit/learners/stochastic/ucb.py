"""Learners that play the arm with the highest upper confidence bound."""

import jax.numpy as jnp
from jax import Array

from jaxbandit import Learner, Spec, bounded
from jaxbandit.learners import ArmMoments, ArmStats, IndexLearner
from jaxbandit.numerics import divisor
from jaxbandit.typing import Key


class UCB1(IndexLearner):
    r"""Plays the arm with the highest upper confidence bound on its mean.

    It first plays each arm once. In round $t$, it then plays the arm $a$ with the largest

    $$\hat\mu_a + \sqrt{\frac{c \ln t}{N_a}},$$

    where $\hat\mu_a$ is the arm's mean reward so far, and $N_a$ is its number of pulls.

    It accepts any real rewards, and reads no side information.

    Args:
        c: The amount of exploration, at least 0. The paper's value of 2 suits rewards in an interval of length 1.
            For other rewards, scale it with their variance.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Bernoulli([0.2, 0.5, 0.8])
        >>> run = jb.rollout(env, jb.learners.UCB1(), horizon=1000)
        >>> bool((run.action == 2).mean() > 0.75)  # most rounds go to the best arm
        True

    References:
        Auer, Cesa-Bianchi and Fischer (2002),
        [Finite-time analysis of the multiarmed bandit problem](https://doi.org/10.1023/A:1013689704352).
    """

    c: float = bounded(default=2.0, at_least=0)

    def index(self, arms: ArmStats, t: Array) -> Array:
        return arms.mean + jnp.sqrt(self.c * jnp.log(t) / divisor(arms.pulls))


class UCBV(IndexLearner):
    r"""Plays the arm with the highest upper confidence bound, which is tighter for arms of low variance.

    It first plays each arm once. In round $t$, it then plays the arm $a$ with the largest

    $$\hat\mu_a + \sqrt{\frac{2 V_a \zeta \ln t}{N_a}} + \frac{3 c \zeta \ln t}{N_a},$$

    where $N_a$ is the arm's number of pulls, and $\hat\mu_a$ and $V_a$ are the mean and the variance of its rewards so
    far. The variance divides by $N_a$.

    It accepts any real rewards, and reads no side information.

    Args:
        zeta: The amount of exploration $\zeta$, at least 0.
        c: The weight of the last term, at least 0. The paper's value of 1 suits rewards in an interval of length 1. For
            other rewards, scale it with the length of their interval.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Gaussian([0.0, 0.0, 1.0], std=[0.01, 1.0, 0.01])
        >>> quiet, noisy, best = jb.rollout(env, jb.learners.UCBV(c=3), horizon=5000).state.pulls.tolist()
        >>> quiet < noisy < best  # of two equally poor arms, the noisy one takes longer to rule out
        True

    References:
        Audibert, Munos and Szepesvári (2009),
        [Exploration-exploitation tradeoff using variance estimates in multi-armed
        bandits](https://doi.org/10.1016/j.tcs.2009.01.016).
    """

    zeta: float = bounded(default=1.2, at_least=0)
    c: float = bounded(default=1.0, at_least=0)

    def init(self, spec: Spec, key: Key) -> ArmMoments:
        return ArmMoments.empty(spec.arms)

    def index(self, arms: ArmMoments, t: Array) -> Array:
        e = self.zeta * jnp.log(t) / divisor(arms.pulls)
        return arms.mean + jnp.sqrt(2 * arms.variance * e) + 3 * self.c * e


class UCBTuned(IndexLearner):
    r"""A variant of `UCB1` that scales each arm's confidence bound by an upper bound on its variance.

    This is UCB1-Tuned. It first plays each arm once. In round $t$, it then plays the arm $a$ with the largest

    $$\hat\mu_a + \sqrt{\frac{\ln t}{N_a} \min\left(\frac{1}{4}, V_a + \sqrt{\frac{2 \ln t}{N_a}}\right)},$$

    where $N_a$ is the arm's number of pulls, and $\hat\mu_a$ and $V_a$ are the mean and the variance of its rewards so
    far. The variance divides by $N_a$.

    It has no proven regret bound. A few runs stay on a worse arm for a very long time, so you need many seeds to
    estimate its mean regret.

    It accepts rewards in $[0, 1]$, and reads no side information. It has no arguments.

    Examples:
        >>> import jaxbandit as jb
        >>> arms = jb.learners.ArmMoments.empty(1).add(0, 1.0)  # one arm, which has paid 1 once
        >>> round(float(jb.learners.UCBTuned().index(arms, t=100.0)[0]), 3)  # 1 + sqrt(ln(100) / 4)
        2.073

    References:
        Auer, Cesa-Bianchi and Fischer (2002),
        [Finite-time analysis of the multiarmed bandit problem](https://doi.org/10.1023/A:1013689704352).
    """

    rewards = (0.0, 1.0)  # 1/4 is the largest variance in this range

    def init(self, spec: Spec, key: Key) -> ArmMoments:
        return ArmMoments.empty(spec.arms)

    def index(self, arms: ArmMoments, t: Array) -> Array:
        e = jnp.log(t) / divisor(arms.pulls)
        return arms.mean + jnp.sqrt(e * jnp.minimum(0.25, arms.variance + jnp.sqrt(2 * e)))


class MOSS(IndexLearner):
    r"""Plays the arm with the highest upper confidence bound, using the horizon to limit exploration.

    It first plays each of the $K$ arms once. It then plays the arm $a$ with the largest

    $$\hat\mu_a + \sqrt{\frac{c}{N_a} \max\left(0, \ln \frac{T}{K N_a}\right)},$$

    where $\hat\mu_a$ is the arm's mean reward so far, $N_a$ is its number of pulls, and $T$ is the horizon. An arm that
    has had $T / K$ pulls gets no bonus.

    It accepts any real rewards, and reads no side information.

    Args:
        c: The amount of exploration, at least 0. The paper's value of 1 suits rewards in an interval of length 1. For
            other rewards, scale it with their variance.
        horizon: The $T$ in the formula, a whole number of at least 1. `None` means the horizon of the run.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0.0, 1.0]), jb.learners.MOSS(), horizon=1000)
        >>> run.state.pulls.tolist()  # after 5 pulls, the worse arm's index sqrt(ln(100) / 5) is below 1
        [5, 995]

    References:
        Audibert and Bubeck (2009),
        [Minimax policies for adversarial and stochastic bandits](https://hal-enpc.archives-ouvertes.fr/hal-00834882).
    """

    c: float = bounded(default=1.0, at_least=0)
    horizon: int | None = bounded(default=None, at_least=1)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        return self.replace(horizon=horizon) if self.horizon is None else self

    def index(self, arms: ArmStats, t: Array) -> Array:
        pulls, share = divisor(arms.pulls), jnp.asarray(self.horizon, float) / len(arms.pulls)
        return arms.mean + jnp.sqrt(self.c * jnp.maximum(jnp.log(share / pulls), 0) / pulls)
