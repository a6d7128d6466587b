"""A model's terms, and the one order of their columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from .._core.design import Design, centre
from .._core.fit import Fit, FunctionFit
from .._core.typing import Floats
from .._curves.blocks import Product
from .._inputs.covariates import check_unique
from .base import Sample, Term
from .linear import Covariates


@dataclass(frozen=True, eq=False)
class Terms:
    """The intercept, the covariates, then each function."""

    has_intercept: bool
    covariates: Covariates
    functions: Sequence[Term]

    def __post_init__(self) -> None:
        check_unique([term.name for term in self.functions])

    def settings(self, parameter: str) -> list[Any]:
        """Return the entries of an estimator's parameter that these terms stand for."""
        return [t.setting[1] for t in self.functions if t.setting[0] == parameter]

    def fitted(self, fits: Sequence[FunctionFit], *, curves: bool) -> dict[str, Any]:
        """Return `Term.fitted` by name, of the curves' terms or of the others."""
        pairs = zip(self.functions, fits, strict=True)
        shown = [(t, fit) for t, fit in pairs if t.is_curve == curves and t.has_graph]
        return {t.name: t.fitted(fit) for t, fit in shown}

    def design(
        self,
        sample: Sample,
        columns: Sequence[Product],
        target: Floats,
        *,
        centre_target: bool = True,
        sample_weight: Floats | None = None,
        error_covariance: Floats | None = None,
    ) -> Design:
        """Return the design of the sorted rows, with the functions' ``columns``."""
        order, names = sample.timeline.order, self.covariates.names
        sizes = [int(self.has_intercept), len(names), *(c.width for c in columns)]
        names = ["intercept"] * sizes[0] + names
        names += [label for term in self.functions for label in term.labels()]
        table = np.empty((len(order), len(names) + 1))
        centres = np.zeros(len(names) + 1)
        is_sorted = len(order) == len(target) and (np.diff(order) > 0).all()
        places = None if is_sorted else sample.timeline.places
        table[:, 0], table[:, -1], end = 1, target[order], sizes[0]
        for part in Product(self.covariates.columns(sample.scalars)), *columns:
            start, end = end, end + part.width
            part.write(table[:, start:end], places)
        if self.has_intercept:
            moved = slice(1, None if centre_target else -1)
            centres[moved] = centre(table[:, moved])
        if sample_weight is not None:
            sample_weight = sample_weight[order] / sample_weight[order].mean()
        design = Design(
            table,
            centres,
            names,
            sizes,
            sample.timeline.sampling,
            np.zeros(len(names)),
            np.zeros(len(names)),
            sample_weight,
            error_covariance,
            self.covariates.category,
        )
        self._refuse_twins(design)
        return design

    def _refuse_twins(self, design: Design) -> None:
        """Refuse a curve that repeats another, as shrinkage would split the effect."""
        if len(self.functions) < 2 or design.n_rows <= 3:
            return
        leading = {
            term.name: design.table[:, span] @ term.search.components[:, 0]
            for term, span in zip(self.functions, design.spans, strict=True)
            if term.search.components is not None
        }
        for first, second in combinations(leading, 2):
            if abs(np.corrcoef(leading[first], leading[second])[0, 1]) > 1 - 1e-12:
                raise ValueError(
                    f"The curves are collinear: {second!r} repeats {first!r}. Drop one."
                )

    def with_calibration(self, sample: Sample, fit: Fit) -> Fit:
        """Return the fit, knowing the errors of the columns that were estimated."""
        parts = [
            term.calibration_errors(sample, function.coef)[sample.timeline.order]
            for term, function in zip(self.functions, fit.functions, strict=True)
        ]
        if not any(part.size for part in parts):
            return fit
        scales = fit.family.row_scales(fit.design, fit.design.regressors @ fit.coef)
        return replace(fit, calibration_errors=np.hstack(parts) * scales[:, None])

    def predictor(self, sample: Sample, fit: Fit) -> Floats:
        """Return each row's linear predictor."""
        covariates = self.covariates.columns(sample.scalars)
        total = fit.intercept + covariates @ fit.coef[fit.design.covariates]
        for term, function in zip(self.functions, fit.functions, strict=True):
            total += term.columns(sample, function.coef[:, None])[:, 0]
        return total

    def regressors(self, sample: Sample, fit: Fit) -> tuple[Floats, Floats, Floats]:
        """Return the rows' columns as ``fit.solution`` has them, and what they leave.

        That is the variance of the linear predictor's error beyond the coefficients':
        first the part that is new in each row, then the part that builds up over time.
        """
        parts = [
            np.ones((len(sample.rows), int(self.has_intercept))),
            self.covariates.columns(sample.scalars)[:, fit.support],
        ]
        variances = np.zeros((2, len(sample.rows)))
        for term, function in zip(self.functions, fit.functions, strict=True):
            choice, variance = function.choice, variances[int(term.drifts)]
            variance += term.unknown_variance(sample, function.coef)
            if choice.remainder is None:
                parts.append(term.columns(sample, choice.combination))
                continue
            columns = term.columns(sample, np.eye(len(function.coef)))
            parts.append(columns @ choice.combination)
            columns = columns - function.centres
            unsettled = np.einsum("ij,ij->i", columns @ choice.remainder, columns)
            variance += term.remainder_share * (1 - choice.sharp) * unsettled.clip(0)
        columns = np.hstack(parts) - fit.solution.design.centres[:-1]
        return columns, variances[0], variances[1]

    def unknown_in_training(self, sample: Sample, fit: Fit) -> Floats | float:
        """Return the variance that incomplete curves leave in the training rows."""
        return sum(
            term.unknown_variance(sample, function.coef)[sample.timeline.order]
            for term, function in zip(self.functions, fit.functions, strict=True)
            if term.is_incomplete
        )
