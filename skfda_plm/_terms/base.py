"""What every term whose effect is a function offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from skfda.representation import FData

from .._core.fit import FunctionFit
from .._core.tuning.choice import Search
from .._core.typing import Floats
from .._inputs.curves import coefficients, on_grid, with_coefficients
from .._inputs.frame import Rows
from .._inputs.timeline import Timeline
from .exposure import Exposure


@dataclass(frozen=True, eq=False)
class Sample:
    """Checked rows, their encoded scalars (n, d), and the timeline that dates them."""

    rows: Rows
    scalars: Floats
    timeline: Timeline


class Term(ABC):
    """A function, as a combination of m basis functions, and the columns that fit it.

    Attributes
    ----------
    name : the user's name for it.
    basis : the m functions.
    search : how its columns are chosen or shrunk.
    setting : the estimator's parameter that asks for it, and the entry there.
    squared_bias_bounds : by a covariate's name, what the term's unseen part may add to
        the squared bias of its coefficient, per unit of residual variance.
    is_curve : whether it is a curve's coefficient, which results take by default.
    is_straight : whether a change of that curve does the same from any start.
    may_bend : whether ``smooth`` could name that curve.
    exposure : that curve's training readings, if the term can `integrate` others.
    has_kernel : whether that curve has a kernel term too.
    remainder_share : how much of its `Choice.remainder` a prediction is left with. A
        kernel term makes up for the rest.
    has_graph : whether ``basis`` means something, so that there is a band to draw.
    is_incomplete : whether the training rows have an `unknown_variance`.
    drifts : whether it is a function of time, so that its error lasts from row to row.
    """

    name: str
    basis: FData
    search: Search
    setting: tuple[str, Any]
    squared_bias_bounds: Mapping[str, float] = {}
    is_curve = False
    is_straight = True
    may_bend = False
    exposure: Exposure | None = None
    has_kernel = False
    remainder_share = 1.0
    has_graph = True
    is_incomplete = False
    drifts = False

    @abstractmethod
    def columns(self, sample: Sample, combination: Floats) -> Floats:
        """Return the rows' m columns, times ``combination`` (m, r)."""

    def grown(self, sample: Sample, residuals: Floats) -> "Term":
        """Return a term with more columns, if a fit's residuals show a need of them."""
        return self

    def fitted(self, fit: FunctionFit) -> Any:
        """Return what users see of the term: by default, its function."""
        return with_coefficients(self.basis, fit.coef @ coefficients(self.basis))

    def labels(self) -> list[str]:
        """Return the columns' names, for error messages."""
        return [self.name] * len(self.basis)

    def describe(self, count: int) -> dict[str, str]:
        """Return what the summary says beside its test, given ``count`` columns."""
        return {}

    def scope(self, count: int) -> str:
        """Return what a band holds, where that is less than the function itself."""
        return "part outside the kernel term" * self.has_kernel

    def dates(self) -> pd.Index | None:
        """Return the dates of the basis' grid points, where those are times."""
        return None

    def unknown_variance(self, sample: Sample, coef: Floats) -> Floats:
        """Return the variance of each row's effect that its columns leave open."""
        return np.zeros(len(sample.rows))

    def calibration_errors(self, sample: Sample, coef: Floats) -> Floats:
        """Return D, where columns that were estimated add DD' to the rows' effects."""
        return np.zeros((len(sample.rows), 0))

    def change(self, change: Any, window: Any, start: Any) -> Floats:
        """Return how the columns (c, m) move when a curve does, from a start."""
        raise ValueError(
            f"effect is for curves, and {self.name!r} is none. Use band({self.name!r})."
        )

    def integrate(self, values: Floats) -> Floats:
        """Return the columns (c, m) of curves with these values on their grid."""
        assert self.exposure is not None
        functions = coefficients(on_grid(self.basis))
        return np.asarray(values @ (functions * self.exposure.widths).T)

    def straight_part(self, combination: Floats) -> Floats | None:
        """Return the training rows' combined columns less their bends, if any."""
        return None

    def surface(self, levels: Floats, coef: Floats) -> Floats:
        """Return (c, p) the effect of these values at each point, per unit of time."""
        return np.outer(levels, coef @ coefficients(on_grid(self.basis)))
