"""The two forms of input, and the checked rows in which they meet."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from skfda.representation import FData

from .covariates import Columns, as_table, check_unique, column_name, read_columns
from .curves import split_coordinates
from .encoding import Encoding
from .labels import check_same_labels, says_more
from .messages import first_few

CURVE = "curve"
# A longer list in groups holds the rows' labels, not the names of columns.
MAX_KEYS = 5
KEEP_FRAME = "A pipeline keeps a frame with set_output(transform='pandas')."
SCALARS_ONLY = (
    "covariates holds scalars. For several curves use one frame: "
    "make_frame({'a': curves_a, 'b': curves_b}, Z)."
)


@dataclass(frozen=True)
class Rows:
    """Checked curves and covariates, in the caller's order.

    ``labels`` holds the names of the frame's columns, or None for the other form.
    ``time`` and ``groups`` are the estimator's, and ``keys`` the columns they name.
    """

    curves: dict[str, FData]
    columns: Columns
    labels: list[Any] | None
    time: str | None = "auto"
    groups: tuple[str, ...] = ()
    keys: dict[str, pd.Index] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: "Rows | pd.Index") -> "Rows":
        """Return rows as they are, and an index as rows with no columns."""
        if isinstance(rows, Rows):
            return rows
        nothing = Columns([], False, np.zeros((len(rows), 0)), {}, {}, rows, [])
        return cls({}, nothing, None)

    def __len__(self) -> int:
        return len(self.columns.numbers)

    @property
    def key_names(self) -> list[str]:
        """The names given in ``time`` and ``groups``."""
        return _key_names(self.time, self.groups)

    @cached_property
    def index(self) -> pd.Index:
        """The rows' labels."""
        index = self.columns.index
        return pd.RangeIndex(len(self)) if index is None else index

    def features(self) -> dict[str, Any]:
        """Return scikit-learn's attributes that describe the input."""
        labels = self.labels
        names = [*self.curves, *self.columns.names] if labels is None else labels
        features: dict[str, Any] = {"n_features_in_": len(names)}
        if labels and all(isinstance(label, str) for label in labels):
            features["feature_names_in_"] = np.array(labels, dtype=object)
        return features


def read_rows(
    X: Any,
    covariates: Any = None,
    *,
    needs_curves: bool,
    encoding: Encoding | None = None,
    time: Any = "auto",
    groups: Any = None,
) -> Rows:
    """Check curves with ``covariates``, or a table; ``encoding`` is that of fit.

    With ``needs_curves`` a plain array is refused, as it may hold curves' values.
    """
    time, groups = _read_names(time, groups)
    if isinstance(X, pd.Series):
        X = X.to_frame(CURVE if X.name is None else X.name)
    if isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 2:
        X = _from_cells(X, _key_names(time, groups))
    if isinstance(X, FData):
        curves, table = split_coordinates(X, CURVE), covariate_table(covariates, len(X))
    else:
        curves, table = _split_table(X, covariates, needs_curves)
    is_one_table = not isinstance(X, FData) and covariates is None
    labels = None
    if is_one_table:
        labels = list(getattr(table, "columns", range(table.shape[1])))
    keys = {}
    if names := _key_names(time, groups):
        table = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
        keys = _keys(table, names)
    columns = read_columns(table, text=bool(encoding and encoding.levels), without=keys)
    if columns.curves and not is_one_table:
        raise TypeError(SCALARS_ONLY)
    for name, column in columns.curves.items():
        curves |= split_coordinates(column, name)
    if not len(table):
        raise ValueError("X has 0 samples, but at least 1 row is needed.")
    return Rows(curves, columns, labels, time, groups, keys)


def covariate_table(covariates: Any, n_rows: int) -> Any:
    """Return `as_table` of the covariates, which must have one row a curve."""
    if covariates is None:
        return np.zeros((n_rows, 0))
    if isinstance(covariates, FData):
        raise TypeError(SCALARS_ONLY)
    table = as_table(covariates)
    if len(table) != n_rows:
        advice = (
            "Transpose them." if table.shape[1] == n_rows else "Pass one row a curve."
        )
        raise ValueError(
            f"There are {n_rows} curves, but the covariates have shape {table.shape} "
            f"and not ({n_rows}, n_covariates). {advice}"
        )
    return table


def _read_names(time: Any, groups: Any) -> tuple[str | None, tuple[str, ...]]:
    """Return ``time`` and ``groups`` as column names."""
    if groups is None and type(time) is str:
        return time, ()
    several = groups if isinstance(groups, list | tuple) else [groups]
    for name, items in (("time", [time]), ("groups", several)):
        if len(items) > MAX_KEYS or not all(
            isinstance(item, str | int | np.integer | None)
            and not isinstance(item, bool)
            for item in items
        ):
            raise ValueError(
                f"{name} must be None or the name of a column or an index level. Put "
                "its values in the frame, so that cross-validation carries them."
            )
    names = tuple(column_name(item) for item in several if item is not None)
    return None if time is None else column_name(time), names


def _key_names(time: str | None, groups: tuple[str, ...]) -> list[str]:
    return [*groups] if time is None or time == "auto" else [time, *groups]


def _keys(frame: pd.DataFrame, names: list[str]) -> dict[str, pd.Index]:
    """Return those of the named columns that the frame has."""
    found = [label for label in frame.columns if column_name(label) in names]
    check_unique([column_name(label) for label in found])
    return {column_name(label): pd.Index(frame[label]) for label in found}


def _from_cells(cells: Any, keys: list[str]) -> Any:
    """Return the frame of which bagging or a ColumnTransformer has made an array."""
    is_curve = np.array([isinstance(cell, FData) for cell in cells[:1].flat])
    if not is_curve.any():
        return cells
    if keys:
        raise ValueError(
            f"time or groups names {first_few(keys)}, but a step before this one, such "
            "as bagging or a ColumnTransformer, turned the frame into an array, which "
            f"has no names. {KEEP_FRAME}"
        )
    frame = pd.DataFrame(cells[:, ~is_curve]).infer_objects()
    texts = [j for j, column in frame.items() if pd.api.types.is_string_dtype(column)]
    frame = frame.astype(dict.fromkeys(texts, "category"))
    for j, column in enumerate(cells[:, is_curve].T):
        frame[f"{CURVE}{j or ''}"] = column
    return frame


def _split_table(
    X: Any, covariates: Any, needs_curves: bool
) -> tuple[dict[str, FData], Any]:
    """Return the curves of ``X`` and the covariates, or no curves and ``X`` itself."""
    is_plain = isinstance(X, np.ndarray | list | tuple) or issparse(X)
    if needs_curves and (is_plain or not isinstance(X := as_table(X), pd.DataFrame)):
        shape = f" of shape {X.shape}" if hasattr(X, "shape") else ""
        raise TypeError(
            f"X is a {type(X).__name__}{shape} and holds no curves. Pass an FDataGrid, "
            "as in fit(FDataGrid(values, grid_points), y, covariates=Z), or a frame "
            "with a curve column, as in fit(make_frame(curves, Z), y). If you did, "
            "a step before this one dropped the curves. Give a ColumnTransformer "
            f"remainder='passthrough', and leave bagging all features. {KEEP_FRAME}"
        )
    table = as_table(X)
    if isinstance(X, np.ndarray | list) and np.ndim(X) == 1:
        raise ValueError(
            "X must be a table with one row for each sample, not one-dimensional. "
            "Reshape your data with X.reshape(-1, 1) or X.reshape(1, -1)."
        )
    # With dates and no columns, a trend and cycles may be all that is wanted.
    if not table.shape[1] and not needs_curves:
        raise ValueError(
            f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is"
            " required."
        )
    if covariates is None:
        return {}, table
    columns = read_columns(table)
    curves: dict[str, FData] = {}
    if columns.names:
        raise ValueError(
            f"X already holds scalar columns ({first_few(columns.names)}), so"
            " covariates is ambiguous. Put all of them in X, with make_frame."
        )
    for name, column in columns.curves.items():
        curves |= split_coordinates(column, name)
    check_same_labels(covariates, table.index, "covariates")
    extra = pd.DataFrame(covariate_table(covariates, len(table)))
    if says_more(table.index, extra.index):
        extra = extra.set_axis(table.index)
    return curves, extra
