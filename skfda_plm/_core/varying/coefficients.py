"""Each scalar's coefficient along the index, in the user's units."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ..design import submatrix
from ..fit import Fit
from ..inference.after_selection import refit_with_controls
from ..inference.covariance import Covariance
from ..tuning.choice import Choice
from ..typing import Floats, Ints
from .structure import EffectStructure
from .variables import VARYING
from .variation import Variation, with_confounders


@dataclass(frozen=True, eq=False)
class VaryingFit:
    """A fit whose last functions are the ``variations`` of its ``structure``."""

    fit: Fit
    structure: EffectStructure
    variations: list[Variation]

    @property
    def n_curves(self) -> int:
        """How many functions stand before those."""
        return len(self.fit.functions) - len(self.variations)

    @property
    def coef(self) -> Floats:
        """Each scalar's coefficient on the grid (G, s)."""
        fit, design = self.fit, self.fit.design
        flat = np.ones_like(self.structure.grid.points)
        coef = np.outer(flat, fit.coef[: design.n_scalars])
        coef[:, design.intercept] = fit.intercept
        parts = fit.functions[self.n_curves :]
        for variation, part in zip(self.variations, parts, strict=True):
            shapes = part.coef.reshape(len(variation.coding.T), -1)
            coef += self.uncentred(variation.functions @ shapes.T @ variation.coding.T)
        return coef

    def curve_columns(self) -> Floats:
        """Return the curves' columns that are mostly fitted, and little shrunk."""
        fit, first = self.fit, self.fit.design.n_scalars
        count = sum(fit.design.sizes[2 : 2 + self.n_curves])
        edf = fit.solution.edf[fit.solution.design.n_scalars :][:count]
        return fit.design.table[:, first + np.flatnonzero(edf > 0.5)]

    def uncentred(self, coef: Floats) -> Floats:
        """Turn coefficients (..., s) of centred scalars into those of the user's."""
        design, coef = self.fit.design, coef.copy()
        coef[..., design.intercept] -= coef @ design.centres[: design.n_scalars, None]
        return coef

    def posterior(
        self, scalar: int, covariance: Covariance, reported: Floats
    ) -> tuple[Floats, Floats, Covariance, Choice]:
        """Return functions (m, G), and the `Posterior` of a coefficient in their terms.

        ``covariance`` is that of the solution. The posterior is centred on the estimate
        that is ``reported``; where that is a kernel's, its distance from the splines
        adds to the expected squared error.
        """
        fit, design = self.fit, self.fit.solution.design
        is_intercept, flat = scalar in design.intercept, np.ones((len(reported), 1))
        direction = np.eye(1, fit.design.n_scalars, scalar)[0]
        direction -= is_intercept * fit.design.centres[: len(direction)]
        held = fit.design.columns_with(fit.support)[: design.n_scalars]
        slopes = [0 * flat] * self.n_curves
        slopes += [variation.slopes(direction) for variation in self.variations]

        functions, columns = [flat * direction[held]], [np.arange(len(held))]
        combinations, remainders = [np.eye(len(held))], [np.zeros((len(held),) * 2)]
        for j, (part, slope) in enumerate(zip(fit.functions, slopes, strict=True)):
            if is_intercept or slope.any():
                remainder, m = part.choice.remainder, len(part.coef)
                functions.append(slope - is_intercept * part.centres)
                columns.append(design.functions[j])
                combinations.append(part.choice.combination)
                remainders.append(np.zeros((m, m)) if remainder is None else remainder)
        basis, used = np.hstack(functions), np.concatenate(columns)
        combination, coef = block_diag(*combinations), fit.solution.coef[used]
        coef[0] += is_intercept * design.centres[-1]
        distance = reported - basis @ combination @ coef
        matrices = (submatrix(m, used) for m in (covariance.matrix, covariance.working))
        matrix, working = (block_diag(each, 1) for each in matrices)
        covariance = Covariance(matrix, working, np.append(covariance.df[used], np.inf))
        coef, remainder = np.append(coef, 1), block_diag(*remainders, 0)
        choice = Choice(block_diag(combination, 1), 0 * coef, 0 * coef, remainder)
        return np.vstack([basis.T, distance]), coef, covariance, choice

    def with_controls(self) -> tuple[Fit, Ints]:
        """Return `refit_with_controls`, with the variations that confound as well."""
        fit, valid = refit_with_controls(self.fit)
        steady = np.flatnonzero(self.structure.effects < VARYING).tolist()
        if len(steady) and len(fit.support):
            cubics = [self.structure.variation(j, n_knots=0) for j in steady]
            fit = with_confounders(fit, self.structure.grid, self.variations, cubics)
        return fit, valid
