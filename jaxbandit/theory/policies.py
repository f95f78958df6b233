"""Policies over discrete contexts, and their rewards, expected and estimated (Seldin et al. 2011, sections 2 and 3).

A policy is an array of shape (contexts, arms) whose rows sum to 1.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core import checks
from jaxbandit.core.arithmetic import divisor, nan_unless
from jaxbandit.core.summation import Sum
from jaxbandit.theory import domains

_BLOCK = 1024


class Estimates(NamedTuple):
    """Estimated `rewards` of shape (contexts, arms), and the number of `visits` to each context."""

    rewards: Array
    visits: Array


def reward_estimates(
    context: Any, action: Any, reward: Any, probability: Any, *, contexts: int, arms: int
) -> Estimates:
    """Importance-weighted estimates from a log with one entry a round. A context never seen gets 0.

        R(s, a) = (sum of reward / probability over the rounds that played a in s) / visits(s)

    `probability` is the one that the action was played at. A traced index out of range makes every estimate NaN.

    >>> reward_estimates([0, 0], [1, 0], [1, 0], [0.25, 0.75], contexts=2, arms=2).rewards.tolist()
    [[0.0, 2.0], [0.0, 0.0]]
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


def exponential_weights(prior: Any, values: Any, rate: Any, allowed: Any = None, xp: Any = jnp) -> Any:
    """Equation 1 along the last axis, unchecked. Arms not `allowed` get 0, and the others need a prior above 0.

    `xp=np` computes in NumPy, and so in float64.
    """
    if allowed is None:
        weights = prior * xp.exp(rate * (values - values.max(axis=-1, keepdims=True)))
    else:
        top = xp.where(allowed, values, -xp.inf).max(axis=-1, keepdims=True)
        weights = xp.where(allowed, prior, 0) * xp.exp(rate * xp.where(allowed, values - top, 0))
    return weights / weights.sum(axis=-1, keepdims=True)


def exponential_policy(rewards: Any, gamma: Any, prior: Any = None) -> Array:
    """Equation 1: q(a | s) proportional to prior(a) exp(gamma rewards(s, a)). The prior is uniform by default."""
    rewards = domains.shaped("rewards", rewards, domains.TABLE)
    (gamma,) = domains.checked(gamma=domains.shaped("gamma", gamma, {}))
    arms = rewards.shape[1]
    prior = np.ones(arms) if prior is None else domains.distributions("prior", prior, {"arms": arms})
    xp = jnp if checks.is_traced(rewards, gamma, prior) else np
    return jnp.asarray(exponential_weights(prior[None], rewards, gamma, prior[None] > 0, xp))


def smoothed_policy(policy: Any, epsilon: Any) -> Array:
    """Equation 2: (1 - K epsilon) policy + epsilon, which gives every arm at least `epsilon`."""
    policy = domains.distributions("policy", policy, domains.TABLE)
    arms, epsilon = domains.checked(arms=policy.shape[1], epsilon=domains.shaped("epsilon", epsilon, {}))
    return jnp.asarray((1 - arms * epsilon) * policy + epsilon)


def expected_reward(policy: Any, means: Any, weights: Any = None) -> Array:
    """R(q) = sum_s p(s) sum_a q(a | s) means(s, a), with p proportional to `weights`, or uniform.

    `expected_reward(policy, *estimates)` is the empirical reward.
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


def expected_regret(policy: Any, means: Any, weights: Any = None) -> Array:
    """Delta(q): the `expected_reward` that `policy` loses in a round to the best arm of each context.

    >>> round(float(expected_regret([[1, 0], [1, 0]], [[0.9, 0.1], [0.2, 0.6]], weights=[3, 1])), 4)
    0.1
    """
    means = domains.shaped("means", means, domains.TABLE)
    return expected_reward(policy, means.max(axis=1, keepdims=True) - means, weights)


def empirical_regret(policy: Any, means: Any, estimates: Estimates) -> Array:
    """`expected_regret` with estimated rewards and observed context frequencies. It can be negative.

    The paper measures it against the truly best arm of each context, the first if several tie, so it needs `means`.
    """
    checks.instance("estimates", estimates, Estimates, "theory.reward_estimates(...)")
    means = domains.shaped("means", means, domains.TABLE)
    rewards = domains.shaped("estimates.rewards", estimates.rewards, dict(zip(domains.TABLE, means.shape, strict=True)))
    best = jnp.take_along_axis(jnp.asarray(rewards), means.argmax(axis=1)[:, None], axis=1)
    return expected_reward(policy, best - rewards, estimates.visits)
