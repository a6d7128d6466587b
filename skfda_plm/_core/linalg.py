"""Small array operations that several methods share."""

import numpy as np

from .typing import Floats, Ints


def cached_rows(n: int, width: int) -> list[slice]:
    """Return parts of a tall table that fit in the cache, where work is far quicker."""
    step = max(2**15 // max(width, 1), 8 * width)
    return [slice(at, at + step) for at in range(0, n, step)]


def quadratic_forms(rows: Floats, matrix: Floats) -> Floats:
    """Return the diagonal of ``rows @ matrix @ rows.T``."""
    return np.asarray(np.sum(rows @ matrix * rows, axis=1))


def sums_of_squares(columns: Floats) -> Floats:
    """Return each column's sum of squares, without a copy of the columns."""
    return np.asarray(np.einsum("ij,ij->j", columns, columns))


def orthogonal_part(values: Floats, basis: Floats) -> Floats:
    """Return what an orthonormal basis leaves of a vector, or of each column."""
    return values - basis @ (basis.T @ values)


def column_norms(gram: Floats) -> Floats:
    """Return the columns' lengths, with 1 for a column of zeros."""
    return np.asarray(np.sqrt(gram.diagonal().clip(0)) + (gram.diagonal() <= 0))


def inverse_root(gram: Floats, floor: float | None = None) -> Floats:
    """Return R, such that X R is an orthonormal basis of X for ``gram`` X'X.

    It leaves out the standardised columns' eigenvalues up to ``floor``, or rounding.
    """
    scales = column_norms(gram)
    values, axes = np.linalg.eigh(gram / np.outer(scales, scales))
    kept = values > (floor or 1e-13 * len(gram))
    return np.asarray(axes[:, kept] / np.sqrt(values[kept]) / scales[:, None])


def orthonormal(columns: Floats) -> Floats:
    """Return an orthonormal basis of the columns."""
    return columns @ inverse_root(columns.T @ columns)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide variances, giving 0 for a contrast that has none."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def joined_ranges(starts: Ints, counts: Ints) -> Ints:
    """Return ``counts[i]`` consecutive integers from each ``starts[i]``, end to end."""
    shifts = starts - (counts.cumsum() - counts)
    return np.asarray(np.repeat(shifts, counts) + np.arange(counts.sum()))
