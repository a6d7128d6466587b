import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skfda_plm._core.inference.covariance import Covariance
from skfda_plm._core.inference.posterior import Posterior
from skfda_plm._core.tuning.choice import Choice


@pytest.mark.parametrize(("roughness", "widening"), [(0.5, 1), (2, 2), (50, 3)])
def test_contrasts_add_the_remainder_and_sums_allow_for_roughness(roughness, widening):
    rng = np.random.default_rng(0)
    combination, root, contrasts = rng.standard_normal((3, 5, 2))
    remainder, contrasts = root @ root.T, contrasts.T
    whole = combination @ np.diag([1, 4]) @ combination.T + remainder
    choice = Choice(
        combination, np.ones(2), np.ones(2), remainder, lambda _: roughness * whole
    )
    posterior = Posterior(np.ones(2), Covariance.plain(np.diag([1.0, 4]), 7), choice)

    estimate = contrasts @ combination.sum(axis=1)
    std_err = np.sqrt(np.diag(contrasts @ whole @ contrasts.T))
    assert_allclose(
        posterior.band(contrasts, 0.9),
        [estimate, *stats.t.interval(0.9, 7, estimate, std_err)],
    )
    assert_allclose(
        posterior.table(contrasts, 0.9)[:, -2:].T,
        stats.t.interval(0.9, 7, estimate, std_err * widening**0.5),
    )
