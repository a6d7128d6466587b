"""The default covariance: a sandwich over the clusters that suit the sampling."""

from dataclasses import replace

import numpy as np
from scipy import special

from ..errors.arma import NUDGE, ArmaProcess
from ..errors.effects import RandomEffect, Serial
from ..errors.working import WorkingModel, fit_working_model
from ..levels import LEVEL
from ..linalg import ratio, sums_of_squares
from ..sampling import Sampling
from ..typing import Floats, Ints
from .clusters import Scores, cluster_covariance
from .covariance import Covariance
from .hat import Hat

# The variation from fitting a process is measured on so many rows; it falls as 1/n.
VARIATION_ROWS = 2000
# A stretch has T to this power of the T dates. Longer ones cost tests their power, and
# shorter ones miss a drifting effect. Tuned: `series`.
STRETCH_POWER = 1 / 4
# Series are few up to T to this power. Tuned: `sites`.
FEW_SERIES = 1 / 3
# Up to this multiple of its expectation, the squared distance between least squares
# and GLS is put down to chance. Tuned: `omitted_driver`.
CHANCE_FACTOR = 2
# A variance that is r times the model's may rest on an r-th of the stretches. It loses
# degrees of freedom up to this factor. Tuned: `series`.
MAX_EXCESS = 3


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
    influence : (n, k) A, in coordinates that are not badly collinear.
    residuals : (n,) of the sorted rows.
    sampling : their groups and periods.
    hat : the fit that left the residuals.
    contrasts : (m, k) the combinations to report on.
    model : of the errors; by default it is estimated from the residuals.
    """
    groups, periods = sampling.groups, sampling.periods
    if groups is not None and not groups.any():
        groups, sampling = None, replace(sampling, groups=None)
    model = model or fit_working_model(hat.leading(), residuals, sampling)
    if len(contrasts) < influence.shape[1]:  # All that follows is linear in it.
        influence, contrasts = influence @ contrasts.T, np.eye(len(contrasts))
    drift = residuals @ influence * (hat.shares > 1).any()
    scores = Scores(influence, residuals, hat.root(), contrasts, model, drift)

    if periods is None or not sampling.shared_time:
        units = np.arange(len(influence)) if groups is None else groups
        covariance = cluster_covariance(scores, units)
    else:
        covariance = by_dates = _over_dates(scores, periods)
        # A few long series hold their evidence in their dates.
        if (
            groups is not None
            and groups[-1] + 1 > len(np.unique(periods)) ** FEW_SERIES
        ):
            covariance = _over_groups(scores, groups)
            # Shocks that only some series share show over dates alone, by an F test.
            variances = covariance.matrix.diagonal()
            critical = special.fdtri(by_dates.df, covariance.df, 1 - LEVEL)
            is_clear = by_dates.matrix.diagonal() > critical * variances
            bound = np.where(is_clear, variances, np.inf)
            covariance = _raised(covariance, by_dates, bound)
    if sampling.crossed and groups is not None:
        # For two factors this is V₁ + V₂ - V₁₂ (Cameron, Gelbach and Miller, 2011),
        # except that a factor never lowers a variance.
        plain = scores._replace(model=WorkingModel(model.sigma2))
        bound = cluster_covariance(plain, groups).matrix.diagonal()
        for labels in sampling.crossed:
            covariance = _raised(covariance, cluster_covariance(plain, labels), bound)
    return covariance


def _over_groups(scores: Scores, groups: Ints) -> Covariance:
    """Cluster by group, and let the model add the shocks that groups share."""
    model, residuals = scores.model, scores.residuals
    if shocks := model.shocks:
        means = shocks.members @ WorkingModel(offsets=model.offsets).whiten(residuals)
        residuals = residuals - (1 - np.sqrt(1 - shocks.share)) * means @ shocks.members
    within = scores._replace(residuals=residuals, model=replace(model, shocks=None))
    return _with_effect(cluster_covariance(within, groups), scores, shocks)


def _over_dates(scores: Scores, periods: Ints) -> Covariance:
    """Cluster the whitened rows by stretches of dates, and add the groups' offsets.

    The model writes V = Le, so A'V is (L'A)'e, a sum of nearly uncorrelated terms
    (Andrews and Monahan, 1992). Stretches of dates hold what it missed.
    """
    influence, _, _, contrasts, model, drift = scores
    dates, labels = np.unique(periods, return_inverse=True)
    stretches = labels * int(np.ceil(len(dates) ** (1 - STRETCH_POWER))) // len(dates)
    loadings, white = replace(model, offsets=None).loadings(influence), _of_gls(scores)
    terms = Scores(loadings, *white, contrasts, WorkingModel(model.sigma2), drift)
    found = cluster_covariance(terms, stretches)
    excess = ratio(found.matrix.diagonal(), found.working.diagonal())
    serial, columns = model.serial, influence[:VARIATION_ROWS]
    if shocks := model.shocks:
        serial, columns = shocks.serial, shocks.members @ influence
    # The sandwich makes up for some of the model's error, so the two do not add.
    of_process = _variation(serial, columns @ contrasts.T, len(dates))
    variation = np.maximum(2 * excess.clip(1, MAX_EXCESS) / found.df, of_process)
    found = replace(found, df=np.maximum(2 / variation, 1))
    return _with_effect(found, scores, model.offsets)


def _of_gls(scores: Scores) -> tuple[Floats, Floats]:
    """Return the whitened residuals of GLS, and their `Scores.root`.

    CR2 is exact for those. Whitening would blow up the error of least squares.
    """
    _, residuals, root, _, model, _ = scores
    if model.is_white:
        return residuals, root
    white, innovations = model.whiten(root), model.whiten(residuals)
    gram = white.T @ white
    # In these coordinates, the penalty is I - R'R.
    factor = np.linalg.cholesky(gram + np.eye(len(gram)) - root.T @ root)
    inverse = np.linalg.inv(factor).T
    step = (innovations @ white - residuals @ root) @ inverse
    # Where the two fits differ by far more than chance, GLS estimates something else,
    # and its residuals say little about least squares (Hausman, 1978).
    of_gls = model.sigma2 * np.sum((inverse.T @ gram @ inverse) ** 2)
    chance = max(np.sum(gram * model.spread(root)) - of_gls, 0)
    step *= min(CHANCE_FACTOR * chance / (step @ step or 1), 1)
    white = white @ inverse
    return innovations - white @ step, white


def _with_effect(
    covariance: Covariance, scores: Scores, effect: RandomEffect | None
) -> Covariance:
    """Add the variance that the model gives a random effect across the clusters.

    An effect too small to show among few levels still moves a contrast of them. So all
    of the variance along the levels has their degrees of freedom.
    """
    if not effect:
        return covariance
    influence, _, root, contrasts, model, _ = scores
    sums = effect.members @ WorkingModel(serial=model.serial).loadings(influence)
    along = sums @ contrasts.T * effect.scales[:, None]
    variation = np.full(len(contrasts), 2 / effect.df(root))
    if effect is model.shocks:
        variation += _variation(effect.serial, along, len(along))
    if serial := effect.serial:
        along = serial.loadings(along) * np.sqrt(serial.process.sigma2)
    between = model.sigma2 * along.T @ along
    added = effect.share * between
    matrix, working = covariance.matrix + added, covariance.working + added
    share = ratio(between.diagonal(), working.diagonal()).clip(max=1)
    variation = share**2 * variation + (1 - share) ** 2 * 2 / covariance.df
    return Covariance(matrix, working, np.maximum(2 / variation, 1))


def _variation(serial: Serial | None, influence: Floats, n_dates: int) -> Floats:
    """Return the squared coefficients of variation that a process gives variances.

    This is the delta method, on the first rows if ``influence`` has no more. A process
    that was found to be white might still have been an AR(1).
    """
    process = serial.process if serial else ArmaProcess((1, 0), 1.0, np.zeros(1))
    rows = serial.positions[: len(influence)] if serial else np.arange(len(influence))
    variance, *moved = (
        sums_of_squares(each.loadings(influence, rows))
        for each in (process, *process.nudged(n_dates))
    )
    return sums_of_squares(ratio(np.array(moved) - variance, variance) / NUDGE)


def _raised(base: Covariance, other: Covariance, bound: Floats) -> Covariance:
    """Add what the other's variances have beyond a bound, with its correlations."""
    share = 1 - ratio(bound.clip(max=other.matrix.diagonal()), other.matrix.diagonal())
    added = other.matrix * np.sqrt(np.outer(share, share))
    # A difference is as noisy as the whole estimate.
    total = base + Covariance(added, 0 * added, np.maximum(other.df * share**2, 1e-9))
    return replace(total, df=total.df.clip(np.minimum(base.df, other.df)))
