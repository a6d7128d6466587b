"""Each test follows a piece of advice, and sees that it helps."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from skfda_plm import PartiallyLinearFunctionalClassifier
from tests.helpers import Model, dated, simulate


def advice_of(model):
    return " ".join(model.diagnose().advice)


@pytest.mark.parametrize("level", [0.5, 5])
def test_a_missing_intercept_is_named(level):
    data = simulate(200)
    frame = data.frame[[data.frame.columns[0]]].assign(x=data.covariates[:, 0])
    y = frame["x"] + level + data.errors
    (advice,) = Model(fit_intercept=False).fit(frame, y).diagnose().advice
    assert "set fit_intercept=True" in advice
    for model, target in (Model(), y), (Model(fit_intercept=False), y - level):
        assert not re.search(
            "intercept|stationary", advice_of(model.fit(frame, target))
        )


@pytest.mark.parametrize("family", ["poisson", "gamma", "class"])
def test_responses_that_drift_get_advice_for_their_family(family):
    data, rng = simulate(400), np.random.default_rng(0)
    frame = dated(data.frame)
    drift = np.tanh(np.linspace(-3, 3, 400)) + 0.03 * rng.normal(size=400).cumsum()
    model, y = {
        "poisson": (Model(family="poisson"), rng.poisson(np.exp(4 + drift))),
        "gamma": (Model(family="gamma"), rng.gamma(30, np.exp(drift))),
        "class": (
            PartiallyLinearFunctionalClassifier(),
            rng.random(400) < expit(5 * drift),
        ),
    }[family]
    y = frame.assign(y=1.0 * y)["y"]
    advice = advice_of(model.fit(frame, y))
    assert "not stationary" in advice
    assert "differences" not in advice
    assert "trend=True" in advice
    code = re.search(r"time, with (.+) as a covariate", advice)[1]
    stretches = frame.assign(stretch=eval(code, {"np": np, "pd": pd, "y": y}))
    assert "stationary" not in advice_of(model.fit(stretches, y))
    assert "stationary" not in advice_of(model.set_params(trend=True).fit(frame, y))


def test_an_unpenalised_covariate_can_be_made_smooth():
    data = simulate(200)
    x = np.random.default_rng(1).uniform(-2, 2, 200)
    frame, y = data.frame.assign(x=x), data.target + x**2
    model = Model(penalty="scad", unpenalized=["x"])
    assert 'smooth=["x"]' in advice_of(model.fit(frame, y))
    assert "smooth=" not in advice_of(model.set_params(smooth=["x"]).fit(frame, y))
    assert_allclose(np.diff(model.smooth_terms_["x"]([0, 1.5]).ravel()), 2.25, atol=0.5)


def test_a_cycle_is_found_in_undated_rows_of_which_some_were_dropped():
    data = simulate(300)
    y = data.frame.assign(y=data.target + np.sin(np.arange(300) * np.pi / 6))["y"]
    frame = data.frame.sample(frac=0.9, random_state=0).sort_index()
    assert "seasonal=12." in advice_of(Model().fit(frame, y[frame.index]))
    assert "seasonal=" not in advice_of(Model(seasonal=12).fit(frame, y[frame.index]))
