"""Covariances of the constants, the curves and the functions, in the user's units."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, orth

from ..inference.categories import level_effects
from ..inference.covariance import Covariance
from ..inference.function_test import FTest, function_test
from ..inference.hat import Hat
from ..inference.uncertainty import (
    CovarianceType,
    coefficient_covariance,
    linear_covariance,
)
from ..solvers.least_squares import least_squares
from ..typing import Floats
from .blocks import Effect
from .fit import VaryingFit
from .linearization import Linearization
from .wide import constant_readers, series_design, widen

# Dependence is measured at this many points of a function, and interpolated.
N_PROBES = 7


@dataclass(frozen=True, eq=False)
class Estimate:
    """Coefficients and their covariance."""

    coef: Floats
    covariance: Covariance


class Uncertainty:
    """One type of covariance, applied to each part of a fit.

    Constant coefficients come from a series fit, which is the wide one unless the
    covariance is classical. Functions of the index come from the kernel refit.
    ``calibration_errors`` are those of `Fit`, not weighted.
    """

    def __init__(
        self,
        fit: VaryingFit,
        cov_type: CovarianceType,
        calibration_errors: Floats | None,
    ) -> None:
        self.fit, self.cov_type = fit, cov_type
        sample, fits = fit.sample, fit.criterion.fits
        if calibration_errors is not None:
            scales = np.sqrt(sample.sample_weight) / sample.y_scale
            calibration_errors = calibration_errors * scales[:, None]
        self.calibration_errors = calibration_errors
        biases = np.r_[np.zeros(sample.n_local), fits.penalty.bias_variances]
        self.linear = Linearization(sample, fit.refit, biases[fit.refit.constant])
        self.coef = fit.refit.on_grid(sample)

        effects = fit.effects[sample.owners]
        steady = np.flatnonzero(effects < Effect.VARYING)
        terms = widen(fits, fits.terms(fit.sizes), steady * fits.n_terms)
        if cov_type == "classical":
            steady = np.flatnonzero(effects == Effect.CONSTANT)
            terms = terms[: max(len(fits.terms(fit.sizes)), 1)]
        self.solution = least_squares(series_design(fits, terms))
        at = np.flatnonzero(np.isin(terms, steady * fits.n_terms))
        reported = np.r_[terms[at] // fits.n_terms, sample.curves]
        complete = [
            block.columns
            for block, members in zip(sample.local, sample.members, strict=True)
            if np.isin(members, reported).all()
        ]
        self.columns = np.concatenate([at[:0], *complete, *sample.design.functions])
        n_splines = self.solution.design.sizes[-1]
        readers = block_diag(
            constant_readers(fits, terms, at),
            np.eye(len(sample.curves), len(sample.curves) + n_splines),
        )
        self.contrasts = sample.contrasts[np.ix_(self.columns, reported)] @ readers

    def of_constants(self) -> Estimate:
        """Return the estimate of the design's ``columns``, which get an interval."""
        covariance = self.covariance_of(np.eye(len(self.columns)))
        return Estimate(self.contrasts @ self.solution.coef, covariance)

    def covariance_of(self, combinations: Floats) -> Covariance:
        """Return the covariance of combinations of the first of those columns."""
        if not len(combinations):
            return Covariance.plain(np.zeros((0, 0)), 1)
        return coefficient_covariance(
            self.solution,
            self.cov_type,
            combinations @ self.contrasts[: combinations.shape[1]],
            calibration_errors=self.calibration_errors,
        )

    def level_contrasts(self) -> Iterator[Floats | None]:
        """Yield the effects of each category's levels that can be tested, if any."""
        sample = self.fit.sample
        for number, dummies in enumerate(sample.design.categories):
            levels = level_effects(sample.design, number)
            span = orth(levels @ sample.contrasts[dummies], 1e-6)
            yield span @ span.T @ levels if dummies[0] in self.columns else None

    def curve_test(self, curve: int, probes: Floats) -> FTest:
        """Return `function_test` of a shrunk curve."""
        return function_test(self.solution, curve, probes, self.cov_type)

    def of_function(self, column: int) -> tuple[Floats, Floats, Estimate]:
        """Return a varying coefficient as a grid, functions on it, and their estimate.

        The covariance is that of the bias-corrected function, plus the squared bias.
        The best bandwidth leaves a bias as large as the standard error, so a band from
        the variance alone would cover too seldom.
        """
        linear, sample, refit = self.linear, self.fit.sample, self.fit.refit
        contrast, is_intercept = sample.contrasts[column], column < sample.has_intercept
        values = self.coef @ contrast + is_intercept * sample.y_mean
        splines = np.flatnonzero(np.isin(refit.constant, sample.splines) & is_intercept)
        grid, basis = sample.tabulate(refit.constant[splines])
        loadings = np.concatenate(
            [
                linear.function_loadings(contrast),
                sample.y_scale * linear.constant_loadings[:, :, splines],
            ],
            axis=2,
        )
        variance = linear.covariance(loadings, robust=self.cov_type != "classical")
        # Where the baseline is in, its penalty accounts for the smoothing bias.
        own, smoother = slice(len(values)), linear.resmoother()
        corrector = np.eye(len(basis))
        if not len(splines):
            corrector += corrector - smoother
        inflation, df = self._dependence(loadings, basis)
        corrector *= np.sqrt(inflation)
        matrix = corrector @ variance @ corrector.T + linear.bias_covariance(loadings)
        # What centring the covariates moves into the intercept is smoothed as they are.
        smoothed = values - bool(len(splines)) * sample.y_scale * self.coef[:, 0]
        biases = np.stack(
            [smoother @ smoothed - smoothed, linear.extrapolation(smoothed)]
        )
        matrix[own, own] += biases.T @ biases + np.diag(linear.prior_variance(contrast))
        rows = refit.windows.kernel_weights @ np.bincount(sample.bins.labels)
        df[own] = np.minimum(df[own], rows[sample.bins.nearest])
        coef = np.r_[values, sample.y_scale * refit.constants[splines]]
        return grid, basis, Estimate(coef, Covariance(matrix, matrix, df))

    def _dependence(self, loadings: Floats, basis: Floats) -> tuple[Floats, Floats]:
        """Return what dependence multiplies each variance by, and its df."""
        count, design = len(basis), self.solution.design
        groups = design.sampling.groups
        independent = self.fit.criterion.chance.working.is_white and groups is None
        if self.cov_type == "classical" or (independent and self.cov_type == "auto"):
            return np.ones(count), np.full(count, np.sum(1 - self.linear.leverage))
        n_points = len(self.coef)
        probes = np.unique(np.linspace(0, n_points - 1, N_PROBES).astype(np.int64))
        at_probes = basis[:, probes * (basis.shape[1] - 1) // (n_points - 1)]
        influence = self.linear.influence(loadings @ at_probes)
        residuals = design.residuals(self.solution.coef)
        shares = self.solution.shares
        # Among very many groups, none has leverage worth the cost of finding it.
        is_many = groups is not None and groups.max() > 100 * len(shares)
        kept = slice(0 if is_many else None)
        hat = Hat(design.regressors @ self.solution.to_basis[:, kept], shares[kept])
        # An orthonormal influence keeps the sandwich well conditioned.
        orthonormal, triangle = np.linalg.qr(influence)
        dependent = linear_covariance(
            self.cov_type, orthonormal, residuals, design.sampling, triangle.T, hat
        )
        plain = residuals**2 @ influence**2 * len(influence) / hat.df
        variances = dependent.matrix.diagonal()
        ratio = np.divide(variances, plain, out=np.ones(len(probes)), where=plain > 0)
        if count > n_points:  # The splines and the kernel's part cancel: one factor.
            return np.full(count, ratio.mean()), np.full(count, np.median(dependent.df))
        points = np.arange(count)
        return np.interp(points, probes, ratio), np.interp(points, probes, dependent.df)
