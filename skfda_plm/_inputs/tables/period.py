"""Readings in time, to one curve a period."""

import warnings
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
from skfda import FDataGrid

from ..._core.typing import Floats, Ints
from ..calendar import MOST, SPARSEST, TOLERANCE
from ..instants import (
    DAY,
    END_OF_DAY,
    HOUR,
    LENGTHS,
    MINUTE,
    MONTH,
    SECOND,
    month_numbers,
)
from ..labels import levels
from ..messages import counted, first_few, first_rows
from .bins import Bins, read_bins
from .long_table import LongTable, assemble, check_size, number_rows, read_readings

# Stamps that precede their step by less than this share of it come from a fast clock.
# At five minutes to the hour, which is more, they belong to the hour that is ending.
EARLY = 0.07
# The steps at which instruments are set to read.
USUAL_STEPS = np.r_[
    np.outer([1e2, 1e3, 1e4, 1e5], [1, 2, 5]).ravel(),
    np.outer(
        [SECOND, MINUTE], [1, 1.5, 2, 2.5, 3, 4, 5, 6, 10, 12, 15, 20, 30]
    ).ravel(),
    HOUR * np.array([0.75, 1, 1.5, 2, 3, 4, 6, 8, 12]),
    DAY * np.array([1, 2, 3, 5, 7, 10, 14]),
    MONTH,
]


def curves_by_period(
    table: Any, period: str | timedelta, *, time: Any = "auto", groups: Any = None
) -> pd.DataFrame:
    """Cut series of readings into one curve a day, or another period.

    Periods follow the local clock. So the hour that a change to summer time skips is
    NaN, and the hour that comes twice is averaged. Time stamps that jitter go to
    their step. A period without readings has no row, and a warning names it.

    Parameters
    ----------
    table : DataFrame or Series
        A pandas or polars table of readings, in any order.
    period : str or timedelta
        ``"hour"``, ``"day"``, ``"week"`` (from Monday), ``"month"``, ``"quarter"``,
        or ``"year"``, each labelled by its start. A pandas alias, such as ``"6h"``,
        ``"7D"``, ``"W"`` or ``"ME"``, cuts and labels as ``resample`` does.
    time : str, default="auto"
        The column or index level of time stamps. By default, the one that holds dates.
    groups : str or list of str, optional
        The columns or index levels that tell sites apart. By default, the index's
        other levels, and columns of text if time stamps are repeated.

    Returns
    -------
    DataFrame
        A curve column for each column of readings, with NaN where nothing was read.
        The sorted index holds the site, if any, and the period's label. The grid is
        the time since its start: hours within a day, days within a week or more.

    See Also
    --------
    curves_by_lag, curves_by_group

    Examples
    --------
    >>> hours = pd.date_range("2024-05-01", periods=48, freq="h")
    >>> curves_by_period(pd.DataFrame({"load": range(48)}, index=hours), "day")
                                     load
    2024-05-01   [0, ..., 23] (24 points)
    2024-05-02  [24, ..., 47] (24 points)
    """
    readings = read_readings(table, time, groups)
    periods = read_bins(period, readings)
    _refuse_stamps_at_ends(readings)
    cells = _place(readings, periods)
    step = _step_to_round_to(cells, readings, periods)
    if step:
        cells = _place(readings, periods, step)
    shape = len(cells.keys), len(cells.grid)
    check_size(*shape, len(readings.values), "Average over longer steps first.")
    positions = cells.rows * shape[1] + cells.columns
    shared = np.flatnonzero(np.bincount(positions)[positions] > 1)
    _check_shared_cells(shared, positions, readings, step)

    unit, end = periods.unit, periods.longest
    if step == MONTH:
        unit, end = "month", periods.length
    curves = {
        name: FDataGrid(
            _cell_means(values, positions, shared, shape),
            cells.grid / LENGTHS[unit],
            domain_range=(0, end / LENGTHS[unit]),
            argument_names=[f"time of {periods.name} ({unit}s)"],
        )
        for name, values in readings.values.items()
    }
    *series, last = levels(cells.keys)
    numbers = last.to_numpy()
    _warn_of_gaps(series, numbers, periods, readings)
    return assemble(curves, periods.labels(series, numbers, readings))


def _refuse_stamps_at_ends(readings: LongTable) -> None:
    """Refuse "24:00", which belongs to the day that it ends and not to the next."""
    if readings.stamps.inferred_type != "string":
        return
    midnights = readings.stamps[readings.instants.local % DAY == 0]
    if (is_end := np.asarray(midnights.str.contains(END_OF_DAY))).any():
        raise ValueError(
            f"The time is 24:00 in {first_rows(is_end, midnights)}, so the stamps "
            "mark the end of each step. Move them to its start; for hourly steps: "
            "pd.to_datetime(text.str[:10]) + pd.to_timedelta(text.str[11:16] + ':00') "
            "- pd.Timedelta('1h')."
        )


class _Cells(NamedTuple):
    """The row and column of each reading, and what the rows and columns stand for."""

    rows: Ints
    columns: Ints
    keys: pd.Index
    grid: Floats


def _place(readings: LongTable, periods: Bins, step: float | None = None) -> _Cells:
    """Place the readings at their own times, or on steps of the given length."""
    clock = periods.clock(readings)
    if step and step < DAY:
        clock = _on_steps(clock, step, readings)
    elif step:
        # An afternoon's reading stays in its day; one just before midnight moves on.
        clock = np.round(clock / (10 * MINUTE)) * 10 * MINUTE
    numbers = periods.numbers(clock)
    offsets = clock - periods.starts(numbers)
    if step == MONTH:
        offsets = MONTH * (
            month_numbers(clock) - month_numbers(periods.starts(numbers))
        )
    elif step and step >= DAY:
        offsets -= offsets % step
    rows, index = number_rows([*readings.series, pd.Index(numbers)])
    columns, grid = pd.factorize(offsets, sort=True)
    return _Cells(rows, columns, index, np.asarray(grid))


def _on_steps(clock: Floats, step: float, readings: LongTable) -> Floats:
    """Return the times without their jitter, on steps that all readings share.

    A sensor may read at any offset within the step, and at another after a restart.
    Each unbroken run's offset is the circular mean of its readings' offsets.
    """
    series = (
        number_rows(readings.series)[0] if readings.series else np.zeros(len(clock))
    )
    order, steps = np.lexsort((clock, series)), clock / step
    is_first = np.abs(np.diff(steps[order], prepend=-np.inf) - 1) > TOLERANCE
    firsts, turns = np.flatnonzero(is_first), np.exp(2j * np.pi * (steps[order] % 1))
    runs = np.add.reduceat(turns, firsts)
    # Runs that agree with the longest are pooled, as a short one's offset is noisy.
    agree = np.abs(np.angle(runs / runs[np.abs(runs).argmax()])) < 2 * np.pi * TOLERANCE
    offsets = np.angle(np.where(agree, runs[agree].sum(), runs)) / (2 * np.pi)
    offsets = (offsets + EARLY) % 1 - EARLY
    steps[order] -= offsets[np.cumsum(is_first) - 1]
    shared = offsets[0] if agree.all() and offsets[0] > EARLY else 0
    return np.asarray(steps.round() * step + round(60 * shared) * step // 60)


def _step_to_round_to(
    cells: _Cells, readings: LongTable, periods: Bins
) -> float | None:
    """Return the readings' usual step, or None if the periods share their times.

    They do not if the grid is much finer than one period's readings are.
    """
    sample = cells.rows % (1 + len(cells.rows) // 100_000) == 0
    rows, offsets = cells.rows[sample], cells.grid[cells.columns[sample]]
    order = np.lexsort((offsets, rows))
    offsets, in_one_row = offsets[order], np.diff(rows[order]) == 0
    gaps = np.diff(offsets)[in_one_row]
    gaps = gaps[gaps > 0]
    if not len(gaps):
        raise ValueError(
            f"The table has no more than one time stamp a {periods.name}, which makes "
            "no curve. Use a longer period, or curves_by_lag."
        )
    # Longer gaps span absent readings.
    short_gap = np.quantile(gaps, 1 - MOST, method="lower")
    typical = np.median(gaps[np.round(gaps / short_gap) <= 1])
    if np.diff(offsets // DAY)[in_one_row].all():  # No day is read twice.
        typical = max(typical, DAY)
    step = USUAL_STEPS[np.argmin(np.abs(np.log(USUAL_STEPS / typical)))]
    too_fine = np.diff(cells.grid).min() < (1 - TOLERANCE) * short_gap
    too_empty = len(cells.grid) * len(cells.keys) > SPARSEST * len(cells.rows)
    return float(step) if too_fine or too_empty or step == MONTH else None


def _check_shared_cells(
    shared: Ints, positions: Ints, readings: LongTable, step: float | None
) -> None:
    """Let readings share a cell only where the clock was set back between them."""
    instants, clashes = readings.instants[shared], np.zeros(len(positions), bool)
    cells = pd.DataFrame({"cell": positions[shared], "time": instants.universal})
    clashes[shared] = cells.duplicated()
    readings.refuse_repeats(clashes)
    clashes[shared] = cells.assign(
        time=instants.local - instants.universal
    ).duplicated()
    if step and clashes.any():
        rule = to_offset("MS" if step == MONTH else pd.Timedelta(step, "us")).freqstr
        raise ValueError(
            "The readings keep to no regular step: "
            f"{first_rows(clashes, readings.stamps)} would share a step of {rule!r} "
            f"with another. {readings.how_to_resample(rule)}"
        )


def _warn_of_gaps(
    series: list[pd.Index], numbers: Ints, periods: Bins, readings: LongTable
) -> None:
    steps = np.diff(numbers) * np.all([s[1:] == s[:-1] for s in series], axis=0)
    before = np.flatnonzero(steps > 1)
    if n_absent := int((steps[before] - 1).sum()):
        gaps = periods.labels(
            [s[before] for s in series], numbers[before] + 1, readings
        )
        warnings.warn(
            f"There is no row for {counted(n_absent, periods.name)} without readings. "
            f"The gaps begin at {first_few(gaps)}.",
            stacklevel=3,
        )


def _cell_means(
    values: Floats, positions: Ints, shared: Ints, shape: tuple[int, int]
) -> Floats:
    cells = np.full(shape[0] * shape[1], np.nan)
    cells[positions] = values
    means = pd.Series(values[shared]).groupby(positions[shared]).mean()
    cells[means.index] = means
    return cells.reshape(shape)
