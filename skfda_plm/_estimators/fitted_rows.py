"""What a diagnosis needs to know of an additive model's fit."""

from contextlib import suppress

import numpy as np

from .._core.diagnosis.omissions import N_COLUMNS
from .._core.diagnosis.rows import Addable, FittedRows
from .._core.fit import Fit
from .._core.typing import Floats
from .._inputs.calendar import CYCLES, phases
from .._inputs.timeline import Timeline
from .._terms.model import Terms

# With no more distinct values, the bends that are tested would be a category's dummies.
MIN_DISTINCT = N_COLUMNS + 2


def fitted_rows(fit: Fit, terms: Terms, timeline: Timeline) -> FittedRows:
    """Return the residuals, the columns, and the terms that could be added."""
    solution, family, predictor = fit.solution, fit.family, fit.predictor
    working, design = solution.design, fit.design
    scales, deviance = family.row_scales(design, predictor), None
    if not family.is_linear:
        deviance = family.deviance_residuals(design, predictor)
    covariates = design.table[:, design.covariates[fit.support]]
    is_plain = family.is_linear and design.error_covariance is None
    return FittedRows(
        working.residuals(solution.coef),
        design.sampling,
        covariates,
        [working.names[j] for j in working.covariates],
        fitted=predictor,
        regressors=working.regressors,
        penalty=working.penalty,
        row_scales=scales,
        deviance=deviance,
        has_classes=family.is_class,
        curves={
            term.name: design.table[:, span]
            for term, span in zip(terms.functions, design.spans, strict=True)
            if term.is_curve
        },
        process=solution.process,
        errors=fit.error_model,
        gls_columns=working.covariates if is_plain else None,
        addable=_addable(fit, terms, timeline, covariates),
    )


def _addable(fit: Fit, terms: Terms, timeline: Timeline, covariates: Floats) -> Addable:
    sampling, instants = timeline.sampling, timeline.instants
    present = {name: terms.settings(name) for name in ("seasonal", "smooth")}
    present["family"] = [fit.family.name]
    times, cycles = None, {}
    if sampling.periods is not None and sampling.shared_time:
        times = sampling.periods.astype(np.float64)
        with suppress(ValueError):  # A term's times skip the rows that were dropped.
            times = timeline._own_times[timeline.order]
        if instants is not None and instants.kind == "dates":
            dates = instants[timeline.order]
            cycles = {
                name: (timeline.cycle_length(name), phases(dates, name))
                for name in CYCLES
                if name not in present["seasonal"]
            }
    errors = fit.design.column_errors().diagonal()[fit.design.covariates[fit.support]]
    numeric = [
        j
        for j, column in enumerate(covariates.T)
        if not errors[j] and len(np.unique(column)) >= MIN_DISTINCT
    ]
    straight = [term for term in terms.functions if term.is_curve and term.is_straight]
    return Addable(
        times,
        not terms.settings("trend"),
        cycles,
        numeric,
        present,
        not terms.has_intercept,
        {t.name: t.exposure.sample for t in straight if t.exposure and t.may_bend},
        [term.name for term in straight if not term.search.priors],
    )
