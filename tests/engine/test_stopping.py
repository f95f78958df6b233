"""Runs that stop: frozen afterwards, skipped by the loop, and reported when they reach the horizon."""

import concurrent.futures
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.backend import chunks, stopping
from jaxbandit.cluster import remote

ARMS = envs.Bernoulli([0.2, 0.9, 0.5])
METRICS = ["stopping_time", "pulls", "error"]


class UntilWins(learners.IndexLearner, jb.Identifier):
    """Plays the arms in turn until it has `wins` rewards, and recommends the best mean."""

    wins: float = 20.0

    def index(self, arms, t):
        return -arms.pulls

    def should_stop(self, arms, spec, t):
        return arms.total.value.sum() >= self.wins

    def recommend(self, arms, spec, t):
        return arms.mean


class Endless(UntilWins):
    def should_stop(self, arms, spec, t):
        return False


class Timed(jb.Identifier):
    """Stops in a round drawn for each seed: most before round 100, and about one in twenty near round 5,000."""

    arm: int = 1

    def init(self, spec, key):
        u = jax.random.uniform(key)
        return jnp.where(u < 0.05, 2000 + 60_000 * u, 100 * u).astype(jnp.int32)

    def act(self, state, obs, noise):
        return jb.Decision(obs.t % 3)

    def update(self, state, feedback):
        return state

    def should_stop(self, state, spec, t):
        return t >= state

    def recommend(self, state, spec, t):
        return self.arm


def test_a_run_is_the_start_of_one_that_never_stops():
    result = jb.simulate(ARMS, UntilWins(), horizon=300, seeds=8, record="all", metrics=METRICS, keep_state=True)
    with pytest.warns(UserWarning, match="8 of the 8 runs of 'Endless' had not stopped by round 300"):
        whole = jb.simulate(ARMS, Endless(), horizon=300, seeds=8, record="all", metrics=METRICS).data
    times = (whole["reward"] >= 20).argmax("t") + 1
    assert len(np.unique(times)) > 3
    cut = np.minimum(whole["t"], times)
    for name in ("regret", "reward", "optimal", "pulls", "stopping_time", "error"):
        expected = whole[name].sel(t=cut.rename(t="u")).transpose("seed", ...)
        np.testing.assert_allclose(result.data[name], expected, rtol=1e-6)
    np.testing.assert_array_equal(result.data["stopped"], (whole["t"] >= times).transpose("seed", "t"))
    np.testing.assert_array_equal(result.state.pulls.sum(axis=1), times)


def test_every_driver_stops_in_the_same_round():
    learner, options = UntilWins(), {"horizon": 10**8, "seed": 3}
    last = int(jb.simulate(ARMS, learner, horizon=10**8, seeds=[3], metrics=METRICS).final("stopping_time").item())
    frame, trained = jb.trace(ARMS, learner, **options), jb.train(ARMS, learner, **options)
    assert (len(frame), frame["reward"].sum(), frame["reward"].iloc[-1]) == (last, 20, 1)
    assert (trained.t, trained.stopped, trained.recommend()) == (last, True, 1)

    run = jb.rollout(ARMS, learner, horizon=100, seed=3)
    assert run.action.tolist() == [*frame["action"], *[-1] * (100 - last)]
    assert run.stopped.tolist() == [t >= last for t in range(1, 101)]
    assert not run.reward[last:].any() and not run.regret[last:].any()

    agent = jb.Agent(learner, ARMS, seed=3)
    for action, reward in zip(frame["action"], frame["reward"], strict=True):
        assert not agent.stopped and agent.act() == action
        agent.update(reward)
    with pytest.raises(ValueError, match=f"has stopped after {last} rounds"):
        agent.act()


def test_an_agent_with_no_recommendation_of_its_own_names_its_most_played_arm():
    agent = jb.train(envs.Bernoulli([0.0, 0.0, 1.0]), learners.UCB1(), horizon=50)
    assert (agent.recommend(), agent.stopped) == (2, False)


def test_runs_that_reach_the_horizon_are_reported():
    with pytest.warns(UserWarning, match=r"\d of the 8 runs of 'UntilWins' had not stopped by round 37"):
        result = jb.simulate(ARMS, UntilWins(), horizon=37, seeds=8, metrics=METRICS)
    share = float((result.final("reward") >= 20).mean())
    assert 0 < share < 1
    with pytest.warns(UserWarning, match="only a lower bound"):
        assert result.summary("stopping_time")["stopped"].tolist() == [share]
        assert "stopped" in jb.table(result.summary("stopping_time"))


def test_a_recommendation_counts_and_an_invalid_one_raises():
    result = jb.sweep(ARMS, Timed(), {"arm": [0, 1, 2]}, horizon=10**4, seeds=2, metrics=["error", "simple_regret"])
    np.testing.assert_allclose(result.final("simple_regret").mean("seed"), [0.7, 0, 0.4], rtol=1e-6)
    assert result.final("error").mean("seed").values.tolist() == [1, 0, 1]
    with pytest.raises(ValueError, match="'error' became non-finite"):
        jb.simulate(ARMS, Timed(arm=3), horizon=10**4, seeds=2, metrics=["error", "simple_regret"])


def test_slow_runs_go_on_alone_with_the_same_results(monkeypatch, tmp_path):
    def study(**options):
        options |= {"seeds": 100, "record": [50, 1024, 3000, 6000], "metrics": METRICS, "keep_state": True}
        return jb.simulate(ARMS, Timed(), horizon=6000, **options)

    whole, play, played = study(), chunks.play, []

    def watched(program, settings, rounds, device, t=0, state=None, until=None):
        for chunk in play(program, settings, rounds, device, t, state, until):
            if until:
                played.append((settings[-1].runs, chunk.t))
            yield chunk

    monkeypatch.setattr(chunks, "play", watched)
    monkeypatch.setattr(stopping, "_WORTH_COMPILING", 1)
    narrowed = study(store=tmp_path)
    assert max(t for width, t in played if width > 16) == 1024
    assert 5000 > whole.final("stopping_time").max() > 2048
    np.testing.assert_array_equal(np.maximum(narrowed.state, 1), whole.final("stopping_time"))
    xr.testing.assert_identical(narrowed.data, whole.data)
    xr.testing.assert_identical(study(store=tmp_path).data, whole.data)

    monkeypatch.setattr(remote, "_TASK_SECONDS", 0)  # every chunk then starts from a saved state
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        xr.testing.assert_identical(study(executor=pool).data, whole.data)


def test_a_stopping_learner_passes_the_checks_and_is_refused_per_context():
    jb.testing.check_learner(UntilWins(5.0), horizon=20, skip=["eager", "sweeps"])
    with pytest.raises(ValueError, match="cannot run as one copy per context"):
        jb.simulate(envs.Tabular([[0.1, 0.9]] * 2), UntilWins(), horizon=10)


def test_a_released_learner_may_have_methods_of_these_names():
    class Old(learners.UCB1):
        def should_stop(self):
            raise AssertionError

        def recommend(self, items):
            raise AssertionError

    with warnings.catch_warnings(action="error"):
        result = jb.simulate(ARMS, Old(), horizon=200, seeds=2, metrics=["error"])
    assert "stopped" not in result.data and not result.final("error").any()


class Brief(learners.UCB1):
    def should_stop(self, state, spec, t):
        return t >= 5


class Advising(learners.UCB1):
    def recommend(self, state, spec, t):
        return state.mean


class Shadowed(jb.Identifier, Brief):
    pass


class Compiled(learners.UCB1):
    should_stop = staticmethod(jax.jit(lambda state, spec, t: t >= 5))


@pytest.mark.parametrize("learner", [Brief(), Advising(), Shadowed(), Compiled()])
@pytest.mark.parametrize(
    "use",
    [
        lambda learner: jb.simulate(ARMS, learner, horizon=10),
        lambda learner: jb.simulate(envs.Tabular([[0.1, 0.9]] * 2), learner, horizon=10),
        lambda learner: jb.simulate(envs.MultiplePlays([0.1, 0.9], 2), learner, horizon=10),
        lambda learner: jb.rollout(ARMS, learners.Restarting(learners.SlidingWindow(learner, 5)), horizon=10),
        lambda learner: jb.Agent(learners.Wrapper(learner), jb.Spec(arms=2)),
    ],
)
def test_a_method_that_would_never_be_called_is_refused(learner, use):
    with pytest.raises(TypeError, match=r"would never be called.*jb\.Identifier"):
        use(learner)


def test_a_rule_that_prepare_adds_is_recorded():
    class Late(learners.UCB1):
        def prepare(self, spec, horizon):
            return UntilWins(3.0)

    assert jb.simulate(envs.Bernoulli([1.0] * ARMS.spec.arms), Late(), horizon=50, seeds=2).played().max() == 3
