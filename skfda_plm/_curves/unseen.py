"""The bias that the unseen parts of sparse curves can leave in a covariate's effect."""

import numpy as np
from scipy.special import chdtrc

from .._core.levels import LEVEL
from .._core.linalg import quadratic_forms, ratio
from .._core.typing import Floats
from .curve_model import CurveModel
from .readings import Readings

# Weaker components are mostly the prior's, and widen the intervals beside smooth curves
# for nothing. Tuned: `confounded_sparse`.
VARIANCE_SHARE = 0.999


def squared_bias_bounds(
    model: CurveModel, readings: Readings, covariates: Floats
) -> Floats:
    """Return each covariate's largest squared bias, per unit of residual variance.

    A few readings hardly see some factors, so shrinkage leaves their effect δ to a
    covariate that goes with them. That is omitted-variable bias, s'δ, where s holds the
    factors' slopes on the covariate. But δ would add δ'(C + G)δ to the residuals, where
    C is the factors' mean covariance given the readings, and G the Gram matrix of their
    expectations beside the covariates. If that is at most the residual variance, the
    Cauchy-Schwarz inequality gives the bound s'(C + G)⁻¹s.
    """
    regression = model.regression
    if not model.is_sparse or regression is None or not regression.axes.size:
        return np.zeros(covariates.shape[1])
    columns = regression.columns(covariates)
    variances, axes = np.linalg.eigh(model.loadings.T @ model.loadings)
    axes = axes[:, variances.cumsum() > (1 - VARIANCE_SHARE) * variances.sum()]
    means, covariances = model.factors(model.products(readings)[0], covariates)
    slopes, gram = _regress(means @ axes, columns)
    inverse = np.linalg.inv(axes.T @ covariances.mean(axis=0) @ axes + gram)
    bounds = quadratic_forms(regression.axes @ slopes, inverse)
    return np.where(_p_values(model, readings, covariates) < LEVEL, bounds, 0)


def _p_values(model: CurveModel, readings: Readings, covariates: Floats) -> Floats:
    """Test that the readings do not depend on each covariate, given the others.

    The statistic is the squared length of the factors' slopes, and its distribution a
    chi-square with the same two moments (Satterthwaite, 1946).
    """
    assert model.regression is not None
    axes, marginal = model.regression.axes, model.marginal()
    means, _ = marginal.factors(marginal.products(readings)[0], covariates)
    slopes, gram = _regress(means, model.regression.columns(covariates))
    n, total = len(means), np.trace(gram)
    expected = np.sum(axes**2, axis=1) / n * total / max(n - axes.shape[1] - 1, 1)
    df = total**2 / (np.sum(gram**2) or 1)
    squares = np.sum((axes @ slopes) ** 2, axis=1)
    return np.asarray(chdtrc(df, df * ratio(squares, expected)))


def _regress(factors: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """Return the factors' slopes on the columns, and the residuals' Gram matrix."""
    factors, columns = factors - factors.mean(axis=0), columns - columns.mean(axis=0)
    slopes = np.linalg.lstsq(columns, factors)[0]
    residuals = factors - columns @ slopes
    return slopes, residuals.T @ residuals
