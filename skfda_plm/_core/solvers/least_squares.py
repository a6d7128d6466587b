"""The one solver: (X'X + S - nΣ) b = X'y, on whitened rows."""

from dataclasses import dataclass, replace
from os.path import commonprefix

import numpy as np
from scipy.linalg.lapack import dtpqrt

from ..design import Design
from ..errors.arma import ArmaProcess
from ..linalg import cached_rows
from ..typing import Floats, Ints

COLLINEAR = 1e-7
# A varying coefficient's columns keep this part of the covariates' least reliability.
# Nearer to singular, noise is amplified. Tuned: `double_scad`.
RELIABILITY_MARGIN = 0.3
INDEPENDENT = ArmaProcess()


class CollinearError(ValueError):
    """A regressor is a combination of earlier ones; ``columns`` holds them all."""

    def __init__(self, message: str, columns: Ints | None = None) -> None:
        super().__init__(message)
        self.columns = np.zeros(0, np.int64) if columns is None else columns


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A solution and its factorisation.

    With X the whitened regressors, Q = ``X @ to_basis`` is orthonormal. The hat matrix
    is Q diag(``shares``) Q', and b = ``influence @ Q'y``.

    Attributes
    ----------
    design : the weighted columns, before whitening.
    process : what whitens them.
    coef : (k,) b.
    to_basis, influence : (k, r), where r is the rank of X.
    shares : (r,) below 1 under a penalty, and above it under measurement error.
    inverse : (k, k) (X'X + S)⁻¹.
    """

    design: Design
    process: ArmaProcess
    coef: Floats
    to_basis: Floats
    influence: Floats
    shares: Floats
    inverse: Floats

    @property
    def residual_df(self) -> float:
        """The rows less the effective degrees of freedom."""
        return self.design.n_rows - float(self.edf.sum())

    @property
    def is_separated(self) -> bool:
        """Whether the likelihood had no maximum, so that even scalars got a prior."""
        return bool(self.design.penalty[: self.design.n_scalars].any())

    @property
    def edf(self) -> Floats:
        """Each coefficient's effective degrees of freedom."""
        if self.design.scalar_axes is None:
            return 1 - self.inverse.diagonal() * self.design.penalty
        root = self.design.penalty_root
        return np.asarray(1 - np.sum(root @ self.inverse * root, axis=1))

    def error_table(self) -> Floats:
        """Return the directions that are mostly fitted, then what is left beside them.

        This is what a restricted likelihood of the errors needs.
        """
        fitted = self.to_basis[:, self.shares > 0.5]
        rotation = np.zeros((len(self.coef) + 1, fitted.shape[1] + 1))
        rotation[:-1], rotation[-1, -1] = np.column_stack([fitted, -self.coef]), 1
        table = self.design.table @ rotation
        if self.design.penalty.any():
            table[:, -1] -= table[:, :-1] @ (table[:, -1] @ table[:, :-1])
        return np.asarray(table)


def whitened(design: Design, process: ArmaProcess) -> Design:
    """Return the design on which least squares is weighted GLS."""
    design = design.weighted()
    if process.is_white:
        return design
    return replace(
        design, table=process.whiten(design.table, design.sampling.positions)
    )


def least_squares(design: Design, process: ArmaProcess = INDEPENDENT) -> LeastSquares:
    """Regress the design's response on its other columns."""
    design, (n, k) = design.weighted(), design.regressors.shape
    require_more_rows(n, k - np.count_nonzero(design.penalty))
    factor = _triangular_factor(whitened(design, process))
    _refuse_collinear(factor[:k, :k], design)
    root = np.asarray(np.linalg.inv(factor[:k, :k]))
    correction = np.eye(k)
    if design.error_covariance is not None:
        correction = _inverse_reliability(root, design)
    coef = root @ (correction @ factor[:k, k])

    # X @ root is Q times this, with Q orthonormal.
    coordinates, to_basis, shares = np.eye(k), root, np.ones(k)
    if design.penalty.any():
        pull = design.penalty_root @ root
        shares, axes = np.linalg.eigh(np.eye(k) - pull.T @ pull)
        shares, axes = shares[shares > 1e-7].clip(max=1), axes[:, shares > 1e-7]
        coordinates = (axes * np.sqrt(shares)).T
        to_basis = root @ axes / np.sqrt(shares)
    if design.error_covariance is not None:
        shares, axes = np.linalg.eigh(coordinates @ correction @ coordinates.T)
        coordinates, to_basis = axes.T @ coordinates, to_basis @ axes
    influence = root @ correction @ coordinates.T
    return LeastSquares(
        design, process, coef, to_basis, influence, shares, root @ root.T
    )


def _inverse_reliability(root: Floats, design: Design) -> Floats:
    """Return (I - n R'ΣR)⁻¹, where ``root`` R makes the penalised columns orthonormal.

    Where few rows inform a varying coefficient, its columns may by chance vary less
    than their errors. The correction is then held back, much as in Fuller (1987).
    """
    errors, s = design.column_errors()[:-1, :-1], design.n_scalars
    signal = np.eye(len(root)) - design.n_rows * root.T @ errors @ root
    end = s + np.append(errors.diagonal()[s:], 1).nonzero()[0][0]
    least = require_positive_definite(signal[:end, :end], design)
    shares, axes = np.linalg.eigh(signal)
    return np.asarray(axes / np.maximum(shares, RELIABILITY_MARGIN * least) @ axes.T)


def _triangular_factor(design: Design) -> Floats:
    """Return R of the QR factorisation of the table, with √S as further rows."""
    n, width = design.table.shape
    factor = np.zeros((width, width), order="F")
    factor[:-1, :-1] = design.penalty_root
    for rows in cached_rows(n, width):
        part = design.table[rows]
        factor = dtpqrt(0, min(width, 8), factor, part, overwrite_a=True)[0]
    return factor


def require_more_rows(n: int, k: int) -> None:
    """Refuse ``k`` unpenalised parameters for ``n`` rows, unless one row is left."""
    if k >= n:
        raise ValueError(
            f"The model has {k} parameters but only {n} rows (n_samples={n}); at most "
            f"{n - 1} parameters work. Use fewer covariates or components, or "
            'penalty="scad". If the columns are readings of a curve, as in a table of '
            "spectra, join them with make_frame."
        )


def require_positive_definite(corrected: Floats, design: Design) -> float:
    """Return the least eigenvalue of a corrected Gram matrix, scaled to at most 1."""
    if (least := float(np.linalg.eigvalsh(corrected).min(initial=1))) > 1e-8:
        return least
    variances = design.column_errors().diagonal()[: design.n_scalars]
    noisy = [design.names[j] for j in np.flatnonzero(variances).tolist()]
    raise ValueError(
        f"The measurement error of {noisy} is at least as large as the variation that "
        "the curves and the other covariates leave, so the corrected loss has no "
        "minimum. Check that measurement_error holds variances in the covariates' "
        "units, or use fewer covariates or components."
    )


def _variable(design: Design, column: int) -> str:
    """Return a covariate's name, or that of the category of which it is a dummy."""
    labels = design.category
    if labels is None or (own := labels[column - design.sizes[0]]) < 0:
        return design.names[column]
    dummies = [design.names[j] for j in design.covariates[labels == own]]
    return str(commonprefix(dummies)).rpartition("_")[0]  # noqa: RUF071


def collinear_error(design: Design, columns: Ints) -> CollinearError:
    """Return the error for a last column that the others determine."""
    *partners, last = columns.tolist()
    found = (_variable(design, c) for c in columns.tolist() if c in design.covariates)
    scalars = list(dict.fromkeys(found))
    if not partners:
        message = (
            f"{design.names[last]!r} is constant, so it has no effect to estimate."
        )
    elif not scalars:
        message = (
            f"The curves are collinear: {design.names[last]} is a combination of "
            f"{[design.names[c] for c in partners[:5]]}. Drop a curve or lower "
            "n_components."
        )
    elif last in design.covariates:
        message = f"The covariates {scalars} are collinear."
        if not set(scalars) <= set(design.names):
            message += (
                " As fixed effects, a category's levels absorb whatever is constant "
                "within each. To compare them instead, name the category in groups."
            )
    else:
        message = f"The curves determine {scalars} exactly: they are collinear."
    if scalars:
        message += ' Drop one, or let penalty="scad" choose among the covariates.'
    return CollinearError(message, columns)


def _refuse_collinear(root: Floats, design: Design) -> None:
    norms = np.linalg.norm(root, axis=0)
    dependent = (np.abs(root.diagonal()) <= COLLINEAR * norms) & (design.penalty == 0)
    if dependent.any():
        j = np.argmax(dependent)
        shares = np.linalg.solve(root[:j, :j], root[:j, j]) * norms[:j]
        partners = np.flatnonzero(np.abs(shares) > 1e-5 * norms[j])
        raise collinear_error(design, np.append(partners, j))
