"""Any curves as complete readings on one grid of bounded size."""

from typing import Any

import numpy as np
from scipy import sparse
from skfda import FDataGrid
from skfda.representation import FData

from .._core.typing import Floats
from .._inputs.curves import on_grid
from .fpca import AlignedFPCA

MAX_READINGS = 512


def averager(n_points: int) -> Any:
    """Return the matrix that averages runs of neighbours, to `MAX_READINGS` at most."""
    points = np.arange(n_points)
    runs = points // -(-n_points // MAX_READINGS)
    return sparse.csc_array((1 / np.bincount(runs)[runs], (points, runs)))


def coarse_readings(
    fpca: AlignedFPCA, curves: FData, name: str, index: Any, covariates: Floats | None
) -> Floats:
    """Return the curves' expected values on the training grid, by the `averager`."""
    mean = fpca.mean_
    grid = on_grid(mean).grid_points[0]
    reader = averager(len(grid))
    if not isinstance(mean, FDataGrid):
        reader = mean.basis(grid)[..., 0] @ reader
    return fpca._project(curves, reader, f"Curve {name!r}", index, covariates)
