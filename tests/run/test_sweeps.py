import io
import subprocess
import sys
import warnings
from unittest import mock

import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners, schedules
from jaxbandit.run.grid import axes_of
from jaxbandit.run.progress import progress_bar
from jaxbandit.run.search import warn_of_edges
from tests.support import TEN_ARMS, assert_matches, compilations, final

COIN = envs.Bernoulli([0.2, 0.8])
SMALL = {"horizon": 200, "seeds": 4}


@pytest.mark.parametrize(
    ("learner", "regret", "error"), [(learners.UCB1(), 375.3, 0.5), (learners.EpsilonGreedy(0.1), 445.9, 2.4)]
)
def test_regret_matches_other_libraries(learner, regret, error):
    assert_matches(final(jb.simulate(envs.Bernoulli(TEN_ARMS), learner, horizon=10_000, seeds=1024)), regret, error)


def test_dimensions_and_labels():
    assert jb.simulate(COIN, learners.UCB1(), **SMALL).data["regret"].dims == ("seed", "t")
    grid = {"epsilon": [0.1, 0.3], "env.means": {"easy": [0, 1], "wide": [0, 0.5, 1]}}
    data = jb.sweep(COIN, [learners.EpsilonGreedy(), learners.UCB1()], grid, **SMALL, record=3).data
    assert data["regret"].dims == ("learner", "epsilon", "env.means", "seed", "t")
    assert data["t"].values.tolist() == [66, 133, 200]
    alone = jb.simulate(envs.Bernoulli([0, 0.5, 1]), learners.EpsilonGreedy(0.3), **SMALL, record=3).data
    point = data.sel({"learner": "EpsilonGreedy", "epsilon": 0.3, "env.means": "wide"})
    np.testing.assert_array_equal(point["regret"], alone["regret"])
    np.testing.assert_array_equal(*data["regret"].sel(learner="UCB1"))


@pytest.mark.parametrize(
    ("record", "rounds"),
    [(2, [2, 5]), (99, [1, 2, 3, 4, 5]), ("all", [1, 2, 3, 4, 5]), ("log", [1, 2, 3, 4, 5]), ([3, 1], [1, 3, 5])],
)
def test_recorded_rounds_end_at_the_horizon(record, rounds):
    assert jb.simulate(COIN, learners.UCB1(), horizon=5, seeds=4, record=record).data["t"].values.tolist() == rounds


def test_a_grid_over_learner_and_environment_compiles_once():
    grid = {"shared": [True, False], "gamma.scale": [1, 2.5], "means": [np.full((3, 6), 0.5), np.eye(3, 6)]}
    with compilations() as seen:
        result = jb.sweep(envs.Tabular(np.eye(3, 6)), learners.PACBayes(), grid, **SMALL)
    assert len(seen) == 2
    alone = jb.simulate(
        envs.Tabular(np.eye(3, 6)), learners.PACBayes(False, gamma=schedules.ConjecturedGamma(2.5)), **SMALL
    )
    np.testing.assert_array_equal(final(result).sel({"shared": False, "gamma.scale": 2.5})[1], final(alone))


def test_an_axis_may_change_shapes():
    result = jb.sweep(envs.Associative(), learners.BanditNaive(5), {"bits": [2, 7]}, horizon=500, seeds=20)
    few, many = final(result).mean("seed")
    assert few < many / 2


def test_tune_chooses_on_some_seeds_and_reports_on_others():
    with warnings.catch_warnings(action="error"):
        tuning = jb.tune(COIN, learners.EpsilonGreedy(), {"epsilon": [0, 0.1, 1]}, horizon=500, seeds=50)
    assert (tuning.best, tuning.learner) == ({"epsilon": 0.1}, learners.EpsilonGreedy(0.1))
    assert tuning.search.data["seed"].values.tolist() == list(range(50))
    fresh = jb.simulate(COIN, tuning.learner, horizon=500, seeds=range(50, 100))
    assert tuning.result.data.equals(fresh.data)


def test_tune_takes_a_grid_for_each_learner_and_warns_of_an_edge():
    rivals = {"greedy": learners.EpsilonGreedy(), "ucb": learners.UCB1()}
    with pytest.warns(UserWarning, match="greedy: the best epsilon, 0.3, is on the edge"):
        tuning = jb.tune(COIN, rivals, {"greedy": {"epsilon": [0.3, 0.6, 1]}}, horizon=500, seeds=50)
    assert tuning.best == {"greedy": {"epsilon": 0.3}, "ucb": {}}
    assert list(tuning.summary().index) == ["greedy", "ucb"]


@pytest.mark.parametrize(
    ("learner", "key", "values", "warns"),
    [
        (learners.EpsilonGreedy(), "epsilon", [0, 0.5], False),
        (learners.IgnoreContext(learners.EpsilonGreedy()), "epsilon", [1.0, 0.5], False),
        (learners.EpsilonGreedy(), "epsilon", [0.99, 0.5], True),
        (learners.EpsilonGreedy(), "epsilon", {0: 0.1, 1: 0.5}, True),
        (learners.ABPNaive(1), "pulls", [1, 5], False),
        (learners.ABPNaive(1), "pulls", [2, 5], True),
    ],
)
def test_the_limit_of_a_setting_is_not_an_edge(learner, key, values, warns, recwarn):
    warn_of_edges("mine", learner, COIN, {key: next(iter(values))}, axes_of({key: values}))
    assert len(recwarn) == warns


class Unannotated(learners.UCB1):
    bonus = 2.0


class Assigns(learners.UCB1):
    def __init__(self, bonus=2.0):
        self.bonus = bonus


class Doubles(learners.UCB1):
    def __init__(self, half=1.0):
        super().__init__(c=2 * half)


def simulate(env=COIN, learner=None, **changes):
    return jb.simulate(env, learner or learners.UCB1(), **SMALL | changes)


class Pays(envs.Bernoulli):
    spec = jb.Spec(arms=2, contexts=1, rewards=(-5, 5))


class Features(envs.Bernoulli):
    spec = jb.Spec(arms=2, features=3, rewards=(0, 1))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: envs.Bernoulli([0.5, 1.2]), ValueError, r"means\[1\] must be in \[0, 1\], got 1.2"),
        (lambda: envs.Tabular([[0.5, np.nan]]), ValueError, r"means\[0, 1\] must be in \[0, 1\], got nan"),
        (lambda: envs.Bernoulli([]), ValueError, r"means must have shape \(arms\) with no empty axis"),
        (lambda: envs.Bernoulli("high"), TypeError, "means must be numbers"),
        (lambda: envs.Associative(3, "x1 AND x4"), ValueError, "x1 to x3.* but has 'x4'"),
        (lambda: envs.Associative(3, ["x1"]), ValueError, "targets must be one rule, or one for each of the 2"),
        (lambda: learners.EpsilonGreedy(np.nan), ValueError, r"epsilon must be in \[0, 1\], got nan"),
        (lambda: learners.ABPNaive(2.5), ValueError, "pulls must be a whole number"),
        (lambda: simulate(horizon=0), ValueError, "horizon must be a whole number from 1 .* got 0"),
        (lambda: simulate(seeds=0), ValueError, "seeds must be a whole number from 1 .* got 0"),
        (lambda: simulate(seeds=[1, 1]), ValueError, "seeds must be one or more different"),
        (lambda: simulate(seeds=[-1]), ValueError, "each of seeds .* got -1"),
        (lambda: simulate(record=[201]), ValueError, "each of record .* to 200, got 201"),
        (lambda: simulate(learner=learners.UCB1), TypeError, r"pass an instance, UCB1\(...\)"),
        (lambda: simulate(metrics=[jb.metrics.Pulls]), TypeError, r"^a metric is the class Pulls; pass an instance"),
        (lambda: jb.sweep(COIN, Unannotated(), {"bonus": [1]}, **SMALL), ValueError, "bonus has no annotation"),
        (lambda: Unannotated(bonus=1), TypeError, "Unannotated.bonus has no annotation.*`bonus: float"),
        (lambda: Unannotated(rewards=1), TypeError, "unexpected keyword argument 'rewards'"),
        (lambda: Assigns(), AttributeError, "Assigns has its own __init__.*'bonus'.*Remove __init__"),
        (lambda: jb.sweep(COIN, Doubles(), {"c": [1]}, **SMALL), TypeError, "own __init__.*not take the field 'c'"),
        (lambda: simulate(env=[0.1, 0.9]), TypeError, "env must be of type Environment"),
        (lambda: simulate(learner=learners.PACBayes()), ValueError, "PACBayes needs .* discrete contexts"),
        (lambda: simulate(Pays([0, 1]), learners.PACBayes()), ValueError, r"rewards in \[0, 1\].*\[-5, 5\]"),
        (lambda: simulate(Features([0, 1])), ValueError, "UCB1 cannot read .*IgnoreContext"),
        (lambda: simulate(Features([0, 1]), learners.ABPNaive()), ValueError, "needs Boolean features"),
        (lambda: simulate(horizon=10**9, seeds=10**4, record="all"), ValueError, "240,000.0 GB.*Record fewer"),
        (lambda: jb.sweep(COIN, learners.EpsilonGreedy(), {"epsilom": [0]}, **SMALL), ValueError, "mean 'epsilon'"),
        (lambda: jb.sweep(COIN, learners.EpsilonGreedy(), {"epsilon": [0, 2]}, **SMALL), ValueError, "got 2"),
        (lambda: jb.sweep(COIN, learners.UCB1(), {"c": []}, **SMALL), ValueError, "one or more different"),
        (lambda: jb.sweep(COIN, learners.UCB1(), {"c": 1}, **SMALL), TypeError, "must be a list"),
        (
            lambda: jb.sweep(envs.Tabular([[0, 1]]), learners.PACBayes(), {"scale": [1]}, **SMALL),
            ValueError,
            "ambiguous",
        ),
        (lambda: jb.tune(COIN, learners.UCB1(), {"means": [[0, 1]]}, **SMALL), ValueError, "changes the environment"),
        (
            lambda: jb.tune(COIN, learners.UCB1(), {"c": [1]}, **SMALL, report_seeds=range(3, 9)),
            ValueError,
            "must differ",
        ),
        (lambda: jb.tune(COIN, learners.UCB1(), {"env": [COIN, Pays([0, 1])]}, **SMALL), ValueError, "changes the env"),
        (lambda: jb.reproduce("selden2011"), ValueError, "Did you mean 'seldin2011'"),
        (lambda: jb.reproduce("strehl2006", bitz=[2]), ValueError, "Did you mean 'bits'"),
    ],
)
def test_bad_input_is_refused_before_any_compilation(call, kind, message):
    with compilations() as seen, pytest.raises(kind, match=message):
        call()
    assert not seen


def test_feedback_later_than_the_spec_says_is_refused():
    class Late(envs.Bernoulli):
        def revealed(self, t):
            return t // 5 * 5

    with pytest.raises(ValueError, match=r"Late.revealed\(1\) is 0.*spec.backlog"):
        simulate(Late([0, 1]))


def test_a_mistake_in_a_schedule_is_restated():
    with pytest.raises(TypeError, match=r"(?s)test_sweeps.py.*jnp.where"):
        simulate(learner=learners.EpsilonGreedy(lambda t, arms: min(1, 5 / t)))


def test_progress_shows_when_asked_or_in_a_terminal_and_not_in_a_pipe(capsys, monkeypatch):
    simulate(progress=True)
    assert "800/800" in (shown := capsys.readouterr().err)
    assert "rounds/s" in shown
    assert progress_bar(1, None).disable
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    assert not progress_bar(1, None).disable


def test_a_notebooks_bar_clears_its_output_when_it_closes(monkeypatch):
    handle = mock.Mock()
    monkeypatch.setattr("jaxbandit.run.progress._in_notebook", lambda: True)
    monkeypatch.setattr("jaxbandit.run.notebook_bar.display", lambda *args, **kwargs: handle)
    with progress_bar(1, None) as bar:
        bar.display()
        handle.update.assert_not_called()
    handle.update.assert_called_once_with({}, raw=True)


def test_a_simulation_loads_no_matplotlib_and_changes_no_setting():
    code = """
import sys, jax
before = dict(jax.config.values)
import jaxbandit as jb
jb.simulate(jb.envs.Bernoulli([0, 1]), jb.learners.UCB1(), horizon=2, seeds=1).summary()
assert "matplotlib" not in sys.modules and before.items() <= jax.config.values.items()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
