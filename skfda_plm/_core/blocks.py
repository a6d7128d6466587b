"""Row blocks, so that large or memory-mapped arrays are never copied whole."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .runtime import blas_threads, single_thread
from .typing import Floats, Ints

BLOCK_CELLS = 2**18


def row_blocks(n_rows: int, width: int, min_rows: int = 1) -> Iterator[slice]:
    """Yield slices of rows that fit in the processor's cache."""
    size = max(min_rows, BLOCK_CELLS // max(width, 1), 1)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def over_parts(function: Callable[[Floats], Floats], values: Floats) -> list[Floats]:
    """Apply a function to consecutive parts of the rows, in threads where that pays.

    BLAS cannot share the product of a tall, narrow matrix among its own threads.
    """
    n, p = values.shape
    n_parts = min(blas_threads(), n // 10_000) if n >= 20_000 and p <= 500 else 1
    if n_parts < 2:
        return [function(values)]
    with single_thread(), ThreadPoolExecutor(n_parts) as pool:
        return list(pool.map(function, np.array_split(values, n_parts)))


def column_means(values: Floats) -> Floats:
    """Return the mean row, in double precision."""
    with np.errstate(invalid="ignore"):
        return np.asarray(
            np.sum(over_parts(_column_sums, values), axis=0) / len(values)
        )


def _column_sums(values: Floats) -> Floats:
    return np.asarray(np.einsum("ij->j", values, dtype=np.float64))


def centred_blocks(values: Floats, mean: Floats) -> Iterator[Floats]:
    """Yield blocks of ``values - mean``; each overwrites the one before."""
    buffer = None
    for rows in row_blocks(len(values), values.shape[1], min_rows=1024):
        block = values[rows]
        out = None if buffer is None else buffer[: len(block)]
        yield (buffer := np.subtract(block, mean, out=out))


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

    def of(part: Floats) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):  # Callers look for these.
            if part.dtype == np.float64 and part.flags.forc:
                return np.asarray(part @ matrix)
            blocks = row_blocks(*part.shape)
            return np.concatenate(
                [part[rows].astype(np.float64) @ matrix for rows in blocks]
            )

    parts = over_parts(of, values)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
