"""The partially linear functional classifier."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from skfda.preprocessing.dim_reduction import FPCA
from skfda.representation import FData
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from .._core.families import Bernoulli, Family
from .._core.typing import Floats
from .._inputs.frame import Rows
from .._inputs.response import check_labels, encode_classes, learn_classes, read_labels
from .additive import AdditiveModel


class PartiallyLinearFunctionalClassifier(ClassifierMixin, AdditiveModel):
    r"""Logistic regression of two classes on curves and scalar covariates.

    .. math:: \log \frac{p}{1 - p} = \beta_0 + z^\top \beta + \int \gamma(t) X(t) \, dt

    Here :math:`p` is the probability of ``classes_[1]``. Terms, selection, inference
    and plots are those of `PartiallyLinearFunctionalRegression`, on the scale of the
    log odds. Where the classes can be separated, a weak prior keeps the fit finite.

    Parameters
    ----------
    n_components, smooth, trend, seasonal, time, groups, fpca, fit_intercept
        As in `PartiallyLinearFunctionalRegression`.
    penalty, alpha, scad_shape, unpenalized, max_iter, tol, cv
        Likewise.
    error_order, measurement_error : None
        Both need additive errors, so any other value is refused.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted. The other attributes are those of the regression.

    References
    ----------
    Gelman, A., Jakulin, A., Pittau, M. G. and Su, Y.-S. (2008). A weakly informative
    default prior distribution for logistic and other regression models. Annals of
    Applied Statistics 2, 1360-1383.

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
    __metadata_request__decision_function: ClassVar = {"covariates": True}
    classes_: Any

    def __init__(
        self,
        n_components: Any = "auto",
        *,
        smooth: Any = None,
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
        error_order: None = None,
        measurement_error: None = None,
    ) -> None:
        self.n_components = n_components
        self.smooth = smooth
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

    def decision_function(
        self, X: FData | pd.DataFrame, covariates: Any = None
    ) -> Floats:
        """Return the log odds of ``classes_[1]``; the arguments are those of `fit`."""
        check_is_fitted(self)
        return self._predictor(self._read(X, covariates))

    def predict_proba(self, X: FData | pd.DataFrame, covariates: Any = None) -> Floats:
        """Return each class's probability, of shape (n_samples, 2)."""
        odds = self.decision_function(X, covariates)
        return self._fit.family.mean(np.column_stack([-odds, odds]))

    def predict(self, X: FData | pd.DataFrame, covariates: Any = None) -> Any:
        """Return each row's likelier class."""
        is_second = self.decision_function(X, covariates) > 0
        return self.classes_[is_second.astype(int)]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None
    ) -> float:
        """Return the share of rows that `predict` gets right."""
        check_is_fitted(self)
        rows = self._read(X, covariates)
        check_labels(sample_weight, rows, "sample_weight")
        target = encode_classes(read_labels(y, rows), self.classes_, rows.index)
        is_second = self._predictor(rows) > 0
        return float(accuracy_score(target, is_second, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _family(self) -> Family:
        return Bernoulli()

    def _read_response(
        self, y: Any, rows: Rows, weights: Floats | None
    ) -> tuple[Floats, dict[str, Any]]:
        labels = read_labels(y, rows)
        classes = learn_classes(labels, rows.index, weights)
        return encode_classes(labels, classes, rows.index), {"classes_": classes}

    def _read_outcomes(self, y: Any, rows: Rows) -> Floats:
        return encode_classes(read_labels(y, rows), self.classes_, rows.index)
