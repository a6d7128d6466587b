"""Forecasts from a rolling origin."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import chain, pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from skfda.representation import FData
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from .._core.typing import Floats, Ints
from .._inputs.covariates import as_table, column_name
from .._inputs.encoding import Encoding
from .._inputs.frame import CURVE, Rows, covariate_table, read_rows
from .._inputs.instants import Instants, read_dates
from .._inputs.labels import check_same_labels, detail, labels_of
from .._inputs.make_frame import make_frame
from .._inputs.messages import first_few, shown
from .._inputs.parameters import check_confidence_level, check_number
from .._inputs.response import (
    encode_classes,
    learn_classes,
    read_labels,
    read_target,
    read_weights,
)
from .._inputs.structure import read_structure
from .._inputs.timeline import read_timeline
from .._inputs.unmet import restricted, without_unmet

COLUMN_PARAMETERS = ("unpenalized", "smooth", "kernel", "measurement_error")


def backtest(
    estimator: Any,
    X: FData | pd.DataFrame,
    y: Any,
    *,
    covariates: Any = None,
    sample_weight: Any = None,
    initial: int | str | date | None = None,
    horizon: int = 1,
    one_step: bool = False,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Fit on the first rows, forecast the next, extend the training rows, and repeat.

    Parameters
    ----------
    estimator : estimator with ``forecast``, or a Pipeline that ends in one
        It is cloned at each origin.
    X, y, covariates, sample_weight
        As in ``fit``. Dates in the index, or the estimator's ``time`` and ``groups``,
        set the order of the rows. In a pipeline, ``covariates`` and ``sample_weight``
        go to the last step only.
    initial : int or date, optional
        How many dates the first training set has, by default half of them, or its last
        date. In one series, each row is a date. Among numbered periods, a number that
        cannot be a count, such as 1995, is the last period.
    horizon : int, default=1
        Dates forecast from each origin, before the next refit.
    one_step : bool, default=False
        Whether each of those dates also knows the responses before it.
    confidence_level : float, default=0.95
        The level of the prediction intervals.
    n_jobs : int, optional
        Origins fitted in parallel, through joblib.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        A row for each forecast, in time order and indexed like ``X``: ``origin`` (the
        last training date), ``step`` (dates since then), ``observed``, ``mean``,
        ``std_err``, ``lower`` and ``upper``. For a classifier, ``observed`` is 1 for
        the second class and ``mean`` its probability.

    Warns
    -----
    UserWarning
        If early training sets have not met a dummy, a category's level or a curve that
        varies. Its effect is then zero.

    References
    ----------
    Tashman, L. J. (2000). Out-of-sample tests of forecasting accuracy: an analysis and
    review. International Journal of Forecasting 16, 437-450.

    Examples
    --------
    >>> from skfda_plm import PartiallyLinearFunctionalRegression
    >>> from skfda_plm.datasets import make_partially_linear
    >>> data = make_partially_linear(100, n_points=30, ar=0.8, random_state=0)
    >>> model = PartiallyLinearFunctionalRegression()
    >>> backtest(model, data.frame, data.target, initial=80, horizon=10).shape
    (20, 7)
    """
    from tqdm import tqdm

    *head, model = _steps(estimator)
    if not hasattr(model, "forecast"):
        raise TypeError(
            f"backtest needs an estimator with a forecast method, which "
            f"{type(model).__name__} lacks. Pass the model inside it. To transform the "
            "response, backtest np.log(y), say, and apply np.exp to the result's "
            "observed, mean (then a median), lower and upper."
        )
    check_number("horizon", horizon, at_least=1, integer=True)
    check_confidence_level(confidence_level)
    if isinstance(X, pd.Series):
        X = X.to_frame(CURVE if X.name is None else X.name)
    X = X if isinstance(X, FData) else as_table(X)
    if covariates is not None:
        covariates = pd.DataFrame(covariate_table(covariates, len(X)))
    rows = _read_labels(X, covariates, model)
    response, observed = _read_response(y, rows, is_classifier(model))
    weights = read_weights(sample_weight, rows)
    timeline = read_timeline(rows, y, target=observed)
    periods = timeline.require_span("A backtest")

    # All series are cut at one date, so none is trained on another's future.
    stamps, instants = read_structure(rows, y).stamps, timeline.instants
    stamps = timeline.index if stamps is None else stamps
    times = periods if instants is None else instants.universal[timeline.order]
    by_time = np.argsort(times, kind="stable")
    order = timeline.order[by_time]
    _, starts, dates = np.unique(times[by_time], return_index=True, return_inverse=True)
    first = _count_initial(initial, instants and instants[order[starts]], len(starts))
    windows = _Windows(
        [*head, model],
        _take(X, order),
        None if covariates is None else covariates.iloc[order],
        timeline.index[order],
        stamps[order],
        response[order],
        None if weights is None else weights[order],
        one_step,
        confidence_level,
        timeline.sampling.has_ties,
    )
    cuts = np.r_[starts[first::horizon], len(order)]
    spans = tqdm(list(pairwise(cuts)), disable=not progress)
    forecasts, unmet = zip(
        *Parallel(n_jobs=n_jobs)(delayed(windows.forecast)(*span) for span in spans),
        strict=True,
    )

    result: pd.DataFrame = pd.concat(forecasts).set_axis(windows.index[cuts[0] :])
    ahead = (dates[cuts[0] :] - first) % horizon
    last_rows = order[starts[dates[cuts[0] :] - ahead] - 1]
    result.insert(0, "origin", stamps.to_flat_index()[last_rows])
    result.insert(1, "step", ahead + 1)
    result.insert(2, "observed", observed[order[cuts[0] :]])
    if any(unmet):
        warnings.warn(
            f"At {sum(map(bool, unmet))} of {len(unmet)} origins the training rows had "
            f"not met {first_few(dict.fromkeys(chain(*unmet)))}. Such an effect is "
            "zero until it is met, and the intervals do not allow for it.",
            stacklevel=2,
        )
    return result


@dataclass(frozen=True)
class _Windows:
    """A pipeline's steps and all rows in time order, to be cut at any origin."""

    steps: list[Any]
    X: Any
    covariates: pd.DataFrame | None
    index: pd.Index
    stamps: pd.Index
    response: Any
    weights: Floats | None
    one_step: bool
    confidence_level: float
    has_ties: bool

    def forecast(self, origin: int, end: int) -> tuple[pd.DataFrame, list[str]]:
        """Return the forecasts of rows ``origin:end``, and what was not yet met."""
        *head, model = map(clone, self.steps)
        before, after = slice(origin), slice(origin, end)
        past, new = _take(self.X, before), _take(self.X, after)
        for step in head:
            past = step.fit_transform(past, self.response[before])
            new = step.transform(new)
        past, new = self._frame(past, before), self._frame(new, after)
        keys = _read(past[[]], model).key_names
        intercept = bool(getattr(model, "fit_intercept", True))
        given = [past, new]
        past, new, unmet = without_unmet(past, new, keys, intercept)
        values = {name: getattr(model, name, None) for name in COLUMN_PARAMETERS}
        if isinstance(counts := getattr(model, "n_components", None), Mapping):
            values["n_components"] = counts
        if named := {name: v for name, v in values.items() if v is not None}:
            whole = pd.concat(given) if head else self._frame(self.X, slice(None))
            in_whole, in_past = (
                Encoding.learn(_read(f, model).columns, intercept)
                for f in (whole, past)
            )
            model.set_params(**restricted(named, in_whole, in_past, unmet))
        weights = self.weights
        weighted = {} if weights is None else {"sample_weight": weights[before]}
        try:
            model.fit(past, self.response[before], **weighted)
        except ValueError as error:
            raise ValueError(
                f"The fit failed at the origin {shown(self.stamps[origin - 1])}, on "
                f"the first {origin} rows: {error} If later rows mend that, "
                "as a first event does, raise initial past them."
            ) from error
        options: dict[str, Any] = {"confidence_level": self.confidence_level}
        if weights is not None and weights[after].any():
            options["sample_weight"] = weights[after]
        if self.has_ties:
            return model._predict_interval(new, **options), unmet
        known = self.response[after] if self.one_step else None
        return model.forecast(new, known, **options), unmet

    def _frame(self, X: Any, rows: slice) -> pd.DataFrame:
        """Return the last step's input as one frame, with its labels."""
        parts = [make_frame(X) if isinstance(X, FData) else X]
        if not isinstance(parts[0], pd.DataFrame):
            raise TypeError(
                f"The model is given a {type(X).__name__}, which holds no curves. Pass "
                "an FDataGrid or a frame; give a pipeline pandas output."
            )
        if self.covariates is not None:
            parts.append(self.covariates.iloc[rows])
        parts = [part.set_axis(self.index[rows]) for part in parts]
        return parts[0] if len(parts) == 1 else pd.concat(parts, axis=1)


def _steps(estimator: Any) -> Iterator[Any]:
    """Yield a pipeline's estimators, which can then be fitted one by one."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            yield from _steps(step)
    elif estimator not in (None, "passthrough"):
        yield estimator


def _take(X: Any, rows: Ints | slice) -> Any:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def _read_labels(X: Any, covariates: pd.DataFrame | None, model: Any) -> Rows:
    """Return the rows' labels, times and groups; a pipeline may yet mend the rest."""
    tables = [table for table in (X, covariates) if isinstance(table, pd.DataFrame)]
    index = max([pd.RangeIndex(len(X)), *(table.index for table in tables)], key=detail)
    check_same_labels(covariates, labels_of(X), "covariates")
    wanted = _read(pd.DataFrame(index=index), model).key_names
    keys = {c: t[c].array for t in tables for c in t if column_name(c) in wanted}
    return _read(pd.DataFrame(keys, index), model)


def _read(frame: pd.DataFrame, model: Any) -> Rows:
    names = {
        name: getattr(model, name)
        for name in ("time", "groups")
        if hasattr(model, name)
    }
    return read_rows(frame, needs_curves=True, **names)


def _read_response(y: Any, rows: Rows, has_classes: bool) -> tuple[Any, Floats]:
    """Return what is fitted, and the numbers that are forecast."""
    if not has_classes:
        target = read_target(y, rows)
        return target, target
    labels = read_labels(y, rows)
    classes = learn_classes(labels, rows.index, None)
    return np.asarray(labels.tolist()), encode_classes(labels, classes, rows.index)


def _count_initial(initial: Any, dates: Instants | None, n_dates: int) -> int:
    """Return how many of the dates the first training set has."""
    initial = n_dates // 2 if initial is None else initial
    is_number = isinstance(initial, Real) and not isinstance(initial, np.timedelta64)
    if is_number:
        is_count = isinstance(initial, Integral) and 1 <= int(initial) < n_dates
        is_period = dates and dates.kind == "numbers" and initial in dates.local[:-1]
        if dates and is_period and not is_count:
            return int(np.sum(dates.local <= initial))
        check_number("initial", initial, at_least=1, below=n_dates, integer=True)
        return int(initial)
    is_year = isinstance(initial, str) and re.fullmatch(r"\d{4}(Q[1-4])?", initial)
    last = read_dates(pd.Index([pd.Period(initial) if is_year else initial]))
    if dates is None or last is None or last.kind != dates.kind:
        raise ValueError(
            f"initial must be a count or, if the rows have dates, a date such as "
            f"'2024-06-30', not {initial!r}."
        )
    if last.zone is not None and dates.zone is not None:
        count = np.sum(dates.universal <= last.universal)
    else:
        # As in a pandas slice, a day or a month is taken up to its end.
        if isinstance(initial, str | pd.Period) or type(initial) is date:
            last = read_dates(pd.Index([pd.Period(str(initial)).end_time])) or last
        count = np.sum(dates.local <= last.local)
    if not 0 < count < n_dates:
        raise ValueError(
            f"initial={initial!r} leaves no rows {'after' if count else 'up to'} it."
        )
    return int(count)
