"""scikit-fda's curves as pandas columns that print, split and concatenate."""

import copy
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from skfda import FDataBasis, FDataGrid
from skfda.representation import FData
from skfda.representation.irregular import FDataIrregular, FDataIrregularDType

from .._core.linalg import joined_ranges
from .._core.typing import Floats, Ints


def as_column(curves: FData) -> FData:
    """Return the same curves, uncopied, as the subclass that suits a frame."""
    if isinstance(curves, FDataGrid):
        return _as_class(GridColumn, curves)
    is_basis = isinstance(curves, FDataBasis)
    return _as_class(BasisColumn if is_basis else IrregularColumn, curves)


def point_counts(curves: FDataIrregular) -> Ints:
    """Return the number of points of each curve."""
    starts: Ints = curves.start_indices.astype(np.int64)
    return np.diff(starts, append=len(curves.points))


def _as_class(kind: type, curves: Any) -> Any:
    twin: Any = object.__new__(kind)
    vars(twin).update(vars(curves))
    return twin


def _pick(array: Any, rows: Ints, allow_fill: bool, fill: Any) -> Any:
    return pd.api.extensions.take(array, rows, allow_fill=allow_fill, fill_value=fill)


def _readings(column: "_Column") -> Floats:
    return np.asarray(getattr(column, column._field))


class _Column(FData):
    """What the three kinds share. Their own cells print as whole arrays."""

    _plain: type
    _field: str

    def copy(self, *args: Any, **kwargs: Any) -> Any:
        return as_column(_as_class(self._plain, self).copy(*args, **kwargs))

    def equals(self, other: object) -> bool:
        return bool(self._comparable(self).equals(self._comparable(other)))

    def __eq__(self, other: object) -> Any:
        if not pd.api.types.is_scalar(other):
            return self._comparable(self) == self._comparable(other)
        # This is how replace looks for a value, and a curve is never that value.
        if isinstance(other, Real) and (_readings(self) == other).any():
            warnings.warn(
                f"Curves hold readings of {other}, which pandas does not reach. To "
                "replace them, do so in the table, before the curves are built.",
                stacklevel=2,
            )
        return np.zeros(len(self), bool)

    def __setitem__(self, key: Any, value: Any) -> None:
        rows = np.arange(len(self))
        is_cells = isinstance(value, np.ndarray) and value.size
        if is_cells and all(isinstance(cell, FData) for cell in value):
            value = self._concat_same_type([as_column(cell) for cell in value])
        if isinstance(value, FData):
            rows[key] = len(self) + np.arange(len(value)).squeeze()
            source = self._concat_same_type([self, as_column(value)])
        elif pd.api.types.is_scalar(value) and pd.isna(value):
            rows[key], source = -1, self
        elif not rows[key].size:
            return
        else:
            raise TypeError(f"A curve column holds curves or NaN, not {value!r}.")
        # Copies share their readings, so these are replaced and not written into.
        self.__dict__.update(vars(source.take(rows, allow_fill=True)))

    def take(
        self,
        indices: Any,
        allow_fill: bool = False,
        fill_value: Any = None,
        axis: int = 0,
    ) -> Any:
        """Return the curves at these positions; a filled row is missing."""
        taken, field = copy.copy(self), self._field
        rows = np.atleast_1d(indices).astype(np.intp)
        setattr(taken, field, _pick(getattr(self, field), rows, allow_fill, np.nan))
        names = np.array(self.sample_names, dtype=object)
        taken.sample_names = _pick(names, rows, allow_fill, None)
        return taken

    def shift(self, *args: Any, **kwargs: Any) -> Any:
        """Move the rows, if pandas asks; otherwise the curves along their axis."""
        # diff calls shift(1), as users of scikit-fda do, so only the caller tells.
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("pandas."):
            return super().shift(*args, **kwargs)
        rows = np.arange(len(self)) - (args[0] if args else kwargs["periods"])
        return self.take(np.where(rows < len(self), rows, -1).clip(-1), allow_fill=True)

    def interpolate(self, **options: Any) -> Any:
        """Leave the curves as they are, so that a frame's numbers can be filled."""
        return self.copy()

    def factorize(self, use_na_sentinel: bool = True) -> tuple[Ints, Any]:
        """Return a code for each curve, which equal curves share, and those curves."""
        keys = np.array([row.tobytes() for row in self._rows()], dtype=object)
        keys[self.isna() & use_na_sentinel] = None
        codes = pd.factorize(keys)[0]
        found, firsts = np.unique(codes, return_index=True)
        return codes, self.take(firsts[found >= 0])

    def duplicated(self, keep: Any = "first") -> Any:
        """Mark the curves that repeat another."""
        return pd.Index(self.factorize()[0]).duplicated(keep)

    def unique(self) -> Any:
        """Return the distinct curves."""
        return self.factorize(use_na_sentinel=False)[1]

    def _rows(self) -> Iterable[Floats]:
        return np.fmin(_readings(self), np.inf) + 0.0  # One NaN, and one zero.

    def _comparable(self, curves: Any) -> Any:
        """Return plain curves whose gaps compare equal, as pandas expects.

        scikit-fda also asks that both sides be of the very same class.
        """
        if not isinstance(curves, self._plain):
            return curves
        curves = _as_class(self._plain, curves)
        if isinstance(curves, FDataGrid):
            curves.data_matrix = np.fmin(curves.data_matrix, np.inf)
        return curves

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return _describe


def _describe(curve: FData) -> str:
    if isinstance(curve, FDataBasis):
        return f"<{curve.n_basis} basis coefficients>"
    values = curve.data_matrix if isinstance(curve, FDataGrid) else curve.values
    values = values.reshape(-1, curve.dim_codomain)[:, 0]
    read = values[~pd.isna(values)]
    ends = [f"{value:.4g}" for value in read[[0, -1][: len(read)]]]
    shown = (", ..., " if len(read) > 2 else ", ").join(ends)
    count = f"{len(read)} of {len(values)}" if len(read) < len(values) else len(read)
    return f"[{shown}] ({count} point{'s' * (len(values) != 1)})"


class GridColumn(_Column, FDataGrid):
    """An FDataGrid in a frame."""

    _plain, _field = FDataGrid, "data_matrix"


class BasisColumn(_Column, FDataBasis):
    """An FDataBasis in a frame."""

    _plain, _field = FDataBasis, "coefficients"


class IrregularDtype(FDataIrregularDType):
    """A dtype that, unlike scikit-fda's, does not depend on which rows are held."""

    _metadata = ("dim_codomain",)

    def __init__(self, dim_codomain: int) -> None:
        self.dim_codomain = dim_codomain

    __eq__ = pd.api.extensions.ExtensionDtype.__eq__
    __hash__ = pd.api.extensions.ExtensionDtype.__hash__

    @classmethod
    def construct_array_type(cls) -> type:
        """Return the class of the column."""
        return IrregularColumn

    def _na_repr(self) -> FDataIrregular:
        values = np.full((1, self.dim_codomain), np.nan)
        return IrregularColumn([0], [0.0], values)


class IrregularColumn(_Column, FDataIrregular):
    """An FDataIrregular in a frame. Every selection of rows keeps the whole domain."""

    _plain, _field = FDataIrregular, "values"

    @property
    def dtype(self) -> IrregularDtype:
        """The column's type."""
        return IrregularDtype(self.dim_codomain)

    def __sub__(self, other: Any) -> Any:
        is_irregular = isinstance(other, FDataIrregular)
        if is_irregular and not np.array_equal(self.points, other.points):
            raise TypeError(
                "Curves with times of their own cannot be subtracted, as in diff. Do "
                "so in the table, before the curves are built."
            )
        return super().__sub__(other)

    def __getitem__(self, key: Any) -> Self:
        return self.take(np.arange(len(self))[key])

    def take(
        self,
        indices: Any,
        allow_fill: bool = False,
        fill_value: Any = None,
        axis: int = 0,
    ) -> Self:
        """Return the curves at these positions; a filled row has no points."""
        rows = np.atleast_1d(indices).astype(np.intp)

        def pick(array: Any, fill: Any) -> Any:
            return _pick(array, rows, allow_fill, fill)

        counts = pick(point_counts(self), 0)
        kept = joined_ranges(pick(self.start_indices.astype(np.int64), 0), counts)
        # The constructor would sort anew, and refuses an empty selection.
        taken = copy.copy(self)
        taken.start_indices = np.cumsum(counts) - counts
        taken.points, taken.values = self.points[kept], self.values[kept]
        taken._sample_range = pick(self._sample_range, np.nan)
        taken.sample_names = pick(np.array(self.sample_names, dtype=object), None)
        return taken

    def copy(self, *args: Any, **kwargs: Any) -> Any:
        """Return a copy that shares its arrays, with the given attributes changed."""
        return super().copy(*args, **kwargs) if args or kwargs else copy.copy(self)

    def isna(self) -> Any:
        """Mark the curves of which nothing was read."""
        rows = np.repeat(np.arange(len(self)), point_counts(self))
        read = ~pd.isna(self.values).all(axis=1)
        return np.bincount(rows[read], minlength=len(self)) == 0

    def _rows(self) -> Iterable[Floats]:
        readings = np.fmin(np.c_[self.points, self.values], np.inf) + 0.0
        return np.split(readings, self.start_indices[1:])[: len(self)]

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[Any]) -> Any:
        first, *others = [part for part in to_concat if len(part)] or to_concat[:1]
        return as_column(first.concatenate(*others) if others else first)
