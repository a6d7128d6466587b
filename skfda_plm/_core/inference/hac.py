"""The textbook sandwiches, for comparison with other software."""

from itertools import combinations

import numpy as np

from ..errors.effects import indicators
from ..linalg import inverse_root
from ..sampling import Sampling
from ..typing import Floats, Ints
from .covariance import Covariance


def hac_covariance(
    influence: Floats,
    residuals: Floats,
    sampling: Sampling,
    contrasts: Floats,
    df: float,
) -> Covariance:
    """Return the textbook sandwich for the sampling, with no small-sample factor.

    That is Newey and West's for one series, Driscoll and Kraay's where rows share
    dates, Arellano's for undated groups, Cameron, Gelbach and Miller's for crossed ones
    and White's for unordered rows. ``df`` is the residuals' degrees of freedom.
    """
    scores = influence @ contrasts.T * residuals[:, None]
    # The scores of a fit corrected for measurement error do not sum to zero.
    scores -= scores.mean(axis=0)
    groups, periods = sampling.groups, sampling.periods
    if sampling.crossed:
        matrix = _multiway(scores, sampling.crossed)
        count = min(labels.max() + 1 for labels in sampling.crossed)
    elif periods is not None and (sampling.shared_time or groups is None):
        count = len(np.unique(periods))
        lags = int(4 * (count / 100) ** (2 / 9))  # Newey and West's (1994) custom.
        matrix = newey_west(scores, periods, lags)
    else:
        sums = scores if groups is None else _sums(scores, groups)
        matrix, count = sums.T @ sums, len(sums)
    return Covariance.plain(matrix, min(df, max(count - 1, 1)))


def newey_west(scores: Floats, periods: Ints, lags: int) -> Floats:
    """Return the Bartlett-weighted sum of the autocovariances of each date's scores.

    That is the mean outer product of their sums over all windows of lags + 1 periods.
    """
    dates, labels = np.unique(periods, return_inverse=True)
    totals = _sums(scores, labels + 1).cumsum(axis=0)
    # Windows change only where a date enters or leaves, so gaps cost nothing.
    ends = np.union1d(dates, dates + lags + 1)
    last, first = (dates.searchsorted(ends[:-1] - j, "right") for j in (0, lags + 1))
    sums = (totals[last] - totals[first]) * np.sqrt(np.diff(ends))[:, None]
    return np.asarray(sums.T @ sums / (lags + 1))


def _multiway(scores: Floats, factors: tuple[Ints, ...]) -> Floats:
    """Count once each pair of rows that share a label, by inclusion and exclusion."""
    matrix = np.zeros((scores.shape[1], scores.shape[1]))
    for size in range(1, len(factors) + 1):
        for some in combinations(factors, size):
            cells = np.unique(np.column_stack(some), axis=0, return_inverse=True)[1]
            sums = _sums(scores, cells.ravel())
            matrix -= (-1) ** size * sums.T @ sums
    # The authors set negative eigenvalues to zero. These do not depend on the units.
    whitener = inverse_root(scores.T @ scores)
    values, axes = np.linalg.eigh(whitener.T @ matrix @ whitener)
    negative = scores.T @ scores @ whitener @ axes * np.sqrt(-values.clip(max=0))
    return np.asarray(matrix + negative @ negative.T)


def _sums(scores: Floats, labels: Ints) -> Floats:
    return np.asarray(indicators(labels, np.ones(len(labels))) @ scores)
