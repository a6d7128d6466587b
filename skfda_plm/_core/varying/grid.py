"""Functions of the index, which are straight between the points of a grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ..cached import Cached
from ..design import Design
from ..typing import Floats

# Enough for an intercept with steep parts.
N_POINTS, MAX_SPLINES = 301, 100
# An index with at most this many distinct values is its own grid.
FEW_VALUES = 40


@dataclass(frozen=True, eq=False)
class IndexGrid(Cached):
    """The index at the rows, and G points that span it.

    Attributes
    ----------
    index, weights : (n,) of the sorted rows; the weights have mean 1.
    n_values : how many distinct values the index has.
    is_time : whether it rises or falls with the rows' dates.
    points : (G,) increasing.
    scale : (G,) the points on the scale, from 0 to 1, on which functions are smooth.
    """

    index: Floats
    weights: Floats
    n_values: int
    is_time: bool
    points: Floats
    scale: Floats

    @classmethod
    def of(cls, index: Floats, design: Design) -> Self:
        """Space the points half by rank, and half evenly, to serve a long tail.

        They depend on the distinct values alone, so a weight acts as a repeated row.
        """
        points = np.unique(index)
        n_values, quartiles = len(points), np.quantile(points, [0.25, 0.75])
        # Without a limit on gaps, an outlier would squeeze the other rows together.
        ends = np.minimum(np.diff(points), np.ptp(quartiles)).cumsum()
        scale = np.append(0, ends / ends[-1])
        if n_values > FEW_VALUES:
            places = (np.linspace(0, 1, n_values) + scale) / 2
            wanted = np.linspace(0, 1, N_POINTS)
            points, scale = (np.interp(wanted, places, v) for v in (points, scale))
        periods, weights, is_time = design.sampling.periods, design.sample_weight, False
        if periods is not None and design.sampling.shared_time:
            steps = np.diff(index[np.argsort(periods, kind="stable")])
            is_time = steps.min() * steps.max() >= 0
        weights = np.ones(len(index)) if weights is None else weights
        return cls(index, weights, n_values, is_time, points, scale)

    @property
    def most_terms(self) -> int:
        """The intercept's most splines; more than a trend's would hide dependence."""
        most = self.n_values**0.5 if self.is_time else MAX_SPLINES
        return int(np.clip(most, 6, MAX_SPLINES))

    @cached_property
    def tents(self) -> sparse.csr_array:
        """The `interpolation` at the rows."""
        return interpolation(self.points, self.index)

    @cached_property
    def shares(self) -> Floats:
        """Each point's share of the rows."""
        return np.asarray(self.weights @ self.tents / len(self.index))

    @cached_property
    def overlaps(self) -> sparse.csr_array:
        """The matrix M (G, G) such that f'Mg is the mean of fg over the rows."""
        shares = sparse.diags_array(self.weights / len(self.index))
        return self.tents.T @ shares @ self.tents

    def splines(self, values: Floats, levels: Floats) -> Floats:
        """Return cubic splines of ``values`` (G,), with a mean square of 1 on the grid.

        The first is constant, and the others have mean zero over the rows. Each after
        the cubic adds a knot, at the next of these quantiles of the values, so any
        leading part is a spline basis too.
        """
        bends = np.maximum(values[:, None] - np.quantile(values, levels), 0)
        powers = np.hstack([np.vander(values, 4, increasing=True), bends**3])
        basis = np.linalg.qr(powers[:, : self.n_values])[0] * np.sqrt(len(values))
        basis -= self.shares @ basis
        basis[:, 0] = 1
        return np.asarray(basis)

    def moments(self, columns: Floats) -> tuple[Floats, Floats]:
        """Return the weighted sums of t_j² aa' (G, k, k), and of t_j t_(j+1) aa'.

        Here a is a row of ``columns``, and t its `tents`. The sums give the Gram matrix
        of the columns times any functions, at a cost that no longer depends on n.
        """
        k, cells = columns.shape[1], self.tents.indices[::2]
        parts = self.tents.data.reshape(-1, 2) * np.sqrt(self.weights)[:, None]
        order = np.argsort(cells.astype(np.int16), kind="stable")
        both = np.einsum("ij,ik->ijk", parts[order], columns[order]).reshape(-1, 2 * k)
        own = np.zeros((len(self.points), k, k))
        shared = np.zeros_like(own[1:])
        for j, rows in enumerate(np.split(both, np.bincount(cells).cumsum()[:-1])):
            products = rows.T @ rows
            own[j] += products[:k, :k]
            own[j + 1], shared[j] = products[k:, k:], products[:k, k:]
        return own, shared


def interpolation(points: Floats, index: Floats) -> sparse.csr_array:
    """Return the matrix (n, G) that interpolates, and holds the ends' values beyond."""
    places = np.interp(index, points, np.arange(len(points)))
    left = np.minimum(places.astype(np.int32), len(points) - 2)
    entries = np.column_stack([left + 1 - places, places - left]).ravel()
    columns = np.column_stack([left, left + 1]).ravel()
    starts = np.arange(0, len(entries) + 1, 2)
    return sparse.csr_array((entries, columns, starts), (len(index), len(points)))
