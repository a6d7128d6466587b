"""Curves with a few readings each, on a grid or at times of their own."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skfda import FDataGrid, FDataIrregular
from sklearn.model_selection import cross_val_score

from skfda_plm import AlignedFPCA, make_frame
from tests.helpers import Model, values

GRID = np.linspace(0, 1, 21)


def irregular(times, readings, **parameters):
    n, m = times.shape
    parameters = {"domain_range": (0, 1)} | parameters
    return FDataIrregular(
        np.arange(n) * m, times.ravel(), readings.ravel(), **parameters
    )


def subjects(n, m, seed=0, shared=False):
    """Return times, readings, the scores a and b, covariates and y."""
    rng = np.random.default_rng(seed)
    times = rng.random((n, m))
    if shared:
        times = GRID[rng.random((n, 21)).argsort(axis=1)[:, :m]]
    scores, z = rng.normal(size=(2, n, 2))
    readings = scores[:, :1] + scores[:, 1:] * np.cos(np.pi * times)
    y = z @ [1.5, -0.7] + scores @ [1, -1] + 0.3 * rng.normal(size=n)
    return times, readings + 0.1 * rng.normal(size=(n, m)), scores, z, y


def on_grid(times, readings):
    matrix = np.full((len(times), 21), np.nan)
    np.put_along_axis(matrix, (20 * times).round().astype(int), readings, axis=1)
    return FDataGrid(matrix, GRID)


def test_components_are_those_of_the_curves_not_of_their_expectations():
    times, readings, scores, *_ = subjects(1000, 2)
    curves = irregular(times, readings, argument_names=["month"])
    fpca = AlignedFPCA(2).fit(curves)
    assert_allclose(fpca.explained_variance_, scores.var(axis=0) * [1, 0.5], rtol=0.12)
    truth = [np.ones(21), 2**0.5 * np.cos(np.pi * GRID)]
    assert np.std(fpca.components_(GRID)[..., 0] - truth) < 0.12
    assert np.corrcoef(fpca.transform(curves)[:, 0], scores[:, 0])[0, 1] > 0.9
    assert fpca.components_.argument_names == ("month",)


@pytest.mark.parametrize("m", [3, 15, 21])
def test_shared_times_give_the_result_of_a_grid(m):
    times, readings, _, z, y = subjects(80, m, shared=True)
    frames = [make_frame(f(times, readings), z) for f in (irregular, on_grid)]
    first, second = (Model(2).fit(frame, y) for frame in frames)
    assert_allclose(first.coef_, second.coef_)
    assert_allclose(first.predict(frames[1]), second.predict(frames[0]), atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("m", "least"), [(1, 0.6), (3, 0.93), (40, 0.97)])
def test_predictions_are_sound_at_every_density(seed, m, least):
    times, readings, _, z, y = subjects(600, m, seed)
    frame = make_frame(irregular(times, readings), z)
    assert Model().fit(frame[:100], y[:100]).score(frame[100:], y[100:]) > least


def test_units_and_order_do_not_matter():
    times, readings, *_ = subjects(60, 3)
    expected = AlignedFPCA(2).fit_transform(irregular(times, readings))
    other = irregular(
        2000 + 4 * times[::-1, ::-1],
        1e6 + 1e3 * readings[::-1, ::-1],
        domain_range=(2000, 2004),
    )
    assert_allclose(
        AlignedFPCA(2).fit_transform(other)[::-1] / 2e3, expected, atol=1e-6
    )


@pytest.mark.parametrize("n_others", [0, 3, 400])
def test_expected_curves_use_a_covariate_that_goes_with_them(n_others):
    times, readings, scores, z, _ = subjects(300, 1)
    rng, curves = np.random.default_rng(1), irregular(times, readings)
    proxy = scores[:, 1] + 0.3 * z[:, 0]
    others = rng.normal(size=(300, n_others))
    truth, errors = scores @ [np.ones(101), np.cos(np.linspace(0, np.pi, 101))], []
    for covariates in (None, np.column_stack([proxy, 2 * proxy, 0 * proxy, others])):
        found = AlignedFPCA()._fit(curves, "X", exactly=True, covariates=covariates)
        errors.append(np.mean((found[:] - truth) ** 2))
    assert errors[1] < 0.7 * errors[0]


def test_the_variance_is_that_of_what_was_not_seen():
    times, readings, scores, *_ = subjects(1000, 2)
    curves, vector = irregular(times, readings), np.linspace(-1, 1, 101)
    fpca = AlignedFPCA(2).fit(curves)
    truth = scores[:, 1] * (np.cos(np.linspace(0, np.pi, 101)) @ vector)
    errors = fpca._project(curves, vector[:, None], "X")[:, 0] - truth
    variances = fpca._projection_variance(curves, vector)
    # The prior gives the curves a little variance that they lack, which shows where
    # the readings leave nearly nothing open.
    for part in (variances > np.quantile(variances, q) for q in (0, 0.75)):
        assert 0.6 < np.mean(errors[part] ** 2) / variances[part].mean() < 1.25
    assert fpca._projection_variance(fpca.components_, vector).max() < variances.min()


def test_a_fit_takes_curves_of_any_form_and_survives_splits():
    times, readings, _, z, y = subjects(100, 4, shared=True)
    moved = irregular((times + 1e-4).clip(0, 1 - 1e-4 * times), readings)
    frame = make_frame(
        irregular(times + 1e-4 * z[:, :1] * times * (1 - times), readings), z
    )
    model = pickle.loads(pickle.dumps(Model(2).fit(frame, y)))
    for curves in (moved, on_grid(times, readings)):
        assert_allclose(
            model.predict(make_frame(curves, z)), model.predict(frame), atol=0.05
        )
    assert cross_val_score(Model(), frame, y, cv=3).min() > 0.9


def test_complete_training_curves_predict_for_sparse_ones():
    times, readings, *_ = subjects(200, 21, shared=True)
    complete = on_grid(times, readings)
    fpca = AlignedFPCA(2).fit(complete)
    few = fpca.transform(irregular(times[:, :6] * 0.999, readings[:, :6]))
    assert np.std(few - fpca.transform(complete)) < 0.1
    assert not np.isnan(values(complete)).any()


@pytest.mark.parametrize(
    ("rows", "value", "message"),
    [
        (2, np.nan, "nothing observed.*2"),
        ((4, 1), np.inf, "infinite.*4"),
        (slice(None), 7, "does not vary"),
    ],
)
def test_unusable_readings_are_refused(rows, value, message):
    times, readings, *_ = subjects(30, 3)
    readings[rows] = value
    with pytest.raises(ValueError, match=message):
        AlignedFPCA().fit(irregular(times, readings))


def test_times_in_other_units_are_refused():
    times, readings, *_ = subjects(30, 3)
    fpca = AlignedFPCA().fit(irregular(times, readings))
    with pytest.raises(ValueError, match="units"):
        fpca.transform(irregular(12 * times, readings, domain_range=(0, 12)))


def test_intervals_allow_for_the_estimated_calibration():
    times, readings, scores, z, y = subjects(100, 2)
    frame = make_frame(irregular(times, readings), z + scores * [0, 1])
    model = Model().fit(frame, y)
    model._terms.functions[0].squared_bias_bounds = {}  # It would hide the difference.
    whole = model.inference().table["std_err"]
    model._fit = replace(model._fit, calibration_errors=None)
    assert whole["x1"] > 1.05 * model.inference().table.loc["x1", "std_err"]
    assert "2.0 a curve" in str(model.summary())


def test_fewer_readings_give_a_wider_prediction_interval():
    times, readings, _, z, y = subjects(200, 4)
    model = Model().fit(make_frame(irregular(times, readings), z), y)
    widths = []
    for m in (1, 2, 4):
        frame = make_frame(irregular(times[:, :m], readings[:, :m]), z)
        interval = model.predict_interval(frame)
        widths.append(interval["upper"] - interval["lower"])
        assert np.mean((interval["lower"] < y) & (y < interval["upper"])) > 0.9
    assert widths[0].mean() > 1.2 * widths[1].mean() > 1.44 * widths[2].mean()


@pytest.mark.parametrize("m", [29, 31, 100])
def test_noise_in_many_readings_is_kept_out_of_the_components(m):
    times, readings, scores, *_ = subjects(200, m)
    readings += np.random.default_rng(1).normal(size=readings.shape)
    variances = AlignedFPCA(3).fit(irregular(times, readings)).explained_variance_
    assert_allclose(variances, np.r_[scores.var(axis=0) * [1, 0.5], 0], atol=0.08)


def test_a_category_is_tested_as_the_table_tests_its_dummy():
    times, readings, scores, z, y = subjects(150, 2)
    kind = pd.Categorical(scores[:, 0] + z[:, 1] > 0)
    frame = make_frame(irregular(times, readings), {"z": z[:, 0], "kind": kind})
    summary = Model(time=None).fit(frame, y).summary()
    dummy = summary.inference.table.loc["kind_True"]
    found = summary.tables[2].loc["kind", ["F", "p_value"]].astype(float)
    assert_allclose(found, [dummy["t"] ** 2, dummy["p_value"]], rtol=1e-6)


def test_one_reading_of_rough_curves_leaves_a_related_covariate_covered():
    rng, covered = np.random.default_rng(0), []
    for _ in range(20):
        curves = rng.normal(size=(100, 21)).cumsum(axis=1)
        effect = curves @ np.sin(2 * np.pi * GRID)
        effect /= effect.std()
        z = rng.normal(size=(100, 2)) + np.outer(effect, [1, 0])
        y = 100 + 1.5 * effect + 0.3 * rng.normal(size=100)
        curves[rng.random(curves.shape).argsort(axis=1) > 0] = np.nan
        model = Model(time=None).fit(FDataGrid(curves, GRID), y, z)
        table = model.inference().table[1:]
        covered.append(table.loc["x0", "p_value"] > 0.05)
    assert np.mean(covered) >= 0.85
    # The bound adds to the variance of the related covariate, and of no other.
    bound = model._terms.functions[0].squared_bias_bounds.pop("x0")
    variance = np.sum(model.residuals_**2) / model._fit.solution.residual_df
    added = table["std_err"] ** 2 - model.inference().table["std_err"][1:] ** 2
    assert_allclose(added, [bound * variance, 0], atol=1e-12)


def test_many_shared_times_give_the_fit_of_their_grid():
    rng = np.random.default_rng(0)
    curves = FDataGrid(rng.normal(size=(200, 110)))
    y = 5 * values(curves)[:, 50] + rng.normal(size=200)
    first, second = (
        Model().fit(c, y) for c in (curves, FDataIrregular.from_fdatagrid(curves))
    )
    assert_allclose(second.predict(curves), first.predict(curves), atol=1e-6)
