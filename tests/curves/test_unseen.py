"""What a covariate can take of the effect of the parts of curves that were not seen."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from skfda_plm._curves.curve_model import CurveModel, Regression
from skfda_plm._curves.readings import Readings
from skfda_plm._curves.unseen import squared_bias_bounds


def test_the_bound_is_the_largest_bias_that_the_residuals_allow():
    rng, n = np.random.default_rng(0), 200
    loadings, effects = rng.normal(size=(5, 3)), np.array([[1, -0.5, 0.3], [0, 0, 0]])
    z = rng.normal(size=(n, 2))
    curves = (z @ effects + rng.normal(size=(n, 3))) @ loadings.T
    at = rng.integers(5, size=n)
    seen = curves[np.arange(n), at] + rng.normal(size=n)
    regression = Regression(np.zeros(2), np.eye(2), effects)
    model = CurveModel(
        np.zeros(5), loadings, 1.0, is_sparse=True, regression=regression
    )
    bounds = squared_bias_bounds(model, Readings(np.arange(n + 1), 1.0 * at, seen), z)

    own, design = loadings[at], np.c_[np.ones(n), z]
    gains = own / (1 + np.sum(own**2, axis=1))[:, None]
    means = z @ effects + gains * (seen - np.sum(own * (z @ effects), axis=1))[:, None]

    def squared_bias(delta):
        coef, (misfit,), *_ = np.linalg.lstsq(design, means @ delta)
        unseen = delta @ delta - np.mean((own @ delta) * (gains @ delta))
        return coef[1] ** 2 / (unseen + misfit)

    found = minimize(lambda delta: -np.log(squared_bias(delta)), effects[0])
    largest = squared_bias(found.x)
    assert_allclose(bounds, [largest, 0], rtol=1e-4)
