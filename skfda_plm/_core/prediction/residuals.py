"""The training rows' errors on one scale, and new rows beside them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..design import Design
from ..errors.working import WorkingModel, fit_working_model
from ..fit import Fit
from ..inference.covariance import Covariance
from ..inference.uncertainty import coefficient_covariance
from ..solvers.least_squares import LeastSquares
from ..typing import Bools, Floats, Ints
from .distribution import Distribution
from .dynamics import Track
from .shape import Shape

N_PROBES = 24


class NewRows(NamedTuple):
    """Rows to predict. The variances are those of the linear predictor.

    Attributes
    ----------
    regressors : (h, k) centred like the design.
    weights : (h,) in the units of training; 0 where they are not known.
    unknown : (h,) the variance that the columns leave, anew in each row.
    drift : (h,) the same, where it builds up over time.
    """

    regressors: Floats
    weights: Floats
    unknown: Floats
    drift: Floats


class Interval(NamedTuple):
    """Each row's predicted mean, its standard error as a prediction, and limits."""

    mean: Floats
    std_err: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Residuals:
    """Residuals over their standard deviation, so that all have the same variance.

    Attributes
    ----------
    design : the columns in the model, not weighted.
    solution : the regression on them, with no selection penalty.
    coef : the coefficients that `predict` uses.
    distribution : of the response.
    mean, weights : (n,) of each row.
    scales : (n,) the standard deviations, up to a factor.
    errors : (n,) the residuals over those.
    slopes : (n,) how these move with the linear predictor.
    unknown : (n,) the part of their variance that comes from incomplete curves.
    calibration_errors : see `Fit`.
    """

    design: Design
    solution: LeastSquares
    coef: Floats
    distribution: Distribution
    mean: Floats
    weights: Floats
    scales: Floats
    errors: Floats
    slopes: Floats
    unknown: Floats
    calibration_errors: Floats | None

    @classmethod
    def of(cls, fit: Fit, mean_weight: float, unknown: Floats | float) -> Self:
        """Standardise a fit's residuals; ``unknown`` is as in `NewRows`."""
        design, residuals = fit.design.keep(fit.support), fit.residuals
        coef = fit.coef[fit.design.columns_with(fit.support)]
        mean, relative = fit.family.mean(fit.predictor), design.sample_weight
        weights = mean_weight * (np.ones(len(mean)) if relative is None else relative)
        target = design.target + design.centres[-1]
        is_even = not np.ptp(weights) and mean_weight == 1
        distribution = Distribution.fit(
            fit.family, target, mean, None if is_even else weights
        )
        scales = np.sqrt(distribution.variance(mean, weights))
        slopes = distribution.slope(mean) / scales
        return cls(
            design,
            fit.solution,
            coef,
            distribution,
            mean,
            weights,
            scales,
            residuals / scales,
            slopes,
            unknown * slopes**2,
            fit.calibration_errors,
        )

    @cached_property
    def variance(self) -> float:
        """The errors' variance, as if they were independent."""
        return float(self.errors @ self.errors / self.solution.residual_df)

    @cached_property
    def mean_unknown(self) -> float:
        """What incomplete curves have added to that."""
        return float(self.unknown.mean())

    @cached_property
    def unknown_share(self) -> float:
        """How much of what the curves' model leaves unknown the residuals bear out."""
        if not self.mean_unknown or not self.variance:
            return 1.0
        most = min(0.9 * self.variance / self.mean_unknown, 1.0)
        shares, deviances = most * np.linspace(1, 0.2, 9), []
        for share in shares:
            own = self.variance + share * (self.unknown - self.mean_unknown)
            deviances.append(np.sum(np.log(own) + self.errors**2 / own))
        # The largest that is within a standard error of the likeliest.
        return float(shares[np.argmax(deviances <= np.min(deviances) + 1)])

    @cached_property
    def usual_weight(self) -> float:
        """The weight of a row of average variance."""
        return float(1 / np.mean(1 / self.weights))

    @cached_property
    def dependence(self) -> WorkingModel:
        """A rough model of how the errors depend on each other."""
        nothing = self.design.table[:, :0]
        return fit_working_model(nothing, self.errors, self.design.sampling)

    @cached_property
    def df(self) -> float:
        """The degrees of freedom of `variance`, for a row of a new group."""
        return self._satterthwaite_df(self.dependence)

    @cached_property
    def df_within(self) -> float:
        """The same for a known group, whose offset is no longer random."""
        if self.dependence.offsets is None:
            return self.df
        return self._satterthwaite_df(replace(self.dependence, offsets=None))

    @cached_property
    def leverages(self) -> Floats:
        """The share of each row's own error that the fit has taken up."""
        solution = self.solution
        if not solution.process.is_white:
            return np.full(len(self.mean), solution.edf.sum() / len(self.mean))
        columns = solution.design.regressors
        return np.asarray(np.einsum("ij,ij->i", columns @ solution.inverse, columns))

    @cached_property
    def shape(self) -> Shape:
        """The shape of the errors' distribution."""
        return self.shape_of(np.zeros(len(self.mean)), self.variance, self.df)

    def shape_of(self, predicted: Floats, variance: Floats | float, df: float) -> Shape:
        """Return the shape of what a prediction of the errors leaves."""
        law = self.distribution
        if law.family.is_class or not self.variance:
            return Shape(predicted[:0])
        mean = law.moved(self.mean, self.scales * predicted)
        variance = self._with_unknown(variance, self.unknown)
        variance *= law.variance(mean, self.weights) * (1 - self.leverages)
        shown = self.leverages < 0.99
        target = self.design.target + self.design.centres[-1]
        # Counts are spread over their steps in turn, whatever order they came in.
        rows = np.flatnonzero(shown)[np.lexsort((mean[shown], target[shown]))]
        scores = law.scores(
            target[rows], mean[rows], variance[rows], self.weights[rows]
        )
        return Shape.of(scores, df, standardise=law.family.is_linear)

    def covariance(self, solution: LeastSquares) -> Covariance:
        """Return the mean squared error of a solution's coefficients."""
        everything = np.eye(len(solution.coef))
        return coefficient_covariance(
            solution, "auto", everything, calibration_errors=self.calibration_errors
        )

    def scores(self, tail: float, share: Floats, is_known: Bools) -> Floats:
        """Return `Shape.quantiles` for rows of whose own past nothing is used."""
        df = np.where(is_known, self.df_within, self.df)
        return self.shape.quantiles(tail, df, share)

    def track(self, rows: Ints | slice, errors: Floats | None = None) -> Track:
        """Return these rows' errors, and then their regressors on the same scale."""
        slopes, errors = self.slopes[rows], self.errors if errors is None else errors
        columns = self.design.regressors[rows] * slopes[:, None]
        positions = self.design.sampling.positions[rows]
        values = np.column_stack([errors[rows], columns])
        return Track.observed(values, slopes, positions)

    def mean_at(self, rows: NewRows, coef: Floats) -> Floats:
        """Return the regression mean of new rows."""
        predictor = self.design.centres[-1] + rows.regressors @ coef
        return self.distribution.family.mean(predictor)

    def weights_of(self, rows: NewRows) -> Floats:
        """Return the weights of new rows."""
        return np.where(rows.weights > 0, rows.weights, self.usual_weight)

    def total_variance(
        self,
        rows: NewRows,
        mean: Floats,
        error_variance: Floats | float,
        estimation: Floats,
    ) -> tuple[Floats, Floats]:
        """Return a prediction's variance, and the ``share`` of `Shape.quantiles`.

        ``error_variance`` is on the standardised scale; ``estimation`` is the mean's.
        """
        law = self.distribution
        unknown = rows.unknown * law.slope(mean) ** 2
        if law.family.is_class:  # What is predicted is the probability.
            return (estimation + unknown).clip(0), np.zeros(len(mean))
        unit = law.variance(mean, self.weights_of(rows))
        own = unit * self._with_unknown(error_variance, unknown / unit)
        total = own + estimation.clip(0)
        # Training residuals are blurred by the fit too, and a little more hardly shows.
        usual = 0.9 * self.solution.residual_df / self.design.n_rows
        return total, (own / (total + 1e-300) / usual).clip(max=1)

    def interval(
        self, rows: NewRows, mean: Floats, variance: Floats, scores: Floats
    ) -> Interval:
        """Return the interval between two scores (2, h)."""
        limits = self.distribution.limits(scores, mean, variance, self.weights_of(rows))
        return Interval(mean, np.sqrt(variance), *limits)

    def _satterthwaite_df(self, model: WorkingModel) -> float:
        """Return tr(Σ)² / tr(Σ²) by Hutchinson's random probes."""
        if model.is_white:
            return self.solution.residual_df
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(self.mean), N_PROBES))
        loadings = model.loadings(signs)
        gram = loadings.T @ loadings
        squares = np.mean(gram[np.triu_indices(N_PROBES, 1)] ** 2)
        df = gram.diagonal().mean() ** 2 / squares
        return float(min(df, self.solution.residual_df))

    def _with_unknown(self, variance: Floats | float, unknown: Floats) -> Floats:
        """Put a row's own unknown variance in the place of the training rows' mean."""
        # The curves' model may claim more than the residuals have; then it is scaled.
        scale = 0.9 * variance / np.maximum(self.mean_unknown, 0.9 * variance + 1e-300)
        scale = np.minimum(scale, self.unknown_share) if self.mean_unknown else 1.0
        return np.asarray(variance + scale * (unknown - self.mean_unknown))
