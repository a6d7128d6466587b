"""The response, as numbers, counts or classes, and the rows' weights."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from skfda.representation import FData
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._core.families import Family
from .._core.typing import Floats
from .covariates import as_table, check_finite, to_numbers
from .frame import Rows
from .instants import read_dates
from .labels import check_same_labels, labels_of
from .messages import first_few, first_rows

MAX_CLASSES = 500


def read_target(y: Any, rows: Rows, *, missing: bool = False) -> Floats:
    """Return the response in the caller's order; ``missing`` lets NaN through."""
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )
    if isinstance(y, FData):
        raise TypeError("y must hold one number a row, not curves.")
    target = read_series(y, "y", missing=missing)
    if len(target) != len(rows):
        raise ValueError(
            f"X has {len(rows)} rows but y has {len(target)}; pass one response for "
            "each row, as in fit(curves, y, covariates=Z)."
        )
    if isinstance(y, np.ndarray) and y.ndim == 2:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected; use y.ravel().",
            DataConversionWarning,
            stacklevel=3,
        )
    check_labels(y, rows, "y")
    return target


def read_weights(sample_weight: Any, rows: Rows) -> Floats | None:
    """Return the rows' weights in the caller's order."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(rows), sample_weight)
    weights = read_series(sample_weight, "sample_weight")
    if len(weights) != len(rows):
        raise ValueError(
            f"X has {len(rows)} rows but sample_weight has {len(weights)}."
        )
    check_labels(sample_weight, rows, "sample_weight")
    if (weights < 0).any():
        raise ValueError(
            f"sample_weight is negative in {first_rows(weights < 0, rows.index)}. Give "
            "weight 0 to rows that should not count."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row, so nothing is left.")
    return weights


def read_series(values: Any, name: str, *, missing: bool = False) -> Floats:
    """Return one column of finite numbers; ``missing`` lets NaN through."""
    table = values if isinstance(values, pd.Series) else as_table(values)
    if table.ndim == 2 and table.shape[1] != 1:
        remedy = " For several responses, wrap the model in MultiOutputRegressor."
        raise ValueError(
            f"{name} must be one column, not of shape {table.shape}."
            + remedy * (name == "y")
        )
    if isinstance(table, np.ndarray):
        numbers, index = table[:, 0].astype(np.float64), None
    else:
        series = table if isinstance(table, pd.Series) else table.iloc[:, 0]
        numbers, index = to_numbers(series, name), series.index
    check_finite(
        np.where(np.isnan(numbers), 0, numbers) if missing else numbers, name, index
    )
    return numbers


def check_labels(other: Any, rows: Rows, name: str) -> None:
    """Refuse a pandas object whose labels pair it with other rows than its own."""
    check_same_labels(other, rows.columns.index, name)
    own, column = labels_of(other), rows.keys.get(rows.time or "")
    if own is None or column is None:
        return
    if read_dates(own) and read_dates(column):
        check_same_labels(other, column, name, f"X[{rows.time!r}]")


def check_range(target: Floats, family: Family, index: pd.Index) -> None:
    """Refuse a response that the family cannot give; NaN passes."""
    if (impossible := family.is_impossible(target)).any():
        raise ValueError(family.refusal.format(rows=first_rows(impossible, index)))


def check_support(
    target: Floats, family: Family, index: pd.Index, weights: Floats | None = None
) -> None:
    """Refuse a response to which the family cannot be fitted."""
    check_range(target, family, index)
    counted = target if weights is None else target[weights > 0]
    for bound in family.bounds:
        if (counted == bound).all():
            raise ValueError(
                f"y is {bound or 'zero'} in every row, so there is no rate to explain."
            )


def read_labels(y: Any, rows: Rows) -> "pd.Series[Any]":
    """Return one class label a row, in the caller's order; some may be missing."""
    if y is None:
        read_target(y, rows)
    check_labels(y, rows, "y")
    if np.ma.is_masked(y):
        y = np.where(y.mask, None, y.data)
    labels = pd.Series(
        y.array if isinstance(y, pd.Series) else column_or_1d(y, warn=True)
    )
    if len(labels) != len(rows):
        raise ValueError(f"X has {len(rows)} rows but y has {len(labels)}.")
    return labels


def learn_classes(
    labels: "pd.Series[Any]", index: pd.Index, weights: Floats | None
) -> Any:
    """Return the classes that have some weight, sorted."""
    if (missing := labels.isna().to_numpy()).any():
        raise ValueError(
            f"y is missing (NaN) in {first_rows(missing, index)}. Drop those rows."
        )
    values = np.asarray(labels.tolist())
    if values.dtype.kind == "f":
        check_finite(values, "y", index)
    check_classification_targets(values)
    classes = np.unique(values)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, and at most {MAX_CLASSES} work. If it is a "
            "number, use PartiallyLinearFunctionalRegression."
        )
    counted = np.unique(values if weights is None else values[weights > 0])
    if len(counted) < 2:
        raise ValueError("y has only one class, and two classes are needed.")
    return counted


def encode_classes(labels: "pd.Series[Any]", classes: Any, index: pd.Index) -> Floats:
    """Return each label's position among the classes, and NaN for a missing one."""
    positions = {label: j for j, label in enumerate(classes.tolist())}
    codes = labels.astype(object).map(lambda label: positions.get(label, np.nan))
    if (unknown := (codes.isna() & labels.notna()).to_numpy()).any():
        raise ValueError(
            f"y holds labels other than {first_few(classes.tolist())}, in "
            f"{first_rows(unknown, index)}."
        )
    return codes.to_numpy(np.float64)
