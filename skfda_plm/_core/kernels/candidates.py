"""Distances between curves, the kernels on them, and their Nyström features."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpstrf, dtrtri

from ..linalg import sums_of_squares
from ..typing import Floats

# Readings in the window of Savitzky and Golay's filter, at most a third of the curve.
# Tuned: `kernels`.
WINDOW = 11
# What varies by less than this share of its size is rounding.
FLAT_SHARE = 1e-10
# Landmarks that the others determine to this share of the prior variance are dropped.
DETERMINED = 1e-12


class View(NamedTuple):
    """A derivative of the curves, raw or each scaled to mean 0 and variance 1."""

    is_scaled: bool
    derivative: int

    def __str__(self) -> str:
        name = ("values", "1st derivative", "2nd derivative")[self.derivative]
        return "scaled " * self.is_scaled + name

    def of(self, values: Floats) -> Floats:
        """Return the view of each row of readings."""
        from scipy.ndimage import correlate1d

        if self.is_scaled:
            means = values.mean(axis=1, keepdims=True)
            spreads = values.std(axis=1, keepdims=True)
            is_flat = spreads <= FLAT_SHARE * np.abs(means)
            values = (values - means) / np.where(is_flat, np.inf, spreads)
        if not self.derivative:
            return values
        half = max(min(WINDOW, values.shape[1] // 3) // 2, 1)
        powers = np.vander(np.arange(-half, half + 1.0), 3, increasing=True)
        weights = np.linalg.pinv(powers)[self.derivative]
        return np.asarray(correlate1d(values, weights)[:, half:-half])


VIEWS = [View(*view) for view in product((False, True), range(3))]


class KernelShape(NamedTuple):
    """A Matérn kernel, or with a ``smoothness`` of 0 the linear one.

    The ``length`` scale is in root mean square distances between curves. A Gaussian
    kernel fits no better, and its predictions for an outlying curve can be wild.
    """

    smoothness: float = 0.0
    length: float = 1.0

    def __call__(self, inner: Floats, distances: Floats) -> Floats:
        """Return the kernel, given inner products and squared distances."""
        if not self.smoothness:
            return inner
        squares = distances * (2 * self.smoothness / self.length**2)
        scaled = np.sqrt(squares)
        factor = 1 + scaled if self.smoothness == 1.5 else 1 + scaled + squares / 3
        return np.asarray(factor * np.exp(-scaled))


SHAPES = [
    KernelShape(),
    KernelShape(1.5, 2),
    KernelShape(2.5, 16),
    KernelShape(2.5, 4),
    KernelShape(2.5, 1),
]
# Tuned: `kernels`.
CANDIDATES = list(product(VIEWS, SHAPES))


class Pairs(NamedTuple):
    """The inner products and squared distances (n, m) of rows and landmarks."""

    inner: Floats
    distances: Floats


@dataclass(frozen=True, eq=False)
class Metric:
    """A view, centred and scaled so that the landmarks' mean squared distance is 1."""

    view: View
    centre: Floats
    scale: float
    landmarks: Floats

    def points(self, values: Floats) -> Floats:
        """Return the rows in the view's standard units."""
        return (self.view.of(values) - self.centre) / self.scale

    def pairs(self, points: Floats) -> Pairs:
        """Compare points with the landmarks."""
        inner = points @ self.landmarks.T
        distances = sums_of_squares(points.T)[:, None] - 2 * inner
        distances += sums_of_squares(self.landmarks.T)
        return Pairs(inner, np.maximum(distances, 0, out=distances))


def metrics(landmarks: Floats) -> list[Metric]:
    """Return a metric for each view in which these curves differ."""
    found: list[Metric] = []
    size = np.abs(landmarks).max()
    for view in VIEWS:
        if view.derivative and landmarks.shape[1] < 3:
            continue
        seen = view.of(landmarks)
        centre, scale = seen.mean(axis=0), float(np.sqrt(2 * seen.var(axis=0).sum()))
        if not found or scale > FLAT_SHARE * (1 if view.is_scaled else size):
            scale = scale or 1.0
            found.append(Metric(view, centre, scale, (seen - centre) / scale))
    return found


class Kernel:
    """Features whose inner products are a kernel, exactly so at the landmarks."""

    def __init__(self, metric: Metric, shape: KernelShape, of_landmarks: Pairs) -> None:
        self.metric, self.shape = metric, shape
        upper, pivots, rank, _ = dpstrf(shape(*of_landmarks), tol=DETERMINED)
        self.kept = pivots[: max(rank, 1)] - 1
        self.root = np.triu(upper[:rank, :rank]) if rank else np.eye(1)

    @cached_property
    def to_features(self) -> Floats:
        """What turns `similarities` into features."""
        return np.asarray(dtrtri(self.root)[0])

    def similarities(self, pairs: Pairs) -> Floats:
        """Return the kernel between the rows and the landmarks that were kept."""
        return np.asarray(self.shape(*pairs).take(self.kept, axis=1))

    def features(self, pairs: Pairs) -> Floats:
        """Return the features of Williams and Seeger (2001)."""
        columns = self.similarities(pairs).T
        return np.asarray(dtrmm(1.0, self.to_features, columns, trans_a=1).T)

    def unexplained(self, values: Floats) -> Floats:
        """Return the prior variance at each curve that the features leave out."""
        points = self.metric.points(values)
        whole = self.shape(sums_of_squares(points.T), np.zeros(len(points)))
        seen = sums_of_squares(self.features(self.metric.pairs(points)).T)
        return np.asarray(np.maximum(whole - seen, 0))
