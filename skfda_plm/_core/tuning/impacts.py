"""Priors under which a curve acts at a few points only."""

from collections.abc import Iterator

import numpy as np

from ..linalg import orthogonal_part, orthonormal
from ..typing import Floats
from .sufficient import Sufficient

# Each costs a pass over the grid.
MAX_IMPACTS = 3


def impact_roots(data: Sufficient, spikes: Floats) -> Iterator[tuple[Floats, float]]:
    """Yield roots on one, two and three pairs of neighbouring readings, and weights.

    These are points of impact (Kneip, Poß and Sarda, 2016). Of all such sets only the
    likeliest matter, and forward selection finds them. Each has the prior probability
    of a set drawn at random, which pays for that search.
    ``spikes`` (m, p) are the coefficients of an effect of each reading alone.
    """
    images, response = data.root @ spikes, data.projections[:, 0]
    floor, weight = 1e-10 * np.sum(images**2, axis=0) + 1e-300, 1.0
    taken: list[int] = []
    for count in range(1, MAX_IMPACTS + 1):
        squares, cross = np.sum(images**2, axis=0) + floor, response @ images
        slopes = np.sum(images[:, :-1] * images[:, 1:], axis=0) / squares[:-1]
        left = np.maximum(squares[1:] - slopes**2 * squares[:-1], floor[1:])
        second = (cross[1:] - slopes * cross[:-1]) ** 2 / left
        at = int(np.argmax(cross[:-1] ** 2 / squares[:-1] + second))
        taken, weight = [*taken, at, at + 1], weight * count / spikes.shape[1]
        yield spikes[:, taken], weight
        images = orthogonal_part(images, orthonormal(images[:, at : at + 2]))
