"""Smoothness, error model and selection, as steps around the one solver."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from .design import Design
from .errors.arma import ArmaProcess
from .errors.arma_fit import fit_arma
from .errors.working import unordered
from .families import Family, Student
from .fit import Fit, FunctionFit
from .method import MAX_ROUNDS, Method
from .pseudo_data import fit_pseudo_data
from .solvers.least_squares import (
    INDEPENDENT,
    LeastSquares,
    collinear_error,
    least_squares,
    whitened,
)
from .solvers.reweighting import reweighted_least_squares
from .tuning.choice import Choice, chosen, counts
from .tuning.pilot import tune, tune_for_gls, usable
from .tuning.scad_reweighting import select_reweighted
from .tuning.scad_selection import Scad, ScadFit, select
from .typing import Ints


def fit_model(offered: Design, method: Method) -> Fit:
    """Return the fit of a design, with the functions' columns yet to be chosen."""
    if isinstance(method.family, Student):
        return fit_pseudo_data(offered, method, _fit_in_turns)
    return _fit_in_turns(offered, method)


def _fit_in_turns(offered: Design, method: Method) -> Fit:
    """Tune, model the errors and select, in turns until an earlier state comes back."""
    scad, searches = method.scad, method.searches
    is_tuned, screens = any(s.is_tuned for s in searches), _screens(offered, method)
    held = support = scad.kept if scad and screens else np.arange(offered.sizes[1])
    held, support = method.preselection or (held, support)
    alternates = method.error_order or (screens and is_tuned)

    choices, errors = tune(offered, held, method)
    design, process, selection = chosen(offered, choices), INDEPENDENT, None
    seen: list[tuple[list[int], list[int]]] = []
    while (state := (counts(searches, choices), support.tolist())) not in seen:
        held = support if screens else held
        if method.error_order:
            plain = least_squares(usable(design, support, method))
            process = fit_errors(plain, method.error_order)
            if is_tuned:
                choices = tune_for_gls(offered, held, method, process)
                design = chosen(offered, choices)
        elif seen:
            choices = tune(offered, held, method)[0]
            design = chosen(offered, choices)
        aliases = _aliases(design, choices, scad)
        if scad:
            selection, support = _select(design, process, scad, method, aliases)
        seen.append(state)
        if not alternates or len(seen) == MAX_ROUNDS:
            break

    kept = design.keep(support)
    solution = _solve(kept, method.family, process)
    coef = np.zeros(len(design.names))
    coef[design.columns_with(support)] = solution.coef
    if selection and not solution.is_separated:
        coef = selection.coef
    scales = method.family.row_scales(kept, kept.regressors @ solution.coef)
    functions = [
        FunctionFit.of(
            offered, j, choice, coef[design.spans[j]], scales, solution.edf[own]
        )
        for j, (choice, own) in enumerate(zip(choices, kept.spans, strict=True))
    ]
    settled = len(seen) < MAX_ROUNDS
    fit = Fit(
        design, coef, method.family, support, solution, functions, selection, settled
    )
    # The pilot held all covariates, with no GLS and no measurement error.
    differs = method.error_order or offered.error_covariance is not None
    may_drop_effects = scad and (screens or not isinstance(scad.alpha, str))
    return fit if differs or may_drop_effects else replace(fit, known_errors=errors)


def fit_in_any_order(offered: Design, method: Method) -> Fit:
    """Fit as if the rows had no order, and keep theirs for what follows the fit."""
    sampling = offered.sampling
    fit = fit_model(replace(offered, sampling=unordered(sampling)), method)
    design, kept = (
        replace(each, sampling=sampling) for each in (fit.design, fit.solution.design)
    )
    solution = replace(fit.solution, design=kept)
    errors = fit.known_errors if not sampling.shared_time else None
    return replace(
        fit, design=design, solution=solution, ignores_order=True, known_errors=errors
    )


def fit_errors(
    solution: LeastSquares, order: tuple[int, int] | Literal["auto"]
) -> ArmaProcess:
    """Fit the errors' process by restricted likelihood, after least squares."""
    design, table = solution.design, solution.error_table()
    spare = design.n_rows - table.shape[1] + 1
    if order != "auto" and sum(order) > spare // 2:
        raise ValueError(
            f"error_order={order} is too large for {design.n_rows} rows and "
            f"{table.shape[1] - 1} regressors; p + q can be at most {spare // 2}."
        )
    if np.abs(table[:, -1]).max() <= 1e-13 * np.abs(design.target).max():
        return ArmaProcess(sigma2=0.0)  # Rounding has no process worth fitting.
    return fit_arma(
        table, design.sampling.positions, None if order == "auto" else order
    )


def _screens(offered: Design, method: Method) -> bool:
    """Return whether the covariates are too many to hold while the rest is chosen."""
    # Likelihoods need ten rows a covariate (Peduzzi and others, 1996).
    rows_each = 2 if method.family.is_linear else 10
    return method.scad is not None and rows_each * offered.sizes[1] > offered.n_rows


def _select(
    design: Design, process: ArmaProcess, scad: Scad, method: Method, barred: Ints
) -> tuple[ScadFit, Ints]:
    if method.family.is_linear:
        return select(whitened(design, process), scad, method.folds, barred)
    return select_reweighted(design, method.family, scad, method.folds, barred)


def _solve(design: Design, family: Family, process: ArmaProcess) -> LeastSquares:
    if not process.is_white:
        return least_squares(design, process)
    solution = reweighted_least_squares(design, family)
    residuals = solution.design.residuals(solution.coef)
    variance = float(residuals @ residuals / solution.residual_df)
    return replace(solution, process=ArmaProcess(sigma2=variance))


def _aliases(design: Design, choices: Sequence[Choice], scad: Scad | None) -> Ints:
    """Return the covariates that curves determine, unless they have to stay in."""
    for block, choice in zip(design.functions, choices, strict=True):
        stay = np.intersect1d(choice.aliases, scad.kept) if scad else choice.aliases
        if len(stay):
            raise collinear_error(design, np.append(design.covariates[stay], block[0]))
    return np.concatenate([design.intercept[:0], *(c.aliases for c in choices)])
