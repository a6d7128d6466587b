"""How the size of recent errors foretells that of the next (Bollerslev, 1986)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize

from ..runtime import compiled, for_compiled
from ..sampling import BREAK
from ..typing import Floats, Ints

# The last so many rows settle its two parameters.
ENOUGH_ROWS = 20_000


@dataclass(frozen=True)
class Volatility:
    """GARCH(1, 1), for errors of variance 1 in the long run.

    Attributes
    ----------
    persistence : how much of a departure from that variance lasts a period.
    reaction : the weight of the latest squared error, against what was expected of it.
    weight : of its variance against the constant one; it grows with the evidence.
    """

    persistence: float
    reaction: float
    weight: float = 1.0

    @classmethod
    def fit(cls, errors: Floats, positions: Ints) -> Self | None:
        """Maximise the normal likelihood; return None unless BIC favours the model."""
        errors, positions = errors[-ENOUGH_ROWS:], positions[-ENOUGH_ROWS:]
        squares = errors[seen := ~np.isnan(errors)] ** 2
        if not squares.any():
            return None

        def deviance(x: Floats) -> float:
            variances = cls(*x).variances(errors, positions)[0][seen]
            return float(
                np.log(variances).mean() + np.log(np.mean(squares / variances))
            )

        best = minimize(deviance, [0.8, 0.1], bounds=[(0, 0.999), (0, 0.9)], tol=1e-6)
        # Heavy tails inflate the likelihood ratio, by half the variance of the squares.
        found, n = cls(*best.x.tolist()), len(squares)
        left = squares / found.variances(errors, positions)[0][seen]
        inflation = max(left.var() / left.mean() ** 2 / 2, 1)
        gain = n * (np.log(squares.mean()) - best.fun) / inflation
        if gain <= (penalty := 2 * np.log(n)):
            return None
        return replace(found, weight=1 - penalty / gain)

    def variances(self, errors: Floats, positions: Ints) -> tuple[Floats, Floats]:
        """Return each row's variance given earlier errors, and how fresh those are.

        An error that is NaN was not observed. Freshness falls from 1 with the horizon.
        """
        arrays = for_compiled(errors, np.float64), for_compiled(positions, np.int64)
        own, freshness = _follow(*arrays, float(self.persistence), float(self.reaction))
        return 1 + self.weight * (own - 1), freshness


@compiled
def _follow(
    errors: Floats, positions: Ints, persistence: float, reaction: float
) -> tuple[Floats, Floats]:
    variances, freshness = np.ones(len(errors)), np.zeros(len(errors))
    for t in range(1, len(errors)):
        steps = positions[t] - positions[t - 1]
        if steps >= BREAK:
            continue
        variance, fresh = variances[t - 1], freshness[t - 1] * persistence
        if not np.isnan(errors[t - 1]):
            variance, fresh = variance + reaction * (errors[t - 1] ** 2 - variance), 1.0
        variances[t] = 1 + persistence**steps * (variance - 1)
        freshness[t] = fresh * persistence ** (steps - 1)
    return variances, freshness
