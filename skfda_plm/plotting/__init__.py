"""Displays of fitted models, in scikit-learn's style.

Build each with ``from_estimator``. It keeps the plotted arrays, so ``plot`` can draw
it again. Afterwards ``figure_`` is the figure, ``axes_`` holds the axes of all panels
and ``ax_`` is the first of them.
"""

from ._coefficients import CoefficientDisplay
from ._exposure import ExposureResponseDisplay
from ._forecast import ForecastDisplay
from ._functions import FunctionalCoefficientDisplay
from ._paths import ComponentPathDisplay, PenaltyPathDisplay
from ._prediction import PredictionDisplay
from ._residuals import ResidualDisplay
from ._varying import VaryingCoefficientDisplay

__all__ = [
    "CoefficientDisplay",
    "ComponentPathDisplay",
    "ExposureResponseDisplay",
    "ForecastDisplay",
    "FunctionalCoefficientDisplay",
    "PenaltyPathDisplay",
    "PredictionDisplay",
    "ResidualDisplay",
    "VaryingCoefficientDisplay",
]
