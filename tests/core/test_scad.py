import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, TimeSeriesSplit

from skfda_plm import make_frame
from tests.helpers import Model, dated, dense_design, fit, r_data, r_values, simulate

SPARSE = [1, 2, 0, 0, 0, 0]


def partialled(columns, given):
    return columns - given @ np.linalg.lstsq(given, columns)[0]


@pytest.mark.parametrize("alpha", [0.8, 0.4, 0.2, 0.1, 0.02])
def test_agrees_with_grpreg(alpha):
    table, curves = r_data()
    model = Model(3, penalty="scad", alpha=alpha)
    model.fit(curves, table["y"], covariates=table.filter(like="z"))
    assert_allclose(model.coef_, r_values(f"grpreg {alpha}", "coef"), atol=1e-7)
    assert model.alpha_ == alpha


@pytest.mark.parametrize(
    ("n", "d", "correlation", "noise"),
    [
        (100, 8, 0, 0),
        (100, 30, 0.98, 0),
        (40, 90, 0.3, 0),
        (60, 600, 0.3, 0),
        (300, 8, 0.3, 0.1),
    ],
)
def test_optimality_holds_along_the_path(n, d, correlation, noise):
    data = simulate(n, coef=[1, 2, -0.5] + [0] * (d - 3))
    common = np.random.default_rng(1).standard_normal((n, 1))
    data.covariates = (
        np.sqrt(1 - correlation) * data.covariates + np.sqrt(correlation) * common
    )
    model = Model(2, penalty="scad", unpenalized=[2], measurement_error={"x0": noise})
    model.fit(data.curves, data.target, covariates=data.covariates)

    given = dense_design(model, data)[:, [0, 3, -2, -1]]
    left = partialled(np.delete(data.covariates, 2, axis=1), given)
    gram = left.T @ left / n
    gram[0, 0] -= noise
    scale = np.sqrt(gram.diagonal())[:, None]
    coef = np.delete(model.coef_path_, 2, axis=0)
    gradient = ((left.T @ data.target / n)[:, None] - gram @ coef) / scale
    alphas, size = model.alphas_, np.abs(coef * scale)
    slope = np.where(size <= alphas, alphas, np.maximum(3.7 * alphas - size, 0) / 2.7)
    violation = np.where(
        coef == 0, np.abs(gradient) - alphas, np.abs(gradient - np.sign(coef) * slope)
    )
    assert violation.max() < 1e-6
    assert len(alphas) > 80
    assert not coef[:, 0].any()
    assert coef[:, 1].any()
    assert model.coef_path_[2].all()


@pytest.mark.parametrize(
    "cv", [5, TimeSeriesSplit(3), KFold(4, shuffle=True, random_state=0)]
)
def test_cross_validation_partials_and_scales_each_fold(cv):
    data = simulate(200, coef=SPARSE)
    data.frame = dated(data.frame)
    model = fit(data, 2, penalty="scad", alpha="cv", cv=cv)
    # Curves of rank 2 give every fold the span of the full sample's scores.
    curves = model.fpca_.inverse_transform(model.fpca_.transform(data.curves))
    frame = make_frame(curves, data.covariates)
    for at in (10, 45, 80):
        errors = [
            Model(2, penalty="scad", alpha=model.alphas_[at])
            .fit(frame.iloc[train], data.target[train])
            .predict(frame.iloc[test])
            - data.target[test]
            for train, test in (KFold(cv) if cv == 5 else cv).split(frame)
        ]
        assert_allclose(
            model.criterion_path_[at], np.mean(np.concatenate(errors) ** 2), 1e-6
        )
    assert_allclose(
        model.criterion_path_[model.alphas_ == model.alpha_],
        model.criterion_path_.min(),
    )


@pytest.mark.parametrize("error_order", [None, "auto"])
@pytest.mark.parametrize("d", [6, 80, 1000])
def test_finds_the_covariates_that_matter(d, error_order):
    exact = 0
    for seed in range(5):
        data = simulate(90, seed, coef=[1, 2] + [0] * (d - 2), ar=0.5, noise=0.5)
        model = fit(data, penalty="scad", error_order=error_order)
        exact += np.array_equal(model.support_, data.coef != 0)
        assert_allclose(model.coef_[:2], [1, 2], atol=0.3)
    assert exact >= 4


def test_a_small_effect_beside_a_huge_one_is_found():
    data = simulate(200, coef=[1e4, 1, 0, 0])
    assert_array_equal(fit(data, penalty="scad").support_, [True, True, False, False])


def test_large_coefficients_get_the_inference_of_the_chosen_model():
    data = simulate(200, coef=SPARSE)
    inference = fit(data, 2, penalty="scad").inference("classical")
    oracle = Model(2).fit(data.frame.iloc[:, :3], data.target).inference("classical")
    assert_allclose(inference.table.iloc[:3, :6], oracle.table, rtol=1e-6)
    assert (inference.table["coef"][3:] == 0).all()
    assert "conditional on the selection" in str(inference)


def test_alpha_at_its_ends():
    data = simulate(coef=SPARSE)
    assert_allclose(
        fit(data, 2, penalty="scad", alpha=0).coef_, fit(data, 2).coef_, atol=1e-7
    )
    empty = fit(data, 2, penalty="scad", alpha=50, unpenalized="x4")
    assert_array_equal(empty.covariate_names_[empty.support_], ["x4"])


@pytest.mark.parametrize("error_order", [None, (1, 0)])
@pytest.mark.parametrize("alpha", ["bic", "cv", 0.05, 0.0])
def test_redundant_covariates_are_left_out(alpha, error_order):
    data = simulate(150)
    clean = fit(data, 2, error_order=error_order)
    frame = data.frame.assign(
        constant=0.1,
        twin=data.frame["x0"],
        score=clean.fpca_.transform(data.curves)[:, 0],
        total=data.covariates.sum(axis=1),
    )
    model = Model(2, penalty="scad", alpha=alpha, error_order=error_order).fit(
        frame, data.target
    )
    assert model.support_.sum() == 2
    assert_allclose(model.predict(frame), clean.predict(data.frame), atol=0.3)
    assert np.isfinite(model.inference().covariance.to_numpy()).all()


def test_a_dummy_that_one_fold_holds_all_of():
    data = simulate(100)
    frame = data.frame.assign(
        event=np.arange(100) < 5, kind=pd.Categorical([0, 1] * 50)
    )
    model = Model("cv", penalty="scad", alpha="cv", unpenalized=["kind"]).fit(
        frame, data.target
    )
    assert_allclose(model.coef_[:2], data.coef, atol=0.3)
    assert model.support_[-1]
    assert model.criterion_path_.max() < 2 * data.target.var()


def test_warns_without_convergence():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        fit(simulate(coef=SPARSE), penalty="scad", max_iter=1)
