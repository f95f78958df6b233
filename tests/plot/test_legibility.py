"""What a journal's reader needs: lines that differ, and text that covers nothing."""

import itertools
import pickle

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.legend import Legend

from jaxbandit import plot
from jaxbandit.plot import style
from tests.results.made import made, with_finals

pytestmark = pytest.mark.filterwarnings("error")


def learners(count):
    return made({"learner": [f"Learner {i}" for i in range(count)]}, t=range(10_000, 100_001, 10_000))


def long_names(count):
    return [f"Thompson sampling with a Gaussian prior, variant {i}" for i in range(count)]


def luminance(colour):
    """As the Web Content Accessibility Guidelines define it."""
    x = np.array(to_rgb(colour))
    return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]


def assert_legible(ax):
    ax.figure.draw_without_rendering()
    box, page = ax.get_legend().get_window_extent(), ax.figure.bbox.padded(1)
    shown = [x for x in ax.get_xticklabels() if ax.get_xlim()[0] <= x.get_position()[0] <= ax.get_xlim()[1]]
    texts = [text.get_window_extent() for text in (*shown, ax.xaxis.label, ax.yaxis.label)]
    assert not any(a.overlaps(b) for a, b in itertools.combinations([box, ax.bbox, *texts], 2))
    assert page.contains(*box.min)
    assert page.contains(*box.max)
    assert ax.bbox.width > 0.45 * page.width
    assert ax.bbox.height > 0.3 * page.height


@pytest.mark.parametrize(("look", "contrast"), [("default", 2), ("dark_background", 4)])
def test_twenty_lines_differ_in_colour_and_in_grey_and_none_vanishes(look, contrast):
    with pyplot.style.context(look):
        ax = learners(20).plot()
    assert len({to_rgb(line.get_color()) for line in ax.lines}) == 20
    assert len({(line.get_marker(), line.get_markerfacecolor() == line.get_color()) for line in ax.lines}) == 20
    ratios = np.array([luminance(line.get_color()) + 0.05 for line in ax.lines]) / (luminance(ax.get_fc()) + 0.05)
    assert np.maximum(ratios, 1 / ratios).min() > contrast
    assert_legible(ax)


def test_the_colour_of_the_axes_counts_and_not_only_the_style():
    ax = pyplot.subplots(subplot_kw={"facecolor": "0.1"})[1]
    assert style.line(4, ax)["color"] == "#ffffff"
    assert {to_rgb(line.get_color()) for line in plot.spread(made({}), ax=ax).lines if line.get_ls() == "-"} == {
        (1, 1, 1)
    }


def test_one_swept_learner_among_many_leaves_each_its_own_look():
    finals = np.arange(8.0)[:, None, None] + np.zeros((8, 4, 2))
    finals[0] += np.arange(4)[:, None]
    ax = with_finals({"learner": list("abcdefgh"), "c": [1, 2, 3, 4]}, finals).plot()
    assert len({line.get_color() for line in ax.lines}) == len(ax.get_legend().get_texts()) == 11


@pytest.mark.parametrize(
    ("settings", "count"), [({"font.size": 24}, 7), ({"font.size": 8, "figure.figsize": (3.3, 2.4)}, 12)]
)
def test_a_new_figure_keeps_its_width_and_makes_room_for_the_legend(settings, count):
    with pyplot.rc_context(settings):
        ax = learners(count).plot()
        assert_legible(ax)
    assert ax.figure.get_figwidth() == settings.get("figure.figsize", [6.4])[0]


@pytest.mark.parametrize(
    "make_ax", [lambda: None, lambda: pyplot.subplots()[1], lambda: pyplot.figure().add_axes((0.15, 0.15, 0.8, 0.8))]
)
def test_fifteen_long_names_stay_on_the_page(make_ax):
    assert_legible(made({"learner": long_names(15)}).plot(ax=make_ax()))


def test_a_legend_of_the_users_replaces_ours():
    ax = learners(12).plot()
    mine = ax.legend(loc="upper left")
    assert ax.figure.findobj(Legend) == [mine]


@pytest.mark.parametrize(("settings", "count"), [({}, 15), ({"font.size": 8, "figure.figsize": (3.3, 2.4)}, 2)])
def test_panels_their_titles_and_their_legend_keep_apart(settings, count):
    envs = ["easy", "A long name for an environment whose arms drift slowly", "hard"]
    with pyplot.rc_context(settings):
        axes = made({"learner": long_names(count), "env": envs}).plot()
        axes.figure.draw_without_rendering()
        boxes = [part.get_tightbbox() for part in (*axes, *axes.figure.legends)]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    page = axes.figure.bbox.padded(1)
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)
    assert min(min(ax.bbox.size) for ax in axes) > 0.8 * axes.figure.dpi


@pytest.mark.parametrize("engine", ["constrained", None])
def test_the_users_figure_keeps_its_size(engine):
    with pyplot.rc_context({"font.size": 8}):
        ax = pyplot.subplots(figsize=(3.3, 3), layout=engine)[1]
        learners(8).plot(ax=made({}).plot(ax=ax))
        assert_legible(ax)
    assert ax.figure.get_size_inches().tolist() == [3.3, 3]


def test_the_legend_stays_clear_after_a_change_of_size(tmp_path):
    figure = pickle.loads(pickle.dumps(learners(12).plot().figure))
    figure.set_size_inches(3.3, 3)
    plot.save(figure, tmp_path / "column.svg")
    assert_legible(figure.axes[0])


def test_names_keep_their_mathematics_on_request():
    assert made({"learner": [r"$\alpha$"]}).plot(escape=False).lines[0].get_label() == r"$\alpha$"


@pytest.mark.parametrize("before", [False, True])
def test_tight_layout_keeps_the_legend_on_the_page(before):
    figure, ax = pyplot.subplots()
    if before:
        figure.tight_layout()
    learners(10).plot(ax=ax)
    assert_legible(ax)
    figure.tight_layout()
    assert_legible(ax)
    assert ax.twinx().get_position().bounds == ax.get_position().bounds


def test_saving_keeps_an_edited_legend(tmp_path):
    ax = learners(3).plot()
    ax.get_legend().set_title("Mine")
    ax.figure.set_size_inches(4, 3)
    plot.save(ax.figure, tmp_path / "edited.svg")
    assert ax.get_legend().get_title().get_text() == "Mine"


def test_saving_keeps_the_size_and_warns_of_text_that_is_cut_off(tmp_path):
    ax = made({}).plot(ax=pyplot.subplots(figsize=(3.25, 2))[1])
    with pytest.warns(UserWarning, match="cut off at the edge of small.png"):
        plot.save(ax.figure, tmp_path / "small.png")
    assert pyplot.imread(tmp_path / "small.png").shape[:2] == (400, 650)


def test_a_long_title_keeps_the_users_line_break():
    ax = pyplot.subplots(figsize=(3, 3), layout="constrained")[1]
    ax.set_title("(a)\nA title that is much too long for such a narrow plot")
    lines = made({}).plot(ax=ax).get_title().split("\n")
    assert lines[0] == "(a)"
    assert len(lines) > 2


def test_long_decimals_get_three_digits_on_an_axis():
    ax = plot.heatmap(made({"learner": ["a"], "c": np.geomspace(0.01, 1, 4).tolist()}), "c", "learner")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.01", "0.0464", "0.215", "1.0"]
