import numpy as np
import pytest

from skfda_plm._core.varying.bins import bin_index
from skfda_plm._core.varying.problem import make_problem


@pytest.fixture
def small_problem():
    """Build a problem with at most 40 index values, for which binning is exact."""

    def build(n, n_values, error_sd):
        rng = np.random.default_rng(0)
        values = np.r_[0, np.sort(rng.random(n_values - 2)), 1]
        u = rng.permutation(np.resize(values, n))
        x = rng.normal(size=(n, 3))
        y = u + 2 * np.sin(5 * u) * x[:, 0] + x[:, 1] + 0.3 * rng.normal(size=n)
        z = x + error_sd * rng.normal(size=x.shape)
        data = np.column_stack([np.ones(n), z, y])
        error = np.diag([0, 1, 1, 1, 0]) * error_sd**2
        return u, make_problem(bin_index(u), data, error, np.array([2, 0, 0, 0]))

    return build
