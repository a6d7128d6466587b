"""The distribution of a response about its predicted mean."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special
from scipy.optimize import minimize_scalar

from ..families import Family
from ..typing import Floats


@dataclass(frozen=True)
class Distribution:
    """A family's distribution, with variance ``own * V(μ) / w + latent * μ'²``.

    The first part falls with a row's weight w. The second is a disturbance of the
    linear predictor, which no weight or exposure averages out; μ' is the mean's slope.
    """

    family: Family
    own: float = 1.0
    latent: float = 0.0

    @classmethod
    def fit(
        cls, family: Family, target: Floats, mean: Floats, weights: Floats
    ) -> "Distribution":
        """Estimate the parts' ratio by pseudo-likelihood, at a mean variance of 1."""
        plain, squares = cls(family.for_outcomes(target, weights)), (target - mean) ** 2
        if family.is_class or not squares.any():
            return plain
        # The parts differ only by the weights, or where V(μ) is not μ'².
        if (family.variance(mean) == weights * family.slope(mean) ** 2).all():
            return plain
        own, latent = plain.variance(mean, weights), family.slope(mean) ** 2

        def mixture(logit: float) -> "Distribution":
            share = special.expit(logit)
            return replace(
                plain, own=(1 - share) / own.mean(), latent=share / latent.mean()
            )

        def deviance(logit: float) -> float:
            variance = mixture(logit).variance(mean, weights)
            return float(np.log(variance).mean() + np.log(np.mean(squares / variance)))

        return mixture(minimize_scalar(deviance, bounds=(-14, 14)).x)

    def variance(self, mean: Floats, weights: Floats) -> Floats:
        """Return the response's variance, up to a factor."""
        own = self.own * self.family.variance(mean)
        if self.family.is_class:
            return own
        return own / weights + self.latent * self.family.slope(mean) ** 2

    def moved(self, mean: Floats, change: Floats) -> Floats:
        """Add a linear prediction of the error, short of leaving the family's range."""
        least, most = (0.95 * bound + 0.05 * mean for bound in self.family.bounds)
        return np.asarray((mean + change).clip(least, most))
