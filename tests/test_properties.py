import pickle
import traceback

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from skfda import FDataGrid
from sklearn.utils.estimator_checks import parametrize_with_checks

from skfda_plm import AlignedFPCA, make_frame
from tests.helpers import ArraysAsCurves, Model, dated, fit, simulate, values

SETTINGS = st.fixed_dictionaries(
    {
        "n_components": st.sampled_from(["auto", "cv", 2, 0.9]),
        "penalty": st.sampled_from([None, "scad"]),
        "alpha": st.sampled_from(["bic", "cv"]),
        "error_order": st.sampled_from([None, "auto", (1, 1)]),
        "cv": st.just(3),
    }
)
UNITS = st.sampled_from([1e-9, -1.0, 1e9])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    SETTINGS,
    st.integers(0, 99),
    UNITS,
    UNITS,
    UNITS,
    st.permutations(range(4)),
    st.booleans(),
)
def test_units_offsets_order_and_signs_do_not_matter(
    parameters, seed, y_unit, z_unit, x_unit, order, flip
):
    data = simulate(80, seed, coef=[1, 2, 0.3, 0], ar=0.6, persistence=0.4)
    data.frame = dated(data.frame)
    expected = fit(data, **parameters)
    units = np.array([z_unit, 1, 1, 1 / z_unit])
    curves = FDataGrid(x_unit * (values(data.curves) + 100), np.linspace(5, 29, 31))
    frame = dated(make_frame(curves, (data.covariates[:, order] + 1000) * units))
    template = AlignedFPCA(reference=-curves[:3]) if flip else None
    model = Model(fpca=template, **parameters).fit(frame, y_unit * (data.target - 1e4))

    assert_allclose(
        model.predict(frame) / y_unit + 1e4, expected.predict(data.frame), atol=1e-4
    )
    assert_allclose(model.coef_ * units / y_unit, expected.coef_[order], atol=1e-4)
    ours, theirs = model.inference(), expected.inference()
    assert_allclose(
        ours.table["p_value"][1:], theirs.table["p_value"][1:].iloc[order], atol=1e-3
    )
    assert_allclose(
        ours.curve_test().statistic, theirs.curve_test().statistic, rtol=1e-2
    )


@st.composite
def small_problems(draw):
    n, p, d = draw(st.integers(1, 24)), draw(st.integers(2, 6)), draw(st.integers(0, 3))
    numbers = st.sampled_from([0.0, 1.0, -1.0, 0.1, 2.5, 1e3])
    table = draw(arrays(float, (n, p + d + 1), elements=numbers))
    rough = np.flatnonzero(draw(arrays(bool, p + d + 1, fill=st.nothing())))
    table[:, rough] += np.random.default_rng(n).standard_normal((n, len(rough)))
    table[:, :p][draw(arrays(bool, (n, p))) & draw(st.booleans())] = np.nan
    table.flags.writeable = False
    return FDataGrid(table[:, :p]), table[:, p:-1], table[:, -1]


def outcome(call):
    """Return the result, or None after a refusal that the package itself worded."""
    try:
        return call()
    except ValueError as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        if "skfda_plm" not in last.filename or not last.line.startswith("raise"):
            raise
        return None


@settings(max_examples=250, derandomize=True, deadline=None)
@given(small_problems(), SETTINGS, st.booleans())
def test_any_small_input_gives_a_finite_result_or_a_clear_error(
    problem, parameters, intercept
):
    curves, covariates, y = problem
    model = Model(fit_intercept=intercept, **parameters)
    unfitted = dict(vars(model))
    if outcome(lambda: model.fit(curves, y, covariates=covariates)) is None:
        assert vars(model) == unfitted
        return
    assert np.isfinite(model.predict(curves, covariates=covariates)).all()
    assert np.isfinite(
        model.forecast(curves, y, covariates=covariates).to_numpy()
    ).all()
    inference = model.inference()
    assert np.isfinite(inference.covariance.to_numpy()).all()
    assert np.isfinite(values(inference.band(simultaneous=True).upper)).all()
    assert "nan" not in f"{model.summary()}{outcome(model.diagnose)}"


def test_inputs_are_not_modified_and_a_failed_refit_keeps_the_model():
    data = simulate(ar=0.5)
    data.curves.data_matrix[::7, 5] = np.nan
    frame, noise = make_frame(data.curves, data.covariates), 0.1 * np.eye(2)
    inputs = (
        frame["curve"].array.data_matrix,
        frame[["x0", "x1"]].to_numpy(),
        data.target,
        noise,
    )
    before = pickle.dumps(inputs)
    model = Model(penalty="scad", measurement_error=noise).fit(frame, data.target)
    expected = model.forecast(frame, data.target)
    assert pickle.dumps(inputs) == before
    with pytest.raises(ValueError, match="identical"):
        model.fit(
            make_frame(FDataGrid(np.ones((120, 5))), data.covariates), data.target
        )
    assert model.forecast(frame, data.target).equals(expected)


class OnArrays(ArraysAsCurves, Model):
    def predict(self, X):
        self.n_components_  # noqa: B018  Raises unless fitted.
        return super().predict(self._curves(X, reset=False))

    def score(self, X, y):
        return super().score(self._curves(X, reset=False), y)


@parametrize_with_checks([OnArrays(), OnArrays(penalty="scad", error_order="auto")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
