"""Predictions against outcomes, for rows in no order."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator
from sklearn.metrics import PredictionErrorDisplay
from sklearn.pipeline import Pipeline

from .._inputs.response import read_target
from ._display import Display, label, legend


@dataclass(eq=False)
class PredictionDisplay(Display):
    """Observed against predicted, and the errors, each with the prediction intervals.

    The panels are the two kinds of scikit-learn's ``PredictionErrorDisplay``.

    Parameters
    ----------
    predictions : DataFrame
        ``mean``, ``lower`` and ``upper`` as from ``predict_interval``, and
        ``observed``.
    name : str, default="y"
        The response's name.
    """

    predictions: pd.DataFrame
    name: str = "y"

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        covariates: Any = None,
        sample_weight: Any = None,
        confidence_level: float = 0.95,
        ax: Any = None,
    ) -> Self:
        """Plot ``predict_interval`` against ``y``; a pipeline may end in the model.

        Use rows that the model has not seen: it fits its own better than new ones.
        """
        while isinstance(estimator, Pipeline):
            X = estimator[:-1].transform(X) if len(estimator) > 1 else X
            estimator = estimator[-1]
        predictions = estimator.predict_interval(
            X,
            covariates,
            sample_weight=sample_weight,
            confidence_level=confidence_level,
        )
        predictions["observed"] = read_target(y, estimator._read(X, covariates))
        return cls(predictions, str(getattr(y, "name", None) or "y")).plot(ax)

    def _layout(self) -> tuple[list[list[int]], tuple[float, float]]:
        return [[0, 1]], (9, 4.2)

    def _draw(self, axes: list[Axes]) -> None:
        columns = ["observed", "mean", "lower", "upper"]
        y, mean, lower, upper = self.predictions[columns].to_numpy(float).T
        is_outside = (y < lower) | (y > upper)
        dots = {"s": 12, "color": np.where(is_outside, "C3", "k"), "zorder": 3}
        for ax, kind, base in zip(axes, ("actual", "residual"), (0, mean), strict=True):
            bars = ax.vlines(mean, lower - base, upper - base, color="C0", alpha=0.3)
            PredictionErrorDisplay(y_true=y, y_pred=mean).plot(
                ax,
                kind=f"{kind}_vs_predicted",
                scatter_kwargs=dots,
                line_kwargs={"color": "0.6", "linestyle": "-", "linewidth": 0.8},
            )
        ends = min(y.min(), lower.min()), max(y.max(), upper.max())
        margin = 0.03 * (ends[1] - ends[0]) or 1
        limits = ends[0] - margin, ends[1] + margin
        axes[0].xaxis.set_major_locator(AutoLocator())
        axes[0].yaxis.set_major_locator(AutoLocator())
        axes[0].set(xlim=limits, ylim=limits)
        axes[0].set_adjustable("box")
        rmse, x = np.sqrt(np.mean((y - mean) ** 2)), f"predicted {self.name}"
        label(axes[0], x=x, y=f"observed {self.name}", title=f"RMSE {rmse:.3g}")
        inside = f"{np.sum(~is_outside)} of {len(y)} inside their intervals"
        label(axes[1], x=x, y="observed - predicted", title=inside)
        handles: list[Artist] = [bars, *axes[0].plot([], [], "C3o", ms=3.5)]
        legend(axes[0], handles, ["prediction interval", "outside it"])
