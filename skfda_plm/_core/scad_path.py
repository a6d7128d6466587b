"""The SCAD path of a design, after partialling out its unpenalised columns.

Minimises RSS / 2n + Σ p_α(|b_j|), where what remains of each penalised column has
mean square 1. Columns are sorted by their correlation with the response, so that
the local minimum reached does not depend on the order in which they came.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .typing import Floats, Ints

# A column with less than this share left after partialling cannot enter.
ABSORBED = 1e-12
CHUNK = 6
SPARE_COLUMNS = 60


@dataclass(frozen=True)
class Descent:
    """Settings of the solver; ``tol`` is relative to the response's spread."""

    shape: float
    tol: float
    max_iter: int


@dataclass(frozen=True)
class Path:
    """Solutions until the path saturates: ``coef`` is (n_alphas, len(columns))."""

    columns: Ints
    coef: Floats
    loss: Floats
    sweeps: Ints


class Problem(ABC):
    """Scaled, partialled columns and what it takes to undo both steps."""

    def __init__(
        self,
        fixed: Ints,
        penalised: Ints,
        regression: Floats,
        before: Floats,
        after: Floats,
        cross: Floats,
    ) -> None:
        """Take mean squares and products with the response, which comes last."""
        usable = np.flatnonzero(after[:-1] > ABSORBED * before[:-1])
        scale = np.sqrt(after[usable])
        correlation = cross[usable] / scale
        # Rounded, so that of two equal columns the first always comes first.
        strength = np.abs(correlation) / (np.abs(correlation).max(initial=0) or 1)
        order = np.argsort(-strength.round(10), kind="stable")
        self.usable, self.scale = usable[order], scale[order]
        self.fixed, self.penalised, self.regression = fixed, penalised, regression
        exact = after[-1] <= ABSORBED * before[-1]
        self.variance = 0.0 if exact else float(after[-1])
        self.correlation = correlation[order] * (not exact)

    @property
    def alpha_max(self) -> float:
        """The smallest alpha at which every penalised coefficient is zero."""
        return float(np.abs(self.correlation).max(initial=0))

    def path(self, alphas: Floats, descent: Descent, max_active: int) -> Path:
        """Return coefficients of the fixed columns and of those that ever enter."""
        scaled, loss, sweeps = self._solve(alphas, descent, max_active)
        entered = np.flatnonzero(scaled.any(axis=0))
        coef = scaled[:, entered] / self.scale[entered]
        entered = self.usable[entered]
        fixed = self.regression[:, -1] - coef @ self.regression[:, entered].T
        columns = np.concatenate([self.fixed, self.penalised[entered]])
        return Path(columns, np.hstack([fixed, coef]), loss, sweeps)

    @abstractmethod
    def _solve(
        self, alphas: Floats, descent: Descent, max_active: int
    ) -> tuple[Floats, Floats, Ints]:
        """Return scaled coefficients, mean squared residuals and sweeps."""

    def _descend(
        self,
        gram: Floats,
        gradient: Floats,
        coef: Floats,
        alphas: Floats,
        descent: Descent,
        max_active: int,
    ) -> tuple[Floats, Ints]:
        from .scad_descent import descend

        tol = descent.tol * np.sqrt(self.variance)
        path, sweeps = descend(
            gram,
            gradient,
            coef,
            alphas,
            descent.shape,
            tol,
            descent.max_iter,
            max_active,
        )
        reached = np.count_nonzero(sweeps)
        return path[:reached], sweeps[:reached]


class GramProblem(Problem):
    """For few columns: everything comes from the mean products of the table."""

    def __init__(self, moments: Floats, fixed: Ints, penalised: Ints) -> None:
        rest = np.append(penalised, len(moments) - 1)
        regression, left = partial_out(moments, fixed, rest)
        before = moments.diagonal()[rest]
        super().__init__(
            fixed, penalised, regression, before, left.diagonal(), left[-1]
        )
        left = left[self.usable].take(self.usable, axis=1)
        self.gram = left / self.scale / self.scale[:, None]

    def _solve(
        self, alphas: Floats, descent: Descent, max_active: int
    ) -> tuple[Floats, Floats, Ints]:
        start = np.zeros(len(self.gram))
        path, sweeps = self._descend(
            self.gram, self.correlation.copy(), start, alphas, descent, max_active
        )
        change = np.einsum("ij,ij->i", path, path @ self.gram - 2 * self.correlation)
        return path, self.variance + change, sweeps


class WideProblem(Problem):
    """For many columns: a Gram matrix of a working set, checked against the rest."""

    def __init__(self, columns: Floats, fixed: Ints, penalised: Ints) -> None:
        """Take the table transposed, one column a row."""
        n = columns.shape[1]
        given, left = columns[fixed], columns[np.append(penalised, len(columns) - 1)]
        before = np.einsum("ij,ij->i", left, left) / n
        regression = _regression(given @ given.T, given @ left.T)
        left -= regression.T @ given
        after = np.einsum("ij,ij->i", left, left) / n
        super().__init__(
            fixed, penalised, regression, before, after, left @ left[-1] / n
        )
        self.left, self.root_n = left, np.sqrt(n)

    def _solve(
        self, alphas: Floats, descent: Descent, max_active: int
    ) -> tuple[Floats, Floats, Ints]:
        d = len(self.usable)
        norms = self.scale * self.root_n
        target = self.left[-1] / self.root_n
        path, loss = np.zeros((len(alphas), d)), np.zeros(len(alphas))
        sweeps = np.zeros(len(alphas), np.int64)
        coef, gradient, done = np.zeros(d), self.correlation, 0
        slack = descent.tol * np.sqrt(self.variance)
        tried = np.zeros(d, bool)
        while done < len(alphas):
            wanted = tried | (coef != 0)
            priority = np.where(wanted, np.inf, np.abs(gradient))
            size = min(d, np.count_nonzero(wanted) + SPARE_COLUMNS)
            working = np.sort(np.argpartition(-priority, size - 1)[:size])
            block = self.left[self.usable[working]] / norms[working, None]
            chunk = alphas[done : done + CHUNK]
            found, counts = self._descend(
                block @ block.T,
                gradient[working],
                coef[working],
                chunk,
                descent,
                max_active,
            )
            if not len(found):
                break
            residuals = target - found @ block
            gradients = (self.left @ residuals.T)[self.usable].T / norms
            outside = np.abs(gradients)
            outside[:, working] = 0
            optimal = outside.max(axis=1, initial=0) <= chunk[: len(found)] + slack
            good = int(np.argmin(np.append(optimal, False)))
            path[done : done + good, working] = found[:good]
            loss[done : done + good] = np.sum(residuals[:good] ** 2, axis=1)
            sweeps[done : done + good] = counts[:good]
            done += good
            # Go on from the first solution that a column outside can improve.
            last = min(good, len(found) - 1)
            coef, gradient = np.zeros(d), gradients[last]
            coef[working] = found[last]
            tried[:] = False
            tried[working] = good == 0
        return path[:done], loss[:done], sweeps[:done]


def partial_out(moments: Floats, fixed: Ints, rest: Ints) -> tuple[Floats, Floats]:
    """Return the regression of some columns on others, and the residual moments."""
    across = moments[fixed]
    regression = _regression(across[:, fixed], across[:, rest])
    return regression, moments[rest][:, rest] - across[:, rest].T @ regression


def _regression(gram: Floats, cross: Floats) -> Floats:
    """Solve the normal equations; a fold can leave a column constant or collinear."""
    norms = np.sqrt(gram.diagonal().clip(0))[:, None]
    norms = norms + (norms == 0)
    scaled = gram / norms / norms.T + 1e-14 * np.eye(len(gram))
    return np.asarray(np.linalg.solve(scaled, cross / norms) / norms)
