import datetime
import io
import math
import re

import numpy as np
import pandas as pd
import pytest

from jaxbandit import data

DAYS = pd.Series(pd.date_range("2023-12-20", periods=60, freq="5D"))
TIMES = DAYS + pd.to_timedelta(np.arange(60) * 97 % 1440, "min")


def table(column, **options):
    frame = pd.DataFrame({"day": column, "label": np.arange(len(column)) % 2})
    return data.classification(frame, "label", constant=False, **options)


def by_hand(moments, periods):
    days = [(x.to_pydatetime() - datetime.datetime(1970, 1, 1)).total_seconds() / 86400 for x in moments]
    waves = [[f(math.tau * day / period) for period in periods for f in (math.sin, math.cos)] for day in days]
    return np.column_stack([(days - np.mean(days)) / np.std(days), waves])


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%Y"],
        *["%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y", "%A, %dth %B %Y", "%Y-%m-%d 00:00:00"],
        *["%Y-%b-%d", "%d/%b/%Y", "%b-%d-%Y", "%b %d, %y", "%d. %m. %Y", "%Y年%m月%d日"],
    ],
)
def test_the_spelling_of_a_date_does_not_matter(spelling):
    written = DAYS.dt.strftime(spelling)
    np.testing.assert_allclose(table(written).x, by_hand(DAYS, [365.2425, 7]), atol=1e-6)


@pytest.mark.parametrize(
    "column",
    [
        TIMES,
        TIMES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        TIMES.dt.tz_localize("UTC").dt.tz_convert("America/New_York").astype(str),
        TIMES.dt.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
        TIMES.dt.strftime("%d.%m.%Y %H:%M"),
        TIMES.dt.strftime("%Y-%m-%d %H:%M:%S,000"),
        TIMES.astype(object),
        TIMES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").convert_dtypes(dtype_backend="pyarrow"),
        *(
            (TIMES + pd.Timedelta(minutes=ahead)).dt.strftime("%Y-%m-%d %H:%M:%S" + offset)
            for ahead, offset in [
                (120, "+02"),
                (330, " UTC+05:30"),
                (60, " UTC +1"),
                (-300, " GMT-5"),
                (60, " +0100 CET"),
            ]
        ),
        TIMES.dt.strftime("%a %b %d %H:%M:%S %Y"),
        TIMES.dt.strftime("%d/%b/%Y:%H:%M:%S +0000"),
        TIMES.dt.strftime("%m/%d/%Y %I:%M %p").str.replace(r"\b0(?=\d[/:])", "", regex=True),
    ],
)
def test_a_time_adds_the_cycle_of_the_day(column):
    env = table(column)
    assert env.preprocessing.features[-3:] == ("day (week cos)", "day (day sin)", "day (day cos)")
    np.testing.assert_allclose(env.x, by_hand(TIMES, [365.2425, 7, 1]), atol=1e-6)


def times(written, **options):
    frame = pd.DataFrame({"action": np.arange(len(written)) % 2, "reward": 0, "when": written})
    return data.log(frame, propensity=0.5, time="when", **options).times


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S.%f999Z",
        "%d.%m.%Y %H:%M:%S,%f",
        "%m/%d/%Y %I:%M:%S.%f\N{NARROW NO-BREAK SPACE}%p",
        "%Y年%m月%d日 %H\N{FULLWIDTH COLON}%M:%S.%f",
        "%d %b %y:%H:%M:%S.%f +00:00",  # the year looks like an hour
        "%Y-%m-%d\n%H:%M:%S.%f",
    ],
)
def test_every_digit_of_a_time_is_read(spelling):
    moments = DAYS[0] + pd.to_timedelta(np.random.default_rng(0).integers(30 * 86400 * 10**6, size=500), "us")
    written = [moment.strftime(spelling) for moment in moments]
    np.testing.assert_array_equal(times(written), moments)


def test_a_long_column_is_read_across_blocks():
    moments = np.datetime64("2024-01-31T00:00:00") + np.timedelta64(7, "s") * np.arange(40_000)
    written = moments.astype(str).astype(object)
    np.testing.assert_array_equal(times(written), moments)
    written[-1] = "2024-02-03T05:61:00"
    with pytest.raises(ValueError, match=r"row 40,?000.*'2024-02-03T05:61:00' is not a date"):
        times(written)


def test_a_column_may_mix_the_forms_of_its_times():
    written = ["2024-01-31 9:05", "2024-01-31", "31/Jan/2024:20:10:07.5 +0100", "2024-01-31 12:59 am"]
    seconds = (times(written) - np.datetime64("2024-01-31")) / np.timedelta64(1, "s")
    assert seconds.tolist() == [9 * 3600 + 5 * 60, 0, 19 * 3600 + 10 * 60 + 7.5, 59 * 60]


@pytest.mark.parametrize("clock", ["24:15", "10:60", "10:15:60", "13:15 am", "110:15", "10:155", "10:15.5"])
def test_a_wrong_clock_is_quoted_as_it_was_written(clock):
    with pytest.raises(ValueError, match=f"row 2 .*'2024-01-31 {clock}' is not a date"):
        times(["2024-01-31 10:15", f"2024-01-31 {clock}", "2024-01-31 10:16"])


def test_times_do_not_settle_the_order_of_day_and_month():
    written = ["01/01/2024 13:14:15", "01/02/2024 20:21:22"]
    with pytest.raises(ValueError, match=r"row 2 .*'01/02/2024 20:21:22' is ambiguous"):
        times(written)
    assert times(written, dayfirst=True)[1] == np.datetime64("2024-02-01T20:21:22")


def test_day_and_month_that_cannot_be_told_apart_are_asked_about():
    written = ["01/01/2024", "01/02/2024", "05/03/2024"]
    with pytest.raises(ValueError, match=r"row 2 .*'01/02/2024' is ambiguous: the day or the month.*dayfirst=True"):
        table(written)
    for dayfirst, iso in [(True, ["2024-02-01", "2024-03-05"]), (False, ["2024-01-02", "2024-05-03"])]:
        np.testing.assert_array_equal(table(written, dayfirst=dayfirst).x, table(["2024-01-01", *iso]).x)
    with pytest.raises(ValueError, match="the day or the year may come first"):
        table(["24-01-15", "24-01-16"])


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
def test_new_rows_follow_the_order_of_the_training_dates(spelling):
    written = DAYS.dt.strftime(spelling)
    env, unclear = table(written), DAYS.dt.day <= 12
    np.testing.assert_allclose(
        env.preprocessing.apply(pd.DataFrame({"day": written[unclear]})), env.x[unclear], atol=1e-6
    )


@pytest.mark.parametrize("bad", ["30/02/2024", "02/15/2024", "soon", "15/01/2024 25:00", "15/01/2024 10:00 CET"])
def test_a_wrong_date_names_its_row(bad):
    with pytest.raises(ValueError, match=f"row 3 .*'{re.escape(bad)}' is not a date"):
        table(["13/01/2024", "14/01/2024", bad])


def test_dates_in_a_log_may_be_empty_and_survive_a_round_trip():
    log = data.log(
        io.StringIO("day,action,reward\n13.01.2024,a,1\n,b,0\n15.01.2024,a,0\n"), propensity=0.5, context="day"
    )
    assert log.features[:, [0, -2]].tolist() == [[-1, 0], [0, 1], [1, 0]]
    assert not log.features[1, :-2].any()
    np.testing.assert_array_equal(data.log(io.StringIO(log.to_frame().to_csv()), context="day").features, log.features)


def test_dates_can_be_declared_categories():
    assert table(["2024-01-01", "2024-01-02"], categories="day").x.tolist() == [[1, 0], [0, 1]]


def test_codes_in_the_shape_of_dates_are_categories():
    assert table(["12-34-56", "20-45-77"]).preprocessing.features == ("day=12-34-56", "day=20-45-77")
