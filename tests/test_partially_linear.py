import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from skfda import FDataGrid
from skfda.misc import inner_product
from skfda.misc.operators import LinearDifferentialOperator
from skfda.misc.regularization import L2Regularization
from skfda.ml.regression import FPCARegression
from skfda.preprocessing.dim_reduction import FPCA
from skfda.representation.basis import BSplineBasis
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import (
    GridSearchCV,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)

from skfda_plm import make_frame
from tests.helpers import Model, dense_design, fit, simulate, values


@pytest.mark.parametrize("n_points", [30, 301])
def test_equals_fpca_then_ols(n_points):
    data = simulate(100, n_points=n_points)
    fpca = FPCA(4, _weights=np.full(n_points, 1 / (n_points - 1))).fit(data.curves)
    theirs = sm.OLS(
        data.target,
        sm.add_constant(np.c_[data.covariates, fpca.transform(data.curves)]),
    ).fit()
    model = Model(4).fit(data.curves, data.target, covariates=data.covariates)
    assert_allclose(model.coef_, theirs.params[1:3], atol=1e-10)
    assert_allclose(model.residuals_, theirs.resid, atol=1e-9)
    assert_allclose(
        values(model.functional_coef_)[0],
        theirs.params[3:] @ values(fpca.components_),
        atol=1e-8,
    )
    assert_allclose(model.predict(data.frame), theirs.fittedvalues, atol=1e-9)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_without_covariates_equals_fpca_regression():
    data = simulate()
    curves = data.curves.to_basis(BSplineBasis(n_basis=7))
    expected = FPCARegression(3).fit(curves, data.target).predict(curves)
    assert_allclose(Model(3).fit(curves, data.target).predict(curves), expected)


@pytest.mark.parametrize("basis", [None, BSplineBasis(n_basis=7)])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"fit_intercept": False}, {"penalty": "scad", "error_order": (1, 0)}],
)
@pytest.mark.parametrize("n_components", ["auto", "bic"])
def test_predict_is_the_models_equation(n_components, parameters, basis):
    data = simulate(n_points=30)
    curves = data.curves + 3 if basis is None else (data.curves + 3).to_basis(basis)
    model = Model(n_components, **parameters)
    model.fit(curves, data.target + 5, covariates=data.covariates)
    integrals = inner_product(curves, model.functional_coef_)
    if basis is None:  # Each reading stands for one step.
        integrals = values(curves) @ values(model.functional_coef_)[0] / 29
    expected = model.intercept_ + data.covariates @ model.coef_ + integrals
    assert_allclose(
        model.predict(curves, covariates=data.covariates), expected, atol=1e-7
    )
    assert (model.intercept_ == 0) == ("fit_intercept" in parameters)
    assert getattr(model.functional_coef_, "basis", None) == getattr(
        curves, "basis", None
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_template_lends_its_penalty_but_not_its_grid():
    data = simulate()
    roughness = L2Regularization(
        LinearDifferentialOperator(2), regularization_parameter=1e-3
    )
    used = FPCA(2, regularization=roughness).fit(
        FDataGrid(values(data.curves), np.arange(31))
    )
    bends = values(FDataGrid(np.eye(31)).derivative(order=2))
    covariance = np.cov(values(data.curves).T)
    axes = eigh(covariance, np.eye(31) + 1e-3 * bends @ bends.T)[1]
    scores = values(data.curves) @ axes[:, -3:]
    expected = sm.OLS(
        data.target, sm.add_constant(np.c_[data.covariates, scores])
    ).fit()
    assert_allclose(fit(data, 3, fpca=used).residuals_, expected.resid, atol=1e-8)


def test_measurement_error_is_the_dense_correction():
    data = simulate(300)
    noise = np.array([[0.2, 0.05], [0.05, 0.1]])
    model = fit(data, 2, measurement_error=noise)
    design, full = dense_design(model, data), np.zeros((5, 5))
    full[1:3, 1:3] = noise
    inverse = np.linalg.inv(design.T @ design - 300 * full)
    coef = inverse @ design.T @ data.target
    assert_allclose(np.r_[model.intercept_, model.coef_], coef[:3])
    meat = np.sum((data.target - design @ coef) ** 2) / 295 * design.T @ design
    meat += 300 * np.outer(full @ coef, full @ coef)
    assert_allclose(
        model.inference("classical").covariance, (inverse @ meat @ inverse)[:3, :3]
    )
    labelled = pd.DataFrame(noise, ["x0", "x1"], ["x0", "x1"]).iloc[::-1]
    assert_allclose(fit(data, 2, measurement_error=labelled).coef_, model.coef_)


@pytest.mark.parametrize(
    "parameters", [{}, {"penalty": "scad"}, {"penalty": "scad", "alpha": "cv"}]
)
def test_the_correction_removes_attenuation(parameters):
    data = simulate(4000, n_points=11, coef=[1, 2, 0])
    data.frame["x1"] += 0.7 * np.random.default_rng(1).standard_normal(4000)
    assert fit(data, **parameters).coef_[1] < 1.45
    model = fit(data, measurement_error={"x1": 0.49}, **parameters)
    assert_allclose(model.coef_, data.coef, atol=0.1)
    default, classical = (
        model.inference(c).table["std_err"]["x1"] for c in ("auto", "classical")
    )
    assert_allclose(default, classical, rtol=0.15)


def test_clone_pickle_and_read_only_methods():
    data = simulate(2000, n_points=400, ar=0.5)
    model = fit(data, "bic", penalty="scad", error_order="auto")
    stored = pickle.dumps(model)
    assert len(stored) < data.curves.data_matrix.nbytes / 5
    model.summary(), model.diagnose(), model.forecast(data.frame[:3])
    model.inference().band()
    assert pickle.dumps(model) == stored
    assert str(pickle.loads(stored).summary()) == str(model.summary())
    assert_allclose(clone(model).fit(data.frame, data.target).coef_, model.coef_)


def test_model_selection():
    data = simulate(noise=0.3)
    frame, y = data.frame, data.target
    assert cross_val_score(Model(), frame, y, cv=TimeSeriesSplit(3)).min() > 0.9
    by_hand = Model().fit(frame[60:], y[60:]).predict(frame[:60])
    assert_allclose(cross_val_predict(Model(), frame, y, cv=2)[:60], by_hand)
    search = GridSearchCV(Model(), {"n_components": [1, 3]}, cv=3, n_jobs=2).fit(
        frame, y
    )
    assert search.best_params_ == {"n_components": 3}
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_validate(
            Model(), data.curves, y, params={"covariates": data.covariates}
        )
    assert_allclose(routed["test_score"], cross_val_score(Model(), frame, y))
    with pytest.raises(ValueError, match="make_frame"):
        fit(data).predict(data.curves)


def test_attributes_of_the_only_curve():
    data = simulate()
    with pytest.raises(NotFittedError):
        Model().functional_coef_  # noqa: B018
    model = Model(2).fit(
        make_frame({"a": data.curves, "b": simulate(seed=1).curves}), data.target
    )
    with pytest.raises(AttributeError, match="functional_terms_"):
        model.functional_coef_  # noqa: B018


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_components": 0}, "n_components must"),
        ({"n_components": 1.5}, "n_components must"),
        ({"n_components": True}, "n_components must"),
        ({"n_components": "aic"}, "n_components must"),
        ({"n_components": {"spectrum": 2}}, "unknown curves, 'spectrum'"),
        ({"n_components": 31}, "at most 30 works"),
        ({"fpca": 3}, "fpca must"),
        ({"fit_intercept": "no"}, "fit_intercept must"),
        ({"penalty": "lasso"}, "penalty must"),
        ({"alpha": -1}, "alpha must"),
        ({"alpha": np.nan}, "alpha must"),
        ({"scad_shape": 2}, "scad_shape must"),
        ({"unpenalized": ["age"]}, "unpenalized holds 'age'"),
        ({"unpenalized": [2]}, "unpenalized holds 2"),
        ({"max_iter": 0}, "max_iter must"),
        ({"tol": 0}, "tol must"),
        ({"n_components": "cv", "cv": 1}, "cv must"),
        ({"n_components": "cv", "cv": 500}, "at most 60 works"),
        ({"error_order": 1}, "pair"),
        ({"error_order": (1, -1)}, "entry of error_order"),
        ({"error_order": (30, 0)}, "too large for 60 rows"),
        ({"error_order": (10**9, 0)}, "at most 40"),
        ({"measurement_error": {"x0": 5}}, "'x0', 5, is not below"),
        ({"measurement_error": {"x0": -1}}, "at least 0"),
        ({"measurement_error": {"age": 0.1}}, "unknown covariates, 'age'"),
        ({"measurement_error": [[0.1, 0.05], [0, 0.1]]}, "not symmetric"),
        ({"measurement_error": [[0.1, 0.3], [0.3, 0.1]]}, "semi-definite"),
        ({"measurement_error": np.eye(3)}, "of shape"),
        (
            {"measurement_error": {"x0": 0.1}, "error_order": "auto"},
            "cannot be combined",
        ),
    ],
)
def test_impossible_parameters_are_named(parameters, message):
    model, data = Model(**parameters), simulate(60)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(data.frame, data.target)
    assert vars(model) == vars(Model(**parameters))


def test_a_correction_needs_more_rows_than_covariates():
    with pytest.raises(ValueError, match="more rows than covariates"):
        fit(simulate(30, coef=[1] * 40), penalty="scad", measurement_error={"x0": 0.1})


@pytest.mark.parametrize("penalty", [None, "scad"])
def test_an_indefinite_correction_is_refused(penalty):
    data = simulate()
    data.frame["x1"] = data.frame["x0"] + 0.3 * data.frame["x1"]
    with pytest.raises(ValueError, match=r"\['x1'\].*no minimum"):
        fit(data, penalty=penalty, measurement_error={"x1": 0.3})
