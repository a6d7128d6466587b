"""Compilation and thread control."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar, cast

from threadpoolctl import ThreadpoolController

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


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def single_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread.

    NumPy and SciPy each bring a thread pool. On small matrices the two spin
    against each other, which costs ten times the arithmetic.
    """
    return cast(AbstractContextManager[object], _thread_pools().limit(limits=1))
