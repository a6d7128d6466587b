"""A fitted function with the basis and the term that give it meaning, and its band."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from skfda import FDataGrid
from skfda.representation import FData

from .._core.fit import FunctionFit
from .._core.inference.covariance import Covariance
from .._core.inference.function_test import FTest
from .._core.inference.posterior import Posterior
from .._core.tuning.choice import Choice
from .._core.typing import Floats
from .._curves.quadrature import reading_weights
from .._inputs.curves import coefficients, on_grid
from .._terms.base import Term


@dataclass(frozen=True, eq=False)
class Band:
    """A confidence band for a coefficient function.

    Attributes
    ----------
    estimate, lower, upper : FDataGrid
        The function and the band's edges.
    confidence_level : float
        The level, at each point or for all points at once.
    simultaneous : bool
        Which of the two.
    scope : str
        Empty where the band holds the function itself. Otherwise it names what the band
        holds instead, such as ``"projection on 3 components"``.
    dates : Index or None
        For a trend, the dates or numbered periods of the grid points.
    """

    estimate: FDataGrid
    lower: FDataGrid
    upper: FDataGrid
    confidence_level: float
    simultaneous: bool
    scope: str = ""
    dates: pd.Index | None = None


@dataclass(frozen=True)
class FunctionEstimate:
    """A function in ``basis``, with the three arguments of its `Posterior`.

    ``test`` is for a function that Wald's test of ``coef`` will not do for, and
    ``linearity`` for a curve whose readings are known.
    """

    basis: FData
    coef: Floats
    covariance: Covariance
    choice: Choice | None = None
    term: Term | None = None
    test: Callable[[], FTest] | None = None
    linearity: Callable[[], FTest] | None = None

    @cached_property
    def posterior(self) -> Posterior:
        """What bands and effects are computed from."""
        return Posterior(self.coef, self.covariance, self.choice)

    @property
    def scope(self) -> str:
        """That of `Band`."""
        return self.term.scope(len(self.coef)) if self.term else ""


def estimate_function(
    term: Term,
    fit: FunctionFit,
    coef: Floats,
    covariance: Covariance,
    test: Callable[[], FTest] | None,
    linearity: Callable[[], FTest] | None = None,
) -> FunctionEstimate:
    """Return the function that has these coefficients on its chosen columns."""
    choice = fit.choice
    return FunctionEstimate(term.basis, coef, covariance, choice, term, test, linearity)


def running_sums(name: str, function: FunctionEstimate) -> Floats:
    """Return (p, m) the contrasts that sum γ from the start up to each point."""
    if function.term is None or not function.term.is_curve:
        raise ValueError(f"cumulative is for curves, and {name!r} is none.")
    basis = on_grid(function.basis)
    grid, values = basis.grid_points[0].astype(np.float64), coefficients(basis).T
    if basis is not function.basis:
        return np.asarray(cumulative_trapezoid(values, grid, axis=0, initial=0))
    return np.cumsum(values * reading_weights(grid)[:, None], axis=0)
