"""The partially linear functional regression."""

from typing import Any

from skfda.preprocessing.dim_reduction import FPCA

from .._core.families import FAMILIES, Family
from .._core.method import ErrorOrder
from .._core.typing import Floats
from .._inputs.frame import Rows
from .._inputs.parameters import check_option
from .._inputs.response import check_range, check_support, read_target
from .additive import AdditiveModel
from .base import BaseRegressor


class PartiallyLinearFunctionalRegression(AdditiveModel, BaseRegressor):
    r"""Regression of a number on curves and scalar covariates.

    .. math:: y = \beta_0 + z^\top \beta + \int \gamma(t) X(t) \, dt + V

    Smooth effects of covariates, a trend and cycles can be added to the right side.
    For counts and positive responses it is the logarithm of the mean. The errors
    :math:`V` may depend on each other, over time and within groups.

    Parameters
    ----------
    n_components : {"auto", "bic", "cv"}, int, float or dict, default="auto"
        ``"auto"`` keeps the curves' principal components, and shrinks γ towards
        smoothness by an amount and at a scale that the data choose. The others cut γ
        off after a count of components, a share of the curves' variance, or the best
        count up to 50. A dict gives one of these for each curve, and ``"auto"`` for
        those it leaves out.
    family : {"gaussian", "student", "poisson", "gamma", "binomial"}, default="gaussian"
        ``"student"`` has heavy-tailed errors, and so resists outliers. ``"poisson"`` is
        for counts and rates and ``"gamma"`` for positive responses, with a log link.
        ``"binomial"`` is for shares, with a logit link and the trials as
        ``sample_weight``. All estimate their dispersion.
    smooth : list of str, optional
        Numeric covariates whose effect is a smooth function, and curves whose readings
        act through one, ∫ F(X(t), t) dt.
    kernel : str or list of str, optional
        Curves that add an unknown smooth function of the whole curve to their linear
        effect. Its distance, scale and strength come from the data. Bare curves are
        called ``"curve"``.
    trend : bool or float, default=False
        Whether to add a smooth function of time. A number asks for an unpenalised
        natural spline with so many degrees of freedom in all.
    seasonal : {"day", "week", "year"}, float or list of them, optional
        Cycles to add. A number counts periods, and 12 gets the name ``"cycle_12"``.
    time : str or None, default="auto"
        ``"auto"`` takes dates from the index, and without any, row order. A name is
        the column or index level that holds dates or whole-numbered periods. With None
        the rows have no order.
    groups : str, optional
        The column or index level that says which rows share a subject or a site.
    fpca : FPCA, optional
        A template whose ``regularization``, ``components_basis`` and, for an
        `AlignedFPCA`, ``reference`` are used.
    fit_intercept : bool, default=True
        Without an intercept nothing is centred.
    penalty : {None, "scad"}, default=None
        With ``"scad"``, covariates that do not matter get a coefficient of zero. A
        category is kept or dropped as a whole.
    alpha : float or {"bic", "cv"}, default="bic"
        The penalty's strength in the units of y, or how to choose it.
    scad_shape : float, default=3.7
        Standardised coefficients above ``scad_shape * alpha`` are not shrunk.
    unpenalized : list of str or int, optional
        Covariates that always stay in: names, categories or positions in
        ``covariate_names_``.
    max_iter : int, default=10000
        Most sweeps of coordinate descent at each alpha.
    tol : float, default=1e-8
        Largest violation of optimality, relative to the response's spread.
    cv : int or splitter, default=10
        The folds for ``"cv"``. An int means folds that keep dependent rows
        together: stretches of time, or whole groups.
    error_order : (int, int) or "auto", optional
        Fit by GLS with ARMA(p, q) errors. It is more precise than the default, least
        squares, but needs covariates that are unrelated to the errors at all lags.
    measurement_error : dict, DataFrame or ndarray, optional
        Variances ``{name: variance}`` or the covariance matrix of the covariates'
        measurement errors, whose bias is then removed. Not with ``error_order``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_covariates,)
        β, in the covariates' units.
    intercept_ : float
        The linear predictor where covariates, curves and smooth terms are all zero.
    support_ : ndarray of bool, shape (n_covariates,)
        Which covariates are in the model.
    covariate_names_ : ndarray of str, shape (n_covariates,)
        Their names, with a dummy ``column_level`` for all but a category's first level.
    functional_terms_ : dict of FunctionalTerm
        Each curve's ``coef``, ``edf``, ``fpca`` and ``n_components``.
    smooth_terms_ : dict of FDataGrid
        The smooth effects, the trend and the cycles, each of mean zero in training.
    residuals_ : ndarray of shape (n_samples,)
        In the order of the training rows.
    error_model_ : ErrorModel
        How the errors depend on each other, and what their spread follows.
    group_effects_ : Series
        With ``groups``, each group's predicted level, which `forecast` adds.
    alpha_ : float
        The penalty used; 0 without one.
    alphas_, criterion_path_ : ndarray of shape (n_alphas,)
        The decreasing penalties tried, and their extended BIC or cross-validated mean
        squared error. Empty without a penalty.
    coef_path_ : ndarray of shape (n_covariates, n_alphas)
        β at each of them.
    n_iter_ : int
        Most sweeps taken at any alpha; 1 without a penalty.

    References
    ----------
    "Partially Functional Linear Models with Linear Process Errors".

    Fan, J. and Li, R. (2001). Variable selection via nonconcave penalized likelihood
    and its oracle properties. JASA 96, 1348-1360.

    Wood, S. N. (2017). Generalized Additive Models, 2nd edition. CRC Press.

    Examples
    --------
    >>> from skfda_plm.datasets import make_partially_linear
    >>> data = make_partially_linear(200, coef=[1, 2, 0, 0], random_state=0)
    >>> model = PartiallyLinearFunctionalRegression(penalty="scad")
    >>> model.fit(data.frame, data.target).support_
    array([ True,  True, False, False])
    """

    def __init__(
        self,
        n_components: Any = "auto",
        *,
        family: str = "gaussian",
        smooth: Any = None,
        kernel: Any = None,
        trend: bool | float = False,
        seasonal: Any = None,
        time: str | None = "auto",
        groups: Any = None,
        fpca: FPCA | None = None,
        fit_intercept: bool = True,
        penalty: str | None = None,
        alpha: float | str = "bic",
        scad_shape: float = 3.7,
        unpenalized: Any = None,
        max_iter: int = 10_000,
        tol: float = 1e-8,
        cv: Any = 10,
        error_order: ErrorOrder = None,
        measurement_error: Any = None,
    ) -> None:
        self.n_components = n_components
        self.family = family
        self.smooth = smooth
        self.kernel = kernel
        self.trend = trend
        self.seasonal = seasonal
        self.time = time
        self.groups = groups
        self.fpca = fpca
        self.fit_intercept = fit_intercept
        self.penalty = penalty
        self.alpha = alpha
        self.scad_shape = scad_shape
        self.unpenalized = unpenalized
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.error_order = error_order
        self.measurement_error = measurement_error

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        positive = [name for name, family in FAMILIES.items() if family.bounds[0] == 0]
        tags.target_tags.positive_only = self.family in positive
        return tags

    def _family(self) -> Family:
        check_option("family", self.family, tuple(FAMILIES))
        return FAMILIES[self.family]

    def _read_response(
        self, y: Any, rows: Rows, weights: Floats | None
    ) -> tuple[Floats, dict[str, Any]]:
        target = read_target(y, rows)
        check_support(target, self._family(), rows.index, weights)
        return target, {}

    def _read_outcomes(self, y: Any, rows: Rows) -> Floats:
        target = read_target(y, rows, missing=True)
        check_range(target, self._fit.family, rows.index)
        return target

    def _predict(self, rows: Rows) -> Floats:
        return self._fit.family.mean(self._predictor(rows))
