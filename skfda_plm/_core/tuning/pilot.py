"""The functions' columns and penalties, chosen with the help of a pilot fit."""

from dataclasses import replace

import numpy as np

from ..design import Design
from ..errors.arma import ArmaProcess
from ..errors.working import WorkingModel, fit_working_model
from ..families import GAUSSIAN
from ..inference.uncertainty import slopes_of
from ..method import MAX_ROUNDS, Method
from ..solvers.least_squares import LeastSquares, whitened
from ..solvers.reweighting import reweighted_least_squares
from ..typing import Floats, Ints
from .backfitting import backfit
from .choice import Choice, chosen
from .log_odds import for_log_odds
from .moments import Moments
from .scad_selection import independent_covariates

# A fit that leaves less than this share of the pilot's misfit has found a sharp effect,
# which the errors' model and the other functions took for noise. Tuned:
# `several_curves`.
LIKE_THE_PILOT = 0.8


def tune(
    offered: Design, held: Ints, method: Method
) -> tuple[list[Choice], WorkingModel | None]:
    """Choose each function's columns for least squares, with these covariates held.

    A pilot fit gives the working response and a working model of the errors. Under
    that model, dependent errors do not pass for signal. It is returned too, if the
    family's errors needed one.
    """
    if not any(search.is_tuned for search in method.searches):
        return [Choice.leading(m, m) for m in offered.sizes[2:]], None
    design, family = offered.keep(held), method.family
    n_events = family.n_events(design)
    if family.is_class and any(search.priors for search in method.searches):
        choices = _tune(design, replace(method, family=GAUSSIAN), n_events)[0]
        kept = usable(chosen(design, choices), np.arange(len(held)), method)
        return _of_all(for_log_odds(choices, kept, family), held, offered), None
    choices, errors = _tune(design, method, n_events)
    return _of_all(choices, held, offered), errors


def _tune(
    design: Design, method: Method, n_events: int
) -> tuple[list[Choice], WorkingModel | None]:
    family, searches, folds = method.family, method.searches, method.folds
    shrinks = any(search.priors for search in searches)
    # About the responses themselves, a few events would outweigh all other rows.
    predictor, edf = family.flat(design), 0.0
    least = float(family.least_dispersion(design, predictor).mean())
    moments = Moments.of(family.linearised(design, predictor), n_events, least)
    choices = backfit(moments, searches, folds, pilot=True)
    for number in range(MAX_ROUNDS if shrinks or not family.is_linear else 0):
        start = predictor if number else None
        pilot, predictor = _pilot(chosen(design, choices), method, start)
        before, edf = edf, float(pilot.edf.sum())
        if family.is_linear:
            break
        moments = Moments.of(family.linearised(design, predictor), n_events, least)
        if abs(edf - before) < 0.1 + 0.02 * edf:
            break
        choices = backfit(moments, searches, folds, choices, pilot=True)
    if not shrinks:
        return choices, None
    errors = _working_model(pilot)
    del pilot  # Its columns can be half the size of the design.

    def retuned(choices: list[Choice], errors: WorkingModel) -> list[Choice]:
        table = moments.design.table
        spread = None if errors.is_white else errors.spread(table)
        return backfit(replace(moments, spread=spread), searches, folds, choices)

    of_pilot, choices = choices, retuned(choices, errors)
    sampling, misfit = design.sampling, moments.misfit
    can_depend = sampling.periods is not None or sampling.groups is not None
    could_mislead = can_depend or len(searches) > 1
    if could_mislead and misfit(choices) < LIKE_THE_PILOT * misfit(of_pilot):
        errors = _working_model(_pilot(chosen(design, choices), method, predictor)[0])
        choices = retuned(choices, errors)
    return choices, errors


def tune_for_gls(
    offered: Design,
    held: Ints,
    method: Method,
    process: ArmaProcess,
) -> list[Choice]:
    """Choose each function's columns on the rows that the process whitens."""
    moments = Moments.of(whitened(offered.keep(held), process), offered.n_rows)
    return _of_all(backfit(moments, method.searches, method.folds), held, offered)


def usable(design: Design, support: Ints, method: Method) -> Design:
    """Return the design with these covariates, less any that selection must drop."""
    return design.keep(
        independent_covariates(design, support, support[:0]) if method.scad else support
    )


def _working_model(pilot: LeastSquares) -> WorkingModel:
    """Return a working model of the errors, scaled to a variance of 1."""
    table = pilot.error_table()
    basis, residuals = table[:, :-1], table[:, -1]
    model = fit_working_model(basis, residuals, pilot.design.sampling, slopes_of(pilot))
    variance = residuals @ residuals / max(len(basis) - basis.shape[1], 1)
    return replace(model, sigma2=model.sigma2 / float(variance or 1))


def _pilot(
    design: Design, method: Method, start: Floats | None
) -> tuple[LeastSquares, Floats]:
    """Return a rough fit on the observed covariates, and its linear predictor."""
    design = replace(design, error_covariance=None)
    design = usable(design, np.arange(len(design.covariates)), method)
    solution = reweighted_least_squares(design, method.family, start, tol=0.05)
    return solution, design.regressors @ solution.coef


def _of_all(choices: list[Choice], held: Ints, offered: Design) -> list[Choice]:
    """Return choices that refer to all covariates, not just to those that were held."""
    result = []
    for choice in choices:
        if (path := choice.path) is not None:
            coef = np.zeros((len(offered.covariates), len(path.criterion)))
            coef[held] = path.coef
            path = replace(path, coef=coef)
        result.append(replace(choice, path=path, aliases=held[choice.aliases]))
    return result
