"""Bases and priors for a surface F(x, t), a function of a reading's value and time."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.interpolate import BSpline, CubicSpline, PPoly
from scipy.linalg import eigh

from ..linalg import orthogonal_part, sums_of_squares
from ..typing import Floats
from .priors import COARSE_SCALES, DECAYS, Priors

# In the value; with 10, bands on thousands of rows miss at thresholds.
N_KNOTS = 12
# In time, for few and for many rows.
N_SPLINES = 8, 11
N_QUANTILES = 1001
# A direction with less than this share of a prior's greatest variance is left out.
SLIGHT_VARIANCE = 1e-6
# Tests look at so many bends; later ones would count for next to nothing.
N_TESTED = 3


def even_quantiles(readings: Floats) -> Floats:
    """Return evenly spaced quantiles of the readings, from least to greatest."""
    ordered = np.sort(readings, axis=None)
    ranks = np.linspace(0, len(ordered) - 1, N_QUANTILES).astype(int)
    return np.asarray(ordered[ranks])


def value_bends(quantiles: Floats) -> tuple[PPoly, Floats]:
    """Return natural cubic splines, and their spreads under a smoothing spline's prior.

    They are the Demmler-Reinsch basis, less the line: over readings with these
    `even_quantiles`, they are uncorrelated with the value and with each other, and vary
    as much as it does. Each is zero at zero, and straight beyond the readings.
    """
    distinct, scale = np.unique(quantiles), quantiles.std()
    levels = _knot_levels(N_KNOTS)
    knots = distinct if len(distinct) <= N_KNOTS else np.quantile(distinct, levels)
    cardinal = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    # The second derivative is linear between knots, so Simpson's rule is exact.
    steps, ends = np.diff(knots) / 6, cardinal(knots, 2) * scale**1.5
    middles = ends[1:] + ends[:-1]
    roughness = ends.T * np.convolve(steps, [1, 1]) @ ends + middles.T * steps @ middles
    # The two extremes stand for next to no readings; the knots keep the rank full.
    points = np.append(quantiles[1:-1], knots)
    shares = np.append(np.ones(len(quantiles) - 2), np.full(len(knots), 0.01))
    covariance = np.cov(cardinal(points).T, aweights=shares, bias=True)
    penalties, at_knots = eigh(roughness, covariance)
    heights = scale * np.pad(at_knots[:, 1:], ((1, 0), (0, 0)))
    spline = CubicSpline(knots, heights, bc_type="natural")
    # A straight piece is added at each end, and goes on for ever.
    pieces = np.pad(spline.c, ((0, 0), (1, 1), (0, 0)))
    pieces[2, [0, -1]] = spline(knots[[0, -1]], 1)
    pieces[3, [0, -1]] = heights[0] - scale * pieces[2, 0], heights[-1]
    bends = PPoly(pieces, np.r_[knots[0] - scale, knots, knots[-1] + scale])
    bends.c[3] -= bends(0.0)
    return bends, np.sqrt(penalties[1] / penalties[1:])


def value_roots(bends: PPoly, spreads: Floats) -> list[Floats]:
    """Return roots (j, r) of priors for the `value_bends`, each of variance 1.

    In the first, the curvature's variance is even. In the others it is inverse to the
    share of readings below a value, or above it. Without those, a steep effect of rare
    heat makes the function wave among mild and cold readings.
    """
    curvatures = bends(bends.x[2:-2], 2)
    below = _knot_levels(len(spreads) + 2)[1:-1, None]
    roots = (
        np.linalg.solve(curvatures, curvatures * spreads / np.sqrt(share))
        for share in (1, below, 1 - below)
    )
    return [kernel_root(root @ root.T / np.sum(root**2)) for root in roots]


def _knot_levels(count: int) -> Floats:
    """Return Chebyshev's spacing on [0, 1], as effects change most in the tails."""
    return np.asarray((1 - np.cos(np.linspace(0, np.pi, count))) / 2)


def time_splines(grid: Floats, n_rows: int, are_lags: bool) -> tuple[Floats, Floats]:
    """Return (p, k) B-splines on a grid, and where each peaks, in steps from its start.

    Over lags they are closer near the start, where the effect changes fastest.
    """
    steps = (grid - grid[0]) / np.diff(grid).mean()
    count = int(np.clip(np.cbrt(n_rows) + 1, *N_SPLINES))
    if len(grid) <= count:
        return np.eye(len(grid)), steps
    warped = steps / steps[-1]
    if are_lags:
        warped = (warped + np.log1p(steps) / np.log1p(steps[-1])) / 2
    knots = np.pad(np.linspace(0, 1, count - 2), 3, mode="edge")
    greville = np.convolve(knots[1:-1], np.full(3, 1 / 3), "valid")
    splines = BSpline.design_matrix(warped, knots, 3).toarray()
    return splines, np.interp(greville, warped, steps)


def time_kernels(steps: Floats) -> list[Floats]:
    """Return covariances (k, k) between times, each with a mean variance of 1.

    One is stationary. In the others, time counts as log(1 + lag) and the spread falls
    with it. Without those, a strong immediate effect makes the whole surface rough
    (Gasparrini, Scheipl, Armstrong and Kenward, 2017). The last is white noise, and the
    first is the average of all.
    """

    def bell(points: Floats) -> Floats:
        distances = (points - points[:, None]) / (COARSE_SCALES[0] * points[-1])
        return np.asarray(np.exp(-(distances**2) / 2))

    logs = np.log1p(steps)
    falls = (np.exp(-decay * (logs + logs[:, None])) for decay in DECAYS)
    kernels = [bell(steps), *(bell(logs) * fall for fall in falls)]
    kernels.append(np.eye(len(steps)))
    kernels = [kernel / kernel.diagonal().mean() for kernel in kernels]
    return [np.mean(kernels, axis=0), *kernels]


def surface_priors(
    linear: Priors, to_slope: Floats, in_value: list[Floats], steps: Floats
) -> Priors:
    """Return the priors of surfaces and of a straight effect.

    A surface's covariance is one of the `time_kernels`, times a kernel in the value.

    Parameters
    ----------
    linear : the priors of γ's m coefficients.
    to_slope : (m, k) the k `time_splines` in γ's basis.
    in_value : the `value_roots`.
    steps : (k,) where the splines peak.
    """
    m, size = len(to_slope), len(to_slope) + len(steps) * len(in_value[0])

    def surface(of_value: Floats, of_time: Floats) -> Floats:
        """Return the slope's root beside the Kronecker product, less what is slight."""
        variances = np.outer(sums_of_squares(of_time), sums_of_squares(of_value))
        times, values = np.nonzero(variances > SLIGHT_VARIANCE * variances.max())
        bends = of_time[:, None, times] * of_value[:, values]
        count = of_time.shape[1]
        root = np.zeros((size, count + len(times)))
        root[:m, :count], root[m:, count:] = (
            to_slope @ of_time,
            bends.reshape(size - m, -1),
        )
        return root

    in_time = list(map(kernel_root, time_kernels(steps)))
    even, *uneven = in_value
    # With an uneven curvature, the two kernels of full rank would only cost time.
    pairs = [*product([even], in_time), *product(uneven, in_time[1:-1])]
    roots = [surface(*pair) for pair in pairs]
    weights = [*[1.0] * len(roots), *linear.probabilities]

    def straight(root: Floats) -> Floats:
        return np.vstack([root, np.zeros((size - m, root.shape[1]))])

    spikes = None if linear.spikes is None else straight(linear.spikes)
    return Priors([*roots, *map(straight, linear.roots)], weights, roots[0], spikes)


def bend_probes(
    readings: Floats, weighted: Callable[[Floats], Floats], basis: Floats, count: int
) -> Floats:
    """Return the columns by which to test that evenly spaced readings (n, q) bend.

    They are the leading principal components of the surfaces' bends under the pilot
    prior, once ``weighted`` and net of a model's orthonormal ``basis``. So they run
    from smooth to rough, and owe nothing to the response.
    """
    quantiles = even_quantiles(readings)
    if len(np.unique(quantiles)) < 3:
        return readings[:, :0]
    n, q = readings.shape
    bends, spreads = value_bends(quantiles)
    splines, steps = time_splines(np.arange(float(q)), n, are_lags=True)
    in_time = splines @ kernel_root(time_kernels(steps)[0])
    first = PPoly(bends.c[..., :N_TESTED] * spreads[:N_TESTED], bends.x)
    columns = (in_time.T @ first(readings)).reshape(n, -1)
    columns -= columns.mean(axis=0)
    net = orthogonal_part(weighted(columns), basis)
    variances, axes = np.linalg.eigh(net.T @ net)
    axes = axes[:, variances > SLIGHT_VARIANCE * np.sum(weighted(columns) ** 2)]
    return np.asarray(columns @ axes[:, : -count - 1 : -1])


def kernel_root(covariance: Floats) -> Floats:
    """Return C with CC' the covariance, less directions of next to no variance."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > SLIGHT_VARIANCE * variances[-1]
    return np.asarray(axes[:, kept] * np.sqrt(variances[kept]))
