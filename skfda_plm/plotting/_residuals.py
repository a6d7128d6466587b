"""The residual panel."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.stats import probplot

from .._core.typing import Floats
from ._display import MAX_SERIES, Display, label, legend, time_axis, zero_line


@dataclass(eq=False)
class ResidualDisplay(Display):
    """The residuals, their Q-Q plot, and for series their ACF, PACF and process.

    Parameters
    ----------
    residuals : Series
        By group and in time order; rows in no order, as they were given.
    correlations : DataFrame
        ``acf``, ``pacf`` and ``bound`` by lag; empty where the rows are not series.
    weights : ndarray
        c_0, c_1, and so on, of the errors' linear process.
    name : str, default="residual"
        What the series holds.
    groups : Series, optional
        The group of each residual.
    quantiles : bool, default=True
        Whether to draw the Q-Q plot, which says nothing of a classifier.
    """

    residuals: "pd.Series[float]"
    correlations: pd.DataFrame
    weights: Floats
    name: str = "residual"
    groups: "pd.Series[Any] | None" = None
    quantiles: bool = True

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
            diagnosis.residuals,
            diagnosis.correlations,
            diagnosis.weights,
            name,
            diagnosis.groups,
            not diagnosis.has_classes,
        ).plot(ax)

    def _layout(self) -> tuple[list[list[int]], tuple[float, float]]:
        if self.correlations.empty:
            return [[0, 0, 1] if self.quantiles else [0]], (10, 3.2)
        below = [1, 2, 3, 4] if self.quantiles else [1, 2, 3]
        return [[0] * len(below), below], (10, 5)

    def _draw(self, axes: list[Axes]) -> None:
        zero_line(axes[0])
        label(axes[0], x=self._draw_residuals(axes[0]), y=self.name)
        if self.quantiles:
            self._draw_quantiles(axes[1 if self.correlations.empty else 3])
        if self.correlations.empty:
            return
        acf, pacf, weights = axes[1], axes[2], axes[-1]
        lags, bound = self.correlations.index.to_numpy(), self.correlations["bound"]
        for ax, column in ((acf, "acf"), (pacf, "pacf")):
            ax.fill_between(lags, -bound, bound, color="0.88")
            _stems(ax, lags, self.correlations[column], column.upper())
        _stems(weights, np.arange(len(self.weights)), self.weights, "Process weights")

    def _draw_residuals(self, ax: Axes) -> str:
        """Draw series over time, or else groups side by side; return the axis' name."""
        values, index = self.residuals.to_numpy(), self.residuals.index
        if self.groups is None:
            times, name = time_axis(ax, index, ordered=not self.correlations.empty)
            style = "." if self.correlations.empty else "-"
            ax.plot(times, values, style, linewidth=0.8, markersize=3)
            return name
        codes, names = pd.factorize(self.groups)
        if self.correlations.empty or len(names) > MAX_SERIES:
            means = np.bincount(codes, values) / np.bincount(codes)
            ranks = np.argsort(np.argsort(means))
            ax.plot(ranks[codes], values, ".", markersize=3, alpha=0.5)
            ax.plot(np.sort(means), linewidth=1.2)
            return "group, by its mean"
        levels = [index.get_level_values(i) for i in range(index.nlevels)]
        times, name = time_axis(ax, max(levels, key=pd.Index.nunique))
        lines = [
            ax.plot(times[codes == code], values[codes == code], linewidth=0.7)[0]
            for code in range(len(names))
        ]
        legend(ax, lines, [str(group) for group in names])
        return name

    def _draw_quantiles(self, ax: Axes) -> None:
        normal, ordered = probplot(self.residuals.to_numpy(), fit=False)
        line = ordered.mean() + ordered.std() * normal
        ax.plot(normal, line, color="0.6", linewidth=0.8)
        ax.plot(normal, ordered, ".", markersize=3)
        label(ax, x="normal quantile", y=self.name, title="Q-Q")


def _stems(ax: Axes, lags: Any, heights: Any, title: str) -> None:
    zero_line(ax)
    ax.vlines(lags, 0, heights)
    ax.plot(lags, heights, ".")
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    label(ax, x="lag", title=title)
