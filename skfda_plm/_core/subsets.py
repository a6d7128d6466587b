"""Rows that stand for all, and rows that are held out together; nothing is random."""

import numpy as np

from .fit import Fit
from .typing import Floats, Ints


def outward_order(values: Floats) -> Ints:
    """Return the rows by their distance from the mean row, whatever order they had."""
    centred = values - values.mean(axis=0)
    squares = np.einsum("ij,ij->i", centred, centred)
    ramp = np.einsum("ij,j->i", values, np.sqrt(np.arange(1.0, values.shape[1] + 1)))
    # The mean's last digits depend on the order, and must not decide a tie.
    return np.lexsort((ramp, np.round(squares / (squares.max() or 1), 9)))


def systematic_sample(n: int, size: int) -> Ints:
    """Return the middles of ``size`` equal strata of n positions, or all of them."""
    size = min(size, n)
    return (2 * np.arange(size) + 1) * n // (2 * size)


def held_out_labels(fit: Fit) -> Ints | None:
    """Return a label that the rows share which validation has to hold out together.

    Those are a group's, or else the rows of √T neighbours among T periods.
    """
    sampling = fit.design.sampling
    if sampling.crossed:
        return max(sampling.crossed, key=lambda labels: int(labels.max()))
    if sampling.groups is not None and sampling.groups.any():
        return sampling.groups
    if sampling.periods is None or fit.ignores_order:
        return None
    periods, ranks = np.unique(sampling.periods, return_inverse=True)
    return ranks // int(np.sqrt(len(periods))) if len(periods) > 1 else None
