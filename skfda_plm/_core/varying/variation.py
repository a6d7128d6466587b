"""The part of a coefficient that varies: a variable times functions of the index."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..fit import Fit
from ..inference.after_selection import FALSE_RIVALS, related_variables
from ..solvers.least_squares import least_squares
from ..typing import Floats
from .grid import IndexGrid


@dataclass(frozen=True, eq=False)
class Variation:
    """The w × m products of a variable's standard columns and some functions.

    Attributes
    ----------
    coding : (s, w) turns the design's scalars into those columns.
    functions : (G, m) on the grid, each of mean zero.
    """

    coding: Floats
    functions: Floats

    @property
    def width(self) -> int:
        """Number of products."""
        return int(self.coding.shape[1] * self.functions.shape[1])

    def columns(
        self, scalars: Floats, tents: sparse.csr_array, combination: Floats
    ) -> Floats:
        """Return the products at some rows, times ``combination`` (width, r)."""
        at_rows = (tents @ self.functions)[:, None] * (scalars @ self.coding)[..., None]
        return np.asarray(at_rows.reshape(len(scalars), -1) @ combination)

    def slopes(self, scalar: Floats) -> Floats:
        """Return (G, width) each product's value where the scalars (s,) are these."""
        return np.asarray(np.kron(scalar @ self.coding, self.functions))


def error_covariance(
    errors: Floats | None,
    sizes: Sequence[int],
    grid: IndexGrid,
    last: Sequence[Variation],
) -> Floats | None:
    """Extend the covariates' ``errors`` over a design whose ``last`` functions vary.

    The error of z B(u) has covariance Σ ⊗ B(u)B(u)', averaged over the rows.
    """
    if errors is None:
        return None
    first, d, n_flat = *sizes[:2], sum(sizes[1 : len(sizes) - len(last)])
    flat = Variation(np.eye(first + d, n_flat, -first), grid.scale[:, None] ** 0)
    parts = [flat, *last]
    coding = np.hstack([p.coding.repeat(p.functions.shape[1], axis=1) for p in parts])
    functions = np.hstack([np.tile(p.functions, p.coding.shape[1]) for p in parts])
    errors = coding[first:].T @ errors[:d, :d] @ coding[first:]
    return np.asarray(errors * (functions.T @ (grid.overlaps @ functions)))


def with_confounders(
    fit: Fit,
    grid: IndexGrid,
    fitted: Sequence[Variation],
    candidates: Sequence[Variation],
) -> Fit:
    """Return the fit with the ``candidates`` that predict a covariate, unpenalised.

    A variation too weak to be found still biases the constant effect of a covariate
    that it is correlated with. This is the controls' pass of double selection.
    """
    design, model = fit.design, fit.solution.design
    scalars = design.table[:, : design.n_scalars]
    blocks = [c.columns(scalars, grid.tents, np.eye(c.width)) for c in candidates]
    owners = np.repeat(np.arange(len(blocks)), [c.width for c in candidates])
    variables, identity = design.variables[fit.support], np.eye(len(model.names))
    related = related_variables(
        least_squares(replace(model, error_covariance=None)),
        [identity[model.covariates[variables == v]] for v in np.unique(variables)],
        np.hstack(blocks) * np.sqrt(grid.weights)[:, None],
        owners,
        FALSE_RIVALS,
    )
    chosen = np.unique([*related]).tolist()
    fitted = [*fitted, *(candidates[j] for j in chosen)]
    choices = [part.choice.combination for part in fit.functions]
    for j in chosen:
        design = replace(design, sizes=[*design.sizes, 0])
        design = design.with_function(len(choices), blocks[j])
        choices.append(np.eye(candidates[j].width))
    sizes = [*design.sizes[:2], *map(len, choices)]
    errors = error_covariance(design.error_covariance, sizes, grid, fitted)
    errors = replace(design, error_covariance=errors).combined_errors(choices)
    design, coef = replace(design, error_covariance=errors), np.zeros(len(design.names))
    try:
        solution = least_squares(design.keep(fit.support)) if chosen else fit.solution
    except ValueError:  # The rows are too few for them.
        return fit
    coef[design.columns_with(fit.support)] = solution.coef
    return replace(fit, design=design, coef=coef, solution=solution)
