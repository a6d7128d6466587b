"""What a family has to give, and the steps of a fit that follow from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from ..design import Design
from ..typing import Bools, Floats

# Past this normal score, a tail probability is rounding.
MAX_SCORE = 7.0


@dataclass(frozen=True)
class Family(ABC):
    """A response's link, variance function, deviance and predictive distribution.

    The link is the identity unless a subclass gives another.

    Attributes
    ----------
    name, method : what users ask for it by, and what the summary calls the fit.
    bounds : the range of the mean.
    refusal : the message for ``{rows}`` whose response it cannot give.
    is_linear : whether least squares needs no reweighting.
    is_class : whether the response is a class, of which a probability is predicted.
    dispersion : the dispersion where it is known.
    weak_prior : the standard deviation of a standardised coefficient, in the normal
        prior that keeps a fit finite. Gelman et al. (2008) give log odds this scale.
    """

    name: ClassVar[str]
    method: ClassVar[str]
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    refusal: ClassVar[str] = ""
    is_linear: ClassVar[bool] = False
    is_class: ClassVar[bool] = False
    dispersion: ClassVar[float | None] = None
    weak_prior: ClassVar[float] = 2.5

    def describe(self) -> str:
        """Return what the summary calls the fit."""
        return self.method

    def mean(self, predictor: Floats) -> Floats:
        """Return the response's mean at a linear predictor."""
        return predictor

    def link(self, mean: Floats) -> Floats:
        """Return the linear predictor at a mean."""
        return mean

    def slope(self, mean: Floats) -> Floats:
        """Return how fast the mean moves with the linear predictor."""
        return np.ones_like(mean)

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """Return the variance function."""

    @abstractmethod
    def unit_deviance(self, target: Floats, mean: Floats) -> Floats:
        """Return each row's deviance, at a weight of 1."""

    def is_impossible(self, target: Floats) -> Bools:
        """Return which responses the family cannot give; NaN is not among them."""
        return (target < self.bounds[0]) | (target > self.bounds[1])

    def for_outcomes(self, target: Floats, weights: Floats) -> Self:
        """Return the family whose predictive distribution suits these responses."""
        return self

    def scores(
        self, target: Floats, mean: Floats, variance: Floats, weights: Floats
    ) -> Floats:
        """Return the quantile residuals of Dunn and Smyth (1996)."""
        return np.asarray((target - mean) / np.sqrt(variance))

    def limits(
        self, scores: Floats, mean: Floats, variance: Floats, weights: Floats
    ) -> Floats:
        """Return the responses (2, h) that have these lower and upper `scores`."""
        return np.asarray((mean + scores * np.sqrt(variance)).clip(*self.bounds))

    def start(self, design: Design) -> Floats:
        """Return a linear predictor from which to reweight."""
        return self.link((design.target + design.target.mean()) / 2)

    def flat(self, design: Design) -> Floats:
        """Return the linear predictor of the model that has only an intercept."""
        mean = np.average(design.target, weights=design.sample_weight)
        return self.link(np.full(design.n_rows, mean))

    def n_events(self, design: Design) -> int:
        """Return how many responses are off the end of the range that most are at."""
        return min(int(np.sum(design.target != bound)) for bound in self.bounds)

    def least_dispersion(self, design: Design, predictor: Floats) -> Floats:
        """Return the least that each row's dispersion can be."""
        return np.full(design.n_rows, self.dispersion or 0.0)

    def deviance_residuals(self, design: Design, predictor: Floats) -> Floats:
        """Return the signed roots of the rows' weighted deviances."""
        mean = self.mean(predictor)
        squares = self.unit_deviance(design.target, mean).clip(0) * weights_of(design)
        return np.asarray(np.sign(design.target - mean) * np.sqrt(squares))

    def deviance(self, design: Design, predictor: Floats) -> float:
        """Return the weighted deviance, of a response that is not centred."""
        each = self.unit_deviance(design.target, self.mean(predictor))
        return float(np.sum(each * weights_of(design)))

    def row_scales(self, design: Design, predictor: Floats) -> Floats:
        """Return the square roots of the working weights."""
        mean = self.mean(predictor)
        ratios = weights_of(design) / self.variance(mean)
        return np.asarray(self.slope(mean) * np.sqrt(ratios))

    def working_residuals(self, design: Design, predictor: Floats) -> Floats:
        """Return the residuals on the scale of the linear predictor."""
        mean = self.mean(predictor)
        return (design.target - mean) / self.slope(mean)

    def linearised(self, design: Design, predictor: Floats) -> Design:
        """Return the weighted design of the working response, about a predictor."""
        if self.is_linear:
            return design.weighted()
        scales = self.row_scales(design, predictor)
        table = design.table * scales[:, None]
        table[:, -1] = scales * (predictor + self.working_residuals(design, predictor))
        return replace(design, table=table, sample_weight=None)


class LogLink(Family):
    """A family whose linear predictor is the logarithm of the mean."""

    bounds = (0.0, np.inf)
    # Rate ratios from 1/7 to 7 for a standard deviation; nothing caps the predictions.
    # Tuned: `counts`.
    weak_prior = 1.0

    def mean(self, predictor: Floats) -> Floats:
        """Return the exponential, short of overflow in its square."""
        return np.asarray(np.exp(predictor.clip(-300, 300)))

    def link(self, mean: Floats) -> Floats:
        """Return the logarithm."""
        return np.log(mean)

    def slope(self, mean: Floats) -> Floats:
        """Return the mean itself."""
        return mean


def normal_scores(below: Floats) -> Floats:
    """Return the normal quantiles of these probabilities."""
    return np.asarray(special.ndtri(below.clip(0, 1)).clip(-MAX_SCORE, MAX_SCORE))


def probabilities(scores: Floats) -> Floats:
    """Return the inverse of `normal_scores`."""
    return np.asarray(special.ndtr(scores.clip(-MAX_SCORE, MAX_SCORE)))


def weights_of(design: Design) -> Floats | float:
    """Return the rows' weights, of mean 1."""
    return 1.0 if design.sample_weight is None else design.sample_weight
