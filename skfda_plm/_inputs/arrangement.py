"""Rows sorted into series, panels, subjects or an unordered sample."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from .._core.sampling import Sampling
from .._core.typing import Floats, Ints
from .calendar import MAX_EMPTY_PERIODS, SPARSEST, Calendar, learn_calendar
from .crossing import crossed_factors
from .frame import Rows
from .instants import Instants
from .messages import counted, first_few, first_rows
from .structure import Structure, check_groups, is_sorted_on_purpose, order_by_content


@dataclass(frozen=True, eq=False)
class Arrangement:
    """How rows are ordered in time and grouped.

    Attributes
    ----------
    index : the rows' labels, in the caller's order.
    order : the rows that are used, sorted by group and then by period.
    sampling : their groups and periods.
    group_labels : the label of each group's number.
    reading : how their time was read, in words.
    calendar : None for undated rows.
    obstacle : why the rows' dependence cannot be modelled, if it cannot.
    factors : the names of ``sampling.crossed``.
    """

    index: pd.Index
    order: Ints
    sampling: Sampling
    group_labels: pd.Index | None
    reading: str = "in the order given"
    calendar: Calendar | None = None
    obstacle: str | None = None
    factors: tuple[str, ...] = ()

    @property
    def places(self) -> Ints:
        """Each of the caller's rows' position among the sorted ones; -1 if unused."""
        places = np.full(len(self.index), -1)
        places[self.order] = np.arange(len(self.order))
        return places

    @property
    def n_absent(self) -> int:
        """How many periods between a series' first row and its last have no row."""
        if self.calendar is None or not self.calendar.regular:
            return 0
        return int(np.maximum(_steps(self.sampling) - 1, 0).sum())

    def describe(self) -> str:
        """Return how many rows there are, and what they were taken to be."""
        sampling, n_unused = self.sampling, len(self.index) - len(self.order)
        counts = str(sampling.n_rows)
        if n_unused:
            counts += f" (and {n_unused} of weight 0)"
        if n_absent := self.n_absent:
            counts += f", with {counted(n_absent, 'period')} unobserved"
        kind = "independent" if sampling.periods is None else "one series"
        if sampling.groups is not None and self.group_labels is not None:
            names = [str(name) for name in self.group_labels.names if name is not None]
            kind = "series" if sampling.shared_time else "groups"
            kind = f"{len(self.group_labels)} {kind}"
            if self.factors:
                sizes = (labels.max() + 1 for labels in sampling.crossed)
                pairs = zip(sizes, self.factors, strict=True)
                kind += f" ({' crossed with '.join(f'{n} of {f}' for n, f in pairs)})"
            elif names:
                kind += f" ({', '.join(names)}{'; nested' * (len(names) > 1)})"
        elif sampling.periods is not None and sampling.has_ties:
            kind = f"sharing {len(np.unique(sampling.periods))} periods"
        return f"{counts}; {kind}, {self.reading}"

    def require_structure(self, task: str) -> None:
        """Refuse a task that models the rows' dependence, where that is unknown."""
        if self.obstacle:
            raise ValueError(
                f"{task} needs to know how the rows depend on each other, but "
                f"{self.obstacle}"
            )

    def require_order(self, task: str) -> Ints:
        """Return the periods, and refuse a task that needs them if there are none."""
        self.require_structure(task)
        if self.sampling.periods is None:
            raise ValueError(
                f"{task} needs rows in time order, but these are {self.reading}. "
                "If they are a series, name a column of dates or periods in time, or "
                'put dates in the index and keep time="auto".'
            )
        return self.sampling.periods

    def require_span(self, task: str) -> Ints:
        """Return the periods, and refuse a task that needs more than one."""
        periods = self.require_order(task)
        if (periods if self.calendar is None else self.calendar.periods).any():
            return periods
        cause = "all have the same date"
        if self.calendar is None:
            cause = "each group has one row, and rows are in order only within groups"
        raise ValueError(
            f"{task} needs rows at several times, but {cause}. Name a column of their "
            "dates in time or, if they are one series, set groups=None."
        )

    def require_series(self, task: str) -> None:
        """Refuse a task that needs series with at most one row a period."""
        self.require_order(task)
        if self.sampling.has_ties:
            repeated = np.r_[False, np.diff(self.sampling.positions) == 0]
            raise ValueError(
                f"{task} needs at most one row a period in each series, but times are "
                f"repeated in {first_rows(repeated, self.index[self.order])}. Name the "
                "column that tells the series apart in groups, or aggregate such rows."
            )

    def unsort(self, values: Floats) -> Floats:
        """Return sorted rows' values in the caller's order; NaN for unused rows."""
        result = np.full((len(self.index), *values.shape[1:]), np.nan)
        result[self.order] = values
        return result


def arrange(
    rows: Rows, structure: Structure, target: Floats | None, weights: Floats | None
) -> Arrangement:
    """Sort the rows of positive weight by group and by time."""
    found = _sort(rows, structure, target, weights)
    cells, groups = found.group_labels, found.sampling.groups
    if cells is None or groups is None or cells.nlevels == 1:
        return found
    response = None if target is None else target[found.order]
    factors = crossed_factors(cells, groups, response)
    crossed = tuple(labels[groups] for labels in factors.values())
    sampling = replace(found.sampling, crossed=crossed)
    return replace(found, sampling=sampling, factors=tuple(factors))


def _sort(
    rows: Rows, structure: Structure, target: Floats | None, weights: Floats | None
) -> Arrangement:
    index, instants, groups = structure.index, structure.instants, structure.groups
    used = np.arange(len(index)) if weights is None else np.flatnonzero(weights)
    numbers, labels = np.zeros(len(index), np.int64), None
    # A level that tells every row from every other is a row number, and no series.
    if groups is not None and (rows.groups or not groups.is_unique):
        check_groups(groups[used], index[used])
        numbers[used], distinct = groups[used].factorize(sort=True)
        labels = cast("pd.Index", distinct).set_names(groups.names)
    order = _by_group(used, numbers)
    in_groups = numbers[order] if numbers.any() else None
    periods = count_within(numbers[order], order)
    sampling = Sampling(len(order), periods, in_groups, in_groups is None)
    as_given = Arrangement(index, order, sampling, labels)

    if instants is not None:
        if not (missing := np.isnan(instants.local[used])).any():
            return _by_date(as_given, structure, numbers[order])
        where = first_rows(missing, None if structure.stamps is index else index[used])
        obstacle = (
            f"the date is missing in {where}. Drop those rows, "
            "or set time=None if the rows have no order."
        )
        return replace(as_given, obstacle=obstacle)
    if rows.time == "auto" and index.nlevels > 1 and groups is None:
        obstacle = (
            f"the index has the levels {first_few(index.names)}, and not exactly one "
            "of dates. Name the subject's level in groups or the period's in time, or "
            "set time=None for independent rows. If the rows are one series in order, "
            "use reset_index(drop=True)."
        )
        return replace(as_given, obstacle=obstacle)
    if rows.time is None or (target is not None and is_sorted_on_purpose(target[used])):
        order = order_by_content(rows, used, target, weights)
        order = _by_group(order, numbers)
        reading = "in no order" if rows.time is None else "sorted by the response"
        sampling = Sampling(len(order), None, in_groups)
        return Arrangement(index, order, sampling, labels, reading)
    return as_given


def _by_group(rows: Ints, groups: Ints) -> Ints:
    """Sort rows by group, and keep their order within each."""
    # NumPy sorts narrow integers in linear time.
    narrow = groups[rows].astype(np.min_scalar_type(groups.max()))
    return rows[np.argsort(narrow, kind="stable")]


def count_within(groups: Ints, times: Ints | Floats) -> Ints:
    """Return the rank of each sorted row's time among those of its group."""
    ranks = np.r_[0, np.cumsum(np.diff(times) != 0)]
    is_first = np.append(True, np.diff(groups) != 0)
    return np.asarray(ranks - np.maximum.accumulate(ranks * is_first))


def _by_date(as_given: Arrangement, structure: Structure, groups: Ints) -> Arrangement:
    stamps, instants, order = structure.stamps, structure.instants, as_given.order
    assert stamps is not None
    assert instants is not None
    instants = instants[order]
    calendar, date = _calendar_of(instants, len(order) == len(stamps))
    if groups.any() and instants.kind == "dates":
        calendar, date = _shared_calendar(calendar, instants, groups) or (
            calendar,
            date,
        )
    ends = order[[date.argmin(), date.argmax()]]
    by_date = np.lexsort((date, groups))
    order, date = order[by_date], date[by_date]
    sampling = replace(
        as_given.sampling, periods=calendar.periods[date], shared_time=True
    )
    source = "date" if stamps.name is None else repr(stamps.name)
    reading, obstacle = f"by {source}, {calendar.describe()}", None
    if _are_visits(sampling, calendar):
        sampling = replace(
            sampling, periods=count_within(groups, date), shared_time=False
        )
        reading = f"by {source}, counting each group's visits"
    elif calendar.periods[-1] > MAX_EMPTY_PERIODS + SPARSEST * len(order):
        sampling = replace(sampling, periods=date)
        obstacle = (
            f"their dates, from {stamps[ends[0]]} to {stamps[ends[1]]}, leave nearly "
            "every period empty. Mend stray dates. For spells that lie far apart, sort "
            "the rows, drop the dates and name a column of the spells in groups."
        )
    labels = as_given.group_labels
    return Arrangement(
        as_given.index, order, sampling, labels, reading, calendar, obstacle
    )


def _shared_calendar(
    calendar: Calendar, instants: Instants, groups: Ints
) -> tuple[Calendar, Ints] | None:
    """Return the quarters, months or days of series with days or hours of their own."""
    for unit, months in (("M", 3), ("M", 1), ("D", 1)):
        starts = replace(calendar, unit=unit, months=months, first_month=0).starts(
            instants
        )
        n_starts = len(pd.unique(starts.local))
        if n_starts == len(calendar.periods):
            continue
        # Subjects who come now and then share no months: most would be absent in each.
        is_full = unit == "D" or 2 * len(groups) > n_starts * (groups.max() + 1)
        if is_full and pd.MultiIndex.from_arrays([groups, starts.local]).is_unique:
            shared, date = _calendar_of(starts, False)
            if shared.regular and (unit == "D" or shared.unit == "M"):
                return replace(shared, unit=shared.unit or unit), date
    return None


def _calendar_of(instants: Instants, is_whole: bool) -> tuple[Calendar, Ints]:
    """Return the calendar of the distinct dates, and which of them each row has."""
    _, first, date = np.unique(
        instants.universal, return_index=True, return_inverse=True
    )
    frequency = instants.frequency if is_whole else None
    return learn_calendar(replace(instants[first], frequency=frequency)), date


def _steps(sampling: Sampling) -> Ints:
    """Return the periods from each row to the next of its series."""
    steps = np.diff(sampling.positions)
    return steps if sampling.groups is None else steps[np.diff(sampling.groups) == 0]


def _are_visits(sampling: Sampling, calendar: Calendar) -> bool:
    """Return whether each group has dates of its own, and shares no calendar."""
    if sampling.groups is None:
        return False
    # Dates that two groups shared would number at most half of the rows.
    if not calendar.regular and 2 * len(calendar.periods) > sampling.n_rows:
        return True
    steps = _steps(sampling)
    return bool(len(steps) and np.median(steps) > SPARSEST)
