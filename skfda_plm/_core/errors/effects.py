"""Parts of the error that the rows of a group, or of a date, have in common."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse, special

from ..typing import Floats, Ints
from .arma import ArmaProcess


@dataclass(frozen=True, eq=False)
class Serial:
    """One autoregression, running independently within each series."""

    process: ArmaProcess
    positions: Ints

    def whiten(self, values: Floats) -> Floats:
        """Return L⁻¹ values."""
        return self.process.whiten(values, self.positions)

    def loadings(self, influence: Floats) -> Floats:
        """Return L' influence."""
        return self.process.loadings(influence, self.positions)


@dataclass(frozen=True, eq=False)
class RandomEffect:
    """One draw for each level, which adds a pattern to the errors of its rows.

    Attributes
    ----------
    members : (n_levels, n) orthonormal rows, each along one level's pattern.
    sizes : (n_levels,) each level's sum of the squared pattern.
    ratio : the draws' variance, over that of the rest of the errors.
    statistic, p_value : the F test that it is zero.
    serial : the process of successive dates' means, over their `scales`; or None.
    """

    members: sparse.csc_array
    sizes: Floats
    ratio: float = 0.0
    statistic: float = 0.0
    p_value: float = 1.0
    serial: Serial | None = None

    @classmethod
    def of(cls, labels: Ints, pattern: Floats | None = None) -> Self:
        """Return an effect of no variance; the pattern is constant unless given."""
        pattern = np.ones(len(labels)) if pattern is None else pattern
        sizes = np.asarray(np.bincount(labels, pattern**2), np.float64)
        return cls(indicators(labels, pattern / np.sqrt(sizes[labels])), sizes)

    @property
    def scales(self) -> Floats:
        """The errors' standard deviation along each level, over that across."""
        return np.sqrt(1 + self.ratio * self.sizes)

    @property
    def share(self) -> float:
        """The effect's share of the long-run variance of a level's mean."""
        persistence = self.serial.process.long_run_variance if self.serial else 1
        return float(1 - 1 / (np.mean(self.scales**2) * max(persistence, 1)))

    def df(self, basis: Floats) -> float:
        """Return what fitting an orthonormal basis leaves of the levels, at least 1."""
        return max(len(self.sizes) - float(np.sum((self.members @ basis) ** 2)), 1)

    def fitted(self, basis: Floats, residuals: Floats) -> Self | None:
        """Estimate the variance by Henderson's (1953) method of fitting constants.

        The residuals are orthogonal to the orthonormal ``basis``. The result is None
        where that leaves nothing of the effect, or nothing beside it.
        """
        sums, fitted = self.members @ residuals, self.members @ basis
        overlaps, axes = np.linalg.eigh(fitted.T @ fitted)
        within = overlaps < 1 - 1e-7
        df_between = len(sums) - np.count_nonzero(~within)
        df_within = len(basis) - basis.shape[1] - df_between
        if min(df_between, df_within) < 1 or not (total := residuals @ residuals):
            return None
        # What a constant for each level would explain, with the regressors fitted anew.
        moved = (sums @ fitted @ axes)[within]
        between = sums @ sums + np.sum(moved**2 / (1 - overlaps[within]))
        f = between / df_between * df_within / max(total - between, 1e-12 * total)
        shown = self.sizes @ (1 - np.einsum("ij,ij->i", fitted, fitted))
        p_value = special.fdtrc(df_between, df_within, f)
        ratio = max(f - 1, 0) * df_between / shown
        return replace(self, ratio=float(ratio), statistic=f, p_value=p_value)

    def levels(self, errors: Floats) -> Floats:
        """Return the best linear unbiased prediction of each draw."""
        shrunk = self.ratio * np.sqrt(self.sizes) / self.scales**2
        return np.asarray(shrunk * (self.members @ errors))

    def whiten(self, values: Floats) -> Floats:
        """Return L⁻¹ values."""
        sums = self.members @ values
        white = (sums.T / self.scales).T
        if self.serial:
            white = self.serial.whiten(white) / np.sqrt(self.serial.process.sigma2)
        return np.asarray(self.members.T @ (white - sums) + values)

    def loadings(self, influence: Floats) -> Floats:
        """Return L' influence."""
        sums = self.members @ influence
        loadings = (sums.T * self.scales).T
        if self.serial:
            loadings *= np.sqrt(self.serial.process.sigma2)
            loadings = self.serial.loadings(loadings)
        return np.asarray(self.members.T @ (loadings - sums) + influence)


def indicators(labels: Ints, values: Floats) -> sparse.csc_array:
    """Return the (n_levels, n) matrix that sums rows, times ``values``, by label."""
    return sparse.csc_array((values, labels, np.arange(len(labels) + 1)))
