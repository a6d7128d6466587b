"""Families for a response that is a measurement."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special
from scipy.optimize import minimize_scalar

from ..design import Design
from ..typing import Bools, Floats
from .base import Family, LogLink, normal_scores, probabilities


class Gaussian(Family):
    """Additive errors, fitted by least squares."""

    name, method, is_linear = "gaussian", "least squares", True

    def variance(self, mean: Floats) -> Floats:
        """Return ones."""
        return np.ones_like(mean)

    def unit_deviance(self, target: Floats, mean: Floats) -> Floats:
        """Return the squared residuals."""
        return (target - mean) ** 2

    def start(self, design: Design) -> Floats:
        """Return the response."""
        return design.target


@dataclass(frozen=True)
class Student(Gaussian):
    """Additive errors with Student's t distribution (Lange, Little and Taylor, 1989).

    Attributes
    ----------
    df, scale : that distribution's; the scale is 0 until it is estimated.
    """

    name = "student"
    df: float = 4.0
    scale: float = 0.0

    def describe(self) -> str:
        """Name the degrees of freedom."""
        return f"Student's t errors with {self.df:.3g} degrees of freedom"

    def updated(self, residuals: Floats) -> Self:
        """Return the family after a step of ECME (Liu and Rubin, 1995).

        The degrees of freedom have the gamma prior of Juárez and Steel (2010), and run
        from Cauchy's 1 to 100, which is as good as normal.
        """
        squares = residuals**2
        weights = 1 / (self.df + squares / (self.scale**2 or squares.mean()))
        # Where most responses are fitted exactly, the scale would fall to zero.
        variance = max(weights @ squares / weights.sum(), 1e-16 * squares.mean())

        def loss(log_df: float) -> float:
            df = np.exp(log_df)
            each = (df + 1) / 2 * np.log1p(squares / (variance * df)).mean()
            each += special.betaln(df / 2, 0.5) + log_df / 2
            return float(len(squares) * each + df / 10 - 2 * log_df)

        df = np.exp(minimize_scalar(loss, bounds=(0, np.log(100))).x)
        return replace(self, df=float(df), scale=float(np.sqrt(variance)))

    def pull(self, residuals: Floats) -> Floats:
        """Return ψ(r) / r over the mean of ψ', for the likelihood's score ψ."""
        spread = self.df + (residuals / self.scale) ** 2
        slope = float(np.mean((2 * self.df - spread) / spread**2))
        # Its expectation is 1 / (df + 3); before the scale settles it can be negative.
        return np.asarray(1 / spread / max(slope, 0.5 / (self.df + 3)))


class Gamma(LogLink):
    """A positive response whose standard deviation is proportional to its mean."""

    name, method = "gamma", "gamma, log link"
    refusal = (
        'family="gamma" needs y above zero, unlike {rows}. family="poisson" allows '
        "zeros, and y need not be whole."
    )

    def variance(self, mean: Floats) -> Floats:
        """Return the squared mean."""
        return mean**2

    def unit_deviance(self, target: Floats, mean: Floats) -> Floats:
        """Return 2 (y / μ - 1 - log(y / μ))."""
        return 2 * (target / mean - 1 - np.log(target / mean))

    def is_impossible(self, target: Floats) -> Bools:
        """Return which responses are not above zero."""
        return target <= 0

    def scores(
        self, target: Floats, mean: Floats, variance: Floats, weights: Floats
    ) -> Floats:
        """Return the normal scores under the gamma distribution of these moments."""
        below = special.gammainc(mean**2 / variance, target * mean / variance)
        return normal_scores(below)

    def limits(
        self, scores: Floats, mean: Floats, variance: Floats, weights: Floats
    ) -> Floats:
        """Return that distribution's quantiles."""
        variance = np.maximum(variance, 1e-24 * mean**2)
        standard = special.gammaincinv(mean**2 / variance, probabilities(scores))
        return np.asarray(standard * variance / mean)
