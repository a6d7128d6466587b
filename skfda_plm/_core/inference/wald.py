"""Joint tests of linear hypotheses."""

import numpy as np

from ..typing import Floats
from .covariance import Covariance


def wald_statistic(
    matrix: Floats,
    distance: Floats,
    covariance: Covariance,
    importance: Floats | None = None,
) -> tuple[float, float, float]:
    """Return F and its two degrees of freedom, for Rb - r = ``distance``.

    The inverse of a robust covariance is erratic in more than a few dimensions. So
    the working covariance is inverted, and the statistic is corrected by the mean and
    spread of the ratio of the two (Rao and Scott, 1984). For one restriction this is
    the squared t statistic, and for a plain covariance the usual F.

    With ``importance``, what each restriction adds to those before it counts by that
    weight, so that the first ones carry the test.
    """
    working = matrix @ covariance.working @ matrix.T
    estimated = np.sum(matrix @ covariance.matrix * matrix)
    if estimated <= 0 or not working.diagonal().all():  # The fit is exact here.
        return np.inf if distance.any() else 0.0, len(matrix), covariance.df.min()
    scale = np.sqrt(working.diagonal())
    matrix, distance = matrix / scale[:, None], distance / scale
    working = working / np.outer(scale, scale)
    if np.linalg.eigvalsh(working)[0] < 1e-13:
        raise ValueError(
            "The restrictions are not linearly independent; drop one. With "
            '"hac" they must also be fewer than the groups, unlike with "auto".'
        )
    whitener = np.asarray(np.linalg.inv(np.linalg.cholesky(working)))
    importance = np.ones(len(matrix)) if importance is None else importance
    whitener *= np.sqrt(importance)[:, None]
    max_count = float(importance.sum() ** 2 / (importance @ importance))
    matrix, distance = whitener @ matrix, whitener @ distance
    ratio = matrix @ covariance.matrix @ matrix.T
    parts = np.sum(matrix * covariance.working.diagonal() * matrix, axis=0)
    df = covariance.mean_df(parts)
    statistic = float(distance @ distance / np.trace(ratio))
    count = float(np.trace(ratio) ** 2 / np.sum(ratio**2))
    if np.array_equal(covariance.matrix, covariance.working):
        return statistic, count, df
    return statistic, *_huynh_feldt_df(count, max_count, df)


def _huynh_feldt_df(count: float, max_count: float, df: float) -> tuple[float, float]:
    """Return both degrees of freedom, allowing for the sandwich's own noise.

    For normal regressors, a third of a variance's noise is common to all directions
    and the rest is each direction's own. That rest spreads the ratio's eigenvalues, and
    so lowers their effective ``count``; Huynh and Feldt's (1976) correction undoes it,
    up to the ``max_count`` that a right working model would give. It also averages out
    of the ratio's trace, which raises the denominator's degrees of freedom.
    """
    own = 1.5 * df
    if count < max_count:
        count = min(((own + 1) * count - 2) / max(own - count, 1e-9), max_count)
    return count, 3 * df * count / (count + 2)
