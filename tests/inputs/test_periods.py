"""A row's period is the same however its date is written."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skfda_plm import backtest, curves_by_lag
from skfda_plm._inputs.timeline import read_timeline
from tests.helpers import Model

RNG = np.random.default_rng(0)
LABELS = {
    "start": lambda periods: periods.start_time,
    "end": lambda periods: periods.end_time.normalize(),
    "last moment": lambda periods: periods.end_time,
    "period": lambda periods: periods,
    "text": lambda periods: periods.start_time.strftime("%Y-%m-%d"),
}


def seasonal_rows(periods, length):
    frame = pd.DataFrame({"x": RNG.normal(size=len(periods))}, periods)
    peak = np.arange(len(periods)) % length == length - 1
    return frame, frame["x"].to_numpy() + 5 * peak + RNG.normal(0, 0.1, len(periods))


@pytest.mark.parametrize(
    ("freq", "cycle", "length"),
    [
        ("M", "year", 12),
        ("M", 12, 12),
        ("Q", "year", 4),
        ("Q-JAN", 4, 4),
        ("Y", 3, 3),
        ("W", 4, 4),
        ("D", "week", 7),
    ],
)
def test_a_rows_phase_is_that_of_its_period(freq, cycle, length):
    periods = pd.period_range("2000-01-01", periods=72, freq=freq)
    frame, y = seasonal_rows(periods, length)
    found = []
    for fitted, new in [("start", name) for name in LABELS] + [("end", "period")]:
        past = frame[:60].set_axis(LABELS[fitted](periods[:60]))
        future = frame[60:].set_axis(LABELS[new](periods[60:]))
        model = Model(seasonal=cycle, trend=True).fit(past, y[:60])
        found.append(np.c_[model.predict(future), model.forecast(future)])
        assert_allclose(found[-1], found[0], atol=1e-6)
    assert_allclose(found[0][:, 0], y[60:], atol=0.5)


@pytest.mark.parametrize(
    ("freq", "label", "cycle", "length"),
    [
        ("W-FRI", lambda dates: dates.to_period("W-FRI"), 4, 4),
        ("W-WED", lambda dates: dates.to_period("W"), 4, 4),
        ("QS-MAR", lambda dates: dates.to_period("Q"), "year", 4),
        ("QE", lambda dates: dates.to_period("Q").astype(str), "year", 4),
        ("h", lambda dates: dates.to_period("h"), 6, 6),
        ("B", lambda dates: dates + pd.Timedelta("4h"), "week", 5),
    ],
)
def test_a_period_stands_for_any_moment_in_it(freq, label, cycle, length):
    dates = pd.date_range("2000-01-01 10:30", periods=72, freq=freq)
    frame, y = seasonal_rows(dates, length)
    both = frame, frame.set_axis(label(dates))
    for fitted, other in (both, both[::-1]):
        model = Model(seasonal=cycle, trend=True).fit(fitted[:60], y[:60])
        assert_allclose(model.forecast(other[60:]), model.forecast(fitted[60:]))
        assert_allclose(model.predict(other[60:]), y[60:], atol=0.5)


@pytest.mark.parametrize(("freq", "days"), [("M", 28), ("Q", 89)])
@pytest.mark.parametrize("n_sites", [1, 3])
def test_rows_may_fall_on_any_day_of_their_period(freq, days, n_sites):
    starts = pd.period_range("2000", periods=48, freq=freq).start_time.repeat(n_sites)
    dates = starts + pd.to_timedelta(RNG.integers(0, days, len(starts)), "D")
    frame, y = seasonal_rows(starts, 4 * n_sites)
    frame["site"] = np.arange(len(frame)) % n_sites
    model = Model(seasonal="year", groups="site")
    expected = model.fit(frame, y).inference().table.astype(float)
    found = model.fit(frame.set_axis(dates), y).inference().table.astype(float)
    assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("freq", ["30D", "28D", "25h"])
def test_a_fixed_step_is_no_month_or_day(freq):
    dates = pd.date_range("2021-01-20", periods=200, freq=freq)
    assert read_timeline(dates[:12]).continued(dates[-1:]).sampling.periods == 199


def test_a_second_date_in_a_month_is_no_new_period():
    timeline = read_timeline(pd.date_range("2020", periods=24, freq="MS"))
    for dates in (["2021-12-31"], ["2022-01-01", "2022-01-31"]):
        with pytest.raises(ValueError, match=r"own period|one row a period"):
            timeline.continued(pd.to_datetime(dates))


@pytest.mark.parametrize(
    ("freq", "code"),
    [
        ("MS", "%Y%m"),
        ("D", "%Y%m%d"),
        ("h", "%Y%m%d%H"),
        ("W-MON", "%G%V"),
        ("D", "%Y%j"),
        ("QS", None),
    ],
)
def test_dates_written_as_numbers_are_refused_with_the_call(freq, code):
    dates = pd.date_range("2023-12-31", periods=60, freq=freq)
    codes = (
        dates.strftime(code).astype(int) if code else 10 * dates.year + dates.quarter
    )
    frame = pd.DataFrame({"x": RNG.normal(size=60), "t": codes})
    for call in (
        lambda: Model(trend=True).fit(frame.set_index("t"), frame["x"].to_numpy()),
        lambda: curves_by_lag(frame, 2, time="t"),
        lambda: Model(time="t").fit(frame.astype(float), frame["x"]),
    ):
        with pytest.raises(ValueError, match="written as numbers") as caught:
            call()
    names = {"pd": pd, "column": frame["t"]}
    exec(re.search(r"them: (.*)\. If", str(caught.value))[1], names)
    assert list(names["column"]) == list(dates)


@pytest.mark.parametrize(
    ("freq", "code"),
    [("MS", "%y%m"), ("MS", "%Y.%m"), ("D", "%y%m%d"), ("D", "%d%m%Y")],
)
def test_codes_that_could_be_counts_are_known_by_their_jumps(freq, code):
    dates = pd.date_range("2008-12-01", periods=60, freq=freq)
    frame = pd.DataFrame({"x": RNG.normal(size=60)})
    frame["t"] = dates.strftime(code).astype(float)
    with pytest.raises(ValueError, match="written as numbers") as caught:
        Model(time="t").fit(frame, frame["x"])
    names = {"pd": pd, "column": frame["t"]}
    exec(re.search(r"them: (.*)\. If", str(caught.value))[1], names)
    assert list(names["column"]) == list(dates)


@pytest.mark.parametrize("first", [1990, 19_700, 20_241, 1_700_000_000])
def test_counts_of_years_days_and_seconds_are_no_codes(first):
    frame = pd.DataFrame({"x": RNG.normal(size=30), "t": first + np.arange(30)})
    model = Model(time="t").fit(frame, RNG.normal(size=30))
    assert "in steps of 1" in model.summary().facts["Rows"]


@pytest.mark.parametrize("stray", ["1970-01-01", "2013-03-01", "2099-12-31"])
def test_a_trend_names_a_stray_date(stray):
    dates = pd.date_range("2023", periods=200).delete(7).insert(7, pd.Timestamp(stray))
    frame = pd.DataFrame({"x": RNG.normal(size=200), "date": dates})
    y = np.sin(np.arange(200) / 20) + RNG.normal(0, 0.1, 200)
    with pytest.raises(ValueError, match=r"time of 1 row \(7\) lies so far"):
        Model(trend=True, time="date").fit(frame, y)
    model = Model(trend=True, time="date")
    model.fit(frame, y, sample_weight=np.arange(200) != 7)
    assert model.score(frame.drop(7), np.delete(y, 7)) > 0.95


def test_two_spells_far_apart_have_no_stray():
    dates = pd.date_range("2010", periods=60).append(pd.date_range("2020", periods=60))
    frame, y = pd.DataFrame({"x": RNG.normal(size=120)}, dates), dates.year / 10
    noisy = y + RNG.normal(0, 0.1, 120)
    assert Model(trend=True).fit(frame, noisy).score(frame, y) > 0.95


@pytest.mark.parametrize(
    ("fitted", "new"), [(int, str), (str, int), (str, float), (int, "{:03}".format)]
)
@pytest.mark.parametrize("groups", ["site", ["site", "land"]])
def test_sites_are_matched_however_they_are_typed(fitted, new, groups):
    site, t = np.divmod(np.arange(100), 20)
    frame = pd.DataFrame({"x": RNG.normal(size=100), "t": t})
    frame = frame if groups == "site" else frame.assign(land="a")
    y, past = 3.0 * site + RNG.normal(size=100), t < 18
    own, other = (frame.assign(site=list(map(f, site.tolist()))) for f in (fitted, new))
    model = Model(time="t", groups=groups).fit(own[past], y[past])
    for method in (model.forecast, model.predict_interval):
        assert_allclose(method(other[~past]), method(own[~past]))


@pytest.mark.parametrize("slip", [str.upper, "{} ".format, lambda s: s.lstrip("0")])
def test_a_site_in_another_spelling_is_refused(slip):
    sites, t = np.repeat(["a", "07"], 20), np.tile(range(20), 2)
    frame = pd.DataFrame({"x": RNG.normal(size=40), "site": sites, "t": t})
    model = Model(time="t", groups="site").fit(frame, RNG.normal(size=40))
    new = frame[::20].assign(t=20)
    slipped = new.assign(site=new["site"].map(slip))
    with pytest.raises(ValueError, match="Spell them alike"):
        model.forecast(slipped)
    # Beside the label that it resembles, it can only be a new one.
    both = model.forecast(pd.concat([new, slipped]).drop_duplicates(ignore_index=True))
    assert_allclose(both["mean"][:2], model.forecast(new)["mean"])


def test_one_undated_row_a_group_is_named_as_the_cause():
    frame = pd.DataFrame({"x": RNG.normal(size=40), "id": range(40)})
    for call in (
        Model(trend=True, groups="id").fit,
        Model(seasonal=4, groups="id").fit,
        lambda X, y: backtest(Model(groups="id"), X, y),
    ):
        with pytest.raises(ValueError, match=r"each group has one row.*groups=None"):
            call(frame, RNG.normal(size=40))
