"""A long table as keys and values, and the frame that is built from them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from skfda.representation import FData

from ..._core.typing import Bools, Floats, Ints
from ..columns import as_column
from ..covariates import as_table, check_unique, column_name, to_numbers
from ..frame import CURVE
from ..instants import Instants, read_dates, read_numbers, refuse_date_codes
from ..labels import levels
from ..messages import first_few, first_rows

MAX_VALUES = 250_000_000


class LongTable(NamedTuple):
    """When and in which series each value was read."""

    stamps: pd.Index
    instants: Instants
    series: list[pd.Index]
    values: dict[str, Floats]
    time_level: int

    def labels(self, series: list[pd.Index], times: pd.Index) -> pd.Index:
        """Return labels whose levels are ordered as the table's, so that they align."""
        keys = [*series[: self.time_level], times, *series[self.time_level :]]
        return pd.MultiIndex.from_arrays(keys) if series else times

    def refuse_repeats(self, repeated: Bools) -> None:
        """Refuse readings that share their time and their series."""
        if repeated.any():
            names = [key.name for key in (*self.series, self.stamps)]
            keys = f"level={list(range(len(names)))}" if None in names else names
            raise ValueError(
                f"Time stamps are repeated in {first_rows(repeated, self.stamps)}. If "
                "they belong to several sites, name the site's column in groups. If "
                f"not, average them: table.groupby({keys}).mean(). If each row is an "
                "event, such as a sale, put the time in the index and add them up by "
                "step, as with table.resample('h').sum()."
            )

    def how_to_resample(self, rule: str) -> str:
        """Return the advice that puts readings on regular steps."""
        grouper = f"pd.Grouper(level={self.time_level}, freq={rule!r})"
        sites = "".join(f"{key.name!r}, " for key in self.series)
        call = f"groupby([{sites}{grouper}])" if sites else f"resample({rule!r})"
        return f"With the time in the index, average them: table.{call}.mean()."


def read_table(table: Any) -> pd.DataFrame:
    """Return a pandas frame with at least one row."""
    if isinstance(table, pd.Series) and table.name is None:
        table = table.rename(CURVE)
    frame = pd.DataFrame(as_table(table))
    check_unique([column_name(label) for label in frame.columns])
    if not len(frame):
        raise ValueError("The table has no rows.")
    return frame


def as_names(names: Any) -> list[Any]:
    """Return none, one or several names as a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, list | tuple) else [names]


def find_key(frame: pd.DataFrame, name: Any) -> pd.Index:
    """Return a column or an index level."""
    if name in frame.columns:
        column: pd.Index = pd.Index(frame[name])
        return column
    if name is not None and name in frame.index.names:
        return frame.index.get_level_values(frame.index.names.index(name))
    known = [*(n for n in frame.index.names if n is not None), *frame.columns]
    raise ValueError(
        f"The table has no column or index level {name!r}, only {first_few(known)}."
    )


def check_key(missing: Any, name: Any, frame: pd.DataFrame) -> None:
    """Refuse readings that cannot be placed."""
    if missing.any():
        raise ValueError(
            f"The table's {'index' if name is None else repr(name)} is missing or "
            f"unreadable in {first_rows(missing, frame.index)}. Mend or drop them."
        )


def read_values(frame: pd.DataFrame, keys: Sequence[pd.Index]) -> dict[str, Floats]:
    """Return the columns that are no keys, with NaN where nothing was read."""
    names = [key.name for key in keys]
    values = {}
    for label, column in frame.items():
        if label in names:
            continue
        try:
            values[column_name(label)] = to_numbers(column, f"Column {label!r}")
        except TypeError:
            raise TypeError(
                f"Each column becomes a curve, but {label!r} holds "
                f"{first_few(column.dropna()[:2])}. Convert numbers with "
                "pd.to_numeric. Name a site's or subject's column as the group. Leave "
                "any other out, and join it to the result as a covariate."
            ) from None
    if not values:
        raise ValueError(
            f"The table has no column of readings besides {first_few(names)}."
        )
    return values


def read_readings(table: Any, time: Any, groups: Any) -> LongTable:
    """Find the times and the series: by name, in the index, or else in the columns."""
    frame, names = read_table(table), as_names(groups)
    all_parts = levels(frame.index)
    parts = [level for level in all_parts if level.name not in names]
    stamps, instants = _find_times(frame, parts, time, names)
    series = [find_key(frame, name) for name in names]
    if groups is None:
        # Beside a column of times, an index may only identify the rows.
        in_index = any(part is stamps for part in parts)
        if in_index or (None not in frame.index.names and frame.index.has_duplicates):
            series = [part for part in parts if part is not stamps]
        series += [
            pd.Index(column)
            for label, column in frame.items()
            if label != stamps.name
            and _is_text(column)
            and (stamps.has_duplicates or column.nunique() == 1)
        ]
    check_key(np.isnan(instants.universal), stamps.name, frame)
    for key in series:
        check_key(key.isna(), key.name, frame)
    values = read_values(frame, [stamps, *series])
    places = [j for j, part in enumerate(all_parts) if part is stamps]
    level = places[0] if places and len(all_parts) > len(series) else len(series)
    return LongTable(stamps, instants, series, values, level)


def _find_times(
    frame: pd.DataFrame, parts: list[pd.Index], time: Any, groups: list[Any]
) -> tuple[pd.Index, Instants]:
    if time != "auto":
        stamps = next((p for p in parts if p.name == time), None)
        stamps = find_key(frame, time) if stamps is None else stamps
        dated = _dated([stamps])
    else:
        columns = (pd.Index(c) for label, c in frame.items() if label not in groups)
        dated = _dated(parts) or _dated(columns)
        # Bare row numbers tell the time only in one series, and only in their order.
        is_numbered = len(parts) == 1 and (
            parts[0].name is not None
            or parts[0].dtype.kind not in "iu"
            or (not groups and parts[0].is_monotonic_increasing)
        )
        if len(dated) > 1 or not (dated or is_numbered):
            raise ValueError(
                f"The table has {len(dated) or 'no'} columns or index levels of dates. "
                "Name the one that holds the readings' times, as in time='date'. "
                "For one series in row order, use table.reset_index(drop=True)."
            )
        stamps = dated[0][0] if dated else parts[0]
    if dated:
        return dated[0]
    if stamps.dtype.kind not in "fiu":
        raise TypeError(
            f"The table's times, such as {first_few(stamps[:2])}, are neither dates, "
            "ISO text nor numbers. Convert them with pd.to_datetime and their format."
        )
    instants = read_numbers(stamps)
    refuse_date_codes(instants, "The table's time", if_years=time == "auto")
    return stamps, instants


def _dated(candidates: Iterable[pd.Index]) -> list[tuple[pd.Index, Instants]]:
    # A look at the first rows spares reading a long column of site names.
    likely = [c for c in candidates if c.dtype.kind in "mM" or read_dates(c[:100])]
    return [(c, instants) for c in likely if (instants := read_dates(c))]


def _is_text(column: "pd.Series[Any]") -> bool:
    """Return whether a column holds labels, and not numbers that were read as text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    head = column[:1000] if column.dtype.kind in "OU" else column[:0]
    return bool(
        head.notna().any()
        and pd.to_numeric(head.astype(object), errors="coerce").isna().all()
    )


def number_rows(keys: Sequence[pd.Index]) -> tuple[Ints, pd.Index]:
    """Return each reading's place among the keys' sorted combinations, and those."""
    grouped = pd.Series(np.empty(len(keys[0]), bool)).groupby(list(keys), observed=True)
    return np.asarray(grouped.ngroup(), np.int64), grouped.size().index


def check_size(n_rows: int, n_points: int, n_curves: int, remedy: str) -> None:
    """Refuse curves that would not fit in memory."""
    if n_rows * n_points * n_curves > MAX_VALUES:
        raise ValueError(
            f"{n_curves} curves of {n_points} points in {n_rows} rows exceed the limit "
            f"of {MAX_VALUES:,} values. {remedy}"
        )


def assemble(curves: Mapping[str, FData], index: pd.Index) -> pd.DataFrame:
    """Return the frame, and warn of the rows left out for having an empty curve."""
    columns = {name: as_column(column) for name, column in curves.items()}
    frame = pd.DataFrame(columns, index=index, copy=False)
    empty = {name: column.isna() for name, column in columns.items()}
    lacking = np.any(list(empty.values()), axis=0)
    if not lacking.any():
        return frame
    unread = [name for name in empty if empty[name].any()]
    names = first_few(unread)
    if lacking.all():
        raise ValueError(
            f"No row has readings of every column; {names} lack them. Leave out the "
            "columns that are empty or seldom read."
        )
    warnings.warn(
        f"Left out {first_rows(lacking, index)} with no reading of "
        f"{'one or more of ' * (len(unread) > 1)}{names}. To keep such rows, leave out "
        "the columns that they lack.",
        stacklevel=3,
    )
    return frame.take(np.flatnonzero(~lacking))
