"""A curve's training readings, as far as results and the diagnosis need them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from skfda import FDataGrid
from skfda.representation import FData

from .._core.cached import Cached
from .._core.tuning.surface_priors import even_quantiles
from .._core.typing import Floats, Ints, Matrix
from .._curves.blocks import row_blocks
from .._curves.coarse import Reference
from .._curves.quadrature import reading_weights
from .._inputs.curves import coefficients, on_grid, with_coefficients

# A model copies so many readings of a curve, or else those at a few of its points.
MAX_COPIED, FEWEST_POINTS = 2**18, 8
# Where no result needs them all, so many points serve the test of linearity.
TESTED_POINTS = 24
N_LEVELS = 201


@dataclass(frozen=True, eq=False)
class GridValues:
    """Curves' values on a grid of p points, made as their rows are asked for.

    ``functions`` (b, p) are those of the curves' basis, if they have one.
    """

    source: Matrix
    functions: Floats | None

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of curves and of points."""
        last = self.source if self.functions is None else self.functions
        return self.source.shape[0], last.shape[1]

    def __getitem__(self, rows: slice | Ints) -> Floats:
        block = np.asarray(self.source[rows], np.float64)
        return block if self.functions is None else block @ self.functions


@dataclass(frozen=True, eq=False)
class Exposure(Cached):
    """The values that a curve took in training, missing ones as expected.

    Attributes
    ----------
    like : a curve on the grid, with its labels.
    widths : (p,) the stretch that each point stands for.
    functions : as in `GridValues`.
    sample : (n, q) the sorted rows' readings, at q evenly spread points.
    whole : all readings in the caller's order, if asked for and more than ``sample``.
    order, sample_weight : (n,) the sorted rows' positions there, and their weights.
    reference : what `novelty` compares new curves with.
    """

    like: FDataGrid
    widths: Floats
    functions: Floats | None
    sample: Floats
    whole: GridValues | None
    order: Ints
    sample_weight: Floats | float
    reference: Reference

    @classmethod
    def of(
        cls,
        values: Matrix,
        mean: FData,
        order: Ints,
        sample_weight: Floats | None,
        keeps_all: bool,
    ) -> Self:
        """Take the curves' values or coefficients, which are like those of ``mean``."""
        like, functions = on_grid(mean), None
        widths = reading_weights(like.grid_points[0].astype(np.float64))
        if like is not mean:
            widths[[0, -1]] /= 2  # An integral, by the trapezoid rule.
            units = with_coefficients(mean, np.eye(values.shape[1]))
            functions = coefficients(on_grid(units))
        whole, p = GridValues(values, functions), len(widths)
        count = min(max(MAX_COPIED // len(order), FEWEST_POINTS), p)
        count = count if keeps_all else min(count, TESTED_POINTS)
        points = np.arange(count) * (p - 1) // (count - 1)
        sample = np.empty((len(order), count))
        for rows in row_blocks(len(order), p):
            if functions is None and isinstance(values, np.ndarray) and count < p:
                sample[rows] = values[order[rows, None], points]
            else:
                sample[rows] = whole[order[rows]].take(points, axis=1)
        weights = 1.0 if sample_weight is None else sample_weight[order]
        kept = Reference.of(whole, order, sample)
        everything = whole if keeps_all and count < p else None
        return cls(like, widths, functions, sample, everything, order, weights, kept)

    @property
    def grid(self) -> Floats:
        """The p points."""
        return np.asarray(self.like.grid_points[0], np.float64)

    @cached_property
    def quantiles(self) -> Floats:
        """Evenly spaced quantiles of the readings, from least to greatest."""
        return even_quantiles(self.sample)

    def usual_range(self) -> Floats:
        """Return the 1st and 99th percentiles, beyond which readings are too few."""
        return np.percentile(self.quantiles, [1, 99])

    def support(self) -> Floats:
        """Return (2, p) the least and greatest reading at each point, or near it."""
        at = np.linspace(0, self.sample.shape[1] - 1, len(self.widths)).round()
        return np.array([self.sample.min(axis=0), self.sample.max(axis=0)])[
            :, at.astype(int)
        ]

    def levels(self) -> Floats:
        """Return values that span the readings, closer where those are dense."""
        spread = np.quantile(np.unique(self.quantiles), np.linspace(0, 1, N_LEVELS))
        return np.asarray(np.linspace(spread[0], spread[-1], N_LEVELS) + spread) / 2

    def by_row(self, function: Callable[[Floats], Floats]) -> Floats:
        """Return a function of the sorted rows' readings, made a block at a time."""
        blocks = row_blocks(len(self.order), len(self.widths))
        if self.whole is None:
            return np.vstack([function(self.sample[rows]) for rows in blocks])
        return np.vstack([function(self.whole[self.order[rows]]) for rows in blocks])
