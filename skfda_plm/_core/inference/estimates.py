"""A fit's coefficients as they are reported, with their uncertainty."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag, orth

from ..design import consecutive
from ..fit import Fit
from ..typing import Floats, Ints
from .after_selection import refit_with_controls
from .covariance import Covariance
from .function_test import FTest
from .posterior import passed_to_scalars, unseen_bias
from .uncertainty import CovarianceType
from .wald import wald_statistic


@dataclass(frozen=True, eq=False)
class Estimates:
    """The coefficients of a solution, with the intercept of columns not centred.

    Attributes
    ----------
    fit : the fit, or after selection the larger one that inference rests on.
    cov_type : how covariances are estimated.
    covariates : which covariates (0 to d - 1) have an interval.
    scalars : the positions of the intercept and of those among the k coefficients.
    coef, covariance : of all k.
    contrasts : (k, k) give them from the solution's.
    unsettled : the covariance that the scalars get from the functions.
    """

    fit: Fit
    cov_type: CovarianceType
    covariates: Ints
    scalars: Ints
    coef: Floats
    covariance: Covariance
    contrasts: Floats
    unsettled: Floats

    @classmethod
    def of(
        cls,
        fit: Fit,
        cov_type: CovarianceType,
        imputed: Sequence[Mapping[str, Floats]],
        bias_bounds: Sequence[Mapping[str, float]],
    ) -> Self:
        """Take each function's arguments of `passed_to_scalars` and `unseen_bias`."""
        shown = fit.design.whole_variables(fit.support)
        if fit.selection is not None and cov_type != "classical":
            fit, shown = refit_with_controls(fit)
        design, is_shown = fit.solution.design, np.isin(fit.support, shown)
        scalars = np.concatenate([design.intercept, design.covariates[is_shown]])
        coef = fit.coef[fit.design.columns_with(fit.support)]
        coef[design.intercept] = fit.intercept
        contrasts = np.eye(len(coef))
        contrasts[design.intercept] -= design.centres[:-1]
        unsettled = passed_to_scalars(fit, imputed, scalars)
        unsettled += np.diag(unseen_bias(fit, bias_bounds, scalars))
        covariance = fit.covariance(cov_type, contrasts)
        covariates = fit.support[is_shown]
        return cls(
            fit, cov_type, covariates, scalars, coef, covariance, contrasts, unsettled
        )

    def of_function(self, function: int) -> tuple[Floats, Covariance]:
        """Return the coefficients of one function's columns, and their covariance."""
        block = self.fit.solution.design.functions[function]
        return self.coef[block], self.covariance.of(block)

    def of_scalars(self) -> tuple[Floats, Covariance]:
        """Return the scalars' coefficients and their covariance."""
        added = np.diag(self.unsettled.diagonal().clip(0))
        covariance = self._with(self.covariance.of(self.scalars), added)
        return self.coef[self.scalars], covariance

    def covariance_of(self, contrasts: Floats) -> Covariance:
        """Return the covariance of contrasts of the scalars, estimated for them."""
        of_solution = contrasts @ self.contrasts[self.scalars]
        covariance = self.fit.covariance(self.cov_type, of_solution)
        return self._with(covariance, contrasts @ self.unsettled @ contrasts.T)

    def _with(self, covariance: Covariance, added: Floats) -> Covariance:
        df = self.fit.solution.residual_df
        return covariance + Covariance.plain(added, df) if added.any() else covariance


def wald_of_levels(
    levels: Sequence[Floats],
    matrix: Floats,
    distance: Floats,
    covariance_of: Callable[[Floats], Covariance],
) -> tuple[float, float, float, int]:
    """Return `wald_statistic` for categories, and how many restrictions count.

    ``levels`` turn each run of restrictions into contrasts of which no level is the
    reference. Those get a covariance of their own.
    """
    contrasts = block_diag(*levels)
    independent = block_diag(*(orth(block, 1e-6).T for block in levels))
    covariance = covariance_of(contrasts @ matrix)
    distance = independent @ contrasts @ distance
    return *wald_statistic(independent, distance, covariance), len(independent)


def category_tests(
    levels: Sequence[Floats],
    contrasts: Sequence[Floats],
    coef: Floats,
    covariance_of: Callable[[Floats], Covariance],
) -> list[FTest]:
    """Return each category's `wald_of_levels`, from one covariance for all.

    ``contrasts`` give its levels' effects from the scalars' ``coef``.
    """
    covariance = covariance_of(np.vstack(contrasts))
    blocks, tests = consecutive(map(len, contrasts)), []
    for own, rows, block in zip(levels, contrasts, blocks, strict=True):
        matrix = orth(own, 1e-6).T
        distance = matrix @ rows @ coef
        tests.append(FTest(*wald_statistic(matrix, distance, covariance.of(block))))
    return tests


def share_explained(fit: Fit) -> float:
    """Return R², or for a reweighted family the share of the deviance explained."""
    design, family = fit.design, fit.family
    if family.is_linear:
        weights, target = design.sample_weight, design.target + fit.trimmed
        mean = np.average(target, weights=weights) * len(design.intercept)
        total = float(np.average((target - mean) ** 2, weights=weights))
        left = residual_rms(fit) ** 2
    else:
        left = family.deviance(design, fit.predictor)
        total = family.deviance(design, family.flat(design))
    return float(1 - left / total) if total > 0 else 1.0


def residual_rms(fit: Fit) -> float:
    """Return the root of the residuals' weighted mean square."""
    return float(np.average(fit.residuals**2, weights=fit.design.sample_weight) ** 0.5)
