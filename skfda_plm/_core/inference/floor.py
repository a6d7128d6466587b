"""The least variance that estimates from counts and classes can have.

With few events, or classes that separate, the residuals that bear on a coefficient are
nearly all zero, and so is its sandwich.
"""

from dataclasses import replace

import numpy as np

from ..linalg import ratio
from ..solvers.least_squares import LeastSquares
from ..typing import Floats
from .covariance import Covariance


def floored(
    covariance: Covariance, solution: LeastSquares, contrasts: Floats, least: Floats
) -> Covariance:
    """Raise each variance to that of independent rows of dispersions ``least`` (n,)."""
    if not least.any():
        return covariance
    design = solution.design
    rows, root = design.regressors * np.sqrt(least)[:, None], design.penalty_root
    to_contrasts = contrasts @ solution.inverse
    floor = (
        to_contrasts @ (rows.T @ rows + least.mean() * root.T @ root) @ to_contrasts.T
    )
    short = np.sqrt((1 - ratio(covariance.matrix.diagonal(), floor.diagonal())).clip(0))
    added = floor * np.outer(short, short)
    return replace(
        covariance, matrix=covariance.matrix + added, working=covariance.working + added
    )
