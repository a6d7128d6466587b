"""Conditional expectations of the missing points of curves."""

from dataclasses import dataclass

import numpy as np

from .blocks import row_blocks
from .eigen import Spectrum, lag_sums, principal_components
from .typing import Bools, Floats

# A fit keeps at least the fewest factors, for the gaps of curves yet to come.
FEWEST_FACTORS = 8
N_FACTORS = 20
MAX_RANK = 64
MAX_ITER = 10
NOISE_FLOOR = 1e-12
# The rest lacks the low frequencies that the factors took, which AR(1) cannot express.
# Widening it keeps the factors from being trusted beyond their estimates' accuracy.
WIDENING = 8


@dataclass(frozen=True)
class CurveModel:
    """Gaussian curves: a mean, a few factors, and a rest that is AR(1) along the grid.

    Were the rest taken as white noise, the factors would seem known far too well, and
    would be extrapolated wildly into long gaps.
    """

    mean: Floats
    loadings: Floats
    noise: float
    correlation: float

    @classmethod
    def from_spectrum(cls, mean: Floats, spectrum: Spectrum, n: int) -> "CurveModel":
        """Take the factors, and what they leave, from the spectrum of ``n`` curves."""
        p = len(mean)
        spans = _spans(spectrum.head(MAX_RANK), n, p)
        kept = spectrum.head(
            MAX_RANK if spans else max(1, min(N_FACTORS, 2 * p // 3, n // 8))
        )
        factors = kept.components * np.sqrt(kept.variances)[:, None]
        floor = NOISE_FLOOR * spectrum.lag_sums[0]
        squares, lagged = spectrum.lag_sums - lag_sums(factors)
        if squares <= floor:
            return cls(mean, factors.T, floor / p, 0.0)
        correlation = min(max(lagged / squares, 0), 0.999)
        return cls(mean, factors.T, WIDENING * squares / p, correlation)

    def complete(self, values: Floats) -> Floats:
        """Return a copy with each NaN replaced by its conditional expectation."""
        filled = np.array(values, dtype=np.float64)
        incomplete = np.flatnonzero(np.isnan(filled).any(axis=1))
        for block in row_blocks(len(incomplete), self.loadings.size):
            rows = incomplete[block]
            missing = np.isnan(filled[rows])
            expected = self._expected(np.nan_to_num(filled[rows] - self.mean), missing)
            filled[rows] = np.where(missing, self.mean + expected, filled[rows])
        return filled

    def _expected(self, centred: Floats, missing: Bools) -> Floats:
        """Return the expected curves, given their points that are not missing."""
        n, p = centred.shape
        k, points = self.loadings.shape[1], np.arange(p)
        # The nearest observed point on each side, and its correlation with this one.
        left = np.maximum.accumulate(np.where(missing, -1, points), axis=1)
        left = np.column_stack([np.full(n, -1), left[:, :-1]])
        right = np.minimum.accumulate(np.where(missing, p, points)[:, ::-1], axis=1)[
            :, ::-1
        ]
        powers = self.correlation ** np.arange(p + 1)
        before = powers[points - left] * (left >= 0)
        after = powers[right - points] * (right < p) * missing
        right = right.clip(max=p - 1)

        scale = ~missing / np.sqrt(1 - before**2)
        design = self.loadings[left] * -before[..., None]
        design += self.loadings
        design *= scale[..., None]
        seen = (centred - before * np.take_along_axis(centred, left, 1)) * scale
        gram, cross = design.mT @ design, design.mT @ seen[..., None]
        noise = np.full(n, self.noise)
        # A curve that the factors fit badly gets its own, larger noise.
        for _ in range(2):
            factors = np.linalg.solve(gram + noise[:, None, None] * np.eye(k), cross)
            misfit = np.sum((seen - (design @ factors)[..., 0]) ** 2, axis=1)
            noise = np.maximum(
                noise, misfit / np.maximum(p - missing.sum(axis=1) - k, 1)
            )

        smooth = factors[..., 0] @ self.loadings.T
        rest = centred - smooth
        bridge = before * (1 - after**2) * np.take_along_axis(rest, left, 1)
        bridge += after * (1 - before**2) * np.take_along_axis(rest, right, 1)
        return np.asarray(smooth + bridge / (1 - (before * after) ** 2))


def fit_incomplete(values: Floats, grid: Floats) -> CurveModel:
    """Estimate the model from the observed points, by filling and refitting in turn."""
    missing, ones = np.isnan(values), np.ones(len(grid))

    def fitted(curves: Floats, count: int) -> tuple[CurveModel, Spectrum]:
        mean = curves.mean(axis=0, dtype=np.float64)
        spectrum = principal_components(curves, mean, ones, count).above(0)
        return CurveModel.from_spectrum(mean, spectrum, len(curves)), spectrum

    # Smoothed curves lie in a subspace, which a few complete ones give exactly.
    whole = values[~missing.any(axis=1)]
    if len(whole) >= max(len(values) // 4, 2):
        model, spectrum = fitted(whole, MAX_RANK)
        if _spans(spectrum, *whole.shape):
            return model

    filled = _interpolated(values, missing, grid)
    for _ in range(MAX_ITER):
        model, _ = fitted(filled, N_FACTORS)
        previous, filled = filled, model.complete(values)
        if np.mean((filled - previous)[missing] ** 2) <= 0.1 * model.noise / WIDENING:
            break
    return model


def _spans(spectrum: Spectrum, n: int, p: int) -> bool:
    """Return whether the components are few, and yet leave nothing of the curves."""
    rank = len(spectrum.variances)
    rest = spectrum.total - spectrum.variances.sum()
    return bool(
        0 < rank < min(0.75 * n, 0.75 * p) and rest <= NOISE_FLOOR * spectrum.total
    )


def _interpolated(values: Floats, missing: Bools, grid: Floats) -> Floats:
    """Interpolate each curve's distance from the mean curve, as a start."""
    filled = np.array(values, dtype=np.float64)
    seen = ~missing.all(axis=0)
    mean = np.interp(grid, grid[seen], np.nanmean(filled[:, seen], axis=0))
    for row in np.flatnonzero(missing.any(axis=1)):
        gap = missing[row]
        distance = (filled[row] - mean)[~gap]
        filled[row, gap] = mean[gap] + np.interp(grid[gap], grid[~gap], distance)
    return filled
