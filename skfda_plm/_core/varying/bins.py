"""Rows grouped by their index, so that smoothing costs the same for any n."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class IndexBins:
    """A partition of the rows into stretches of the index. Ties are never split.

    The index is mapped to [0, 1].

    Attributes
    ----------
    order : ndarray of shape (n,)
        The rows by increasing index.
    counts, centres : ndarray of shape (n_bins,)
        Size and mean index of each bin.
    labels, offsets : ndarray of shape (n,)
        Each row's bin, and its index minus that bin's centre.
    grid : ndarray of shape (n_points,)
        The centres and both ends of the index's range.
    ends : (float, float)
        That range in the user's units.
    """

    order: Ints
    counts: Ints
    centres: Floats
    labels: Ints
    offsets: Floats
    grid: Floats
    ends: tuple[float, float]

    @property
    def span(self) -> float:
        """Length of the index's range in the user's units."""
        return self.ends[1] - self.ends[0]

    @property
    def user_grid(self) -> Floats:
        """The grid in the user's units."""
        return np.append(self.ends[0] + self.span * self.grid[:-1], self.ends[1])

    @property
    def nearest(self) -> Ints:
        """The bin of each point of the grid."""
        return np.searchsorted(self.centres[:-1], self.grid)

    @property
    def centre_points(self) -> Ints:
        """The position of each bin's centre in the grid."""
        return np.searchsorted(self.grid, self.centres)

    @property
    def grid_offsets(self) -> Floats:
        """Each point of the grid less its bin's centre; zero but at the ends."""
        return self.grid - self.centres[self.nearest]

    @property
    def shares(self) -> Floats:
        """Each bin's share of the rows."""
        shares: Floats = self.counts / len(self.order)
        return shares

    @property
    def distances(self) -> Floats:
        """Matrix whose entry (j, b) is centre b minus centre j."""
        return self.centres - self.centres[:, None]

    def slopes(self, values: Floats) -> Floats:
        """Return the slopes of curves, one per column, given at the centres."""
        return np.asarray(np.gradient(values, self.centres, axis=0))

    def rows(self) -> Iterator[Ints]:
        """Yield the rows of each bin."""
        yield from np.split(self.order, np.cumsum(self.counts)[:-1])

    def moments(self, columns: Floats) -> Floats:
        """Return Σ offset^r w w' over each bin's rows w, for r = 0, 1, 2.

        The shape is (3, n_bins, d, d). With the offsets kept, binning rounds the
        kernel weights only, and a local line is still fitted exactly.
        """
        d = columns.shape[1]
        moments = np.empty((3, len(self.counts), d, d))
        for b, rows in enumerate(self.rows()):
            level = columns[rows]
            slope = level * self.offsets[rows, None]
            moments[:, b] = level.T @ level, level.T @ slope, slope.T @ slope
        return moments


def bin_index(index: Floats) -> IndexBins:
    """Cut the index into 40 to 200 bins, or one per value if there are fewer."""
    n, ends = len(index), (float(index.min()), float(index.max()))
    index = (index - ends[0]) / (ends[1] - ends[0])
    order = np.argsort(index)
    ordered = index[order]
    n_bins = int(np.clip(10 * n**0.25, 40, 200))

    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    if len(starts) > n_bins:
        # Quantiles alone would leave one very wide bin in a long tail.
        position = 0.7 * starts / n + 0.3 * ordered[starts]
        # The nudge keeps an evenly spaced index off the edges, where rounding
        # would make the bins depend on its units.
        cell = np.minimum(np.floor(position * n_bins + 1e-6), n_bins - 1)
        starts = starts[np.flatnonzero(np.diff(cell, prepend=-1))]

    counts = np.diff(starts, append=n)
    labels = np.empty(n, dtype=np.int64)
    labels[order] = np.repeat(np.arange(len(starts)), counts)
    # Measured from the bin's first value, tied rows have offsets of exactly zero.
    first = ordered[starts]
    centres = first + np.bincount(labels, index - first[labels]) / counts
    grid = np.unique(np.r_[0.0, centres, 1.0])
    offsets = index - centres[labels]
    return IndexBins(order, counts, centres, labels, offsets, grid, ends)
