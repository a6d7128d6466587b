"""How the size of the errors varies from row to row.

This is Harvey's (1976) multiplicative model, fitted by a gamma regression of the
errors' sizes (Davidian and Carroll, 1987), with the terms that a score test finds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

import numpy as np
from scipy import special

from ..levels import LEVEL
from ..linalg import inverse_root, orthogonal_part, orthonormal
from ..solvers.reweighting import MAX_STEPS
from ..typing import Floats

Drivers: TypeAlias = Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class _Term:
    """A driver's own columns or, if it is one number, a line or a bend in its rank."""

    name: str
    degree: int = 0
    values: Floats = field(default_factory=lambda: np.zeros(0))
    ranks: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def offered(cls, name: str, driver: Floats) -> list[Self]:
        if driver.ndim > 1:
            return [cls(name)]
        values, counts = np.unique(driver, return_counts=True)
        ranks = (2 * counts.cumsum() - counts) / len(driver) - 1
        return [
            cls(name, degree, values, ranks) for degree in (1, 2)[: len(values) - 1]
        ]

    def columns(self, drivers: Drivers) -> Floats:
        if not self.degree:
            return drivers[self.name]
        # Ranks keep the spread bounded for rows beyond those of training.
        ranks = np.interp(drivers[self.name], self.values, self.ranks)
        return np.asarray(ranks[:, None] ** self.degree)


@dataclass(frozen=True, eq=False)
class Spread:
    """A factor on each row's variance, whose logarithm is a sum of terms.

    Attributes
    ----------
    terms : none where the spread is constant.
    intercept, coef : of the terms' columns.
    variation : the squared coefficient of variation of an estimated factor.
    """

    terms: Sequence[_Term] = ()
    intercept: float = 0.0
    coef: Floats = field(default_factory=lambda: np.zeros(0))
    variation: float = 0.0

    @classmethod
    def fit(cls, errors: Floats, drivers: Drivers, df: float, power: int) -> Self:
        """Fit errors that tell as much as ``df`` independent ones would.

        Their sizes are taken to this ``power``. The first resists outliers, but needs
        errors whose shape is the same in all rows.
        """
        n, sizes = len(errors), np.abs(errors) ** power
        if not n or not sizes.any():
            return cls()
        # A row that is fitted exactly must not drive its spread to zero.
        sizes = np.maximum(sizes / sizes.mean(), 1e-3)
        offered = {
            term: orthonormal(term.columns(drivers))
            for name, driver in drivers.items()
            for term in _Term.offered(name, driver)
        }
        basis, logs, terms = np.full((n, 1), n**-0.5), np.zeros(n), []
        first = next(iter(offered), None)
        while True:
            scores = sizes * np.exp(-logs) - 1
            noise = np.mean(scores**2) * n / df
            offered = {term: _beyond(each, basis) for term, each in offered.items()}
            p_values = {
                term: special.chdtrc(new.shape[1], np.sum((scores @ new) ** 2) / noise)
                for term, new in offered.items()
                if noise > 1e-10 and 0 < new.shape[1] < df - basis.shape[1]
            }
            # The first driver is the likeliest, so its line needs no adjustment.
            adjusted = {
                t: p * (1 if t is first else len(offered)) for t, p in p_values.items()
            }
            best = min(adjusted, key=adjusted.__getitem__, default=None)
            if best is None or adjusted[best] > LEVEL:
                break
            terms.append(best)
            basis = np.hstack([basis, offered.pop(best)])
            logs = _gamma_regression(basis, sizes, logs)
        if not terms:
            return cls()

        # James and Stein's factor, and a mean square that the errors bear out.
        noise = np.mean((sizes * np.exp(-logs) - 1) ** 2) * (basis.shape[1] - 1) / df
        logs = 2 / power * logs * max(1 - noise / logs.var(), 0)
        logs += np.log(np.mean(errors**2 * np.exp(-logs)) / np.mean(errors**2))
        table = np.column_stack([np.ones(n), _columns(terms, drivers)])
        root = inverse_root(table.T @ table)
        coef = root @ (logs @ table @ root)
        return cls(terms, coef[0], coef[1:], (2 / power) ** 2 * noise)

    def factors(self, drivers: Drivers) -> Floats | float:
        """Return the factor on each row's variance."""
        if not self.terms:
            return 1.0
        return np.exp(self.intercept + _columns(self.terms, drivers) @ self.coef)


def _columns(terms: Sequence[_Term], drivers: Drivers) -> Floats:
    return np.hstack([term.columns(drivers) for term in terms])


def _beyond(columns: Floats, basis: Floats) -> Floats:
    """Return an orthonormal basis of what one adds to another."""
    left = orthogonal_part(columns, basis)
    sizes, axes = np.linalg.eigh(left.T @ left)
    return np.asarray(left @ (axes[:, sizes > 1e-8] / np.sqrt(sizes[sizes > 1e-8])))


def _gamma_regression(basis: Floats, sizes: Floats, logs: Floats) -> Floats:
    """Return the fitted logarithms, by Fisher scoring; its weights are constant."""
    for _ in range(MAX_STEPS):
        step = basis @ ((sizes * np.exp(-logs) - 1) @ basis)
        logs = logs + step / max(largest := np.abs(step).max(), 1)
        if largest < 1e-6:
            break
    return logs
