import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose
from skfda import FDataGrid

from skfda_plm import (
    PartiallyLinearFunctionalClassifier,
    VaryingCoefficientRegression,
    make_frame,
    plotting,
)
from skfda_plm.datasets import make_varying_coefficient
from tests.helpers import Model, dated, fit, simulate, values

NAMES = ["<b>x</b>", "$a_$", "_z"]


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def case():
    data = simulate(130, coef=[1, 2, 1, 0], ar=0.6)
    curves = FDataGrid(
        values(data.curves), argument_names=["$t_$"], coordinate_names=["$u_$"]
    )
    covariates = pd.DataFrame(data.covariates, columns=[*NAMES, "noise"])
    frame = dated(make_frame({"$c_$": curves}, covariates))
    y = pd.Series(data.target, frame.index, name="$y_$")
    return Model(penalty="scad").fit(frame[:120], y[:120]), frame[120:], y[120:]


def texts(display):
    """Render the figure, which fails on bad mathematics, and return its words."""
    display.figure_.savefig(io.BytesIO(), dpi=20)
    return {text.get_text() for text in display.figure_.findobj(Text)}


def test_coefficients(case):
    display = plotting.CoefficientDisplay.from_estimator(case[0])
    assert {*NAMES, "noise (dropped)"} <= texts(display)
    ends = np.array(display.ax_.collections[0].get_segments()[:3])[..., 0]
    assert_allclose(ends, case[0].inference().table.loc[NAMES, ["lower", "upper"]])


def test_functional_coefficient(case):
    display = plotting.FunctionalCoefficientDisplay.from_estimator(
        case[0], confidence_level=0.9
    )
    assert {"$c_$", "$t_$", "γ, per $u_$", "90% simultaneous"} <= texts(display)
    assert_allclose(
        display.ax_.lines[-1].get_ydata(),
        values(case[0].inference().band().estimate)[0],
    )


def test_paths(case):
    model = case[0]
    penalty = plotting.PenaltyPathDisplay.from_estimator(model)
    components = plotting.ComponentPathDisplay.from_estimator(model)
    for display, chosen in ((penalty, model.alpha_), (components, model.n_components_)):
        assert set(NAMES) <= texts(display)
        assert display.axes_[1].lines[0].get_xdata()[0] == chosen
    assert_allclose(penalty.axes_[1].lines[1].get_ydata(), model.criterion_path_)
    plain = fit(simulate(), 2)
    for kind in (plotting.PenaltyPathDisplay, plotting.ComponentPathDisplay):
        with pytest.raises(ValueError, match=r"penalty|n_components"):
            kind.from_estimator(plain)
    data = simulate()
    alone = plotting.ComponentPathDisplay.from_estimator(
        Model().fit(data.curves, data.target)
    )
    assert len(alone.axes_) == 1


def test_residuals_have_dates_and_fit_into_given_axes(case):
    display = plotting.ResidualDisplay.from_estimator(case[0])
    assert {"Apr", "ACF", "PACF", "Q-Q"} <= texts(display)
    assert_allclose(display.ax_.lines[-1].get_ydata(), case[0].residuals_)
    figure, axes = plt.subplots(5)
    assert list(display.plot(axes).axes_) == list(axes)
    assert display.plot(axes[0]).figure_ is figure
    with pytest.raises(ValueError, match="5 panels"):
        display.plot(axes[:2])


@pytest.mark.parametrize("one_step", [False, True])
def test_forecast(case, one_step):
    model, frame, y = case
    display = plotting.ForecastDisplay.from_estimator(
        model, frame[::-1], y[::-1], one_step=one_step
    )
    assert "$y_$" in texts(display)
    expected = model.forecast(frame, y if one_step else None)["mean"]
    assert_allclose([line.get_ydata() for line in display.ax_.lines], [expected, y])


def test_forecast_of_a_panel_of_classes():
    data = simulate(100)
    frame = data.frame.assign(site=["a", "$b_$"] * 50, day=np.arange(100) // 2)
    labels = np.where(data.target > 0, "up", "down")
    model = PartiallyLinearFunctionalClassifier(1, groups="site", time="day")
    model.fit(frame[:90], labels[:90])
    display = plotting.ForecastDisplay.from_estimator(model, frame[90:], labels[90:])
    assert [ax.get_title() for ax in display.axes_] == ["$b_$", "a"]
    mean, observed = display.axes_[1].lines
    assert_allclose(mean.get_xdata(), range(45, 50))
    assert_allclose(mean.get_ydata(), model.forecast(frame[90:])["mean"][::2])
    assert_allclose(observed.get_ydata(), labels[90::2] == "up")


def test_varying_coefficients():
    data = make_varying_coefficient(600, random_state=0)
    frame = data.frame.iloc[:, :6].set_axis(
        ["$u_$", "$a_$", "b", "c", "d", "e"], axis=1
    )
    model = VaryingCoefficientRegression().fit(frame, data.target)
    display = plotting.VaryingCoefficientDisplay.from_estimator(model)
    assert {"$u_$", "$a_$: varying", "c: constant", "intercept"} <= texts(display)
    assert len(display.axes_) == 5
    grid, drawn = display.ax_.lines[-1].get_data()
    assert_allclose(drawn, model.intercept_function_(grid).ravel(), atol=1e-9)
    for ax, name in zip(display.axes_[1:], ["$a_$", "b"], strict=False):
        grid, drawn = ax.lines[-1].get_data()
        assert_allclose(drawn, model.coef_at(grid)[name], atol=1e-9)
    named = plotting.VaryingCoefficientDisplay.from_estimator(model, names=["e"])
    assert "e: zero" in texts(named)
    assert len(plotting.CoefficientDisplay.from_estimator(model).table) == 3


@pytest.mark.parametrize("time", ["auto", None])
def test_a_classifier_is_reported_as_one(time):
    data = simulate(300, coef=[1, 0])
    chance = np.where(np.abs(data.covariates[:, 0]) > 1, 0.5, 0.03)
    labels = np.where(np.random.default_rng(0).random(300) < chance, "died", "alive")
    model = PartiallyLinearFunctionalClassifier(2, time=time).fit(data.frame, labels)
    assert "log odds of 'died'" in model.summary().facts["Method"]
    diagnosis = model.diagnose()
    assert diagnosis.tests.loc["breusch_pagan", "p_value"] < 0.025
    assert "variance is not constant" not in " ".join(diagnosis.advice)
    display = plotting.ResidualDisplay.from_diagnosis(diagnosis)
    assert "Q-Q" not in texts(display)
    assert all(ax.has_data() for ax in display.axes_)


def test_numbered_periods_label_the_time_axis():
    data = simulate(60)
    frame = data.frame.assign(year=np.arange(1950, 2010))
    model = Model(2, time="year", trend=True).fit(frame[:56], data.target[:56])
    trend = plotting.FunctionalCoefficientDisplay.from_estimator(model, name="trend")
    assert_allclose(trend.ax_.lines[-1].get_xdata()[[0, -1]], [1950, 2005])
    forecast = plotting.ForecastDisplay.from_estimator(model, frame[56:])
    assert {"year", "2006", "2007"} <= texts(forecast)
    assert not np.any(forecast.ax_.get_xticks() % 1)


@pytest.mark.parametrize(
    ("rule", "name"), [("auto", "kept, and shrunk"), ("bic", "chosen")]
)
def test_the_component_path_says_what_was_done(rule, name):
    display = plotting.ComponentPathDisplay.from_estimator(fit(simulate(60), rule))
    assert f"{name}: {display.chosen}" in texts(display)


@pytest.mark.parametrize("groups", ["site", ["site"], ("site", "land")])
@pytest.mark.parametrize("in_grid", [True, False])
def test_forecasts_get_a_panel_for_each_site_within_any_axes(groups, in_grid):
    data = simulate(90)
    frame = data.frame.assign(site=list("abc") * 30, t=np.arange(90) // 3)
    frame = frame.assign(land="x") if "land" in groups else frame
    model = Model(2, time="t", groups=groups).fit(frame[:75], data.target[:75])
    figure = plt.figure()
    ax = figure.add_subplot() if in_grid else figure.add_axes((0.5, 0.1, 0.4, 0.8))
    panels = plotting.ForecastDisplay.from_estimator(model, frame[75:], ax=ax).axes_
    assert [panel.get_title()[0] for panel in panels] == list("abc")
    assert_allclose(
        panels[1].lines[0].get_ydata(), model.forecast(frame[75:])["mean"][1::3]
    )
    assert_allclose(panels[1].get_position().intervalx, ax.get_position().intervalx)


def test_residuals_of_rows_in_no_order_keep_their_places_and_labels():
    data = simulate(60)
    frame = data.frame.set_axis([f"sample {i}" for i in range(60)])
    model = Model(2, time=None).fit(frame, data.target)
    ax = plotting.ResidualDisplay.from_estimator(model).ax_
    assert_allclose(ax.lines[-1].get_data(), [range(60), model.residuals_])
    assert ax.xaxis.get_major_formatter()(40, 0) == "sample 40"
