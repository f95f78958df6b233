"""An agent goes on in its own problem, with new rounds."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners, offline

EXPLORER = learners.EpsilonGreedy(0.5)
DRAWN = envs.Bernoulli(envs.Uniform(3))


class Tiring(jb.Environment):
    """An arm pays less with each use, and all pay less as time passes."""

    @property
    def spec(self):
        return jb.Spec(arms=2)

    def init(self, key):
        return jax.random.uniform(key, (2,))

    def round(self, rest, t, key):
        return jb.Round(rest - t / 8, rest - t / 8 + jax.random.poisson(key, 1.0) - 1)

    def update(self, rest, t, action, key):
        return rest.at[action].add(-0.25)


class Skipping(jb.Slate):
    def pay(self, rewards, key):
        return rewards * (jax.random.uniform(key, rewards.shape) < 0.5)


class Skipped(envs.Wrapper):
    @property
    def spec(self):
        return dataclasses.replace(self.env.spec, slate=Skipping(2))


@pytest.mark.parametrize(
    ("env", "learner"),
    [(Tiring(), EXPLORER), (Skipped(envs.MultiplePlays([0.2, 0.5, 0.8], plays=2)), learners.UCB1())],
    ids=["drawn, reacting and changing", "random positions"],
)
def test_training_in_parts_equals_training_at_once(env, learner, tmp_path):
    whole, agent = (jb.train(env, learner, horizon=horizon, seed=7) for horizon in (100, 30))
    jb.train(env, agent, horizon=45).save(tmp_path / "agent.npz")
    agent = jb.train(env, jb.Agent.load(tmp_path / "agent.npz", Skipping), horizon=25)
    assert (agent.t, agent.state.pulls.tolist()) == (100, whole.state.pulls.tolist())
    np.testing.assert_allclose(agent.state.mean, whole.state.mean, rtol=1e-5)


def test_logs_in_turn_are_one_run_through_a_table():
    rows = envs.RewardRows(np.zeros((60, 0)), np.arange(60.0)[:, None].repeat(2, axis=1))
    first = offline.simulate_log(rows, EXPLORER, horizon=40, seed=3)
    agent = jb.train(first, EXPLORER)
    second = offline.simulate_log(rows, agent, horizon=20)
    assert sorted([*first.rewards, *second.rewards]) == list(range(60))
    assert [*first.times, *second.times] == list(range(1, 61))
    with pytest.raises(ValueError, match=r"already played 60 rounds of env, and .* at most the table's 60 rows"):
        jb.train(rows, jb.train(second, agent), horizon=1)
    assert agent.warm_start(rows).played == 40  # another order of the rows is the same problem


def test_a_seed_changes_the_rounds_but_not_the_problem():
    first = jb.train(DRAWN, EXPLORER, horizon=6000, seed=7)
    gains = []
    for seed in (None, 7, 1):
        later = jb.train(DRAWN, first, horizon=6000, seed=seed).state
        gains.append((later.total.value - first.state.total.value) / (later.pulls - first.state.pulls))
        np.testing.assert_allclose(gains[-1], first.state.mean, atol=0.08)
    assert (gains[0] == gains[1]).all() and (gains[0] != gains[2]).any() and (gains[0] != first.state.mean).all()


def test_another_environment_starts_at_its_first_round():
    agent = jb.train(DRAWN, EXPLORER, horizon=6000, seed=7)
    changing = envs.Piecewise([[0.0] * 3, [1.0] * 3], changes=[10])
    assert offline.simulate_log(changing, agent, horizon=20).rewards.tolist() == [0] * 10 + [1] * 10


def test_a_simulation_goes_on_in_the_agents_problem():
    agent = jb.train(DRAWN, learners.Uniform(), horizon=6000, seed=7)
    for env in (DRAWN, envs.Delayed(DRAWN, 5)):
        with pytest.raises(ValueError, match=r"only that of seed 7.*agent\.problem\(env\)"):
            agent.warm_start(env)
    own = agent.problem(DRAWN)
    runs = [jb.rollout(own, agent.warm_start(own), horizon=100, seed=seed) for seed in (7, 8)]
    original = jb.rollout(DRAWN, learners.Uniform(), horizon=100, seed=7)
    assert all((run.means == original.means).all() for run in runs)
    assert (runs[0].reward != original.reward).any() and (runs[0].reward != runs[1].reward).any()


def test_the_rounds_after_a_part_of_a_log_are_new():
    env = envs.Gaussian([0.0, 0.0])
    log = offline.simulate_log(env, EXPLORER, horizon=200)
    later = offline.simulate_log(env, jb.train(log.split()[1], EXPLORER), horizon=100)
    assert not np.isin(later.rewards, log.rewards).any()


def test_any_learner_or_agent_can_play_an_agents_problem():
    table = np.repeat([[0.0, 0.5], [1.0, 1.0]], 20, axis=0)
    with jax.enable_x64():  # the precision does not make it another environment
        agent = jb.train(envs.Adversarial(table), learners.Uniform(), horizon=20)
    own = agent.problem(envs.Adversarial(table.astype(np.float32)))
    assert (offline.simulate_log(own, jb.Agent(EXPLORER, own), horizon=20).rewards == 1).all()
    result = jb.simulate(own, EXPLORER, horizon=20, seeds=2)
    assert (result.final("reward") == 20).all() and "fixed_regret" not in result.data


def test_late_feedback_keeps_its_schedule():
    class Counts(learners.UCB1):
        """Plays the number of rewards that it has had."""

        def act(self, state, obs, noise):
            return jb.Decision(arm := state.pulls.sum().astype(jnp.int32), jnp.eye(12)[arm])

    env = envs.Batched(envs.Bernoulli([0.5] * 12), 4)
    agent = jb.train(env, jb.train(env, Counts(), horizon=6), horizon=5)
    assert agent.state.pulls[6:9].tolist() == [2, 0, 3]  # the next batch ends with round 8


def test_a_run_past_the_horizon_is_tuned_to_its_end():
    short = jb.train(DRAWN, learners.MOSS(), horizon=60)
    longer = jb.train(DRAWN, short, horizon=940)
    assert (short.learner.horizon, longer.learner.horizon) == (60, 1000)
    assert short.warm_start(short.problem(DRAWN)).prepare(short.spec, 940).learner.horizon == 1000
    # A window is part of the state, so it stays.
    window = jb.Agent(learners.SlidingWindowUCB(), DRAWN, horizon=60)
    assert window.warm_start(DRAWN).prepare(window.spec, 10**6).learner == window.learner
