import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.datasets import load_digits

import jaxbandit as jb
from jaxbandit import envs, regressors
from jaxbandit.engine import keys
from jaxbandit.learners.contextual.regression import RegressorEpsilonGreedy, SquareCB
from jaxbandit.protocols import Observation, Spec
from tests.support import compilations, final, history

KEY = jax.random.key(0)


def distribution(learner, predictions, available=None, t=1):
    """What `learner` plays when its regressor predicts `predictions`."""
    state = learner.init(Spec(arms=len(predictions), features=1), KEY)
    state = state._replace(parameters=state.parameters._replace(bias=jnp.array(predictions, jnp.float32)))
    obs = Observation(t, features=jnp.ones(1), available=None if available is None else jnp.array(available))
    return np.asarray(learner.act(state, obs, 0.5).probabilities)


def square_cb(predictions, available, gamma):
    arms = np.flatnonzero(available)
    top = predictions[arms].max()
    best, p = [arm for arm in arms if predictions[arm] == top], np.zeros(len(predictions))
    for arm in set(arms) - set(best):
        p[arm] = 1 / (len(arms) + gamma * (top - predictions[arm]))
    p[best] = (1 - p.sum()) / len(best)
    return p


def epsilon_greedy(predictions, available, epsilon):
    best = available & (predictions == predictions[available].max())
    return epsilon * available / available.sum() + (1 - epsilon) * best / best.sum()


class Float64:
    """The three regressors, with gradients by hand. `layers` are [weights, bias] pairs, the heads last."""

    def __init__(self, layers, logistic=False, sgd=None):
        self.layers, self.logistic, self.sgd = layers, logistic, sgd
        self.squares = [[np.full(part.shape, 0.1) for part in layer] for layer in layers]

    def forward(self, x, arm):
        """Each layer's input, the arm's head, and its output."""
        inputs, head = ([x[arm]], 0) if x.ndim == 2 else ([x], arm)
        for weights, bias in self.layers[:-1]:
            inputs.append(np.maximum(weights @ inputs[-1] + bias, 0))
        return inputs, head, self.layers[-1][0][head] @ inputs[-1] + self.layers[-1][1][head]

    def predict(self, x, arm):
        output = self.forward(x, arm)[2]
        return 1 / (1 + np.exp(-output)) if self.logistic else output

    def learn(self, x, arm, reward):
        (inputs, head, _), guess = self.forward(x, arm), self.predict(x, arm)
        loss = -np.log(guess if reward else 1 - guess) if self.logistic else (guess - reward) ** 2 / 2
        error, slopes = (guess - reward) * np.eye(len(self.layers[-1][1]))[head], []
        for (weights, _), below in zip(self.layers[::-1], inputs[::-1], strict=True):
            slopes = [np.outer(error, below), error, *slopes]
            error = weights.T @ error * (below > 0)
        if self.sgd:
            steps = [self.sgd * slope for slope in slopes]
        else:
            steps = []
            for squares, slope in zip(jax.tree.leaves(self.squares), slopes, strict=True):
                squares += slope**2
                steps.append(0.3 * slope / np.sqrt(squares))
            drop = sum(np.vdot(step, slope) for step, slope in zip(steps, slopes, strict=True))
            steps = [step * loss / drop if drop > loss else step for step in steps]
        for part, step in zip(jax.tree.leaves(self.layers), steps, strict=True):
            part -= step


def test_squarecb_by_hand():
    np.testing.assert_allclose(distribution(SquareCB(gamma=10), [0.8, 0.3]), [6 / 7, 1 / 7], rtol=1e-6)
    np.testing.assert_allclose(distribution(SquareCB(10, exponent=0), [0.8, 0.3], t=999), [6 / 7, 1 / 7], rtol=1e-6)
    np.testing.assert_allclose(distribution(SquareCB(1), [0.8, 0.3], t=100), [6 / 7, 1 / 7], rtol=1e-6)
    masked = distribution(SquareCB(10), [0.8, 1.0, 0.3], [True, False, True])
    np.testing.assert_allclose(masked, [6 / 7, 0, 1 / 7], rtol=1e-6)


def test_epsilon_greedy_shares_a_tie():
    found = distribution(RegressorEpsilonGreedy(0.2), [1, 1, 0, 0])
    np.testing.assert_allclose(found, [0.45, 0.45, 0.05, 0.05], rtol=1e-6)


def test_distributions_on_random_predictions_ties_and_masks():
    rng = np.random.default_rng(0)
    for _ in range(60):
        predictions, available = rng.integers(-3, 3, 5) * rng.choice([0.125, 4096]), rng.random(5) < 0.6
        available[rng.integers(5)] = True
        gamma, epsilon = rng.choice([0, 1, 50, 1e6]), rng.choice([0, 0.3, 1])
        found = distribution(SquareCB(gamma), predictions, available)
        np.testing.assert_allclose(found, square_cb(predictions, available, gamma), rtol=1e-5)
        found = distribution(RegressorEpsilonGreedy(epsilon), predictions, available)
        np.testing.assert_allclose(found, epsilon_greedy(predictions, available, epsilon), rtol=1e-5)


@pytest.mark.parametrize(
    ("learner", "per_arm", "delay", "masked"),
    [
        (SquareCB(), False, 0, False),
        (SquareCB(regressor=regressors.Logistic()), True, 3, True),
        (SquareCB(regressor=regressors.Network((6, 5))), False, 2, True),
        (SquareCB(regressor=regressors.Network(6, optimizer=optax.sgd, learning_rate=0.05)), True, 0, False),
        (RegressorEpsilonGreedy(0.2, regressor=regressors.Linear(optimizer=optax.sgd(0.05))), False, 3, True),
    ],
)
def test_every_round_agrees_with_float64(learner, per_arm, delay, masked):
    env = envs.Delayed(envs.Logistic(4, 3, per_arm=per_arm), delay)
    env = envs.Sleeping(env, 0.7) if masked else env
    regressor = learner.regressor
    first = regressor.parameters(env.spec, keys.round_key(0, keys.LEARNER, 0))
    layers = [[np.array(part, float) for part in layer] for layer in (first if isinstance(first, list) else [first])]
    model = Float64(layers, isinstance(regressor, regressors.Logistic), regressor.optimizer and 0.05)
    outcomes, position = history(env, learner, 200)
    seen = outcomes.feedback
    x = seen.obs.features.astype(float)
    for index in range(200):
        predictions = np.array([model.predict(x[index], arm) for arm in range(4)])
        available = seen.obs.available[index] if masked else np.ones(4, bool)
        if isinstance(learner, SquareCB):
            expected = square_cb(predictions, available, 10 * np.sqrt(index + 1))
        else:
            expected = epsilon_greedy(predictions, available, 0.2)
        np.testing.assert_allclose(seen.probabilities[index], expected, rtol=2e-3)
        if (late := index - delay) >= 0:
            model.learn(x[late], seen.action[late], float(seen.reward[late]))
    for found, expected in zip(*map(jax.tree.leaves, (position.learner.parameters, layers)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert len(layers[-1][1]) == (1 if per_arm else 4)


@pytest.mark.parametrize("regressor", [regressors.Linear(), regressors.Logistic(), regressors.Network()])
def test_a_fresh_regressor_favours_no_arm(regressor):
    fit = regressor.init(Spec(arms=4, features=3), KEY)
    assert np.ptp(regressor.predict(fit, jnp.array([1.0, -2.0, 3.0]))) == 0


@pytest.mark.parametrize("size", [1.0, 1e4])
def test_the_default_step_goes_at_most_half_way_on_features_of_any_size(size):
    regressor, x = regressors.Linear(learning_rate=5), size * jnp.array([1.0, -2.0, 3.0])
    fit = regressor.update(regressor.init(Spec(arms=2, features=3), KEY), x, 1, -35.0)
    np.testing.assert_allclose(regressor.predict(fit, x), [0, -17.5], rtol=1e-5)


@pytest.mark.parametrize(
    ("optimizer", "expected"),
    [
        (optax.adamw(0.05), 0.2),  # each parameter moves by the rate
        (optax.polyak_sgd(), 0.5),  # the step is loss / |gradient|^2 = 1 / 12
        (optax.chain(optax.sgd(1.0), optax.scale_by_backtracking_linesearch(9, decrease_factor=0.5)), 1.5),  # 6, 3, 1.5
    ],
)
def test_first_step_of_optimisers_that_need_the_parameters_or_the_loss(optimizer, expected):
    regressor, x = regressors.Linear(optimizer=optimizer), jnp.array([1.0, 2.0])
    fit = jax.jit(regressor.update)(regressor.init(Spec(arms=2, features=2), KEY), x, 1, 1.0)
    np.testing.assert_allclose(regressor.predict(fit, x), [0, expected], rtol=1e-4)


def test_digits_earns_what_vowpal_wabbit_does_and_the_rate_sweeps_in_one_program():
    x, y = load_digits(return_X_y=True)
    env, options = envs.Classification(x / 16, y), {"horizon": len(y), "seeds": 32}
    swept = final(jb.sweep(env, SquareCB(), {"learning_rate": [0.003, 0.3]}, **options), "reward") / len(y)
    with compilations() as seen:
        jb.sweep(env, SquareCB(), {"learning_rate": [0.01], "gamma": [3, 30]}, **options)
    assert not seen
    default = final(jb.simulate(env, SquareCB(), **options), "reward") / len(y)
    assert default.mean() - 3 * default.std() / np.sqrt(32) > 0.609
    assert abs(default.mean() - swept.sel(learning_rate=0.3).mean()) < 0.02
    assert swept.sel(learning_rate=0.003).mean() < 0.5


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: SquareCB(gamma=-1), ValueError, "gamma"),
        (lambda: SquareCB(exponent=2), ValueError, "exponent"),
        (lambda: SquareCB(regressor=regressors.Linear), TypeError, "pass an instance"),
        (lambda: RegressorEpsilonGreedy(1.5), ValueError, "epsilon"),
        (lambda: regressors.Linear(learning_rate=0), ValueError, "learning_rate"),
        (lambda: regressors.Linear(optimizer="adam"), TypeError, "optimizer"),
        (lambda: regressors.Linear(optimizer=abs), TypeError, "optimizer"),
        (lambda: regressors.Linear(optimizer=optax.adam(0.1), learning_rate=0.1), ValueError, "no effect"),
        (lambda: regressors.Network((8, 0)), ValueError, "hidden"),
        (lambda: jb.simulate(envs.Bernoulli([0.1, 0.9]), SquareCB(), horizon=5), ValueError, "features"),
        (
            lambda: jb.simulate(envs.Linear(2, 2), SquareCB(regressor=regressors.Logistic()), horizon=5),
            ValueError,
            r"rewards in \[0, 1\].*regressors.Linear",
        ),
    ],
)
def test_bad_input(make, error, words):
    with pytest.raises(error, match=words):
        make()


def test_optax_is_not_loaded_until_a_run_needs_it():
    code = "import sys, jaxbandit.learners.contextual.regression as r; r.SquareCB(); sys.exit('optax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
