"""All the columns that a model may use, from which its design is drawn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .blocks import (
    Result,
    centred_blocks,
    consecutive,
    in_double,
    over_blocks,
    over_parts,
    row_blocks,
)
from .design import Design
from .typing import Floats, Ints, Matrix


@dataclass(frozen=True, eq=False)
class Scores:
    """A curve's candidate scores, ``values @ projection``, and their mean."""

    values: Matrix
    projection: Floats
    mean: Floats


@dataclass(frozen=True, eq=False)
class Pool:
    """Covariates, candidate scores and response, in the caller's order.

    Fifty scores a curve would rival the curves in size, so they are never stored: a
    search reads them in blocks, and a design holds only those that were chosen.

    Attributes
    ----------
    covariates : (n, d)
    names : the covariates' names.
    curves : each curve's scores, by name.
    target : (n,)
    fit_intercept : whether to add a column of ones and centre the others.
    order : what sorts the rows by time.
    periods, noise : as in `Design`.
    """

    covariates: Floats
    names: Sequence[str]
    curves: dict[str, Scores]
    target: Floats
    fit_intercept: bool
    order: Ints | slice
    periods: Ints
    noise: Floats | None = None

    @property
    def n_rows(self) -> int:
        """Number of rows."""
        return len(self.target)

    @property
    def counts(self) -> list[int]:
        """How many scores each curve offers."""
        return [len(scores.mean) for scores in self.curves.values()]

    def positions(self, n_covariates: int, counts: Sequence[int]) -> list[Ints]:
        """Return the columns of the intercept, the covariates and each curve."""
        return consecutive([self.fit_intercept, n_covariates, *counts])

    def design(self, counts: Sequence[int]) -> Design:
        """Return the design with all covariates, and each curve's leading scores."""
        labels = ["intercept"] * self.fit_intercept + list(self.names)
        for name, count in zip(self.curves, counts, strict=True):
            labels += [f"component {j + 1} of {name}" for j in range(count)]
        centres, everything = self._centres(slice(None), counts), slice(None)
        table = np.empty((self.n_rows, len(centres)))
        over_blocks(
            lambda rows: self._fill(table[rows], rows, everything, counts, centres),
            self.n_rows,
            len(centres) + self._n_points,
        )
        intercept, scalars, *scores = self.positions(len(self.names), counts)
        return Design(
            table, centres, labels, intercept, scalars, scores, self.periods, self.noise
        )

    def blocks(self, covariates: Ints) -> Iterator[Floats]:
        """Yield the table of the design with these covariates and every score."""
        return self._read(covariates, row_blocks(*self._block_sizes(covariates)))

    def over_parts(
        self, function: Callable[[Iterator[Floats]], Result], covariates: Ints
    ) -> list[Result]:
        """Apply a function to consecutive runs of `blocks`, in threads if that pays."""
        return over_parts(
            lambda part: function(self._read(covariates, part)),
            *self._block_sizes(covariates),
        )

    def _block_sizes(self, covariates: Ints) -> tuple[int, int, int]:
        k = len(covariates) + sum(self.counts)
        return self.n_rows, k + self._n_points, 2 * k

    def _read(self, covariates: Ints, blocks: list[slice]) -> Iterator[Floats]:
        centres = self._centres(covariates, self.counts)
        for rows in blocks:
            block = np.empty((rows.stop - rows.start, len(centres)))
            self._fill(block, rows, covariates, self.counts, centres)
            yield block

    @property
    def _n_points(self) -> int:
        return sum(len(scores.projection) for scores in self.curves.values())

    @cached_property
    def _scalars(self) -> list[tuple[Floats, Floats]]:
        """The covariates and the response, each with its centres."""
        parts = (self.covariates, self.target[:, None])
        if self.fit_intercept:
            return list(map(with_centres, parts))
        return [(part, np.zeros(part.shape[1])) for part in parts]

    def _centres(self, covariates: Ints | slice, counts: Sequence[int]) -> Floats:
        (_, of_covariates), (_, of_target) = self._scalars
        means = (s.mean[:m] for s, m in zip(self.curves.values(), counts, strict=True))
        centres = np.concatenate([of_covariates[covariates], *means, of_target])
        return np.append(0.0, centres) if self.fit_intercept else 0 * centres

    def _fill(
        self,
        out: Floats,
        block: slice,
        covariates: Ints | slice,
        counts: Sequence[int],
        centres: Floats,
    ) -> None:
        """Write a block of the sorted rows."""
        rows = block if isinstance(self.order, slice) else self.order[block]
        (scalars, _), (target, _) = self._scalars
        at = out.shape[1] - 1 - sum(counts)
        out[:, : int(self.fit_intercept)] = 1
        out[:, int(self.fit_intercept) : at] = scalars[rows][:, covariates]
        for scores, count in zip(self.curves.values(), counts, strict=True):
            values, projection = in_double(scores.values[rows]), scores.projection
            np.matmul(values, projection[:, :count], out=out[:, at : at + count])
            at += count
        out[:, at:] = target[rows]
        out -= centres


def with_centres(values: Floats) -> tuple[Floats, Floats]:
    """Return columns and their means, equal for those constant up to rounding."""
    # Distances from the first row are free of any large offset.
    n, first = len(values), values[0]
    shift, squares = np.zeros((2, len(first)))
    for block in centred_blocks(values, first, row_blocks(*values.shape)):
        shift += np.einsum("ij->j", block)
        squares += np.einsum("ij,ij->j", block, block)
    mean = first + shift / n
    constant = squares / n - (shift / n) ** 2 < (1e-15 * mean) ** 2
    return np.where(constant, mean, values) if constant.any() else values, mean
