"""Transformers on the curve columns of a frame."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from skfda import FDataGrid
from skfda.representation import FData
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from .._inputs.columns import as_column
from .._inputs.curves import coefficients, gather_curves, read_curve, unmasked
from .._inputs.frame import CURVE
from .._inputs.messages import first_few


class CurveTransformer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Apply a transformer or a function to the curve columns of a frame.

    Other columns and the index pass through, and so do bare curves' form. The response
    is never handed on, because ``SmoothingParameterSearch`` would smooth towards it.

    Parameters
    ----------
    transformer : transformer or callable
        Takes curves and returns curves, as a smoother or a registration does. One for
        arrays, such as ``Normalizer()``, gets the values with one curve a row, and the
        grid is kept. Each column gets its own clone.
    columns : str or list of str, optional
        The curve columns to transform; by default all.

    Attributes
    ----------
    transformers_ : dict
        The fitted transformer of each column.

    Examples
    --------
    >>> from skfda.preprocessing.smoothing import KernelSmoother
    >>> from skfda_plm.datasets import make_partially_linear
    >>> frame = make_partially_linear(20, n_points=30, random_state=0).frame
    >>> CurveTransformer(KernelSmoother()).fit_transform(frame).columns.tolist()
    ['curve', 'x0', 'x1']
    """

    def __init__(
        self, transformer: Any, columns: str | Sequence[str] | None = None
    ) -> None:
        self.transformer = transformer
        self.columns = columns

    def fit(self, X: pd.DataFrame | FData, y: object = None) -> Self:
        """Fit a clone of the transformer to each column; ``y`` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: pd.DataFrame | FData, y: object = None) -> Any:
        """Fit and transform in one step, which some registrations require."""
        template = self.transformer
        if not hasattr(template, "fit"):
            template = FunctionTransformer(template)
        fitted, on_values, results = {}, {}, {}
        for name, curves in _curve_columns(X, self.columns).items():
            fitted[name], on_values[name], results[name] = _fit(template, curves, name)
        self.transformers_, self._on_values = fitted, on_values
        self._column_names = _column_names(X)
        return _replaced(X, results)

    def transform(self, X: pd.DataFrame | FData) -> Any:
        """Return ``X`` with its curves transformed."""
        check_is_fitted(self)
        results = {}
        for name, curves in _curve_columns(X, list(self.transformers_)).items():
            step = self.transformers_[name].transform
            results[name] = _apply(step, curves, name, self._on_values[name])
        return _replaced(X, results)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the columns, which stay as they were."""
        check_is_fitted(self)
        names = self._column_names if input_features is None else input_features
        return np.array(names, dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept the setting; a frame stays a frame, and bare curves bare."""
        if transform not in (None, "default", "pandas"):
            raise ValueError(
                f"Only pandas frames can hold curves, not {transform!r} ones."
            )
        return self


def _column_names(X: Any) -> list[Any]:
    return [CURVE] if isinstance(X, FData) else X.columns.tolist()


def _curve_columns(X: Any, columns: str | Sequence[str] | None) -> dict[Any, FData]:
    found: dict[Any, FData] = {}
    if isinstance(X, FData):
        found = {CURVE: unmasked(X)}
    elif isinstance(X, pd.DataFrame):
        held = {name: gather_curves(c, f"Column {name!r}") for name, c in X.items()}
        found = {name: unmasked(c) for name, c in held.items() if c is not None}
    names = [columns] if isinstance(columns, str) else columns
    names = list(found) if names is None else names
    if not found or not set(names) <= set(found):
        raise ValueError(
            f"X must be curves or a frame with the curve columns [{first_few(names)}],"
            f" but its curve columns are [{first_few(found)}]. Build it with"
            " make_frame."
        )
    return {name: found[name] for name in names}


def _fit(template: Any, curves: FData, name: Any) -> tuple[Any, bool, FData]:
    """Return a fitted clone, whether it takes arrays, and the transformed curves.

    Only trying tells what a function takes. Curves come first.
    """

    def attempt(on_values: bool) -> tuple[Any, bool, FData]:
        # A pipeline has fit_transform, even if the step, such as a search, has none.
        steps = make_pipeline(clone(template))
        return steps[0], on_values, _apply(steps.fit_transform, curves, name, on_values)

    try:
        return attempt(False)
    except Exception:
        is_functional = type(template).__module__.startswith("skfda")
        if is_functional or not isinstance(curves, FDataGrid):
            raise
        return attempt(True)


def _apply(
    step: Callable[[Any], Any], curves: FData, name: Any, on_values: bool
) -> FData:
    """Return the step's result on the curves, or on their values, one curve a row."""
    if on_values:
        curves = read_curve(curves, f"Curve {name!r}")
    # Asked for pandas output everywhere, the transformer would tabulate its curves.
    with config_context(transform_output="default"):
        # A function may write into its argument.
        result = step(coefficients(curves).copy() if on_values else curves)
    if isinstance(result, FData):
        return result
    if on_values and np.shape(result) == coefficients(curves).shape:
        return curves.copy(data_matrix=np.asarray(result))
    raise TypeError(
        "The transformer must return curves, or a value for each point of the grid, "
        f"but gave {type(result).__name__} of shape {np.shape(result)} for {name!r}. "
        "The estimators compute principal component scores themselves."
    )


def _replaced(X: Any, results: dict[Any, FData]) -> Any:
    if isinstance(X, FData):
        return results[CURVE]
    frame = X.copy()
    for name, curves in results.items():
        frame[name] = as_column(curves)
    return frame
