"""The two best-arm papers at reduced sizes."""

import jax
import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb
from jaxbandit import learners
from jaxbandit.papers import agreement, garivier2016, karnin2013
from tests.papers.manual import section
from tests.support import assert_matches


def test_garivier2016(monkeypatch):
    # One column of the table, since each learner compiles for each problem.
    monkeypatch.setattr(garivier2016, "LEARNERS", {"KL-LUCB": garivier2016.LEARNERS["KL-LUCB"]})
    monkeypatch.setattr(garivier2016, "DRAWS", {name: row[4:5] for name, row in garivier2016.DRAWS.items()})
    monkeypatch.setattr(agreement, "seeds_needed", lambda runs: 750)
    report = jb.reproduce("garivier2016", seeds=750)
    for name, published in {"μ1": 8437, "μ2": 2716}.items():
        assert_matches(report.result.data["stopping_time"].sel(env=name), published)
    assert list(report.claims["holds"]) == [True] * 5
    assert report.figure.axes[0].get_xlabel() == "Mean draws before stopping"

    data = report.result.data.copy(deep=True)
    data["stopped"][0, 0, :3] = 0
    cut = jb.redraw(jb.Result(data, report.result.config))
    assert list(cut.claims["holds"]) == [None, True, True, True, None]
    assert "3 runs did not stop" in str(cut)
    assert "cut short" in cut.figure.axes[0].get_xlabel()


def test_the_authors_race_drops_the_first_of_tied_arms():
    spec, keys = jb.Spec(3), jax.random.split(jax.random.key(0), 400)
    # Arm 1 has paid 1 twenty times, and the others 0. Arm 2's last reward ends the stage.
    arms = learners.ArmStats(np.array([20, 20, 19]), jb.Sum(np.array([0.0, 20, 0]), np.zeros(3)))

    def dropped(learner):
        def stage(key):
            state, obs = learner.init(spec, key)._replace(arms=arms, due=np.arange(3) == 2), jb.Observation(60)
            move = learner.act(state, obs, learner.draw(spec, 60, key))
            return ~learner.update(state, jb.Feedback(obs, move.action, 0.0, None, move.memo)).candidates

        return np.mean(jax.jit(jax.vmap(stage))(keys), axis=0).tolist()

    assert dropped(garivier2016.FirstOfTies(0.1)) == [1, 0, 0]
    assert dropped(learners.Racing(0.1)) == pytest.approx([0.5, 0, 0.5], abs=0.1)


def exact_halving_error(budget):
    """In set-up 1 the worse arms are alike, so each phase is survived independently, by the best arm's rank."""
    survival = 1.0
    for arms in (20, 10, 5, 3, 2):
        pulls = budget // (5 * arms)
        wins, worse = np.arange(pulls + 1)[:, None], stats.binom(pulls, 0.45)
        # The best arm's place among those tied with it is uniform. Gauss's rule is exact for the polynomial in it.
        place, weights = np.polynomial.legendre.leggauss(10)
        beaten = worse.sf(wins) + worse.pmf(wins) * (1 + place) / 2
        kept = stats.binom.cdf((arms - 1) // 2, arms - 1, beaten.clip(max=1)) @ weights / 2
        survival *= stats.binom.pmf(wins[:, 0], pulls, 0.5) @ kept
    return 1 - survival


def numpy_ucb_e_errors(means, a, budget, runs):
    rng, rows = np.random.default_rng(0), np.arange(runs)
    pulls, total = np.ones((runs, len(means))), 1.0 * (rng.random((runs, len(means))) < means)
    index = total + np.sqrt(a) + 1e-12 * rng.random(total.shape)
    for _ in range(budget - len(means)):
        played = rows, index.argmax(axis=1)
        pulls[played] += 1
        total[played] += rng.random(runs) < means[played[1]]
        index[played] = total[played] / pulls[played] + np.sqrt(a / pulls[played]) + 1e-12 * rng.random(runs)
    return (total / pulls).argmax(axis=1) != 0


def test_karnin2013(tmp_path, monkeypatch):
    monkeypatch.setattr(agreement, "seeds_needed", lambda runs: 750)
    report = jb.reproduce("karnin2013", seeds=750, setups=[1, 2])
    errors = report.result.data["error"]
    for setup, published in {1: 0.206, 2: 0.233}.items():
        assert_matches(errors.sel(setup=setup, learner="Successive Rejects"), published, error=0.008)
    # Where the paper's bars are missed, ours are those of the algorithms as published.
    exact = exact_halving_error(7600)
    assert_matches(errors.sel(setup=1, learner="Halving"), exact)
    assert f"exactly, and is {exact:.3f}" in section("karnin2013")
    twin = numpy_ucb_e_errors(0.5 - np.append(0, karnin2013.GAPS[2]), 1, 13599, 512)
    assert_matches(errors.sel(setup=2, learner="UCB-E, c = 1"), twin.mean(), error=stats.sem(twin))
    assert "FAILS     Error in set-up 1, Halving: 0.255" in str(report)
    assert_matches(errors.sel(setup=1, learner="Halving, pooled, first of ties"), 0.255, error=0.008)
    # The paper's two bars for halving count once among its own algorithms, and once for each variant.
    assert report.claims.groupby("variant").size().to_dict() == {"": 8} | dict.fromkeys(karnin2013.VARIANTS.values(), 2)
    assert "of 8 hold" in str(report).split("Without the variants")[1].splitlines()[0]
    assert len(report.result.summary("error")) == len(report.points) == 12
    assert len(report.figure.axes) == 2
    report.result.save(tmp_path / "run.nc")
    assert jb.redraw(tmp_path / "run.nc").claims.equals(report.claims)


def test_the_inferred_halving_keeps_the_first_of_tied_arms():
    learner = karnin2013.FirstOfTies(pooled=True)
    actions = np.asarray(jb.rollout(jb.envs.Bernoulli([0, 0, 0, 0, 0]), learner, horizon=30).action)
    assert np.bincount(actions[:29]).tolist() == [10, 10, 5, 2, 2]  # phases of 2, 3 and 5 pulls
    assert actions[29] == 0


def test_the_gaps_give_the_printed_budgets():
    assert {setup: karnin2013.hardness(setup) for setup in range(1, 7)} == pytest.approx(karnin2013.BUDGETS, abs=1.001)
