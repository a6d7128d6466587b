"""Quantiles of errors that need not be normal."""

from dataclasses import dataclass
from math import isqrt
from typing import Self

import numpy as np
from scipy import special, stats

from ..levels import LEVEL
from ..typing import Floats

# D'Agostino and Pearson's test needs this many.
MIN_SCORES = 20


@dataclass(frozen=True, eq=False)
class Shape:
    """The training rows' scores, as far as they differ from normal ones.

    Attributes
    ----------
    scores : sorted.
    scale : their root mean square.
    is_normal : whether they look normal.
    """

    scores: Floats
    scale: float = 1.0
    is_normal: bool = True

    @classmethod
    def of(cls, scores: Floats, df: float, *, standardise: bool) -> Self:
        """Describe scores that tell as much as ``df`` independent ones would."""
        n = len(scores)
        if n < MIN_SCORES or not np.ptp(scores) > 1e-6:
            return cls(scores)
        scale = float(np.sqrt(np.mean(scores**2)))
        statistic = stats.normaltest(scores).statistic * min(df / n, 1)
        is_normal = not special.chdtrc(2, statistic) < LEVEL
        unit = scale if standardise else 1.0
        return cls(np.sort(scores) / unit, scale / unit, is_normal)

    def quantiles(self, tail: float, df: Floats | float, share: Floats) -> Floats:
        """Return the scores (2, h) that leave ``tail`` below, and as much above.

        ``share`` is the part of each row's variance that has this shape, over that
        part in training. The rest, such as the coefficients' error, is normal. The
        two parts' quantiles add in quadrature (Zou and Donner, 2008).
        """
        student = np.array([[1.0], [-1.0]]) * special.stdtrit(df, tail) * self.scale
        if self.is_normal:
            return np.asarray(student + 0 * share)
        own = np.array(
            [[_lowest(self.scores, tail)], [-_lowest(-self.scores[::-1], tail)]]
        )
        # The quantile allows for n independent scores, and t for any fewer.
        own = own * special.stdtrit(df, tail) / special.stdtrit(len(self.scores), tail)
        squares = share * own * np.abs(own) + (1 - share) * student * np.abs(student)
        return np.asarray(np.sign(squares) * np.sqrt(np.abs(squares)))


def _lowest(scores: Floats, tail: float) -> float:
    """Return what a new score falls below with probability ``tail``.

    It is below the j-th of n with probability j / (n + 1). Past the first, the tail is
    taken to be exponential, with the scale of the √n lowest.
    """
    rank = tail * (len(scores) + 1)
    if rank >= 1:
        return float(np.interp(rank % 1, [0, 1], scores[int(rank) - 1 : int(rank) + 1]))
    k = isqrt(len(scores))
    return float(scores[0] + np.log(rank) * np.mean(scores[k] - scores[:k]))
