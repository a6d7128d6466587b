"""Columns and levels that an early training window says nothing about."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orth
from skfda import FDataIrregular
from skfda.representation import FData

from .._core.linalg import orthogonal_part
from .._core.typing import Floats
from .covariates import column_name
from .curves import coefficients
from .encoding import Encoding


def without_unmet(
    past: pd.DataFrame, new: pd.DataFrame, keys: Collection[str], intercept: bool
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return frames in which what ``past`` has not met has no effect, and its names.

    Such a column is dropped, and such a level becomes the reference level. ``keys``
    names the columns that are no covariates.
    """
    unmet: list[str] = []
    dropped, dummies = [], {}
    explained = [np.ones((len(past), int(intercept)))]
    for label, column in past.items():
        if column_name(label) in keys or column.isna().any():
            continue
        if isinstance(column.array, FData) and _is_constant(column.array):
            unmet.append(column_name(label))
            dropped.append(label)
        elif isinstance(column.dtype, pd.CategoricalDtype):
            seen = column.cat.remove_unused_categories().cat
            unseen = ~new[label].isin(seen.categories) & new[label].notna()
            if unseen.any():
                unmet += [f"{label}_{level}" for level in new[label][unseen].unique()]
                new = new.copy()
                new[label] = new[label].mask(unseen, seen.categories[0])
            explained.append(np.eye(len(seen.categories))[seen.codes])
            if len(seen.categories) == 1 and intercept:
                dropped.append(label)
        elif column.dtype.kind in "fiub":
            values = column.to_numpy(np.float64)
            if ((values == values.min()) | (values == values.max())).all():
                dummies[label] = values
    aliased = _aliased(np.hstack(explained), dummies)
    unmet += map(column_name, aliased)
    dropped += aliased
    return past.drop(columns=dropped), new.drop(columns=dropped), unmet


def restricted(
    parameters: dict[str, Any], whole: Encoding, window: Encoding, unmet: Iterable[str]
) -> dict[str, Any]:
    """Return parameters that refer to columns, less those that a window lacks."""
    lost = {*whole.names, *whole.dummies, *unmet} - {*window.names, *window.dummies}
    if not lost:
        return parameters
    count = len(whole.names)
    by_position = {j: whole.names[j] for j in range(-count, count)}
    result: dict[str, Any] = {}
    for name, value in parameters.items():
        if np.ndim(value) == 2:
            if not isinstance(value, pd.DataFrame):
                value = pd.DataFrame(value, whole.names, whole.names)
            result[name] = value.drop(index=[*lost], columns=[*lost], errors="ignore")
        elif isinstance(value, Mapping | pd.Series):
            result[name] = {
                k: v for k, v in value.items() if column_name(k) not in lost
            }
        else:
            items: Any = [value] if np.isscalar(value) else value
            items = [by_position.get(item, item) for item in items]
            kept = [item for item in items if item not in lost]
            result[name] = kept[0] if kept and np.isscalar(value) else kept
    return result


def _is_constant(curves: FData) -> bool:
    """Return whether the curves are all the same, where they were read."""
    values = (
        curves.values if isinstance(curves, FDataIrregular) else coefficients(curves)
    )
    return not any(
        (np.fmax.reduce(part) > np.fmin.reduce(part)).any()
        for part in (values[-2:], values)  # Two rows nearly always settle it.
    )


def _aliased(explained: Floats, dummies: dict[Any, Floats]) -> list[Any]:
    """Return the dummies that ``explained`` and the dummies before them determine.

    Hand-made month dummies add up to the intercept until their reference month is met.
    """
    if not dummies:
        return []
    # Among very many dummies some are aliased by chance, which is a penalty's affair.
    is_wide = 2 * (len(dummies) + explained.shape[1]) > len(explained)
    basis = orth(explained[:, :1] if is_wide else explained)
    aliased = []
    for label, values in dummies.items():
        left = orthogonal_part(values, basis)
        size = np.linalg.norm(left)
        if size <= 1e-10 * np.linalg.norm(values):
            aliased.append(label)
        elif not is_wide:
            basis = np.column_stack([basis, left / size])
    return aliased
