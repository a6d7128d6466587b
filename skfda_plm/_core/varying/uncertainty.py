"""Sampling variation of the local linear refit.

To first order, every estimate's error is a sum over the rows of L_b' ψ_i. Here
ψ_i = z_i e_i + Σφ(u_i) is row i's corrected score, in the local regressors and
then the constant columns, and the loadings L_b depend only on the row's bin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..typing import Floats, Ints
from .local import LocalFit
from .problem import Problem

MAX_LEVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class Linearization:
    """The refit's estimates as linear functions of the rows' scores."""

    problem: Problem
    fit: LocalFit

    @cached_property
    def coef(self) -> Floats:
        """Coefficients at the bins' centres."""
        return self.fit.coef(len(self.problem.given))

    @cached_property
    def residuals(self) -> Floats:
        """The residuals y - z'φ(u), which include the measurement errors' -v'φ(u)."""
        return self.problem.residuals(self.coef)

    @cached_property
    def leverage(self) -> Floats:
        """Weight of each row's response in its own fitted value."""
        leverage = np.empty(len(self.residuals))
        q = self.fit.windows.inverse.shape[1]
        for b, (rows, regressors, _) in enumerate(self._by_bin()):
            local, net = regressors[:, :q], regressors @ self.constant_loadings[b]
            leverage[rows] = np.einsum(
                "ik,ik->i", local @ self.fit.windows.inverse[b], local
            ) + np.einsum("ik,ik->i", net @ self.fit.profile_gram, net)
        return np.minimum(leverage, MAX_LEVERAGE)

    @cached_property
    def constant_loadings(self) -> Floats:
        """Loadings of the constants, of shape (n_bins, q + c, c)."""
        projection = self.fit.windows.solution[:, :, :-1]
        n_bins, _, c = projection.shape
        own = np.broadcast_to(np.eye(c), (n_bins, c, c))
        net = np.concatenate([-projection, own], axis=1)
        loadings: Floats = net @ np.linalg.inv(self.fit.profile_gram)
        return loadings

    def curve_loadings(self, contrast: Floats) -> Floats:
        """Return the loadings (n_bins, q + c, n_points) of contrast'φ on the grid."""
        bins, fit, windows = self.problem.bins, self.fit, self.fit.windows
        v, node = len(fit.varying), bins.nearest
        level = np.tile(contrast[fit.varying], (len(node), 1))
        reader = np.hstack([level, level * bins.grid_offsets[:, None]])

        through_constants = contrast[fit.constant] - np.einsum(
            "gq,gqc->gc", reader, windows.solution[node, :, :-1]
        )
        loadings: Floats = self.constant_loadings @ through_constants.T
        direct = np.einsum("gq,gqr->rg", reader, windows.inverse[node])
        weights = windows.weights[node].T[:, None]
        distances = bins.distances[node].T[:, None]
        loadings[:, :v] += weights * (direct[:v] + distances * direct[v:])
        loadings[:, v : 2 * v] += weights * direct[v:]
        return loadings

    def influence(self, loadings: Floats) -> tuple[Floats, Floats]:
        """Return a and s, each (n, k), such that the errors are Σ_i a_i e_i + s_i."""
        weights = np.empty((len(self.residuals), loadings.shape[2]))
        shifts = np.empty_like(weights)
        for loading, (rows, regressors, corrections) in zip(
            loadings, self._by_bin(), strict=True
        ):
            weights[rows], shifts[rows] = regressors @ loading, corrections @ loading
        return weights, shifts

    def covariance(self, loadings: Floats) -> Floats:
        """Return the sandwich covariance for independent rows, with no n × k array."""
        return np.tensordot(loadings, self._meat @ loadings, axes=([0, 1], [0, 1]))

    def resmoother(self) -> Floats:
        """Return the matrix H by which the windows would smooth a curve on the grid.

        H φ̂ - φ̂ estimates the smoothing bias of φ̂ (Tukey's twicing).
        """
        bins = self.problem.bins
        weights = (self.fit.windows.weights * bins.counts)[bins.nearest]
        weights /= weights.sum(axis=1, keepdims=True)
        distances = bins.distances[bins.nearest] - bins.grid_offsets[:, None]
        mean = np.sum(weights * distances, axis=1, keepdims=True)
        spread = np.sum(weights * (distances - mean) ** 2, axis=1, keepdims=True)
        tilt = np.divide(mean, spread, out=np.zeros_like(mean), where=spread > 0)
        matrix = np.zeros((len(bins.grid), len(bins.grid)))
        matrix[:, np.searchsorted(bins.grid, bins.centres)] = weights * (
            1 - tilt * (distances - mean)
        )
        return matrix

    @cached_property
    def _meat(self) -> Floats:
        """Σ ψ ψ' in each bin, scaled up for leverage."""
        meat = []
        for rows, regressors, corrections in self._by_bin():
            scores = regressors * self.residuals[rows, None] + corrections
            scores /= 1 - self.leverage[rows, None]
            meat.append(scores.T @ scores)
        return np.array(meat)

    def _by_bin(self) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Yield each bin's rows, their regressors, and Σφ arranged likewise."""
        problem, fit = self.problem, self.fit
        v = len(fit.varying)
        columns = np.r_[fit.varying, fit.varying, fit.constant]
        corrections = self.coef @ problem.error[:-1, columns]
        for rows, correction in zip(problem.bins.rows(), corrections, strict=True):
            powers = np.ones((len(rows), len(columns)))
            powers[:, v : 2 * v] = problem.bins.offsets[rows, None]
            yield rows, problem.data[rows][:, columns] * powers, correction * powers
