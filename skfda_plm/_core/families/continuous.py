"""Families for a response that is a measurement."""

import numpy as np
from scipy import special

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
