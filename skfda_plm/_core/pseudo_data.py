"""Fits under heavy-tailed errors, as least squares on pseudo-data.

A pseudo-response is the fitted value plus a residual whose extremes are pulled in
(Huber, 1981). Least squares on those gives the robust fit, and its sandwich is that of
the M-estimator. So tuning, selection and inference need no robust versions (Oh, Nychka
and Lee, 2007).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .design import Design
from .families import Student
from .families.base import weights_of
from .fit import Fit
from .linalg import quadratic_forms
from .method import MAX_ROUNDS, Method
from .solvers.least_squares import least_squares
from .solvers.reweighting import MAX_STEPS
from .typing import Floats

# Relative changes of the residuals at which the tuning, and the fit given it, stop.
TUNED, FITTED = 0.02, 1e-4


def fit_pseudo_data(
    offered: Design, method: Method, fit_model: Callable[[Design, Method], Fit]
) -> Fit:
    """Return the fit of the pseudo-responses that it gives itself."""
    family, target = method.family, offered.target
    assert isinstance(family, Student)
    fit, pseudo = fit_model(offered, method), target
    for _ in range(MAX_ROUNDS):
        if fit.solution.process.sigma2 <= 1e-26 * np.mean(target**2):
            break  # The fit is exact, and has no errors to model.
        design = _with_target(fit.design.keep(fit.support), target)
        family, residuals, pulled_in = _maximise(design, family)
        before, pseudo = pseudo, target - residuals + pulled_in
        fit = fit_model(_with_target(offered, pseudo), method)
        if np.linalg.norm(pseudo - before) <= TUNED * np.linalg.norm(pulled_in):
            break
    return replace(fit, family=family, trimmed=target - pseudo)


def _maximise(design: Design, family: Student) -> tuple[Student, Floats, Floats]:
    """Return the errors' law, the residuals and the pseudo-residuals, by EM."""
    weights, pull = weights_of(design), np.ones(design.n_rows)
    residuals = np.full(design.n_rows, np.inf)
    for _ in range(MAX_STEPS):
        solution = least_squares(replace(design, sample_weight=weights * pull))
        before, residuals = residuals, design.residuals(solution.coef)
        # Each residual is that of a fit without its row, over its standard deviation.
        # Plain ones would let a flexible fit pass through most rows and drop the rest.
        variances = weights * quadratic_forms(design.regressors, solution.inverse)
        left = (1 - pull * variances).clip(1e-9)
        studentised = residuals * np.sqrt(weights / (left * (left + variances)))
        family = family.updated(studentised)
        pull = family.pull(studentised)
        if np.abs(residuals - before).max() <= FITTED * family.scale:
            break
    return family, residuals, pull * residuals


def _with_target(design: Design, target: Floats) -> Design:
    return replace(design, table=np.column_stack([design.regressors, target]))
