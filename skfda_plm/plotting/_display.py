"""What all displays share: their panels, and text that is never read as mathematics."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.gridspec import GridSpec
from matplotlib.ticker import FuncFormatter, MaxNLocator

# The most series that are each drawn over time.
MAX_SERIES = 6


class Display(ABC):
    """A picture of one or more panels."""

    ax_: Axes
    axes_: Any
    figure_: Any

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes or list of Axes, optional
            One for each panel, or one whose space the panels share. By default, a new
            figure.

        Returns
        -------
        self
        """
        mosaic, size = self._layout()
        count = np.max(mosaic) + 1
        if ax is None:
            figure = plt.figure(figsize=size, layout="constrained")
            axes = _panels(figure, figure.add_gridspec(*np.shape(mosaic)), mosaic)
        elif isinstance(ax, Axes) and count > 1:
            ax.set_axis_off()
            axes = _panels(ax.figure, _grid_within(ax, *np.shape(mosaic)), mosaic)
        else:
            axes = list(np.ravel(np.array(ax, dtype=object)))
        if len(axes) != count:
            raise ValueError(
                f"This display has {count} panels, but ax has {len(axes)}."
            )
        self._draw(axes)
        self.axes_ = np.array(axes, dtype=object)
        self.ax_, self.figure_ = axes[0], axes[0].figure
        return self

    @abstractmethod
    def _layout(self) -> tuple[list[list[int]], tuple[float, float]]:
        """Return the panel of each cell (-1 for none), and the figure's size."""

    @abstractmethod
    def _draw(self, axes: list[Axes]) -> None:
        """Draw the panels."""


def _grid_within(ax: Axes, n_rows: int, n_columns: int) -> Any:
    if space := ax.get_subplotspec():
        return space.subgridspec(n_rows, n_columns)
    # Axes from add_axes or inset_axes belong to no grid.
    box = ax.get_position()
    edges = {"left": box.x0, "right": box.x1, "bottom": box.y0, "top": box.y1}
    return GridSpec(n_rows, n_columns, hspace=0.5, wspace=0.35, **edges)


def _panels(figure: Any, grid: Any, mosaic: list[list[int]]) -> list[Axes]:
    cells = (np.nonzero(np.equal(mosaic, panel)) for panel in range(np.max(mosaic) + 1))
    return [
        figure.add_subplot(grid[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
        for rows, columns in cells
    ]


def label(ax: Axes, *, x: str = "", y: str = "", title: str = "") -> None:
    """Label the axes; a user's ``$`` stays a dollar sign."""
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.set_title(title, parse_math=False)


def legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Add a legend that shows every name as it is."""
    box = ax.legend(handles, [""] * len(names), fontsize="small")
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)


def zero_line(ax: Axes) -> None:
    """Mark zero, behind the data."""
    ax.axhline(0, color="0.6", linewidth=0.8, zorder=0)


def whole_ticks(ax: Axes) -> None:
    """Put the x axis' ticks at whole numbers."""
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))


def time_axis(ax: Axes, index: pd.Index, *, ordered: bool = True) -> tuple[Any, str]:
    """Return the rows' dates, numbers or else positions, and the axis' name.

    Rows that are ``ordered`` stay in their order. Positions show the rows' labels.
    """
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.inferred_type in ("datetime64", "date"):
        locator = AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        dates = pd.DatetimeIndex(index).tz_localize(None)
        return dates.to_numpy(), str(index.name or "date")
    whole_ticks(ax)
    name, is_numbered = str(index.name or "row"), index.dtype.kind in "fiu"
    if is_numbered and (index.is_monotonic_increasing or not ordered):
        return index.to_numpy(), name
    ax.xaxis.set_major_formatter(FuncFormatter(partial(_label_at, index)))
    return np.arange(len(index)), name


def _label_at(index: pd.Index, position: float, _: Any) -> str:
    is_row = position % 1 == 0 and 0 <= position < len(index)
    return str(index[int(position)]).replace("$", r"\$") if is_row else ""
