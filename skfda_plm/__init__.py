"""Regression on curves and scalar covariates, with dependent errors, for scikit-fda."""

from ._curves.fpca import AlignedFPCA
from ._curves.signs import align_signs
from ._curves.transformer import CurveTransformer
from ._estimators.backtest import backtest
from ._estimators.classifier import PartiallyLinearFunctionalClassifier
from ._estimators.diagnose import diagnose_residuals
from ._estimators.partially_linear import PartiallyLinearFunctionalRegression
from ._estimators.varying_coefficient import VaryingCoefficientRegression
from ._inputs.make_frame import make_frame
from ._inputs.replicates import error_covariance_from_replicates
from ._inputs.tables.group import curves_by_group
from ._inputs.tables.lag import curves_by_lag
from ._inputs.tables.period import curves_by_period

__version__ = "0.3.0"

__all__ = [
    "AlignedFPCA",
    "CurveTransformer",
    "PartiallyLinearFunctionalClassifier",
    "PartiallyLinearFunctionalRegression",
    "VaryingCoefficientRegression",
    "align_signs",
    "backtest",
    "curves_by_group",
    "curves_by_lag",
    "curves_by_period",
    "diagnose_residuals",
    "error_covariance_from_replicates",
    "make_frame",
]
