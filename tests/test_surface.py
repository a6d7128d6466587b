"""Curves in smooth, and what is reported on any curve's values."""

import pickle
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from skfda import FDataGrid
from skfda.representation.basis import BSplineBasis

from skfda_plm import PartiallyLinearFunctionalClassifier, make_frame
from skfda_plm._core.tuning.surface_priors import even_quantiles, value_bends
from skfda_plm._terms import exposure
from skfda_plm.plotting import ExposureResponseDisplay, FunctionalCoefficientDisplay
from tests.helpers import Model, dated, values

LAGS = np.arange(15)
HEAT, COLD = np.exp(-LAGS / 1.5), np.exp(-LAGS / 6)


def risk(x):
    """Return what each reading adds: a U that is least at 18, with prompt heat."""
    above, below = np.maximum(x - 18, 0), np.maximum(18 - x, 0)
    return 1e-3 * above**2 * HEAT + 1e-4 * below**2 * COLD


def lagged(x, grid=LAGS):
    return FDataGrid(np.array(x, float), grid, argument_names=["lag"])


def weather(n=600, seed=0):
    rng = np.random.default_rng(seed)
    series = 14 + lfilter([6], [1, -0.6], rng.standard_normal(n + len(LAGS) - 1))
    x = np.lib.stride_tricks.sliding_window_view(series, len(LAGS))[:, ::-1]
    frame = dated(make_frame({"temp": lagged(x)}, {"z": rng.standard_normal(n)}))
    return frame, x, risk(x).sum(axis=1) + 0.1 * frame["z"].to_numpy(), rng


@pytest.fixture(scope="module")
def deaths():
    frame, x, predictor, rng = weather()
    y = rng.poisson(300 * np.exp(predictor))
    return Model(family="poisson", smooth="temp").fit(frame, y), frame, x, y


def test_bends_are_the_smoothing_splines_eigenfunctions():
    readings = np.random.default_rng(0).gamma(3, size=20_000)
    bends, spreads = value_bends(even_quantiles(readings))
    usual = np.quantile(readings, np.arange(1, 1000) / 1000)
    correlations = np.corrcoef(np.column_stack([usual, bends(usual)]).T)
    assert_allclose(correlations[:4, :4], np.eye(4), atol=0.05)
    fine = np.linspace(readings.min(), readings.max(), 20_001)
    roughness = bends(fine, 2).T @ bends(fine, 2) * np.outer(spreads, spreads)
    assert_allclose(roughness / roughness[0, 0], np.eye(len(spreads)), atol=1e-3)


def test_the_band_holds_a_u_and_its_least_value(deaths):
    inference = deaths[0].inference()
    band = inference.exposure_response(reference=18, simultaneous=True)
    grid = band.estimate.grid_points[0]
    truth = risk(grid[:, None]).sum(axis=1)
    assert np.all((values(band.lower) <= truth) & (truth <= values(band.upper)))
    pointwise = inference.exposure_response(reference=18)
    assert np.median(values(pointwise.upper - pointwise.lower)) < 0.2 * truth.max()
    low, high = band.minimum_interval
    assert 10 < low < 18 < high < 26
    assert inference.exposure_response().reference == band.minimum
    assert_allclose(values(band.surface)[0].sum(axis=1), values(band.estimate)[0])
    # Heat acts at once, and cold does not.
    for value, is_prompt in (30, True), (0, False):
        early, late = (
            inference.effect(value - 18, start=18, window=window)["coef"].item()
            for window in [(0, 2), (3, 14)]
        )
        assert (early > late) == is_prompt


def test_effects_and_attributable_numbers_are_differences_of_predictions(deaths):
    model, frame, x, y = deaths
    inference, before = model.inference(), model.predict(frame)

    def ratios(changed):
        other = make_frame({"temp": lagged(changed)}, {"z": frame["z"].to_numpy()})
        return model.predict(other) / before

    found = inference.effect(3, start=lagged(x[:5]), window=(2, 6))["coef"]
    assert_allclose(np.exp(found), ratios(x + 3 * ((LAGS >= 2) & (LAGS <= 6)))[:5])
    for between, moved in (
        (None, x < 99),
        ((20, None), x >= 20),
        ((0, 9), abs(x - 4.5) <= 4.5),
    ):
        table = inference.attributable(reference=18, between=between)
        without = np.where(moved, 18, x)
        number = y @ (1 - ratios(without))
        assert_allclose(table["estimate"], [number / y.sum(), number])
        true = y @ -np.expm1((risk(without) - risk(x)).sum(axis=1))
        assert table.loc["number", "lower"] < true < table.loc["number", "upper"]


def test_a_straight_curves_report_equals_statsmodels():
    frame, x, _, rng = weather(300)
    frame = make_frame({"temp": lagged(x[:, :3], LAGS[:3])})
    y = rng.poisson(np.exp(3 + x[:, :3] @ [0.02, 0.01, 0]))
    inference = Model(3, family="poisson").fit(frame, y).inference("classical")
    theirs = sm.GLM(y, sm.add_constant(x[:, :3]), sm.families.Poisson()).fit(scale="X2")
    sums = theirs.t_test(np.tri(3, 4, 1) - np.eye(1, 4), use_t=True)
    running = inference.band(cumulative=True)
    assert_allclose(values(running.lower)[0], sums.conf_int()[:, 0], rtol=1e-4)
    band = inference.exposure_response(reference=10)
    assert_allclose(band.upper(20).item(), 10 * sums.conf_int()[2, 1], rtol=1e-4)
    # The limits that Gasparrini and Leone get by simulating the coefficients.
    draws = rng.multivariate_normal(theirs.params, theirs.cov_params(), 20_000)
    shares = -y @ np.expm1((10 - x[:, :3]) @ draws[:, 1:].T) / y.sum()
    limits = inference.attributable(reference=10).loc["share", ["lower", "upper"]]
    assert_allclose(limits, np.quantile(shares, [0.025, 0.975]), atol=1e-3)


def test_it_goes_on_straight_beyond_the_readings(deaths):
    inference = deaths[0].inference()
    for starts in [60, 70, 500], [-40, -50, -500]:
        slopes = [inference.effect(1, start=start)["coef"].item() for start in starts]
        assert_allclose(slopes, slopes[0])
        assert slopes[0] * starts[0] > 0


def test_units_and_order_are_immaterial(deaths):
    model, frame, x, y = deaths
    curves = lagged(1.8 * x + 32, 24.0 * LAGS)
    other = dated(make_frame({"temp": curves}, {"z": frame["z"].to_numpy()}))
    refit = Model(family="poisson", smooth=["temp"]).fit(other[::-1], y[::-1])
    refit = pickle.loads(pickle.dumps(refit))
    assert_allclose(refit.predict(other), model.predict(frame), rtol=1e-5)
    ours, theirs = (each.inference().attributable() for each in (model, refit))
    assert_allclose(theirs.iloc[:, :3], ours.iloc[:, :3], rtol=1e-3)


def test_a_bend_is_tested_and_diagnosed_and_a_line_costs_little():
    frame, x, bent, rng = weather(400)
    noise, straight = 0.1 * rng.standard_normal(400), 0.005 * x @ COLD
    linear = Model(4).fit(frame, bent + noise)
    assert linear.inference().linearity_test().p_value < 1e-3
    assert 'smooth=["temp"] and n_components="auto".' in linear.diagnose().advice[0]
    followed = Model(smooth=["temp"]).fit(frame, bent + noise)
    assert "smooth=" not in " ".join(followed.diagnose().advice)
    assert followed.summary().tables[1].loc["temp", "p_linear"] < 1e-4
    errors = []
    for smooth in None, "temp":
        model = Model(smooth=smooth).fit(frame, straight + noise)
        assert model.inference().linearity_test().p_value > 0.01
        assert "smooth=" not in " ".join(model.diagnose().advice)
        errors.append(np.std(model.predict(frame) - straight))
    # The errors of predictions, with the noise.
    assert np.hypot(errors[1], 0.1) < 1.01 * np.hypot(errors[0], 0.1)


@pytest.mark.parametrize("case", ["classes", "scad", "gls", "groups", "gaps", "basis"])
def test_it_is_a_term_like_any_other(case):
    frame, x, predictor, rng = weather(400)
    y, weights = predictor + 0.05 * rng.standard_normal(400), None
    model = Model(smooth="temp")
    if case == "classes":
        model = PartiallyLinearFunctionalClassifier(smooth="temp")
        y = predictor + 0.1 * rng.logistic(size=400) > predictor.mean()
    elif case == "scad":
        frame["idle"] = rng.standard_normal(400)
        model.set_params(penalty="scad")
    elif case == "gls":
        model.set_params(error_order=(1, 0))
    elif case == "groups":
        frame["site"], weights = np.arange(400) % 20, rng.integers(0, 4, 400)
        model.set_params(groups="site", time=None)
    elif case == "gaps":
        frame["temp"] = pd.Series(
            lagged(np.where(rng.random(x.shape) < 0.05, np.nan, x)), frame.index
        )
    else:
        frame["temp"] = pd.Series(
            lagged(x).to_basis(BSplineBasis((0, 14), 12)), frame.index
        )
    model.fit(
        frame[:380],
        y[:380],
        sample_weight=weights if weights is None else weights[:380],
    )
    inference = model.inference()
    assert 10 < inference.exposure_response().minimum < 22
    for value in 28, 0:
        row = inference.effect(value - 18, start=18).iloc[0]
        truth = risk(value).sum() * (10 if case == "classes" else 1)
        assert abs(row["coef"] - truth) < 3 * row["std_err"]
    assert row["coef"] > truth / 2
    assert inference.linearity_test().p_value < 0.01
    if case == "scad":
        assert model.support_.tolist() == [True, False]
    if case in ("gls", "gaps"):
        ahead = model.forecast(frame[380:])
        assert np.mean((ahead["lower"] < y[380:]) & (y[380:] < ahead["upper"])) > 0.8
        assert np.std(ahead["mean"] - predictor[380:]) < 0.5 * predictor.std()


def test_large_curves_are_read_in_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1000, 1000)).cumsum(axis=1) / 20
    curves, y = FDataGrid(x), rng.poisson(np.exp(3 + 0.1 * np.mean(x**2, axis=1)))
    tracemalloc.start()
    model = Model(family="poisson", smooth="curve", time=None).fit(curves, y)
    found = model.inference().attributable(reference=0, between=(1, None))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.size > exposure.MAX_COPIED
    assert peak < 5 * x.nbytes  # All readings times the bends would be ten times.
    ratios = model.predict(FDataGrid(np.where(x >= 1, 0, x))) / model.predict(curves)
    assert_allclose(found.loc["number", "estimate"], y @ (1 - ratios))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda i: i.effect(1), "Give start"),
        (lambda i: i.effect(1, start=np.nan), "start"),
        (
            lambda i: i.effect(
                lagged(np.ones((2, 15))), start=lagged(np.ones((3, 15)))
            ),
            "3 curves",
        ),
        (lambda i: i.exposure_response(window=(0.2, 0.4)), "no part of the curve"),
        (lambda i: i.exposure_response(reference="median"), "reference"),
        (lambda i: i.attributable(between=(3, 1)), r"must be \(low, high\)"),
        (lambda i: i.attributable(between=20), r"must be \(low, high\)"),
    ],
)
def test_refused_questions(deaths, call, message):
    with pytest.raises(ValueError, match=message):
        call(deaths[0].inference())


def test_a_single_reading_with_a_straight_effect_is_found():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((150, 80))
    model = Model(smooth="curve").fit(
        FDataGrid(x), x[:, 30] + 0.1 * rng.normal(size=150)
    )
    assert np.std(model.predict(FDataGrid(x)) - x[:, 30]) < 0.03


def test_a_constant_response_shows_no_bend():
    model = Model(smooth="temp").fit(weather(100)[0], np.ones(100))
    assert model.summary().tables[1].loc["temp", "p_linear"] == 1


def test_refused_models():
    frame, x, y, rng = weather(150)
    with pytest.raises(ValueError, match='n_components="auto"'):
        Model(3, smooth="temp").fit(frame, y)
    with pytest.raises(ValueError, match="at least 3 distinct"):
        Model(smooth="curve").fit(lagged(x > 20), y)
    few = np.where(rng.random(x.shape).argsort(axis=1) < 3, x, np.nan)
    with pytest.raises(ValueError, match=r"too sparse.*mean reading"):
        Model(smooth="curve").fit(lagged(few), y)
    inference = Model(smooth="z").fit(frame, y).inference()
    with pytest.raises(ValueError, match="needs a log link"):
        inference.attributable("temp")
    with pytest.raises(ValueError, match="'z' is no curve"):
        inference.exposure_response("z")


def test_the_display_shows_the_band_as_ratios(deaths):
    model, frame, _, y = deaths
    display = ExposureResponseDisplay.from_estimator(model, reference=18)
    band = model.inference().exposure_response(reference=18)
    assert_allclose(display.ax_.lines[1].get_ydata(), np.exp(values(band.estimate)[0]))
    assert (display.ax_.get_ylabel(), display.ax_.get_yscale()) == (
        "ratio against 18",
        "log",
    )
    linear = Model().fit(frame, y)
    x, line = ExposureResponseDisplay.from_estimator(linear).ax_.lines[1].get_data()
    slope = linear.inference().effect()["coef"].item()
    assert_allclose(line - line[0], slope * (x - x[0]), atol=1e-8)
    running = FunctionalCoefficientDisplay.from_estimator(linear, cumulative=True)
    assert_allclose(running.panels[0].estimate[-1], slope)
    plt.close("all")


def test_values_that_a_time_never_had_are_not_coloured():
    _, x, y, _ = weather(200)
    model = Model(smooth="curve").fit(lagged(np.where(LAGS < 5, x.clip(max=20), x)), y)
    display = ExposureResponseDisplay.from_estimator(model)
    hot = display.surface[display.panel.grid.searchsorted(25)]
    assert np.isnan(hot).tolist() == (LAGS < 5).tolist()
    plt.close("all")


def test_nothing_is_drawn_across_a_hole():
    _, x, y, _ = weather(200)
    model = Model(smooth="curve").fit(lagged(x, LAGS + 10 * (LAGS > 7)), y)
    ax = FunctionalCoefficientDisplay.from_estimator(model).ax_
    spans = {
        (*np.sort(c.get_paths()[0].vertices[:, 0])[[0, -1]],) for c in ax.collections
    }
    assert spans == {(0, 7), (18, 24)}
    meshes = ExposureResponseDisplay.from_estimator(model).axes_[1].collections
    edges = [mesh.get_coordinates()[[0, -1], 0, 1].tolist() for mesh in meshes]
    assert edges == [[-0.5, 7.5], [17.5, 24.5]]
    plt.close("all")
