"""The methods that all estimators offer once they are fitted."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from .._core.diagnosis.rows import FittedRows
from .._core.fit import Fit
from .._core.inference.uncertainty import CovarianceType
from .._core.runtime import single_thread
from .._core.typing import Floats
from .._inputs.frame import Rows, read_rows
from .._inputs.parameters import check_confidence_level, check_number, check_option
from .._inputs.response import read_target, read_weights
from .._inputs.timeline import Timeline
from .._results.diagnosis import Diagnosis, diagnose_rows
from .._results.inference import Inference
from .._results.kernel import with_kernel_tests
from .._results.regression import label_inference, summarise
from .._results.summary import Summary
from .._terms.base import Sample
from .._terms.functional import match_curves
from .._terms.model import Terms
from .fitted_rows import fitted_rows


class BaseModel(BaseEstimator, ABC):
    """A model of rows that may depend on each other, with inference and a diagnosis."""

    __metadata_request__fit: ClassVar = {"covariates": True}
    __metadata_request__predict: ClassVar = {"covariates": True}
    __metadata_request__score: ClassVar = {"covariates": True}
    # Whether a plain array is refused, as it may hold curves' values.
    _needs_curves: ClassVar[bool]

    _fit: Fit
    _keys: dict[str, Any]
    _terms: Terms
    _timeline: Timeline

    def inference(
        self, cov_type: CovarianceType = "auto", *, confidence_level: float = 0.95
    ) -> Inference:
        """Return standard errors, intervals, tests and bands.

        Parameters
        ----------
        cov_type : {"auto", "classical", "hac"}, default="auto"
            ``"auto"`` holds its level under unequal variances, and dependence over
            time, within groups and within dates. ``"classical"`` is the least squares
            formula, and ``"hac"`` the textbook sandwich (Newey and West's for one
            series); both are too narrow when errors and covariates are persistent.
        confidence_level : float, default=0.95
            The level of intervals and bands.

        Returns
        -------
        Inference

        References
        ----------
        Andrews, D. W. K. and Monahan, J. C. (1992). An improved heteroskedasticity and
        autocorrelation consistent covariance matrix estimator. Econometrica 60,
        953-966.

        Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in standard errors for
        linear regression with multi-stage samples. Survey Methodology 28, 169-181.

        Newey, W. K. and West, K. D. (1987). A simple, positive semi-definite,
        heteroskedasticity and autocorrelation consistent covariance matrix.
        Econometrica 55, 703-708.
        """
        check_is_fitted(self)
        check_option("cov_type", cov_type, ("auto", "classical", "hac"))
        check_confidence_level(confidence_level)
        if cov_type != "classical":
            self._timeline.require_structure(
                f"Unlike 'classical', cov_type={cov_type!r}"
            )
        with single_thread():
            return self._inference(cov_type, confidence_level)

    def diagnose(self, lags: int | None = None) -> Diagnosis:
        """Look for dependence, omitted terms and influential rows; say what to do.

        Parameters
        ----------
        lags : int, optional
            How many autocorrelations to test; by default 14, or a fifth of the rows.

        Returns
        -------
        Diagnosis

        References
        ----------
        Ljung, G. M. and Box, G. E. P. (1978). On a measure of lack of fit in time
        series models. Biometrika 65, 297-303.

        Cook, R. D. and Weisberg, S. (1982). Residuals and Influence in Regression.
        """
        check_is_fitted(self)
        check_number("lags", lags, at_least=1, integer=True, options=[None])
        self._timeline.require_structure("A diagnosis")
        with single_thread():
            return diagnose_rows(self._fitted_rows(), self._timeline, lags)

    def summary(
        self, cov_type: CovarianceType = "auto", *, confidence_level: float = 0.95
    ) -> Summary:
        """Return one report on the fit; the parameters are those of `inference`."""
        return self._summary(
            self.inference(cov_type, confidence_level=confidence_level)
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_timeline")

    def _read(self, X: Any, covariates: Any) -> Rows:
        """Check new rows against those of training."""
        rows = read_rows(
            X,
            covariates,
            needs_curves=self._needs_curves,
            encoding=self._terms.covariates.encoding,
            **self._keys,
        )
        return match_curves([t.name for t in self._terms.functions if t.is_curve], rows)

    def _sample(self, rows: Rows) -> Sample:
        """Return new rows as the terms take them."""
        scalars = self._terms.covariates.encoding.apply(rows.columns)
        return Sample(rows, scalars, self._timeline)

    def _inference(
        self, cov_type: CovarianceType, confidence_level: float
    ) -> Inference:
        inference = label_inference(self._fit, self._terms, cov_type, confidence_level)
        return with_kernel_tests(inference, self._terms, cov_type)

    def _fitted_rows(self) -> FittedRows:
        return fitted_rows(self._fit, self._terms, self._timeline)

    def _summary(self, inference: Inference) -> Summary:
        rows, classes = self._timeline.describe(), getattr(self, "classes_", None)
        return summarise(self._fit, self._terms, inference, rows, classes)


class BaseRegressor(RegressorMixin, BaseModel):
    """A model of a number."""

    def predict(self, X: Any, covariates: Any = None) -> Floats:
        """Return the regression mean of each row.

        It uses no other row, even after GLS; `forecast` does. With
        ``measurement_error`` it is the mean at true covariates of these values.

        Parameters
        ----------
        X, covariates
            As in `fit`. Curves may be on another grid over the same domain.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        return self._predict(self._read(X, covariates))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None
    ) -> float:
        """Return the R² of `predict`; on noisy covariates it favours no correction."""
        check_is_fitted(self)
        rows = self._read(X, covariates)
        target, weights = read_target(y, rows), read_weights(sample_weight, rows)
        return float(r2_score(target, self._predict(rows), sample_weight=weights))

    @abstractmethod
    def _predict(self, rows: Rows) -> Floats:
        """Return the regression mean."""
