"""Curves with missing points or times of their own, and their expected values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from skfda import FDataGrid, FDataIrregular

from .._core.linalg import joined_ranges
from .._core.runtime import single_thread
from .._core.typing import Floats, Ints, Matrix
from .._inputs.columns import point_counts
from .._inputs.curves import check_readings, coefficients
from .blocks import row_blocks
from .curve_model import CurveModel
from .mixed_model import fit_curve_model
from .readings import Readings, common_grid
from .unseen import squared_bias_bounds

# The model is estimated from about so many readings, in so many curves.
SAMPLE_READINGS = 2**18
SAMPLE_CURVES = 400, 20_000


@dataclass(frozen=True, eq=False)
class Incomplete:
    """Curves that are not known at every point of a grid.

    Attributes
    ----------
    source : their values with NaN, or their readings.
    counts, sums : (n,) of each curve's readings.
    n_missing : (n,) how many points of the grid each curve lacks.
    """

    source: Floats | Readings
    grid: Floats
    counts: Ints
    sums: Floats
    n_missing: Ints

    @classmethod
    def of_values(
        cls, values: Floats, grid: Floats, name: str, index: pd.Index | None
    ) -> Self:
        """Take values with NaN, uncopied; ``name`` and ``index`` label errors."""
        counts, sums = np.zeros(len(values), np.int64), np.zeros(len(values))
        with np.errstate(invalid="ignore", over="ignore"):
            for rows in row_blocks(*values.shape):
                seen = ~np.isnan(values[rows])
                counts[rows] = np.count_nonzero(seen, axis=1)
                sums[rows] = np.where(seen, values[rows], 0).sum(axis=1, dtype=float)
        check_readings(counts == 0, ~np.isfinite(sums), name, index)
        return cls(values, grid, counts, sums, len(grid) - counts)

    @classmethod
    def of_curves(
        cls,
        curves: FDataGrid | FDataIrregular,
        grid: Floats,
        name: str,
        index: pd.Index | None,
    ) -> Self:
        """Take curves whose times need not be those of the grid."""
        if isinstance(curves, FDataIrregular):
            counts, times = point_counts(curves), curves.points[:, 0]
            values = curves.values[:, 0]
        else:
            seen = ~np.isnan(coefficients(curves))
            counts, values = seen.sum(axis=1), coefficients(curves)[seen]
            times = np.broadcast_to(curves.grid_points[0], seen.shape)[seen]
        n = len(counts)
        sums = np.bincount(np.repeat(np.arange(n), counts), values, n).astype(float)
        check_readings(counts == 0, ~np.isfinite(sums), name, index)
        readings = Readings.at_times(counts, times, values, grid)
        on_grid = readings.positions % 1 == 0
        hits = np.add.reduceat(on_grid, readings.starts[:-1], dtype=np.int64)
        return cls(readings, grid, readings.counts, sums, len(grid) - hits)

    def readings(self, rows: Ints) -> Readings:
        """Return the readings of these curves."""
        if isinstance(self.source, Readings):
            return self.source.take(rows)
        parts = row_blocks(len(rows), len(self.grid))
        return Readings.joined([Readings.of_block(self.source[rows[p]]) for p in parts])

    def sample(self, rows: Ints, size: int) -> Ints:
        """Return at most so many of the rows, evenly by level whatever their order."""
        if len(rows) <= size:
            return rows
        at = (np.arange(size) + 0.5) * len(rows) / size
        return np.asarray(rows[np.argsort(self.sums[rows])[at.astype(int)]])

    def fit_model(
        self, weights: Floats, covariates: Floats
    ) -> tuple[CurveModel, Floats]:
        """Return the curves' model and its `squared_bias_bounds`.

        Very many curves are sampled.
        """
        size = int(np.clip(SAMPLE_READINGS / self.counts.mean(), *SAMPLE_CURVES))
        rows = self.sample(np.flatnonzero(weights), size)
        readings, weights = self.readings(rows), weights[rows] / weights[rows].mean()
        with single_thread():
            model = fit_curve_model(readings, self.grid, weights, covariates[rows])
            return model, squared_bias_bounds(model, readings, covariates[rows])


@dataclass(frozen=True, eq=False)
class Expected:
    """The matrix of the curves' expected values, made as its rows are asked for."""

    curves: Incomplete
    model: CurveModel
    covariates: Floats

    @property
    def shape(self) -> tuple[int, int]:
        """The number of curves and of points."""
        return len(self.covariates), len(self.curves.grid)

    def __getitem__(self, rows: slice | Ints) -> Floats:
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(self.shape[0]))
        source = self.curves.source
        if isinstance(source, Readings) or self.model.is_sparse:
            return self.apply(self.model.expected, rows)
        block = source[rows].astype(np.float64, copy=False)
        if (gappy := self.curves.n_missing[rows] > 0).any():
            block[gappy] = self.apply(self.model.expected, rows[gappy])
        return block

    def slopes(self) -> Floats:
        """Return (d, p) how expected curves move with the covariates, on average."""
        regression, n = self.model.regression, self.shape[0]
        if regression is None or not regression.axes.size:
            return np.zeros((0, self.shape[1]))
        rows = self.curves.sample(np.arange(n), SAMPLE_CURVES[0])
        readings = self.curves.readings(rows)
        # Expectations are linear, so readings of zero leave what the covariates add.
        zeros = replace(readings, values=0 * readings.values)
        model = replace(self.model, mean=0 * self.model.mean)
        with single_thread():
            added = model.expected(zeros, self.covariates[rows])
            columns = regression.columns(self.covariates[rows])
            return np.asarray(regression.axes @ np.linalg.lstsq(columns, added)[0])

    def stored(self) -> Matrix:
        """Return the same matrix, for reading several times."""
        source = self.curves.source
        if self.model.is_sparse:  # These are read once.
            return self
        return self[:] if isinstance(source, Readings) else _Filled(source, self)

    def apply(self, method: Callable[..., Floats], rows: Ints, *args: Any) -> Floats:
        """Return a method of the model for these curves, a block at a time."""
        width = self.shape[1] + self.model.loadings.shape[1] ** 2
        parts = (rows[part] for part in row_blocks(len(rows), width))
        inputs = ((self.curves.readings(part), self.covariates[part]) for part in parts)
        with single_thread():
            return np.concatenate([method(*each, *args) for each in inputs])


class _Filled:
    """A matrix that holds the missing points' values alone, and copies no curve."""

    def __init__(self, values: Floats, expected: Expected) -> None:
        self.values, self.shape = values, values.shape
        self._counts = expected.curves.n_missing
        self._starts = np.append(0, self._counts.cumsum())
        self._fills = np.empty(self._starts[-1])
        for rows in row_blocks(*self.shape):
            at = slice(self._starts[rows.start], self._starts[rows.stop])
            self._fills[at] = expected[rows][np.isnan(values[rows])]

    def __getitem__(self, rows: slice | Ints) -> Floats:
        block = np.array(self.values[rows], np.float64, order="C")
        at = joined_ranges(self._starts[:-1][rows], self._counts[rows])
        block[np.isnan(block)] = self._fills[at]
        return block


def grid_for(curves: FDataIrregular, name: str) -> FDataGrid:
    """Return a curve of zeros on the grid that will hold these curves."""
    start, end = curves.domain_range[0]
    if not start < end:
        raise ValueError(
            f"{name} is read at the one time {start:g}, so it is no curve. Pass its "
            "values as an ordinary covariate."
        )
    grid = common_grid(curves.points[:, 0], len(curves), (start, end))
    return FDataGrid(
        np.zeros((1, len(grid))),
        grid,
        domain_range=(start, end),
        dataset_name=curves.dataset_name,
        argument_names=curves.argument_names,
        coordinate_names=curves.coordinate_names,
    )
