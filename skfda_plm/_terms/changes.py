"""A change to a curve, as a change to its term's columns."""

from typing import Any

import numpy as np
from skfda import FDataGrid
from skfda.representation import FData

from .._core.typing import Bools, Floats
from .._inputs.curves import coefficients, read_function
from .._inputs.new_curves import UNIT_MISMATCH, values_like
from .._inputs.parameters import check_number

N_NODES = 200


def change_in_columns(
    basis: FData, projection: Floats, change: Any, window: Any
) -> Floats:
    """Return the inner products (c, m) of each change with the basis, over a window.

    On a grid, the readings in the window change, both ends included.
    """
    if isinstance(basis, FDataGrid):
        projection = projection * readings_in(basis, window)[:, None]
    else:
        (domain,) = basis.domain_range
        start, end = domain if window is None else _read_window(window, domain)
        nodes, quadrature = np.polynomial.legendre.leggauss(N_NODES)
        start, end = np.clip([start, end], *domain)
        grid = start + (end - start) * (nodes + 1) / 2
        projection = (basis(grid)[..., 0] * quadrature * (end - start) / 2).T
    if not projection.any():
        raise ValueError(f"window={window} holds no part of the curve. Widen it.")
    if not isinstance(change, FData):
        check_number("change", change)
        return np.asarray(change * projection.sum(axis=0, keepdims=True))
    change = read_function(change, "change")
    if not np.isfinite(coefficients(change)).all():
        raise ValueError(
            "change must be finite; give 0 where the curve stays as it is."
        )
    is_grid = isinstance(basis, FDataGrid)
    values = values_like(change, basis, "change") if is_grid else change(grid)[..., 0]
    return np.asarray(values @ projection)


def readings_in(like: FDataGrid, window: Any) -> Bools:
    """Return which points of a grid lie in a window, both ends included."""
    (domain,), grid = like.domain_range, like.grid_points[0].astype(np.float64)
    start, end = domain if window is None else _read_window(window, domain)
    slack = 1e-6 * np.diff(grid).min()
    inside: Bools = (start - slack <= grid) & (grid <= end + slack)
    if not inside.any():
        raise ValueError(f"window={window} holds no part of the curve. Widen it.")
    return inside


def _read_window(window: Any, domain: tuple[float, float]) -> tuple[float, float]:
    """Return the window's ends, which may lie a little outside the domain."""
    first, last = domain
    reach = UNIT_MISMATCH * (last - first)
    if (
        np.shape(window) != (2,)
        or not first - reach <= window[0] <= window[1] <= last + reach
    ):
        raise ValueError(
            f"window must be (start, end) within the curve's domain, [{first:g}, "
            f"{last:g}], not {window!r}."
        )
    return float(window[0]), float(window[1])
