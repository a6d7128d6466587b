"""The standardised data and the binned moments that every later step works on."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from ..typing import Bools, Floats, Ints
from .bins import IndexBins

# A fit must keep this share of the whole sample's reliability in every direction.
# Nearer to singular, the corrected loss rewards noise.
RELIABILITY_MARGIN = 0.3
MIN_RELIABILITY = 0.01


class Effect(IntEnum):
    """How a column acts on the response."""

    ZERO = 0
    CONSTANT = 1
    VARYING = 2


class UnusableColumnsError(ValueError):
    """A fault in the columns at these positions, for the caller to name."""

    def __init__(self, columns: Ints) -> None:
        super().__init__(columns)
        self.columns = columns


class AliasedColumnsError(UnusableColumnsError):
    """The index and earlier columns determine each of these columns."""


class ExcessiveNoiseError(UnusableColumnsError):
    """The stated errors leave no signal in a combination of these columns."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A regression on d columns of mean square one, with rows in time order.

    Attributes
    ----------
    data : ndarray of shape (n, d + 1)
        The columns, then the response.
    error : ndarray of shape (d + 1, d + 1)
        Covariance Σ of the measurement errors in ``data``.
    given : ndarray of shape (d,)
        ``VARYING`` for the intercept, ``CONSTANT`` for scores, and ``ZERO`` for the
        covariates, whose effects are to be found.
    moments, counts : ndarray of shape (3, n_bins, d + 1, d + 1) and (3, n_bins)
        Σ offset^r w w' and Σ offset^r in each bin.
    information : ndarray of shape (d, d)
        Corrected second moments of a typical row, net of trends in the index.
    reliability : float
        Least share of true variance in any combination of the columns.
    basis : ndarray of shape (n_bins, n_terms)
        Orthonormal functions of the index, from smooth to rough.
    """

    bins: IndexBins
    data: Floats
    error: Floats
    given: Ints
    moments: Floats
    counts: Floats
    information: Floats
    reliability: float
    basis: Floats

    @property
    def is_covariate(self) -> Bools:
        """Which columns have an effect that is to be found."""
        mask: Bools = self.given == Effect.ZERO
        return mask

    @property
    def margin(self) -> float:
        """Share of an observed Gram matrix that the corrected one must exceed."""
        return RELIABILITY_MARGIN * self.reliability if self.error.any() else 0.0

    @cached_property
    def detrended(self) -> Floats:
        """The columns less what the intercept absorbs of them."""
        trends = self.basis @ _trends(self.moments, self.basis, self.given)
        return self.data[:, :-1] - trends.take(self.bins.labels, axis=0)

    def swamped(self) -> Bools:
        """Flag (n_bins, d) where a column's error is clearly nearly all its variance.

        The index is judged in tenths, each allowed two standard errors of chance.
        """
        tenth = (10 * (np.cumsum(self.bins.shares) - self.bins.shares / 2)).astype(int)
        together = tenth[:, None] == tenth
        rows = (together @ self.counts[0])[:, None]
        moments = self.moments[0, :, :-1, :-1]
        variances = together @ np.diagonal(moments, axis1=1, axis2=2) / rows
        if self.given[0] == Effect.VARYING:
            variances -= (together @ moments[:, 0] / rows) ** 2
        most = variances * (1 - self.margin) * (1 + 2 * np.sqrt(2 / rows))
        errors = self.error.diagonal()[:-1]
        return np.asarray((errors > most) & (errors > 0) & (rows >= 100))

    def residuals(self, coef: Floats) -> Floats:
        """Return the residuals under coefficients (n_bins, d) at the bins' centres."""
        bins, columns = self.bins, self.data[:, :-1]
        slopes = bins.slopes(coef)
        level = np.einsum("ik,ik->i", columns, coef.take(bins.labels, axis=0))
        slope = np.einsum("ik,ik->i", columns, slopes.take(bins.labels, axis=0))
        residuals: Floats = self.data[:, -1] - level - bins.offsets * slope
        return residuals


def make_problem(bins: IndexBins, data: Floats, error: Floats, given: Ints) -> Problem:
    """Bin the moments, and refuse columns whose effect cannot be identified."""
    n, d = len(data), len(given)
    moments = bins.moments(data)
    counts: Floats = np.array(
        [np.bincount(bins.labels, bins.offsets**r) for r in range(3)], float
    )
    basis = index_basis(bins, d)

    trends = _trends(moments, basis, given)
    observed = moments[0, :, :d, :d].sum(axis=0) / n - trends.T @ trends
    aliased = _aliased(observed, _within_bins(moments, counts, given))
    if aliased.any():
        raise AliasedColumnsError(np.flatnonzero(aliased))

    information = observed - error[:d, :d]
    reliabilities, directions = eigh(information, observed)
    if reliabilities[0] < MIN_RELIABILITY:
        blame = directions[:, 0] ** 2 * np.diag(error)[:d]
        raise ExcessiveNoiseError(np.flatnonzero(blame >= 0.1 * blame.max()))
    return Problem(
        bins, data, error, given, moments, counts, information, reliabilities[0], basis
    )


def _trends(moments: Floats, basis: Floats, given: Ints) -> Floats:
    """Return each centred column's series in the index, which an intercept absorbs."""
    trends = np.zeros((basis.shape[1], len(given)))
    if given[0] == Effect.VARYING:
        sums = moments[0, :, 0, :-1]
        trends[1:] = basis[:, 1:].T @ sums / sums[:, 0].sum()
    return trends


def _within_bins(moments: Floats, counts: Floats, given: Ints) -> Floats | None:
    """Return the columns' covariance about a line in each bin, if rows allow it."""
    spare_rows = counts[0].sum() - np.count_nonzero(counts[::2])
    if given[0] != Effect.VARYING or spare_rows < len(given) + 10:
        return None
    within = moments[0, :, :-1, :-1].sum(axis=0)
    for sums, size in zip(moments[:2, :, 0, :-1], counts[::2], strict=True):
        within -= sums[size > 0].T @ (sums[size > 0] / size[size > 0, None])
    within /= spare_rows
    within[0, 0] = 1
    return np.asarray(within)


def _aliased(observed: Floats, within: Floats | None) -> Bools:
    """Flag the columns that earlier ones, or a smooth function of the index, give."""
    left = np.stack([observed, observed if within is None else within])
    aliased = np.zeros(len(observed), dtype=bool)
    for k in range(len(observed)):
        overall, local = pivots = left[:, k, k]
        aliased[k] = overall < 1e-9 or local < 1e-4 * overall
        if not aliased[k]:
            left = left - left[:, :, [k]] * left[:, [k]] / pivots[:, None, None]
    return aliased


def index_basis(bins: IndexBins, n_columns: int) -> Floats:
    """Return 1, r, r², cos 3πr, cos 4πr, ... of the rank r, orthonormalised.

    On ranks, every term rests on many rows however skewed the index is. The
    polynomials spare the cosines their slow convergence at the ends.
    """
    n = len(bins.order)
    n_terms = int(min(2.5 * n**0.2, 24, len(bins.counts), max((n - n_columns) // 4, 1)))
    rank = np.cumsum(bins.shares) - bins.shares / 2
    degree = np.arange(n_terms)
    terms = np.where(
        degree < 3, rank[:, None] ** degree, np.cos(np.pi * np.outer(rank, degree))
    )
    root = np.sqrt(bins.shares)[:, None]
    orthonormal, triangle = np.linalg.qr(root * terms)
    basis: Floats = orthonormal * np.copysign(1, np.diag(triangle)) / root
    return basis
