"""The average of kernel ridge regressions that predicts held-out rows best.

Each is a linear smoother, and so is their average. Its eigenvectors and eigenvalues
give the one ridge regression that equals it, and with that a prior for the function.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from ..subsets import systematic_sample
from ..tuning.smoothness import LEAST_SHARE
from ..typing import Floats
from .candidates import CANDIDATES, Kernel, KernelShape, Metric, Pairs, View, metrics
from .problem import Problem
from .ridge import Ridge, Smoother, WeightedRows

# All candidates are tried on few landmarks, and the finalists then get many. In
# benchmarks/audit_kernel.py that halves the time, and costs under 1% of the error.
FEW_LANDMARKS, N_FINALISTS, N_LANDMARKS = 64, 5, 400
MAX_VARIATES = 5
# Directions with this much of the greatest share are not shrunk where a covariate's
# coefficient is at stake. More widen its interval. Tuned: `confounded_kernels`.
UNSHRUNK_SHARE = 0.05
# This share of the landmarks are the outermost curves, which no others could stand in
# for. Tuned: `kernels`.
OUTER_SHARE = 0.25
BLOCK_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Stack:
    """Functions of a curve: m for its effect, then controls that predict covariates.

    Attributes
    ----------
    maps : what turns each kernel's similarities into its part of the functions.
    means : what is taken off, so that each has a mean of zero.
    ratios : (m,) prior over sampling variance; the m coefficients are alike a priori.
    variances : each kernel's prior variance times its weight, for an effect whose
        coefficients have length 1.
    total : the response's variance, on that scale.
    linear_weight : what the stack left to the curve's linear fit.
    view : that of the nonlinear kernel that predicts best.
    unlearnt : (n, c) the covariates' combinations that the curves predict, each times
        the root of its fit's degrees of freedom over its held-out squared error.
    """

    maps: Mapping[Kernel, Floats]
    means: Floats
    ratios: Floats
    variances: Mapping[Kernel, float]
    total: float
    linear_weight: float
    view: View
    unlearnt: Floats

    def columns(self, values: Floats, combination: Floats) -> Floats:
        """Return the functions at these curves, times ``combination``.

        Where more is left open than the response varies, an extrapolation is worth
        less than the mean, and is drawn towards it.
        """
        result = np.tile(-self.means @ combination, (len(values), 1))
        maps = {kernel: matrix @ combination for kernel, matrix in self.maps.items()}
        for rows in blocks(len(values)):
            pairs: dict[Metric, Pairs] = {}
            for kernel, matrix in maps.items():
                if (metric := kernel.metric) not in pairs:
                    pairs[metric] = metric.pairs(metric.points(values[rows]))
                result[rows] += kernel.similarities(pairs[metric]) @ matrix
        return result / np.maximum(self._left_open(values) / self.total, 1)[:, None]

    def unknown_variance(self, values: Floats, coef: Floats) -> Floats:
        """Return the variance of what the landmarks leave open at these curves."""
        return self._left_open(values) * float(np.sum(coef[: len(self.ratios)] ** 2))

    def _left_open(self, values: Floats) -> Floats:
        result = np.zeros(len(values))
        for rows in blocks(len(values)):
            for kernel, variance in self.variances.items():
                result[rows] += variance * kernel.unexplained(values[rows])
        return result


class _Average:
    """The smoothers' fits to a response, weighted to minimise the held-out errors.

    The ``others`` compete for weight too, but are no `members`.
    """

    def __init__(
        self, smoothers: Mapping[Kernel, Smoother], response: Floats, *others: Ridge
    ) -> None:
        self.smoothers = smoothers
        self.fits = {kernel: each.fit(response) for kernel, each in smoothers.items()}
        errors = np.column_stack([fit.errors for fit in (*self.fits.values(), *others)])
        weights = stacking_weights(errors)
        self.errors = errors @ weights
        self.members = {k: w for k, w in zip(smoothers, weights, strict=False) if w}

    @property
    def edf(self) -> float:
        """The average's effective degrees of freedom."""
        return float(
            sum(w * self.fits[k].shares.sum() for k, w in self.members.items())
        )

    def matrix(self) -> Floats:
        """Return (n, n) what turns a response into its fit."""
        total = np.zeros((len(self.errors), len(self.errors)))
        for kernel, weight in self.members.items():
            root = self.smoothers[kernel].basis * np.sqrt(self.fits[kernel].shares)
            total += weight * (root @ root.T)
        return total

    def part(self, kernel: Kernel, responses: Floats) -> Floats:
        """Return the coefficients of a kernel's features in the fits to these."""
        smoother = self.smoothers[kernel]
        shares = self.members.get(kernel, 0) * self.fits[kernel].shares
        return np.asarray(smoother.to_basis * shares @ (smoother.basis.T @ responses))


def blocks(n: int) -> Iterator[slice]:
    """Yield parts of n rows, whose kernel matrices are of modest size."""
    return (slice(at, at + BLOCK_ROWS) for at in range(0, n, BLOCK_ROWS))


def fit_stack(values: Floats, problem: Problem) -> Stack:
    """Stack kernels on the curves' ``values``, which are in `outward_order`."""
    response, covariates = problem.response, problem.covariates
    smoothers = _smoothers(values, problem.rows, FEW_LANDMARKS, CANDIDATES)
    # The combinations that go most with the curves, however a category is coded.
    leading = np.hstack([each.basis[:, -MAX_VARIATES:] for each in smoothers.values()])
    axes = np.linalg.svd(covariates.T @ leading, full_matrices=False)[0]
    variates = covariates @ axes[:, :MAX_VARIATES]
    if len(values) > FEW_LANDMARKS:
        ranked = sorted(smoothers, key=lambda k: smoothers[k].fit(response).loss)
        finalists = [(k.metric.view, k.shape) for k in ranked[:N_FINALISTS]]
        smoothers = {kernel: smoothers[kernel] for kernel in ranked[N_FINALISTS:]}
        smoothers |= _smoothers(values, problem.rows, N_LANDMARKS, finalists)
    predictors = [_Average(smoothers, variate) for variate in variates.T]
    if predictors:
        # The linear fit credits the covariates with what they share with a nonlinear
        # effect. Regressing errors on errors takes that back (Robinson, 1988).
        errors = np.column_stack([each.errors for each in predictors])
        slopes = np.linalg.lstsq(errors, _Average(smoothers, response).errors)[0]
        response = response - variates @ slopes
    linear = Smoother(problem.linear, problem.rows).fit(response)
    effect = _Average(smoothers, response, linear)
    bent = [kernel for kernel in smoothers if kernel.shape.smoothness]
    best = min(bent, key=lambda kernel: effect.fits[kernel].loss)
    effect.members = effect.members or {best: LEAST_SHARE}

    shares, axes = np.linalg.eigh(effect.matrix())
    count = np.clip(np.count_nonzero(shares > LEAST_SHARE), 1, N_LANDMARKS)
    shares, axes = shares[::-1][:count].clip(1e-12, 1 - 1e-10), axes[:, ::-1][:, :count]
    ratios = shares / (1 - shares)
    parts = [(effect, axes * np.sqrt(ratios) / shares)]
    # Shrinkage would leave the covariates what they share with the effect. So two fits
    # to each are controls: its own stack's, and least squares on the main axes.
    main, unlearnt = shares > UNSHRUNK_SHARE * shares[0], [variates[:, :0]]
    for predictor, variate in zip(predictors, variates.T, strict=True):
        if predictor.errors @ predictor.errors < 1:  # Better than the mean does.
            unit = variate[:, None] / np.sqrt(len(variate))
            unshrunk = axes[:, main] / shares[main] @ (axes[:, main].T @ unit)
            parts += [(predictor, unit), (effect, unshrunk)]
            scale = np.sqrt(predictor.edf) / np.linalg.norm(predictor.errors)
            unlearnt.append(scale * variate[:, None])
    coef = {
        kernel: np.hstack([average.part(kernel, of) for average, of in parts])
        for kernel in smoothers
        if any(kernel in average.members for average, _ in parts)
    }
    maps = {kernel: kernel.to_features @ own for kernel, own in coef.items()}
    means = np.sum([smoothers[k].means @ own for k, own in coef.items()], axis=0)
    length = np.sum((response @ axes * shares) ** 2 / ratios) or 1.0
    variances = {
        k: w * effect.fits[k].variance / length for k, w in effect.members.items()
    }
    total = float(response @ response / length) or 1.0
    left = max(1 - sum(effect.members.values()), 0)
    view = best.metric.view
    return Stack(maps, means, ratios, variances, total, left, view, np.hstack(unlearnt))


def _smoothers(
    values: Floats,
    rows: WeightedRows,
    size: int,
    candidates: Sequence[tuple[View, KernelShape]],
) -> dict[Kernel, Smoother]:
    """Return the candidates, on ``size`` landmarks."""
    n_outer, found = int(OUTER_SHARE * size), {}
    inner = max(len(values) - n_outer, 0)
    spread = systematic_sample(inner, size - n_outer)
    landmarks = np.append(spread, np.arange(inner, len(values)))
    for metric in metrics(values[landmarks]):
        if shapes := [shape for view, shape in candidates if view == metric.view]:
            pairs = metric.pairs(metric.points(values))
        for shape in shapes:
            kernel = Kernel(metric, shape, Pairs(*(part[landmarks] for part in pairs)))
            found[kernel] = Smoother(kernel.features(pairs), rows)
    return found


def stacking_weights(errors: Floats) -> Floats:
    """Return the convex weights that minimise the squared sum of the columns' errors.

    Up to a factor, they are the non-negative least squares solution with one more row
    that asks for a sum of 1 (Lawson and Hanson, 1974, chapter 23).
    """
    unit = np.linalg.norm(errors, axis=0).min() or 1.0
    system = np.vstack([errors / unit, np.ones(errors.shape[1])])
    wanted = np.append(np.zeros(len(errors)), 1.0)
    weights = nnls(system, wanted, maxiter=100 * errors.shape[1])[0]
    return np.asarray(weights / weights.sum())
