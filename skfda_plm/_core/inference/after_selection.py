"""The model whose intervals hold whatever SCAD selected.

A control with a modest effect is dropped in many samples, and its correlates take the
effect. So intervals come from a larger model: the full one, or else that of double
selection (Belloni, Chernozhukov and Hansen, 2014).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from ..design import Design
from ..errors.working import fit_working_model
from ..fit import Fit
from ..linalg import sums_of_squares
from ..solvers.least_squares import LeastSquares, least_squares, whitened
from ..solvers.reweighting import reweighted_least_squares, with_weak_prior
from ..tuning.scad_bic import chance_inflation
from ..tuning.scad_selection import independent_covariates
from ..typing import Floats, Ints

# How many unrelated variables each target brings in, on average: as controls, and as
# rivals, which SCAD may have dropped in its favour and which get intervals too.
# Tuned: `selected`.
FALSE_CONTROLS, FALSE_RIVALS = 0.5, 1e-4
# How many candidates for one variable are checked against the rows' dependence at once.
MAX_TRIES = 4
# With fewer rows a parameter, maximum likelihood inflates a classifier's coefficients.
# One step from the selected model does not (Xia, Nan and Li, 2021). Tuned: `selected`.
ROWS_TO_ITERATE = 20


def has_full_model(fit: Fit) -> bool:
    """Return whether there are rows enough to estimate every covariate."""
    n, d = fit.design.n_rows, len(fit.design.covariates)
    return 2 * d <= n and int(np.sum(fit.design.penalty == 0)) < n


def refit_with_controls(fit: Fit) -> tuple[Fit, Ints]:
    """Return the fit with no selection penalty, on SCAD's covariates and controls.

    With it come the covariates whose intervals hold: those that have their controls.
    The functions' smoothness and the errors' process stay as they were chosen.
    """
    design, family, process = fit.design, fit.family, fit.solution.process
    selected = fit.support
    predictor = design.keep(fit.support).regressors @ fit.solution.coef
    determined = [fit.support[:0], *(part.choice.aliases for part in fit.functions)]
    aliases = design.whole_variables(np.concatenate(determined))
    offered = valid = np.delete(np.arange(len(design.covariates)), aliases)
    if not has_full_model(fit):
        working = whitened(family.linearised(design, predictor), process)
        observed = replace(working, error_covariance=None)
        valid = double_selection(observed, fit.support, offered, FALSE_RIVALS)
        offered = double_selection(observed, valid, offered, FALSE_CONTROLS)
    support = np.union1d(offered, fit.support)
    support = independent_covariates(design, support, fit.support)

    larger, solution, functions = design.keep(support), fit.solution, fit.functions
    if len(support) == len(fit.support):
        pass
    elif family.is_linear:
        solution = least_squares(larger, process)
    elif ROWS_TO_ITERATE * len(support) > design.n_rows:
        larger = (
            with_weak_prior(larger, fit.family) if solution.is_separated else larger
        )
        solution = least_squares(family.linearised(larger, predictor))
    else:
        solution = reweighted_least_squares(larger, family)
        scales = family.row_scales(larger, larger.regressors @ solution.coef)
        scales = (scales / family.row_scales(design, predictor))[:, None]
        functions = [
            part if part.probes is None else replace(part, probes=scales * part.probes)
            for part in functions
        ]
    coef = np.zeros(len(design.names))
    coef[design.columns_with(support)] = solution.coef
    fit = replace(
        fit, coef=coef, support=support, solution=solution, functions=functions
    )
    return fit, np.union1d(valid, selected)


def double_selection(
    design: Design, selected: Ints, offered: Ints, n_false: float
) -> Ints:
    """Return the selected covariates, and those that predict them or a function.

    In each round, every selected variable and every function takes in the variable most
    related to it, given the rest of the model, if that is more than chance.
    """
    support, variables = selected, design.variables
    while True:
        dropped = np.setdiff1d(offered, design.whole_variables(support))
        solution = least_squares(design.keep(support))
        model = solution.design
        targets = model.functions + [
            model.covariates[variables[support] == v]
            for v in np.unique(variables[selected])
        ]
        contrasts = [np.eye(len(solution.coef))[target] for target in targets]
        if len(design.categories) > 1 and not len(model.intercept):
            # The first category holds the constant, which the others' coding moves.
            contrasts = [
                np.diff(rows, axis=0) if target[0] == model.categories[0][0] else rows
                for target, rows in zip(targets, contrasts, strict=True)
            ]
        candidates = design.table[:, design.covariates[dropped]]
        size = len(support)
        for control in related_variables(
            solution, contrasts, candidates, variables[dropped], n_false
        ):
            larger = np.union1d(support, dropped[variables[dropped] == control])
            has_df = 2 * (len(larger) - size) < solution.residual_df
            if has_df and 2 * len(larger) <= design.n_rows:
                support = independent_covariates(design, larger, support)
        if len(support) == size:
            return support


def related_variables(
    solution: LeastSquares,
    targets: list[Floats],
    candidates: Floats,
    variables: Ints,
    n_false: float,
) -> Iterator[int]:
    """Yield for each target the variable that it predicts most clearly, if any."""
    regressors, df = solution.design.regressors, solution.residual_df
    coef = solution.inverse @ (regressors.T @ candidates)
    residuals = candidates - regressors @ coef
    # Make what is left of each variable orthonormal; a collinear part becomes zero.
    floors = 1e-10 * sums_of_squares(candidates)
    squares = sums_of_squares(residuals)
    labels, owners, sizes = np.unique(
        variables, return_inverse=True, return_counts=True
    )
    for dummies in (np.flatnonzero(owners == v) for v in np.flatnonzero(sizes > 1)):
        block = residuals[:, dummies]
        squares[dummies], axes = np.linalg.eigh(block.T @ block)
        residuals[:, dummies], coef[:, dummies] = block @ axes, coef[:, dummies] @ axes
        floors[dummies] = floors[dummies].sum()
    norms = np.sqrt(np.where(squares > floors, squares, np.inf))
    residuals, coef = residuals / norms, coef / norms
    ranks = np.maximum(np.bincount(owners, squares > floors), 1)
    level = n_false / max(len(labels), 1)
    basis = solution.error_table()[:, :-1]

    for target in targets:
        root = np.linalg.cholesky(target @ solution.inverse @ target.T)
        effects = np.linalg.solve(root, target @ coef)
        # The target's columns, with the rest of the model partialled out.
        own = regressors @ np.linalg.solve(root, target @ solution.inverse).T
        counts = ranks * np.clip(solution.edf @ target.any(axis=0), 1, len(target))
        f = np.bincount(owners, np.sum(effects**2, axis=0)) * df / counts
        p_values = special.fdtrc(counts, df, f)
        for v in np.lexsort((-f, p_values))[: min(MAX_TRIES, np.sum(p_values < level))]:
            tried = owners == v
            direction = np.linalg.svd(effects[:, tried], full_matrices=False).Vh[0]
            left = residuals[:, tried] @ direction
            errors = fit_working_model(basis, left, solution.design.sampling)
            (inflation,) = chance_inflation(
                errors, left, own, np.zeros(len(target), int)
            )
            if special.fdtrc(counts[v], df, f[v] / max(inflation, 1)) < level:
                yield int(labels[v])
                break
