"""Labels and text for a fitted partially linear model."""

from functools import partial
from typing import Any

import numpy as np

from .._core.fit import Fit
from .._core.inference.after_selection import has_full_model
from .._core.inference.categories import level_contrasts
from .._core.inference.estimates import Estimates, residual_rms, share_explained
from .._core.inference.function_test import FTest, shrunk_function_test
from .._core.inference.linearity import linearity_test
from .._core.inference.uncertainty import CovarianceType
from .._inputs.messages import first_few
from .._terms.base import Term
from .._terms.model import Terms
from .functions import FunctionEstimate, estimate_function
from .inference import Inference, assumptions, coefficient_table
from .selection import category_table, selection_facts, selection_notes
from .summary import Summary, describe_process, error_facts, function_table


def label_inference(
    fit: Fit, terms: Terms, cov_type: CovarianceType, confidence_level: float
) -> Inference:
    """Split the coefficients into the table of scalars and the functions."""
    selected = fit.design.whole_variables(fit.support)
    notes = selection_notes(fit, cov_type)
    imputed = [term.search.imputed for term in terms.functions]
    bounds = [term.squared_bias_bounds for term in terms.functions]
    estimates = Estimates.of(fit, cov_type, imputed, bounds)
    fit, (coef, covariance) = estimates.fit, estimates.of_scalars()

    curves: dict[str, FunctionEstimate] = {}
    others: dict[str, FunctionEstimate] = {}
    for j, (term, part) in enumerate(zip(terms.functions, fit.functions, strict=True)):
        test = None
        if part.probes is not None and part.choice.remainder is not None:
            test = partial(shrunk_function_test, fit, j, cov_type)
        linearity = partial(_linearity, fit, j, term, cov_type)
        (curves if term.is_curve else others)[term.name] = estimate_function(
            term, part, *estimates.of_function(j), test, linearity
        )

    design, names = fit.design, terms.covariates.names
    categories = terms.covariates.categories
    estimated = np.append(design.intercept, design.covariates[estimates.covariates])
    labels = ["intercept"] * len(design.intercept) + names
    table = coefficient_table(labels, estimated, coef, covariance, confidence_level)
    if fit.selection is not None:
        table["selected"] = np.isin(
            np.arange(len(labels)),
            np.append(design.intercept, design.covariates[selected]),
        )
        expected = table["selected"] | (cov_type != "classical" and has_full_model(fit))
        if len(aliased := table.index[expected & table["std_err"].isna()]):
            notes.append(
                f"No interval for {first_few(aliased)}: other columns determine it, "
                "and their coefficients include its effect."
            )
    return Inference(
        table,
        cov_type,
        confidence_level,
        (*_notes(fit, cov_type, curves), *notes),
        estimated,
        covariance,
        curves,
        others,
        {name: [names[j] for j in dummies] for name, dummies in categories.items()},
        dict(zip(categories, level_contrasts(fit, estimates.covariates), strict=True)),
        estimates.covariance_of,
        fit,
    )


def _linearity(fit: Fit, function: int, term: Term, cov_type: CovarianceType) -> FTest:
    assert term.exposure is not None
    straight = term.straight_part(fit.functions[function].choice.combination)
    return linearity_test(fit, function, straight, term.exposure.sample, cov_type)


def summarise(
    fit: Fit, terms: Terms, inference: Inference, rows: str, classes: Any = None
) -> Summary:
    """Return the report on the method, the kept covariates and the functions."""
    table, process, family = inference._shown_table(), fit.solution.process, fit.family
    method = family.describe()
    if classes is not None:
        method += f"; coefficients are log odds of {first_few(classes.tolist()[1:])}"
    if not process.is_white:
        method = f"GLS, errors {describe_process(process)}"
    if fit.design.sample_weight is not None:
        method += ", weighted"
    if fit.design.error_covariance is not None:
        method += ", corrected for measurement error"
    facts = {"Rows": rows, "Method": method}
    facts |= error_facts(fit, inference.cov_type)
    facts |= selection_facts(fit, terms.covariates)
    facts |= _goodness(fit)
    facts["Intervals"] = f"{100 * inference.confidence_level:g}%"
    functions = function_table(terms.functions, fit.functions, inference)
    for term in terms.functions:
        if not term.is_straight:
            p_value = inference.linearity_test(term.name).p_value
            functions.loc[term.name, "p_linear"] = p_value
    tables = (
        table[table["std_err"].notna()],
        functions,
        category_table(terms.covariates, inference),
    )
    kind = "classifier" if family.is_class else "regression"
    return Summary(f"Partially linear functional {kind}", facts, inference, tables)


def _goodness(fit: Fit) -> dict[str, str]:
    design, share = fit.design, f"{share_explained(fit):.4f}"
    if not fit.family.is_linear:
        facts = {"Deviance explained": share}
        if fit.family.dispersion is None:
            facts["Dispersion"] = f"{fit.solution.process.sigma2:.4g}"
        return facts
    facts = {"R²": share, "Residual RMS": f"{residual_rms(fit):.4g}"}
    low, high = design.target.min(), design.target.max()
    if low < high and np.isin(design.target, (low, high)).all():
        facts["Note"] = "y has two values; see PartiallyLinearFunctionalClassifier"
    return facts


def _notes(fit: Fit, cov_type: str, curves: dict[str, FunctionEstimate]) -> list[str]:
    design = fit.design
    notes = assumptions(cov_type, design.sampling, design.error_covariance is not None)
    if not fit.solution.process.is_white:
        notes[0] += " They refer to the whitened rows."
    scopes = {name: curve.scope for name, curve in curves.items() if curve.scope}
    truncated = [name for name in scopes if curves[name].test is None]
    notes += [
        f"Bands and effects of {name!r} hold only its {scope}."
        for name, scope in scopes.items()
        if name not in truncated
    ]
    if truncated:
        notes.append(
            f"Bands and effects of {first_few(truncated)} hold only the projection of "
            'γ on the kept components. With n_components="auto" they hold γ itself.'
        )
    if fit.solution.is_separated:
        notes.append(
            "Events are few, or some rows are predicted perfectly. A weak prior keeps "
            "the coefficients finite, and the largest depend on it."
        )
    return notes
