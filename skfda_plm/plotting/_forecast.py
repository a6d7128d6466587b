"""Forecasts against outcomes."""

from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from sklearn.base import is_classifier

from .._inputs.tables.long_table import as_names
from ._display import MAX_SERIES, Display, label, legend, time_axis

SHADE: dict[str, Any] = {"color": "C0", "alpha": 0.25}


@dataclass(eq=False)
class ForecastDisplay(Display):
    """Forecasts with their intervals, and what happened.

    To plot a `backtest`, use ``ForecastDisplay(result).plot()``.

    Parameters
    ----------
    forecast : DataFrame
        ``mean``, ``lower`` and ``upper``, and ``observed`` where outcomes are known.
        With a MultiIndex, the level of dates (or else the last) is time, and the others
        name the series. Each of the first six series gets a panel.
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
        sample_weight: Any = None,
        one_step: bool = False,
        confidence_level: float = 0.95,
        ax: Axes | None = None,
    ) -> Self:
        """Plot ``estimator.forecast`` of new rows, against their outcomes ``y``.

        Only with ``one_step`` does a forecast use the outcomes before it.
        """
        options = {
            "covariates": covariates,
            "sample_weight": sample_weight,
            "confidence_level": confidence_level,
        }
        # Passing y has it checked against the rows, and its dates read.
        forecast = estimator.forecast(X, y, **options)
        name = str(getattr(y, "name", None) or "y")
        if is_classifier(estimator):
            name = f"probability of {estimator.classes_[1]}"
        if y is not None:
            observed = pd.Series(y if isinstance(y, pd.Series) else np.ravel(y))
            if not one_step:
                unknown = pd.Series(np.nan, forecast.index)
                forecast = estimator.forecast(X, unknown, **options)
            if is_classifier(estimator):
                codes = dict(zip(estimator.classes_, (0, 1), strict=True))
                observed = observed.astype(object).map(codes)
            forecast["observed"] = observed.to_numpy(float, na_value=np.nan)
        return cls(_by_series(forecast, X, estimator), name).plot(ax)

    def _series(self) -> list[tuple[str, pd.DataFrame]]:
        """Return each series' name, and its rows by time."""
        index = self.forecast.index
        levels: list[Any] = list(range(index.nlevels))
        if len(levels) == 1:
            return [("", self.forecast)]
        kinds = [index.get_level_values(j).inferred_type for j in levels]
        dated = [j for j in levels if kinds[j] in ("datetime64", "date", "period")]
        levels.remove((dated or levels)[-1])
        keys = [index.get_level_values(j) for j in levels]
        series = islice(self.forecast.groupby(keys, observed=True), MAX_SERIES)
        return [(", ".join(map(str, k)), rows.droplevel(levels)) for k, rows in series]

    def _layout(self) -> tuple[list[list[int]], tuple[float, float]]:
        count = len(self._series())
        return [[j] for j in range(count)], (9, 1.4 + 2 * count)

    def _draw(self, axes: list[Axes]) -> None:
        for ax, (title, table) in zip(axes, self._series(), strict=True):
            if isinstance(self.forecast.index, pd.MultiIndex):
                table = table.sort_index()
            times, x_label = time_axis(ax, table.index)
            times, table = np.sort(times), table.iloc[np.argsort(times)]
            band = times, table["lower"], table["upper"]
            # Rows that share a date lie on no one line.
            is_line = table.index.is_unique and len(table) > 1
            line = ax.plot(times, table["mean"], "C0-" if is_line else "C0_", lw=1)[0]
            handles: dict[str, Artist] = {"forecast": line}
            if is_line:
                handles["interval"] = ax.fill_between(*band, lw=0, **SHADE)
            else:
                handles["interval"] = ax.vlines(*band, **SHADE)
            if "observed" in table:
                handles["observed"] = ax.plot(times, table["observed"], "k.", ms=3)[0]
            if ax is axes[0]:
                legend(ax, list(handles.values()), list(handles))
            label(ax, x=x_label if ax is axes[-1] else "", y=self.name, title=title)


def _by_series(forecast: pd.DataFrame, X: Any, estimator: Any) -> pd.DataFrame:
    """Return the forecasts, labelled by any groups that are named, and then by time."""
    columns = list(getattr(X, "columns", ()))
    groups, time = (getattr(estimator, key, None) for key in ("groups", "time"))
    keys, index = [*as_names(groups), time], forecast.index
    if not any(key in columns or key in index.names for key in keys if key):
        return forecast

    def values(key: Any) -> Any:
        if key in columns:
            return pd.Index(X[key], name=key)
        return index.get_level_values(key if key and key in index.names else -1)

    return forecast.set_index([values(key) for key in keys])
