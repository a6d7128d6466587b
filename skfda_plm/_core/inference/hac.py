"""Newey and West's window, and the textbook sandwiches that use it."""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from ..errors.working import indicators
from ..linalg import cached_rows, inverse_root
from ..runtime import for_compiled
from ..sampling import Sampling
from ..typing import Floats, Ints
from .covariance import Covariance


def newey_west_lags(n: int) -> int:
    """Return the customary lag of Newey and West (1994), for n periods."""
    return int(4 * (n / 100) ** (2 / 9))


def newey_west(
    influence: Floats, residuals: Floats, periods: Ints, lags: int
) -> Floats:
    """Return the Bartlett-weighted sum of the scores' autocovariances.

    ``periods`` must not decrease. Rows that share one are summed.
    """
    # The scores of a fit corrected for measurement error do not sum to zero.
    mean = residuals @ influence / len(influence)
    parts = moving_sums(
        lambda rows: influence[rows] * residuals[rows, None] - mean,
        len(mean),
        periods,
        lags + 1,
    )
    return np.asarray(sum(sums.T @ sums for sums in parts) / (lags + 1))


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
    if sampling.crossed:
        scores = influence @ contrasts.T * residuals[:, None]
        matrix = _multiway(scores - scores.mean(axis=0), sampling.crossed)
        return Covariance.plain(matrix, min(df, *map(np.max, sampling.crossed)))
    labels, lags = sampling.groups, 0
    if sampling.periods is not None and (sampling.shared_time or labels is None):
        labels = sampling.periods
    if labels is None:
        labels = np.arange(len(influence))
    levels, codes = np.unique(labels, return_inverse=True)
    if labels is sampling.periods:
        lags = newey_west_lags(len(levels))
    if len(levels) < len(influence):
        influence = indicators(codes, residuals) @ influence
        residuals = np.ones(len(levels))
    matrix = contrasts @ newey_west(influence, residuals, levels, lags) @ contrasts.T
    return Covariance.plain(matrix, min(df, max(len(levels) - 1, 1)))


def moving_sums(
    values_at: Callable[[slice], Floats], n_columns: int, periods: Ints, width: int
) -> Iterator[Floats]:
    """Yield `windows.window_sums` in parts, of values that are made as needed."""
    from .windows import window_sums

    periods = for_compiled(periods, np.int64)
    edges = np.sort(np.append(periods, periods + width), kind="stable")
    edges = edges[np.append(True, edges[1:] != edges[:-1])]
    for part in cached_rows(len(edges) - 1, n_columns):
        own = edges[part.start : part.stop + 1]
        rows = slice(*periods.searchsorted([own[0] - width + 1, own[-1]]))
        yield window_sums(
            for_compiled(values_at(rows), float), periods[rows], own, width
        )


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
