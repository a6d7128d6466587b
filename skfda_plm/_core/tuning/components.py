"""The choice of how many principal components of a curve to keep."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from ..linalg import column_norms
from ..typing import Floats, Ints

# A ridge on the unit-diagonal Gram matrix, so that collinear columns gain nothing.
# The larger ones serve where rounding has left the matrix indefinite.
RIDGES = (1e-13, 1e-10, 1e-7)
# Below this share of the response's variance, what is left is rounding.
MISFIT_FLOOR = 1e-10


@dataclass(frozen=True, eq=False)
class ComponentPath:
    """The search over the number of components of one curve.

    Attributes
    ----------
    n_components : ndarray of shape (n_candidates,)
        1, 2, and so on.
    criterion : ndarray of shape (n_candidates,)
        BIC of the response, or its cross-validated mean squared error.
    criterion_name : str
        ``"BIC"`` or ``"CV error"``.
    coef : ndarray of shape (n_covariates, n_candidates)
        Least squares coefficients of the covariates, with no penalty or correction;
        zero for those that the search left out.
    """

    n_components: Ints
    criterion: Floats
    criterion_name: str
    coef: Floats


def bic_path(gram: Floats, size: int, n_rows: int, covariates: Ints) -> ComponentPath:
    """Return BIC as the last ``size`` regressors enter; ``gram`` is that of [X, y]."""
    coef, left = _nested_fits(gram)
    counts = np.arange(1, size + 1)
    criterion = n_rows * np.log(
        np.maximum(left[-size:] / (gram[-1, -1] or 1), MISFIT_FLOOR)
    )
    criterion += bic_penalty(counts, n_rows, len(coef) - size, np.log(n_rows))
    return ComponentPath(counts, criterion, "BIC", coef[covariates, -size:])


def validation_path(
    gram: Floats,
    size: int,
    folds: Iterable[tuple[Floats, Floats, int]],
    covariates: Ints,
) -> ComponentPath:
    """Return the test error; a fold is two Gram matrices and its test rows' count."""
    total, n_tested = np.zeros(size), 0
    for training, held_out, count in folds:
        residual = np.vstack(
            [-_nested_fits(training, gram)[0][:, -size:], np.ones(size)]
        )
        total += np.einsum("ij,ij->j", residual, held_out @ residual).clip(0)
        n_tested += count
    coef = _nested_fits(gram)[0][covariates, -size:]
    return ComponentPath(np.arange(1, size + 1), total / n_tested, "CV error", coef)


def bic_penalty(df: Ints, n: int, n_fixed: float, each: float) -> Floats:
    """Return the penalty on ``df`` coefficients, which rises as the rows run out.

    As in Hurvich and Tsai's corrected AIC; plain BIC favours near-saturated fits.
    """
    return np.asarray(each * df * n / np.maximum(n - n_fixed - df - 1, 0.5))


def first_minimum(criterion: Floats) -> int:
    """Return the first position of the minimum, so that rounding breaks no tie."""
    return int(np.argmax(criterion <= criterion.min() + 1e-9 * np.ptp(criterion)))


def solve_root(gram: Floats, cross: Floats, norms: Floats) -> Floats:
    """Return L⁻¹ cross, where LL' = gram; columns of these norms may be collinear."""
    if not len(gram):
        return cross
    for ridge in RIDGES:
        scaled = np.asfortranarray(gram / np.outer(norms, norms))
        scaled.flat[:: len(gram) + 1] += ridge
        # LAPACK directly, as the matrices are tiny.
        lower, failed = dpotrf(scaled, lower=True, overwrite_a=True)
        if not failed:
            break
    return np.asarray(dtrtrs(lower, cross / norms[:, None], lower=True)[0])


def _nested_fits(gram: Floats, whole: Floats | None = None) -> tuple[Floats, Floats]:
    """Return coefficients on the first column, two, and so on, and what each leaves."""
    norms = column_norms(gram if whole is None else whole)[:-1]
    inverse = solve_root(gram[:-1, :-1], np.eye(len(norms)), norms)
    projections = inverse @ gram[:-1, -1]
    left = gram[-1, -1] - np.cumsum(projections**2)
    return np.cumsum(inverse.T * projections, axis=1), left
