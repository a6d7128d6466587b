"""How far curves lie from the training curves, and how often new ones lie so far."""

from math import isqrt
from typing import NamedTuple, Self

import numpy as np

from .design import most_columns
from .kernels.ridge import eigenvectors
from .typing import Floats, Ints

N_FOLDS = 10
# The components hold this share of the variance. Weaker ones would count a fault of the
# instrument as usual variation. Tuned: `novelty`.
LEADING_SHARE = 0.999
MAX_COMPONENTS = 20
# A distance below this share of the curves' variance is rounding.
DISTANCE_FLOOR = 1e-12


class Subspace(NamedTuple):
    """The mean (p,), leading components (p, k) and their variances, of some curves."""

    mean: Floats
    axes: Floats
    variances: Floats

    @classmethod
    def of(cls, values: Floats, most: int) -> Self:
        """Keep the components that reach `LEADING_SHARE`, up to ``most``."""
        centred = values - values.mean(axis=0)
        is_wide = values.shape[1] > len(values)
        squares, axes = eigenvectors(centred.T if is_wide else centred)
        short = np.cumsum(squares[::-1]) < LEADING_SHARE * squares.sum()
        count = min(short.sum() + 1, most)
        squares, axes = squares[-count:], axes[:, -count:]
        axes = centred.T @ axes / np.sqrt(squares) if is_wide else axes
        return cls(values.mean(axis=0), axes, squares / len(values))

    def distances(self, values: Floats) -> Floats:
        """Return (n, 2) Hotelling's T² and Jackson and Mudholkar's (1979) Q."""
        scores = (values - self.mean) @ self.axes
        left = np.sum((values - self.mean - scores @ self.axes.T) ** 2, axis=1)
        return np.column_stack([scores**2 @ (1 / self.variances), left])


def distances(training: Floats, units: Ints, new: Floats) -> tuple[Floats, Floats]:
    """Return the distances (·, 2) of held-out training rows and of new ones.

    Their unit is the median of the first. ``units`` count up from 0, and are equal
    for rows that are held out together.
    """
    most = min(most_columns(units.max() + 1), MAX_COMPONENTS)
    whole, folds = Subspace.of(training, most), units % N_FOLDS
    held_out = np.empty((len(training), 2))
    for out in folds == np.unique(folds)[:, None]:
        others = Subspace.of(training[~out], len(whole.variances))
        held_out[out] = others.distances(training[out])
    floors = DISTANCE_FLOOR * np.array([1, whole.variances.sum()])
    held_out, found = held_out.clip(floors), whole.distances(new).clip(floors)
    usual = np.median(held_out, axis=0)
    return np.sqrt(held_out / usual), np.sqrt(found / usual)


def p_values(held_out: Floats, new: Floats) -> Floats:
    """Return how often an ordinary row's most unusual distance exceeds each new row's.

    That is its rank among the training rows. Past the √n largest of those, the
    tail is exponential, and averaging over its unknown scale makes it Lomax's.
    """
    spreads = np.sqrt(np.mean((held_out - 1) ** 2, axis=0)).clip(1e-3)
    known, found = (((each - 1) / spreads).max(axis=1) for each in (held_out, new))
    known, n = np.sort(known), len(known)
    k = isqrt(n)
    start = known[-k - 1]
    excess = (found - start).clip(0) / (np.sum(known[-k:] - start) + 1e-12)
    ranks = np.maximum(n + 1 - np.searchsorted(known, found), k + 1)
    return np.asarray(ranks / (n + 1) * (1 + excess) ** -k)
