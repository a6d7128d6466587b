"""How the intercept, or a covariate's coefficient, varies with an index."""

import numpy as np
from skfda import FDataGrid

from .._core.tuning.choice import Search
from .._core.tuning.priors import Priors, smoothness_priors
from .._core.typing import Floats
from .._core.varying.grid import interpolation
from .._core.varying.structure import EffectStructure
from .base import Sample, Term
from .linear import Covariates

# Further priors for the intercept have a line so many times as steep. Otherwise a steep
# line makes small bends unlikely, and its band is too narrow. Tuned: `baselines`.
STEEPER_LINES = (30.0, 900.0)


class VaryingTerm(Term):
    """A structure's ``variable`` times a centred smooth function of the index."""

    def __init__(
        self,
        structure: EffectStructure,
        variable: int,
        covariates: Covariates,
        index: str,
    ) -> None:
        design, grid = structure.variables.design, structure.grid
        self.name = design.names[structure.variables.members[variable].columns[0]]
        self.setting, self.variation = (
            ("index", self.name),
            structure.variation(variable),
        )
        self.centres, self.points = design.centres[: design.n_scalars], grid.points
        self.covariates = covariates
        self.position = covariates.encoding.names.index(index)
        functions, columns = (
            self.variation.functions,
            np.eye(self.variation.coding.shape[1]),
        )
        self.basis = FDataGrid(np.tile(functions, len(columns)).T, grid.points)
        to_coef = (functions - functions.mean(axis=0)).T / len(functions)
        priors = smoothness_priors(grid.scale, to_coef)
        if variable < design.sizes[0]:
            spline = priors.roots[0]
            is_line = np.arange(spline.shape[1]) < 2
            priors = priors.beside([spline * k**is_line for k in STEEPER_LINES])
        # A category's columns are alike a priori, whichever level is the reference.
        roots = [np.asarray(np.kron(columns, root)) for root in priors.roots]
        # A few rows in a sparse tail let any variation seem to predict its covariate.
        self.search = Search(
            priors=Priors(roots, priors.weights),
            unshrinks_confounders=variable < design.sizes[0],
            reliability=structure.reliability[variable],
        )

    def columns(self, sample: Sample, combination: Floats) -> Floats:
        """Return the products; beyond the training range each function is constant."""
        scalars = self.covariates.columns(sample.scalars)
        if len(self.centres) > scalars.shape[1]:
            scalars = np.column_stack([np.ones(len(scalars)), scalars])
        tents = interpolation(self.points, sample.scalars[:, self.position])
        return self.variation.columns(scalars - self.centres, tents, combination)
