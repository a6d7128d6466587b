"""The sandwich for independent clusters, with Bell and McCaffrey's correction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..errors.effects import indicators
from ..errors.working import WorkingModel
from ..linalg import quadratic_forms, ratio, sums_of_squares
from ..typing import Floats, Ints
from .covariance import Covariance

# Past this leverage, the residuals show nothing of a direction.
FULL_LEVERAGE = 1 - 1e-7
# Below this, (I - H)^(-1/2) is I + H / 2 to within 4e-5.
SLIGHT_LEVERAGE = 0.01
CONTRASTS_AT_ONCE = 32


class Scores(NamedTuple):
    """An estimator whose error is A'V, and what is known of V.

    Attributes
    ----------
    influence, residuals : (n, k) A, and (n,).
    root : (n, j) R, where the residuals of white noise have covariance I - RR'.
    contrasts : (m, k) the combinations to report on.
    model : the errors' dependence, for the degrees of freedom.
    drift : (k,) what the scores sum to after a correction for measurement error; or 0.
    """

    influence: Floats
    residuals: Floats
    root: Floats
    contrasts: Floats
    model: WorkingModel
    drift: Floats


def cluster_covariance(scores: Scores, labels: Ints) -> Covariance:
    """Estimate Cov(A'V) by CR2, which for clusters of one row is HC2.

    Each cluster's residuals are multiplied by (I - H_gg)^(-1/2), which makes the
    sandwich unbiased for white noise (Bell and McCaffrey, 2002). Where they show
    nothing, as for a dummy that marks one cluster, the model supplies the variance.
    """
    influence, residuals, hat_root, contrasts, model, drift = scores
    (n, k), adjusted, seen = influence.shape, residuals.copy(), influence
    lost, unseen = np.zeros((2, k, k))
    for rows, axes, leverage in _leverages(hat_root, labels):
        full = leverage > FULL_LEVERAGE
        shown = np.sqrt(np.where(full, 1, 1 - leverage))
        along = np.einsum("gij,gi->gj", axes, residuals[rows])
        along *= np.where(full, -1, 1 / (shown * (1 + shown)))
        adjusted[rows] += np.einsum("gij,gj->gi", axes, along)
        own = influence.take(rows, axis=0)
        fitted = axes * own if rows.shape[1] == 1 else axes.mT @ own
        if full.any():
            unseen += fitted[full].T @ fitted[full]
            seen = influence.copy() if seen is influence else seen
            some = full.any(axis=1)
            seen[rows[some]] -= (axes[some] * full[some, None]) @ fitted[some]
            fitted[full] = 0
        lost += fitted.reshape(-1, k).T @ fitted.reshape(-1, k)
        del fitted, own

    def of_contrasts(columns: Floats) -> Floats:
        return np.asarray(contrasts @ (columns.T @ columns) @ contrasts.T)

    sums = indicators(labels, adjusted) @ influence
    if drift.any():
        sums -= np.outer(np.bincount(labels) / n, drift)
    matrix = of_contrasts(sums)
    loadings, by_cluster = model.loadings(seen), indicators(labels, np.ones(n))
    working = of_contrasts(loadings)
    # The square of a row's loadings times these is its share of each variance.
    units = contrasts.T * np.sqrt(ratio(np.ones(len(working)), working.diagonal()))
    some_units = np.array_split(units, len(contrasts) // CONTRASTS_AT_ONCE + 1, axis=1)
    concentration = np.concatenate(
        [sums_of_squares(by_cluster @ (loadings @ u) ** 2) for u in some_units]
    )
    total = quadratic_forms(contrasts, seen.T @ seen)
    hidden = ratio(quadratic_forms(contrasts, lost), total)
    # Satterthwaite's: the effective number of clusters, less what the fit has used.
    df = ratio(1 - hidden, concentration).clip(1)
    sandwich = Covariance(matrix, model.sigma2 * working, df)
    if seen is influence:
        return sandwich
    rest = model.sigma2 * contrasts @ unseen @ contrasts.T
    return sandwich + Covariance.plain(rest, max(n - hat_root.shape[1], 1))


def _leverages(root: Floats, labels: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Yield, for all g clusters of one size s, their rows (g, s), U and λ.

    A cluster's block of the hat matrix is UU', and U'U is diag(λ). The smaller of
    the two Gram matrices is decomposed, so a large cluster costs no s x s matrix.
    Where the leverage is slight, λ is taken as 0 and nothing is decomposed.
    """
    sizes, order = np.bincount(labels), np.argsort(labels, kind="stable")
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]) if root.size else ():
        rows = order[starts[sizes == size, None] + np.arange(size)]
        block = root.take(rows, axis=0)
        traces = np.einsum("gij,gij->g", block, block)
        if size == 1:
            yield rows, np.sqrt(traces)[:, None, None], traces[:, None]
            continue
        if (slight := traces < SLIGHT_LEVERAGE).any():
            yield rows[slight], block[slight], np.zeros((slight.sum(), root.shape[1]))
            rows, block = rows[~slight], block[~slight]
        if size <= root.shape[1]:
            leverage, axes = np.linalg.eigh(block @ block.mT)
            axes *= np.sqrt(leverage.clip(0))[:, None]
        else:
            leverage, axes = np.linalg.eigh(block.mT @ block)
            axes = block @ axes
        del block
        yield rows, axes, leverage
