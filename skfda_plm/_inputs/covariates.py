"""Scalar covariates: any table in, a checked matrix with named columns out."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from skfda.representation import FData

from .._core.typing import Floats
from .curves import gather_curves
from .messages import first_few, first_rows

NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


@dataclass(frozen=True)
class Columns:
    """A table's columns by kind.

    ``numbers`` is (n, len(names)), with zeros for ``categories``. ``labels`` holds the
    original labels of all columns, those of ``curves`` too.
    """

    names: list[str]
    named: bool
    numbers: Floats
    categories: dict[str, "pd.Categorical[Any]"]
    curves: dict[str, FData]
    index: pd.Index | None
    labels: list[Any]


def check_unique(names: Sequence[str]) -> None:
    """Refuse repeated names, which would make results ambiguous."""
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(
            "Columns must have distinct names, and none may be 'intercept': rename "
            f"{first_few(repeated)}."
        )


def column_name(label: Any) -> str:
    """Return a column's name; positions become x0, x1, and so on."""
    if type(label) is str:
        return label
    return f"x{label}" if isinstance(label, Integral) else str(label)


def as_table(data: Any) -> Any:
    """Return a pandas DataFrame, or a two-dimensional array of real numbers."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame()
    if issparse(data):
        raise TypeError("Sparse covariates are not supported; pass Z.toarray().")
    if isinstance(data, Mapping):
        return pd.DataFrame(dict(data))
    if not isinstance(data, np.ndarray | list | tuple):
        foreign = nw.from_native(data, allow_series=True, pass_through=True)
        if isinstance(foreign, nw.LazyFrame):
            foreign = foreign.collect()
        if isinstance(foreign, nw.Series):
            foreign = foreign.to_frame()
        if isinstance(foreign, nw.DataFrame):
            return pd.DataFrame(
                {c.name: _from_foreign(c) for c in foreign.iter_columns()}
            )
    array = np.asanyarray(data)
    if isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data)):
        data = array = np.ma.stack(data)
    if array.ndim not in (1, 2):
        raise ValueError(
            "Covariates must be a table with one row for each sample, not an array of "
            f"shape {array.shape}."
        )
    if array.dtype.kind in "fiub" and not np.ma.is_masked(array):
        return np.asarray(array[:, None] if array.ndim == 1 else array)
    return pd.DataFrame(data if isinstance(data, list | tuple) else array)


def _from_foreign(column: Any) -> Any:
    if column.dtype in (nw.Categorical, nw.Enum):
        levels = column.dtype.categories if isinstance(column.dtype, nw.Enum) else None
        return pd.Categorical(column.to_list(), categories=levels)
    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(zone)
    return column.to_numpy()


def read_columns(
    table: Any, *, text: bool = False, without: Container[str] = ()
) -> Columns:
    """Check the result of `as_table`.

    With ``text``, as at prediction, strings may stand for a category's levels. A
    frame's columns named in ``without`` are passed over; dropping them would be slow.
    """
    if isinstance(table, np.ndarray):
        labels = list(range(table.shape[1]))
        names, numbers = [f"x{j}" for j in labels], np.asarray(table, dtype=np.float64)
        columns = Columns(names, False, numbers, {}, {}, None, labels)
    else:
        columns = _read_frame(table, text, without)
    if not np.isfinite(columns.numbers).all():
        j = int(np.argmin(np.isfinite(columns.numbers).all(axis=0)))
        check_finite(
            columns.numbers[:, j], f"Covariate {columns.names[j]!r}", columns.index
        )
    return columns


def _read_frame(frame: pd.DataFrame, text: bool, without: Container[str]) -> Columns:
    names: list[str] = []
    labels, curves, categories = [], {}, {}
    numbers = np.zeros((frame.shape[1], len(frame))).T
    named = False
    for label, values in _items(frame):
        name, j = column_name(label), len(names)
        if name in without:
            continue
        labels.append(label)
        if isinstance(values, np.ndarray):
            numbers[:, j] = values
        elif (found := gather_curves(values, f"Column {name!r}")) is not None:
            curves[name] = found
            continue
        elif isinstance(dtype := values.dtype, pd.CategoricalDtype) or (
            text and dtype.kind in "OU" and pd.api.types.infer_dtype(values) == "string"
        ):
            categories[name] = pd.Categorical(values)
            numbers[categories[name].isna(), j] = np.nan
        else:
            numbers[:, j] = to_numbers(values, f"Column {name!r}")
        names.append(name)
        named = named or label != j
    check_unique([column_name(label) for label in labels])
    numbers = numbers[:, : len(names)]
    return Columns(names, named, numbers, categories, curves, frame.index, labels)


def _items(frame: pd.DataFrame) -> Iterable[tuple[Any, Any]]:
    """Return labels and columns; many numeric ones are faster taken together."""
    if frame.shape[1] <= 16:
        return frame.items()
    dtypes = enumerate(frame.dtypes)
    plain = [j for j, t in dtypes if isinstance(t, np.dtype) and t.kind in "fiub"]
    block = frame.take(plain, axis=1).to_numpy(np.float64)
    arrays = dict(zip(plain, block.T, strict=True))
    return (
        (label, arrays[j] if j in arrays else frame.iloc[:, j])
        for j, label in enumerate(frame.columns.tolist())
    )


def to_numbers(values: "pd.Series[Any]", name: str) -> Floats:
    """Return a column as floats, with NaN where it is missing."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return np.asarray(values.values, dtype=np.float64)
    kind = "floating" if dtype.kind in "fiub" else pd.api.types.infer_dtype(values)
    if kind == "complex":
        raise ValueError(f"Complex data not supported: {name} holds complex numbers.")
    if kind.startswith(("date", "time", "period")):
        raise TypeError(
            f"{name} holds dates or times. To set the rows' time order, name it in "
            "time or make it the index (frame.set_index); to use it as a covariate, "
            "convert it to a number."
        )
    if kind not in NUMERIC:
        is_text = np.array([isinstance(value, str | bytes) for value in values])
        if is_text.any() or kind == "categorical":
            is_text |= not is_text.any()
            raise TypeError(
                f"{name} holds text or labels, such as"
                f" {first_few(values[is_text].unique()[:2])}, in"
                f" {first_rows(is_text, values.index)}. Convert numbers with"
                " pd.to_numeric (read decimal commas with decimal=','), and labels of"
                " a covariate with astype('category'). A column of subjects or sites is"
                " named in groups, and one of dates in time."
            )
    try:
        return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} does not hold numbers: {error}") from None


def check_finite(values: Floats, name: str, index: pd.Index | None) -> None:
    """Refuse NaN and infinity."""
    bad = ~np.isfinite(values)
    if bad.any():
        raise ValueError(
            f"{name} is missing (NaN) or infinite in {first_rows(bad, index)}. Drop "
            "those rows or fill them in."
        )
