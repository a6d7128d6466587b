"""A regression on one function's columns, reduced to as many rows as it has rank."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtrs

from ..linalg import quadratic_forms
from ..typing import Floats


class Inflation(NamedTuple):
    """U'U and U'CU, for errors of correlation C; below ``floor`` both are rounding.

    No eigenvalue of C exceeds the number of rows, ``most``. A model from very few dates
    can have a far larger variance than the errors show.
    """

    gram: Floats
    spread: Floats
    floor: float
    most: float = np.inf

    def along(self, directions: Floats) -> Floats:
        """Return by how much dependence multiplies the noise in each direction."""
        floor = self.floor * np.sum(directions**2, axis=0) + 1e-300
        plain, dependent = (
            quadratic_forms(directions.T, matrix).clip(0) + floor
            for matrix in (self.gram, self.spread)
        )
        return np.asarray(np.minimum(dependent / plain, self.most))


@dataclass(frozen=True, eq=False)
class Sufficient:
    """A regression of t responses Y on m columns U of rank k.

    Attributes
    ----------
    root : (k, m) R, where U = QR.
    projections : (k, t) Q'Y.
    gram : (t, t) Y'Y.
    df : the number of rows, less the columns that were partialled out.
    least_dispersion : what the errors' variance is known to reach.
    max_edf : that of `Search`.
    has_excess : whether the noise along the columns may exceed that beside them.
    """

    root: Floats
    projections: Floats
    gram: Floats
    df: int
    least_dispersion: float = 0.0
    max_edf: float = np.inf
    has_excess: bool = True

    @classmethod
    def of(cls, gram: Floats, m: int, floor: float, df: int) -> Self:
        """Reduce the Gram matrix of [U, Y]; below ``floor``, U holds only rounding."""
        upper, pivots, rank, _ = dpstrf(gram[:m, :m], tol=floor)
        rank = min(rank, max(df, 0)) * (gram.diagonal()[:m].max() > floor)
        root, projections = np.zeros((max(rank, 1), m)), np.zeros((1, len(gram) - m))
        if rank:
            root[:, pivots - 1] = np.triu(upper[:rank])
            cross = gram[pivots[:rank] - 1, m:]
            projections = dtrtrs(upper[:rank, :rank], cross, trans=1)[0]
        # Rounding must not explain more than there is, which would be an exact fit.
        excess = np.sum(projections**2, axis=0) - gram.diagonal()[m:]
        return cls(root, projections, gram[m:, m:] + np.diag(excess.clip(0)), df)

    def by_smoothness(self, prior: Floats) -> tuple[Floats, Floats]:
        """Return directions (m, k) with orthogonal fits, and those fits' axes (k, k).

        They run from the best seen to the least, under the prior of this root.
        """
        smooth = prior @ prior.T
        smooth.flat[:: len(smooth) + 1] += 1e-8 * np.trace(smooth)
        directions = smooth @ self.root.T
        axes = np.linalg.eigh(self.root @ directions)[1][:, ::-1]
        return directions @ axes, axes

    def deflated(self, inflation: Inflation, prior: Floats) -> Self:
        """Return the rows, each divided by what dependence multiplies its noise by.

        They are first turned to run from smooth to rough, by the root of a prior, which
        leaves their errors nearly uncorrelated. Whitening the original rows would do
        that exactly, but would judge the priors by what GLS sees, not least squares.
        """
        directions, axes = self.by_smoothness(prior)
        scales = inflation.along(directions)[:, None] ** -0.5
        turned = replace(
            self, root=axes.T @ self.root, projections=axes.T @ self.projections
        )
        return turned.scaled(scales)

    def scaled(self, scales: Floats | float) -> Self:
        """Return the regression with its k rows multiplied by ``scales``."""
        before, after = self.projections, scales * self.projections
        gram = self.gram + after.T @ after - before.T @ before
        return replace(self, root=scales * self.root, projections=after, gram=gram)
