"""Leading eigenfunctions of the covariance of curves on a grid."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg.blas import dsymv, dsyrk
from scipy.linalg.lapack import dpstrf
from scipy.sparse.linalg import LinearOperator, eigsh

from .._core.runtime import single_thread
from .._core.typing import Floats, Ints, Matrix
from .blocks import row_blocks

# A Gram matrix resolves eigenvectors to 1e-10 down to this share of its largest
# eigenvalue, and cannot tell eigenvalues below NULL_SHARE from zero.
ACCURATE_SHARE = 1e-6
NULL_SHARE = 1e-14
# The model of missing points takes this many components.
# Where up to MAX_RANK of them span the curves, it takes all.
N_FACTORS = 20
MAX_RANK = 64
# Beyond this width, a second matrix of the Gram matrix's size is worth avoiding.
WIDE = 500


@dataclass(frozen=True)
class Eigenpairs:
    """Principal components of curves.

    Attributes
    ----------
    components : (m, p) one a row.
    variances : (m,) of their scores.
    total : the curves' variance.
    lag_sums : what `lag_sums` gives for the centred curves, divided by n - 1.
    """

    components: Floats
    variances: Floats
    total: float = 0.0
    lag_sums: Floats = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def empty(cls, n_points: int) -> "Eigenpairs":
        """Return the eigenpairs of curves that do not vary."""
        return cls(np.zeros((0, n_points)), np.zeros(0))

    def head(self, count: int) -> "Eigenpairs":
        """Return the first components."""
        return replace(
            self, components=self.components[:count], variances=self.variances[:count]
        )

    def above(self, rounding: float) -> "Eigenpairs":
        """Return the components whose variance is more than rounding error."""
        floor = max(rounding, NULL_SHARE * self.variances.max(initial=0))
        return self.head(int(np.count_nonzero(self.variances > floor)))


@dataclass(frozen=True, eq=False)
class Centred:
    """Curves less their mean, made as they are asked for.

    Attributes
    ----------
    scales : (n,) the roots of the rows' weights, if they have any.
    removed : the (p, m) projection and (m, p) components of what is also taken out.
    """

    values: Matrix
    mean: Floats
    scales: Floats | None = None
    removed: tuple[Floats, Floats] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of curves and of points."""
        return self.values.shape

    def __getitem__(self, rows: slice | Ints) -> Floats:
        block: Floats = np.subtract(self.values[rows], self.mean, order="C")
        if self.scales is not None:
            block *= self.scales[rows, None]
        if self.removed is not None:
            block -= block @ self.removed[0] @ self.removed[1]
        return block

    def gram(self) -> Floats:
        """Return the columns' products; only the lower triangle is sure to be set."""
        (n, p), values = self.shape, self.values
        plain = self.scales is None and self.removed is None
        in_blas_form = isinstance(values, np.ndarray) and values.flags.forc
        # Centring afterwards is much quicker, and as exact where the mean is small.
        if plain and in_blas_form and (whole := values[:]).dtype == np.float64:
            spread = self[:: max(n // 64, 1)]
            if self.mean @ self.mean < 10 * np.vdot(spread, spread) / len(spread):
                gram = whole.T @ whole
                for rows in row_blocks(p, p):
                    gram[rows] -= np.outer(n * self.mean[rows], self.mean)
                return gram
        gram = np.zeros((p, p))
        for block in (self[rows] for rows in row_blocks(n, p, WIDE)):
            if p > WIDE:
                dsyrk(1.0, block.T, 1.0, gram.T, overwrite_c=True)
            else:
                gram += block.T @ block
        return gram


def principal_components(curves: Centred, quadrature: Floats, count: int) -> Eigenpairs:
    """Return ``count`` components, but at least `N_FACTORS`, or all that there are.

    They are orthonormal under the ``quadrature`` weights. The smaller of the two Gram
    matrices is used; with more curves than points, the curves are never copied.
    Components too weak for it are found in what the stronger ones leave of the curves.
    """
    found = _from_gram(curves, quadrature, count).above(0)
    first, n_exact = found.variances.max(initial=0), 0
    while n_exact < len(found.variances):
        limit = ACCURATE_SHARE * found.variances[n_exact]
        n_exact = int(np.count_nonzero(found.variances >= limit))
        if n_exact >= min(count, len(found.variances)):
            break
        exact = found.head(n_exact)
        removed = (exact.components * quadrature).T, exact.components
        weak = _from_gram(
            replace(curves, removed=removed), quadrature, len(found.variances) - n_exact
        ).above(NULL_SHARE * first)
        found = replace(
            found,
            components=np.vstack([exact.components, weak.components]),
            variances=np.r_[exact.variances, weak.variances],
        )
    return found


def _from_gram(curves: Centred, quadrature: Floats, count: int) -> Eigenpairs:
    n, p = curves.shape
    root = np.sqrt(quadrature)
    if n < p:
        whole = curves[:]
        sums = lag_sums(whole)
        whole *= root
        gram = whole @ whole.T
    else:
        gram = curves.gram()
        sums = np.array([np.trace(gram), np.trace(gram, -1), gram[0, 0] + gram[-1, -1]])
        gram *= root
        gram *= root[:, None]
    total = float(np.trace(gram))
    if total <= 0:
        return Eigenpairs.empty(p)
    gram /= total
    step = max(2 * len(gram) // (3 * MAX_RANK), 1)
    with single_thread():
        rank = dpstrf(gram[::step, ::step], tol=NULL_SHARE, lower=True)[2]
    if rank <= MAX_RANK:
        count = max(count, MAX_RANK)
    shares, axes = _leading_eigenpairs(gram, min(max(count, N_FACTORS), n, p))
    squares, axes = total * shares[shares > 0], axes[shares > 0]
    if n < p:
        axes = (axes / np.sqrt(squares)[:, None]) @ whole
    return Eigenpairs(axes / root, squares / (n - 1), total / (n - 1), sums / (n - 1))


def lag_sums(rows: Floats) -> Floats:
    """Return the sums of squares, of neighbours' products, and of the ends' squares."""
    flat, first, last = rows.ravel(), rows[:, 0], rows[:, -1]
    neighbours = flat[1:] @ flat[:-1] - first[1:] @ last[:-1]
    return np.array([flat @ flat, neighbours, first @ first + last @ last])


def _leading_eigenpairs(gram: Floats, count: int) -> tuple[Floats, Floats]:
    """Return eigenvalues, and eigenvectors as rows, of a lower triangle of trace 1."""
    with single_thread():
        if len(gram) <= 6 * count:
            values, vectors = np.linalg.eigh(gram)
            return values[::-1][:count], vectors.T[::-1][:count]
        # Lanczos stops on a relative test, which eigenvalues of zero never pass.
        shift = 1e-3
        shifted = LinearOperator(
            gram.shape, lambda v: dsymv(1.0, gram.T, v) + shift * v, dtype=float
        )
        # Any start gives the same result; a fixed one keeps its last digits too.
        start = np.random.default_rng(0).standard_normal(len(gram))
        values, vectors = eigsh(shifted, count, v0=start, which="LA", tol=1e-13)
    return values[::-1] - shift, vectors.T[::-1]
