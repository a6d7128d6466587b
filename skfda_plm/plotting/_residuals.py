"""The residual panel."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.stats import probplot

from .._core.typing import Floats
from ._display import Display, label, time_axis, zero_line


@dataclass(eq=False)
class ResidualDisplay(Display):
    """The residuals over time, their ACF, PACF and Q-Q plot, and the process's weights.

    Parameters
    ----------
    residuals : Series
        In time order.
    correlations : DataFrame
        ``acf``, ``pacf`` and ``bound`` by lag.
    weights : ndarray
        c_0, c_1, and so on, of the errors' linear process.
    name : str, default="residual"
        What the series holds.
    """

    residuals: "pd.Series[float]"
    correlations: pd.DataFrame
    weights: Floats
    name: str = "residual"

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, lags: int | None = None, ax: Any = None
    ) -> Self:
        """Plot ``estimator.diagnose(lags)``."""
        return cls.from_diagnosis(estimator.diagnose(lags), ax=ax)

    @classmethod
    def from_diagnosis(cls, diagnosis: Any, *, ax: Any = None) -> Self:
        """Plot the result of ``diagnose`` or `diagnose_residuals`."""
        name = "innovation" if diagnosis.whitened else "residual"
        return cls(
            diagnosis.residuals, diagnosis.correlations, diagnosis.weights, name
        ).plot(ax)

    def _layout(self) -> tuple[list[list[int]], tuple[float, float]]:
        return [[0, 0, 0, 0], [1, 2, 3, 4]], (10, 5)

    def _draw(self, axes: list[Axes]) -> None:
        series, acf, pacf, quantiles, weights = axes
        times, x_label = time_axis(series, self.residuals.index)
        zero_line(series)
        series.plot(times, self.residuals.to_numpy(), linewidth=0.8)
        label(series, x=x_label, y=self.name)

        lags, bound = self.correlations.index.to_numpy(), self.correlations["bound"]
        for ax, column in ((acf, "acf"), (pacf, "pacf")):
            ax.fill_between(lags, -bound, bound, color="0.88")
            _stems(ax, lags, self.correlations[column], column.upper())
        _stems(weights, np.arange(len(self.weights)), self.weights, "Process weights")

        normal, ordered = probplot(self.residuals.to_numpy(), fit=False)
        line = ordered.mean() + ordered.std() * normal
        quantiles.plot(normal, line, color="0.6", linewidth=0.8)
        quantiles.plot(normal, ordered, ".", markersize=3)
        label(quantiles, x="normal quantile", y=self.name, title="Q-Q")


def _stems(ax: Axes, lags: Any, heights: Any, title: str) -> None:
    zero_line(ax)
    ax.vlines(lags, 0, heights)
    ax.plot(lags, heights, ".")
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    label(ax, x="lag", title=title)
