"""The test that a shrunk function is zero.

Its estimate would not do, as the smoothness was chosen to fit the response. So unshrunk
probes take its place, which run from smooth to rough.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..errors.working import WorkingModel
from ..fit import Fit
from ..solvers.least_squares import LeastSquares, least_squares
from ..solvers.reweighting import reweighted_least_squares
from ..tuning.probes import n_smooth_probes
from ..typing import Floats
from .floor import floored
from .uncertainty import CovarianceType, coefficient_covariance
from .wald import wald_statistic

# The share of the level that goes to smooth effects. Tuned: `classes`.
SMOOTH_SHARE = 0.8
# Past this p-value, the test for sharp effects would only cost time.
CERTAIN = 1e-6


class FTest(NamedTuple):
    """An F statistic, which as one of several gets a ``share`` of the level."""

    statistic: float
    df_num: float
    df_denom: float
    share: float = 1.0

    @property
    def p_value(self) -> float:
        """The tail probability, with Bonferroni's adjustment."""
        tail = special.fdtrc(self.df_num, self.df_denom, self.statistic)
        return float(min(tail / self.share, 1))


def shrunk_function_test(fit: Fit, function: int, cov_type: CovarianceType) -> FTest:
    """Return `function_test`, which for a reweighted family is Rao's score test.

    Wald's would lose its power as classes separate (Hauck and Donner, 1977).
    """
    solution, family, probes = fit.solution, fit.family, fit.functions[function].probes
    assert probes is not None
    design, least = fit.design.keep(fit.support), None
    if not family.is_linear:
        probes = probes / family.row_scales(design, fit.predictor)[:, None]
        null = design.with_function(function, probes[:, :0])
        predictor = np.zeros(design.n_rows)
        if null.names:
            # The last step is Newton's, which leaves about the square of ``tol``.
            coef = reweighted_least_squares(null, family, tol=0.02).coef
            predictor = null.regressors @ coef
        probes = probes * family.row_scales(design, predictor)[:, None]
        solution = replace(solution, design=family.linearised(design, predictor))
        least = family.least_dispersion(design, predictor)
    errors = fit.whitened_errors if cov_type == "auto" else None
    share = fit.functions[function].choice.probe_share
    return function_test(solution, function, probes, cov_type, errors, least, share)


def function_test(
    solution: LeastSquares,
    function: int,
    probes: Floats,
    cov_type: CovarianceType,
    errors: WorkingModel | None = None,
    least_dispersion: Floats | None = None,
    sharp_share: float = 1.0,
) -> FTest:
    """Return the clearer of two tests, with ``probes`` weighted like the solution's.

    One is for smooth effects: of the first few probes, the j-th counts by 1 / j. The
    other is for sharp effects, and all probes count alike; ``sharp_share`` is the
    `Choice.probe_share`.
    """

    def test(most: int, decay: int, share: float) -> FTest:
        for count in range(most, 0, -1):
            design = solution.design.with_function(function, probes[:, :count])
            # The covariates may determine a probe, or leave it only measurement error.
            with suppress(ValueError):
                refit = least_squares(design, solution.process)
                break
        else:
            return FTest(0.0, 1.0, solution.residual_df)
        own = design.functions[function]
        # Each probe is tested with the earlier ones held, and the later ones left out.
        root = np.linalg.qr(refit.influence[own[::-1]].T, mode="r")
        contrasts = np.linalg.inv(root).T[::-1, ::-1] @ np.eye(len(refit.coef))[own]
        covariance = coefficient_covariance(refit, cov_type, contrasts, errors=errors)
        if cov_type == "auto" and least_dispersion is not None:
            covariance = floored(covariance, refit, contrasts, least_dispersion)
        if cov_type == "hac":  # Its rank is less than the number of groups.
            count = min(count, int(covariance.df[0]))
        tested, importance = (
            np.eye(count, len(own)),
            np.arange(1.0, count + 1) ** -decay,
        )
        distance = tested @ contrasts @ refit.coef
        return FTest(*wald_statistic(tested, distance, covariance, importance), share)

    n_smooth = n_smooth_probes(solution.design.n_rows, solution.residual_df)
    smooth = test(min(n_smooth, probes.shape[1]), 1, SMOOTH_SHARE)
    if probes.shape[1] <= n_smooth or smooth.p_value < CERTAIN:
        return smooth
    sharp = test(probes.shape[1], 0, (1 - SMOOTH_SHARE) * sharp_share)
    return min(smooth, sharp, key=lambda each: each.p_value)
