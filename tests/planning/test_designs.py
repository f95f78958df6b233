"""The default designs, against closed forms and values worked by hand."""

import numpy as np
import pytest
from scipy import stats

from jaxbandit.planning import epsilon_greedy, thompson
from jaxbandit.planning.designs import chance_of_being_best


def test_the_chance_of_being_best_of_two():
    """Beta(a, b) is the a-th smallest of a + b - 1 uniform numbers, so the answer is a hypergeometric tail."""
    first = np.array([[1, 1], [1, 2], [31, 970], [1, 1], [3, 99], [1, 10**6], [30_000, 10**6], [10**5, 1], [2, 40]])
    second = np.array([[1, 1], [2, 1], [41, 960], [30_000, 10**6], [900, 10**4], [2, 10**6], [30_100, 10**6], [9, 1]])
    (a, b), (c, d) = first.repeat(len(second), axis=0).T, np.tile(second, (len(first), 1)).T
    wanted = stats.hypergeom.cdf(a - 1, a + b + c + d - 2, a + b - 1, a + c - 1)
    found = chance_of_being_best(np.stack([a, c], axis=1), np.stack([b, d], axis=1))
    np.testing.assert_allclose(found, np.stack([wanted, 1 - wanted], axis=1), rtol=0, atol=1e-7)


@pytest.mark.parametrize("a", [[1, 2, 3], [1, 50, 10**4, 10**4], [700] * 99 + [2000]])
def test_the_chance_of_being_best_of_many(a):
    a = np.array([a], float)  # Beta(a, 1) is the largest of a uniform numbers
    np.testing.assert_allclose(chance_of_being_best(a, np.ones_like(a)), a / a.sum(), rtol=0, atol=1e-9)


def test_thompsons_shares_vary_as_those_of_a_thousand_decisions():
    runs = 2000
    shares = thompson([[1, 0]] * runs, [[1, 0]] * runs, [np.random.default_rng(seed) for seed in range(runs)])[:, 0]
    assert shares.mean() == pytest.approx(2 / 3, abs=0.001)  # Beta(2, 1) against a uniform number
    assert shares.std() == pytest.approx(np.sqrt(2 / 9 / 1000), rel=0.05)


def test_epsilon_greedy_shares_a_tie_and_counts_no_visitors_as_a_rate_of_0():
    found = epsilon_greedy([[1, 3, 0], [0, 0, 0], [0, 1, 0]], [[10, 30, 9], [5, 0, 5], [0, 99, 1]], [], 0.3)
    np.testing.assert_allclose(found, [[0.45, 0.45, 0.1], [1 / 3] * 3, [0.1, 0.8, 0.1]])


@pytest.mark.parametrize(
    ("visitors", "message"),
    [([[1, 1]], r"conversions\)\[0, 1\] must be"), ([[5]], "shape of conversions"), ([[5, 5]], "each of the 1 runs")],
)
def test_impossible_counts_are_refused(visitors, message):
    with pytest.raises(ValueError, match=message):
        thompson([[1, 2]], visitors, [])
