import math

import numpy as np
import pandas as pd
import pytest

from jaxbandit import data, envs, hypotheses, learners, offline
from jaxbandit.offline import overlap

MEANS = np.array([[0.9, 0.1], [0.1, 0.9], [0.55, 0.45]])
SHARES = np.array([0.5, 0.3, 0.2])


def frame(rows, seed=0):
    random = np.random.default_rng(seed)
    context, action = random.choice(3, rows, p=SHARES), (random.random(rows) < 0.25).astype(int)
    reward = random.random(rows) < MEANS[context, action]
    columns = {"action": action, "reward": reward, "propensity": np.where(action, 0.25, 0.75)}
    return pd.DataFrame({"site": np.array(list("abc"))[context], **columns})


def test_the_bound_covers_the_true_regret_where_it_means_something():
    worst = SHARES @ np.ptp(MEANS, axis=1)
    for seed in range(20):
        found = offline.certify(data.log(frame(20_000, seed), context="site"), floor=0.25)
        regret = SHARES @ (MEANS.max(axis=1) - (found.policy.to_numpy() * MEANS).sum(axis=1))
        assert 0 < regret <= found.bound < worst / 3
        assert found.worst == pytest.approx(worst, abs=0.03)
    assert not found.vacuous and "too wide" not in repr(found)
    assert found.policy.idxmax(axis=1).to_dict() == {"a": 0, "b": 1, "c": 0}


@pytest.mark.parametrize("contexts", [None, 5])
def test_the_policy_and_bound_follow_the_formulas(contexts):
    rows, gamma, smoothing, count = frame(5000), 4.0, 0.01, contexts or 3
    found = offline.certify(data.log(rows, context="site"), 0.2, gamma=gamma, smoothing=smoothing, contexts=contexts)
    sums = rows.assign(w=rows["reward"] / rows["propensity"]).pivot_table("w", "site", "action", "sum")
    estimates = np.vstack([sums.div(rows["site"].value_counts(), axis=0).sort_index(), np.zeros((count - 3, 2))])
    q = found.prior.to_numpy() * np.exp(gamma * estimates)
    q /= q.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found.policy, 0.98 * q[:3] + 0.01)

    information = (q * np.log(q / q.mean(axis=0))).sum() / count
    grid = math.ceil(math.log(math.sqrt((math.e - 2) * 5000 / math.log(40))) / math.log(1.1)) + 1
    cost = count * information + 2 * math.log(2 * count) + math.log(40 * grid)
    bound = 2.1 * math.sqrt(2 * (math.e - 2) * cost / (5000 * 0.2)) - math.log(found.prior.min()) / gamma + 0.02
    assert (found.information, found.bound) == pytest.approx((information, bound), rel=1e-5)


def test_a_wide_bound_is_called_so():
    found = offline.certify(data.log(frame(100), context="site"), floor=0.25)
    assert found.vacuous and found.bound > 1
    assert "too wide to mean anything" in repr(found)
    rare = data.log(frame(500).assign(action=0, propensity=0.999), context="site", arms=2)
    assert offline.certify(rare, floor=0.001).vacuous
    close = offline.certify(data.log(frame(20_000).query("site == 'c'"), context="site"), floor=0.25)
    assert close.vacuous and close.bound < 1


def test_several_columns_make_one_context():
    rows = frame(2000).assign(day=np.arange(2000) % 2)
    policy = offline.certify(data.log(rows, context=["site", "day"]), floor=0.25).policy
    assert policy.index.tolist() == [(site, day) for site in "abc" for day in (0, 1)]
    assert policy.loc[("b", 1), 1] > 0.8


@pytest.mark.parametrize(
    ("changes", "floor", "message"),
    [
        ({}, 0.3, "is too high: row .* has the propensity 0.25"),
        ({}, 0.6, "at most 1/2"),
        ({}, 0, "floor must be in"),
        ({"reward": 2}, 0.25, r"rewards in \[0, 1\], but row 1"),
        ({"site": 0.5}, 0.25, "needs discrete contexts.*'site'"),
    ],
)
def test_the_theorems_conditions_are_checked(changes, floor, message):
    with pytest.raises(ValueError, match=message):
        offline.certify(data.log(frame(1000).assign(**changes), context="site"), floor)


def test_a_certain_action_contradicts_the_floor():
    with pytest.warns(UserWarning, match="contradict the constant propensity"):
        log = data.log(frame(1000).assign(propensity=1.0), context="site")
    with pytest.raises(ValueError, match=r"contradicts floor=0\.25"):
        offline.certify(log, 0.25)


def uniform_frame(rows=4000):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((rows, 3)) < 0.5, columns=["new", "mobile", "night"])
    table = table.assign(plan=random.choice(["free", "pro", "team"], rows), action=random.choice(["ad", "tip"], rows))
    ad = np.where(table["new"] & ~table["night"], 0.9, 0.3)
    tip = np.where(table["mobile"] & (table["plan"] == "pro"), 0.1, 0.7)
    return table.assign(reward=random.random(rows) < np.where(table["action"] == "ad", ad, tip), propensity=0.5)


COLUMNS = ["new", "mobile", "night", "plan"]


def test_rules_come_in_the_columns_own_names():
    table = uniform_frame()
    found = offline.rules(data.log(table, context=COLUMNS))
    assert found["rule"].to_dict() == {"ad": "new AND NOT night", "tip": "mobile AND plan=pro"}
    ads = table[table["action"] == "ad"]
    sides = ads.groupby(ads["new"] & ~ads["night"])["reward"].agg(["mean", "size"])[::-1]
    assert found.loc["ad"].tolist()[1:] == pytest.approx([*sides["mean"], *sides["size"]])
    assert found.loc["tip"].tolist()[1:3] == pytest.approx([0.1, 0.7], abs=0.05)


def test_rules_find_the_papers_target_in_a_simulated_log():
    log = offline.simulate_log(envs.Associative(bits=4), learners.Uniform(), horizon=6000)
    found = offline.rules(log, hypotheses.Conjunctions(2))
    assert set(found["rule"]) == {"feature_0 AND feature_3"}
    np.testing.assert_allclose(found[["payoff_if_true", "payoff_if_false"]], [[0.5, 0.8], [0.9, 0.6]], atol=0.05)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"propensity": 0.49}, {}, "needs a uniform log.*row 1"),
        ({"new": 3}, {}, "needs Boolean features, but row 1, column 'new'"),
        ({"reward": -1}, {}, "rewards in"),
        ({}, {"min_count": 1500}, "no rule has min_count=1500"),
    ],
)
def test_rules_refuse_a_log_that_does_not_suit(changes, options, message):
    with pytest.raises(ValueError, match=message):
        offline.rules(data.log(uniform_frame().assign(**changes), context=COLUMNS), **options)


@pytest.mark.parametrize(
    ("propensity", "strays", "cause"),
    [
        (1.0, 0, "row 1 has the propensity 1, which leaves too little"),
        (0.5, 0, "arm 1 is played in 0 of the 380 rows of context 1, where about 190"),
        (0.5, 20, "arm 1 is played in 10 of the 380 rows of context 1"),
    ],
)
@pytest.mark.filterwarnings("ignore:The logged actions contradict")
def test_a_context_that_disproves_the_floor_is_found(propensity, strays, cause):
    row = np.arange(10_000)
    stuck = row < 380
    columns = {"s": stuck * 1, "action": np.where(stuck & (row >= strays), 0, row % 2), "reward": 0.1}
    log = data.log(pd.DataFrame(columns).assign(propensity=np.where(stuck, propensity, 0.5)), context="s")
    with pytest.raises(ValueError, match=f"contradicts floor=0.5.*{cause}"):
        offline.certify(log, floor=0.5)
    with pytest.warns(offline.OverlapWarning, match=cause.split(", where")[0]):
        offline.replay(log, learners.UCB1(), seeds=2, horizon=10)


def test_an_arm_that_is_never_played_disproves_the_floor():
    rows = frame(1000).assign(site=np.arange(1000), action=0, propensity=0.5)
    with pytest.warns(UserWarning, match="contradict the constant propensity"):
        log = data.log(rows, context="site", arms=2)
    with pytest.raises(ValueError, match="arm 1 is played in 0 of the 1,000 rows, where"):
        offline.certify(log, floor=0.25)


def test_no_smoothing_takes_its_term_off_the_bound():
    log = data.log(frame(5000), context="site")
    bare, smoothed = (offline.certify(log, 0.25, gamma=40, smoothing=smoothing) for smoothing in (0, 0.01))
    assert bare.bound == pytest.approx(smoothed.bound - 0.02, rel=1e-5)
    np.testing.assert_allclose(0.98 * bare.policy + 0.01, smoothed.policy)


def visits(rows, seed):
    return frame(rows, seed).assign(hour=np.arange(rows) // 3 % 2 + 8)


@pytest.mark.parametrize("context", [["site"], ["site", "hour"]])
def test_a_certificate_is_matched_to_another_log_by_its_contexts(context):
    found = offline.certify(data.log(visits(2000, 0), context=context), floor=0.25)
    later = visits(500, 1).query("site != 'a'")
    by_hand = later.join(found.policy, on=context)[[1, 0]].to_numpy()
    for categories in (None, "hour"):
        log = data.log(later, context=["hour", "site"], arms=[1, 0], categories=categories)
        for target in (found, found.policy, found.policy[::-1]):
            pd.testing.assert_frame_equal(offline.evaluate(log, target), offline.evaluate(log, by_hand))
    for target in (found, found.policy):
        with pytest.raises(ValueError, match=r"a row for each context in the columns \['site'.*context="):
            offline.evaluate(data.log(later), target)


def test_a_certificate_plays_its_smoothed_prior_in_a_new_context():
    found = offline.certify(data.log(frame(2000), context="site"), floor=0.25, smoothing=0.1)
    log = data.log(frame(500, 1).assign(site="new"), context="site")
    with pytest.warns(UserWarning, match="no row for the contexts of 500 decisions, such as {'site': 'new'}"):
        table = offline.evaluate(log, found)
    pd.testing.assert_frame_equal(table, offline.evaluate(log, 0.8 * found.prior + 0.1))
    with pytest.raises(ValueError, match="pass the certificate itself"):
        offline.evaluate(log, found.policy)


def test_a_policy_with_as_many_contexts_as_the_log_has_rows_is_not_read_by_position():
    policy = pd.DataFrame(np.eye(2), pd.Index(["a", "b"], name="site"), pd.Index([0, 1], name="arm"))
    log = data.log(pd.DataFrame({"site": ["b", "a"], "action": [1, 0], "reward": 1}), propensity=0.5, context="site")
    assert offline.evaluate(log, policy)["value"]["ips"] == 2
    with pytest.raises(ValueError, match="cannot be matched to the log by its index"):
        offline.evaluate(log, policy[::-1].set_axis(pd.Index([7, 9], name="visit")))


def test_a_users_rows_are_not_taken_for_independent_ones():
    rows = frame(1000).assign(user=np.arange(1000))
    alone = offline.certify(data.log(rows, context="site"), 0.25)
    assert offline.certify(data.log(rows, context="site", group="user"), 0.25).bound == alone.bound
    with pytest.raises(ValueError, match="needs independent rows, but the log's 1,000 rows are in 500 groups"):
        offline.certify(data.log(rows.assign(user=rows["user"] // 2), context="site", group="user"), 0.25)


@pytest.mark.filterwarnings("error")
def test_users_who_keep_an_arm_do_not_disprove_the_floor():
    user = np.arange(20_000) // 500
    action = (user % 8 == 0) * 1  # 5 of 40 users, where 10 are expected
    rows = pd.DataFrame({"user": user, "site": user % 4, "action": action, "reward": 0})
    rows["propensity"] = np.where(action, 0.25, 0.75)
    assert overlap.check_every_arm(data.log(rows, context="site", group="user"), 0.25) is None
    assert "2,500 of the 20,000 rows" in overlap.check_every_arm(data.log(rows, context="site"), 0.25)
    stuck = data.log(rows.assign(user=np.arange(20_000) // 5), group="user")
    assert "500 of the 4,000 groups" in overlap.check_every_arm(stuck, 0.25)


@pytest.mark.parametrize("scaled", [False, True])
def test_a_rule_has_the_columns_own_units_and_no_constant(scaled):
    table = uniform_frame().assign(age=np.linspace(20, 80, 4000))
    options = {"standardize": scaled, "constant": scaled}
    found = offline.rules(data.log(table.assign(reward=table["new"]), context="new", **options))
    assert set(found["rule"]) <= {"new", "NOT new"}
    log = data.log(table.assign(reward=table["age"] > 50), context=["plan", "age"], **options)
    for stumps in (hypotheses.Stumps([35, 50, 65]), hypotheses.Stumps.at_quantiles(log.features, 3)):
        name, threshold = offline.rules(log, stumps)["rule"]["ad"].split(" > ")
        assert (name, float(threshold)) == ("age", pytest.approx(50))


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("limit", [0, 4])
def test_quantiles_of_scaled_features_become_exact_thresholds(constant, limit):
    row = np.arange(700)
    table = pd.DataFrame({"visits": row % 7, "action": row % 2, "reward": row % 7 > limit})
    log = data.log(table, propensity=0.5, context="visits", constant=constant)
    found = offline.rules(log, hypotheses.Stumps.at_quantiles(log.features))
    assert found.iloc[:, :3].to_numpy().tolist() == [[f"visits > {limit}.0", 1, 0]] * 2
