"""Doubt about estimates from counts and classes that a sandwich does not show.

With few events, or classes that separate, the residuals that bear on a coefficient are
nearly all zero, and so is its sandwich.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from ..design import Design
from ..families import Family
from ..linalg import ratio
from ..solvers.least_squares import LeastSquares
from ..typing import Floats
from .covariance import Covariance


def floored(
    covariance: Covariance, solution: LeastSquares, contrasts: Floats, least: Floats
) -> Covariance:
    """Raise each variance to that of independent rows of dispersions ``least`` (n,)."""
    if not least.any():
        return covariance
    design = solution.design
    rows, root = design.regressors * np.sqrt(least)[:, None], design.penalty_root
    to_contrasts = contrasts @ solution.inverse
    floor = (
        to_contrasts @ (rows.T @ rows + least.mean() * root.T @ root) @ to_contrasts.T
    )
    short = np.sqrt((1 - ratio(covariance.matrix.diagonal(), floor.diagonal())).clip(0))
    added = floor * np.outer(short, short)
    return replace(
        covariance, matrix=covariance.matrix + added, working=covariance.working + added
    )


def calibration_slope(design: Design, family: Family, predictor: Floats) -> float:
    """Return the factor, at least 1, by which the training rows would scale log odds.

    Classes that nearly separate fix the coefficients' signs and ratios, and leave their
    size to the prior (Copas, 1983). Its logarithm has the family's weak prior.
    """
    weights = family.row_scales(design, predictor) ** 2
    centre = weights @ predictor / weights.sum()

    def loss(log_slope: float) -> float:
        scaled = centre + np.exp(log_slope) * (predictor - centre)
        return family.deviance(design, scaled) + (log_slope / family.weak_prior) ** 2

    return float(np.exp(minimize_scalar(loss, bounds=(0, 2 * family.weak_prior)).x))
