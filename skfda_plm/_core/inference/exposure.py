"""The value of least effect, and the share of events that an exposure accounts for."""

import numpy as np

from ..typing import Floats
from .bands import t_quantile
from .posterior import Posterior


def least_effect(
    posterior: Posterior, values: Floats, contrasts: Floats, confidence_level: float
) -> tuple[float, float, float]:
    """Return which of some increasing values has the least contrast, and its limits.

    They span the values whose contrasts are not significantly above any other. At a
    smooth minimum that is the test of zero slope, as in Fieller's method, so nothing is
    simulated.
    """
    least = np.argmin(contrasts @ posterior.coef)
    centred = contrasts - contrasts[least]
    estimates, matrix = centred @ posterior.coef, centred @ posterior.matrix @ centred.T
    of_differences = matrix.diagonal() + matrix.diagonal()[:, None] - 2 * matrix
    quantile = t_quantile(confidence_level, posterior.df(centred))
    is_above = estimates[:, None] - estimates > quantile * of_differences.clip(0) ** 0.5
    possible = np.flatnonzero(~is_above.any(axis=1))
    # The true place may lie between a value that passes and the next.
    first, last = values.take([possible[0] - 1, possible[-1] + 1], mode="clip")
    return float(values[least]), float(first), float(last)


def attributable_share(
    posterior: Posterior, contrasts: Floats, events: Floats, confidence_level: float
) -> Floats:
    """Return the share of events that would not have been, and its two limits.

    Each row's contrast is its log ratio, η, against the exposure that it might have
    had. Of its events, 1 - exp(-η) are due to the difference (Gasparrini and Leone,
    2014). The limits are the delta method's, for the logarithm of the share that stays.
    All rows share the error at the reference, which is often a kink, so the limits do
    not rely on smoothness.
    """
    staying = events * np.exp(-contrasts @ posterior.coef)
    gradient = staying @ contrasts / staying.sum()
    centre, *edges = posterior.band(gradient[None], confidence_level, sums=True)[:, 0]
    logs = np.log(staying.sum() / events.sum()) + centre - np.array([centre, *edges])
    return np.asarray(0.0 - np.expm1(logs))
