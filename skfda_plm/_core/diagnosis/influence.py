"""Rows that are outliers, that move the fit, or that hold an extreme input."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..typing import Bools, Floats
from .rows import FittedRows

# The chance that normal errors give any outlier at all.
OUTLIER_LEVEL = 0.01
# An input is extreme this many standard deviations from the other rows, if it also
# holds this share of its column's variation.
EXTREME_DISTANCE, EXTREME_SHARE = 10, 0.2


@dataclass(frozen=True)
class Influence:
    """Each row's studentised residual, leverage and Cook's distance.

    ``extreme`` marks, by the name of a covariate or curve, the rows far out in it.
    """

    studentised: Floats
    leverage: Floats
    cooks_distance: Floats
    outlying: Bools
    moving: Bools
    extreme: dict[str, Bools]


def find_influence(rows: FittedRows) -> Influence:
    """Measure each row against the fit without it (Cook and Weisberg, 1982)."""
    hat, n = rows.hat, len(rows.residuals)
    leverage = np.einsum("ij,ij,j->i", hat.basis, hat.basis, hat.shares).clip(max=1)
    left = np.where(leverage < 1 - 1e-9, 1 - leverage, np.inf)
    residuals = rows.residuals if rows.deviance is None else rows.deviance
    squares = residuals**2 / left
    # Outliers would hide each other if they counted towards the variance. So they are
    # first sought on the scale of the median absolute residual.
    bound = special.chdtri(1, OUTLIER_LEVEL / n) / special.chdtri(1, 0.5)
    usual = squares <= bound * np.median(squares[left <= 1])
    usual |= not residuals[usual].any()
    df = np.maximum(hat.df - np.count_nonzero(~usual) - usual, 1)
    total = np.sum(residuals[usual] ** 2)
    without = total + residuals**2 * ~usual - squares
    variance = np.maximum(without, 1e-20 * total) / df
    pearson = rows.residuals @ rows.residuals / hat.df
    if rows.deviance is not None:  # Rare events are no outliers.
        variance = np.maximum(variance, pearson)
    studentised = np.sign(residuals) * np.sqrt(squares / variance)

    edf = max(n - hat.df, 1)
    moves = rows.residuals**2 * leverage / left**2 / pearson
    inputs = dict(zip(rows.names, rows.covariates.T[:, :, None], strict=True))
    return Influence(
        studentised,
        leverage,
        moves / edf,
        2 * special.stdtr(df, -np.abs(studentised)) < OUTLIER_LEVEL / n,
        # Cook's distance is above 1, or some estimate moves by 3 standard errors.
        moves > min(edf, 9),
        {name: _extreme(x) for name, x in (inputs | dict(rows.curves)).items()},
    )


def _extreme(columns: Floats) -> Bools:
    """Mark the rows that dominate a column, whatever the fit made of it.

    Shrinkage spreads such a reading over all of a coefficient function, or the reading
    makes the fit ignore that column; neither need show in the leverage.
    """
    n, marked = len(columns), np.zeros(len(columns), bool)
    for column in columns.T:
        squares = (column - column.mean()) ** 2
        least = max(EXTREME_SHARE, 1 / (1 + n / EXTREME_DISTANCE**2))
        far = squares > least * squares.sum()
        if far.any() and np.ptp(column[~far]) > 0:  # A rare dummy is no extreme value.
            marked |= far
    return marked
