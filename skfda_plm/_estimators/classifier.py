"""The partially linear functional classifier."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special
from skfda import concatenate
from skfda.preprocessing.dim_reduction import FPCA
from skfda.representation import FData
from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from .._core.diagnosis.rows import FittedRows
from .._core.families import Bernoulli, Family
from .._core.inference.uncertainty import CovarianceType
from .._core.prediction.residuals import NewRows
from .._core.runtime import single_thread
from .._core.typing import Floats
from .._inputs.encoding import Encoding
from .._inputs.frame import Rows
from .._inputs.response import check_labels, encode_classes, learn_classes, read_labels
from .._inputs.state import require_one_response, set_fitted
from .._results.classes import ClassInference, summarise_classes
from .._results.summary import Summary
from .._terms.base import Sample
from .additive import AdditiveModel


class PartiallyLinearFunctionalClassifier(ClassifierMixin, AdditiveModel):
    r"""Logistic regression of classes on curves and scalar covariates.

    .. math:: \log \frac{p}{1 - p} = \beta_0 + z^\top \beta + \int \gamma(t) X(t) \, dt

    Here :math:`p` is the probability of ``classes_[1]``. Terms, selection, inference
    and plots are those of `PartiallyLinearFunctionalRegression`, on the scale of the
    log odds. Where the classes can be separated, a weak prior keeps the fit finite.

    With more than two classes, each is fitted against the rest. A multinomial
    regression on those fits' leave-one-out log odds then gives the probabilities.

    Parameters
    ----------
    n_components, smooth, kernel, trend, seasonal, time, groups, fpca, fit_intercept
        As in `PartiallyLinearFunctionalRegression`.
    penalty, alpha, scad_shape, unpenalized, max_iter, tol, cv
        Likewise.
    class_weight : dict or "balanced", optional
        Weights by class, as in scikit-learn's ``LogisticRegression``.
    error_order, measurement_error : None
        Both need additive errors, so any other value is refused.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. With two, the other attributes are those of the regression.
    estimators_ : list of PartiallyLinearFunctionalClassifier
        With more, each class's fit against the rest, for plots and diagnoses. Then
        ``coef_``, ``intercept_``, ``support_`` and ``functional_coef_`` have an entry
        for each class, and `inference` gives a `ClassInference`.

    References
    ----------
    Gelman, A., Jakulin, A., Pittau, M. G. and Su, Y.-S. (2008). A weakly informative
    default prior distribution for logistic and other regression models. Annals of
    Applied Statistics 2, 1360-1383.

    Hastie, T., Buja, A. and Tibshirani, R. (1995). Penalized discriminant analysis.
    Annals of Statistics 23, 73-102.

    Examples
    --------
    >>> from skfda_plm.datasets import make_partially_linear
    >>> data = make_partially_linear(200, random_state=0)
    >>> labels = np.where(data.target > 0, "high", "low")
    >>> model = PartiallyLinearFunctionalClassifier().fit(data.frame, labels)
    >>> model.predict_proba(data.frame).shape
    (200, 2)
    """

    __metadata_request__predict_proba: ClassVar = {"covariates": True}
    __metadata_request__predict_log_proba: ClassVar = {"covariates": True}
    __metadata_request__decision_function: ClassVar = {"covariates": True}
    classes_: Any
    estimators_: list["PartiallyLinearFunctionalClassifier"]
    _combiner: LogisticRegression

    def __init__(
        self,
        n_components: Any = "auto",
        *,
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
        class_weight: Any = None,
        error_order: None = None,
        measurement_error: None = None,
    ) -> None:
        self.n_components = n_components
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
        self.class_weight = class_weight
        self.error_order = error_order
        self.measurement_error = measurement_error

    @property
    def functional_coef_(self) -> FData:
        """The coefficient function γ of the only curve; of each class, if many."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return super().functional_coef_
        each = concatenate([fit.functional_coef_ for fit in self.estimators_])
        return each.copy(sample_names=list(map(str, self.classes_)))

    def decision_function(
        self, X: FData | pd.DataFrame, covariates: Any = None
    ) -> Floats:
        """Return the log odds of ``classes_[1]``, or of many classes a score each.

        The arguments are those of `fit`.
        """
        check_is_fitted(self)
        return self._decision(self._read(X, covariates))

    def predict_log_proba(
        self, X: FData | pd.DataFrame, covariates: Any = None
    ) -> Floats:
        """Return the logarithm of `predict_proba`."""
        scores = _by_class(self.decision_function(X, covariates))
        return np.asarray(special.log_softmax(scores, axis=1))

    def predict_proba(self, X: FData | pd.DataFrame, covariates: Any = None) -> Floats:
        """Return each class's probability, of shape (n_samples, n_classes)."""
        return np.exp(self.predict_log_proba(X, covariates))

    def predict(self, X: FData | pd.DataFrame, covariates: Any = None) -> Any:
        """Return each row's likeliest class."""
        scores = _by_class(self.decision_function(X, covariates))
        return self.classes_[scores.argmax(axis=1)]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None
    ) -> float:
        """Return the share of rows that `predict` gets right."""
        check_is_fitted(self)
        rows = self._read(X, covariates)
        check_labels(sample_weight, rows, "sample_weight")
        target = encode_classes(read_labels(y, rows), self.classes_, rows.index)
        predicted = _by_class(self._decision(rows)).argmax(axis=1)
        return float(accuracy_score(target, predicted, sample_weight=sample_weight))

    def _family(self) -> Family:
        return Bernoulli()

    def _read_response(
        self, y: Any, rows: Rows, weights: Floats | None
    ) -> tuple[Floats, dict[str, Any]]:
        labels = read_labels(y, rows)
        classes = learn_classes(labels, rows.index, weights)
        if weights is not None:  # A class may be in rows of weight 0 alone.
            labels = labels.where(labels.isin(classes) | (weights > 0), classes[0])
        return encode_classes(labels, classes, rows.index), {"classes_": classes}

    def _weigh(
        self, target: Floats, learnt: dict[str, Any], weights: Floats | None
    ) -> Floats | None:
        if self.class_weight is None:
            return weights
        classes, codes = learnt["classes_"], target.astype(np.int64)
        each = compute_class_weight(
            self.class_weight, classes=classes, y=classes[codes], sample_weight=weights
        )
        if not (each > 0).all():
            raise ValueError("class_weight must be above zero; drop a class's rows.")
        return np.asarray(each[codes] * (1 if weights is None else weights))

    def _fit_sample(
        self,
        sample: Sample,
        encoding: Encoding,
        target: Floats,
        weights: Floats | None,
        learnt: dict[str, Any],
    ) -> dict[str, Any]:
        classes, order = learnt["classes_"], sample.timeline.order
        if len(classes) == 2:
            return super()._fit_sample(sample, encoding, target, weights, learnt)
        shared = sample.rows.features() | {"_timeline": sample.timeline}
        shared["_keys"] = {"time": self.time, "groups": self.groups}
        fits, binary = [], {"classes_": np.array([False, True])}
        for code in range(len(classes)):
            one = PartiallyLinearFunctionalClassifier(**self.get_params(deep=False))
            is_own = (target == code).astype(np.float64)
            fitted = one._fit_sample(sample, encoding, is_own, weights, binary)
            set_fitted(one, **fitted, **shared)
            fits.append(one)
        held_out = np.column_stack([one._fit.held_out_predictor() for one in fits])
        combiner = LogisticRegression(solver="newton-cg")
        with single_thread():
            combiner.fit(held_out, target[order], fits[0]._fit.design.sample_weight)
        return {
            **learnt,
            **{
                name: np.array([getattr(one, name) for one in fits])
                for name in ("coef_", "intercept_", "support_", "n_iter_")
            },
            "covariate_names_": fits[0].covariate_names_,
            "estimators_": fits,
            "_combiner": combiner,
            "_terms": fits[0]._terms,
            "_intervals": fits[0]._intervals,
        }

    def _decision(self, rows: Rows) -> Floats:
        if len(self.classes_) == 2:
            return self._predictor(rows)
        odds = np.column_stack([one._predictor(rows) for one in self.estimators_])
        return np.asarray(odds @ self._combiner.coef_.T + self._combiner.intercept_)

    def _inference(self, cov_type: CovarianceType, confidence_level: float) -> Any:
        if len(self.classes_) == 2:
            return super()._inference(cov_type, confidence_level)
        each = [one._inference(cov_type, confidence_level) for one in self.estimators_]
        return ClassInference(dict(zip(self.classes_.tolist(), each, strict=True)))

    def _summary(self, inference: Any) -> Summary:
        if len(self.classes_) == 2:
            return super()._summary(inference)
        pairs = zip(inference, self.estimators_, strict=True)
        each = {label: one._summary(inference[label]) for label, one in pairs}
        return summarise_classes(inference, each)

    def _fitted_rows(self) -> FittedRows:
        require_one_response(self, "A diagnosis")
        return super()._fitted_rows()

    def _new_rows(self, sample: Sample, sample_weight: Any) -> NewRows:
        require_one_response(self, "A forecast")
        return super()._new_rows(sample, sample_weight)

    def _read_outcomes(self, y: Any, rows: Rows) -> Floats:
        return encode_classes(read_labels(y, rows), self.classes_, rows.index)


def _by_class(decision: Floats) -> Floats:
    """Return a score for each class, also from the log odds of two."""
    return decision if decision.ndim == 2 else np.outer(decision, [0, 1])
