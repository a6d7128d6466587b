"""The paper's methods, on what a fit's curves and baseline leave of the response."""

from dataclasses import dataclass, replace

import numpy as np

from ..solvers.scad_path import Descent
from .coefficients import VaryingFit
from .double_scad import ScadSolutions, double_scad
from .grid import interpolation
from .kernel import KernelSmoother, LocalFit
from .search import StructureSearch
from .structure import EffectStructure
from .variables import VARYING


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters; None stands for a value that is to be tuned."""

    kernel: str
    bandwidth: float | None
    alphas: tuple[float | None, float | None]
    descent: Descent


class PaperMethods:
    """Kernel fits that start from a fit by splines.

    One bandwidth seldom suits both the intercept and the effects. So unless it is
    given, the kernel only corrects the splines' intercept.
    """

    def __init__(self, splines: VaryingFit, settings: Settings) -> None:
        fit, structure, first = splines.fit, splines.structure, splines.n_curves
        self.splines, self.structure, self.settings = splines, structure, settings
        design = fit.design
        curves = np.arange(design.n_scalars, sum(design.sizes[: 2 + first]))
        target = design.target - design.table[:, curves] @ fit.coef[curves]
        self.offset = design.centres[-1] - design.centres[curves] @ fit.coef[curves]
        self.baseline = np.zeros(len(structure.grid.points))
        if len(design.intercept) and settings.bandwidth is None:
            self.baseline = splines.variations[0].functions @ fit.functions[first].coef
        target -= structure.grid.tents @ self.baseline
        self.scale = np.sqrt(np.mean(structure.grid.weights * design.target**2)) or 1
        self.smoother = KernelSmoother(
            structure, target / self.scale, fit.residuals / self.scale, settings.kernel
        )

    def penalised(
        self, search: StructureSearch
    ) -> tuple[LocalFit, EffectStructure, ScadSolutions | None]:
        """Return the double SCAD estimate whose structure the search scores best."""
        settings, least = self.settings, self.structure.variables.least
        pilot = self.smoother.fit(np.full_like(least, VARYING), 0, settings.bandwidth)
        coef, structure, path = pilot.coef, self.structure, None
        if (least < VARYING).any():
            path = double_scad(self.smoother, pilot, settings.alphas, settings.descent)
            distinct, which = np.unique(path.effects, axis=0, return_inverse=True)
            scores, sizes = zip(*map(search.with_effects, distinct), strict=True)
            best = np.argmin(scores)
            # The grid descends, so the last pair with this structure shrinks it least.
            pair = np.flatnonzero(which.ravel() == best)[-1]
            coef, path = path.coef[pair], replace(path, alphas=path.alphas[pair])
            structure = replace(structure, effects=distinct[best], sizes=sizes[best])
        return self.in_units(replace(pilot, coef=coef)), structure, path

    def in_units(self, local: LocalFit) -> LocalFit:
        """Return the fit with ``coef`` and ``widths`` as in `VaryingFit.coef`."""
        points, fine = self.smoother.grid.points, self.structure.grid.points
        coef = self.scale * local.coef @ self.structure.variables.coding.T
        # The difference from a first value keeps constants exact.
        coef = coef[0] + interpolation(points, fine) @ (coef - coef[0])
        coef = self.splines.uncentred(coef)
        coef[:, 0] += self.offset + self.baseline
        return replace(local, coef=coef, widths=local.widths[points.searchsorted(fine)])


def local_linear(splines: VaryingFit, settings: Settings) -> LocalFit:
    """Return local lines for what varies, and profile estimates of the rest."""
    paper = PaperMethods(splines, settings)
    local = paper.smoother.fit(splines.structure.effects, 1, settings.bandwidth)
    return paper.in_units(local)
