"""The columns of a regression, in the one order that every step uses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from .cached import Cached
from .sampling import Sampling
from .typing import Floats, Ints

# Rows for each column that is fitted unshrunk, wherever their number is ours to choose.
# Box and Jenkins (1970) advise the same for lags. Tuned: `varying`.
ROWS_PER_COLUMN = 4


@dataclass(frozen=True, eq=False)
class Design(Cached):
    """Columns [intercept, covariates, each function's, response] of the sorted rows.

    Attributes
    ----------
    table : (n, k + 1) the columns, less ``centres``.
    centres : (k + 1,) what was subtracted; zeros without an intercept.
    names : the k regressors' names, for error messages.
    sizes : how many columns the intercept, the covariates and each function have.
    sampling : the rows' groups and periods.
    penalty : (k,) the diagonal of S, where the fit minimises RSS + b'Sb.
    prior_variance : (k,) of each coefficient that has a penalty.
    sample_weight : (n,) of mean 1; None if all are equal, or already in ``table``.
    error_covariance : (d, d) of the covariates' measurement errors, or None. Where
        functions multiply those covariates, it goes on over all functions' columns.
    category : (d,) the number of the category that each covariate is a dummy of, or -1;
        None if there are no categories. A category's dummies are adjacent.
    scalar_axes : (s, s) or None. If given, the penalties and prior variances of the
        intercept and covariates are those of these combinations of their coefficients.
    """

    table: Floats
    centres: Floats
    names: Sequence[str]
    sizes: Sequence[int]
    sampling: Sampling
    penalty: Floats
    prior_variance: Floats
    sample_weight: Floats | None = None
    error_covariance: Floats | None = None
    category: Ints | None = None
    scalar_axes: Floats | None = None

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
        """The response, less its centre."""
        return self.table[:, -1]

    @property
    def n_scalars(self) -> int:
        """How many columns stand before the functions': intercept and covariates."""
        return self.sizes[0] + self.sizes[1]

    @property
    def intercept(self) -> Ints:
        """The position of the intercept, if there is one."""
        return np.arange(self.sizes[0])

    @cached_property
    def covariates(self) -> Ints:
        """The positions of the covariates."""
        return self.sizes[0] + np.arange(self.sizes[1])

    @cached_property
    def functions(self) -> list[Ints]:
        """The positions of each function's columns."""
        return consecutive(self.sizes)[2:]

    @cached_property
    def spans(self) -> list[slice]:
        """The same as slices, which take a view of the table and no copy."""
        return list(starmap(slice, pairwise(accumulate(self.sizes))))[1:]

    @property
    def penalty_root(self) -> Floats:
        """R (k, k), upper triangular, such that S = R'R."""
        root = np.diag(np.sqrt(self.penalty))
        if (axes := self.scalar_axes) is not None:
            root[:, : len(axes)] = root[:, : len(axes)] @ axes
        return root

    @property
    def categories(self) -> list[Ints]:
        """The positions of each category's dummies."""
        if (labels := self.category) is None:
            return []
        return [self.covariates[labels == c] for c in np.unique(labels[labels >= 0])]

    @property
    def variables(self) -> Ints:
        """An increasing label for each covariate, which a category's dummies share."""
        if self.category is None:
            return np.arange(self.sizes[1])
        is_first = (self.category < 0) | (np.diff(self.category, prepend=-1) != 0)
        return np.asarray(np.cumsum(is_first) - 1)

    @property
    def singles(self) -> Ints:
        """The covariates (0 to d - 1) that are a variable by themselves."""
        variables = self.variables
        return np.flatnonzero(np.bincount(variables)[variables] == 1)

    def whole_variables(self, covariates: Ints) -> Ints:
        """Return these covariates (0 to d - 1), and the rest of their categories."""
        return whole_variables(covariates, self.category)

    def residuals(self, coef: Floats) -> Floats:
        """Return what these coefficients of the regressors leave of the response."""
        return np.asarray(self.table @ np.append(-coef, 1))

    def columns_with(self, covariates: Ints) -> Ints:
        """Return the regressors' positions, with only these covariates (0 to d - 1)."""
        return np.concatenate(
            [self.intercept, self.covariates[covariates], *self.functions]
        )

    def keep(self, covariates: Ints) -> Self:
        """Return the design with only these covariates, in increasing order."""
        if len(covariates) == self.sizes[1]:
            return self
        columns, errors = self.columns_with(covariates), self.error_covariance
        if errors is not None:
            noisy = columns[self.sizes[0] :] - self.sizes[0]
            errors = submatrix(errors, noisy[noisy < len(errors)])
        return replace(
            self,
            table=self.table.take(np.append(columns, -1), axis=1),
            centres=self.centres[np.append(columns, -1)],
            names=[self.names[column] for column in columns],
            sizes=[self.sizes[0], len(covariates), *self.sizes[2:]],
            penalty=self.penalty[columns],
            prior_variance=self.prior_variance[columns],
            error_covariance=errors,
            category=None if self.category is None else self.category[covariates],
        )

    def with_function(self, function: int, columns: Floats) -> Self:
        """Return the design with other columns, exact and free, for one function."""
        old, sizes = self.spans[function], list(self.sizes)
        sizes[2 + function] = count = columns.shape[1]
        first, last, zeros = old.start, old.stop, np.zeros(count)

        def spliced(values: Floats, new: Floats) -> Floats:
            return np.concatenate([values[..., :first], new, values[..., last:]], -1)

        combinations = [np.eye(size) for size in self.sizes[2:]]
        combinations[function] = np.zeros((last - first, count))
        return replace(
            self,
            error_covariance=self.combined_errors(combinations),
            table=spliced(self.table, columns),
            centres=spliced(self.centres, zeros),
            names=[
                *self.names[:first],
                *(self.names[first:last] or ["probe"])[:1] * count,
                *self.names[last:],
            ],
            sizes=sizes,
            penalty=spliced(self.penalty, zeros),
            prior_variance=spliced(self.prior_variance, zeros),
        )

    def weighted(self) -> Self:
        """Return the design on which least squares is weighted least squares."""
        if self.sample_weight is None:
            return self
        table = self.table * np.sqrt(self.sample_weight)[:, None]
        return replace(self, table=table, sample_weight=None)

    def column_errors(self) -> Floats:
        """Return the measurement errors' covariance over all columns of the table."""
        errors = np.zeros((len(self.centres), len(self.centres)))
        if self.error_covariance is not None:
            noisy = slice(self.sizes[0], self.sizes[0] + len(self.error_covariance))
            errors[noisy, noisy] = self.error_covariance
        return errors

    def combined_errors(self, combinations: Sequence[Floats]) -> Floats | None:
        """Return `error_covariance`, for these combinations of functions' columns."""
        errors, d = self.error_covariance, self.sizes[1]
        if errors is None or len(errors) == d:
            return errors
        matrix = block_diag(np.eye(d), *combinations)
        return np.asarray(matrix.T @ errors @ matrix)


def whole_variables(covariates: Ints, category: Ints | None) -> Ints:
    """Return these covariates, and the other dummies of their `Design.category`."""
    if category is not None:
        touched = np.isin(category, category[covariates]) & (category >= 0)
        covariates = np.append(covariates, np.flatnonzero(touched))
    return np.unique(covariates)


def centre(columns: Floats) -> Floats:
    """Subtract the means in place, and return them.

    A column that is constant up to rounding becomes zero.
    """
    means: Floats = np.full(len(columns), 1 / len(columns)) @ columns
    columns -= means
    # Under a large offset, the mean's own rounding could pass for variation.
    for j in np.flatnonzero(np.abs(columns[0]) < 1e-9 * np.abs(means)):
        shift = columns[:, j].mean()
        columns[:, j] -= shift
        means[j] += shift
        if columns[:, j].std() <= 1e-15 * abs(means[j]):
            columns[:, j] = 0
    return means


def most_columns(n_rows: float) -> int:
    """Return how many unshrunk columns these rows can bear, and at least one."""
    return max(int(n_rows // ROWS_PER_COLUMN), 1)


def consecutive(sizes: Iterable[int]) -> list[Ints]:
    """Return the positions of groups of these sizes, one after another."""
    return [np.arange(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def submatrix(matrix: Floats, positions: Ints) -> Floats:
    """Return these rows and columns, several times faster than ``np.ix_`` does."""
    return matrix.take(positions, axis=-2).take(positions, axis=-1)
