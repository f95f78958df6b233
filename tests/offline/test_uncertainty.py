"""The intervals of `evaluate`, against exact and published limits, and on logs with a known truth."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jaxbandit import data, offline

sys.path.append(str(Path(__file__).parents[2] / "experiments"))
from offline_coverage import ESTIMATORS, case_cell, cell

pytestmark = pytest.mark.filterwarnings("error", "ignore::jaxbandit.offline.OverlapWarning")


def limits(rewards, propensity=1.0, action=0, target=(1,), **options):
    log = data.log(pd.DataFrame({"action": action, "reward": rewards, "propensity": propensity}), arms=len(target))
    return offline.evaluate(log, target, **options).loc[ESTIMATORS, ["low", "high"]]


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
@pytest.mark.parametrize("clicks", [0, 1, 5, 600, 1199, 1200])
def test_without_weights_the_limits_are_clopper_and_pearsons(clicks, level):
    found = limits(np.arange(1200) < clicks, level=level, reward_range=(0, 1))
    exact = stats.binomtest(clicks, 1200).proportion_ci(level)
    for name in ("ips", "snips"):
        assert tuple(found.loc[name]) == pytest.approx(exact, abs=0.005 * (exact.high - exact.low))


def test_an_arm_with_no_click_gets_the_exact_limit_of_its_own_rows():
    action = np.arange(4800) % 4
    found = limits((action > 0) & (np.arange(4800) % 601 == 1), 0.25, action, [1, 0, 0, 0])
    assert (found["low"] == 0).all()
    assert found["high"].tolist() == pytest.approx([1 - 0.025 ** (1 / 1200)] * 3, rel=0.01)


def test_the_limits_are_near_the_quantiles_that_define_them():
    random = np.random.default_rng(0)
    last = random.uniform(0.05, 0.5, 300)
    action = 1 * (random.random(300) < last)
    propensity, rewards = np.where(action, last, 1 - last), random.uniform(-1, 3, 300) * (random.random(300) < 0.1)
    weights, mixtures = 0.5 / propensity, random.dirichlet(np.ones(301), 20_000)
    low = np.quantile(mixtures @ np.append(weights * rewards, -weights.max()), 0.025)
    high = np.quantile(mixtures @ np.append(weights * rewards, 3 * weights.max()), 0.975)
    found = limits(rewards, propensity, action, [0.5, 0.5], reward_range=(-1, 3)).loc["ips"]
    assert tuple(found) == pytest.approx((low, high), abs=0.02 * (high - low))


@pytest.mark.parametrize(
    ("weights", "amount", "model", "rate", "rows"),
    [
        ("light", "click", "table", 0.001, 1_000),
        ("heavy", "click", "ridge", 0.05, 1_000),
        ("extreme", "click", "table", 0.05, 1_000),
        ("long tail", "in [0, 1]", "table", 0.01, 1_000),
        ("heavy", "lognormal", "table", 0.005, 10_000),
    ],
)
def test_intervals_cover_where_the_usual_one_fails(weights, amount, model, rate, rows):
    found = cell(weights, amount, model, rate, rows, logs=200)
    assert found["normal"] < 0.8
    assert min(found[name] for name in ESTIMATORS) >= 0.93


@pytest.mark.parametrize("weights", ["light", "one arm", "heavy"])
def test_intervals_have_the_usual_width_where_data_are_plenty(weights):
    found = cell(weights, "click", "table", 0.05, 100_000, logs=3)
    assert 1 <= found["ips width"] < 1.05 and 1 <= found["snips width"] < 1.05


def test_rewards_of_unknown_range_get_about_students_interval():
    rewards = np.random.default_rng(0).normal(1000, 5, 5000)
    student = stats.ttest_1samp(rewards, 0).confidence_interval()
    for found in limits(rewards).to_numpy():
        assert tuple(found) == pytest.approx(student, abs=0.03 * (student.high - student.low))


def test_choices_that_the_log_lacks_may_pay_anything():
    rewards, propensity = np.arange(10_000) % 2, 1 - np.arange(10_000) % 2 * 1e-6  # nearly always arm 0
    unplayed = limits(rewards, propensity, target=[0.8, 0.2])
    # Arm 1 is played, but never where the target wants it.
    target = np.vstack([[0, 1], np.tile([0.8, 0.2], (9_999, 1))])
    frame = pd.DataFrame({"action": np.arange(10_000) == 0, "reward": rewards, "propensity": propensity})
    untried = offline.evaluate(data.log(frame.astype({"action": int})), target).loc[ESTIMATORS]
    for found in (unplayed, untried):  # the truth lies from 0.4 to 0.6
        assert (found["low"] < 0.4).all() and (found["high"] > 0.6).all()
        assert (found["high"] - found["low"])[["ips", "snips"]].max() < 0.25


def test_an_interval_holds_its_value_even_outside_the_range():
    log = data.log(pd.DataFrame({"action": [0, 0, 0, 1], "reward": 1}), propensity=0.5)
    for level in (0.01, 0.95):
        found = offline.evaluate(log, [1, 0], level=level).loc[ESTIMATORS]
        assert found["value"]["ips"] == found["high"]["ips"] == 1.5
        assert found["value"].between(found["low"], found["high"]).all()


@pytest.mark.parametrize(
    ("rewards", "cause", "has_low"),
    [
        ([0] * 100, "Every reward is 0", True),
        ([5] * 100, "Every reward is 5", True),
        ([0] * 100 + [20, 35], "Only 2 of the rewards differ from 0", True),
        ([0] * 100 + [-4, 20, 35], "Only 3 of the rewards differ from 0", False),
    ],
)
def test_a_log_that_cannot_show_the_range_gives_no_finite_limit(rewards, cause, has_low):
    with pytest.warns(UserWarning, match=f"{cause}, so the log cannot show the range.*reward_range="):
        found = limits(rewards)
    assert np.isposinf(found["high"]).all()
    assert (np.isfinite(found["low"]) == has_low).all() and (found["low"] <= np.mean(rewards) + 1e-12).all()
    assert np.isfinite(limits(rewards, reward_range=(-4, 50))).all(axis=None)


def test_an_unknown_range_leaves_both_limits_of_a_difference_open():
    log = data.log(pd.DataFrame({"action": [0, 1] * 50, "reward": [0] * 99 + [30]}), propensity=0.5)
    for baseline, ends in (([1, 0], [-np.inf, np.inf]), ([0, 1], [0, 0])):
        with pytest.warns(UserWarning, match="cannot show the range"):
            assert offline.evaluate(log, [0, 1], baseline=baseline).loc["dr", ["low", "high"]].tolist() == ends


def test_the_limits_scale_with_a_stated_range():
    unit, wide = (limits(np.zeros(100), reward_range=(0, high)) for high in (1, 50))
    pd.testing.assert_frame_equal(wide, 50 * unit)


@pytest.mark.parametrize(
    ("part", "case", "rate"),
    [
        ("missing", "8% forced, no context", 0.005),
        ("missing", "small context, rarely played", 0.005),
        ("missing", "3% excluded unevenly, no context", 0.005),
        ("users", "20 rows each", 0.3),
        ("users", "few users click", 0.005),
        ("users", "heavier tail, frequent users click", 0.3),
        ("paired", "two arms, 8% forced", 0.3),
        ("paired", "similar, 8% forced", 0.005),
        ("adaptive", "softmax, uniform", 0.005),
        ("adaptive", "Thompson from 100 draws, uniform", 0.3),
    ],
)
def test_intervals_cover_on_hard_logs(part, case, rate):
    found = case_cell(part, case, rate, 2_000, logs=100)
    assert found["normal"] < 0.8
    assert min(found[name] for name in ESTIMATORS) >= 0.93


@pytest.mark.parametrize(
    ("part", "case", "rate"),
    [
        ("sparse", "4 rows each, uniform", 0.005),
        ("sparse", "4 rows each, mixed", 0.3),
        ("users", "5 rows each", 0.3),
        ("paired", "similar, 8% forced", 0.3),
        ("adaptive", "Thompson, best arm", 0.3),
    ],
)
def test_hard_logs_with_plenty_of_data_get_about_the_usual_width(part, case, rate):
    found = case_cell(part, case, rate, 20_000, logs=5)
    assert 1 <= found["ips width"] < 1.1 and 0.9 < found["snips width"] < 1.1


@pytest.mark.parametrize(
    ("stated", "error", "message"),
    [
        (5, TypeError, r"reward_range must be a pair \(low, high\), got 5"),
        ((0, 1, 2), TypeError, "must be a pair"),
        ((0, np.inf), ValueError, r"reward_range\[1\] must be"),
        ((3, 0), ValueError, r"reward_range\[1\] must be"),
        ((0, 1), ValueError, r"reward_range=\(0, 1\) must hold every reward, but row 2 has 2"),
    ],
)
def test_a_bad_range_is_refused(stated, error, message):
    with pytest.raises(error, match=message):
        limits([0, 2], reward_range=stated)
