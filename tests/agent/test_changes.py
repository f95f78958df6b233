"""Cancelling a round, and changing a setting."""

import numpy as np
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


def test_a_stopped_agent_goes_on_under_a_stricter_rule():
    class Stops(learners.UCB1, jb.Identifier):
        last: int = 3

        def should_stop(self, state, spec, t):
            return t >= self.last

    agent = jb.train(COINS, Stops(), horizon=10)
    for last, stopped in [(2, True), (5, False)]:
        agent.learner = Stops(last=last)
        assert agent.stopped is stopped


@pytest.mark.parametrize("learner", [learners.BetaThompson(), learners.IgnoreContext(learners.BetaThompson())])
def test_a_spec_without_a_range_has_the_learners(learner):
    agent = jb.Agent(learner, jb.Spec(arms=3))
    agent.act()
    with pytest.raises(ValueError, match=r"reward must be in \[0, 1\]"):
        agent.update(2.0)
    with pytest.raises(ValueError, match=r"needs rewards in \[0, 1\]"):
        jb.Agent(learner, envs.Gaussian([0, 1]))
