"""Compilation and thread control."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])

_LIMITING = Lock()


def compiled(function: Function) -> Function:
    """Compile a loop with numba, cached on disk.

    Importing numba takes a third of a second, so modules that use this decorator
    are imported inside the functions that call them.
    """
    from numba import njit

    # Reordered sums vectorise; NaN and infinity keep their meaning.
    options = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        loop = njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return cast(Function, njit(**options)(function))
    # On a full disk numba raises from the first call, and has no setting against that.
    if cache := getattr(loop, "_cache", None):
        cache.save_overload = _unless_unwritable()(cache.save_overload)
    return cast(Function, loop)


@contextmanager
def _unless_unwritable() -> Iterator[None]:
    with suppress(OSError):
        yield


def for_compiled(values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Return the array in the one layout that the loops are compiled for."""
    values = np.asarray(values, dtype, order="C")
    return values if values.flags.writeable else values.copy()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_thread() -> Iterator[None]:
    """Limit BLAS to one thread, for work on small matrices.

    NumPy and SciPy each bring a thread pool. On small matrices the two spin against
    each other, which costs ten times the arithmetic.

    The limit is the whole process's. A second thread that set it would take the
    first one's limit for the user's and restore that for good, so it sets none.
    """
    with ExitStack() as undo:
        if _LIMITING.acquire(blocking=False):
            undo.callback(_LIMITING.release)
            if any(pool.num_threads > 1 for pool in _blas().lib_controllers):
                undo.enter_context(_blas().limit(limits=1))
        yield
