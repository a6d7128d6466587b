"""From all covariates to a structure: screening, aliases, and the stepwise search."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..design import Design, most_columns
from ..linalg import orthonormal
from ..tuning.choice import Search
from ..tuning.scad_selection import independent_covariates
from ..typing import Floats, Ints
from .grid import IndexGrid
from .search import StructureSearch
from .variables import VARYING, Variables
from .variation import Variation

# The search takes memory in the square of this, and time in its cube.
MAX_COVARIATES = 100
# How many new covariates each round of screening tries, and components of a curve.
N_CANDIDATES = 20


@dataclass(frozen=True, eq=False)
class EffectStructure:
    """What was found of the variables that the search tried last.

    Attributes
    ----------
    grid : the index.
    variables : those, less any that other columns determine.
    effects, sizes : of each.
    inflation : what dependence multiplies the chance gain of each one's variation by.
    reliability : each one's share of true variance, net of the index and curves.
    margin : see `Variables.margin`.
    aliases : the covariates (0 to d - 1) that other columns determine.
    """

    grid: IndexGrid
    variables: Variables
    effects: Ints
    sizes: Ints
    inflation: Floats
    reliability: Floats
    margin: float
    aliases: Ints

    @property
    def varying(self) -> Ints:
        """The variables that vary: the intercept, then by their correlation with y.

        Functions are tuned in turn, and the order of the user's columns must not count.
        """
        variables, design = self.variables, self.variables.design
        products = design.target @ design.table[:, : design.n_scalars]
        strengths = np.bincount(variables.owners, (products @ variables.coding) ** 2)
        strengths[design.intercept] = np.inf
        order = np.argsort(-strengths, kind="stable")
        return np.asarray(order[self.effects[order] == VARYING])

    @property
    def by_scalar(self) -> Ints:
        """The effect of the intercept, if any, and of each covariate."""
        effects = np.zeros(self.variables.design.n_scalars, np.int64)
        for member, effect in zip(self.variables.members, self.effects, strict=True):
            effects[member.columns] = effect
        return effects

    @cached_property
    def support(self) -> Ints:
        """The covariates with an effect, less dummies that two categories share."""
        variables, design = self.variables, self.variables.design
        present = variables.take(np.flatnonzero(self.effects)).covariates
        if not design.categories:
            return present
        for j in range(len(design.functions)):
            design = design.with_function(j, design.table[:, :0])
        kept = variables.take(np.flatnonzero(variables.least)).covariates
        return independent_covariates(design, present, kept)

    def mostly_error(self) -> Iterator[tuple[str, float, float]]:
        """Yield the covariates that a stretch of the index leaves below the margin."""
        design, index = self.variables.design, self.grid.index
        variances = design.column_errors().diagonal() / (1 - self.margin)
        edges = np.quantile(index, np.linspace(0, 1, 11))
        labels = edges[1:-1].searchsorted(index)
        counts = np.bincount(labels).clip(1)
        for j in np.intersect1d(design.covariates[self.support], variances.nonzero()):
            values = design.table[:, j]
            values = values - (np.bincount(labels, values) / counts)[labels]
            squares = np.bincount(labels, values**2) / variances[j]
            low = np.flatnonzero(special.chdtr(counts - 1, squares) < 0.01)
            if len(low := low[counts[low] > 1]):
                yield design.names[j], edges[low[0]], edges[low[-1] + 1]

    def variation(self, j: int, n_knots: int | None = None) -> Variation:
        """Return a variable's splines; by default, ample for its size."""
        if n_knots is None:
            n_knots = 2 * self.sizes[j] + 2
            if j < self.variables.design.sizes[0]:
                n_knots = min(n_knots, self.grid.most_terms - 4)
        levels = np.linspace(0, 1, n_knots + 2)[1:-1]
        coding = self.variables.coding[:, self.variables.owners == j]
        return Variation(coding, self.grid.splines(self.grid.scale, levels)[:, 1:])


def find_structure(
    design: Design, curves: Floats, index: Floats, least: Ints
) -> tuple[EffectStructure, StructureSearch]:
    """Class the design's covariates, given the least effect that each may get.

    The columns ``curves`` are in every fit. Among many covariates, the search takes
    turns with a screening of the others against its residuals (iterated sure
    independence screening; Fan and Lv, 2008).
    """
    grid = IndexGrid.of(index, design)
    offered = Variables.of(design, least).without_aliases_of_curves()
    curves, first = orthonormal(curves) * np.sqrt(design.n_rows), design.sizes[0]
    tried = np.flatnonzero(offered.least)
    _check_count(int(offered.widths[tried].sum()) - first, design, "must stay in")
    spare = design.n_rows - curves.shape[1] - len(tried)
    screens = len(least) > min(MAX_COVARIATES, spare / 2)
    sizes = np.minimum(offered.least, 1)
    tried = np.union1d(tried, [0]) if screens else np.arange(len(sizes))
    seen: list[list[int]] = []
    while True:
        search = StructureSearch(offered.take(tried), grid, curves)
        identified = search.variables.identified(search.net_moments())
        is_left = identified.widths > 0
        tried, variables = tried[is_left], identified.take(np.flatnonzero(is_left))
        if not len(tried):
            raise ValueError("Every covariate is zero or collinear with the curves.")
        if not np.array_equal(variables.widths, search.variables.widths):
            search = StructureSearch(variables, grid, curves)
        found = search.run(sizes[tried[first:]] if screens else None)
        sizes[:], sizes[tried] = 0, found
        kept = np.flatnonzero(sizes | offered.least)
        _check_count(int(offered.widths[kept].sum()) - first, design, "have an effect")
        if not screens or kept.tolist() in seen:
            break
        seen.append(kept.tolist())
        scores = _marginal_scores(offered, search)
        scores[kept] = -1
        room = max(spare // 2 - offered.widths[kept].sum(), 1)
        best = np.argsort(-scores, kind="stable")[: min(N_CANDIDATES, room)]
        tried = np.union1d(kept, best)
    aliases = identified.take(np.flatnonzero(~is_left)).covariates
    effects = np.clip(found, variables.least, VARYING)
    chance = search.inflation[1], search.reliability, search.margin
    return EffectStructure(grid, variables, effects, found, *chance, aliases), search


def leading_components(design: Design, searches: list[Search]) -> Floats:
    """Return the curves' columns that a first search holds."""
    count = min(most_columns(design.n_rows / (len(searches) or 1)), N_CANDIDATES)
    parts = [design.table[:, :0]]
    for span, search in zip(design.spans, searches, strict=True):
        columns = design.table[:, span]
        if search.components is not None:
            columns = columns @ search.components[:, :count]
        parts.append(columns[:, :count] if search.is_tuned else columns)
    return np.hstack(parts)


def _marginal_scores(offered: Variables, search: StructureSearch) -> Floats:
    """Return what each variable's first terms would gain alone, for each column."""
    design, grid = offered.design, search.grid
    weighted = search.residuals * np.sqrt(grid.weights)
    functions = grid.tents @ search.series[:, :3] * weighted[:, None]
    products = design.table[:, : design.n_scalars].T @ functions
    scores = np.zeros(len(offered.members))
    for j, variable in enumerate(offered.members):
        own = products[np.append(design.intercept, variable.columns)]
        scores[j] = np.sum((variable.coding.T @ own) ** 2)
    return np.asarray(scores / offered.widths.clip(1))


def _check_count(count: int, design: Design, verb: str) -> None:
    most = min(MAX_COVARIATES, design.n_rows - 1 - design.sizes[0])
    if count > most:
        raise ValueError(
            f"{count} covariates {verb}, and with {design.n_rows} rows at most {most} "
            'work. Drop or combine some, or use penalty="auto".'
        )
