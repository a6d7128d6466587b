"""A curve's exposure-response band, beside its surface."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import (
    FixedLocator,
    Locator,
    LogLocator,
    MaxNLocator,
    NullLocator,
)

from .._core.typing import Bools, Floats
from .._curves.quadrature import reading_weights, split_at_holes
from .._inputs.state import require_one_response
from ._display import Display, label, legend
from ._functions import Panel, draw_bands


@dataclass(eq=False)
class ExposureResponseDisplay(Display):
    """The effect of holding a curve at each value, and when that effect arises.

    Effects are ratios under a log or logit link. The left panel marks the value of
    least effect with its interval, and the readings by their percentiles. The right one
    shows the effect of a single reading, by its value and time, and is grey where
    no training reading went so far.

    Parameters
    ----------
    panel : Panel
        The labels, ``grid``, ``estimate`` and ``bands`` of the left panel.
    minimum : (float, float, float) or None
        The value of least effect and its limits; None for a straight line.
    percentiles : ndarray of shape (101,)
        Those of the training readings.
    times, time_label : ndarray and str
        The curve's grid, and its name.
    surface : ndarray of shape (n_values, n_times)
        The effect of one reading, on the scale of the linear predictor; NaN is grey.
    is_ratio : bool
        Whether the effects are shown as ratios.
    """

    panel: Panel
    minimum: tuple[float, float, float] | None
    percentiles: Floats
    times: Floats
    time_label: str
    surface: Floats
    is_ratio: bool

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        name: str | None = None,
        window: tuple[float, float] | None = None,
        reference: float | None = None,
        cov_type: str = "auto",
        confidence_level: float = 0.95,
        ax: Any = None,
    ) -> Self:
        """Plot `Inference.exposure_response`, which explains the parameters."""
        require_one_response(estimator, "A display")
        inference = estimator.inference(cov_type, confidence_level=confidence_level)
        band = inference.exposure_response(name, window=window, reference=reference)
        curves = band.estimate, band.lower, band.upper
        edges = np.array([curve.data_matrix.ravel() for curve in curves])
        estimate, lower, upper = np.exp(edges) if band.ratio else edges
        values, times = band.surface.grid_points
        x_label, time_label = (text or "t" for text in band.surface.argument_names)
        title = "Held throughout"
        if window is not None:
            title = "Held from {:g} to {:g}".format(*window)
        surface = band.surface.data_matrix[0, ..., 0] * reading_weights(times)
        # A value's cell reaches half way to its neighbours.
        edges = _cell_edges(values, np.zeros(1))[:, None]
        surface[(edges[1:] < band.support[0]) | (edges[:-1] > band.support[1])] = np.nan
        panel = Panel(
            title + f": {band.scope}" * bool(band.scope),
            x_label,
            f"{band.ratio or 'effect'} against {_short(band.reference, values)}",
            values,
            estimate,
            {f"{100 * band.confidence_level:g}% pointwise": (lower, upper)},
        )
        is_straight = inference._pick(name)[1].term.is_straight
        return cls(
            panel,
            None if is_straight else (band.minimum, *band.minimum_interval),
            np.percentile(band.quantiles, np.arange(101)),
            times,
            time_label,
            surface,
            bool(band.ratio),
        ).plot(ax)

    def _layout(self) -> tuple[list[list[int]], tuple[float, float]]:
        return [[0, 1]], (9.5, 3.8)

    def _draw(self, axes: list[Axes]) -> None:
        self._draw_band(axes[0])
        self._draw_surface(axes[1])

    def _draw_band(self, ax: Axes) -> None:
        panel = self.panel
        ax.axhline(float(self.is_ratio), color="0.6", linewidth=0.8, zorder=0)
        handles, names = draw_bands(ax, panel), list(panel.bands)
        if self.minimum:
            least, low, high = self.minimum
            height = np.interp(least, panel.grid, panel.estimate)
            handles += ax.plot(
                [low, least, high], [height] * 3, "o-", color="C3", markevery=[1], ms=4
            )
            least_, low_, high_ = (_short(x, panel.grid) for x in self.minimum)
            names.append(f"least at {least_} ({low_} to {high_})")
        floor = np.full(len(self.percentiles), 0.015)
        handles += ax.plot(
            self.percentiles,
            floor,
            "|",
            color="0.3",
            mew=0.5,
            transform=ax.get_xaxis_transform(),
        )
        legend(ax, handles, [*names, "percentiles of the readings"])
        label(ax, x=panel.x_label, y=panel.y_label, title=panel.title)
        ax.margins(x=0)
        ax.set_yscale("log" if self.is_ratio else "linear")
        self._frame_the_usual(ax)
        if self.is_ratio:
            ax.yaxis.set_major_locator(FixedLocator(_ratio_ticks(*ax.get_ylim())))
            ax.yaxis.set_minor_locator(NullLocator())
            ax.yaxis.set_major_formatter("{x:g}")

    def _frame_the_usual(self, ax: Axes) -> None:
        """Cut off a band that flares so far in the tails as to flatten the rest."""
        (edges,) = self.panel.bands.values()
        scaled = np.log(edges) if self.is_ratio else np.array(edges)
        usual = scaled[:, self._is_usual()]
        reach = np.ptp(usual) * np.array([-0.5, 1.0]) + [usual.min(), usual.max()]
        low, high = np.clip(reach, scaled.min(), scaled.max())
        if low < high:  # The percentiles' ticks get a strip of their own.
            limits = np.array([low, high]) + (high - low) * np.array([-0.08, 0.04])
            ax.set_ylim(*(np.exp(limits) if self.is_ratio else limits))

    def _is_usual(self) -> Bools:
        """Return which values lie between the 1st and 99th percentiles."""
        first, last = self.percentiles[[1, 99]]
        return np.asarray(self.panel.grid.clip(first, last) == self.panel.grid)

    def _draw_surface(self, ax: Axes) -> None:
        values, widths, surface = (
            self.panel.grid,
            reading_weights(self.times),
            self.surface,
        )
        ax.set_facecolor("0.8")
        # The tails would otherwise take all the colour.
        known = np.nan_to_num(surface)
        usual, most = np.abs(known[self._is_usual()]).max(), np.abs(known).max()
        reach = min(2 * usual, most) or 1.0
        for run in split_at_holes(self.times):
            mesh = ax.pcolormesh(
                _cell_edges(values, np.zeros(1)),
                _cell_edges(self.times[run], widths[run]),
                surface[:, run].T,
                cmap="RdBu_r",
                vmin=-reach,
                vmax=reach,
                rasterized=True,
            )
        cut = int(known.min() < -reach) + 2 * int(known.max() > reach)
        extend = ["neither", "min", "max", "both"][cut]
        bar = ax.figure.colorbar(mesh, ax=ax, extend=extend)
        bar.set_label(self.panel.y_label, parse_math=False)
        if self.is_ratio:
            ratios = _ratio_ticks(*np.exp([-reach, reach]))
            bar.set_ticks(np.log(ratios).tolist(), labels=[f"{r:g}" for r in ratios])
        if np.ptp(self.times) >= 3:  # Lags have no halves.
            whole = MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True)
            ax.yaxis.set_major_locator(whole)
        label(ax, x=self.panel.x_label, y=self.time_label, title="One reading")


def _cell_edges(points: Floats, widths: Floats) -> Floats:
    middles = (points[1:] + points[:-1]) / 2
    return np.hstack([points[0] - widths[0] / 2, middles, points[-1] + widths[-1] / 2])


def _ratio_ticks(low: float, high: float) -> list[float]:
    """Return round ratios for a logarithmic axis, however short it is."""
    locator: Locator = MaxNLocator(7, steps=[1, 2, 5])
    if high > 6 * low:
        locator = LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=9)
    return [tick for tick in locator.tick_values(low, high) if low <= tick <= high]


def _short(value: float, grid: Floats) -> str:
    """Return a value with as many digits as its axis shows."""
    decimals = 2 - int(np.floor(np.log10(np.ptp(grid))))
    return f"{round(value, decimals):zg}"
