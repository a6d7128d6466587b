"""Compiled recursions of an autoregression."""

import numpy as np

from ..runtime import compiled
from ..typing import Floats


@compiled
def levinson(partials: Floats, size: int) -> tuple[Floats, Floats]:
    """Return ``size`` AR coefficients and autocovariances from partial correlations."""
    coef = np.zeros(size)
    autocovariance = np.zeros(size)
    previous = np.zeros(size)
    variance = 1.0
    for lag in range(len(partials)):
        variance /= 1 - partials[lag] * partials[lag]
    autocovariance[0] = variance
    for lag in range(size):
        partial = partials[lag] if lag < len(partials) else 0.0
        next_value = partial * variance
        for j in range(min(lag, len(partials))):
            previous[j] = coef[j]
            next_value += coef[j] * autocovariance[lag - j]
        if lag + 1 < size:
            autocovariance[lag + 1] = next_value
        for j in range(lag if lag < len(partials) else 0):
            coef[j] -= partial * previous[lag - 1 - j]
        coef[lag] = partial
        variance *= 1 - partial * partial
    return coef, autocovariance


@compiled
def burg_step(forward: Floats, backward: Floats, floor: float) -> float:
    """Return the partial correlation of two prediction errors, and take it out.

    It is 0 where their energy is at most ``floor``.
    """
    cross, energy = 0.0, 0.0
    for t in range(len(forward)):
        cross += forward[t] * backward[t]
        energy += forward[t] * forward[t] + backward[t] * backward[t]
    partial = 2 * cross / energy if energy > floor else 0.0
    for t in range(len(forward)):
        ahead = forward[t]
        forward[t] -= partial * backward[t]
        backward[t] -= partial * ahead
    return partial


@compiled
def pass_forward(values: Floats, ar: Floats, width: int, out: Floats) -> None:
    """Write the prediction errors past the first p rows, for rows laid end to end."""
    current = values[len(ar) * width :]
    for i in range(len(out)):
        out[i] = current[i]
    for j in range(len(ar)):
        past, coef = values[(len(ar) - 1 - j) * width :], ar[j]
        for i in range(len(out)):
            out[i] -= coef * past[i]


@compiled
def pass_back(loadings: Floats, ar: Floats) -> None:
    """Move each row's loading to the rows that predict it, from the last to row p."""
    for t in range(len(loadings) - 1, len(ar) - 1, -1):
        for j in range(len(ar)):
            for c in range(loadings.shape[1]):
                loadings[t - 1 - j, c] += ar[j] * loadings[t, c]
