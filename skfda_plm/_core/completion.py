"""Conditional expectations of the missing points of curves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .blocks import row_blocks
from .eigen import Spectrum, principal_components
from .typing import Bools, Floats

N_FACTORS = 20
MAX_ITER = 30
NOISE_FLOOR = 1e-12


@dataclass(frozen=True)
class CurveModel:
    """Gaussian curves with covariance ``loadings @ loadings.T + noise * I``."""

    mean: Floats
    loadings: Floats
    noise: float

    @classmethod
    def from_spectrum(
        cls, mean: Floats, spectrum: Spectrum, weights: Floats
    ) -> "CurveModel":
        """Keep the leading components, and treat the rest as white noise."""
        kept = spectrum.head(min(N_FACTORS, len(mean) - 1))
        rest = max(spectrum.total - kept.variances.sum(), NOISE_FLOOR * spectrum.total)
        noise = rest / weights.sum() * len(mean) / (len(mean) - len(kept.variances))
        return cls(mean, kept.components.T * np.sqrt(kept.variances), float(noise))

    def complete(self, values: Floats) -> Floats:
        """Return a copy with each NaN replaced by its conditional expectation."""
        filled = np.array(values, dtype=np.float64)
        for _ in self._fill(filled, np.isnan(filled)):
            pass
        return filled

    def _fill(
        self, filled: Floats, missing: Bools
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Fill in place, block by block.

        Yields the block's missing pattern, the loadings' Gram matrix over each
        curve's missing points, and the conditional covariance of its factors.
        """
        p, k = self.loadings.shape
        outer = (self.loadings[:, :, None] * self.loadings[:, None, :]).reshape(p, -1)
        everywhere = self.loadings.T @ self.loadings + self.noise * np.eye(k)
        incomplete = np.flatnonzero(missing.any(axis=1))
        for block in row_blocks(len(incomplete), max(p, k * k)):
            rows = incomplete[block]
            pattern = missing[rows].astype(np.float64)
            lost = (pattern @ outer).reshape(len(rows), k, k)
            inverse = np.linalg.inv(everywhere - lost)
            seen = np.where(missing[rows], 0, filled[rows] - self.mean)
            factors = (inverse @ (seen @ self.loadings)[:, :, None])[:, :, 0]
            expected = self.mean + factors @ self.loadings.T
            filled[rows] = np.where(missing[rows], expected, filled[rows])
            yield pattern, lost, self.noise * inverse


def fit_incomplete(values: Floats, grid: Floats) -> CurveModel:
    """Estimate mean and covariance from the observed points by the EM algorithm.

    The model is probabilistic PCA (Tipping and Bishop, 1999). Each M step takes one
    subspace iteration on the expected covariance, which is never formed.
    """
    n, p = values.shape
    missing = np.isnan(values)
    filled = _interpolated(values, missing, grid)
    # Nothing can be learnt about a point that is hardly ever seen.
    missing[:, n - missing.sum(axis=0) < 3] = False
    mean, ones = filled.mean(axis=0), np.ones(p)
    count = max(1, min(N_FACTORS, 2 * p // 3, n // 3))
    start = principal_components(filled, mean, ones, count).above(0)
    model = CurveModel.from_spectrum(mean, start, ones)
    k = model.loadings.shape[1]

    for _ in range(MAX_ITER if k and missing.any() else 0):
        previous = filled[missing]
        loadings = model.loadings
        moment = model.noise * missing.sum(axis=0)[:, None] * loadings
        total = model.noise * missing.sum()
        for pattern, lost, covariance in model._fill(filled, missing):
            spread = (covariance @ lost).reshape(len(pattern), -1)
            per_point = (pattern.T @ spread).reshape(p, k, k)
            moment += (loadings[:, None, :] @ per_point)[:, 0]
            total += spread[:, :: k + 1].sum()
        mean = filled.mean(axis=0)
        centred = filled - mean
        moment += centred.T @ (centred @ loadings)
        total += np.vdot(centred, centred)

        moment /= n * np.linalg.norm(loadings, axis=0)
        axes, variances, _ = np.linalg.svd(moment, full_matrices=False)
        noise = max(total / n - variances.sum(), NOISE_FLOOR * total / n) / (p - k)
        signal = np.maximum(variances - noise, 1e-3 * noise)
        model = CurveModel(mean, axes * np.sqrt(signal), float(noise))
        if np.mean((filled[missing] - previous) ** 2) < 0.01 * noise:
            break
    return model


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
