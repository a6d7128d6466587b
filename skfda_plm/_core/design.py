"""The small regression problem that remains once curves are reduced to scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .arma import ArmaProcess
from .typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class Design:
    """Columns [intercept, covariates, scores of each curve, response], in time order.

    Attributes
    ----------
    table : (n, k + 1) the columns, less ``centres``.
    centres : (k + 1,) what was subtracted; zeros without an intercept.
    names : the k regressors' names, for error messages.
    intercept, covariates : positions of those columns.
    scores : positions of each curve's scores.
    periods : (n,) increasing period of each row.
    noise : (d, d) covariance of the covariates' measurement errors, or None.
    """

    table: Floats
    centres: Floats
    names: Sequence[str]
    intercept: Ints
    covariates: Ints
    scores: list[Ints]
    periods: Ints
    noise: Floats | None = None

    @classmethod
    def assemble(
        cls,
        covariates: Floats,
        names: Sequence[str],
        scores: dict[str, Floats],
        target: Floats,
        *,
        fit_intercept: bool,
        order: Ints | slice,
        periods: Ints,
        noise: Floats | None = None,
    ) -> Self:
        """Stack, sort and centre the columns."""
        ones = np.ones((len(target), int(fit_intercept)))
        parts = [ones, covariates, *scores.values(), target[:, None]]
        table = np.concatenate(parts, axis=1)[order]
        centres = np.zeros(table.shape[1])
        if fit_intercept:
            # Twice, so that the first mean's rounding does not stay in the column.
            for _ in range(2):
                mean = np.ones(len(table)) @ table / len(table)
                mean[0] = 0
                table -= mean
                centres += mean
            # A column that is constant up to rounding must become exactly zero.
            spread = np.einsum("ij,ij->j", table, table) / len(table)
            table[:, spread < (1e-15 * centres) ** 2] = 0
        edges = np.cumsum([part.shape[1] for part in parts])
        intercept, scalars, *blocks, _ = np.split(np.arange(edges[-1]), edges[:-1])
        labels = ["intercept"] * len(intercept) + list(names)
        for name, block in scores.items():
            labels += [f"component {j + 1} of {name}" for j in range(block.shape[1])]
        return cls(table, centres, labels, intercept, scalars, blocks, periods, noise)

    @property
    def n_rows(self) -> int:
        """Number of rows."""
        return len(self.table)

    @property
    def regressors(self) -> Floats:
        """All columns but the response."""
        return self.table[:, :-1]

    @property
    def target(self) -> Floats:
        """The response."""
        return self.table[:, -1]

    def keep(self, covariates: Ints, counts: Sequence[int]) -> Self:
        """Return the design with these covariates (0 to d - 1) and leading scores."""
        groups = [self.intercept, self.covariates[covariates]]
        groups += [block[:m] for block, m in zip(self.scores, counts, strict=True)]
        columns = np.concatenate([*groups, [len(self.names)]])
        if np.array_equal(columns, np.arange(len(self.centres))):
            return self
        edges = np.cumsum([len(group) for group in groups])
        intercept, scalars, *blocks = np.split(np.arange(edges[-1]), edges[:-1])
        return type(self)(
            self.table.take(columns, axis=1),
            self.centres[columns],
            [self.names[column] for column in columns[:-1]],
            intercept,
            scalars,
            blocks,
            self.periods,
            None if self.noise is None else self.noise[np.ix_(covariates, covariates)],
        )

    def whitened(self, process: ArmaProcess) -> Self:
        """Return the design on which least squares is GLS."""
        return replace(self, table=process.whiten(self.table, self.periods))

    def column_noise(self) -> Floats:
        """Return the measurement error covariance over all columns of the table."""
        noise = np.zeros((len(self.centres), len(self.centres)))
        if self.noise is not None:
            noise[np.ix_(self.covariates, self.covariates)] = self.noise
        return noise
