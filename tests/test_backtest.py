from datetime import date

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from skfda import FDataGrid
from skfda.preprocessing.smoothing import KernelSmoother
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skfda_plm import (
    CurveTransformer,
    PartiallyLinearFunctionalClassifier,
    backtest,
    make_frame,
)
from tests.helpers import Model, dated, simulate

DATA = simulate(70, ar=0.7)
FRAME, Y = dated(DATA.frame), DATA.target
OPTIONS = {"initial": 50, "horizon": 10}


def test_backtest_is_a_loop_of_fits(capsys):
    data = simulate(70, ar=0.7)
    frame, y = dated(data.frame), dated(pd.Series(data.target))
    shuffled = frame.sample(frac=1, random_state=0)
    found = backtest(
        Model(2), shuffled, y[shuffled.index], initial=50, horizon=8, progress=True
    )
    assert "3/3" in capsys.readouterr().err
    expected = pd.concat(
        Model(2).fit(frame[:end], y[:end]).forecast(frame[end : end + 8])
        for end in (50, 58, 66)
    )
    assert_frame_equal(found[expected.columns], expected, check_freq=False)
    assert_allclose(found["observed"], y[50:])
    assert (found.index - found["origin"] == pd.to_timedelta(found["step"], "D")).all()
    other = backtest(
        Model(2), data.curves, y, covariates=frame[["x0", "x1"]], initial=50, horizon=8
    )
    assert_frame_equal(other, found, check_freq=False)


def test_backtest_takes_a_pipeline():
    data = simulate(60)
    pipeline = make_pipeline(CurveTransformer(KernelSmoother()), Model(2))
    smooth = pipeline[0].fit_transform(data.frame)
    found = backtest(pipeline, data.frame, data.target, horizon=20)
    assert_frame_equal(found, backtest(Model(2), smooth, data.target, horizon=20))


def test_pipelines_of_any_steps_take_covariates():
    Z = FRAME[["x0", "x1"]]
    smooth = KernelSmoother().fit_transform(DATA.curves)
    expected = backtest(Model(2), smooth, Y, covariates=Z, **OPTIONS)
    stateless = FunctionTransformer(lambda curves: curves)
    for pipeline in (
        make_pipeline(KernelSmoother(), Model(2)),
        make_pipeline(KernelSmoother(), stateless, "passthrough", Model(2)),
        make_pipeline(
            make_pipeline(KernelSmoother(), stateless), make_pipeline(Model(2))
        ),
    ):
        assert_frame_equal(
            backtest(pipeline, DATA.curves, Y, covariates=Z, **OPTIONS), expected
        )


def test_a_pipeline_may_mend_the_frame():
    holed = FRAME.assign(x0=FRAME["x0"].mask(FRAME["x0"] > 1), note="text")

    def mend(frame):
        return frame.drop(columns="note").assign(x0=frame["x0"].fillna(1))

    found = backtest(
        make_pipeline(FunctionTransformer(mend), Model(2)), holed, Y, **OPTIONS
    )
    assert_frame_equal(found, backtest(Model(2), mend(holed), Y, **OPTIONS))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_any_backend(backend):
    expected = backtest(Model(2), FRAME, Y, **OPTIONS)
    with parallel_config(backend):
        assert_frame_equal(backtest(Model(2), FRAME, Y, n_jobs=2, **OPTIONS), expected)


@pytest.mark.parametrize(
    "initial",
    [
        "2021-04-19",
        date(2021, 4, 19),
        pd.Period("2021-04-19"),
        pd.Timestamp("2021-04-20"),
        np.datetime64("2021-04-19T09"),
    ],
)
def test_initial_is_the_first_origin(initial):
    frame = FRAME.set_axis(FRAME.index + pd.Timedelta(hours=9)).tz_localize(
        "Asia/Tokyo"
    )
    found = backtest(Model(2), frame, Y, initial=initial, horizon=30)
    assert (found["origin"] == frame.index[49]).all()


@pytest.mark.parametrize(
    ("frame", "initial", "message"),
    [
        (FRAME, "2031-01-01", "no rows after"),
        (FRAME, "2011-01", "no rows up to"),
        (FRAME, "19/04/2021", "a count or"),
        (DATA.frame, "2021-04-19", "a count or"),
        (FRAME, 0.5, "an integer"),
    ],
)
def test_refused_initials(frame, initial, message):
    with pytest.raises(ValueError, match=message):
        backtest(Model(2), frame, Y, initial=initial)


def test_a_transformed_target_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match=r"np.log\(y\)"):
        backtest(TransformedTargetRegressor(Model()), FRAME, Y)


def test_dates_on_y_alone_order_the_rows():
    y = pd.Series(Y, FRAME.index)
    found = backtest(
        Model(2), DATA.frame[::-1].reset_index(drop=True), y[::-1], **OPTIONS
    )
    assert_frame_equal(found, backtest(Model(2), FRAME, Y, **OPTIONS), check_freq=False)
    with pytest.raises(ValueError, match="another order"):
        backtest(Model(2), FRAME, y[::-1])


SPELL = np.searchsorted([25, 55], np.arange(70), "right")


@pytest.mark.parametrize(
    ("added", "met", "name"),
    [
        ({"holiday": np.isin(np.arange(70), [53, 64])}, {}, "holiday"),
        ({"c": pd.Categorical(SPELL // 2)}, {}, "c_1"),
        ({"c": pd.Categorical(SPELL)}, {"c": SPELL == 1}, "c_2"),
        ({"b": SPELL == 1, "a": SPELL == 0}, {"b": SPELL == 1}, "a"),
    ],
)
def test_an_effect_is_zero_until_it_is_met(added, met, name):
    frame, y = FRAME.assign(**added), Y + SPELL
    with pytest.warns(UserWarning, match=f"1 of 2 origins .* not met '{name}'"):
        found = backtest(Model(2), frame, y, **OPTIONS)["mean"]
    early = FRAME.assign(**met)
    first = Model(2).fit(early[:50], y[:50]).forecast(early[50:60])
    second = Model(2).fit(frame[:60], y[:60]).forecast(frame[60:])
    assert_allclose(found, np.r_[first["mean"], second["mean"]])


@pytest.mark.parametrize(
    ("given", "early"),
    [
        (
            {"penalty": "scad", "unpenalized": ["new", 2]},
            {"penalty": "scad", "unpenalized": "x1"},
        ),
        (
            {"measurement_error": np.diag([0, 0, 0.1])},
            {"measurement_error": {"x1": 0.1}},
        ),
    ],
)
def test_parameters_may_name_what_is_not_met(given, early):
    frame = FRAME.copy()
    frame.insert(1, "new", np.arange(70) > 60)
    with pytest.warns(UserWarning, match="not met 'new'"):
        found = backtest(Model(2, **given), frame, Y, initial=50, horizon=20)
    assert_frame_equal(
        found, backtest(Model(2, **early), FRAME, Y, initial=50, horizon=20)
    )


class Recorder(BaseEstimator):
    """Forecasts the last day and the total weight that it was trained on."""

    def __init__(self, time="day", groups="site"):
        self.time, self.groups = time, groups

    def fit(self, X, y, sample_weight):
        self.seen_ = {"mean": X["day"].max(), "std_err": sample_weight.sum()}
        return self

    def forecast(self, X, y, confidence_level, sample_weight):
        return pd.DataFrame(self.seen_, X.index)


def test_no_series_is_trained_on_anothers_future():
    days = np.r_[0:40, 25:55]
    frame = DATA.frame.assign(day=days, site=np.where(np.arange(70) < 40, "a", "b"))
    frame = frame.sample(frac=1, random_state=0)
    found = backtest(
        Recorder(), frame, Y, sample_weight=frame["day"], initial=20, horizon=7
    )
    day = frame.loc[found.index, "day"]
    assert_array_equal(day, np.sort(days[days >= 20]))
    assert_array_equal(found["origin"], found["mean"])
    assert_array_equal(found["origin"] + found["step"], day)
    assert found["step"].between(1, 7).all()
    assert_array_equal(
        found["std_err"], [days[days <= d].sum() for d in found["origin"]]
    )


def test_a_panel_is_a_loop_of_fits_by_date():
    index = pd.MultiIndex.from_product([["a", "b"], FRAME.index[:35]])
    frame, past = FRAME.set_axis(index), np.arange(70) % 35 < 25
    weights = 1.0 + np.arange(70) % 3
    options = {"initial": "2021-03-25", "horizon": 10}
    found = backtest(Model(2), frame, Y, sample_weight=weights, **options)
    model = Model(2).fit(frame[past], Y[past], sample_weight=weights[past])
    expected = model.forecast(frame[~past], sample_weight=weights[~past])
    assert_frame_equal(found.sort_index()[expected.columns], expected)

    frame = frame.droplevel(0)
    found = backtest(Model(2), frame, Y, **options)
    expected = Model(2).fit(frame[past], Y[past]).predict_interval(frame[~past])
    assert_frame_equal(found[expected.columns], expected.sort_index(kind="stable"))


@pytest.mark.parametrize(
    "labels", [Y > 0, pd.Categorical(np.where(Y > 0, "up", "down"))]
)
def test_a_classifier_is_scored_on_its_second_class(labels):
    model = PartiallyLinearFunctionalClassifier(2)
    found = backtest(model, FRAME, labels, initial=50, horizon=20)
    assert_array_equal(found["observed"], Y[50:] > 0)
    expected = model.fit(FRAME[:50], labels[:50]).forecast(FRAME[50:])
    assert_allclose(found["mean"], expected["mean"])


def test_initial_may_be_a_year():
    monthly = FRAME.set_axis(pd.period_range("1975-01", periods=70, freq="M"))
    found = backtest(Model(2), monthly, Y, initial="1978", horizon=30)
    assert set(found["origin"]) == {pd.Period("1978-12")}
    yearly, model = DATA.frame.assign(year=np.arange(1950, 2020)), Model(2, time="year")
    for initial in (1995, 46):
        found = backtest(model, yearly, Y, initial=initial, horizon=30)
        assert set(found["origin"]) == {1995}


@pytest.mark.parametrize("n_components", ["auto", {"curve": 2, "snow": 1}])
def test_a_curve_that_is_all_zero_at_first_has_no_effect_until_met(n_components):
    data = simulate(60)
    depth = np.random.default_rng(0).random((60, 5)) * (np.arange(60) >= 42)[:, None]
    frame = data.frame.join(make_frame({"snow": FDataGrid(depth)}))
    with pytest.warns(UserWarning, match="At 2 of 3 origins.*not met 'snow'"):
        found = backtest(Model(n_components), frame, data.target, horizon=10)
    alone = Model("auto" if n_components == "auto" else 2)
    expected = backtest(alone, data.frame, data.target, horizon=10)
    assert_allclose(found[:20], expected[:20])


@pytest.mark.parametrize(
    "model", [Model(1, family="poisson"), PartiallyLinearFunctionalClassifier(1)]
)
def test_a_window_with_no_event_names_its_origin(model):
    y = (np.arange(90) >= 50) & (np.arange(90) % 2 == 0)
    frame = dated(simulate(90).frame)
    with pytest.raises(ValueError, match=r"origin 2021-04-14.*raise initial"):
        backtest(model, frame, 1 * y, horizon=10)
    assert len(backtest(model, frame, 1 * y, initial=80, horizon=10)) == 10
