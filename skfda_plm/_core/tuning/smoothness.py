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
RATIOS = np.exp(np.arange(-3, 30, 0.5))
# Below this share of the response's variation, what is left is rounding.
EXACT = 1e-13
# A direction of which less gets through is left out of the fit.
LEAST_SHARE = 0.02
NEGLIGIBLE = 1e-4
# The log prior of the ratios for intervals. That a function may be nearly zero is
# reason to shrink its estimate, but must not narrow them.
VISIBLE = -np.log1p(30 / RATIOS)
# Intervals take the likelihood to this power (Grünwald and van Ommen, 2017). Few rows
# can favour a prior that is too smooth, and at 1 more of the audit's bands fail.
TEMPERING = 0.7
# By what the noise along a function's columns may exceed the noise beside them, as it
# does under unequal variances, a bend, or dependence that nothing tells of. Each has
# the prior weight 1 / itself. Without them, such noise passes for a rough effect.
EXCESS = 2.0 ** np.arange(5)


class Spectrum:
    """One prior in the coordinates where it and the data are both diagonal.

    Attributes
    ----------
    functions : (m, r) uncorrelated under the prior, the best seen first.
    images : (k, r) R times those, orthogonal; the first has length 1.
    strengths : (r,) their squared lengths.
    unseen : (m, s) the root of the rest of the prior, which the data say nothing on.
    """

    def __init__(self, data: Sufficient, root: Floats) -> None:
        seen = data.root @ root
        if is_wide := seen.shape[1] > len(seen):
            strengths, axes = np.linalg.eigh(seen @ seen.T)
            real = strengths > 1e-14 * strengths[-1]
            real[-1] = True
            strengths = strengths[real]
            axes = seen.T @ axes[:, real] / np.sqrt(strengths + (strengths == 0))
        else:
            strengths, axes = np.linalg.eigh(seen.T @ seen)
        axes, top = axes[:, ::-1], strengths[-1] or 1.0
        root = root / np.sqrt(top)
        self.data, self.strengths = data, strengths[::-1].clip(0) / top
        self.functions, self.images = root @ axes, seen @ axes / np.sqrt(top)
        self.unseen = root - self.functions @ axes.T if is_wide else root[:, :0]
        # The posterior variance of each function's coefficient, for unit errors.
        self.variances = RATIOS[:, None] / (1 + RATIOS[:, None] * self.strengths)

    @cached_property
    def fit(self) -> tuple[Floats, Floats]:
        """The `likelihood` of the first response."""
        logs, errors = self.likelihood(self.data.projections, self.data.gram[0])
        return logs[:, 0], errors[:, 0]

    def left(self, projections: Floats, squares: Floats) -> Floats:
        """Return the penalised sums of squares (RATIOS, t) that the fits leave."""
        left = squares - self.variances @ (self.images.T @ projections) ** 2
        return np.asarray(np.maximum(left, EXACT * np.abs(squares) + 1e-300))

    def likelihood(self, projections: Floats, squares: Floats) -> tuple[Floats, Floats]:
        """Return log likelihoods and error variances (RATIOS, t), up to a constant."""
        data, kept = self.data, self.variances / RATIOS[:, None]
        df, rank = max(data.df, 1), len(projections)
        outside = (squares - np.sum(projections**2, axis=0)).clip(0)
        inside = (self.left(projections, squares) - outside).clip(0)
        excess = EXCESS[: None if data.has_excess else 1, None, None]
        left = inside / excess + outside + 1e-300
        likeliest = np.maximum(left / df, data.least_dispersion)
        misfit = df * (np.log(df * likeliest) - 1) + left / likeliest
        logs = -((rank + 2) * np.log(excess) + misfit) / 2
        top = logs.max(axis=0)
        logs = top + np.log(np.exp(logs - top).sum(axis=0))
        # The likelihood levels off as the fit nears interpolation; this prior ends it.
        spare = np.maximum(data.df - (1 - kept).sum(axis=1), 1e-300)
        log_prior = np.log(kept).sum(axis=1) / 2 + np.log(spare / df)
        log_prior[1:][(1 - kept[1:]).sum(axis=1) > data.max_edf] = -np.inf
        return log_prior[:, None] + logs, likeliest[0] * df / max(df - 2, 1)

    def squared_error(self, estimate: Floats, mass: Floats) -> Floats:
        """Return an estimate's squared error (m, m), summed over the RATIOS' masses."""
        errors = self.fit[1]
        means = self.variances * (self.data.projections[:, 0] @ self.images)
        centre = mass @ means / mass.sum()
        means, bias = means - centre, self.functions @ centre - estimate
        inner = means.T * mass @ means + np.diag(mass * errors @ self.variances)
        matrix = self.functions @ inner @ self.functions.T + mass.sum() * np.outer(
            bias, bias
        )
        return np.asarray(
            matrix + mass * errors @ RATIOS * (self.unseen @ self.unseen.T)
        )


class Mixture:
    """The posterior over some priors, each at every strength."""

    def __init__(
        self, spectra: Sequence[Spectrum], log_prior: Floats, power: float = 1.0
    ) -> None:
        """Take the prior's logarithm by spectrum and ratio, up to a constant."""
        logs = power * np.array([spectrum.fit[0] for spectrum in spectra]) + log_prior
        masses = np.exp(logs - logs.max())
        masses[masses.sum(axis=1) <= NEGLIGIBLE * masses.sum()] = 0
        members = zip(spectra, masses / masses.sum(), strict=True)
        self.members = [(s, mass) for s, mass in members if mass.any()]

    def smoother(self) -> Floats:
        """Return (m, k) what turns the projections into the posterior mean."""
        each = (s.functions * (w @ s.variances) @ s.images.T for s, w in self.members)
        return np.asarray(sum(each))

    def error_variance(self) -> float:
        """Return its posterior mean."""
        return float(sum(mass @ spectrum.fit[1] for spectrum, mass in self.members))

    def squared_error(self, estimate: Floats) -> Floats:
        """Return an estimate's expected squared error (m, m)."""
        return np.asarray(sum(s.squared_error(estimate, w) for s, w in self.members))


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
    mixture = Mixture(spectra, log_prior)
    smoother, error_variance = mixture.smoother(), mixture.error_variance()
    shares, axes = np.linalg.eigh(data.root @ smoother)
    count = max(np.count_nonzero(shares > LEAST_SHARE), 1)
    shares = shares[::-1][:count].clip(1e-6, 1 - 1e-14)
    functions = smoother @ axes[:, ::-1][:, :count] / shares

    estimate = smoother @ data.projections[:, 0]
    # Points of impact would give a band no width away from them.
    doubt = Mixture(spectra[:n_spread], log_prior[:n_spread] + VISIBLE, TEMPERING)
    remainder = doubt.squared_error(estimate)
    remainder -= functions * (error_variance * shares) @ functions.T
    sharp = sum(mass.sum() for s, mass in mixture.members if s in spectra[n_spread:])
    return Shrinkage(functions, 1 / shares - 1, error_variance, remainder, sharp)


def error_if_rough(data: Sufficient, root: Floats, estimate: Floats) -> Floats:
    """Return an estimate's expected squared error (m, m) under one rough prior.

    The function may be larger where the data cannot see it than where they can, so the
    prior's spread is twice the one that they suggest.
    """
    spectrum = Spectrum(data, root)
    ((_, mass),) = Mixture([spectrum], VISIBLE).members
    doubled = RATIOS.searchsorted(4 * RATIOS).clip(max=len(RATIOS) - 1)
    return spectrum.squared_error(estimate, np.bincount(doubled, mass).astype(float))


def most_likely(pilot: Spectrum) -> Shrinkage:
    """Return the posterior under the pilot prior alone, at its likeliest strength."""
    logs, errors = pilot.fit
    at, m = logs.argmax(), len(pilot.functions)
    count = max(int(np.sum(pilot.variances[at] * pilot.strengths > LEAST_SHARE)), 1)
    penalty = np.full(count, 1 / RATIOS[at])
    return Shrinkage(pilot.functions[:, :count], penalty, errors[at], np.zeros((m, m)))
