"""First models of curves: from their principal components, or from smoothness alone."""

from functools import cache

import numpy as np

from .._core.typing import Floats
from .curve_model import RESIDUAL_FLOOR, CurveModel
from .eigen import MAX_RANK, N_FACTORS, Eigenpairs, lag_sums
from .readings import Readings

# A model has at least so many factors. With only those that BIC finds, the readings'
# noise can hide a component. Tuned: `sparse_curves`.
FEWEST_FACTORS = 8
# From white noise to nearly a random walk: ranges from 1/2 to 512 steps.
CORRELATIONS = np.r_[0, np.exp(-(2.0 ** np.arange(1, -10, -1)))]
KNOTS = np.linspace(0, 1, 41)
# The prior noise of sparse curves, as a share of their variance. One reading a curve
# cannot correct it. Tuned: `confounded_sparse`.
NOISE_SHARE = 0.3
# Their prior range, as a share of the domain. Tuned: `sparse_curves`.
MATERN_RANGE = 0.7


def spanning_model(mean: Floats, pairs: Eigenpairs, n_curves: int) -> CurveModel | None:
    """Return the exact model if a few components span the curves, as if smoothed."""
    kept = pairs.head(min(MAX_RANK, min(n_curves, len(mean)) // 2))
    left = pairs.total - kept.variances.sum()
    if not len(kept.variances) or left > RESIDUAL_FLOOR * pairs.total:
        return None
    floor = RESIDUAL_FLOOR * pairs.lag_sums[0] / len(mean)
    return CurveModel(mean, kept.components.T * np.sqrt(kept.variances), floor)


def component_model(
    mean: Floats, pairs: Eigenpairs, n_curves: int, n_readings: float
) -> CurveModel:
    """Return probabilistic PCA with an AR(1) residual, both chosen by BIC.

    A curve has ``n_readings`` points on average; half of them are left to the residual.
    """
    kept = pairs.head(max(1, min(N_FACTORS, int(min(n_readings, n_curves) / 2))))
    factors = kept.components * np.sqrt(kept.variances)[:, None]
    (most, size), rho = factors.shape, CORRELATIONS[:, None]
    if not most:
        return CurveModel(mean, np.zeros((size, 1)), 1.0)
    floor = RESIDUAL_FLOOR * pairs.lag_sums[0] / size

    # For each correlation, the variances of the curves' innovations along their axes.
    steps = factors[:, 1:] - rho[..., None] * factors[:, :-1]
    first = (1 - rho[..., None] ** 2) * np.outer(factors[:, 0], factors[:, 0])
    strengths, axes = np.linalg.eigh(steps @ steps.mT + first)
    strengths, axes = np.maximum(strengths[:, ::-1], floor), axes[..., ::-1]
    squares, lagged, ends = pairs.lag_sums - lag_sums(factors)
    left = np.maximum(squares - 2 * rho * lagged + rho**2 * (squares - ends), floor)
    weaker = np.column_stack([strengths[:, :0:-1].cumsum(axis=1)[:, ::-1], 0 * rho])

    counts = np.arange(1, most + 1)
    innovation = (left + weaker) / (size - counts)
    deviance = np.log(strengths).cumsum(axis=1) + (size - counts) * np.log(innovation)
    bic = n_curves * (deviance - np.log(1 - rho**2))
    bic += np.log(n_curves) * counts * (size - (counts - 1) / 2)
    bic[:, 1:][(strengths <= innovation)[:, 1:]] = np.inf
    best, last = np.unravel_index(np.argmin(bic), bic.shape)

    ratios, count = strengths[best] / innovation[best, last], int(last) + 1
    excess = np.sqrt(np.maximum(1 - 1 / ratios[:count], 0))
    # The residual may hold a component that the covariates or noisy readings need.
    spare = factors[: max(FEWEST_FACTORS - count, 0)].T
    return CurveModel(
        mean,
        np.hstack([factors.T @ axes[best, :, :count] * excess, spare]),
        innovation[best, last] / (1 - CORRELATIONS[best] ** 2),
        CORRELATIONS[best],
        # Up to the largest eigenvalue that the factors leave out.
        inflation=max(ratios[min(count, most - 1)], 1),
    )


def smooth_model(readings: Readings, grid: Floats, weights: Floats) -> CurveModel:
    """Return a Matérn process plus noise, around the readings' smoothed mean."""
    modes = _matern((grid - grid[0]) / (grid[-1] - grid[0])) @ _to_modes()
    each = np.repeat(weights, readings.counts)
    level = np.average(readings.values, weights=each)
    values, points = readings.values - level, readings.positions.round().astype(int)
    counts, sums = (np.bincount(points, w, len(grid)) for w in (each, each * values))

    # Ridge regression on the modes, with the penalty of the highest likelihood.
    sizes, axes = np.linalg.eigh(modes.T * counts @ modes)
    along, total, n = sums @ modes @ axes, each @ values**2, counts.sum()
    penalties = np.logspace(-6, 4, 21)[:, None]
    explained = np.sum(along**2 / (sizes + penalties), axis=1)
    left = np.maximum(total - explained, RESIDUAL_FLOOR * total)
    best = np.argmin(n * np.log(left) + np.log1p(sizes / penalties).sum(axis=1))
    mean = level + modes @ (axes @ (along / (sizes + penalties[best])))

    count = int(np.clip(n / len(readings), FEWEST_FACTORS, N_FACTORS))
    variance = left[best] / n
    loadings = modes[:, :count] * np.sqrt(variance)
    return CurveModel(mean, loadings, NOISE_SHARE * variance, is_sparse=True)


def _matern(times: Floats) -> Floats:
    """Return the correlations of order 3/2 between times in [0, 1] and the knots."""
    distance = np.abs(times[:, None] - KNOTS) * 3**0.5 / MATERN_RANGE
    return np.asarray((1 + distance) * np.exp(-distance))


@cache
def _to_modes() -> Floats:
    """Return the map from `_matern` to the process's modes, the strongest first."""
    variances, axes = np.linalg.eigh(_matern(KNOTS))
    return np.asarray(axes / np.sqrt(variances))[:, ::-1]
