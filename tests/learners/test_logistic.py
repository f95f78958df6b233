import jax
import numpy as np
import pytest
from scipy import optimize, special

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.learners.contextual.logistic import _step
from tests.support import history, quick_jit


def updated(w, precision, x, reward):
    """One update in float64, by a general solver on all the weights."""

    def slope(v):
        return precision @ (v - w) + (special.expit(v @ x) - reward) * x

    new = optimize.root(slope, w, tol=1e-12).x
    return new, precision + (reward - special.expit(w @ x)) * (reward - special.expit(new @ x)) * np.outer(x, x)


@pytest.mark.parametrize("per_arm", [False, True])
def test_ucb_agrees_round_by_round_with_float64(per_arm):
    env = envs.Logistic(3, 2, per_arm=per_arm, weights=envs.Normal(2 if per_arm else (3, 2), std=3))
    outcomes, last = history(env, learners.LogisticUCB(0.7, 0.1), 300)
    fed, models = outcomes.feedback, [(np.zeros(2), 0.1 * np.eye(2))] * 3
    for x, arm, reward in zip(fed.obs.features.astype(float), fed.action, fed.reward, strict=True):
        rows = np.broadcast_to(x, (3, 2))
        index = [w @ x + 0.7 * np.sqrt(x @ np.linalg.solve(a, x)) for (w, a), x in zip(models, rows, strict=True)]
        assert index[arm] > max(index) - 1e-4
        new = updated(*models[arm], rows[arm], reward)
        models = [new if per_arm or other == arm else old for other, old in enumerate(models)]
    for (w, precision), weights, root in zip(models, last.learner.weights.value, last.learner.root, strict=False):
        np.testing.assert_allclose(weights, w, atol=1e-4)
        np.testing.assert_allclose(root.T @ root, np.linalg.inv(precision), atol=1e-4)


def test_the_mode_is_found_at_any_scale():
    mean, variance, reward = np.meshgrid([-200, -8, 0, 0.5, 30], [0, 1e-6, 1, 50, 1e4, 1e10], [0, 0.25, 1])
    error, curvature = jax.tree.map(np.float64, quick_jit(_step)(*map(np.float32, (mean, variance, reward))))

    @np.vectorize
    def mode(m, v, r):
        return optimize.brentq(lambda z: m - z + v * (r * special.expit(-z) - (1 - r) * special.expit(z)), -1e3, 1e3)

    found = mean + variance * error / (1 + variance * curvature)
    np.testing.assert_allclose(found, mode(mean, variance, reward), atol=1e-4)


def test_thompson_by_hand():
    """With a prior variance of 4 ln 3, one success moves the logit to ln 3, where p = 3/4. It was 1/2."""
    learner, spec, obs = learners.LogisticThompson(2, 1 / (4 * np.log(3))), jb.Spec(2, features=1), jb.Observation(1)
    obs = obs._replace(features=np.ones(1, np.float32))
    state = quick_jit(learner.update)(learner.init(spec, None), jb.Feedback(obs, 0, 1.0))
    means, spread = np.log([3, 1]), 2 / np.sqrt([learner.ridge + 1 / 2 * 1 / 4, learner.ridge])
    np.testing.assert_allclose(learner._sampled_means(state, obs.features, np.ones(2)), means + spread, 1e-5)
