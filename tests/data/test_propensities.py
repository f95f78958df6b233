import io

import numpy as np
import pandas as pd
import pytest

from jaxbandit import data

pytestmark = pytest.mark.filterwarnings("error")


def frame(counts):
    return pd.DataFrame({"action": np.repeat(range(len(counts)), counts), "reward": 0})


@pytest.mark.parametrize(
    ("counts", "propensity", "message"),
    [
        ([1, 1, 1], 1.0, "3 arms are played, so their probabilities would sum to 3"),
        ([50] * 4, 0.5, "would sum to 2"),
        ([900, 100], 0.5, "arm 0 is played in 900 of the 1,000 rows, where about 500 are expected"),
        ([100] * 49 + [5], 0.02, "arm 49 is played in 5 of the 4,905 rows, where about 98"),
        ([500, 500], 0.1, "arm 0 is played in 500 of the 1,000 rows, where about 100"),
        ([100], 0.5, "arm 0 is played in 100 of the 100 rows"),
    ],
)
def test_a_contradicted_constant_gets_a_warning(counts, propensity, message):
    for source, given in ((frame(counts), propensity), (frame(counts).assign(propensity=propensity), "propensity")):
        with pytest.warns(UserWarning, match=f"contradict the constant propensity {propensity:g}: .*{message}") as seen:
            data.log(source, propensity=given)
        assert seen[0].filename == __file__


@pytest.mark.parametrize(
    ("counts", "propensity"),
    [([100], 1.0), ([3], 0.5), ([540, 460], 0.5), ([10**5] * 3, 0.33), ([10**4] * 6, 0.17), ([2, 1, 1], 0.01)],
)
def test_chance_and_rounding_do_not(counts, propensity):
    assert len(data.log(frame(counts), propensity=propensity)) == sum(counts)


@pytest.mark.parametrize("second", [None, ["u", "v", "w"], [7, 1, 30], [1, 1, 0], [0.25, 0.75, 1]])
def test_the_integer_one_is_a_probability_whatever_the_second_column_holds(second):
    source = frame([1, 2])
    if second:
        source.insert(1, "other", second)
    with pytest.warns(UserWarning, match="contradict the constant propensity 1: 2 arms"):
        assert data.log(source, propensity=1).propensities.tolist() == [1, 1, 1]


def segments(shares, rows=6000):
    """Two segments, in which arm 1 has these `shares`. The other columns have nothing to do with the action."""
    random = np.random.default_rng(0)
    segment = random.integers(2, size=rows)
    others = {"id": random.integers(rows // 4, size=rows), "x": random.random(rows), "new": random.random(rows) < 0.5}
    action = 1 * (random.random(rows) < np.array(shares)[segment])
    return pd.DataFrame({"segment": segment, "action": action, "reward": 0, **others})


@pytest.mark.parametrize("context", [["segment"], ["id", "segment"], ["x", "segment"]])
def test_a_constant_is_checked_in_each_context(context):
    with pytest.warns(UserWarning, match=r"contradict the constant propensity 0.5: .* rows with {'segment': [01]}"):
        data.log(segments([0.2, 0.8]), propensity=0.5, context=context)
    data.log(segments([0.5, 0.5]), propensity=0.5, context=context)


def test_a_constant_is_checked_in_each_combination_of_columns():
    source = segments([0.2, 0.8])
    source["action"] ^= source["new"]
    with pytest.warns(UserWarning, match=r"rows with {'segment': [01], 'new': [01]}"):
        data.log(source, propensity=0.5, context=["segment", "new", "x"])


def test_a_user_who_keeps_an_arm_counts_once():
    source = frame([7000, 3000]).assign(user=np.arange(10_000) // 500, site=np.arange(10_000) // 1000)
    data.log(source, propensity=0.5, context="site", group="user")
    with pytest.warns(UserWarning, match="arm 0 is played in 700 of the 1,000 groups"):
        data.log(source.assign(user=np.arange(10_000) // 10), propensity=0.5, group="user")
    # Each user gets both arms, and the table is sorted by action.
    data.log(frame([5000, 5000]).assign(user=np.arange(10_000) % 1000), propensity=0.5, group="user")


def test_the_integer_one_is_refused_among_positions_that_leave_its_column_free():
    text = "a,0.25,1\nb,0.75,0\nb,1,0\na,1,0\n"
    with pytest.raises(ValueError, match=r"propensity=1 is the probability 1.*'column 1'"):
        data.log(io.StringIO(text), 0, 2, 1)
    for column in ("column 1", -2):
        assert data.log(io.StringIO(text), 0, 2, column).propensities.tolist() == [0.25, 0.75, 1, 1]
    assert data.log(frame([3]), 0, 1, 1).propensities.tolist() == [1, 1, 1]


def test_a_log_may_have_no_propensities():
    assert data.log(frame([1, 2]), propensity=None).propensities is None
    with pytest.raises(ValueError, match=r"'propensity' is not a column.*propensity=None"):
        data.log(frame([1, 2]))
