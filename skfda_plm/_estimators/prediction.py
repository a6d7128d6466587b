"""Forecasts and prediction intervals, for the regression and the classifier."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from skfda.representation import FData
from sklearn.utils.validation import check_is_fitted

from .._core.prediction.predictor import Predictor
from .._core.prediction.residuals import NewRows
from .._core.runtime import single_thread
from .._core.typing import Floats
from .._inputs.frame import Rows
from .._inputs.parameters import check_confidence_level
from .._inputs.response import read_weights
from .._terms.base import Sample
from .base import BaseModel


class PredictiveModel(BaseModel):
    """A model that says where new responses will lie."""

    _intervals: Predictor

    def forecast(
        self,
        X: FData | pd.DataFrame,
        y: Any = None,
        *,
        covariates: Any = None,
        sample_weight: Any = None,
        confidence_level: float = 0.95,
    ) -> pd.DataFrame:
        """Forecast rows that follow the training rows, using the errors' past.

        Parameters
        ----------
        X, covariates
            As in `fit`. Dates set each row's horizon; without them the rows follow on
            directly. In a panel each row continues its own series, which may be new.
        y : array-like of shape (n_samples,), optional
            The new responses, NaN where there is none. Each row is then forecast from
            all earlier periods, with the parameters as fitted.
        sample_weight : array-like of shape (n_samples,), optional
            The new rows' weights or exposures, in the units of those in `fit`. By
            default each is a typical training row's.
        confidence_level : float, default=0.95
            The level of the intervals.

        Returns
        -------
        DataFrame
            ``mean``, ``std_err``, ``lower`` and ``upper``, indexed like the rows. The
            limits hold the response, and are lopsided where the errors are skewed. For
            a classifier, all four are about the probability of ``classes_[1]``.

        References
        ----------
        Goldberger, A. S. (1962). Best linear unbiased prediction in the
        generalized linear regression model. JASA 57, 369-375.
        """
        check_is_fitted(self)
        check_confidence_level(confidence_level)
        rows = self._read(X, covariates)
        self._timeline.require_series("A forecast")
        future = self._timeline.continued(rows, y)
        target = np.full(len(rows), np.nan)
        if y is not None:
            target = self._read_outcomes(y, rows)
        sample = replace(self._sample(rows), timeline=future)
        new = self._new_rows(sample, sample_weight)
        if sample_weight is not None:
            target = np.where(new.weights > 0, target, np.nan)
        with single_thread():
            interval = self._intervals.forecaster.forecast(
                NewRows._make(part[future.order] for part in new),
                future.sampling.positions,
                target[future.order],
                (1 - confidence_level) / 2,
            )
        table = future.unsort(np.column_stack(interval))
        return pd.DataFrame(table, future.index, list(interval._fields))

    def predict_interval(
        self,
        X: FData | pd.DataFrame,
        covariates: Any = None,
        *,
        sample_weight: Any = None,
        confidence_level: float = 0.95,
    ) -> pd.DataFrame:
        """Return `predict`, with limits that hold each row's response.

        It serves any new rows, and uses no other row's error; `forecast` does. A
        classifier refuses it, as a class has no such limits.

        Parameters
        ----------
        X, covariates
            As in `fit`. Rows that name no group are taken to come from new ones.
        sample_weight, confidence_level
            As in `forecast`.

        Returns
        -------
        DataFrame
            The columns of `forecast`.

        References
        ----------
        Schmoyer, R. L. (1992). Asymptotically valid prediction intervals for
        linear models. Technometrics 34, 399-408.
        """
        check_is_fitted(self)
        if self._intervals.fit.family.is_class:
            raise ValueError(
                "predict_interval has no meaning for classes: the outcome is one or "
                "the other. Use predict_proba, or forecast for limits on a probability."
            )
        return self._predict_interval(X, covariates, sample_weight, confidence_level)

    def _predict_interval(
        self,
        X: Any,
        covariates: Any = None,
        sample_weight: Any = None,
        confidence_level: float = 0.95,
    ) -> pd.DataFrame:
        """Return `predict_interval`, or limits on the probability of a class."""
        check_confidence_level(confidence_level)
        rows, fit = self._read(X, covariates), self._intervals.fit
        sample = self._sample(rows)
        mean = fit.family.mean(self._terms.predictor(sample, fit))
        new, tail = self._new_rows(sample, sample_weight), (1 - confidence_level) / 2
        with single_thread():
            interval = self._intervals.predict(
                new, mean, self._timeline.knows_group(rows), tail
            )
        return pd.DataFrame(interval._asdict(), rows.index)

    def _new_rows(self, sample: Sample, sample_weight: Any) -> NewRows:
        weights = read_weights(sample_weight, sample.rows)
        regressors, unknown, drift = self._terms.regressors(sample, self._intervals.fit)
        weights = np.zeros(len(unknown)) if weights is None else weights
        return NewRows(regressors, weights, unknown, drift)

    @abstractmethod
    def _read_outcomes(self, y: Any, rows: Rows) -> Floats:
        """Return new responses as numbers, NaN where there is none."""
