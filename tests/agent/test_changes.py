"""Cancelling a round, and changing a setting."""

import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners, schedules

COINS = envs.Bernoulli([0.2, 0.5, 0.8])


def test_a_lost_reward_shifts_no_other():
    agent = jb.Agent(learners.EpsilonGreedy(1.0), jb.Spec(arms=2))
    agent.act()
    arm = agent.act()
    with pytest.raises(ValueError, match=r"Pass t=.*cancel\(t\)"):
        agent.update(float(arm))
    before = agent.record
    agent.cancel(1)
    agent.update(float(arm))
    for _ in range(30):
        agent.update(float(agent.act()))
    assert (agent.t, agent.waiting, agent.state.mean.tolist()) == (32, [], [0, 1])
    assert agent.record.pulls.tolist() == agent.state.pulls.tolist()
    assert (before.t, sorted(before.waiting), before.pulls.sum(), before.state.pulls.sum()) == (2, [1, 2], 2, 0)


def test_only_waiting_rounds_are_cancelled():
    agent = jb.Agent(learners.UCB1(), COINS)
    for _ in range(4):
        agent.act()
    agent.cancel([])
    agent.cancel(np.array([4, 2]))
    for call in (lambda: agent.cancel([1, 2]), lambda: agent.update(1.0, t=2), lambda: agent.cancel(5)):
        with pytest.raises(ValueError, match=r"from the waiting rounds \[1, 3\]"):
            call()
    assert agent.waiting == [1, 3]


def test_a_setting_changes_and_the_state_stays(tmp_path):
    agent = jb.train(envs.Tabular([[0.0, 1.0], [1.0, 0.0]]), learners.EpsilonGreedy(0.4), horizon=100)
    assert agent.probabilities(0) == pytest.approx([0.2, 0.8])
    agent.act(0)
    agent.learner = learners.EpsilonGreedy(0.04)
    agent.update(1.0 if agent.record.waiting[101].action else 0.0)
    agent.save(tmp_path / "agent.npz")
    for each in (agent, jb.Agent.load(tmp_path / "agent.npz")):
        assert each.probabilities(1) == pytest.approx([0.98, 0.02])
        assert each.state.states.pulls.sum() == 101
    agent.learner = learners.EpsilonGreedy(schedules.InverseTime(2.0))
    assert 0 < agent.probabilities(0)[0] < 0.05


def test_a_change_that_would_misread_the_state_is_refused():
    agent = jb.Agent(learners.LinUCB(), jb.Spec(2, features=2))
    with pytest.raises(ValueError, match=r"ridge=5.*starts from another state"):
        agent.learner = agent.learner.replace(ridge=5)
    with pytest.raises(TypeError, match=r"must be LinUCB\(.*with other settings, got LinThompson"):
        agent.learner = learners.LinThompson()
    for name in ("alpha", "state", "t"):
        with pytest.raises(AttributeError):
            setattr(agent, name, 0)
    assert agent.learner == learners.LinUCB()


@pytest.mark.parametrize(
    ("learner", "other", "cause"),
    [
        (learners.SlidingWindowUCB(120), learners.SlidingWindowUCB(70), "a whole number such as window"),
        (*(learners.Restarting(learners.UCB1(), learners.CUSUM(n)) for n in (100, 50)), "such as warmup"),
        (learners.Racing(0.5), learners.Racing(1e-12), "its rule for stopping"),
    ],
)
def test_a_setting_that_the_state_depends_on_stays(learner, other, cause):
    with pytest.raises(ValueError, match=cause):
        jb.Agent(learner, COINS, horizon=1000).learner = other


def test_a_changed_copy_of_the_running_learner_keeps_its_open_defaults(tmp_path):
    agent = jb.Agent(learners.MOSS(), jb.Spec(2, contexts=9), horizon=600)
    agent.learner = agent.learner.replace(learner=agent.learner.learner.replace(c=2.0))
    agent.save(tmp_path / "agent.npz")
    assert jb.Agent.load(tmp_path / "agent.npz").record.given == learners.MOSS(c=2.0)


def test_rewards_whose_index_contradicts_their_order_are_refused():
    agent = jb.Agent(learners.UCB1(), COINS)
    arms, rewards = [agent.act(), agent.act()], pd.Series({2: 1.0, 1: 0.0})
    with pytest.raises(ValueError, match=r"Pass t=reward\.index"):
        agent.update(rewards)
    agent.update(rewards, t=rewards.index)
    assert agent.state.total.value.tolist() == np.eye(3)[arms[1]].tolist()


@pytest.mark.parametrize("learner", [learners.BetaThompson(), learners.IgnoreContext(learners.BetaThompson())])
def test_a_spec_without_a_range_has_the_learners(learner):
    agent = jb.Agent(learner, jb.Spec(arms=3))
    agent.act()
    with pytest.raises(ValueError, match=r"reward must be in \[0, 1\]"):
        agent.update(2.0)
    with pytest.raises(ValueError, match=r"needs rewards in \[0, 1\]"):
        jb.Agent(learner, envs.Gaussian([0, 1]))
