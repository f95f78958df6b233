"""The allowance for choices that a log could not show. No row has a reward, so the upper limit is that allowance."""

import numpy as np
import pandas as pd
import pytest

from jaxbandit import data, offline
from jaxbandit.data import strata

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 20_000
EVEN = np.full(3, 1 / 3)
X = np.arange(ROWS) / ROWS
NOISE = np.random.default_rng(1).random(ROWS)


def logged(logging, **columns):
    logging = np.broadcast_to(logging, (ROWS, 3))
    action = (np.random.default_rng(0).random((ROWS, 1)) > logging.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return pd.DataFrame({"action": action, "reward": 0, "propensity": logging[np.arange(ROWS), action], **columns})


def upper(log, target=(0, 0, 1), **options):
    return offline.evaluate(log, target, reward_range=(0, 1), **options)["high"].drop("dm").to_numpy()


def varying(ruled):
    """A policy that differs in every row, so that no propensity shows that the last arm is `ruled` out."""
    logging = np.random.default_rng(2).dirichlet([1, 1, 1], ROWS) * 0.85 + 0.05
    logging[ruled] = [0.5, 0.5, 0]
    return logging


@pytest.mark.parametrize("rule", [(1, 0, 0), (0, 1 - 1e-6, 1e-6), (0.5, 0.5, 0), (0.6, 0.4, 0)])
def test_the_propensities_alone_show_a_rule(rule):
    log = data.log(logged(np.where(X[:, None] < 0.01, rule, EVEN)))
    with pytest.warns(offline.OverlapWarning, match="about 1.[01]% of the target's choices are in rows"):
        assert upper(log) == pytest.approx(0.012, abs=0.0011)


@pytest.mark.parametrize(
    ("columns", "ruled"),
    [
        ({"site": np.where(X < 0.01, "a", "b")}, X < 0.01),
        ({"site": np.where(X < 0.01, None, "b"), "x": NOISE}, X < 0.01),
        ({"site": 1 * (abs(X - 0.5) < 0.005), "id": (NOISE * 5000).astype(int)}, abs(X - 0.5) < 0.005),
        ({"new": X < 0.1, "late": NOISE < 0.1, "x": NOISE[::-1]}, (X < 0.1) & (NOISE < 0.1)),
        ({"age": 18 + 60 * X}, X < 0.01),
        ({"age": np.where(NOISE < 0.001, np.nan, X)}, X > 0.99),
        ({"day": pd.date_range("2024-01-01", periods=ROWS, freq="min")}, X < 0.01),
    ],
    ids=["category", "empty cell", "beside IDs", "two columns", "low numbers", "high numbers", "dates"],
)
def test_the_context_shows_a_rule(columns, ruled):
    frame = logged(varying(np.zeros(ROWS, bool)), **columns)
    frame.loc[ruled & (frame["action"] == 2), "action"] = 0
    target = np.where(ruled[:, None], [0, 0, 1], varying(np.zeros(ROWS, bool)))
    with pytest.warns(offline.OverlapWarning, match="in contexts where it never did"):
        assert upper(data.log(frame, context=list(columns)), target) == pytest.approx(ruled.mean() + 0.0015, abs=0.001)


def test_the_times_show_that_an_arm_came_late():
    frame = logged(varying(X < 0.02), when=X).sample(frac=1, random_state=0)
    with pytest.warns(offline.OverlapWarning, match="about 2.0% of the target's choices"):
        assert upper(data.log(frame, time="when")) == pytest.approx(0.024, abs=0.002)


def test_a_small_context_shows_a_rule_if_its_arms_use_up_the_probability():
    context = np.arange(ROWS) // 10
    logging = np.where(context[:, None] < 30, (1 - np.eye(3))[context % 3] / 2, EVEN)  # 10 contexts lack each arm
    with pytest.warns(offline.OverlapWarning, match="about 0.5% of the target's choices"):
        found = upper(data.log(logged(logging, id=(context * 7919 + 1000) % 2000), context="id"))
    assert found == pytest.approx(0.0063, abs=0.0005)


def test_the_weights_show_a_rule_that_nothing_else_does():
    log = data.log(logged(varying(X < 0.1)))
    weights = (log.actions == 2) / log.propensities
    with pytest.warns(offline.OverlapWarning, match="weights average 0.9.* where 1 is expected: either"):
        assert upper(log) == pytest.approx(1 - weights.mean() + 1.96 * weights.std() / ROWS**0.5, rel=0.02)


def test_a_rule_costs_nothing_if_the_target_keeps_to_it():
    forced = X[:, None] < 0.3
    log = data.log(logged(np.where(forced, [1, 0, 0], EVEN)))
    assert (upper(log, np.where(forced, [1, 0, 0], [0, 0, 1])) < 0.0006).all()
    assert (upper(log, baseline=np.where(forced, [0, 0, 1], [0, 1, 0])) < 0.0006).all()
    # The last arm was retired, and the second became rarer.
    assert (upper(data.log(logged(np.where(forced, [0.8, 0.2, 0], EVEN))), [0, 1, 0]) < 0.001).all()


def test_cells_that_are_empty_by_chance_cost_nothing():
    frame = logged(EVEN, id=(NOISE * 5000).astype(int), x=X)
    for context in ("id", ["id", "x"]):
        assert (upper(data.log(frame, context=context)) < 0.0006).all()
    with pytest.warns(offline.OverlapWarning, match="effective sample size"):
        rare = logged([0.999, 0, 0.001], id=frame["id"])
        assert upper(data.log(rare, context="id", arms=3)) == pytest.approx(upper(data.log(rare, arms=3)))
    users = frame.assign(action=frame["action"].to_numpy()[frame["id"] // 10], user=frame["id"] // 10)
    alone = upper(data.log(users, group="user"))
    assert upper(data.log(users.assign(name=users["user"]), context="name", group="user"))[0] == pytest.approx(alone[0])


def test_a_rounded_constant_propensity_costs_nothing():
    log = data.log(pd.DataFrame({"action": np.arange(60_000) % 6, "reward": 0}), propensity=0.17)
    assert (upper(log, [1 / 6] * 6) < 0.0001).all()


@pytest.mark.parametrize(
    ("logging", "decimals"), [([2 / 3, 1 / 6, 1 / 6], 2), ([29 / 30, 1 / 60, 1 / 60], 3), (EVEN, 2)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounded_propensities_neither_bias_nor_widen_the_intervals(logging, decimals, dtype):
    action = np.repeat(range(3), np.round(np.multiply(logging, 600_000)).astype(int))
    frame = pd.DataFrame({"action": action, "reward": np.arange(600_000) % 2})
    log = data.log(frame.assign(propensity=np.round(logging, decimals).astype(dtype)[action]))
    found = offline.evaluate(log, EVEN).drop("dm")
    assert ((found["low"] < 0.5) & (found["high"] > 0.5)).all()
    usual = 2 * 1.96 * 0.5 * np.sqrt(np.sum(EVEN**2 / logging) / 600_000)
    assert (found["high"] - found["low"])[["snips", "dr"]].tolist() == pytest.approx([usual] * 2, rel=0.03)


def test_a_small_shortfall_that_rounding_cannot_explain_is_allowed_for_with_a_warning():
    action = np.repeat([0, 1], [303_000, 297_000])
    log = data.log(pd.DataFrame({"action": action, "reward": 0, "propensity": 0.5 + 1e-9 * action}))
    with pytest.warns(offline.OverlapWarning, match="weights average 0.99 where 1 is expected"):
        assert upper(log, [0, 1]) == pytest.approx(0.01 + 1.96 / 600_000**0.5, rel=0.01)


def test_the_propensities_show_that_one_of_many_arms_was_excluded():
    ruled, row = X < 0.02, np.arange(ROWS)
    count = np.where(ruled, 9, 10)
    log = data.log(pd.DataFrame({"action": row % count, "reward": 0, "propensity": 1 / count}))
    with pytest.warns(offline.OverlapWarning, match="about 2.0% of the target's choices"):
        assert upper(log, np.eye(10)[9]) == pytest.approx(0.024, abs=0.002)


@pytest.mark.parametrize("column", [np.where(X < 0.01, "a", "b"), X], ids=["category", "number"])
def test_one_large_weight_does_not_hide_a_context(column):
    frame = logged(varying(X < 0.01), x=column)
    frame.loc[ROWS - 1, ["action", "propensity"]] = 2, 0.025
    frame.loc[ROWS - 2, ["action", "propensity"]] = 0, 0.025
    assert (upper(data.log(frame, context="x")) > 0.01).all()


def test_one_of_many_arms_may_be_absent_from_a_context_by_chance():
    site, action = np.divmod(np.arange(80_000) % 20_000, 1000)
    frame = pd.DataFrame({"site": site, "action": action, "reward": 0})[site != action]
    assert (upper(data.log(frame, propensity=0.001, context="site"), np.full(1000, 0.001)) < 1e-4).all()


def test_a_large_context_is_still_seen_among_too_many_small_ones(monkeypatch):
    monkeypatch.setattr(strata, "_MOST_CELLS", 300)
    ruled = X < 0.03
    log = data.log(logged(varying(ruled), id=np.where(ruled, 2500, (NOISE * 2500).astype(int) * 2 + 1)), context="id")
    with pytest.warns(offline.OverlapWarning, match="about 3.0% of the target's choices"):
        assert upper(log) == pytest.approx(0.034, abs=0.002)
