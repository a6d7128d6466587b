"""Covariance of a fit's coefficients."""

from contextlib import suppress
from typing import Literal, TypeAlias

import numpy as np

from ..errors.arma_fit import STEP, angle_covariance_root
from ..errors.working import WorkingModel, fit_working_model
from ..linalg import quadratic_forms
from ..sampling import Sampling
from ..solvers.least_squares import LeastSquares, least_squares
from ..typing import Floats
from .covariance import Covariance
from .hac import hac_covariance
from .hat import Hat
from .robust import robust_covariance
from .wald import wald_statistic

CovarianceType: TypeAlias = Literal["auto", "classical", "hac"]


def linear_covariance(
    cov_type: CovarianceType,
    influence: Floats,
    residuals: Floats,
    sampling: Sampling,
    contrasts: Floats,
    hat: Hat,
    dispersion: float | None = None,
    errors: WorkingModel | None = None,
) -> Covariance:
    """Return the covariance of ``contrasts @ influence.T @ errors``.

    ``hat`` is the fit that left the residuals; its basis may have no columns.
    ``dispersion`` is the errors' variance, where the classical formula knows it.
    """
    if cov_type == "auto":
        return robust_covariance(influence, residuals, sampling, hat, contrasts, errors)
    if cov_type == "hac":
        return hac_covariance(influence, residuals, sampling, contrasts, hat.df)
    matrix = (dispersion or residuals @ residuals / hat.df) * (influence.T @ influence)
    # Measurement errors are in the residuals too (Fuller, 1987).
    drift = residuals @ influence
    matrix += np.outer(drift, drift) / len(influence)
    return Covariance.plain(contrasts @ matrix @ contrasts.T, hat.df)


def errors_of(solution: LeastSquares) -> WorkingModel:
    """Estimate how the errors of a solution's whitened rows depend on each other."""
    hat, residuals = _whitened_fit(solution)
    return fit_working_model(hat.leading(), residuals, solution.design.sampling)


def _whitened_fit(solution: LeastSquares) -> tuple[Hat, Floats]:
    design, process = solution.design, solution.process
    positions = design.sampling.positions
    basis = process.whiten(design.regressors @ solution.to_basis, positions)
    residuals = process.whiten(design.residuals(solution.coef), positions)
    return Hat(basis, solution.shares), residuals


def coefficient_covariance(
    solution: LeastSquares,
    cov_type: CovarianceType,
    contrasts: Floats,
    dispersion: float | None = None,
    calibration_errors: Floats | None = None,
    errors: WorkingModel | None = None,
) -> Covariance:
    """Return the mean squared error of ``contrasts @ solution.coef``.

    That is the sampling covariance, on the whitened rows, plus the squared bias that
    shrinkage has on average under the prior (Wahba, 1983; Nychka, 1988). For
    ``calibration_errors`` and ``errors``, see `Fit`. The latter are estimated
    unless they are given.
    """
    design, process = solution.design, solution.process
    positions = design.sampling.positions
    hat, residuals = _whitened_fit(solution)
    basis = hat.basis
    covariance = linear_covariance(
        cov_type,
        basis,
        residuals,
        design.sampling,
        contrasts @ solution.influence,
        hat,
        dispersion,
        errors,
    )
    if cov_type == "auto" and not process.is_white:
        covariance = _kenward_roger_adjustment(covariance, solution, contrasts)
    if design.penalty.any():
        pull = design.penalty_root.T * np.sqrt(design.penalty * design.prior_variance)
        bias = contrasts @ solution.inverse @ pull
        covariance += Covariance.plain(bias @ bias.T, solution.residual_df)
    if calibration_errors is not None:
        moved = basis.T @ process.whiten(calibration_errors, positions)
        moved = contrasts @ solution.influence @ moved
        covariance += Covariance.plain(moved @ moved.T, solution.residual_df)
    return covariance


def function_test(
    solution: LeastSquares,
    function: int,
    probes: Floats,
    cov_type: CovarianceType,
    dispersion: float | None = None,
) -> tuple[float, float, float]:
    """Return F and its degrees of freedom, for the null that a function is zero.

    The shrunk estimate would not do, as its smoothness was chosen to fit the response.
    So the weighted ``probes`` take its place, unshrunk; the j-th counts by 1 / j.
    """
    for count in range(probes.shape[1], 0, -1):
        design = solution.design.with_function(function, probes[:, :count])
        # The covariates may determine a probe, or leave it only measurement error.
        with suppress(ValueError):
            refit = least_squares(design, solution.process)
            break
    else:
        return 0.0, 1.0, solution.residual_df
    contrasts = np.eye(len(refit.coef))[design.functions[function]]
    # Each probe is tested with the earlier ones held, and the later ones left out.
    root = np.linalg.cholesky(np.linalg.inv(contrasts @ refit.inverse @ contrasts.T))
    contrasts = root.T @ contrasts
    covariance = coefficient_covariance(refit, cov_type, contrasts, dispersion)
    if cov_type == "hac":  # Its rank is less than the number of groups.
        count = min(count, int(covariance.df[0]))
    tested, importance = np.eye(count, len(contrasts)), 1 / np.arange(1.0, count + 1)
    distance = tested @ contrasts @ refit.coef
    return wald_statistic(tested, distance, covariance, importance)


def _kenward_roger_adjustment(
    covariance: Covariance, solution: LeastSquares, contrasts: Floats
) -> Covariance:
    """Add what estimating the ARMA parameters adds to GLS's uncertainty.

    That is twice the variance that they pass on to the coefficients (Kenward and
    Roger, 1997). What they pass on to each variance lowers its degrees of freedom.
    """
    design, process, step = solution.design, solution.process, 100 * STEP

    def estimates(at: LeastSquares) -> tuple[Floats, Floats]:
        variances = quadratic_forms(contrasts, at.inverse)
        return contrasts @ at.coef, np.log(variances)

    residuals = design.residuals(solution.coef)
    directions = angle_covariance_root(process, residuals, design.sampling.positions)
    moved = [
        estimates(least_squares(design, process.with_angles(process.angles + step * d)))
        for d in directions
    ]
    slopes = (np.array(moved) - np.array(estimates(solution))) / step
    extra = 2 * slopes[:, 0].T @ slopes[:, 0]
    variation = np.sum(slopes[:, 1] ** 2, axis=0)
    return Covariance(
        covariance.matrix + extra,
        covariance.working + extra,
        np.maximum(2 / (2 / covariance.df + variation), 1),
    )
