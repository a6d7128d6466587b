"""Checks of parameter values."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

MAX_ARMA_ORDER = 40


def check_number(
    name: str,
    value: Any,
    *,
    at_least: float = -np.inf,
    above: float = -np.inf,
    below: float = np.inf,
    integer: bool = False,
    options: Collection[object] = (),
) -> None:
    """Refuse a value that is neither a finite number in range nor an option."""
    if (value is None or isinstance(value, str)) and value in options:
        return
    is_number = isinstance(value, Integral if integer else Real)
    if (
        is_number
        and not isinstance(value, bool)
        and above < value < below
        and value >= at_least
    ):
        return
    limits = {"of at least": at_least, "above": above, "below": below}
    wanted = " and ".join(f"{k} {v:g}" for k, v in limits.items() if np.isfinite(v))
    wanted = f"{'an integer' if integer else 'a number'} {wanted}".strip()
    allowed = " or ".join([wanted, *map(repr, options)])
    raise ValueError(f"{name} must be {allowed}, not {value!r}.")


def check_option(name: str, value: Any, options: Collection[object]) -> None:
    """Refuse a value that is not one of ``options``."""
    if not (isinstance(value, str | bool | np.bool_ | None) and value in options):
        allowed = " or ".join(map(repr, options))
        raise ValueError(f"{name} must be {allowed}, not {value!r}.")


def check_confidence_level(value: Any) -> None:
    """Refuse a level outside (0, 1), such as 95."""
    check_number("confidence_level", value, above=0, below=1)


def check_count_or_share(value: Any, options: Collection[str] = ()) -> None:
    """Refuse an ``n_components`` that is no count, share of variance or option."""
    if isinstance(value, str) and value in options:
        return
    is_count = isinstance(value, Integral) and int(value) >= 1
    is_share = isinstance(value, float | np.floating) and 0 < value < 1
    if isinstance(value, bool) or not (is_count or is_share):
        allowed = ["a positive integer", "a share of variance between 0 and 1"]
        allowed += map(repr, options)
        raise ValueError(f"n_components must be {' or '.join(allowed)}, not {value!r}.")


def read_error_order(value: Any) -> Any:
    """Return None, "auto" or a pair of integers."""
    if value is None or (isinstance(value, str) and value == "auto"):
        return value
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise ValueError(
            f"error_order must be None, 'auto' or a pair (p, q), not {value!r}."
        )
    for order in value:
        check_number("Each entry of error_order", order, at_least=0, integer=True)
    if sum(value) > MAX_ARMA_ORDER:
        raise ValueError(
            f"error_order={value} is too large: p + q can be at most {MAX_ARMA_ORDER}. "
            "Model a long cycle with seasonal instead."
        )
    return int(value[0]), int(value[1])
