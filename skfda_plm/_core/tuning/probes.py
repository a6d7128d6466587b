"""The directions in which a function is tested, from smooth to rough."""

import numpy as np
from scipy import special

from ..typing import Floats
from .sufficient import Sufficient

# Later directions count for little in the test of a smooth effect.
MAX_SMOOTH_PROBES = 16
# The numbers of directions among which a sharp effect is sought.
BLOCKS = (4, 16, 64, 256)
# Past this p-value, more directions would only cost memory.
CERTAIN = 1e-12


def n_smooth_probes(n_rows: int, df: float) -> int:
    """Return how many directions the test of a smooth effect takes."""
    return max(min(round(np.cbrt(n_rows)), int(df) // 4, MAX_SMOOTH_PROBES), 1)


def choose_probes(data: Sufficient, prior: Floats, n_rows: int) -> Floats:
    """Return (m, q) the smoothest directions, up to the block that shows the most.

    Their order owes nothing to the response, so a Bonferroni factor for the `BLOCKS`
    pays for the choice.
    """
    directions, axes = data.by_smoothness(prior)
    lengths = np.linalg.norm(data.root @ directions, axis=0)
    is_seen = lengths > 1e-13 * lengths[0]
    most = max(min(np.count_nonzero(is_seen), 3 * data.df // 4), 1)
    counts = np.clip(BLOCKS, min(n_smooth_probes(n_rows, data.df), most), most)
    explained = np.cumsum((data.projections[:, 0] @ axes) ** 2)[counts - 1]
    left, df = data.gram[0, 0] - explained, np.maximum(data.df - counts, 1)
    f = explained / counts * df / np.maximum(left, 1e-15 * explained + 1e-300)
    count = counts[special.fdtrc(counts, df, f).clip(CERTAIN).argmin()]
    return np.asarray(
        directions[:, :count] / (lengths[:count] + (lengths[:count] == 0))
    )
