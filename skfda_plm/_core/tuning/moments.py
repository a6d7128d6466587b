"""The Gram matrices from which the functions' columns are chosen."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ..design import Design
from ..linalg import column_norms
from ..typing import Floats, Ints
from .choice import Choice
from .components import solve_root


@dataclass(frozen=True, eq=False)
class Moments:
    """What the choices are made from.

    Attributes
    ----------
    design : weighted rows, with all the columns that the functions offer.
    gram : its table's Gram matrix, X'X.
    spread : X'CX for errors of correlation C; None where they are independent.
    least_dispersion : what the errors' variance is known to reach.
    n_events : the rows that inform on effects: all, or `Family.n_events`.
    """

    design: Design
    gram: Floats
    n_events: int
    spread: Floats | None = None
    least_dispersion: float = 0.0
    _rows: dict[tuple[bool, int], tuple[Choice, Floats]] = field(
        default_factory=dict, init=False
    )

    @classmethod
    def of(
        cls, design: Design, n_events: int, least_dispersion: float = 0.0
    ) -> "Moments":
        """Return the moments under independent errors."""
        gram = design.table.T @ design.table
        return cls(design, gram, n_events, None, least_dispersion)

    def misfit(self, choices: Sequence[Choice]) -> float:
        """Return the penalised sum of squares that the chosen columns leave."""
        n_scalars = self.design.n_scalars
        columns = block_diag(np.eye(n_scalars), *(c.combination for c in choices), 1.0)
        penalty = np.concatenate([np.zeros(n_scalars), *(c.penalty for c in choices)])
        gram = columns.T @ self.gram @ columns
        left = gram[:-1, :-1] + np.diag(penalty)
        explained = solve_root(left, gram[:-1, -1:], column_norms(left))
        return float(gram[-1, -1] - np.sum(explained**2))

    def chosen_rows(self, matrix: Floats, function: int, choice: Choice) -> Floats:
        """Return a function's rows of a matrix over the table, combined as chosen.

        Those of `gram` and `spread` are kept while the choice stands, as every other
        function asks for them.
        """
        key = matrix is self.gram, function
        is_own = matrix is self.gram or matrix is self.spread
        if is_own and key in self._rows and self._rows[key][0] is choice:
            return self._rows[key][1]
        rows = choice.combination.T @ matrix[self.design.spans[function]]
        if is_own:
            self._rows[key] = choice, rows
        return rows


class Conditional:
    """The columns [intercept, covariates, other functions as chosen, one function, y].

    Attributes
    ----------
    function : the one function's number.
    given, own : the positions, among these columns, of all before it and of its own.
    penalty : that of the given columns.
    """

    def __init__(
        self, moments: Moments, choices: Sequence[Choice], function: int
    ) -> None:
        self.moments, self.design, self.function = moments, moments.design, function
        self._others = [(j, c) for j, c in enumerate(choices) if j != function]
        scalars = np.zeros(self.design.n_scalars)
        self.penalty = np.concatenate([scalars, *(c.penalty for _, c in self._others)])
        self.given = np.arange(len(self.penalty))
        self.own = len(self.given) + np.arange(self.design.sizes[2 + function])

    def positions_of(self, functions: Collection[int]) -> Ints:
        """Return where some of the other functions stand among these columns."""
        owners = [j for j, choice in self._others for _ in choice.penalty]
        return self.design.n_scalars + np.flatnonzero(np.isin(owners, list(functions)))

    @cached_property
    def plain(self) -> Floats:
        """Their Gram matrix."""
        return self.reduced(self.moments.gram)

    @cached_property
    def gram(self) -> Floats:
        """The same, with the other functions' penalty."""
        return self.penalised(self.plain)

    @cached_property
    def spread(self) -> Floats | None:
        """Their part of `Moments.spread`."""
        spread = self.moments.spread
        return None if spread is None else self.reduced(spread)

    def reduced(self, matrix: Floats) -> Floats:
        """Return a symmetric matrix over the table's columns as one over these."""
        if not self._others:
            return matrix
        scalars, spans = slice(self.design.n_scalars), self.design.spans

        def stacked(rows: Floats, others: list[Floats]) -> Floats:
            own = rows[spans[self.function]]
            return np.vstack([rows[scalars], *others, own, rows[-1:]]).T

        half = stacked(
            matrix, [self.moments.chosen_rows(matrix, j, c) for j, c in self._others]
        )
        return stacked(
            half, [c.combination.T @ half[spans[j]] for j, c in self._others]
        )

    def penalised(self, gram: Floats) -> Floats:
        """Return a Gram matrix of these columns, with the penalty added."""
        gram = gram.copy()
        gram[self.given, self.given] += self.penalty
        return gram
