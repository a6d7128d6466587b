"""The whole varying-coefficient fit, from arrays in the user's units."""

from dataclasses import dataclass

import numpy as np

from ..typing import Floats, Ints
from .bins import IndexBins, bin_index
from .criterion import (
    SeriesFits,
    StructureCriterion,
    calibrate,
    score_inflation,
    structure_of,
)
from .local import KERNELS, LocalFit, fit_local
from .penalized import KernelObjective
from .problem import (
    AliasedColumnsError,
    Effect,
    Problem,
    UnusableColumnsError,
    index_basis,
    make_problem,
)
from .scaling import Scaling, standardize
from .screening import MAX_COVARIATES, screen

# Enough to read structures off a path that only starts the search.
PATH_TOL = 1e-3
PATH_ITER = 200


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters; None stands for a value that is to be tuned."""

    bandwidth: float | None = None
    kernel: str = "epanechnikov"
    penalize: bool = True
    alpha_zero: float | None = None
    alpha_constant: float | None = None
    scad_shape: float = 3.7
    refit: bool = True
    tol: float = 1e-7
    max_iter: int = 10_000

    @property
    def searches(self) -> bool:
        """Whether the structure may be one that no pair of penalties gives."""
        return self.refit and self.alpha_zero is None and self.alpha_constant is None


@dataclass(frozen=True, eq=False)
class Selection:
    """A structure, and the paper's estimate (n_bins, d) at the chosen penalties."""

    structure: Ints
    coef: Floats
    alphas: tuple[float, float] = (0.0, 0.0)
    n_iter: int = 1
    converged: bool = True


@dataclass(frozen=True, eq=False)
class VaryingFit:
    """A fitted model. The first five attributes are in the user's units.

    Attributes
    ----------
    structure : ndarray of shape (n_columns,)
        The `Effect` of each column.
    grid : ndarray of shape (n_points,)
    coef : ndarray of shape (n_points, n_columns)
    bandwidth : float
    widths : ndarray of shape (n_points,)
        The bandwidth at each point, after widening.
    aliased : ndarray
        Covariates set to zero because other columns and the index determine them.
    refit : LocalFit
        The local linear refit, to which standard errors refer.
    """

    structure: Ints
    grid: Floats
    coef: Floats
    bandwidth: float
    widths: Floats
    aliased: Ints
    selection: Selection
    refit: LocalFit
    problem: Problem
    scaling: Scaling
    settings: Settings

    @property
    def widened_share(self) -> float:
        """Share of the rows whose window had to be wider than the bandwidth."""
        bins = self.problem.bins
        widths = self.widths[bins.centre_points]
        return float(bins.shares @ ((widths > self.bandwidth) | np.isinf(widths)))

    def coef_at(self, index: Floats, column: int) -> Floats:
        """Interpolate a coefficient; past the grid's ends it keeps its last value."""
        return np.asarray(np.interp(index, self.grid, self.coef[:, column]))

    def predict(self, index: Floats, columns: Floats) -> Floats:
        """Return the regression mean of each row."""
        is_constant = self.structure == Effect.CONSTANT
        mean: Floats = columns @ (self.coef[0] * is_constant)
        for k in np.flatnonzero(self.structure == Effect.VARYING).tolist():
            mean += columns[:, k] * self.coef_at(index, k)
        return mean


def fit_varying(
    index: Floats,
    columns: Floats,
    y: Floats,
    *,
    given: Ints,
    error: Floats,
    settings: Settings,
) -> VaryingFit:
    """Find each covariate's effect and estimate it.

    Parameters
    ----------
    index, y : ndarray of shape (n,)
        In time order. The index takes at least two values.
    columns : ndarray of shape (n, n_columns)
        The intercept, the scores, then the covariates.
    given : ndarray of shape (n_columns,)
        ``VARYING``, ``CONSTANT`` and ``ZERO`` for those three kinds of column.
    error : ndarray of shape (n_columns, n_columns)
        Covariance of the measurement errors.
    settings : Settings
    """
    bins = bin_index(index)
    bandwidth = None if settings.bandwidth is None else settings.bandwidth / bins.span
    problem, scaling, aliased = _prepare(bins, columns, y, given, error, settings)
    criterion, sizes = calibrate(SeriesFits(problem), np.sum(given == Effect.ZERO))
    noise = _score_moments(problem, criterion.fits.residuals(sizes))

    def smooth(structure: Ints, degree: int) -> LocalFit:
        kernel = KERNELS[settings.kernel]
        return fit_local(problem, structure, degree, kernel, bandwidth, noise)

    all_varying = np.where(problem.is_covariate, Effect.VARYING, problem.given)
    pilot = smooth(all_varying, degree=0)
    selection = Selection(all_varying, pilot.coef(len(all_varying)))
    if settings.penalize and problem.is_covariate.any():
        selection = _select(problem, pilot, criterion, sizes, settings)
    refit = smooth(selection.structure, degree=1)

    shown = refit if settings.refit else pilot
    coef = refit.on_grid(problem) if settings.refit else selection.coef[bins.nearest]
    structure = np.zeros_like(given)
    structure[scaling.used] = selection.structure
    return VaryingFit(
        structure,
        bins.user_grid,
        scaling.to_user(coef),
        shown.bandwidth * bins.span,
        shown.windows.widths[bins.nearest] * bins.span,
        aliased,
        selection,
        refit,
        problem,
        scaling,
        settings,
    )


def _prepare(
    bins: IndexBins,
    columns: Floats,
    y: Floats,
    given: Ints,
    error: Floats,
    settings: Settings,
) -> tuple[Problem, Scaling, Ints]:
    """Standardise; under a penalty, set aside covariates that cannot enter."""
    data, scaling = standardize(columns, y, centre=given[0] == Effect.VARYING)
    n_given = int(np.count_nonzero(given))
    room = min(MAX_COVARIATES, (len(y) - n_given) / 2)
    if settings.penalize and len(given) - n_given > room:
        basis = index_basis(bins, n_given)[bins.labels, :3]
        always = data[:, :n_given]
        if given[0] == Effect.VARYING:
            always = np.column_stack([always, basis[:, 1:]])
        kept = screen(data[:, n_given:-1], data[:, -1], always, basis)
        if len(kept) > MAX_COVARIATES:
            raise ValueError(
                f"More than {MAX_COVARIATES} covariates have an effect, and at most "
                f"{MAX_COVARIATES} can be smoothed together. Drop or combine some."
            )
        # A model needs one column, even if it then gets no effect.
        kept = kept if n_given + len(kept) else np.arange(1)
        data, scaling = scaling.keep(data, np.r_[:n_given, n_given + kept])

    aliased = np.zeros(0, dtype=np.int64)
    while True:
        used = scaling.used
        try:
            problem = make_problem(bins, data, scaling.error(error), given[used])
        except UnusableColumnsError as fault:
            culprits = used[fault.columns]
            droppable = settings.penalize and isinstance(fault, AliasedColumnsError)
            if not droppable or given[culprits].any() or len(culprits) == len(used):
                raise type(fault)(culprits) from None
            aliased = np.union1d(aliased, culprits)
            data, scaling = scaling.keep(data, np.flatnonzero(~np.isin(used, culprits)))
        else:
            return problem, scaling, aliased


def _score_moments(problem: Problem, residuals: Floats) -> Floats:
    """Return the binned moments of residual times column, to choose bandwidths."""
    scores = problem.data[:, :-1] * residuals[:, None]
    # Where the index is time, a narrow window would take dependent errors for signal.
    same_bin = np.diff(problem.bins.labels) == 0
    scores *= np.sqrt(score_inflation(scores, same_bin))
    return problem.bins.moments(scores)


def _select(
    problem: Problem,
    pilot: LocalFit,
    criterion: StructureCriterion,
    searched: Ints,
    settings: Settings,
) -> Selection:
    """Solve the penalised problem over a grid, and score its structures by refits."""
    objective = KernelObjective.from_pilot(problem, pilot)
    alphas = objective.alpha_pairs(settings.alpha_zero, settings.alpha_constant)
    tol, max_iter = settings.tol, settings.max_iter
    if settings.searches:
        tol, max_iter = max(tol, PATH_TOL), min(max_iter, PATH_ITER)
    path = objective.solve(alphas, settings.scad_shape, tol, max_iter)
    converged = path.converged or path.n_iter < settings.max_iter

    distinct, which = np.unique(
        path.structures[:, objective.penalized], axis=0, return_inverse=True
    )
    candidates = [criterion.best_sizes(effects) for effects in distinct]
    winner = int(np.argmin([criterion(sizes) for sizes in candidates]))
    # The grid descends, so the last pair with this structure shrinks it least.
    pair = np.flatnonzero(which.ravel() == winner)[-1]

    structure = problem.given.copy()
    structure[problem.is_covariate] = distinct[winner]
    if settings.searches:
        sizes = min(searched, criterion.improve(candidates[winner]), key=criterion)
        structure = structure_of(problem, sizes)
    coef = pilot.coef(len(structure))
    coef[:, pilot.varying] = path.coef[pair]
    chosen = float(alphas[pair, 0]), float(alphas[pair, 1])
    return Selection(structure, coef, chosen, path.n_iter, converged)
