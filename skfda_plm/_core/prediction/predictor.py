"""Intervals for new responses, from parts that are computed when first needed."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..cached import Cached
from ..errors.spread import Drivers
from ..errors.working import WorkingModel
from ..fit import Fit
from ..inference.uncertainty import errors_of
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
    unknown, drivers : as in `NewRows`, of the sorted training rows; the first may be 0.
    """

    fit: Fit
    mean_weight: float = 1.0
    unknown: Floats | float = 0.0
    drivers: Drivers = field(default_factory=dict)

    @cached_property
    def residuals(self) -> Residuals:
        """The training rows' errors, without an order that the fit has ignored."""
        fit = self.fit
        if fit.ignores_order and fit.design.sampling.is_series:
            return self._residuals(WorkingModel(fit.solution.process.sigma2))
        return self._residuals(fit.error_model)

    @cached_property
    def forecaster(self) -> Forecaster:
        """The forecasts, for rows that are series or groups."""
        fit, sampling = self.fit, self.fit.design.sampling
        if sampling.periods is None:
            # A level is learnt from its group's rows in any order.
            design, periods = self.residuals.design, np.arange(sampling.n_rows)
            design = replace(design, sampling=replace(sampling, periods=periods))
            return Forecaster.of(replace(self.residuals, design=design))
        if sampling.shared_time or not fit.solution.process.is_white:
            return Forecaster.of(self._residuals(fit.error_model))
        # Only a forecast reads the order of undated rows within their groups.
        return Forecaster.of(self._residuals(errors_of(fit.solution, in_order=True)))

    def group_effects(self) -> Floats:
        """Return the best linear unbiased prediction of each training group's level."""
        fit, model = self.fit, self.fit.error_model
        assert fit.design.sampling.groups is not None
        if not model.offsets:
            return np.zeros(fit.design.sampling.groups[-1] + 1)
        errors = fit.solution.design.residuals(self.residuals.coef)
        return model.offsets.levels(WorkingModel(serial=model.serial).whiten(errors))

    def _residuals(self, dependence: WorkingModel) -> Residuals:
        return Residuals.of(
            self.fit, dependence, self.mean_weight, self.unknown, self.drivers
        )

    @cached_property
    def _for_new_groups(self) -> tuple[float, Floats]:
        """The errors' variance and the coefficients' covariance, under dependence.

        The residuals lack as much variance as the fitted values have, which is more
        than the degrees of freedom say if the errors are dependent.
        """
        residuals = self.residuals
        covariance = residuals.covariance.working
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
        residuals, solution = self.residuals, self.fit.solution
        columns, classical = rows.regressors, solution.process.sigma2 * solution.inverse
        error_variance = np.full(len(mean), residuals.variance)
        estimation = quadratic_forms(columns, classical)
        if not (residuals.dependence.is_white or is_known.all()):
            error_variance[~is_known], covariance = self._for_new_groups
            others = columns[~is_known]
            estimation[~is_known] = quadratic_forms(others, covariance)
        estimation = (estimation + rows.drift) * residuals.distribution.family.slope(
            mean
        ) ** 2
        total, share = residuals.total_variance(
            rows,
            mean,
            error_variance,
            estimation,
            residuals.factors(residuals.scatter, rows),
        )
        scores = residuals.scores(tail, share, is_known)
        return residuals.interval(rows, mean, total, scores)
