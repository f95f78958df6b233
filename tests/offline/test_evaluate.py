import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit import data, envs, learners, offline
from jaxbandit.data import blocks
from tests.support import assert_matches

pytestmark = pytest.mark.filterwarnings("error::jaxbandit.offline.OverlapWarning")

FOUR = pd.DataFrame({"action": [0, 1, 0, 1], "reward": [0, 1, 0, 1], "propensity": 0.5})
MEANS = np.array([[0.2, 0.5, 0.8], [0.7, 0.4, 0.1]])


def draw(random, probabilities):
    return (random.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


def world(kind, seed, rows=1000):
    """A log, a target, and the target's true value. With features, the default model has the wrong form."""
    random = np.random.default_rng(seed)
    x = random.random(rows)
    side = (x > 0.5).astype(int)
    logging = np.array([[0.6, 0.25, 0.15], [0.2, 0.3, 0.5]])[side]
    action = draw(random, logging)
    frame = pd.DataFrame({"x": x, "side": side, "action": action, "propensity": logging[np.arange(rows), action]})
    frame["reward"] = random.random(rows) < MEANS[side, action]
    policy = np.array([[0.1, 0.1, 0.8], [0.8, 0.1, 0.1]])
    log = data.log(frame, context={"none": None, "discrete": "side", "features": "x"}[kind])
    return log, policy[side], (policy * MEANS).sum() / 2


@pytest.mark.parametrize(("target", "value"), [([1, 0], 0), ([0, 1], 1), ([0.25, 0.75], 0.75)])
def test_four_rows_by_hand(target, value):
    found = offline.evaluate(data.log(FOUR), target)
    assert list(found.columns) == ["value", "low", "high", "ess"]
    assert found["value"].to_dict() == pytest.approx(dict.fromkeys(["ips", "snips", "dm", "dr"], value))
    assert found["ess"]["ips"] == pytest.approx(2 / (target[0] ** 2 + target[1] ** 2))


def test_snips_is_undefined_for_a_target_that_never_agrees():
    with pytest.warns(offline.OverlapWarning, match=r"never agrees.*SNIPS is undefined"):
        found = offline.evaluate(data.log(FOUR), [[0, 1], [1, 0], [0, 1], [1, 0]])
    assert np.isnan(found["value"]["snips"])
    assert (found["value"]["ips"], found["ess"]["ips"]) == (0, 0)
    assert found.loc[["ips", "dr"], ["low", "high"]].to_numpy().tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("kind", ["none", "discrete", "features"])
def test_estimates_are_unbiased_and_intervals_cover(kind):
    runs = np.array([offline.evaluate(*world(kind, seed)[:2], seed=seed).to_numpy() for seed in range(400)])
    truth = world(kind, 0)[2]
    ips, snips, dm, dr = runs.transpose(1, 2, 0)
    for value, *_ in (ips, snips, dr):
        assert_matches(value, truth)
    assert np.isnan(dm[1:3]).all()
    for value, low, high, _ in (ips, snips, dr):
        assert ((low < truth) & (truth < high)).mean() >= 0.95
        assert (high - low).mean() < 1.2 * 2 * 1.96 * value.std()
    if kind == "discrete":
        assert dr[0].std() < 0.7 * ips[0].std()


def test_no_row_helps_to_predict_itself():
    """A model that remembers its rows would leave no residual, and make dr equal to dm."""
    neighbours = pytest.importorskip("sklearn.neighbors")
    log, target, truth = world("features", 0, 3000)
    found = offline.evaluate(log, target, model=neighbours.KNeighborsRegressor(1))
    assert abs(found["value"]["dr"] - found["value"]["dm"]) > 1e-3
    assert found["low"]["dr"] < truth < found["high"]["dr"]


@pytest.mark.parametrize("scaled", [False, True])
def test_the_default_ridge_is_scikit_learns(scaled):
    linear = pytest.importorskip("sklearn.linear_model")
    frame = world("features", 1)[0].to_frame().assign(z=np.random.default_rng(0).normal(size=1000))
    log = data.log(frame, context=["x", "z"], standardize=scaled, constant=scaled)
    standard = data.log(frame, context=["x", "z"], standardize=True, constant=False)
    for target in ([0.2, 0.3, 0.5], world("features", 1)[1]):
        ours, theirs = offline.evaluate(log, target), offline.evaluate(standard, target, model=linear.Ridge(alpha=2))
        np.testing.assert_allclose(ours["value"], theirs["value"], rtol=1e-10)


@pytest.mark.parametrize("kind", ["none", "discrete", "features"])
def test_every_form_of_target_agrees(kind):
    log = world(kind, 2)[0]
    named = data.log(log.to_frame().replace({"action": {0: "a", 1: "b", 2: "c"}}), context=list(log.context))
    expected = offline.evaluate(log, [0.25, 0, 0.75])
    rows = np.tile([0.25, 0, 0.75], (1000, 1))
    by_name = {"c": 0.75, "a": 0.25}
    for target in (rows, by_name, pd.Series(by_name), pd.DataFrame(rows[:, ::-1], columns=list("cba"))):
        pd.testing.assert_frame_equal(offline.evaluate(named, target), expected, rtol=1e-9)


def test_numbered_arms_may_have_gaps():
    log = data.log(FOUR.assign(action=[0, 2, 0, 2]))
    assert offline.evaluate(log, [0, 0, 1])["value"]["ips"] == 1
    with pytest.warns(offline.OverlapWarning, match=r"50.0% of the target's choices .* never plays, \[1\]"):
        offline.evaluate(log, [0, 0.5, 0.5])


def test_poor_overlap_says_what_it_means():
    action = (np.arange(1000) < 10).astype(int)
    rare = data.log(pd.DataFrame({"action": action, "reward": 1, "propensity": np.where(action, 0.01, 0.99)}))
    with pytest.warns(offline.OverlapWarning, match="1,000 rows are worth about 10 "):
        offline.evaluate(rare, [0, 1])
    with pytest.warns(UserWarning, match="contradict the constant propensity 1"):
        fixed = data.log(pd.DataFrame({"action": np.arange(1000) % 2, "reward": 1}), propensity=1.0)
    with pytest.warns(offline.OverlapWarning, match="weights average 0.5 where 1 is expected"):
        offline.evaluate(fixed, [0.5, 0.5])


@pytest.mark.parametrize(
    ("target", "error", "message"),
    [
        ([0.5, 0.6], ValueError, "sum to 1"),
        ([1.5, -0.5], ValueError, "sum to 1"),
        ([[1, 0], [1, 0], [np.nan, 1], [1, 0]], ValueError, "row 3 of target"),
        ([1.0], ValueError, "target has 1 arms, but the log has 2"),
        (np.full((3, 2), 0.5), ValueError, r"shape \(2,\) or \(4, 2\)"),
        ({"x": 1}, ValueError, "an arm of target must be one of"),
        ("best", TypeError, "target must be probabilities"),
        (learners.UCB1(), TypeError, "jaxbandit.train"),
    ],
)
def test_a_bad_target_is_refused(target, error, message):
    with pytest.raises(error, match=message):
        offline.evaluate(data.log(FOUR), target)


def test_a_trained_learner_is_held_against_the_truth(tmp_path):
    env = envs.Tabular(MEANS)
    offline.simulate_log(env, learners.Uniform(), horizon=6000).to_frame().to_csv(tmp_path / "log.csv")
    log = data.log(tmp_path / "log.csv", context="context")
    agent = jb.train(env, learners.EpsilonGreedy(0.3), horizon=2000)
    policy = np.array([agent.probabilities(context) for context in (0, 1)])
    found = offline.evaluate(log, agent, level=0.999)
    pd.testing.assert_frame_equal(found, offline.evaluate(log, policy[log.context["context"]], level=0.999))
    found = found.drop("dm")
    assert (found["low"] < (policy * MEANS).sum() / 2).all() and ((policy * MEANS).sum() / 2 < found["high"]).all()

    sampled = offline.evaluate(log, jb.train(env, learners.BetaThompson(), horizon=2000), level=0.999)
    assert sampled["low"]["dr"] < 0.75 < sampled["high"]["dr"]


def test_a_learner_trained_on_a_table_reads_the_logs_features():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.uniform(20, 80, 4000)})
    frame["best"] = np.where(frame["age"] > 50, "post", "app")
    env = data.classification(frame[:1000], "best")
    agent = jb.train(env, learners.LinUCB(), horizon=1000)
    later = frame[1000:].assign(action=random.choice(["app", "post"], 3000))
    later["reward"] = later["action"] == later["best"]
    log = data.log(later, propensity=0.5, preprocessing=env.preprocessing)
    assert offline.evaluate(log, agent)["value"]["snips"] > 0.95
    assert offline.evaluate(data.log(later, propensity=0.5, context="age"), agent)["value"]["snips"] > 0.95
    simulated = offline.simulate_log(env, learners.IgnoreContext(learners.Uniform()), horizon=1000)
    assert simulated.arms == ("app", "post")

    assert offline.evaluate(simulated, agent)["value"]["snips"] > 0.95


def test_a_learner_without_probabilities_cannot_log():
    with pytest.raises(ValueError, match="cannot log propensities"):
        offline.simulate_log(envs.Tabular(MEANS), learners.BetaThompson(), horizon=10)


@pytest.mark.parametrize("kind", ["discrete", "features"])
def test_blocks_do_not_change_the_estimates(kind, monkeypatch):
    whole = offline.evaluate(*world(kind, 0, 5000)[:2])
    monkeypatch.setattr(blocks, "_VALUES", 1)
    pd.testing.assert_frame_equal(offline.evaluate(*world(kind, 0, 5000)[:2]), whole, rtol=1e-10)


def test_a_dict_is_read_by_name_even_if_its_keys_count_from_zero():
    log = data.log(FOUR.assign(action=[1, 2, 1, 2]))
    for target in ({0: 0, 1: 1}, pd.Series([0, 1]), pd.DataFrame([[0, 1]] * 4)):
        with pytest.raises(ValueError, match=r"an arm of target must be one of \['1', '2'\], got '0'"):
            offline.evaluate(log, target)
    for target in ({1: 0.25, 2: 0.75}, {0: 0, 1: 0.25, 2: 0.75}, {2: 0.75, 9: 0, 1: 0.25}, [0.25, 0.75]):
        assert offline.evaluate(log, target)["value"]["ips"] == 0.75
    named = data.log(FOUR.assign(action=list("abab")))
    assert offline.evaluate(named, pd.DataFrame([[0.25, 0.75]] * 4))["value"]["ips"] == 0.75
    with pytest.raises(ValueError, match="an arm of target must be one of"):
        offline.evaluate(named, {0: 0.25, 1: 0.75})


def test_arms_numbered_from_one_are_not_renumbered():
    frame = FOUR.assign(action=[1, 2, 1, 2])
    with pytest.raises(ValueError, match=r"target has 3 arms, but the log has 2.*arms="):
        offline.evaluate(data.log(frame), [0, 1, 0])
    assert offline.evaluate(data.log(frame, arms=[1, 2, 3]), [0, 1, 0])["value"]["ips"] == 1


def test_an_agents_arms_and_columns_are_matched_by_name():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.uniform(20, 80, 2000), "visits": random.uniform(0, 9, 2000)})
    frame = frame.assign(mail=1.0 * (frame["age"] > 50), call=1.0 * (frame["age"] <= 50))
    env = data.rewards(frame, ["mail", "call"])
    logged = frame.assign(action=random.choice(["mail", "call"], 2000), propensity=0.5)
    logged["reward"] = np.where(logged["action"] == "mail", frame["mail"], frame["call"])
    log = data.log(logged, context=["visits", "age"], constant=True)
    assert log.arms == ("call", "mail")
    for played in (env, envs.Batched(env, 2)):
        agent = jb.train(played, learners.LinUCB(), horizon=1000)
        assert offline.evaluate(log, agent)["value"]["snips"] > 0.95
    by_hand = np.array([agent.probabilities(features=x)[::-1] for x in env.x])
    pd.testing.assert_frame_equal(offline.evaluate(log, agent), offline.evaluate(log, by_hand), rtol=1e-6)

    for target in (agent, jb.Agent(learners.LinUCB(), env)):
        with pytest.raises(ValueError, match=r"trained on the arms \['mail', 'call'\], but the log has \['post'\]"):
            offline.evaluate(data.log(logged.assign(action="post", propensity=1.0), context=["age", "visits"]), target)
        with pytest.raises(ValueError, match=r"does not fit the table.*'visits' is not a column"):
            offline.evaluate(data.log(logged, context=["age", "mail"], constant=True), target)


def test_columns_named_as_simulated_features_are_not_guessed_at():
    frame = FOUR.assign(feature_0=[10.0, 20, 30, 40])
    env = data.classification(frame, "action", features="feature_0", constant=False)
    agent = jb.Agent(learners.LinUCB(), env)
    with pytest.raises(ValueError, match="could be target's features or its table's columns"):
        offline.evaluate(data.log(frame, context="feature_0"), agent)
    assert offline.evaluate(data.log(frame, preprocessing=env.preprocessing), agent)["value"]["ips"] == 0.5


def test_an_agents_contexts_must_be_its_own_numbers():
    env = envs.Associative(3)
    agent = jb.train(env, learners.EpsilonGreedy(0.2), horizon=2000)
    log = offline.simulate_log(env, learners.Uniform(), horizon=2000)
    frame = log.to_frame()
    policy = np.array([agent.probabilities(context) for context in range(8)])[frame["context"]]
    for same in (log, data.log(frame, context="context")):
        pd.testing.assert_frame_equal(offline.evaluate(same, agent), offline.evaluate(same, policy))
    frame = frame.assign(word=np.array(list("hgfedcba"))[frame["context"]], from_one=frame["context"] + 1)
    for context in (["feature_0", "feature_1", "feature_2"], "word", "from_one"):
        with pytest.raises(ValueError, match="knows its contexts by their numbers, 0 to 7"):
            offline.evaluate(data.log(frame, context=context), agent)


def test_a_measurement_in_whole_numbers_is_regressed_on():
    random = np.random.default_rng(0)
    income = random.integers(0, 20_000, 4000)
    frame = pd.DataFrame({"income": income, "action": random.integers(0, 2, 4000), "propensity": 0.5})
    frame["reward"] = np.where(frame["action"], income / 20_000, 0.5)
    target = np.eye(2)[1 * (income > 10_000)]
    found = offline.evaluate(data.log(frame, context="income"), target)
    assert found["value"]["dm"] == pytest.approx(np.maximum(income / 20_000, 0.5).mean(), abs=1e-3)


def test_a_classifier_gives_expected_rewards():
    tree, svm = pytest.importorskip("sklearn.tree"), pytest.importorskip("sklearn.svm")
    frame = world("discrete", 0)[0].to_frame()
    clicks = frame["reward"] * (frame["action"] > 0)  # arm 0 has one class
    for reward in (clicks, clicks * (2 + 3 * (frame.index % 2)) - 1):
        log = data.log(frame.assign(reward=reward), context="side")
        # A leaf's class shares, weighted by the classes, are its mean.
        trees = tree.DecisionTreeClassifier(), tree.DecisionTreeRegressor()
        pd.testing.assert_frame_equal(*(offline.evaluate(log, [0.2, 0.3, 0.5], model=model) for model in trees))
    with pytest.raises(TypeError, match="classifier with no predict_proba"):
        offline.evaluate(data.log(frame, context="side"), [0, 0, 1], model=svm.LinearSVC())
    with pytest.raises(ValueError, match=r"rewards must be integers, got 0\.5"):
        offline.evaluate(data.log(frame.assign(reward=clicks / 2), context="side"), [0, 0, 1], model=trees[0])


def test_a_classifier_needs_no_clicks_on_an_arm():
    linear = pytest.importorskip("sklearn.linear_model")
    log = data.log(pd.concat([FOUR] * 10).assign(x=np.arange(40) / 7), context="x")
    assert offline.evaluate(log, [0.25, 0.75], model=linear.LogisticRegression())["value"]["dm"] == 0.75


def test_a_log_without_propensities_is_refused():
    log = data.log(FOUR.assign(site=[0, 0, 1, 1]), propensity=None, context="site")
    for name, arguments in (("evaluate", [[0, 1]]), ("certify", [0.5]), ("rules", [])):
        with pytest.raises(ValueError, match=f"{name} needs the probability of each logged action"):
            getattr(offline, name)(log, *arguments)


def test_no_row_of_a_user_helps_to_predict_another():
    class Recognises:
        def fit(self, x, y):
            self.users = x[:, 0]

        def predict(self, x):
            return np.isin(x[:, 0], self.users)

    user = np.arange(600) // 20
    frame = pd.DataFrame({"user": user, "x": user / 7, "action": 0, "reward": user % 2, "propensity": 1.0})
    rows, users = (
        offline.evaluate(data.log(frame, context="x", group=group), [1], model=Recognises()) for group in (None, "user")
    )
    assert (rows["value"]["dm"], users["value"]["dm"]) == (1, 0)
    # The interval is that of Clopper and Pearson for 15 clicks in 30 rows.
    assert users.loc["ips", ["low", "high"]].tolist() == pytest.approx([0.313, 0.687], abs=0.005)


def test_a_part_of_a_log_counts_only_its_own_groups():
    frame = world("none", 0)[0].to_frame().assign(user=np.arange(1000) // 5)
    late = data.log(frame, group="user").split(0.5)[1]
    alone = data.log(frame[500:], group="user")
    pd.testing.assert_frame_equal(offline.evaluate(late, [0, 0, 1]), offline.evaluate(alone, [0, 0, 1]))
    with pytest.raises(ValueError, match="two or more groups, got 1"):
        offline.evaluate(data.log(frame.assign(user=7), group="user"), [0, 0, 1])


@pytest.mark.parametrize("kind", ["none", "discrete", "features"])
def test_a_difference_is_that_of_the_two_estimates(kind):
    log, target, _ = world(kind, 3)
    other = [0.5, 0.3, 0.2]
    found = offline.evaluate(log, target, baseline=other)
    apart = offline.evaluate(log, target)["value"] - offline.evaluate(log, other)["value"]
    pd.testing.assert_series_equal(found["value"], apart)
    gaps = np.abs(target - other)[np.arange(1000), log.actions] / log.propensities
    assert found["ess"]["ips"] == pytest.approx(gaps.sum() ** 2 / (gaps**2).sum())
    swapped = offline.evaluate(log, other, baseline=target)
    np.testing.assert_allclose(swapped[["value", "high", "low"]], -found[["value", "low", "high"]])


def test_equal_policies_differ_by_exactly_nothing():
    log, target, _ = world("discrete", 0)
    agent = jb.Agent(learners.BetaThompson(), envs.Bernoulli([0.5] * 3))
    for policy in (target, agent):
        assert (offline.evaluate(log, policy, baseline=policy).stack().dropna() == 0).all()


def test_a_baseline_may_have_other_arms_than_the_target():
    log = data.log(pd.concat([FOUR.assign(action=list("abab"))] * 50))
    with pytest.warns(offline.OverlapWarning) as said:
        found = offline.evaluate(log, {"new": 0.1, "b": 0.9, "a": 0}, baseline={"b": 0, "old": 0.2, "a": 0.8})
    assert [str(warning.message).split("never plays, ")[1][:7] for warning in said] == ["['new']", "['old']"]
    assert found["value"]["ips"] == pytest.approx(0.9)
    assert found["low"]["dr"] < 0.9 - 0.2 and found["high"]["dr"] == 1


@pytest.mark.parametrize(
    "baseline",
    [[0.5, 0.6], [1.0], {"x": 1}, "best", learners.UCB1(), pd.DataFrame([[0, 1]] * 3), np.full((3, 2), 0.5)],
)
def test_a_bad_baseline_is_named(baseline):
    with pytest.raises((TypeError, ValueError), match="baseline") as refusal:
        offline.evaluate(data.log(FOUR), [0, 1], baseline=baseline)
    assert "target" not in str(refusal.value)
