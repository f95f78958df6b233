"""Two names that differ in a table stay different, in every format and role."""

import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from jaxbandit import data

pytestmark = pytest.mark.filterwarnings("ignore:The logged actions contradict")  # these logs only test reading

LONG = [120210000000000101, 120210000000000102]
VAST = [10**24 + 1, 10**24 + 2]
CODES = [["007", "7"], list(map(str, LONG)), list(map(str, VAST)), LONG, VAST]
PAIRS = [*CODES, ["1.1", "1.10"], ["100000", "1e5"], ["+49", "49"], ["0.1", "10%"], ["f", "t"]]


def workbook(frame):
    frame.to_excel(stream := io.BytesIO(), index=False)
    return io.BytesIO(stream.getvalue())


def parquet(frame):
    import pyarrow
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(frame.to_dict("list")), stream := io.BytesIO())  # not as pandas saves it
    return io.BytesIO(stream.getvalue())


FORMATS = {
    "DataFrame": lambda frame: frame,
    "CSV": lambda frame: io.StringIO(frame.to_csv(index=False)),
    "JSON": lambda frame: io.StringIO(json.dumps(frame.to_dict("records"))),
    "JSON Lines": lambda frame: io.StringIO("\n".join(map(json.dumps, frame.to_dict("records")))),
    "Parquet": parquet,
    "workbook": workbook,
}


def cases(pairs):
    def can_hold(form, pair):
        return not ((form == "workbook" and pair in (LONG, VAST)) or (form == "Parquet" and pair == VAST))

    return [(form, pair) for form in FORMATS for pair in pairs if can_hold(form, pair)]


def table(pair):
    a, b = pair
    columns = {"action": [b, a, a, b], "user": [a, a, b, b], "site": [a, None, b, a], "reward": [0, 1, 0, 1]}
    return pd.DataFrame(columns, dtype=object)


def spelt(names):
    return [str(name) for name in names]


@pytest.mark.parametrize(("form", "pair"), cases(PAIRS), ids=str)
def test_names_stay_apart_in_every_role(form, pair):
    save, frame = FORMATS[form], table(pair)
    log = data.log(save(frame), propensity=0.5, context="site", group="user", categories="site")
    assert spelt(log.arms[action] for action in log.actions) == spelt(frame["action"])
    assert spelt(log.groups) == spelt(frame["user"])
    assert spelt(log.context["site"].dropna()) == spelt(frame["site"].dropna())
    later = data.log(save(frame[:2]), propensity=0.5, arms=pair[::-1], preprocessing=log.preprocessing)
    assert later.actions.tolist() == [0, 1]
    np.testing.assert_array_equal(later.features, log.features[:2])
    np.testing.assert_array_equal(log.preprocessing.apply(save(frame[2:3])), log.features[2:3])


@pytest.mark.parametrize(("form", "pair"), cases(CODES), ids=str)
def test_a_context_of_codes_needs_no_option(form, pair):
    log = data.log(FORMATS[form](table(pair)), propensity=0.5, context=["site", "user"])
    assert log.preprocessing.features[:5] == (
        *(f"site={name}" for name in pair),
        "site is empty",
        *(f"user={name}" for name in pair),
    )
    assert len(set(log._discrete[0])) == 4


@pytest.mark.parametrize("form", ["CSV", "JSON"])
@pytest.mark.parametrize("pair", [LONG, ["1.1", "1.10"], ["007", "7"]], ids=str)
def test_payoffs_are_matched_to_classes_by_name(form, pair):
    payoffs = {"call": {str(pair[1]): 5, pair[0]: 2}, "pass": 0}
    env = data.classification(FORMATS[form](table(pair)), "action", features=[], payoffs=payoffs)
    assert spelt(env.classes) == spelt(pair)
    assert env.amounts[:, 0, 0].tolist() == [2, 5]


@pytest.mark.parametrize("form", FORMATS)
def test_hours_with_a_leading_zero_are_numbers(form):
    log = data.log(FORMATS[form](table(["07", "23"])), propensity=0.5, context="user")
    assert log.features.tolist() == [[-1, 1], [-1, 1], [1, 1], [1, 1]]
    assert log.preprocessing.apply(pd.DataFrame({"user": [19]})).tolist() == [[0.5, 1]]


@pytest.mark.parametrize("pair", [["07", "7"], ["01234", "12345"], [f"+{name}" for name in LONG]], ids=str)
def test_other_numbers_with_a_leading_zero_or_many_digits_are_codes(pair):
    log = data.log(FORMATS["CSV"](table(pair)), propensity=0.5, context="user")
    assert log.preprocessing.steps[0].levels == tuple(pair)


def test_a_wide_file_is_not_read_again_for_each_column(monkeypatch):
    frame = pd.DataFrame(np.add.outer([0.5, 1.5], range(100))).add_prefix("x")
    passes, read_csv = [], pd.read_csv
    monkeypatch.setattr(pd, "read_csv", lambda *args, **options: passes.append(1) or read_csv(*args, **options))
    source, columns = FORMATS["CSV"](frame.assign(action=0, reward=1)), list(frame)[::-1]
    log = data.log(source, propensity=1, context=columns, categories=columns)
    assert [step.levels for step in log.preprocessing.steps] == [tuple(frame[column]) for column in columns]
    assert len(passes) < 10


def test_a_leading_zero_is_found_far_down_a_file():
    text = "action,reward,site\n" + "a,1,7\n" * 3000 + "a,1,007\n"
    assert data.log(io.StringIO(text), propensity=0.5, context="site").context["site"].nunique() == 2


def test_an_action_with_a_leading_zero_is_found_far_down_a_file():
    assert read(["7"] * 50_000 + ["07"]).arms == ("07", "7")
    assert read(["-7", "-07"]).arms == ("-07", "-7")


def test_json_numbers_keep_their_spelling():
    text = '[{"action": 1.1, "reward": 1}, {"action": 1.10, "reward": 0}]'
    assert data.log(io.StringIO(text), propensity=0.5).arms == ("1.1", "1.10")


def read(actions, **options):
    return data.log(io.StringIO("action;reward\n" + "".join(f"{x};0\n" for x in actions)), propensity=0.5, **options)


@pytest.mark.parametrize(
    ("actions", "arms"),
    [
        (["10", "-2", "9"], (-2, 9, 10)),
        (["1.0", "0.0"], (0, 1)),
        (["0,5", "2"], (0.5, 2)),
        (["1E-03", "1E-05"], ("1E-05", "1E-03")),
        (["true", "FALSE"], (False, True)),
        (["19.90", "9.90"], ("9.90", "19.90")),
        (["5", "10", "control"] * 2, ("10", "5", "control")),
        ([LONG[0], LONG[1], "0.5"], ("0.5", *spelt(LONG))),
    ],
)
def test_only_plain_numbers_in_a_text_file_become_numbers(actions, arms):
    assert repr(read(actions).arms) == repr(arms)


def test_listed_numbers_match_any_one_spelling():
    assert read(["19.90", "9.90"], arms=[9.9, 19.9]).actions.tolist() == [1, 0]
    assert read(["01"], arms=2).actions.tolist() == [1]
    with pytest.raises(ValueError, match=r"row 2 .*'1.10' is not among the arms"):
        read(["1.1", "1.10"], arms=[1.1, 2])


def test_categories_of_text_match_the_numbers_that_they_spell():
    frame = table([0, 1]).assign(site=["true", "false"] * 2, size=["1.0", "2.0"] * 2)
    log = data.log(frame, propensity=0.5, context=["site", "size"], categories=["site", "size"])
    later = pd.DataFrame({"site": [True, False], "size": [1, 2]})
    np.testing.assert_array_equal(log.preprocessing.apply(later), log.features[:2])


def test_a_whole_number_written_in_two_ways_is_asked_about():
    with pytest.raises(ValueError, match=r"'1.0' and '1' look like one value.*categories="):
        read(["1", "2", "1.0"])
    assert read(["1", "2", "1.0"], categories="action").arms == ("1", "1.0", "2")


@pytest.mark.parametrize(
    "source",
    [
        table(LONG).astype({"action": float}),
        table([2**24, 2**24 + 1]).astype({"action": "float32"}),
        workbook(table(LONG)),
        workbook(table([1234567890123450, 1234567890123460])),
        FORMATS["CSV"](table(["1.2021E+17", "1.2021E+17"])),
        FORMATS["CSV"](table(["1,23457E+11", "1,23458E+11"])),
        FORMATS["CSV"](table(LONG).astype({"action": float})),
    ],
    ids=["float64", "float32", "workbook", "16 digits", "Excel's CSV", "12 digits", "pandas' CSV"],
)
def test_a_name_that_its_source_has_rounded_is_refused(source):
    with pytest.raises(ValueError, match=r"row 1 .*column 'action'.*stored as a float.*as text"):
        data.log(source, propensity=0.5)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("pair", [list(map(float, LONG)), ["1.2021E+17", "2.3851E+16"]], ids=["floats", "text"])
def test_a_feature_of_rounded_identifiers_is_refused(form, pair):
    frame = table(pair).assign(action=0)
    with pytest.raises(ValueError, match=r"row 1 .*column 'site'.*stored as a float.*as text"):
        data.log(FORMATS[form](frame), propensity=1, context="site")
    log = data.log(FORMATS[form](frame.assign(site=[1e17, 0, 1e17, 0])), propensity=1, context="site")
    assert log.features[:, 0].tolist() == [1, -1, 1, -1]


def test_a_negative_identifier_does_not_match_its_rounded_value():
    with pytest.raises(ValueError, match="is not among the arms"):
        read([-LONG[0]], arms=[int(float(-LONG[0])), 1])


@pytest.mark.parametrize("form", ["DataFrame", "JSON"])
def test_true_is_not_the_name_1(form):
    frame = pd.DataFrame({"action": [1, True, 0, False], "reward": 1}, dtype=object)
    assert data.log(FORMATS[form](frame), propensity=0.25).arms == ("0", "1", "False", "True")


@pytest.mark.parametrize("form", ["DataFrame", "Parquet"])
def test_decimals_with_a_wide_scale_are_plain_numbers(form):
    frame = pd.DataFrame({"action": [Decimal(f"{x:.18f}") for x in (100, 0, 1.5)], "reward": 1})
    assert repr(data.log(FORMATS[form](frame), propensity=1 / 3).arms) == "(0, 1.5, 100)"


@pytest.mark.parametrize("kind", ["Int64", "int64[pyarrow]", "category", Decimal])
def test_long_identifiers_with_a_gap_keep_their_type(kind):
    site = [LONG[0], None, LONG[1], LONG[0]]
    site = [x and Decimal(x) for x in site] if kind is Decimal else pd.Series(site, dtype="Int64").astype(kind)
    log = data.log(table([0, 1]).assign(site=site), propensity=0.5, context="site")
    assert log.preprocessing.steps[0].levels == tuple(LONG)


@pytest.mark.parametrize("form", ["DataFrame", "CSV", "JSON", "Parquet"])
@pytest.mark.parametrize("kind", [int, str])
def test_nanoseconds_keep_their_order(form, kind):
    stamps = [1_700_000_000_000_000_000 + step for step in (3, 1, 2, 0)]
    frame = table([0, 1]).assign(stamp=list(map(kind, stamps)))
    log = data.log(FORMATS[form](frame), propensity=0.5, time="stamp", context="stamp")
    assert log.times.tolist() == stamps
    assert log.preprocessing.features == ("stamp", "constant")


def test_nanoseconds_survive_a_blank_row_and_a_column_of_dates():
    text = f"action,reward,stamp\n0,1,{LONG[1]}\n,,\n1,0,{LONG[0]}\n"
    assert data.log(io.StringIO(text), propensity=0.5, time="stamp").times.tolist() == LONG[::-1]
    frame = table([0, 1]).assign(stamp=pd.to_datetime([3, 1, 2, 0], unit="ns", utc=True))
    assert data.log(frame, propensity=0.5, time="stamp").times.argsort().tolist() == [3, 1, 2, 0]


def test_a_group_is_any_name_but_not_an_empty_one_or_an_outcome():
    frame = pd.DataFrame({"user": ["aB", "ab", *map(str, range(3000))], "action": 0, "reward": 1.0, "site": 2})
    assert data.log(frame, propensity=1, group="user").groups.tolist() == frame["user"].tolist()
    assert data.log(frame, propensity=1, group="site", context="site").groups.tolist() == [2] * len(frame)
    for empty in (None, " ", "NULL"):
        with pytest.raises(ValueError, match=r"row 2 .*column 'user'.* missing"):
            data.log(frame.replace({"user": {"ab": empty}}), propensity=1, group="user")
    with pytest.raises(ValueError, match="group='action' must name the user"):
        data.log(frame, propensity=1, group="action")
