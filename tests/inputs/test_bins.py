"""Tables as instruments and pandas leave them."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skfda_plm import curves_by_group, curves_by_lag, curves_by_period, make_frame
from tests.helpers import Model, values

RNG = np.random.default_rng(0)


def noise(index):
    return pd.DataFrame({"x": RNG.normal(size=len(index))}, index)


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
@pytest.mark.parametrize(
    ("freq", "alias"),
    [
        *(("h", alias) for alias in ("D", "5h", "6h", "7D", "W", "W-WED", "2W")),
        *(("D", alias) for alias in ("ME", "MS", "2ME", "5MS", "QE", "QS-FEB")),
        ("D", "YE-JUN"),
        ("D", "2YS"),
        ("D", pd.offsets.MonthEnd()),
    ],
)
def test_aliases_cut_and_label_as_resample_does(freq, alias, zone):
    table = noise(pd.date_range("2023-02-22 07:00", periods=900, freq=freq, tz=zone))
    frame, expected = curves_by_period(table, alias), table["x"].resample(alias).sum()
    assert list(frame.index) == list(expected.index)
    assert_allclose(np.nansum(values(frame["x"].array), axis=1), expected)


@pytest.mark.parametrize("restart", ["00:02:30", "00:04:00", "00:00:00"])
@pytest.mark.parametrize("seconds", [0, 3])
def test_a_restarted_sensor_has_an_offset_of_its_own(restart, seconds):
    starts = "2024-01-01 00:01", f"2024-01-03 {restart}"
    first, second = (pd.date_range(s, periods=576, freq="5min") for s in starts)
    jitter = pd.to_timedelta(RNG.integers(-seconds, seconds + 1, 1152), "s")
    table = noise(first.append(second) + jitter)
    frame = curves_by_period(table, "day")
    assert_array_equal(values(frame["x"].array), table["x"].to_numpy().reshape(4, 288))


@pytest.mark.parametrize("minute", [10, 30, 45, 55])
@pytest.mark.parametrize("share", [1, 0.6])
def test_jitter_about_any_offset_changes_nothing(minute, share):
    table = noise(pd.date_range(f"2024-01-01 00:{minute}", periods=480, freq="h"))
    table = table.sample(frac=share, random_state=0)
    stamps = table.index + pd.to_timedelta(RNG.integers(-3, 4, len(table)), "s")
    found, clean = (curves_by_period(t, "day") for t in (table.set_axis(stamps), table))
    assert found.equals(clean)


def test_the_message_moves_stamps_from_the_end_of_their_hour():
    text = [f"2024-01-0{day} {hour:02}:00" for day in (1, 2) for hour in range(1, 25)]
    table = pd.DataFrame({"time": text, "x": np.arange(48.0)})
    with pytest.raises(ValueError, match="24:00 in 2 rows") as caught:
        curves_by_period(table, "day")
    line = re.search(r"(pd\.to_datetime.*)\.$", str(caught.value))[1]
    table["time"] = eval(line, {"pd": pd, "text": table["time"]})
    found = values(curves_by_period(table, "day")["x"].array)
    assert_array_equal(found, np.arange(48).reshape(2, 24))


@pytest.mark.parametrize("lags", [1, 2, 7])
@pytest.mark.parametrize("week", ["Mon Tue Wed Thu Fri", "Sun Mon Tue Wed Thu"])
def test_the_last_working_days_give_the_lags_of_the_whole_table(lags, week):
    days = pd.bdate_range("2024-01-01", periods=80, freq="C", weekmask=week)
    table = noise(pd.DatetimeIndex(list(days)))
    frame = curves_by_lag(table, lags)
    model = Model(2).fit(frame, RNG.normal(size=len(frame)))
    for end in range(75, 80):
        last = curves_by_lag(table[end - lags : end + 1], lags)
        assert_allclose(model.predict(last), model.predict(frame.loc[last.index]))


@pytest.mark.parametrize("visits", [[0], [2], [5], [1, 2, 3, 4, 5]])
def test_visits_that_all_new_subjects_lack_are_missing(visits):
    subject, month = np.divmod(np.arange(360), 6)
    kg = RNG.normal(size=(60, 6)).cumsum(axis=1)
    table = pd.DataFrame({"id": subject, "month": month, "kg": kg.ravel()})
    frame = curves_by_group(table, "id", "month")
    model = Model().fit(frame, kg.sum(axis=1) + RNG.normal(size=60))
    lacking = table[(subject >= 5) | ~np.isin(month, visits)]
    assert_allclose(
        model.predict(curves_by_group(lacking.query("id < 5"), "id", "month")),
        model.predict(curves_by_group(lacking, "id", "month"))[:5],
    )


def test_too_few_lags_are_refused():
    table = noise(pd.date_range("2024", periods=60))
    model = Model(2).fit(curves_by_lag(table, 7), RNG.normal(size=53))
    with pytest.raises(ValueError, match="will not extrapolate"):
        model.predict(curves_by_lag(table, 5))


def test_a_table_is_copied_and_a_memory_map_is_not(tmp_path):
    table = pd.DataFrame(np.ones((4, 3)))
    frame = make_frame(table)
    table.iloc[0, 0] = 9
    assert (values(frame["curve"].array) == 1).all()
    mapped = np.memmap(tmp_path / "curves", float, "w+", shape=(4, 3))
    frame = make_frame(pd.DataFrame(mapped, copy=False))
    assert np.shares_memory(values(frame["curve"].array), mapped)


@pytest.mark.parametrize("alias", ["W", "W-FRI", "M", "Q"])
def test_periods_are_cut_into_periods(alias):
    table = noise(pd.period_range("2023-01-03", periods=200, freq="D"))
    frame = curves_by_period(table, alias)
    expected = table["x"].groupby(table.index.asfreq(alias)).sum()
    assert frame.index.equals(expected.index)
    assert_allclose(np.nansum(values(frame["x"].array), axis=1), expected)


def test_an_alias_counts_durations_from_the_first_and_a_name_from_zero():
    table = noise(pd.timedelta_range("5h", periods=100, freq="h"))
    assert list(curves_by_period(table, "D").index) == list(table.resample("D").groups)
    assert curves_by_period(table, "day").index[0] == pd.Timedelta(0)


@pytest.mark.parametrize("seconds", [90, 150, 240])
def test_steps_of_any_usual_length_are_found(seconds):
    size = 86_400 // seconds
    offsets = seconds * np.arange(2 * size) + RNG.uniform(28, 32, 2 * size)
    table = noise(pd.Timestamp("2024") + pd.to_timedelta(offsets, "s"))
    found = values(curves_by_period(table, "day")["x"].array)
    assert_array_equal(found, table["x"].to_numpy().reshape(2, size))


def test_24_00_ends_the_day():
    hours = [f"{hour:02}:00" for hour in range(1, 25)]
    table = noise([f"2024-01-0{day} {hour}" for day in (1, 2) for hour in hours])
    clean = table.set_axis(pd.date_range("2024-01-01 01:00", periods=48, freq="h"))
    found, expected = (values(curves_by_lag(t, 3)["x"].array) for t in (table, clean))
    assert_array_equal(found, expected)
    wide = make_frame(pd.DataFrame(np.eye(24), columns=hours))
    assert_array_equal(wide["curve"].array.grid_points[0], range(1, 25))
