"""The binned refit and its covariance, against dense n × n formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skfda_plm._core.varying.linearization import Linearization
from skfda_plm._core.varying.local import KERNELS, fit_local

STRUCTURE = np.array([2, 2, 1, 0])
BANDWIDTH = 0.4


def refit(problem, structure=STRUCTURE, bandwidth=BANDWIDTH, kernel="epanechnikov"):
    return fit_local(problem, structure, 1, KERNELS[kernel], bandwidth, np.zeros(0))


def dense_smoother(u, problem, kernel="epanechnikov"):
    """Return S (n, 2, n): S[j] @ y estimates the first two coefficients at u[j]."""
    z, error = problem.data[:, :2], problem.error[:2, :2]
    rows = []
    for point in u:
        weights = KERNELS[kernel]((u - point) / BANDWIDTH)
        line = np.column_stack([np.ones(len(u)), u - point])
        local = np.hstack([z, z * line[:, 1:]])
        gram = (local.T * weights) @ local - np.kron((line.T * weights) @ line, error)
        rows.append(np.linalg.solve(gram, local.T * weights)[:2])
    return np.array(rows)


def dense_profile(u, problem, kernel="epanechnikov"):
    """Return the constant, the curves at each row, and the constant's weights."""
    z, x, y = problem.data[:, :2], problem.data[:, 2], problem.data[:, -1]
    smoother = dense_smoother(u, problem, kernel)
    of_x, of_y = smoother @ x, smoother @ y
    net_x, net_y = x - np.sum(z * of_x, axis=1), y - np.sum(z * of_y, axis=1)
    error = problem.error[:2, :2]
    gram = net_x @ net_x - np.vdot(of_x @ error, of_x) - len(u) * problem.error[2, 2]
    constant = (net_x @ net_y - np.vdot(of_x @ error, of_y)) / gram
    return constant, of_y - constant * of_x, net_x / gram


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("error_sd", [0, 0.4])
def test_refit_is_the_dense_corrected_profile_estimate(small_problem, kernel, error_sd):
    u, problem = small_problem(300, 30, error_sd)
    constant, curves, _ = dense_profile(u, problem, kernel)
    fit = refit(problem, kernel=kernel)

    assert_allclose(fit.constants, constant, rtol=1e-7)
    coef = fit.coef(4)[problem.bins.labels]
    assert_allclose(coef[:, :2], curves, atol=1e-7)
    residuals = problem.data[:, -1] - np.sum(problem.data[:, :-1] * coef, axis=1)
    correction = np.vdot(coef @ problem.error[:-1, :-1], coef)
    assert_allclose(fit.loss, residuals @ residuals - correction)


def test_influence_and_covariance_match_the_dense_weights(small_problem):
    u, problem = small_problem(300, 30, 0.4)
    linear = Linearization(problem, refit(problem))
    constant_weights = dense_profile(u, problem)[2]
    smoother = dense_smoother(u, problem)[np.unique(u, return_index=True)[1], 1]
    curve_weights = smoother - np.outer(smoother @ problem.data[:, 2], constant_weights)

    weights = linear.influence(linear.constant_loadings)
    assert_allclose(weights[:, 0], constant_weights, atol=1e-9)
    loadings = linear.curve_loadings(np.array([0.0, 1, 0, 0]))
    assert_allclose(linear.influence(loadings), curve_weights.T, atol=1e-8)


def test_covariance_is_the_dense_sandwich_of_corrected_scores(small_problem):
    u, problem = small_problem(300, 30, 0.4)
    linear = Linearization(problem, refit(problem))
    x, smoother = problem.data[:, 2], dense_smoother(u, problem)
    contrast = np.column_stack([-smoother @ x, np.ones(len(u)), np.zeros(len(u))])
    phi = linear.coef[problem.bins.labels]
    scores = (
        problem.data[:, :-1] * linear.residuals[:, None] + phi @ problem.error[:4, :4]
    )
    terms = np.sum(contrast * scores, axis=1) / linear.fit.profile_gram[0, 0]

    assert_allclose(terms.sum(), 0, atol=1e-8)
    variance = linear.covariance(linear.constant_loadings, robust=True)
    assert_allclose(variance, np.sum((terms / (1 - linear.leverage)) ** 2), rtol=1e-6)


def test_unsound_windows_are_widened_not_solved(small_problem):
    _, problem = small_problem(120, 40, 0.7)
    fit = refit(problem, np.full(4, 2), bandwidth=0.02)

    assert fit.windows.widths.min() > 0.02
    levels = fit.windows.inverse[:, :4, :4]
    assert np.linalg.eigvalsh(levels).min() > 0


def test_resmoother_keeps_lines_and_flattens_peaks(small_problem):
    _, problem = small_problem(300, 30, 0)
    matrix = Linearization(problem, refit(problem)).resmoother()
    grid = problem.bins.grid

    assert_allclose(matrix @ (1 + 2 * grid), 1 + 2 * grid)
    assert (matrix @ np.sin(np.pi * grid)).max() < 0.9
