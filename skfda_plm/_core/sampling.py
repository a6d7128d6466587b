"""How the rows may depend on each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .cached import Cached
from .typing import Ints

# A step this long on the axis of `Sampling.positions` starts a new series.
BREAK = 2**36


@dataclass(frozen=True, eq=False)
class Sampling(Cached):
    """The groups and periods of rows that are sorted by group, then by period.

    Attributes
    ----------
    n_rows : int
    periods : ndarray of shape (n_rows,) or None
        None where the rows have no order. Rows may share a period.
    groups : ndarray of shape (n_rows,) or None
        Each row's subject or site, numbered from 0. None where there are no groups.
    shared_time : bool
        Whether a period is the same moment in every group, so that its rows may share
        a shock. It is not where periods only count the rows of each group.
    crossed : tuple of ndarray of shape (n_rows,)
        Where the groups are the cells of crossed factors, such as firms and regions,
        each row's label in each factor, numbered from 0. Empty otherwise.
    """

    n_rows: int
    periods: Ints | None = None
    groups: Ints | None = None
    shared_time: bool = False
    crossed: tuple[Ints, ...] = ()

    @classmethod
    def series(cls, periods: Ints) -> Self:
        """Return the sampling of one series."""
        return cls(len(periods), periods, None, True)

    @cached_property
    def positions(self) -> Ints:
        """The periods on one axis, on which the series lie more than `BREAK` apart.

        Rows with no order are series of one row each.
        """
        if self.periods is None:
            return 2 * BREAK * np.arange(self.n_rows)
        if self.groups is None:
            return self.periods
        return self.periods + 2 * BREAK * self.groups

    @cached_property
    def has_ties(self) -> bool:
        """Whether two rows of one series share a period."""
        return bool((np.diff(self.positions) == 0).any())

    @property
    def is_series(self) -> bool:
        """Whether the rows are one series, with at most one row a period."""
        return self.periods is not None and self.groups is None and not self.has_ties


def series_starts(positions: Ints) -> Ints:
    """Return the first of each series' `Sampling.positions`."""
    return np.asarray(positions[np.append(True, np.diff(positions) >= BREAK)])
