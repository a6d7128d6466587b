"""The covariates in standard units, with a category's dummies as one variable."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from ..cached import Cached
from ..design import Design, consecutive
from ..linalg import inverse_root, orthogonal_part, orthonormal
from ..solvers.least_squares import RELIABILITY_MARGIN
from ..typing import Floats, Ints

ZERO, CONSTANT, VARYING = 0, 1, 2
# A direction with less than this share of its variance left has no effect of its own.
ALIASED = 1e-9
# Less true variance than this share cannot be told from none.
MIN_RELIABILITY = 0.01


@dataclass(frozen=True, eq=False)
class Variable:
    """The intercept, a covariate or a category.

    Attributes
    ----------
    columns : its positions in the design.
    least : the least effect that it may get.
    coding : turns the design's intercept, if any, and those columns into orthonormal
        ones. Another reference level only rotates these, so no later step can tell.
    """

    columns: Ints
    least: int
    coding: Floats


@dataclass(frozen=True, eq=False)
class Variables(Cached):
    """Some of a design's variables, with D standard columns in all."""

    design: Design
    members: Sequence[Variable]

    @classmethod
    def of(cls, design: Design, least: Ints) -> "Variables":
        """Take the intercept and all covariates, given the least effect of each."""
        n, first = design.n_rows, design.sizes[0]
        shares = np.ones(n) if design.sample_weight is None else design.sample_weight
        members = [Variable(design.intercept, VARYING, np.eye(2, 1))] * first
        for own in consecutive(np.bincount(design.variables)):
            values = design.table[:, first + own]
            means = shares @ values / n * first
            values -= means
            coding = inverse_root(values.T * shares @ values / n, ALIASED)
            coding = np.vstack([-means @ coding] * first + [coding])
            members.append(Variable(first + own, least[own].max(), coding))
        return cls(design, members)

    def take(self, wanted: Ints) -> "Variables":
        """Return some of them."""
        return replace(self, members=[self.members[j] for j in wanted])

    @cached_property
    def least(self) -> Ints:
        """Each one's least effect."""
        return np.array([member.least for member in self.members], np.int64)

    @cached_property
    def widths(self) -> Ints:
        """Each one's number of standard columns."""
        return np.array([v.coding.shape[1] for v in self.members], np.int64)

    @cached_property
    def owners(self) -> Ints:
        """The variable of each standard column."""
        return np.repeat(np.arange(len(self.members)), self.widths)

    @property
    def covariates(self) -> Ints:
        """The covariates (0 to d - 1) that they hold."""
        columns = np.concatenate([self.owners[:0], *(v.columns for v in self.members)])
        return np.intersect1d(columns, self.design.covariates) - self.design.sizes[0]

    @cached_property
    def coding(self) -> Floats:
        """The matrix that turns the design's scalars into the standard columns."""
        coding = np.zeros((self.design.n_scalars, len(self.owners)))
        for member, own in zip(self.members, consecutive(self.widths), strict=True):
            rows = np.append(self.design.intercept, member.columns)
            np.add.at(coding, (rows[:, None], own), member.coding)
        return coding

    @property
    def columns(self) -> Floats:
        """The standard columns (n, D)."""
        return self.design.table[:, : len(self.coding)] @ self.coding

    @cached_property
    def errors(self) -> Floats:
        """The covariance (D, D) of their measurement errors."""
        errors, coding = self.design.error_covariance, self.coding
        if errors is None:
            return np.zeros((len(self.owners), len(self.owners)))
        d, coding = self.design.sizes[1], coding[self.design.covariates]
        return np.asarray(coding.T @ errors[:d, :d] @ coding)

    def identified(self, gram: Floats) -> "Variables":
        """Return each without the directions that those before it determine.

        ``gram`` holds the mean products of their columns, net of all else in the model.
        Those that must stay come first, and are refused if they lose a direction. Then
        come categories, so that one is split only for another's sake.
        """
        members = list(self.members)
        order = np.lexsort((self.widths < 2, self.least == ZERO))
        for j in order[order >= self.design.sizes[0]]:
            own = np.flatnonzero(self.owners == j)
            variances, axes = np.linalg.eigh(gram[own[:, None], own])
            free = variances > ALIASED
            explained = gram[:, own] @ axes[:, free] / np.sqrt(variances[free])
            gram = gram - explained @ explained.T
            if free.sum() < len(members[j].columns):
                if members[j].least:
                    raise ValueError(
                        f"Columns {self.names([j])} are constant, or collinear with "
                        "other covariates, the curves or a function of the index. Drop "
                        "them; the default penalty drops any that are not unpenalized."
                    )
                coding = members[j].coding @ axes[:, free]
                members[j] = replace(members[j], coding=coding)
        return replace(self, members=members)

    def margin(self, gram: Floats) -> float:
        """Return the least share of true variance that a fit's columns must have."""
        first = self.design.sizes[0]
        if not self.errors.any():
            return 0.0
        shares, axes = eigh(self.errors[first:, first:], gram[first:, first:])
        if shares[-1] > 1 - MIN_RELIABILITY:
            blame = axes[:, -1] ** 2 * self.errors.diagonal()[first:]
            noisy = np.unique(self.owners[first:][blame >= blame.max() / 10])
            raise ValueError(
                f"The measurement error of {self.names(noisy.tolist())} accounts for "
                "(nearly) all the variation that the index and the other columns leave,"
                " so the corrected loss has no minimum. Check that measurement_error "
                "holds variances in the covariates' units, or use fewer covariates."
            )
        return float(RELIABILITY_MARGIN * (1 - shares[-1]))

    def names(self, wanted: Sequence[int]) -> str:
        """Return the first few names of these variables' columns."""
        columns = np.concatenate([self.members[j].columns for j in wanted])
        return ", ".join(repr(self.design.names[j]) for j in columns[:5].tolist())

    def without_aliases_of_curves(self) -> "Variables":
        """Return them with no column for one that a curve determines, as its mean."""
        design, members = self.design, list(self.members)
        for span in design.spans:
            if span.stop - span.start >= design.n_rows - 2:
                continue
            basis = orthonormal(design.table[:, span])
            for j, member in list(enumerate(members))[design.sizes[0] :]:
                values = design.table[:, member.columns]
                left = np.sum(orthogonal_part(values, basis) ** 2)
                if left <= 1e-11 * np.sum(values**2):
                    members[j] = replace(member, coding=member.coding[:, :0])
        return replace(self, members=members)
