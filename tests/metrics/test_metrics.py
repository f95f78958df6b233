"""Metrics, final states and lists of horizons, against the rounds of `trace` and values worked by hand."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import jaxbandit as jb
from jaxbandit import envs, learners, sampling
from jaxbandit.metrics.counts import ArmReward
from tests.support import compilations, final, history

MEANS = np.array([0.4, 0.5, 0.6])
COINS, SURE = envs.Bernoulli(MEANS), envs.Bernoulli([0, 1])
GREEDY = learners.EpsilonGreedy(0.3)


class Misses(jb.Metric):
    """Each arm's regret, summed over the rounds that played it."""

    better = "lower"

    def init(self, spec, key):
        return jb.Sum.zeros(spec.arms)

    def update(self, state, step):
        return state.add(step.regret * (jnp.arange(len(step.means)) == step.action))

    def value(self, state, run):
        return jb.Named(state.value, "arm")


class Estimate(jb.Metric):
    arm: int = 0

    def value(self, state, run):
        return run.state.mean[self.arm]


ALL = {name: name for name in ("pulls", "switches", "error", "simple_regret")} | {"misses": Misses(), "m": Estimate(2)}


@pytest.fixture(scope="module")
def measured():
    return jb.simulate(COINS, GREEDY, horizon=150, seeds=40, record="all", metrics=ALL, keep_state=True)


def test_each_metric_is_what_the_rounds_give(measured):
    rounds, found = jb.trace(COINS, GREEDY, horizon=150, seed=7), measured.data.sel(seed=7)
    played = np.eye(3, dtype=int)[rounds.action]
    pulls = played.cumsum(axis=0)
    assert (measured.data["pulls"].dims, measured.data["pulls"].dtype) == (("seed", "t", "arm"), np.int64)
    np.testing.assert_array_equal(found["pulls"], pulls)
    np.testing.assert_array_equal(found["switches"], np.append(0, np.diff(rounds.action) != 0).cumsum())
    np.testing.assert_allclose(found["misses"], pulls * (0.6 - MEANS), rtol=1e-5)
    np.testing.assert_allclose(found["m"], (played[:, 2] * rounds.reward).cumsum() / np.maximum(pulls[:, 2], 1), 1e-6)


def test_the_recommended_arm_is_a_most_played_one(measured):
    pulls, loss = measured.data["pulls"].values, measured.data["simple_regret"].values
    recommended = np.abs(loss[..., None] - (0.6 - MEANS)).argmin(axis=-1)
    np.testing.assert_array_equal(np.take_along_axis(pulls, recommended[..., None], -1)[..., 0], pulls.max(axis=-1))
    np.testing.assert_array_equal(measured.data["error"], recommended != 2)
    errors = int(measured.final("error").sum())
    assert 0 < errors < 40
    interval = measured.summary("error")[["low", "high"]].values[0]
    np.testing.assert_allclose(interval, stats.binomtest(errors, 40).proportion_ci())


def test_a_tie_for_the_most_pulls_is_broken_at_random():
    result = jb.simulate(SURE, learners.ExploreThenCommit(1), horizon=2, seeds=1000, metrics=["error"])
    assert result.final("error").mean() == pytest.approx(0.5, abs=0.055)


def test_metrics_change_no_other_number_and_are_absent_unless_asked_for(measured):
    bare = jb.simulate(COINS, GREEDY, horizon=150, seeds=40, record="all", metrics=["regret"])
    assert list(bare.data) == ["regret", "reward", "optimal"]
    xr.testing.assert_identical(bare.data, measured.data[list(bare.data)])


def test_the_final_state_is_that_of_each_seed(measured):
    np.testing.assert_array_equal(measured.state.pulls, measured.final("pulls"))
    np.testing.assert_array_equal(measured.sel(seed=[9, 2]).state.pulls, measured.state.pulls[[9, 2]])
    np.testing.assert_allclose(measured.state.mean[7], jb.train(COINS, GREEDY, horizon=150, seed=7).state.mean)


def test_states_and_arrays_of_different_sizes():
    class Keyed(learners.ExploreThenCommit):
        def init(self, spec, key):
            return super().init(spec, key), key

        def scores(self, state, obs):
            return super().scores(state[0], obs)

        def update(self, state, feedback):
            return super().update(state[0], feedback), state[1]

    grid = {"means": {"two": [0, 1], "three": [0, 1, 0]}, "pulls": [2, 3]}
    result = jb.sweep(SURE, {"mine": Keyed()}, grid, horizon=20, seeds=2, metrics={"n": "pulls"}, keep_state=True)
    np.testing.assert_array_equal(result.final("n").sel(pulls=3, seed=0)[0], [[3, 17, np.nan], [3, 14, 3]])
    counts, keys = result.state["mine"]["three"][2]
    assert counts.pulls.tolist() == [[2, 2, 2]] * 2
    assert jax.random.bits(keys[0]) != jax.random.bits(keys[1])


def test_diagnostics_of_the_copies_for_each_context():
    class Counts(learners.ExploreThenCommit):
        def diagnostics(self, state, spec, t):
            return {"visits": t, "n": jb.Named(state.pulls, "arm")}

    def final(learner):
        return jb.simulate(envs.Tabular([[0, 1], [1, 0]], [3, 1]), learner, horizon=80, seeds=2).data.isel(t=-1)

    each, averaged = final(learners.PerContext(Counts(2), average=False)), final(Counts(2))
    assert each["n"].dims == ("seed", "context", "arm")
    assert each["visits"].sum("context").values.tolist() == [80, 80]
    assert (each["n"] == 2).all()  # it stops counting once it commits
    assert (each["visits"].sel(context=0) > 45).all()
    xr.testing.assert_allclose(averaged[["n", "visits"]], each[["n", "visits"]].mean("context"))


def test_each_horizon_has_its_own_tuned_learner():
    rivals = [learners.EXP3(), learners.SlidingWindowUCB()]
    with compilations() as seen:
        result = jb.simulate(envs.Bernoulli([0.3, 0.7] * 3), rivals, horizon=[300, 40], seeds=4, record=4)
    assert len(seen) <= 4
    assert result.data["t"].values.tolist() == [10, 20, 30, 40, 75, 150, 225, 300]
    assert result.summary().index.tolist() == [(name, h) for name in ("EXP3", "SlidingWindowUCB") for h in (300, 40)]
    for horizon in (300, 40):
        alone = jb.simulate(envs.Bernoulli([0.3, 0.7] * 3), rivals, horizon=horizon, seeds=4, record=4)
        np.testing.assert_array_equal(result.final().sel(horizon=horizon), alone.final())


def test_tune_on_a_metric():
    def tune(**options):
        learner, grid = learners.ExploreThenCommit(), {"pulls": [1, 4, 30, 100]}
        return jb.tune(envs.Bernoulli([0.35, 0.65]), learner, grid, horizon=100, seeds=200, **options)

    assert tune().best == {"pulls": 4}
    found = tune(variable="error")
    assert (found.best, found.search.best("error").index.tolist()) == ({"pulls": 30}, [30])
    with pytest.warns(UserWarning, match="edge"):
        assert tune(variable="error", better="higher").best == {"pulls": 100}
    with pytest.raises(ValueError, match=r"variable must be one number per run, but 'n' has shape \(2,\)"):
        tune(metrics={"n": "pulls"}, variable="n")
    with pytest.raises(ValueError, match="say which values of 'm' are good"):
        tune(metrics={"m": Estimate()}, variable="m")
    with pytest.raises(ValueError, match=r"variable must be one of .* Did you mean 'regret'"):
        tune(variable="regert")


def test_a_store_and_an_executor_keep_metrics_and_states(tmp_path):
    def run(**options):
        options = {"seeds": 4, "record": range(50, 101, 50), "metrics": ALL, "keep_state": True} | options
        return jb.simulate(COINS, GREEDY, **options)

    with ThreadPoolExecutor(2) as pool:
        run(horizon=100, store=tmp_path, executor=pool)
    whole = run(horizon=[100, 200])
    for expected in ((4, 4), (8, 0)):
        stored = run(horizon=[100, 200], store=tmp_path)
        assert (stored.config["store"]["reused"], stored.config["store"]["resumed"]) == expected
        xr.testing.assert_identical(stored.data, whole.data)
        jax.tree.map(np.testing.assert_array_equal, stored.state, whole.state)
    loaded = [x for x in jb.load(tmp_path).values() if x.config["horizon"] == 200]
    xr.testing.assert_equal(loaded[0].data, whole.sel(horizon=200).data.drop_vars("horizon"))
    assert "other metrics" in run(horizon=100, store=tmp_path, metrics=None).config["store"]["notes"][0]
    assert "state after round 50" in run(horizon=50, record=1, store=tmp_path).config["store"]["notes"][0]


class Gives(jb.Metric):
    rule: object

    def value(self, state, run):
        return self.rule(run)


@pytest.mark.parametrize(
    ("metrics", "kind", "message"),
    [
        (["puls"], ValueError, "Did you mean 'pulls'"),
        (["pulls", "pulls"], ValueError, "metrics must have different names"),
        ({"t": "pulls"}, ValueError, "metrics must have different names"),
        ({"x": Misses}, TypeError, r"pass an instance, Misses\(...\)"),
        ({"x": jb.Metric()}, TypeError, "'x' must be one or more real numbers"),
        ({"x": Gives(lambda run: run.state.mean)}, ValueError, r"Gives.value: 'x' must have shape \(\), or a name"),
        ({"x": Gives(lambda run: jb.Named(run.state.mean, "seed"))}, ValueError, "must have different names"),
        ({"x": Gives(lambda run: jb.Named(jnp.ones(2), "arm")), "n": "pulls"}, ValueError, "'arm' has length 3"),
        ({"arm": "pulls"}, ValueError, "'arm' names both a dimension and a metric"),
        ({"x": Gives(lambda run: jb.Named(jnp.ones(2) / (run.t < 3), "i"))}, ValueError, "'x' .* first in round 3"),
    ],
)
def test_bad_metrics(metrics, kind, message):
    with pytest.raises(kind, match=message):
        jb.simulate(COINS, GREEDY, horizon=5, seeds=1, record=1, metrics=metrics)


def test_no_arm_is_recommended_where_the_best_depends_on_the_context():
    with pytest.raises(ValueError, match="the metric Error needs one best arm"):
        jb.simulate(envs.Tabular([[0, 1], [1, 0]]), GREEDY, horizon=5, metrics=["error"])


@pytest.mark.parametrize("env", [COINS, envs.Cascade(MEANS, plays=2)], ids=["one arm", "a slate"])
def test_each_arms_reward(env):
    step = jb.Step(None, jnp.array(2), 0.5, *[None] * 5, spec=env.spec)
    if env.spec.slate:
        step = step._replace(action=jnp.array([2, sampling.NO_ARM]), rewards=jnp.array([0.5, 0.0]))
    step, later = (step._replace(action=action, arms=action) for action in (step.action, step.action * 0))
    metric = ArmReward()
    state = metric.update(metric.update(metric.init(env.spec, None), step), later)
    assert metric.value(state, None).values.tolist() == [0.5, 0, 0.5]


def test_realized_and_weak_regret_under_masks_are_their_formulas():
    env, asked = envs.Sleeping(envs.Drifting(MEANS), 0.6), ["realized_regret", "weak_regret"]
    result = jb.simulate(env, learners.UCB1(), horizon=100, seeds=1, metrics=asked)
    played = history(env, learners.UCB1(), 100)[0]
    (means, rewards, _, _, available, *_), paid = played.round, played.feedback.reward.astype(float)
    realized = (np.where(available, means, -np.inf).max(axis=1) - paid).sum()
    weak = ((rewards - paid[:, None]) * available).sum(axis=0).max()
    assert [final(result, name).item() for name in asked] == pytest.approx([realized, weak], abs=1e-4)
