"""Forecasts of rows that follow the training rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ..errors.arma import NUDGE
from ..errors.working import WorkingModel
from ..linalg import quadratic_forms
from ..sampling import BREAK
from ..solvers.least_squares import least_squares
from ..typing import Floats, Ints
from .dynamics import Dynamics, Prediction, Track
from .residuals import Interval, NewRows, Residuals, Scatter
from .shape import Shape
from .shocks import SharedShocks

if TYPE_CHECKING:
    from ..errors.volatility import Volatility


class _Moments(NamedTuple):
    """A forecast without limits; see `Shape.quantiles` and `Dynamics.known_share`."""

    mean: Floats
    std_err: Floats
    shaped_share: Floats
    known_share: Floats


@dataclass(frozen=True, eq=False)
class _Model:
    """Coefficients, and the dynamics of the standardised errors that they leave."""

    residuals: Residuals
    coef: Floats
    covariance: Floats
    errors: Floats
    dynamics: Dynamics
    shared: SharedShocks | None = None

    @cached_property
    def df(self) -> float:
        """The degrees of freedom of a one-step variance; few dates limit them."""
        shocks = self.residuals.model.shocks
        innovations = WorkingModel(shocks=shocks and replace(shocks, serial=None))
        return self.residuals.df_under(innovations)

    @cached_property
    def scatter(self) -> Scatter:
        """What one-step forecasts leave of the training rows."""
        residuals, sampling = self.residuals, self.residuals.design.sampling
        if residuals.fit.design.sampling.periods is None:
            assert sampling.groups is not None
            found = self.dynamics.from_others(
                self.errors, residuals.slopes, sampling.groups
            )
        else:
            track = Track.observed(
                self.errors[:, None], residuals.slopes, sampling.positions
            )
            found = self.dynamics.predict(track)
        predicted = residuals.errors - self.errors + found.values[:, 0]
        variance = found.process_variance + found.level_variance
        return residuals.scatter_of(predicted, variance, self.df)

    def forecast(self, rows: NewRows, positions: Ints, target: Floats) -> _Moments:
        residuals, law = self.residuals, self.residuals.distribution
        mean = law.family.mean(
            residuals.design.centres[-1] + rows.regressors @ self.coef
        )
        scales = np.sqrt(law.variance(mean, residuals.weights_of(rows)))
        slopes, seen = law.family.slope(mean) / scales, ~np.isnan(target)
        errors = np.where(seen, target - mean, 0) / scales
        values = np.column_stack([errors, rows.regressors * slopes[:, None]])
        recent = self.dynamics.recent(residuals.design.sampling.positions, positions)
        track, new = residuals.track(recent, self.errors).merged(
            Track(values, slopes, positions, seen, rows.drift)
        )
        prediction = Prediction._make(x[new] for x in self.dynamics.predict(track))
        predicted, error_variance, level_variance = prediction
        estimation = np.zeros(len(mean))
        if self.shared:  # The degrees of freedom allow for its parameters.
            predicted, error_variance, level_variance = self.shared.predict(
                track, new, prediction
            )
        else:
            only_errors = track._replace(values=track.values[:, :1])
            for process in self.dynamics.process.nudged(len(self.errors)):
                moved = replace(self.dynamics, process=process).predict(only_errors)
                estimation += ((moved.values[new, 0] - predicted[:, 0]) / NUDGE) ** 2
        # The coefficients matter through what a row's past does not predict of it.
        novel = (values - predicted)[:, 1:]
        estimation += quadratic_forms(novel, self.covariance)
        mean = law.moved(mean, scales * predicted[:, 0])
        unit = law.variance(mean, residuals.weights_of(rows))
        known = self.dynamics.known_share(prediction)
        factors = residuals.factors(residuals.scatter, rows) ** (1 - known)
        factors *= residuals.factors(self.scatter, rows) ** known
        variance, share = residuals.total_variance(
            rows, mean, error_variance, unit * (estimation + level_variance), factors
        )
        return _Moments(mean, np.sqrt(variance), share, known)


@dataclass(frozen=True, eq=False)
class Forecaster:
    """The regression mean plus the errors' best linear prediction.

    After least squares, the next period is forecast as GLS would, since only that
    weighs a change in the covariates rightly against the last error. As the errors'
    past loses its use, the forecast passes over to that of the fit itself.
    """

    own: _Model
    efficient: _Model | None = None

    @classmethod
    def of(cls, residuals: Residuals) -> Self:
        """Read the errors' dynamics from their model."""
        model, offsets = residuals.model, residuals.dependence.offsets
        level = residuals.dependence.sigma2 * offsets.ratio if offsets else 0.0
        shared = SharedShocks.of(residuals, level)
        dynamics = shared.alone if shared else Dynamics(model.process, level)
        covariance = residuals.covariance.matrix
        own = _Model(
            residuals, residuals.coef, covariance, residuals.errors, dynamics, shared
        )
        return cls(own, _refit_by_gls(own))

    @cached_property
    def _one_step(self) -> tuple[Scatter, "Volatility | None"]:
        """What one-step forecasts leave, and how its size persists, if it does."""
        from ..errors.volatility import Volatility

        model = self.efficient or self.own
        scatter, sampling = model.scatter, model.residuals.fit.design.sampling
        errors, shown = scatter.standardised, ~np.isnan(scatter.standardised)
        if sampling.periods is None or not (
            found := Volatility.fit(errors, sampling.positions)
        ):
            return scatter, None
        if model.residuals.fit.family.is_linear:
            steady = errors / np.sqrt(found.variances(errors, sampling.positions)[0])
            scatter = scatter._replace(
                shape=Shape.of(steady[shown], model.df, standardise=False)
            )
        return scatter, found

    def forecast(
        self, rows: NewRows, positions: Ints, target: Floats, tail: float
    ) -> Interval:
        """Forecast sorted rows; a ``target`` that is not NaN serves later rows."""
        residuals = self.own.residuals
        moments = self.own.forecast(rows, positions, target)
        if self.efficient:
            near = self.efficient.forecast(rows, positions, target)
            blend = moments + near.known_share * np.subtract(near, moments)
            known = np.maximum(near.known_share, moments.known_share)
            moments = _Moments._make(blend)._replace(known_share=known)
        (mean, std_err, share, known), past = (
            moments,
            residuals.design.sampling.positions,
        )
        variance, (scatter, volatility) = std_err**2, self._one_step
        if volatility:
            recent = self.own.dynamics.recent(past, positions)
            both = np.append(past[recent], positions)
            errors = np.append(scatter.standardised[recent], (target - mean) / std_err)
            order = np.argsort(both, kind="stable")
            found = volatility.variances(errors[order], both[order])
            factors, freshness = (part[order >= len(recent)] for part in found)
            variance, known = variance * factors, np.maximum(known, freshness)
        far = residuals.scores(tail, share, positions < past[-1] + BREAK)
        scores = far + known * (scatter.quantiles(tail, self.own.df, share) - far)
        return residuals.interval(rows, mean, variance, scores)


def _refit_by_gls(own: _Model) -> _Model | None:
    """Return GLS on the same columns, after least squares on one dependent series."""
    residuals, process = own.residuals, own.dynamics.process
    design, fit = residuals.design, residuals.fit
    is_plain = fit.family.is_linear and design.error_covariance is None
    is_plain &= fit.solution.process.is_white and design.sampling.is_series
    if process.is_white or not is_plain:
        return None
    # Whitened rows need no allowance for dependence in the penalty.
    is_shrunk = (design.penalty > 0) & (design.prior_variance > 0)
    penalty = design.penalty.copy()
    penalty[is_shrunk] = process.sigma2 / design.prior_variance[is_shrunk]
    design = replace(design, sample_weight=residuals.scales**-2, penalty=penalty)
    solution = least_squares(design, process)
    errors = own.errors + solution.design.regressors @ (own.coef - solution.coef)
    covariance = process.sigma2 * solution.inverse
    return _Model(residuals, solution.coef, covariance, errors, own.dynamics)
