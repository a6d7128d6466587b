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
from ..solvers.scad_path import Layout, Partialled, Path, partial_out
from ..typing import Bools, Floats, Ints
from .components import bic_penalty, first_minimum, serial_inflation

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

    A coefficient costs log n and a variable log d (Chen and Chen, 2008), times the
    variable's inflation. In one series, numbers share that of a typical one.
    """
    n, layout, ranks = design.n_rows, whole.layout, np.maximum(whole.ranks, 1)
    sizes = np.zeros((len(path.coef), len(layout.penalised)))
    entered = layout.penalised.searchsorted(path.columns[len(layout.fixed) :])
    sizes[:, entered] = np.abs(path.coef[:, len(layout.fixed) :])
    active = (layout.sums(sizes) > 0).astype(np.int64)
    costs = whole.factors**2 * (np.log(n) + np.log(max(len(ranks), 1)) / ranks)
    df, fit = active @ ranks, _lack_of_fit(design, whole, path, likelihood)
    complexity = bic_penalty(df, n, fixed_df, 1.0) * (active @ costs)
    complexity /= np.maximum(df, 1)
    typical = 1.0
    if shares_one_inflation(design, layout) and df.any():
        at = first_minimum(fit + complexity)
        residuals = design.table @ _residual_combination(design, path, at)
        typical = _typical_inflation(design, whole, residuals)
    return fit / typical + complexity, typical * complexity


def entry_cost(n_columns: Ints | int, n_rows: int, n_variables: ArrayLike) -> Floats:
    """Return the extended BIC's charge for a variable (Chen and Chen, 2008)."""
    return np.asarray(n_columns * np.log(n_rows) + np.log(np.maximum(n_variables, 1)))


def inflations(design: Design, whole: Partialled, coef: Floats) -> Floats:
    """Return how much more each variable gains by chance than among independent rows.

    The errors' dependence is that of what the fit with these coefficients leaves.
    """
    layout = whole.layout
    columns, variables = _standardised(design, whole, np.arange(len(whole.ranks)))
    is_fitted = layout.sums(np.abs(coef[layout.penalised]))[variables] > 0
    free = design.table[:, layout.fixed[design.penalty[layout.fixed] == 0]]
    fitted = np.hstack([free, columns[:, is_fitted]])
    basis = orth(fitted / column_norms(fitted.T @ fitted), 1e-7)
    residuals = orthogonal_part(design.residuals(coef), basis)
    errors = fit_working_model(basis, residuals, design.sampling)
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
    coef = _residual_combination(design, path, -1)
    moments = design.table.T @ design.table / n
    variance = coef @ moments @ coef * correction_inflation(moments, design)
    return np.asarray(n * path.loss / (variance or 1))


def shares_one_inflation(design: Design, layout: Layout) -> bool:
    """Return whether the rows are one series, and no variable on offer is a category.

    Without an intercept even a single dummy counts, as nothing has centred it.
    """
    dummies = design.categories if not len(design.intercept) else []
    has_dummies = any(np.isin(columns, layout.penalised).any() for columns in dummies)
    return design.sampling.is_series and not (layout.blocks or has_dummies)


def _typical_inflation(design: Design, whole: Partialled, residuals: Floats) -> float:
    """Return the median variable's inflation, with it and the errors taken as AR(1)."""
    persistence = _autocorrelations(design.table)[whole.layout.penalised]
    both = _autocorrelations(residuals[:, None]) * persistence
    return float(serial_inflation(np.median(both)))


def _autocorrelations(columns: Floats) -> Floats:
    lagged = np.einsum("ij,ij->j", columns[1:], columns[:-1])
    return ratio(lagged, sums_of_squares(columns))


def _changes(rows: Floats | Bools) -> Bools:
    """Return which rows differ from the one before."""
    return np.append(True, (rows[1:] != rows[:-1]).any(axis=1))


def _standardised(
    design: Design, whole: Partialled, variables: Ints
) -> tuple[Floats, Ints]:
    """Return some variables' standardised columns, and which each belongs to."""
    layout = whole.layout
    owners = np.repeat(np.arange(len(layout.sizes)), layout.sizes)
    wanted = np.flatnonzero(np.isin(owners, variables))
    columns = whole.rotated(design.table[:, layout.penalised])[:, wanted]
    columns -= design.table[:, layout.fixed] @ whole.regression[:, wanted]
    return columns / whole.scale[wanted], variables.searchsorted(owners[wanted])


def _residual_combination(design: Design, path: Path, at: int) -> Floats:
    """Return the combination of the table's columns that is a fit's residual."""
    combination = np.zeros(len(design.centres))
    combination[path.columns], combination[-1] = -path.coef[at], 1
    return combination
