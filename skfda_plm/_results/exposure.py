"""What holding a curve at each value does, and how many events it accounts for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from skfda import FDataGrid

from .._core.families import Family
from .._core.families.base import LogLink
from .._core.inference.exposure import attributable_share, least_effect
from .._core.typing import Floats
from .._inputs.parameters import check_number
from .._terms.base import Term
from .._terms.changes import readings_in
from .._terms.exposure import Exposure
from .functions import Band, FunctionEstimate


@dataclass(frozen=True, eq=False, kw_only=True)
class ExposureResponse(Band):
    """A `Band` over a curve's values, on the scale of the linear predictor.

    Attributes
    ----------
    reference : float
        The value against which the others are compared; the band is zero there.
    minimum : float
        The value of least effect, between the readings' 1st and 99th percentiles.
    minimum_interval : (float, float)
        Its confidence interval. It reaches an end of that range where the data cannot
        rule out that the effect goes on falling.
    surface : FDataGrid
        F(x, t) - F(reference, t), over values and times. Its integral over the window
        is ``estimate``.
    quantiles : ndarray
        Evenly spaced quantiles of the training readings, from least to greatest.
    support : ndarray of shape (2, n_points)
        The least and greatest training reading at each time. Beyond them the surface
        is an extrapolation.
    ratio : str
        What ``np.exp`` of an effect is: ``"ratio"`` under a log link, ``"odds ratio"``
        under a logit link, and otherwise nothing, ``""``.
    """

    reference: float
    minimum: float
    minimum_interval: tuple[float, float]
    surface: FDataGrid
    quantiles: Floats
    support: Floats
    ratio: str


def exposure_response(
    name: str,
    function: FunctionEstimate,
    family: Family,
    window: Any,
    reference: float | None,
    confidence_level: float,
    simultaneous: bool,
) -> ExposureResponse:
    """Return the effect of holding the window at each value."""
    (term, exposure), posterior = readings_of(name, function), function.posterior
    check_number("reference", reference, options=[None])
    inside, levels = readings_in(exposure.like, window), exposure.levels()

    def held_at(values: Floats) -> Floats:
        return term.integrate(np.where(inside, values[:, None], levels[0]))

    usual = np.unique(levels.clip(*exposure.usual_range()))
    minimum, *limits = least_effect(posterior, usual, held_at(usual), confidence_level)
    reference = minimum if reference is None else float(reference)
    values = np.union1d(levels, reference)
    held, at = held_at(values), values.searchsorted(reference)
    # A surface's own priors suffice at most values, but not at a kink.
    sums = term.is_straight or simultaneous
    edges = posterior.band(
        held - held[at], confidence_level, simultaneous=simultaneous, sums=sums
    )
    (time,), (unit,) = exposure.like.argument_names, exposure.like.coordinate_names
    axis = f"{name} ({unit})" if unit else name
    centre, lower, upper = (FDataGrid(e, values, argument_names=[axis]) for e in edges)
    surface = term.surface(values, posterior.coef)
    is_odds = family.bounds == (0, 1)
    return ExposureResponse(
        centre,
        lower,
        upper,
        confidence_level,
        simultaneous,
        function.scope,
        reference=reference,
        minimum=minimum,
        minimum_interval=(limits[0], limits[1]),
        surface=FDataGrid(
            (surface - surface[at])[None],
            (values, exposure.grid),
            argument_names=[axis, time],
        ),
        quantiles=exposure.quantiles,
        support=exposure.support(),
        ratio="ratio" if isinstance(family, LogLink) else "odds ratio" * is_odds,
    )


def attributable(
    name: str,
    function: FunctionEstimate,
    target: Floats,
    reference: float,
    between: Any,
    confidence_level: float,
) -> pd.DataFrame:
    """Return the share and number of the sorted rows' events due to some readings."""
    term, exposure = readings_of(name, function)
    check_number("reference", reference)
    low, high = _read_range(between)

    def against_reference(values: Floats) -> Floats:
        without = np.where((low <= values) & (values <= high), reference, values)
        return term.integrate(values) - term.integrate(without)

    contrasts = exposure.by_row(against_reference)
    events = target * exposure.sample_weight
    share = attributable_share(function.posterior, contrasts, events, confidence_level)
    table = pd.DataFrame(
        [share, share * events.sum()],
        ["share", "number"],
        ["estimate", "lower", "upper"],
    )
    return table.assign(reference=float(reference))


def readings_of(name: str, function: FunctionEstimate) -> tuple[Term, Exposure]:
    """Return the term and training readings of a curve, and refuse other functions."""
    if function.term is None or function.term.exposure is None:
        raise ValueError(
            f"{name!r} is no curve whose readings add up to its effect. Use "
            f"band({name!r}) and curve_test({name!r})."
        )
    return function.term, function.term.exposure


def _read_range(between: Any) -> tuple[float, float]:
    """Return the ends of a range of values, of which None is open."""
    ends: Any = (None, None) if between is None else between
    if np.shape(ends) == (2,):
        pairs = zip(ends, (-np.inf, np.inf), strict=True)
        low, high = (pd.to_numeric(no if e is None else e, "coerce") for e, no in pairs)
        if low <= high:
            return float(low), float(high)
    raise ValueError(
        "between must be (low, high), in the units of the curve's values and with None "
        f"for an open end, not {between!r}."
    )
