"""The number of each curve's components, with varying effects held in the model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..components import ComponentPath, Folds, choose_components
from ..design import Design
from ..typing import Floats
from .bins import bin_index
from .problem import index_basis

MAX_TERMS = 5


def choose_beside_varying(
    design: Design, index: Floats, rules: Sequence[str | None], folds: Folds
) -> tuple[list[int], list[ComponentPath | None]]:
    """Run the linear model's search, with each covariate expanded in a short series.

    ``index`` is in the design's order. Without the expansion, varying effects would
    count as noise and hide the weaker components.
    """
    n, p = design.n_rows, len(design.covariates)
    bins = bin_index(index)
    n_terms = min(MAX_TERMS, n // (4 * (p + 1)))
    basis = index_basis(bins, p)[bins.labels, 1 : max(n_terms, 1)]
    expanded = design.table[:, np.r_[design.intercept, design.covariates]]
    products = (expanded[:, :, None] * basis[:, None]).reshape(n, -1)

    names = [f"term {j}" for j in range(p + products.shape[1])]
    wide = Design.assemble(
        np.hstack([design.table[:, design.covariates], products]),
        names,
        {str(c): design.table[:, block] for c, block in enumerate(design.scores)},
        design.target,
        fit_intercept=bool(len(design.intercept)),
        order=slice(None),
        periods=design.periods,
    )
    held = np.arange(len(names) if n_terms else 0)
    counts, paths = choose_components(wide, rules, held, folds, penalised=True)
    return counts, [path and replace(path, coef=path.coef[:p]) for path in paths]
