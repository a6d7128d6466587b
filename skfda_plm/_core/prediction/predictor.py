"""Intervals for new responses, from parts that are computed when first needed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..cached import Cached
from ..errors.working import unordered
from ..fit import Fit
from ..linalg import quadratic_forms
from ..typing import Bools, Floats
from .forecast import Forecaster
from .residuals import Interval, NewRows, Residuals


@dataclass(frozen=True, eq=False)
class Predictor(Cached):
    """A fit, and what predictions need of it.

    Each part depends on the fit alone, so threads that race for one get the same.

    Attributes
    ----------
    fit : the model.
    mean_weight : the mean of the weights as they were given.
    unknown : (n,) as in `NewRows`, of the sorted training rows; or 0.
    has_trend : whether the model holds a trend or a cycle.
    """

    fit: Fit
    mean_weight: float = 1.0
    unknown: Floats | float = 0.0
    has_trend: bool = False

    @cached_property
    def residuals(self) -> Residuals:
        """The training rows' errors."""
        return Residuals.of(self.fit, self.mean_weight, self.unknown)

    @cached_property
    def _as_fitted(self) -> Residuals:
        """The same, without an order that the fit has ignored."""
        if not self.fit.ignores_order:
            return self.residuals
        design = self.residuals.design
        design = replace(design, sampling=unordered(design.sampling))
        return replace(self.residuals, design=design)

    @cached_property
    def forecaster(self) -> Forecaster:
        """The forecasts, for rows that are series."""
        return Forecaster.fit(self.residuals, self.has_trend)

    @cached_property
    def _for_new_groups(self) -> tuple[float, Floats]:
        """The errors' variance and the coefficients' covariance, under dependence.

        The residuals lack as much variance as the fitted values have, which is more
        than the degrees of freedom say if the errors are dependent.
        """
        residuals, solution = self._as_fitted, self.fit.solution
        covariance = residuals.covariance(solution).working
        columns = residuals.design.regressors * residuals.slopes[:, None]
        squares = residuals.errors @ residuals.errors
        total = squares + np.sum(columns.T @ columns * covariance)
        return max(float(total) / len(columns), residuals.variance), covariance

    def predict(
        self, rows: NewRows, mean: Floats, is_known: Bools, tail: float
    ) -> Interval:
        """Return intervals about the regression ``mean``.

        A row of a group that ``is_known`` shares what the fit took from that group's
        errors, so it lies as near to the fit as the training rows would.
        """
        residuals, solution = self._as_fitted, self.fit.solution
        columns, classical = rows.regressors, solution.process.sigma2 * solution.inverse
        error_variance = np.full(len(mean), residuals.variance)
        estimation = quadratic_forms(columns, classical)
        is_dependent = not (residuals.dependence.is_white and solution.process.is_white)
        if is_dependent and not is_known.all():
            error_variance[~is_known], covariance = self._for_new_groups
            others = columns[~is_known]
            estimation[~is_known] = quadratic_forms(others, covariance)
        estimation = (estimation + rows.drift) * residuals.distribution.slope(mean) ** 2
        total, share = residuals.total_variance(rows, mean, error_variance, estimation)
        scores = residuals.scores(tail, share, is_known)
        return residuals.interval(rows, mean, total, scores)
