"""Distributions of the response. A new one is a subclass of `Family`, listed here."""

from .base import Family
from .continuous import Gamma, Gaussian
from .discrete import Bernoulli, Poisson

GAUSSIAN = Gaussian()
FAMILIES = {family.name: family for family in (GAUSSIAN, Poisson(), Gamma())}

__all__ = ["FAMILIES", "GAUSSIAN", "Bernoulli", "Family"]
