"""The training rows' errors on one scale, and new rows beside them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..design import Design
from ..errors.spread import Drivers, Spread
from ..errors.working import WorkingModel
from ..families import Student
from ..families.discrete import Counting
from ..fit import Fit
from ..inference.covariance import Covariance
from ..typing import Bools, Floats, Ints
from .distribution import Distribution
from .dynamics import Track
from .shape import Shape

# Incomplete curves get at most this share of the errors' variance, whatever their
# model claims, so that a complete curve's interval keeps some width.
MOST_UNKNOWN = 0.9
MEAN = "the fitted mean"


class NewRows(NamedTuple):
    """Rows to predict. The variances are those of the linear predictor.

    Attributes
    ----------
    regressors : (h, k) centred like the design.
    weights : (h,) in the units of training; 0 where they are not known.
    unknown : (h,) the variance that the columns leave, anew in each row.
    drift : (h,) the same, where it builds up over time.
    drivers : what the spread may follow beside the columns: (h,) or (h, c) by name.
    """

    regressors: Floats
    weights: Floats
    unknown: Floats
    drift: Floats
    drivers: Drivers

    def take(self, rows: Ints) -> "NewRows":
        """Return some of the rows."""
        regressors, weights, unknown, drift = (part[rows] for part in self[:4])
        drivers = {name: each[rows] for name, each in self.drivers.items()}
        return NewRows(regressors, weights, unknown, drift, drivers)


class Scatter(NamedTuple):
    """What a prediction leaves of the training rows.

    ``standardised`` (n,) is that over its standard deviation; NaN at full leverage.
    """

    spread: Spread
    shape: Shape
    standardised: Floats

    def quantiles(self, tail: float, df: Floats | float, share: Floats) -> Floats:
        """Return `Shape.quantiles`, allowing for the spread's having been estimated."""
        return self.shape.quantiles(tail, 2 / (2 / df + self.spread.variation), share)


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
    fit : the model.
    dependence : its errors' model, on the scale of its solution.
    design : the columns in it, not weighted.
    coef : the coefficients that `predict` uses.
    distribution : of the response.
    mean, weights : (n,) of each row.
    scales : (n,) the standard deviations, up to a factor.
    errors : (n,) the residuals over those.
    slopes : (n,) how these move with the linear predictor.
    unknown : (n,) the part of their variance that comes from incomplete curves.
    drivers : as in `NewRows`.
    """

    fit: Fit
    dependence: WorkingModel
    design: Design
    coef: Floats
    distribution: Distribution
    mean: Floats
    weights: Floats
    scales: Floats
    errors: Floats
    slopes: Floats
    unknown: Floats
    drivers: Drivers

    @classmethod
    def of(
        cls,
        fit: Fit,
        dependence: WorkingModel,
        mean_weight: float,
        unknown: Floats | float,
        drivers: Drivers,
    ) -> Self:
        """Standardise a fit's residuals; the last two are as in `NewRows`."""
        design, residuals = fit.design.keep(fit.support), fit.residuals
        coef = fit.coef[fit.design.columns_with(fit.support)]
        mean, relative = fit.family.mean(fit.predictor), design.sample_weight
        weights = mean_weight * (np.ones(len(mean)) if relative is None else relative)
        target = design.target + design.centres[-1] + fit.trimmed
        distribution = Distribution.fit(fit.family, target, mean, weights)
        scales = np.sqrt(distribution.variance(mean, weights))
        slopes = distribution.family.slope(mean) / scales
        return cls(
            fit,
            dependence,
            design,
            coef,
            distribution,
            mean,
            weights,
            scales,
            residuals / scales,
            slopes,
            unknown * slopes**2,
            drivers,
        )

    @cached_property
    def variance(self) -> float:
        """The errors' variance, as if they were independent."""
        return float(self.errors @ self.errors / self.fit.solution.residual_df)

    @cached_property
    def model(self) -> WorkingModel:
        """The errors' model, on their scale."""
        solution, model = self.fit.solution, self.dependence
        as_fitted = solution.design.residuals(solution.coef)
        factor = float(self.errors @ self.errors / (as_fitted @ as_fitted or 1))
        return replace(model, sigma2=model.sigma2 * factor)

    @cached_property
    def df(self) -> list[float]:
        """The degrees of freedom of `variance`, for a known group and for a new one."""
        known = replace(self.dependence, offsets=None)
        return [self.df_under(model) for model in (known, self.dependence)]

    def df_under(self, model: WorkingModel) -> float:
        """Return the degrees of freedom of the mean square of such errors."""
        count = model.effective_sizes(self.design.sampling)[1]
        return min(count, self.fit.solution.residual_df)

    @cached_property
    def leverages(self) -> Floats:
        """The share of each row's own error that the fit has taken up."""
        solution = self.fit.solution
        if not solution.process.is_white:
            return np.full(len(self.mean), solution.edf.sum() / len(self.mean))
        columns = solution.design.regressors
        return np.asarray(np.einsum("ij,ij->i", columns @ solution.inverse, columns))

    @cached_property
    def scatter(self) -> Scatter:
        """The errors' spread and shape."""
        return self.scatter_of(np.zeros(len(self.mean)), self.variance, self.df[1])

    def scatter_of(
        self, predicted: Floats, variance: Floats | float, df: float
    ) -> Scatter:
        """Describe what a prediction of the errors leaves, of about this variance."""
        law, shown = self.distribution, self.leverages < 0.99
        standardised = np.full(len(shown), np.nan)
        if law.family.is_class or not np.all(variance):
            return Scatter(Spread(), Shape(predicted[:0]), standardised)
        mean = law.moved(self.mean, self.scales * predicted)
        variance = self._with_unknown(variance, self.unknown)
        variance *= law.variance(mean, self.weights) * (1 - self.leverages)
        target = self.design.target + self.design.centres[-1] + self.fit.trimmed
        # Counts are spread over their steps in turn, whatever order they came in.
        rows = np.flatnonzero(shown)[np.lexsort((mean[shown], target[shown]))]
        target, mean, variance = target[rows], mean[rows], variance[rows]
        drivers = self._all_drivers(self.design.regressors, self.drivers)
        drivers = {name: each[rows] for name, each in drivers.items()}
        power = 2 if isinstance(law.family, Counting) else 1
        spread = Spread.fit((target - mean) / np.sqrt(variance), drivers, df, power)
        variance *= spread.factors(drivers)
        standardised[rows] = (target - mean) / np.sqrt(variance)
        scores = law.family.scores(target, mean, variance, self.weights[rows])
        if isinstance(law.family, Student):  # Its two tails are alike.
            scores = np.append(scores, -scores)
        shape = Shape.of(scores, df, standardise=law.family.is_linear)
        return Scatter(spread, shape, standardised)

    def factors(self, scatter: Scatter, rows: NewRows) -> Floats | float:
        """Return the factor that a spread puts on each new row's variance."""
        return scatter.spread.factors(self._all_drivers(rows.regressors, rows.drivers))

    def _all_drivers(self, regressors: Floats, others: Drivers) -> Drivers:
        """Return the linear predictor and the covariates too; a category is one."""
        design = self.design
        drivers = {design.names[j]: regressors[:, j] for j in design.covariates}
        for dummies in design.categories:
            for j in dummies[1:]:
                del drivers[design.names[j]]
            drivers[design.names[dummies[0]]] = regressors[:, dummies]
        return {MEAN: regressors @ self.coef, **drivers, **others}

    @cached_property
    def covariance(self) -> Covariance:
        """The mean squared error of the coefficients."""
        return self.fit.covariance("auto", np.eye(len(self.coef)))

    def scores(self, tail: float, share: Floats, is_known: Bools) -> Floats:
        """Return `Shape.quantiles` for rows of whose own past nothing is used."""
        df = np.where(is_known, *self.df)
        return self.scatter.quantiles(tail, df, share)

    def track(self, rows: Ints | slice, errors: Floats | None = None) -> Track:
        """Return these rows' errors, and then their regressors on the same scale."""
        slopes, errors = self.slopes[rows], self.errors if errors is None else errors
        columns = self.design.regressors[rows] * slopes[:, None]
        positions = self.design.sampling.positions[rows]
        values = np.column_stack([errors[rows], columns])
        return Track.observed(values, slopes, positions)

    def weights_of(self, rows: NewRows) -> Floats:
        """Return new rows' weights; by default, that of a row of average variance."""
        return np.where(rows.weights > 0, rows.weights, self._usual[0])

    @cached_property
    def _usual(self) -> tuple[float, float]:
        return 1 / np.mean(1 / self.weights), self.unknown.mean()

    def total_variance(
        self,
        rows: NewRows,
        mean: Floats,
        error_variance: Floats | float,
        estimation: Floats,
        factors: Floats | float,
    ) -> tuple[Floats, Floats]:
        """Return a prediction's variance, and the ``share`` of `Shape.quantiles`.

        ``error_variance`` is on the standardised scale; ``estimation`` is the mean's.
        ``factors`` are the spread's.
        """
        law = self.distribution
        unknown = rows.unknown * law.family.slope(mean) ** 2
        if law.family.is_class:  # What is predicted is the probability.
            return (estimation + unknown).clip(0), np.zeros(len(mean))
        unit = law.variance(mean, self.weights_of(rows))
        own = unit * self._with_unknown(error_variance, unknown / unit)
        # Training residuals are blurred by the fit too, so their spread and shape hold
        # for that much of the estimation error.
        usual = self.fit.solution.residual_df / self.design.n_rows
        blur = estimation.clip(0, own * (1 / usual - 1))
        shaped = factors * (own + blur)
        total = shaped + estimation.clip(0) - blur
        return total, shaped / (total + 1e-300)

    def interval(
        self, rows: NewRows, mean: Floats, variance: Floats, scores: Floats
    ) -> Interval:
        """Return the interval between two scores (2, h)."""
        limits = self.distribution.family.limits(
            scores, mean, variance, self.weights_of(rows)
        )
        return Interval(mean, np.sqrt(variance), *limits)

    def _with_unknown(self, variance: Floats | float, unknown: Floats) -> Floats:
        """Put a row's own unknown variance in the place of the training rows' mean."""
        mean = self._usual[1]
        scale = np.minimum(MOST_UNKNOWN * variance / mean, 1) if mean else 1.0
        return np.asarray(variance + scale * (unknown - mean))
