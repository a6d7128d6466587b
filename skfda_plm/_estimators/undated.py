"""Fits of rows without dates, whose order may mean nothing."""

from dataclasses import replace
from numbers import Integral
from typing import Any

from .._core.design import Design
from .._core.fit import Fit
from .._core.fitting import fit_in_any_order, fit_model
from .._core.method import Method
from .._core.typing import Floats
from .._inputs.timeline import read_timeline
from .._terms.base import Sample
from .._terms.model import Terms


def fit_sample(
    design: Design,
    method: Method,
    terms: Terms,
    sample: Sample,
    target: Floats,
    weights: Floats | None,
    cv: Any,
) -> Fit:
    """Fit the design; undated rows count as unordered unless the model needs an order.

    A file in a rough order of the response looks like a random walk, and allowing for
    that would shrink the signal away.
    """
    timeline = sample.timeline
    is_undated = timeline.calendar is None and timeline.sampling.periods is not None
    is_timed = method.error_order or any(map(terms.settings, ("trend", "seasonal")))
    ignores_order = is_undated and not is_timed
    if method.validates:
        source = timeline
        if ignores_order and isinstance(cv, Integral):
            rows = replace(sample.rows, time=None)
            source = read_timeline(rows, target=target, weights=weights)
        places = timeline.places[source.order]
        folds = source.folds(cv, target[source.order])
        method = replace(method, folds=[(places[a], places[b]) for a, b in folds])
    return (fit_in_any_order if ignores_order else fit_model)(design, method)
