"""Functional principal components with settled signs."""

import copy
from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from skfda import FDataBasis, FDataGrid, FDataIrregular
from skfda.preprocessing.dim_reduction import FPCA
from skfda.representation import FData
from sklearn.utils.validation import check_is_fitted

from .._core.runtime import single_thread
from .._core.typing import Floats, Matrix
from .._inputs.curves import UNSMOOTHED, coefficients, read_curve, with_coefficients
from .._inputs.messages import first_rows
from .._inputs.new_curves import check_units, values_like
from .._inputs.parameters import check_count_or_share, check_option
from .._inputs.state import set_fitted
from .blocks import column_means, product
from .by_scikit_fda import decompose
from .curve_model import CurveModel
from .eigen import MAX_RANK, N_FACTORS, Centred, Eigenpairs, principal_components
from .incomplete import Expected, Incomplete, grid_for
from .quadrature import quadrature_weights
from .signs import component_signs
from .starts import component_model, spanning_model

# scikit-fda factors dense matrices of the grid's size and copies the curves often.
ORDINARY_POINTS = 128
ORDINARY_CELLS = 100_000
MAX_GRAM_SIZE = 10_000
MAX_REGULARISED_POINTS = 5_000
BY_COMPONENT = (
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "_projection",
    "_mean_scores",
)


class AlignedFPCA(FPCA):
    """scikit-fda's FPCA, deterministic and with the components' signs aligned.

    It also selects by share of variance, integrates on any uneven grid, and accepts
    incomplete curves: a grid with NaN, or an ``FDataIrregular`` with as little as one
    reading a curve. Their scores are conditional expectations under a mixed model.
    scikit-fda fits basis data, roughness penalties and grids of ordinary size; larger
    grids solve the same eigenproblem directly.

    Parameters
    ----------
    n_components : int or float, default=3
        How many components to keep, or between 0 and 1 the share of variance that
        they must explain.
    reference : FData, optional
        Functions that set the signs; see `align_signs`.
    centering : bool, default=True
        Whether scores are those of the centred curves. As in scikit-fda, the
        components are those of the covariance either way.
    regularization : L2Regularization, optional
        A roughness penalty on the components.
    components_basis : Basis, optional
        The basis of the components, for basis data.

    Attributes
    ----------
    components_ : FData
        The principal components.
    n_components_ : int
        Their number.
    mean_ : FData
        The mean curve.
    explained_variance_, singular_values_ : ndarray of shape (n_components,)
        As in scikit-fda.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The share of the curves' variance that each score explains. Under a roughness
        penalty scikit-fda reports a share of the smoothed variance, which is larger.

    References
    ----------
    James, Hastie and Sugar (2000). Principal component models for sparse functional
    data. *Biometrika* 87, 587-602.

    Examples
    --------
    >>> from skfda.datasets import make_gaussian_process
    >>> curves = make_gaussian_process(200, random_state=0)
    >>> AlignedFPCA(0.85).fit_transform(curves).shape
    (200, 2)
    """

    components_: FData
    n_components_: int

    def __init__(
        self,
        n_components: int | float = 3,
        *,
        reference: FData | None = None,
        centering: bool = True,
        regularization: Any = None,
        components_basis: Any = None,
    ) -> None:
        self.n_components = n_components
        self.reference = reference
        self.centering = centering
        self.regularization = regularization
        self.components_basis = components_basis

    def fit(self, X: FData, y: object = None) -> Self:
        """Compute the components of the curves ``X``; ``y`` is ignored."""
        check_count_or_share(self.n_components)
        self._fit(read_curve(X, "X"), "X", exactly=True)
        return self

    def transform(self, X: FData, y: object = None) -> Floats:
        """Return the scores, of shape (n_samples, n_components)."""
        check_is_fitted(self, "components_")
        scores = self._project(read_curve(X, "X"), self._projection, "X")
        return scores - self._mean_scores if self.centering else scores

    def inverse_transform(self, pc_scores: Floats) -> FData:
        """Return the curves that have these scores."""
        check_is_fitted(self, "components_")
        scores = np.atleast_2d(pc_scores)
        if scores.shape[1:] != (self.n_components_,):
            raise ValueError(
                f"pc_scores needs {self.n_components_} columns, not shape"
                f" {scores.shape}."
            )
        if not self.centering:
            scores = scores - self._mean_scores
        values = scores @ coefficients(self.components_)
        return with_coefficients(self.components_, values) + self.mean_

    def _fit(
        self,
        curves: FData,
        name: str,
        index: Any = None,
        *,
        exactly: bool,
        weigh: Callable[[Floats], Floats] = quadrature_weights,
        sample_weight: Floats | None = None,
        covariates: Floats | None = None,
    ) -> Matrix:
        """Fit, and return the curves' expected values on the grid of ``mean_``.

        Unless ``exactly``, a count is only an upper limit. ``name`` and ``index``
        label the curves in errors. ``weigh`` gives a grid's integration weights.
        """
        check_option("centering", self.centering, (True, False))
        like = grid_for(curves, name) if isinstance(curves, FDataIrregular) else curves
        self._check_size(len(curves), coefficients(like).shape[1], name)
        weights = np.ones(len(curves)) if sample_weight is None else sample_weight
        n, shares = int(np.count_nonzero(weights)), weights / weights.sum()
        values: Matrix = coefficients(like)
        mean = column_means(values, shares) if like is curves else np.array([np.nan])
        model, slopes, bounds = None, np.zeros((0, 0)), np.zeros(0)
        n_missing, n_readings = np.zeros(0, np.int64), float(values.shape[1])
        if not np.isfinite(mean).all():
            incomplete = _incomplete(curves, like, name, index)
            scalars = np.zeros((len(curves), 0)) if covariates is None else covariates
            model, bounds = incomplete.fit_model(weights, scalars)
            expected = Expected(incomplete, model, scalars)
            values, slopes = expected.stored(), expected.slopes()
            mean = model.mean if model.is_sparse else column_means(values, shares)
            n_missing, n_readings = incomplete.n_missing, incomplete.counts.mean()

        if model and model.is_sparse:
            # Expected curves vary less than curves do, so take the model's spread.
            rows = model.covariance_root()
            scales = np.full(len(rows), np.sqrt(len(rows) - 1))
            centred = Centred(rows, np.zeros(len(mean)), scales)
        else:
            scales = np.sqrt(shares * (len(curves) - 1) * n / max(n - 1, 1))
            centred = Centred(values, mean, None if sample_weight is None else scales)
        metric, rounding = _metric_and_rounding(like, mean, n, weigh)
        template, pairs, ratios, projection = self._solve(like, centred, metric)
        pairs = pairs.above(rounding)
        count = self._count(ratios[: len(pairs.variances)], name, exactly)
        plain = pairs
        is_penalised = self.regularization is not None
        if model is None and is_penalised and isinstance(like, FDataGrid):
            plain = principal_components(centred, metric, 1)

        components = with_coefficients(template, pairs.components[:count].copy())
        signs = component_signs(components, self.reference)
        coefficients(components)[...] *= signs[:, None]
        projection = projection[:, :count] * signs
        set_fitted(
            self,
            components_=components,
            mean_=with_coefficients(like, mean),
            n_components_=count,
            n_samples_=n,
            explained_variance_=pairs.variances[:count],
            explained_variance_ratio_=ratios[:count],
            singular_values_=np.sqrt(pairs.variances[:count] * (n - 1)),
            _projection=projection,
            _mean_scores=mean @ projection,
            # Complete curves get their model only if a later curve has gaps.
            _model=model or plain.head(MAX_RANK),
            _own_times=like is not curves,
            _gaps=(int(np.count_nonzero(n_missing)), int(n_missing.sum())),
            _n_readings=n_readings,
            _is_sparse=bool(model and model.is_sparse),
            _covariate_slopes=slopes,
            _squared_bias_bounds=bounds,
        )
        return values

    def _solve(
        self, like: FData, centred: Centred, metric: Floats
    ) -> tuple[FData, Eigenpairs, Floats, Floats]:
        """Return the components' form, eigenpairs, shares and score weights."""
        n, p = centred.shape
        ordinary = p <= ORDINARY_POINTS and n * p <= ORDINARY_CELLS
        if ordinary or isinstance(like, FDataBasis) or self.regularization is not None:
            whole = centred[:]
            if centred.scales is not None:  # scikit-fda centres rows without weights.
                whole = np.vstack([whole, -whole]) * np.sqrt((n - 0.5) / (n - 1))
            if (whole == whole[0]).all():
                return like, Eigenpairs.empty(p), np.zeros(0), metric
            curves = with_coefficients(like, whole)
            return decompose(curves, metric, self.regularization, self.components_basis)
        is_count = isinstance(self.n_components, Integral)
        count = int(self.n_components) if is_count else N_FACTORS
        pairs = principal_components(centred, metric, count)
        explained = pairs.variances.sum()
        if not is_count and explained < self.n_components * pairs.total:
            pairs = principal_components(centred, metric, p)
        shares = pairs.variances / (pairs.total or 1)
        return like, pairs, shares, (pairs.components * metric).T

    def _count(self, shares: Floats, name: str, exactly: bool) -> int:
        """Return how many components to keep of those that exist."""
        rank = len(shares)
        if not rank:
            raise ValueError(
                f"{name} does not vary: its curves are identical, so the largest number"
                " of components that works is 0. Leave it out."
            )
        if not isinstance(self.n_components, Integral):
            reached = np.searchsorted(np.cumsum(shares), self.n_components - 1e-12)
            return min(int(reached) + 1, rank)
        if exactly and self.n_components > rank:
            raise ValueError(
                f"n_components={self.n_components} exceeds the rank of {name}; at most "
                f"{rank} works."
            )
        return min(int(self.n_components), rank)

    def _check_size(self, n: int, p: int, name: str) -> None:
        if n < 2:
            raise ValueError(
                f"{name} needs at least 2 curves, not n_samples={n}. Pass one curve a"
                " row."
            )
        if min(n, p) > MAX_GRAM_SIZE or (
            self.regularization is not None and p > MAX_REGULARISED_POINTS
        ):
            raise ValueError(
                f"{name} has {n} curves of {p} points. The limit is {MAX_GRAM_SIZE} for"
                f" the smaller number, and {MAX_REGULARISED_POINTS} points with a"
                " roughness penalty. Use a coarser grid, or curves.to_basis(basis)."
            )

    def _project(
        self,
        curves: FData,
        projection: Floats,
        name: str,
        index: Any = None,
        covariates: Floats | None = None,
    ) -> Floats:
        """Return the curves' expected values times ``projection`` (n_points, m)."""
        if not self._takes_readings(curves, name):
            result = product(values_like(curves, self.mean_, name), projection)
            if np.isfinite(result[:, :1]).all():
                return result
        return product(self._expected(curves, name, index, covariates), projection)

    def _projection_variance(
        self, curves: FData, vector: Floats, covariates: Floats | None = None
    ) -> Floats:
        """Return the variance of ``values @ vector``, given what was observed."""
        variances = np.zeros(len(curves))
        if isinstance(self.mean_, FDataGrid) and (
            self._takes_readings(curves, "X")
            or np.isnan(values_like(curves, self.mean_, "X").sum())
        ):
            expected = self._expected(curves, "X", None, covariates)
            unsure = expected.curves.n_missing + self._is_sparse
            if len(rows := np.flatnonzero(unsure)):
                variances[rows] = expected.apply(expected.model.variance, rows, vector)
        return variances

    def _calibration_errors(
        self, curves: FData, vector: Floats, covariates: Floats | None = None
    ) -> Floats:
        """Return `CurveModel.calibration_errors` for the training curves."""
        if not isinstance(self._model, CurveModel):
            return np.zeros((len(curves), 0))
        expected = self._expected(curves, "X", None, covariates)
        rows = np.arange(len(curves))
        return expected.apply(self._model.calibration_errors, rows, vector)

    def _takes_readings(self, curves: FData, name: str) -> bool:
        """Return whether the curves are read at their own times, not on the grid."""
        if isinstance(self.mean_, FDataBasis) or isinstance(curves, FDataBasis):
            return False
        if isinstance(curves, FDataGrid) and not (self._is_sparse or self._own_times):
            return False
        check_units(curves, self.mean_, name)
        return True

    def _expected(
        self, curves: FData, name: str, index: Any, covariates: Floats | None
    ) -> Expected:
        """Return the expected values of new curves."""
        if not self._takes_readings(curves, name):
            values = values_like(curves, self.mean_, name)
            curves = with_coefficients(self.mean_, values)
        incomplete = _incomplete(curves, self.mean_, name, index)
        model, mean, n = self._model, coefficients(self.mean_)[0], self.n_samples_
        if isinstance(model, Eigenpairs):
            with single_thread():
                exact = spanning_model(mean, model, n)
                model = exact or component_model(mean, model, n, len(mean))
        if covariates is None:
            model, covariates = model.marginal(), np.zeros((len(curves), 0))
        return Expected(incomplete, model, covariates)

    def _truncated(self, count: int) -> Self:
        """Return the fit that asking for ``count`` components would have given."""
        truncated = copy.copy(self)
        truncated.n_components = truncated.n_components_ = count
        values = coefficients(self.components_)[:count].copy()
        truncated.components_ = with_coefficients(self.components_, values)
        for name in BY_COMPONENT:
            setattr(truncated, name, getattr(self, name)[..., :count].copy())
        return truncated


def _metric_and_rounding(
    like: FData, mean: Floats, n: int, weigh: Callable[[Floats], Floats]
) -> tuple[Floats, float]:
    """Return `decompose`'s metric, and the variance that rounding accounts for."""
    if isinstance(like, FDataGrid):
        metric = weigh(like.grid_points[0].astype(np.float64))
        size = metric @ mean**2
    else:
        metric = like.basis.gram_matrix()
        size = mean @ metric @ mean
    dtype = coefficients(like).dtype
    precision = np.finfo(dtype if dtype.kind == "f" else float).eps
    return metric, float(size * (precision + 1e-16 * n**0.5) ** 2)


def _incomplete(curves: FData, like: FData, name: str, index: Any) -> Incomplete:
    """Return curves that are to be completed on the grid of ``like``."""
    if isinstance(like, FDataBasis):
        with np.errstate(invalid="ignore", over="ignore"):
            spoilt = ~np.isfinite(coefficients(curves).sum(axis=1))
        raise ValueError(
            f"{name} has missing or infinite coefficients in "
            f"{first_rows(spoilt, index)}. {UNSMOOTHED}"
        )
    grid = like.grid_points[0].astype(np.float64)
    if isinstance(curves, FDataGrid) and np.array_equal(curves.grid_points[0], grid):
        return Incomplete.of_values(coefficients(curves), grid, name, index)
    return Incomplete.of_curves(curves, grid, name, index)
