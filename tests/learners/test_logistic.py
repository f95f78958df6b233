import jax
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.learners.logistic import _beta_step
from tests.support import history, quick_jit


def posterior(logit, variance, reward):
    """The mode and the variance of the logit after the reward, through the parameters of the Beta distribution."""
    a, b = (1 + np.exp(logit)) / variance + reward, (1 + np.exp(-logit)) / variance + 1 - reward
    return np.log(a / b), 1 / a + 1 / b


def updated(w, precision, x, reward):
    """One update in float64, on the whole matrix."""
    direction = np.linalg.solve(precision, x)
    logit, variance = posterior(w @ x, direction @ x, reward)
    step = (logit - w @ x) / (direction @ x)
    return w + step * direction, precision + (1 / variance - 1 / (direction @ x)) * np.outer(x, x)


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


def test_the_step_is_right_at_any_scale():
    logit, variance, reward = np.meshgrid([-200, -8, 0, 0.5, 30], [1e-6, 1, 50, 1e4, 1e10], [0, 0.25, 1])
    error, curvature = jax.tree.map(np.float64, quick_jit(_beta_step)(*map(np.float32, (logit, variance, reward))))
    after = variance / (1 + variance * curvature)
    np.testing.assert_allclose([logit + after * error, after], posterior(logit, variance, reward), rtol=1e-5, atol=1e-7)


def test_thompson_by_hand():
    """A prior variance of 2 stands for Beta(1, 1). One success gives Beta(2, 1), and features of 0 teach nothing."""
    learner, spec, obs = learners.LogisticThompson(2, 1 / 2), jb.Spec(2, features=1), jb.Observation(1)
    state, update = learner.init(spec, None), quick_jit(learner.update)
    for x in 0, 1:
        obs = obs._replace(features=np.full(1, x, np.float32))
        state = update(state, jb.Feedback(obs, 0, 1.0))
    means, spread = np.log([2, 1]), 2 * np.sqrt([1 / 2 + 1, 2])
    np.testing.assert_allclose(learner._sampled_means(state, obs.features, np.ones(2)), means + spread, 1e-5)
