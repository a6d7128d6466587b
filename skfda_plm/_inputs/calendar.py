"""The periods that dates fall in: one typical step apart, with a tolerance."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.typing import Bools, Floats, Ints
from .instants import (
    DAY,
    LENGTHS,
    MONDAY,
    MONTH,
    Instants,
    as_datetimes,
    microseconds,
    month_numbers,
    period_starts,
)
from .messages import first_rows

# A series may span this many periods, plus SPARSEST for each row. Dates further
# apart than SPARSEST steps do not keep to that step.
MAX_EMPTY_PERIODS = 100_000
SPARSEST = 10
# Dates are regular if MOST steps miss a whole number of periods by at most TOLERANCE.
# Half of all random dates do so, and months and half months always.
TOLERANCE, MOST = 0.25, 0.9
# A pattern in the rows that is less likely than this is taken to be meant.
NO_CHANCE = 1e-4
CYCLES = {name: LENGTHS[name] for name in ("day", "week", "year")}
WEEKDAYS = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
WORKING_WEEKS = [~np.isin(WEEKDAYS, ["Sat", other]) for other in ("Sun", "Fri")]


@dataclass(frozen=True, eq=False)
class Calendar:
    """The distinct dates of training in order, and how to count periods past them.

    Attributes
    ----------
    dates, periods : the dates, and the period of each, from 0.
    step : the length of a period, not counting closed days.
    closed : the weekdays that are no periods.
    unit : "D", "W" or "M" where a date stands for its whole day, week or month.
    months, first_month : how many months make such a unit, as in a quarter, and one of
        the months in which it begins, with January as 0.
    frequency : the index's own business calendar, which then does the counting.
    regular : whether the dates lie a whole number of periods apart.
    """

    dates: Instants
    periods: Ints
    step: float = 1.0
    closed: Bools = field(default_factory=lambda: np.zeros(7, bool))
    unit: str | None = None
    months: int = 1
    first_month: int = 0
    frequency: Any = None
    regular: bool = True

    @property
    def mean_step(self) -> float:
        """The time that passes in a period on average, closed days included."""
        if self.unit == "M":
            return self.step
        span = np.ptp(self.starts(self.dates[[0, -1]]).universal)
        return float(span / self.periods[-1]) if span else self.step

    def starts(self, instants: Instants) -> Instants:
        """Return the start of the day, week, month or quarter that each stands for."""
        if self.unit is None:
            return instants
        if self.unit == "M":
            start = microseconds(self._first_months(instants).view("M8[M]"))
        else:
            length = 7 * DAY if self.unit == "W" else DAY
            start = instants.local - (instants.local - MONDAY) % length
        return replace(instants, universal=start, local=start)

    def relabelled(self, instants: Instants) -> Instants:
        """Return new dates as these would label them, where one side holds periods.

        A period, such as the week that ends on a Friday, stands for any moment in it.
        """
        own, new = self.dates.span, instants.span
        if own == new:
            return instants
        if own is not None:
            starts = period_starts(instants.local, own)
        else:
            last, starts = self.dates.local[-1:], instants.local
            first = period_starts(last, new)
            if self.unit == "M":
                months = month_numbers(np.r_[first, last, starts])
                starts = microseconds(
                    (months[2:] + months[1] - months[0]).view("M8[M]")
                )
            elif self.regular:
                starts = starts + (last - first) % self.step
        return replace(instants, universal=starts, local=starts)

    def phases(self, instants: Instants, cycle: str) -> Floats:
        """Return the `phases` of the periods that the instants stand for."""
        if cycle == "year" and self.unit == "M":
            return self._first_months(instants) % 12 / 12
        return phases(self.starts(instants), cycle)

    def times(self, instants: Instants) -> Floats:
        """Return the time of any instants, in periods from the first date."""
        known, clock = self._clocks(self.dates)[0], self._clocks(instants)[0]
        if not self.regular:
            return np.asarray((clock - known[0]) / self.mean_step)
        times = np.interp(clock, known, self.periods)
        for end, outside in ((0, clock < known[0]), (-1, clock > known[-1])):
            if outside.any():
                times[outside] = self.periods[end] + self._since(end, instants[outside])
        return np.asarray(times)

    def place(self, instants: Instants, index: pd.Index) -> Ints:
        """Return the periods of new rows, whose labels are ``index``."""
        times = self.times(instants)
        ahead = times.max() - self.periods[-1]
        if ahead > MAX_EMPTY_PERIODS + SPARSEST * len(times):
            raise ValueError(
                f"The new rows reach {ahead:.0f} periods ahead, too far for the past "
                "errors to matter. Use predict."
            )
        if self.frequency and (between := times % 1 != 0).any():
            raise ValueError(
                f"The training dates are {self.describe()}, and "
                f"{first_rows(between, index)} fall between them, as a Saturday does "
                "among business days. For such rows use predict."
            )
        known, dates = (
            self.starts(self.dates).universal,
            self.starts(instants).universal,
        )
        later, first = np.unique(
            np.r_[known[-1], dates.clip(known[-1])], return_index=True
        )
        steps = np.diff(np.r_[self.periods[-1], times][first])
        steps *= 1 if self.regular else self.mean_step / self.step
        if self.regular and len(steps) > 2 and np.median(steps) <= 0.5:
            raise ValueError(
                f"The training dates are {self.describe()}, but the new ones are more "
                "frequent. Resample them to the same step."
            )
        # As in training, the steps are counted and each date gets a period of its own.
        periods = np.r_[self.periods[:-1], self.periods[-1] + _count(steps)]
        counted = np.interp(dates, np.r_[known[:-1], later], periods, left=-1)
        is_past = (dates < known[-1]) & self.regular
        return np.where(is_past, times, counted).round().astype(np.int64)

    def to_labels(self, times: Floats) -> pd.Index:
        """Return the local dates, durations or numbers at these times."""
        ends = slice(None) if self.regular else [0, -1]
        inside = np.clip(times, 0, self.periods[-1])
        values = np.interp(inside, self.periods[ends], self.dates.local[ends])
        values = values + (times - inside) * self.mean_step
        if self.dates.kind == "numbers":
            return pd.Index(values)
        dates = pd.DatetimeIndex(as_datetimes(values))
        return dates if self.dates.kind == "dates" else dates - pd.Timestamp(0)

    def describe(self) -> str:
        """Return the step, in words."""
        if self.frequency:
            return f"at the index's frequency {self.frequency.freqstr}"
        step = f"{self.step:g}"
        if self.dates.kind != "numbers":
            counts = {unit: self.step / length for unit, length in LENGTHS.items()}
            whole = [u for u, c in counts.items() if abs(round(c) / c - 1) < 0.02]
            unit = whole[-1] if whole else "second"
            count = round(counts[unit]) if whole else counts[unit]
            step = f"{count:g} {unit}{'s' * (count != 1)}"
        if not self.regular:
            return f"irregular, typically {step} apart"
        closed = ", ".join(WEEKDAYS[self.closed])
        return f"in steps of {step}" + f" except {closed}" * bool(closed)

    def _first_months(self, instants: Instants) -> Ints:
        months = month_numbers(instants.local)
        return months - (months - self.first_month) % self.months

    def _clocks(self, instants: Instants) -> Floats:
        """Return the universal and the local time (2, n), stopped on closed days."""
        if self.unit == "M":
            return np.tile(MONTH * self._first_months(instants), (2, 1))
        instants = self.starts(instants)
        clocks = np.array([instants.universal, instants.local])
        if self.closed.any():
            weeks, days = np.divmod((instants.local - MONDAY) / DAY, 7)
            passed = np.interp(days, np.arange(8), np.r_[0, self.closed.cumsum()])
            clocks -= DAY * (weeks * self.closed.sum() + passed)
        return clocks

    def _since(self, end: int, instants: Instants) -> Floats:
        """Return the periods from the first or last date to instants beyond it."""
        anchor, instants = self.starts(self.dates[[end]]), self.starts(instants)
        elapsed = (self._clocks(instants) - self._clocks(anchor)) / self.step
        farthest = np.argmax(np.abs(elapsed[0]))
        # A business calendar counts its periods one by one, so its reach is bounded.
        reach = MAX_EMPTY_PERIODS + SPARSEST * len(instants.local)
        if not self.frequency or abs(elapsed[0, farthest]) > reach:
            return _most_whole(elapsed)
        ends = as_datetimes(np.r_[anchor.universal, instants.universal[farthest]])
        zone = None if self.unit else anchor.zone
        start, stop = pd.DatetimeIndex(ends, tz="UTC").tz_convert(zone)
        sign = 1 if end else -1
        step = sign * self.frequency
        grid = sign * microseconds(pd.date_range(start, stop + step, freq=step))
        return sign * np.interp(sign * instants.universal, grid, np.arange(len(grid)))


def learn_calendar(dates: Instants) -> Calendar:
    """Return the calendar of distinct dates in increasing order."""
    blank = Calendar(dates, np.arange(len(dates.local)))
    if len(dates.local) < 2:
        return replace(blank, step=1.0 if dates.kind == "numbers" else DAY)
    own = dates.frequency
    if isinstance(own, pd.offsets.BusinessDay | pd.offsets.BusinessHour):
        forwards = own if own.n > 0 else -own
        if isinstance(own, pd.offsets.BusinessDay):
            blank = replace(blank, unit="D")
        return replace(blank, step=blank.mean_step, frequency=forwards)
    found = []
    for candidate in _candidates(blank) if dates.kind == "dates" else [blank]:
        is_distinct = np.diff(candidate.starts(dates).universal).all()
        if is_distinct and (calendar := _regular(candidate)):
            if calendar.periods[-1] == blank.periods[-1]:
                return calendar
            found.append(calendar)
    if found:
        return min(found, key=lambda calendar: calendar.periods[-1])
    steps = np.diff(dates.universal)
    step = float(np.median(steps))
    return Calendar(dates, _count(steps / step), step, regular=False)


def phases(instants: Instants, cycle: str) -> Floats:
    """Return the position in [0, 1) within the local day, week or year."""
    if cycle != "year":
        return np.asarray((instants.local - MONDAY) / CYCLES[cycle] % 1)
    years = as_datetimes(instants.local).astype("M8[Y]")
    start, end = microseconds(years), microseconds(years + np.timedelta64(1, "Y"))
    return np.asarray((instants.local - start) / (end - start))


def _candidates(blank: Calendar) -> Iterator[Calendar]:
    """Yield the units that dates may stand for, the longest first, and then none."""
    dates = blank.dates
    steps = np.diff(dates.local)
    step = np.median(steps)
    # Months differ in length, so a fixed step, such as 30 days or 25 hours, is none.
    is_fixed = len(steps) > 3 and np.mean(steps == step) >= MOST
    if step >= 28 * DAY and not is_fixed:
        yield from _month_candidates(blank)
    blank = replace(blank, closed=_closed_weekdays(dates))
    # pandas labels a week by its Sunday, and a weekly period begins on Monday.
    if step >= 7 * DAY and set(_weekdays(dates).tolist()) in ({0}, {6}):
        yield replace(blank, unit="W")
    if step > DAY / 2 and not (is_fixed and step % DAY):
        yield replace(blank, unit="D")
    yield blank


def _month_candidates(blank: Calendar) -> Iterator[Calendar]:
    """Yield years, quarters and the like, which need not begin in January."""
    local = blank.dates.local
    months = month_numbers(local)
    # The first or last working day is at most this far from the turn of a month.
    slack = 4 * DAY
    are_starts = (month_numbers(local - slack) < months).all()
    are_ends = (month_numbers(local + slack) > months).all()
    for count in (12, 6, 4, 3, 2, 1):
        if not (are_starts or are_ends):
            yield replace(blank, unit="M", months=count)
        elif not np.ptp(months % count):
            first = int(months[0] + are_ends) % count
            yield replace(blank, unit="M", months=count, first_month=first)


def _regular(blank: Calendar) -> Calendar | None:
    """Return the calendar with the longest step that the dates keep to, if any."""
    steps = np.diff(blank._clocks(blank.dates))
    if (steps[0] == steps[0, 0]).all():
        return replace(blank, step=float(steps[0, 0]))
    lengths = np.sort(steps[0, steps[0] > 0])
    for guess in np.quantile(lengths, [0.5, 1 - MOST, 0], method="lower"):
        step = lengths[np.abs(lengths / guess - 1) <= TOLERANCE].mean()
        counts = _most_whole(steps / step)
        whole = np.maximum(counts.round(), 1)
        fits = np.mean(np.abs(counts - whole) <= TOLERANCE) >= MOST
        # Any dates are whole days apart, but a day is not thereby their typical step.
        commonest = np.unique(whole, return_counts=True)[1].max()
        is_typical = 2 * np.sum(whole == 1) >= commonest
        if fits and is_typical and np.median(whole) <= SPARSEST:
            return replace(blank, periods=_count(counts), step=float(step))
    return None


def _most_whole(counts: Floats) -> Floats:
    """Choose between two clocks' counts of periods, which differ at a clock change."""
    misses = np.abs(counts - counts.round())
    return np.asarray(np.where(misses[1] < misses[0], counts[1], counts[0]))


def _count(steps: Floats) -> Ints:
    """Return the periods that lie these steps apart, each date in one of its own."""
    return np.cumsum(np.r_[0, steps.round().clip(1, 2**40)], dtype=np.int64)


def _weekdays(instants: Instants) -> Ints:
    return ((instants.local - MONDAY) // DAY % 7).astype(np.int64)


def _closed_weekdays(dates: Instants) -> Bools:
    """Return the weekdays that are too rare among frequent dates to be so by chance."""
    counts = np.bincount(_weekdays(dates), minlength=7)
    closed = counts < (1 - MOST) * counts.max()
    n_weeks = (np.ptp(dates.local) / DAY + 1) / 7
    is_weekly = np.mean(np.diff(dates.local) > (1 - TOLERANCE) * 7 * DAY) >= MOST
    if closed.any() and not is_weekly:
        # The chance that as many days are absent, at the rate of the open ones.
        n_open = n_weeks * np.sum(~closed)
        absence = (max(n_open - counts[~closed].sum(), 0) + 0.5) / (n_open + 1)
        if absence ** (n_weeks * closed.sum()) < NO_CHANCE:
            return np.asarray(closed)
    # A few working days are too few for that test, but they skip just a weekend.
    for week in WORKING_WEEKS:
        if not counts[~week].any():
            days = as_datetimes(dates.local).astype("M8[D]")
            steps = np.busday_count(days[:-1], days[1:], week.tolist())
            skipped = np.diff(days).astype(np.int64) - steps
            if skipped.any() and np.median(steps) <= 1:
                return np.asarray(~week)
    return np.zeros(7, bool)
