import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from statsmodels.tsa.arima_process import arma2ma
from statsmodels.tsa.stattools import pacf_burg

from skfda_plm import make_frame
from skfda_plm._core.errors.arma import ArmaProcess
from skfda_plm._core.errors.arma_fit import (
    _Likelihood,
    fit_arma,
    fit_sieve,
    partial_autocorrelations,
)
from skfda_plm._core.sampling import Sampling
from tests.helpers import (
    Model,
    dated,
    dense_covariance,
    dense_design,
    fit,
    r_data,
    r_values,
    simulate,
)

ANGLES = st.lists(st.floats(-1.1, 1.1), max_size=3)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    ANGLES,
    ANGLES,
    st.lists(st.sampled_from([1, 1, 1, 1, 2, 9]), min_size=8, max_size=60),
)
def test_filters_equal_the_dense_formulas(ar, ma, steps):
    process = ArmaProcess((len(ar), len(ma)), 2.0, np.array(ar + ma))
    periods = np.cumsum(steps)
    columns = np.random.default_rng(0).standard_normal((len(periods), 2))
    covariance = dense_covariance(process, periods)
    white = np.linalg.solve(np.linalg.cholesky(covariance), columns)
    assert_allclose(process.whiten(columns, periods), white, atol=1e-6)
    assert_allclose(
        process.covariance_times(columns, periods), covariance @ columns, atol=1e-6
    )
    assert_allclose(process.variance, 2 * covariance[0, 0])
    weights = arma2ma(np.r_[1, -process.ar], np.r_[1, process.ma], 9)
    assert_allclose(process.weights(9), weights, atol=1e-12)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(ANGLES, st.sampled_from([[], [], [0.4]]), st.sampled_from([1, 1, 3]))
def test_loadings_are_the_transposed_cholesky_factor(ar, ma, step):
    process = ArmaProcess((len(ar), len(ma)), 2.0, np.array(ar + ma))
    periods = np.r_[:10, 9 + step : 30]
    weights = np.random.default_rng(0).standard_normal((len(periods), 2))
    root = np.linalg.cholesky(dense_covariance(process, periods))
    assert_allclose(process.loadings(weights, periods), root.T @ weights, atol=1e-6)


@pytest.mark.parametrize("order", [(2, 0), (1, 1), (0, 2)])
def test_filters_restart_with_each_series(order):
    process = ArmaProcess(order, 1.0, np.array([0.7, -0.4]))
    series = [np.r_[:9], np.array([4]), np.array([0, 1, 5, 6, 7, 20])]
    groups = np.repeat([0, 1, 2], [9, 1, 6])
    positions = Sampling(16, np.concatenate(series), groups).positions
    covariance = block_diag(*(dense_covariance(process, s) for s in series))
    root, columns = np.linalg.cholesky(covariance), np.eye(16)
    assert_allclose(process.whiten(root, positions), columns, atol=1e-9)
    assert_allclose(process.loadings(columns, positions), root.T, atol=1e-9)


@pytest.mark.parametrize("step", [1, 2])
def test_one_process_is_fitted_to_many_short_series(step):
    errors = simulate(20_000, n_points=2, ar=0.8).errors.reshape(-1, 40)[:, :10:step]
    groups, periods = np.indices(errors.shape).reshape(2, -1)
    positions = Sampling(errors.size, step * periods, groups).positions
    process = fit_arma(errors.reshape(-1, 1), positions, None)
    assert process.order == (1, 0)
    assert_allclose(process.ar, 0.8, atol=0.03)


def test_series_that_share_shocks_are_not_overfitted():
    groups, periods = np.indices((40, 50)).reshape(2, -1)
    positions, orders = Sampling(2000, periods, groups).positions, []
    for seed in range(5):
        errors = simulate(4100, seed, n_points=2, ar=0.6).errors.reshape(41, 100)[
            :, :50
        ]
        table = (errors[1:] + errors[0]).reshape(-1, 1)
        orders.append(fit_arma(table, positions, None).order)
    assert orders.count((1, 0)) >= 4


def test_partial_autocorrelations_are_burgs():
    series = simulate(300, ar=(0.5, -0.3)).errors
    found = partial_autocorrelations(series, np.arange(300), 8)
    assert_allclose(found, pacf_burg(series, 8, demean=False)[0][1:], atol=1e-12)


@pytest.mark.parametrize("rows", ["complete", "gaps"])
@pytest.mark.parametrize("order", [(1, 0), (2, 0), (0, 2), (1, 1)])
def test_gls_agrees_with_nlme(order, rows):
    table, curves = r_data()
    kept = (table["kept"] == 1) | (rows == "complete")
    frame = make_frame(curves, table[["z1", "z2"]])[kept]
    model = Model(3, error_order=order).fit(frame, table["y"][kept])
    case, process = f"gls {order[0]} {order[1]} {rows}", model.error_model_
    result = model.inference("classical").table
    assert_allclose(result["coef"], r_values(case, "coef"), atol=1e-4)
    assert_allclose(result["std_err"], r_values(case, "std_err"), rtol=1e-3)
    assert_allclose(np.r_[process.ar, process.ma], r_values(case, "arma"), atol=2e-4)
    assert_allclose(process.variance, r_values(case, "variance"), rtol=1e-3)


def test_gls_with_gaps_is_the_dense_solve():
    data = simulate(150, ar=0.7, ma=0.3)
    kept = np.flatnonzero(np.random.default_rng(0).random(150) < 0.7)
    model = Model(3, error_order=(1, 1)).fit(
        dated(data.frame).iloc[kept], data.target[kept]
    )
    design = dense_design(model, data)[kept]
    weights = np.linalg.solve(dense_covariance(model.error_model_, kept), design)
    expected = np.linalg.solve(weights.T @ design, weights.T @ data.target[kept])
    assert_allclose(np.r_[model.intercept_, model.coef_], expected[:3], atol=1e-9)
    assert_allclose(model.residuals_, data.target[kept] - design @ expected, atol=1e-9)


@pytest.mark.parametrize(
    ("errors", "order"),
    [
        ({}, (0, 0)),
        ({"ar": 0.9}, (1, 0)),
        ({"ma": 0.8}, (0, 1)),
        ({"ar": 0.7, "ma": 0.6}, (1, 1)),
        ({"ar": (0, 0, 0, 0, 0, 0, 0.6)}, (7, 0)),
    ],
)
def test_auto_finds_the_order(errors, order):
    found = [
        fit(simulate(600, seed, **errors), error_order="auto").error_model_.order
        for seed in range(5)
    ]
    assert found.count(order) >= 4


@pytest.mark.parametrize("error_order", ["auto", (1, 0)])
def test_dependence_is_found_where_few_periods_are_adjacent(error_order):
    data = simulate(1000, ar=0.9)
    kept = np.flatnonzero(np.isin(np.arange(1000) % 11, [0, 1, 4, 7]))
    frame, y = dated(data.frame).iloc[kept], data.target[kept]
    assert_allclose(
        Model(2, error_order=error_order).fit(frame, y).error_model_.ar,
        [0.9],
        atol=0.05,
    )
    model = Model(2).fit(frame, y)
    default, classical = (
        model.inference(c).table["std_err"] for c in ("auto", "classical")
    )
    assert default["intercept"] > 2.3 * classical["intercept"]


def test_independent_errors_give_least_squares():
    data = simulate(200)
    assert_allclose(fit(data, 3, error_order=(0, 0)).coef_, fit(data, 3).coef_)
    # Smoothness is found by iteration, which the two fits stop at different points.
    assert_allclose(fit(data, error_order=(0, 0)).coef_, fit(data).coef_, rtol=1e-5)


@pytest.mark.parametrize("order", [(2, 1), (3, 3), "auto"])
@pytest.mark.parametrize(
    "kind", ["walk", "double walk", "differenced", "sine", "zigzag"]
)
def test_errors_at_a_unit_root_stay_stationary_and_invertible(kind, order):
    data = simulate(150)
    errors = {
        "walk": data.errors.cumsum(),
        "double walk": data.errors.cumsum().cumsum(),
        "differenced": np.diff(data.errors, prepend=0),
        "sine": np.sin(np.arange(150.0)),
        "zigzag": (-1.0) ** np.arange(150),
    }[kind]
    model = Model(2, error_order=order).fit(
        data.frame, data.covariates @ data.coef + errors
    )
    for polynomial in (-model.error_model_.ar, model.error_model_.ma):
        assert np.abs(np.roots(np.r_[1, polynomial])).max(initial=0) < 1 + 1e-6
    assert_allclose(model.coef_, data.coef, atol=0.25)
    assert np.isfinite(model.inference().table.to_numpy()).all()
    assert np.isfinite(model.forecast(data.frame[:3]).to_numpy()).all()
    assert np.isfinite(model.diagnose().tests["p_value"]).all()


def test_a_filter_that_overflows_counts_as_worse_than_independence(monkeypatch):
    table, periods = np.random.default_rng(0).normal(size=(50, 2)), np.arange(50)
    likelihood, process = (
        _Likelihood(table, periods),
        ArmaProcess((1, 0), 1, np.ones(1)),
    )
    independent = likelihood.deviance(ArmaProcess())[0]
    monkeypatch.setattr(ArmaProcess, "_filter", lambda *_: (1e200 * table, np.ones(50)))
    assert independent < likelihood.deviance(process)[0] < np.inf


def test_a_slow_part_under_noise_is_found():
    rng, basis, found = np.random.default_rng(0), np.full((500, 1), 500**-0.5), []
    for seed in range(15):
        errors = 0.3 * simulate(500, seed, n_points=2, ar=0.9).errors
        errors += rng.normal(size=500)
        found.append(fit_sieve(basis, errors - errors.mean(), np.arange(500)))
    assert sum(process.order == (1, 1) for process in found) >= 10
    assert_allclose(np.median([p.long_run_variance for p in found]), 10, rtol=0.3)
