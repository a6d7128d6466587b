"""Forecasts of rows that follow the training rows."""

from dataclasses import dataclass, replace

import numpy as np

from .arma import ArmaProcess
from .arma_fit import STEP, angle_covariance_root, fit_arma
from .regression import Regression
from .typing import Floats, Ints
from .uncertainty import coefficient_covariance


@dataclass(frozen=True)
class Forecast:
    """Mean and standard error of each row, and the degrees of freedom."""

    mean: Floats
    std_err: Floats
    df: int


def forecast(
    fit: Regression, regressors: Floats, periods: Ints, target: Floats | None
) -> Forecast:
    """Add the errors' best linear prediction to the regression mean.

    Parameters
    ----------
    fit : the regression.
    regressors : (h, k) new rows in time order, centred like the design.
    periods : (h,) their periods, after the design's.
    target : (h,) their responses, each used for later rows only; or None.
    """
    design = fit.design
    n, k = design.regressors.shape
    mean = fit.mean(regressors)
    process = _residual_process(fit) if fit.process.is_white else fit.process
    errors = np.zeros(len(mean)) if target is None else target - mean
    errors = np.append(fit.residuals, errors)
    periods = np.append(design.periods, periods)
    n_seen = n if target is None else len(errors)

    def surprise(model: ArmaProcess, values: Floats) -> tuple[Floats, Floats]:
        standardised, scales = model.innovations(values, periods, n_seen)
        return (standardised[n:].T * scales[n:]).T, scales[n:]

    unexpected, scales = surprise(process, errors)
    variance = process.sigma2 * scales**2
    # The coefficients matter through the part of a row that its past does not predict.
    novel = surprise(process, np.vstack([design.regressors, regressors]))[0]
    covariance = coefficient_covariance(fit, "auto", np.eye(k)).matrix
    variance += np.sum(novel @ covariance * novel, axis=1)
    for direction in angle_covariance_root(process, fit.residuals, design.periods):
        moved = process.with_angles(process.angles + STEP * direction)
        variance += ((surprise(moved, errors)[0] - unexpected) / STEP) ** 2
    return Forecast(mean + errors[n:] - unexpected, np.sqrt(variance), n - k)


def _residual_process(fit: Regression) -> ArmaProcess:
    """Fit the process of the residuals that least squares leaves."""
    n, k = fit.design.regressors.shape
    process = fit_arma(np.zeros((n, 0)), fit.residuals, fit.design.periods, None)
    return replace(process, sigma2=process.sigma2 * n / (n - k))
