"""The sandwich for one time series."""

from statistics import median

import numpy as np

from ..errors.arma import ArmaProcess
from ..errors.arma_fit import AMPLE_ROWS, STEP, angle_covariance_root, fit_sieve
from ..linalg import cached_rows, quadratic_forms, ratio, sums_of_squares
from ..runtime import for_compiled
from ..typing import Floats, Ints
from .covariance import Covariance, unit_contrasts
from .hac import moving_sums, newey_west
from .hat import Hat

# The variation from fitting the process is measured on so many rows; it falls as 1/n.
VARIATION_ROWS = 10_000


def series_covariance(
    influence: Floats,
    residuals: Floats,
    periods: Ints,
    hat: Hat,
    contrasts: Floats,
    process: ArmaProcess | None = None,
) -> Covariance:
    """Estimate Cov(A'V) under serial dependence and heteroscedasticity together.

    An autoregression fitted to the residuals writes V = Le, so the error is (L'A)'e,
    a sum of nearly uncorrelated terms. A short Newey-West window on those terms picks
    up what the autoregression missed, and is rescaled for what the fit has taken
    out of the residuals. docs/formulas/inference.md derives the degrees of freedom.
    """
    process = process or fit_sieve(hat.leading(), residuals, periods)
    if process.sigma2 == 0:
        return Covariance.plain(np.zeros((len(contrasts), len(contrasts))), hat.df)

    loadings = process.loadings(influence, periods)
    working = best = loadings.T @ loadings
    units = unit_contrasts(working, contrasts)
    lags = int(np.ceil(0.75 * np.cbrt(len(influence))))
    matrix = newey_west(loadings, process.whiten(residuals, periods), periods, lags)
    matrix /= process.sigma2
    margin = 1.0
    if len(hat.shares):
        is_basis = influence is hat.basis
        own = loadings if is_basis else process.loadings(hat.basis, periods)
        shortfall, best = _shortfall(loadings, hat, own, process, periods, lags)
        matrix, margin = _rescaled(matrix, working, shortfall)
        # With persistent regressors, it also makes up for a process that is too weak.
        lag_one = np.einsum("ij,ij->", hat.basis[1:], hat.basis[:-1])
        margin **= 1 - float(np.clip((lag_one - 1) / len(hat.shares), 0, 1))
        # GLS is not corrected for measurement error, which raises shares above 1.
        coordinates = influence.T @ hat.basis / hat.shares.clip(1)
        best = coordinates @ best @ coordinates.T

    matrix, working = (contrasts @ m @ contrasts.T for m in (matrix, working))
    variance = working.diagonal()
    # Where GLS would do better, the error is partly visible in the residuals. The
    # variance estimate then moves with it, and its noise does no harm.
    efficiency = ratio(quadratic_forms(contrasts, best), variance)
    window = _window_variation(loadings, units, periods, lags)
    model = _process_variation(process, influence, residuals, periods, contrasts)
    # An estimate well above the working one rests on a few large terms.
    excess = np.clip(2 * window * (ratio(matrix.diagonal(), variance) - 1), 0, 0.2)
    variation = efficiency.clip(max=1) * (window + model) + excess
    df = 2 / variation.clip(2 / hat.df, 2)
    return Covariance(process.sigma2 * matrix, process.sigma2 * working, df, margin)


def _shortfall(
    loadings: Floats,
    hat: Hat,
    own: Floats,
    process: ArmaProcess,
    periods: Ints,
    lags: int,
) -> tuple[Floats, Floats]:
    """Return the window's mean shortfall, and the covariance of GLS on the basis.

    Both are for unit innovations. The whitened residuals have covariance I - XD' - DX',
    where X is the whitened basis. ``own`` are the loadings of the basis.
    """
    from .windows import windowed_product

    n, k = hat.basis.shape
    white, periods = process.whiten(hat.basis, periods), for_compiled(periods, np.int64)
    half = own.T @ own * hat.shares[:, None] / 2
    band = 0 if n > AMPLE_ROWS * k else lags  # For many rows only leverages matter.
    total = np.zeros((loadings.shape[1], loadings.shape[1]))
    for new in cached_rows(n, k):
        n_earlier = min(new.start, band)
        rows = slice(new.start - n_earlier, new.stop)
        other = (own[rows] - white[rows] @ half) * hat.shares
        left, right, values = (
            for_compiled(a, float) for a in (white[rows], other, loadings[rows])
        )
        weighted = windowed_product(left, right, values, periods[rows], lags + 1, band)
        total += loadings[new].T @ weighted[n_earlier:]
    return total + total.T, np.asarray(np.linalg.inv(white.T @ white))


def _rescaled(
    matrix: Floats, working: Floats, shortfall: Floats
) -> tuple[Floats, float]:
    """Rescale an estimate whose mean is ``working - shortfall``; return its margin too.

    A loss beyond a tenth is made up twice over, as in HC3: the rows that fitting
    hides most are those whose variance matters most. Where residuals show almost
    nothing, as for a dummy that marks one row, the working model supplies the rest.
    """
    root = np.linalg.cholesky(working)
    inverse = np.linalg.inv(root)
    lost, axes = np.linalg.eigh(inverse @ shortfall @ inverse.T)
    shown = np.maximum(1 - lost, 0)
    factor = 1 / (np.maximum(shown, 0.5) * np.clip(shown + 0.1, 0.6, 1))
    out = root @ axes
    rescale = (out * np.sqrt(factor)) @ axes.T @ inverse
    rest = np.maximum(1 - shown * factor, 0)
    margin = median((shown * factor + rest).tolist())
    return rescale @ matrix @ rescale.T + (out * rest) @ out.T, margin


def _window_variation(
    loadings: Floats, units: Floats, periods: Ints, lags: int
) -> Floats:
    """Return the squared coefficient of variation that the window gives a variance."""
    # The squared Bartlett kernel is close to a Bartlett kernel two thirds as wide.
    width = round(2 * (lags + 1) / 3)
    parts = moving_sums(
        lambda rows: (loadings[rows] @ units) ** 2, len(units), periods, width
    )
    return np.asarray(2 * sum(map(sums_of_squares, parts)) / width)


def _process_variation(
    process: ArmaProcess,
    influence: Floats,
    residuals: Floats,
    periods: Ints,
    contrasts: Floats,
) -> Floats:
    """Return the squared coefficient of variation that the process's fit gives it."""
    rows, variation = slice(VARIATION_ROWS), np.zeros(len(contrasts))
    if process.is_white:
        return variation

    def variance_at(angles: Floats) -> Floats:
        loadings = process.with_angles(angles).loadings(influence[rows], periods[rows])
        return quadratic_forms(contrasts, loadings.T @ loadings)

    variance = variance_at(process.angles)
    for direction in angle_covariance_root(process, residuals[rows], periods[rows]):
        moved = variance_at(process.angles + STEP * direction)
        variation += ratio(moved - variance, variance) ** 2
    return np.asarray(variation / STEP**2 * min(VARIATION_ROWS / len(influence), 1))
