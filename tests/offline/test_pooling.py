"""Rows of one context share the draws of an agent whose probabilities have no closed form."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit import data, offline
from jaxbandit.offline.pooling import Pools

CHANCES = np.array([0.5, 0.2])  # of arm 1, in each context
ROWS = 2000


class Coin(jb.Learner):
    reads = "context"

    def init(self, spec, key):
        return ()

    def draw(self, spec, t, key):
        return jax.random.uniform(key)

    def act(self, state, obs, noise):
        return jb.Decision((noise < jnp.asarray(CHANCES)[obs.context]).astype(jnp.int32))

    def update(self, state, feedback):
        return state


def test_pools_by_hand():
    frame = pd.DataFrame(
        {"action": [0, 0, 1, 1, 0], "reward": [1, 5, 2, 5, 9], "propensity": [0.5, 0.5, 0.5, 0.25, 0.5]}
    )
    pools = Pools.of(data.log(frame), np.array([7, 3, 7, 7, 7]), np.array([[0.0], [0], [0], [0], [1]]))
    assert pools.draws(10).tolist() == [4, 10, 4, 4, 10]
    table = np.array([[1, 0], [1, 0], [0.5, 0.5], [0, 1], [0, 1]])
    np.testing.assert_allclose(pools.share(table), [-1.5, 0, 0, 1.5, 0])  # in the pool, the arms are worth 1 and 4
    np.testing.assert_allclose(table[:, 1], [0.5, 0, 0.5, 0.5, 1])


def test_a_log_without_pools_keeps_its_draws():
    pools = Pools.of(data.log(pd.DataFrame({"action": [0, 1], "reward": 1}), propensity=0.5), None, np.eye(2))
    assert pools.draws(10).tolist() == [10, 10]
    assert pools.share(table := np.eye(2)).tolist() == [0, 0]
    assert table.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("each", [1, 4])
def test_the_intervals_allow_for_shared_draws(each):
    """Both contexts are worth 0.5 and the rewards are certain, so the draws are the only error of `dr`."""
    context, action = np.arange(ROWS) % 2, np.arange(ROWS) // 2 % 2
    paid = np.array([[0.1, 0.9], [0.4, 0.9]])
    frame = pd.DataFrame({"context": context, "action": action, "reward": paid[context, action]})
    log, agent = data.log(frame, propensity=0.5, context="context"), jb.Agent(Coin(), jb.Spec(2, contexts=2))
    error = np.sqrt(np.mean(CHANCES * (1 - CHANCES) * np.diff(paid)[:, 0] ** 2) / (each * ROWS))
    found = [offline.evaluate(log, agent, draws=each * ROWS // 2, seed=seed).loc["dr"] for seed in range(8)]
    value, low, high, _ = np.array(found).T
    np.testing.assert_allclose((high - low) / 2, 1.96 * error, rtol=0.1, atol=1 / ROWS)
    assert 0.4 * error < np.sqrt(np.mean((value - 0.5) ** 2)) < 2 * error

    against_fixed = offline.evaluate(log, [1, 0], baseline=agent, draws=each * ROWS // 2).loc["dr"]
    assert against_fixed["high"] - against_fixed["low"] > 2 * 1.96 * error
    assert not offline.evaluate(log, agent, baseline=agent, draws=10).loc["dr", ["value", "low", "high"]].any()
