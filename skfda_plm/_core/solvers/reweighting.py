"""Iteratively reweighted least squares, for counts, positive responses and classes."""

from dataclasses import replace

import numpy as np

from ..design import Design
from ..families import Family
from ..typing import Floats
from .least_squares import LeastSquares, least_squares

MAX_STEPS = 100
# Under separation each step adds about 1 to some predictor, for ever.
DIVERGING_STEPS = 12
# With fewer, a maximum that exists is often absurd (Vittinghoff and McCulloch, 2007).
EVENTS_PER_COVARIATE = 5
# The mean predictor's prior is ten times as wide, much as in Gelman et al. (2008).
MEAN_SPREAD = 1e-2


def reweighted_least_squares(
    design: Design, family: Family, start: Floats | None = None, tol: float = 1e-7
) -> LeastSquares:
    """Return the last step of Fisher scoring, from the linear predictor ``start``.

    Where the likelihood has no maximum, or events are few, all coefficients get a
    weak prior.
    """
    if family.is_linear:
        return least_squares(design)
    predictor = family.start(design) if start is None else start
    # Only a response at the edge of the mean's range can be fitted ever better.
    can_diverge = bool(np.isin(design.target, family.bounds).any())
    are_few = family.n_events(design) < EVENTS_PER_COVARIATE * len(design.singles)
    solution = None
    if not (can_diverge and are_few):
        solution = _score(design, family, predictor, tol, give_up=can_diverge)
    if solution is None:
        design = with_weak_prior(design, family)
        solution = _score(design, family, family.start(design), tol, give_up=False)
    assert solution is not None
    return solution


def with_weak_prior(design: Design, family: Family) -> Design:
    """Return the design with a prior on each coefficient that has no penalty.

    A category's prior is on its standardised effect as a whole, so that it does not
    depend on the reference level.
    """
    free, axes = design.penalty == 0, None
    spread = np.mean(design.regressors**2, axis=0)
    spread[design.intercept] = MEAN_SPREAD
    if design.categories:
        scalars = design.table[:, : design.n_scalars]
        means = scalars.mean(axis=0)
        variables = np.append(design.intercept - 1, design.variables)
        moments = scalars.T @ scalars / design.n_rows - np.outer(means, means)
        moments *= variables[:, None] == variables
        moments += MEAN_SPREAD * np.outer(means, means)
        spread[: len(means)] = moments.diagonal()
        axes = np.linalg.cholesky(moments).T / np.sqrt(moments.diagonal())[:, None]
    # Pearson's dispersion about the mean makes the prior free of a rate's units.
    flat = family.flat(design)
    pearson = family.row_scales(design, flat) * family.working_residuals(design, flat)
    variance = family.weak_prior**2 / spread
    return replace(
        design,
        penalty=np.where(free, np.mean(pearson**2) / variance, design.penalty),
        prior_variance=np.where(free, variance, design.prior_variance),
        scalar_axes=axes,
    )


def _score(
    design: Design, family: Family, predictor: Floats, tol: float, give_up: bool
) -> LeastSquares | None:
    """Return the solution, or with ``give_up`` None if it runs off to infinity."""
    coef, loss, root = None, np.inf, design.penalty_root
    for step in range(MAX_STEPS):
        solution = least_squares(family.linearised(design, predictor))
        new = solution.coef
        moved = design.regressors @ new
        for _ in range(30):  # Halves a step that overshoots.
            if (change := np.abs(moved - predictor).max()) <= tol:
                return solution
            new_loss = family.deviance(design, moved) + float(np.sum((root @ new) ** 2))
            if coef is None or new_loss <= loss * (1 + 1e-9) + 1e-12:
                break
            new, moved = (new + coef) / 2, (moved + predictor) / 2
        if give_up and step >= DIVERGING_STEPS and change > 0.9:
            return None
        coef, loss, predictor = new, new_loss, moved
    return solution
