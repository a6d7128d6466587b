"""Forecasts for a panel whose series share a shock at each date."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..errors.arma import ArmaProcess
from ..errors.arma_fit import matching_autoregression
from ..errors.effects import indicators
from ..levels import LEVEL
from ..sampling import BREAK
from ..typing import Ints
from .dynamics import Dynamics, Prediction, Track
from .residuals import Residuals

# A sum of autoregressions has a moving average, for which so many more lags stand in.
MATCHED_LAGS = 10


@dataclass(frozen=True, eq=False)
class SharedShocks:
    """A panel's errors as each date's mean, and each series' distance from that.

    In a balanced panel of like series the two are uncorrelated, so each can be
    predicted from its own past. A date with few rows counts as unobserved.

    Attributes
    ----------
    size : the usual number of rows at a date.
    means : the training dates' means.
    common, own, alone : the dynamics of the means, of the distances, and of their sum.
    """

    size: float
    means: Track
    common: Dynamics
    own: Dynamics
    alone: Dynamics

    @classmethod
    def of(cls, residuals: Residuals, level: float) -> Self | None:
        """Split the training rows' model, unless it shows no shared shocks."""
        from statsmodels.tsa.arima_process import arma_acovf

        model = residuals.model
        if not (shocks := model.shocks) or shocks.p_value > LEVEL:
            return None
        if (size := float(np.median(np.bincount(shocks.members.indices)))) < 2:
            return None
        means = _date_means(residuals.track(slice(None)), size)[0]
        # The process within series carries on the shocks, which have one of their own.
        process = model.process
        of_dates = shocks.serial.process if shocks.serial else ArmaProcess()
        n_lags = sum(process.order) + of_dates.order[0] + MATCHED_LAGS
        ar = np.convolve(np.append(1, -process.ar), np.append(1, -of_dates.ar))
        sigma2 = process.sigma2 * of_dates.sigma2 * np.mean(shocks.scales**2) / size
        ma = np.convolve(np.append(1, process.ma), np.append(1, of_dates.ma))
        common = arma_acovf(ar, ma, n_lags, sigma2)
        rest = replace(process, sigma2=process.sigma2 * (1 - 1 / size))
        both = common + rest.sigma2 * rest.autocovariance(n_lags)
        return cls(
            size,
            means.take(means.seen),
            Dynamics(matching_autoregression(common), level / size),
            Dynamics(rest, level * (1 - 1 / size)),
            Dynamics(matching_autoregression(both), level),
        )

    def predict(self, track: Track, new: Ints, alone: Prediction) -> Prediction:
        """Predict the rows at ``new``; the others are training rows.

        Where a series' latest date has too few rows, it is predicted ``alone``.
        """
        fresh, dates = _date_means(track.take(new), self.size)
        recent = self.common.recent(self.means.positions, fresh.positions)
        is_later = ~np.isin(fresh.positions, self.means.positions[recent])
        means = self.means.take(recent).merged(fresh.take(is_later))[0]
        at = means.positions.searchsorted(fresh.positions[dates])
        common = [part[at] for part in self.common.predict(means)]

        means = self.means.merged(fresh.take(is_later))[0]
        periods = _periods(track.positions)
        at = means.positions.searchsorted(periods).clip(max=len(means.positions) - 1)
        distances = track._replace(
            values=track.values - means.values[at],
            seen=track.seen & means.seen[at] & (means.positions[at] == periods),
            drift=0 * track.drift,
        )
        values, variance, level = (part[new] for part in self.own.predict(distances))
        # A series that took no part in the means lies further from them.
        series = (track.positions + BREAK) // (2 * BREAK)
        is_known = np.isin(series[new], np.delete(series, new))
        factor = np.where(is_known, 1, (self.size + 1) / (self.size - 1))
        latest = np.maximum.accumulate(track.seen * np.arange(len(series)))
        latest = np.append(0, latest)[new]
        is_alone = (track.seen & ~distances.seen)[latest]
        is_alone &= series[latest] == series[new]
        return Prediction(
            np.where(is_alone[:, None], alone.values, common[0] + values),
            np.where(is_alone, alone.process_variance, common[1] + factor * variance),
            np.where(is_alone, alone.level_variance, common[2] + factor * level),
        )


def _periods(positions: Ints) -> Ints:
    return (positions + BREAK) % (2 * BREAK) - BREAK


def _date_means(track: Track, size: float) -> tuple[Track, Ints]:
    """Return the means of each date's seen rows, and each row's date among them."""
    periods, first, dates = np.unique(
        _periods(track.positions), return_index=True, return_inverse=True
    )
    counts = np.bincount(dates, track.seen)
    values = indicators(dates, track.seen / counts.clip(1)[dates]) @ track.values
    slopes = np.bincount(dates, track.slopes) / np.bincount(dates)
    return Track(values, slopes, periods, 2 * counts > size, track.drift[first]), dates
