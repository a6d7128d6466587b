"""Curves and covariates in one DataFrame."""

from collections.abc import Mapping
from mmap import mmap
from typing import Any

import numpy as np
import pandas as pd
from skfda import FDataGrid
from skfda.representation import FData

from .._core.typing import Floats
from .columns import as_column
from .covariates import as_table, check_unique, column_name, to_numbers
from .curves import check_kind, gather_curves, unmasked
from .frame import CURVE, covariate_table
from .labels import check_same_labels, detail, labels_of
from .messages import first_few

TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"


def make_frame(curves: Any, covariates: Any = None) -> pd.DataFrame:
    """Put curves and scalar covariates in one DataFrame.

    This is the form that pipelines, searches and cross-validation can split. Rows are
    paired by position, and tables whose labels disagree are refused.

    Parameters
    ----------
    curves : FData, DataFrame, or dict of these
        The curves, which become the column ``"curve"``, or several by name. A pandas or
        polars table of readings has one row a curve, and its column labels are the
        grid: numbers, numbers as text, durations or times of day, the last two in
        hours. A frame of curve columns gives those columns.
    covariates : DataFrame or array-like of shape (n_samples, n_covariates), optional
        Unnamed columns become ``x0``, ``x1``, and so on.

    Returns
    -------
    DataFrame
        The curve columns, then the covariates. A pandas index is kept.

    See Also
    --------
    curves_by_period, curves_by_lag, curves_by_group : Curves from long tables.

    Examples
    --------
    >>> spectra = pd.DataFrame({850: [0.1, 0.3], 900: [0.2, 0.5], 950: [0.4, 0.6]})
    >>> make_frame({"spectrum": spectra}, {"water": [61.5, 48.0]})
                         spectrum  water
    0  [0.1, ..., 0.4] (3 points)   61.5
    1  [0.3, ..., 0.6] (3 points)   48.0
    """
    if isinstance(curves, pd.DataFrame) and any(
        issubclass(dtype.type, FData) for dtype in curves.dtypes
    ):
        curves = dict(curves.items())
    given = dict(curves) if isinstance(curves, Mapping) else {CURVE: curves}
    if not given:
        raise ValueError(
            "curves is empty; pass an FDataGrid, or a dict of them by name."
        )
    named = {name: _as_curves(item, f"Curve {name!r}") for name, item in given.items()}
    lengths = {name: len(column) for name, column in named.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The curves differ in their number of rows: {lengths}.")
    n_rows = max(lengths.values())

    tables = {f"curves[{name!r}]": item for name, item in given.items()}
    index = _common_index({"covariates": covariates} | tables, n_rows)
    frame = pd.DataFrame(covariate_table(covariates, n_rows), copy=True)
    frame.index = frame.index if index is None else index
    frame.columns = pd.Index([column_name(label) for label in frame.columns])
    check_unique([*named, *frame.columns])
    for position, (name, column) in enumerate(named.items()):
        frame.insert(position, name, as_column(unmasked(column)))
    return frame


def _common_index(tables: dict[str, Any], n_rows: int) -> pd.Index | None:
    """Return the most telling index of the tables, which must not contradict it."""
    indexes = {
        name: index
        for name, table in tables.items()
        if (index := labels_of(table)) is not None
    }
    if not indexes:
        return None
    if len(indexes) > 1 and len(indexes.get("covariates", range(n_rows))) != n_rows:
        raise ValueError(
            f"There are {n_rows} curves and {len(indexes['covariates'])} rows of "
            "covariates. Match them by label with make_frame(curves).join(covariates)."
        )
    owner = max(indexes, key=lambda name: detail(indexes[name]))
    for name, table in tables.items():
        check_same_labels(table, indexes[owner], name, owner)
    return indexes[owner]


def _as_curves(item: Any, name: str) -> FData:
    if isinstance(item, pd.Series):
        found = gather_curves(item, name)
        item = item if found is None else found
    elif hasattr(item, "columns"):
        item = _from_wide_table(as_table(item), name)
    check_kind(item, name)
    return item


def _from_wide_table(table: pd.DataFrame, name: str) -> FDataGrid:
    labels: Any = table.columns
    # pivot puts the name of the values above the grid.
    while labels.nlevels > 1 and labels.get_level_values(0).nunique() == 1:
        labels = labels.droplevel(0)
    grid, argument = _read_grid(labels, name)
    if all(isinstance(t, np.dtype) and t.kind == "f" for t in table.dtypes):
        values = table.to_numpy()
        # That may be a view, which later edits of the table would show through.
        values = values if _is_mapped(values) else values.copy()
    else:
        values = np.column_stack(
            [to_numbers(c, f"Column {label!r} of {name}") for label, c in table.items()]
        )
    if (np.diff(grid) < 0).any():
        order = np.argsort(grid)
        grid, values = grid[order], values[:, order]
    return FDataGrid(values, grid, argument_names=[argument])


def _is_mapped(values: Any) -> bool:
    while isinstance(values, np.ndarray):
        values = values.base
    return isinstance(values, mmap)


def _read_grid(labels: pd.Index, name: str) -> tuple[Floats, str | None]:
    """Return column labels as numbers, and what they measure."""
    argument = None if labels.name is None else str(labels.name)
    points = pd.Index(labels.tolist(), tupleize_cols=False)
    if len(points) and points.astype(str).str.fullmatch(TIME_OF_DAY).all():
        clock = points.astype(str).str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
        points = pd.to_timedelta(clock)
    if points.dtype.kind == "m":
        hours = np.asarray(points / pd.Timedelta(hours=1))
        return hours, f"{argument or 'time'} (hours)"
    grid = np.asarray(pd.to_numeric(points.astype(str), errors="coerce"), np.float64)
    if points.dtype.kind in "fiu":
        grid = points.to_numpy(np.float64)
    if not np.isfinite(grid).all():
        raise ValueError(
            f"The column labels of {name} are its grid, but "
            f"{first_few(labels[~np.isfinite(grid)])} are no numbers. Move other "
            "columns to the index or the covariates, and label the readings with "
            "table.set_axis(grid, axis='columns')."
        )
    if len(np.unique(grid)) < max(len(grid), 2):
        raise ValueError(
            f"The column labels of {name} are its grid, which needs two or more "
            f"points, all distinct, unlike [{first_few(labels)}]."
        )
    return grid, argument
