"""Restricted likelihood estimates of ARMA errors, and the choice of their order."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import cos, log

import numpy as np
from scipy.optimize import fmin_l_bfgs_b
from scipy.special import softmax

from ..design import most_columns
from ..sampling import BREAK
from ..typing import Floats, Ints
from .arma import ArmaProcess, has_gaps
from .effects import RandomEffect

MAX_ANGLE = float(np.arcsin(0.9999))
# Largest variance of the autoregression, in innovation variances.
MAX_LOG_GAIN = float(np.log(1e10))
STEP = 1e-6
# Only an order far too high needs more, to crawl along a flat ridge.
MAX_EVALUATIONS = 150
# With this many rows a regressor, fitting hardly biases the residuals' correlations,
# and the restricted likelihood would take longer than the fit (benchmarks.speed).
AMPLE_ROWS = 250
# In more rows, an autoregression finds a weak slow part by itself.
LONG_SERIES = 4000
# A moving average this near a unit root claims that some frequency has no noise, and
# GLS would stake everything on it. It costs one more parameter. Tuned: `short_gls`.
RISKY_PARTIAL = 0.9
SIMPLE_ORDERS = [(0, 1), (1, 0), (1, 1)]
FURTHER_ORDERS = [(0, 2), (0, 3), (1, 2), (2, 1), (2, 2)]


@dataclass(frozen=True)
class _Likelihood:
    """Restricted likelihood of the last column, given the others as regressors.

    With ``has_levels``, each series has a constant of its own among the regressors.
    """

    table: Floats
    periods: Ints
    has_levels: bool = False

    @cached_property
    def series(self) -> Ints:
        """The number of each row's series."""
        return np.cumsum(np.diff(self.periods, prepend=self.periods[0]) >= BREAK)

    @cached_property
    def df(self) -> int:
        """The rows less the regressors."""
        n, k = self.table.shape
        return int(n - k + 1 - (self.series[-1] + 1 if self.has_levels else 0))

    @cached_property
    def ceiling(self) -> float:
        """A deviance worse than that of independent errors."""
        return self.deviance(ArmaProcess())[0] + len(self.table)

    @cached_property
    def _columns(self) -> Floats:
        """The table, and after it the levels' constant if there are any."""
        if not self.has_levels:
            return self.table
        return np.column_stack([self.table, np.ones(len(self.table))])

    def _levels(self, white: Floats) -> tuple[Floats, Floats]:
        """Return each series' GLS mean of the table, and its precision."""
        sums = np.array([np.bincount(self.series, x * white[:, -1]) for x in white.T])
        return (sums[:-1] / sums[-1]).T, sums[-1]

    def whitened_gram(self, process: ArmaProcess) -> tuple[Floats, float]:
        """Return the whitened table's Gram matrix, and the log determinant of L."""
        white, scales = process.innovations(self._columns, self.periods)
        gram, logs = white.T @ white, np.log(scales).sum()
        gram.flat[:: len(gram) + 1] *= 1 + 1e-13  # Stays definite at a unit root.
        if self.has_levels:
            levels, sizes = self._levels(white)
            gram = gram[:-1, :-1] - levels.T * sizes @ levels
            return gram, logs + np.log(sizes).sum() / 2
        return gram, logs

    def completed(self, process: ArmaProcess) -> Floats:
        """Return the residuals of GLS, then a root of what it leaves unknown of errors.

        Summed over these columns, any product of two rows is its expectation for the
        errors themselves, given the data: the E step of the EM algorithm.
        """
        if self.has_levels:
            levels, sizes = self._levels(process.whiten(self._columns, self.periods))
            unknown = np.sqrt(process.sigma2 / sizes)[self.series]
            return np.column_stack([self.table - levels[self.series], unknown])
        root = np.linalg.inv(np.linalg.cholesky(self.whitened_gram(process)[0])).T
        root[:, :-1] *= np.sqrt(process.sigma2)
        root[:, -1] /= root[-1, -1]
        return np.asarray(self.table @ root[:, ::-1])

    def deviance(self, process: ArmaProcess) -> tuple[float, float]:
        """Return -2 log likelihood up to a constant, and the σ² that minimises it."""
        # Several roots near 1 at once are past what the filter can resolve.
        log_gain = -2 * sum(log(cos(a)) for a in process.angles[: process.order[0]])
        if (excess := log_gain - MAX_LOG_GAIN) > 0:
            return self.ceiling + len(self.table) * excess, 1.0
        with np.errstate(over="ignore", invalid="ignore"):
            gram, log_scales = self.whitened_gram(process)
        # Rounding can make the filter of a long autoregression diverge even so.
        if not (process.is_white or np.isfinite(gram).all()):
            return self.ceiling, 1.0
        logs = np.log(np.linalg.cholesky(gram).diagonal())
        deviance = 2 * (logs.sum() + (self.df - 1) * logs[-1] + log_scales)
        return deviance, np.exp(2 * logs[-1]) / self.df

    def maximise(self, start: ArmaProcess, tol: float) -> tuple[ArmaProcess, float]:
        """Return a maximum and its deviance; ``tol`` is in standard errors."""
        deviance_at = cache(
            lambda *angles: self.deviance(start.with_angles(np.array(angles)))
        )
        if not start.is_white:
            # In these units the Hessian is near the identity, as L-BFGS assumes.
            unit = 1 / np.sqrt(2 * len(self.table))
            offsets = np.eye(len(start.angles) + 1, len(start.angles), -1) * STEP

            def value_and_slope(x: Floats) -> tuple[float, Floats]:
                values = np.array([deviance_at(*at)[0] for at in x * unit + offsets])
                return values[0], (values[1:] - values[0]) * (unit / STEP)

            best = start.angles / unit
            if np.abs(value_and_slope(best)[1]).max() > tol:
                best = fmin_l_bfgs_b(
                    value_and_slope,
                    best,
                    bounds=[(-MAX_ANGLE / unit, MAX_ANGLE / unit)] * len(start.angles),
                    pgtol=tol,
                    factr=1e-13 / np.finfo(float).eps,
                    maxfun=MAX_EVALUATIONS,
                )[0]
            start = start.with_angles(best * unit)
        deviance, sigma2 = deviance_at(*start.angles)
        return replace(start, sigma2=float(sigma2)), deviance


def fit_arma(
    table: Floats, periods: Ints, order: tuple[int, int] | None
) -> ArmaProcess:
    """Fit ARMA errors by restricted maximum likelihood.

    Parameters
    ----------
    table : (n, k + 1) an orthonormal basis of the regressors, then the least squares
        residuals; k may be 0.
    periods : (n,) increasing period of each row, or `Sampling.positions`.
    order : (p, q), or None to choose it by BIC.
    """
    basis, residuals = table[:, :-1], table[:, -1]
    if _is_exact(basis, residuals):
        return ArmaProcess(sigma2=0.0)
    likelihood = _Likelihood(table, periods)
    start = _screen(residuals, periods, order) if order else _choose_order(likelihood)
    return likelihood.maximise(start, 1e-4)[0]


def fit_sieve(
    basis: Floats,
    residuals: Floats,
    periods: Ints,
    *,
    has_levels: bool = False,
    penalty: float | None = None,
    may_persist: bool = False,
) -> ArmaProcess:
    """Approximate any linear process by an autoregression, or by an ARMA(1, 1).

    A trend, or a level for each series, takes the errors' slowest variation. A long
    autoregression would copy that hole in the residuals, and conclude that the errors
    have none. So an EM step fills it, from the AR(1) of the restricted likelihood.

    Parameters
    ----------
    basis : (n, k) orthonormal, what was fitted to get the residuals.
    has_levels : whether each series has a level of its own; the basis is then ignored.
    penalty : of each coefficient; by default that of Hannan and Quinn (1979).
    may_persist : whether to keep a positive AR(1) that does not pay that penalty.
    """
    n, k = basis.shape
    if _is_exact(basis, residuals):
        return ArmaProcess(sigma2=0.0)
    penalty = penalty or 2 * log(log(max(n, np.e**np.e)))
    basis = basis[:, : 0 if has_levels or n > AMPLE_ROWS * k else k]
    likelihood = _Likelihood(np.column_stack([basis, residuals]), periods, has_levels)
    white = ArmaProcess(sigma2=float(residuals @ residuals) / (n - k))
    if likelihood.df < 2:
        return white
    # The first limit is that of R's `ar`.
    length = likelihood.df / (likelihood.series[-1] + 1)
    most = min(int(10 * np.log10(n)), most_columns(length))
    plain = likelihood.completed(white)[:, 0] if has_levels else residuals
    first, deviance = likelihood.maximise(_start(plain, periods, (1, 0)), 0.02)
    process = _burg(likelihood.completed(first), periods, most, penalty)
    if process.order[0] > 1:
        process = replace(process, sigma2=float(likelihood.deviance(process)[1]))
    elif deviance + penalty < likelihood.deviance(white)[0]:
        process = first
    else:
        return first if may_persist and first.ar[0] > 0 else white
    # Short series cannot tell such a slow part from their own levels.
    if has_levels or n > LONG_SERIES:
        return process
    return _or_slow_part(process, likelihood, penalty)


def _or_slow_part(
    process: ArmaProcess, likelihood: _Likelihood, penalty: float
) -> ArmaProcess:
    """Return the autoregression or, if the criterion prefers it, an AR(1) under noise.

    That is an ARMA(1, 1). Each of its lags is too weak to enter an autoregression, but
    together they can double a variance (benchmarks.coverage).
    """
    residuals = _Likelihood(likelihood.completed(process)[:, :1], likelihood.periods)
    mixed = residuals.maximise(ArmaProcess((1, 1), 1.0, np.arcsin([0.8, 0.5])), 0.3)[0]
    deviance, sigma2 = likelihood.deviance(mixed)
    gain = likelihood.deviance(process)[0] - deviance
    if mixed.ar[0] > -mixed.ma[0] > 0 and gain > (2 - process.order[0]) * penalty:
        return replace(mixed, sigma2=float(sigma2))
    return process


def matching_autoregression(autocovariance: Floats) -> ArmaProcess:
    """Return the autoregression that has these first autocovariances (Yule-Walker)."""
    from statsmodels.tsa.stattools import levinson_durbin

    order = len(autocovariance) - 1
    process = _autoregression(
        levinson_durbin(autocovariance, order, isacov=True)[2][1:]
    )
    return replace(process, sigma2=autocovariance[0] / process.variance)


def partial_autocorrelations(values: Floats, periods: Ints, n_lags: int) -> Floats:
    """Return Burg's estimates, from the stretches of consecutive periods.

    The products of values (n, k) are summed over the columns.
    """
    from .autoregression import burg_step

    forward = np.array(values.reshape(len(values), -1), order="C")
    backward, gapped = forward.copy(), has_gaps(periods)
    partials, floor = np.zeros(n_lags), 1e-20 * float(np.vdot(forward, forward))
    for lag in range(1, n_lags + 1):
        forward, backward = forward[1:], backward[:-1]
        if gapped:
            broken = periods[lag:] - periods[:-lag] != lag
            forward[broken] = backward[broken] = 0
        partials[lag - 1] = burg_step(forward.ravel(), backward.ravel(), floor)
    return partials


def _is_exact(basis: Floats, residuals: Floats) -> bool:
    """Return whether the residuals are zero, or a rounding of the coefficients."""
    explained = residuals @ basis
    return bool(explained @ explained >= (1 - 1e-10) * (residuals @ residuals))


def _design_effect(residuals: Floats, periods: Ints) -> float:
    """Return the factor by which series that share shocks overstate their evidence.

    The likelihood takes them for independent, and would choose too high an order. This
    is Kish's design effect for products of errors.
    """
    if periods[-1] - periods[0] < BREAK:
        return 1.0
    first = _autoregression(partial_autocorrelations(residuals, periods, 1))
    shocks = first.whiten(residuals, periods)
    dates = RandomEffect.of(np.unique(periods % (2 * BREAK), return_inverse=True)[1])
    ratio = (dates.fitted(shocks[:, None][:, :0], shocks) or dates).ratio
    return 1 + (len(shocks) / len(dates.sizes) - 1) * (ratio / (1 + ratio)) ** 2


def _autoregression(partials: Floats) -> ArmaProcess:
    angles = np.arcsin(partials.clip(-1, 1)).clip(-MAX_ANGLE, MAX_ANGLE)
    angles[-2 * np.cumsum(np.log(np.cos(angles))) > MAX_LOG_GAIN] = 0
    return ArmaProcess((len(partials), 0), 1.0, angles)


def _burg(values: Floats, periods: Ints, max_order: int, penalty: float) -> ArmaProcess:
    """Return Burg's autoregression, of the median order under the criterion's weights.

    A lag enters gradually as the weight of the orders that hold it passes one half, so
    that a few more rows cannot make the process jump.
    """
    partials = partial_autocorrelations(values, periods, max_order)
    lags = np.arange(1, max_order + 1)
    n_pairs = np.array([np.sum(periods[j:] - periods[:-j] == j) for j in lags])
    # A correlation of m pairs has m - 2 degrees of freedom.
    gain = -(n_pairs - 2).clip(0) * np.log1p(-(partials**2).clip(max=1 - 1e-12))
    criterion = np.append(0, np.cumsum(gain - penalty))
    beyond = 1 - np.cumsum(softmax(criterion / 2))[:-1]
    shares = np.where(lags == 1, 1, 2 * beyond - 1)
    return _autoregression((partials * shares)[beyond > 0.5])


def _start(residuals: Floats, periods: Ints, order: tuple[int, int]) -> ArmaProcess:
    """Return a first guess, from which to maximise the likelihood."""
    p, q = order
    partials = partial_autocorrelations(residuals, periods, p)
    within = (steps := np.diff(periods)) < BREAK
    # Where few periods are adjacent, Burg's method sees little.
    if p and within.any() and (step := np.median(steps[within])) > 1:
        closed = np.append(0, np.cumsum(2 - within))
        neighbours = partial_autocorrelations(residuals, closed, 1)[0]
        partials = np.eye(p)[0] * np.sign(neighbours) * abs(neighbours) ** (1 / step)
    return ArmaProcess(order, 1.0, np.r_[_autoregression(partials).angles, [0.0] * q])


def _screen(residuals: Floats, periods: Ints, order: tuple[int, int]) -> ArmaProcess:
    """Fit the order to one series, which is much cheaper than to a whole design."""
    start = _start(residuals, periods, order)
    return _Likelihood(residuals[:, None], periods).maximise(start, 0.05)[0]


def _choose_order(likelihood: _Likelihood) -> ArmaProcess:
    """Return the process whose restricted likelihood has the least BIC."""
    table, periods = likelihood.table, likelihood.periods
    penalty = log(len(table)) * _design_effect(table[:, -1], periods)
    best = fit_sieve(table[:, :-1], table[:, -1], periods, penalty=penalty)
    if best.is_white:
        return best
    # Residuals of a first GLS fit: least squares leaves its own error in them.
    residuals = likelihood.completed(best)[:, 0]

    @cache
    def bic(process: ArmaProcess) -> float:
        partials = np.abs(np.sin(process.angles[process.order[0] :]))
        count = sum(process.order) + np.any(partials > RISKY_PARTIAL)
        return float(likelihood.deviance(process)[0] + count * penalty)

    most = most_columns(likelihood.df)
    for orders in (SIMPLE_ORDERS, FURTHER_ORDERS):
        feasible = (order for order in orders if sum(order) <= most)
        best = min([best, *(_screen(residuals, periods, o) for o in feasible)], key=bic)
        if best.order == (1, 0):
            break
    return best
