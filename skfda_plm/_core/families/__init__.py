"""Distributions of the response. A new one is a subclass of `Family`, listed here."""

from .base import Family
from .continuous import Gamma, Gaussian, Student
from .discrete import Bernoulli, Binomial, Poisson

GAUSSIAN = Gaussian()
FAMILIES = {
    family.name: family
    for family in (GAUSSIAN, Student(), Poisson(), Gamma(), Binomial())
}

__all__ = ["FAMILIES", "GAUSSIAN", "Bernoulli", "Family", "Student"]
