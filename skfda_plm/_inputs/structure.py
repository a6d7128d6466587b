"""What says when a row was observed, and on whom: its labels, or its content."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln
from skfda import FDataIrregular
from skfda.representation import FData

from .._core.typing import Floats, Ints
from .calendar import NO_CHANCE
from .covariates import column_name
from .curves import coefficients
from .frame import Rows
from .instants import Instants, read_dates, read_numbers
from .labels import labels_of, levels, says_more
from .messages import first_few, first_rows


@dataclass(frozen=True, eq=False)
class Structure:
    """The rows' labels, times and groups, in the caller's order.

    ``stamps`` holds the times as they were given, and ``absent`` the names in ``time``
    and ``groups`` that were not found.
    """

    index: pd.Index
    stamps: pd.Index | None
    instants: Instants | None
    groups: pd.Index | None
    absent: list[Any]


def read_structure(rows: Rows, y: Any = None, zone: Any = None) -> Structure:
    """Find the times and the groups, by name or in the index, of X or else of y."""
    index, of_y = rows.index, labels_of(y)
    if of_y is not None and says_more(of_y, index):
        index = of_y
    parts = levels(index)
    named = {column_name(p.name): p for p in parts if p.name is not None} | rows.keys
    absent = [name for name in rows.key_names if name not in named]
    stamps, instants = None, None
    if rows.time == "auto":
        others = [p for p in parts if column_name(p.name) not in rows.groups]
        dated = [(p, m) for p in others if (m := read_dates(p, zone)) is not None]
        if len(dated) == 1:
            stamps, instants = dated[0]
    elif rows.time in named:
        stamps = named[rows.time]
        instants = read_dates(stamps, zone) or _numbered(stamps, rows.time)
    if rows.groups:
        series = [named[name] for name in rows.groups if name in named]
    elif stamps is not None and any(
        p.name == stamps.name or p is stamps for p in parts
    ):
        series = [p for p in parts if p is not stamps and str(p.name) != rows.time]
    else:
        series = []
    groups = None
    if series:
        series.sort(key=lambda level: str(level.name))
        groups = series[0] if len(series) == 1 else pd.MultiIndex.from_arrays(series)
    return Structure(index, stamps, instants, groups, absent)


def check_groups(groups: pd.Index, index: pd.Index) -> None:
    """Refuse rows of an unknown group."""
    missing = np.any([level.isna() for level in levels(groups)], axis=0)
    if missing.any():
        raise ValueError(
            f"The group ({first_few(groups.names)}) is missing in "
            f"{first_rows(missing, index)}. Drop those rows, or give them a label."
        )


def is_sorted_on_purpose(target: Floats) -> bool:
    """Return whether the response is sorted, which chance would hardly bring about."""
    steps = np.diff(target)
    if (steps > 0).any() and (steps < 0).any():
        return False
    ties = np.diff(np.r_[-1, np.flatnonzero(steps), len(steps)])
    log_chance = np.log(2) + gammaln(ties + 1).sum() - gammaln(len(target) + 1)
    return bool(log_chance < np.log(NO_CHANCE))


def order_by_content(rows: Rows, used: Ints, *leading: Floats | None) -> Ints:
    """Return a shuffle of the used rows that depends on neither their order nor units.

    The rows are sorted by ``leading``, then by covariates and curves, and then
    permuted in a fixed way, so that neighbours have nothing in common.
    """
    order, tied = np.arange(len(used)), []
    for key in (key[used] for key in _sorting_keys(rows, leading)):
        if np.diff(np.sort(key)).all():  # No later key can matter.
            order = np.argsort(key)
            break
        tied.append(key)
    if tied:
        order = order[np.lexsort([key[order] for key in tied[::-1]])]
    return np.asarray(used[order][np.random.RandomState(0).permutation(len(used))])


def _sorting_keys(rows: Rows, leading: Iterable[Floats | None]) -> Iterator[Any]:
    yield from (key for key in leading if key is not None)
    table = rows.columns
    for name, column in sorted(zip(table.names, table.numbers.T, strict=True)):
        yield table.categories[name].codes if name in table.categories else column
    yield from (_digest(rows.curves[name]) for name in sorted(rows.curves))


def fingerprint(rows: Rows) -> frozenset[float]:
    """Return numbers that the same rows share, even with some columns changed."""
    sums = np.sqrt(np.arange(len(rows))) @ rows.columns.numbers
    first = [_digest(curves, 3).sum() for curves in rows.curves.values()]
    return frozenset(np.r_[sums, first].astype(np.float32).tolist()) - {0.0}


def _digest(curves: FData, n_rows: int | None = None) -> Floats:
    """Return a number for each curve that tells it from the others."""
    if isinstance(curves, FDataIrregular):
        totals = np.r_[0, np.nancumsum(curves.values[:, 0])]
        return np.asarray(np.diff(totals[np.r_[curves.start_indices, -1]])[:n_rows])
    values = coefficients(curves)[:n_rows]
    values = values[:, :: max(1, values.shape[1] // 16)]
    return np.asarray(np.nansum(values * np.sqrt(np.arange(values.shape[1]) + 1), 1))


def _numbered(stamps: pd.Index, name: str) -> Instants:
    if isinstance(stamps, pd.CategoricalIndex):
        if stamps.categories.dtype.kind in "fiu":
            return read_numbers(pd.Index(np.asarray(stamps)))
        if stamps.dtype.ordered:  # type: ignore[union-attr]
            return read_numbers(pd.Index(np.where(stamps.isna(), np.nan, stamps.codes)))
    if stamps.infer_objects().dtype.kind not in "fiu":
        raise TypeError(
            f"time={name!r} holds {first_few(stamps[:2])}, which are neither dates, "
            "ISO text such as '2024-01-31' nor numbers. Convert them, as with "
            "pd.to_datetime(column, format='%d/%m/%Y')."
        )
    return read_numbers(stamps)
