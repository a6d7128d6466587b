"""Groups, panels and unordered rows, through the estimator."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from skfda_plm import PartiallyLinearFunctionalClassifier
from tests.helpers import Model, dated, dense_covariance, dense_design, simulate


def subjects(n_groups=30, size=6):
    data, groups = simulate(n_groups * size), np.repeat(np.arange(n_groups), size)
    data.target += 1.5 * np.random.default_rng(0).standard_normal(n_groups)[groups]
    return data, data.frame.assign(subject=groups)


@pytest.mark.parametrize("keys", [{"groups": "subject"}, {"time": None}])
def test_default_inference_ignores_the_row_order(keys):
    data, frame = subjects()
    order = np.random.default_rng(1).permutation(len(frame))
    first, second = (
        Model(**keys).fit(frame.iloc[rows], data.target[rows]).inference()
        for rows in (slice(None), order)
    )
    assert_allclose(first.table, second.table, rtol=1e-6)
    assert_allclose(first.curve_test().statistic, second.curve_test().statistic, 1e-6)


def test_hac_for_groups_equals_statsmodels():
    data, frame = subjects()
    model = Model(2, groups="subject").fit(frame, data.target)
    options = {"groups": frame["subject"], "use_correction": False}
    theirs = sm.OLS(data.target, dense_design(model, data)).fit(
        cov_type="cluster", cov_kwds=options, use_t=True
    )
    found = model.inference("hac").table[["lower", "upper"]]
    assert_allclose(found, theirs.conf_int()[:3])


def test_gls_runs_one_process_within_each_series():
    data = simulate(150, ar=0.7)
    frame = data.frame.assign(site=np.repeat(list("abc"), 50))
    model = Model(2, groups="site", error_order=(1, 0)).fit(frame, data.target)
    design = dense_design(model, data)
    covariance = block_diag(*[dense_covariance(model.error_model_, np.arange(50))] * 3)
    expected = sm.GLS(data.target, design, covariance).fit().params
    assert_allclose(model.coef_, expected[1:3])


def test_subjects_are_diagnosed_without_a_process():
    data, frame = subjects(100, 4)
    grouped = Model(groups="subject").fit(frame, data.target).diagnose()
    survey = Model(time=None).fit(data.frame, data.target).diagnose()
    assert_allclose(grouped.group_correlation, 2.25 / 3.25, atol=0.08)
    assert np.isnan(survey.group_correlation)
    for diagnosis in (grouped, survey):
        assert diagnosis.process.order == (0, 0)
        assert diagnosis.correlations.empty
        assert "ljung_box" not in diagnosis.tests.index


@pytest.mark.parametrize("n_components", ["auto", 3])
def test_one_wild_reading_is_listed(n_components):
    data = simulate(365)
    frame = dated(data.frame)
    frame["curve"].array.data_matrix[40, 7] = 100
    found = Model(n_components).fit(frame, data.target).diagnose().influential
    assert found.index[0] == frame.index[40]
    assert "extreme curve" in found["reason"].iloc[0]


@pytest.mark.parametrize("response", ["gaussian", "poisson", "classes"])
@pytest.mark.parametrize(
    ("argument", "value", "text"),
    [
        ("trend", True, "trend=True"),
        ("seasonal", "week", 'seasonal="week"'),
        ("seasonal", 12, "seasonal=12"),
        ("smooth", ["x1"], 'smooth=["x1"]'),
    ],
)
def test_the_advised_argument_mends_an_omission(response, argument, value, text):
    data, days = simulate(600, n_points=11), np.arange(600)
    omitted = {
        "trend=True": days / 200 - 1.5,
        'seasonal="week"': 2 * (days % 7 > 4),
        "seasonal=12": 1.4 * np.sin(np.pi * days / 6),
        'smooth=["x1"]': 2 * np.abs(data.covariates[:, 1]) - 1.6,
    }[text]
    y, model = omitted + data.errors, Model()
    if response == "poisson":
        y = np.random.default_rng(0).poisson(np.exp(2 + y / 3))
        model = Model(family="poisson")
    elif response == "classes":
        y, model = y > 0, PartiallyLinearFunctionalClassifier()
    before, after = (
        " ".join(model.set_params(**p).fit(dated(data.frame), y).diagnose().advice)
        for p in ({}, {argument: value})
    )
    assert text in before
    assert f"{argument}=" not in after


def test_advice_keeps_the_cycles_that_the_model_has():
    data, days = simulate(800, n_points=11), np.arange(800)
    y = data.target + (days % 7 > 4) + np.sin(days / 58.13)
    advice = Model(seasonal="week").fit(dated(data.frame), y).diagnose().advice
    assert 'seasonal=["week", "year"]' in advice[0]


def test_dependent_errors_seldom_pass_for_an_omission():
    alarms = 0
    for seed in range(30):
        data = simulate(200, seed, n_points=11, ar=0.7, persistence=0.7)
        advice = " ".join(
            Model(2).fit(dated(data.frame), data.target).diagnose().advice
        )
        alarms += "Add it with" in advice or "smooth=" in advice
    assert alarms <= 4


def test_rare_events_are_no_outliers():
    data = simulate(1000, n_points=11)
    y = pd.Series(data.errors > 2)
    diagnosis = PartiallyLinearFunctionalClassifier().fit(data.frame, y).diagnose()
    assert not diagnosis.influential["reason"].str.contains("outlier").any()


@pytest.mark.parametrize("n_periods", [6, 12])
def test_short_series_with_their_own_levels_get_a_short_process(n_periods):
    n = 50 * (n_periods + 1)
    data, site = simulate(n, n_points=8), np.arange(n) % 50
    frame = data.frame.assign(
        site=site, day=np.arange(n) // 50, level=pd.Categorical(site)
    )
    y = data.target + np.random.default_rng(0).normal(size=50)[site]
    model = Model(2, time="day", groups="site", error_order="auto").fit(
        frame[:-50], y[:-50]
    )
    forecast = model.forecast(frame[-50:])
    assert sum(model.error_model_.order) < 3
    assert np.mean((forecast["lower"] < y[-50:]) & (y[-50:] < forecast["upper"])) > 0.85


def crossed(rng, n=600, levels=20):
    """Return rows whose covariate and errors have effects of firms and of regions."""
    firm, region = rng.integers(levels, size=(2, n))
    x, y = rng.normal(size=(2, n))
    for labels in (firm, region):
        x, y = (x, y) + rng.normal(size=(2, levels))[:, labels]
    return pd.DataFrame({"x": x, "firm": firm, "region": region}), y


def test_hac_for_crossed_groups_equals_statsmodels():
    frame, y = crossed(np.random.default_rng(0))
    model = Model(groups=["firm", "region"]).fit(frame, y)
    options = {"groups": frame[["firm", "region"]].to_numpy(), "use_correction": False}
    theirs = sm.OLS(y, sm.add_constant(frame["x"])).fit(
        cov_type="cluster", cov_kwds=options
    )
    assert_allclose(model.inference("hac").covariance, theirs.cov_params())
    assert "20 of firm crossed with 20 of region" in str(model.summary())


def test_crossed_groups_are_covered_where_their_cells_are_not():
    rng, covered = np.random.default_rng(0), []
    for _ in range(30):
        frame, y = crossed(rng, 400)
        cells = frame[["x"]].assign(cell=frame.eval("20 * firm + region"))
        fits = (
            Model(groups=["firm", "region"], time=None).fit(frame, y),
            Model(groups="cell", time=None).fit(cells, y),
        )
        covered.append([m.inference().table.loc["x", "p_value"] > 0.05 for m in fits])
    both_ways, by_cell = np.mean(covered, axis=0)
    assert by_cell < 0.75 < 0.85 < both_ways
