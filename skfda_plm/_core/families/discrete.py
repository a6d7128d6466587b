"""Families for counts and classes."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special, stats

from ..design import Design
from ..typing import Floats
from .base import Family, LogLink, normal_scores, probabilities, weights_of

# Past this logit, a probability is 0 or 1 to nearly all digits.
MAX_LOGIT = 30.0


@dataclass(frozen=True)
class Counting(Family):
    """A family for events per unit of weight.

    The fit needs no whole numbers. Where the response times its weight ``is_whole``,
    predictions have a discrete distribution.
    """

    is_whole: bool = False

    @abstractmethod
    def count_law(self, mean: Floats, variance: Floats, weights: Floats) -> Any:
        """Return SciPy's distribution of the counts, given the response's moments."""

    def least_dispersion(self, design: Design, predictor: Floats) -> Floats:
        """Return the bound for counts that are zero or at least u: var ≥ m (u - m)."""
        mean, weights = self.mean(predictor), weights_of(design)
        least = np.zeros(design.n_rows)
        for bound in filter(np.isfinite, self.bounds):
            counts, gap = np.abs(design.target - bound) * weights, np.abs(mean - bound)
            variance = gap * (counts[counts > 0].min() - gap * weights)
            least = np.maximum(least, variance / self.variance(mean))
        return least

    def for_outcomes(self, target: Floats, weights: Floats) -> Self:
        """Return the family that knows whether the counts are whole numbers."""
        counts = target * weights
        return replace(self, is_whole=np.allclose(counts, counts.round(), 1e-7, 1e-6))

    def scores(
        self, target: Floats, mean: Floats, variance: Floats, weights: Floats
    ) -> Floats:
        """Return the normal scores, with each count spread over its step."""
        if not self.is_whole:
            return super().scores(target, mean, variance, weights)
        law, counts = self.count_law(mean, variance, weights), np.rint(target * weights)
        # The golden-ratio sequence is even, and needs no seed.
        spread = (0.5 + np.arange(len(mean)) * (5**0.5 - 1) / 2) % 1
        return normal_scores(law.cdf(counts) - spread * law.pmf(counts))

    def limits(
        self, scores: Floats, mean: Floats, variance: Floats, weights: Floats
    ) -> Floats:
        """Return the limits; counts cannot meet a level exactly.

        The lower limit comes as near as it can, and the upper makes up the difference.
        """
        if not self.is_whole:
            return super().limits(scores, mean, variance, weights)
        law, below = self.count_law(mean, variance, weights), probabilities(scores)
        under, missed = _nearest_count(below[0], law)
        rest = np.minimum(below[1] + missed - below[0], (1 + below[1]) / 2)
        upper = np.maximum(_nearest_count(rest, law)[0], under + 1)
        return np.asarray(np.array([under + 1, upper]) / weights)


class Poisson(LogLink, Counting):
    """Counts and rates, with a variance that is proportional to the mean."""

    name, method = "poisson", "quasi-Poisson, log link"
    refusal = (
        'family="poisson" is for counts, but y is negative in {rows}. Mend those rows, '
        'or use family="gaussian".'
    )

    def variance(self, mean: Floats) -> Floats:
        """Return the mean."""
        return mean

    def unit_deviance(self, target: Floats, mean: Floats) -> Floats:
        """Return 2 (y log(y / μ) - y + μ)."""
        return np.asarray(2 * special.kl_div(target, mean))

    def count_law(self, mean: Floats, variance: Floats, weights: Floats) -> Any:
        """Return a negative binomial; at its narrowest it is Poisson's."""
        p = mean / np.maximum(variance * weights, (1 + 1e-6) * mean)
        return stats.nbinom(mean * weights * p / (1 - p), p)


class LogitLink(Family):
    """A family whose linear predictor is the log odds of the mean."""

    bounds = (0.0, 1.0)

    def mean(self, predictor: Floats) -> Floats:
        """Return the probability."""
        return np.asarray(special.expit(predictor.clip(-MAX_LOGIT, MAX_LOGIT)))

    def link(self, mean: Floats) -> Floats:
        """Return the log odds."""
        return np.asarray(special.logit(mean))

    def slope(self, mean: Floats) -> Floats:
        """Return μ (1 - μ)."""
        return mean * (1 - mean)

    def variance(self, mean: Floats) -> Floats:
        """Return μ (1 - μ)."""
        return mean * (1 - mean)

    def unit_deviance(self, target: Floats, mean: Floats) -> Floats:
        """Return twice the Kullback-Leibler divergence of the two shares."""
        both = special.rel_entr(target, mean) + special.rel_entr(1 - target, 1 - mean)
        return np.asarray(2 * both)

    def start(self, design: Design) -> Floats:
        """Return the log odds of the response, moved halfway to one half."""
        return self.link((design.target + 0.5) / 2)


class Binomial(LogitLink, Counting):
    """Successes as a share of the trials, which are the weights."""

    name, method = "binomial", "quasi-binomial, logit link"
    refusal = (
        'family="binomial" is for shares, but y is outside 0 to 1 in {rows}. Pass '
        "successes / trials as y, and the trials as sample_weight."
    )

    def for_outcomes(self, target: Floats, weights: Floats) -> Self:
        """Return the family that knows whether successes and trials are whole."""
        both = np.append(target, np.ones(len(target)))
        return super().for_outcomes(both, np.tile(weights, 2))

    def count_law(self, mean: Floats, variance: Floats, weights: Floats) -> Any:
        """Return a beta-binomial; at its narrowest it is the binomial."""
        trials = np.maximum(np.rint(weights), 1)
        excess = variance * trials / self.variance(mean) - 1
        correlation = (excess / np.maximum(trials - 1, 1)).clip(1e-6, 1 - 1e-6)
        size = 1 / correlation - 1
        return stats.betabinom(trials, mean * size, (1 - mean) * size)


class Bernoulli(LogitLink):
    """One of two classes."""

    name, method = "class", "logistic"
    is_class, dispersion = True, 1.0

    def limits(
        self, scores: Floats, mean: Floats, variance: Floats, weights: Floats
    ) -> Floats:
        """Return limits on the probability, from normal ones on its log odds."""
        spread = np.sqrt(variance) / self.slope(mean)
        return np.asarray(special.expit(self.link(mean) + scores * spread))


def _nearest_count(below: Floats, law: Any) -> tuple[Floats, Floats]:
    """Return the count, from -1 up, whose cdf is nearest to ``below``, and that cdf."""
    counts = law.ppf(below) - np.array([[1], [0]])
    cdf = law.cdf(counts)
    is_first = below - cdf[0] < cdf[1] - below
    return np.where(is_first, *counts), np.where(is_first, *cdf)
