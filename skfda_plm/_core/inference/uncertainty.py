"""Covariance of a fit's coefficients."""

from typing import Literal, TypeAlias

import numpy as np

from ..errors.arma import NUDGE
from ..errors.working import WorkingModel, fit_within, fit_working_model, rescaled
from ..linalg import quadratic_forms
from ..solvers.least_squares import LeastSquares, least_squares
from ..typing import Floats
from .covariance import Covariance
from .hac import hac_covariance
from .hat import Hat
from .robust import robust_covariance

CovarianceType: TypeAlias = Literal["auto", "classical", "hac"]


def errors_of(
    solution: LeastSquares, known: WorkingModel | None = None, *, in_order: bool = False
) -> WorkingModel:
    """Estimate how the errors of a solution's whitened rows depend on each other.

    Of a ``known`` model, only the variance is estimated anew. With ``in_order``,
    undated groups are read as series.
    """
    (hat, residuals), design = _whitened_fit(solution), solution.design
    if known:
        return rescaled(known, hat.leading(), residuals)
    fit = fit_within if in_order else fit_working_model
    return fit(hat.leading(), residuals, design.sampling, slopes_of(solution))


def slopes_of(solution: LeastSquares) -> Floats | None:
    """Return how the whitened rows move with the intercept, if there is one."""
    design = solution.design
    if not len(design.intercept):
        return None
    return solution.process.whiten(design.table[:, 0], design.sampling.positions)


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
    shrinkage has on average under the prior (Wahba, 1983; Nychka, 1988). For the last
    three arguments, see `Family` and `Fit`; ``errors`` are estimated unless given.
    """
    design, process = solution.design, solution.process
    (hat, residuals), sampling = _whitened_fit(solution), design.sampling
    basis, folded = hat.basis, contrasts @ solution.influence
    if cov_type == "auto":
        covariance = robust_covariance(basis, residuals, sampling, hat, folded, errors)
        if not process.is_white:
            covariance = _kenward_roger_adjustment(covariance, solution, contrasts)
    elif cov_type == "hac":
        covariance = hac_covariance(basis, residuals, sampling, folded, hat.df)
    else:
        matrix = (dispersion or residuals @ residuals / hat.df) * folded @ folded.T
        # Measurement errors are in the residuals too (Fuller, 1987).
        drift = folded @ (residuals @ basis) / np.sqrt(len(basis))
        covariance = Covariance.plain(matrix + np.outer(drift, drift), hat.df)
    if design.penalty.any():
        pull = design.penalty_root.T * np.sqrt(design.penalty * design.prior_variance)
        bias = contrasts @ solution.inverse @ pull
        covariance += Covariance.plain(bias @ bias.T, solution.residual_df)
    if calibration_errors is not None:
        white = process.whiten(calibration_errors, sampling.positions)
        moved = folded @ (basis.T @ white)
        covariance += Covariance.plain(moved @ moved.T, solution.residual_df)
    return covariance


def _kenward_roger_adjustment(
    covariance: Covariance, solution: LeastSquares, contrasts: Floats
) -> Covariance:
    """Add what estimating the ARMA parameters adds to GLS's uncertainty.

    That is twice the variance that they pass on to the coefficients (Kenward and
    Roger, 1997). What they pass on to each variance lowers its degrees of freedom.
    """
    design, process = solution.design, solution.process

    def estimates(at: LeastSquares) -> tuple[Floats, Floats]:
        variances = quadratic_forms(contrasts, at.inverse)
        return contrasts @ at.coef, np.log(variances)

    moved = [estimates(least_squares(design, p)) for p in process.nudged(design.n_rows)]
    slopes = (np.array(moved) - np.array(estimates(solution))) / NUDGE
    extra = 2 * slopes[:, 0].T @ slopes[:, 0]
    df = np.maximum(2 / (2 / covariance.df + np.sum(slopes[:, 1] ** 2, axis=0)), 1)
    return Covariance(covariance.matrix + extra, covariance.working + extra, df)
