"""What a reading on a grid weighs, and where the grid has holes."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.typing import Bools, Floats

# A hole lacks at least two readings: its neighbours can stand in for a single one.
HOLE_RATIO = 2.5
# The median of this many steps is the local spacing, even with two holes among them.
N_NEIGHBOURS = 5


def reading_weights(grid: Floats) -> Floats:
    """Return the stretch of the domain that each reading stands for.

    It reaches half way to each neighbour. At an end or beside a hole it is one whole
    step, so that γ times this is the effect of one reading, and equal effects of lags
    are equal values of γ. Simpson's weights would make them a sawtooth.
    """
    weights = np.full(len(grid), np.median(np.diff(grid)))  # For an isolated reading.
    for run in split_at_holes(grid):
        if run.stop - run.start > 1:
            weights[run] = np.gradient(grid[run])
    return weights


def split_at_holes(grid: Floats) -> list[slice]:
    """Return the runs of readings between holes, such as a band cut from spectra."""
    starts = np.flatnonzero(_is_hole(np.diff(grid))) + 1
    return [slice(a, b) for a, b in pairwise([0, *starts.tolist(), len(grid)])]


def _is_hole(steps: Floats) -> Bools:
    """Return which steps are far longer than those on both sides of them."""
    if steps.max() <= HOLE_RATIO * steps.min():
        return np.zeros(len(steps), bool)
    padded = np.pad(steps.astype(np.float64), N_NEIGHBOURS, constant_values=np.inf)
    sides = np.sort(sliding_window_view(padded, N_NEIGHBOURS))[1:-1]
    medians = sides[np.arange(len(sides)), (np.isfinite(sides).sum(axis=1) - 1) // 2]
    before, after = medians[: len(steps) - 1], medians[N_NEIGHBOURS:]
    # The first and the last step have one side, and may just be a late last visit.
    usual = np.maximum(np.r_[4 * after[0], before], np.r_[after, 4 * before[-1]])
    # Where the spacing is erratic, as among random times, a long step is no surprise.
    jitter = np.quantile(np.abs(np.diff(np.log(steps))), 0.5, method="lower")
    return np.asarray(steps > HOLE_RATIO * usual * np.exp(2 * jitter))


def quadrature_weights(grid: Floats) -> Floats:
    """Return Simpson's weights, as in scikit-fda, where the grid allows them.

    Where one is not positive they are the trapezoid rule's, and on a grid with holes
    `reading_weights`.
    """
    if len(split_at_holes(grid)) > 1:
        return reading_weights(grid)
    simpson, trapezoid = simpson_weights(grid), np.convolve(np.diff(grid), [0.5, 0.5])
    # A weight that is zero up to rounding must not depend on the domain's units.
    return simpson if np.all(simpson > 1e-8 * trapezoid) else trapezoid


def simpson_weights(grid: Floats) -> Floats:
    """Return the weights that scikit-fda gets by integrating an identity matrix."""
    steps = np.diff(grid)
    if len(grid) < 3:
        return np.full(2, steps[0] / 2)
    end = len(steps) - len(steps) % 2
    left, right = steps[0:end:2], steps[1:end:2]
    sixth = (left + right) / 6
    simpson = np.zeros(len(grid))
    simpson[0:end:2] += sixth * (2 - right / left)
    simpson[1:end:2] += sixth * (left + right) ** 2 / (left * right)
    simpson[2 : end + 1 : 2] += sixth * (2 - left / right)
    if end < len(steps):  # The last interval, under the parabola of the last 3 points.
        before, last = steps[-2:]
        simpson[-1] += last * (2 * last + 3 * before) / (6 * (before + last))
        simpson[-2] += last * (last + 3 * before) / (6 * before)
        simpson[-3] -= last**3 / (6 * before * (before + last))
    return simpson
