"""The test that a curve's effect is linear.

A kernel term is chosen to fit the response, and can stand in for a linear effect. So
fixed nonlinear functions of the curve are added to the linear fit, and tested there.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..design import most_columns
from ..fit import Fit
from ..inference.function_test import FTest, shrunk_function_test
from ..inference.uncertainty import CovarianceType
from ..linalg import orthogonal_part, orthonormal, sums_of_squares
from ..subsets import systematic_sample
from ..tuning.probes import n_smooth_probes
from ..typing import Floats, Ints
from .candidates import VIEWS, Metric, View, metrics
from .ridge import eigenvectors
from .stacking import blocks

N_PROBE_LANDMARKS = 200
N_PROBES = 64
N_LINEAR = 20


@dataclass(frozen=True, eq=False)
class LinearityTest:
    """The fit without kernels, a curve's number in it, and its `nonlinear_probes`."""

    fit: Fit
    function: int
    probes: Floats

    def nonlinear_effect(self, cov_type: CovarianceType) -> FTest:
        """Test the probes, as one more function, at a level shared by the views."""
        test = self._test(len(self.fit.functions), self.probes, cov_type)
        return test._replace(share=test.share / len(VIEWS))

    def any_effect(self, cov_type: CovarianceType) -> FTest:
        """Return the clearer of that test and the linear one, at half the level."""
        span = self.fit.design.spans[self.function]
        if self.fit.functions[self.function].probes is None:
            linear = self._test(self.function, self.fit.design.table[:, span], cov_type)
        else:
            linear = shrunk_function_test(self.fit, self.function, cov_type)
        best = min(linear, self.nonlinear_effect(cov_type), key=lambda t: t.p_value)
        return best._replace(share=best.share / 2)

    def _test(self, function: int, probes: Floats, cov_type: CovarianceType) -> FTest:
        fit, solution = self.fit, self.fit.solution
        if not fit.residuals.any():
            return FTest(0.0, 1.0, solution.residual_df)
        design, kept = (
            replace(each, sizes=[*each.sizes, 0])
            for each in (fit.design, solution.design)
        )
        probes = probes * fit.family.row_scales(design, fit.predictor)[:, None]
        if cov_type == "hac":  # That sandwich is singular in many directions.
            probes = probes[:, : n_smooth_probes(design.n_rows, solution.residual_df)]
        choice = replace(fit.functions[0].choice, probe_share=1.0)
        parts = [replace(fit.functions[0], choice=choice, probes=probes)] * (
            function + 1
        )
        solution = replace(solution, design=kept)
        fit = replace(fit, design=design, solution=solution, functions=parts)
        return shrunk_function_test(fit, function, cov_type)


def nonlinear_probes(values: Floats, order: Ints, view: View) -> Floats:
    """Return the leading components (n, q) of a quadratic and cubic kernel on a view.

    They are uncorrelated with the leading principal components of the curves, so that
    a linear effect does not pass for theirs. ``order`` sets the landmarks.
    """
    n = len(values)
    landmarks = values[order[systematic_sample(n, N_PROBE_LANDMARKS)]]
    views = {metric.view: metric for metric in metrics(landmarks)}
    metric = views.get(view, views[VIEWS[0]])
    variances, axes = eigenvectors(_polynomial(metric, landmarks))
    features = np.vstack([_polynomial(metric, values[rows]) for rows in blocks(n)])
    components = eigenvectors(views[VIEWS[0]].landmarks)[1]
    scores = values @ components[:, -min(N_LINEAR, most_columns(n)) :]
    linear = orthonormal(np.column_stack([np.ones(n), scores - scores.mean(axis=0)]))
    features = orthogonal_part(features @ (axes / variances**0.25), linear)
    return (
        features
        @ eigenvectors(features)[1][:, ::-1][:, : min(N_PROBES, most_columns(n))]
    )


def _polynomial(metric: Metric, values: Floats) -> Floats:
    """Return the kernel with the landmarks; it is bounded, so no outlier decides.

    What is linear in scaled curves is not so in the curves themselves.
    """
    left, right = (
        points / np.sqrt(1 + sums_of_squares(points.T))[:, None]
        for points in (metric.points(values), metric.landmarks)
    )
    inner = left @ right.T
    return np.asarray(inner * (metric.view.is_scaled + inner * (1 + inner)))
