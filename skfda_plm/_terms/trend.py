"""A smooth function of time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from scipy.linalg import null_space

from .._core.tuning.choice import Search
from .._core.tuning.priors import N_WAVES, smoothness_priors
from .._core.typing import Floats
from .._inputs.parameters import check_number
from .base import Sample
from .function_space import spline_knots
from .smooth import SplineTerm

N_STEPS = 101
# Studies of daily deaths give the baseline 7 degrees of freedom a year; shrinkage needs
# some to spare.
SPLINES_A_YEAR = 10
MAX_SHRUNK, MAX_DF = 300, 1000


class TrendTerm(SplineTerm):
    """The trend, in periods from the first training row.

    Its slope at the end of the data is mostly noise. So it goes on as a random walk
    would, at its mean slope, and that drift fades over the length of the data.
    """

    drifts = True

    def __init__(self, sample: Sample, trend: float) -> None:
        self.timeline, self.setting = sample.timeline, ("trend", trend)
        super().__init__("trend", sample, self.size(sample), "period")

    def size(self, sample: Sample) -> int:
        """Return the number of splines: enough for the seasons of every year."""
        times, instants = np.unique(self.values(sample)), self.timeline.instants
        size = np.clip(len(times) ** 0.5, 6, 100)
        if instants is not None and instants.kind == "dates":
            years = np.ptp(times) / self.timeline.cycle_length("year")
            size = max(size, min(SPLINES_A_YEAR * years, len(times) / 4, MAX_SHRUNK))
        return int(size)

    def search_among(self, points: Floats, to_coef: Floats) -> Search:
        """Return priors that reach the finest waves that the splines can follow."""
        priors = smoothness_priors(points, to_coef, n_waves=max(N_WAVES, len(to_coef)))
        return Search(priors=priors, of_time=True)

    def values(self, sample: Sample) -> Floats:
        """Return the rows' time."""
        return sample.timeline.times(sample.rows)

    def dates(self) -> pd.Index:
        """Return the dates of the grid."""
        return self.timeline.to_labels(self.basis.grid_points[0])

    def beyond(self, spline: BSpline, ends: Floats, distances: Floats) -> Floats:
        """Return the damped drift."""
        path = self._path(spline)
        return np.outer(np.tanh(distances / np.ptp(spline.t)), path[-1] - path[0])

    def unknown_variance(self, sample: Sample, coef: Floats) -> Floats:
        """Return how far the trend may stray: as far as it did, usually or lately."""
        knots, times = self.spline.t, self.values(sample)
        reach: Floats = np.abs(times - times.clip(knots[0], knots[-1])) / np.ptp(knots)
        if not reach.any():
            return reach
        path = self._path(BSpline(knots, self.spline.c @ coef, 3))
        steps, rise = np.linspace(0, 1, N_STEPS), path[-1] - path[0]
        bridge = path - path[0] - rise * steps
        lags = np.arange(1, N_STEPS // 2)
        usual = [np.mean((bridge[lag:] - bridge[:-lag]) ** 2) for lag in lags]
        # A random walk's bridge strays by h (1 - h), and its future by h (1 + h).
        strays = np.maximum(usual, bridge[-1 - lags] ** 2) / (1 - steps[lags])
        strays = np.maximum.accumulate(np.append(0, strays))
        variance = np.interp(reach, steps[: len(strays)], strays)
        variance *= np.maximum(reach / steps[lags[-1]], 1) * (1 + reach)
        return np.asarray(variance + (rise * (reach - np.tanh(reach))) ** 2)

    def _path(self, spline: BSpline) -> Floats:
        return np.asarray(spline(np.linspace(spline.t[0], spline.t[-1], N_STEPS)))


class NaturalTrendTerm(TrendTerm):
    """An unpenalised natural spline, with knots at quantiles of the times."""

    def size(self, sample: Sample) -> int:
        """Return the degrees of freedom that were asked for."""
        df, n_times = round(self.setting[1]), len(np.unique(self.values(sample)))
        if df > (most := min(n_times // 2, MAX_DF)):
            raise ValueError(
                f"trend={df} is too many degrees of freedom: with {n_times} periods, "
                f"at most {most} work. trend=True chooses them."
            )
        return int(df)

    def splines(self, distinct: Floats, size: int) -> tuple[Floats, Floats]:
        """Return those that are straight at both ends, but for the constant."""
        knots = spline_knots(distinct, size + 3)
        bends = BSpline(knots, np.eye(size + 3), 3)(distinct[[0, -1]], nu=2)
        bends /= np.linalg.norm(bends, axis=1, keepdims=True)
        return knots, null_space(np.vstack([bends, np.ones(size + 3)]))

    def search_among(self, points: Floats, to_coef: Floats) -> Search:
        """Return no search."""
        return Search(of_time=True)


def trend_terms(trend: Any, sample: Sample) -> list[TrendTerm]:
    """Return the term that ``trend`` asks for, if any."""
    if isinstance(trend, bool | np.bool_):
        return [TrendTerm(sample, True)] if trend else []
    check_number("trend", trend, at_least=0, options=(True, False))
    return [NaturalTrendTerm(sample, trend)] if round(trend) else []
