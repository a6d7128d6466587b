"""A long table, to one curve a subject."""

from typing import Any

import numpy as np
import pandas as pd
from skfda import FDataGrid, FDataIrregular
from skfda.representation import FData

from ..._core.typing import Floats, Ints
from ..covariates import to_numbers
from ..instants import read_numbers, refuse_date_codes
from ..messages import first_rows
from .long_table import (
    as_names,
    assemble,
    check_key,
    find_key,
    number_rows,
    read_table,
    read_values,
)


def curves_by_group(table: Any, group: Any, argument: Any) -> pd.DataFrame:
    """Collect each subject's readings in one curve.

    A subject with no reading of some column has no row, and a warning names it.

    Parameters
    ----------
    table : DataFrame
        A pandas or polars table with one row a reading, in any order.
    group : str or list of str
        The columns or index levels that name the subject.
    argument : str
        The column or index level that places a reading on its curve, such as an age or
        a wavelength. Durations are taken in days.

    Returns
    -------
    DataFrame
        A curve column for each other column, and one row a subject, sorted. Where the
        subjects share their points, so that half of all are read, a column is an
        FDataGrid with NaN for the rest. Otherwise it is an FDataIrregular.

    See Also
    --------
    curves_by_period, curves_by_lag

    Examples
    --------
    >>> visits = {"id": [1, 1, 1, 2], "age": [2, 5, 9, 4], "kg": [12, 18, 28, 16]}
    >>> curves_by_group(pd.DataFrame(visits), "id", "age")["kg"].array.points.ravel()
    array([2., 5., 9., 4.])
    """
    frame = read_table(table)
    subjects = [find_key(frame, name) for name in as_names(group)]
    if not subjects:
        raise ValueError("group must name the column that tells the subjects apart.")
    for key in subjects:
        check_key(key.isna(), key.name, frame)
    places = find_key(frame, argument)
    points, label = _read_argument(places, subjects[0].name)
    check_key(~np.isfinite(points), argument, frame)
    readings = read_values(frame, [*subjects, places])

    rows, index = number_rows(subjects)
    columns, grid = pd.factorize(points, sort=True)
    repeated = pd.Index(rows * len(grid) + columns).duplicated()
    if repeated.any():
        raise ValueError(
            f"A subject is read again at the same {argument!r} in "
            f"{first_rows(repeated, frame.index)}. Add the column that tells such "
            "readings apart to group, or average them: "
            f"table.groupby({[*as_names(group), argument]}).mean()."
        )
    curves = {
        name: _curves(values, rows, columns, np.asarray(grid), len(index), label)
        for name, values in readings.items()
    }
    return assemble(curves, index)


def _read_argument(places: pd.Index, group: Any) -> tuple[Floats, str]:
    name = places.name
    if places.dtype.kind == "m":
        return np.asarray(places) / np.timedelta64(1, "D"), f"{name} (days)"
    if places.inferred_type.startswith(("date", "period")):
        raise TypeError(
            f"{name!r} holds dates, but the subjects' curves need a common start. Take "
            f"the time since each one's first reading, table[{name!r}] - "
            f"table.groupby({group!r})[{name!r}].transform('min'), or since another "
            "event."
        )
    points = to_numbers(pd.Series(places), f"Column {name!r}")
    refuse_date_codes(read_numbers(pd.Index(points)), repr(name), if_years=True)
    return points, str(name)


def _curves(
    values: Floats, rows: Ints, columns: Ints, grid: Floats, n_rows: int, label: str
) -> FData:
    read = ~np.isnan(values)
    values, rows, columns = values[read], rows[read], columns[read]
    is_used = np.bincount(columns, minlength=len(grid)) > 0
    n_points = np.count_nonzero(is_used)
    # Points that only one subject has are not shared, however few the subjects are.
    if 1 < n_points < len(values) and 2 * len(values) >= n_points * n_rows:
        cells = np.full((n_rows, n_points), np.nan)
        cells[rows, (is_used.cumsum() - 1)[columns]] = values
        return FDataGrid(cells, grid[is_used], argument_names=[label])
    order = np.argsort(rows, kind="stable")
    ends = (grid[is_used] if n_points > 1 else grid)[[0, -1]]
    return FDataIrregular(
        np.searchsorted(rows[order], np.arange(n_rows)),
        grid[columns[order]],
        values[order],
        domain_range=tuple(ends),
        argument_names=[label],
    )
