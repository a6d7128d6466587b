"""The directions in which a function is tested, from smooth to rough."""

import numpy as np
from scipy import special

from ..design import most_columns
from ..linalg import orthonormal
from ..typing import Floats
from .impacts import MAX_IMPACTS, impact_roots
from .priors import Priors
from .sufficient import Sufficient

# Later directions count for little in the test of a smooth effect.
MAX_SMOOTH_PROBES = 16
# The numbers of directions among which a sharp effect is sought. Tuned: `numbers`.
BLOCKS = (4, 16, 64, 256)


def n_smooth_probes(n_rows: int, df: float) -> int:
    """Return how many directions the test of a smooth effect takes."""
    return min(round(np.cbrt(n_rows)), most_columns(df), MAX_SMOOTH_PROBES)


def choose_probes(
    data: Sufficient, priors: Priors, n_rows: int
) -> tuple[Floats, float]:
    """Return (m, q) directions, and the Bonferroni share that pays for their choice.

    The smoothest come first. Then come more of them up to one of the `BLOCKS`, or
    else points of impact, whichever has the clearest F test.
    """
    directions, axes = data.by_smoothness(priors.roots[0])
    lengths = np.linalg.norm(data.root @ directions, axis=0)
    directions /= lengths + (lengths == 0)
    n_seen = int(np.sum(lengths > 1e-13 * lengths[0]))
    most = max(min(n_seen, data.df - most_columns(data.df)), 1)
    first, share = min(n_smooth_probes(n_rows, data.df), most), 1 / (len(BLOCKS) + 1)
    options = [
        (directions[:, :count], axes[:, :count], share)
        for count in np.array(BLOCKS).clip(first, most)
    ]
    if priors.spikes is not None and first + 2 * MAX_IMPACTS <= most:
        for root, weight in impact_roots(data, priors.spikes):
            root = root / (np.linalg.norm(data.root @ root, axis=0) + 1e-300)
            both = np.column_stack([directions[:, :first], root])
            fits = orthonormal(data.root @ both)
            options.append((both, fits, share * weight / MAX_IMPACTS))

    def adjusted(option: tuple[Floats, Floats, float]) -> float:
        _, fits, share = option
        count, explained = fits.shape[1], np.sum((data.projections[:, 0] @ fits) ** 2)
        left = max(data.gram[0, 0] - explained, 1e-15 * explained + 1e-300)
        df = max(data.df - count, 1)
        return float(
            special.fdtrc(count, df, explained * df / (left * count or 1)) / share
        )

    probes, _, share = min(options, key=adjusted)
    return probes, share
