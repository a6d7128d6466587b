from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from skfda_plm import make_frame
from tests.helpers import Model, fit, simulate

DATA = simulate(60)
FRAME, Y, Z = DATA.frame, DATA.target, DATA.covariates
CLEAN = fit(DATA)
DAYS = pd.Categorical(["sat", "mon", "tue"] * 20, ["sun", "mon", "tue", "sat"])


@pytest.mark.parametrize(
    "covariates",
    [
        Z.tolist(),
        np.asfortranarray(Z),
        Z.astype(object),
        pd.DataFrame(Z),
        pd.DataFrame(Z, columns=["a", "b"]).astype("Float64"),
        pd.DataFrame(Z).map(Decimal),
        pl.DataFrame(Z),
        {"a": Z[:, 0], "b": Z[:, 1]},
    ],
)
def test_any_table_of_numbers(covariates):
    model = Model().fit(DATA.curves, Y, covariates=covariates)
    assert_allclose(model.coef_, CLEAN.coef_)
    assert_allclose(
        model.predict(make_frame(DATA.curves, covariates)), CLEAN.predict(FRAME)
    )


@pytest.mark.parametrize(
    "y", [Y.tolist(), pd.Series(Y), pd.DataFrame({"y": Y}), pl.Series(Y), pd.array(Y)]
)
def test_any_column_as_the_response(y):
    assert_allclose(Model().fit(FRAME, y).coef_, CLEAN.coef_)


@pytest.mark.parametrize("n_extra", [0, 10])
@pytest.mark.parametrize(
    "dtype", [bool, "boolean", "Int8", np.uint8, object, np.float32]
)
def test_flags_in_narrow_and_wide_frames(dtype, n_extra):
    frame = FRAME.join(pd.DataFrame(simulate(60, 1, coef=[0] * n_extra).covariates))
    frame.columns = ["curve", *(f"c{j}" for j in range(2 + n_extra))]
    flag = pd.Series(np.arange(60) % 3 == 0)
    expected = Model(2).fit(DATA.curves, Y, covariates=np.c_[frame.iloc[:, 1:], flag])
    assert_allclose(
        Model(2).fit(frame.assign(flag=flag.astype(dtype)), Y).coef_, expected.coef_
    )


def test_categories_are_dummy_coded():
    frame = FRAME.assign(day=DAYS)
    model = Model(2).fit(frame, Y)
    assert model.covariate_names_.tolist() == ["x0", "x1", "day_tue", "day_sat"]
    by_hand = FRAME.assign(a=DAYS == "tue", b=DAYS == "sat")
    expected = Model(2).fit(by_hand, Y).predict(by_hand)
    recoded = frame.assign(day=DAYS.reorder_categories(["sat", "sun", "tue", "mon"]))
    for new in (frame, recoded, frame.assign(day=list(DAYS))):
        assert_allclose(model.predict(new), expected)
    assert_allclose(model.predict(frame[:1]), expected[:1])
    assert_allclose(
        Model(2, fit_intercept=False).fit(frame, Y).predict(frame), expected
    )
    polars = pl.DataFrame(
        {
            "x0": Z[:, 0],
            "x1": Z[:, 1],
            "day": pl.Series(list(DAYS), dtype=pl.Categorical),
        }
    )
    assert_allclose(
        Model(2).fit(DATA.curves, Y, covariates=polars).residuals_, Y - expected
    )
    with pytest.raises(
        ValueError, match=r"'day' has levels unseen in fit, 'sun', in 2 rows \(0, 1"
    ):
        model.predict(frame[:2].assign(day="sun"))


def test_columns_are_matched_by_name():
    frame = FRAME.rename(columns={"x0": "a", "x1": "b"})
    model = Model().fit(frame, Y)
    assert_allclose(model.predict(frame[["b", "curve", "a"]]), model.predict(frame))
    assert_allclose(CLEAN.predict(FRAME[["x1", "curve", "x0"]]), model.predict(frame))
    with pytest.raises(
        ValueError, match=r"Missing columns: 'b'\. Unexpected columns: 'c'"
    ):
        model.predict(frame.rename(columns={"b": "c"}))
    with pytest.raises(ValueError, match="Missing columns: 'x0'"):
        CLEAN.predict(FRAME[["curve", "x1"]].assign(other=1.0))


def holed(value):
    return np.where(np.isin(np.arange(60), [4, 9]), value, Y)


@pytest.mark.parametrize(
    ("frame", "y", "message"),
    [
        (FRAME, holed(np.nan), r"y is missing.* 2 rows \(4, 9\)"),
        (FRAME, np.ma.masked_invalid(holed(np.nan)), r"y is missing.* 2 rows \(4, 9\)"),
        (FRAME.assign(z=holed(np.inf)), Y, r"'z' is missing.*\(4, 9\)"),
        (
            FRAME.assign(z=pd.array(holed(np.nan), "Float64")),
            Y,
            r"'z' is missing.*\(4, 9\)",
        ),
        (
            FRAME.assign(z=pd.Categorical(holed(np.nan) // 9)),
            Y,
            r"'z' is missing.*\(4, 9\)",
        ),
        (FRAME.assign(z=["1,5"] * 60), Y, "'z' holds text.*'1,5'.*decimal"),
        (FRAME, ["1.5"] * 60, "y holds text"),
        (
            FRAME.assign(z=pd.date_range("2020", periods=60)),
            Y,
            "'z' holds dates.*set_index",
        ),
        (FRAME.assign(z=pd.date_range("2020", periods=60, tz="UTC")), Y, "holds dates"),
        (FRAME.assign(z=pd.period_range("2020", periods=60)), Y, "holds dates"),
        (FRAME.assign(z=1j), Y, "Complex"),
        (FRAME, pd.Series(Y)[::-1], r"another order.*y.loc\[X.index\]"),
        (FRAME[:4], [1.0], "4 rows but y has 1"),
        (FRAME, np.c_[Y, Y], "one column"),
        (FRAME, None, "y is None"),
        (FRAME[:0], Y[:0], "0 samples"),
        (Z, Y, "no curves"),
        (FRAME.assign(z=0.1), Y, "'z' is constant"),
        (FRAME.assign(z=pd.Categorical(["a"] * 60)), Y, "'z_a' is constant"),
        (FRAME.assign(z=3 - Z.sum(axis=1)), Y, r"\['x0', 'x1', 'z'\] are collinear"),
        (
            FRAME.assign(z=CLEAN.fpca_.transform(DATA.curves)[:, 0]),
            Y,
            r"determine \['z'\]",
        ),
        (FRAME.assign(twin=FRAME["curve"]), Y, "curves are collinear"),
        (FRAME.assign(id=pd.Categorical(range(60))), Y, "'id' has 60 levels"),
        (FRAME.assign(intercept=Y), Y, "rename 'intercept'"),
        (FRAME.set_axis(["curve", "a", "a"], axis=1), Y, "rename 'a'"),
        (simulate(60, coef=[0] * 70).frame, Y, "at most 59 parameters.*scad"),
    ],
)
def test_refusals_name_the_cause(frame, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Model().fit(frame, y)


def test_covariates_beside_the_curves():
    with pytest.raises(ValueError, match=r"\(2, 60\).*Transpose"):
        Model().fit(DATA.curves, Y, covariates=Z.T)
    with pytest.raises(
        ValueError, match="covariates has the same labels in another order"
    ):
        Model().fit(FRAME[["curve"]], Y, covariates=pd.DataFrame(Z)[::-1])
    with pytest.raises(ValueError, match="ambiguous"):
        Model().fit(FRAME, Y, covariates=Z)
    assert_allclose(Model().fit(FRAME["curve"], Y, covariates=Z).coef_, CLEAN.coef_)


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"n_components": "cv"},
        {"penalty": "scad"},
        {"penalty": "scad", "alpha": "cv"},
        {"error_order": "auto"},
        {"error_order": (1, 1)},
    ],
)
def test_constant_responses_and_exact_fits(parameters, constant):
    coef = np.array([0.0, 0.0] if constant else [1.0, -2.0])
    y = 0.1 + Z @ coef
    model = Model(**parameters).fit(FRAME, y)
    assert_allclose(model.coef_, coef, atol=1e-7)
    assert_allclose(model.forecast(FRAME)[["mean", "lower"]], np.c_[y, y], atol=1e-6)
    assert (
        not model.inference().table[np.r_[True, model.support_]].isna().any(axis=None)
    )
    assert "nan" not in f"{model.summary()}{model.diagnose()}"
    assert (
        np.abs(model.inference().band(simultaneous=True).upper.data_matrix).max() < 1e-6
    )


@pytest.mark.parametrize("is_category", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_a_covariate_that_fixed_effects_absorb_is_named(is_category, order):
    site = np.arange(60) // 3
    height = pd.Categorical(site // 5) if is_category else site**2
    frame = FRAME.assign(height=height, site=pd.Categorical(site)).iloc[:, ::order]
    with pytest.raises(ValueError, match="levels absorb") as caught:
        Model(2).fit(frame, Y)
    assert str(["height", "site"][::order]) in str(caught.value)
    Model(2, groups="site").fit(frame, Y).summary()
