"""Compilation and thread control."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray
from threadpoolctl import LibController, ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a loop with numba, cached on disk.

    Importing numba takes a third of a second, so modules that use this decorator
    are imported inside the functions that call them.
    """
    from numba import njit

    # Reordered sums vectorise; NaN and infinity keep their meaning.
    options = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        return cast(Function, njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return cast(Function, njit(**options)(function))


def for_compiled(values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Return the array in the one layout that the loops are compiled for."""
    values = np.asarray(values, dtype, order="C")
    return values if values.flags.writeable else values.copy()


class _SingleThread:
    """Limit BLAS to one thread, until the last of any concurrent users leaves.

    NumPy and SciPy each bring a thread pool. On small matrices the two spin
    against each other, which costs ten times the arithmetic.
    """

    def __init__(self) -> None:
        self.lock, self.users = Lock(), 0

    @cached_property
    def pools(self) -> list[LibController]:
        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def counts(self) -> list[int]:
        return [pool.get_num_threads() for pool in self.pools]

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.before = self.counts()
                for pool in self.pools:
                    pool.set_num_threads(1)
            self.users += 1

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                for pool, count in zip(self.pools, self.before, strict=True):
                    pool.set_num_threads(count)


_SINGLE_THREAD = _SingleThread()


def allowed_threads() -> int:
    """Return how many threads the user allows BLAS, whatever we limit it to."""
    limit = _SINGLE_THREAD
    with limit.lock:
        return min(limit.before if limit.users else limit.counts(), default=1)


def single_thread() -> AbstractContextManager[None]:
    """Return the context in which BLAS uses one thread."""
    return _SINGLE_THREAD
