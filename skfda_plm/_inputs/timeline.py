"""The training rows in time: their folds, and where other rows lie beside them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core.cached import Cached
from .._core.sampling import Sampling
from .._core.typing import Bools, Floats, Ints
from .arrangement import Arrangement, arrange, count_within
from .calendar import CYCLES, MOST, Calendar, learn_calendar
from .folds import make_folds
from .frame import Rows
from .instants import Instants, read_numbers, refuse_date_codes
from .labels import is_default, typed_like
from .messages import first_few, first_rows
from .structure import Structure, check_groups, fingerprint, read_structure


@dataclass(frozen=True, eq=False, kw_only=True)
class Timeline(Arrangement, Cached):
    """Arranged rows, beside which others can be placed in time.

    Attributes
    ----------
    instants : the dates, in the caller's order.
    content : a fingerprint, which tells these rows from others without labels.
    offsets : what turns the periods of undated rows that continue others into times.
    """

    instants: Instants | None
    content: frozenset[float]
    offsets: Floats | None = None

    def folds(self, cv: Any, target: Floats | None = None) -> list[tuple[Ints, Ints]]:
        """Return training and test positions among the sorted rows.

        ``target``, the sorted response, serves splitters that stratify.
        """
        return make_folds(cv, self.sampling, self.places, target)

    def continued(self, rows: Rows | pd.Index, y: Any = None) -> "Timeline":
        """Return the timeline of new rows, which follow these in each series."""
        rows, task = Rows.of(rows), "A forecast"
        new, calendar = self._read(rows, y), self.calendar
        shared = self.sampling.shared_time
        groups, labels = self._group_numbers(new)
        (ends, is_known), instants = self._last_rows(groups), new.instants
        last = np.where(is_known, self.require_order(task)[ends], -1)
        is_text = new.index.inferred_type == "string" and not rows.key_names
        if calendar is not None and instants is None and is_text:
            raise ValueError(
                f"The training rows had dates, but {new.index[0]!r} is no ISO date. "
                "Convert the index with pd.to_datetime and a format, or reset it for "
                "rows that follow on directly."
            )
        stamps = np.arange(len(rows)) if instants is None else instants.universal
        order = np.lexsort((stamps, groups))
        if instants is None or (calendar is not None and not shared):
            periods = last[order] + 1 + count_within(groups[order], stamps[order])
        elif calendar is None:
            alone = arrange(rows, replace(new, groups=pd.Index(groups)), None, None)
            periods = last[order] + 1 + alone.require_order(task)
        else:
            periods = calendar.place(instants, new.index)[order]
        early = periods <= last[order]
        if instants is not None and self.instants is not None:
            latest = self.instants.universal[self.order[ends]]
            early |= (is_known & (stamps <= latest))[order]
        if early.any():
            raise ValueError(
                "Each new row needs its own period after the last training row of its "
                f"series, unlike {first_rows(early, new.index[order])}. The training "
                f"rows were read {self.reading}. For other rows use predict."
            )
        offsets = None
        if calendar is None or instants is None:
            offsets = np.where(is_known, self._own_times[self.order[ends]], -1) - last
        is_grouped = self.sampling.groups is not None or groups.any()
        in_groups = groups[order] if is_grouped else None
        future = Timeline(
            new.index,
            order,
            Sampling(len(order), periods, in_groups, shared),
            labels,
            self.reading,
            calendar,
            instants=instants,
            content=fingerprint(rows),
            offsets=offsets,
        )
        future.require_series(task)
        return future

    def knows_group(self, rows: Rows) -> Bools:
        """Return which of any rows name a group that these rows hold."""
        known = self.group_labels
        groups = None if known is None else read_structure(rows, None).groups
        if known is None or groups is None or known.nlevels != groups.nlevels:
            return np.zeros(len(rows), bool)
        return np.asarray(typed_like(groups, known).isin(known))

    def groups_of(self, rows: Rows) -> Ints:
        """Return any rows' groups as numbered in training; new ones follow those."""
        return self._group_numbers(self._read(rows))[0]

    def times(self, rows: Rows) -> Floats:
        """Return the time of any rows, in periods from the first of training."""
        if self._strays is not None:
            raise ValueError(
                f"The time of {first_rows(self._strays, self.index)} lies so far from "
                "the others that a trend would be spent on the gap. Mend such dates, "
                "or drop those rows."
            )
        return self._times(rows)

    def _times(self, rows: Rows) -> Floats:
        self.require_span("A trend or a cycle")
        instants = self._read(rows).instants
        if self.calendar is not None and instants is not None:
            return self.calendar.times(instants)
        if self._holds(rows):
            return self._own_times
        is_fresh = is_default(rows.index) and rows.index.isin(self.index).any()
        numbering = self._numbering
        if numbering is None or rows.index.dtype.kind not in "iu" or is_fresh:
            raise ValueError(
                "A trend or a cycle needs the time of these rows, and their index does "
                "not give it. In fit and here, pass a frame with dates as its index, "
                "or with a column of periods named in time. For rows that follow on "
                "directly, use forecast."
            )
        return numbering.times(read_numbers(rows.index))

    def phases(self, rows: Rows, cycle: str | float) -> Floats:
        """Return the rows' position in [0, 1) within a cycle."""
        length = self.cycle_length(cycle)
        if not isinstance(cycle, str):
            return np.asarray(self._times(rows) / length % 1)
        instants = self._read(rows).instants
        if instants is None and self._holds(rows):
            instants = self.instants
        if instants is None or self.calendar is None:
            raise ValueError(f"The cycle {cycle!r} needs these rows' dates, as in fit.")
        return self.calendar.phases(instants, cycle)

    def cycle_length(self, cycle: str | float) -> float:
        """Return the periods in a "day", a "week", a "year" or a number of periods."""
        if not isinstance(cycle, str):
            return float(cycle)
        if self.calendar is None or self.calendar.dates.kind == "numbers":
            self.require_structure("A cycle")
            raise ValueError(
                f"The cycle {cycle!r} needs dates. Put them in the index or name their "
                "column in time, or give the cycle as a number of periods."
            )
        return CYCLES[cycle] / self.calendar.mean_step

    def to_labels(self, times: Floats) -> pd.Index:
        """Return the dates, or else the row numbers, at these times."""
        calendar = self.calendar or self._numbering
        return pd.Index(times) if calendar is None else calendar.to_labels(times)

    @cached_property
    def _numbering(self) -> Calendar | None:
        """The calendar of increasing whole-number labels on one undated series."""
        index = self.index
        is_one = self.calendar is None and self.sampling.groups is None
        if is_one and index.dtype.kind in "iu" and index.is_monotonic_increasing:
            return learn_calendar(read_numbers(index)) if index.is_unique else None
        return None

    @cached_property
    def _strays(self) -> Bools | None:
        """The few rows, if any, beyond a gap that is longer than the rest's span."""
        if self.calendar is None or self.instants is None:
            return None
        dates = self.calendar.dates.universal
        if not (few := round((1 - MOST) * len(dates))):
            return None
        first, last = dates[few], dates[-1 - few]
        # Twice, so that times which double at each step have no stray.
        gaps = np.flatnonzero(np.diff(dates) > 2 * (last - first))
        if not len(gaps):
            return None
        times = self.calendar.starts(self.instants).universal
        cuts = self.calendar.starts(self.calendar.dates[gaps + 1]).universal
        spells = np.searchsorted(cuts, times, "right")
        return np.asarray((spells != np.sum(gaps < few)) & (self.places >= 0))

    @cached_property
    def _own_times(self) -> Floats:
        """The time of these rows, in the caller's order."""
        if self.calendar is not None and self.instants is not None:
            return self.calendar.times(self.instants)
        if self.offsets is None and (numbering := self._numbering):
            refuse_date_codes(numbering.dates, "The index", if_years=True)
            return numbering.times(numbering.dates)
        periods = self.unsort(self.require_order("A trend").astype(np.float64))
        return np.nan_to_num(periods) + (0 if self.offsets is None else self.offsets)

    def _holds(self, rows: Rows) -> bool:
        """Return whether the rows are this timeline's own."""
        if len(rows) != len(self.index):
            return False
        if rows.index.equals(self.index) and not is_default(rows.index):
            return True
        content = fingerprint(rows)
        return content == self.content or bool(content & self.content)

    def _read(self, rows: Rows, y: Any = None) -> Structure:
        """Return new rows' structure, with dates that compare with the calendar's."""
        known = self.calendar.dates if self.calendar else None
        new = read_structure(rows, y, known and known.zone)
        if known is None or new.instants is None:
            return new
        if new.instants.kind != known.kind:
            raise ValueError(
                f"Time was {known.kind} in fit, but is now {new.instants.kind}."
            )
        if (new.instants.zone is None) != (known.zone is None):
            raise ValueError(
                "Only one of the new and the training dates has a time zone. Set or "
                "remove it with tz_localize."
            )
        if (missing := np.isnan(new.instants.local)).any():
            raise ValueError(
                f"The date is missing in {first_rows(missing, new.index)}."
            )
        assert self.calendar is not None
        return replace(new, instants=self.calendar.relabelled(new.instants))

    def _group_numbers(self, new: Structure) -> tuple[Ints, pd.Index | None]:
        """Return new rows' groups as numbered in training, and all groups' labels."""
        known, groups = self.group_labels, new.groups
        if known is not None and groups is not None and known.nlevels == groups.nlevels:
            check_groups(groups, new.index)
            groups = typed_like(groups, known)
            if (is_new := known.get_indexer(groups) < 0).any():
                known = known.append(groups[is_new].unique())
            return known.get_indexer(groups), known
        if known is not None and len(known) > 1:
            raise ValueError(
                "The new rows must name their series as the training rows did, by "
                f"{first_few(known.names)}."
            )
        return np.zeros(len(new.index), np.int64), known

    def _last_rows(self, groups: Ints) -> tuple[Ints, Bools]:
        """Return the position of each group's last sorted row, and if it has one."""
        known = self.sampling.groups
        if known is None:
            return np.full(len(groups), len(self.order) - 1), groups == 0
        ends = known.searchsorted(groups, "right") - 1
        return ends, known[ends] == groups


def read_timeline(
    rows: Rows | pd.Index,
    y: Any = None,
    *,
    target: Floats | None = None,
    weights: Floats | None = None,
) -> Timeline:
    """Return what the rows are, from their labels or those of ``y``.

    Rows of weight 0 are left out. ``target`` shows whether undated rows were sorted by
    it, and helps to put unordered rows in an order of their own.
    """
    rows = Rows.of(rows)
    structure = read_structure(rows, y)
    if structure.absent:
        known = [*rows.columns.names, *filter(None, structure.index.names)]
        others = f" They are {first_few(known)}." if known else ""
        raise ValueError(
            f"time or groups names {first_few(structure.absent)}, which is neither a "
            f"column nor an index level.{others}"
        )
    if structure.instants is not None:
        refuse_date_codes(structure.instants, f"time={rows.time!r}")
    return Timeline(
        **vars(arrange(rows, structure, target, weights)),
        instants=structure.instants,
        content=fingerprint(rows),
    )
