import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxbandit import theory
from jaxbandit.learners.identification import _thresholds as thresholds
from jaxbandit.theory import families
from tests.theory import best_arm


@pytest.mark.parametrize(
    ("means", "weights", "time"),
    [
        ([0.5, 0.45, 0.43, 0.4], [0.417, 0.390, 0.136, 0.057], 989.79),
        ([0.3, 0.21, 0.2, 0.19, 0.18], [0.336, 0.251, 0.177, 0.132, 0.104], 326.64),
    ],
)
def test_the_published_weights(means, weights, time):
    np.testing.assert_allclose(theory.optimal_weights(means), weights, atol=5e-4)
    assert theory.characteristic_time(means) == pytest.approx(time, abs=0.01)
    assert theory.stopping_time_bound(means, delta=0.1) == pytest.approx(time * 0.8 * np.log(9), rel=2e-5)


def test_gaussian_arms_by_hand():
    # With four equal gaps, x = 1/2 makes the squares sum to 1, so g = gap^2 / (6 std^2) and T* = 3 / g.
    means = [-7, -7, -6.5, -7, -7]
    np.testing.assert_allclose(theory.optimal_weights(means, std=2), np.array([1, 1, 2, 1, 1]) / 6, rtol=1e-5)
    assert theory.characteristic_time(means, std=2) == pytest.approx(288, rel=1e-5)


def test_tied_best_arms_share_the_weight_and_take_infinite_time():
    for means, weights in [([0.5, 0.2, 0.5, 0], [0.5, 0, 0.5, 0]), ([1, 1, 1, 1], [0.25] * 4)]:
        np.testing.assert_array_equal(theory.optimal_weights(means), weights)
        assert theory.characteristic_time(means) == np.inf


@pytest.mark.parametrize(("std", "x64", "tolerance"), [(None, False, 2e-5), (3.0, False, 2e-5), (None, True, 1e-7)])
def test_newtons_few_steps_agree_with_bisection(std, x64, tolerance):
    u = np.random.default_rng(0).random((15, 5))
    edges = [[1, 0, 0, 0, 0], [1, 0.999, 0.5, 0.1, 0], [1e-4, 0, 0, 5e-5, 0], [0.5, 0.499, 0.499, 0.1, 0.498]]
    for means in np.concatenate([u, u**4, 1 - u**2, edges]).astype(np.float32).astype(float):
        weights, time = best_arm.solution(means, std)
        with jax.enable_x64(x64):
            np.testing.assert_allclose(theory.optimal_weights(means, std=std), weights, atol=tolerance)
            assert float(theory.characteristic_time(means, std=std)) == pytest.approx(time, rel=tolerance)


def test_a_small_divergence_keeps_its_digits():
    mean = np.float32([0, 1e-3, 0.1, 0.5, 0.9, 1])[:, None]
    shift = np.float32(np.geomspace(1e-5, 0.45, 60)[None] * np.where(mean > 0.5, -1, 1))
    exact = best_arm.kl(mean.astype(float), mean.astype(float) + shift)
    np.testing.assert_allclose(jax.jit(families.Bernoulli().divergence)(mean, shift), exact, rtol=3e-5)


@pytest.mark.parametrize("delta", [0.5, 0.1, 1e-3, 1e-30])
def test_the_gaussian_threshold_is_just_above_the_theorems(delta):
    excess = float(thresholds.gaussian(jnp.float32(1000), delta, 5)) - best_arm.threshold(1000, delta, 5, std=1)
    assert -1e-4 < excess < 0.02


@pytest.mark.parametrize(
    ("means", "options", "message"),
    [
        ([0.5, 1.5], {}, r"means must be in \[0, 1\]"),
        ([0.5], {}, "at least 2 arms"),
        ([1 - 1e-9, 1, 0, 0, 0], {}, r"float32 can hold, got \[0.999999999, 1.0.*enable_x64"),
        ([0, 1], {"std": 0}, "std must be"),
        ([0, 1], {"std": [1, 2]}, "std must have shape"),
        ([0, 1], {"delta": 0.5}, r"delta must be in \(0, 0.5\)"),
    ],
)
def test_bad_arguments_are_refused(means, options, message):
    with pytest.raises(ValueError, match=message):
        theory.stopping_time_bound(means, **{"delta": 0.1} | options)
