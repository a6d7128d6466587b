"""Ridge regression on one set of features: its strength, and its held-out errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..linalg import sums_of_squares
from ..typing import Floats, Ints

# Penalties, over the sum of the kernel's eigenvalues.
PENALTIES = np.logspace(-10, 1, 34)
# Keeps a row or group that is fitted exactly from dividing zero by zero.
LEAST_FREEDOM = 1e-9


@dataclass(frozen=True, eq=False)
class WeightedRows:
    """The rows' weights, and a label for those that are held out together."""

    weights: Floats
    labels: Ints | None

    @cached_property
    def scales(self) -> Floats:
        """The weights' square roots, as a column of length 1."""
        return np.asarray(np.sqrt(self.weights / self.weights.sum())[:, None])

    def centred(self, columns: Floats) -> Floats:
        """Return the columns less their means, and weighted."""
        return np.asarray((columns - self.scales.T**2 @ columns) * self.scales)

    def held_out_errors(
        self, residuals: Floats, basis: Floats, shares: Floats
    ) -> Floats:
        """Return (I - H_gg)⁻¹ e_g for each group g, and each row (f, n) of residuals.

        Beside the mean, H passes that row's ``shares`` (f, k) of the ``basis``.
        """
        basis = np.hstack([self.scales, basis])
        shares = np.column_stack([np.ones(len(shares)), shares])
        if self.labels is None:
            freedom = 1 - shares @ basis.T**2
            return np.asarray(residuals / freedom.clip(LEAST_FREEDOM))
        errors = np.empty_like(residuals)
        for rows in self._groups_by_size:
            part, identity = basis[rows], np.eye(rows.shape[1]) * (1 + LEAST_FREEDOM)
            for own, left, out in zip(shares, residuals, errors, strict=True):
                freedom = identity - part * own @ part.transpose(0, 2, 1)
                out[rows] = np.linalg.solve(freedom, left[rows, None])[..., 0]
        return errors

    @cached_property
    def _groups_by_size(self) -> list[Ints]:
        assert self.labels is not None
        order = np.argsort(self.labels, kind="stable")
        sizes = np.bincount(self.labels)[self.labels[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


class Ridge(NamedTuple):
    """Each direction's share, the features' prior variance, and held-out errors."""

    shares: Floats
    variance: float
    errors: Floats

    @property
    def loss(self) -> float:
        """The sum of the squared held-out errors."""
        return float(self.errors @ self.errors)


class Smoother:
    """Features in the coordinates where ridge regression is diagonal.

    Attributes
    ----------
    basis : (n, k) orthonormal; the centred and weighted features times ``to_basis``.
    means : the features' weighted means.
    shares : (penalties, k) how much of each gets through.
    """

    def __init__(self, features: Floats, rows: WeightedRows) -> None:
        self.rows, columns = rows, rows.centred(features)
        self.means = rows.scales[:, 0] ** 2 @ features
        values, axes = eigenvectors(columns)
        self.to_basis = axes / np.sqrt(values)
        self.basis = columns @ self.to_basis
        self.penalties = PENALTIES * values.sum()
        self.shares = values / (values + self.penalties[:, None])

    def fit(self, response: Floats) -> Ridge:
        """Choose the penalty by restricted likelihood, and validate it.

        The likelihood would interpolate replicates, and a few extreme responses. So
        the held-out errors may raise the penalty.
        """
        basis, shares, df = self.basis, self.shares, len(response) - 1
        projections, total = response @ basis, response @ response
        left = np.maximum(total - shares @ projections**2, 1e-13 * total + 1e-300)
        # The likelihood levels off near interpolation; a prior on spare rows ends it.
        spare = np.maximum(df - shares.sum(axis=1), 1e-300)
        deviance = df * np.log(left) - np.log1p(-shares).sum(axis=1) - 2 * np.log(spare)
        tried = np.arange(deviance.argmin(), len(shares), 2)
        residuals = response - shares[tried] * projections @ basis.T
        errors = self.rows.held_out_errors(residuals, basis, shares[tried])
        best = sums_of_squares(errors.T).argmin()
        at = tried[best]
        return Ridge(shares[at], left[at] / df / self.penalties[at], errors[best])


def eigenvectors(columns: Floats) -> tuple[Floats, Floats]:
    """Return the squared singular values above rounding, and their right vectors."""
    values, axes = np.linalg.eigh(columns.T @ columns)
    kept = values >= min(1e-12 * values[-1], values[-1])
    return np.maximum(values[kept], 1e-100), axes[:, kept]
