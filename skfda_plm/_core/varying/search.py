"""A stepwise search for the coefficients that are zero, constant or varying.

Each coefficient is a short series in the index. A variable's *size* is the number of
its terms: 0 for a zero effect, 1 for a constant one, and more for one that varies. Each
fit is a submatrix of one Gram matrix, corrected for measurement error, and one Cholesky
factor gives the loss at every size of one variable.
"""

import numpy as np
from scipy import special
from scipy.linalg.lapack import dpotrf, dtrtrs
from scipy.stats import qmc

from ..design import most_columns, submatrix
from ..errors.working import fit_working_model, indicators
from ..linalg import orthonormal, ratio
from ..method import MAX_ROUNDS
from ..solvers.scad_path import partial_out
from ..tuning.scad_bic import chance_inflation, entry_cost
from ..typing import Bools, Floats, Ints
from .grid import MAX_SPLINES, IndexGrid
from .variables import VARYING, Variables

# Most terms of a covariate's column, and of all; these only bound the cost.
MAX_TERMS, MAX_TOTAL = 20, 1000
RANK_SPLINES = 7
# Per row, in standard units. It keeps collinear terms and exact fits from failing.
RIDGE = 1e-11
# Each term more or less than two divides the level of a variation's test by this.
# Tuned: `weak_correlates`.
LEVEL_RATIO = 3
# Knots at the median, the quartiles, the octiles and so on.
LEVELS = qmc.Halton(1, scramble=False).random(MAX_SPLINES - 3)[1:, 0]


class StructureSearch:
    """The extended BIC, as corrected loss + Σ κ × (cost of each variable's size).

    The costs are χ² quantiles, at the levels that `entry_cost` sets for one column:
    among d² candidates for a constant effect, and among d for a variation. κ is what a
    useless column gains by chance.

    Parameters
    ----------
    variables : the candidates, the intercept first.
    grid : the index.
    curves : (n, c) columns that are in every fit, with a mean square of 1.
    """

    def __init__(self, variables: Variables, grid: IndexGrid, curves: Floats) -> None:
        design, (n, c), d = variables.design, curves.shape, len(variables.owners)
        self.variables, self.grid, self.first = variables, grid, design.sizes[0]
        target = design.target / (design.target.std() or 1)
        self.table = np.column_stack([variables.columns, curves, target])

        count = min(most_columns(n - c - np.sum(variables.least > 0)), grid.most_terms)
        baseline = grid.splines(grid.scale, LEVELS[:count])[:, :count]
        # On smoothed ranks, every term rests on many rows however skewed the index is.
        ranks, smooth = (
            grid.shares.cumsum() - grid.shares / 2,
            baseline[:, :RANK_SPLINES],
        )
        ranks = smooth @ np.linalg.lstsq(smooth, ranks)[0] if count > 1 else ranks
        count = max(min(MAX_TERMS, MAX_TOTAL // d, most_columns(n - d)), 2)
        self.series = grid.splines(ranks, LEVELS[:count])[:, :count]
        functions = [baseline] * self.first + [self.series] * (d - self.first)
        functions += [self.series[:, :1]] * (c + 1)
        # Each term is a column of the table times a function, of this order.
        self.functions = np.hstack(functions)
        self.column = np.repeat(np.arange(d + c + 1), [f.shape[1] for f in functions])
        self.order = np.concatenate([np.arange(f.shape[1]) for f in functions])
        self.owner = np.append(variables.owners, [-1] * c + [-2])[self.column]
        self.observed = self._gram() + RIDGE * n * np.eye(len(self.order))
        self.sequence = np.lexsort((self.order, self.owner))[1:]

    def net_moments(self) -> Floats:
        """Return the standard columns' covariance, net of the baseline and curves."""
        given = np.flatnonzero((self.owner >= -1) & (self.owner < self.first))
        constants = np.flatnonzero((self.owner >= 0) & (self.order == 0))
        left = partial_out(self.observed, given, constants)[1]
        return np.asarray(left / max(len(self.table) - len(given), 1))

    def run(self, start: Ints | None = None) -> Ints:
        """Return the sizes, found in turns with κ, from the covariates' ``start``."""
        variables, n = self.variables, len(self.table)
        self.margin = variables.margin(net := self.net_moments())
        noise = ratio(variables.errors.diagonal(), net.diagonal())
        self.reliability = 1 - np.bincount(variables.owners, noise) / variables.widths
        errors = np.pad(variables.errors, (0, self.table.shape[1]))
        errors = n * submatrix(errors, self.column)
        if errors.any():
            errors *= self.functions.T @ (self.grid.overlaps @ self.functions)
        self.gram = self.observed - errors
        self.slack = self.gram - self.margin * self.observed

        # Terms that a first fit lacks would pass for noise, so it is generous.
        count = min(most_columns(n / len(variables.owners)), 4)
        sizes = np.full(len(variables.least), min(count, self.series.shape[1]))
        if start is not None:
            sizes[self.first :] = start
        sizes[: self.first] = np.sum(self.owner == 0)
        while np.isinf(self._losses(self._terms(sizes))[-1]) and sizes.any():
            sizes = np.minimum(sizes, 2 * sizes.max() // 3)
        for _ in range(MAX_ROUNDS):
            self._calibrate(sizes)
            before, sizes = sizes, self._descend(sizes, variables.least.clip(0, 1))
            if np.array_equal(sizes, before):
                break
        return self._reassigned(sizes)

    def with_effects(self, effects: Ints) -> tuple[float, Ints]:
        """Return the least criterion under these effects, and its sizes."""
        smallest = effects.copy()
        smallest[: self.first] = 1
        sizes = self._descend(smallest, smallest, effects == VARYING)
        return self._criterion(sizes), sizes

    def _criterion(self, sizes: Ints) -> float:
        costs = [cost[size] for cost, size in zip(self.costs, sizes, strict=True)]
        return float(self._losses(self._terms(sizes))[-1] + sum(costs))

    def _reassigned(self, sizes: Ints) -> Ints:
        """Pass each variation to another variable, where that explains it better.

        An effect too weak to enter leaves its variation to a correlate, so here it
        enters for free.
        """
        is_free = self.variables.least < VARYING
        for j in np.flatnonzero((sizes > 1) & is_free):
            least, best = self._criterion(sizes), sizes
            for k in np.flatnonzero((sizes < 2) & is_free):
                swapped = sizes.copy()
                swapped[[j, k]] = 1, sizes[j]
                score = self._criterion(swapped) - self.costs[k][1] * (sizes[k] == 0)
                if score < least:
                    least, best = score, swapped
            sizes = best
        return sizes

    def _gram(self) -> Floats:
        own, shared = self.grid.moments(self.table)
        functions, column, rows = self.functions, self.column, []
        for k in range(self.table.shape[1]):
            products, between = own[:, k, column] * functions, shared[:, k, column]
            products[:-1] += between * functions[1:]
            products[1:] += between * functions[:-1]
            rows.append(functions[:, column == k].T @ products)
        return np.vstack(rows)

    def _terms(self, sizes: Ints) -> Ints:
        """Return a fit's terms: the curves', then each variable's, smoothest first."""
        terms, limits = self.sequence, np.append(sizes, 1)
        return np.asarray(terms[self.order[terms] < limits[self.owner[terms]]])

    def _losses(self, terms: Ints) -> Floats:
        """Return the corrected loss, less y'y, of the first 0, 1, ... terms.

        It is infinite once no row is left, or the Gram matrix is nearly indefinite.
        """
        losses = np.append(0, np.full(len(terms), np.inf))
        terms = terms[: max(2 * len(self.table) // 3, self.table.shape[1])]
        if failed := len(terms) and dpotrf(submatrix(self.slack, terms))[1]:
            terms = terms[: failed - 1]
        if len(terms):
            factor = dpotrf(submatrix(self.gram, terms), lower=True)[0]
            gains = dtrtrs(factor, self.gram[terms, -1], lower=True)[0] ** 2
            losses[1 : len(terms) + 1] = -gains.cumsum()
        return losses

    def _descend(self, sizes: Ints, smallest: Ints, free: Bools | None = None) -> Ints:
        """Change one free variable's size at a time, while the criterion falls."""
        sizes, places = sizes.copy(), np.arange(len(sizes))
        for _ in range(MAX_ROUNDS):
            before = sizes.copy()
            for j in places if free is None else places[free]:
                others = self._terms(sizes * (places != j))
                own = self.sequence[self.owner[self.sequence] == j]
                losses = self._losses(np.append(others, own))[len(others) :]
                scores = losses[:: self.variables.widths[j]] + self.costs[j]
                sizes[j] = smallest[j] + scores[smallest[j] :].argmin()
            if np.array_equal(sizes, before):
                break
        return sizes

    def _calibrate(self, sizes: Ints) -> None:
        """Set the residuals of a fit, and from them the cost of every size."""
        terms, (n, k) = self._terms(sizes), self.table.shape
        coef = np.linalg.solve(submatrix(self.gram, terms), self.gram[terms, -1])
        used, owners = np.unique(self.column[terms], return_inverse=True)
        functions = self.functions[:, terms] * coef @ np.eye(len(used))[owners]
        at_rows = np.zeros((len(functions), k))
        at_rows[:, used], at_rows[:, -1] = -functions, 1
        residuals = np.einsum("ij,ij->i", self.grid.tents @ at_rows, self.table)
        df = max(n - len(terms), 1)
        self.residuals = residuals * np.sqrt(self.grid.weights * n / df)
        chance, self.inflation = self._chance_gains(sizes)
        level, shape = np.maximum(chance * self.inflation, RIDGE * n)[:, :, None]

        widths = self.variables.widths[:, None]
        extra = np.arange(1, self.series.shape[1])
        d = len(np.unique(self.variables.design.variables))
        of_constant, of_variation = special.chdtrc(1, entry_cost(1, n, [d**2, d]))
        to_enter = level * special.chdtri(widths, of_constant)
        levels = of_variation / LEVEL_RATIO ** np.abs(extra - 2)
        to_vary = shape * special.chdtri(widths * extra, levels)
        self.costs = list(np.hstack([0 * level, to_enter, to_enter + to_vary]))
        if self.first:
            self.costs[0] = shape[0] * np.log(n) * np.arange(sum(self.owner == 0) + 1)

    def _chance_gains(self, sizes: Ints) -> tuple[Floats, Floats]:
        """Return each variable's κ for independent rows, and (2, p) its inflation.

        κ is the variance of a score over its information, so it is σ² for exact
        covariates and white noise. Dependence inflates that of the constant, and that
        of the further terms.
        """
        owners, residuals, grid = self.variables.owners, self.residuals, self.grid
        sampling, n = self.variables.design.sampling, len(residuals)

        def by_variable(values: Floats) -> Floats:
            return np.asarray(np.bincount(owners, values))

        # Each standard column, net of the baseline, the curves and the other constants.
        terms = self._terms(np.append(sizes[: self.first], sizes[self.first :] > 0))
        constants = np.flatnonzero((self.owner >= 0) & (self.order == 0))
        inverse = np.linalg.inv(submatrix(self.gram, terms))
        contrasts = np.zeros((len(self.order), len(owners)))
        contrasts[terms] = -inverse @ self.gram[terms][:, constants]
        contrasts[constants, np.arange(len(owners))] += 1
        _, inside, at = np.intersect1d(constants, terms, return_indices=True)
        contrasts[terms[:, None], inside] = inverse[:, at]
        information = by_variable(np.sum(contrasts * (self.gram @ contrasts), axis=0))
        net, bends = self.table @ contrasts[self.order == 0], self.order > 0
        net += grid.tents @ (self.functions[:, bends] @ contrasts[bends])
        net *= np.sqrt(grid.weights)[:, None]

        squares = net**2
        pooled = by_variable(squares.sum(axis=0)) * np.mean(residuals**2)
        sandwich = by_variable(residuals**2 @ squares - (residuals @ net) ** 2 / n)
        inflation = np.ones((min(3, self.series.shape[1]), len(sizes)))
        if sampling.periods is not None or sampling.groups is not None:
            # Only along time does the baseline take much out of dependent errors.
            fitted = self.functions[:, : (sizes[0] if grid.is_time else 1) * self.first]
            fitted = orthonormal(grid.tents @ fitted * np.sqrt(grid.weights)[:, None])
            errors = fit_working_model(fitted, residuals, sampling)
            for factor, function in zip(inflation, self.series.T, strict=False):
                scores = net * (grid.tents @ function)[:, None]
                factor[:] = chance_inflation(errors, residuals, scores, owners).clip(1)
                if sampling.groups is not None:
                    # The working model misses effects that differ from group to group.
                    sums = indicators(sampling.groups, residuals) @ scores
                    clustered = by_variable(len(sums) * sums.var(axis=0))
                    plain = by_variable(residuals**2 @ scores**2)
                    factor[:] = np.maximum(factor, ratio(clustered, plain))
        chance = ratio(np.maximum(pooled, sandwich), information)
        return chance, np.array([inflation[0], inflation[1:].mean(axis=0)])
