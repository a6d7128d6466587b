"""One report on a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from .._core.errors.arma import ArmaProcess
from .._core.fit import Fit, FunctionFit
from .._core.levels import LEVEL
from .._terms.base import Term
from .inference import Inference
from .report import Block, Report

# The most coefficients of a process that a report prints.
SHOWN_LAGS = 7
UNDATED = (
    "The rows have no dates, and neighbours have similar errors, which widens the "
    "intervals. If the rows are sorted and no series, set time=None."
)


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Report):
    """A readable report; ``print`` it, or show it in a notebook.

    Attributes
    ----------
    title : str
        The model's name.
    facts : dict
        What was fitted, and how.
    inference : Inference
        The results behind the coefficient table.
    tables : tuple of DataFrame
        The tables shown.
    """

    title: str
    facts: Mapping[str, str]
    inference: Inference
    tables: tuple[pd.DataFrame, ...]

    def _blocks(self) -> tuple[str, list[Block]]:
        tables = [table for table in self.tables if len(table)]
        return self.title, [self.facts, *tables, *self.inference.notes]


def function_table(
    terms: Sequence[Term], fits: Sequence[FunctionFit], inference: Inference
) -> pd.DataFrame:
    """Return a row for each function: its degrees of freedom and its test."""
    rows = {}
    for term, fit in zip(terms, fits, strict=True):
        test = inference.curve_test(term.name)
        rows[term.name] = {
            "edf": f"{fit.edf:z.1f}",
            "F": test.statistic,
            "p_value": test.p_value,
            **term.describe(len(fit.choice.penalty)),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def error_facts(fit: Fit, cov_type: str) -> dict[str, str]:
    """Return what the default intervals have found of the errors' dependence."""
    if cov_type != "auto":
        return {}
    model, parts = fit.error_model, []
    if model.serial and fit.solution.process.is_white:
        parts.append(describe_process(model.process))
    effects = {"groups": model.offsets, "dates": model.shocks}
    for (name, effect), share in zip(effects.items(), model.shares[1:], strict=True):
        if effect and effect.p_value < LEVEL:
            parts.append(f"correlation {share:.2f} within {name}")
    facts = {"Errors": "; ".join(parts)} if parts else {}
    if fit.ignores_order and order_matters(model.process):
        facts["Order"] = UNDATED
    return facts


def order_matters(process: ArmaProcess) -> bool:
    """Return whether the dependence at least doubles the variance of a mean."""
    return process.long_run_variance > 2 * process.variance


def describe_process(process: ArmaProcess) -> str:
    """Return the order and coefficients of an error process."""
    if process.is_white:
        return "independent"
    parts = [
        f"{name} {', '.join(f'{value:.2f}' for value in values[:SHOWN_LAGS])}"
        + ", ..." * (len(values) > SHOWN_LAGS)
        for name, values in (("AR", process.ar), ("MA", process.ma))
        if len(values)
    ]
    return f"ARMA{process.order}: {'; '.join(parts)}"
