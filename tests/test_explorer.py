import contextlib
import sys

import matplotlib
import numpy as np
import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit import explorer
from jaxbandit.plot.comparison import Comparison
from tests.support import compilations

COIN = jb.envs.Bernoulli([0.2, 0.8])


def explore(values):
    return jb.explore(COIN, jb.learners.EpsilonGreedy(), {"epsilon": values}, horizon=200, seeds=4)


def test_a_slider_redraws_without_compiling():
    slider, _, picture = explore([0, 0.1, 0.5]).children
    pictures = {bytes(picture.value)}
    with compilations() as seen:
        for index in (0, 2):
            slider.index = index
            pictures.add(bytes(picture.value))
    assert not seen
    assert len(pictures) == 3
    assert all(png.startswith(b"\x89PNG") for png in pictures)


@pytest.mark.parametrize(
    ("error", "shown"),
    [(KeyboardInterrupt(), "Interrupted"), (TypeError("<b>" + "long " * 99), "TypeError: &lt;b&gt;" + "long " * 99)],
    ids=["interrupt", "error"],
)
def test_a_run_that_ends_early_hides_the_old_plot_and_says_why(monkeypatch, error, shown):
    slider, status, picture = explore([0, 0.1, 0.5]).children
    meanwhile = []

    def simulate(*args, **kwargs):
        meanwhile.append((status.value, picture.layout.visibility))
        raise error

    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setattr(explorer, "simulate", simulate)
        slider.index = 0
    assert meanwhile == [("Simulating…", "hidden")]
    assert (shown in status.value, picture.layout.visibility) == (True, "hidden")
    slider.index = 2
    assert (shown in status.value, picture.layout.visibility) == (False, "visible")


def test_a_bad_value_is_refused_at_once():
    with pytest.raises(ValueError, match="epsilon must be in"):
        explore([0, 0.1, 2])


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(ImportError, match=r'pip install ".\[notebook\]"'):
        explore([0.1])


def test_a_slider_moves_only_the_learners_that_have_its_field(monkeypatch):
    made = []
    monkeypatch.setattr(explorer, "Comparison", lambda *args: made.append(Comparison(*args)) or made[0])
    both = {"greedy": jb.learners.EpsilonGreedy(), "ucb": jb.learners.UCB1()}
    jb.explore(COIN, both, {"epsilon": [0.1, 1.0]}, horizon=200, seeds=4).children[0].index = 0
    ax = made[0].ax
    assert ax.get_legend_handles_labels()[1] == ["greedy, epsilon=0.1", "ucb"]
    assert [line.get_color() for line in ax.lines[:2]] == [line.get_color() for line in ax.lines[2:]]
    random, ucb, greedy, ucb_again = (line.get_ydata()[-1] for line in ax.lines)
    assert random == pytest.approx(200 * 0.6 / 2, abs=10)
    assert (greedy < 30, ucb) == (True, ucb_again)


@pytest.mark.parametrize(("points", "size"), [(1, 10), (1, 20), (9, 10)], ids=["plain", "large text", "colour bar"])
def test_a_picture_fits_the_page_and_does_not_depend_on_earlier_ones(points, size):
    def result(name, scale):
        values = scale * np.arange(points * 6.0).reshape(1, 3, 2, points)
        coords = {"learner": [name], "seed": range(3), "t": [1, 2], "c": range(points)}
        return jb.Result(xr.Dataset({"regret": (list(coords), values)}, coords), {})

    first, small, large = result("first", 1), result("small", 2), result("a very long name " * 4, -9000)
    with matplotlib.rc_context({"font.size": size}):
        comparison = Comparison(first, "regret")
        before = comparison.png(small)
        comparison.png(large)
        figure = comparison.ax.figure
        assert all(figure.bbox.contains(*corner) for corner in figure.get_tightbbox().get_points() * figure.dpi)
        assert comparison.png(small) == before
