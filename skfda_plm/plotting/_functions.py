"""Coefficient functions with their bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from .._core.typing import Floats
from .._curves.quadrature import split_at_holes
from .._inputs.state import require_one_response
from ._display import Display, label, legend, time_axis, whole_ticks, zero_line


@dataclass(eq=False)
class Panel:
    """One function. ``bands`` holds lower and upper edges by name, the widest first.

    ``runs`` are the stretches of the grid between holes, across which nothing is drawn.
    """

    title: str
    x_label: str
    y_label: str
    grid: Any
    estimate: Floats
    bands: dict[str, tuple[Floats, Floats]]
    runs: Sequence[slice] = (slice(None),)


def banded_panel(
    inference: Any, name: str, title: str, y_label: str, cumulative: bool = False
) -> Panel:
    """Return a function of an `Inference`, with both kinds of band."""
    bands = {}
    for kind in ("simultaneous", "pointwise"):
        band = inference.band(
            name, simultaneous=kind == "simultaneous", cumulative=cumulative
        )
        edges = band.lower.data_matrix.ravel(), band.upper.data_matrix.ravel()
        bands[f"{100 * band.confidence_level:g}% {kind}"] = edges
    curve = band.estimate
    x_label = curve.argument_names[0] or "t"
    values = curve.data_matrix.ravel()
    grid = curve.grid_points[0]
    if isinstance(band.dates, pd.DatetimeIndex):
        grid, x_label = band.dates.tz_localize(None).to_numpy(), "date"
    elif band.dates is not None and band.dates.dtype.kind in "fiu":
        grid = band.dates.to_numpy()
    title += f": {band.scope}" * bool(band.scope)
    return Panel(title, x_label, y_label, grid, values, bands)


def draw_bands(ax: Axes, panel: Panel) -> list[Artist]:
    """Draw a function within its bands, and return a handle for each band."""
    fills: dict[str, Artist] = {}
    for run in panel.runs:
        grid = panel.grid[run]
        is_point = len(grid) == 1
        bands = zip(panel.bands.items(), (0.15, 0.3), strict=False)
        for (name, (lower, upper)), opacity in bands:
            fill = ax.fill_between(
                grid, lower[run], upper[run], color="C0", alpha=opacity, lw=3 * is_point
            )
            fills.setdefault(name, fill)
        ax.plot(grid, panel.estimate[run], color="C0", marker="." * is_point)
    return list(fills.values())


@dataclass(eq=False)
class FunctionsDisplay(Display):
    """Functions in a grid of panels."""

    panels: list[Panel]

    def _layout(self) -> tuple[list[list[int]], tuple[float, float]]:
        count = len(self.panels)
        width = 2 if count == 4 else min(count, 3)
        cells = np.append(np.arange(count), [-1] * (-count % width)).astype(int)
        mosaic = cells.reshape(-1, width).tolist()
        return mosaic, (2 + 3 * width, 0.8 + 2.4 * len(mosaic))

    def _draw(self, axes: list[Axes]) -> None:
        explained = False
        for ax, panel in zip(axes, self.panels, strict=True):
            zero_line(ax)
            if panel.grid.dtype.kind == "M":
                time_axis(ax, pd.DatetimeIndex(panel.grid))
            elif np.ptp(panel.grid) >= 3:  # Lags and years have no halves.
                whole_ticks(ax)
            fills = draw_bands(ax, panel)
            label(ax, x=panel.x_label, y=panel.y_label, title=panel.title)
            if len(fills) > 1 and not explained:
                legend(ax, fills, list(panel.bands))
                explained = True


class FunctionalCoefficientDisplay(FunctionsDisplay):
    """Each curve's γ, smooth term, trend and cycle, with its two kinds of band.

    Parameters
    ----------
    panels : list
        For each function its labels, ``grid``, ``estimate`` and ``bands``.
    """

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        name: str | None = None,
        cumulative: bool = False,
        cov_type: str = "auto",
        confidence_level: float = 0.95,
        ax: Any = None,
    ) -> Self:
        """Plot the bands of ``estimator.inference``, for the term ``name`` or all.

        With ``cumulative``, curves show the running sum of γ, as over lags.
        """
        require_one_response(estimator, "A display")
        inference = estimator.inference(cov_type, confidence_level=confidence_level)
        curves = estimator.functional_terms_
        names = [*curves, *getattr(estimator, "smooth_terms_", ())]
        if not names:
            raise ValueError("The model has no curves and no smooth terms.")
        panels = []
        for term in names if name is None else [name]:
            if term not in curves:
                panels.append(banded_panel(inference, term, term, "effect"))
                continue
            unit = curves[term].coef.coordinate_names[0]
            y_label = "running sum of γ" if cumulative else "γ"
            y_label += f", per {unit}" * bool(unit)
            panels.append(banded_panel(inference, term, term, y_label, cumulative))
            panels[-1].runs = split_at_holes(panels[-1].grid)
        return cls(panels).plot(ax)
