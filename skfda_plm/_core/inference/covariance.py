"""Covariance of a linear estimator, whose error is A'V for influence A, errors V."""

from dataclasses import dataclass

import numpy as np

from ..linalg import ratio
from ..typing import Floats, Ints


@dataclass(frozen=True)
class Covariance:
    """An estimated covariance matrix.

    Attributes
    ----------
    matrix : (m, m) the estimate.
    working : (m, m) a steadier estimate that assumes more; joint tests invert it.
    df : (m,) degrees of freedom of each variance.
    stretch : by what factor shrinkage may have scaled all the estimates down.
    """

    matrix: Floats
    working: Floats
    df: Floats
    stretch: float = 1.0

    @classmethod
    def plain(cls, matrix: Floats, df: float) -> "Covariance":
        """Wrap an estimate that is its own working model."""
        return cls(matrix, matrix, np.full(len(matrix), float(df)))

    def of(self, positions: Ints) -> "Covariance":
        """Return the covariance of some of the coefficients."""
        pairs = np.ix_(positions, positions)
        matrix, working = self.matrix[pairs], self.working[pairs]
        return Covariance(matrix, working, self.df[positions], self.stretch)

    def mean_df(self, parts: Floats) -> float:
        """Return the harmonic mean of `df`, weighted by parts (m,) of a variance."""
        return float(parts.sum() / (parts @ (1 / self.df)))

    def __add__(self, other: "Covariance") -> "Covariance":
        """Add an independent estimate, with Satterthwaite's degrees of freedom."""
        matrix = self.matrix + other.matrix
        share = ratio(other.matrix.diagonal(), matrix.diagonal())
        df = 1 / ((1 - share) ** 2 / self.df + share**2 / other.df)
        return Covariance(matrix, self.working + other.working, df, self.stretch)
