"""What the data say about any linear contrast of a function, or of the scalars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..fit import Fit
from ..linalg import quadratic_forms
from ..tuning.choice import Choice
from ..typing import Floats, Ints
from .bands import limits, simultaneous_quantile, t_quantile, t_table
from .covariance import Covariance

# Most that doubt about smoothness multiplies the variance of a sum by. Without a limit,
# curves that vary in only a few ways would say nothing about any effect. Tuned:
# `numbers`.
MAX_WIDENING = 3


@dataclass(frozen=True, eq=False)
class Posterior:
    """A function's m coefficients, and the expected squared error of their contrasts.

    That error has two parts. The fit's r columns bring their sampling error and the
    bias of their shrinkage (Wahba, 1983; Nychka, 1988). The remainder is what the
    priors disagree on, and what the data cannot see.

    Attributes
    ----------
    fitted : (r,) the coefficients of the columns that the fit holds.
    covariance : their mean squared error.
    choice : how those columns combine the m; None where they are the m themselves.
    """

    fitted: Floats
    covariance: Covariance
    choice: Choice | None = None

    @cached_property
    def coef(self) -> Floats:
        """The posterior mean (m,)."""
        return self._combination @ self.fitted

    @cached_property
    def matrix(self) -> Floats:
        """Its expected squared error (m, m)."""
        matrix = self._combination @ self.covariance.matrix @ self._combination.T
        remainder = self.choice.remainder if self.choice else None
        return matrix if remainder is None else matrix + remainder

    def variances(self, contrasts: Floats, *, sums: bool = False) -> Floats:
        """Return the expected squared error of each row of ``contrasts`` (c, m).

        A window's edge is a jump, so ``sums`` over one must not rely on smoothness.
        """
        variances = quadratic_forms(contrasts, self.matrix).clip(0)
        if not sums or self._if_rough is None:
            return variances
        if_rough = quadratic_forms(contrasts, self._if_rough)
        return np.asarray(if_rough.clip(variances, MAX_WIDENING * variances))

    def df(self, contrasts: Floats) -> float:
        """Return the fitted columns' degrees of freedom, by their part in contrasts."""
        loadings = np.sum((contrasts @ self._combination) ** 2, axis=0)
        parts = loadings * np.abs(self.covariance.working.diagonal())
        return self.covariance.mean_df(parts + 1e-300)

    def table(
        self, contrasts: Floats, confidence_level: float, *, sums: bool = True
    ) -> Floats:
        """Return the `t_table` of some contrasts."""
        df = np.array([self.df(row[None]) for row in contrasts])
        variances = self.variances(contrasts, sums=sums)
        coef, stretch = contrasts @ self.coef, self.covariance.stretch
        return t_table(coef, variances, df, confidence_level, stretch)

    def band(
        self,
        contrasts: Floats,
        confidence_level: float,
        *,
        simultaneous: bool = False,
        sums: bool = False,
    ) -> Floats:
        """Return (3, c) the estimate and both edges, for contrasts along a path.

        A simultaneous band must hold at any peak, so it is widened as sums are.
        """
        half = np.sqrt(self.variances(contrasts, sums=sums or simultaneous))
        df = self.df(contrasts)
        if simultaneous and half.any():
            half *= simultaneous_quantile(contrasts, self.matrix, confidence_level, df)
        else:
            half *= t_quantile(confidence_level, df)
        centre = contrasts @ self.coef
        return np.array([centre, *limits(centre, half, self.covariance.stretch)])

    @cached_property
    def _combination(self) -> Floats:
        return self.choice.combination if self.choice else np.eye(len(self.fitted))

    @cached_property
    def _if_rough(self) -> Floats | None:
        error = self.choice.error_if_rough if self.choice else None
        return error(self.coef) if error else None


def passed_to_scalars(
    fit: Fit, imputed: Sequence[Mapping[str, Floats]], scalars: Ints
) -> Floats:
    """Return the covariance that scalars get from the functions' remainders.

    It passes to the intercept through the columns' means, and to a covariate that
    stands in for unobserved parts of a curve through each function's `Search.imputed`.
    """
    design, total = fit.solution.design, np.zeros((len(scalars), len(scalars)))
    for slopes_by_name, part in zip(imputed, fit.functions, strict=True):
        if part.choice.remainder is None:
            continue
        slopes = np.zeros((len(scalars), len(part.centres)))
        for row, at in enumerate(scalars):
            own = slopes_by_name.get(design.names[at], 0)
            slopes[row] = part.centres if at in design.intercept else own
        total += slopes @ part.choice.remainder @ slopes.T
    return total


def unseen_bias(
    fit: Fit, bounds: Sequence[Mapping[str, float]], scalars: Ints
) -> Floats:
    """Return the scalars' squared bias, from each term's ``squared_bias_bounds``."""
    if not any(bounds):
        return np.zeros(len(scalars))
    design = fit.solution.design
    squares = np.array(
        [sum(b.get(design.names[j], 0) for b in bounds) for j in scalars]
    )
    squares[design.intercept] = squares @ design.centres[scalars] ** 2
    # The residual variance, on the scale of the linear predictor.
    scales = fit.family.row_scales(fit.design, fit.predictor)
    residuals = design.residuals(fit.solution.coef)
    variance = residuals @ residuals / fit.solution.residual_df / np.mean(scales**2)
    return np.asarray(variance * squares)
