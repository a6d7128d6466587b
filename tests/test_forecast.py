import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.signal import lfilter
from scipy.special import expit

from skfda_plm import PartiallyLinearFunctionalClassifier as Classifier
from skfda_plm import backtest
from skfda_plm._core.errors import working
from skfda_plm._core.prediction import forecast
from tests.helpers import Model, dated, dense_covariance, dense_design, simulate

FITS = pytest.mark.parametrize("error_order", [None, (1, 1)])


@pytest.mark.parametrize("one_step", [False, True])
def test_the_mean_is_the_dense_conditional_mean(one_step):
    data = simulate(140, ar=0.8, ma=0.3)
    frame, y = dated(data.frame), data.target
    past, future = np.r_[:50, 60:118, 119], np.array([121, 122, 126, 139])
    model = Model(2, error_order=(1, 1)).fit(frame.iloc[past], y[past])
    found = model.forecast(frame.iloc[future], y[future] if one_step else None)
    covariance = dense_covariance(model.error_model_, np.arange(140))
    errors = y - model.predict(frame)
    for i, row in enumerate(future):
        known = np.r_[past, future[:i]] if one_step else past
        weights = np.linalg.solve(
            covariance[np.ix_(known, known)], covariance[known, row]
        )
        assert_allclose(
            found["mean"].iloc[i], y[row] - errors[row] + weights @ errors[known]
        )
        floor = model.error_model_.sigma2 * (
            covariance[row, row] - weights @ covariance[known, row]
        )
        assert floor < found["std_err"].iloc[i] ** 2 < 1.4 * floor
    assert found.index.equals(frame.index[future])


@FITS
def test_no_forecast_sees_its_own_or_a_later_response(error_order):
    data = simulate(110, ar=0.8)
    model = Model(error_order=error_order)
    for run in (
        lambda y: model.fit(data.frame[:100], y[:100]).forecast(
            data.frame[100:], y[100:]
        ),
        lambda y: backtest(model, data.frame, y, initial=100, horizon=4, one_step=True),
    ):
        before = run(data.target)[["mean", "std_err"]]
        for changed in (0, 3, 4):
            after = run(data.target + 4 * (np.arange(110) >= 100 + changed))[
                ["mean", "std_err"]
            ]
            assert_frame_equal(
                after[: changed + 1], before[: changed + 1], check_exact=True
            )
            assert (
                abs(after["mean"].iloc[changed + 1] - before["mean"].iloc[changed + 1])
                > 1
            )


@FITS
def test_next_period_is_sharp_and_the_far_future_is_predict(error_order):
    data = simulate(2300, ar=0.9)
    model = Model(error_order=error_order).fit(data.frame[:300], data.target[:300])
    frame, y = data.frame[300:], data.target[300:]
    near, far = model.forecast(frame, y, confidence_level=0.9), model.forecast(frame)
    assert np.std(near["mean"] - y) < 1.07
    assert 0.86 < np.mean((near["lower"] < y) & (y < near["upper"])) < 0.94
    assert_allclose(far["mean"][-100:], model.predict(frame)[-100:], atol=1e-8)
    assert far["std_err"].iloc[-1] > 1.5 * far["std_err"].iloc[0]


def test_new_rows_may_come_in_any_order_but_not_from_the_past():
    data = simulate(100, ar=0.8)
    frame, y = dated(data.frame, pd.bdate_range("2021-01-04", periods=100)), data.target
    model = Model().fit(frame[:90], y[:90])
    expected = model.forecast(frame[90:], y[90:])
    assert_frame_equal(model.forecast(frame[:89:-1], y[:89:-1]), expected[::-1])
    bare = model.forecast(data.curves[90:], y[90:], covariates=data.covariates[90:])
    assert_allclose(bare, expected)
    for stamp, message in (
        (frame.index[89], "after the last training row"),
        ("2021-05-15", "Saturday"),
        ("2921-05-15", "too far"),
        ("2021-05-17 00:00Z", "time zone"),
    ):
        with pytest.raises(ValueError, match=message):
            model.forecast(dated(frame[:1], pd.date_range(stamp, periods=1, unit="s")))


def test_a_missing_response_is_an_unobserved_period():
    data = simulate(90, ar=0.8)
    y = dated(pd.Series(data.target))
    model = Model(2).fit(data.frame[:80], y[:80])
    known = y[80:].mask(np.isin(np.arange(10), [3, 4, 9]))
    found = model.forecast(data.frame[80:], known)
    rows = np.r_[80:83, 85:90]
    expected = model.forecast(data.frame.iloc[rows], y.iloc[rows])
    assert_frame_equal(found.loc[expected.index], expected, check_freq=False)
    assert found["std_err"].iloc[5] > 1.15 * found["std_err"].iloc[6]


def test_the_error_model_is_fitted_once_and_leaves_no_trace(monkeypatch):
    data = simulate(90, ar=0.8)
    model, new = Model().fit(data.frame[:80], data.target[:80]), data.frame[80:]
    before = pickle.dumps(model)
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(model.forecast, [new] * 3)
    model.predict_interval(new)
    assert pickle.dumps(model) == before
    others.append(pickle.loads(before).forecast(new))
    monkeypatch.setattr(forecast.Forecaster, "of", None)
    for other in [*others, model.forecast(new)]:
        assert_frame_equal(other, first)


@pytest.mark.parametrize("n_components", ["auto", 2])
def test_one_process_serves_the_fit_and_every_report(monkeypatch, n_components):
    data, fitted, sieve = simulate(200, ar=0.8), [], working.fit_sieve
    monkeypatch.setattr(working, "fit_sieve", lambda *a: fitted.append(a) or sieve(*a))
    model = Model(n_components).fit(dated(data.frame)[:190], data.target[:190])
    model.forecast(dated(data.frame)[190:])
    model.predict_interval(data.frame)
    shown = str(model.summary())
    assert len(fitted) == 1
    assert f"AR {model.error_model_.ar[0]:.2f}" in shown
    assert_allclose(model.diagnose().process.ar, model.error_model_.ar)


@pytest.mark.parametrize(
    "parameters",
    [
        {"penalty": "scad"},
        {"error_order": "auto"},
        {"measurement_error": {"x0": 0.1}},
        {"family": "poisson"},
        {"family": "student"},
    ],
    ids=str,
)
def test_reports_estimate_no_second_error_model(monkeypatch, parameters):
    data, fitted, sieve = simulate(200, ar=0.8, coef=[1, 0, 0]), [], working.fit_sieve
    frame, y = dated(data.frame), np.round(np.exp(2 + data.target / 5))
    model = Model(**parameters).fit(frame[:190], y[:190])
    assert model.error_model_.order != (0, 0)
    monkeypatch.setattr(working, "fit_sieve", lambda *a: fitted.append(a) or sieve(*a))
    model.forecast(frame[190:])
    model.predict_interval(frame)
    model.summary()
    # After GLS, intervals allow for what the whitening has left.
    assert len(fitted) == ("error_order" in parameters)


def test_the_variance_has_all_three_parts():
    data = simulate(61, ar=0.7, coef=[1])
    y = data.target + 8 * (np.arange(61) == 58)
    model = Model(1, error_order=(1, 0)).fit(data.frame[:50], y[:50])
    found = model.forecast(data.frame[50:], y[50:])["std_err"].iloc[9] ** 2
    calm = model.forecast(data.frame[50:], data.target[50:])["std_err"].iloc[9] ** 2
    # The last error's size matters only through the AR coefficient's variance.
    errors = [(v - model.predict(data.frame))[58] for v in (y, data.target)]
    expected = (1 - model.error_model_.ar[0] ** 2) / 50 * -np.diff(np.square(errors))[0]
    assert_allclose(found - calm, expected, rtol=0.3)
    assert calm > 1.01 * model.error_model_.sigma2


def test_after_selection_the_far_future_is_predict():
    data = simulate(300, ar=0.6, coef=[1, 0.4, 0])
    model = Model(2, penalty="scad", alpha=0.2).fit(data.frame[:100], data.target[:100])
    assert 0.02 < model._fit.solution.coef[2] - model.coef_[1] < model.coef_[1]
    far = model.forecast(data.frame[100:])["mean"][-20:]
    assert_allclose(far, model.predict(data.frame[-20:]), atol=1e-8)


def panel(sites, days, level, own, shared):
    """Return a frame by site and day, and y whose errors have these three parts."""
    rng, data = np.random.default_rng(0), simulate(sites * days, n_points=8)
    signal = Model(2).fit(data.frame, data.target).predict(data.frame)
    errors = lfilter([1], [1, -own], rng.normal(size=(sites, days)))
    errors += level * rng.normal(size=(sites, 1))
    if shared is not None:
        errors += lfilter([1], [1, -shared], rng.normal(size=days))
    index = pd.MultiIndex.from_product(
        [range(sites), pd.date_range("2021", periods=days)], names=["site", "day"]
    )
    return data.frame.set_axis(index), pd.Series(signal + errors.ravel(), index)


def covered(found, y):
    return np.mean((found["lower"] <= y) & (y <= found["upper"]))


def test_a_series_is_forecast_from_its_own_level_and_past():
    frame, y = panel(40, 14, level=2, own=0.5, shared=None)
    site, day = frame.index.codes
    past, future = (day < 10) & (site < 30), day >= 10
    model = Model(2).fit(frame[past], y[past])
    found = model.forecast(frame[future], y[future])
    dynamics = model._intervals.forecaster.own.dynamics
    assert 2 < dynamics.level < 8
    assert 0.3 < dynamics.process.ar[0] < 0.7
    covariance = dense_covariance(dynamics.process, np.arange(14))
    covariance = dynamics.process.sigma2 * covariance + dynamics.level
    errors = y - model.predict(frame)
    for number, known in ((3, np.arange(13)), (35, np.arange(10, 13))):
        weights = np.linalg.solve(
            covariance[np.ix_(known, known)], covariance[13, known]
        )
        own = errors[number].to_numpy()
        expected = y[number].iloc[13] - own[13] + weights @ own[known]
        assert_allclose(found.loc[number, "mean"].iloc[-1], expected)
    first = found["std_err"].groupby("site").first()
    assert first[30:].min() > 1.5 * first[:30].max()
    shuffled = frame[future].sample(frac=1, random_state=0)
    assert_frame_equal(model.forecast(shuffled, y[shuffled.index]).sort_index(), found)


def test_other_series_tell_a_shared_shock_from_a_series_own():
    frame, y = panel(8, 300, level=1, own=0.0, shared=0.95)
    past = frame.index.codes[1] < 150
    model, new, outcomes = Model(2).fit(frame[past], y[past]), frame[~past], y[~past]
    together = model.forecast(new, outcomes)
    alone = pd.concat(model.forecast(new.loc[[s]], outcomes[[s]]) for s in range(8))
    squares = [np.mean((f["mean"] - outcomes) ** 2) for f in (together, alone)]
    assert squares[0] < 0.9 * squares[1] < 3
    for found in (together, alone):
        assert 0.92 < covered(found, outcomes) < 0.98
    later = outcomes + 50 * (new.index.codes[1] >= 200)
    until = new.index.codes[1] <= 200
    assert_frame_equal(model.forecast(new, later)[until], together[until])


def test_prediction_intervals_are_the_textbooks_for_normal_errors():
    from statsmodels.api import OLS

    agree = 0  # In the other samples, a spread or a shape shows by chance.
    for data in (simulate(60, seed) for seed in range(20)):
        model = Model(3, time=None).fit(data.frame[:40], data.target[:40])
        design = dense_design(model, data)
        textbook = OLS(data.target[:40], design[:40]).fit().get_prediction(design[40:])
        found = model.predict_interval(data.frame[40:], confidence_level=0.9)
        expected = textbook.conf_int(obs=True, alpha=0.1)
        agree += np.allclose(found[["lower", "upper"]], expected, rtol=1e-7, atol=0)
        assert (found["mean"] == model.predict(data.frame[40:])).all()
    assert agree >= 14


def test_each_tail_is_right_for_skewed_errors():
    frame = simulate(6000, n_points=8).frame
    y = np.random.default_rng(0).exponential(size=6000)
    model = Model(1).fit(frame[:2000], y[:2000])
    for found in (model.predict_interval(frame[2000:]), model.forecast(frame[2000:])):
        assert 0.012 < np.mean(y[2000:] < found["lower"]) < 0.038
        assert 0.012 < np.mean(y[2000:] > found["upper"]) < 0.038


def test_a_new_group_gets_a_wider_interval_than_a_known_one():
    frame, y = panel(5, 30, level=3, own=0.0, shared=None)
    model = Model(2).fit(frame[:120], y[:120])
    widths = model.predict_interval(frame).eval("upper - lower")
    assert widths[120:].min() > 1.2 * widths[:120].median()


def test_a_curve_with_fewer_points_gets_a_wider_interval():
    data = simulate(100, n_points=20)
    model = Model(3).fit(data.frame, data.target)
    curves = data.curves[[0, 0, 0]]
    curves.data_matrix[1, 8:], curves.data_matrix[2, 1:] = np.nan, np.nan
    found = model.predict_interval(curves, data.covariates[[0, 0, 0]])
    assert (np.diff(found["std_err"]) > 0.01).all()


@pytest.mark.parametrize("is_precision", [True, False])
def test_weights_narrow_an_interval_only_if_they_did_in_training(is_precision):
    rng, frame = np.random.default_rng(0), simulate(1000, n_points=8).frame
    weights = rng.choice([10.0, 160.0], 1000)
    y = rng.normal(size=1000) / np.sqrt(weights) ** is_precision
    model = Model(1).fit(frame, y, sample_weight=weights)
    for method in (model.predict_interval, model.forecast):
        light, heavy = method(frame[:2], sample_weight=[10, 160])["std_err"]
        assert_allclose(light / heavy, 4 if is_precision else 1, rtol=0.15)


@pytest.mark.parametrize("response", ["counts", "rates", "gamma", "classes"])
def test_a_latent_rate_helps_the_next_period(response):
    rng, frame = np.random.default_rng(0), simulate(2000, n_points=8).frame
    latent = lfilter([0.2], [1, -0.95], rng.normal(size=2000))
    mean, exposure = np.exp(latent + 0.3 * frame["x0"].to_numpy()), np.ones(2000)
    if response == "classes":
        y = rng.random(2000) < expit(3 * np.log(mean))
        labels = np.where(y, "yes", "no")
        model = Classifier(1).fit(frame[:1000], labels[:1000])
        found = model.forecast(frame[1000:], labels[1000:])
        plain = model.predict_proba(frame[1000:])[:, 1]
        assert found.eval("0 < lower < mean < upper < 1").all()
        with pytest.raises(ValueError, match="predict_interval has no meaning"):
            model.predict_interval(frame)
    else:
        exposure *= rng.integers(2, 40, 2000) if response == "rates" else 1
        y = rng.poisson(5 * exposure * mean) / exposure
        y = rng.gamma(4, mean) if response == "gamma" else y
        model = Model(1, family="gamma" if response == "gamma" else "poisson")
        model.fit(frame[:1000], y[:1000], sample_weight=exposure[:1000])
        found = model.forecast(frame[1000:], y[1000:], sample_weight=exposure[1000:])
        plain = model.predict(frame[1000:])
        assert 0.925 < covered(found, y[1000:]) < 0.975
        assert (found["lower"] >= 0).all()
        counts = found[["lower", "upper"]].to_numpy() * exposure[1000:, None]
        assert np.allclose(counts, counts.round()) == (response != "gamma")
        with pytest.raises(ValueError, match=r"negative|above zero"):
            model.forecast(frame[:1], [-1])
    squares = [np.mean((m - y[1000:]) ** 2) for m in (found["mean"], plain)]
    assert squares[0] < 0.85 * squares[1]


def test_a_cycle_goes_on_and_a_trend_goes_on_cautiously():
    data, t = simulate(2200, n_points=8), np.arange(2200)
    frame, cycle = dated(data.frame), 3.0 * (t % 7 == 2)
    signal = Model(2).fit(frame, data.target).predict(frame)
    y = data.target + cycle + t / 20 + 3 * np.sin(t / 25)
    model = Model(2, trend=True, seasonal="week").fit(frame[:200], y[:200])
    ahead = model.forecast(frame[200:])
    rest = (ahead["mean"] - signal[200:]).to_numpy()
    assert np.corrcoef(rest[-70:], cycle[-70:])[0, 1] > 0.8
    assert 5 < rest[-70:].mean() - rest[:7].mean() < 20
    assert (np.diff(ahead["std_err"].iloc[[0, 21, 84, 700]]) > 0.5).all()
    assert covered(ahead[:100], y[200:300]) > 0.9
    # New responses show where the trend went.
    daily = model.forecast(frame[200:400], y[200:400])
    assert np.sqrt(np.mean((daily["mean"] - y[200:400]) ** 2)) < 1.6
    assert daily["std_err"].max() < 2


@pytest.mark.parametrize("rows_a_date", [1, 3])
def test_a_classifier_is_backtested_on_probabilities(rows_a_date):
    data = simulate(120)
    dates = pd.date_range("2021", periods=120 // rows_a_date).repeat(rows_a_date)
    labels = np.where(data.target > np.median(data.target), "wet", "dry")
    test = backtest(
        Classifier(1), dated(data.frame, dates), labels, horizon=60, one_step=True
    )
    assert test.eval("0 <= lower <= mean <= upper <= 1").all()
    assert np.mean((test["mean"] > 0.5) == test["observed"]) > 0.7
