"""Policies over discrete contexts, with their expected and estimated rewards (Seldin et al. 2011).

A policy is an array of shape (contexts, arms) whose rows sum to 1.
"""

from types import ModuleType
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core import checks
from jaxbandit.core.arithmetic import divisor, nan_unless
from jaxbandit.core.summation import Sum
from jaxbandit.theory import domains
from jaxbandit.typing import ArrayLike, Scalar

_BLOCK = 1024


class Estimates(NamedTuple):
    """The estimates that `reward_estimates` returns.

    Attributes:
        rewards: The estimated mean rewards, of shape (contexts, arms).
        visits: The number of rounds in each context.
    """

    rewards: Array
    visits: Array


def reward_estimates(
    context: ArrayLike, action: ArrayLike, reward: ArrayLike, probability: ArrayLike, *, contexts: int, arms: int
) -> Estimates:
    r"""Importance-weighted estimates of the mean rewards, from a log with one entry per round.

    $$\hat R(s, a) = \frac{1}{n(s)} \sum_{i : s_i = s, a_i = a} \frac{r_i}{p_i},$$

    where $n(s)$ is the number of rounds in context $s$. A context that never occurs has estimates of 0. If a traced
    context or action is out of range, every estimate is NaN.

    Args:
        context: The context $s_i$ of each round, numbered from 0.
        action: The arm $a_i$ played in each round, numbered from 0.
        reward: The reward $r_i$ of each round.
        probability: The probability $p_i$ with which that arm was played, in $(0, 1]$.
        contexts: The number of contexts $N$.
        arms: The number of arms $K$.

    Examples:
        >>> reward_estimates([0, 0], [1, 0], [1, 0], [0.25, 0.75], contexts=2, arms=2).rewards.tolist()
        [[0.0, 2.0], [0.0, 0.0]]

    References:
        Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011), section 2, [PAC-Bayesian analysis of
        contextual bandits](https://papers.nips.cc/paper/4227-pac-bayesian-analysis-of-contextual-bandits).
    """
    contexts, arms = checks.integer("contexts", contexts), checks.integer("arms", arms)
    context = domains.shaped("context", domains.whole("context", context, 0, contexts - 1), {"rounds": None})
    rounds: dict[str, int | None] = {"rounds": len(context)}
    action = domains.shaped("action", domains.whole("action", action, 0, arms - 1), rounds)
    (probability,) = domains.checked(probability=probability)
    weighted = domains.shaped("reward", reward, rounds) / domains.shaped("probability", probability, rounds)
    context, action = jnp.asarray(context, jnp.int32), jnp.asarray(action, jnp.int32)

    def add_block(total: Sum, block: tuple[Array, ...]) -> tuple[Sum, None]:
        context, action, weighted = block
        return total.add(jnp.zeros((contexts, arms), weighted.dtype).at[context, action].add(weighted)), None

    padding = -len(context) % _BLOCK
    blocks = tuple(jnp.pad(column, (0, padding)).reshape(-1, _BLOCK) for column in (context, action, weighted))
    sums = lax.scan(add_block, Sum.zeros((contexts, arms)), blocks)[0].value
    visits = jnp.bincount(context, length=contexts)
    in_range = ((context >= 0) & (context < contexts) & (action >= 0) & (action < arms)).all()
    return Estimates(nan_unless(in_range, sums / divisor(visits)[:, None]), visits)


def exponential_weights(
    prior: Array, values: Array, rate: Scalar, allowed: Array | None = None, xp: ModuleType = jnp
) -> Array:
    """The distribution that is proportional to `prior * exp(rate * values)`, along the last axis.

    It is `exponential_policy` for use inside a learner: it takes a mask, and does not check its arguments.

    Args:
        prior: A weight for each arm. It must be above 0 for every allowed arm.
        values: A value for each arm.
        rate: The inverse temperature, at least 0.
        allowed: Whether each arm may be played. The others get 0. `None` means that all arms may.
        xp: The module to compute with. `numpy` computes in float64.
    """
    if allowed is None:
        weights = prior * xp.exp(rate * (values - values.max(axis=-1, keepdims=True)))
    else:
        top = xp.where(allowed, values, -xp.inf).max(axis=-1, keepdims=True)
        weights = xp.where(allowed, prior, 0) * xp.exp(rate * xp.where(allowed, values - top, 0))
    return weights / weights.sum(axis=-1, keepdims=True)


def exponential_policy(rewards: ArrayLike, gamma: ArrayLike, prior: ArrayLike | None = None) -> Array:
    r"""The policy that weights each arm by the exponential of its reward.

    $$\rho(a \mid s) \propto \rho(a) \exp\left(\gamma \hat R(s, a)\right)$$

    Args:
        rewards: The rewards $\hat R(s, a)$, of shape (contexts, arms).
        gamma: The policy's learning rate $\gamma$, above 0.
        prior: The prior $\rho(a)$, with one probability per arm. `None` means the uniform prior.

    References:
        Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011), equation 1, [PAC-Bayesian analysis of
        contextual bandits](https://papers.nips.cc/paper/4227-pac-bayesian-analysis-of-contextual-bandits).
    """
    rewards = domains.shaped("rewards", rewards, domains.TABLE)
    (gamma,) = domains.checked(gamma=domains.shaped("gamma", gamma, {}))
    arms = rewards.shape[1]
    prior = np.ones(arms) if prior is None else domains.distributions("prior", prior, {"arms": arms})
    xp = jnp if checks.is_traced(rewards, gamma, prior) else np
    return jnp.asarray(exponential_weights(prior[None], rewards, gamma, prior[None] > 0, xp))


def smoothed_policy(policy: ArrayLike, epsilon: ArrayLike) -> Array:
    r"""A policy mixed with uniform play, so that every arm has a minimum probability.

    $$\tilde\rho(a \mid s) = (1 - K \varepsilon) \rho(a \mid s) + \varepsilon,$$

    where $K$ is the number of arms.

    Args:
        policy: The probabilities $\rho(a \mid s)$, of shape (contexts, arms). Each row sums to 1.
        epsilon: The minimum probability $\varepsilon$, in $(0, 1/K]$.

    References:
        Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011), equation 2, [PAC-Bayesian analysis of
        contextual bandits](https://papers.nips.cc/paper/4227-pac-bayesian-analysis-of-contextual-bandits).
    """
    policy = domains.distributions("policy", policy, domains.TABLE)
    arms, epsilon = domains.checked(arms=policy.shape[1], epsilon=domains.shaped("epsilon", epsilon, {}))
    return jnp.asarray((1 - arms * epsilon) * policy + epsilon)


def expected_reward(policy: ArrayLike, means: ArrayLike, weights: ArrayLike | None = None) -> Array:
    r"""The expected reward of a policy in one round.

    $$R(\rho) = \sum_s p(s) \sum_a \rho(a \mid s) R(s, a)$$

    For the empirical reward, pass the result of `reward_estimates`: `expected_reward(policy, *estimates)`.

    Args:
        policy: The probabilities $\rho(a \mid s)$, of shape (contexts, arms). Each row sums to 1.
        means: The mean rewards $R(s, a)$, of shape (contexts, arms).
        weights: One weight per context, proportional to its probability $p(s)$. `None` means equal weights.
    """
    means = domains.shaped("means", means, domains.TABLE)
    policy = domains.distributions("policy", policy, dict(zip(domains.TABLE, means.shape, strict=True)))
    each = jnp.sum(policy * means, axis=1)
    if weights is None:
        return each.mean()
    weights = domains.shaped("weights", weights, {"contexts": len(means)}, 0)
    if not checks.is_traced(weights):
        checks.positive("the sum of weights", weights.sum())
    return (each * weights).sum() / weights.sum()


def expected_regret(policy: ArrayLike, means: ArrayLike, weights: ArrayLike | None = None) -> Array:
    r"""The expected reward that a policy loses in one round, compared with the best arm of each context.

    $$\Delta(\rho) = \sum_s p(s) \sum_a \rho(a \mid s) \left( \max_b R(s, b) - R(s, a) \right)$$

    Args:
        policy: The probabilities $\rho(a \mid s)$, of shape (contexts, arms). Each row sums to 1.
        means: The mean rewards $R(s, a)$, of shape (contexts, arms).
        weights: One weight per context, proportional to its probability $p(s)$. `None` means equal weights.

    Examples:
        >>> round(float(expected_regret([[1, 0], [1, 0]], [[0.9, 0.1], [0.2, 0.6]], weights=[3, 1])), 4)
        0.1
    """
    means = domains.shaped("means", means, domains.TABLE)
    return expected_reward(policy, means.max(axis=1, keepdims=True) - means, weights)


def empirical_regret(policy: ArrayLike, means: ArrayLike, estimates: Estimates) -> Array:
    r"""The regret of a policy in one round, computed from estimated rewards and observed context frequencies.

    $$\hat\Delta(\rho) = \sum_s \hat p(s) \sum_a \rho(a \mid s) \left( \hat R(s, a^*_s) - \hat R(s, a) \right),$$

    where $\hat p(s)$ is the share of the rounds in context $s$, and $a^*_s$ is the arm with the best true mean there
    (the first, if several tie). The result can be negative.

    Args:
        policy: The probabilities $\rho(a \mid s)$, of shape (contexts, arms). Each row sums to 1.
        means: The true mean rewards, of shape (contexts, arms). They are used only to find $a^*_s$.
        estimates: The rewards $\hat R$ and the visits, from `reward_estimates`.

    References:
        Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011), section 2, [PAC-Bayesian analysis of
        contextual bandits](https://papers.nips.cc/paper/4227-pac-bayesian-analysis-of-contextual-bandits).
    """
    checks.instance("estimates", estimates, Estimates, "theory.reward_estimates(...)")
    means = domains.shaped("means", means, domains.TABLE)
    rewards = domains.shaped("estimates.rewards", estimates.rewards, dict(zip(domains.TABLE, means.shape, strict=True)))
    best = jnp.take_along_axis(jnp.asarray(rewards), means.argmax(axis=1)[:, None], axis=1)
    return expected_reward(policy, best - rewards, estimates.visits)
