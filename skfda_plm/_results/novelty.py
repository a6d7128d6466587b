"""The table of how unfamiliar new curves are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.novelty import distances, p_values
from .._core.typing import Ints
from .._curves.coarse import coarse_readings
from .._terms.base import Sample, Term

MIN_REFERENCE_ROWS = 5


def novelty_table(
    functions: Sequence[Term], sample: Sample, labels: Ints | None
) -> pd.DataFrame:
    """Compare the rows' curves with the training rows, which have these ``labels``."""
    curves: list[Any] = [term for term in functions if term.is_curve]
    if not curves or len(curves[0].exposure.order) < MIN_REFERENCE_ROWS:
        raise ValueError(
            "novelty needs a model with curves, fitted to at least "
            f"{MIN_REFERENCE_ROWS} rows."
        )
    rows, parts = sample.rows, []
    for term in curves:
        at, training, centre, unit = term.exposure.reference
        new = rows.curves[term.name], term.name, rows.columns.index, sample.scalars
        units = np.arange(len(at))
        if labels is not None and np.ptp(labels[at]):
            # Numbered as they appear, so that their names are immaterial.
            _, first, which = np.unique(labels[at], True, True)
            units = first.argsort().argsort()[which]
        readings = (coarse_readings(term.fpca, *new, len(centre)) - centre) / unit
        held_out, found = distances(training.astype(np.float64), units, readings)
        adjusted = np.minimum(len(curves) * p_values(held_out, found), 1)
        parts.append(np.column_stack([found, adjusted]))
    worst = np.argmin([part[:, 2] for part in parts], axis=0)
    table = pd.DataFrame(np.array(parts)[worst, np.arange(len(rows))], rows.index)
    table.columns = pd.Index(["within", "outside", "p_value"])
    if len(curves) > 1:
        table["curve"] = [curves[j].name for j in worst]
    return table
