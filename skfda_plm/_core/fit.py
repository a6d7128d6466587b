"""A fitted model, which inference, diagnosis and forecasts read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .cached import Cached
from .design import Design
from .errors.effects import Serial
from .errors.working import WorkingModel
from .families import Family
from .families.discrete import LogitLink
from .inference.covariance import Covariance
from .inference.floor import calibration_slope, floored
from .inference.uncertainty import CovarianceType, coefficient_covariance, errors_of
from .linalg import quadratic_forms
from .solvers.least_squares import LeastSquares
from .tuning.choice import Choice
from .tuning.scad_selection import ScadFit
from .typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class FunctionFit:
    """One function's part in a fit, in terms of the m columns that it offered.

    Attributes
    ----------
    choice : the combinations of them that the design holds.
    coef, centres : (m,) their coefficients and means.
    probes : (n, q) the columns by which to test it, weighted like the solution's; None
        unless it is shrunk.
    edf : its effective degrees of freedom.
    """

    choice: Choice
    coef: Floats
    centres: Floats
    probes: Floats | None
    edf: float

    @classmethod
    def of(
        cls,
        offered: Design,
        function: int,
        choice: Choice,
        coef: Floats,
        row_scales: Floats,
        edf: Floats,
    ) -> Self:
        """Take the chosen columns' coefficients and effective degrees of freedom."""
        span, probes = offered.spans[function], None
        if choice.probes is not None:
            probes = offered.table[:, span] @ choice.probes
            probes *= row_scales[:, None]
        own = choice.combination @ coef
        return cls(choice, own, offered.centres[span], probes, float(edf.sum()))


@dataclass(frozen=True, eq=False)
class Fit(Cached):
    """A fitted model.

    Attributes
    ----------
    design : all covariates, and each function's chosen columns.
    coef : (k,) of the design's regressors; zero for covariates that were dropped.
    family : the response's distribution and link.
    support : which covariates (0 to d - 1) are in the model.
    solution : the regression on those alone, with no selection penalty. It holds the
        factorisation and the errors' process, and for a family that is not Gaussian
        the working response.
    functions : each function's part.
    selection : the SCAD path.
    settled : whether the steps that depend on each other came to rest.
    calibration_errors : (n, r) D, weighted like the solution's rows, where estimating
        the model of incomplete curves adds DD' to the covariance of the errors.
    ignores_order : whether the rows were fitted as if they had no order.
    trimmed : (n,) the response less the design's, where that holds pseudo-data.
    known_errors : the model of the errors, where an earlier step has estimated it.
    """

    design: Design
    coef: Floats
    family: Family
    support: Ints
    solution: LeastSquares
    functions: Sequence[FunctionFit]
    selection: ScadFit | None
    settled: bool
    calibration_errors: Floats | None = None
    ignores_order: bool = False
    trimmed: Floats | float = 0.0
    known_errors: WorkingModel | None = None

    @property
    def predictor(self) -> Floats:
        """The linear predictor of each sorted row."""
        return np.asarray(self.design.centres[-1] + self.design.regressors @ self.coef)

    @property
    def residuals(self) -> Floats:
        """The response less its fitted mean."""
        if self.family.is_linear:
            return self.design.residuals(self.coef) + self.trimmed
        return self.design.target - self.family.mean(self.predictor)

    @cached_property
    def whitened_errors(self) -> WorkingModel:
        """How the errors of the solution's rows, whitened if by GLS, still depend."""
        return errors_of(self.solution, self.known_errors)

    @cached_property
    def error_model(self) -> WorkingModel:
        """The same before whitening: GLS's process, and the random effects."""
        process, sampling = self.solution.process, self.design.sampling
        if process.is_white:
            return self.whitened_errors
        rest = (
            WorkingModel(process.sigma2) if sampling.is_series else self.whitened_errors
        )
        return replace(rest, serial=Serial(process, sampling.positions))

    def covariance(self, cov_type: CovarianceType, contrasts: Floats) -> Covariance:
        """Return the mean squared error of ``contrasts @ solution.coef``."""
        covariance = coefficient_covariance(
            self.solution,
            cov_type,
            contrasts,
            self.family.dispersion,
            self.calibration_errors,
            self.whitened_errors if cov_type == "auto" else None,
        )
        if cov_type != "auto":
            return covariance
        least = self.family.least_dispersion(self.design, self.predictor)
        covariance = floored(covariance, self.solution, contrasts, least)
        if isinstance(self.family, LogitLink) and self.solution.design.penalty.any():
            stretch = calibration_slope(self.design, self.family, self.predictor)
            return replace(covariance, stretch=stretch)
        return covariance

    def held_out_predictor(self) -> Floats:
        """Return each row's predictor without it, by one step (Pregibon, 1981)."""
        solution, predictor = self.solution, self.predictor
        leverages = quadratic_forms(solution.design.regressors, solution.inverse)
        residuals = self.family.working_residuals(self.design, predictor)
        return predictor - leverages / np.maximum(1 - leverages, 1e-3) * residuals

    @cached_property
    def intercept(self) -> float:
        """The linear predictor where all columns, before centring, are zero."""
        offset = self.design.centres @ np.append(-self.coef, 1)
        return float(self.coef[self.design.intercept].sum() + offset)
