"""A curve's exposure-response band, beside its surface."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from .._core.typing import Floats
from .._curves.quadrature import reading_weights, split_at_holes
from ._display import Display, label, legend
from ._functions import Panel, draw_bands

# Beyond these percentiles of the readings, the estimate rests on few of them.
TAILS = 1, 99


@dataclass(eq=False)
class ExposureResponseDisplay(Display):
    """The effect of holding a curve at each value, and when that effect arises.

    Effects are ratios under a log or logit link. The left panel marks the value of
    least effect with its interval, and the readings by their percentiles. The right one
    shows the effect of a single reading, by its value and time.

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
        The effect of one reading, on the scale of the linear predictor.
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
        inference = estimator.inference(cov_type, confidence_level=confidence_level)
        band = inference.exposure_response(name, window=window, reference=reference)
        curves = np.vstack(
            [c.data_matrix for c in (band.estimate, band.lower, band.upper)]
        )
        estimate, lower, upper = (np.exp(curves) if band.ratio else curves)[..., 0]
        (values, times), (x_label, time_label) = (
            band.surface.grid_points,
            band.surface.argument_names,
        )
        time_label = time_label or "t"
        part = (
            f"{time_label} from {window[0]:g} to {window[1]:g}"
            if window
            else "throughout"
        )
        panel = Panel(
            f"Held {'for ' * bool(window)}{part}"
            + f": {band.scope}" * bool(band.scope),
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
            band.surface.data_matrix[0, ..., 0] * reading_weights(times),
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
        if self.is_ratio:
            ax.set_yscale("log")
            low, high = ax.get_ylim()
            wide = LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,))
            ax.yaxis.set_major_locator(
                wide if high > 6 * low else MaxNLocator(7, steps=[1, 2, 5])
            )
            ax.yaxis.set_minor_locator(NullLocator())
            ax.yaxis.set_major_formatter("{x:g}")
        ax.margins(x=0)

    def _draw_surface(self, ax: Axes) -> None:
        values, widths = self.panel.grid, reading_weights(self.times)
        usual = np.clip(values, *self.percentiles[list(TAILS)]) == values
        # The tails would otherwise take all the colour.
        reach = np.abs(self.surface[usual]).max() or 1.0
        norm = CenteredNorm(0, min(2 * reach, np.abs(self.surface).max() or 1.0))
        for run in split_at_holes(self.times):
            times, ends = self.times[run], widths[run][[0, -1]] / 2
            mesh = ax.pcolormesh(
                np.r_[values[0], (values[1:] + values[:-1]) / 2, values[-1]],
                np.r_[
                    times[0] - ends[0],
                    (times[1:] + times[:-1]) / 2,
                    times[-1] + ends[1],
                ],
                self.surface[:, run].T,
                cmap="RdBu_r",
                norm=norm,
                rasterized=True,
            )
        low, high = self.surface.min() < -norm.vmax, self.surface.max() > norm.vmax
        extend = ["neither", "min", "max", "both"][int(low) + 2 * int(high)]
        bar = ax.figure.colorbar(mesh, ax=ax, extend=extend)
        bar.set_label(self.panel.y_label, parse_math=False)
        if self.is_ratio:
            ratios = MaxNLocator(6, steps=[1, 2, 5]).tick_values(
                *np.exp([norm.vmin, norm.vmax])
            )
            ratios = ratios[np.abs(np.log(ratios.clip(1e-300))) <= norm.vmax]
            bar.set_ticks(np.log(ratios).tolist(), labels=[f"{r:g}" for r in ratios])
        if np.ptp(self.times) >= 3:  # Lags have no halves.
            ax.yaxis.set_major_locator(
                MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True)
            )
        label(ax, x=self.panel.x_label, y=self.time_label, title="One reading")


def _short(value: float, grid: Floats) -> str:
    """Return a value with as many digits as its axis shows."""
    decimals = 2 - int(np.floor(np.log10(np.ptp(grid))))
    return f"{round(value, decimals):zg}"
