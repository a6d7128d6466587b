"""From the user's units to standard ones and back."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class Scaling:
    """Centres and scales of the columns in use, the response last.

    Columns are centred only beside an intercept, which is the first column. It
    varies freely with the index, so centring changes no other coefficient.

    Attributes
    ----------
    n_columns : int
        Number of the user's columns, in use or not.
    used : ndarray of shape (d,)
        Positions of the columns in use.
    means, scales : ndarray of shape (d + 1,)
    """

    n_columns: int
    used: Ints
    means: Floats
    scales: Floats

    @property
    def contrasts(self) -> Floats:
        """Matrix (n_columns, d) that maps standard coefficients to the user's."""
        ratios = self.scales[-1] / self.scales[:-1]
        contrasts = np.zeros((self.n_columns, len(self.used)))
        contrasts[self.used, np.arange(len(self.used))] = ratios
        contrasts[0] -= self.means[:-1] * ratios
        return contrasts

    def to_user(self, coef: Floats) -> Floats:
        """Map coefficients of shape (n_points, d) to (n_points, n_columns)."""
        result = coef @ self.contrasts.T
        result[:, 0] += self.means[-1]
        return result

    def error(self, covariance: Floats) -> Floats:
        """Standardise the error covariance of the user's columns; y has none."""
        error = np.pad(covariance[np.ix_(self.used, self.used)], (0, 1))
        return error / np.outer(self.scales, self.scales)

    def keep(self, data: Floats, columns: Ints) -> tuple[Floats, Self]:
        """Restrict the standardised data, and this scaling, to some columns."""
        with_y = np.append(columns, -1)
        return data.take(with_y, axis=1), replace(
            self,
            used=self.used[columns],
            means=self.means[with_y],
            scales=self.scales[with_y],
        )


def standardize(columns: Floats, y: Floats, *, centre: bool) -> tuple[Floats, Scaling]:
    """Return the columns and y side by side, each of mean square one or all zero."""
    n, d = columns.shape
    data = np.empty((n, d + 1))
    data[:, :d], data[:, d] = columns, y
    means = data.mean(axis=0) * centre
    means[0] = 0
    data -= means
    scales = np.sqrt(np.einsum("ik,ik->k", data, data) / n)
    # Centring a constant leaves rounding, which must not be scaled up into signal.
    flat = (scales <= 1e-14 * np.abs(means)) | (centre & (np.ptp(data, axis=0) == 0))
    flat[0] &= not centre
    data[:, flat], scales[flat] = 0, 1
    data /= scales
    return data, Scaling(d, np.arange(d), means, scales)
