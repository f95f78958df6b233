"""A reader's changes to the two main experiments, and the settings that every reproduction must state."""

import ast
import importlib
import inspect
import io

import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.papers.paper import NAMES
from tests.support import assert_matches, final


def tick_labels(axis):
    low, high = axis.get_view_interval()
    return [tick.label1.get_text() for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]


def test_seldins_gap_and_arms():
    report = jb.reproduce("seldin2011", arms=5, gap=0.01, horizon=20, seeds=64)
    assert report.result.config["groups"] == [1, 3, 5]
    assert_matches(final(report.result).sel(curve="3 groups"), 20 * 0.01 * 4 / 5)  # it still plays uniformly
    assert list(report.claims["holds"]) == [None] * 7

    # Two seeds give intervals that are many times as wide as the curves.
    few = jb.redraw(jb.Result(report.result.data.isel(seed=[0, 1]), report.result.config))
    few.figure.savefig(io.BytesIO())
    regret, bound, _ = few.figure.axes
    assert regret.get_ylim()[1] <= 1.2 * few.points.query("panel == 'regret'")["mean"].max()
    assert tick_labels(regret.xaxis) == ["0", "5", "10", "15", "20"]
    assert max(map(float, tick_labels(regret.yaxis))) <= 0.25  # and not "200m"
    assert 3 <= len(tick_labels(bound.yaxis)) <= 12


def test_strehls_payoffs_need_two_arms():
    with pytest.raises(ValueError, match="payoffs must have a row for each of at least 2 arms"):
        jb.reproduce("strehl2006", payoffs=[[0.7, 0.4]])


def test_strehls_payoffs_target_and_grids(tmp_path):
    """Rewards are certain, so one pull per arm and input is best. Few pulls rarely show ABP-Naive the rule."""
    problem = {"payoffs": np.array([[1, 0], [0, 1], [0, 0]]), "target": "x2 AND NOT x10"}
    grids = {"abp_pulls": [60, 2], "min_counts": [1], "naive_pulls": [1, 2]}
    report = jb.reproduce("strehl2006", horizon=1000, seeds=100, **problem, **grids)
    assert report.result.data["bits"].values.tolist() == [10]  # shorter inputs have no x10
    # A third of the 180 exploring rounds pay, and then all do.
    assert report.points.set_index("curve")["mean"]["ABP-Naive"] == pytest.approx(0.88, abs=0.01)
    assert report.claims["note"][2] == "not the paper's set-up; true here"
    assert list(report.claims["holds"]) == [None] * 3

    report.result.save(tmp_path / "run.nc")
    saved = jb.redraw(tmp_path / "run.nc")
    (note,) = saved.notes  # no value lies below 1, and a grid of one value has no edge
    assert "with 10 bits, ABP-Naive did best with the largest of abp_pulls, 60." in note
    assert "On the edge of the grid" in str(saved) and "On the edge of the grid" in saved._repr_html_()
    (ax,) = saved.figure.axes
    assert [text.get_text() for text in ax.texts] == ["Optimal policy, 1.000", "Random play, 0.333"]
    assert "Tuned to the grid's edge" in ax.get_legend_handles_labels()[1]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("seldin2011", {"gap": 0}, r"gap must be in \(0, 0.5\], got 0"),
        ("seldin2011", {"gap": 0.6}, "gap must be in"),
        ("seldin2011", {"arms": 1}, "arms must be a whole number from 2"),
        ("seldin2011", {"arms": 5, "groups": [7]}, "each of groups must be a whole number from 1 to 5"),
        ("seldin2011", {"gap": 1e-9}, "gap is too small, got 1e-09"),
        ("karnin2013", {"horizon": 99}, "horizon must be a whole number from 100"),
        ("garivier2016", {"horizon": [10, 20]}, "horizon must be a whole number"),
        ("besson2022", {"seeds": 0}, "seeds must be a whole number"),
        ("sutton2018", {"epsilons": [0.1, 0.1]}, "epsilons must be one or more different numbers"),
        ("strehl2006", {"bits": [1]}, "each of bits must be a whole number from 2 to 16, got 1"),
        ("strehl2006", {"bits": [20]}, "each of bits must be a whole number from 2 to 16, got 20"),
        ("strehl2006", {"payoffs": [0.8, 0.5]}, "payoffs must have shape"),
        ("strehl2006", {"payoffs": [[0.8, 1.5], [0, 1]]}, r"payoffs\[0, 1\] must be in"),
        ("strehl2006", {"target": "x1 XOR x2"}, "target is not valid"),
        ("strehl2006", {"target": 3}, "target must be of type str"),
        ("strehl2006", {"target": "x4", "bits": [3, 4]}, "each of bits must be at least 4 for the target 'x4'"),
        ("strehl2006", {"abp_pulls": 100}, "abp_pulls must be a sequence"),
        ("strehl2006", {"min_counts": []}, "min_counts must be one or more"),
        ("strehl2006", {"naive_pulls": [0]}, "each of naive_pulls must be"),
    ],
)
def test_a_bad_setting_is_named(name, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jb.reproduce(name, **settings)


# These choose Bernoulli rewards, the run's own horizon or the size of a buffer, and no paper has a value for them.
UNSET = {"std", "horizon", "splits"}
PRIORS = {"alpha", "beta", "prior_mean", "prior_std"}


@pytest.mark.parametrize("name", NAMES)
def test_a_reproduction_does_not_lean_on_a_learners_defaults(name):
    module = importlib.import_module(f"jaxbandit.papers.{name}")
    calls = [node for node in ast.walk(ast.parse(inspect.getsource(module))) if isinstance(node, ast.Call)]
    known = vars(module) | {f"learners.{key}": getattr(jb.learners, key) for key in dir(jb.learners)}
    checked = 0
    for call in calls:
        kind = known.get(ast.unparse(call.func))
        if isinstance(kind, type) and issubclass(kind, jb.Learner | jb.learners.Detector):
            named = {keyword.arg for keyword in call.keywords}
            left = set(list(inspect.signature(kind).parameters)[len(call.args) :]) - named - UNSET
            assert left <= (PRIORS if None in named else set()), ast.unparse(call)  # `**` passes one kind of prior
            checked += 1
    assert checked
