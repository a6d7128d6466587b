"""The varying-coefficient estimates, against dense formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from skfda_plm import VaryingCoefficientRegression
from skfda_plm._core.varying.kernel import KERNELS

SHAPE = 3.7


def simulate(n, n_values, error_sd):
    """Return u, [1, z], y and Σ. Binning is exact for up to 40 values of u."""
    rng = np.random.default_rng(0)
    u = rng.permutation(np.resize(np.r_[0, rng.random(n_values - 2), 1], n))
    x = rng.normal(size=(n, 3))
    y = u + 2 * np.sin(5 * u) * x[:, 0] + x[:, 1] + 0.3 * rng.normal(size=n)
    z = np.column_stack([x + error_sd * rng.normal(size=x.shape), y])
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    error = np.diag([0, *[error_sd**2 / 2] * 3])
    return u, np.column_stack([np.ones(n), z[:, :3]]), z[:, 3], error


def fit(u, z, y, error, weights=None, **parameters):
    model = VaryingCoefficientRegression(measurement_error=error[1:, 1:], **parameters)
    model.fit(np.column_stack([u, z[:, 1:]]), y, sample_weight=weights)
    return model, np.column_stack([model.intercept_function_(u)[0], model.coef_at(u)])


@pytest.mark.parametrize("error_sd", [0, 0.4])
def test_splines_minimise_the_penalised_corrected_loss(error_sd):
    u, z, y, error = simulate(300, 300, error_sd)
    weights = np.random.default_rng(1).uniform(0.5, 2, 300)
    model, coef = fit(u, z, y, error, weights)
    assert model.structure_.tolist() == ["varying", "constant", "zero"]

    # Each column of the fit as (n, 4) coefficients of z, with all centring left out.
    splines, weights = model._result.splines, weights / weights.mean()
    slopes = [np.tile(row, (300, 1)) for row in np.eye(4)[:3]]
    for variation, part in zip(splines.variations, splines.fit.functions, strict=True):
        for function in (variation.functions @ part.choice.combination).T:
            at_rows = np.interp(u, splines.structure.grid.points, function)
            slopes.append(np.outer(at_rows, variation.coding))
    columns = np.einsum("kij,ij->ik", slopes, z)
    gram = columns.T * weights @ columns + np.diag(splines.fit.solution.design.penalty)
    gram -= np.einsum("kia,ab,lib,i->kl", slopes, error, slopes, weights, optimize=True)
    expected = np.tensordot(np.linalg.solve(gram, weights * y @ columns), slopes, 1)
    assert_allclose(coef, expected, atol=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("error_sd", [0, 0.4])
def test_local_lines_are_the_dense_corrected_profile_estimate(kernel, error_sd):
    u, z, y, error = simulate(300, 30, error_sd)
    model, coef = fit(u, z, y, error, bandwidth=0.4, kernel=kernel)
    assert model.structure_.tolist() == ["varying", "constant", "zero"]

    x, z, own, smoother = z[:, 2], z[:, :2], error[:2, :2], []
    for point in u:
        weights = KERNELS[kernel]((u - point) / 0.4)
        line = np.column_stack([np.ones(len(u)), u - point])
        local = np.hstack([z, z * line[:, 1:]])
        gram = local.T * weights @ local - np.kron(line.T * weights @ line, own)
        smoother.append(np.linalg.solve(gram, local.T * weights)[:2])
    of_x, of_y = smoother @ x, smoother @ y
    net_x, net_y = x - np.sum(z * of_x, axis=1), y - np.sum(z * of_y, axis=1)
    gram = net_x @ net_x - np.vdot(of_x @ own, of_x) - len(u) * error[2, 2]
    constant = (net_x @ net_y - np.vdot(of_x @ own, of_y)) / gram
    assert_allclose(coef[:, 2], constant, rtol=1e-7)
    assert_allclose(coef[:, :2], of_y - constant * of_x, atol=1e-7)


@pytest.mark.parametrize("alphas", [(0.2, 0.15), (0.02, 0.01), (0, 0.5), (0.6, 0)])
def test_double_scad_is_the_papers_local_quadratic_approximation(alphas):
    n, bandwidth = 40, 0.6
    u, z, y, error = simulate(n, n, 0.2)
    kernel = np.maximum(1 - ((u[:, None] - u) / bandwidth) ** 2, 0)
    kernel /= 2 * kernel.sum(axis=1).mean()
    grams = [z.T * k @ z - k.sum() * error for k in kernel]
    targets = kernel @ (z * y[:, None])

    def norms(a):
        return np.linalg.norm([a, a - a.mean(axis=0)], axis=1)

    expected = np.linalg.solve(grams, targets[..., None])[..., 0]
    levels = np.sqrt(n) * np.array(alphas)[:, None]
    slopes = np.clip((SHAPE * levels - norms(expected)) / (SHAPE - 1), 0, levels)
    for _ in range(300):
        whole, centred = slopes * [0, 1, 1, 1] / np.maximum(norms(expected), 1e-10)
        system = 2 * block_diag(*grams) + np.kron(np.eye(n), np.diag(whole))
        system += np.kron(np.eye(n) - 1 / n, np.diag(centred))
        expected = np.linalg.solve(system, 2 * targets.ravel()).reshape(n, 4)

    given = dict(zip(("alpha_zero", "alpha_constant"), alphas, strict=True))
    _, coef = fit(u, z, y, error, bandwidth=bandwidth, refit=False, tol=1e-10, **given)
    assert_allclose(coef, expected, atol=1e-4)


@pytest.mark.parametrize("bandwidth", ["auto", 0.02])
def test_a_correction_that_a_stretch_cannot_bear_is_held_back(bandwidth, recwarn):
    u, z, y, error = simulate(400, 400, 0.5)
    z[u < 0.15, 1] *= 0.3
    coef = fit(u, z, y, error, bandwidth=bandwidth, penalty=None)[1]
    assert np.abs(coef).max() < 10
    assert "'x1' accounts for" in str(recwarn[0].message)


def test_noise_in_a_covariate_does_not_add_to_the_shrinkage():
    """Corrected, the fit is the attenuated one over the reliability, band and all."""
    rng = np.random.default_rng(0)
    u, (x, v, noise) = rng.random(3000), rng.normal(size=(3, 3000))
    y, bands = 0.3 * np.sin(9 * u) * x + noise, []
    for error in (None, {"x1": 1}):
        model = VaryingCoefficientRegression(measurement_error=error, penalty=None)
        band = model.fit(np.column_stack([u, x + v]), y).inference().band("x1")
        estimate, upper = band.estimate.data_matrix, band.upper.data_matrix
        bands.append(np.array([estimate.std(), np.median(upper - estimate)]))
    assert_allclose(bands[1] / bands[0], 2, rtol=0.1)
