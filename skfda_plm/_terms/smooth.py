"""A smooth function of one covariate."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.interpolate import BSpline
from skfda import FDataGrid

from .._core.linalg import inverse_root
from .._core.tuning.choice import Search
from .._core.tuning.priors import smoothness_priors
from .._core.typing import Floats
from .._inputs.covariates import column_name
from .._inputs.encoding import Encoding
from .._inputs.messages import first_few
from .base import Sample, Term
from .function_space import DISTINCT

N_DRAWN_POINTS = 201
MAX_SMOOTH, MAX_SMOOTH_SPLINES = 30, 40


class SplineTerm(Term):
    """Cubic splines of one variable, each with mean zero over the training rows."""

    def __init__(self, name: str, sample: Sample, size: int, argument: str) -> None:
        self.name, values = name, self.values(sample)[sample.timeline.order]
        distinct = np.unique(values)
        if len(distinct) < 3:
            raise ValueError(
                f"A smooth function needs at least 3 distinct values, and {argument!r} "
                f"has {len(distinct)}. Leave its effect linear."
            )
        points = _spread_over(distinct, max(N_DRAWN_POINTS, 2 * size + 1))
        knots, spanning = self.splines(distinct, size)
        splines = BSpline(knots, np.eye(len(spanning)), 3)(points)
        coef = spanning @ inverse_root((each := splines @ spanning).T @ each, DISTINCT)
        self.search = self.search_among(points, (splines @ coef).T)
        # B-splines add up to one, so a constant comes off their coefficients.
        coef -= BSpline.design_matrix(values, knots, 3).mean(axis=0) @ coef
        self.spline = BSpline(knots, coef, 3)
        self.basis = FDataGrid((splines @ coef).T, points, argument_names=[argument])

    def splines(self, distinct: Floats, size: int) -> tuple[Floats, Floats]:
        """Return the knots, and the combinations of their B-splines to use."""
        inner = _spread_over(distinct, max(min(size - 2, len(distinct)), 2))
        knots = np.pad(inner, 3, mode="edge")
        return knots, np.eye(len(knots) - 4)

    def search_among(self, points: Floats, to_coef: Floats) -> Search:
        """Return how to shrink; the arguments are those of `smoothness_priors`."""
        return Search(priors=smoothness_priors(points, to_coef))

    @abstractmethod
    def values(self, sample: Sample) -> Floats:
        """Return the variable."""

    def columns(self, sample: Sample, combination: Floats) -> Floats:
        """Return the splines at the rows, continued beyond the training range."""
        spline = BSpline(self.spline.t, self.spline.c @ combination, 3)
        values = self.values(sample)
        inside = values.clip(spline.t[0], spline.t[-1])
        columns: Floats = spline(inside)
        if (out := values != inside).any():
            columns[out] += self.beyond(spline, inside[out], (values - inside)[out])
        return columns

    def beyond(self, spline: BSpline, ends: Floats, distances: Floats) -> Floats:
        """Return the splines' rise past their ends: a straight line."""
        return np.asarray(spline(ends, nu=1) * distances[:, None])


class SmoothTerm(SplineTerm):
    """A smooth function of the encoded scalar at ``position``."""

    def __init__(self, name: str, position: int, sample: Sample) -> None:
        self.position, self.setting = position, ("smooth", name)
        size = min(int(3 * np.cbrt(len(sample.rows))), MAX_SMOOTH_SPLINES)
        super().__init__(name, sample, size, name)

    def values(self, sample: Sample) -> Floats:
        """Return the covariate."""
        return sample.scalars[:, self.position]


def _spread_over(distinct: Floats, count: int) -> Floats:
    """Return points, half of them as dense as some sorted values and half even.

    So neither the bulk of the values nor their tails are missed.
    """
    ranks = np.linspace(0, 1, len(distinct))
    levels = (ranks + (distinct - distinct[0]) / np.ptp(distinct)) / 2
    return np.interp(np.linspace(0, 1, count), levels, distinct)


def read_smooth(
    smooth: Any, encoding: Encoding, curves: Collection[str] = ()
) -> Sequence[str]:
    """Return the numeric columns and the curves that ``smooth`` names.

    A column of curves with several coordinates stands for them all.
    """
    labels = () if smooth is None else [smooth] if np.isscalar(smooth) else smooth
    numeric = [name for name in encoding.columns if name not in encoding.levels]
    names = []
    for label in map(column_name, labels):
        names += [c for c in curves if c.rpartition("[")[0] == label] or [label]
    names = list(dict.fromkeys(names))
    if unknown := [name for name in names if name not in [*curves, *numeric]]:
        raise ValueError(
            f"smooth holds {first_few(unknown)}, but only a numeric covariate or a "
            "curve can have a smooth effect. They are: "
            f"{first_few([*curves, *numeric]) or 'none'}."
        )
    if len(names) > MAX_SMOOTH:
        raise ValueError(
            f"smooth names {len(names)} columns, and at most {MAX_SMOOTH} work. "
            "Leave the others linear."
        )
    return names
