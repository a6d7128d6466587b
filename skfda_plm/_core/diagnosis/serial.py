"""Tests of dependence over time, within one series or several."""

import numpy as np
from scipy import special

from ..errors.arma import ArmaProcess
from ..levels import LEVEL
from ..linalg import inverse_root, orthogonal_part, orthonormal, quadratic_forms
from ..typing import Floats, Ints
from .rows import NO_EVIDENCE, FittedRows, Test

# MacKinnon's tables go this far.
MAX_INTEGRATED = 6


def correlations(
    values: Floats, periods: Ints, lags: int, design_effect: float
) -> tuple[Floats, Floats, Floats]:
    """Return ACF, PACF and the 95% bound on either for independent errors.

    Here and below, ``design_effect`` is the factor by which shocks that the series
    share raise the variance of an autocorrelation.
    """
    from statsmodels.tsa.stattools import levinson_durbin

    acf, present = _autocorrelations(values, periods, lags)
    pacf = levinson_durbin(np.append(1, acf), lags, isacov=True)[2][1:]
    variance = design_effect / (len(values) * present).clip(1)
    return acf, pacf.clip(-1, 1), special.ndtri(0.975) * np.sqrt(variance)


def ljung_box(
    values: Floats, periods: Ints, lags: int, model_df: int, design_effect: float = 1
) -> Test:
    """Test the autocorrelations at those lags that have pairs of rows."""
    from statsmodels.tsa.stattools import q_stat

    acf, present = _autocorrelations(values, periods, lags)
    statistic = q_stat(acf * np.sqrt(present / design_effect), len(values))[0][-1]
    return Test.chi_squared(statistic, int(np.count_nonzero(present)) - model_df)


def breusch_godfrey(
    values: Floats,
    regressors: Floats,
    periods: Ints,
    lags: int,
    model_df: int = 0,
    design_effect: float = 1,
) -> Test:
    """Test whether lagged residuals add to the regressors.

    statsmodels' own function takes neighbouring rows for neighbouring periods.
    """
    basis = orthonormal(regressors)
    left = orthogonal_part(values, basis)
    if left @ left < 1e-20 * len(values):
        return NO_EVIDENCE
    padded, places = _padded(left, periods, lags)
    lagged = padded[places[:, None] - np.arange(1, lags + 1)]
    added = orthonormal(orthogonal_part(lagged, basis))
    share = float(np.sum((left @ added) ** 2) / (left @ left))
    statistic = len(values) * share / design_effect
    return Test.chi_squared(statistic, added.shape[1] - model_df)


def durbin_watson(values: Floats, periods: Ints, design_effect: float) -> Test:
    """Return the statistic over adjacent periods, with a large-sample p-value."""
    steps = np.diff(values)[np.diff(periods) == 1]
    if not len(steps):
        return Test(np.nan, 0, np.nan)
    statistic = np.mean(steps**2) / values.var(ddof=1)
    z = abs(1 - statistic / 2) * np.sqrt(len(steps) / design_effect)
    return Test(float(statistic), 0, float(2 * special.ndtr(-z)))


def unit_root(residuals: Floats, basis: Floats, process: ArmaProcess) -> Test:
    """Test for a random walk as Engle and Granger do, with MacKinnon's p-values.

    Each regressor that wanders can absorb some of a random walk, which makes the
    residuals look more stationary than the errors are.
    """
    from statsmodels.tsa.adfvalues import mackinnonp
    from statsmodels.tsa.stattools import adfuller

    (p, q), n = process.order, len(residuals)
    values = (residuals - residuals.mean()) / residuals.std()
    lags = min(max(p - 1, 0) + 2 * q, n // 2 - 4)
    windows = np.lib.stride_tricks.sliding_window_view(values, lags + 2)
    if np.linalg.matrix_rank(windows - windows.mean(axis=0), tol=1e-6) < lags + 2:
        return NO_EVIDENCE  # The series follows an exact recursion.
    statistic = adfuller(values, lags, autolag=None, result_object=True).statistic
    # One less the autocorrelation, for each direction; it is 0 for the intercept.
    steps = np.diff(basis, axis=0)
    decay = np.linalg.eigvalsh(steps.T @ steps) / 2
    wandering = np.count_nonzero((decay > 1e-14) & (decay < min(40 / n, 0.3)))
    p_value = mackinnonp(statistic, "c", min(1 + wandering, MAX_INTEGRATED))
    return Test(float(statistic), 0, float(p_value))


def wanders(process: ArmaProcess, unit_root_test: Test, n_rows: int) -> bool:
    """Return whether a series this long gives no sign of returning to a mean."""
    roots = np.roots(np.append(1, -process.ar))
    # A trend under noise passes the test, with a root that the noise nearly cancels.
    at_unit_root = bool(np.any(np.abs(1 - roots) < 2 / n_rows))
    is_persistent = process.persistence(n_rows)[0] > max(n_rows / 10, 8)
    return bool(is_persistent and (at_unit_root or unit_root_test.p_value > LEVEL))


def hausman(rows: FittedRows, process: ArmaProcess) -> list[Test]:
    """Compare each covariate's least squares and GLS estimates under the process."""
    periods, columns = rows.sampling.positions, rows.regressors
    assert columns is not None
    penalty = 0 if rows.penalty is None else np.diag(rows.penalty)
    white, tested = process.whiten(columns, periods), rows.gls_columns
    plain, efficient = (
        (root := inverse_root(x.T @ x + penalty))[tested] @ root.T
        for x in (columns, white)
    )
    # Each fit of the same residuals changes the estimates to its own.
    difference = plain @ (rows.residuals @ columns)
    difference -= efficient @ (process.whiten(rows.residuals, periods) @ white)
    best = quadratic_forms(efficient, white.T @ white)
    del white
    spread = columns.T @ process.covariance_times(columns, periods)
    variance = quadratic_forms(plain, spread)
    excess = variance - best
    # Where both are nearly as precise, the difference of variances is unreliable.
    excess = process.sigma2 * np.maximum(excess, 0.05 * variance)
    return [Test.chi_squared(z, 1) for z in difference**2 / excess]


def _padded(values: Floats, periods: Ints, lags: int) -> tuple[Floats, Ints]:
    """Return the series with zeros before it and in its gaps, and the rows' places."""
    places = np.cumsum(np.diff(periods, prepend=periods[0]).clip(max=lags + 1)) + lags
    return np.asarray(np.bincount(places, values), np.float64), places


def _autocorrelations(
    values: Floats, periods: Ints, lags: int
) -> tuple[Floats, Floats]:
    """Return the ACF, and the share of each lag's pairs that gaps have left."""
    n, shifts = len(values), np.arange(1, lags + 1)
    centred = values - values.mean()
    squares = centred**2
    padded, places = _padded(centred, periods, lags)
    seen, energy = np.bincount(places).astype(np.float64), padded**2

    def products(now: Floats, earlier: Floats) -> Floats:
        return np.array([now[lag:] @ earlier[:-lag] for lag in shifts])

    # Scale by the squares of the pairs that exist, against those of a gapless series.
    present = products(energy, seen) + products(seen, energy)
    gapless = (np.cumsum(squares) + np.cumsum(squares[::-1]))[n - 1 - shifts]
    acf = products(padded, padded) / (squares.sum() or 1)
    acf = acf * gapless / (present + (present == 0))
    return acf, products(seen, seen) / (n - shifts)
