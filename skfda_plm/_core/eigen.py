"""Leading eigenfunctions of the covariance of curves on a grid."""

from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from .blocks import centred_blocks, gram_matrix, over_parts, triangular_factor
from .runtime import single_thread
from .typing import Floats

# A Gram matrix resolves eigenvectors to 1e-10 down to this share of its largest
# eigenvalue, and cannot tell eigenvalues below NULL_SHARE from zero.
ACCURATE_SHARE = 1e-6
NULL_SHARE = 1e-14


@dataclass(frozen=True)
class Spectrum:
    """Principal components of curves.

    Attributes
    ----------
    components : (m, p) one a row.
    variances : (m,) of their scores.
    total : the curves' variance.
    lag_sums : sums of the diagonal and first off-diagonal of their covariance matrix.
    """

    components: Floats
    variances: Floats
    total: float = 0.0
    lag_sums: Floats = field(default_factory=lambda: np.zeros(2))

    def head(self, count: int) -> "Spectrum":
        """Return the first components."""
        return replace(
            self, components=self.components[:count], variances=self.variances[:count]
        )

    def above(self, noise: float) -> "Spectrum":
        """Return the components that are more than rounding noise."""
        floor = max(noise, NULL_SHARE * self.variances.max(initial=0))
        return self.head(int(np.count_nonzero(self.variances > floor)))


def principal_components(
    values: Floats, mean: Floats, weights: Floats, count: int
) -> Spectrum:
    """Return up to ``count`` components, orthonormal under the quadrature weights.

    Works on the smaller of the two Gram matrices of ``values`` (n, p). When n > p
    the curves are read in blocks and never copied.
    """
    n, p = values.shape
    count = min(count, n, p)
    root = np.sqrt(weights)

    if n < p:
        weighted = values - mean
        sums = lag_sums(weighted)
        weighted *= root
        gram = weighted @ weighted.T
    else:
        gram = reduce(
            np.add,
            over_parts(lambda part: gram_matrix(centred_blocks(part, mean)), values),
        )
        sums = np.array([np.trace(gram), np.trace(gram, 1)])
        gram *= root
        gram *= root[:, None]
    total = float(np.trace(gram))
    if total == 0:
        return Spectrum(np.zeros((0, p)), np.zeros(0))

    gram /= total  # Lanczos stops on an absolute test when the eigenvalues are tiny.
    squares, axes = _leading_eigenpairs(gram, count)
    squares = squares * total
    real = squares > NULL_SHARE * squares[0]
    squares, axes = squares[real], axes[real]
    if squares[-1] < ACCURATE_SHARE * squares[0]:
        factor = (
            weighted
            if n < p
            else triangular_factor(centred_blocks(values, mean)) * root
        )
        _, singular, axes = np.linalg.svd(factor, full_matrices=False)
        squares, axes = singular[:count] ** 2, axes[:count]
    elif n < p:
        axes = (axes / np.sqrt(squares)[:, None]) @ weighted
    return Spectrum(axes / root, squares / (n - 1), total / (n - 1), sums / (n - 1))


def lag_sums(rows: Floats) -> Floats:
    """Return the sum of squares, and of products of neighbours within a row."""
    lagged = np.einsum("ij,ij->", rows[:, 1:], rows[:, :-1])
    return np.array([np.einsum("ij,ij->", rows, rows), lagged])


def _leading_eigenpairs(gram: Floats, count: int) -> tuple[Floats, Floats]:
    size = len(gram)
    with single_thread():
        if size > 15 * count:
            start = np.random.default_rng(0).standard_normal(size)
            values, vectors = eigsh(gram, count, v0=start, which="LA", tol=1e-13)
        else:
            leading = (size - count, size - 1)
            values, vectors = eigh(gram, subset_by_index=leading, check_finite=False)
    return values[::-1], vectors.T[::-1]
