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


def coarse_readings(
    fpca: AlignedFPCA, curves: FData, name: str, index: Any, covariates: Floats | None
) -> Floats:
    """Return the curves' expected values on the training grid.

    A longer grid than `MAX_READINGS` is averaged over equal runs of neighbours.
    """
    mean = fpca.mean_
    reader: Any
    if isinstance(mean, FDataGrid):
        points = np.arange(len(mean.grid_points[0]))
        runs = points // -(-len(points) // MAX_READINGS)
        reader = sparse.csc_array((1 / np.bincount(runs)[runs], (points, runs)))
    else:
        reader = mean.basis(on_grid(mean).grid_points[0])[..., 0]
    return fpca._project(curves, reader, f"Curve {name!r}", index, covariates)
