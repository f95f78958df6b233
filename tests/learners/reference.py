"""Plain float64 versions of the context-free learners, and a world to try them in.

Each version is a function of the whole past, a `Past`, and shares no code with the library. It returns
either the probabilities of the next decision or the scores whose maximum is played.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize, special

from jaxbandit.core.component import static
from jaxbandit.protocols import Environment, Round, Spec

ARMS = 4


class World(Environment):
    """Four arms with continuous rewards in [0, 1]. A `harsh` one adds two contexts, masks and late feedback."""

    harsh: bool = static(default=False)

    @property
    def spec(self):
        extra = {"contexts": 2, "masked": True, "backlog": 3} if self.harsh else {}
        return Spec(arms=ARMS, rewards=(0.0, 1.0), **extra)

    def draw(self, t, key):
        return jax.random.uniform(key, (ARMS + 2,), jnp.float32)

    def round(self, state, t, u):
        means = jnp.array([0.2, 0.7, 0.5, 0.62])
        if not self.harsh:
            return Round(means, u[0] ** (1 / means - 1))
        context = (u[1] < 0.4).astype(jnp.int32)
        means = jnp.where(context, means[::-1], means)
        return Round(means, u[0] ** (1 / means - 1), context, available=u[2:] <= jnp.maximum(u[2:].min(), 0.7))

    def revealed(self, t):
        return jnp.maximum(t - self.spec.backlog, 0)


class Past(NamedTuple):
    """One copy's clock and mask now, and the feedback that it has had, oldest first."""

    t: int
    available: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    played_at: np.ndarray
    masks: np.ndarray

    def per_arm(self, statistic, last=0):
        actions, rewards = self.actions[-last:], self.rewards[-last:]
        return np.array([statistic(rewards[actions == a]) if a in actions else 0.0 for a in range(ARMS)])

    @property
    def pulls(self):
        return self.per_arm(len)

    @property
    def mean(self):
        return self.per_arm(np.mean)

    def estimates(self, values, bias=0.0):
        """Sums of importance-weighted `values`, where a masked arm gets the round's mean estimate."""
        weighted = np.eye(ARMS)[self.actions] * values[:, None] / (self.played_at + bias + 1e-300)
        return np.where(self.masks, weighted, (self.played_at * weighted).sum(1, keepdims=True)).sum(0)

    def softmax(self, logits):
        return special.softmax(np.where(self.available, logits, -np.inf))

    def boltzmann(self, temperature):
        untried = self.available & (self.pulls == 0)
        return untried / untried.sum() if untried.any() else self.softmax(self.mean / temperature)


def pasts(feedback, delay):
    """What was known before each round of a recorded run."""
    rounds = len(feedback.action)
    contexts = np.zeros(rounds) if feedback.obs.context is None else feedback.obs.context
    masks = np.ones((rounds, ARMS), bool) if feedback.obs.available is None else feedback.obs.available
    played_at = np.zeros((rounds, ARMS)) if feedback.probabilities is None else feedback.probabilities.astype(float)
    for i in range(rounds):
        known = np.flatnonzero(contexts[: max(i - delay, 0)] == contexts[i])
        t = i + 1 if feedback.obs.context is None else len(known) + 1
        rewards = feedback.reward[known].astype(float)
        yield Past(t, masks[i], feedback.action[known], rewards, played_at[known], masks[known])


def uniform(past):
    return past.available / past.available.sum()


def epsilon_greedy(past, epsilon):
    best = past.available & (past.mean == past.mean[past.available].max())
    return epsilon * uniform(past) + (1 - epsilon) * best / best.sum()


def exp3(past, gamma):
    return (1 - gamma) * past.softmax(gamma * past.estimates(past.rewards) / ARMS) + gamma * uniform(past)


def exp3_ix(past, eta, gamma):
    return past.softmax(-eta * past.estimates(1 - past.rewards, gamma))


def tsallis(losses, eta):
    def weights(x):
        return 4 / (eta * (losses - x)) ** 2

    least = losses.min()
    return weights(optimize.brentq(lambda x: weights(x).sum() - 1, least - 3 * len(losses) / eta, least - 1 / eta))


def tsallis_inf(past, scale):
    return tsallis(np.where(past.available, past.estimates(1 - past.rewards), np.inf), scale / np.sqrt(past.t))


def gradient_bandit(past, rate, baseline=True, momentum=0.0):
    rewards, steps = past.rewards, np.arange(len(past.rewards))
    earlier = np.where(steps > 0, (rewards.cumsum() - rewards) / np.maximum(steps, 1), rewards)
    ascents = (rewards - baseline * earlier)[:, None] * (np.eye(ARMS)[past.actions] - past.played_at)
    return past.softmax(rate * (1 - momentum ** (steps[::-1] + 1)) / (1 - momentum) @ ascents)


def explore_then_commit(past, pulls):
    return np.where(past.pulls < pulls, np.inf, past.per_arm(lambda rewards: rewards[:pulls].mean()))


def _optimistic(pulls, index):
    return np.where(pulls > 0, index, np.inf)


def ucb1(past, c):
    return _optimistic(past.pulls, past.mean + np.sqrt(c * np.log(past.t) / past.pulls))


def ucb_v(past, zeta, c):
    n, exploration = past.pulls, zeta * np.log(past.t)
    return _optimistic(n, past.mean + np.sqrt(2 * past.per_arm(np.var) * exploration / n) + c * 3 * exploration / n)


def moss(past, c, horizon):
    n = past.pulls
    return _optimistic(n, past.mean + np.sqrt(c * np.log(np.maximum(horizon / (ARMS * n), 1)) / n))


def imed(past):
    mean, best = past.mean, past.mean[past.available].max()
    kl = special.rel_entr(mean, best) + special.rel_entr(1 - mean, 1 - best)
    return _optimistic(past.pulls, -past.pulls * kl - np.log(past.pulls))


def sliding_window(past, window, c):
    n = past.per_arm(len, window)
    return _optimistic(n, past.per_arm(np.mean, window) + np.sqrt(c * np.log(min(past.t, window)) / n))


def discounted(past, discount, c):
    weights = discount ** np.arange(len(past.rewards))[::-1]
    n, total = (np.bincount(past.actions, values, ARMS) for values in (weights, weights * past.rewards))
    return _optimistic(n, total / n + np.sqrt(c * np.log(n.sum()) / n))


def gaussian_posterior(past, std, prior_mean=0.0, prior_std=np.inf):
    precision = 1 / prior_std**2 + past.pulls / std**2
    return (prior_mean / prior_std**2 + past.per_arm(np.sum) / std**2) / precision, precision**-0.5
