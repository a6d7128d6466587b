"""How far to shrink one function: an average over priors, by restricted likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..typing import Floats
from .impacts import impact_roots
from .priors import FINE_WEIGHT, Priors
from .sufficient import Sufficient

# Prior over sampling variance, in the direction that the data see best.
RATIOS = 2.0 ** np.arange(-4, 44)
# Below this share of the response's variation, what is left is rounding.
EXACT = 1e-13
# A direction of which less gets through is left out of the fit.
LEAST_SHARE = 0.02
NEGLIGIBLE = 1e-4
# Intervals take the likelihood to this power (Grünwald and van Ommen, 2017). Few rows
# can favour a prior that is too smooth. Tuned: `numbers`.
TEMPERING = 0.7
# See `error_if_rough`. Tuned: `fixed_designs`.
ROUGH_SPREAD = 2
# There, smaller ratios count for less. That a function may be nearly zero is reason to
# shrink its estimate, but not to narrow its effects' intervals. Tuned: `weak_curves`.
VISIBLE_RATIO = 30
# By what the noise along a function's columns may exceed the noise beside them, as it
# does under unequal variances, a bend, or dependence that nothing tells of. Each has
# the prior weight 1 / itself. Without them, such noise passes for a rough effect.
# Tuned: `fixed_designs`.
EXCESS = 2.0 ** np.arange(5)


class Spectrum:
    """One prior in the coordinates where it and the data are both diagonal.

    Attributes
    ----------
    images : (k, r) R times the `functions`, orthogonal; the first has length 1.
    strengths : (r,) their squared lengths.
    variances : (RATIOS, r) the posterior variances of their coefficients, for errors of
        variance 1.
    """

    def __init__(self, data: Sufficient, root: Floats) -> None:
        seen = data.root @ root
        self.is_wide = seen.shape[1] > len(seen)
        values, axes = np.linalg.eigh(seen @ seen.T if self.is_wide else seen.T @ seen)
        top = values[-1] or 1.0
        count = max(np.count_nonzero(values > 1e-14 * top), 1) if self.is_wide else None
        self.strengths = np.maximum(values[::-1][:count] / top, 0)
        self._axes, self._unit = axes[:, ::-1][:, :count], top**-0.5
        self.data, self._root, self._seen = data, root, seen
        self.images = (
            self._axes * np.sqrt(self.strengths)
            if self.is_wide
            else seen @ self._axes * self._unit
        )
        self.variances = 1 / (1 / RATIOS[:, None] + self.strengths)

    @cached_property
    def _loadings(self) -> Floats:
        """The root's combinations that make the `functions`."""
        if not self.is_wide:
            return self._axes
        lengths = np.sqrt(self.strengths + (self.strengths == 0)) / self._unit
        return np.asarray(self._seen.T @ self._axes / lengths)

    @cached_property
    def functions(self) -> Floats:
        """Coefficients (m, r), uncorrelated under the prior, the best seen first."""
        return np.asarray(self._root @ self._loadings * self._unit)

    def error_root(self, estimate: Floats, mass: Floats, errors: Floats) -> Floats:
        """Return a root (m, ·) of an estimate's squared error, summed over RATIOS.

        Those have this ``mass``, and these variances of the errors.
        """
        used, weights = mass > 1e-9 * mass.max(), mass * errors
        means = self.variances[used] * (self.data.projections[:, 0] @ self.images)
        parts = [
            (self.functions @ means.T - estimate[:, None]) * np.sqrt(mass[used]),
            self.functions * np.sqrt(weights @ self.variances),
        ]
        if self.is_wide:  # The data say nothing on the rest of the prior.
            unseen = self._root * self._unit - self.functions @ self._loadings.T
            parts.append(unseen * np.sqrt(weights @ RATIOS))
        return np.hstack(parts)


def likelihoods(spectra: Sequence[Spectrum], data: Sufficient) -> tuple[Floats, Floats]:
    """Return log likelihoods and error variances (spectra, RATIOS, t) of the responses.

    The logarithms are relative to a response of length 1 that nothing explains.
    """
    df, projections, squares = max(data.df, 1), data.projections, data.gram.diagonal()
    fitted = np.array([s.variances @ (s.images.T @ projections) ** 2 for s in spectra])
    outside = (squares - np.sum(projections**2, axis=0)).clip(0)
    penalised = np.maximum(squares - fitted, EXACT * np.abs(squares) + 1e-300)
    excess = EXCESS[: None if data.has_excess else 1, None, None, None]
    left = np.maximum(penalised - outside, 0) / excess + outside + 1e-300
    likeliest = np.maximum(left / df, data.least_dispersion)
    misfit = df * (np.log(df * likeliest) - 1) + left / likeliest
    logs = -((len(projections) + 2) * np.log(excess) + misfit) / 2
    top = logs.max(axis=0)
    logs = top + np.log(np.exp(logs - top).sum(axis=0))
    edf = np.array([s.variances @ s.strengths for s in spectra])
    log_kept = [np.log(s.variances / RATIOS[:, None]).sum(axis=1) for s in spectra]
    # The likelihood levels off as the fit nears interpolation; this prior ends it.
    log_prior = np.array(log_kept) / 2 + np.log(np.maximum(data.df - edf, 1e-300) / df)
    log_prior[:, 1:][edf[:, 1:] > data.max_edf] = -np.inf
    return log_prior[..., None] + logs, likeliest[0] * df / max(df - 2, 1)


def posterior_masses(logs: Floats) -> Floats:
    """Return (spectra, RATIOS) probabilities, with none for a negligible prior."""
    masses = np.exp(logs - logs.max())
    masses[masses.sum(axis=1) <= NEGLIGIBLE * masses.sum()] = 0
    return np.asarray(masses / masses.sum())


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """A ridge regression that equals a posterior mean.

    Attributes
    ----------
    functions : (m, r) the combinations of the columns to regress on.
    penalty : (r,) of their coefficients.
    error_variance : its posterior mean.
    remainder : (m, m) the squared error beyond the ridge regression's covariance.
    sharp : the posterior probability of points of impact, which ``remainder`` ignores.
    """

    functions: Floats
    penalty: Floats
    error_variance: float
    remainder: Floats
    sharp: float = 0.0


def average_over_priors(pilot: Spectrum, priors: Priors) -> Shrinkage:
    """Return the posterior under a mixture of the priors, each at every strength.

    Each member's mean is a linear smoother, and so is their average. Its eigenvectors
    and eigenvalues give the ridge regression. The remainder holds what the data cannot
    see, and the disagreement between the members.
    """
    data, spikes, n_spread = pilot.data, priors.spikes, len(priors.roots)
    for root, weight in impact_roots(data, spikes) if spikes is not None else ():
        priors = priors.beside([root], FINE_WEIGHT * weight)
    log_prior = np.log(priors.probabilities)[:, None]
    spectra = [pilot, *(Spectrum(data, root) for root in priors.roots[1:])]
    logs, errors = (each[..., 0] for each in likelihoods(spectra, data))
    masses = posterior_masses(logs + log_prior)
    members = [(s, mass) for s, mass in zip(spectra, masses, strict=True) if mass.any()]
    smoother = np.hstack([s.functions * (mass @ s.variances) for s, mass in members])
    smoother = smoother @ np.hstack([s.images for s, _ in members]).T
    shares, axes = np.linalg.eigh(data.root @ smoother)
    count = max(np.count_nonzero(shares > LEAST_SHARE), 1)
    shares = shares[::-1][:count].clip(1e-6, 1 - 1e-14)
    functions = smoother @ axes[:, ::-1][:, :count] / shares

    estimate = smoother @ data.projections[:, 0]
    # Points of impact would give a band no width away from them.
    doubt = posterior_masses((TEMPERING * logs + log_prior)[:n_spread])
    doubted = np.flatnonzero(doubt.any(axis=1))
    roots = (spectra[j].error_root(estimate, doubt[j], errors[j]) for j in doubted)
    error_variance, sharp = float(np.vdot(masses, errors)), masses[n_spread:].sum()
    remainder = -functions * (error_variance * shares) @ functions.T
    for root in roots:
        remainder += root @ root.T
    return Shrinkage(functions, 1 / shares - 1, error_variance, remainder, sharp)


def error_if_rough(data: Sufficient, root: Floats, estimate: Floats) -> Floats:
    """Return an estimate's expected squared error (m, m) under one rough prior.

    The function may be larger where the data cannot see it than where they can, so the
    prior's spread is `ROUGH_SPREAD` times the one that they suggest.
    """
    spectrum = Spectrum(data, root)
    logs, errors = (each[0, :, 0] for each in likelihoods([spectrum], data))
    logs -= np.log1p(VISIBLE_RATIO / RATIOS)
    raised = RATIOS.searchsorted(ROUGH_SPREAD**2 * RATIOS).clip(max=len(RATIOS) - 1)
    mass = np.bincount(raised, posterior_masses(logs[None])[0]).astype(np.float64)
    root = spectrum.error_root(estimate, mass, errors)
    return root @ root.T


def most_likely(pilot: Spectrum) -> Shrinkage:
    """Return the posterior under the pilot prior alone, at its likeliest strength."""
    logs, errors = (each[0, :, 0] for each in likelihoods([pilot], pilot.data))
    at, m = logs.argmax(), len(pilot.functions)
    count = max(int(np.sum(pilot.variances[at] * pilot.strengths > LEAST_SHARE)), 1)
    penalty = np.full(count, 1 / RATIOS[at])
    return Shrinkage(pilot.functions[:, :count], penalty, errors[at], np.zeros((m, m)))
