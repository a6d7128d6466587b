"""Whether several columns of groups are crossed, or name each group together."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from .._core.typing import Floats, Ints

# Fewer labels may only number the groups within others, as classes A to D do.
MANY_LABELS = 10
# Labels wrongly found to matter only widen the intervals, in this share of samples.
CROSSING_LEVEL = 0.01


def crossed_factors(
    cells: pd.Index, groups: Ints, target: Floats | None
) -> dict[str, Ints]:
    """Return each cell's label in each crossed factor, or nothing if they are nested.

    Parameters
    ----------
    cells : the distinct combinations of labels.
    groups, target : each row's cell, and its response.
    """
    factors = {
        str(name): cells.get_level_values(j).factorize(sort=True)[0]
        for j, name in enumerate(cells.names)
    }
    factors = {name: labels for name, labels in factors.items() if labels.any()}
    # Clusters of schools hold whatever the classes within them share.
    for name in list(factors):
        others = (labels for other, labels in factors.items() if other != name)
        if any(_is_nested(factors[name], labels) for labels in others):
            del factors[name]
    if len(factors) < 2:
        return {}
    crossed = {}
    for name, labels in factors.items():
        blocks = _combined(*(factors[other] for other in factors if other != name))
        if labels.max() + 1 >= MANY_LABELS or (
            target is not None
            and _p_value(labels, blocks, groups, target) < CROSSING_LEVEL
        ):
            crossed[name] = labels
    return crossed if len(crossed) > 1 else {}


def _combined(*factors: Ints) -> Ints:
    return np.unique(np.column_stack(factors), axis=0, return_inverse=True)[1].ravel()


def _is_nested(inner: Ints, outer: Ints) -> bool:
    return bool(_combined(inner, outer).max() == inner.max())


def _p_value(labels: Ints, blocks: Ints, groups: Ints, target: Floats) -> float:
    """Return the F test that a label has the same effect in every block.

    It is the analysis of variance of a block design, with a cell's mean as the unit.
    """
    means = np.bincount(groups, target) / np.bincount(groups)
    table = pd.DataFrame(np.c_[means, np.eye(labels.max() + 1)[labels, 1:]])
    within = (table - table.groupby(blocks).transform("mean")).to_numpy()
    y, dummies = within[:, 0], within[:, 1:]
    coef, _, rank, _ = np.linalg.lstsq(dummies, y, rcond=None)
    df = len(y) - (blocks.max() + 1) - rank
    explained, left = np.sum((dummies @ coef) ** 2), np.sum((y - dummies @ coef) ** 2)
    if not (rank and df > 0 and left):
        return 1.0
    return float(fdtrc(rank, df, explained / rank / (left / df)))
