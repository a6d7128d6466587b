"""Any curves as complete readings on one grid of bounded size."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from skfda import FDataGrid
from skfda.representation import FData

from .._core.subsets import systematic_sample
from .._core.typing import Floats, Ints, Matrix
from .._inputs.curves import on_grid
from .blocks import row_blocks
from .fpca import AlignedFPCA

MAX_READINGS = 512
# A model keeps so many curves, in so many cells or else a sixteenth of the data's.
N_REFERENCE_ROWS, REFERENCE_CELLS = 500, 50_000


class Reference(NamedTuple):
    """Training curves that stand for all, kept small.

    Attributes
    ----------
    rows : their positions among the sorted rows.
    values : their `coarse_readings` less ``centre``, over ``unit``.
    """

    rows: Ints
    values: NDArray[np.float32]
    centre: Floats
    unit: float

    @classmethod
    def of(cls, curves: Matrix, order: Ints, sample: Floats) -> Self:
        """Take rows at even ranks of a sum over ``sample``, whatever their order."""
        (n, q), p = sample.shape, curves.shape[1]
        sums = np.einsum("ij,j->i", sample, np.sqrt(np.arange(1.0, q + 1)))
        rows = np.argsort(sums)[systematic_sample(n, N_REFERENCE_ROWS)]
        most = min(max(REFERENCE_CELLS, n * p // 16) // len(rows), MAX_READINGS)
        starts = _starts(p, most)
        parts = (curves[order[rows[at]]] for at in row_blocks(len(rows), p))
        values = np.vstack([np.add.reduceat(part, starts, axis=1) for part in parts])
        values /= np.diff(starts, append=p)
        centre = values.mean(axis=0)
        unit = float(np.abs(values - centre).max()) or 1.0
        return cls(rows, ((values - centre) / unit).astype(np.float32), centre, unit)


def coarse_readings(
    fpca: AlignedFPCA,
    curves: FData,
    name: str,
    index: Any,
    covariates: Floats | None,
    most: int = MAX_READINGS,
) -> Floats:
    """Return the curves' expected values on the training grid.

    A grid of more than ``most`` points is averaged over runs of neighbours.
    """
    mean = fpca.mean_
    grid = on_grid(mean).grid_points[0]
    sizes = np.diff(_starts(len(grid), most), append=len(grid))
    runs = np.repeat(np.arange(len(sizes)), sizes)
    means = sparse.csc_array((1 / sizes[runs], (np.arange(len(grid)), runs)))
    # A projection finds gaps by its first column, which must read every point.
    reader: Any = sparse.hstack([np.ones((len(grid), 1)), means], format="csc")
    if not isinstance(mean, FDataGrid):
        reader = mean.basis(grid)[..., 0] @ reader
    return fpca._project(curves, reader, f"Curve {name!r}", index, covariates)[:, 1:]


def _starts(n_points: int, most: int) -> Ints:
    """Return where at most so many runs of equal length begin, the last one shorter."""
    return np.arange(0, n_points, -(-n_points // most))
