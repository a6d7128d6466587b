from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skfda_plm import backtest
from skfda_plm._inputs.timeline import read_timeline
from tests.helpers import Model, dated, fit, simulate

N = 90
FRIDAYS = pd.date_range("2021-01-01", periods=N, freq="W-FRI")
SPRING = pd.date_range("2021-03-01", periods=N, tz="Europe/Madrid")
SCATTER = np.random.default_rng(0).random(N)
CALENDARS = [
    *(
        pd.date_range("2021-01-04", periods=N, freq=freq)
        for freq in (
            "D",
            "B",
            "W",
            "2W",
            "MS",
            "ME",
            "BMS",
            "QS",
            "YE",
            "SMS",
            "SME",
            "h",
            "15min",
        )
    ),
    pd.date_range("2021-03-01", periods=N, tz="Europe/Madrid"),
    pd.date_range("2021-03-01", periods=N, tz="UTC").tz_convert("America/New_York"),
    pd.date_range("2021-10-29", periods=N, freq="h", tz="Europe/Madrid"),
    pd.date_range("2021-03-20", periods=N, freq="6h").tz_localize("Europe/Madrid"),
    pd.date_range("2021-01-04 08:00", periods=N)
    + pd.to_timedelta(np.arange(N) % 7, "min"),
    pd.Index(pd.date_range("2021-01-04", periods=N).date),
    pd.bdate_range("2021-01-03", periods=N, freq="C", weekmask="Sun Mon Tue Wed Thu"),
    pd.bdate_range("2021-01-04", periods=N, freq="C", weekmask="Mon Wed Fri"),
    pd.date_range("2021-01-04", periods=N, freq="WOM-1MON"),
    pd.date_range("2021-01-01", periods=N, freq="SMS-16"),
    *(
        pd.DatetimeIndex([s + pd.Timedelta(days=d) for s in starts for d in days][:N])
        for starts, days in (
            (pd.date_range("2019", periods=4, freq="YS"), range(0, 365, 16)),
            (pd.date_range("2019", periods=2, freq="YS"), range(0, 365, 8)),
            (pd.date_range("2019", periods=30, freq="MS"), (0, 10, 20)),
        )
    ),
    FRIDAYS - pd.to_timedelta(1 * np.isin(np.arange(N), [0, 17, 59, 62]), "D"),
    FRIDAYS + pd.to_timedelta(3 * (np.arange(N) == 17), "D"),
    pd.date_range("2021-01-04", periods=N) + pd.to_timedelta(SCATTER * 24, "h"),
    pd.date_range("2021", periods=N, freq="MS") + pd.to_timedelta(SCATTER * 27, "D"),
    *(
        pd.date_range(start, periods=N, freq=freq).tz_localize("Europe/Madrid")
        for start, freq in (("2021-03-12", "6h"), ("2021-03-22 21:00", "2h"))
    ),
    pd.date_range("2021-03-22 21:00", periods=N, freq="2h", tz="Europe/Madrid"),
    pd.Index([datetime.fromisoformat(day.isoformat()) for day in SPRING]),
    pd.Index([day.isoformat() for day in SPRING]),
    pd.date_range("2021-01-04", periods=N).strftime("%Y-%m-%d"),
    pd.CategoricalIndex(pd.date_range("2021", periods=N, freq="MS").strftime("%Y-%m")),
    pd.Index(list(pd.period_range("2021", periods=N, freq="W")), dtype=object),
    pd.timedelta_range(0, periods=N, freq="90s"),
    pd.date_range("1650", periods=N, freq="10YS", unit="s"),
    *(
        pd.period_range("2021-01", periods=N, freq=freq)
        for freq in ("D", "M", "Q", "h")
    ),
]


@pytest.mark.parametrize("index", CALENDARS, ids=lambda index: f"{index[1]}")
def test_calendars_count_periods(index):
    assert_array_equal(read_timeline(index).sampling.positions, np.arange(N))
    kept = np.delete(np.arange(N), [5, 6, 40])
    shuffled = np.random.default_rng(0).permutation(kept)
    timeline = read_timeline(index[shuffled])
    assert_array_equal(timeline.sampling.positions, kept)
    assert_array_equal(shuffled[timeline.order], kept)
    assert_array_equal(
        read_timeline(index[:60]).continued(index[[62, 89]]).sampling.positions,
        [62, 89],
    )


@pytest.mark.parametrize(
    "index",
    [
        pd.bdate_range(
            "2021-01-04", periods=N, freq="C", holidays=["2021-01-18", "2021-04-05"]
        ),
        pd.date_range("2021-01-04 09:00", periods=N, freq="bh"),
    ],
)
def test_an_indexs_own_calendar_has_no_gaps(index):
    for rows in (index, index[::-1]):
        assert_array_equal(read_timeline(rows).sampling.positions, np.arange(N))
    future = read_timeline(index[:60]).continued(index[[60, 62, 89]])
    assert_array_equal(future.sampling.positions, [60, 62, 89])
    # Splitting drops the frequency, and a holiday or a night is then a gap.
    split = read_timeline(index[np.r_[:30, 40:N]])
    assert np.mean(np.diff(split.sampling.positions) == 1) > 0.85


@pytest.mark.parametrize(
    ("freq", "share"),
    [*product(["D", "B", "h", "W", "MS"], [0.9, 0.5, 0.15]), ("SMS", 0.5)],
)
def test_any_share_of_the_periods_may_be_absent(freq, share):
    kept = np.flatnonzero(np.random.default_rng(0).random(1000) < share)
    index = pd.date_range("1990", periods=1000, freq=freq)[kept]
    assert_array_equal(read_timeline(index).sampling.positions, kept - kept[0])


@pytest.mark.parametrize(
    ("n", "absent"),
    [(12, [5]), (16, [1, 8]), (28, [2, 9, 16, 23, 4, 5, 12, 13, 18, 21])],
)
def test_a_weekday_that_is_absent_by_chance_stays_a_period(n, absent):
    kept = np.setdiff1d(np.arange(n), absent)
    timeline = read_timeline(SPRING[kept])
    assert_array_equal(timeline.sampling.positions, kept)
    assert timeline.continued(SPRING[[30]]).sampling.positions == 30


def test_roughly_weekly_dates_are_not_daily_ones_with_gaps():
    index = FRIDAYS + pd.to_timedelta((5 * SCATTER).astype(int), "D")
    assert read_timeline(index).sampling.positions[-1] < 1.1 * N


@pytest.mark.parametrize("held", [datetime.fromisoformat, str])
def test_summer_offsets_may_first_come_in_the_forecast(held):
    days = pd.date_range("2021-01-04", periods=N, freq="B", tz="Europe/Madrid")
    stamps = [held(day.isoformat()) for day in days]
    timeline = read_timeline(pd.Index(stamps[:50]))
    for new in (pd.Index(stamps[50:]), pd.Index(stamps[70:]), days[70:]):
        assert_array_equal(
            timeline.continued(new).sampling.positions, np.arange(N - len(new), N)
        )


def test_irregular_dates_are_a_series_in_typical_steps():
    seconds = np.random.default_rng(0).exponential(3600, N).cumsum()
    index = pd.to_datetime(seconds, unit="s")
    timeline = read_timeline(index[:80][::-1])
    assert timeline.sampling.is_series
    assert np.median(np.diff(timeline.sampling.positions)) == 1
    assert "irregular" in timeline.describe()
    future = timeline.continued(index[80:]).sampling.positions
    assert (np.diff(future, prepend=timeline.sampling.positions[-1]) > 0).all()


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.RangeIndex(N), "90; one series, in the order given"),
        (FRIDAYS.strftime("%d/%m/%Y"), "in the order given"),
        (pd.Index([f"{1090 - i}-01" for i in range(N)]), "in the order given"),
        (FRIDAYS, "by date, in steps of 1 week"),
        (pd.period_range("2021", periods=N, freq="Q"), "steps of 3 months"),
        (pd.date_range("2021", periods=N, freq="16D"), "steps of 16 days"),
        (pd.date_range("2021", periods=N, freq="15min"), "steps of 15 minutes"),
        (pd.bdate_range("2021", periods=N).delete(9), "1 day except Sat, Sun"),
    ],
)
def test_the_reading_is_described(index, expected):
    assert expected in read_timeline(index).describe()


@pytest.mark.parametrize("seed", range(5))
def test_new_dates_may_wander_as_those_of_training_do(seed):
    rng = np.random.default_rng(seed)
    for days in (
        rng.integers(6, 9, N).cumsum(),
        np.arange(N) + rng.normal(0, 0.1, N),
        np.sort(np.r_[7 * np.arange(N - 1), 7 * 80 + 2]),
    ):
        index = pd.Timestamp("2021") + pd.to_timedelta(days, "D")
        future = read_timeline(index[:60]).continued(index[60:])
        assert_array_equal(future.sampling.positions, np.arange(60, N))


def test_daily_rows_do_not_continue_weekly_ones():
    with pytest.raises(ValueError, match="1 week, but the new ones are more frequent"):
        read_timeline(FRIDAYS).continued(pd.date_range("2023", periods=9))


def test_text_dates_set_a_forecasts_horizon():
    timeline = read_timeline(pd.date_range("2021-01-01", "2021-03-31"))
    assert timeline.continued(pd.Index(["2021-05-01"])).sampling.positions == 89 + 31
    with pytest.raises(ValueError, match=r"'01/05/2021'.*to_datetime"):
        timeline.continued(pd.Index(["01/05/2021"]))


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"error_order": "auto"},
        {"n_components": "cv", "penalty": "scad", "alpha": "cv"},
    ],
)
def test_shuffled_rows_give_the_same_fit(parameters):
    data = simulate(N, ar=0.8, persistence=0.6)
    order = np.random.default_rng(0).permutation(N)
    expected = Model(**parameters).fit(dated(data.frame), data.target)
    if "error_order" in parameters:  # It reads undated rows as a series too.
        undated = fit(data, **parameters)
        assert_allclose(expected.residuals_, undated.residuals_, atol=1e-6)
    model = Model(**parameters).fit(dated(data.frame).iloc[order], data.target[order])
    assert_allclose(model.residuals_, expected.residuals_[order], atol=1e-6)
    assert_allclose(
        model.inference().table.astype(float),
        expected.inference().table.astype(float),
        rtol=1e-4,
        atol=1e-9,
    )
    assert_allclose(
        model.diagnose().tests["statistic"],
        expected.diagnose().tests["statistic"],
        1e-4,
    )


def test_listed_folds_name_the_callers_rows():
    data, order = simulate(N), np.arange(N)[::-1]
    folds = [(np.arange(60), np.arange(60, N))]
    expected = fit(data, penalty="scad", alpha="cv", cv=folds)
    model = Model(
        penalty="scad", alpha="cv", cv=[(order[a], order[b]) for a, b in folds]
    )
    model.fit(dated(data.frame).iloc[order], data.target[order])
    assert_allclose(model.criterion_path_, expected.criterion_path_)


def test_the_summary_counts_absent_periods():
    data = simulate(N)
    model = Model().fit(dated(data.frame).iloc[np.r_[:30, 37:N]], data.target[7:])
    assert "83, with 7 periods unobserved" in str(model.summary())


DAYS = pd.date_range("2021-01-01", periods=N)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (DAYS[:-1].insert(3, pd.NaT), r"missing in 1 row \(3\)"),
        (
            pd.date_range("1900", periods=N - 1, freq="s").append(DAYS[:1]),
            "nearly every period",
        ),
    ],
)
def test_rows_that_are_no_series_allow_least_squares_only(index, message):
    data = simulate(N)
    frame = dated(data.frame, index)
    model = Model(2).fit(frame, data.target)
    assert_allclose(model.predict(frame), fit(data, 2).predict(data.frame))
    assert_allclose(
        model.inference("classical").table, fit(data, 2).inference("classical").table
    )
    for call in (
        model.inference,
        model.diagnose,
        lambda: model.forecast(frame),
        lambda: Model(error_order="auto").fit(frame, data.target),
        lambda: backtest(model, frame, data.target),
    ):
        with pytest.raises(ValueError, match=message):
            call()
