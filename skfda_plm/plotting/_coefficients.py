"""The scalar coefficients with their intervals."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes

from .._inputs.state import require_one_response
from ._display import Display, label

MAX_NAMES = 30


@dataclass(eq=False)
class CoefficientDisplay(Display):
    """Coefficients of the scalar covariates, with confidence intervals.

    Parameters
    ----------
    table : DataFrame
        ``coef``, ``lower`` and ``upper`` by name. A row is shown as dropped if
        ``selected`` is false, or it has no interval.
    confidence_level : float
        The intervals' level.
    """

    table: pd.DataFrame
    confidence_level: float

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        cov_type: str = "auto",
        confidence_level: float = 0.95,
        ax: Axes | None = None,
    ) -> Self:
        """Plot the table of ``estimator.inference(cov_type, confidence_level)``.

        The intercept is left out, and so are dropped covariates among more than 30.
        """
        require_one_response(estimator, "A display")
        table = estimator.inference(cov_type, confidence_level=confidence_level).table
        table = table.loc[list(estimator.covariate_names_)].dropna(subset="coef")
        if len(table) > MAX_NAMES:
            table = table[_is_kept(table)]
        if table.empty:
            raise ValueError("The model has no constant coefficient of a covariate.")
        return cls(table, confidence_level).plot(ax)

    def _layout(self) -> tuple[list[list[int]], tuple[float, float]]:
        return [[0]], (6, min(1.2 + 0.3 * len(self.table), 20))

    def _draw(self, axes: list[Axes]) -> None:
        (ax,), table, rows = axes, self.table, range(len(self.table))
        dropped = ~_is_kept(table)
        ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
        colours = ["0.6" if d else "C0" for d in dropped]
        ax.hlines(rows, table["lower"], table["upper"], colors=colours)
        ax.scatter(table["coef"], rows, s=16, c=colours)
        names = [f"{name} (dropped)" if d else str(name) for name, d in dropped.items()]
        ax.set_yticks(rows, names, parse_math=False)
        ax.set_ylim(len(table) - 0.5, -0.5)
        label(ax, x=f"coefficient, with {100 * self.confidence_level:g}% interval")


def _is_kept(table: pd.DataFrame) -> "pd.Series[bool]":
    return table["selected"] if "selected" in table else table["lower"].notna()
