"""A stationary, invertible ARMA process and its covariance as a filter."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..runtime import for_compiled
from ..typing import Bools, Floats, Ints

# The step of the delta method's finite differences.
NUDGE = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class ArmaProcess:
    """The errors' model, V_t = Σ ar_j V_(t-j) + e_t + Σ ma_j e_(t-j).

    Attributes
    ----------
    order : (int, int)
        AR and MA order; (0, 0) means independent errors.
    sigma2 : float
        Variance of the innovations e.
    angles : ndarray of shape (p + q,)
        Arcsines of the partial correlations of both polynomials. Any values give a
        stationary, invertible process, and each has a sampling variance near 1/n.
    """

    order: tuple[int, int] = (0, 0)
    sigma2: float = 1.0
    angles: Floats = field(default_factory=lambda: np.zeros(0))

    def __repr__(self) -> str:
        ar, ma = self.ar.round(4).tolist(), self.ma.round(4).tolist()
        return f"ArmaProcess(ar={ar}, ma={ma}, sigma2={self.sigma2:.4g})"

    @property
    def is_white(self) -> bool:
        """Whether the errors are independent."""
        return self.order == (0, 0)

    @property
    def ar(self) -> Floats:
        """Autoregressive coefficients."""
        return _polynomial(self.angles[: self.order[0]])

    @property
    def ma(self) -> Floats:
        """Moving-average coefficients."""
        return -_polynomial(self.angles[self.order[0] :])

    @property
    def variance(self) -> float:
        """Variance of the errors, σ² Σ c_j²."""
        return self.sigma2 * float(self.autocovariance(1)[0])

    @property
    def long_run_variance(self) -> float:
        """Limit of n times the variance of the errors' mean, σ² (Σ c_j)²."""
        return self.sigma2 * float((1 + self.ma.sum()) / (1 - self.ar.sum())) ** 2

    def persistence(self, n_rows: int) -> Floats:
        """Return how dependence inflates the variances of a mean and a mean square."""
        correlations = self.autocovariance(n_rows)
        correlations = correlations[1:] / correlations[0]
        window = 1 - np.arange(1, len(correlations) + 1) / n_rows
        return np.asarray(1 + 2 * np.array([correlations, correlations**2]) @ window)

    def weights(self, n_weights: int) -> Floats:
        """Return c_0, c_1, ... of the linear process V_t = Σ c_j e_(t-j)."""
        from scipy.signal import lfilter

        impulse = np.eye(1, n_weights)[0]
        ma, ar = np.append(1, self.ma), np.append(1, -self.ar)
        return np.asarray(lfilter(ma, ar, impulse))

    def with_angles(self, angles: Floats) -> Self:
        """Return the process of the same order with other parameters."""
        return type(self)(self.order, self.sigma2, angles)

    def nudged(self, n_rows: int) -> list[Self]:
        """Return it with each angle in turn moved by `NUDGE` of its standard error."""
        steps = NUDGE / np.sqrt(n_rows) * np.eye(len(self.angles))
        return [self.with_angles(self.angles + step) for step in steps]

    def innovations(self, values: Floats, periods: Ints) -> tuple[Floats, Floats]:
        """Return standardised prediction errors, and their scales.

        Here and below, ``periods`` may be `Sampling.positions` of several series.
        """
        if self.is_white:
            return values, np.ones(len(values))
        return self._filter(values, periods, np.ones(len(values), bool), False)

    def predict(
        self, values: Floats, periods: Ints, seen: Bools
    ) -> tuple[Floats, Floats]:
        """Return each row's prediction from earlier ``seen`` rows, and its scale."""
        return self._filter(values, periods, seen, True)

    def whiten(self, values: Floats, periods: Ints) -> Floats:
        """Return L⁻¹ values, where the rows' covariance is σ² LL'."""
        return self.innovations(values, periods)[0]

    def loadings(self, influence: Floats, periods: Ints) -> Floats:
        """Return L'A, for A (n, k) such that A'V = (L'A)' times the innovations."""
        p, q = self.order
        if q or not p or has_gaps(periods):
            return self.whiten(self.covariance_times(influence, periods), periods)
        from .autoregression import pass_back

        loadings = np.array(influence, np.float64, order="C")
        pass_back(loadings, self.ar)
        # The first p rows have a shorter past, and so larger innovations.
        for row in range(p - 1, 0, -1):
            pass_back(loadings[: row + 1], _polynomial(self.angles[:row]))
        loadings[:p] /= np.abs(np.cos(self.angles[::-1])).cumprod()[::-1, None]
        return loadings

    def covariance_times(self, values: Floats, periods: Ints) -> Floats:
        """Return LL' values in linear time, for ``values`` of shape (n, k)."""
        if self.is_white:
            return values
        from .kalman import add_past

        autocovariance = self.autocovariance(max(self.order) + 1)
        values, steps = for_compiled(values, np.float64), np.diff(periods)
        product = autocovariance[0] * values
        for backwards in (False, True):
            add_past(self.ar, autocovariance, steps, values, product, backwards)
        return np.asarray(product)

    def _filter(
        self, values: Floats, periods: Ints, seen: Bools, predicts: bool
    ) -> tuple[Floats, Floats]:
        from .kalman import innovations

        out, scales = innovations(
            np.sin(self.angles),
            self.order[0],
            for_compiled(periods, np.int64),
            for_compiled(values.reshape(len(values), -1), np.float64),
            for_compiled(seen, np.bool_),
            predicts,
        )
        return out.reshape(values.shape), scales

    def autocovariance(self, n_lags: int) -> Floats:
        """Return autocovariances for unit innovations."""
        if self.is_white:
            return np.eye(1, n_lags).ravel()
        from .autoregression import levinson

        p, q = self.order
        pure = levinson(np.sin(self.angles[:p]), max(p, n_lags + q))[1][: n_lags + q]
        ma = np.append(1, self.ma)
        two_sided = np.append(pure[q:0:-1], pure)
        return np.convolve(two_sided, np.correlate(ma, ma, "full"), "valid")


def has_gaps(periods: Ints) -> bool:
    """Return whether any period between the first and the last has no row."""
    return bool(periods[-1] - periods[0] >= len(periods))


def _polynomial(angles: Floats) -> Floats:
    if not len(angles):
        return np.zeros(0)
    from .autoregression import levinson

    return levinson(np.sin(angles), len(angles))[0]
