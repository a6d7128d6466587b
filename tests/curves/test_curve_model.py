"""The curves' mixed model, against dense Gaussian formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.optimize import minimize

from skfda_plm._curves.curve_model import CurveModel, Regression
from skfda_plm._curves.eigen import Centred, principal_components
from skfda_plm._curves.mixed_model import PRIOR_CURVES, _MixedModelFit
from skfda_plm._curves.readings import Readings
from skfda_plm._curves.starts import component_model

GRID = np.arange(15.0)


def random_model(rng, correlation):
    regression = Regression(
        np.ones(2), rng.normal(size=(2, 2)), rng.normal(size=(2, 3))
    )
    mean, loadings = rng.normal(size=15), rng.normal(size=(15, 3))
    return CurveModel(mean, loadings, 2.0, correlation, regression=regression)


def conditional(model, times, values, covariates):
    """Return the mean and covariance on the grid, given readings at any times."""
    everywhere = np.r_[GRID, times]
    table = np.column_stack([model.mean, model.loadings])
    at = np.array([np.interp(everywhere, GRID, column) for column in table.T]).T
    factors = (covariates - 1) @ model.regression.axes @ model.regression.effects
    mean = at @ np.r_[1, factors]
    residual = model.correlation ** np.abs(everywhere[:, None] - everywhere)
    joint = at[:, 1:] @ at[:, 1:].T + model.residual_variance * residual
    gain = np.linalg.solve(joint[15:, 15:], joint[15:, :15]).T
    return mean[:15] + gain @ (values - mean[15:]), joint[:15, :15] - gain @ joint[
        15:, :15
    ]


@pytest.mark.parametrize("correlation", [0, 0.7])
@pytest.mark.parametrize("on_grid", [True, False])
def test_expectations_and_variances_are_the_gaussian_ones(correlation, on_grid):
    rng = np.random.default_rng(0)
    model, vector = random_model(rng, correlation), rng.normal(size=15)
    counts, covariates = np.array([1, 2, 5, 14, 1, 9]), rng.normal(size=(6, 2))
    times = [
        rng.permutation(GRID)[:m] if on_grid else rng.uniform(0, 14, m) for m in counts
    ]
    values = [rng.normal(size=m) for m in counts]
    readings = Readings.at_times(counts, np.hstack(times), np.hstack(values), GRID)
    means, covariances = zip(
        *map(conditional, [model] * 6, times, values, covariates), strict=True
    )
    assert_allclose(model.expected(readings, covariates), means, atol=1e-9)
    if on_grid:
        found = model.variance(readings, covariates, vector)
        assert_allclose(found, vector @ np.array(covariances) @ vector)


def test_readings_at_one_time_are_averaged():
    times, values = np.array([3, 1, 3 + 1e-12, 3, 99]), np.array([1.0, 5, 2, 7, 8])
    readings = Readings.at_times(np.array([3, 2]), times, values, GRID)
    assert readings.starts.tolist() == [0, 2, 4]
    assert readings.positions.tolist() == [1, 3, 3, 14]
    assert readings.values.tolist() == [5, 1.5, 7, 8]


def test_the_rest_of_complete_curves_is_recovered():
    rng, rho = np.random.default_rng(0), np.exp(-0.5)
    curves = rng.multivariate_normal(
        np.zeros(60), 4 * toeplitz(rho ** np.arange(60)), 900
    )
    curves += rng.normal(size=(900, 2)) @ rng.normal(size=(2, 60))
    mean = curves.mean(axis=0)
    spectrum = principal_components(Centred(curves, mean), np.ones(60), 20)
    model = component_model(mean, spectrum, 900, 60)
    assert model.correlation == rho
    assert_allclose(model.residual_variance, 4, rtol=0.05)


def sparse_sample(rng, n):
    loadings = np.column_stack([np.ones(15), GRID / 7 - 1])
    covariates = rng.normal(size=(n, 1))
    curves = (rng.normal(size=(n, 2)) + covariates * [0.8, 0]) @ loadings.T
    curves += 0.6 * rng.normal(size=curves.shape)
    curves[rng.random(curves.shape).argsort(axis=1) >= 2] = np.nan
    return CurveModel(np.zeros(15), loadings, 0.3), curves, covariates


def test_the_estimate_is_the_posterior_mode():
    rng = np.random.default_rng(0)
    start, curves, covariates = sparse_sample(rng, 25)
    weights = rng.uniform(0.5, 2, 25)
    weights /= weights.mean()
    estimate = _MixedModelFit(start, Readings.of_block(curves), weights, covariates)
    for _ in range(200):
        estimate.update_variances()
    model = estimate.model()
    design = np.column_stack([np.ones(25), model.regression.columns(covariates)])
    points = np.nonzero(~np.isnan(curves))[1].reshape(25, 2)
    loadings, values = start.loadings[points], np.take_along_axis(curves, points, 1)

    def unpack(theta):
        root = np.array([[theta[0], 0], theta[1:3]])
        return root @ root.T, np.exp(theta[3]), theta[4:].reshape(2, 2)

    def deviance(theta):
        covariance, noise, effects = unpack(theta)
        joint = loadings @ covariance @ loadings.mT + noise * np.eye(2)
        errors = values[..., None] - loadings @ (design @ effects)[..., None]
        each = (errors.mT @ np.linalg.solve(joint, errors)).ravel()
        prior = np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.inv(covariance))
        prior = PRIOR_CURVES * (prior + np.log(noise) + 0.3 / noise)
        prior += np.sum(effects**2)
        return weights @ (each + np.linalg.slogdet(joint)[1]) + prior

    covariance, noise, effects = unpack(minimize(deviance, [1, 0, 1, 0, 0, 0, 0, 0]).x)
    expected = start.loadings @ covariance @ start.loadings.T
    assert_allclose(model.loadings @ model.loadings.T, expected, atol=1e-3)
    assert_allclose(model.residual_variance, noise, rtol=1e-3)
    assert_allclose(model.mean, start.loadings @ effects[0], atol=1e-3)
    found = model.regression.effects @ model.loadings.T
    assert_allclose(found[0], start.loadings @ effects[1], atol=1e-3)


def test_calibration_errors_match_the_spread_over_samples():
    rng, vector = np.random.default_rng(0), np.linspace(0, 1, 15)
    _, new, at = sparse_sample(rng, 30)
    new, expected, variances = Readings.of_block(new), [], []
    for _ in range(150):
        start, curves, covariates = sparse_sample(rng, 400)
        estimate = _MixedModelFit(
            start, Readings.of_block(curves), np.ones(400), covariates
        )
        for _ in range(8):
            estimate.update_variances()
        model = estimate.model()
        expected.append(model.expected(new, at) @ vector)
        variances.append(np.sum(model.calibration_errors(new, at, vector) ** 2))
    assert_allclose(np.mean(variances), np.var(expected, axis=0).sum(), rtol=0.2)
