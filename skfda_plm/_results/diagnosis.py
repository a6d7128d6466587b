"""The diagnosis of a fit's residuals, labelled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core.diagnosis.findings import examine
from .._core.diagnosis.influence import Influence
from .._core.diagnosis.rows import FittedRows
from .._core.errors.arma import ArmaProcess
from .._core.typing import Floats
from .._inputs.timeline import Timeline
from .advice import advise
from .report import Block, Report
from .summary import UNDATED, describe_process, order_matters

NULLS = {
    "groups": "no correlation within groups",
    "dates": "no correlation within dates",
    "ljung_box": "no autocorrelation",
    "breusch_godfrey": "no autocorrelation",
    "durbin_watson": "none at lag 1",
    "unit_root": "errors are a random walk",
    "arch": "no clusters of variance",
    "breusch_pagan": "constant variance",
    "covariates": "covariates independent over time",
    "hausman": "least squares and GLS agree",
    "fit_intercept": "no intercept is missing",
    "trend": "no trend is missing",
    "seasonal": "no cycle is missing",
    "smooth": "effects are straight lines",
}


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Report):
    """How the errors depend on each other, what the model lacks, which rows stand out.

    Attributes
    ----------
    residuals : Series
        What was tested, by group and in time order: residuals (Pearson's, for counts,
        classes and weighted rows), or after GLS their innovations.
    whitened : bool
        Whether those are innovations.
    has_classes : bool
        Whether they come from a classifier, and so cannot be normal.
    groups : Series or None
        The group of each of them.
    correlations : DataFrame
        By lag, ``acf``, ``pacf`` and the ``bound`` that each stays within 95% of the
        time for independent errors. Empty where the rows are not series in time.
    group_correlation, date_correlation : float
        The errors' correlation within a group and within a date; NaN where no rows
        share one, or the model has a dummy for each.
    tests : DataFrame
        ``statistic``, ``df``, ``p_value`` and ``null`` of each test that applies:
        ``groups``, ``dates``, ``ljung_box``, ``breusch_godfrey``, ``durbin_watson``,
        ``arch``, ``unit_root``, ``covariates`` (Ljung-Box of each), ``hausman``,
        ``breusch_pagan``, ``fit_intercept``, ``trend``, ``seasonal`` and ``smooth``.
        Those that look at several covariates or cycles are Bonferroni-adjusted.
    process : ArmaProcess
        The fitted linear process, with ``order``, ``sigma2``, ``variance``,
        ``long_run_variance`` and ``weights``. Its order is (0, 0) where the rows are
        not series.
    weights : ndarray
        Its weights c_0, c_1, and so on, up to the last lag.
    effective_sample_size : float
        How many independent rows would estimate a mean as well.
    influential : DataFrame
        By label, the rows that hold an extreme input, then those that are outliers or
        move the fit: their studentised ``residual``, ``leverage``, ``cooks_distance``
        and the ``reason`` why they are listed.
    advice : tuple of str
        What to do.

    References
    ----------
    R. D. Cook and S. Weisberg (1982), *Residuals and Influence in Regression*.

    J. G. MacKinnon (1994), Approximate asymptotic distribution functions for unit-root
    and cointegration tests, *Journal of Business and Economic Statistics* 12.
    """

    residuals: "pd.Series[float]"
    whitened: bool
    has_classes: bool
    groups: "pd.Series[Any] | None"
    correlations: pd.DataFrame
    group_correlation: float
    date_correlation: float
    tests: pd.DataFrame
    process: ArmaProcess
    weights: Floats
    effective_sample_size: float
    influential: pd.DataFrame
    advice: tuple[str, ...]

    def _blocks(self) -> tuple[str, list[Block]]:
        process, n = self.process, len(self.residuals)
        facts = {
            "Tested": f"{n} {'innovations of GLS' if self.whitened else 'residuals'}",
            "Error variance": f"{process.variance:.4g}",
        }
        if len(self.correlations):
            weights = ", ".join(f"{c:.2f}" for c in self.weights[:6])
            facts |= {
                "Error process": describe_process(process),
                "Weights c_j": f"{weights}, ...",
                "Innovation variance": f"{process.sigma2:.4g}",
                "Long-run variance": f"{process.long_run_variance:.4g}",
            }
        shared = {"groups": self.group_correlation, "dates": self.date_correlation}
        for name, value in shared.items():
            if not np.isnan(value):
                facts[f"Correlation within {name}"] = f"{value:.2f}"
        facts["Effective sample size"] = f"{self.effective_sample_size:.0f} of {n}"
        tables = [
            self.correlations.head(7).T.map("{:.2f}".format),
            self.tests.assign(df=[str(df or "") for df in self.tests["df"]]),
            self.influential.head(),
        ]
        shown = [table for table in tables if not table.empty]
        return "Diagnosis of the residuals", [facts, *shown, *self.advice]


def diagnose_rows(
    rows: FittedRows, timeline: Timeline, lags: int | None, model_df: int = 0
) -> Diagnosis:
    """Examine the sorted rows of a timeline, and label what is found."""
    findings, index = examine(rows, lags, model_df), timeline.index[timeline.order]
    lags = len(findings.correlations)
    correlations = pd.DataFrame(
        findings.correlations,
        pd.RangeIndex(1, lags + 1, name="lag"),
        ["acf", "pacf", "bound"],
    )
    tests = pd.DataFrame(
        [[*vars(test).values(), NULLS[name]] for name, test in findings.tests.items()],
        list(findings.tests),
        ["statistic", "df", "p_value", "null"],
    )
    groups, labels = None, timeline.group_labels
    if rows.sampling.groups is not None and labels is not None:
        groups = pd.Series(labels.to_flat_index()[rows.sampling.groups], index)
    influential = _influential(findings.influence, index)
    advice = list(advise(findings, rows, influential))
    is_centred = all(found.argument != "fit_intercept" for found in findings.omissions)
    if timeline.calendar is None and is_centred and order_matters(findings.process):
        advice.append(UNDATED)
    residuals = pd.Series(np.array(findings.series), index)
    if rows.sampling.periods is None and groups is None:
        residuals = residuals.iloc[np.argsort(timeline.order)]  # As they were given.
    return Diagnosis(
        residuals,
        not rows.process.is_white,
        rows.has_classes,
        groups,
        correlations,
        findings.shared.get("groups", np.nan),
        findings.shared.get("dates", np.nan),
        tests,
        findings.process,
        findings.process.weights(lags + 1),
        findings.effective_size,
        influential,
        tuple(advice),
    )


def _influential(influence: Influence | None, index: pd.Index) -> pd.DataFrame:
    columns = ["residual", "leverage", "cooks_distance"]
    if influence is None:
        return pd.DataFrame(np.zeros((0, 3)), index[:0], columns).assign(reason="")
    reasons = {"outlier": influence.outlying, "moves the fit": influence.moving}
    reasons |= {f"extreme {name}": far for name, far in influence.extreme.items()}
    listed = np.flatnonzero(np.any(list(reasons.values()), axis=0))
    is_extreme = np.zeros(len(listed), bool)
    for far in influence.extreme.values():
        is_extreme |= far[listed]
    listed = listed[np.lexsort((-influence.cooks_distance[listed], ~is_extreme))]
    values = influence.studentised, influence.leverage, influence.cooks_distance
    table = pd.DataFrame(np.transpose(values)[listed], index[listed], columns)
    why = [", ".join(r for r, marks in reasons.items() if marks[i]) for i in listed]
    return table.assign(reason=np.array(why, str))
