"""A function of time that repeats."""

from typing import Any

import numpy as np
from skfda import FDataGrid

from .._core.tuning.choice import Search
from .._core.tuning.priors import cycle_priors
from .._core.typing import Floats
from .._inputs.parameters import check_number
from .base import Sample, Term

# Each named cycle's axis, its length there, and the most harmonics that it gets.
NAMED = {
    "day": ("hour", 24, 24),
    "week": ("days from Monday", 7, 42),
    "year": ("days from 1 January", 365.25, 20),
}
MAX_HARMONICS = 30
MAX_CYCLES = 5
N_PHASES = 200


class CycleTerm(Term):
    """Sines and cosines of the rows' phase, each with mean zero in training."""

    drifts = True

    def __init__(self, cycle: str | float, sample: Sample) -> None:
        self.cycle, length = cycle, sample.timeline.cycle_length(cycle)
        self.setting = "seasonal", cycle
        if isinstance(cycle, str):
            self.name, (axis, extent, most) = cycle, NAMED[cycle]
        else:
            self.name = f"cycle_{cycle:g}"
            axis, extent, most = "period", cycle, MAX_HARMONICS
        phases = sample.timeline.phases(sample.rows, cycle)[sample.timeline.order]
        distinct = np.unique(phases.round(9) % 1)
        if length < 1.5 or len(distinct) < 2:
            raise ValueError(
                f"The rows are too far apart to show the cycle {cycle!r}: it needs at "
                "least two periods. Take it out of seasonal."
            )
        # A calendar with absent periods, such as business days, has a finer grain.
        count = int(np.clip((length + 0.5) // 2, 1, most))
        self.harmonics = np.repeat(np.arange(1.0, count + 1), 2)
        self.means = np.zeros(2 * count)
        self.means = self._waves(phases).mean(axis=0)
        self.search = Search(priors=cycle_priors(self.harmonics), of_time=True)
        few = len(distinct) <= 2 * count + 1
        points = distinct if few else np.linspace(0, 1, N_PHASES + 1)
        self.basis = FDataGrid(
            self._waves(points).T, (points * extent).round(6), argument_names=[axis]
        )

    def columns(self, sample: Sample, combination: Floats) -> Floats:
        """Return the waves at the rows' phases."""
        return (
            self._waves(sample.timeline.phases(sample.rows, self.cycle)) @ combination
        )

    def _waves(self, phases: Floats) -> Floats:
        distinct, rows = np.unique(phases, return_inverse=True)
        shifts = np.arange(len(self.harmonics)) % 2 / 4
        waves = np.sin(2 * np.pi * (np.outer(distinct, self.harmonics) + shifts))
        return np.asarray((waves - self.means)[rows])


def read_seasonal(seasonal: Any) -> list[str | float]:
    """Return the cycles in ``seasonal``."""
    cycles: Any = (
        [] if seasonal is None else [seasonal] if np.isscalar(seasonal) else seasonal
    )
    for cycle in cycles:
        check_number("Each cycle in seasonal", cycle, at_least=2, options=list(NAMED))
    if len(cycles) > MAX_CYCLES:
        raise ValueError(
            f"seasonal can hold at most {MAX_CYCLES} cycles, not {len(cycles)}."
        )
    return list(dict.fromkeys(cycles))
