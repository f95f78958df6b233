"""Learners for adversarial rewards. Each keeps one sum of importance-weighted estimates per arm."""

import abc
import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit import Feedback, Learner, Observation, Spec, Sum, bounded, sampling
from jaxbandit.learners import DistributionLearner
from jaxbandit.learners.adversarial._importance import add_gains, gaps_to_best, log_arms, masked
from jaxbandit.numerics import nan_unless
from jaxbandit.typing import Key, Scalar

_MAX_NEWTON_STEPS = 64  # a million arms need about eight steps


class _ImportanceWeighted(DistributionLearner):
    """A learner whose state is each arm's estimated total gain. A loss is stored as a negative gain."""

    rewards = (0.0, 1.0)

    @abc.abstractmethod
    def _gain(self, reward: Array, probability: Array) -> Array:
        """The estimated gain of the played arm in one round."""

    def init(self, spec: Spec, key: Key) -> Sum:
        return Sum.zeros(spec.arms)

    def update(self, state: Sum, feedback: Feedback) -> Sum:
        return add_gains(state, feedback, self._gain(feedback.reward, feedback.probability))


@jax.jit
def _exp3(gains: Sum, gamma: Scalar, available: Array | None) -> Array:
    arms = len(gains.value)
    weights = masked(jnp.exp(-gamma / arms * gaps_to_best(gains, available)), available)
    return weights * ((1 - gamma) / weights.sum()) + gamma * sampling.uniform_over(arms, available)


class EXP3(_ImportanceWeighted):
    r"""Draws an arm by exponential weights on estimated rewards, mixed with uniform exploration.

    With $K$ arms, it plays arm $a$ with probability

    $$p_a = (1 - \gamma) \frac{\exp(\gamma G_a / K)}{\sum_b \exp(\gamma G_b / K)} + \frac{\gamma}{K},$$

    where $G_a$ estimates the arm's total reward and starts at 0. When the played arm $a$ pays $r$, $G_a$ grows by
    $r / p_a$.

    It accepts rewards in $[0, 1]$, which an adversary may choose. It reads no side information.

    Args:
        gamma: The share $\gamma$ of uniform exploration, in $(0, 1]$. It also sets the learning rate. `None` means
            $\min(1, \sqrt{K \ln K / ((e - 1) T)})$, where $T$ is the horizon.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Adversarial([[0.0, 1.0]] * 1000)  # one row of rewards per round
        >>> run = jb.rollout(env, jb.learners.EXP3(gamma=0.1), horizon=1000)
        >>> [round(p, 2) for p in run.probabilities[-1].tolist()]  # the worse arm keeps gamma / K
        [0.05, 0.95]

    References:
        Auer, Cesa-Bianchi, Freund and Schapire (2002),
        [The nonstochastic multiarmed bandit problem](https://doi.org/10.1137/S0097539701398375), section 3.
    """

    gamma: float | None = bounded(default=None, above=0, at_most=1)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        tuned = min(1, math.sqrt(spec.arms * log_arms(spec.arms) / ((math.e - 1) * horizon)))
        return self.replace(gamma=tuned) if self.gamma is None else self

    def probabilities(self, state: Sum, obs: Observation) -> Array:
        assert self.gamma is not None
        return _exp3(state, self.gamma, obs.available)

    def _gain(self, reward: Array, probability: Array) -> Array:
        return reward / probability


class EXP3IX(_ImportanceWeighted):
    r"""Draws an arm by exponential weights on underestimated losses, so it needs no uniform exploration.

    It plays arm $a$ with probability

    $$p_a = \frac{\exp(-\eta L_a)}{\sum_b \exp(-\eta L_b)},$$

    where $L_a$ estimates the arm's total loss and starts at 0. When the played arm $a$ pays $r$, $L_a$ grows by
    $(1 - r) / (p_a + \gamma)$. The $\gamma$ in the denominator is the paper's implicit exploration (IX).

    It accepts rewards in $[0, 1]$, which an adversary may choose. It reads no side information.

    Args:
        eta: The learning rate $\eta$, above 0. `None` means $\sqrt{2 \ln K / (K T)}$, for $K$ arms and the horizon $T$.
        gamma: The implicit exploration $\gamma$, at least 0. `None` means $\eta / 2$.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0.1, 0.9]), jb.learners.EXP3IX(), horizon=1000)
        >>> bool(run.probabilities[-1, 0] < 0.01)  # unlike in EXP3, the probabilities have no floor
        True

    References:
        Neu (2015),
        [Explore no more: improved high-probability regret bounds for non-stochastic
        bandits](https://arxiv.org/abs/1506.03271).
    """

    eta: float | None = bounded(default=None, above=0)
    gamma: float | None = bounded(default=None, at_least=0)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        eta = math.sqrt(2 * log_arms(spec.arms) / (spec.arms * horizon)) if self.eta is None else self.eta
        return self.replace(eta=eta, gamma=eta / 2 if self.gamma is None else self.gamma)

    def probabilities(self, state: Sum, obs: Observation) -> Array:
        assert self.eta is not None
        return jax.nn.softmax(-self.eta * gaps_to_best(state, obs.available), where=obs.available)

    def _gain(self, reward: Array, probability: Array) -> Array:
        return (reward - 1) / (probability + self.gamma)


@jax.jit
def _tsallis(gaps: Array, rate: Array, available: Array | None) -> Array:
    """The distribution p = 1 / (rate gaps + z)^2, for the z that makes p sum to 1.

    Newton's method finds z from sum(p)^(-1/2), which is concave and nearly linear in z. It therefore rises from z = 1
    to the solution in a few steps, and never overshoots.
    """
    gaps = masked((gaps - masked(gaps, available, jnp.inf).min()) * rate, available)
    fixed = lax.stop_gradient(gaps)
    tolerance = math.sqrt(jnp.finfo(gaps.dtype).eps)  # each step squares the error

    def newton(gaps: Array, z: Array) -> tuple[Array, Array]:
        roots = masked(1 / (gaps + z), available)
        total = (roots**2).sum()
        return z + total * (jnp.sqrt(total) - 1) / (roots**3).sum(), total > 1 + tolerance

    def step(loop: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        return *newton(fixed, loop[0]), loop[2] + 1

    # The condition reads a stored flag. A batched loop evaluates its condition twice, and a comparison of floats
    # could round differently each time.
    start = jnp.ones((), gaps.dtype), jnp.array(True), jnp.int32(0)
    z, unfinished, _ = lax.while_loop(lambda loop: loop[1] & (loop[2] < _MAX_NEWTON_STEPS), step, start)
    # The loop is not differentiated. One more step from the solution gives the solution's gradient.
    z = nan_unless(~unfinished, newton(gaps, z)[0])
    weights = masked(1 / (gaps + z), available) ** 2
    return weights / weights.sum()


class TsallisINF(_ImportanceWeighted):
    r"""Follows the regularised leader, with a regulariser that suits both stochastic and adversarial rewards.

    The regulariser is the Tsallis entropy of order 1/2. In round $t$, it plays arm $a$ with probability

    $$p_a = \frac{4}{\eta_t^2 (L_a - x)^2}, \qquad \eta_t = \frac{\mathrm{scale}}{\sqrt{t}},$$

    where $x$ is the number below every $L_a$ that makes the probabilities sum to 1. $L_a$ estimates the arm's total
    loss and starts at 0. When the played arm $a$ pays $r$, $L_a$ grows by $(1 - r) / p_a$, which is the paper's
    importance-weighted estimator. It does not need to know the horizon.

    It accepts rewards in $[0, 1]$, which an adversary may choose. It reads no side information.

    Args:
        scale: The factor of the learning rate $\eta_t$, above 0. The paper's value is 2.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0.1, 0.3, 0.9]), jb.learners.TsallisINF(), horizon=2000)
        >>> bool(run.regret.sum() < 150)  # uniform play would have a regret of 933
        True

    References:
        Zimmert and Seldin (2021),
        [Tsallis-INF: an optimal algorithm for stochastic and adversarial bandits](https://arxiv.org/abs/1807.07623).
    """

    scale: float = bounded(default=2.0, above=0)

    def probabilities(self, state: Sum, obs: Observation) -> Array:
        half_eta = self.scale / 2 / jnp.sqrt(jnp.asarray(obs.t, float))
        return _tsallis(gaps_to_best(state, obs.available), half_eta, obs.available)

    def _gain(self, reward: Array, probability: Array) -> Array:
        return (reward - 1) / probability
