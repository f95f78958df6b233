"""Beta Thompson and KL-UCB."""

import jax
import numpy as np
import pytest
from scipy import special

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.learners.stochastic.klucb import kl_upper_bound
from tests.support import TEN_ARMS, assert_matches, final, history


def bisected(p, budget):
    low, high = p + 0 * budget, np.ones_like(p + budget)
    for _ in range(60):
        q = (low + high) / 2
        inside = special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q) <= budget
        low, high = np.where(inside, q, low), np.where(inside, high, q)
    return low


def test_the_kl_bound_is_exact_to_float32_over_the_whole_range():
    edge = np.geomspace(1e-7, 0.5, 60)
    p = np.concatenate([[0, 1], edge, 1 - edge]).astype(np.float32)[:, None]
    budget = np.append(0, np.geomspace(1e-8, 60, 90)).astype(np.float32)
    np.testing.assert_allclose(
        jax.jit(kl_upper_bound)(p, budget), bisected(p.astype(float), budget.astype(float)), atol=3e-7
    )


def test_klucb_plays_the_top_float64_index():
    fed = history(envs.Bernoulli(TEN_ARMS), learners.KLUCB(c=3), 1000)[0].feedback
    played = np.eye(10)[fed.action]
    pulls, wins = played.cumsum(0)[9:-1], (played * fed.reward[:, None]).cumsum(0)[9:-1]
    log = np.log(np.arange(11, 1001))[:, None]
    index = bisected(wins / pulls, (log + 3 * np.log(log)) / pulls)
    assert sorted(fed.action[:10]) == list(range(10))
    np.testing.assert_allclose((index * played[10:]).sum(axis=1), index.max(axis=1), atol=1e-6)


@pytest.mark.parametrize(
    ("learner", "regret", "error"),
    [
        (learners.BetaThompson(), 47.4, 0.4),
        (learners.KLUCB(), 69.6, 0.8),
        (learners.KLUCB(), 67.06, 0.4),  # pymab 2.0.1, on 1,024 runs
    ],
)
def test_regret_matches_other_libraries(learner, regret, error):
    assert_matches(final(jb.simulate(envs.Bernoulli(TEN_ARMS), learner, horizon=10_000, seeds=512)), regret, error)


def test_a_fractional_reward_is_a_win_with_that_probability():
    env = envs.RewardRows([[0.0]], [[0.3]], replace_rows=True)
    wins, losses = history(env, learners.IgnoreContext(learners.BetaThompson()), 10_000)[1].learner
    assert wins + losses == 10_000
    assert abs(wins - 3000) < 3.5 * np.sqrt(10_000 * 0.21)
