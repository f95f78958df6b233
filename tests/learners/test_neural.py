import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import stats

import jaxbandit as jb
from jaxbandit import learners, regressors
from jaxbandit.backend.layout import layout_of
from jaxbandit.engine import keys, rounds
from jaxbandit.learners.contextual.neural import NeuralLinearState
from tests.support import quick_jit

NETWORK = regressors.Network([8], optimizer=optax.adam, learning_rate=0.02)
LEARNER = learners.NeuralLinear(NETWORK, every=200, steps=300, memory=300, a=1.5, b=0.1)
RANDOM, KEY = np.random.default_rng(0), keys.round_key(0, keys.LEARNER, 0)
X, ARMS = RANDOM.normal(size=(420, 6)).astype(np.float32), RANDOM.integers(0, 2, 420, np.int32)
REWARDS = np.float32((2 * ARMS - 1) * (abs(X[:, 0]) - abs(X[:, 1])))  # not linear, and four features do not matter


def last_layer(state, x):
    for weights, bias in state.fit.parameters[:-1]:
        x = np.maximum(x @ np.float64(weights).T + np.float64(bias), 0)
    return np.concatenate([x, np.ones((*x.shape[:-1], 1))], axis=-1)


@pytest.fixture(scope="module")
def states():
    """The last state with training, and without. The last training keeps 300 of 400 rewards, and 20 more follow."""

    @quick_jit
    def taught(learner):
        def step(state, row):
            return learner.update(state, jb.Feedback(jb.Observation(1, features=row[0]), *row[1:])), None

        return jax.lax.scan(step, learner.init(jb.Spec(2, features=6), KEY), (X, ARMS, REWARDS))[0]

    return taught(LEARNER), taught(LEARNER.replace(steps=0))


def draws(state, x):
    spec = jb.Spec(2, features=6, per_arm=x.ndim == 2)

    def draw(t):
        noise = LEARNER.draw(spec, t, keys.round_key(0, keys.LEARNER, t))
        return LEARNER._sampled_means(state, x, *noise[1:])

    return np.asarray(quick_jit(lambda: jax.lax.map(draw, jnp.arange(10_000)))())


def assert_posterior(found, z, rewards, query):
    """The draws follow Student's t, as computed in float64 from all the examples at once."""
    precision = 0.25 * np.eye(9) + z.T @ z
    m = np.linalg.solve(precision, z.T @ rewards)
    a, b = 1.5 + len(z) / 2, 0.1 + (rewards @ rewards - m @ precision @ m) / 2
    law = stats.t(2 * a, m @ query, np.sqrt(b / a * query @ np.linalg.solve(precision, query)))
    assert stats.kstest(found, law.cdf).pvalue > 1e-3


def test_draws_follow_the_posterior_on_the_trained_layer(states):
    z, found = last_layer(states[0], X), draws(states[0], X[0])
    for arm in range(2):
        own = (arm == ARMS) & (np.arange(420) >= 100)
        assert_posterior(found[:, arm], z[own], np.float64(REWARDS[own]), z[0])


def test_arms_with_their_own_features_share_one_draw(states):
    """With one example the tails are heavy. The difference between two arms tests their covariance too."""
    *hidden, heads = states[0].fit.parameters
    fit = states[0].fit._replace(parameters=[*hidden, jax.tree.map(lambda head: np.asarray(head)[:1], heads)])
    z = last_layer(states[0], X[:2])
    posterior = quick_jit(lambda: LEARNER._prior(fit).add(np.float32(z[0]), 0, 2.0, 1))()
    found = draws(NeuralLinearState(fit, posterior, None, 1, KEY), X[:2])
    for mix in np.array([[1, 0], [1, -1]]):
        assert_posterior(found @ mix, z[:1], np.array([2.0]), mix @ z)


def test_training_finds_features_that_a_random_layer_lacks(states):
    x = np.random.default_rng(1).normal(size=(1000, 6))
    truth = np.outer(abs(x[:, 0]) - abs(x[:, 1]), [-1, 1])
    trained, untrained = (
        np.mean((last_layer(state, x) @ np.float64(state.posterior.ridge.weights.value).T - truth) ** 2)
        for state in states
    )
    assert trained < 0.05 < 0.5 < untrained


def test_a_round_only_indexes_the_examples_so_they_are_not_copied(states):
    feedback = jb.Feedback(jb.Observation(1, features=X[0]), ARMS[0], REWARDS[0])
    tables = layout_of(jax.make_jaxpr(rounds.learn)(LEARNER, states[0], feedback), True, True).tables
    assert {column.shape for column in states[0].examples} <= tables


def test_by_default_it_keeps_every_reward_of_a_slate():
    assert learners.NeuralLinear().prepare(jb.Spec(4, features=1, slate=jb.Slate(3)), 10).memory == 30


@pytest.mark.parametrize("setting", [{"network": regressors.Linear()}, {"every": 0}, {"memory": 0}, {"b": 0}], ids=str)
def test_bad_settings_are_refused(setting):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(setting))} must be"):
        learners.NeuralLinear(**setting)
