import functools
import math

import jax
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import entr, logsumexp, softmax

from jaxbandit import theory

MEANS = np.array([[0.9, 0.1, 0.4], [0.2, 0.6, 0.5]])
POLICY = np.array([[0.5, 0.25, 0.25], [0.1, 0.1, 0.8]])
estimate = functools.partial(theory.reward_estimates, contexts=2, arms=3)


def test_estimates_and_regrets_by_hand():
    estimates = estimate([0, 0, 0, 1], [0, 2, 0, 2], [1, 1, 0, 0.4], [0.5, 0.25, 0.5, 0.8])
    np.testing.assert_allclose(estimates.rewards, [[2 / 3, 0, 4 / 3], [0, 0, 0.5]], rtol=1e-6)
    assert estimates.visits.tolist() == [3, 1]
    assert theory.expected_reward(POLICY, *estimates) == pytest.approx(0.75 * 2 / 3 + 0.25 * 0.4)
    assert theory.empirical_regret(POLICY, MEANS, estimates) == pytest.approx(0.75 * 0 + 0.25 * -0.4)
    assert theory.expected_regret(POLICY, MEANS) == pytest.approx((0.325 + 0.12) / 2)
    assert theory.expected_regret(POLICY, MEANS, [1, 4]) == pytest.approx(0.2 * 0.325 + 0.8 * 0.12)


def test_equations_1_and_2_by_hand():
    q = theory.exponential_policy([[math.log(2), 0, 0], [0, 0, 1e4]], 2, [0.25, 0.75, 0])
    np.testing.assert_allclose(q, [[4 / 7, 3 / 7, 0], [0.25, 0.75, 0]], atol=1e-3)
    np.testing.assert_allclose(theory.smoothed_policy([[1, 0, 0]], 0.1), [[0.8, 0.1, 0.1]], rtol=1e-6)


def test_estimates_are_unbiased_under_uneven_play():
    rng, shape = np.random.default_rng(0), (2000, 60)
    context = rng.integers(0, 2, shape)
    action = (rng.random(shape)[..., None] > POLICY.cumsum(axis=1)[context]).sum(axis=2)
    log = context, action, rng.random(shape) < MEANS[context, action], POLICY[context, action]
    found = np.asarray(jax.jit(jax.vmap(estimate))(*log).rewards)
    assert (abs(found.mean(axis=0) - MEANS) < 3.5 * found.std(axis=0) / math.sqrt(2000)).all()


def test_a_long_log_loses_no_small_reward():
    zeros = np.zeros(2_000_001)
    assert estimate(zeros, zeros, zeros + 0.09, zeros + 0.9).rewards[0, 0] == pytest.approx(0.1, rel=2e-5)


def test_a_traced_index_out_of_range_gives_nan():
    assert np.isnan(jax.jit(estimate)(*np.array([[0, 1], [0, -1], [1, 1], [1, 1]])).rewards).all()


def test_blahut_arimoto_traces_the_known_binary_curve():
    gammas = np.geomspace(0.1, 12, 9)
    curve = theory.blahut_arimoto(np.eye(2)[[0, 0, 0, 1]], gammas, tolerance=1e-6)
    # Rate and distortion of a coin with bias 1/4: I = H(1/4) - H(D), where D = 1 / (1 + e^gamma), up to 1/4.
    wrong = np.minimum(1 / (1 + np.exp(gammas)), 0.25)
    information = entr([0.25, 0.75]).sum() - entr(wrong) - entr(1 - wrong)
    objective = gammas * curve.reward - curve.information
    np.testing.assert_allclose(objective, gammas * (1 - wrong) - information, atol=3e-6)
    steep = abs(gammas - math.log(3)) > 0.1  # at ln 3, where the second arm comes in, the objective is flat
    np.testing.assert_allclose(curve.reward[steep], 1 - wrong[steep], atol=1e-4)
    np.testing.assert_allclose(curve.information[steep], information[steep], atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_blahut_arimoto_reaches_the_maximum_of_a_general_optimiser(seed):
    rewards, gammas = np.random.default_rng(seed).random((7, 4)), np.array([0.3, 3, 30, 3000])
    curve = jax.jit(jax.vmap(theory.blahut_arimoto, (None, 0)))(rewards, gammas)
    assert curve.converged.all()
    for gamma, policy in zip(gammas, np.asarray(curve.policy, float), strict=True):
        policy = policy / policy.sum(axis=1, keepdims=True)
        information = entr(policy.mean(axis=0)).sum() - entr(policy).sum(axis=1).mean()
        best = minimize(
            lambda z, gamma=gamma: -logsumexp(gamma * rewards, b=softmax(z), axis=1).mean(),
            np.zeros(4),
            method="Nelder-Mead",
            options={"fatol": 1e-10, "xatol": 1e-6, "initial_simplex": np.vstack([np.zeros(4), np.eye(4)])},
        )
        assert gamma * (policy * rewards).sum(axis=1).mean() - information == pytest.approx(-best.fun, abs=2e-5)


def test_running_out_of_steps_is_reported():
    with pytest.raises(ValueError, match=r"max_steps=2 at gamma=0\.5"):
        theory.blahut_arimoto(MEANS, 0.5, max_steps=2)
    assert not jax.jit(theory.blahut_arimoto)(MEANS, 0.5, max_steps=2).converged


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.mutual_information(POLICY / 2), "policy must sum to 1 over the arms, got 0.5"),
        (lambda: theory.mutual_information([[1.5, -0.5]]), "policy must be in"),
        (lambda: theory.mutual_information([0.5, 0.5]), r"policy must have shape \(contexts, arms\)"),
        (lambda: theory.expected_regret(POLICY[:1], MEANS), r"shape \(contexts=2, arms=3\), got shape \(1, 3\)"),
        (lambda: theory.expected_reward(POLICY, MEANS, [0, 0]), "sum of weights"),
        (lambda: theory.expected_reward(POLICY, MEANS, [2, -1]), "weights must be in"),
        (lambda: theory.smoothed_policy(POLICY, 0.4), "got 0.4 with 3 arms"),
        (lambda: theory.exponential_policy(MEANS, [1, 2, 3]), "gamma must have shape"),
        (lambda: theory.blahut_arimoto(MEANS, [1, -1]), "gamma must be in"),
        (lambda: estimate([2], [0], [1], [0.5]), "context must be a whole number from 0 to 1, got 2"),
        (lambda: estimate([0], [0], [1], [0]), r"probability must be in \(0, 1\]"),
        (lambda: estimate([0, 1], [0, 1], [1], [0.5, 0.5]), r"reward must have shape \(rounds=2\)"),
    ],
)
def test_bad_arguments_are_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("gamma", [3.0, 20.0, 300.0])
def test_information_has_its_gradient_at_a_sharp_policy(gamma):
    # Each context gives its own arm q = sigmoid(gamma / 2), so I = ln 2 - H(q) and dI/dgamma = gamma q (1 - q) / 4.
    slope = jax.grad(lambda gamma: theory.mutual_information(theory.exponential_policy(np.eye(2) / 2, gamma)))(gamma)
    assert float(slope) == pytest.approx(gamma / (16 * math.cosh(gamma / 4) ** 2), rel=1e-3, abs=1e-12)
