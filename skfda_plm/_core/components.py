"""The choice of how many principal components of each curve to keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .blocks import row_blocks
from .design import Design
from .typing import Floats, Ints

Folds: TypeAlias = Sequence[tuple[Ints, Ints]]
# A ridge on the unit-diagonal Gram matrix, so that collinear columns gain nothing.
RIDGE = 1e-13
# Below this share of a column's variance, what is left is rounding.
EXACT = 1e-10


@dataclass(frozen=True, eq=False)
class ComponentPath:
    """The search over the number of components of one curve.

    Attributes
    ----------
    n_components : ndarray of shape (n_candidates,)
        1, 2, and so on.
    criterion : ndarray of shape (n_candidates,)
        BIC of the response, or its cross-validated mean squared error.
    criterion_name : str
        ``"BIC"`` or ``"CV error"``.
    coef : ndarray of shape (n_covariates, n_candidates)
        Least squares coefficients of the covariates, with no penalty or correction;
        zero for those that the search left out.
    """

    n_components: Ints
    criterion: Floats
    criterion_name: str
    coef: Floats


def choose_components(
    design: Design,
    rules: Sequence[str | None],
    covariates: Ints,
    folds: Folds = (),
    *,
    penalised: bool = False,
) -> tuple[list[int], list[ComponentPath | None]]:
    """Return each curve's number of components, and the search behind it.

    Parameters
    ----------
    design : holds the candidate scores.
    rules : for each curve "auto", "bic", "cv", or None to keep all its scores.
    covariates : which covariates (0 to d - 1) are in the model meanwhile.
    folds : training and test rows, for "cv".
    penalised : a covariate that the curves determine then asks for no components.
    """
    counts = [len(block) for block in design.scores]
    paths: list[ComponentPath | None] = [None] * len(rules)
    free = [curve for curve, rule in enumerate(rules) if rule]
    if not free:
        return counts, paths
    search = _Search(design.keep(covariates, counts), folds, penalised)
    for curve in free:
        counts[curve] = 1
    # One curve at a time, given the others, until no count moves.
    for _ in range(1 if len(free) == 1 else 5):
        before = list(counts)
        for curve in free:
            counts[curve], criterion, found = search.best(curve, counts, rules[curve])
            coef = np.zeros((len(design.covariates), len(criterion)))
            coef[covariates] = found
            name = "CV error" if rules[curve] == "cv" else "BIC"
            candidates = np.arange(1, len(criterion) + 1)
            paths[curve] = ComponentPath(candidates, criterion, name, coef)
        if counts == before:
            break
    return counts, paths


def bic_price(df: Ints, n: int, n_fixed: int, each: float) -> Floats:
    """Return the price of ``df`` coefficients, which rises as the rows run out.

    As in Hurvich and Tsai's corrected AIC; plain BIC favours near-saturated fits.
    """
    return np.asarray(each * df * n / np.maximum(n - n_fixed - df - 1, 0.5))


def serial_inflation(both: Floats) -> Floats:
    """Return by how much serial dependence inflates a regressor's chance gain.

    For two unrelated AR(1) series it is (1 + ρ₁ρ₂) / (1 - ρ₁ρ₂); ``both`` is ρ₁ρ₂.
    """
    both = np.clip(both, 0, 0.95)
    return np.asarray((1 + both) / (1 - both))


def first_minimum(criterion: Floats) -> int:
    """Return the first position of the minimum, so that rounding breaks no tie."""
    return int(np.argmax(criterion <= criterion.min() + 1e-9 * np.ptp(criterion)))


class _Search:
    """Nested regressions from one Gram matrix, scaled to a unit diagonal."""

    def __init__(self, design: Design, folds: Folds, penalised: bool) -> None:
        self.design, self.folds, self.penalised = design, folds, penalised
        table = design.table
        gram = table.T @ table
        self.norms = np.sqrt(gram.diagonal()) + (gram.diagonal() == 0)
        self.scale = np.outer(self.norms, self.norms)
        self.gram = gram / self.scale
        self.lagged = table[1:].T @ table[:-1] / self.scale

    def best(
        self, curve: int, counts: list[int], rule: str | None
    ) -> tuple[int, Floats, Floats]:
        """Return the curve's count, the criterion and the covariates' coefficients."""
        design = self.design
        others = [b[: counts[c]] for c, b in enumerate(design.scores) if c != curve]
        given = np.concatenate([design.intercept, *others])
        columns = np.r_[design.covariates, given, design.scores[curve]]
        size = len(design.scores[curve])
        response = np.array([len(self.gram) - 1])

        inverse, projections = self._factor(self.gram, columns, response)
        if rule == "cv":
            criterion = self._validation_error(columns)[-size:]
        else:
            criterion = self._bic(columns, size, response, rule == "auto")[0][1:, 0]
        count = first_minimum(criterion) + 1
        if rule == "auto" and len(design.covariates):
            count = max(count, self._confounded(np.r_[given, columns[-size:]], size))
        scalars = inverse[:, : len(design.covariates)]
        coef = np.cumsum(scalars * projections, axis=0)[-size:].T
        return (
            count,
            criterion,
            coef * self.norms[-1] / self.norms[design.covariates, None],
        )

    def _confounded(self, columns: Ints, size: int) -> int:
        """Return how many components predict a covariate (double selection)."""
        criteria, left = self._bic(columns, size, self.design.covariates, True)
        # Each covariate is another chance to be fooled, so each gets a higher bar.
        criteria[2:] += 2 * np.log(criteria.shape[1] + 1)
        counts = criteria[1:].argmin(axis=0) + 1
        return int(counts[(left > EXACT) | (not self.penalised)].max(initial=1))

    def _bic(
        self, columns: Ints, size: int, targets: Ints, deflate: bool
    ) -> tuple[Floats, Floats]:
        """Return BIC (size + 1, targets) as the last columns enter, and what is left."""
        n = self.design.n_rows
        inverse, projections = self._factor(self.gram, columns, targets)
        explained = np.vstack([0 * targets, np.cumsum(projections**2, axis=0)])
        left = np.maximum(1 - explained[-size - 1 :], EXACT)
        gains = n * np.log(left[:-1] / left[1:])
        if deflate:
            gains /= self._inflation(columns, targets, inverse, projections, left[-1])[
                -size:
            ]
        fit = np.cumsum(np.vstack([n * np.log(left[0]), -gains]), axis=0)
        price = bic_price(np.arange(size + 1), n, len(columns) - size, np.log(n))
        return fit + price[:, None], left[-1]

    def _inflation(
        self,
        columns: Ints,
        targets: Ints,
        inverse: Floats,
        projections: Floats,
        left: Floats,
    ) -> Floats:
        """Return `serial_inflation` of each column against each target's residual."""
        lagged = (self.lagged + self.lagged.T) / 2
        among = inverse @ lagged[np.ix_(columns, columns)] @ inverse.T
        cross = inverse @ lagged[np.ix_(columns, targets)]
        residual = lagged[targets, targets] + np.sum(
            projections * (among @ projections - 2 * cross), axis=0
        )
        residual = np.where(left > EXACT, residual / left, 0)
        return serial_inflation(np.outer(among.diagonal(), residual))

    def _validation_error(self, columns: Ints) -> Floats:
        """Return the mean squared test error as each column enters."""
        table, response = self.design.table, np.array([len(self.gram) - 1])
        total = np.zeros(len(columns))
        for train, test in self.folds:
            gram = training_gram(table, self.gram * self.scale, train, test)
            inverse, projections = self._factor(gram / self.scale, columns, response)
            paths = np.zeros((len(self.gram), len(columns)))
            paths[columns] = -np.cumsum(inverse * projections, axis=0).T
            paths[-1] = 1
            paths *= self.norms[-1] / self.norms[:, None]
            for block in row_blocks(len(test), len(paths)):
                total += np.sum((table[test[block]] @ paths) ** 2, axis=0)
        return total / sum(len(test) for _, test in self.folds)

    @staticmethod
    def _factor(gram: Floats, columns: Ints, targets: Ints) -> tuple[Floats, Floats]:
        """Return L⁻¹ of the columns' Gram matrix, and the targets in that basis."""
        block = gram[np.ix_(columns, columns)] + RIDGE * np.eye(len(columns))
        inverse = np.linalg.inv(np.linalg.cholesky(block))
        return inverse, inverse @ gram[np.ix_(columns, targets)]


def training_gram(table: Floats, gram: Floats, train: Ints, test: Ints) -> Floats:
    """Return the training rows' Gram matrix, from the total where that is cheaper."""
    if len(test) < len(train) and np.all(
        np.bincount(np.concatenate([train, test]), minlength=len(table)) == 1
    ):
        held_out = table[test]
        return gram - held_out.T @ held_out
    kept = table[train]
    return kept.T @ kept
