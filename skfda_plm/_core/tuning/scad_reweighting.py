"""SCAD for counts, positive responses and classes."""

from dataclasses import replace

import numpy as np

from ..design import Design
from ..families import Family
from ..solvers.reweighting import reweighted_least_squares
from ..typing import Floats, Ints
from .folds import Folds
from .scad_bic import Likelihood
from .scad_selection import Scad, ScadFit, select


def select_reweighted(
    design: Design, family: Family, scad: Scad, folds: Folds, barred: Ints
) -> tuple[ScadFit, Ints]:
    """Return the path about the fit on the covariates that it selects, and those.

    From the empty model, the path of the working response takes turns with a refit.
    Where rows are nearly separated that path is a poor guide, so its points are judged
    by their true deviance, and a new selection must improve on the last.
    """

    def refit(support: Ints) -> tuple[Floats, Design, Likelihood, float]:
        solution = reweighted_least_squares(design.keep(support), family)
        coef = np.zeros(len(design.names))
        coef[design.columns_with(support)] = solution.coef
        predictor = design.regressors @ coef
        working = family.linearised(design, predictor)
        pearson = np.sum(working.residuals(coef) ** 2) / solution.residual_df
        dispersion = family.dispersion or max(pearson, 1e-20)
        deviance = family.deviance(design, predictor) + float(design.penalty @ coef**2)
        return coef, working, Likelihood(design, family, dispersion), deviance

    # Cross-validation would reward a working response that has seen the test rows.
    rule = replace(scad, alpha="bic") if scad.alpha == "cv" else scad
    support, fit, seen = scad.kept, None, []
    coef, working, likelihood, deviance = refit(support)
    while True:
        seen.append(support.tolist())
        new, selected = select(working, rule, folds, barred, likelihood)
        if selected.tolist() == seen[-1]:
            fit = new
            break
        following = refit(selected)
        gain = (deviance - following[-1]) / likelihood.dispersion
        if fit and (
            selected.tolist() in seen
            or (rule.alpha == "bic" and gain < new.complexity - fit.complexity)
        ):
            fit = replace(fit, coef=coef)
            break
        fit, support, (coef, working, likelihood, deviance) = new, selected, following
    if scad.alpha == "cv":
        return select(working, scad, folds, barred, likelihood)
    return fit, support
