"""The Bayesian learners' formulas as their papers write them, in float64 with SciPy."""

import itertools

import numpy as np
from scipy import optimize, special, stats


def _ids(arms, partial_means, points, kl):
    """Algorithms 2 and 3 of Russo and Van Roy, by Gauss and Legendre's rule between the arms' quantiles."""
    tails = special.ndtr(-np.linspace(0, 12, points))[:, None]
    edges = np.unique(np.concatenate([arms.ppf(tails[tails[:, 0] > 1e-16]), arms.isf(tails)]))
    nodes, weights = np.polynomial.legendre.leggauss(3)
    half = np.diff(edges)[:, None] / 2
    x, dx = (edges[:-1, None] + half * (1 + nodes)).reshape(-1, 1), (half * weights).reshape(-1, 1)
    inside = (x[:, 0] > arms.support()[0].max()) & (x[:, 0] < arms.support()[1].min())
    x, dx = x[inside], dx[inside]
    cdf, mean = arms.cdf(x).clip(1e-200), arms.mean()
    top = arms.pdf(x) * dx * cdf.prod(1, keepdims=True) / cdf
    chance = top.sum(0).clip(1e-200)
    given = top.T @ (partial_means(x) / cdf) / chance[:, None]
    np.fill_diagonal(given, (top * x).sum(0) / chance)
    # E[largest mean] - E[mean b], in a form that keeps a tiny regret.
    log_cdf = np.log1p(-arms.sf(x).clip(0, 1 - 1e-16))
    others = np.stack([np.delete(log_cdf, b, 1).sum(1) for b in range(len(mean))], 1)
    regret = (cdf * -np.expm1(others) * dx).sum(0)
    if kl:
        given = given.clip(0, 1)
    distance = special.kl_div(given, mean) + special.kl_div(1 - given, 1 - mean) if kl else (given - mean) ** 2
    return regret, chance @ distance


def beta_ids(a, b, kl=True, points=40):
    """Each arm's expected regret and gain."""
    return _ids(stats.beta(a, b), lambda x: a / (a + b) * special.betainc(a + 1, b, x), points, kl)


def gaussian_ids(mean, std, points=40):
    arms = stats.norm(mean, std)
    return _ids(arms, lambda x: mean * arms.cdf(x) - std**2 * arms.pdf(x), points, kl=False)


def least_ratio(regret, gain):
    """By a search over each pair of arms."""
    q = special.expit(np.linspace(-40, 40, 4001))
    q = np.stack([q, q[::-1]], 1)
    pairs = map(list, itertools.combinations(range(len(regret)), 2))
    return min(((q @ regret[pair]) ** 2 / (q @ gain[pair]).clip(1e-300)).min() for pair in pairs)


def gittins(a, b, discount, depth):
    def advantage(rate):
        value = np.maximum(rate, (a + np.arange(depth + 1)) / (a + b + depth)) / (1 - discount)
        for pulls in reversed(range(depth)):
            p = (a + np.arange(pulls + 1)) / (a + b + pulls)
            pull = p * (1 + discount * value[1:]) + (1 - p) * discount * value[:-1]
            value = np.maximum(rate / (1 - discount), pull)
        return pull[0] - rate / (1 - discount)

    return optimize.brentq(advantage, 0, 1, xtol=1e-12)
