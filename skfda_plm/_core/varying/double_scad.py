"""The paper's doubly penalised estimate, solved to exact zeros and constants."""

from dataclasses import dataclass

import numpy as np

from ..solvers.scad_path import Descent
from ..solvers.scad_penalty import scad_derivative
from ..typing import Floats, Ints
from .kernel import KernelSmoother, LocalFit
from .variables import CONSTANT, VARYING, ZERO

LADDER_STEPS = 8
# As Boyd, Parikh, Chu, Peleato and Eckstein (2011, section 3.4.3) advise.
OVER_RELAXATION = 1.6


@dataclass(frozen=True, eq=False)
class ScadSolutions:
    """The ``coef`` (m, G, D) and ``effects`` (m, p) at m falling pairs of alphas."""

    alphas: Floats
    coef: Floats
    effects: Ints
    n_iter: int
    converged: bool


def double_scad(
    smoother: KernelSmoother,
    pilot: LocalFit,
    given: tuple[float | None, float | None],
    descent: Descent,
) -> ScadSolutions:
    """Minimise Σ_j π_j (a_j - ã_j)'G_j (a_j - ã_j) / 2 + Σ_k w_k ‖a_k‖ + w'_k ‖P a_k‖.

    Here ã is the ``pilot``, a local constant fit in which everything varies. The norms
    and the centring P are weighted by π, the points' shares of the rows. The weights w
    and w' are SCAD's slopes at ã's norms, times √m for a category of m columns. ADMM
    solves for a grid of the penalties that are not ``given``, all at once.
    """
    variables, shares = smoother.structure.variables, smoother.grid.shares
    owners, least = variables.owners, variables.least
    members = np.eye(len(least))[owners].T
    # K_h divides by the bandwidth. The common factor makes G a mean over rows.
    factors = 1 / np.minimum(pilot.widths, 2 * np.ptp(smoother.grid.points))
    gram = pilot.gram * (factors / (shares * factors @ pilot.masses))[:, None, None]

    def mean(values: Floats) -> Floats:
        return np.tensordot(shares, values, 1)

    parts = pilot.coef, pilot.coef - mean(pilot.coef)
    norms = [np.sqrt(members @ mean(part**2) / variables.widths) for part in parts]
    axes = [
        _ladder(norm[least < VARYING]) if alpha is None else [alpha]
        for alpha, norm in zip(given, norms, strict=True)
    ]
    alphas = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    curvature = np.linalg.eigvalsh(mean(gram))
    step = np.sqrt(curvature[0] * curvature[-1])
    to_zero, to_constant = (
        np.transpose([scad_derivative(norm, alpha, descent.shape) for alpha in axis])
        * ((least < effect) * np.sqrt(variables.widths) / step)[:, None]
        for norm, axis, effect in zip(norms, alphas.T, (CONSTANT, VARYING), strict=True)
    )

    pull = step * np.linalg.inv(gram + step * np.eye(len(owners)))
    start = pilot.coef[..., None]
    coef = np.repeat(start, len(alphas), axis=2)
    dual, n_iter, gap = np.zeros_like(coef), 0, np.inf
    while n_iter < descent.max_iter and gap > descent.tol**2:
        smooth = start + pull @ (coef - dual - start)
        dual += coef + OVER_RELAXATION * (smooth - coef)
        # The norms are nested, so their proximal map shrinks the centred part first.
        level = mean(dual)
        centred = dual - level
        spread = np.sqrt(members @ mean(centred**2))
        varies = _kept_share(spread, to_constant)
        kept = _kept_share(
            np.sqrt(members @ level**2 + (varies * spread) ** 2), to_zero
        )
        before, coef = coef, (kept * varies)[owners] * centred + kept[owners] * level
        dual -= coef
        gap = (members @ mean((smooth - coef) ** 2 + (coef - before) ** 2)).max()
        n_iter += 1
    effects = np.where(kept > 0, np.where(varies > 0, VARYING, CONSTANT), ZERO)
    return ScadSolutions(
        alphas,
        coef.transpose(2, 0, 1),
        np.maximum(effects.T, least),
        n_iter,
        bool(gap <= descent.tol**2),
    )


def _ladder(norms: Floats) -> Floats:
    """Return penalties around these norms: SCAD acts once one nears a norm."""
    largest = max(norms.max(), 1e-8)
    return np.geomspace(2 * largest, max(norms.min(), largest / 100) / 3, LADDER_STEPS)


def _kept_share(norm: Floats, threshold: Floats) -> Floats:
    return np.asarray(np.maximum(1 - threshold / np.maximum(norm, 1e-100), 0))
