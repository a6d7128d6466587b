"""Regression on curves and scalar covariates, with dependent errors, for scikit-fda."""

from ._backtest import backtest
from ._curves.fpca import AlignedFPCA
from ._curves.signs import align_signs
from ._curves.transformer import CurveTransformer
from ._diagnose import diagnose_residuals
from ._inputs.frame import make_frame
from ._partially_linear import PartiallyLinearFunctionalRegression

__version__ = "0.1.0"

__all__ = [
    "AlignedFPCA",
    "CurveTransformer",
    "PartiallyLinearFunctionalRegression",
    "align_signs",
    "backtest",
    "diagnose_residuals",
    "make_frame",
]
