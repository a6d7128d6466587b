"""Simulated designs and real data, each as a frame and a target."""

from ._partially_linear import make_partially_linear
from ._real import load_electricity, load_tecator
from ._varying_coefficient import make_varying_coefficient

__all__ = [
    "load_electricity",
    "load_tecator",
    "make_partially_linear",
    "make_varying_coefficient",
]
