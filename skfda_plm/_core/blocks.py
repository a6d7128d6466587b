"""Row blocks, so that large or memory-mapped arrays are never copied whole."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np
from scipy.linalg.blas import dsyrk

from .runtime import allowed_threads, single_thread
from .typing import Floats, Ints, Matrix

Result = TypeVar("Result")

BLOCK_CELLS = 2**17
# Fewer cells do not repay a second thread, and each further one adds its buffers.
THREADED_CELLS = 10**6
CELLS_PER_THREAD = 4 * 10**6
# Up to this width, BLAS cannot share a Gram matrix well among its own threads.
NARROW = 500


@dataclass(frozen=True, eq=False)
class SomeRows:
    """The matrix ``values[positions]``, without the copy."""

    values: Matrix
    positions: Ints

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns."""
        return len(self.positions), self.values.shape[1]

    def __getitem__(self, rows: slice | Ints) -> Floats:
        return self.values[self.positions[rows]]


def row_blocks(n_rows: int, width: int, min_rows: int = 1) -> list[slice]:
    """Return slices of rows that fit in the processor's cache."""
    size = max(min_rows, BLOCK_CELLS // max(width, 1), 1)
    return [slice(at, min(at + size, n_rows)) for at in range(0, n_rows, size)]


def over_parts(
    function: Callable[[list[slice]], Result],
    n_rows: int,
    width: int,
    min_rows: int = 1,
) -> list[Result]:
    """Apply a function to runs of row blocks, in threads where that pays."""
    cells, n_parts = n_rows * width, 1
    if cells >= THREADED_CELLS:
        n_parts = min(allowed_threads(), max(2, cells // CELLS_PER_THREAD), n_rows)
    if n_parts == 1:
        return [function(row_blocks(n_rows, width, min_rows))]
    edges = (n_rows * part // n_parts for part in range(n_parts + 1))
    first, *others = (
        [slice(a + b.start, a + b.stop) for b in row_blocks(z - a, width, min_rows)]
        for a, z in pairwise(edges)
    )
    with single_thread(), ThreadPoolExecutor(len(others)) as pool:
        results = pool.map(function, others)
        return [function(first), *results]


def over_blocks(
    function: Callable[[slice], Result], n_rows: int, width: int, min_rows: int = 1
) -> list[Result]:
    """Apply a function to each block of rows, in threads where that pays."""
    parts = over_parts(
        lambda blocks: list(map(function, blocks)), n_rows, width, min_rows
    )
    return [result for part in parts for result in part]


def column_means(values: Matrix) -> Floats:
    """Return the mean row, in double precision."""

    def total(blocks: list[slice]) -> Floats:
        with np.errstate(invalid="ignore"):
            sums = (np.einsum("ij->j", values[b], dtype=np.float64) for b in blocks)
            return np.asarray(reduce(np.add, sums))

    n, p = values.shape
    with np.errstate(invalid="ignore"):
        return reduce(np.add, over_parts(total, n, p)) / n


def centred_blocks(
    values: Matrix, mean: Floats, blocks: Iterable[slice]
) -> Iterator[Floats]:
    """Yield blocks of ``values - mean``; each overwrites the one before."""
    buffer = None
    for rows in blocks:
        out = None if buffer is None else buffer[: rows.stop - rows.start]
        yield (buffer := np.subtract(values[rows], mean, out=out, order="C"))


def centred_gram(values: Matrix, mean: Floats) -> Floats:
    """Return X'X of X = values - mean; only the lower triangle is sure to be set."""
    n, p = values.shape
    if p > NARROW:  # Adds in place, where NumPy would need a second such matrix.
        gram = np.zeros((p, p))
        for block in centred_blocks(values, mean, row_blocks(n, p, NARROW)):
            dsyrk(1.0, block.T, 1.0, gram.T, overwrite_c=True)
        return gram

    def of(blocks: list[slice]) -> Floats:
        gram = np.zeros((p, p))
        for block in centred_blocks(values, mean, blocks):
            gram += block.T @ block
        return gram

    return reduce(np.add, over_parts(of, n, p, min_rows=p))


def triangular_factor(blocks: Iterable[Floats]) -> Floats:
    """Return R of the QR factorisation of the stacked blocks."""
    blocks = iter(blocks)
    factor = np.linalg.qr(next(blocks), mode="r")
    for block in blocks:
        factor = np.linalg.qr(np.vstack([factor, block]), mode="r")
    return np.asarray(factor)


def submatrix(matrix: Floats, positions: Ints) -> Floats:
    """Return these rows and columns, several times faster than ``np.ix_`` does."""
    return matrix.take(positions, axis=-2).take(positions, axis=-1)


def consecutive(sizes: Iterable[int]) -> list[Ints]:
    """Return the positions of groups of these sizes, one after another."""
    return [np.arange(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def in_double(block: Floats) -> Floats:
    """Return the block in a form that BLAS takes, copied only if it must be."""
    return block.astype(np.float64, copy=min(block.strides) != 8)


def product(values: Matrix, matrix: Floats) -> Floats:
    """Return ``values @ matrix`` in double precision, whatever ``values`` holds."""
    n, p = values.shape
    result = np.empty((n, *matrix.shape[1:]))

    def fill(blocks: list[slice]) -> None:
        with np.errstate(invalid="ignore", over="ignore"):  # Callers look for these.
            for rows in blocks:
                np.matmul(in_double(values[rows]), matrix, out=result[rows])

    over_parts(fill, n, p)
    return result
