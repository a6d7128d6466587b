"""A series, to one curve of its recent past for each period."""

import logging
import re
from typing import Any

import numpy as np
import pandas as pd
from skfda import FDataGrid

from ..._core.typing import Bools, Floats, Ints
from ..calendar import Calendar, learn_calendar
from ..messages import first_rows
from ..parameters import check_number
from .long_table import LongTable, assemble, check_size, number_rows, read_readings

logger = logging.getLogger("skfda_plm")


def curves_by_lag(
    table: Any, lags: int, *, time: Any = "auto", groups: Any = None
) -> pd.DataFrame:
    """Give each row of a series the curve of its values at lags 0 to ``lags``.

    Fitted to these curves, γ is a distributed lag. Lags count periods, as the
    estimators do, and not rows: a lag that falls on an absent period is NaN. The first
    ``lags`` periods of each series have no full past, so they serve only as the past of
    later rows. The logger ``skfda_plm`` names them.

    Parameters
    ----------
    table : DataFrame or Series
        A pandas or polars table with one row a period and site, in any order.
    lags : int
        The longest lag, in periods.
    time : str, default="auto"
        The column or index level of dates or numbered periods. By default the one that
        holds dates, or else the index.
    groups : str or list of str, optional
        The columns or index levels that tell sites apart. By default, the index's
        other levels, and columns of text if dates are repeated.

    Returns
    -------
    DataFrame
        A curve column for each column of values, on the grid 0 to ``lags``. The index
        holds the table's own sites and dates, sorted by site and then by date.

    See Also
    --------
    curves_by_period, curves_by_group

    References
    ----------
    Zanobetti, A., Wand, M. P., Schwartz, J. and Ryan, L. M. (2000). Generalized
    additive distributed lag models: quantifying mortality displacement. Biostatistics
    1, 279-292.

    Examples
    --------
    >>> days = pd.to_datetime(["2024-05-01", "2024-05-02", "2024-05-03", "2024-05-05"])
    >>> frame = curves_by_lag(pd.DataFrame({"temp": [11, 12, 13, 15]}, index=days), 2)
    >>> frame["temp"].array.data_matrix[..., 0]
    array([[13., 12., 11.],
           [15., nan, 13.]])
    """
    check_number("lags", lags, at_least=1, integer=True)
    readings = read_readings(table, time, groups)
    n_rows = len(readings.stamps)
    check_size(n_rows, lags + 1, len(readings.values), "Use fewer lags or rows.")
    calendar, order, steps, is_first = _arrange(readings)

    # On this axis no lag reaches the series before, and long gaps take no memory.
    positions = np.where(is_first, lags + 1, np.minimum(steps, lags + 1)).cumsum()
    starts = np.maximum.accumulate(np.where(is_first, positions, 0))
    has_past = positions - starts >= lags
    if not has_past.any():
        raise ValueError(
            f"No series spans the {lags + 1} periods that lags={lags} needs. Use fewer "
            "lags, or include the periods before."
        )
    index = readings.labels(readings.series, readings.stamps).take(order)
    # Logged and not warned of, since nothing is amiss and no call could avoid it.
    logger.warning(
        "curves_by_lag left out the start of each series, which lacks a full past: %s.",
        first_rows(~has_past, index),
    )
    curves = {
        name: FDataGrid(
            _windows(values[order], positions, positions[has_past], lags),
            np.arange(lags + 1),
            argument_names=[_label(calendar)],
        )
        for name, values in readings.values.items()
    }
    return assemble(curves, index.take(np.flatnonzero(has_past)))


def _arrange(readings: LongTable) -> tuple[Calendar, Ints, Ints, Bools]:
    """Return the calendar and the order by series and time.

    Then, for each sorted row, the periods since the last and whether it is a first.
    """
    dates, distinct = pd.factorize(readings.instants.universal, sort=True)
    examples = np.empty(len(distinct), int)
    examples[dates] = np.arange(len(dates))
    calendar = learn_calendar(readings.instants[examples])
    series = number_rows(readings.series)[0] if readings.series else 0 * dates
    order = np.argsort(series * len(distinct) + dates)
    is_first = np.diff(series[order], prepend=-1) > 0
    steps = np.diff(calendar.periods[dates[order]], prepend=0)
    repeated = np.zeros(len(order), bool)
    repeated[order] = (steps == 0) & ~is_first
    readings.refuse_repeats(repeated)
    # The calendar gives a stray date a period of its own, which would shift the lags.
    starts = calendar.starts(calendar.dates).universal
    has_strays = not calendar.frequency and (np.diff(starts) <= calendar.step / 2).any()
    is_staggered = not is_first.all() and steps[~is_first].min() > 1
    if not calendar.regular or has_strays or is_staggered:
        first, last = readings.stamps[examples[[0, -1]]]
        raise ValueError(
            "Lags need times that lie whole periods apart, the same at all sites, but "
            f"those from {first} to {last} do not. "
            f"{readings.how_to_resample('D')} Put your own period for 'D'."
        )
    return calendar, order, steps, is_first


def _windows(values: Floats, positions: Ints, ends: Ints, lags: int) -> Floats:
    axis = np.full(positions[-1] + 1, np.nan)
    axis[positions] = values
    windows = np.lib.stride_tricks.sliding_window_view(axis, lags + 1)
    return np.ascontiguousarray(windows[:, ::-1][ends - lags])


def _label(calendar: Calendar) -> str:
    """Return the argument's name, with the unit where that is a round one."""
    if calendar.frequency or calendar.closed.any():
        return "lag (working days)" if calendar.unit else "lag"
    found = re.fullmatch(r"in steps of (\d+) ([a-z]+)", calendar.describe())
    if not found:
        return "lag"
    count, unit = found.groups()
    return f"lag ({unit}s)" if count == "1" else f"lag (steps of {count} {unit})"
