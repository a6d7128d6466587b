"""Compiled loops over the readings of curves whose residual is AR(1) along the grid."""

import numpy as np

from .._core.runtime import compiled
from .._core.typing import Floats, Ints


@compiled
def whitened_products(
    starts: Ints,
    positions: Floats,
    values: Floats,
    table: Floats,
    correlation: float,
    buffer: Floats,
    products: Floats,
) -> float:
    """Set each curve's F'R⁻¹F, and return the sum of log det R.

    F is ``table`` at the curve's positions, with the values added to its last column,
    and R is the correlation of the residual there. ``buffer`` holds the longest F.
    """
    last_point, width = table.shape[0] - 1, table.shape[1]
    log_det, step, link, scale = 0.0, -1.0, 0.0, 1.0
    log_variance, before = 0.0, np.zeros(width)
    for i in range(len(starts) - 1):
        first, count = starts[i], starts[i + 1] - starts[i]
        for j in range(count):
            position = positions[first + j]
            distance = position - positions[first + j - 1] if j else np.inf
            if distance != step:
                step, link = distance, correlation**distance
                scale, log_variance = (1 - link**2) ** -0.5, np.log1p(-(link**2))
            log_det += log_variance
            left = min(int(position), last_point - 1)
            share = position - left
            for k in range(width):
                now = (1 - share) * table[left, k] + share * table[left + 1, k]
                buffer[j, k] = (now - link * before[k]) * scale
                before[k] = now
            buffer[j, width - 1] += values[first + j] * scale
            before[width - 1] += values[first + j]
        np.dot(buffer[:count].T, buffer[:count], products[i])
    return log_det


@compiled
def invert_sums(
    products: Floats, scale: float, shared: Floats, matrices: Floats, log_dets: Floats
) -> None:
    """Set the inverse and log determinant of each ``shared + scale * products``."""
    size = len(shared)
    pivot_row = np.zeros(size)
    for i in range(len(matrices)):
        matrix = matrices[i]
        log_dets[i] = 0.0
        for row in range(size):
            for j in range(size):
                matrix[row, j] = shared[row, j] + scale * products[i, row, j]
        for k in range(size):
            pivot, matrix[k, k] = matrix[k, k], 1.0
            log_dets[i] += np.log(pivot)
            for j in range(size):
                pivot_row[j] = matrix[k, j] / pivot
            for row in range(size):
                factor, matrix[row, k] = matrix[row, k], 0.0
                for j in range(size):
                    matrix[row, j] -= factor * pivot_row[j]
            for j in range(size):
                matrix[k, j] = pivot_row[j]


@compiled
def add_expected_residual(
    starts: Ints, positions: Floats, values: Floats, correlation: float, curves: Floats
) -> None:
    """Add to ``curves`` the expectation of what they leave of their readings.

    At each point that depends on the nearest reading on either side alone.
    """
    size = curves.shape[1]
    residual = np.zeros(len(values))
    for i in range(len(curves)):
        first, end = starts[i], starts[i + 1]
        for j in range(first, end):
            left = min(int(positions[j]), size - 2)
            share = positions[j] - left
            fitted = (1 - share) * curves[i, left] + share * curves[i, left + 1]
            residual[j] = values[j] - fitted
        j = first
        for point in range(size):
            while j < end and positions[j] < point:
                j += 1
            if j < end and positions[j] == point:
                curves[i, point] = values[j]
            elif correlation > 0:
                a = correlation ** (point - positions[j - 1]) if j > first else 0.0
                b = correlation ** (positions[j] - point) if j < end else 0.0
                bridge = a * (1 - b**2) * residual[max(j - 1, first)]
                bridge += b * (1 - a**2) * residual[min(j, end - 1)]
                curves[i, point] += bridge / (1 - (a * b) ** 2)
