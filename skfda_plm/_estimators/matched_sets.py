"""Fixed effects for sets of a few rows, which inflate log odds."""

import numpy as np

from .._core.families import Family
from .._core.families.discrete import LogitLink
from .._core.typing import Floats
from .._terms.base import Sample
from .._terms.linear import Covariates

# In L sets of m trials, log odds are too large by about 1 / (m - 1) (Greene, 2004). For
# log odds of 1 that is about a standard error once L > 3m.
FEW_TRIALS = 10


def refuse_small_sets(
    family: Family,
    linear: Covariates,
    sample: Sample,
    target: Floats,
    weights: Floats | None,
) -> None:
    """Refuse a category of many small groups, or of sets that hold both outcomes."""
    if not isinstance(family, LogitLink):
        return
    order, of_groups = sample.timeline.order, linear.fixed_effects(sample)
    trials = len(order) if family.is_class or weights is None else weights.sum()
    for name, dummies in linear.categories.items():
        codes = sample.rows.columns.categories[name].codes[order]
        levels = np.unique(codes, return_inverse=True)[1]
        shares = np.bincount(levels, target[order]) / np.bincount(levels)
        is_matched = dummies[0] in of_groups or np.mean(shares % 1 > 0) > 0.9
        size = trials / len(shares)
        if is_matched and size < min(FEW_TRIALS, len(shares) / 3):
            raise ValueError(
                f"The category {name!r} has {len(shares)} levels of about "
                f"{size:.0f} rows each. An effect for each inflates the "
                "log odds, to twice their size in pairs. For matched sets of one case "
                'each, PartiallyLinearFunctionalRegression(family="poisson") with this '
                "category and y = 1 for the cases gives the conditional logit's log "
                "odds. Otherwise drop the category and keep groups, for the effect on "
                "the population's average."
            )
