"""A cheap model of the errors' dependence, for any sampling.

It need not be right. It tells signal from dependent noise when smoothness is chosen,
and steadies covariances that stay valid without it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from ..sampling import BREAK, Sampling
from ..typing import Floats, Ints
from .arma import ArmaProcess
from .arma_fit import best_autoregression, fit_sieve

# A random effect enters the model when its F test rejects at this level.
EFFECT_LEVEL = 0.1
# Regressors that leave fewer degrees of freedom of an effect have taken it all.
LEAST_SHOWN = 0.05
# Fewer dates than this are too few to be treated as a time series.
MIN_DATES = 20
# Of the autoregression within groups: enough for a week of days.
MAX_ORDER = 7
STRETCH_ROWS = 20_000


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
    """A part of the error that the rows of a group, or of a date, have in common.

    Attributes
    ----------
    members : (n_levels, n) orthonormal rows, each along one level's effect.
    scales : (n_levels,) the errors' standard deviation along those, over that across.
    serial : the dependence between successive dates, or None.
    """

    members: sparse.csc_array
    scales: Floats
    serial: Serial | None = None

    @property
    def share(self) -> float:
        """The effect's share of the long-run variance of a level's mean."""
        process = self.serial.process if self.serial else ArmaProcess()
        persistence = max(process.long_run_variance / process.variance, 1)
        return float(1 - 1 / (np.mean(self.scales**2) * persistence))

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


@dataclass(frozen=True, eq=False)
class WorkingModel:
    """Errors of covariance ``sigma2`` LL', where L is the product of the parts."""

    sigma2: float = 1.0
    serial: Serial | None = None
    offsets: RandomEffect | None = None
    shocks: RandomEffect | None = None

    @property
    def parts(self) -> list[Serial | RandomEffect]:
        """The factors of L."""
        return [part for part in (self.serial, self.offsets, self.shocks) if part]

    @property
    def is_white(self) -> bool:
        """Whether the errors are independent."""
        return not self.parts

    def whiten(self, values: Floats) -> Floats:
        """Return L⁻¹ values, for values of shape (n,) or (n, k)."""
        for part in self.parts:
            values = part.whiten(values)
        return values

    def loadings(self, influence: Floats) -> Floats:
        """Return L' influence, as `ArmaProcess.loadings` does."""
        for part in self.parts:
            influence = part.loadings(influence)
        return influence

    def spread(self, table: Floats) -> Floats:
        """Return the covariance of ``table.T @ errors``.

        A long autoregression is taken in independent stretches, which spares a copy of
        the table.
        """
        serial = self.serial
        if not serial or self.offsets or self.shocks:
            parts: Iterable[Floats] = [self.loadings(table)]
        else:
            count = -(-len(table) // STRETCH_ROWS)
            stretches = (np.array_split(a, count) for a in (table, serial.positions))
            parts = map(serial.process.loadings, *stretches)
        return np.asarray(self.sigma2 * sum(part.T @ part for part in parts))


def fit_working_model(
    basis: Floats, residuals: Floats, sampling: Sampling
) -> WorkingModel:
    """Fit the parts that the sampling allows and the residuals show.

    One series gets an autoregression. Groups get an offset each and, if they are
    dated, an autoregression within them; rows of one date get a shared shock.
    ``basis`` (n, k), orthonormal, is what was fitted to get the residuals.
    """
    if sampling.is_series:
        process = fit_sieve(basis, residuals, sampling.positions)
        return WorkingModel(process.sigma2, _serial(process, sampling.positions))
    model = WorkingModel()
    if residuals.any():
        model = _fit_parts(basis, residuals, sampling)
    white = model.whiten(residuals)
    df = max(len(basis) - basis.shape[1], 1)
    return replace(model, sigma2=float(white @ white) / df)


def unordered(sampling: Sampling) -> Sampling:
    """Return the same rows and groups, without their order."""
    return replace(sampling, periods=None, shared_time=False)


def indicators(labels: Ints, values: Floats) -> sparse.csc_array:
    """Return the (n_levels, n) matrix that sums rows, times ``values``, by label."""
    return sparse.csc_array((values, labels, np.arange(len(labels) + 1)))


def _fit_parts(basis: Floats, residuals: Floats, sampling: Sampling) -> WorkingModel:
    groups, ones = sampling.groups, np.ones(len(basis))

    def offsets(values: Floats, pattern: Floats = ones) -> RandomEffect | None:
        return None if groups is None else _fit_effect(groups, pattern, basis, values)

    # Where periods only count the rows, nothing may depend on their order.
    if sampling.periods is None or not sampling.shared_time:
        return WorkingModel(offsets=offsets(residuals))

    dates, labels = np.unique(sampling.periods, return_inverse=True)
    model = WorkingModel()
    if groups is not None:
        # Each part is estimated with the others roughly taken out.
        rough = WorkingModel(shocks=_fit_effect(labels, ones, basis, residuals))
        own = rough.whiten(residuals)
        model = WorkingModel(offsets=offsets(own))
        if not sampling.has_ties:
            visits = np.arange(len(groups)) + 2 * BREAK * groups
            length = min(len(groups) // (groups[-1] + 1), 5 * MAX_ORDER)
            penalty = np.log(len(groups))
            process = best_autoregression(model.whiten(own), visits, length, penalty)
            if serial := _serial(process, visits):
                filtered = offsets(serial.whiten(own), serial.whiten(ones))
                model = WorkingModel(serial=serial, offsets=filtered)
    shocks = _fit_effect(labels, ones, basis, model.whiten(residuals), dates)
    return replace(model, shocks=shocks)


def _serial(process: ArmaProcess, positions: Ints) -> Serial | None:
    return None if process.is_white else Serial(process, positions)


def analyse_variance(
    labels: Ints, pattern: Floats, basis: Floats, residuals: Floats
) -> tuple[float, float, float]:
    """Return an effect's variance over that of the rest, and F with its p-value.

    The effect adds ``pattern`` times one draw for each label. All three are NaN where
    the regressors leave nothing of it.
    """
    members, sizes = level_members(labels, pattern)
    sums, fitted = members @ residuals, members @ basis
    shown = 1 - np.einsum("ij,ij->i", fitted, fitted)
    df_between = shown.sum()
    df_within = max(len(basis) - basis.shape[1] - df_between, 0)
    total, between = residuals @ residuals, sums @ sums
    if df_between < LEAST_SHOWN or not total:
        return np.nan, np.nan, np.nan
    # One pseudo-observation keeps the ratio finite where levels have a row or two.
    within = (max(total - between, 0) + total / len(basis)) / (df_within + 1)
    f = between / df_between / within
    ratio = (f - 1) * df_between / (sizes @ shown)
    # Satterthwaite's, as regressors may take only part of a contrast of the levels.
    squares = 2 * df_between - len(sizes) + np.sum((fitted.T @ fitted) ** 2)
    p_value = special.fdtrc(df_between**2 / squares, df_within + 1, f)
    return float(ratio), float(f), float(p_value)


def level_members(labels: Ints, pattern: Floats) -> tuple[sparse.csc_array, Floats]:
    """Return `RandomEffect.members`, and each level's sum of the squared pattern."""
    sizes = np.asarray(np.bincount(labels, pattern**2), np.float64)
    return indicators(labels, pattern / np.sqrt(sizes[labels])), sizes


def _fit_effect(
    labels: Ints,
    pattern: Floats,
    basis: Floats,
    residuals: Floats,
    dates: Ints | None = None,
) -> RandomEffect | None:
    """Fit an effect; with ``dates`` for its levels, it may follow an autoregression."""
    ratio, _, p_value = analyse_variance(labels, pattern, basis, residuals)
    if np.isnan(ratio):
        return None
    ratio = max(ratio, 0) * (p_value < EFFECT_LEVEL)
    members, sizes = level_members(labels, pattern)
    scales, serial = np.sqrt(1 + ratio * sizes), None
    if dates is not None and len(dates) >= MIN_DATES:
        means, penalty = members @ residuals / scales, np.log(len(dates))
        process = best_autoregression(means, dates, len(dates) // 2, penalty)
        serial = _serial(replace(process, sigma2=1 / process.variance), dates)
    return RandomEffect(members, scales, serial) if ratio or serial else None
