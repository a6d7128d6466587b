import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from sklearn.model_selection import cross_val_score

from skfda_plm import curves_by_lag
from skfda_plm.plotting import FunctionalCoefficientDisplay
from tests.helpers import Model, dated, dense_design, simulate, values

T = np.arange(800)
WEEK = np.array([0, 0.5, 0.5, 0.5, 0, -1, -0.5])


@pytest.fixture(scope="module")
def daily():
    data = simulate(len(T), ar=0.4, noise=0.5)
    frame = dated(data.frame, pd.date_range("2024-01-01", periods=len(T)))
    parts = {
        "x1": 2 * np.sin(frame["x1"].to_numpy()),
        "trend": 3 * (T / 800) ** 2,
        "year": 2 * np.cos(2 * np.pi * T / 365.25),
        "week": WEEK[T % 7],
    }
    frame["x0"] += parts["year"]
    y = data.target + parts["year"] - 2 * frame["x1"] + sum(parts.values())
    model = Model(smooth=["x1"], trend=True, seasonal=["year", "week"])
    return model.fit(frame, y), frame, y, parts


def test_each_term_is_recovered(daily):
    model, frame, y, parts = daily
    at = {"x1": frame["x1"], "trend": T, "year": T % 365.25, "week": T % 7}
    for name, function in model.smooth_terms_.items():
        errors = (
            function(np.asarray(at[name])).ravel() - parts[name] + parts[name].mean()
        )
        assert np.sqrt(np.mean(errors**2)) < 0.15
    assert model.covariate_names_.tolist() == ["x0"]
    assert_allclose(model.coef_, 1, atol=0.1)
    assert_allclose(y - model.predict(frame), model.residuals_, atol=1e-9)
    assert_allclose(model.predict(frame[::-3]), model.predict(frame)[::-3])


def test_each_term_has_a_line_a_band_and_a_panel(daily):
    model = daily[0]
    summary, names = model.summary(), ["curve", "x1", "trend", "year", "week"]
    assert summary.tables[1].index.tolist() == names
    assert (summary.tables[1]["p_value"] < 1e-3).all()
    band = summary.inference.band("week")
    assert_allclose(values(band.estimate), values(model.smooth_terms_["week"]))
    assert (values(band.upper - band.lower) < 0.3).all()
    assert summary.inference.band("trend").dates[0] == pd.Timestamp("2024-01-01")
    display = FunctionalCoefficientDisplay.from_estimator(model)
    assert [ax.get_title() for ax in display.axes_] == names
    plt.close(display.figure_)
    with pytest.raises(ValueError, match="effect is for curves"):
        summary.inference.effect(name="trend")


def test_a_smooth_effect_goes_on_as_a_line(daily):
    model, frame = daily[:2]
    far = model.predict(frame.iloc[[0] * 3].assign(x1=[10.0, 20, 30]))
    assert_allclose(np.diff(far, 2), 0, atol=1e-9)


def test_cross_validation_places_held_out_days(daily):
    model, frame, y, _ = daily
    assert cross_val_score(model, frame, y, cv=3).min() > 0.7


def test_the_units_of_a_smooth_covariate_are_immaterial():
    data = simulate()
    other = data.frame.assign(x1=1e6 + 1e3 * data.frame["x1"])
    y = data.target + data.covariates[:, 1] ** 2
    predictions = [Model(smooth="x1").fit(X, y).predict(X) for X in (data.frame, other)]
    assert_allclose(*predictions, atol=1e-5)


def test_a_cycle_of_undated_rows_is_carried_forward():
    data = simulate(150, noise=0.2)
    y = data.target + np.resize([3.0, 0, -1, -2, 0], 150)
    model = Model(seasonal=5).fit(data.frame[:122], y[:122])
    assert list(model.smooth_terms_) == ["cycle_5"]
    assert np.std(model.forecast(data.frame[122:])["mean"] - y[122:]) < 0.3


def test_dummies_take_the_effect_of_a_cycle_that_they_repeat():
    data = simulate(140)
    frame = dated(data.frame).assign(day=pd.Categorical(np.arange(140) % 7))
    y = data.target + WEEK[np.arange(140) % 7]
    both = Model(seasonal="week").fit(frame, y)
    assert_allclose(both.coef_, Model().fit(frame, y).coef_, atol=0.01)
    assert both.inference().curve_test("week").p_value > 0.5


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"smooth": ["age"]}, "smooth holds 'age'"),
        ({"smooth": ["kind"]}, "only a numeric covariate"),
        ({"smooth": ["flag"]}, "at least 3 distinct"),
        ({"smooth": "x0", "measurement_error": {"x0": 0.1}}, "unknown covariates"),
        ({"seasonal": "month"}, "Each cycle"),
        ({"seasonal": 1}, "Each cycle"),
        ({"seasonal": "day"}, "too far apart"),
        ({"seasonal": range(2, 9)}, "at most 5"),
        ({"trend": "yes"}, "trend must"),
        ({"trend": True, "time": None}, "time order"),
    ],
)
def test_impossible_terms_are_named(parameters, message):
    data = simulate(60)
    frame = dated(data.frame).assign(kind=pd.Categorical([*"ab"] * 30), flag=T[:60] < 9)
    with pytest.raises(ValueError, match=message):
        Model(**parameters).fit(frame, data.target)


def test_a_number_for_the_trend_is_a_natural_spline():
    data = simulate(150)
    y = data.target + np.sin(np.arange(150) / 15)
    model = Model(2, trend=6).fit(data.frame, y)
    times, knots = np.arange(150.0), np.linspace(0, 149, 7)
    natural = CubicSpline(knots, np.eye(7), bc_type="natural")(times)
    columns = np.column_stack([dense_design(model, data)[:, 1:], natural])
    coef = np.linalg.lstsq(columns, y)[0]
    assert_allclose(model.predict(data.frame), columns @ coef, atol=1e-8)
    assert model.inference().curve_test("trend").p_value < 0.01
    with pytest.raises(ValueError, match="at most 75 work"):
        Model(trend=76).fit(data.frame, y)


def test_the_trend_keeps_the_season_from_a_curve():
    rng, days = np.random.default_rng(0), pd.date_range("2010", periods=2200)
    season = np.cos(2 * np.pi * np.arange(2200) / 365.25)
    temp = pd.DataFrame({"temp": 5 * season + rng.normal(size=2200)}, days)
    frame = curves_by_lag(temp, 10)
    model = Model(trend=True).fit(frame, 0.5 * season[10:] + rng.normal(size=2190))
    effect = model.inference().effect(1, "temp").iloc[0]
    assert effect["lower"] < 0 < effect["upper"]


def test_a_trend_of_many_waves_is_significant():
    data = simulate(3650, n_points=5)
    y = np.cos(2 * np.pi * np.arange(3650) / 365.25) + data.errors
    model = Model(1, trend=True).fit(dated(data.frame), y)
    assert model.inference().curve_test("trend").p_value < 1e-10
