"""Data as users hold it gives the clean data's result, or a clear refusal."""

import pickle
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid
from skfda.representation import FDataIrregular
from skfda.representation.basis import FourierBasis
from sklearn.exceptions import NotFittedError

from skfda_plm import VaryingCoefficientRegression, make_frame
from skfda_plm.datasets import make_varying_coefficient
from skfda_plm.plotting import ComponentPathDisplay

DATA = make_varying_coefficient(500, error_std=0.2, random_state=0)
FRAME, Y, U = DATA.frame, DATA.target, DATA.frame["u"].to_numpy()
ERROR = DATA.measurement_error


def fit(frame=FRAME, y=Y, **parameters):
    return VaryingCoefficientRegression(**parameters).fit(frame, y)


@pytest.fixture(scope="module")
def clean():
    return fit(measurement_error=ERROR)


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_offsets_and_column_order_do_not_matter(scale, refit):
    scales = pd.Series(scale ** np.linspace(1, -1, 9), FRAME.columns)
    frame = ((FRAME + 1000) * scales).iloc[:, ::-1]
    error = {name: variance * scales[name] ** 2 for name, variance in ERROR.items()}
    model = fit(
        frame, (Y + 50) * scale, index="u", measurement_error=error, refit=refit
    )
    plain = fit(measurement_error=ERROR, refit=refit)

    assert model.structure_.sort_index().equals(plain.structure_)
    assert_allclose(model.bandwidth_, plain.bandwidth_ * scale)
    assert_allclose(model.predict(frame) / scale - 50, plain.predict(FRAME), atol=1e-5)
    t = [m.inference().table.loc[["x3", "x4"], "t"] for m in (model, plain)]
    assert_allclose(*t, rtol=1e-6)


def test_other_containers_give_the_same_fit(clean):
    array = FRAME.to_numpy().copy()
    array.flags.writeable = False
    forms = [
        (array, Y.tolist(), 0.04 * np.eye(8)),
        (array.tolist(), pd.Series(Y), ERROR),
        (pl.DataFrame(FRAME.to_dict("list")), pd.DataFrame({"y": Y}), ERROR),
        (FRAME.astype("Float64"), Y, pd.Series(ERROR)),
    ]
    for frame, y, error in forms:
        model = fit(frame, y, measurement_error=error)
        assert_allclose(model.predict(frame), clean.predict(FRAME))


def test_prediction_matches_columns_by_name_and_survives_pickling(clean):
    copy = pickle.loads(pickle.dumps(clean))
    assert_array_equal(copy.predict(FRAME.iloc[:, ::-1]), clean.predict(FRAME))
    with pytest.raises(ValueError, match="x8"):
        clean.predict(FRAME.rename(columns={"x8": "other"}))


def test_categories_become_dummies():
    group = pd.Categorical(np.resize(["a", "b", "c"], len(Y)))
    model = fit(FRAME.assign(group=group), Y + 2 * (group == "c"))

    assert model.structure_[["group_b", "group_c"]].tolist() == ["constant"] * 2
    with pytest.raises(ValueError, match="unseen"):
        model.predict(FRAME.assign(group="d"))


def test_the_index_may_be_the_time_column():
    frame = FRAME.assign(u=np.random.default_rng(0).permutation(len(Y)) + 1500)
    ordered = frame.sort_values("u")
    named = fit(frame, index="u", time="u")
    plain = fit(ordered.assign(year=ordered["u"]), Y[ordered.index], time="year")

    assert_allclose(named.predict(frame), plain.predict(frame.assign(year=0)))
    assert_allclose(named.inference().table, plain.inference().table)


def test_shuffled_dated_rows_give_the_same_results():
    dates = pd.date_range("2020-01-01", periods=520).delete(range(100, 120))
    frame, rows = FRAME.set_axis(dates), np.random.default_rng(0).permutation(len(Y))
    ordered, shuffled = fit(frame), fit(frame.iloc[rows], Y[rows])

    assert_allclose(shuffled.residuals_, ordered.residuals_[rows], atol=1e-10)
    assert_allclose(shuffled.inference().table, ordered.inference().table)
    assert str(shuffled.diagnose()) == str(ordered.diagnose())
    assert "20 periods unobserved" in str(shuffled.summary())


@pytest.mark.parametrize(
    "index",
    [
        np.minimum(np.round(18 + 80 * U), 80),
        np.floor(3 * U),
        np.floor(2 * U),
        np.where(U < 0.7, 0, U),
        U + 10 * (U > 0.5),
        np.r_[U[:-1], 1e4],
        np.exp(5 * U),
    ],
    ids=["top-coded", "three", "two", "mostly tied", "hole", "outlier", "skewed"],
)
def test_tied_sparse_and_skewed_indices(index):
    effect = 2 * np.sin(5 * pd.Series(index).rank(pct=True).to_numpy())
    x = DATA.true_frame
    y = effect * x["x1"] + x["x3"] + 0.5 * np.random.default_rng(1).normal(size=len(Y))
    model = fit(FRAME.assign(u=index), y, measurement_error=ERROR)

    assert model.structure_[["x1", "x2", "x3"]].tolist() == [
        "varying",
        "zero",
        "constant",
    ]
    assert np.mean((model.coef_at(index)["x1"] - effect) ** 2) < 0.05 * effect.var()
    assert np.isfinite(model.inference().band("x1").upper.data_matrix).all()


@pytest.mark.parametrize("slope", [0, 1], ids=["constant y", "exact fit"])
def test_noiseless_data(slope):
    y = 0.1 + slope * ((1 + 2 * U) * FRAME["x1"] - FRAME["x2"])
    model = fit(y=y)

    assert_allclose(model.predict(FRAME), y, atol=1e-4)  # Shrinkage stops at 1e-6 of y.
    expected = ["varying", "constant"] if slope else ["zero", "zero"]
    assert model.structure_.tolist() == expected + ["zero"] * 6
    assert "nan" not in str(model.summary()).lower()
    assert "exact" in str(model.diagnose())


@pytest.mark.parametrize(
    "extra", [0.1, FRAME["x1"] - 2 * FRAME["x3"], U, np.sin(3 * U)], ids=range(4)
)
def test_collinear_covariates_are_dropped_or_refused(clean, extra):
    frame = FRAME.assign(extra=extra)
    model = fit(frame, measurement_error=ERROR)

    assert_allclose(model.predict(frame), clean.predict(FRAME))
    assert model.summary().facts["Collinear, so zero"] == "'extra'"
    with pytest.raises(ValueError, match=r"'extra'.*collinear"):
        fit(frame, penalty=None)


def test_nearly_collinear_covariates_fit_without_a_warning():
    powers = (FRAME["x8"].to_numpy()[:, None] + 10) ** [2, 3, 4]
    structure = fit(np.hstack([FRAME, powers])).structure_
    assert structure.tolist() == DATA.structure.tolist() + ["zero"] * 3


def test_more_covariates_than_rows():
    noise = np.random.default_rng(1).normal(size=(len(Y), 800))
    frame = np.hstack([FRAME, noise])
    structure = fit(frame).structure_

    assert structure[:4].tolist() == ["varying", "varying", "constant", "constant"]
    assert (structure[4:] == "zero").all()
    with pytest.raises(ValueError, match="at most 100"):
        fit(frame, penalty=None)


def test_several_kinds_of_curve_at_once():
    rng = np.random.default_rng(1)
    in_basis = FourierBasis(n_basis=5).to_basis()
    in_basis = in_basis.copy(
        coefficients=rng.normal(size=(len(Y), 5)), sample_names=(None,) * len(Y)
    )
    values = rng.normal(size=(len(Y), 20)).cumsum(axis=1)
    y = Y + in_basis.coefficients[:, 1] + values.mean(axis=1)
    values[rng.random(values.shape) < 0.1] = np.nan
    frame = make_frame({"a": in_basis, "b": FDataGrid(values)}, FRAME)
    model = fit(frame, y, measurement_error=ERROR)

    assert model.structure_.equals(DATA.structure)
    assert_allclose(
        model.functional_terms_["a"].coef.coefficients, [[0, 1, 0, 0, 0]], atol=0.25
    )
    assert "points in" in str(model.summary())
    display = ComponentPathDisplay.from_estimator(model, name="b")
    assert display.coef.shape == (8, len(display.steps))
    plt.close(display.figure_)


def test_sparse_curves_and_a_covariate_that_a_curve_determines():
    rng, t = np.random.default_rng(1), np.linspace(0, 1, 30)
    level = rng.normal(size=(len(Y), 2))
    times = np.sort(rng.random((len(Y), 3)), axis=1)
    seen = level[:, :1] + level[:, 1:] * times + 0.1 * rng.normal(size=times.shape)
    sparse = FDataIrregular(3 * np.arange(len(Y)), times.ravel(), seen.ravel())
    dense = rng.normal(size=(len(Y), 30)).cumsum(axis=1)
    frame = make_frame(
        {"sparse": sparse, "dense": FDataGrid(dense, t)},
        DATA.true_frame.assign(mean=dense.mean(axis=1)),
    )
    model = fit(frame, Y + 2 * level[:, 0])
    summary = model.summary()

    assert model.structure_[:-1].equals(DATA.structure)
    assert summary.facts["Collinear, so zero"] == "'mean'"
    effect = summary.inference.effect(name="sparse").iloc[0]
    assert abs(effect["coef"] - 2) < 3 * effect["std_err"] < 0.5
    assert summary.inference.curve_test("dense").p_value > 0.01


@pytest.mark.parametrize(
    ("frame", "parameters", "message"),
    [
        (FRAME, {"index": "age"}, "neither the name"),
        (FRAME, {"index": 9}, "neither the name"),
        (FRAME.assign(u=3), {}, "one value"),
        (FRAME.assign(u=pd.cut(U, 3)), {}, "category"),
        (FRAME.assign(u=np.where(U > 0.99, np.nan, U)), {}, "'u' is missing"),
        (FRAME.assign(x2="1,5"), {}, "'x2' holds text"),
        (FRAME.assign(x2=pd.Timestamp(0)), {}, "dates"),
        (FRAME.assign(name=pd.Categorical(range(len(Y)))), {}, "500 levels"),
        (FRAME[:-1], {}, "499 rows"),
        (FRAME[["u"]], {"fit_intercept": False}, "index alone"),
        (FRAME, {"measurement_error": {"x1": 2}}, "'x1'"),
        (FRAME, {"measurement_error": {"x4": 0.8}}, "'x4' accounts for"),
        (
            FRAME.assign(x1=FRAME["x1"] + 9 * U),
            {"measurement_error": {"x1": 2}},
            "'x1' acc",
        ),
        (FRAME, {"measurement_error": {"u": 0.01}}, "unknown"),
        (FRAME, {"measurement_error": 0.01 * np.tri(8)}, "symmetric"),
        (FRAME, {"bandwidth": 0}, "bandwidth"),
        (FRAME, {"kernel": "box"}, "kernel"),
        (FRAME, {"penalty": "lasso"}, "penalty"),
        (FRAME, {"alpha_zero": -1}, "alpha_zero"),
        (FRAME, {"n_components": 0}, "n_components"),
    ],
)
def test_refusals_are_quick_and_leave_no_model(frame, parameters, message):
    model, start = VaryingCoefficientRegression(**parameters), time.process_time()
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(frame, Y)

    assert time.process_time() - start < 1
    with pytest.raises(NotFittedError):
        model.coef_at(0.5)


def test_a_failed_refit_keeps_the_old_model_and_inputs_are_untouched():
    frame, y = FRAME.copy(), Y.copy()
    model = fit(frame, y)
    before = model.predict(frame)
    with pytest.raises(ValueError, match="accounts for"):
        model.set_params(measurement_error={"x4": 0.8}).fit(frame, y)

    assert_array_equal(model.predict(frame), before)
    assert frame.equals(FRAME)
    assert_array_equal(y, Y)


def test_names_stay_text_in_html():
    model = fit(FRAME.rename(columns={"u": "<i>u</i>", "x1": "<b>x</b>"}))
    html = model.summary()._repr_html_()

    assert "&lt;b&gt;x" in html
    assert "<b>" not in html
    assert "<i>" not in html


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    n=st.integers(2, 30),
    p=st.integers(0, 5),
    levels=st.sampled_from([2, 4, 1000]),
    seed=st.integers(0, 10**6),
    parameters=st.fixed_dictionaries(
        {
            "penalty": st.sampled_from(["scad", None]),
            "bandwidth": st.sampled_from(["cv", 1e-9, 1.0, 1e9]),
            "refit": st.booleans(),
            "fit_intercept": st.booleans(),
            "measurement_error": st.sampled_from([None, {"x1": 0.1}]),
        }
    ),
)
def test_any_small_input_gives_finite_results_or_a_clear_error(
    n, p, levels, seed, parameters
):
    table = np.random.default_rng(seed).integers(levels, size=(n, p + 2))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            model = fit(table[:, :-1], table[:, -1], **parameters)
        except ValueError as error:
            if type(error) is ValueError:
                return
            raise
    assert np.isfinite(model.predict(table[:, :-1])).all()
    inference = model.summary().inference
    for name in inference.table.index:
        assert np.isfinite(
            inference.band(name, simultaneous=True).upper.data_matrix
        ).all()
