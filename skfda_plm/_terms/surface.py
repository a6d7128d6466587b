"""A curve whose readings act through a smooth function, ∫ F(X(t), t) dt."""

from dataclasses import replace
from typing import Any

import numpy as np
from skfda.representation import FData

from .._core.fit import FunctionFit
from .._core.tuning.surface_priors import (
    surface_priors,
    time_splines,
    value_bends,
    value_roots,
)
from .._core.typing import Floats, Matrix
from .._curves.blocks import row_blocks
from .._curves.fpca import AlignedFPCA
from .._inputs.curves import coefficients, on_grid, read_function, with_coefficients
from .._inputs.new_curves import values_like
from .._inputs.parameters import check_number
from .base import Sample, Term
from .changes import readings_in
from .exposure import Exposure, GridValues
from .function_space import holds_lags


class SurfaceTerm(Term):
    """F(x, t) = γ(t) x + Σ θ_kj φ_k(t) b_j(x), for splines φ in time and bends b.

    The first columns are those of the ``linear`` term, which the others extend. The
    bends are uncorrelated with x over the training readings, so γ is F's average slope.
    """

    is_curve = True
    is_straight = False
    exposure: Exposure

    def __init__(self, linear: Term, fpca: AlignedFPCA, exposure: Exposure) -> None:
        self.name, self.setting = linear.name, ("smooth", linear.name)
        self.linear, self.fpca, self.exposure = linear, fpca, exposure
        self.is_incomplete, self.quantiles = linear.is_incomplete, exposure.quantiles
        _check_readings(self.name, fpca, self.quantiles)
        self.bends, spreads = value_bends(self.quantiles)
        self.splines, steps = time_splines(
            exposure.grid, len(exposure.order), holds_lags(exposure.like)
        )
        # Of unit norm, like γ's basis, so that all columns are of one size.
        self.splines /= np.mean(exposure.widths @ self.splines**2) ** 0.5
        to_slope = linear.integrate(self.splines.T).T
        in_value = value_roots(self.bends, spreads)
        search, extra = linear.search, len(steps) * len(spreads)
        assert search.priors is not None
        assert search.components is not None
        self.search = replace(
            search,
            priors=surface_priors(search.priors, to_slope, in_value, steps),
            components=np.pad(search.components, ((0, extra), (0, 0))),
            # Net of the covariates, a straight column would differ by them alone from a
            # bend that is straight over that time's readings, and seem to give them.
            imputed={},
        )
        padded = np.pad(coefficients(linear.basis), ((0, extra), (0, 0)))
        self.basis = with_coefficients(linear.basis, padded)
        self.n_linear = len(linear.basis)

    def grown(self, sample: Sample, residuals: Floats) -> Term:
        """Return the surface on a linear term that has grown, if that needs to."""
        linear = self.linear.grown(sample, residuals)
        return (
            self
            if linear is self.linear
            else SurfaceTerm(linear, self.fpca, self.exposure)
        )

    def integrate(self, values: Floats) -> Floats:
        """Return the columns of curves with these values on the grid."""
        columns = np.empty((len(values), len(self.basis)))
        weighted = self.splines.T * self.exposure.widths
        columns[:, : self.n_linear] = self.linear.integrate(values)
        for rows in row_blocks(len(values), values.shape[1] * self.bends.c.shape[2]):
            products = weighted @ self.bends(values[rows])
            columns[rows, self.n_linear :] = products.reshape(len(products), -1)
        return columns

    def of_curves(self, values: Matrix, combination: Floats | None = None) -> Floats:
        """Return the columns of curves' values or coefficients, a block at a time."""
        readings = GridValues(values, self.exposure.functions)
        width = len(self.basis) if combination is None else combination.shape[1]
        columns = np.empty((readings.shape[0], width))
        for rows in row_blocks(*readings.shape):
            block = self.integrate(readings[rows])
            columns[rows] = block if combination is None else block @ combination
        return columns

    def columns(self, sample: Sample, combination: Floats) -> Floats:
        """Return the rows' columns, with missing readings at their expected values."""
        curves, label = sample.rows.curves[self.name], f"Curve {self.name!r}"
        if not self.fpca._takes_readings(curves, label):
            values = values_like(curves, self.fpca.mean_, label)
            if np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
                return self.of_curves(values, combination)
        index = sample.rows.columns.index
        expected = self.fpca._expected(curves, label, index, sample.scalars)
        return self.of_curves(expected, combination)

    def straight_part(self, combination: Floats) -> Floats:
        """Return the sorted training rows' combined columns, without their bends."""
        slopes = combination[: self.n_linear]
        return self.exposure.by_row(lambda x: self.linear.integrate(x) @ slopes)

    def surface(self, levels: Floats, coef: Floats) -> Floats:
        """Return F at these values and each point of the grid."""
        straight = self.linear.surface(levels, coef[: self.n_linear])
        return np.asarray(straight + self.bends(levels) @ self._in_time(coef).T)

    def change(self, change: Any, window: Any, start: Any) -> Floats:
        """Return how the columns move when the curve does, from ``start``."""
        if start is None:
            raise ValueError(
                f"The effect of {self.name!r} depends on where the change begins. Give "
                f"start, a number or curves, or see exposure_response({self.name!r})."
            )
        before, added = self._on_grid(start, "start"), self._on_grid(change, "change")
        if len({len(before), len(added)} - {1}) > 1:
            raise ValueError(
                f"start has {len(before)} curves and change has {len(added)}. Give as "
                "many of each, or one of either."
            )
        after = before + added * readings_in(self.exposure.like, window)
        return self.integrate(after) - self.integrate(before)

    def fitted(self, fit: FunctionFit) -> Any:
        """Return what users see of the linear term, with the surface's edf."""
        return self.linear.fitted(replace(fit, coef=fit.coef[: self.n_linear]))

    def describe(self, count: int) -> dict[str, str]:
        """Return the curves' gaps."""
        return self.linear.describe(count)

    def unknown_variance(self, sample: Sample, coef: Floats) -> Floats:
        """Return what missing readings leave open, at the surface's typical slope."""
        return self.linear.unknown_variance(sample, self._typical_slope(coef))

    def calibration_errors(self, sample: Sample, coef: Floats) -> Floats:
        """Return those of the average slope."""
        return self.linear.calibration_errors(sample, coef[: self.n_linear])

    def _in_time(self, coef: Floats) -> Floats:
        """Return (p, j) each bend's coefficient at each point."""
        return self.splines @ coef[self.n_linear :].reshape(self.splines.shape[1], -1)

    def _typical_slope(self, coef: Floats) -> Floats:
        """Return F's root mean squared slope at each time, in γ's basis."""
        basis = coefficients(on_grid(self.linear.basis))
        slopes = np.pad(
            self.bends(self.quantiles, 1), ((0, 0), (1, 0)), constant_values=1
        )
        in_time = np.column_stack([coef[: self.n_linear] @ basis, self._in_time(coef)])
        squares = np.sum(in_time @ (slopes.T @ slopes / len(slopes)) * in_time, axis=1)
        return np.asarray(basis @ (np.sqrt(squares.clip(0)) * self.exposure.widths))

    def _on_grid(self, curves: Any, name: str) -> Floats:
        """Return a number or curves as values (c, p)."""
        if not isinstance(curves, FData):
            check_number(name, curves)
            return np.full((1, len(self.splines)), float(curves))
        values = values_like(
            on_grid(read_function(curves, name)), self.exposure.like, name
        )
        if not np.isfinite(values).all():
            raise ValueError(
                f"{name} must be finite at each point of the curves' grid."
            )
        return np.asarray(values, np.float64)


def _check_readings(name: str, fpca: AlignedFPCA, quantiles: Floats) -> None:
    if fpca._is_sparse:
        raise ValueError(
            f"Curve {name!r} is too sparse for a smooth effect: {fpca._n_readings:.1f} "
            "readings a curve do not show the values that it took in between. Take it "
            "out of smooth. To let its effect bend, put a summary such as each curve's "
            "mean reading in its place, and name that covariate in smooth."
        )
    if len(np.unique(quantiles)) < 3:
        raise ValueError(
            f"A smooth function needs at least 3 distinct values, and the readings of "
            f"{name!r} have hardly more than 2. Take it out of smooth."
        )
