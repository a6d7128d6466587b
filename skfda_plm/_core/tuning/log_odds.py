"""From the shrinkage of a class indicator's regression to that of its log odds.

A logistic likelihood finds even perfect separation weak evidence for a fine prior. So
the priors are chosen by least squares on the indicator, as in penalised discriminant
analysis (Hastie, Buja and Tibshirani, 1995), and then only their scale is set here.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ..design import Design
from ..families import Family
from ..method import MAX_ROUNDS
from ..solvers.least_squares import least_squares
from ..solvers.reweighting import reweighted_least_squares
from ..typing import Floats
from .choice import Choice

# The scale has settled when a step raises it by less than this factor.
SETTLED = 1.05


def for_log_odds(choices: list[Choice], design: Design, family: Family) -> list[Choice]:
    """Return the choices for the log odds; ``design`` holds the indicator's.

    For normal classes, log odds are the indicator's coefficients over its residual
    variance. Classes with a sharper boundary have larger ones, which MacKay's (1992)
    update of the marginal likelihood finds.
    """
    linear = least_squares(design)
    residuals = linear.design.residuals(linear.coef)
    flat = float(np.cov(design.target, aweights=design.sample_weight, ddof=0))
    # One row's worth of the total variance keeps an exact fit's scale finite.
    variance = float(residuals @ residuals + flat) / (linear.residual_df + 1)
    scale, predictor, is_shrunk = 1 / variance, None, design.penalty > 0
    for _ in range(MAX_ROUNDS):
        scaled = replace(design, penalty=design.penalty / (variance * scale**2))
        solution = reweighted_least_squares(scaled, family, predictor, tol=0.05)
        predictor = design.regressors @ solution.coef
        squares = design.penalty @ solution.coef**2 / variance
        # Likewise, one direction's worth of the first scale steadies a weak effect.
        edf = solution.edf[is_shrunk].sum() + (variance * scale) ** -2
        following = float(np.sqrt((squares + variance**-2) / edf))
        if following < SETTLED * scale:
            break
        scale = following
    return [_rescaled(choice, scale, variance) for choice in choices]


def _rescaled(choice: Choice, scale: float, variance: float) -> Choice:
    """Return the choice for coefficients ``scale`` times as large, at dispersion 1."""
    if choice.remainder is None:
        return choice
    if_rough = choice.error_if_rough and partial(_error, choice, scale)
    return replace(
        choice,
        penalty=choice.penalty / (variance * scale**2),
        prior_variance=choice.prior_variance * scale**2,
        remainder=choice.remainder * scale**2,
        error_if_rough=if_rough,
        path=choice.path and replace(choice.path, coef=choice.path.coef * scale),
    )


def _error(choice: Choice, scale: float, coef: Floats) -> Floats:
    assert choice.error_if_rough is not None
    return choice.error_if_rough(coef / scale) * scale**2
