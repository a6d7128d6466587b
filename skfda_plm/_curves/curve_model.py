"""A Gaussian model of curves, and what it expects of a curve given some readings."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import matmul_toeplitz

from .._core.runtime import for_compiled
from .._core.typing import Floats
from .readings import Readings

# The least variance of the residual, as a share of the curves'.
RESIDUAL_FLOOR = 1e-11


@dataclass(frozen=True, eq=False)
class Regression:
    """How the curves' factors depend on the covariates.

    Attributes
    ----------
    centre, axes : (d,) and (d, k), which make k uncorrelated columns of covariates.
    effects : (k, q) of those columns on the factors.
    information : the precision of the estimates, as two matrices. One is for the
        factors' means and ``effects``, and one for the factors' covariance.
    """

    centre: Floats
    axes: Floats
    effects: Floats
    information: tuple[Floats, Floats] | None = None

    def columns(self, covariates: Floats) -> Floats:
        """Return the columns that ``effects`` belong to."""
        return (covariates - self.centre) @ self.axes


@dataclass(frozen=True, eq=False)
class CurveModel:
    """Curves as ``mean + loadings @ factors + residual``.

    Attributes
    ----------
    mean, loadings : (p,) and (p, q). Given the covariates, the factors are independent
        and of variance 1.
    residual_variance, correlation : of the residual, which is AR(1) along the grid.
    inflation : multiplies that variance when readings are weighed, which keeps
        estimated factors from being extrapolated too far.
    is_sparse : whether the residual is the readings' noise, and no part of the curves.
    regression : gives the factors' means, which without it are zero.
    """

    mean: Floats
    loadings: Floats
    residual_variance: float
    correlation: float = 0.0
    inflation: float = 1.0
    is_sparse: bool = False
    regression: Regression | None = None

    def covariance_root(self) -> Floats:
        """Return the rows F with F'F the covariance that the factors give."""
        if self.regression is None:
            return self.loadings.T
        effects = self.regression.effects
        covariance = np.eye(effects.shape[1]) + effects.T @ effects
        return np.asarray(self.loadings @ np.linalg.cholesky(covariance)).T

    def marginal(self) -> "CurveModel":
        """Return the model of curves whose covariates are unknown."""
        return replace(self, loadings=self.covariance_root().T, regression=None)

    def products(self, readings: Readings, *others: Floats) -> tuple[Floats, float]:
        """Return each curve's F'R⁻¹F, and the sum of log det R.

        F holds at its readings the loadings, any ``others``, and the values less the
        mean. R is the correlation of the residual there.
        """
        from .recursions import whitened_products

        table = np.column_stack([self.loadings, *others, -self.mean])
        width = table.shape[1]
        products = np.empty((len(readings), width, width))
        log_det = whitened_products(
            readings.starts,
            readings.positions,
            readings.values,
            for_compiled(table, np.float64),
            float(self.correlation),
            np.empty((readings.counts.max(), width)),
            products,
        )
        return products, log_det

    def expected(self, readings: Readings, covariates: Floats) -> Floats:
        """Return the curves' expected values on the grid, given their readings."""
        from .recursions import add_expected_residual

        products, _ = self.products(readings)
        factors, _ = self.factors(products, covariates, self.inflation)
        curves = factors @ self.loadings.T
        curves += self.mean
        if not self.is_sparse:
            at = readings.starts, readings.positions
            add_expected_residual(*at, readings.values, float(self.correlation), curves)
        return curves

    def variance(
        self, readings: Readings, covariates: Floats, vector: Floats
    ) -> Floats:
        """Return the variance of ``curve @ vector``, given each curve's readings."""
        products, unseen, of_residual = self._unseen(readings, vector)
        _, covariances = self.factors(products, covariates)
        of_factors = np.sum(each_times(covariances, unseen) * unseen, axis=1)
        return np.asarray(of_factors + self.residual_variance * of_residual)

    def calibration_errors(
        self, readings: Readings, covariates: Floats, vector: Floats
    ) -> Floats:
        """Return D, where DD' is what estimating the model adds to a covariance.

        That is the covariance of ``expected(...) @ vector`` over the curves, by the
        delta method. D has no columns if the model's precision is unknown.
        """
        n, regression = len(readings), self.regression
        if regression is None or regression.information is None:
            return np.zeros((n, 0))
        products, unseen, _ = self._unseen(readings, vector)
        factors, covariances = self.factors(products, covariates)
        columns = regression.columns(covariates)
        # How the expectation moves with the factors' means, and with their covariance.
        slope = each_times(covariances, unseen)[:, None]
        by_mean = np.column_stack([np.ones(n), columns])[..., None] * slope
        by_covariance = (factors - columns @ regression.effects)[..., None] * slope
        slopes = by_mean, (by_covariance + by_covariance.mT) / 2
        roots = (np.linalg.inv(np.linalg.cholesky(m)).T for m in regression.information)
        pairs = zip(slopes, roots, strict=True)
        return np.hstack([each.reshape(n, -1) @ root for each, root in pairs])

    def factors(
        self, products: Floats, covariates: Floats, inflation: float = 1.0
    ) -> tuple[Floats, Floats]:
        """Return the factors' means and covariances, given each curve's readings."""
        count, scale = self.loadings.shape[1], 1 / (inflation * self.residual_variance)
        evidence = scale * products[:, :count, -1]
        if self.regression is not None:
            evidence += self.regression.columns(covariates) @ self.regression.effects
        covariances, _ = posterior(products, scale, np.eye(count))
        return each_times(covariances, evidence), covariances

    def _unseen(
        self, readings: Readings, vector: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return the products, and what the readings leave open of ``curve @ vector``.

        That is its slopes on the factors, and its share of the residual's variance.
        """
        with_residual = np.zeros(len(vector))
        if not self.is_sparse:
            correlations = self.correlation ** np.arange(len(vector))
            with_residual = matmul_toeplitz(correlations, vector)
        products, _ = self.products(readings, with_residual)
        of_residual = np.maximum(vector @ with_residual - products[:, -2, -2], 0)
        return products, vector @ self.loadings - products[:, :-2, -2], of_residual


def posterior(
    products: Floats, scale: float, precision: Floats
) -> tuple[Floats, Floats]:
    """Return each inverse of ``precision + scale * products``, and the sums' log dets.

    The products are cut to the size of the precision.
    """
    from .recursions import invert_sums

    inverses = np.empty((len(products), *precision.shape))
    log_dets = np.empty(len(products))
    invert_sums(
        products, scale, for_compiled(precision, np.float64), inverses, log_dets
    )
    return inverses, log_dets


def each_times(matrices: Floats, vectors: Floats) -> Floats:
    """Return each matrix times its vector."""
    return np.asarray(np.einsum("nij,nj->ni", matrices, vectors))
