"""A smooth function of the whole curve."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit
from skfda import FDataGrid
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge

from skfda_plm import (
    PartiallyLinearFunctionalClassifier,
    PartiallyLinearFunctionalRegression,
    make_frame,
)
from skfda_plm._core.kernels.candidates import Kernel, KernelShape, metrics
from skfda_plm._core.kernels.ridge import Smoother, WeightedRows
from skfda_plm._core.kernels.stacking import stacking_weights

GRID = np.linspace(0, 1, 30)
WAVES = np.cos(np.pi * np.outer(np.arange(4), GRID))


def draw(rng, n):
    """Return a frame whose z goes with a quadratic effect, that effect, and scores."""
    scores = rng.standard_normal((n, 4))
    bent = scores[:, 0] ** 2 - 1
    curves = FDataGrid(scores @ WAVES + 0.01 * rng.standard_normal((n, 30)), GRID)
    frame = make_frame({"x": curves}, {"z": 0.7 * bent + rng.standard_normal(n)})
    return frame, bent, scores


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X, bent, scores = draw(rng, 420)
    y = 0.5 * X["z"] + bent + scores[:, 1] + 0.2 * rng.standard_normal(420)
    model = PartiallyLinearFunctionalRegression(kernel="x")
    return model.fit(X[:120], y[:120]), X, y


@pytest.mark.parametrize("smoothness", [1.5, 2.5])
def test_features_give_the_kernel_at_the_landmarks(smoothness):
    shape, reference = KernelShape(smoothness, 2), Matern(2, nu=smoothness)
    values = np.random.default_rng(0).standard_normal((30, 12))
    metric = metrics(values[:20])[0]
    kernel = Kernel(metric, shape, metric.pairs(metric.landmarks))
    features = kernel.features(metric.pairs(metric.points(values)))
    points = values / np.sqrt(cdist(values[:20], values[:20], "sqeuclidean").mean())
    exact = reference(points)
    assert_allclose(features @ features[:20].T, exact[:, :20], atol=1e-7)
    left = 1 - np.diag(exact[:, :20] @ np.linalg.solve(exact[:20, :20], exact[:20]))
    assert_allclose(kernel.unexplained(values), left, atol=1e-7)


@pytest.mark.parametrize("labels", [None, np.arange(25) % 7])
def test_held_out_errors_equal_refits(labels):
    rng = np.random.default_rng(0)
    features, rows = (
        rng.standard_normal((25, 8)),
        WeightedRows(rng.uniform(1, 3, 25), labels),
    )
    y, weights = features[:, 0] + rng.standard_normal(25), rows.scales[:, 0] ** 2
    smoother = Smoother(features, rows)
    fit = smoother.fit(rows.centred(y[:, None])[:, 0])
    (penalty,) = smoother.penalties[(smoother.shares == fit.shares).all(axis=1)]
    labels = np.arange(25) if labels is None else labels
    for out in labels == np.unique(labels)[:, None]:
        refit = Ridge(penalty).fit(features[~out], y[~out], weights[~out])
        errors = (y - refit.predict(features)) * np.sqrt(weights)
        assert_allclose(fit.errors[out], errors[out], atol=1e-7)


def test_stacking_weights_are_the_best_convex_ones():
    rng = np.random.default_rng(0)
    errors = rng.standard_normal((30, 5)) + rng.standard_normal((30, 1)) * np.arange(5)
    best = minimize(
        lambda w: np.mean((errors @ w) ** 2),
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert_allclose(stacking_weights(errors), best.x, atol=1e-5)


def test_it_predicts_a_nonlinear_effect_within_its_intervals(fitted):
    model, X, y = fitted
    found = pickle.loads(pickle.dumps(model)).predict_interval(X[120:])
    assert rmse(found["mean"] - y[120:]) < 0.3
    assert 0.9 < y[120:].between(found["lower"], found["upper"]).mean() < 0.99


def test_a_covariate_is_not_credited_with_the_nonlinear_effect(fitted):
    model, X, y = fitted
    row = model.inference().table.loc["z"]
    assert row["lower"] < 0.5 < row["upper"] < row["lower"] + 0.2
    assert PartiallyLinearFunctionalRegression().fit(X[:120], y[:120]).coef_[0] > 1


def test_results_say_that_gamma_is_only_a_part(fitted):
    model, X, _ = fitted
    inference, part = model.inference(), "part outside the kernel term"
    assert inference.band().scope == part
    assert part in inference.effect().index[0]
    assert inference.effect(X["x"].array[:2]).index.name == part
    assert part in str(model.summary())
    assert model.summary().tables[1].loc["kernel(x)", "p_value"] < 1e-3
    assert not model.smooth_terms_
    with pytest.raises(ValueError, match="has no band"):
        inference.band("kernel(x)")
    with pytest.raises(ValueError, match="no one effect"):
        inference.effect(1, "kernel(x)")


@pytest.mark.parametrize("n_components", ["auto", 4])
def test_tests_tell_linear_effects_from_others(n_components):
    rng = np.random.default_rng(1)
    X, bent, scores = draw(rng, 120)
    model = PartiallyLinearFunctionalRegression(n_components, kernel="x")
    for effect, expected in (0, (0, 0)), (scores[:, 1], (1, 0)), (bent, (1, 1)):
        y = effect + 0.3 * rng.standard_normal(120)
        inference = model.fit(X[["x"]], y).inference()
        found = [inference.curve_test(name).p_value for name in ("x", "kernel(x)")]
        assert tuple(np.less(found, 0.01)) == expected
        assert inference.linearity_test().p_value == found[1]


def test_order_and_units_are_immaterial(fitted):
    model, X, y = fitted
    moved = make_frame({"x": X["x"].array * 1000}, {"z": 3 - X["z"] / 7})
    order = np.random.default_rng(0).permutation(120)
    other = PartiallyLinearFunctionalRegression(kernel=["x"])
    other.fit(moved.iloc[order], 50 * y.to_numpy()[order] + 4)
    assert_allclose((other.predict(moved) - 4) / 50, model.predict(X), atol=1e-4)


def test_counts_and_classes():
    rng = np.random.default_rng(2)
    X, bent, _ = draw(rng, 450)
    X, log_mean, chance = X[["x"]], 2 + np.tanh(bent), expit(4 * bent)
    counts = PartiallyLinearFunctionalRegression(family="poisson", kernel="x")
    counts.fit(X[:150], rng.poisson(np.exp(log_mean[:150])))
    assert rmse(np.log(counts.predict(X[150:])) - log_mean[150:]) < 0.6 * log_mean.std()
    classes = PartiallyLinearFunctionalClassifier(kernel="x")
    classes.fit(X[:150], rng.uniform(size=150) < chance[:150])
    assert rmse(classes.predict_proba(X[150:])[:, 1] - chance[150:]) < 0.2


def test_replicates_are_not_interpolated():
    rng = np.random.default_rng(3)
    sample = np.arange(120) // 3
    values = rng.standard_normal((40, 30))[sample] + rng.normal(0, 0.01, (120, 30))
    X = make_frame({"x": FDataGrid(values, GRID)}, {"sample": sample})
    model = PartiallyLinearFunctionalRegression(1, kernel="x", groups="sample")
    model.fit(X, rng.standard_normal(40)[sample])
    assert model.residuals_.std() > 0.5


def test_a_far_curve_is_not_extrapolated_to(fitted):
    model, _, y = fitted
    far = make_frame({"x": FDataGrid(15 * WAVES[0], GRID)}, {"z": [0.0]})
    found = model.predict_interval(far).iloc[0]
    assert y.min() < found["mean"] < y.max()
    assert found["std_err"] > y.std()


def test_a_missing_reading_hardly_matters(fitted):
    model, X, _ = fitted
    values = X["x"].array.data_matrix[:5].copy()
    values[:, 7] = np.nan
    gappy = make_frame({"x": FDataGrid(values, GRID)}, X[["z"]][:5])
    assert_allclose(model.predict(gappy), model.predict(X[:5]), atol=0.02)
    assert_allclose(*(model.novelty(f)["within"] for f in (gappy, X[:5])), rtol=0.01)


@pytest.mark.parametrize(
    ("options", "n", "message"),
    [
        ({"kernel": "z"}, 20, "names of curves"),
        ({"kernel": "x"}, 8, "10 rows"),
        ({"kernel": "x", "smooth": "x"}, 20, "both smooth and kernel"),
    ],
)
def test_refusals(fitted, options, n, message):
    _, X, y = fitted
    with pytest.raises(ValueError, match=message):
        PartiallyLinearFunctionalRegression(**options).fit(X[:n], y[:n])


@pytest.mark.parametrize("kernel", [None, "curve"])
def test_intervals_fit_a_sharp_effect_in_few_rough_curves(kernel):
    rng = np.random.default_rng(0)
    readings = rng.normal(size=(300, 400))
    curves, y = FDataGrid(readings), readings[:, 7] + 0.1 * rng.normal(size=300)
    model = PartiallyLinearFunctionalRegression(kernel=kernel, time=None)
    model.fit(curves[:100], y[:100])
    limits = model.predict_interval(curves[100:])
    assert np.mean((limits["lower"] < y[100:]) & (y[100:] < limits["upper"])) > 0.85
    assert limits["std_err"].mean() < 0.15
