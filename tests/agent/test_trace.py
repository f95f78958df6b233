"""`trace`, `train` and `Agent` are the same run as a seed of `simulate`."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners
from tests.support import compilations

COINS = envs.Bernoulli([0.2, 0.5, 0.8])
TABLE = envs.Tabular([[0.2, 0.5, 0.8], [0.9, 0.5, 0.1]])
GAMES = {
    "plain": (COINS, learners.UCB1()),
    "contexts, masks, delay": (envs.Delayed(envs.Sleeping(TABLE), 3), learners.EXP3()),
    "features, batches": (envs.Batched(envs.Linear(3, 2, per_arm=True), 7), learners.LinThompson()),
}


def shown(row, spec):
    """The arguments of `act` in a row of a trace."""
    features = row.filter(like="feature_").to_numpy(float)
    return {
        "context": row["context"] if spec.contexts else None,
        "features": features.reshape((spec.arms, -1) if spec.per_arm else -1) if spec.features else None,
        "available": row.filter(like="available_").to_numpy(bool) if spec.masked else None,
    }


@pytest.mark.parametrize("game", GAMES)
def test_a_trace_is_the_same_seed_of_simulate(game):
    data = jb.simulate(*GAMES[game], horizon=200, seeds=[2, 7], record="all").data.sel(seed=7)
    rounds = jb.trace(*GAMES[game], horizon=200, seed=7)
    assert rounds.index.tolist() == data.t.values.tolist()
    np.testing.assert_allclose(rounds[["reward", "regret"]].cumsum().T, [data.reward, data.regret], atol=1e-4)
    np.testing.assert_array_equal((rounds.regret == 0).cumsum(), data.optimal)


@pytest.mark.parametrize("game", GAMES)
def test_an_agent_fed_a_trace_takes_its_actions_and_ends_as_train_does(game):
    env, learner = GAMES[game]
    rounds = jb.trace(env, learner, horizon=200, seed=7)
    agent, told = jb.Agent(learner, env, seed=7, horizon=200), 0
    for t, row in rounds.iterrows():
        if "propensity" in row:
            expected = row.filter(like="probability_").to_numpy(float)
            np.testing.assert_allclose(agent.probabilities(**shown(row, env.spec)), expected, rtol=1e-4)
            assert row["propensity"] == expected[int(row["action"])]
        assert agent.act(**shown(row, env.spec)) == row["action"]
        due = int(env.revealed(t))
        agent.update(rounds.reward.iloc[told:due], t=rounds.index[told:due])
        told = due
    assert agent.waiting == list(range(told + 1, 201))
    agent.update(rounds.reward.iloc[told:])

    trained = jb.train(env, learner, horizon=200, seed=7)
    assert (trained.t, trained.waiting, trained.learner) == (200, [], agent.learner)
    for mine, theirs in zip(*(jax.tree.leaves(each.state) for each in (agent, trained)), strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-4, atol=1e-5)


def test_a_trained_agent_goes_on_as_the_longer_run_does():
    agent = jb.train(COINS, learners.UCB1(), horizon=150, seed=7)
    for row in jb.trace(COINS, learners.UCB1(), horizon=200, seed=7).loc[151:].itertuples():
        assert agent.act() == row.action
        agent.update(row.reward)


def test_the_state_columns_are_the_state_after_each_round():
    rounds = jb.trace(COINS, learners.UCB1(), horizon=100, state=True)
    played = pd.get_dummies(rounds.action)
    np.testing.assert_array_equal(rounds.filter(like="state.pulls_"), played.cumsum())
    np.testing.assert_array_equal(rounds.filter(like="state.total.value_"), played.mul(rounds.reward, axis=0).cumsum())
    assert list(rounds)[:7] == [*(f"probability_{arm}" for arm in range(3)), "action", "propensity", "reward", "regret"]


def test_a_long_trace_reuses_the_compilation_and_loses_no_round():
    jb.trace(COINS, learners.UCB1(), horizon=1)
    with compilations() as seen:
        rounds = jb.trace(COINS, learners.UCB1(c=1.0), horizon=1_000_000, seed=7)
    assert not seen
    final = jb.simulate(COINS, learners.UCB1(c=1.0), horizon=1_000_000, seeds=[2, 7]).data.sel(seed=7, t=1_000_000)
    assert (len(rounds), rounds.reward.sum()) == (1_000_000, final.reward)


class Strays(learners.UCB1):
    def act(self, state, obs, noise):
        return jb.Decision(jnp.where(obs.t == 70, 3, 0))


class Spoils(learners.Uniform):
    def init(self, spec, key):
        return 1.0

    def probabilities(self, state, obs):
        return jnp.ones(3) / 3

    def update(self, state, feedback):
        return jnp.sqrt(69.5 - feedback.obs.t)


@pytest.mark.parametrize(("learner", "cause"), [(Strays(), "invalid action"), (Spoils(), "state holds a non-finite")])
def test_a_fault_raises_as_in_simulate(learner, cause):
    message = rf"learner '{type(learner).__name__}', seed 5, round 70\b.*{cause}"
    with pytest.raises(ValueError, match=message):
        jb.trace(COINS, learner, horizon=200, seed=5)
    agent = jb.Agent(learner, COINS, seed=5)
    with pytest.raises(ValueError, match=message):
        for _ in range(70):
            agent.act()
            agent.update(1)


def test_train_raises_on_a_fault_in_feedback_delivered_at_the_end():
    with pytest.raises(ValueError, match=r"'Spoils', seed 0.*non-finite"):
        jb.train(envs.Delayed(COINS, 5), Spoils(), horizon=72)


def test_bad_arguments_of_trace():
    with pytest.raises(ValueError, match="seed must be a whole number from 0"):
        jb.trace(COINS, learners.UCB1(), horizon=10, seed=-1)
    with pytest.raises(TypeError, match="seed must be a whole number"):
        jb.trace(COINS, learners.UCB1(), horizon=10, seed=None)
    with pytest.raises(TypeError, match="learner must be of type Learner"):
        jb.trace(COINS, {"UCB1": learners.UCB1()}, horizon=10)
    with pytest.raises(ValueError, match=r"GB.*state=False"):
        jb.trace(envs.Bernoulli(np.full(500, 0.5)), learners.UCB1(), horizon=2e9, state=True)


def test_rewards_out_of_order_go_to_their_own_rounds():
    agent = jb.Agent(learners.UCB1(), COINS)
    arms = [agent.act() for _ in range(8)]
    rewards = np.arange(8) / 8
    agent.update(rewards[5], t=6)
    agent.update(rewards[[7, 0]], t=[8, 1])
    assert agent.waiting == [2, 3, 4, 5, 7]
    agent.update(rewards[[1, 2, 3, 4, 6]])
    assert len(set(arms)) > 1
    np.testing.assert_array_equal(agent.state.total.value, np.bincount(arms, rewards, 3))


@pytest.mark.parametrize(
    ("reward", "t", "error", "message"),
    [
        (-35, 2, ValueError, r"reward must be in \[0, 1\], as the spec says, got -35"),
        ([1, np.nan], None, ValueError, "reward must be finite"),
        ("1", 2, TypeError, "reward must be a number"),
        ([1, 1, 1], None, ValueError, r"3 reward\(s\), but 2 round\(s\) are waiting"),
        (1, None, ValueError, r"1 reward\(s\), but the 2 rounds \[2, 3\] are waiting. Pass t="),
        (1, 1, ValueError, r"from the waiting rounds \[2, 3\]; got \[1\]"),
        ([1, 1], [2, 2], ValueError, "different numbers"),
        ([1, 1], 2, ValueError, "one round for each of the 2"),
    ],
)
def test_a_refused_update_changes_nothing(reward, t, error, message):
    agent = jb.Agent(learners.UCB1(), COINS)
    for _ in range(3):
        agent.act()
    agent.update(True, t=1)
    with pytest.raises(error, match=message):
        agent.update(reward, t)
    assert (agent.waiting, agent.state.pulls.sum()) == ([2, 3], 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"context": None}, "context is needed"),
        ({"context": 2}, "context must be a whole number from 0 to 1, got 2"),
        ({"features": [1, 0, 1]}, r"features must have shape \(2,\), got shape \(3,\)"),
        ({"features": [1, np.nan]}, r"features\[1\] must be finite"),
        ({"features": [1, 0.5]}, "features must hold only 0 and 1"),
        ({"available": None}, "available is needed"),
        ({"available": [0, 1, 2]}, "available must hold only 0 and 1"),
        ({"available": [False] * 3}, "at least one arm"),
    ],
)
def test_a_refused_round_is_not_played(given, message):
    agent = jb.Agent(learners.UCB1(), jb.Spec(3, contexts=2, features=2, boolean=True, masked=True))
    with pytest.raises(ValueError, match=message):
        agent.act(**{"context": 0, "available": [True] * 3} | given)
    assert agent.t == 0


def test_what_an_agent_refuses():
    with pytest.raises(ValueError, match="available was given, but the spec has masked=False"):
        jb.Agent(learners.UCB1(), COINS).act(available=[True, False, True])
    with pytest.raises(ValueError, match="pass horizon="):
        jb.Agent(learners.EXP3(), COINS)
    with pytest.raises(TypeError, match="env_or_spec must be of type Spec"):
        jb.Agent(learners.UCB1(), 3)
    with pytest.raises(ValueError, match="no closed form"):
        jb.Agent(Strays(), COINS).probabilities()


def test_a_learner_can_refuse_late_feedback_that_the_spec_did_not_announce():
    class Prompt(learners.UCB1):
        def prepare(self, spec, horizon):
            if spec.backlog:
                raise ValueError("needs each reward at once")
            return self

    agent = jb.Agent(Prompt(), COINS)
    agent.act()
    with pytest.raises(ValueError, match="at once"):
        agent.act()


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_goes_on_alone(clone):
    agent = jb.train(COINS, learners.UCB1(), horizon=20)
    agent.act()
    twin = clone(agent)
    twin.update(1)
    assert agent.waiting == [21]
    agent.update(1)
    assert [agent.act() for _ in range(5)] == [twin.act() for _ in range(5)]
