"""Principal components from scikit-fda's FPCA, made exact and repeatable."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from skfda import FDataGrid
from skfda.misc.operators import LinearDifferentialOperator
from skfda.preprocessing.dim_reduction import FPCA
from skfda.representation import FData
from sklearn import config_context

from .._core.linalg import quadratic_forms
from .._core.runtime import single_thread
from .._core.typing import Floats
from .._inputs.curves import coefficients, with_coefficients
from .eigen import Eigenpairs, lag_sums
from .quadrature import simpson_weights


@dataclass(frozen=True)
class _Penalty:
    """A regularization whose matrix is given."""

    matrix: Floats

    def penalty_matrix(self, basis: object) -> Floats:
        return self.matrix


def decompose(
    centred: FData, metric: Floats, regularization: Any, basis: Any
) -> tuple[FData, Eigenpairs, Floats, Floats]:
    """Return the components' representation, eigenpairs, shares and score weights.

    ``metric`` is a grid's quadrature weights, or the Gram matrix of a basis.
    """
    values, is_grid = coefficients(centred), isinstance(centred, FDataGrid)
    operator: Any = getattr(regularization, "linear_operator", None)
    if is_grid:
        basis, grid = None, centred.grid_points[0].astype(np.float64)
        is_derivative = isinstance(operator, LinearDifferentialOperator)
        # scikit-fda integrates a penalty by Simpson's weights, even negative ones.
        if is_derivative and not np.array_equal(metric, simpson_weights(grid)):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "FinDiff is deprecated")
                applied = operator(FDataGrid(np.eye(len(grid)), grid))(grid)[..., 0]
            strength = regularization.regularization_parameter
            regularization = _Penalty(strength * (applied * metric) @ applied.T)
    # Asking for every component avoids the unseeded randomised solver.
    fpca = FPCA(
        min(len(values), values.shape[1] if basis is None else basis.n_basis),
        centering=False,
        regularization=regularization,
        components_basis=basis,
        _weights=metric if is_grid else None,
    )
    checked = config_context(assume_finite=True, skip_parameter_validation=True)
    with single_thread(), checked:
        fpca.fit(centred)
    components, variances = coefficients(fpca.components_), fpca.explained_variance_
    if is_grid:
        projection = (components * metric).T
    else:
        projection = fpca.transform(with_coefficients(centred, np.eye(len(metric))))
    shares = fpca.explained_variance_ratio_
    if regularization is not None or basis is not None:
        # The scores are uncorrelated, so what each explains of the curves adds up.
        scores = values @ projection
        norms = np.linalg.norm(scores, axis=0)
        loadings = (scores / (norms + (norms == 0))).T @ values
        gram = np.diag(metric) if is_grid else metric
        shares = quadratic_forms(loadings, gram)
        shares /= np.sum(values @ gram * values)
    sums = lag_sums(values) / (len(values) - 1)
    pairs = Eigenpairs(components, variances, variances.sum(), sums)
    return fpca.components_, pairs, shares, projection
