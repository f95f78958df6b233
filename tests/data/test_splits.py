import datetime

import numpy as np
import pandas as pd
import pytest

from jaxbandit import data
from jaxbandit.data import seen

DAYS = ["2024-01-03", "2024-01-01", "2024-01-02", "2024-01-02", "2024-01-04", "2024-01-02"]
FRAME = pd.DataFrame({"action": [*"ababac"], "reward": range(6), "propensity": np.arange(1, 7) / 10, "day": DAYS})
FRAME["town"] = [*"xyzxyz"]


def rows(parts):
    return [part.rewards.astype(int).tolist() for part in parts]


def test_without_times_the_first_rows_come_first_and_a_part_is_a_whole_log():
    log = data.log(FRAME, context="town")
    first, second = log.split(2 / 3)
    assert rows([first, second]) == [[0, 1, 2, 3], [4, 5]]
    assert first.arms == log.arms and second.preprocessing == log.preprocessing
    np.testing.assert_array_equal(second.features, log.features[4:])
    pd.testing.assert_frame_equal(second.to_frame(), log.to_frame()[4:].reset_index(drop=True))


def test_rows_of_one_time_stay_together(tmp_path):
    data.log(FRAME, time="day").to_frame().to_csv(tmp_path / "log.csv")
    log = data.log(tmp_path / "log.csv", time="time")
    assert rows(log.split(0.5)) == [[1, 2, 3, 5], [0, 4]]
    assert rows(log.split(0.3)) == [[1], [0, 2, 3, 4, 5]]
    for at in ("2024-01-03", "2024-01-03 01:00+02:00", datetime.date(2024, 1, 3), np.datetime64("2024-01-03")):
        assert rows(log.split(at=at)) == [[1, 2, 3, 5], [0, 4]]
    assert rows(data.log(FRAME.assign(step=[5, 4, 3, 2, 1, 0]), time="step").split(at=2)) == [[4, 5], [0, 1, 2, 3]]


def test_a_random_split_is_a_seeded_partition_that_favours_no_row():
    log = data.log(FRAME)
    splits = [rows(log.split(1 / 3, by="random", seed=seed)) for seed in range(300)]
    assert all(len(first) == 2 and sorted(first + second) == [*range(6)] for first, second in splits)
    assert rows(log.split(1 / 3, by="random", seed=7)) == splits[7]
    assert np.bincount(np.ravel([first for first, _ in splits])) == pytest.approx([100] * 6, abs=30)


@pytest.mark.parametrize(
    ("time", "options", "message"),
    [
        (None, {"fraction": 1}, r"fraction must be in \(0, 1\)"),
        (None, {"fraction": 0.01}, "leaves one part empty"),
        (None, {"by": "day"}, "by must be one of"),
        (None, {"at": "2024-01-02"}, "pass time= to data.log"),
        ("day", {"at": "2024-01-02", "fraction": 0.5}, "leave out fraction"),
        ("day", {"at": "01/02/2024"}, "at must be a date or a time"),
        ("day", {"at": "2025-01-01"}, "at must be after the first time"),
        ("same", {}, "every row has the time"),
        ("town", {}, "time must be a column of dates or of numbers, got the category 'x'"),
        ("gap", {}, r"row 2 .*the time is missing"),
    ],
)
def test_what_a_split_refuses(time, options, message):
    with pytest.raises(ValueError, match=message):
        data.log(FRAME.assign(same=5, gap=[1, None, 3, 4, 5, 6]), time=time).split(**options)


def test_rows_are_recognised_in_parts_of_parts_and_in_a_log_read_again_or_grown():
    log = data.log(FRAME)
    middle = log.split(2 / 3)[0].split()[1]
    earlier = [seen.Seen.of(middle, np.arange(2))]
    assert [seen.count(earlier, part) for part in log.split(0.5)] == [1, 1]
    assert seen.count(earlier, data.log(FRAME, context="town", arms=[*"cba"])) == 2
    assert seen.count(earlier, data.log(pd.concat([FRAME, FRAME]))) == 2
    assert seen.count(earlier, data.log(FRAME.assign(reward=1))) == 0


def alternating(rows, converted):
    return pd.DataFrame({"action": np.arange(rows) % 2, "reward": np.isin(np.arange(rows), converted) * 1.0})


def shared(trained, evaluated):
    first, second = (data.log(frame, propensity=0.5) for frame in (trained, evaluated))
    return seen.count([seen.Seen.of(first, np.arange(len(first)))], second)


def test_alternating_arms_with_rare_rewards_do_not_make_two_logs_the_same():
    assert shared(alternating(200, []), alternating(200, [])) == 0
    assert shared(alternating(200, []), alternating(300, [250])) == 0
    assert shared(alternating(200, [7, 150]), alternating(100, [7])) == 0
    assert shared(alternating(200, [7]), alternating(200, [7])) == 200
    assert shared(alternating(200, range(0, 200, 15)), alternating(100, range(0, 200, 15))) == 100


def test_a_repeated_label_is_recognised_only_for_a_repeated_row():
    frame = alternating(200, range(0, 200, 3))
    twice, clashing = pd.concat([frame[50:]] * 2), pd.concat([frame[50:], frame[50:].assign(reward=0.5)])
    assert (shared(frame, twice), shared(twice, frame)) == (300, 150)
    assert (shared(frame, clashing), shared(clashing, frame)) == (0, 0)


def test_a_random_split_keeps_each_group_together():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"user": random.integers(300, size=2000), "action": random.integers(2, size=2000), "reward": 1}
    )
    log = data.log(frame, propensity=0.5, group="user")
    first, second = log.split(0.7, by="random")
    assert not set(first.groups) & set(second.groups)
    assert len(first) + len(second) == 2000 and abs(len(first) - 1400) < 10
    assert set(first.groups) != set(log.split(0.7, by="random", seed=1)[0].groups)
    assert first.to_frame()["group"].tolist() == frame.user[frame.user.isin(first.groups)].tolist()
    assert len(first.split(by="random")[0]) == pytest.approx(700, abs=15)
    with pytest.raises(ValueError, match="every row is in the same group"):
        data.log(frame.assign(user=5), propensity=0.5, group="user").split(by="random")


def test_a_frame_keeps_a_context_column_that_has_the_name_of_another():
    frame = pd.DataFrame({"time": ["am", "pm"], "reward": [5, 6], "stamp": [77, 55], "action": [0, 1], "paid": [0, 1]})
    saved = data.log(frame, reward="paid", propensity=0.5, context=["time", "reward"], time="stamp").to_frame()
    expected = {"time": ["am", "pm"], "reward_": [5, 6], "action": [0, 1], "reward": [0, 1], "propensity": [0.5] * 2}
    assert list(saved.to_dict("list").items()) == [*expected.items(), ("time_", [77, 55])]


def test_a_split_at_a_time_in_nanoseconds_is_exact():
    start = 1_700_000_000_000_000_000
    frame = pd.DataFrame({"action": [0, 1] * 2, "reward": [1, 2, 3, 4], "when": start + np.array([3, 1, 2, 0])})
    assert data.log(frame, propensity=0.5, time="when").split(at=start + 2)[0].rewards.tolist() == [2, 4]


def test_a_frame_keeps_long_names_beside_a_fraction():
    ads = [120210000000000101, 120210000000000102]
    log = data.log(pd.DataFrame({"action": ads, "reward": [0, 1]}), propensity=1 / 3, arms=[*ads, 0.5])
    assert log.to_frame()["action"].tolist() == ads
