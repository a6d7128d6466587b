"""Forecasts and prediction intervals, for the regression and the classifier."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from skfda.representation import FData
from sklearn.utils.validation import check_is_fitted

from .._core.errors.arma import ArmaProcess
from .._core.errors.spread import Drivers
from .._core.prediction.predictor import Predictor
from .._core.prediction.residuals import NewRows
from .._core.runtime import single_thread
from .._core.sampling import Sampling
from .._core.typing import Floats, Ints
from .._inputs.frame import Rows
from .._inputs.parameters import check_confidence_level
from .._inputs.response import read_weights
from .._results.errors import ErrorModel
from .._terms.base import Sample
from .._terms.model import Terms
from .base import BaseModel

# Of a cycle in the spread: enough for a level on each day of the week.
HARMONICS = 3


class PredictiveModel(BaseModel):
    """A model that says where new responses will lie."""

    _intervals: Predictor

    @property
    def error_model_(self) -> ErrorModel:
        """How the errors depend on each other, and what their spread follows."""
        with single_thread():
            predictor = self._one_response("error_model_")
            model, spread = (
                predictor.fit.error_model,
                predictor.residuals.scatter.spread,
            )
        covariates = self._terms.covariates
        owners = {
            covariates.names[j]: name
            for name, dummies in covariates.categories.items()
            for j in dummies
        }
        process, of_dates = model.process, model.shocks.serial if model.shocks else None
        return ErrorModel(
            process.order,
            process.sigma2,
            process.angles,
            float(model.variances[1]),
            float(model.variances[2]),
            of_dates.process if of_dates else ArmaProcess(),
            tuple(dict.fromkeys(owners.get(t.name, t.name) for t in spread.terms)),
        )

    @property
    def group_effects_(self) -> "pd.Series[float]":
        """Each training group's predicted level, on the scale of the linear predictor.

        `forecast` adds it to a group's new rows, and `predict` does not.
        """
        predictor, labels = (
            self._one_response("group_effects_"),
            self._timeline.group_labels,
        )
        if labels is None or predictor.fit.design.sampling.groups is None:
            raise AttributeError(
                "group_effects_ needs several groups, named in groups."
            )
        with single_thread():
            return pd.Series(predictor.group_effects(), labels, name="effect")

    def _one_response(self, attribute: str) -> Predictor:
        check_is_fitted(self)
        if hasattr(self, "estimators_"):
            raise AttributeError(f"Each of estimators_ has its own {attribute}.")
        return self._intervals

    def forecast(
        self,
        X: FData | pd.DataFrame,
        y: Any = None,
        *,
        covariates: Any = None,
        sample_weight: Any = None,
        confidence_level: float = 0.95,
    ) -> pd.DataFrame:
        """Forecast later rows of the training series or groups, from their errors.

        Parameters
        ----------
        X, covariates
            As in `fit`. Dates set each row's horizon; without them the rows follow on
            directly. In a panel each row continues its own series, which may be new.
            Where rows have no order, each gets its group's level in `group_effects_`.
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
        sampling = self._timeline.sampling
        if sampling.periods is None and sampling.groups is not None and y is None:
            return self._forecast_groups(rows, sample_weight, confidence_level)
        self._timeline.require_series(
            "A forecast" if y is None else "A forecast with y"
        )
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
                new.take(future.order),
                future.sampling.positions,
                target[future.order],
                (1 - confidence_level) / 2,
            )
        table = future.unsort(np.column_stack(interval))
        return pd.DataFrame(table, future.index, list(interval._fields))

    def _forecast_groups(
        self, rows: Rows, sample_weight: Any, confidence_level: float
    ) -> pd.DataFrame:
        """Forecast rows in no order, as if they followed those of their groups."""
        groups = self._timeline.groups_of(rows)
        order = np.argsort(groups, kind="stable")
        periods = len(self._timeline.order) + np.arange(len(order))
        with single_thread():
            interval = self._intervals.forecaster.forecast(
                self._new_rows(self._sample(rows), sample_weight).take(order),
                Sampling(len(order), periods, groups[order]).positions,
                np.full(len(order), np.nan),
                (1 - confidence_level) / 2,
            )
        table = np.column_stack(interval)[np.argsort(order)]
        return pd.DataFrame(table, rows.index, list(interval._fields))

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
        return NewRows(
            regressors, weights, unknown, drift, drivers(self._terms, sample)
        )

    @abstractmethod
    def _read_outcomes(self, y: Any, rows: Rows) -> Floats:
        """Return new responses as numbers, NaN where there is none."""


def drivers(terms: Terms, sample: Sample, rows: Ints | slice = slice(None)) -> Drivers:
    """Return the smooth covariates and the cycles, which the spread may follow too."""
    names, found = terms.covariates.encoding.names, {}
    for term in terms.functions:
        parameter, value = term.setting
        if parameter == "smooth" and value in names:
            found[term.name] = sample.scalars[rows, names.index(value)].copy()
        elif parameter == "seasonal":
            phases = sample.timeline.phases(sample.rows, value)[rows]
            angles = 2 * np.pi * np.outer(phases, np.arange(1, HARMONICS + 1))
            found[term.name] = np.hstack([np.cos(angles), np.sin(angles)]).round(9)
    return found
