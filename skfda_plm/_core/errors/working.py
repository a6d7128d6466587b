"""The model of the errors' dependence, for any sampling.

It need not be right. It tells signal from dependent noise when smoothness is chosen,
steadies covariances that stay valid without it, and predicts the errors of new rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..linalg import orthogonal_part, orthonormal
from ..sampling import Sampling
from ..typing import Floats, Ints
from .arma import ArmaProcess
from .arma_fit import AMPLE_ROWS, fit_sieve
from .effects import RandomEffect, Serial
from .effects import indicators as indicators

STRETCH_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class WorkingModel:
    """Errors of covariance ``sigma2`` LL', where L is the product of the parts.

    Attributes
    ----------
    sigma2 : the variance of the innovations.
    serial : the process within each series.
    offsets, shocks : what the rows of a group, and those of a date, have in common;
        None where they share none, or the fit has a constant for each.
    """

    sigma2: float = 1.0
    serial: Serial | None = None
    offsets: RandomEffect | None = None
    shocks: RandomEffect | None = None

    @property
    def parts(self) -> list[Serial | RandomEffect]:
        """The factors of L."""
        effects = (
            e for e in (self.offsets, self.shocks) if e and (e.ratio or e.serial)
        )
        return [*filter(None, [self.serial]), *effects]

    @property
    def is_white(self) -> bool:
        """Whether the errors are independent."""
        return not self.parts

    @property
    def process(self) -> ArmaProcess:
        """The process within each series; it may be white."""
        process = self.serial.process if self.serial else ArmaProcess()
        return replace(process, sigma2=self.sigma2)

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
        parts = map(self.loadings, [table])
        if self.serial and len(self.parts) == 1:
            count = -(-len(table) // STRETCH_ROWS)
            pairs = (np.array_split(a, count) for a in (table, self.serial.positions))
            parts = map(self.process.loadings, *pairs)
        return np.asarray(self.sigma2 * sum(part.T @ part for part in parts))

    @property
    def variances(self) -> Floats:
        """An error's variance by source: its own, its group's and its date's."""
        own = self.process.variance
        of_group = self.sigma2 * self.offsets.ratio if self.offsets else 0
        # The process within series carries each shock on.
        return np.array([own, of_group, own * self.shocks.ratio if self.shocks else 0])

    @property
    def shares(self) -> Floats:
        """The same as shares of their sum."""
        return np.asarray(self.variances / (self.variances.sum() or 1))

    def effective_sizes(self, sampling: Sampling) -> tuple[float, float]:
        """Return how many independent rows estimate a mean, and a variance, as well."""
        n, counts = sampling.n_rows, np.ones((3, 2))
        n_series = 1 if sampling.groups is None else sampling.groups[-1] + 1
        persistence = self.process.persistence(max(n // n_series, 1))
        counts[0] = n / persistence
        for count, effect in zip(counts[1:], (self.offsets, self.shocks), strict=True):
            if effect:  # Kish's number of equally large levels.
                count[:] = effect.sizes.sum() ** 2 / (effect.sizes @ effect.sizes)
            if effect and effect.serial:
                count /= effect.serial.process.persistence(len(effect.sizes))
        counts[2] = np.maximum(counts[2] / persistence, 1)
        shares = self.shares if self.sigma2 else np.eye(3)[0]
        noise = shares**2 @ (1 / counts[:, 1]) + (1 - shares @ shares) / counts[0, 1]
        return float(1 / np.sum(shares / counts[:, 0])), float(1 / noise)


def fit_working_model(
    basis: Floats, residuals: Floats, sampling: Sampling, slopes: Floats | None = None
) -> WorkingModel:
    """Fit the parts that the sampling allows.

    One series gets an autoregression. Groups get an offset each and, if they are
    dated, an autoregression within them; rows of one date get a shared shock.

    Parameters
    ----------
    basis : (n, k) orthonormal, what was fitted to get the residuals.
    slopes : (n,) how the errors move with the linear predictor, if not by 1.
    """
    if sampling.is_series:
        process = fit_sieve(basis, residuals, sampling.positions)
        return WorkingModel(process.sigma2, _serial(process, sampling.positions))
    # Where periods only count the rows, nothing may depend on their order.
    if sampling.periods is None or not sampling.shared_time:
        return fit_within(basis, residuals, unordered(sampling), slopes)

    # Each part is estimated with the others taken out.
    dates, labels = np.unique(sampling.periods, return_inverse=True)
    by_date = RandomEffect.of(labels, slopes)
    rough = by_date.fitted(*_refitted(WorkingModel(), basis, residuals))
    model = fit_within(basis, residuals, sampling, slopes, rough)
    fit = _refitted(model, basis, residuals)
    if shocks := by_date.fitted(*fit):
        shocks = replace(shocks, serial=_fit_date_process(shocks, dates, *fit))
    return rescaled(replace(model, shocks=shocks), basis, residuals)


def fit_within(
    basis: Floats,
    residuals: Floats,
    sampling: Sampling,
    slopes: Floats | None = None,
    shocks: RandomEffect | None = None,
) -> WorkingModel:
    """Fit the groups' offsets and a process within them, apart from known shocks."""
    model = WorkingModel(shocks=shocks)
    if sampling.groups is not None:
        pattern = np.ones(len(basis)) if slopes is None else slopes
        if sampling.periods is not None and not sampling.has_ties:
            own, positions = model.whiten(residuals), sampling.positions
            process = fit_sieve(basis, own, positions, has_levels=True)
            model = replace(model, serial=_serial(process, positions))
            pattern = process.whiten(pattern, positions)
        by_group = RandomEffect.of(sampling.groups, pattern)
        offsets = by_group.fitted(*_refitted(model, basis, residuals))
        model = replace(model, offsets=offsets)
    return replace(rescaled(model, basis, residuals), shocks=None)


def unordered(sampling: Sampling) -> Sampling:
    """Return the same rows and groups, without their order."""
    return replace(sampling, periods=None, shared_time=False)


def _serial(process: ArmaProcess, positions: Ints) -> Serial | None:
    return None if process.is_white else Serial(process, positions)


def _refitted(
    model: WorkingModel, basis: Floats, residuals: Floats
) -> tuple[Floats, Floats]:
    """Return the basis and the residuals of GLS, on the whitened rows."""
    basis = orthonormal(model.whiten(basis)) if model.parts else basis
    return basis, orthogonal_part(model.whiten(residuals), basis)


def _fit_date_process(
    shocks: RandomEffect, dates: Ints, basis: Floats, residuals: Floats
) -> Serial | None:
    """Fit an autoregression to the dates' means, in units of their mean square."""
    sums, fitted = shocks.members @ residuals / shocks.scales, shocks.members @ basis
    overlaps, axes = np.linalg.eigh(fitted.T @ fitted)
    shared = orthonormal(fitted @ axes[:, overlaps > 0.5])
    # A few dates cannot show that shocks do not persist.
    left, has_shocks = orthogonal_part(sums, shared), bool(shocks.ratio)
    process = fit_sieve(shared, left, dates, may_persist=has_shocks)
    if process.is_white:
        return None
    mean_square = sums @ sums / shocks.df(basis)
    return Serial(replace(process, sigma2=process.sigma2 / mean_square), dates)


def rescaled(model: WorkingModel, basis: Floats, residuals: Floats) -> WorkingModel:
    """Return the model with the variance of its innovations."""
    n, k = basis.shape
    white = _refitted(model, basis[:, : 0 if n > AMPLE_ROWS * k else k], residuals)[1]
    return replace(model, sigma2=float(white @ white) / max(n - k, 1))
