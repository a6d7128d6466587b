"""Row blocks, so that large or memory-mapped arrays are never copied whole."""

from collections.abc import Iterable, Iterator

import numpy as np

from .typing import Floats, Ints

BLOCK_CELLS = 2**18


def row_blocks(n_rows: int, width: int, min_rows: int = 1) -> Iterator[slice]:
    """Yield slices of rows that fit in the processor's cache."""
    size = max(min_rows, BLOCK_CELLS // max(width, 1), 1)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def gram_matrix(blocks: Iterable[Floats]) -> Floats:
    """Return X'X of the stacked blocks."""
    blocks = iter(blocks)
    block = next(blocks)
    gram, term = block.T @ block, None
    for block in blocks:
        term = np.matmul(block.T, block, out=term)
        gram += term
    return gram


def triangular_factor(blocks: Iterable[Floats]) -> Floats:
    """Return R of the QR factorisation of the stacked blocks."""
    blocks = iter(blocks)
    factor = np.linalg.qr(next(blocks), mode="r")
    for block in blocks:
        factor = np.linalg.qr(np.vstack([factor, block]), mode="r")
    return np.asarray(factor)


def submatrix(matrix: Floats, positions: Ints) -> Floats:
    """Return these rows and columns, several times faster than ``np.ix_`` does."""
    return matrix.take(positions, axis=0).take(positions, axis=1)


def product(values: Floats, matrix: Floats) -> Floats:
    """Return ``values @ matrix`` in double precision, whatever ``values`` holds."""
    if values.dtype == np.float64 and values.flags.forc:
        return np.asarray(values @ matrix)
    result = np.empty((len(values), *matrix.shape[1:]))
    for rows in row_blocks(*values.shape):
        result[rows] = values[rows].astype(np.float64) @ matrix
    return result
