"""SCAD with its penalty fixed, or chosen by extended BIC or cross-validation."""

from dataclasses import dataclass, replace

import numpy as np

from ..design import Design
from ..solvers.least_squares import CollinearError, least_squares, require_more_rows
from ..solvers.scad_path import Descent, Partialled, Path
from ..typing import Floats, Ints
from .components import first_minimum
from .folds import Folds
from .scad_bic import Likelihood, extended_bic, inflations, unshrunk
from .scad_subsamples import Subsamples

N_ALPHAS = 100
# The coarse path only finds where the grid should end.
PILOT = 0.7 ** np.arange(45)


@dataclass(frozen=True)
class Scad:
    """The penalty: ``alpha`` is a number, "bic" or "cv"; ``kept`` always stay in."""

    alpha: float | str
    kept: Ints
    descent: Descent


@dataclass(frozen=True)
class ScadFit:
    """The chosen coefficients (k,), and the covariates' path (d, n_alphas).

    ``complexity`` is what the extended BIC charges for the chosen ones.
    """

    coef: Floats
    alpha: float
    alphas: Floats
    coef_path: Floats
    criterion: Floats
    complexity: float
    n_iter: int
    converged: bool


def select(
    design: Design,
    scad: Scad,
    folds: Folds,
    barred: Ints,
    likelihood: Likelihood | None = None,
) -> tuple[ScadFit, Ints]:
    """Return the path, and the covariates that stay; ``barred`` ones never enter."""
    n_free = int(np.sum(design.penalty == 0)) - len(design.covariates)
    require_more_rows(design.n_rows, n_free + len(scad.kept))
    while True:
        fit = _fit_scad(design, scad, folds, design.whole_variables(barred), likelihood)
        nonzero = np.flatnonzero(fit.coef[design.covariates])
        selected = design.whole_variables(np.append(nonzero, scad.kept))
        support = independent_covariates(design, selected, scad.kept)
        if len(support) == len(selected):
            return fit, support
        redundant = np.setdiff1d(selected, support)
        # SCAD is flat for large coefficients, so it can keep a redundant covariate.
        if len(lost := np.setdiff1d(redundant, design.whole_variables(support))):
            barred = np.append(barred, lost[0])
            continue
        # Categories may share a level, such as "no garage". Then both stay, and the
        # other columns take over the effect of the dummy that is one too many.
        columns, coef = design.columns_with(support), fit.coef.copy()
        columns = columns[design.penalty[columns] == 0]
        spare = design.covariates[redundant]
        effect = design.table[:, spare] @ coef[spare]
        coef[columns] += np.linalg.lstsq(design.table[:, columns], effect)[0]
        coef[spare] = 0
        return replace(fit, coef=coef), support


def independent_covariates(design: Design, support: Ints, kept: Ints) -> Ints:
    """Return the covariates without redundant ones, of which none is in ``kept``."""
    while True:
        part = design.keep(support)
        if (n_free := np.count_nonzero(part.penalty == 0)) >= design.n_rows:
            raise ValueError(
                f"At this alpha the model keeps {n_free} parameters for "
                f'{design.n_rows} rows. Raise alpha, or let alpha="bic" choose it.'
            )
        try:
            least_squares(part)
        except CollinearError as error:
            involved = support[np.isin(part.covariates, error.columns)]
            if not len(candidates := np.setdiff1d(involved, kept)):
                raise
            singles = np.intersect1d(candidates, design.singles)
            redundant = (singles if len(singles) else candidates)[-1:]
            # A category is split only for another's sake, or its coding would matter.
            partners = np.concatenate([part.intercept, *part.categories])
            if not np.isin(error.columns, partners).all():
                redundant = design.whole_variables(redundant)
            support = np.setdiff1d(support, redundant)
        else:
            return support


def _fit_scad(
    design: Design,
    scad: Scad,
    folds: Folds,
    barred: Ints,
    likelihood: Likelihood | None,
) -> ScadFit:
    """Return the path and the point chosen on it."""
    samples = Subsamples(design, scad.kept, barred, likelihood)
    sampling = design.sampling
    is_unordered = sampling.periods is None and sampling.groups is None
    if scad.alpha != "bic" or is_unordered:
        return _follow_path(samples, scad, folds)
    # A subject's trait or a persistent series gains far more by chance than noise does.
    # The start is the empty model, as unrelated ones can absorb the errors' dependence.
    coef, whole = np.zeros(len(design.names)), samples.whole
    coef[samples.fixed] = whole.regression[:, -1]
    fit, seen, before = None, [], np.zeros(0)
    while (support := (coef != 0).tolist()) not in seen:
        seen.append(support)
        inflation = inflations(design, whole, coef)
        if fit is None or not np.array_equal(inflation, before):
            whole.set_inflation(before := inflation)
            fit = _follow_path(samples, scad, folds)
        coef = fit.coef
    assert fit is not None
    return fit


def _follow_path(samples: Subsamples, scad: Scad, folds: Folds) -> ScadFit:
    design, whole, likelihood = samples.design, samples.whole, samples.likelihood
    spare = max(design.n_rows - samples.fixed_df, 1)
    d = len(whole.layout.penalised)
    # A fit that nearly interpolates has no criterion worth reading.
    max_active = int(spare / (2 + np.log(max(d / spare, 1))))
    if 2 * d <= spare:
        max_active = d
    if isinstance(scad.alpha, str):
        alphas = _grid(whole, scad.descent, max_active)
    else:
        top = max(whole.alpha_max, scad.alpha)
        bottom = max(scad.alpha, 1e-6 * top)
        alphas = np.array([float(scad.alpha)])
        if top > scad.alpha:
            alphas = np.append(np.geomspace(top, bottom, N_ALPHAS)[:-1], scad.alpha)
        max_active = d
    path = whole.path(alphas, scad.descent, max_active)
    sweeps = path.sweeps.max()

    if scad.alpha == "cv":
        criterion, fold_sweeps = _validation_error(
            samples, alphas[: len(path.coef)], scad.descent, max_active, folds
        )
        sweeps, complexity = max(sweeps, fold_sweeps), 0 * criterion
        chosen = first_minimum(criterion)
    else:
        # A true effect is often still shrunk when noise enters. Judged as shrunk, the
        # true model would lose to larger ones.
        judged = unshrunk(design, path, len(samples.fixed))
        criterion, complexity = extended_bic(
            design, whole, judged, samples.fixed_df, likelihood
        )
        # The least shrunk point of the best support.
        chosen = -1 - (first_minimum(criterion[::-1]) if scad.alpha == "bic" else 0)
    coef = np.zeros((len(design.names), len(criterion)))
    coef[path.columns] = path.coef[: len(criterion)].T
    return ScadFit(
        coef[:, chosen].copy(),
        float(alphas[: len(criterion)][chosen]),
        alphas[: len(criterion)],
        coef[design.covariates],
        criterion,
        float(complexity[chosen]),
        int(min(sweeps, scad.descent.max_iter)),
        bool(sweeps <= scad.descent.max_iter),
    )


def _grid(whole: Partialled, descent: Descent, max_active: int) -> Floats:
    """Return alphas from an empty model to where a coarse path stops changing.

    A fixed ratio would stop short of small effects that sit beside a large one.
    """
    if whole.alpha_max == 0:
        return np.zeros(1)
    coarse = whole.alpha_max * PILOT
    loss = whole.path(coarse, descent, max_active).loss
    settled = np.argmax(loss - loss[-1] <= 1e-6 * abs(loss[-1]) + 1e-14 * loss[0])
    # A saturated path ends between the last alpha it reached and the next.
    end = len(loss) if len(loss) < len(coarse) else max(int(settled), 1)
    return np.geomspace(coarse[0], coarse[end], N_ALPHAS)


def _validation_error(
    samples: Subsamples, alphas: Floats, descent: Descent, max_active: int, folds: Folds
) -> tuple[Floats, int]:
    """Return the mean test loss at the alphas that every fold reaches."""
    # The first alpha stands for the empty model, in every fold.
    alphas = np.append(np.inf, alphas[1:])
    total, sweeps = np.zeros(len(alphas)), 0

    def solve(fold: Partialled) -> Path:
        return fold.path(alphas[: len(total)], descent, max_active)

    for loss, path in samples.test_losses(folds, solve):
        total = total[: len(loss)] + loss
        sweeps = max(sweeps, int(path.sweeps.max()))
    return total / sum(len(test) for _, test in folds), sweeps
