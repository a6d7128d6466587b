"""What a diagnosis is given, and the outcome of one test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import special

from ..errors.arma import ArmaProcess
from ..errors.arma_fit import AMPLE_ROWS
from ..errors.working import WorkingModel
from ..inference.hat import Hat
from ..linalg import inverse_root
from ..sampling import Sampling
from ..typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class Addable:
    """The terms that a model lacks and could be given.

    Attributes
    ----------
    times : (n,) each row's time in periods; None where time means nothing.
    trend : whether a trend could be added.
    cycles : the length in periods, and each row's phase, of each named cycle.
    numeric : the positions of covariates that could be made smooth.
    present : what the arguments ``seasonal`` and ``smooth`` already hold.
    intercept : whether an intercept could be added.
    readings : (n, q) of each curve that could be made smooth, at some of its points.
    truncated : those curves that would have to be shrunk first.
    """

    times: Floats | None = None
    trend: bool = False
    cycles: Mapping[str, tuple[float, Floats]] = field(default_factory=dict)
    numeric: Sequence[int] = ()
    present: Mapping[str, Sequence[str | float]] = field(default_factory=dict)
    intercept: bool = False
    readings: Mapping[str, Floats] = field(default_factory=dict)
    truncated: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class FittedRows:
    """The sorted rows of a fit.

    Attributes
    ----------
    residuals : (n,) Pearson residuals, which for least squares are the plain ones.
    sampling : their groups and periods.
    covariates, names : (n, d) and (d,) the scalar covariates; d may be 0.
    fitted : (n,) fitted values, which the variance might depend on.
    regressors : (n, k) all columns, scaled; by default 1 and the covariates.
    penalty : (k,) what the fit added to the diagonal of their Gram matrix.
    row_scales : (n,) by which the fit multiplied the rows.
    deviance : (n,) deviance residuals, where they differ from Pearson's.
    has_classes : whether the response is a class, whose mean fixes its variance.
    curves : each curve's columns, by name.
    process : the errors' model that GLS applied.
    errors : the fit's whole model of them, if it has one.
    gls_columns : the covariates' positions among the regressors, if GLS is on offer.
    addable : the terms that the estimator could be given.
    """

    residuals: Floats
    sampling: Sampling
    covariates: Floats
    names: Sequence[str]
    fitted: Floats | None = None
    regressors: Floats | None = None
    penalty: Floats | None = None
    row_scales: Floats | None = None
    deviance: Floats | None = None
    has_classes: bool = False
    curves: Mapping[str, Floats] = field(default_factory=dict)
    process: ArmaProcess = field(default_factory=ArmaProcess)
    errors: WorkingModel | None = None
    gls_columns: Ints | None = None
    addable: Addable = field(default_factory=Addable)

    def weighted(self, columns: Floats) -> Floats:
        """Return the columns as the fit would have weighed them."""
        scales = self.row_scales
        return columns if scales is None else columns * scales[:, None]

    @cached_property
    def hat(self) -> Hat:
        """The hat matrix of penalised least squares."""
        columns = self.regressors
        if columns is None:
            centred = self.covariates - self.covariates.mean(axis=0)
            columns = self.weighted(np.column_stack([np.ones(len(centred)), centred]))
        gram = columns.T @ columns
        if self.penalty is not None:
            gram += np.diag(self.penalty)
        return Hat.of_root(columns @ inverse_root(gram))

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal columns, as many as the fit has in effect."""
        return self.hat.leading()

    @property
    def biasing_basis(self) -> Floats:
        """The basis, or none of it where there are too many rows for it to matter."""
        n, k = self.basis.shape
        return self.basis[:, : 0 if n > AMPLE_ROWS * k else k]


@dataclass(frozen=True)
class Test:
    """A test's outcome; ``df`` is 0 where the reference is not chi-squared."""

    statistic: float
    df: int
    p_value: float

    @classmethod
    def chi_squared(cls, statistic: float, df: int) -> "Test":
        """Refer a statistic to the chi-squared distribution."""
        statistic, df = max(float(statistic), 0.0), max(df, 1)
        return cls(statistic, df, float(special.chdtrc(df, statistic)))


NO_EVIDENCE = Test(0.0, 0, 1.0)
