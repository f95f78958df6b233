import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from scipy import stats

import jaxbandit as jb
from jaxbandit import plot
from tests.results.made import made, measured, with_finals

pytestmark = pytest.mark.filterwarnings("error")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def look(line):
    return to_rgb(line.get_color()), line.get_linestyle()


def test_a_band_is_the_t_interval_and_per_round_divides_by_the_gap():
    result = made({})
    ax = plot.curves(result, per_round=True, level=0.8, logx=True, logy=True)
    gains = np.diff(result.data["regret"].values, prepend=0) / [10, 10, 20]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[[10, 20, 40], gains.mean(axis=0)])
    edges = stats.ttest_1samp(gains, 0).confidence_interval(0.8)
    np.testing.assert_allclose(np.unique(ax.collections[0].get_paths()[0].vertices[:, 1]), np.unique(edges))
    assert (ax.get_xscale(), ax.get_yscale(), legend(ax)) == ("log", "log", ["Only"])


def test_a_learner_keeps_its_look_when_another_lacks_the_diagnostic():
    result = made({"learner": ["a", "b", "c"]}, lacking=0)
    every, some = result.plot(), result.plot("width")
    assert legend(some) == ["b", "c"]
    assert list(map(look, some.lines)) == list(map(look, every.lines[1:]))
    assert len({line.get_linestyle() for line in every.lines}) == 3  # told apart in grey


def test_a_second_result_on_the_same_axes_gets_new_looks():
    ax = made({"learner": ["a", "b"]}).plot()
    assert made({}).plot(ax=ax) is ax
    assert legend(ax) == ["a", "b", "Only"]
    assert len(set(map(look, ax.lines))) == 3


def test_a_learner_without_the_swept_field_is_drawn_once():
    result = with_finals({"learner": ["ucb", "greedy"], "epsilon": [0.1, 1 / 3]}, [[[1, 2]] * 2, [[3, 4], [5, 6]]])
    names = ["ucb", "greedy, epsilon=0.1", "greedy, epsilon=0.333"]
    assert legend(result.plot()) == ticks(plot.spread(result).yaxis) == names


def test_many_curves_are_shaded_from_dark_to_light_in_order_of_value():
    values = np.random.default_rng(0).permutation(10).tolist()
    ax = made({"c": values, "kind": ["x", "y"]}).plot()
    greys = np.array([np.dot(to_rgb(line.get_color()), [0.299, 0.587, 0.114]) for line in ax.lines[::2]])
    assert greys.argsort().argsort().tolist() == values
    assert ticks(ax.figure.axes[1].yaxis) == list("0123456789")
    assert legend(ax) == ["kind=x", "kind=y"]
    assert len(set(map(look, ax.lines))) == 20
    assert (len(ax.collections), ax.get_legend().get_title().get_text()) == (0, "Mean of 6 seeds")


def test_facets_put_each_label_in_its_panel():
    result = made({"learner": ["a", "b"], "c": [1, 2, 3, 4, 5]}, lacking=0)
    axes = plot.facets(result, "c")
    assert [ax.get_title() for ax in axes] == [f"c={c}" for c in range(1, 6)]
    drawn = [[line.get_ydata() for line in ax.lines] for ax in axes]
    np.testing.assert_allclose(drawn, result.data["regret"].mean("seed").transpose("c", ...))
    assert [[text.get_text() for text in one.texts] for one in axes.figure.findobj(Legend)] == [["a", "b"]]
    assert [bool(ax.get_xlabel()) for ax in axes] == [False, False, True, True, True]
    assert [ax.get_title() for ax in plot.facets(result, "learner", "width")] == ["b"]
    own = Figure().subplots(2)
    assert list(plot.facets(result, "learner", axes=own)) == list(own)


def test_sensitivity_sorts_numbers_and_draws_their_intervals():
    ax = plot.sensitivity(with_finals({"c": [0.3, 0.1, 0.2]}, [[7, 9], [1, 3], [4, 6]]), "c", level=0.5)
    assert ax.lines[0].get_xydata().tolist() == [[0.1, 2], [0.2, 5], [0.3, 8]]
    np.testing.assert_allclose(ax.collections[0].get_segments()[0], [[0.1, 1], [0.1, 3]])  # t is 1 at 75%, 1 dof


@pytest.mark.parametrize(
    ("labels", "scale"),
    [
        ([0.01, 0.1, 1], "log"),
        ([0, 0.01, 1], "symlog"),
        (range(1, 40), "linear"),
        ([-1, 1, 99], "linear"),
        ([3], "linear"),
    ],
)
def test_sensitivity_picks_a_scale_that_shows_every_value(labels, scale):
    ax = plot.sensitivity(made({"c": labels}), "c")
    assert ax.get_xscale() == scale
    assert ax.get_xlim()[0] < min(labels) <= max(labels) < ax.get_xlim()[1]


def test_sensitivity_does_not_join_categories():
    ax = plot.sensitivity(made({"c": ["z", 2, True]}), "c")
    assert (ticks(ax.xaxis), ax.lines[0].get_linestyle()) == (["z", "2", "True"], "None")


def test_a_heat_map_puts_each_mean_at_its_labels():
    result = with_finals({"a": [2, 1], "b": ["u", "w", "v"]}, np.arange(1, 7).reshape(2, 3, 1) + np.array([-1, 1]))
    ax = plot.heatmap(result, "a", "b", log=True)
    assert (ticks(ax.xaxis), ticks(ax.yaxis)) == (["1", "2"], ["u", "w", "v"])
    assert ax.collections[0].get_array().tolist() == [[4, 1], [5, 2], [6, 3]]
    assert {text.get_position(): text.get_text() for text in ax.texts}[0, 2] == "6.00"


def test_spread_shows_every_seed_or_with_many_the_tails():
    few = plot.spread(with_finals({"learner": ["a"]}, [[3, 1, 50]]))
    assert few.collections[0].get_offsets()[:, 0].tolist() == [3, 1, 50]
    assert {x for line in few.lines for x in np.round(line.get_xdata(), 6)} == {1.2, 2, 3, 18, 26.5, 45.3}
    many = plot.spread(with_finals({}, np.arange(1001)))
    assert many.collections[0].get_offsets()[:, 0].tolist() == [*range(50), *range(951, 1001)]


@pytest.mark.parametrize("sizes", [{"seeds": 1}, {"t": [7]}], ids=["one seed", "one round"])
def test_every_plot_draws_awkward_results_and_changes_no_setting(sizes):
    # Read as mathematics, these names would fail to draw. The key is also the name of a statistic.
    bad = r"$\nope$"
    result = made({"learner": ["a", "_b", bad], "mean": [0.5, 2], bad: [bad]}, lacking=0, diagnostic=f"{bad}!", **sizes)
    before = dict(matplotlib.rcParams)
    figure = Figure()
    axes = figure.subplots(6)
    assert plot.curves(result, f"{bad}!", ax=axes[0]) is axes[0]
    assert plot.sensitivity(result, bad, f"{bad}!", ax=axes[1]) is axes[1]
    assert plot.heatmap(result, "learner", "mean", f"{bad}!", ax=axes[2]) is axes[2]
    assert plot.spread(result, f"{bad}!", ax=axes[3]) is axes[3]
    plot.facets(result, "mean", f"{bad}!", axes=axes[4:])
    figure.draw_without_rendering()
    assert len(legend(axes[0])) == 4
    assert ("One seed" in axes[0].get_legend().get_title().get_text()) == ("seeds" in sizes)
    assert dict(matplotlib.rcParams) == before
    assert not pyplot.get_fignums()


def test_an_array_has_a_curve_per_entry():
    result = measured({"learner": ["a", "b"]})
    ax = result.plot("pulls")
    assert legend(ax) == [f"{name}, arm={arm}" for name in "ab" for arm in range(3)]
    means = result.data["pulls"].values.mean(axis=1)
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], means.transpose(0, 2, 1).reshape(6, 3))
    shares = result.sel(arm=1).plot("pulls", per_round=True)
    np.testing.assert_allclose(shares.lines[0].get_ydata(), np.diff(means[0, :, 1], prepend=0) / [10, 10, 20])
    assert (shares.get_ylabel(), legend(shares)) == ("Share of pulls (arm=1)", ["a", "b"])
    other = result.sel(arm=1, learner="a").plot()
    assert (other.get_ylabel(), legend(other)) == ("Cumulative regret", ["a"])


def test_final_plots_take_an_arrays_dimensions():
    result = measured({})
    means = result.data["table"].values[:, -1].mean(axis=0)
    np.testing.assert_allclose(plot.heatmap(result, "arm", "context", "table").collections[0].get_array(), means)
    ax = plot.sensitivity(result.sel(arm=[2, 0]), "arm", "table")
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], means[:, [2, 0]])
    assert (ticks(ax.xaxis), ax.lines[0].get_linestyle()) == (["2", "0"], "None")
    assert ticks(plot.spread(result, "pulls").yaxis) == ["arm=0", "arm=1", "arm=2"]
    assert [ax.get_title() for ax in plot.facets(result, "context", "table")] == ["context=0", "context=1"]


def test_each_horizon_is_drawn_up_to_its_own_round():
    result = measured({"c": [1, 2], "horizon": [40, 10]})
    means = result.data["regret"].values.mean(axis=2)
    assert [line.get_xdata().tolist() for line in result.plot().lines] == [[10, 20, 40], [10]] * 2
    ax = plot.sensitivity(result, "horizon")
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[10, means[1, 1, 0]], [40, means[1, 0, 2]]])
    labels = [ax.get_ylabel(), plot.spread(result).get_xlabel()]
    labels.append(plot.heatmap(result, "c", "horizon").figure.axes[1].get_ylabel())
    assert labels == ["Cumulative regret at the horizon"] * 3
    assert plot.spread(result.sel(t=20)).get_xlabel() == "Cumulative regret at round 20"


def test_an_event_is_drawn_with_its_binomial_interval():
    result = measured({})
    edges = [stats.binomtest(int(ones), 6).proportion_ci() for ones in result.data["error"].values.sum(axis=0)]
    ax = result.plot("error")
    np.testing.assert_allclose(np.unique(ax.collections[0].get_paths()[0].vertices[:, 1]), np.unique(edges))
    assert ax.get_legend().get_title().get_text().replace("\n", " ") == "Mean of 6 seeds, 95% binomial interval"
    assert ax.get_ylabel() == "Probability of error"
    bars = plot.sensitivity(measured({"c": [1]}), "c", "error").collections[0]
    np.testing.assert_allclose(bars.get_segments()[0][:, 1], edges[-1])
    assert "binomial" not in result.plot("error", per_round=True).get_legend().get_title().get_text()


def test_a_saved_pdf_has_truetype_fonts(tmp_path):
    figure = made({}).plot().figure
    jb.plot.save(figure, tmp_path / "new" / "regret.PDF")
    content = (tmp_path / "new" / "regret.PDF").read_bytes()
    assert b"/FontFile2" in content
    assert b"/Type3" not in content
    with pytest.raises(ValueError, match="ending of a figure's file"):
        plot.save(figure, tmp_path / "regret")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: plot.facets(r, "seed"), "by must be one of"),
        (lambda r: plot.facets(r, "c", axes=Figure().subplots(3)), "axes must be 2 Axes"),
        (lambda r: plot.sensitivity(r, "learner", logx=True), "logx needs numbers"),
        (lambda r: plot.heatmap(r, "c", "c"), "y must be one of"),
        (lambda r: plot.heatmap(r, "c", "d"), r"result.sel\(\{'learner': 'a'\}\)"),
        (lambda r: plot.curves(with_finals({}, [0, 0]), logy=True), "logy needs positive"),
        (lambda r: plot.spread(with_finals({}, [0, 1]), logx=True), "would hide seeds"),
        (lambda r: plot.curves(r.data), "must be a Result"),
        (lambda r: plot.spread(r, ax=Figure()), "ax must be of type Axes"),
    ],
)
def test_a_bad_request_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(made({"learner": ["a", "b"], "c": [1, 2], "d": [1, 2]}))
