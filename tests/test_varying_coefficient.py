"""What the estimator finds, on data whose truth is known."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from skfda import FDataGrid
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from skfda_plm import (
    PartiallyLinearFunctionalRegression,
    VaryingCoefficientRegression,
    backtest,
    make_frame,
)
from skfda_plm.datasets import make_varying_coefficient

DATA = make_varying_coefficient(1000, error_std=0.5, random_state=0)


def fit(data=DATA, **parameters):
    parameters = {"measurement_error": data.measurement_error} | parameters
    return VaryingCoefficientRegression("u", **parameters).fit(data.frame, data.target)


def squared_error(model, data=DATA):
    u = data.frame["u"]
    return np.sum(np.mean((model.coef_at(u) - data.coef_at(u)).to_numpy() ** 2, axis=0))


def edges(band):
    return band.lower.data_matrix.ravel(), band.upper.data_matrix.ravel()


@parametrize_with_checks(
    [VaryingCoefficientRegression()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": (
            "Weights are precisions, so they equal repeats only for given tuning."
        )
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("design", ["uniform", "skewed"])
def test_structure_error_and_coverage_over_draws(design):
    exact, errors, scores, inside = [], [], [], []
    for seed in range(25):
        data = make_varying_coefficient(
            1000, error_std=0.5, design=design, random_state=seed
        )
        model = fit(data)
        inference = model.inference()
        exact.append(model.structure_.equals(data.structure))
        errors.append(squared_error(model, data))
        table = inference.table.loc[data.structure.index[data.structure == "constant"]]
        scores += list(
            (table["coef"] - data.coef_at(0).iloc[0][table.index]) / table["std_err"]
        )
        lower, upper = edges(inference.band("x1"))
        truth = data.coef_at(model.coef_functions_.grid_points[0])["x1"]
        inside.append(truth.between(lower, upper).mean())

    assert np.mean(exact) >= 0.9
    assert np.median(errors) <= 0.13
    assert 0.75 < np.sqrt(np.nanmean(np.square(scores))) < 1.25
    assert 0.92 < np.mean(inside) < 0.995


def test_bands_hold_at_the_far_end_of_a_sparse_tail():
    inside = []
    for seed in range(30):
        data = make_varying_coefficient(400, design="skewed", random_state=seed)
        lower, upper = edges(fit(data).inference().band("x3"))
        truth = data.coef_at(data.frame["u"].max())["x3"].item()
        inside.append(lower[-1] < truth < upper[-1])
    assert np.mean(inside) >= 0.9


def test_the_correction_removes_attenuation():
    assert 4 * squared_error(fit()) < squared_error(fit(measurement_error=None))


def test_results_agree_with_each_other():
    model, u = fit(), DATA.frame["u"].to_numpy()
    coef = model.coef_at(u)
    mean = model.intercept_function_(u).ravel() + np.sum(
        coef.to_numpy() * DATA.frame[coef.columns].to_numpy(), axis=1
    )

    assert_allclose(model.predict(DATA.frame), mean, atol=1e-10)
    assert_allclose(model.residuals_, DATA.target - mean, atol=1e-10)
    assert_allclose(model.coef_functions_(u)[..., 0].T, coef, atol=1e-10)
    assert list(model.coef_functions_.sample_names) == coef.columns.tolist()
    table = model.inference("classical").table["coef"]
    assert table[["intercept", "x1", "x2"]].isna().all()
    assert_allclose(table[["x3", "x4", "x5"]], coef.iloc[0][["x3", "x4", "x5"]])


@pytest.mark.parametrize("parameters", [{}, {"bandwidth": "cv"}, {"refit": False}])
def test_bands_and_intervals_are_centred_on_what_is_reported(parameters):
    model = fit(**parameters)
    band, points = model.inference().band("x1"), model.coef_functions_.grid_points[0]
    assert_allclose(band.estimate.data_matrix.ravel(), model.coef_at(points)["x1"])
    lower, upper = edges(band)
    assert DATA.coef_at(points)["x1"].between(lower, upper).mean() > 0.9
    assert_allclose(
        model.predict_interval(DATA.frame)["mean"], model.predict(DATA.frame)
    )


def test_the_kernel_at_the_bandwidth_that_it_chooses_is_near_the_splines():
    splines, local, u = fit(), fit(bandwidth="cv"), DATA.frame["u"]
    assert splines.bandwidth_ == local.bandwidth_
    distance = np.mean((splines.coef_at(u) - local.coef_at(u)).to_numpy() ** 2, axis=0)
    assert 0 < distance.sum() < squared_error(local) < 0.15


def test_both_regressions_offer_the_same_methods():
    ours, theirs = (
        {n for n in dir(kind) if n[0] != "_" and callable(getattr(kind, n))}
        for kind in (VaryingCoefficientRegression, PartiallyLinearFunctionalRegression)
    )
    assert ours == theirs | {"coef_at"}


def test_forecasts_use_the_errors_past_and_intervals_hold():
    data = make_varying_coefficient(1500, error_std=0, random_state=1)
    frame = data.frame.set_axis(pd.date_range("2020-01-01", periods=1500))
    noise = np.random.default_rng(0).normal(size=1500)
    y = data.target + lfilter([1.5], [1, -0.8], noise)
    model = VaryingCoefficientRegression().fit(frame[:700], y[:700])
    tables = model.predict_interval(frame[700:]), model.forecast(frame[700:], y[700:])
    for table in tables:
        inside = (table["lower"] < y[700:]) & (y[700:] < table["upper"])
        assert 0.92 < inside.mean() < 0.98
    plain, ahead = (np.std(y[700:] - table["mean"]) for table in tables)
    assert ahead < 0.8 * plain
    tested = backtest(model, frame[:720], y[:720], initial=700, horizon=10)
    assert_allclose(tested["mean"][:10], model.forecast(frame[700:710])["mean"])


def test_coefficients_are_held_outside_the_range():
    model, u = fit(), DATA.frame["u"]
    assert_array_equal(model.coef_at([-5, 9]), model.coef_at([u.min(), u.max()]))


def test_without_refit_the_penalised_estimate_has_exact_structure():
    model = fit(refit=False)
    coef = model.coef_at(np.linspace(0, 1, 50))

    assert model.structure_.equals(DATA.structure)
    assert coef.nunique().gt(1).tolist() == [True] * 2 + [False] * 6
    assert not coef.loc[:, "x5":].any(axis=None)
    assert squared_error(model) < squared_error(fit(refit=False, penalty=None))
    again = fit(
        refit=False, alpha_zero=model.alpha_zero_, alpha_constant=model.alpha_constant_
    )
    assert_allclose(again.coef_at(coef.index), coef, atol=1e-5)


@pytest.mark.parametrize(
    ("parameters", "effect"),
    [
        ({"penalty": None}, "varying"),
        ({"alpha_zero": 0, "alpha_constant": 0}, "varying"),
        ({"alpha_zero": 0, "alpha_constant": 100}, "constant"),
        ({"alpha_zero": 100}, "zero"),
    ],
)
def test_given_penalties_are_obeyed(parameters, effect):
    model = fit(**parameters)
    assert set(model.structure_) == {effect}
    assert "Varying-coefficient" in str(model.summary())


def test_without_intercept_constants_are_those_of_corrected_least_squares():
    model = fit(fit_intercept=False, alpha_zero=0, alpha_constant=100)
    z = DATA.frame.drop(columns="u").to_numpy()
    expected = np.linalg.solve(z.T @ z - 1000 * 0.25 * np.eye(8), z.T @ DATA.target)

    assert_allclose(model.inference().table["coef"], expected)
    assert not model.intercept_function_.data_matrix.any()


def test_shortfalls_are_announced():
    with pytest.warns(ConvergenceWarning):
        fit(penalty="scad", max_iter=2)
    with pytest.warns(UserWarning, match="widened"):
        model = fit(bandwidth=0.002)
    assert model.local_bandwidths_.min() > 0.002
    assert "widened for" in str(model.summary())


def test_error_that_exceeds_the_variation_on_a_stretch_is_named():
    frame = DATA.frame.copy()
    frame.loc[frame["u"] < 0.25, "x1"] *= 0.2
    model = VaryingCoefficientRegression(measurement_error={"x1": 0.25})
    with pytest.warns(UserWarning, match="'x1' accounts for .* some u from"):
        model.fit(frame, DATA.target)

    assert model.local_bandwidths_[0] > 0.25


@pytest.mark.parametrize(("cov_type", "width"), [("auto", np.inf), ("hac", 9)])
def test_uncertainty_grows_with_serial_dependence(cov_type, width):
    rng = np.random.default_rng(0)
    series = lfilter([0.6], [1, -0.8], rng.normal(size=(3000, 4)), axis=0)
    u = np.linspace(0, 1, 3000)
    y = 2 * np.sin(6 * u) * series[:, 0] + series[:, 1] + series[:, 3]
    frame = pd.DataFrame(np.column_stack([u, series[:, :3]])).add_prefix("x")
    model = VaryingCoefficientRegression(time="day").fit(
        frame.assign(day=range(3000)), y
    )

    assert model.structure_.tolist() == ["varying", "constant", "zero"]
    assert model.bandwidth_ > 0.04
    robust, classical = model.inference(cov_type), model.inference("classical")
    # The scores are AR(0.8²) for a slope and AR(0.8) for the intercept.
    lags = np.arange(1, 100)
    window = np.maximum(1 - lags / width, 0)
    slope, level = (np.sqrt(1 + 2 * window @ rho**lags) for rho in (0.64, 0.8))
    assert_allclose(
        (robust.table / classical.table).loc["x2", "std_err"], slope, rtol=0.2
    )
    wide, narrow = (
        np.diff(edges(i.band("intercept")), axis=0) for i in (robust, classical)
    )
    # No point of the intercept is known better than the errors' mean.
    assert np.median(narrow) < np.median(wide)
    assert 1 < np.median(wide) / (2 * 1.96 * level / np.sqrt(3000)) < 3
    assert "serially dependent" in str(model.diagnose())


def test_a_covariate_absent_on_a_stretch_spares_the_other_coefficients():
    rng = np.random.default_rng(0)
    u, x = rng.random(4000), rng.normal(size=4000)
    smokes = (rng.random(4000) < 0.3) & (u > 0.5)
    y = 2 * np.sin(9 * u) * x + 8 * u * smokes + rng.normal(size=4000)
    frame = pd.DataFrame({"u": u, "x": x, "smokes": smokes})
    model = VaryingCoefficientRegression().fit(frame, y)

    points = np.linspace(0.05, 0.95, 19)
    assert_allclose(model.coef_at(points)["x"], 2 * np.sin(9 * points), atol=0.3)
    width = np.diff(edges(model.inference().band("smokes")), axis=0)[0]
    assert width[0] > 3 * width[-15]


@pytest.mark.parametrize("n_components", ["auto", "cv", 3])
def test_curves_enter_as_functional_terms(n_components):
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 41)
    basis = np.sqrt(2) * np.sin(np.pi * np.outer(np.arange(1, 7), t))
    weights = rng.normal(size=(1000, 6)) / np.arange(1, 7)
    curves, y = (
        FDataGrid(weights @ basis + 5, t),
        DATA.target + weights[:, :3] @ [2, -2, 3],
    )
    model = VaryingCoefficientRegression(
        measurement_error=DATA.measurement_error, n_components=n_components
    )
    frame = make_frame(curves, DATA.frame)
    predicted = model.fit(frame, y).predict(frame)

    assert model.structure_.equals(DATA.structure)
    gamma = model.functional_terms_["curve"].coef.data_matrix.ravel()
    assert_allclose(basis[:3] @ gamma / 40, [2, -2, 3], atol=0.5)
    inference = model.inference()
    assert inference.curve_test().p_value < 1e-10
    effect = inference.effect(FDataGrid(basis[1], t)).iloc[0]
    assert abs(effect["coef"] + 2) < 3 * effect["std_err"] < 0.5
    lower, upper = edges(inference.band("curve", simultaneous=True))
    assert np.all(
        np.abs([2, -2, 3] @ basis[:3] - (lower + upper) / 2) < upper - lower + 1e-9
    )
    assert "edf" in str(model.summary())
    model.fit(curves, y, covariates=DATA.frame)
    assert_allclose(model.predict(curves, covariates=DATA.frame), predicted)
    assert cross_val_score(model, frame, y, cv=2).min() > 0.6


def test_memory_is_linear_in_the_rows():
    peaks = []
    for n in (20_000, 80_000):
        data = make_varying_coefficient(n, random_state=0)
        tracemalloc.start()
        model = fit(data)
        peaks.append(tracemalloc.get_traced_memory()[1] / n)
        tracemalloc.stop()
        assert model.structure_.equals(data.structure)

    n_columns = data.frame.shape[1] + sum(len(t.basis) for t in model._terms.functions)
    assert peaks[1] < min(1.25 * peaks[0], 5 * 8 * n_columns)


def test_the_band_of_a_steep_straight_intercept_holds():
    rng, inside = np.random.default_rng(0), []
    for z, errors in rng.normal(size=(40, 2, 500)):
        frame = pd.DataFrame({"u": rng.random(500), "z": z})
        y = 1000 * frame["u"] + 2 * np.sin(6 * frame["u"]) * z + 0.5 * errors
        model = VaryingCoefficientRegression().fit(frame, y)
        band = model.inference().band("intercept")
        miss = band.estimate.data_matrix.ravel() - 1000 * band.estimate.grid_points[0]
        inside.append(np.abs(miss) < (band.upper - band.estimate).data_matrix.ravel())
    assert np.mean(inside) > 0.86
