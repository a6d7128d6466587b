"""Gaussian priors under which a function is smooth, at many scales."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np

from ..typing import Floats

# Length scales of squared-exponential kernels, as shares of the domain.
# Tuned: `fixed_designs`.
COARSE_SCALES = (0.32, 0.16, 0.08)
FINE_SCALES = (0.04, 0.02, 0.01)
# The prior weight of a fine scale or of white noise, where a coarse prior has 1. Data
# that need such detail overrule it, and equal weights widen bands. Tuned: `numbers`.
FINE_WEIGHT = 0.01
# Lets bands hold bumps and jumps. Tuned: `fixed_designs`.
EXPONENTIAL_SCALE = 0.1
# The numbers of leading principal components that a prior may confine γ to.
# Tuned: `classes`.
COMPONENT_COUNTS = (2, 4, 8, 16)
# A prior on all components takes one for so many rows. Tuned: `numbers`.
ROWS_PER_COMPONENT = 10
# The powers of 1 + lag by which the spread of a lag's effect may fall. Tuned: `lags`.
DECAYS = (0.5, 1.5, 3.0)
# The same for the harmonics of a cycle, the pilot first. Tuned: `cycles`.
CYCLE_DECAYS = (2.0, 3.0, 1.0, 0.0)
N_WAVES = 40
FINE_ENOUGH = 400


@dataclass(frozen=True, eq=False)
class Priors:
    """Candidate priors for a function's m coefficients.

    Attributes
    ----------
    roots : each C is (m, r), and stands for the covariance τ²CC' with τ unknown. The
        first is the pilot, which suits most functions fairly well.
    weights : their prior probabilities, up to a factor; equal by default.
    rough : the root of the finest prior under which a function is still continuous.
    spikes : (m, p) each reading's own effect, where a few readings may act alone.
    """

    roots: Sequence[Floats]
    weights: Sequence[float] | None = None
    rough: Floats | None = None
    spikes: Floats | None = None

    @property
    def probabilities(self) -> Floats:
        """Each root's weight."""
        return np.ones(len(self.roots)) * (self.weights or 1)

    def beside(self, roots: Sequence[Floats], weight: float = 1.0) -> "Priors":
        """Return these priors and some others, each of this ``weight``."""
        weights = [*self.probabilities, *[weight] * len(roots)]
        return replace(self, roots=[*self.roots, *roots], weights=weights)


def smoothness_priors(
    points: Floats,
    to_coef: Floats,
    pieces: Sequence[slice] = (),
    n_waves: int = N_WAVES,
) -> Priors:
    """Return priors for a function on an interval.

    Parameters
    ----------
    points : (p,) increasing points that span the interval.
    to_coef : (m, p) gives the coefficients, in an orthonormal basis, of a function
        with these values at the points.
    pieces : runs of the points, between which the function may jump.
    n_waves : how many sines stand for a spline.
    """
    unit = (points - points[0]) / (points[-1] - points[0])
    roots = _roots(unit, to_coef, n_waves)
    if len(pieces) > 1:
        by_piece = (_roots(unit[piece], to_coef[:, piece], n_waves) for piece in pieces)
        jumping = [np.hstack(parts) for parts in zip(*by_piece, strict=True)]
        roots = jumping + roots
    weights = [1.0] * (3 + len(COARSE_SCALES)) + [FINE_WEIGHT] * len(FINE_SCALES)
    weights *= len(roots) // len(weights)
    return Priors([*roots, np.eye(len(to_coef))], [*weights, FINE_WEIGHT], roots[-1])


def component_roots(components: Floats, variances: Floats, n_rows: int) -> list[Floats]:
    """Return priors on the leading principal components (m, c), as spectra need.

    Zellner's g-priors suit an effect in one direction that varies little, such as a
    weak peak. The last, halfway to white noise, suits one that is spread over many.
    With few rows for each component, either would fit noise.
    """
    counts = [k for k in COMPONENT_COUNTS if k < 2 * len(variances) and 2 * k < n_rows]
    roots = [(components / variances**0.5)[:, :k] for k in counts]
    return [
        *roots,
        (components / variances**0.25)[:, : n_rows // ROWS_PER_COMPONENT + 1],
    ]


def decaying_roots(lags: Floats, to_coef: Floats) -> list[Floats]:
    """Return priors under which early lags have larger effects, which change faster.

    See Gasparrini, Scheipl, Armstrong and Kenward (2017).
    """
    logs = np.log1p(lags - lags[0])
    return [
        to_coef * np.exp(-decay * logs) @ _bell_waves(logs / logs[-1], scale)
        for scale, decay in product(COARSE_SCALES[::2], DECAYS)
    ]


def cycle_priors(harmonics: Floats) -> Priors:
    """Return priors for the coefficients of sines and cosines of these harmonics."""
    return Priors([np.diag(harmonics**-power) for power in CYCLE_DECAYS])


def _roots(unit: Floats, to_coef: Floats, n_waves: int) -> list[Floats]:
    if (run := len(unit) // FINE_ENOUGH) > 1:  # No prior varies within such a run.
        starts = np.arange(0, len(unit), run)
        unit = np.add.reduceat(unit, starts) / np.diff(starts, append=len(unit))
        to_coef = np.add.reduceat(to_coef, starts, axis=1)
    return [to_coef @ path for path in _stored_paths(unit.tobytes(), n_waves)]


@lru_cache(maxsize=4)
def _stored_paths(points: bytes, n_waves: int) -> list[Floats]:
    """Keep the paths of recent grids, since searches fit on one grid many times."""
    return list(_sample_paths(np.frombuffer(points), n_waves))


def _sample_paths(t: Floats, n_waves: int) -> Iterator[Floats]:
    """Yield functions on [0, 1] that span each prior, from coarse to fine."""
    orders = np.arange(1.0, n_waves + 1)
    line = np.column_stack([np.ones(len(t)), 12**0.5 * (t - 0.5)])
    # A cubic smoothing spline: a straight part, and bends.
    bends = np.sin(np.pi * np.outer(t, orders))
    bends -= 2 / np.pi * (orders % 2) / orders
    bends += 12 / np.pi * (1 - orders % 2) / orders * (t - 0.5)[:, None]
    yield np.column_stack([line, bends / orders**2])
    yield line
    # The exponential kernel's paths are continuous, and no more than that.
    frequencies = np.arange(n_waves * 3 // 2) * np.pi / (1 + 2 * EXPONENTIAL_SCALE)
    waves = np.cos(np.outer(t + EXPONENTIAL_SCALE, frequencies))
    waves[:, 0] /= 2**0.5
    yield waves / np.hypot(1, EXPONENTIAL_SCALE * frequencies)
    for scale in COARSE_SCALES + FINE_SCALES:
        yield _bell_waves(t, scale)


def _bell_waves(t: Floats, scale: float) -> Floats:
    """Return a root of the squared-exponential kernel (Solin and Särkkä, 2020)."""
    step = np.pi / (1 + 6 * scale)
    frequencies = np.arange(step, 4.5 / scale, step)
    waves = np.sin(np.outer(t + 3 * scale, frequencies))
    return np.asarray(waves * np.exp(-((frequencies * scale) ** 2) / 4))
