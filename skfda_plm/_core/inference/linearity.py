"""The test that a curve's readings act in a straight line."""

from dataclasses import replace

import numpy as np

from ..fit import Fit
from ..linalg import orthonormal
from ..solvers.least_squares import least_squares
from ..tuning.probes import n_smooth_probes
from ..tuning.surface_priors import bend_probes
from ..typing import Floats
from .function_test import FTest, function_test
from .uncertainty import CovarianceType


def linearity_test(
    fit: Fit,
    function: int,
    straight: Floats | None,
    readings: Floats,
    cov_type: CovarianceType,
) -> FTest:
    """Test the `bend_probes` of a curve's readings (n, q), beside its straight effect.

    Where the function's columns bend, ``straight`` (n, r) is their straight part. It
    takes their place, and keeps their penalty.
    """
    design = fit.solution.design
    if not fit.residuals.any():  # The response is constant.
        return FTest(0.0, 1.0, fit.solution.residual_df)
    scales = fit.family.row_scales(fit.design, fit.predictor)
    span = design.spans[function]

    def weighted(columns: Floats) -> Floats:
        centres = columns.mean(axis=0) * len(design.intercept)
        return np.asarray((columns - centres) * scales[:, None])

    held = design.table[:, span] if straight is None else weighted(straight)
    # A function of one empty column keeps a place for the probes.
    wider = design.with_function(function, np.pad(held, ((0, 0), (0, 1))))
    sizes = [*design.sizes[: 3 + function], 1, *design.sizes[3 + function :]]
    wider = replace(
        wider,
        sizes=sizes,
        penalty=np.insert(design.penalty, span.stop, 1),
        prior_variance=np.insert(design.prior_variance, span.stop, 0),
    )
    count = n_smooth_probes(design.n_rows, fit.solution.residual_df)
    basis = orthonormal(wider.regressors)
    probes = weighted(bend_probes(readings, weighted, basis, count))
    errors = fit.whitened_errors if cov_type == "auto" else None
    solution = least_squares(wider, fit.solution.process)
    test = function_test(solution, function + 1, probes, cov_type, errors=errors)
    return test._replace(share=1.0)
