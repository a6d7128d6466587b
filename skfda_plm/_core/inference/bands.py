"""Intervals for coefficients, and bands for the functions that they make up."""

import numpy as np
from scipy import special
from scipy.optimize import brentq

from ..typing import Floats


def t_quantile(confidence_level: float, df: Floats | float) -> Floats:
    """Return the multiple of the standard error in a two-sided interval."""
    return np.asarray(special.stdtrit(df, (1 + confidence_level) / 2))


def t_test(coef: Floats, std_err: Floats, df: Floats) -> tuple[Floats, Floats]:
    """Return t and its two-sided p-value; an exact fit gives 0 or infinity."""
    with np.errstate(divide="ignore"):
        t = np.divide(coef, std_err, out=np.zeros_like(coef), where=coef != 0)
    return t, 2 * special.stdtr(df, -np.abs(t))


def limits(centre: Floats, half: Floats, stretch: float) -> tuple[Floats, Floats]:
    """Return an interval, with its ends moved from zero by `Covariance.stretch`."""
    lower, upper = centre - half, centre + half
    return np.minimum(lower, stretch * lower), np.maximum(upper, stretch * upper)


def t_table(
    coef: Floats,
    variances: Floats,
    df: Floats,
    confidence_level: float,
    stretch: float = 1.0,
) -> Floats:
    """Return the columns: estimate, standard error, t, p-value, lower, upper."""
    std_err = np.sqrt(variances)
    ends = limits(coef, t_quantile(confidence_level, df) * std_err, stretch)
    return np.column_stack([coef, std_err, *t_test(coef, std_err, df), *ends])


def simultaneous_quantile(
    basis: Floats, covariance: Floats, confidence_level: float, df: float
) -> float:
    """Return the multiple of the standard error that covers all points at once.

    Hotelling's tube formula, Scheffé's and Bonferroni's each bound the quantile from
    above, so the least of them serves and nothing is simulated.
    """
    variances, axes = np.linalg.eigh(covariance)
    directions = basis @ (axes * np.sqrt(variances.clip(0)))
    lengths = np.linalg.norm(directions, axis=1)
    alive = lengths > 1e-8 * lengths.max()
    directions = directions[alive] / lengths[alive, None]
    cosines = np.abs(np.sum(directions[1:] * directions[:-1], axis=1))
    arc = np.arccos(cosines.clip(max=1)).sum()
    m, risk = np.sum(variances > 1e-12 * variances[-1]), 1 - confidence_level

    def excess_risk(c: float) -> float:
        tube = arc / np.pi * np.exp(-df / 2 * np.log1p(c**2 / df))
        return float(tube + 2 * special.stdtr(df, -c) - risk)

    scheffe = np.sqrt(m * special.fdtri(m, df, confidence_level))
    bound = float(min(scheffe, t_quantile(1 - risk / max(len(directions), 1), df)))
    return bound if excess_risk(bound) >= 0 else float(brentq(excess_risk, 0, bound))
