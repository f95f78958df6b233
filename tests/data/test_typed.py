"""DataFrames, Parquet, JSON and workbooks keep the types of their cells."""

import datetime
import io
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from jaxbandit import data

FRAME = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=4), "action": [0, 1] * 2, "reward": [1.125, 2.5] * 2})


def book(**sheets):
    saved, file = openpyxl.Workbook(), io.BytesIO()
    saved.remove(saved.active)
    for name, rows in sheets.items():
        sheet = saved.create_sheet(name)
        for row in rows:
            sheet.append(row)
    saved.save(file)
    return file.getvalue()


DECIMALS = [Decimal("1.250"), Decimal("2.500")] * 2


@pytest.mark.parametrize(
    "reward",
    [
        DECIMALS,
        pd.array(DECIMALS, pd.ArrowDtype(pa.decimal128(6, 3))),
        pd.array([1.25, 2.5] * 2, "Float32"),
        pd.array([1.25, 2.5] * 2, "double[pyarrow]"),
        pd.Categorical(DECIMALS),
    ],
    ids=["Decimal", "Arrow decimal", "nullable", "Arrow", "category"],
)
def test_typed_numbers_need_no_decimal_mark(reward):
    frame = FRAME.assign(reward=reward, price=reward)
    for source in (frame, io.BytesIO(frame.to_parquet())):
        log = data.log(source, propensity=0.5, context="price", decimal=",")
        assert log.rewards.tolist() == [1.25, 2.5] * 2
        assert list(map(float, log.context["price"])) == [1.25, 2.5] * 2


@pytest.mark.parametrize(
    "when",
    [FRAME["when"].dt.date, FRAME["when"].astype(pd.ArrowDtype(pa.date32())), FRAME["when"].astype(str)],
    ids=["date", "Arrow date", "text"],
)
def test_dates_of_any_type_are_times(when):
    np.testing.assert_array_equal(data.log(FRAME.assign(when=when), propensity=0.5, time="when").times, FRAME["when"])


def test_an_index_is_found_by_its_name_only():
    frame = FRAME.assign(user=list("aabb")).set_index(["when", "user"])
    for source in (frame, io.BytesIO(frame.to_parquet())):
        log = data.log(source, 0, -1, 0.5, time="when", group="user")
        np.testing.assert_array_equal(log.times, FRAME["when"])
        assert (log.groups.tolist(), log.rewards.tolist()) == (list("aabb"), FRAME["reward"].tolist())
    assert data.classification(frame, "user").preprocessing.features == ("action", "reward", "constant")
    assert list(frame.columns) == ["action", "reward"]


def test_a_sheet_keeps_its_numbers_and_dates_and_an_error_is_empty():
    rows = [
        ["Spring offers"],
        [],
        ["when", "action", "reward", "city", "size"],
        [datetime.datetime(2024, 2, 1, 9, 30), 1, 1.125, "Oslo", "#DIV/0!"],
        [datetime.datetime(2024, 3, 1), "0", "2,5", "#N/A", 3],
        [datetime.datetime(2024, 4, 1), 1, True, "Rome", 5],
    ]
    log = data.log(io.BytesIO(book(log=rows)), propensity=0.5, time="when", context=["city", "size"])
    assert (log.arms, log.rewards.tolist()) == ((0, 1), [1.125, 2.5, 1])
    assert log.times.tolist() == [row[0] for row in rows[3:]]
    assert log.context.isna().to_numpy().tolist() == [[False, True], [True, False], [False, False]]
    with pytest.raises(ValueError, match=r"row 1 \(line 4 of the file\), column 'size': the value is missing"):
        data.log(io.BytesIO(book(log=rows)), reward="size", propensity=0.5)


def test_every_reader_takes_a_sheet():
    header = ["action", "reward", "x"]
    raw = book(May=[header, [0, 1, 2], [1, 0, 4]], June=[header, [1, 5, 4], [0, 7, 2]])
    for sheet in ("June", 1, -1):
        assert data.log(io.BytesIO(raw), propensity=0.5, sheet=sheet).rewards.tolist() == [5, 7]
    assert data.rewards(io.BytesIO(raw), ["reward", "x"], sheet="June").rewards.tolist() == [[5, 4], [7, 2]]
    env = data.classification(io.BytesIO(raw), "action", features="x", sheet="May")
    assert env.preprocessing.apply(io.BytesIO(raw), sheet="June").tolist() == [[1, 1], [-1, 1]]
    for source, sheet, cause in [
        (io.BytesIO(raw), "July", "May.*June.*July"),
        (io.BytesIO(raw), 2, "sheet, as a position"),
        (io.StringIO(FRAME.to_csv()), "May", "needs an .xlsx workbook"),
        (FRAME, "May", "needs an .xlsx workbook"),
    ]:
        with pytest.raises(ValueError, match=cause):
            data.log(source, propensity=0.5, sheet=sheet)


def test_a_sheet_that_explains_the_columns_is_not_the_table():
    about = [["column", "meaning"], ["action", "the ad"], ["reward", "clicks"]]
    raw = book(about=about, empty=[], log=[["action", "reward"], [0, 5], [1, 7]])
    assert data.log(io.BytesIO(raw), propensity=0.5).rewards.tolist() == [5, 7]
