"""`plan`, against values worked by hand, the textbook's power and a NumPy version."""

import functools
import html.parser

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy import stats

import jaxbandit as jb
from jaxbandit import Plan, envs, learners, plan, sampling
from jaxbandit.planning import epsilon_greedy, thompson
from jaxbandit.planning.counts import with_floor
from jaxbandit.planning.daily import Daily
from tests.planning import reference
from tests.support import assert_matches, compilations

RATES, VISITORS, DAYS, SEEDS = np.array([0.10, 0.13]), 400, 5, 600
SIZE = {"visitors": VISITORS, "days": DAYS}
EVEN, FLOORED = "Even split", "Thompson, floor 30%"


@pytest.fixture(scope="module")
def planned():
    return plan(RATES, **SIZE, designs={"Thompson": thompson}, floor=[0, 0.3], seeds=SEEDS)


@pytest.fixture(scope="module")
def by_visitor():
    return plan(RATES, **SIZE, designs={"Thompson": learners.BetaThompson()}, floor=[0, 0.3], seeds=SEEDS)


def assert_near(row, name, expected, error=0.0):
    assert abs(row[name] - expected) < 3.5 * np.hypot(row[f"{name}_se"], error), (name, row[name], expected)


def test_the_even_split_is_the_textbooks(planned):
    row, each = planned.summary().loc[EVEN], VISITORS * DAYS / 2
    assert_near(row, "lost", 30)  # 1,000 visitors see a variant that is 3 points worse
    assert row["lost_se"] == pytest.approx(0.03 * np.sqrt(2000 / 4 / SEEDS), rel=0.1)
    spread, pooled = np.sqrt((0.10 * 0.90 + 0.13 * 0.87) / each), np.sqrt(2 * 0.115 * 0.885 / each)
    power = stats.norm.cdf((0.03 - 1.96 * pooled) / spread)
    assert_near(row, "best", stats.norm.cdf(0.03 / spread))
    assert_near(row, "power", power)
    assert_near(row, "calibrated_power", power)
    assert_near(row, "false_positives", 0.05)
    assert row["power_se"] == pytest.approx(np.sqrt(power * (1 - power) / SEEDS), rel=0.05)
    bias = planned.bias().loc[EVEN]
    assert (bias["bias"].abs() < 3.5 * bias["se"]).all()


@pytest.mark.parametrize(("design", "floor"), [("Thompson", 0), (FLOORED, 0.3)])
@pytest.mark.parametrize("route", ["planned", "by_visitor"])
def test_thompson_sampling_is_as_in_numpy(request, route, design, floor):
    planned = request.getfixturevalue(route)
    rng, runs, row = np.random.default_rng(0), 600, planned.summary().loc[design]
    conversions, visitors = reference.experiments(reference.thompson, RATES, VISITORS, DAYS, runs, rng, floor)
    equal = reference.experiments(reference.thompson, RATES[[0, 0]], VISITORS, DAYS, runs, rng, floor)
    p, null = reference.p_values(conversions, visitors), reference.p_values(*equal)
    assert_near(row, "calibrated_power", (p < np.quantile(null, 0.05)).mean(), row["calibrated_power_se"])
    for name, samples in {
        "lost": 0.03 * visitors[:, 0],
        "best": (conversions / visitors).argmax(axis=1) == 1,
        "power": p < 0.05,
        "false_positives": null < 0.05,
    }.items():
        assert_matches(samples, row[name], row[f"{name}_se"])
    for errors, (_, found) in zip(
        (conversions / visitors - RATES).T, planned.bias().loc[design].iterrows(), strict=True
    ):
        assert_matches(errors, found["bias"], found["se"])


def test_adapting_biases_the_worse_variant_down(planned):
    worse = planned.bias().loc["Thompson", "A"]
    assert worse["bias"] < -3 * worse["se"]


def test_calibration_mends_a_users_inflated_test_on_other_seeds():
    def inflated(conversions, visitors):
        return reference.p_values(conversions, visitors) ** 2

    found = plan({"Old": 0.1, "New": 0.1}, **SIZE, designs=thompson, test=inflated, seeds=SEEDS)
    assert found.data["variant"].values.tolist() == ["Old", "New"]
    assert not set(found.data["seed"].values[0]) & set(found.data["seed"].values[1])
    assert_near(found.summary().loc[EVEN], "false_positives", 0.05**0.5)
    for _, row in found.summary().iterrows():  # these rates are equal, so any power is a false positive
        assert row["power"] > 0.15
        assert_near(row, "calibrated_power", 0.05)


def test_traffic_starts_even_and_keeps_to_the_floor(planned):
    traffic = planned.traffic()
    np.testing.assert_allclose(traffic["share"].groupby(["design", "day"]).sum(), 1)
    first = traffic.xs(1, level="day")
    assert (abs(first["share"] - 0.5) < 3.5 * first["se"]).all()
    assert traffic.loc[("Thompson", "A", DAYS), "share"] < 0.2 < 0.3 < traffic.loc[(FLOORED, "A", DAYS), "share"] < 0.35


@pytest.mark.parametrize(
    ("shares", "floor", "expected"),
    [([0.2, 0.3, 0.5], 0.1, [0.2, 0.3, 0.5]), ([0, 0.11, 0.89], 0.1, [0.1, 0.10875, 0.79125]), ([0.5] * 2, 0.5, 0.5)],
)
def test_a_floor_changes_only_what_it_must(shares, floor, expected):
    np.testing.assert_allclose(with_floor(jnp.array(shares), floor), expected, rtol=1e-6)


class Switch(jb.Learner):
    """Plays arm 0 for a day and a half and then `last`, and keeps what it was last told."""

    last: int = 1

    def init(self, spec, key):
        return jnp.int32(0), 0.0

    def act(self, state, obs, noise):
        arm = jnp.where(obs.t > 1.5 * VISITORS, self.last, 0)
        return jb.Decision(arm, memo=arm + 7)

    def update(self, state, feedback):
        return feedback.memo.astype(jnp.int32), feedback.probability


def switch(conversions, visitors, rngs):
    """`Switch` as a function. It also writes to its arguments, which must not change the counts."""
    second = (visitors.sum(axis=1) / VISITORS / 2).clip(max=1)
    conversions[:] = visitors[:] = -1
    return np.stack([1 - second, second], axis=1)


def test_a_users_own_designs_with_and_without_a_floor():
    found = plan(RATES, **SIZE, designs=[Switch(), switch], floor=[0, 0.25], seeds=SEEDS)
    traffic = found.traffic().xs("B", level="variant")
    floors = {"": [0, 0.5, 1, 1, 1], ", floor 25%": [0.25, 0.5, 0.75, 0.75, 0.75]}
    expected = {name + floor: shares for name in ("Switch", "switch") for floor, shares in floors.items()}
    assert found.data["design"].values.tolist() == [EVEN, *expected]
    for design, shares in expected.items():
        assert (abs(traffic.loc[design, "share"] - shares) <= 3.5 * traffic.loc[design, "se"]).all()
        assert_near(found.summary().loc[design], "lost", 0.03 * VISITORS * (DAYS - sum(shares)))


def test_the_default_designs_compile_nothing_for_any_number_of_visitors():
    with compilations() as seen:
        found = plan(RATES, visitors=10**9, days=2, seeds=20)
    assert not seen
    last = found.traffic().xs(("B", 2), level=("variant", "day"))["share"]
    assert last.to_dict() == pytest.approx({EVEN: 0.5, "Thompson": 1, "Epsilon-greedy": 0.95}, abs=1e-4)
    assert found.bias()["bias"].abs().max() < 1e-4


def test_a_run_depends_only_on_its_seed(planned):
    few = plan(RATES, **SIZE, designs={"Thompson": thompson}, floor=0.3, seeds=range(30, 10, -1)).data
    same = planned.data.sel(design=few["design"]).isel(run=range(30, 10, -1))
    xr.testing.assert_equal(few.sel(scenario="given"), same.sel(scenario="given"))


def test_a_design_gets_its_own_memos_and_the_real_shares_and_a_floor_hides_no_fault():
    spec = envs.Batched(envs.Bernoulli(RATES), 4 * VISITORS).spec

    @jax.jit
    def first_visitor(daily):
        state, obs = daily.init(spec, jax.random.key(0)), jb.Observation(jnp.int32(1))
        action = daily.act(state, obs, 0.99).action
        return action, *daily.update(state, jb.Feedback(obs, action, 1.0, None, None)).state

    good, bad = (first_visitor(Daily(Switch(last), 0.45).prepare(spec, 10_000)) for last in (1, 2))
    np.testing.assert_allclose(good, [1, 8, 0.55], rtol=1e-6)  # 62.5% for arm 1, less what the floor takes
    assert bad[0] == sampling.NO_ARM


def by_hand(design="Mine", variants=("A", "B", "C")):
    """Four runs of one day with 20 visitors. The last two variants are both best, and the third gets no visitors."""
    visitors = [[10, 10, 0], [10, 10, 0], [20, 0, 0], [5, 15, 0]]
    conversions = [[1, 3, 0], [2, 2, 0], [0, 0, 0], [1, 6, 0]]
    dims = ("scenario", "design", "run", "day", "variant")
    p = [[[0.1, 0.15, 0.3, 0.9]], [[0.12, 0.22, 0.6, 0.9]]]
    counts = {"visitors": visitors, "conversions": conversions}
    variables = {name: (dims, np.tile(np.array(x)[:, None], (2, 1, 1, 1, 1))) for name, x in counts.items()}
    labels = {"scenario": ["given", "equal"], "design": [design], "day": [1], "variant": list(variants)}
    return Plan(xr.Dataset(variables | {"p": (dims[:3], p)}, labels | {"rate": ("variant", [0.1, 0.2, 0.2])}), 0.25)


def test_ties_and_starved_variants_by_hand():
    found = by_hand()
    expected = {"lost": 1.125, "best": 2.5 / 4, "power": 0.5, "false_positives": 0.5, "calibrated_power": 0.25}
    assert found.summary().loc["Mine", list(expected)].to_dict() == pytest.approx(expected)
    np.testing.assert_allclose(found.bias()[["bias", "runs"]], [[0.025, 4], [0.1, 3], [np.nan, 0]])
    rows = [" ".join(line.split()) for line in str(found).splitlines()]
    assert {"Power 50 ± 29%", "Bias of B, in % points 10.0 ± 5.8", "Bias of C, in % points n/a"} <= set(rows)


def test_names_stay_text(tmp_path):
    design, variants = "<b>$\\oops$</b> | &amp;", ["<img src=x>", "_under", "$5 or $\\x"]
    found, tags, texts = by_hand(design, variants), set(), []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, attributes: tags.add(tag), texts.append
    parser.feed(found._repr_html_())
    assert tags == {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert {design, *(f"Last day's share of {name}" for name in variants)} <= set(texts)
    assert "&lt;img" in found.table() and r"\$5 or \$\textbackslash{}x" in found.table("latex")
    panels = found.plot()
    jb.plot.save(panels[0].figure, tmp_path / "plan.svg")  # mathematics that is not valid would raise here
    shown = [text.get_text().replace(r"\$", "$").strip() for text in panels[5].get_legend().get_texts()]
    assert shown == ["<img src=x>: 10%", "_under: 20%", "$5 or $\\x: 20%"]


def test_the_plot_shows_the_tables_numbers(planned):
    panels, summary = planned.plot(pyplot.subplots(2, 4)[1]), planned.summary()
    drawn = [line.get_xdata() for ax in panels[:4] for line in ax.lines if line.get_marker() == "o"]
    names = ["lost", "best", "power", "calibrated_power", "false_positives"]
    np.testing.assert_array_equal(drawn, summary[names].T)
    np.testing.assert_allclose(panels[4].lines[1].get_xdata(), 100 * planned.bias().xs("B", level="variant")["bias"])
    np.testing.assert_array_equal(panels[7].lines[0].get_ydata(), planned.traffic().xs((FLOORED, "A"))["share"])
    with pytest.raises(ValueError, match="axes must be 8 Axes"):
        planned.plot(panels[:3])


def test_the_plot_is_readable_on_a_dark_style_with_large_text(planned):
    with pyplot.style.context(["dark_background", {"font.size": 18}]):
        panels = planned.plot()
        panels[0].figure.draw_without_rendering()
    assert panels[0].lines[0].get_color() == "white"
    boxes = [ax.get_tightbbox() for ax in panels]
    assert not any(one.overlaps(other) for i, one in enumerate(boxes) for other in boxes[:i])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rates": [3.0, 3.1]}, "as 0.03 for 3%, got 3 for variant 'A'"),
        ({"rates": [0.1]}, "two or more variants"),
        ({"rates": {1: 0.1, "1": 0.2}}, "each with its own name"),
        ({"rates": [0.1, np.nan]}, r"rates\[1\] must be finite"),
        ({"visitors": 0}, "visitors must be a whole number"),
        ({"days": 1.5}, "days must be a whole number"),
        ({"visitors": 10**9}, "visitors times days"),
        ({"floor": 0.6}, r"with 2 variants, floor must be in \[0, 0.5\], got 0.6"),
        ({"floor": []}, "one or more different shares"),
        ({"designs": {EVEN: learners.UCB1()}}, "other than 'Even split'"),
        ({"designs": learners.LinUCB()}, "LinUCB needs an environment with features"),
        ({"designs": []}, "one or more functions or learners"),
        ({"designs": [epsilon_greedy, functools.partial(epsilon_greedy)]}, "got 'epsilon_greedy' twice"),
        ({"designs": functools.partial(epsilon_greedy, epsilon=2)}, r"epsilon must be in \[0, 1\], got 2"),
        ({"designs": {"Mine": lambda *_: [0.5, 0.5]}}, r"'Mine' must return a share .* float\[500, 2\], got float64"),
        ({"designs": lambda conversions, *_: conversions}, r"sum to 1, got \[0.0, 0.0\] for conversions \[0, 0\]"),
        ({"designs": lambda conversions, *_: conversions + np.nan}, r"sum to 1, got \[nan, nan\]"),
        ({"designs": lambda conversions, *_: np.add(conversions, [2, -1]), "floor": 0.1}, "at least 0"),
        ({"days": 10**6, "seeds": 10**6}, "Use fewer seeds or days"),
        ({"test": "contrl"}, "Did you mean 'control'"),
        ({"test": lambda conversions, visitors: 0.5}, "a p-value for each run"),
        ({"test": lambda conversions, visitors: conversions[:, 0]}, r"p-values in \[0, 1\], got 50"),
        ({"alpha": 5}, r"alpha must be in \(0, 1\)"),
        ({"seeds": 18}, "seeds must be at least 19"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        plan(**{"rates": RATES, **SIZE} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"designs": learners.UCB1}, "pass an instance"),
        ({"designs": ["Thompson"]}, "or be a function, such as planning.thompson, got 'Thompson'"),
        ({"executor": 4}, "executor must be"),
    ],
)
def test_input_of_the_wrong_type_is_refused(arguments, message):
    with pytest.raises(TypeError, match=message):
        plan(RATES, **SIZE, **arguments)
