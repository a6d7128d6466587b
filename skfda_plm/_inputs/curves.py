"""Checks of curves, and their alignment with the curves of training."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from skfda import FDataBasis, FDataGrid
from skfda.representation import FData

from .._core.blocks import product, row_blocks
from .._core.typing import Floats
from .messages import first_rows


def coefficients(curves: FData) -> Floats:
    """Return a view of the grid values or the basis coefficients, one curve a row."""
    is_grid = isinstance(curves, FDataGrid)
    return np.asarray(curves.data_matrix[..., 0] if is_grid else curves.coefficients)


def with_coefficients(like: FData, values: Floats) -> FData:
    """Return unnamed curves in the representation of ``like``."""
    # The constructors check the grid anew, which takes longer than a small fit.
    curves, values = copy.copy(like), np.atleast_2d(values)
    if isinstance(like, FDataGrid):
        curves.data_matrix = values[..., None]
    else:
        curves.coefficients = values
    curves.sample_names = None
    return curves


def on_grid(curves: FData) -> FDataGrid:
    """Return curves on their own grid, or curves in a basis on an even one."""
    if isinstance(curves, FDataGrid):
        return curves
    start, end = curves.domain_range[0]
    return curves.to_grid(np.linspace(start, end, 201))


def check_kind(curves: Any, name: str) -> None:
    """Refuse all but functions of one variable, on a common grid or in a basis."""
    if not isinstance(curves, FData):
        raise TypeError(
            f"{name} must be an FDataGrid or FDataBasis, not {type(curves).__name__}. "
            "Wrap values with one row a curve as FDataGrid(values, grid_points); take "
            "a curve column out of a frame as frame[name].array."
        )
    if not isinstance(curves, FDataGrid | FDataBasis):
        raise TypeError(
            f"{name} is an {type(curves).__name__}, which has no common grid. Convert "
            "it first: curves.to_basis(BSplineBasis(domain_range, n_basis=10))."
        )
    if curves.dim_domain != 1:
        raise ValueError(
            f"{name} holds images or surfaces ({curves.dim_domain} arguments), not "
            "curves. Pass slices as curves, or use as scalar covariates the "
            "coefficients of images.to_basis(TensorBasis([basis, basis]))."
        )


def read_curve(curves: Any, name: str) -> FData:
    """Return curves with one value a point, on an ascending grid."""
    check_kind(curves, name)
    if curves.dim_codomain != 1:
        raise ValueError(
            f"{name} has {curves.dim_codomain} values at each point. Pass one at a "
            "time, as curves.coordinates[0]."
        )
    if coefficients(curves).dtype.kind not in "fiub":
        raise TypeError(
            f"{name} holds {coefficients(curves).dtype} values. Convert them to real "
            "numbers, with NaN for missing points."
        )
    if isinstance(curves, FDataBasis):
        return curves
    grid = curves.grid_points[0]
    if len(grid) > 1 and (grid[1:] > grid[:-1]).all():
        return curves
    order = np.argsort(grid)
    if len(grid) < 2 or not (np.diff(grid[order]) > 0).all():
        raise ValueError(
            f"The grid of {name} needs at least two points, all finite and distinct. "
            "Average the values at repeated points."
        )
    is_reversed = (np.diff(order) < 0).all()  # A view, where a copy would be large.
    values = (
        curves.data_matrix[:, ::-1] if is_reversed else curves.data_matrix[:, order]
    )
    return curves.copy(data_matrix=values, grid_points=grid[order])


def split_coordinates(curves: Any, name: str) -> dict[str, FData]:
    """Return the curves by name, one entry for each coordinate."""
    check_kind(curves, f"Curve {name!r}")
    parts = {name: curves}
    if curves.dim_codomain > 1:
        labels = curves.coordinate_names
        if None in labels or len(set(labels)) < len(labels):
            labels = range(len(labels))
        parts = {f"{name}[{c}]": curves.coordinates[j] for j, c in enumerate(labels)}
    return {key: read_curve(part, f"Curve {key!r}") for key, part in parts.items()}


def count_gaps(
    curves: FData, name: str, index: pd.Index | None = None
) -> tuple[int, int]:
    """Return how many curves and points are missing, refusing what cannot be filled."""
    values = coefficients(curves)
    suspects = np.flatnonzero(~np.isfinite(product(values, np.ones(values.shape[1]))))
    if not len(suspects):
        return 0, 0
    n_missing, infinite = np.zeros(len(suspects), int), np.zeros(len(suspects), bool)
    for part in row_blocks(len(suspects), values.shape[1]):
        block = values[suspects[part]]
        n_missing[part] = np.count_nonzero(np.isnan(block), axis=1)
        infinite[part] = np.isinf(block).any(axis=1)
    unusable = n_missing >= (values.shape[1] if isinstance(curves, FDataGrid) else 1)
    for marked, fault in (
        (
            infinite,
            "has infinite values in {}. Set them to NaN.",
        ),
        (
            unusable,
            (
                "has nothing observed, only NaN, in {}. Drop those rows. If the curves"
                " were smoothed, note that one NaN turns a whole smoothed curve into"
                " NaN."
            ),
        ),
    ):
        if marked.any():
            bad = np.isin(np.arange(len(values)), suspects[marked])
            raise ValueError(f"{name} {fault.format(first_rows(bad, index))}")
    return len(suspects), int(n_missing.sum())


def values_like(curves: FData, like: FData, name: str) -> Floats:
    """Return the coefficients of ``curves`` in the representation of ``like``."""
    if isinstance(like, FDataBasis):
        if not isinstance(curves, FDataBasis) or curves.basis != like.basis:
            raise ValueError(
                f"{name} must be in the basis used for fitting, {like.basis}. Convert "
                "it with curves.to_basis(basis)."
            )
        return coefficients(curves)

    grid = like.grid_points[0]
    if isinstance(curves, FDataBasis):
        own = np.ravel(curves.domain_range)
    else:
        own = curves.grid_points[0]
        if len(own) == len(grid) and (own == grid).all():
            return coefficients(curves)
    # A grid may have been stored in single precision.
    rounding = min(2e-7 * np.abs(grid).max(), 0.01 * np.diff(grid).min())
    same = len(own) == len(grid) and np.abs(own - grid).max() <= rounding
    if same and isinstance(curves, FDataGrid):
        return coefficients(curves)
    if own[0] > grid[0] + rounding or own[-1] < grid[-1] - rounding:
        raise ValueError(
            f"{name} covers [{own[0]:g}, {own[-1]:g}], but the model was fitted on "
            f"[{grid[0]:g}, {grid[-1]:g}] and will not extrapolate. Use the same "
            "domain and units, with NaN at points that were not observed."
        )
    points = grid.clip(own[0], own[-1])
    gaps = np.isnan(coefficients(curves))
    if not gaps.any():
        return np.asarray(curves(points)[..., 0])
    values = with_coefficients(curves, np.nan_to_num(coefficients(curves)))(points)
    tainted = with_coefficients(curves, gaps.astype(float))(points)
    return np.where(np.abs(tainted) > 1e-9, np.nan, values)[..., 0]
