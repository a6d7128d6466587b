"""What the partially linear regression and classifier share: nearly everything."""

import warnings
from abc import abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from skfda.preprocessing.dim_reduction import FPCA
from skfda.representation import FData
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._core.families import GAUSSIAN, Family
from .._core.families.base import LogLink, weights_of
from .._core.fit import Fit
from .._core.method import MAX_ROUNDS, ErrorOrder, Method
from .._core.prediction.predictor import Predictor
from .._core.runtime import single_thread
from .._core.solvers.scad_path import Descent
from .._core.subsets import held_out_labels
from .._core.tuning.scad_selection import Scad
from .._core.typing import Floats
from .._curves.blocks import Product
from .._curves.fpca import AlignedFPCA
from .._inputs.encoding import Encoding
from .._inputs.frame import Rows, read_rows
from .._inputs.measurement_error import read_measurement_error
from .._inputs.parameters import check_number, check_option, read_error_order
from .._inputs.response import read_weights
from .._inputs.state import set_fitted
from .._inputs.timeline import Timeline, read_timeline
from .._results.novelty import novelty_table
from .._terms.base import Sample, Term
from .._terms.cycle import CycleTerm, read_seasonal
from .._terms.functional import FunctionalTerm, learn_curves, only_term
from .._terms.kernel import learn_kernels
from .._terms.linear import Covariates
from .._terms.model import Terms
from .._terms.smooth import SmoothTerm, read_smooth
from .._terms.trend import trend_terms
from .matched_sets import refuse_small_sets
from .prediction import PredictiveModel, drivers
from .undated import fit_sample


class AdditiveModel(PredictiveModel):
    """A linear predictor that adds up covariates, curves and smooth functions."""

    n_components: Any
    fpca: FPCA | None
    fit_intercept: bool
    smooth: Any
    kernel: Any
    trend: bool | float
    seasonal: Any
    time: Any
    groups: Any
    penalty: str | None
    alpha: float | str
    scad_shape: float
    unpenalized: Any
    max_iter: int
    tol: float
    cv: Any
    error_order: Any
    measurement_error: Any
    _needs_curves = True

    functional_terms_: dict[str, FunctionalTerm]

    def fit(
        self,
        X: FData | pd.DataFrame,
        y: Any,
        covariates: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : FData or DataFrame
            Curves, or a frame with curve columns and scalar covariates.
        y : array-like of shape (n_samples,)
            The response.
        covariates : array-like of shape (n_samples, n_covariates), optional
            Scalar covariates, when ``X`` holds curves only.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts, such as the exposure behind a rate. Only the
            ratios matter.

        Returns
        -------
        self
        """
        self._check_parameters()
        keys = {"time": self.time, "groups": self.groups}
        rows = read_rows(X, covariates, needs_curves=self._needs_curves, **keys)
        weights = read_weights(sample_weight, rows)
        target, learnt = self._read_response(y, rows, weights)
        weights = self._weigh(target, learnt, weights)
        timeline = read_timeline(rows, y, target=target, weights=weights)
        encoding = Encoding.learn(rows.columns, bool(self.fit_intercept))
        sample = Sample(rows, encoding.apply(rows.columns), timeline)
        fitted = self._fit_sample(sample, encoding, target, weights, learnt)
        set_fitted(self, **fitted, **rows.features(), _keys=keys, _timeline=timeline)
        return self

    def _fit_sample(
        self,
        sample: Sample,
        encoding: Encoding,
        target: Floats,
        weights: Floats | None,
        learnt: dict[str, Any],
    ) -> dict[str, Any]:
        """Return the fitted attributes, with those ``learnt`` of the response."""
        rows, timeline, family = sample.rows, sample.timeline, self._family()
        smooth = read_smooth(self.smooth, encoding, rows.curves)
        linear = Covariates.without(encoding, smooth)
        refuse_small_sets(family, linear, sample, target, weights)
        scad = self._scad(linear, sample)
        errors = self._measurement_error(linear, sample)
        error_order = self._error_order(timeline)
        functions, columns = self._learn_functions(sample, linear, scad, weights)

        def fit_terms(own: list[Term], columns: list[Product]) -> tuple[Terms, Fit]:
            terms = Terms(bool(self.fit_intercept), linear, own)
            design = terms.design(
                sample,
                columns,
                target,
                centre_target=family.is_linear,
                sample_weight=weights,
                error_covariance=errors,
            )
            columns.clear()  # Those of smooth terms are as large as the design.
            method = Method([term.search for term in own], family, scad, error_order)
            with single_thread():
                fit = fit_sample(
                    design, method, terms, sample, target, weights, self.cv
                )
                return terms, terms.with_calibration(sample, fit)

        terms, fit = fit_terms(functions, columns)
        pulls = np.zeros(len(rows))
        pulls[timeline.order] = (fit.residuals - fit.trimmed) * weights_of(fit.design)
        if (grown := [term.grown(sample, pulls) for term in functions]) != functions:
            terms, fit = fit_terms(grown, [all_columns(t, sample) for t in grown])
        with single_thread():
            kernels = learn_kernels(self.kernel, terms.functions, fit, sample)
        if kernels:
            own = [*terms.functions, *kernels]
            terms, fit = fit_terms(own, [all_columns(t, sample) for t in own])
        self._warn_unless_converged(fit)
        return {
            **learnt,
            **_fitted_attributes(fit, terms),
            "residuals_": residuals_of(fit, terms, sample, target),
            "_fit": fit,
            "_intervals": predictor_of(fit, terms, sample, weights),
            "_terms": terms,
        }

    def novelty(self, X: FData | pd.DataFrame, covariates: Any = None) -> pd.DataFrame:
        """Return how unlike the training curves each row's curves are.

        Do not trust the prediction of a row whose ``p_value`` is small. The arguments
        are those of `fit`; the covariates are not judged.

        Returns
        -------
        DataFrame
            ``within`` is the distance from the mean along the leading principal
            components, and ``outside`` the distance from their span. Both are 1 for a
            typical new curve. ``p_value`` is the chance that an ordinary curve, of a
            new group if there are groups, lies as far out. Among several curves,
            ``curve`` names the most unusual, and ``p_value`` allows for their number.

        References
        ----------
        Jackson, J. E. and Mudholkar, G. S. (1979). Control procedures for residuals
        associated with principal component analysis. Technometrics 21, 341-349.
        """
        check_is_fitted(self)
        sample = self._sample(self._read(X, covariates))
        labels = held_out_labels(self._intervals.fit)
        with single_thread():
            return novelty_table(self._terms.functions, sample, labels)

    @property
    def functional_coef_(self) -> FData:
        """The coefficient function γ of the only curve."""
        check_is_fitted(self)
        return only_term(self.functional_terms_, "functional_coef_").coef

    @property
    def fpca_(self) -> AlignedFPCA:
        """The fitted principal components of the only curve."""
        check_is_fitted(self)
        return only_term(self.functional_terms_, "fpca_").fpca

    @property
    def n_components_(self) -> int:
        """The number of components kept of the only curve."""
        check_is_fitted(self)
        return only_term(self.functional_terms_, "n_components_").n_components

    @abstractmethod
    def _family(self) -> Family:
        """Return the response's family, checked."""

    @abstractmethod
    def _read_response(
        self, y: Any, rows: Rows, weights: Floats | None
    ) -> tuple[Floats, dict[str, Any]]:
        """Return the response as numbers, and fitted attributes that describe it."""

    def _weigh(
        self, target: Floats, learnt: dict[str, Any], weights: Floats | None
    ) -> Floats | None:
        """Return the weights to fit with, given those of the caller."""
        return weights

    def _check_parameters(self) -> None:
        check_option("fit_intercept", self.fit_intercept, (True, False))
        check_option("penalty", self.penalty, (None, "scad"))
        check_number("alpha", self.alpha, at_least=0, options=("bic", "cv"))
        check_number("scad_shape", self.scad_shape, above=2)
        check_number("max_iter", self.max_iter, at_least=1, integer=True)
        check_number("tol", self.tol, above=0)
        family = self._family()
        for name in ("error_order", "measurement_error"):
            if getattr(self, name) is not None and family != GAUSSIAN:
                raise ValueError(
                    f"{name} cannot be used with a {family.name} response: GLS and the "
                    "correction for measurement error need least squares. Set "
                    f"{name}=None. The default inference allows for dependent rows."
                )
        if self.measurement_error is not None and self.error_order is not None:
            raise ValueError(
                "measurement_error cannot be combined with error_order: whitening "
                "amplifies the measurement errors. Set error_order=None; the default "
                "inference allows for dependent errors."
            )

    def _error_order(self, timeline: Timeline) -> ErrorOrder:
        order: ErrorOrder = read_error_order(self.error_order)
        # Rows that were found to have no order have no process to choose.
        if (
            order == "auto"
            and self.time is not None
            and timeline.sampling.periods is None
        ):
            timeline.require_structure("GLS")
            return None
        if order:
            timeline.require_series("GLS")
        return order

    def _scad(self, linear: Covariates, sample: Sample) -> Scad | None:
        named: Any = self.unpenalized
        named = () if named is None else [named] if np.isscalar(named) else named
        # A smooth covariate is never dropped, and has no linear column to keep.
        smooth = set(linear.encoding.names) - set(linear.names)
        kept = linear.find([n for n in named if n not in smooth], "unpenalized")
        if self.penalty is None:
            return None
        if not self.fit_intercept and len(linear.categories) > 1:
            # It stands in for the intercept, against which the others are coded.
            kept = np.append(kept, next(iter(linear.categories.values())))
        kept = linear.whole(np.append(kept, linear.fixed_effects(sample)))
        descent = Descent(float(self.scad_shape), float(self.tol), int(self.max_iter))
        return Scad(self.alpha, kept, descent)

    def _measurement_error(self, linear: Covariates, sample: Sample) -> Floats | None:
        covariates = linear.columns(sample.scalars)
        n, d = covariates.shape
        errors = read_measurement_error(
            self.measurement_error, linear.names, covariates
        )
        if errors is not None and d >= n:
            raise ValueError(
                f"measurement_error needs more rows than covariates, not {n} and {d}:"
                " the corrected loss would have no minimum. Drop covariates."
            )
        return errors

    def _learn_functions(
        self,
        sample: Sample,
        linear: Covariates,
        scad: Scad | None,
        weights: Floats | None,
    ) -> tuple[list[Term], list[Product]]:
        """Return the terms that are functions, and their columns."""
        names, d = linear.encoding.names, len(linear.positions)
        smooth: list[Term] = [
            SmoothTerm(names[j], j, sample)
            for j in np.delete(np.arange(len(names)), linear.positions).tolist()
        ]
        smooth += trend_terms(self.trend, sample)
        smooth += [CycleTerm(cycle, sample) for cycle in read_seasonal(self.seasonal)]
        learnt = learn_curves(
            sample,
            self.n_components,
            template=self.fpca,
            sample_weight=weights,
            scalar_names=names,
            n_scalars=self.fit_intercept + (d if scad is None else len(scad.kept)),
            n_reserved=min(d + 1, len(sample.timeline.order) // 3),
            smooth=read_smooth(self.smooth, linear.encoding, sample.rows.curves),
            keeps_readings=isinstance(self._family(), LogLink),
        )
        learnt += [(term, all_columns(term, sample)) for term in smooth]
        if not (learnt or d or self.fit_intercept):
            raise ValueError(
                "The model has nothing to fit: no column and no intercept."
            )
        return [term for term, _ in learnt], [columns for _, columns in learnt]

    def _warn_unless_converged(self, fit: Fit) -> None:
        if fit.selection is not None and not fit.selection.converged:
            warnings.warn(
                f"SCAD did not converge in max_iter={self.max_iter} sweeps at some "
                "alpha. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=4,
            )
        if not fit.settled:
            warnings.warn(
                f"The selection still changed after {MAX_ROUNDS} rounds with the other "
                "steps, and the last round is reported. Give a number for alpha or "
                "n_components.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _predictor(self, rows: Rows) -> Floats:
        return self._terms.predictor(self._sample(rows), self._fit)


def all_columns(term: Term, sample: Sample) -> Product:
    """Return all the columns that a term offers."""
    return Product(term.columns(sample, np.eye(len(term.basis))))


def residuals_of(fit: Fit, terms: Terms, sample: Sample, target: Floats) -> Floats:
    """Return the residuals in the caller's order, those of rows of weight 0 too."""
    if fit.design.n_rows == len(target):
        return sample.timeline.unsort(fit.residuals)
    return target - fit.family.mean(terms.predictor(sample, fit))


def predictor_of(
    fit: Fit, terms: Terms, sample: Sample, weights: Floats | None
) -> Predictor:
    """Return what forecasts and prediction intervals start from."""
    return Predictor(
        fit,
        1.0 if weights is None else float(weights[sample.timeline.order].mean()),
        terms.unknown_in_training(sample, fit),
        drivers(terms, sample, sample.timeline.order),
    )


def _fitted_attributes(fit: Fit, terms: Terms) -> dict[str, Any]:
    """Return the fit in the user's terms."""
    names, scad = terms.covariates.names, fit.selection
    support = np.zeros(len(names), bool)
    support[fit.design.whole_variables(fit.support)] = True
    return {
        "coef_": fit.coef[fit.design.covariates],
        "intercept_": fit.intercept,
        "support_": support,
        "covariate_names_": np.array(names, dtype=object),
        "functional_terms_": terms.fitted(fit.functions, curves=True),
        "smooth_terms_": terms.fitted(fit.functions, curves=False),
        "alpha_": scad.alpha if scad else 0.0,
        "alphas_": scad.alphas if scad else np.zeros(0),
        "coef_path_": scad.coef_path if scad else np.zeros((len(names), 0)),
        "criterion_path_": scad.criterion if scad else np.zeros(0),
        "n_iter_": scad.n_iter if scad else 1,
    }
