"""The varying-coefficient regression."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from skfda.preprocessing.dim_reduction import FPCA
from sklearn.utils.validation import check_is_fitted

from .._core.diagnosis.rows import Addable, FittedRows
from .._core.errors.working import unordered
from .._core.families import GAUSSIAN, Family
from .._core.inference.uncertainty import CovarianceType
from .._core.method import Method
from .._core.runtime import single_thread
from .._core.solvers.scad_path import Descent
from .._core.typing import Floats, Ints
from .._core.varying.coefficients import VaryingFit
from .._core.varying.kernel import KERNELS
from .._core.varying.paper import PaperMethods, Settings, local_linear
from .._core.varying.structure import (
    EffectStructure,
    find_structure,
    leading_components,
)
from .._core.varying.variables import CONSTANT, VARYING, ZERO
from .._core.varying.variation import error_covariance
from .._inputs.encoding import Encoding
from .._inputs.frame import Rows
from .._inputs.measurement_error import read_measurement_error
from .._inputs.parameters import check_number, check_option
from .._inputs.response import read_series, read_target
from .._inputs.varying import find_index, with_index_column
from .._results.inference import Inference
from .._results.summary import Summary
from .._results.varying import VaryingResult
from .._terms.base import Sample
from .._terms.functional import learn_curves
from .._terms.linear import Covariates
from .._terms.model import Terms
from .._terms.varying import VaryingTerm
from .additive import AdditiveModel, all_columns, predictor_of, residuals_of
from .base import BaseRegressor
from .undated import fit_sample


class VaryingCoefficientRegression(AdditiveModel, BaseRegressor):
    r"""Regression whose coefficients are zero, constant or vary with an index.

    .. math:: y = \phi_0(u) + x^\top \phi(u) + \varepsilon, \qquad z = x + v

    Only :math:`z` is observed, and the bias that :math:`v` causes is removed. A search
    on the extended BIC finds each covariate's structure, and a category is classed as a
    whole. The intercept and each coefficient that varies are then penalised splines,
    each as smooth as its data ask. Curve columns enter as functional terms that do not
    vary with the index.

    The default `inference` takes constant effects from a model that keeps every
    covariate, so its intervals hold whatever was selected. In its table a coefficient
    that varies is NaN: see ``band(name)``.

    ``bandwidth``, ``kernel`` and ``refit=False`` ask for the kernel estimates of the
    paper below. Their bands are those of the splines, widened by the distance between
    the two. `forecast`, `diagnose` and the table always use the splines.

    Parameters
    ----------
    index : str or int, default=0
        The column :math:`u`: its name, or its position among the scalar columns.
    measurement_error : dict, DataFrame or ndarray, optional
        Variances ``{name: variance}`` or the covariance matrix of :math:`v`. An array
        covers the covariates, without the index.
    bandwidth : float, "cv" or "auto", default="auto"
        Fit local lines instead of splines. A number is half the window's width in the
        index's units; for the Gaussian kernel, its standard deviation. ``"cv"``
        minimises the leave-one-out corrected loss. Windows are widened where the data
        could not support a fit.
    kernel : {"epanechnikov", "gaussian", "triangular", "uniform"}, \
            default="epanechnikov"
        Any but the default asks for local lines too.
    penalty : {"auto", "scad", None}, default="auto"
        How the structure is found. ``"auto"`` searches, unless a penalty is given or
        ``refit=False``. ``"scad"`` is the double SCAD penalty of the paper below. With
        None, every coefficient varies.
    unpenalized : str, int or list of them, optional
        Covariates that are never classed as zero. They may be constant or vary.
    alpha_zero, alpha_constant : float or "bic", default="bic"
        The SCAD penalties that make a coefficient zero, and constant, for standardised
        covariates and response.
    refit : bool, default=True
        With False, report the penalised local constant estimate itself.
    fit_intercept, time, groups, n_components, fpca
        As in `PartiallyLinearFunctionalRegression`; ``"cv"`` uses ten folds.
    scad_shape : float, default=3.7
    max_iter, tol : default=10000 and 1e-7
        ADMM's most iterations, and its largest residual for standardised coefficients.

    Attributes
    ----------
    structure_ : Series
        ``"zero"``, ``"constant"`` or ``"varying"``, by covariate.
    support_ : ndarray of bool, shape (n_covariates,)
        Which covariates have an effect.
    coef_functions_ : FDataGrid
        One named curve for each covariate, in the user's units.
    intercept_function_ : FDataGrid
        The prediction where covariates and curves are all zero.
    alpha_zero_, alpha_constant_ : float
        The SCAD penalties given, or the best pair tried; 0 without SCAD.
    functional_terms_ : dict of FunctionalTerm
    covariate_names_ : ndarray of str, shape (n_covariates,)
    residuals_ : ndarray of shape (n_samples,)
        In the order of the training rows.
    n_iter_ : int
        Iterations of ADMM; 1 without SCAD.

    References
    ----------
    "Structure identification for varying coefficient models with measurement errors
    based on kernel smoothing".

    Examples
    --------
    >>> from skfda_plm.datasets import make_varying_coefficient
    >>> data = make_varying_coefficient(1000, error_std=0.5, random_state=0)
    >>> model = VaryingCoefficientRegression(
    ...     "u", measurement_error=data.measurement_error
    ... )
    >>> model.fit(data.frame, data.target).structure_.tolist()[:5]
    ['varying', 'varying', 'constant', 'constant', 'zero']
    """

    _needs_curves = False

    _result: VaryingResult

    def __init__(
        self,
        index: int | str = 0,
        *,
        measurement_error: Any = None,
        bandwidth: float | str = "auto",
        kernel: str = "epanechnikov",
        penalty: str | None = "auto",
        unpenalized: Any = None,
        alpha_zero: float | str = "bic",
        alpha_constant: float | str = "bic",
        refit: bool = True,
        fit_intercept: bool = True,
        time: Any = "auto",
        groups: Any = None,
        n_components: Any = "auto",
        fpca: FPCA | None = None,
        scad_shape: float = 3.7,
        max_iter: int = 10_000,
        tol: float = 1e-7,
    ) -> None:
        self.index = index
        self.measurement_error = measurement_error
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.penalty = penalty
        self.unpenalized = unpenalized
        self.alpha_zero = alpha_zero
        self.alpha_constant = alpha_constant
        self.refit = refit
        self.fit_intercept = fit_intercept
        self.time = time
        self.groups = groups
        self.n_components = n_components
        self.fpca = fpca
        self.scad_shape = scad_shape
        self.max_iter = max_iter
        self.tol = tol

    @property
    def bandwidth_(self) -> float:
        """The kernel's bandwidth; after a fit by splines, what "cv" would choose."""
        check_is_fitted(self)
        return self._result.local.bandwidth

    @property
    def local_bandwidths_(self) -> Floats:
        """The same at each grid point of ``coef_functions_``, after widening."""
        check_is_fitted(self)
        return self._result.local.widths.copy()

    def coef_at(self, u: Any) -> pd.DataFrame:
        """Return the coefficients at values of the index.

        Parameters
        ----------
        u : float or array-like of shape (n_points,)
            In the index's units. Outside the training range, each coefficient keeps
            its value at the nearer end.

        Returns
        -------
        DataFrame
            One row for each value and one column for each covariate.
        """
        check_is_fitted(self)
        return self._result.coef_at(read_series(np.atleast_1d(u), "u"))

    def _fit_sample(
        self,
        sample: Sample,
        encoding: Encoding,
        target: Floats,
        weights: Floats | None,
        learnt: dict[str, Any],
    ) -> dict[str, Any]:
        rows, timeline = with_index_column(sample.rows, self.index), sample.timeline
        first, n = bool(self.fit_intercept), len(timeline.order)
        if rows is not sample.rows:
            encoding = Encoding.learn(rows.columns, first)
            sample = Sample(rows, encoding.apply(rows.columns), timeline)
        name = find_index(rows.columns, self.index, timeline.order)
        index = sample.scalars[timeline.order, encoding.names.index(name)]
        linear = Covariates.without(encoding, [name])
        least, settings = self._least_effects(linear), self._settings()
        errors = read_measurement_error(
            self.measurement_error, linear.names, linear.columns(sample.scalars)
        )
        pairs = learn_curves(
            sample,
            self.n_components,
            template=self.fpca,
            scalar_names=encoding.names,
            sample_weight=weights,
            n_scalars=first + int(np.count_nonzero(least)),
            n_reserved=min(len(least) + 1, n // 3),
        )
        curves, columns = [term for term, _ in pairs], [part for _, part in pairs]
        base = Terms(first, linear, curves).design(
            sample, columns, target, sample_weight=weights, error_covariance=errors
        )
        if timeline.calendar is None:  # As in `fit_sample`.
            base = replace(base, sampling=unordered(base.sampling))

        def fit_splines(found: EffectStructure) -> tuple[Terms, VaryingFit]:
            own = [VaryingTerm(found, j, linear, name) for j in found.varying]
            variations = [term.variation for term in own]
            terms = Terms(first, linear, [*curves, *own])
            parts = columns + [all_columns(term, sample) for term in own]
            design = terms.design(sample, parts, target, sample_weight=weights)
            del parts
            design.table[:, design.covariates[found.aliases]] = 0
            noise = error_covariance(errors, design.sizes, found.grid, variations)
            design = replace(design, error_covariance=noise)
            searches = [term.search for term in terms.functions]
            method = Method(searches, preselection=(found.support, found.support))
            fit = fit_sample(design, method, terms, sample, target, weights, min(n, 10))
            fit = terms.with_calibration(sample, fit)
            return terms, VaryingFit(fit, found, variations)

        with single_thread():
            held = leading_components(base, [term.search for term in curves])
            structure, search = find_structure(base, held, index, least)
            terms, splines = fit_splines(structure)
            if any(term.search.is_tuned for term in curves):
                held = splines.curve_columns()
                structure, search = find_structure(base, held, index, least)
                terms, splines = fit_splines(structure)
            estimate = scad = None
            is_given = settings.alphas != (None, None)
            if self.penalty == "scad" or is_given or not self.refit:
                paper = PaperMethods(splines, settings)
                estimate, structure, scad = paper.penalised(search)
                terms, splines = fit_splines(structure)
            if self.refit:
                is_local = self.bandwidth != "auto" or self.kernel != "epanechnikov"
                estimate = local_linear(splines, settings) if is_local else None

        result = VaryingResult(splines, terms, name, settings, estimate, scad)
        result.warn_of_shortfalls()
        fit = splines.fit
        return {
            **result.fitted_attributes(),
            "residuals_": residuals_of(fit, terms, sample, target)
            - result.shift(sample),
            "_result": result,
            "_fit": fit,
            "_intervals": predictor_of(fit, terms, sample, weights),
            "_terms": terms,
        }

    def _least_effects(self, linear: Covariates) -> Ints:
        """Return the least effect that each covariate may get."""
        if not (self.fit_intercept or linear.names):
            raise ValueError(
                "Of scalars X holds the index alone; add a covariate or an intercept."
            )
        least = np.full(len(linear.names), ZERO)
        kept = linear.whole(linear.find(self.unpenalized, "unpenalized"))
        least[kept] = CONSTANT
        if not self.fit_intercept and len(linear.categories) > 1:
            # It stands in for the intercept, against which the others are coded.
            least[next(iter(linear.categories.values()))] = VARYING
        return np.full_like(least, VARYING) if self.penalty is None else least

    def _check_parameters(self) -> None:
        check_number("bandwidth", self.bandwidth, above=0, options=["auto", "cv"])
        check_option("kernel", self.kernel, KERNELS)
        check_option("penalty", self.penalty, ("auto", "scad", None))
        for name in ("alpha_zero", "alpha_constant"):
            check_number(name, getattr(self, name), at_least=0, options=["bic"])
        for name in ("refit", "fit_intercept"):
            check_option(name, getattr(self, name), (True, False))
        check_number("scad_shape", self.scad_shape, above=2)
        check_number("tol", self.tol, above=0)
        check_number("max_iter", self.max_iter, at_least=1, integer=True)

    def _settings(self) -> Settings:
        bandwidth, to_zero, to_constant = (
            None if isinstance(value, str) else float(value)
            for value in (self.bandwidth, self.alpha_zero, self.alpha_constant)
        )
        descent = Descent(float(self.scad_shape), float(self.tol), int(self.max_iter))
        return Settings(self.kernel, bandwidth, (to_zero, to_constant), descent)

    def _family(self) -> Family:
        return GAUSSIAN

    def _read_response(
        self, y: Any, rows: Rows, weights: Floats | None
    ) -> tuple[Floats, dict[str, Any]]:
        return read_target(y, rows), {}

    def _read(self, X: Any, covariates: Any) -> Rows:
        return with_index_column(super()._read(X, covariates), self._result.index_name)

    def _read_outcomes(self, y: Any, rows: Rows) -> Floats:
        return read_target(y, rows, missing=True)

    def _predict(self, rows: Rows) -> Floats:
        sample = self._sample(rows)
        return self._terms.predictor(sample, self._fit) + self._result.shift(sample)

    def _predict_interval(
        self, X: Any, covariates: Any = None, *rest: Any, **named: Any
    ) -> pd.DataFrame:
        table = super()._predict_interval(X, covariates, *rest, **named)
        return table.assign(mean=self.predict(X, covariates))

    def _inference(
        self, cov_type: CovarianceType, confidence_level: float
    ) -> Inference:
        return self._result.inference(cov_type, confidence_level)

    def _fitted_rows(self) -> FittedRows:
        rows = super()._fitted_rows()
        # Shrinkage leaves more of exact data than rounding does.
        is_exact = rows.residuals.std() < 1e-5 * self._fit.design.target.std()
        left = rows.residuals * (not is_exact)
        # The remedies that these would advise are the other estimator's parameters.
        return replace(rows, residuals=left, gls_columns=None, addable=Addable())

    def _summary(self, inference: Inference) -> Summary:
        residuals = self.residuals_[self._timeline.order]
        return self._result.summary(inference, residuals, self._timeline.describe())
