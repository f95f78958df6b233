"""The Bayesian learners against SciPy, float64 versions of their papers' formulas, and published values."""

import jax
import numpy as np
import pytest
from scipy import integrate, special, stats

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.learners.bayesian._logit_beta import upper_logit
from tests.learners import bayesian_reference as reference

ALL = np.ones(4, bool)
PULLS, WINS = np.array([0, 3, 20, 200]), np.array([0, 1, 13, 140])


def arms(pulls, totals):
    return learners.ArmStats(np.int32(pulls), jb.Sum(np.float32(totals), np.zeros(len(pulls), np.float32)))


@jax.jit
def _ask(learner, state, obs):
    return (learner.probabilities if isinstance(learner, learners.IDS) else learner.scores)(state, obs)


def answer(learner, pulls=PULLS, totals=WINS, t=1, available=ALL):
    """The scores, or the probabilities of IDS."""
    return np.float64(_ask(learner, arms(pulls, totals), jb.Observation(np.int32(t), available=np.array(available))))


def test_beta_quantiles_from_tiny_shapes_to_millions_of_pulls():
    shapes = np.float32([0.01, 0.5, 1, 2, 5, 13, 100, 1e4, 1e6])
    grid = [x.ravel() for x in np.meshgrid(shapes, shapes, np.float32([0.5, 0.3, 0.1, 1e-3, 1e-7, 1e-20]))]
    logit = np.float64(jax.jit(jax.vmap(upper_logit))(*grid))
    a, b, tail = np.float64(grid)
    found = np.where(logit > 0, special.betainc(b, a, special.expit(-logit)), stats.beta.sf(special.expit(logit), a, b))
    seen = logit < 700  # beyond this, the quantile's distance from 1 underflows in float64
    assert np.isfinite(logit).all() and seen.mean() > 0.9
    np.testing.assert_allclose(special.ndtri(found[seen]), special.ndtri(tail[seen]), atol=2e-3)


@pytest.mark.parametrize(("t", "c", "order"), [(1, 0, 0.5), (50, 0, 0.98), (50, 2, 1 - 1 / (50 * np.log(50) ** 2))])
def test_bayes_ucb_scores_the_posterior_quantile(t, c, order):
    alpha, std, prior_mean = np.array([1, 2, 0.5, 7]), np.array([1, 2, 3, 4]), np.array([0, 1, -1, 2])
    scores = answer(learners.BayesUCB(c, alpha=alpha, beta=3), t=t)
    np.testing.assert_allclose(special.expit(scores), stats.beta.ppf(order, alpha + WINS, 3 + PULLS - WINS), atol=1e-4)
    variance = 1 / (1 / 0.5**2 + PULLS / std**2)
    expected = stats.norm.ppf(order, variance * (prior_mean / 0.5**2 + WINS / std**2), variance**0.5)
    gaussian = learners.BayesUCB(c, std=std, prior_mean=prior_mean, prior_std=0.5)
    np.testing.assert_allclose(answer(gaussian, t=t), expected, atol=1e-5)


def test_knowledge_gradient_by_hand():
    # The means are 1/2, 3/5, 1/4 and 9/10, the last masked. A win takes the first to 2/3; a loss, the second to 1/2.
    pulls, wins, offered = [0, 3, 2, 8], [0, 2, 0, 8], [True, True, True, False]
    learner = learners.KnowledgeGradient(horizon=100)
    np.testing.assert_allclose(answer(learner, pulls, wins, 40, offered)[:3], [0.5 + 60 / 30, 0.6, 0.25], atol=1e-5)
    np.testing.assert_allclose(answer(learner, pulls, wins, 500, offered)[:3], [0.5, 0.6, 0.25], atol=1e-6)
    # Each of two tied leaders gains 1/2 (2/3 - 1/2), and a lone leader at 2/3 gains 1/3 (3/5 - 1/2).
    assert answer(learner, [0, 0, 9, 9], [0] * 4, 40)[:2] == pytest.approx([0.5 + 60 / 12] * 2)
    assert answer(learner, [1, 3, 9, 9], [1, 2, 0, 0], 40)[0] == pytest.approx(2 / 3 + 60 / 30, abs=1e-5)
    assert learners.KnowledgeGradient().prepare(jb.Spec(4), 100) == learner


def test_gaussian_knowledge_gradient_against_an_integral_over_the_next_reward():
    variance = 1 / (1 + PULLS / 4)
    mean = variance * WINS / 4

    def rise(arm):
        def after(z):
            reward = mean[arm] + z * np.sqrt(variance[arm] + 4)
            moved = (mean[arm] / variance[arm] + reward / 4) / (1 / variance[arm] + 1 / 4)
            return np.maximum(moved, np.delete(mean, arm).max()) * stats.norm.pdf(z)

        z = np.linspace(-9, 9, 20_001)
        return integrate.trapezoid(after(z), z) - mean.max()

    scores = answer(learners.KnowledgeGradient(101, std=2, prior_std=1))
    np.testing.assert_allclose(scores, [mean[arm] + 100 * rise(arm) for arm in range(4)], atol=1e-4)


STATES = [
    ([0, 1, 1, 2], [0, 1, 0, 1]),
    (PULLS, WINS),
    ([2, 5, 9, 900], [0, 2, 6, 880]),
    ([30, 300, 40_000, 100_000], [9, 130, 19_900, 50_000]),
    ([50, 400, 2000, 9000], [0, 0, 3, 20]),
]


def assert_least_ratio(p, regret, gain):
    assert p.sum() == pytest.approx(1) and (p > 0).sum() <= 2
    assert (p @ regret) ** 2 / (p @ gain) == pytest.approx(reference.least_ratio(regret, gain), rel=1e-3)


@pytest.mark.parametrize("gain", ["kl", "variance"])
@pytest.mark.parametrize(("pulls", "wins"), np.array(STATES))
def test_ids_minimises_the_information_ratio(gain, pulls, wins):
    expected = reference.beta_ids(1.0 + wins, 2.0 + pulls - wins, gain == "kl")
    assert_least_ratio(answer(learners.IDS(gain, beta=2), pulls, wins), *expected)


@pytest.mark.parametrize(("pulls", "totals"), np.array(STATES))
def test_gaussian_ids_minimises_the_information_ratio(pulls, totals):
    expected = reference.gaussian_ids(totals / (pulls + 1), 0.5 / np.sqrt(pulls + 1))
    assert_least_ratio(answer(learners.IDS(std=0.5, prior_std=0.5), pulls, totals), *expected)


def test_ids_ignores_a_masked_arm_and_shares_a_tie():
    p = answer(learners.IDS(), available=[True, True, True, False])
    assert_least_ratio(p[:3], *reference.beta_ids(1.0 + WINS[:3], 1.0 + (PULLS - WINS)[:3]))
    assert answer(learners.IDS(), available=[False, True, False, False]).tolist() == [0, 1, 0, 0]
    assert answer(learners.IDS(), [5, 1, 5, 1], [0, 1, 0, 1]) == pytest.approx([0, 0.5, 0, 0.5])


def test_gittins_indices_against_a_table_and_a_float64_version():
    learner = learners.Gittins(0.9, size=64)
    # From the tests of GittinsIndices.jl.
    assert answer(learner, [0, 1, 2, 1], [0, 1, 2, 0]) == pytest.approx([0.7029, 0.8001, 0.8452, 0.5001], abs=1e-4)
    pulls, wins = np.array([30, 63, 100, 3000]), np.array([2, 60, 50, 1000])  # two are beyond the table
    expected = [reference.gittins(1 + won, 1 + n - won, 0.9, 100) for n, won in zip(pulls, wins, strict=True)]
    assert answer(learner, pulls, wins) == pytest.approx(expected, abs=3e-4)
    priors = learners.Gittins(0.9, [1, 2, 2, 1], [1, 1, 2, 3], size=64)
    assert answer(priors, [0] * 4, [0] * 4) == pytest.approx([0.7029, 0.8001, 0.6346, 0.3796], abs=1e-4)


@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (1, 10_000), (20, 1000), (0.01, 100), (5000, 5000)])
def test_the_gittins_bonus_is_right_for_any_prior(alpha, beta):
    pulls, wins = np.array([0, 10, 255]), np.array([0, 1, 0])
    a, b = alpha + wins, beta + pulls - wins
    expected = np.array([reference.gittins(*shapes, 0.99, 500) for shapes in zip(a, b, strict=True)])
    found = np.array(answer(learners.Gittins(0.99, alpha, beta), pulls, wins))
    assert found - a / (a + b) == pytest.approx(expected - a / (a + b), rel=0.02)


@pytest.mark.parametrize(
    ("learner", "chance"),
    [
        (learners.BetaThompson([2, 1], [1, 2]), 5 / 6),
        (learners.GaussianThompson([1, 9], [5, 0], [3, 4]), stats.norm.cdf(1)),
    ],
    ids=["Beta", "Gaussian"],
)
def test_thompson_sampling_with_a_prior_for_each_arm(learner, chance):
    def first(key):
        spec, obs = jb.Spec(2), jb.Observation(1)
        return learner.act(learner.init(spec, key), obs, learner.draw(spec, obs.t, key)).action

    actions = jax.jit(jax.vmap(first))(jax.random.split(jax.random.key(0), 10_000))
    assert np.mean(np.asarray(actions) == 0) == pytest.approx(chance, abs=0.015)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: learners.BetaThompson([1, 0, 1]), r"alpha\[1\] must be in \(0, inf\), got 0"),
        (lambda: learners.BetaThompson(beta=[1, 2]), "beta must be one number, or one for each of the 3 arms, got 2"),
        (lambda: learners.GaussianThompson(prior_mean=[0, 1, 0]), "no effect under a flat prior"),
        (lambda: learners.BayesUCB(prior_std=2), "prior_std=2 has no effect on a Beta prior"),
        (lambda: learners.KnowledgeGradient(std=1, alpha=2), "alpha=2 has no effect on Gaussian arms"),
        (lambda: learners.IDS("varience"), "Did you mean 'variance'"),
        (lambda: learners.IDS(alpha=0.1), r"alpha must be in \[0.5, inf\)"),
        (lambda: learners.IDS(points=8), "points must be a whole number from 32"),
        (lambda: learners.Gittins(0.999), "discount, with size=256, must be in"),
        (lambda: learners.Gittins(alpha=[1, 2], beta=[1, 2, 3]), "the same length, got 2 and 3"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        jb.simulate(envs.Bernoulli([0.2, 0.5, 0.8]), build(), horizon=10)
