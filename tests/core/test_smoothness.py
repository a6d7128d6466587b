import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.special import logsumexp

from skfda_plm._core.errors.arma_fit import fit_sieve
from skfda_plm._core.tuning import smoothness
from skfda_plm._core.tuning.priors import Priors, smoothness_priors
from skfda_plm._core.tuning.smoothness import (
    EXCESS,
    RATIOS,
    TEMPERING,
    Spectrum,
    average_over_priors,
)
from skfda_plm._core.tuning.sufficient import Inflation, Sufficient
from tests.helpers import simulate


def dense_members(columns, y, root):
    """Yield the log posterior, mean and covariance at each ratio, by dense formulas."""
    n, span = len(y), columns @ np.linalg.pinv(columns, 1e-10)
    unit = root @ root.T / np.linalg.norm(columns @ root, 2) ** 2
    for ratio in RATIOS:
        gain = ratio * unit @ columns.T
        marginal = np.eye(n) + columns @ gain
        inverse = np.linalg.inv(marginal)
        squares = y @ inverse @ y
        covariance = squares / (n - 2) * (ratio * unit - gain @ inverse @ gain.T)
        logs = []
        for excess in EXCESS:  # It multiplies all variance in the columns' span.
            inflated = marginal + (excess - 1) * span @ marginal
            misfit = n * np.log(y @ np.linalg.solve(inflated, y))
            logs.append(-np.log(excess) - (np.linalg.slogdet(inflated)[1] + misfit) / 2)
        log = np.log(np.trace(inverse) / n) + logsumexp(logs)
        yield log, gain @ inverse @ y, covariance


@pytest.mark.parametrize("rank", [12, 4])
def test_the_average_is_the_dense_mixture_of_gaussian_processes(monkeypatch, rank):
    monkeypatch.setattr(smoothness, "LEAST_SHARE", 1e-5)
    monkeypatch.setattr(smoothness, "NEGLIGIBLE", 0)
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 12)
    columns = rng.normal(size=(40, rank)) @ rng.normal(size=(rank, 12)).cumsum(axis=1)
    y = columns @ np.sin(5 * t) / 4 + rng.normal(size=40)
    roots = [
        np.cos(np.outer(t, np.arange(k) * np.pi)) / np.arange(1, k + 1) for k in (5, 20)
    ]
    priors = Priors(roots, [3.0, 1.0])
    table = np.column_stack([columns, y])
    data = Sufficient.of(table.T @ table, 12, 1e-9, 40)
    found = average_over_priors(Spectrum(data, roots[0]), priors)

    members = [member for root in roots for member in dense_members(columns, y, root)]
    logs, means, covariances = map(np.array, zip(*members, strict=True))
    masses = np.exp(np.outer([1, TEMPERING], logs - logs.max()))
    masses *= np.repeat([3, 1], len(RATIOS))
    masses /= masses.sum(axis=1, keepdims=True)
    mean = masses[0] @ means
    error = np.tensordot(masses[1], covariances, 1)
    error += (means - mean).T * masses[1] @ (means - mean)

    reduced = columns @ found.functions
    inverse = np.linalg.inv(reduced.T @ reduced + np.diag(found.penalty))
    assert_allclose(found.functions @ inverse @ reduced.T @ y, mean, atol=1e-5)
    ridge = found.error_variance * found.functions @ inverse @ found.functions.T
    assert_allclose(ridge + found.remainder, error, atol=1e-3 * error.max())


def test_a_function_that_seems_zero_keeps_the_error_of_a_visible_one():
    rng, root = np.random.default_rng(0), np.tril(np.ones((6, 6)))
    table, estimate = rng.normal(size=(40, 7)), rng.normal(size=6) / 100
    members = dense_members(table[:, :-1], table[:, -1], root)
    logs, means, covariances = map(np.array, zip(*members, strict=True))
    masses = (np.exp(logs - logs.max()) * RATIOS / (RATIOS + 30))[:-2]
    # Twice the spread is two steps up the ratios.
    misses, masses = means[2:] - estimate, masses / masses.sum()
    expected = np.tensordot(masses, covariances[2:], 1) + misses.T * masses @ misses
    data = Sufficient.of(table.T @ table, 6, 1e-9, 40)
    assert_allclose(
        smoothness.error_if_rough(data, root, estimate), expected, atol=1e-6
    )


def test_the_waves_give_the_kernels():
    t = np.linspace(0, 1, 50)
    roots, apart = smoothness_priors(t, np.eye(50)).roots, np.abs(t - t[:, None])
    kernels = [np.exp(-(apart**2) / (2 * (0.32 / 2**j) ** 2)) for j in range(6)]
    for root, kernel in zip(roots[3:-1], kernels, strict=True):
        assert_allclose(root @ root.T / (root[25] @ root[25]), kernel, atol=1e-4)
    # The cosines reflect the exponential kernel at a tenth beyond each end.
    inside = np.minimum(t + t[:, None], 2 - t - t[:, None]) + 0.2
    kernel = np.exp(-apart / 0.1) + np.exp(-inside / 0.1)
    assert_allclose(roots[2] @ roots[2].T / 3, kernel, atol=0.05)


def test_deflated_projections_of_dependent_errors_have_unit_variance():
    data = simulate(300, n_points=10, persistence=0.8)
    columns, correlation = data.scores[:, :6], toeplitz(0.7 ** np.arange(300))
    # One response for each column of the errors' root gives exact second moments.
    table = np.column_stack([columns, np.linalg.cholesky(correlation)])
    plain = Sufficient.of(table.T @ table, 6, 1e-12, 300)
    inflation = Inflation(columns.T @ columns, columns.T @ correlation @ columns, 0)
    deflated = plain.deflated(inflation, np.eye(6)[:, :3])
    assert np.sum(plain.projections**2, axis=1).min() > 2
    assert_allclose(np.sum(deflated.projections**2, axis=1), 1)


def test_a_fitted_trend_does_not_hide_the_errors_dependence():
    slow = np.cos(np.pi * np.outer(np.arange(400) + 0.5, np.arange(25)) / 400)
    basis, found = np.linalg.qr(slow)[0], []
    for seed in range(40):
        errors = simulate(400, seed, n_points=2, ar=0.7).errors
        process = fit_sieve(basis, errors - basis @ (errors @ basis), np.arange(400))
        found.append(process.long_run_variance)
    assert_allclose(np.median(found), 1 / 0.3**2, rtol=0.35)
