"""The functions among which a shrunk coefficient function is sought."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from skfda import FDataGrid
from skfda.representation import FData

from .._core.linalg import inverse_root, orthogonal_part, orthonormal
from .._core.tuning.priors import (
    Priors,
    component_roots,
    decaying_roots,
    smoothness_priors,
)
from .._core.typing import Floats, Matrix
from .._curves.blocks import row_blocks
from .._curves.fpca import AlignedFPCA
from .._curves.quadrature import reading_weights, split_at_holes
from .._inputs.curves import coefficients, on_grid, with_coefficients

# Up to this many points or basis functions, γ is free at each.
WHOLE_SPACE = 100
# Or this many once the space has grown, so that one reading's effect is exact.
GROWN_WHOLE_SPACE = 300
# Curves are rough if components all as weak as the last hold this much variance.
# Tuned: `fine_grids`.
ROUGH_SHARE = 0.05
# Beyond that, splines fill up the leading components to this many functions.
N_FUNCTIONS = 80
# Those grow to all that the curves show, within these limits on time and memory.
MAX_FUNCTIONS, MAX_CELLS = 1000, 2**27
# Up to this many curves, residuals cannot tell whether to grow, and growing is cheap.
# Tuned: `numbers`.
FEW_CURVES = 2 * N_FUNCTIONS
# The z score at which residuals show signal outside a space: the 0.1% point, as a false
# alarm costs a second fit. Tuned: `fine_grids`.
CLEAR_SIGNAL = 3.1
# The score's variance is measured on so many rows.
N_SCALING_ROWS = 128
# A grid with more holes than this is irregular, and γ is smooth across them.
MAX_HOLES = 10
# A combination of unit functions with a smaller squared norm is left out of a basis.
DISTINCT = 1e-8


class FunctionSpace(NamedTuple):
    """An orthonormal basis for γ.

    Attributes
    ----------
    basis : its m functions.
    projection : (p, m) turns curves' values into their inner products with those.
    components : (m, c) the principal components in this basis.
    priors : the candidates for γ's coefficients.
    """

    basis: FData
    projection: Floats
    components: Floats
    priors: Priors


def function_space(fpca: AlignedFPCA, values: Matrix | None = None) -> FunctionSpace:
    """Return the space of the curves' components, and of smooth functions beside them.

    Given the training curves' ``values``, it holds all the ways in which they vary.
    With a roughness penalty or a basis for the components, it is theirs alone.
    """
    like, leading = fpca.components_, coefficients(fpca.components_)
    grid = on_grid(like).grid_points[0].astype(np.float64)
    pieces = split_at_holes(grid)
    pieces = pieces if len(pieces) <= MAX_HOLES + 1 else [slice(None)]
    to_coef: Floats
    if isinstance(like, FDataGrid):
        root = np.sqrt(reading_weights(grid))
        axes = _axes_on_grid(fpca, root, pieces, values)
        basis, to_coef = with_coefficients(like, axes.T / root), axes.T * root
        projection = to_coef.T
    else:
        is_free = fpca.regularization is None and fpca.components_basis is None
        size = leading.shape[1]
        spanning = np.eye(size) if is_free and size <= WHOLE_SPACE else leading
        gram = spanning @ like.basis.gram_matrix() @ spanning.T
        basis = with_coefficients(like, inverse_root(gram, DISTINCT).T @ spanning)
        gram = fpca.mean_.basis.inner_product_matrix(like.basis)
        projection = gram @ coefficients(basis).T
        to_coef = np.asarray(np.linalg.pinv(coefficients(on_grid(basis)).T))
    components = to_coef @ coefficients(on_grid(like)).T
    priors = smoothness_priors(grid, to_coef, pieces)
    variances = fpca.explained_variance_
    family = component_roots(components, variances, fpca.n_samples_)
    priors = priors.beside(family, 1 / len(family))
    if holds_lags(like):
        priors = priors.beside(decaying_roots(grid, to_coef))
    # In the span of few curves, a reading's effect would fit them and no new curve.
    is_exact = values is None or len(basis) == len(grid)
    if isinstance(like, FDataGrid) and not fpca._is_sparse and is_exact:
        # Until it grows, the space cannot tell near neighbours on a fine grid apart.
        step = len(grid) // GROWN_WHOLE_SPACE + 1 if values is None else 1
        spikes = projection[::step].T / reading_weights(grid)[::step]
        priors = replace(priors, spikes=spikes)
    return FunctionSpace(basis, projection, components, priors)


def holds_lags(curves: FData) -> bool:
    """Return whether the curves' argument is a lag, as `curves_by_lag` names it."""
    return (curves.argument_names[0] or "").lower().partition(" ")[0] == "lag"


def can_grow(fpca: AlignedFPCA, size: int) -> bool:
    """Return whether the curves vary in ways that ``size`` functions leave out."""
    n, p = fpca.n_samples_, coefficients(fpca.components_).shape[1]
    is_free = isinstance(fpca.components_, FDataGrid) and fpca.regularization is None
    return (
        is_free
        and not fpca._is_sparse
        and size < min(p, MAX_CELLS // (2 * n))
        and 1 - fpca.explained_variance_ratio_.sum() > 1e-13
    )


def misses_signal(
    fpca: AlignedFPCA, values: Matrix, projection: Floats, residuals: Floats
) -> bool:
    """Return whether residuals go with the part of the curves that a space leaves out.

    This is the score test of Goeman, van de Geer and van Houwelingen (2006): the sum of
    r_i r_j ⟨x_i, x_j⟩ over pairs of rows is large if like curves have like residuals.
    """
    (n, p), mean = values.shape, coefficients(fpca.mean_)[0]
    root = np.sqrt(reading_weights(fpca.mean_.grid_points[0].astype(np.float64)))
    axes, score = projection / root[:, None], np.zeros(p)
    for rows in row_blocks(n, p // 4):
        score += residuals[rows] @ values[rows]
    score = orthogonal_part((score - residuals.sum() * mean) * root, axes)
    # Rows at even ranks of the residuals, so that their order is immaterial.
    some = np.argsort(residuals)[:: max(n // N_SCALING_ROWS, 1)]
    outside = orthogonal_part(((values[np.sort(some)] - mean) * root).T, axes)
    products = outside.T @ outside
    lengths, pairs = products.diagonal(), products[np.triu_indices(len(some), 1)]
    variance = 2 * np.mean(pairs**2) + lengths.var() / len(some)
    excess = score @ score / (residuals @ residuals + 1e-300) - lengths.mean()
    return bool(excess > CLEAR_SIGNAL * np.sqrt(variance))


def spline_knots(points: Floats, size: int) -> Floats:
    """Return the knots of ``size`` cubic B-splines, at quantiles of distinct points."""
    inner = np.quantile(points, np.linspace(0, 1, max(size - 2, 2)))
    return np.pad(inner, 3, mode="edge")


def _axes_on_grid(
    fpca: AlignedFPCA, root: Floats, pieces: list[slice], values: Matrix | None
) -> Floats:
    """Return (p, m) orthonormal columns: functions times the weights' ``root``."""
    grid = fpca.components_.grid_points[0].astype(np.float64)
    spanning, n = coefficients(fpca.components_).T, fpca.n_samples_
    if fpca.regularization is None:
        most = WHOLE_SPACE if values is None else min(MAX_FUNCTIONS, MAX_CELLS // n)
        shares = fpca.explained_variance_ratio_
        # Where the variances hardly fall, new curves lie far outside the training span.
        is_rough = shares[-1] * len(shares) > ROUGH_SHARE
        is_small = len(grid) <= max(n + N_FUNCTIONS, GROWN_WHOLE_SPACE)
        if len(grid) <= most and (is_small or is_rough):
            return np.eye(len(grid))
        size = N_FUNCTIONS
        if values is not None and n + N_FUNCTIONS > most:
            size, values = most, None
        knots = spline_knots(grid, size - spanning.shape[1])
        splines, parts = BSpline.design_matrix(grid, knots, 3).toarray(), []
        for piece in pieces:
            part = np.zeros_like(splines)
            part[piece] = splines[piece]
            parts.append(part[:, part.any(axis=0)])
        spanning = np.hstack([*parts, spanning])
    spanning = spanning * root[:, None]
    axes = spanning @ inverse_root(spanning.T @ spanning, DISTINCT)
    if values is None:
        return np.asarray(axes)
    centred = (values[:] - coefficients(fpca.mean_)) * root
    rest = orthogonal_part(orthogonal_part(centred.T, axes), axes)
    rest = rest @ inverse_root(rest.T @ rest, DISTINCT)
    return np.hstack([axes, orthonormal(orthogonal_part(rest, axes))])
