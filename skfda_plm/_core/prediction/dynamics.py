"""What earlier errors say about later ones, in one series or in a panel."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..errors.arma import ArmaProcess
from ..linalg import joined_ranges
from ..sampling import BREAK, series_starts
from ..typing import Bools, Floats, Ints

# The most rows of a series' past that a forecast reads.
MAX_MEMORY = 1000


class Track(NamedTuple):
    """Rows in the order of their positions, as the filters take them.

    Attributes
    ----------
    values : (n, k) columns to predict; the first is the standardised error.
    slopes : (n,) how that moves with the linear predictor.
    positions : (n,) see `Sampling.positions`.
    seen : (n,) which rows may be used for later ones.
    drift : (n,) the variance of a random walk in the linear predictor.
    """

    values: Floats
    slopes: Floats
    positions: Ints
    seen: Bools
    drift: Floats

    @classmethod
    def observed(cls, values: Floats, slopes: Floats, positions: Ints) -> Self:
        """Return training rows."""
        n = len(slopes)
        return cls(values, slopes, positions, np.ones(n, bool), np.zeros(n))

    def take(self, rows: Ints | Bools) -> "Track":
        """Return some of the rows."""
        return Track._make(field[rows] for field in self)

    def merged(self, new: "Track") -> tuple["Track", Ints]:
        """Return these rows and others in order, and where the others are."""
        both = Track._make(map(np.concatenate, zip(self, new, strict=True)))
        order = np.argsort(both.positions, kind="stable")
        return both.take(order), np.flatnonzero(order >= len(self.positions))


class Prediction(NamedTuple):
    """Predicted columns, and the variance that the process and the level leave."""

    values: Floats
    process_variance: Floats
    level_variance: Floats


@dataclass(frozen=True, eq=False)
class Dynamics:
    """An ARMA process around each series' own level, which has variance ``level``."""

    process: ArmaProcess
    level: float = 0.0

    def known_share(self, prediction: Prediction) -> Floats:
        """Return 1 where the past tells all that it can, down to 0 where nothing."""
        _, of_process, of_level = prediction
        total = self.process.variance + self.level
        left = of_process + of_level * (self.level > 0)
        span = max(total - self.process.sigma2, 1e-12 * total, 1e-300)
        return np.asarray(((total - left) / span).clip(0, 1))

    def recent(self, positions: Ints, new: Ints) -> Ints:
        """Return the rows at ``positions`` that matter to those at ``new``."""
        first = series_starts(new)
        starts, ends = (positions.searchsorted(first + at) for at in (-BREAK, BREAK))
        starts = np.maximum(starts, positions.searchsorted(first) - MAX_MEMORY)
        return joined_ranges(starts, ends - starts)

    def from_others(self, errors: Floats, slopes: Floats, groups: Ints) -> Prediction:
        """Predict each error from the rest of its group, where the process is white."""
        cross, size = (
            np.bincount(groups, x)[groups] - x for x in (slopes * errors, slopes**2)
        )
        sigma2 = self.process.sigma2
        gain = slopes * self.level / (sigma2 + self.level * size + 1e-300)
        return Prediction(
            (gain * cross)[:, None], np.full(len(gain), sigma2), gain * slopes * sigma2
        )

    def predict(self, track: Track) -> Prediction:
        """Predict each row from the seen rows before it."""
        from .levels import follow_level

        values, slopes, positions, seen, drift = track
        table = np.column_stack([values, slopes])
        predicted, scales = self.process.predict(table, positions, seen)
        scales *= np.sqrt(self.process.sigma2)
        added, level = follow_level(
            table - predicted, scales + 1e-150, positions, seen, self.level, drift
        )
        return Prediction(predicted[:, :-1] + added, scales**2, level)
