"""Without dates, the rows' order matters to the inference and to nothing before it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import Model, dated, simulate


def roughly_sorted():
    data = simulate(150, coef=[1, 0.3, 0])
    order = np.argsort(data.target + np.random.default_rng(0).normal(0, 0.5, 150))
    return data.frame.iloc[order].reset_index(drop=True), data.target[order]


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"penalty": "scad"},
        {"n_components": "cv"},
        {"family": "poisson"},
        {"groups": "site", "n_components": "cv"},
    ],
)
def test_fit_and_prediction_intervals_ignore_the_order(parameters):
    frame, y = roughly_sorted()
    y = np.floor(np.exp(y / 3)) if "family" in parameters else y
    frame = frame.assign(site=np.arange(150) % 3) if "groups" in parameters else frame
    expected = Model(time=None, **parameters).fit(frame, y).predict_interval(frame)
    for rows in (np.arange(150), np.random.default_rng(1).permutation(150)):
        model = Model(**parameters).fit(frame.iloc[rows], y[rows])
        assert_allclose(model.predict_interval(frame), expected, rtol=1e-4, atol=1e-4)


def test_the_summary_and_the_advice_name_the_remedy_where_the_order_matters():
    frame, y = roughly_sorted()
    shuffled = np.random.default_rng(1).permutation(150)
    for X, target, is_named in (
        (frame, y, True),
        (dated(frame), y, False),
        (frame.iloc[shuffled], y[shuffled], False),
    ):
        model = Model().fit(X, target)
        assert ("time=None" in str(model.summary())) == is_named
        assert ("time=None" in " ".join(model.diagnose().advice)) == is_named
