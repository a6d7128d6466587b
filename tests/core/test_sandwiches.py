import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal, stats

from skfda_plm._core.errors.working import fit_working_model
from skfda_plm._core.inference.covariance import Covariance
from skfda_plm._core.inference.hac import hac_covariance, newey_west
from skfda_plm._core.inference.hat import Hat
from skfda_plm._core.inference.robust import robust_covariance
from skfda_plm._core.inference.wald import wald_statistic
from skfda_plm._core.sampling import Sampling
from tests.helpers import dense_covariance


def autoregression(rng, shape, ar):
    noise = rng.standard_normal((shape[0], shape[1] + 50)) * np.sqrt(1 - ar**2)
    return signal.lfilter([1], [1, -ar], noise)[:, 50:]


def panel(n_groups, n_periods, dated=True):
    groups, periods = np.indices((n_groups, n_periods)).reshape(2, -1)
    return Sampling(len(groups), periods, groups, dated)


def regress(design, y, sampling):
    """Return the coefficients and their default covariance."""
    basis, triangle = np.linalg.qr(design)
    residuals, inverse = y - basis @ (y @ basis), np.linalg.inv(triangle)
    covariance = robust_covariance(
        basis, residuals, sampling, Hat.of_basis(basis), inverse
    )
    return inverse @ (y @ basis), covariance


def dense_cr2(design, y, groups):
    """Return CR2 and Bell and McCaffrey's degrees of freedom, by their definitions."""
    weights = np.linalg.pinv(design).T
    maker = np.eye(len(y)) - design @ weights.T
    parts = []
    for rows in (groups == g for g in np.unique(groups)):
        values, axes = np.linalg.eigh(maker[np.ix_(rows, rows)])
        root = axes * np.where(values > 1e-9, values, np.inf) ** -0.5 @ axes.T
        parts.append(maker[:, rows] @ root @ weights[rows])
    scores, grams = y @ np.array(parts), np.einsum("gik,hik->kgh", parts, parts)
    return scores.T @ scores, np.einsum("kgg->k", grams) ** 2 / (grams**2).sum((1, 2))


def test_groups_of_slight_leverage_get_cr2_too():
    rng, sampling = np.random.default_rng(0), panel(900, 2, dated=False)
    design, y = np.c_[np.ones(1800), rng.normal(size=1800)], rng.normal(size=1800)
    y += rng.normal(size=900)[sampling.groups]
    found = regress(design, y, sampling)[1].matrix
    assert_allclose(found, dense_cr2(design, y, sampling.groups)[0], rtol=2e-5)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=8, max_size=20))
def test_groups_get_cr2_in_any_row_order(sizes):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    n = len(groups)
    design, y = np.c_[np.ones(n), rng.normal(size=(n, 3))], rng.normal(size=n)
    y += rng.normal(size=len(sizes))[groups]
    sampling = Sampling(n, np.arange(n) - groups.searchsorted(groups), groups)
    found = regress(design, y, sampling)[1]
    assert_allclose(found.matrix, dense_cr2(design, y, groups)[0], atol=1e-10)
    order = np.lexsort((rng.random(n), groups))
    shuffled = regress(design[order], y[order], sampling)[1]
    assert_allclose(shuffled.working, found.working, atol=1e-10)
    assert_allclose(shuffled.df, found.df)


@pytest.mark.parametrize("size", [1, 6])
def test_degrees_of_freedom_are_near_bell_and_mccaffreys(size):
    rng, sampling = np.random.default_rng(0), panel(40, size, dated=False)
    groups, n = sampling.groups, 40 * size
    design = np.c_[np.ones(n), groups < 4, rng.normal(size=40)[groups], rng.random(n)]
    y = rng.normal(size=n)
    found = regress(design, y, sampling)[1].df
    assert_allclose(found, dense_cr2(design, y, groups)[1], rtol=0.15)


def test_dummies_for_the_groups_leave_the_rest_clustered():
    rng, sampling = np.random.default_rng(0), panel(12, 5, dated=False)
    design = np.c_[rng.normal(size=60), np.eye(12)[sampling.groups]]
    y = rng.normal(size=60)
    found = regress(design, y, sampling)[1].matrix.diagonal()
    assert_allclose(found[0], dense_cr2(design, y, sampling.groups)[0][0, 0])
    assert_allclose(found[1:], sm.OLS(y, design).fit().bse[1:] ** 2, rtol=0.15)


def test_unordered_rows_get_hc2():
    rng = np.random.default_rng(0)
    design, y = rng.normal(size=(50, 4)), rng.normal(size=50)
    found = regress(design, y, Sampling(50))[1].matrix
    assert_allclose(found, sm.OLS(y, design).fit().cov_HC2)


@pytest.mark.parametrize("kind", ["unordered", "groups", "panel", "dates"])
def test_hac_equals_statsmodels(kind):
    rng, rows = np.random.default_rng(0), panel(5, 30)
    design, y = rng.normal(size=(150, 3)), rng.normal(size=150)
    dates = np.sort(rows.periods)
    sampling, cov_type, options = {
        "unordered": (Sampling(150), "HC0", {}),
        "groups": (panel(5, 30, False), "cluster", {"groups": rows.groups}),
        "panel": (rows, "hac-groupsum", {"time": rows.periods, "maxlags": 3}),
        "dates": (
            Sampling(150, dates, None, True),
            "hac-groupsum",
            {"time": dates, "maxlags": 3},
        ),
    }[kind]
    options = options and options | {"use_correction": False}
    theirs = sm.OLS(y, design).fit(cov_type=cov_type, cov_kwds=options)
    found = hac_covariance(
        np.linalg.pinv(design).T, theirs.resid, sampling, np.eye(3), 147
    )
    assert_allclose(found.matrix, theirs.cov_params())


@pytest.mark.parametrize("sampling", [Sampling.series(np.arange(40)), panel(10, 4)])
def test_the_sandwich_allows_for_what_shrinkage_leaves(sampling):
    rng, shares = np.random.default_rng(0), np.linspace(0.3, 0.01, 20)
    basis = np.linalg.qr(rng.normal(size=(40, 20)))[0]
    found = [
        robust_covariance(
            basis,
            y - basis * shares @ (y @ basis),
            sampling,
            Hat(basis, shares),
            np.eye(20),
        ).matrix.trace()
        for y in rng.normal(size=(60, 40))
    ]
    assert 0.9 < np.mean(found) / 20 < 1.25


def test_the_working_model_finds_each_part_and_factors_its_covariance():
    rng, sampling = np.random.default_rng(0), panel(12, 60)
    errors = autoregression(rng, (12, 60), 0.6) + autoregression(rng, (1, 60), 0.9)
    errors = (errors + 2 * rng.normal(size=(12, 1))).ravel()
    model = fit_working_model(np.zeros((720, 0)), errors, sampling)
    assert len(model.parts) == 3
    assert_allclose(model.serial.process.ar, 0.6, atol=0.12)
    identity = np.eye(720)
    assert_allclose(model.whiten(model.loadings(identity).T), identity, atol=1e-9)
    white = model.whiten(errors).reshape(12, 60) / np.sqrt(model.sigma2)
    assert abs(np.mean(white[:, 1:] * white[:, :-1])) < 0.1
    assert abs(np.mean(white[1:] * white[:-1])) < 0.1


@pytest.mark.parametrize(
    ("shape", "source"),
    [
        ((3, 120), "shocks"),
        ((30, 12), "brief shocks"),
        ((30, 40), "regions"),
        ((5, 60), "offsets"),
        ((30, 6), "slopes"),
    ],
)
def test_panels_cover_where_independence_fails(shape, source):
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        x, errors = (autoregression(rng, shape, 0.3) for _ in range(2))
        by_date = [autoregression(rng, (1, shape[1]), 0.6) for _ in range(2)]
        by_group, sides = rng.normal(size=(2, shape[0], 1)), np.c_[: shape[0]] % 2 - 0.5
        more_x, more_errors = {
            "shocks": by_date,
            "brief shocks": rng.normal(size=(2, shape[1])),
            "regions": 4 * sides * np.array(by_date),
            "offsets": by_group,
            "slopes": (0, 3 * x * by_group[0]),
        }[source]
        design = np.c_[np.ones(x.size), (x + more_x).ravel()]
        coef, found = regress(design, (errors + more_errors).ravel(), panel(*shape))
        half = stats.t.ppf(0.975, found.df[1]) * np.sqrt(found.matrix[1, 1])
        plain = (
            1.96 * np.std(errors + more_errors) / np.sqrt(x.size * design[:, 1].var())
        )
        covered.append([abs(coef[1]) < plain, abs(coef[1]) < half])
    classical, default = np.mean(covered, axis=0)
    assert classical < 0.8 < 0.87 < default


@pytest.mark.parametrize(
    ("sampling", "loss"), [(Sampling(35), 0.07), (Sampling.series(np.arange(35)), 0.2)]
)
def test_joint_tests_of_few_rows_keep_their_size_and_power(sampling, loss):
    rng, rejected = np.random.default_rng(0), []
    for _ in range(300):
        design, y = rng.normal(size=(35, 8)), rng.normal(size=35)
        coef, robust = regress(design, y, sampling)
        variance = np.sum((y - design @ coef) ** 2) / 27
        plain = Covariance.plain(variance * np.linalg.inv(design.T @ design), 27)
        rejected.append(
            [
                stats.f.sf(*wald_statistic(np.eye(8), coef + effect, covariance)) < 0.05
                for effect in (0, 0.28)
                for covariance in (plain, robust)
            ]
        )
    _, size, classical_power, power = np.mean(rejected, axis=0)
    assert 0.02 < size < 0.08
    assert power > classical_power - loss


@pytest.mark.parametrize("spread", [0.4, 3])
def test_a_covariate_of_three_sites_is_covered(spread):
    rng, covered, shape = np.random.default_rng(0), [], (3, 100)
    for _ in range(600):
        own, partly, offsets = rng.normal(size=(3, 3, 1)) * np.ones(shape)
        partly = partly + autoregression(rng, shape, 0.7)
        design = np.c_[np.ones(own.size), own.ravel(), partly.ravel()]
        errors = autoregression(rng, shape, 0.4) + spread * offsets
        coef, found = regress(design, errors.ravel(), panel(*shape))
        half = stats.t.ppf(0.975, found.df[1]) * np.sqrt(found.matrix[1, 1])
        covered.append(abs(coef[1]) < half)
    assert np.mean(covered) > 0.91


def test_dummies_for_three_sites_keep_their_degrees_of_freedom():
    rng, sampling = np.random.default_rng(0), panel(3, 100)
    design = np.eye(3)[sampling.groups]
    assert regress(design, rng.normal(size=300), sampling)[1].df.min() > 4


def test_a_long_window_sum_with_gaps_and_ties_equals_the_dense_one():
    rng = np.random.default_rng(0)
    periods = np.cumsum(rng.choice([0, 1, 1, 1, 2, 9], 1500))
    scores = rng.normal(size=(1500, 6))
    window = np.maximum(1 - np.abs(periods[:, None] - periods) / 6, 0)
    found = newey_west(scores, periods, 5)
    assert_allclose(found, scores.T @ window @ scores, atol=1e-9)


def test_a_series_gets_cr2_on_stretches_of_the_residuals_of_gls():
    rng = np.random.default_rng(0)
    periods = np.sort(rng.choice(100, 81, replace=False))
    *columns, y = autoregression(rng, (3, 100), 0.7)[:, periods]
    design, sampling = np.c_[np.ones(81), *columns], Sampling.series(periods)
    basis = np.linalg.qr(design).Q
    process = fit_working_model(basis, y - basis @ (y @ basis), sampling).process
    root = np.linalg.cholesky(dense_covariance(process, periods))
    white, loadings = np.linalg.solve(root, design), root.T @ np.linalg.pinv(design).T
    maker = np.eye(81) - white @ np.linalg.pinv(white)
    of_gls, of_ls = maker @ np.linalg.solve(root, y), np.eye(81) - basis @ basis.T
    apart = np.linalg.solve(root, of_ls @ root) - maker
    step, scores = apart @ np.linalg.solve(root, y), []
    kept = 1 - min(2 * process.sigma2 * np.sum(apart**2) / (step @ step), 1)
    for rows in np.split(np.arange(81), 27):
        values, axes = np.linalg.eigh(maker[np.ix_(rows, rows)])
        adjusted = axes / values**0.5 @ axes.T @ (of_gls + kept * step)[rows]
        scores.append(adjusted @ loadings[rows])
    found = regress(design, y, sampling)[1]
    assert not process.is_white
    assert_allclose(found.working, process.sigma2 * loadings.T @ loadings)
    assert_allclose(found.matrix, np.transpose(scores) @ scores)


def test_an_omitted_slow_driver_does_not_widen_the_intervals():
    rng, sampling, found = np.random.default_rng(0), Sampling.series(np.arange(600)), []
    for _ in range(40):
        slow, errors = autoregression(rng, (2, 600), 0.8)
        design = np.c_[np.ones(600), slow + rng.normal(size=600)]
        coef, covariance = regress(design, 5 * slow + errors, sampling)
        found.append([coef[1], covariance.matrix[1, 1]])
    coef, variance = np.transpose(found)
    assert 0.6 < variance.mean() / coef.var() < 1.6


def test_the_spread_of_a_long_series_is_nearly_that_of_the_whole():
    rng, n = np.random.default_rng(0), 50_000
    table, errors = autoregression(rng, (3, n), 0.9).T, autoregression(rng, (1, n), 0.8)
    model = fit_working_model(table[:, :0], errors[0], Sampling.series(np.arange(n)))
    whole = table.T @ model.serial.process.covariance_times(table, np.arange(n))
    assert_allclose(model.spread(table), model.sigma2 * whole, atol=1e-3 * whole[0, 0])
