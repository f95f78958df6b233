"""The numbers that the loop records, and what they must not depend on."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.backend import chunks
from jaxbandit.run import batches, grid
from tests.support import TEN_ARMS, assert_matches, compilations, final, history

ENV = envs.Bernoulli(TEN_ARMS)


class Fixed(jb.Learner):
    arm: int = 0

    def init(self, spec, key):
        return learners.ArmStats.empty(spec.arms)

    def act(self, state, obs, noise):
        return jb.Decision(self.arm)

    def update(self, state, feedback):
        return state.add(feedback.action, feedback.reward)

    def diagnostics(self, state, spec, t):
        return {"mean": state.mean[0]}


class Constant(jb.Environment):
    spec = jb.Spec(arms=2)

    def round(self, state, t, noise):
        return jb.Round(jnp.array([0.1, 0.2]), jnp.array([0.1, 0.2]))


def test_a_constant_gap_sums_exactly_over_four_million_rounds():
    last = jb.simulate(Constant(), Fixed(0), horizon=4_000_000, seeds=1).data.isel(seed=0, t=-1)
    np.testing.assert_allclose([last["regret"], last["reward"], last["mean"]], [400_000, 400_000, 0.1], rtol=1e-5)
    assert last["optimal"] == 0


@pytest.mark.parametrize(
    ("env", "learner"),
    [
        (ENV, learners.UCB1()),
        (envs.Tabular(np.random.default_rng(0).random((40, 3))), learners.PACBayes()),
        (envs.Associative(3), learners.ABPNaive(20, 2)),
    ],
)
def test_records_equal_a_plain_scan_summed_in_float64(env, learner):
    data = jb.simulate(env, learner, horizon=700, seeds=[3, 11], record="all").data.sel(seed=11)
    outcomes, _ = history(env, learner, 700, seed=11)
    np.testing.assert_allclose(data["regret"], outcomes.regret.cumsum(dtype=float), rtol=1e-6)
    np.testing.assert_array_equal(data["reward"], outcomes.feedback.reward.cumsum())
    np.testing.assert_array_equal(data["optimal"], (outcomes.regret == 0).cumsum())


def test_a_run_depends_on_its_seed_alone(monkeypatch):
    def run(learner=None, **changes):
        options = {"horizon": 1000, "seeds": 8, "record": [7, 64, 333]} | changes
        return jb.simulate(ENV, learner or learners.EpsilonGreedy(), **options).data

    alone = run()
    together = run({"other": learners.UCB1(), "mine": learners.EpsilonGreedy()})
    xr.testing.assert_equal(together.sel(learner="mine", drop=True), alone)
    xr.testing.assert_equal(run(record="all").sel(t=alone["t"]), alone)
    xr.testing.assert_equal(run(horizon=5000, record=alone["t"].values).sel(t=alone["t"]), alone)
    xr.testing.assert_equal(run(seeds=range(99, -1, -1)).sel(seed=alone["seed"]), alone)
    monkeypatch.setattr(chunks, "_CHUNK_SECONDS", 0)
    xr.testing.assert_equal(run(), alone)
    assert len(set(alone["regret"].values[:, -1])) == 8


def test_learners_on_one_seed_meet_the_same_noise():
    result = jb.sweep(envs.Bernoulli([0.5, 0.5]), Fixed(), {"arm": [0, 1]}, horizon=500, seeds=4)
    np.testing.assert_array_equal(*result.data["reward"])


@pytest.mark.parametrize(
    ("learner", "means"),
    [
        (learners.UCB1(), [0.3, 0.6, 0.5]),
        (learners.EpsilonGreedy(0.02), [0.3, 0.6, 0.5]),
        (learners.PACBayes(), [[0.3, 0.6, 0.5], [0.1, 0.9, 0.2]]),
        (learners.BanditNaive(2), [[0.3, 0.6, 0.5], [0.1, 0.9, 0.2]]),
        (learners.ABPNaive(4, 1), [[0.8, 0.6, 0.1], [0.5, 0.9, 0.1]]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_swapping_two_arms_changes_no_mean_regret(learner, means):
    def world(means):
        if isinstance(learner, learners.ABPNaive):
            return envs.Associative(3, payoffs=means.T)
        return envs.Bernoulli(means) if means.ndim == 1 else envs.Tabular(means)

    worlds = {"plain": world(np.array(means)), "swapped": world(np.array(means)[..., [1, 0, 2]])}
    regret = final(jb.sweep(worlds["plain"], learner, {"env": worlds}, horizon=60, seeds=4000, record=1))
    assert_matches(regret.sel(env="plain") - regret.sel(env="swapped"), 0)


def test_other_settings_horizons_and_seeds_compile_nothing():
    jb.simulate(ENV, learners.UCB1(), horizon=100, seeds=6)
    with compilations() as seen:
        jb.simulate(envs.Bernoulli(TEN_ARMS[::-1]), learners.UCB1(c=1), horizon=3000, seeds=range(50, 56), record="all")
    assert not seen


@pytest.mark.parametrize(
    ("env", "learner"),
    [
        (envs.Tabular(np.full((977, 20), 0.5)), learners.PACBayes()),
        (envs.Tabular(np.full((977, 20), 0.5)), learners.UCB1()),
        (envs.Associative(3), learners.ABPNaive(pulls=2048)),
    ],
)
@pytest.mark.parametrize("runs", [1, 8])
def test_no_loop_copies_a_whole_table(env, learner, runs, monkeypatch):
    assert not copies(env, learner, runs, "977|2,2048", monkeypatch)


@pytest.mark.parametrize(
    ("env", "learner"),
    [
        (envs.Delayed(ENV, 2047), learners.Racing(0.1)),
        (envs.Cascade(TEN_ARMS, 2), learners.SlidingWindow(learners.UCB1(), 2000)),
        (envs.Tabular(np.full((3, 4), 0.5)), learners.PerContext(learners.SlidingWindowUCB(2000))),
        (ENV, learners.Restarting(learners.SlidingWindowUCB(2000), learners.CUSUM())),
    ],
)
def test_no_loop_copies_a_buffer_that_is_written_under_a_condition(env, learner, monkeypatch):
    assert not copies(env, learner, 8, "2048", monkeypatch)


def copies(env, learner, runs, sizes, monkeypatch):
    """The operations in a compiled loop that make a new array with one of the `sizes`."""
    monkeypatch.setenv("JAXBANDIT_ENGINE", "tuned")
    (group,) = batches.groups_of([grid.Case.of("test", learner, env, 10_000)])
    device = jax.devices()[0]
    batch = next(group.batches(np.arange(runs), runs, np.zeros((1, runs), int)))
    text = group.program.compiled(batch.settings, device).advance.executable.as_text()
    bodies = [
        re.search(rf"\n{re.escape(name)} \(.*?\n}}", text, re.S)[0] for name in re.findall(r"body=(%[\w.-]+)", text)
    ]
    tables = [line for body in bodies for line in body.splitlines() if re.search(rf"= \w+\[[\d,]*({sizes})", line)]
    tables = [line for line in tables if "cond/branch_1_fun/while" not in line]  # the sums of a diagnostic
    assert tables
    tables = [line for line in tables if " get-tuple-element(" not in line]
    in_place = r"scatter|dynamic-update-slice|^ *%(bitcast|param)[.\d]* $"
    return [line for line in tables if not re.search(in_place, line.split("=")[0])]


def test_a_best_arm_has_no_regret_however_its_mean_is_computed():
    class Computed(jb.Environment):
        spec = jb.Spec(arms=3)

        def round(self, state, t, key):
            x = jax.random.normal(key, (4,))
            means = 0.3 * (x[:3] - x[1:] + jnp.array([0, 50, 0]))
            return jb.Round(means, means)

    last = jb.simulate(Computed(), Fixed(1), horizon=1000, seeds=4).data.isel(t=-1)
    assert (last["regret"] == 0).all()
    assert (last["optimal"] == 1000).all()
