import io

import jax
import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit import data, learners
from jaxbandit.data import preprocessing

FRAME = pd.DataFrame(
    {
        "size": [1.0, 3.0, 5.0, 7.0],
        "colour": ["red", "blue", "?", "red"],
        "ripe": ["yes", "no", "No", "YES"],
        "kind": ["pear", "fig", "pear", "plum"],
    }
)
LOG = pd.DataFrame({"action": [0, 1, 0, 1], "reward": [0, 1, 0, 1], "propensity": 0.5})


def test_features_by_hand():
    env = data.classification(FRAME, label="kind")
    assert env.names == ("fig", "pear", "plum")
    assert env.y.tolist() == [1, 0, 1, 2]
    assert env.preprocessing.features == ("size", "colour=?", "colour=blue", "colour=red", "ripe", "constant")
    np.testing.assert_allclose(env.x[:, 0], np.array([-3, -1, 1, 3]) / 5**0.5, rtol=1e-6)
    assert env.x[:, 1:].tolist() == [[0, 0, 1, 1, 1], [0, 1, 0, 0, 1], [1, 0, 0, 0, 1], [0, 0, 1, 1, 1]]
    assert repr(env.preprocessing).split("\n  ") == [
        "6 feature(s) from 3 column(s)",
        "standardised: size",
        "one-hot: colour (3)",
        "Boolean: ripe",
        "added a constant",
    ]
    assert env.preprocessing.to_frame().loc["size", "mean"] == 4


def test_each_step_can_be_turned_off():
    env = data.classification(FRAME, label="kind", one_hot=False, standardize=False, constant=False)
    assert env.x.tolist() == [[1, 2, 1], [3, 1, 0], [5, 0, 0], [7, 2, 1]]


def test_columns_can_be_chosen_dropped_or_declared_categories():
    assert data.classification(FRAME, "kind", features="ripe").preprocessing.features == ("ripe", "constant")
    env = data.classification(FRAME, "kind", drop=["colour", 2], categories="size", constant=False)
    assert env.preprocessing.features == ("size=1", "size=3", "size=5", "size=7")
    with pytest.raises(ValueError, match="must not include 'kind'"):
        data.classification(FRAME, "kind", features=["size", "kind"])


def test_a_constant_column_becomes_zero():
    assert not data.classification(FRAME.assign(size=0.1), "kind").x[:, 0].any()


def test_new_rows_get_the_same_preprocessing():
    env = data.classification(FRAME, "kind")
    np.testing.assert_allclose(env.preprocessing.apply(FRAME.iloc[[3, 1], ::-1]), env.x[[3, 1]], rtol=1e-6)
    log = data.log(pd.concat([FRAME, LOG], axis=1)[2:], preprocessing=env.preprocessing)
    np.testing.assert_allclose(log.features, env.x[2:], rtol=1e-6)


def test_a_new_category_warns_and_is_none_of_the_known():
    later = FRAME.assign(colour=["red", "green", "blue", "grey"])
    for one_hot, features in [(True, [[0, 0, 1], [0, 0, 0], [0, 1, 0], [0, 0, 0]]), (False, [[2], [-1], [1], [-1]])]:
        plan = data.classification(FRAME, "kind", features="colour", one_hot=one_hot, constant=False).preprocessing
        with pytest.warns(UserWarning, match=r"row 2 .*column 'colour'.*\['green', 'grey'\].*2 row") as seen:
            assert plan.apply(later).tolist() == features
            log = data.log(pd.concat([later, LOG], axis=1), preprocessing=plan)
        assert {warning.filename for warning in seen} == {__file__}
        assert log.features.tolist() == features
        assert log.context["colour"].tolist() == later["colour"].tolist()


def test_a_new_category_does_not_stop_an_evaluation():
    env = data.classification(pd.DataFrame({"town": ["Oslo", "Rome"] * 20, "kind": [0, 1] * 20}), "kind")
    agent = jb.train(env, learners.LinUCB(), horizon=40)
    frame = pd.DataFrame({"town": ["Oslo", "Oslo", "Rome", "Rome", "Bern", "Bern"] * 20, "action": [0, 1] * 60})
    frame["reward"] = [1, 0, 0, 1, 0.4, 0.4] * 20
    with pytest.warns(UserWarning, match="'Bern'"):
        found = jb.offline.evaluate(data.log(frame, propensity=0.5, context="town"), agent)
    assert found["value"]["ips"] == pytest.approx((1 + 1 + 0.4) / 3)


GAPS = "size,colour,ripe,none,kind\n1,red,yes,,a\n,blue,no,,b\nNA, ,yes,,a\n5,red,,,b\n"


@pytest.mark.parametrize("types", [None, "numpy_nullable", "pyarrow", "category"])
def test_empty_features_are_filled_and_flagged(types):
    source = io.StringIO(GAPS)
    if types:
        source = pd.read_csv(source, skipinitialspace=True, **{} if types == "category" else {"dtype_backend": types})
        source = source.astype({"colour": "category"}) if types == "category" else source
    env = data.classification(source, "kind", constant=False)
    assert dict(zip(env.preprocessing.features, env.x.T.tolist(), strict=True)) == {
        "size": [-1, 0, 0, 1],
        "size is empty": [0, 1, 1, 0],
        "colour=blue": [0, 1, 0, 0],
        "colour=red": [1, 0, 0, 1],
        "colour is empty": [0, 0, 1, 0],
        "ripe": [1, 0, 1, 0],
        "ripe is empty": [0, 0, 0, 1],
    }
    assert "empty cells filled and flagged: size (2), colour (1), ripe (1)" in repr(env.preprocessing)
    assert "every cell is empty: none" in repr(env.preprocessing)
    assert env.preprocessing.to_frame().loc["size", ["empty", "fill"]].tolist() == [2, 3]
    np.testing.assert_array_equal(env.preprocessing.apply(io.StringIO(GAPS)), env.x)


def test_an_empty_cell_that_training_never_saw_warns_and_keeps_its_row():
    plan = data.classification(FRAME, "kind", features="size", standardize=False).preprocessing
    with pytest.warns(UserWarning, match="row 1 .*column 'size': the training data had no empty cell"):
        assert plan.apply(pd.DataFrame({"size": [None, 2.0]})).tolist() == [[4, 1], [2, 1]]


@pytest.mark.parametrize("categories", [None, "group"])
def test_an_empty_context_is_a_discrete_context_of_its_own(categories):
    text = LOG.assign(group=[7, None, 9, None], town=["a", "a", None, "b"]).to_csv(float_format="%g")
    log = data.log(io.StringIO(text), context=["group", "town"], categories=categories, constant=False)
    assert len(set(log._discrete[0])) == 4
    assert log.context.isna().sum().tolist() == [2, 1]
    group = [[-1, 0], [0, 1], [1, 0], [0, 1]] if categories is None else [[1, 0, 0], [0, 0, 1], [0, 1, 0], [0, 0, 1]]
    assert log.features[:, :-3].tolist() == group


@pytest.mark.parametrize("empty", [None, " ", "n/a"])
@pytest.mark.parametrize("column", LOG)
def test_an_empty_outcome_is_refused(column, empty):
    frame = LOG.astype(str).assign(other=1)
    frame.loc[2, column] = empty
    for read in (data.log, lambda x: data.classification(x, column), lambda x: data.rewards(x, [column, "other"])):
        with pytest.raises(ValueError, match=f"row 3 .*column '{column}'.* missing"):
            read(frame)


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("size", [1, 2, "three", 4], r"row 3 \(index 2\), column 'size': 'three' is not a number"),
        ("size", ["$1", "$2", "$3", "$1"], r"'\$1' is not a number"),
        ("size", [1, np.nan, np.inf, 4], "row 3 .*must be finite"),
        ("colour", ["red", "blue", "Red", "red"], "row 3 .*'Red' and 'red' look like one value"),
        ("kind", ["a", "b", "n/a", "a"], "row 3 .*column 'kind': 'n/a' is a missing value"),
        ("kind", [1, 2, "x", 1], "row 3 .*'x' is not a number"),
        ("kind", ["a"] * 4, "two or more classes"),
    ],
)
def test_a_bad_value_names_its_place(column, values, message):
    with pytest.raises(ValueError, match=message):
        data.classification(FRAME.assign(**{column: values}), "kind")


def test_declared_categories_may_mix_numbers_and_words():
    env = data.classification(FRAME.assign(size=["2", "3", "5more", "2"]), "kind", categories="size")
    assert env.preprocessing.features[:3] == ("size=2", "size=3", "size=5more")


@pytest.mark.parametrize(("rows", "distinct"), [(200, 200), (9000, 3000)])
def test_an_identifier_is_refused_by_name(rows, distinct):
    frame = pd.DataFrame({"user": [f"u{i % distinct}" for i in range(rows)], "kind": np.arange(rows) % 2})
    with pytest.raises(ValueError, match=f"column 'user' has {distinct:,} different values.*identifier"):
        data.classification(frame, "kind")
    with pytest.raises(ValueError, match=r"column 'user' .* an arm"):
        data.classification(frame, "user")


def test_too_many_values_are_refused(monkeypatch):
    monkeypatch.setattr(preprocessing, "MOST_VALUES", 20)
    with pytest.raises(ValueError, match=r"4 rows of 6 features are over the limit.*'colour'"):
        data.classification(FRAME, "kind")


def test_wrong_kinds_are_refused():
    with pytest.raises(TypeError, match="source must be a DataFrame"):
        data.classification([[1, 2]], 0)
    with pytest.raises(TypeError, match="column 'size' has type timedelta"):
        data.classification(FRAME.assign(size=pd.timedelta_range("1 day", periods=4)), "kind")
    with pytest.raises(ValueError, match="label, as a position among 4 columns"):
        data.classification(FRAME, 4)


def test_a_table_of_rewards_runs_and_saves(tmp_path):
    frame = FRAME.assign(call=[1, 2, 3, 4], mail=[5, 0, 0, 0])
    env = data.rewards(frame, ["call", "mail"], drop="kind")
    assert env.names == ("call", "mail")
    assert env.rewards.tolist() == [[1, 5], [2, 0], [3, 0], [4, 0]]
    result = jb.simulate(env, learners.LinUCB(), horizon=4, seeds=8)
    assert ((result.data["reward"] + result.data["regret"]).isel(t=-1) == 14).all()
    result.save(tmp_path / "run.nc")
    assert jb.load(tmp_path / "run.nc").config == result.config
    with pytest.raises(ValueError, match=r"at most the table's 4 rows.*replace_rows"):
        jb.simulate(env, learners.LinUCB(), horizon=5)
    assert data.rewards(frame, ["call", "mail"], replace_rows=True).prepare(5).replace_rows


def test_a_table_of_rewards_alone_suits_any_learner():
    frame = pd.DataFrame({"left": [0] * 50, "right": [1] * 50})
    greedy = {"context-free": learners.UCB1(c=0), "linear": learners.LinUCB(alpha=0.1)}
    result = jb.simulate(data.rewards(frame, ["left", "right"]), greedy, horizon=50, seeds=2, record=1)
    assert (result.data["reward"].sel(learner="context-free") == 49).all()
    assert (result.data["reward"].sel(learner="linear") >= 49).all()
    env = data.rewards(frame, ["left", "right"], constant=False)
    assert env.spec == jb.Spec(2, rewards=(0, 1))
    assert jb.train(data.rewards(frame, ["left", "right"]), learners.UCB1(c=0), horizon=50).act() == 1


def test_other_numbers_keep_a_tables_structure():  # as check_env requires
    env = data.rewards(LOG, ["action", "reward"], drop="propensity")
    other = env.replace(x=0.75 * env.x)
    assert jax.tree.structure(other) == jax.tree.structure(env)
    is_boolean = jax.jit(lambda traced: traced.spec.boolean)
    assert is_boolean(env) and not is_boolean(other)


@pytest.mark.parametrize("propensity", [0, 1.2, -0.1, np.nan])
def test_an_impossible_propensity_names_its_place(propensity):
    with pytest.raises(ValueError, match=r"row 3 \(index 2\), column 'propensity'"):
        data.log(LOG.assign(propensity=[0.5, 0.5, propensity, 0.5]))


def test_arms_sort_as_numbers_or_follow_the_list_given():
    frame = LOG.assign(action=["10", "9", "10", "2.0"], propensity=1 / 3)
    assert data.log(io.StringIO(frame.to_csv())).arms == (2, 9, 10)
    assert data.log(frame).arms == ("2.0", "9", "10")
    log = data.log(LOG.assign(action=list("abab")), arms=["c", "b", "a"])
    assert log.actions.tolist() == [2, 1, 2, 1]
    assert data.log(LOG, arms=3).arms == (0, 1, 2)
    with pytest.raises(ValueError, match=r"row 2 .*the action 1 is not among the arms"):
        data.log(LOG, arms=[0, 2])


def test_a_column_has_one_role():
    with pytest.raises(ValueError, match="column 'reward' can be only one of"):
        data.log(LOG, context="reward")


def test_a_log_survives_a_round_trip_and_later_edits_of_its_source(tmp_path):
    frame = pd.concat([FRAME, LOG.assign(action=list("abab"), reward=[0.0, 1, 0, 1])], axis=1)
    log = data.log(frame, context=["size", "colour"])
    frame.loc[0, "reward"] = 9
    log.to_frame().to_csv(tmp_path / "log.csv")
    again = data.log(tmp_path / "log.csv", context=["size", "colour"])
    pd.testing.assert_frame_equal(again.to_frame(), log.to_frame())
    assert again.rewards.tolist() == [0, 1, 0, 1]


def test_a_log_gets_the_features_of_a_labelled_table():
    frame, columns = pd.concat([FRAME, LOG], axis=1), ["size", "colour", "ripe"]
    log, env = data.log(frame, context=columns), data.classification(FRAME, "kind")
    assert log.preprocessing == env.preprocessing
    np.testing.assert_allclose(log.features, env.x, rtol=1e-6)
    assert log.context["size"].tolist() == [1, 3, 5, 7]
    assert data.log(frame, context="size", standardize=False, constant=False).features.tolist() == [[1], [3], [5], [7]]
    assert data.log(frame).features.shape == (4, 0)
    for option in ({"standardize": True}, {"constant": False}):
        with pytest.raises(ValueError, match="preprocessing already defines the features"):
            data.log(frame, preprocessing=env.preprocessing, **option)
