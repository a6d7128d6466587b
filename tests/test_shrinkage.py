import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skfda import FDataGrid
from skfda.misc import inner_product
from skfda.representation.basis import BSplineBasis

from skfda_plm import make_frame
from skfda_plm.plotting import FunctionalCoefficientDisplay
from tests.helpers import Model, dated, fit, simulate, values


def holds(band, truth):
    return (values(band.lower) <= truth) & (truth <= values(band.upper))


@pytest.mark.parametrize("grid", [np.arange(7), np.arange(24) / 2, np.arange(300)])
def test_readings_of_equal_effect_give_a_flat_function(grid):
    readings = np.random.default_rng(0).normal(size=(150, len(grid)))
    model = Model().fit(FDataGrid(readings, grid), readings.sum(axis=1))
    assert_allclose(values(model.functional_coef_), 1 / grid[1], rtol=1e-4)


def test_one_reading_can_carry_the_whole_effect():
    rng = np.random.default_rng(0)
    readings = rng.normal(size=(2000, 96))
    y = (
        readings[:, 40]
        + 0.1 * (-1) ** np.arange(96) @ readings.T
        + rng.normal(size=2000)
    )
    gamma = values(Model().fit(FDataGrid(readings, range(96)), y).functional_coef_)[0]
    assert_allclose(gamma, np.eye(96)[40] + 0.1 * (-1) ** np.arange(96), atol=0.12)


def test_the_default_band_holds_what_a_truncated_one_misses():
    covered = {"auto": [], "bic": []}
    for seed in range(20):
        data = simulate(200, seed)
        gamma = 20 * np.exp(-(((data.curves.grid_points[0] - 0.4) / 0.1) ** 2))
        y = values(data.curves) @ gamma / 30 + data.errors
        for rule, hits in covered.items():
            band = Model(rule).fit(data.curves, y).inference().band(simultaneous=True)
            hits.append(holds(band, gamma).all())
            assert band.scope.startswith("projection on") == (rule == "bic")
    assert np.mean(covered["bic"]) < 0.3 < 0.8 < np.mean(covered["auto"])


def test_a_truncated_band_is_named_for_what_it_is():
    model = fit(simulate(), 3)
    display = FunctionalCoefficientDisplay.from_estimator(model)
    assert display.ax_.get_title() == "curve: projection on 3 components"
    assert "hold only the projection" in " ".join(str(model.summary()).split())
    assert "projection" in model.inference().effect().index[0]


@pytest.mark.parametrize("n_components", ["auto", 3])
@pytest.mark.parametrize("n_points", [31, 151])
def test_an_effect_is_the_change_in_the_prediction(n_components, n_points):
    data = simulate(n_points=n_points)
    model, t = fit(data, n_components), data.curves.grid_points[0]
    inference = model.inference()

    def moved(change):
        before = model.predict(data.curves[0], data.covariates[:1])
        curves = FDataGrid(values(data.curves)[0] + change, t)
        return model.predict(curves, data.covariates[[0] * len(curves)]) - before

    assert_allclose(inference.effect(2)["coef"], moved(2 + 0 * t))
    window = (t > 0.199) & (t < 0.501)
    assert_allclose(
        inference.effect(-1, window=(0.2, 0.5))["coef"], moved(-1.0 * window)
    )
    changes = FDataGrid([t, np.sin(9 * t)], t, sample_names=["ramp", "wave"])
    table = inference.effect(changes, "curve", window=(0.2, 0.5))
    assert_allclose(table["coef"], moved(values(changes) * window))
    assert table.index.tolist() == ["ramp", "wave"]
    assert table.columns.equals(inference.table.columns)


def test_an_effect_in_a_basis_is_an_integral():
    data = simulate()
    curves = data.curves.to_basis(BSplineBasis(n_basis=9))
    model = Model().fit(curves, data.target, data.covariates)
    inference, gamma = model.inference(), model.functional_coef_
    expected = gamma.integrate(domain=((0.2, 0.7),)).ravel()
    assert_allclose(inference.effect(window=(0.2, 0.7))["coef"], expected, rtol=1e-5)
    found = inference.effect(curves[:2])["coef"]
    assert_allclose(found, inner_product(curves[:2], gamma), rtol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"window": (0.5, 0.2)}, "window must be"),
        ({"window": (14, 17)}, r"domain, \[0, 1\]"),
        ({"window": 0.5}, "window must be"),
        ({"window": (0.01, 0.02)}, "holds no part"),
        ({"change": np.nan}, "change must"),
        ({"name": "x0"}, "name must be one of"),
    ],
)
def test_impossible_effects_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(simulate()).inference().effect(**arguments)


def test_shrinkage_leaves_no_bias_in_a_covariate_that_the_curve_predicts():
    errors = []
    for seed in range(25):
        data = simulate(200, seed)
        hidden = (data.scores[:, 3:6] / data.scores[:, 3:6].std(axis=0)).sum(axis=1)
        frame = data.frame.assign(x0=data.frame["x0"] + hidden)
        y = data.errors + frame["x0"] + 0.12 * hidden
        errors.append(Model().fit(frame, y).coef_[0] - 1)
    # Leaving the curve out would add 0.09.
    assert abs(np.mean(errors)) < 0.035


def test_dependent_errors_do_not_pass_for_a_curves_effect():
    found = {"auto": [], None: []}
    for seed in range(12):
        data = simulate(200, seed, ar=0.9, persistence=0.9)
        for time, edf in found.items():
            model = Model(time=time).fit(dated(data.frame[["curve"]]), data.errors)
            edf.append(model.functional_terms_["curve"].edf)
    assert np.median(found["auto"]) < 3 < 5 < np.median(found[None])


def test_the_penalty_rises_with_the_noise_that_dependence_adds():
    # For AR(0.7) curves and errors, least squares has (1 + 0.49) / (1 - 0.49) times the
    # variance that the errors' own would give.
    data = simulate(3000, ar=0.7, persistence=0.7)
    model = Model().fit(dated(data.frame[["curve"]]), data.scores[:, 0] + data.errors)
    choice = model._fit.functions[0].choice
    noise = choice.penalty * choice.prior_variance / np.var(model.residuals_)
    assert_allclose(noise[0], 1.49 / 0.51, rtol=0.25)


@pytest.mark.parametrize("n", [60, 400])
@pytest.mark.parametrize("effects", [[1], [1, -1]])
def test_an_effect_of_one_or_two_lags_among_many_is_found(n, effects):
    rng = np.random.default_rng(0)
    readings = rng.normal(size=(n + 200, 250))
    y = readings[:, 130:][:, : len(effects)] @ effects + 0.2 * rng.normal(size=n + 200)
    model = Model(time=None).fit(FDataGrid(readings[:n]), y[:n])
    assert np.std(model.predict(FDataGrid(readings[n:])) - y[n:]) < 0.25
    assert n < 250 or model.inference().curve_test().p_value < 1e-10


def test_a_reading_beside_a_hole_weighs_one_step():
    grid = np.r_[1100:1325:5, 1470:1700:5]
    rng, bump = np.random.default_rng(0), np.exp(-(((grid - 1320) / 30) ** 2))
    spectra = rng.normal(size=(300, len(grid)))
    model = Model().fit(
        FDataGrid(spectra, grid), 5 * spectra @ bump + rng.normal(size=300)
    )
    assert_allclose(values(model.functional_coef_)[0], bump, atol=0.03)


def test_extreme_curves_with_large_errors_do_not_pass_for_a_rough_effect():
    edf = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        size = np.where(np.arange(300) % 8, 1, 3)
        readings = size[:, None] * rng.normal(size=(300, 30))
        y = readings.mean(axis=1) + size * rng.normal(size=300)
        edf.append(Model().fit(FDataGrid(readings), y).functional_terms_["curve"].edf)
    assert np.median(edf) < 4


def test_the_curve_test_has_its_size_and_power():
    p_values = []
    for seed in range(60):
        data = simulate(80, seed, n_points=15)
        signal = data.target - data.errors - data.covariates @ data.coef
        models = (Model().fit(data.frame, data.errors + s * signal) for s in (0, 0.6))
        p_values.append([m.inference().curve_test().p_value for m in models])
    size, power = np.mean(np.array(p_values) < 0.1, axis=0)
    assert 0 < size < 0.2 < 0.8 < power


def test_shrunk_and_truncated_curves_share_a_model():
    first, second = simulate(300), simulate(300, 1, n_points=120)
    frame = make_frame({"a": first.curves, "b": second.curves}, first.covariates)
    y = first.target + second.scores[:, 0]
    model = Model({"a": "bic"}).fit(frame, y)
    assert model.functional_terms_["a"].edf == model.functional_terms_["a"].n_components
    assert 1 < model.functional_terms_["b"].edf < 6
    assert_allclose(y - model.predict(frame), model.residuals_, atol=1e-9)
    assert np.std(model.residuals_ - first.errors) < 0.25


def test_whole_weights_are_repeated_rows_and_their_scale_is_immaterial():
    data, counts = simulate(), np.random.default_rng(0).integers(4, size=120)
    rows = np.repeat(np.arange(120), counts)
    weighted = Model(3).fit(data.frame, data.target, sample_weight=counts)
    repeated = Model(3).fit(data.frame.iloc[rows], data.target[rows])
    assert_allclose(weighted.predict(data.frame), repeated.predict(data.frame))
    assert_allclose(weighted.residuals_, data.target - weighted.predict(data.frame))
    tables = [
        Model().fit(data.frame, data.target, sample_weight=s * counts).inference().table
        for s in (1, 1e6)
    ]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("n_components", ["auto", 3])
def test_a_scores_coefficient_is_the_effect_of_its_component(n_components):
    model = fit(simulate(), n_components)
    (term,) = model.functional_terms_.values()
    effects = model.inference().effect(term.fpca.components_)["coef"]
    assert_allclose(term.score_coef, effects, atol=1e-10)


def test_one_curves_sharp_effect_is_not_noise_to_another():
    rng, errors = np.random.default_rng(0), []
    for first, second in rng.normal(size=(7, 2, 400, 40)).cumsum(axis=3):
        signal = first[:, 10] - first[:, 11] + second[:, 20] - second[:, 21]
        frame = make_frame({"a": FDataGrid(first), "b": FDataGrid(second)})
        y = signal[:60] + 0.03 * rng.normal(size=60)
        predicted = Model(time=None).fit(frame[:60], y).predict(frame[60:])
        errors.append(np.std(predicted - signal[60:]))
    assert np.median(errors) < 0.03


def test_a_sharp_effect_is_not_taken_for_dependent_errors():
    rng = np.random.default_rng(0)
    lags = np.lib.stride_tricks.sliding_window_view(rng.normal(size=859), 60)
    y = lags[:, 20] - lags[:, 21] + 0.1 * rng.normal(size=800)
    frame = dated(make_frame(FDataGrid(lags.copy())))
    forecast = Model().fit(frame[:600], y[:600]).forecast(frame[600:], y[600:])
    assert np.std(forecast["mean"] - y[600:]) < 0.115
    assert_allclose(forecast["std_err"].mean(), 0.1, rtol=0.15)


def test_a_covariate_that_goes_with_one_reading_does_not_take_its_effect():
    errors = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        readings = rng.normal(size=(150, 90))
        z = readings[:, 40] + 0.7 * rng.normal(size=150)
        y = 0.4 * readings[:, 40] + rng.normal(size=150)
        errors.append(Model(time=None).fit(FDataGrid(readings), y, z[:, None]).coef_[0])
    # Leaving the curve out would give 0.27.
    assert abs(np.mean(errors)) < 0.08


def test_covariates_may_outnumber_the_ways_in_which_curves_vary():
    rng = np.random.default_rng(0)
    curves, z = FDataGrid(rng.normal(size=(200, 2))), rng.normal(size=(200, 6))
    model = Model().fit(curves, z.sum(axis=1) + 0.1 * rng.normal(size=200), z)
    assert_allclose(model.coef_, 1, atol=0.05)
