"""The extended BIC of a SCAD path, with an allowance for dependent rows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth

from ..design import Design, submatrix
from ..errors.working import WorkingModel, fit_working_model
from ..families import Family
from ..linalg import column_norms, orthogonal_part, ratio, sums_of_squares
from ..solvers.least_squares import require_positive_definite
from ..solvers.scad_path import Partialled, Path, partial_out
from ..typing import Bools, Floats, Ints
from .components import bic_penalty

ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Likelihood:
    """What a working design approximates: the design before it was reweighted."""

    design: Design
    family: Family
    dispersion: float

    def deviances(self, columns: Ints, coef: Floats, rows: Ints) -> Floats:
        """Return these rows' deviance under each row of coefficients."""
        design, family, total = self.design, self.family, np.zeros(len(coef))
        for part in np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1):
            table = design.table[part]
            mean = family.mean(coef @ table[:, columns].T)
            weights = 1 if design.sample_weight is None else design.sample_weight[part]
            squares = family.unit_deviance(table[:, -1], mean) * weights
            total += squares.sum(axis=1)
        return total


def extended_bic(
    design: Design,
    whole: Partialled,
    path: Path,
    fixed_df: float,
    likelihood: Likelihood | None,
) -> tuple[Floats, Floats]:
    """Return the criterion, and what each point's size costs in lack of fit.

    Each variable's `entry_cost` is multiplied by its inflation.
    """
    n, layout, ranks = design.n_rows, whole.layout, np.maximum(whole.ranks, 1)
    sizes = np.zeros((len(path.coef), len(layout.penalised)))
    entered = layout.penalised.searchsorted(path.columns[len(layout.fixed) :])
    sizes[:, entered] = np.abs(path.coef[:, len(layout.fixed) :])
    active = (layout.sums(sizes) > 0).astype(np.int64)
    costs = whole.factors**2 / ranks * entry_cost(ranks, n, len(ranks))
    df = active @ ranks
    complexity = bic_penalty(df, n, fixed_df, 1.0) * (active @ costs) / df.clip(1)
    return _lack_of_fit(design, whole, path, likelihood) + complexity, complexity


def entry_cost(n_columns: Ints | int, n_rows: int, n_variables: ArrayLike) -> Floats:
    """Return the extended BIC's charge for a variable (Chen and Chen, 2008)."""
    return np.asarray(n_columns * np.log(n_rows) + np.log(np.maximum(n_variables, 1)))


def inflations(design: Design, whole: Partialled, coef: Floats) -> Floats:
    """Return how much more each variable gains by chance than among independent rows.

    The errors' dependence is that of what the fit with these coefficients leaves.
    """
    layout = whole.layout
    variables = np.repeat(np.arange(len(layout.sizes)), layout.sizes)
    columns = whole.rotated(design.table[:, layout.penalised])
    columns -= design.table[:, layout.fixed] @ whole.regression[:, :-1]
    columns /= whole.scale
    is_fitted = layout.sums(np.abs(coef[layout.penalised]))[variables] > 0
    free = design.table[:, layout.fixed[design.penalty[layout.fixed] == 0]]
    fitted = np.hstack([free, columns[:, is_fitted]])
    basis = orth(fitted / column_norms(fitted.T @ fitted), 1e-7)
    residuals = orthogonal_part(design.residuals(coef), basis)
    errors = fit_working_model(basis, residuals, design.sampling)
    if errors.is_white:
        return np.ones(len(layout.sizes))
    return np.maximum(chance_inflation(errors, residuals, columns, variables), 1)


def unshrunk(design: Design, path: Path, n_fixed: int) -> Path:
    """Return the path with least squares on each point's support."""
    supports = (path.coef != 0) | (np.arange(len(path.columns)) < n_fixed)
    is_new, columns = _changes(supports), np.append(path.columns, -1)
    table = design.table[:, columns]
    gram = table.T @ table + np.diag(np.append(design.penalty[path.columns], 0))
    if design.error_covariance is not None:
        gram -= design.n_rows * submatrix(design.column_errors(), columns)
    coef, loss = np.zeros(supports[is_new].shape), np.zeros(is_new.sum())
    for i, support in enumerate(supports[is_new]):
        solved, left = partial_out(gram, np.flatnonzero(support), np.array([-1]))
        coef[i, support], loss[i] = solved[:, 0], left.item() / design.n_rows
    points = is_new.cumsum() - 1
    return replace(path, coef=coef[points], loss=loss[points])


def chance_inflation(
    errors: WorkingModel, residuals: Floats, columns: Floats, variables: Ints
) -> Floats:
    """Return Σ Var(x'e) over each variable's columns x, over that for white noise."""
    white, loadings = errors.whiten(residuals), errors.loadings(columns)
    plain = np.bincount(variables, sums_of_squares(columns)) * (residuals @ residuals)
    loaded = np.bincount(variables, sums_of_squares(loadings)) * (white @ white)
    return ratio(loaded, plain)


def correction_inflation(moments: Floats, design: Design) -> float:
    """Return by how much, on average, correcting for errors inflates a chance gain."""
    errors = design.column_errors()
    is_inexact = errors.diagonal()[:-1] > 0
    inexact = np.flatnonzero(is_inexact)
    scale = np.sqrt(np.maximum(moments.diagonal(), errors.diagonal())[inexact])
    scale = np.outer(scale, scale)
    observed = partial_out(moments, np.flatnonzero(~is_inexact), inexact)[1] / scale
    signal = observed - errors[np.ix_(inexact, inexact)] / scale
    require_positive_definite(signal, design)
    return float(np.linalg.solve(signal, observed).diagonal().mean())


def _lack_of_fit(
    design: Design, whole: Partialled, path: Path, likelihood: Likelihood | None
) -> Floats:
    n = design.n_rows
    if likelihood:
        is_new = _changes(path.coef)
        coef = path.coef[is_new]
        deviances = likelihood.deviances(path.columns, coef, np.arange(n))
        deviances += coef**2 @ design.penalty[path.columns]
        return np.asarray(deviances[is_new.cumsum() - 1] / likelihood.dispersion)
    if design.error_covariance is None:
        return n * np.log(np.maximum(path.loss, 1e-12 * whole.variance or 1))
    # The corrected loss can be negative, so it is scaled and not logged.
    coef = np.zeros(len(design.centres))
    coef[path.columns], coef[-1] = -path.coef[-1], 1
    moments = design.table.T @ design.table / n
    variance = coef @ moments @ coef * correction_inflation(moments, design)
    return np.asarray(n * path.loss / (variance or 1))


def _changes(rows: Floats | Bools) -> Bools:
    """Return which rows differ from the one before."""
    return np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
