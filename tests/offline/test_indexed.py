"""A DataFrame as a target. It always plays the arm that pays, so SNIPS is 1 exactly if its rows are matched."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest

from jaxbandit import data, offline

pytestmark = pytest.mark.filterwarnings("error")

FRAME = pd.DataFrame(np.random.default_rng(0).choice(["a", "b"], (200, 2)), columns=["best", "action"])
FRAME = FRAME.assign(reward=FRAME["best"] == FRAME["action"], propensity=0.5, id=np.arange(200)[::-1])
SHUFFLED = FRAME.sample(frac=1, random_state=0)
FILTERED = FRAME[FRAME["id"] % 3 > 0]
NAMED = FRAME.set_index("id")
TWICE = pd.concat([FRAME[:100], FRAME[100:].reset_index(drop=True)])


def policy(frame):
    return pd.get_dummies(frame["best"])


def numbered(frame):
    return policy(frame).reset_index(drop=True)


def snips(log, target):
    return offline.evaluate(log, target)["value"]["snips"]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (FRAME, policy(SHUFFLED)),
        (SHUFFLED, policy(SHUFFLED)),
        (SHUFFLED, policy(FRAME)[::-1]),
        (FILTERED, policy(FRAME)),
        (FILTERED, numbered(FILTERED)),
        (NAMED, policy(NAMED.sort_index())),
        (NAMED[:150], policy(NAMED.sort_index())),
        (TWICE, policy(TWICE)),
        (FRAME.set_index(["id", "propensity"], drop=False), policy(SHUFFLED.set_index(["id", "propensity"]))),
        (FRAME.set_axis(pd.date_range("2024-01-01", periods=200)), numbered(FRAME)),
        (
            FRAME.set_axis(FRAME["best"].rename("user")),
            pd.DataFrame({"a": [0, 1], "b": [1, 0]}, pd.Index(["b", "a"], name="user")),
        ),
    ],
)
def test_rows_are_matched_in_the_whole_log_and_in_a_part(source, target):
    log = data.log(source)
    for part in (log, *log.split(by="random")):
        assert snips(part, target) == 1


def test_a_target_may_have_only_the_rows_of_a_part():
    late = data.log(FRAME).split()[1]
    for target in (policy(FRAME[100:]), policy(FRAME[100:])[::-1], numbered(FRAME[100:])):
        assert snips(late, target) == 1


def test_the_rows_of_a_file_are_numbered_as_pandas_numbers_them():
    text = FRAME.to_csv(index=False).replace("\n", "\n\n", 3)
    late = data.log(io.StringIO(text)).split()[1]
    assert snips(late, policy(pd.read_csv(io.StringIO(text))[50:])) == 1


@pytest.mark.parametrize("index", [False, True])
def test_a_table_that_was_sorted_and_then_saved_is_not_matched_by_its_old_labels(index):
    log = data.log(io.StringIO(SHUFFLED.to_csv(index=index)))
    with pytest.raises(ValueError, match=r"by label or by position.*sort_index\(\).*target\.to_numpy\(\)"):
        offline.evaluate(log, policy(SHUFFLED))
    assert snips(log, policy(SHUFFLED).to_numpy()) == 1


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        (SHUFFLED, policy(FRAME), "by label or by position"),
        (SHUFFLED, numbered(SHUFFLED), "by label or by position"),
        (TWICE, numbered(TWICE), "by label or by position"),
        (TWICE, policy(TWICE)[::-1], "labels repeat"),
        (TWICE, policy(TWICE[:100]), "labels repeat"),
        (FRAME, policy(FILTERED), "no row for 67 of the 200 decisions"),
        (FRAME, policy(NAMED), "is named"),
        (NAMED[:150], policy(FRAME), "is named"),
    ],
)
def test_an_index_with_no_clear_match_is_refused(source, target, cause):
    with pytest.raises(ValueError, match=rf"(?=.*index)(?=.*{cause}).*target\.to_numpy\(\)"):
        offline.evaluate(data.log(source), target)


def test_an_index_of_contexts_is_matched_by_context():
    log = data.log(SHUFFLED, context="best")
    choice = pd.Series(["b", "a"], pd.Index(["b", "a"], name="best"))
    for target in (pd.get_dummies(choice), pd.get_dummies(choice).loc[FRAME["best"]]):
        assert snips(log, target) == 1
    with pytest.raises(ValueError, match=r"holds the contexts \['best'\].*pd.get_dummies\(target\)"):
        offline.evaluate(log, choice)
    with pytest.raises(ValueError, match="name its index after the context's columns"):
        offline.evaluate(log, pd.get_dummies(choice).rename_axis(None))


def test_a_targets_numbers_match_their_spelling_in_the_log():
    rows = FRAME.assign(
        action=FRAME["action"].map({"a": "9.90", "b": "12.50"}), zip=FRAME["best"].map({"a": "01", "b": None})
    )
    text = rows.to_csv(index=False)
    log, numbers = data.log(io.StringIO(text), context="zip"), pd.read_csv(io.StringIO(text))
    assert log.arms == ("9.90", "12.50")
    by_row = pd.get_dummies(numbers["best"].map({"a": 9.9, "b": 12.5}))
    by_zip = pd.DataFrame({12.5: [1, 0], 9.9: [0, 1]}, pd.Index([np.nan, 1], name="zip"))
    assert snips(log, by_row) == snips(log, by_zip) == 1
    # Only the first policy lists an arm that was never played.
    for pair in itertools.permutations([{3: 0, 12.5: 0, 9.9: 1}, {"9.90": 1}]):
        assert not offline.evaluate(log, pair[0], baseline=pair[1])["value"].any()
    with pytest.raises(ValueError, match=r"an arm of target must be one of \['9.90', '12.50'\], got '9.09'"):
        offline.evaluate(log, {9.09: 1})
