"""The paper's kernel estimator, corrected for measurement error.

Rows are binned linearly (Fan and Marron, 1994), so its cost hardly depends on n.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..design import submatrix
from ..tuning.components import first_minimum
from ..typing import Floats, Ints
from .grid import FEW_VALUES
from .structure import EffectStructure
from .variables import CONSTANT, VARYING

# Each is 1 at 0, so that a window's weight counts rows.
KERNELS: dict[str, Callable[[Floats], Floats]] = {
    "epanechnikov": lambda t: np.maximum(1 - t**2, 0),
    "gaussian": lambda t: np.exp(-np.minimum(t**2, 200) / 2),
    "triangular": lambda t: np.maximum(1 - np.abs(t), 0),
    "uniform": lambda t: np.where(np.abs(t) <= 1 + 1e-9, 1.0, 0.0),
}
BANDWIDTH_RATIO = 1.25
# Unless the bandwidth is given, a window has so many rows' information on each
# coefficient. Tuned: `double_scad`.
WINDOW_ROWS = 10


@dataclass(frozen=True, eq=False)
class LocalFit:
    """A fit at the G points of a grid.

    Attributes
    ----------
    bandwidth : as asked for; infinite for the pooled fit.
    widths : (G,) that of each window, after widening.
    coef : (G, D) of the standard columns.
    gram : (G, v, v) each window's corrected Gram matrix of the varying ones.
    masses : (G,) each window's weight.
    """

    bandwidth: float
    widths: Floats
    coef: Floats
    gram: Floats
    masses: Floats


class KernelSmoother:
    """Local polynomial fits of ``target``, whose errors are like the ``residuals``."""

    def __init__(
        self, structure: EffectStructure, target: Floats, residuals: Floats, kernel: str
    ) -> None:
        self.structure, self.kernel, fine = structure, KERNELS[kernel], structure.grid
        size = int(max(10 * fine.n_values**0.25, FEW_VALUES))
        at = np.unique(np.linspace(0, len(fine.points) - 1, size).round().astype(int))
        self.grid = replace(fine, points=fine.points[at], scale=fine.scale[at])
        variables = structure.variables
        self.masses, columns = len(target) * self.grid.shares, variables.columns
        self.observed = self._binned(np.column_stack([columns, target]))
        errors = self.masses[:, None, None] * np.pad(variables.errors, (0, 1))
        self.moments = self.observed - errors
        # Else a narrow window would take dependent errors for signal.
        scales = np.sqrt(structure.inflation[variables.owners])
        self.scores = self._binned(columns * np.outer(residuals, scales))

    def fit(self, effects: Ints, degree: int, bandwidth: float | None) -> LocalFit:
        """Return the fit at a bandwidth, or at that of least leave-one-out loss.

        To first order that is the corrected loss + 2 Σ_i e_i² z_i' A_i⁻¹ z_i, where A_i
        is the Gram matrix of the window around row i.
        """
        widest, gaps = 2 * np.ptp(self.grid.points), np.diff(self.grid.points)
        steps = np.log(widest / max(bandwidth or 0, np.median(gaps) / 2))
        ladder = widest / BANDWIDTH_RATIO ** np.arange(steps / np.log(BANDWIDTH_RATIO))
        ladder = np.append(ladder, bandwidth or [])
        by_column = effects[self.structure.variables.owners]
        found = self._narrowing(
            by_column, degree, ladder, 1 if bandwidth else WINDOW_ROWS
        )
        scores, fits = zip(*found, strict=True)
        best: LocalFit = fits[-1 if bandwidth else first_minimum(np.array(scores))]
        return best

    def _binned(self, columns: Floats) -> Floats:
        own, shared = self.grid.moments(columns)
        own[1:] += shared
        own[:-1] += shared
        return own

    def _narrowing(
        self, effects: Ints, degree: int, ladder: Floats, n_rows: int
    ) -> Iterator[tuple[float, LocalFit]]:
        """Yield ever narrower fits, each with its score.

        A window keeps the last width at which it was sound: clear of the margin for
        measurement error, by ``n_rows`` rows' information about every coefficient.
        """
        varying, points = np.flatnonzero(effects == VARYING), self.grid.points
        used = np.r_[varying, np.flatnonzero(effects == CONSTANT), len(effects)]
        v, size, n = len(varying), len(points), self.masses.sum()
        moments, scores = submatrix(self.moments, used), submatrix(self.scores, varying)
        slack = self.moments - self.structure.margin * self.observed
        slack, pooled = submatrix(slack, varying), moments.sum(axis=0)
        # Binning has already smoothed over the distance to the next point.
        narrowest = np.gradient(points) * (self.grid.n_values > FEW_VALUES)

        widths, masses = np.full(size, np.inf), np.full(size, n)
        gram = np.tile(pooled[:v, :v], (size, 1, 1))
        inverse = np.linalg.inv(gram)
        levels = inverse @ pooled[:v, v:]
        for bandwidth in ladder:
            distances = points - points[:, None]
            weights = self.kernel(distances / bandwidth)
            distances /= min(bandwidth, np.ptp(points))
            powers = [weights * distances**r for r in range(2 * degree + 1)]
            spare = _local_gram(np.tensordot(powers, slack, 1), pooled[:v, :v])
            spare[:, :v, :v] -= n_rows * pooled[:v, :v] / n
            sound = np.linalg.eigvalsh(spare).min(axis=1, initial=1) > 0
            sound &= narrowest <= bandwidth
            sums = np.tensordot(powers, moments[:, :v], 1)[:, sound]
            local = np.linalg.inv(_local_gram(sums[..., :v], pooled[:v, :v]))[:, :v]
            levels[sound] = local @ np.concatenate(sums[: degree + 1, ..., v:], axis=1)
            inverse[sound], gram[sound] = local[..., :v], sums[0, ..., :v]
            widths[sound], masses[sound] = bandwidth, weights[sound] @ self.masses

            # Constants minimise the corrected loss given the local fits, which is
            # profile least squares (Fan and Huang, 2005).
            net = np.hstack([-levels, np.tile(np.eye(len(used) - v), (size, 1, 1))])
            profile = np.tensordot(net, moments @ net, ([0, 1], [0, 1]))
            constants = np.linalg.lstsq(profile[:-1, :-1], profile[:-1, -1])[0]
            coef = np.zeros((size, len(effects)))
            coef[:, used[:-1]] = net[:, :-1] @ np.append(constants, -1)
            loss = profile[-1, -1] - profile[-1, :-1] @ constants
            fit = LocalFit(bandwidth, widths.copy(), coef, gram.copy(), masses.copy())
            yield loss + 2 * np.vdot(inverse, scores), fit


def _local_gram(sums: Floats, pooled: Floats) -> Floats:
    """Arrange the sums of order 0, or 0 to 2, as Gram matrices of (z, distance z)."""
    if len(sums) == 1:
        return np.array(sums[0])
    # The ridge sets a slope to zero where a window holds one value of the index.
    return np.block([[sums[0], sums[1]], [sums[1], sums[2] + 1e-13 * pooled]])
