"""New curves on the grid, or in the basis, of the curves of training."""

import re
from typing import NoReturn

import numpy as np
from skfda import FDataBasis, FDataGrid
from skfda.representation import FData

from .._core.typing import Floats
from .curves import coefficients, grid_rounding, is_same_grid, with_coefficients

# A domain that overshoots the training one by this share of it, or that is no more than
# this share of it, is taken to be in other units.
UNIT_MISMATCH = 0.25


def check_units(curves: FData, like: FData, name: str) -> None:
    """Refuse curves whose argument seems to be in other units than that of ``like``."""
    _check_unit_labels(curves, like, name)
    points, (start, end) = _points(curves), _points(like)[[0, -1]]
    first, last = points.min(initial=np.inf), points.max(initial=-np.inf)
    # A few early visits may crowd at one end, but many points hardly do.
    is_crowded = np.ptp(curves.domain_range) < UNIT_MISMATCH * (end - start)
    if is_crowded and len(np.unique(points)) >= 5:
        _refuse_shorter_domain(curves, like, name)
    if max(start - first, last - end) > UNIT_MISMATCH * (end - start):
        remedy = f"curves.restrict({float(start), float(end)})"
        if isinstance(curves, FDataBasis):
            remedy = "curves.to_grid(training_grid)"
        raise ValueError(
            f"{name} covers [{first:g}, {last:g}], but the model was fitted on "
            f"[{start:g}, {end:g}]. If the units differ, give the curves their points "
            f"in the units of training. If not, cut them with {remedy}."
        )


def _check_unit_labels(curves: FData, like: FData, name: str) -> None:
    own, fitted = curves.argument_names[0], like.argument_names[0]
    if own == fitted:
        return
    units = [re.findall(r"\((.+)\)$", str(label)) for label in (own, fitted)]
    # A few days that meet no weekend do not show that they are working days.
    if (
        units == [["days"], ["working days"]]
        and np.isfinite(coefficients(curves)).all()
    ):
        return
    if all(units) and units[0] != units[1]:
        raise ValueError(
            f"The argument of {name} is {own!r}, but the model was fitted on "
            f"{fitted!r}. Use the same units; for lags, pass more of the table."
        )


def _points(curves: FData) -> Floats:
    if isinstance(curves, FDataBasis):
        return np.ravel(curves.domain_range)
    return np.ravel(
        curves.grid_points if isinstance(curves, FDataGrid) else curves.points
    )


def _refuse_shorter_domain(curves: FData, like: FData, name: str) -> NoReturn:
    own, fitted = _points(curves), _points(like)
    both = np.r_[own, fitted]
    remedy = (
        " If the rest was not observed, say so with "
        f"curves.copy(domain_range={float(both.min()), float(both.max())})."
    )
    message = (
        f"{name} covers [{own.min():g}, {own.max():g}], but the model was fitted on "
        f"[{fitted[0]:g}, {fitted[-1]:g}] and will not extrapolate. Use the same units."
    )
    raise ValueError(message if isinstance(curves, FDataBasis) else message + remedy)


def _lacks_points(curves: FData, like: FData) -> bool:
    """Return whether curves have only some of the training points, on the same axis.

    A builder gives these when every new row lacks a reading. Too few lags are a slip.
    """
    axis = curves.argument_names[0]
    is_same = axis and axis == like.argument_names[0] and axis.split()[:1] != ["lag"]
    return bool(is_same and np.isin(_points(curves), _points(like)).all())


def values_like(curves: FData, like: FData, name: str) -> Floats:
    """Return the coefficients of ``curves`` in the representation of ``like``."""
    on_grids = isinstance(curves, FDataGrid) and isinstance(like, FDataGrid)
    if on_grids and is_same_grid(curves.grid_points[0], like.grid_points[0]):
        _check_unit_labels(curves, like, name)
        return coefficients(curves)
    if on_grids and _lacks_points(curves, like):
        values = np.full((len(curves), len(_points(like))), np.nan)
        values[:, np.isin(_points(like), _points(curves))] = coefficients(curves)
        return values
    check_units(curves, like, name)
    if isinstance(like, FDataBasis):
        if not isinstance(curves, FDataBasis) or curves.basis != like.basis:
            raise ValueError(
                f"{name} must be in the basis used for fitting, {like.basis}. Convert "
                "complete curves with curves.to_basis(basis). For curves with gaps or "
                "few points, which that fits badly, refit on a grid: curves.to_grid()."
            )
        return coefficients(curves)

    grid = like.grid_points[0]
    own = _points(curves)
    rounding = grid_rounding(grid)
    # Within the curves' own domain, what lies past their grid is merely unobserved.
    start, end = sorted(curves.domain_range[0])
    if start > grid[0] + rounding or end < grid[-1] - rounding:
        _refuse_shorter_domain(curves, like, name)
    points = grid.clip(own[0], own[-1])
    gaps = np.isnan(coefficients(curves))
    beyond = np.abs(points - grid) > rounding
    if not gaps.any():
        return np.where(beyond, np.nan, curves(points)[..., 0])
    values = with_coefficients(curves, np.nan_to_num(coefficients(curves)))(points)
    tainted = with_coefficients(curves, gaps.astype(float))(points)
    return np.where(beyond | (np.abs(tainted[..., 0]) > 1e-9), np.nan, values[..., 0])
