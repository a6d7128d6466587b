"""Pieces of error messages."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

from .._core.typing import Bools

SHOWN = 5


def first_few(items: Iterable[object]) -> str:
    """Return the first few items, as text."""
    head = [repr(i) if type(i) is str else str(i) for i in islice(items, SHOWN + 1)]
    return ", ".join(head[:SHOWN] + ["..."] * (len(head) > SHOWN))


def first_rows(bad: Bools, index: pd.Index | None = None) -> str:
    """Return how many rows are marked, and the labels or positions of the first."""
    positions = np.flatnonzero(bad)
    labels = positions if index is None else index[positions[: SHOWN + 1]]
    return f"{len(positions)} row{'s' * (len(positions) != 1)} ({first_few(labels)})"
