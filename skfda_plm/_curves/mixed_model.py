"""Estimation of the curves' model from incomplete curves, as a mixed model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.special import chdtri

from .._core.typing import Floats
from .curve_model import RESIDUAL_FLOOR, CurveModel, Regression, each_times, posterior
from .eigen import Centred, Eigenpairs, principal_components
from .readings import Readings
from .starts import FEWEST_FACTORS, component_model, smooth_model, spanning_model

# With fewer readings, on under half of the grid, a curve is sparse. Tuned: `gaps`.
DENSE_READINGS = 30
MAX_CALIBRATING = 20
# The inverse Wishart prior counts for so many curves. Tuned: `sparse_curves`.
PRIOR_CURVES = 4
MAX_UPDATES = 100
MAX_REFILLS = 8
# Convergence tolerances on the deviance: for an update, and per reading for a refill.
UPDATE_TOLERANCE = 0.25
REFILL_TOLERANCE = 0.2


def fit_curve_model(
    readings: Readings, grid: Floats, weights: Floats, covariates: Floats
) -> CurveModel:
    """Estimate the model of curves whose ``weights`` have mean 1.

    The factors of sparse curves are sought among smooth functions. Those of other
    curves are sought among the components of the filled curves, in a few rounds.
    """
    if np.ptp(readings.values) == 0:
        level = np.full(len(grid), readings.values[0])
        return CurveModel(level, np.zeros((len(grid), 2)), 1.0, is_sparse=True)
    if readings.counts.mean() < min(DENSE_READINGS, len(grid) / 2):
        start = smooth_model(readings, grid, weights)
        return _MixedModelFit(start, readings, weights, covariates).converge().model()

    filled = _interpolated(readings, len(grid), weights)
    complete = readings.counts == len(grid)
    # A handful of curves, such as a few days of zeros, may span less than all do.
    if complete.sum() >= max(len(readings) / 4, 4):
        whole = _eigenpairs(filled[complete], weights[complete])
        if exact := spanning_model(*whole, int(complete.sum())):
            return exact
    trials: list[_MixedModelFit] = []
    last = np.inf
    for _ in range(MAX_REFILLS):
        start = component_model(
            *_eigenpairs(filled, weights), len(readings), readings.counts.mean()
        )
        starts = [start]
        if readings.counts.mean() < len(grid) / 2:
            # Interpolation makes noise look smooth, so a white residual is tried too.
            starts = [
                replace(start, correlation=c, inflation=1)
                for c in (start.correlation, 0)
            ]
        trials += [
            _MixedModelFit(s, readings, weights, covariates).update_variances()
            for s in starts
        ]
        best = min(trials, key=lambda trial: trial.deviance)
        if last - best.deviance < REFILL_TOLERANCE * len(readings.values):
            break
        trials, last = [best], best.deviance
        filled = best.model().expected(readings, covariates)
    return best.model()


def _eigenpairs(curves: Floats, weights: Floats) -> tuple[Floats, Eigenpairs]:
    mean = np.average(curves, axis=0, weights=weights)
    centred = Centred(curves, mean, np.sqrt(weights / weights.mean()))
    return mean, principal_components(centred, np.ones(len(mean)), 1)


def _interpolated(readings: Readings, n_points: int, weights: Floats) -> Floats:
    """Interpolate each curve's deviation from the mean, which backfitting finds."""
    mean, none = np.zeros(n_points), np.zeros((len(readings), 0))
    for _ in range(3):  # A single sweep can double the error in long gaps.
        walk = CurveModel(mean, np.zeros((n_points, 1)), 1.0, 1 - 1e-6)
        filled = walk.expected(readings, none)
        mean = np.average(filled, axis=0, weights=weights)
    return filled


class _MixedModelFit:
    """Steps towards the posterior mode, within the span of a start's loadings.

    Attributes
    ----------
    root : (q, q) the factors' covariance is ``root @ root.T``; its prior centre is I.
    residual : the residual's variance.
    effects : (k, q) of the intercept and the covariates on the factors.
    ridge : (k q,) the precisions of the effects' Gaussian prior. The mean, and all
        covariates together, may each move a factor by its starting variance.
    """

    def __init__(
        self, start: CurveModel, readings: Readings, weights: Floats, covariates: Floats
    ) -> None:
        self.start, self.weights, self.residual = (
            start,
            weights,
            start.residual_variance,
        )
        self.products, self.log_det = start.products(readings)
        self.n_readings = float(weights @ readings.counts) + PRIOR_CURVES
        self.cross = self.products[:, :-1, -1]
        n, q = self.cross.shape
        self.root = np.eye(q)

        def factors() -> Floats:
            covariances, _ = posterior(self.products, 1 / self.residual, np.eye(q))
            return each_times(covariances, self.cross)

        self.centre, self.axes = _covariate_axes(covariates, weights, factors)
        columns = (covariates - self.centre) @ self.axes
        self.design = np.column_stack([np.ones(n), columns])
        k = self.design.shape[1]
        self.weighted = self.design.T * weights
        self.pairs = (self.weighted[:, None] * self.design.T).reshape(k * k, n)
        self.ridge = np.repeat([1] + [k - 1] * (k - 1), q).astype(float)
        self.regress()

    def converge(self) -> Self:
        """Update the variances until the deviance has settled."""
        for _ in range(MAX_UPDATES):
            before = self.deviance
            self.update_variances()
            if abs(before - self.deviance) < UPDATE_TOLERANCE:
                break
        return self

    def regress(self) -> None:
        """Find the effects by GLS, and the sums of squares for the variances."""
        (n, q), k, weights = self.cross.shape, len(self.weighted), self.weights
        self.inverse_root = inverse_root = np.linalg.inv(self.root)
        precision = inverse_root.T @ inverse_root
        self.covariances, log_dets = posterior(
            self.products, 1 / self.residual, precision
        )
        unknown = (self.pairs @ self.covariances.reshape(n, -1)).reshape(-1, q, q)
        known = self.pairs.sum(axis=1)[:, None, None] * precision
        known -= precision @ unknown @ precision
        self.df = self.root.T @ known[0] @ self.root
        self.system = known.reshape(k, k, q, q).swapaxes(1, 2).reshape(k * q, -1)
        self.system += np.diag(self.ridge)
        own = each_times(self.covariances, self.cross) / self.residual
        flat = np.linalg.solve(self.system, (self.weighted @ own @ precision).ravel())
        self.effects = flat.reshape(k, q)

        means = self.design @ self.effects
        factors = own + each_times(self.covariances, means @ precision)
        deviations = (factors - means) @ inverse_root.T
        self.spread = deviations.T * weights @ deviations
        self.spread += PRIOR_CURVES * inverse_root @ inverse_root.T
        fitted = 2 * self.cross - each_times(self.products[:, :-1, :-1], factors)
        explained = np.einsum("ij,ij->i", factors, fitted)
        left = weights @ (self.products[:, -1, -1] - explained)
        self.left = max(float(left), 0) + PRIOR_CURVES * self.start.residual_variance
        self.deviance = float(
            np.trace(self.spread)
            + self.left / self.residual
            + flat**2 @ self.ridge
            + weights @ log_dets
            + self.log_det
            + self.n_readings * np.log(self.residual)
            + 2 * (n + PRIOR_CURVES) * np.linalg.slogdet(self.root).logabsdet
        )

    def update_variances(self) -> Self:
        """Take a Fellner-Schall step: each sum of squares over its effective df."""
        q = len(self.root)
        floor = RESIDUAL_FLOOR * q * np.mean(self.start.loadings**2)
        self.residual = max(self.left / (self.n_readings - np.trace(self.df)), floor)
        step = _geometric_ratio(self.spread, self.df + PRIOR_CURVES * np.eye(q))
        self.root = self.root @ step
        self.regress()
        return self

    def model(self) -> CurveModel:
        """Return the present estimate."""
        start, inverse_root, information = self.start, self.inverse_root, None
        k, q = self.effects.shape
        if q <= FEWEST_FACTORS:  # With more factors, the readings leave little open.
            change = np.kron(np.eye(k), self.root)
            known = np.eye(q) - inverse_root @ self.covariances @ inverse_root.T
            of_covariance = _information(
                known, self.weights, self.n_readings - PRIOR_CURVES + 1
            )
            information = change.T @ self.system @ change, of_covariance
        effects = self.effects[1:] @ inverse_root.T
        return replace(
            start,
            mean=start.mean + start.loadings @ self.effects[0],
            loadings=start.loadings @ self.root,
            residual_variance=self.residual,
            regression=Regression(self.centre, self.axes, effects, information),
        )


def _geometric_ratio(top: Floats, bottom: Floats) -> Floats:
    """Return the positive definite M with M @ bottom @ M = top."""
    half = np.linalg.cholesky(bottom)
    values, axes = np.linalg.eigh(half.T @ top @ half)
    outer = np.linalg.solve(half.T, axes)
    return np.asarray(outer * np.sqrt(np.abs(values)) @ outer.T)


def _information(known: Floats, weights: Floats, n_readings: float) -> Floats:
    """Return Fisher's information on the factors' covariance over the residual's.

    ``known`` is each curve's information on its factors, whose covariance is I. The
    prior counts for one curve only, as its centre is no more than a guess.
    """
    n, q, _ = known.shape
    flat = np.vstack([known.reshape(n, -1), np.eye(q).ravel()])
    weighted = flat.T * np.r_[weights, 1]
    kronecker = (weighted @ flat).reshape(q, q, q, q).swapaxes(1, 2).reshape(q * q, -1)
    # Scaling every variance alike changes no expectation, so that is profiled out.
    with_scale, of_scale = weighted.sum(axis=1), n_readings + q
    return np.asarray((kronecker - np.outer(with_scale, with_scale) / of_scale) / 2)


def _covariate_axes(
    covariates: Floats, weights: Floats, factors: Callable[[], Floats]
) -> tuple[Floats, Floats]:
    """Return the centre and axes that make uncorrelated columns of unit variance.

    Of very many covariates, only those that clearly go with the factors are used.
    """
    (n, d), root = covariates.shape, np.sqrt(weights)[:, None]
    centre = weights @ covariates / n
    centred = root * (covariates - centre)
    used = np.flatnonzero(np.ptp(covariates, axis=0) > 0)
    spread = np.linalg.norm(centred[:, used], axis=0)
    scaled = centred[:, used] / spread
    if len(used) > MAX_CALIBRATING:
        leading = np.linalg.svd(root * factors(), full_matrices=False).U
        chi2 = n * np.sum((leading.T @ scaled) ** 2, axis=0)
        best = np.argsort(-chi2)[:MAX_CALIBRATING]
        best = best[chi2[best] > chdtri(leading.shape[1], 1 / len(used))]
        used, spread, scaled = used[best], spread[best], scaled[:, best]
    variances, directions = np.linalg.eigh(scaled.T @ scaled)
    real = variances > 1e-10
    axes = np.zeros((d, real.sum()))
    axes[used] = directions[:, real] * np.sqrt(n / variances[real]) / spread[:, None]
    return centre, axes
