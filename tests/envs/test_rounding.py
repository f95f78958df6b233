"""Problems that float32 would change."""

import jax
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners

CLOSE = [0, 1e6, 1e6 + 0.03]
HALVES = [0.5, 0.5 + 1e-8]
CHANGED = {
    "Gaussian": lambda: envs.Gaussian(CLOSE),
    "a gap that float32 holds exactly": lambda: envs.Gaussian([1e6, 1e6 + 0.125]),
    "two of many arms": lambda: envs.Gaussian([*range(1000), *CLOSE]),
    "Bernoulli": lambda: envs.Bernoulli(HALVES),
    "Tabular": lambda: envs.Tabular([[0.1, 0.9], HALVES]),
    "Piecewise": lambda: envs.Piecewise([[0.1, 0.9], HALVES], [5]),
    "one of many phases": lambda: envs.Piecewise([[0, 1]] * 10 + [[1e8, 1e8 + 1]], range(1, 11), std=0),
    "the edge of a slate": lambda: envs.MultiplePlays([2e6, 1e6, 1e6 + 0.01], 2, std=1),
    "Drifting": lambda: envs.Drifting(HALVES),
    "Adversarial": lambda: envs.Adversarial([CLOSE] * 5),
    "RewardRows": lambda: envs.RewardRows(np.ones((5, 1)), [CLOSE] * 5),
    "Associative": lambda: envs.Associative(payoffs=np.transpose([HALVES, HALVES])),
    "weights": lambda: envs.Logistic(3, 1, weights=np.transpose([CLOSE])),
    "noise": lambda: envs.Gaussian([1e6, 2e6], 0.01),
    "noise about a prior": lambda: envs.Gaussian(envs.Normal(2, 1e6, 1e3), 0.01),
    "changing noise": lambda: envs.Piecewise([[1e6, 2e6]], [], std=0.01),
    "linear noise": lambda: envs.Linear(2, 1, 0.01, weights=[[1e6], [2e6]]),
    "Normal": lambda: envs.Normal(2, 1e6, 0.1),
    "Uniform": lambda: envs.Uniform(2, 1e6, 1e6 + 1),
    "drift": lambda: envs.Drifting([0.4, 0.6], drift=1e-8),
}


@pytest.mark.parametrize("name", CHANGED)
def test_a_change_by_rounding_is_refused_unless_in_float64(name):
    with pytest.raises(ValueError, match=r"float32 cannot resolve .* Use float64.*jax_enable_x64"):
        CHANGED[name]()
    with jax.enable_x64():
        CHANGED[name]()


def test_ordinary_problems_are_accepted():
    random = np.random.default_rng(0)
    for shape in [(1, 10), (1, 10_000), (100, 20), (500, 2), (100_000, 2)] * 10:
        assert envs.Tabular(random.random(shape)).spec.arms == shape[1]
        assert envs.Adversarial(random.normal(100, 10, shape)).spec.arms == shape[1]
    envs.Bernoulli([0.3, 0.1 + 0.2])
    envs.Bernoulli([0, 1e-9])
    envs.Bernoulli(1 - 0.5 ** np.arange(1, 21))
    envs.Bernoulli(0.9 - (np.linspace(0, 1, 1000) - 0.3) ** 2)
    envs.Bernoulli(np.float32([0.1, 0.3, 0.7]) + np.float32([0.6, 0.4, 0]))
    for _ in range(300):
        envs.Gaussian(random.normal(100, 1, 10))
        envs.Bernoulli(random.uniform(0.49, 0.51, 100))
    envs.Gaussian([1e6, 1e6], std=0)
    envs.Gaussian([2.5e6, 2.501e6], std=1e5)
    envs.Drifting(envs.Uniform(3, 0.5, 0.5), drift=0)


def test_float64_keeps_a_small_gap_in_a_table_of_rows():
    with jax.enable_x64():
        env = envs.RewardRows([[0.1]], [CLOSE], replace_rows=True)
        run = jb.rollout(env, learners.Uniform(), horizon=20)
        assert np.asarray(run.features)[0, 0] == 0.1
        np.testing.assert_allclose(np.unique(np.asarray(run.regret))[1], 0.03, rtol=1e-8)
