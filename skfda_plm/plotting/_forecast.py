"""Forecasts against outcomes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ._display import Display, label, legend, time_axis


@dataclass(eq=False)
class ForecastDisplay(Display):
    """Forecasts with their intervals, and what happened.

    To plot a `backtest`, use ``ForecastDisplay(result).plot()``.

    Parameters
    ----------
    forecast : DataFrame
        ``mean``, ``lower`` and ``upper``, and ``observed`` where outcomes are known.
    name : str, default="y"
        The response's name.
    """

    forecast: pd.DataFrame
    name: str = "y"

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        covariates: Any = None,
        one_step: bool = False,
        confidence_level: float = 0.95,
        ax: Axes | None = None,
    ) -> Self:
        """Plot ``estimator.forecast`` of new rows, against their outcomes ``y``.

        Only with ``one_step`` does a forecast use the outcomes before it.
        """
        options = {"covariates": covariates, "confidence_level": confidence_level}
        # Passing y has it checked against the rows, whether or not it is used.
        forecast = estimator.forecast(X, y, **options)
        if y is not None:
            forecast = forecast if one_step else estimator.forecast(X, **options)
            forecast["observed"] = np.ravel(np.asarray(y, dtype=float))
        return cls(forecast, str(getattr(y, "name", None) or "y")).plot(ax)

    def _layout(self) -> tuple[list[list[int]], tuple[float, float]]:
        return [[0]], (9, 3.4)

    def _draw(self, axes: list[Axes]) -> None:
        (ax,) = axes
        times, x_label = time_axis(ax, self.forecast.index)
        times, table = np.sort(times), self.forecast.iloc[np.argsort(times)]
        handles: dict[str, Artist] = {
            "forecast": ax.plot(times, table["mean"], color="C0", linewidth=1)[0],
            "prediction interval": ax.fill_between(
                times,
                table["lower"],
                table["upper"],
                color="C0",
                alpha=0.25,
                linewidth=0,
            ),
        }
        if "observed" in table:
            handles["observed"] = ax.plot(times, table["observed"], "k.", markersize=3)[
                0
            ]
        legend(ax, list(handles.values()), list(handles))
        label(ax, x=x_label, y=self.name)
