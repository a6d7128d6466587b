"""Limits that fit the row: its spread, its recent errors and its group's level."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from skfda_plm._core.errors.spread import Spread
from skfda_plm._core.errors.volatility import Volatility
from tests.helpers import Model, dated


def covered(found, y):
    return (found["lower"] <= y) & (y <= found["upper"])


def test_the_spread_is_a_gamma_regression_of_the_sizes():
    rng = np.random.default_rng(0)
    levels = np.eye(3)[rng.integers(3, size=20_000)]
    errors = rng.normal(size=20_000) * (levels @ [1, 2, 4])
    drivers = {"site": levels[:, 1:]}
    factors = Spread.fit(errors, drivers, 20_000, 1).factors(drivers)
    family = sm.families.Gamma(sm.families.links.Log())
    theirs = sm.GLM(np.abs(errors), levels, family).fit().fittedvalues ** 2
    assert_allclose(factors / factors.mean(), theirs / theirs.mean(), rtol=0.01)
    assert_allclose(np.mean(errors**2 / factors), np.mean(errors**2))


@pytest.mark.parametrize("driver", ["the fitted mean", "w", "site", "u", "week"])
def test_limits_hold_where_the_spread_is_small_and_where_it_is_large(driver):
    rng, n = np.random.default_rng(0), 3000
    frame = dated(pd.DataFrame(rng.normal(size=(n, 4)), columns=["x", "z", "w", "u"]))
    frame["site"] = pd.Categorical(rng.choice(list("abc"), n))
    mean = frame["x"] + frame["z"]
    positions = (
        frame[["w", "u"]]
        .rank(pct=True)
        .assign(site=frame["site"] == "c", week=frame.index.day_of_week > 4)
    )
    position = positions.get(driver, mean.rank(pct=True)).to_numpy(float)
    y = mean + 4 ** (position - 1) * rng.normal(size=n)
    model = Model(smooth=["u"], seasonal="week").fit(frame[:1000], y[:1000])
    assert model.error_model_.spread[0] == driver
    for method in (model.predict_interval, model.forecast):
        hits = covered(method(frame[1000:]), y[1000:])
        for rows in (position[1000:] < 0.25, position[1000:] > 0.75):
            assert 0.915 < hits[rows].mean() < 0.98


def test_the_spread_ignores_the_order_of_columns_and_the_reference_level():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=300), "site": np.arange(300) % 3})
    y = rng.normal(size=300) * np.exp(frame["x"] / 2 + frame["site"] / 2)
    first, second = (
        frame.assign(site=pd.Categorical(frame["site"], levels))[columns]
        for levels, columns in (([0, 1, 2], ["x", "site"]), ([2, 0, 1], ["site", "x"]))
    )
    found, expected = (Model().fit(X, y).predict_interval(X) for X in (first, second))
    assert_allclose(found, expected, atol=1e-6)


def test_volatility_is_the_garch_recursion():
    errors = np.array([2.0, 0.5, np.nan, 1.0, 3.0])
    alpha, beta, expected = 0.9 * 0.2, 0.9 * 0.8, [1.0]
    for square in (4, 0.25, None, 1, None):  # The last is a period without a row.
        square = expected[-1] if square is None else square
        expected.append(0.1 + alpha * square + beta * expected[-1])
    found = Volatility(0.9, 0.2).variances(errors, np.array([0, 1, 2, 3, 5]))[0]
    assert_allclose(found, np.delete(expected, 4))


def test_a_forecast_widens_after_large_errors_and_only_then():
    rng, variance = np.random.default_rng(0), 1.0
    frame, white = pd.DataFrame({"x": rng.normal(size=3000)}), rng.normal(size=3000)
    y, spreads = white.copy(), np.ones(3000)
    for t in range(3000):
        spreads[t] = variance**0.5
        y[t] *= spreads[t]
        variance = 0.03 + 0.2 * y[t] ** 2 + 0.77 * variance
    model, new = Model().fit(frame[:1000], y[:1000]), frame[1000:]
    found, quartiles = model.forecast(new, y[1000:]), pd.qcut(spreads[1000:], 4)
    rates = covered(found, y[1000:]).groupby(quartiles, observed=True).mean()
    assert rates.between(0.92, 0.98).all()
    later = model.forecast(new, y[1000:] + 9 * (np.arange(2000) >= 50))
    assert_allclose(later[:51], found[:51])
    assert Volatility.fit(rng.standard_t(3, 1000), np.arange(1000)) is None


def subjects(balanced):
    rng = np.random.default_rng(0)
    subject = np.arange(400) % 50 if balanced else rng.integers(60, size=400)
    frame = pd.DataFrame({"x": rng.normal(size=400), "subject": subject})
    y = frame["x"] + 2 * rng.normal(size=60)[subject] + rng.normal(size=400)
    return frame, y


@pytest.mark.parametrize("time", [None, "auto"])
def test_group_levels_agree_with_mixedlm(time):
    frame, y = subjects(balanced=True)
    model = Model(groups="subject", time=time).fit(frame, y)
    theirs = sm.MixedLM(y, sm.add_constant(frame["x"]), frame["subject"]).fit()
    levels = pd.DataFrame(theirs.random_effects).iloc[0]
    assert_allclose(model.group_effects_, levels[model.group_effects_.index], atol=0.06)
    assert_allclose(model.error_model_.group_variance, theirs.cov_re, rtol=0.02)
    assert_allclose(model.error_model_.sigma2, theirs.scale, rtol=0.02)
    assert "within groups" in str(model.summary())


def test_a_known_subject_is_forecast_from_its_level():
    frame, y = subjects(balanced=False)
    model = Model(groups="subject", time=None).fit(frame[:250], y[:250])
    new = frame[250:].assign(subject=np.r_[frame["subject"][250:-2], 77, 77])
    found, plain = model.forecast(new), model.predict_interval(new)
    levels = model.group_effects_.reindex(new["subject"], fill_value=0).to_numpy()
    assert_allclose(found["mean"], plain["mean"] + levels, atol=1e-9)
    ratios = found["std_err"] / plain["std_err"]
    assert ratios.median() < 0.65
    assert_allclose(ratios[-2:], 1, atol=0.05)
    assert 0.9 < covered(found, y[250:])[:-2].mean() < 0.99
    with pytest.raises(ValueError, match="A forecast with y needs rows in time order"):
        model.forecast(new, y[250:])
    assert not hasattr(Model().fit(frame, y), "group_effects_")
