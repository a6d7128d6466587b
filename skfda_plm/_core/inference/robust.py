"""The default covariance: the sandwich that suits how the rows were sampled."""

from dataclasses import replace

import numpy as np
from scipy import special

from ..errors.arma import ArmaProcess
from ..errors.working import (
    LEAST_SHOWN,
    MIN_DATES,
    RandomEffect,
    WorkingModel,
    fit_working_model,
    level_members,
)
from ..linalg import orthogonal_part, quadratic_forms, ratio, sums_of_squares
from ..sampling import Sampling
from ..typing import Floats, Ints
from .clusters import cluster_covariance
from .covariance import Covariance
from .hat import Hat
from .series import series_covariance

# With fewer groups than this, a long panel's evidence comes from its dates.
MIN_GROUPS = 8
# The level at which the sandwich over dates must exceed that over groups to count.
EXCESS_LEVEL = 0.1


def robust_covariance(
    influence: Floats,
    residuals: Floats,
    sampling: Sampling,
    hat: Hat,
    contrasts: Floats,
    model: WorkingModel | None = None,
) -> Covariance:
    """Estimate Cov(A'V) under unequal variances and any dependence that rows may have.

    Parameters
    ----------
    influence : (n, k) A, in coordinates that are not badly collinear. It is quickest to
        pass ``hat.basis`` itself, and the rest of the estimator in ``contrasts``.
    residuals : (n,) of the sorted rows.
    sampling : their groups and periods.
    hat : the fit that left the residuals. If its basis has no columns, what the fit has
        taken out of them is ignored.
    contrasts : (m, k) the combinations to report on.
    model : of the errors; by default it is estimated from the residuals.
    """
    groups, periods = sampling.groups, sampling.periods
    if groups is not None and not groups.any():
        groups, sampling = None, replace(sampling, groups=None)
    model = model or fit_working_model(hat.leading(), residuals, sampling)
    if sampling.crossed and groups is not None:
        cells = replace(sampling, crossed=())
        base = robust_covariance(influence, residuals, cells, hat, contrasts, model)
        white = WorkingModel(model.sigma2)
        of_cells, *of_factors = (
            cluster_covariance(
                influence, residuals, labels, hat.root(), contrasts, white
            )
            for labels in (groups, *sampling.crossed)
        )
        return _multiway(base, of_cells, of_factors)
    if sampling.is_series:
        process = model.serial.process if model.serial else None
        process = process or ArmaProcess(sigma2=model.sigma2)
        return series_covariance(
            influence, residuals, sampling.positions, hat, contrasts, process
        )

    dated = periods is not None and sampling.shared_time
    dates = np.unique(periods) if periods is not None and dated else np.arange(0)
    units = np.arange(len(influence)) if groups is None else groups
    fit = influence, residuals, hat, contrasts, model
    if periods is None or len(dates) < MIN_DATES:
        return _over_groups(*fit, units, dates)
    over_dates = _over_dates(*fit, np.searchsorted(dates, periods))
    if groups is None:
        return over_dates
    if groups.max() + 1 < MIN_GROUPS:
        most = _df_between(influence, hat, contrasts, groups)
        return replace(over_dates, df=np.minimum(over_dates.df, most))
    return _with_excess(_over_groups(*fit, units, dates), over_dates)


def _over_groups(
    influence: Floats,
    residuals: Floats,
    hat: Hat,
    contrasts: Floats,
    model: WorkingModel,
    groups: Ints,
    dates: Ints,
) -> Covariance:
    """Cluster by group, and add the shocks that groups share as one series."""
    shocks, within = model.shocks, replace(model, shocks=None)
    root = hat.root()
    if not shocks:
        return cluster_covariance(influence, residuals, groups, root, contrasts, within)
    level = model.offsets.whiten(residuals) if model.offsets else residuals
    means = shocks.members @ level
    own = residuals - (1 - np.sqrt(1 - shocks.share)) * (shocks.members.T @ means)
    basis, between, folded = _between(shocks, influence, hat, contrasts)
    of_groups = cluster_covariance(influence, own, groups, root, contrasts, within)
    return of_groups + series_covariance(basis, means, dates, between, folded)


def _over_dates(
    influence: Floats,
    residuals: Floats,
    hat: Hat,
    contrasts: Floats,
    model: WorkingModel,
    dates: Ints,
) -> Covariance:
    """Cluster the whitened rows by stretches of dates, and add the groups' offsets."""
    offsets, serial = model.offsets, replace(model, offsets=None)
    n_dates = dates.max() + 1
    # As many degrees of freedom as Lazarus, Lewis, Stock and Watson (2018) advise.
    stretches = dates * max(round(0.4 * n_dates ** (2 / 3)), MIN_GROUPS) // n_dates
    root = hat.root()
    white = serial.whiten(root)
    gram = white.T @ white + np.eye(root.shape[1]) - root.T @ root
    inverse = np.linalg.inv(np.linalg.cholesky(gram)).T
    white = white @ inverse
    # The residuals of GLS, for which the correction is exact under the model.
    innovations = model.whiten(residuals)
    covariance = cluster_covariance(
        serial.loadings(influence),
        orthogonal_part(innovations, white),
        stretches,
        white,
        contrasts,
        WorkingModel(model.sigma2),
    )
    if root.size:
        # As for one series, a noisy variance does less harm where GLS would do better.
        of_gls = contrasts @ (influence.T @ root) @ inverse
        best = model.sigma2 * np.sum(of_gls**2, axis=1)
        efficiency = ratio(best, covariance.working.diagonal()).clip(0.5, 1)
        covariance = replace(covariance, df=covariance.df / efficiency)
    if not offsets:
        return covariance
    _, between, folded = _between(offsets, influence, hat, contrasts)
    means = offsets.members @ residuals
    # The mean of the means' sum of squares, for offsets of variance 1.
    shown = len(means) - np.sum(between.root() ** 2)
    matrix = means @ means / max(shown, LEAST_SHOWN**2) * folded @ folded.T
    return covariance + Covariance.plain(matrix, between.df)


def _between(
    effect: RandomEffect, influence: Floats, hat: Hat, contrasts: Floats
) -> tuple[Floats, Hat, Floats]:
    """Return orthonormal influence, hat matrix and contrasts of the levels' means."""
    sums = effect.members @ influence
    basis = Hat.of_root(sums / np.linalg.norm(influence, axis=0)).basis
    between = Hat.of_root(effect.members @ hat.basis * np.sqrt(hat.shares.clip(max=1)))
    return basis, between, np.sqrt(effect.share) * contrasts @ (sums.T @ basis)


def _df_between(influence: Floats, hat: Hat, contrasts: Floats, groups: Ints) -> Floats:
    """Return the most degrees of freedom that a contrast of a few groups can have.

    Offsets that are too small to show among so few still move a contrast that compares
    groups. The limit is Satterthwaite's for that share of its influence; there is none
    where the fit has a level for each group.
    """
    members = level_members(groups, np.ones(len(groups)))[0]
    fitted = sums_of_squares(members @ hat.basis) @ hat.shares.clip(max=1)
    df = members.shape[0] - fitted
    between = sums_of_squares(members @ influence @ contrasts.T)
    share = ratio(between, quadratic_forms(contrasts, influence.T @ influence))
    return np.asarray(max(df, 1) / (share**2 * (df > LEAST_SHOWN) + 1e-300))


def _with_excess(first: Covariance, second: Covariance) -> Covariance:
    """Raise each variance to the second estimate, where that is clearly larger."""
    low, high = first.matrix.diagonal(), second.matrix.diagonal()
    clear = high > low * special.fdtri(second.df, first.df, 1 - EXCESS_LEVEL)
    part = np.sqrt(ratio((high - low) * clear, high))
    matrix = first.matrix + second.matrix * np.outer(part, part)
    return Covariance(matrix, first.working, np.where(clear, second.df, first.df))


def _multiway(
    base: Covariance, of_cells: Covariance, of_factors: list[Covariance]
) -> Covariance:
    """Add what clustering by each crossed factor finds beyond its cells.

    For two factors that is V₁ + V₂ - V₁₂ (Cameron, Gelbach and Miller, 2011), except
    that a factor never lowers a variance.
    """
    for factor in of_factors:
        excess = 1 - ratio(of_cells.matrix.diagonal(), factor.matrix.diagonal())
        part = np.sqrt(excess.clip(0))
        added = factor.matrix * np.outer(part, part)
        # The excess is a difference, and as noisy as the factor's whole estimate.
        base += Covariance(added, 0 * added, (factor.df * part**4).clip(1e-9))
    return base
