"""A result with several environments gets a panel for each."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.legend import Legend

import jaxbandit as jb
from jaxbandit import plot
from tests.results.made import made, measured, with_finals

pytestmark = pytest.mark.filterwarnings("error")

LABELS = {"learner": ["a", "b"], "env": ["easy", "hard"]}


def legends(axes):
    return [[text.get_text() for text in one.texts] for one in axes.figure.findobj(Legend)]


def titles(axes):
    return [ax.get_title() for ax in axes]


def test_each_environment_has_its_own_curves_and_scale_and_each_learner_one_look():
    result = made(LABELS)
    regret = result.data["regret"]
    regret[:, 1] *= 100
    regret[0, 0] = np.nan  # the first learner did not play the first environment
    easy, hard = axes = result.plot()
    assert (titles(axes), legends(axes)) == (["easy", "hard"], [["a", "b"]])
    np.testing.assert_allclose([line.get_ydata() for line in easy.lines], regret.values[1:, 0].mean(axis=1))
    np.testing.assert_allclose([line.get_ydata() for line in hard.lines], regret.values[:, 1].mean(axis=1))
    assert easy.lines[0].get_color() == hard.lines[1].get_color() != hard.lines[0].get_color()
    assert easy.get_ylim()[1] < 10 < hard.get_ylim()[0]


def test_facets_share_a_scale_only_within_an_environment():
    result = made(LABELS | {"c": [1, 2]})
    axes = plot.facets(result, "c")
    assert titles(axes) == ["easy, c=1", "easy, c=2", "hard, c=1", "hard, c=2"]
    assert [axes[0].get_shared_y_axes().joined(axes[0], ax) for ax in axes[1:]] == [True, False, False]
    np.testing.assert_allclose(axes[2].lines[1].get_ydata(), result.data["regret"].values[1, 1, 0].mean(axis=0))


def test_final_plots_show_each_environments_own_values():
    finals = np.arange(8.0).reshape(2, 2, 2, 1) + np.array([-1, 1])
    result = with_finals(LABELS | {"c": [1, 2]}, finals)
    lines, cells, boxes = plot.sensitivity(result, "c"), plot.heatmap(result, "c", "learner"), plot.spread(result)
    assert titles(lines) == titles(cells) == titles(boxes) == ["easy", "hard"]
    assert [line.get_ydata().tolist() for line in lines[1].lines] == [[2, 3], [6, 7]]
    assert cells[1].collections[0].get_array().tolist() == [[2, 3], [6, 7]]
    assert [dots.get_offsets()[:, 0].mean() for dots in boxes[1].collections] == [2, 3, 6, 7]
    assert titles(plot.against_horizon(measured(LABELS | {"horizon": [10, 40]}))) == ["easy", "hard"]


def test_a_panel_has_only_the_arms_of_its_environment():
    result = measured(LABELS)
    result.data["pulls"].loc[{"env": "easy", "arm": 2}] = np.nan
    axes = plot.pulls(result, share=True)
    assert [ax.get_xticks().tolist() for ax in axes] == [[0, 1], [0, 1, 2]]
    np.testing.assert_allclose([line.get_ydata().sum() for ax in axes for line in ax.lines], 1)


def test_the_legend_counts_the_runs_that_did_not_stop_in_each_environment():
    stopped = np.array([[[0, 1], [0, 0]], [[1, 1], [1, 1]]], float)
    variables = {"regret": stopped, "stopped": stopped, "stopping_time": 100 - 50 * stopped}
    axes = plot.stopping_times(jb.Result._from_arrays(variables, {**LABELS, "seed": [0, 1], "t": [100]}, {}))
    assert legends(axes) == [["a (1 did not stop in easy, 2 in hard)", "b"]]
    assert [[line.get_ydata()[-1] for line in ax.lines] for ax in axes] == [[0.5, 1], [0, 1]]


def test_the_user_chooses_between_panels_and_one_plot():
    result, given = made(LABELS), pyplot.subplots(1, 2)[1]
    axes = result.plot(ax=given)
    assert (list(axes), legends(axes)) == (list(given), [["a", "b"]])
    assert legends(result.plot(ax=pyplot.subplots()[1])) == [["a, easy", "a, hard", "b, easy", "b, hard"]]
    assert [text.get_text() for text in plot.sensitivity(result, "env").get_xticklabels()] == ["easy", "hard"]
    with pytest.raises(ValueError, match="must be 2 Axes, one for each env, got 3"):
        result.plot(ax=pyplot.subplots(3)[1])


def test_a_sweep_over_the_key_env_stays_in_one_plot():
    assert len(jb.Result(made(LABELS).data, {"grid": {"env": ["easy", "hard"]}}).plot().lines) == 4
