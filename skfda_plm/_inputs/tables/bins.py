"""The periods into which readings are cut: by name, or as pandas' resample does."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from pandas import offsets
from pandas.tseries.frequencies import to_offset

from ..._core.typing import Floats, Ints
from ..instants import (
    DAY,
    HOUR,
    LENGTHS,
    MINUTE,
    MONDAY,
    MONTH,
    as_datetimes,
    microseconds,
    month_numbers,
)
from .long_table import LongTable

NAMED_PERIODS = LENGTHS | {"quarter": 3 * MONTH}
# These are aliases of pandas' periods, which are held as their starts.
LETTERS = {"M": "month", "Q": "quarter", "Y": "year"}
# The length of each of pandas' offsets, and whether it labels a bin by its last day.
OFFSETS: dict[type, tuple[float, bool]] = {
    offsets.Day: (DAY, False),
    offsets.Week: (7 * DAY, True),
    offsets.MonthBegin: (MONTH, False),
    offsets.MonthEnd: (MONTH, True),
    offsets.QuarterBegin: (3 * MONTH, False),
    offsets.QuarterEnd: (3 * MONTH, True),
    offsets.YearBegin: (12 * MONTH, False),
    offsets.YearEnd: (12 * MONTH, True),
}


@dataclass(frozen=True)
class Bins:
    """Periods of a fixed length, or of whole months, in microseconds.

    Attributes
    ----------
    length : a multiple of `MONTH` stands for whole months.
    origin : the start of one of them.
    is_local : whether they follow the local clock, or go on through a change of it.
    by_end : whether each is labelled by its last day, and not by its start.
    alias : pandas' name for them, if they were asked for by that.
    """

    length: float
    origin: float
    is_local: bool = True
    by_end: bool = False
    alias: Any = None

    @property
    def name(self) -> str:
        """What one is called."""
        return next(
            (name for name in NAMED_PERIODS if NAMED_PERIODS[name] == self.length),
            "period",
        )

    @property
    def months(self) -> int:
        """How many months each has; 0 if its length is fixed."""
        return 0 if self.length % MONTH else int(self.length / MONTH)

    @property
    def longest(self) -> float:
        """The length of the longest."""
        years, months = divmod(self.months, 12)
        return (366 * years + 31 * months) * DAY or self.length

    @property
    def unit(self) -> str:
        """The unit of the time within one."""
        most = {"second": MINUTE, "minute": HOUR, "hour": 2 * DAY}
        return next((unit for unit in most if self.length <= most[unit]), "day")

    def numbers(self, clock: Floats) -> Ints:
        """Return the period of each time."""
        if self.months:
            return (month_numbers(clock) - self._first_month) // self.months
        return (clock - self.origin).astype(np.int64) // int(self.length)

    def starts(self, numbers: Ints) -> Floats:
        """Return the time at which each period starts."""
        if self.months:
            return microseconds(
                (numbers * self.months + self._first_month).view("M8[M]")
            )
        return np.asarray(numbers * self.length + self.origin)

    def clock(self, readings: LongTable) -> Floats:
        """Return the readings' times, on the clock that the periods follow."""
        instants = readings.instants
        if self.is_local:
            return instants.local
        return instants.universal + _first_utc_offset(readings)

    def labels(
        self, series: list[pd.Index], numbers: Ints, readings: LongTable
    ) -> pd.Index:
        """Return the rows' index, with each label as the time stamps were held."""
        times = self.starts(numbers + 1) - DAY if self.by_end else self.starts(numbers)
        starts: Any = pd.DatetimeIndex(as_datetimes(times))
        stamps = readings.stamps[:1]
        stamps = pd.DatetimeIndex(stamps) if stamps.dtype.kind == "M" else stamps
        if readings.instants.kind == "durations":
            starts -= pd.Timestamp(0)
        elif (zone := getattr(stamps, "tz", None)) and self.is_local:
            earlier = np.ones(len(starts), bool)
            starts = starts.tz_localize(
                zone, ambiguous=earlier, nonexistent="shift_forward"
            )
        elif zone:
            starts -= pd.Timedelta(microseconds=_first_utc_offset(readings))
            starts = starts.tz_localize("UTC").tz_convert(zone)
        if isinstance(stamps, pd.DatetimeIndex | pd.TimedeltaIndex):
            starts = starts.as_unit(stamps.unit)
        elif isinstance(stamps, pd.PeriodIndex) and self.alias:
            with suppress(ValueError):  # Such as "MS", which names no periods.
                starts = starts.to_period(self.alias)
        return readings.labels(series, starts.rename(stamps.name))

    @property
    def _first_month(self) -> int:
        return int(month_numbers(np.array([self.origin]))[0])


def read_bins(period: Any, readings: LongTable) -> Bins:
    """Return the periods that a name, a length or one of pandas' aliases stands for."""
    kind = readings.instants.kind
    if kind == "numbers":
        raise TypeError(
            "The table has no time stamps. Convert its times with pd.to_datetime or "
            "pd.to_timedelta; for numbered periods use curves_by_group."
        )
    alias = None if str(period) in NAMED_PERIODS else period
    if length := NAMED_PERIODS.get(LETTERS.get(str(period), str(period))):
        origin = MONDAY if kind == "dates" and length == 7 * DAY else 0
        return Bins(length, origin, is_local=length > HOUR, alias=alias)
    offset, length, by_end = _read_alias(period)
    first = readings.instants.local.min()
    if kind == "durations":
        return Bins(length, first)
    first -= first % DAY
    if offset is None:
        return Bins(length, first, is_local=False, alias=alias)
    # pandas' bins depend on the first day alone.
    day = pd.DatetimeIndex(as_datetimes(np.array([first])))
    label = pd.Series(0, day).resample(offset).size().index[:1]
    origin = float(microseconds(label)[0]) + by_end * DAY
    return Bins(length, origin, by_end=by_end, alias=alias)


def _read_alias(period: Any) -> tuple[Any, float, bool]:
    """Return the calendar offset, if it is one, its length, and `Bins.by_end`."""
    offset: Any = period
    if isinstance(period, timedelta | np.timedelta64):
        # Whole days follow the local clock, however they are written.
        days, rest = divmod(pd.Timedelta(period), pd.Timedelta(days=1))
        offset = period if rest else offsets.Day(days)
    with suppress(ValueError, TypeError):
        offset = to_offset(offset)
    if type(offset) in OFFSETS and offset.n > 0:
        length, by_end = OFFSETS[type(offset)]
        return offset, offset.n * length, by_end
    if isinstance(offset, str | timedelta | np.timedelta64 | offsets.Tick):
        with suppress(ValueError):
            if (length := pd.Timedelta(offset) / pd.Timedelta(microseconds=1)) >= 1:
                return None, length, False
    raise ValueError(
        f"period={period!r} is none of {', '.join(map(repr, NAMED_PERIODS))}, nor a "
        "length such as '6h' or '14D', nor an alias of weeks, months, quarters or "
        "years such as 'W-FRI' or 'ME'."
    )


def _first_utc_offset(readings: LongTable) -> float:
    first = np.argmin(readings.instants.universal)
    return float(readings.instants.local[first] - readings.instants.universal[first])
