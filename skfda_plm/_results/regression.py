"""Labels and text for a fitted partially linear model."""

from functools import partial
from typing import Any

import numpy as np

from .._core.fit import Fit
from .._core.inference.after_selection import has_full_model, refit_with_controls
from .._core.inference.categories import level_contrasts
from .._core.inference.covariance import Covariance
from .._core.inference.function_test import FTest, shrunk_function_test
from .._core.inference.linearity import linearity_test
from .._core.inference.posterior import passed_to_scalars, unseen_bias
from .._core.inference.uncertainty import CovarianceType
from .._core.typing import Floats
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
    selected = shown = fit.design.whole_variables(fit.support)
    notes = selection_notes(fit, cov_type)
    if fit.selection is not None and cov_type != "classical":
        fit, shown = refit_with_controls(fit)
    is_shown = np.isin(fit.support, shown)
    solution = fit.solution
    design, coef = solution.design, fit.coef[fit.design.columns_with(fit.support)]
    contrasts = np.eye(len(coef))
    contrasts[design.intercept] -= design.centres[:-1]
    coef[design.intercept] = fit.intercept
    covariance = fit.covariance(cov_type, contrasts)

    curves: dict[str, FunctionEstimate] = {}
    others: dict[str, FunctionEstimate] = {}
    scalars = np.concatenate([design.intercept, design.covariates[is_shown]])
    for j, (term, part) in enumerate(zip(terms.functions, fit.functions, strict=True)):
        block, test = design.functions[j], None
        if part.probes is not None and part.choice.remainder is not None:
            test = partial(shrunk_function_test, fit, j, cov_type)
        linearity = partial(_linearity, fit, j, term, cov_type)
        (curves if term.is_curve else others)[term.name] = estimate_function(
            term, part, coef[block], covariance.of(block), test, linearity
        )
    imputed = [term.search.imputed for term in terms.functions]
    unsettled = passed_to_scalars(fit, imputed, scalars)
    bounds = [term.squared_bias_bounds for term in terms.functions]
    unsettled += np.diag(unseen_bias(fit, bounds, scalars))
    of_scalars = covariance.of(scalars)
    if (variances := unsettled.diagonal().clip(0)).any():
        of_scalars += Covariance.plain(np.diag(variances), solution.residual_df)

    names, categories = terms.covariates.names, terms.covariates.categories
    estimated = np.append(
        design.intercept, fit.design.covariates[fit.support[is_shown]]
    )
    labels = ["intercept"] * len(design.intercept) + names
    table = coefficient_table(
        labels, estimated, coef[scalars], of_scalars, confidence_level
    )
    if fit.selection is not None:
        table["selected"] = np.isin(
            np.arange(len(labels)),
            np.append(design.intercept, fit.design.covariates[selected]),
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
        of_scalars,
        curves,
        others,
        {name: [names[j] for j in dummies] for name, dummies in categories.items()},
        dict(zip(categories, level_contrasts(fit, fit.support[is_shown]), strict=True)),
        partial(_scalar_covariance, fit, cov_type, contrasts[scalars], unsettled),
        fit.family,
        fit.design.target,
    )


def _linearity(fit: Fit, function: int, term: Term, cov_type: CovarianceType) -> FTest:
    assert term.exposure is not None
    straight = term.straight_part(fit.functions[function].choice.combination)
    return linearity_test(fit, function, straight, term.exposure.sample, cov_type)


def _scalar_covariance(
    fit: Fit,
    cov_type: CovarianceType,
    scalars: Floats,
    unsettled: Floats,
    contrasts: Floats,
) -> Covariance:
    """Return the covariance of contrasts of the table's coefficients."""
    covariance = fit.covariance(cov_type, contrasts @ scalars)
    if (added := contrasts @ unsettled @ contrasts.T).any():
        covariance += Covariance.plain(added, fit.solution.residual_df)
    return covariance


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
    facts |= _goodness(fit, terms.has_intercept)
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


def _goodness(fit: Fit, has_intercept: bool) -> dict[str, str]:
    design, family, weights = fit.design, fit.family, fit.design.sample_weight
    mean = np.average(design.target, weights=weights)
    if not family.is_linear:
        flat = family.flat(design)
        left, total = (family.deviance(design, p) for p in (fit.predictor, flat))
        facts = {"Deviance explained": f"{1 - left / total if total > 0 else 1:.4f}"}
        if family.dispersion is None:
            facts["Dispersion"] = f"{fit.solution.process.sigma2:.4g}"
        return facts
    left, total = (
        np.average(values**2, weights=weights)
        for values in (fit.residuals, design.target - mean * has_intercept)
    )
    facts = {"R²": f"{1 - left / total if total else 1:.4f}"}
    facts["Residual RMS"] = f"{np.sqrt(left):.4g}"
    low, high = design.target.min(), design.target.max()
    if low < high and np.isin(design.target, (low, high)).all():
        facts["Note"] = "y has two values; see PartiallyLinearFunctionalClassifier"
    return facts


def _notes(fit: Fit, cov_type: str, curves: dict[str, FunctionEstimate]) -> list[str]:
    design = fit.design
    notes = assumptions(cov_type, design.sampling, design.error_covariance is not None)
    if not fit.solution.process.is_white:
        notes[0] += " They refer to the whitened rows."
    straight = [name for name, c in curves.items() if c.term and c.term.is_straight]
    scopes = {name: curves[name].scope for name in straight if curves[name].scope}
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
