from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter
from skfda import FDataGrid
from skfda.misc.hat_matrix import NadarayaWatsonHatMatrix
from skfda.preprocessing.registration import LeastSquaresShiftRegistration
from skfda.preprocessing.smoothing import KernelSmoother
from skfda.preprocessing.smoothing.validation import SmoothingParameterSearch
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler, scale

from skfda_plm import AlignedFPCA, CurveTransformer, make_frame
from tests.helpers import Model, simulate, values

SMOOTHER = KernelSmoother(NadarayaWatsonHatMatrix(bandwidth=0.05))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # findiff, in derivative()
@pytest.mark.parametrize(
    "step",
    [
        SMOOTHER,
        LeastSquaresShiftRegistration(max_iter=2),
        FunctionTransformer(lambda curves: curves.derivative()),
    ],
)
def test_pipelines_equal_transforming_by_hand(step):
    data = simulate(40)
    changed = clone(step).fit_transform(data.curves)
    on_frame = make_pipeline(CurveTransformer(step), Model(3)).fit(
        data.frame, data.target
    )
    by_hand = Model(3).fit(changed, data.target, covariates=data.covariates)
    assert_allclose(on_frame[-1].coef_, by_hand.coef_)
    bare = make_pipeline(clone(step), Model(3)).fit(data.curves, data.target)
    assert_allclose(bare[-1].residuals_, Model(3).fit(changed, data.target).residuals_)
    assert (
        on_frame.predict(data.frame).shape == bare.predict(data.curves).shape == (40,)
    )


@pytest.mark.parametrize("step", [SMOOTHER, FunctionTransformer(lambda c: 2 * c)])
@pytest.mark.parametrize("form", ["frame", "curves"])
def test_pandas_output_changes_nothing(step, form):
    data = simulate(40)
    X, y = getattr(data, form), data.target
    pipeline = make_pipeline(CurveTransformer(step), Model(3))
    expected = clone(pipeline).fit(X, y).predict(X)
    with config_context(transform_output="pandas"):
        assert_allclose(clone(pipeline).fit(X, y).predict(X), expected)
    pipeline.set_output(transform="pandas")
    assert_allclose(clone(pipeline).fit(X, y).predict(X), expected)
    assert pipeline.fit(X, y)[:-1].get_feature_names_out()[0] == "curve"


def test_in_a_column_transformer():
    data = simulate(40)
    columns = make_column_transformer(
        (CurveTransformer(SMOOTHER), ["curve"]), (StandardScaler(), ["x0", "x1"])
    )
    pipeline = make_pipeline(columns, Model(3)).set_output(transform="pandas")
    plain = make_pipeline(CurveTransformer(SMOOTHER), Model(3))
    assert_allclose(
        pipeline.fit(data.frame, data.target).predict(data.frame),
        plain.fit(data.frame, data.target).predict(data.frame),
    )


def test_a_smoothers_parameters_are_searchable():
    data = simulate(60, noise=0.1)
    name = "curvetransformer__transformer__kernel_estimator__bandwidth"
    pipeline = make_pipeline(CurveTransformer(SMOOTHER), Model(2))
    search = GridSearchCV(pipeline, {name: [5.0, 0.02]}, cv=3).fit(
        data.frame, data.target
    )
    assert search.best_params_ == {name: 0.02}


def test_only_the_named_columns_change_and_the_input_stays():
    data = simulate(20)
    frame = make_frame({"a": data.curves, "b": data.curves}, data.covariates)
    result = CurveTransformer(SMOOTHER, "b").fit(frame).transform(frame)
    assert_allclose(
        values(result["b"].array), values(clone(SMOOTHER).fit_transform(data.curves))
    )
    for unchanged in (result["a"], frame["b"]):
        assert_allclose(values(unchanged.array), values(data.curves))
    assert_allclose(result[["x0", "x1"]], data.covariates)


def test_a_smoothing_search_does_not_see_the_response():
    data = simulate(31)
    search = SmoothingParameterSearch(
        SMOOTHER, [1.0, 0.03], param_name="kernel_estimator__bandwidth"
    )
    fitted = CurveTransformer(search).fit(data.curves, np.zeros(31))
    assert list(fitted.transformers_["curve"].best_params_.values()) == [0.03]


def test_refusals():
    frame = simulate(20).frame
    with pytest.raises(ValueError, match=r"\['x0'\]"):
        CurveTransformer(SMOOTHER, "x0").fit(frame)
    with pytest.raises(TypeError, match="must return curves"):
        CurveTransformer(AlignedFPCA()).fit_transform(frame)


@pytest.mark.parametrize(
    "transformer",
    [
        partial(savgol_filter, window_length=5, polyorder=2, deriv=1),
        FunctionTransformer(
            savgol_filter, kw_args={"window_length": 5, "polyorder": 2}
        ),
        lambda v: (v - v.mean(axis=1, keepdims=True)) / v.std(axis=1, keepdims=True),
        lambda v: np.gradient(v, axis=1),
        partial(scale, axis=1, copy=False),
        Normalizer(),
        make_pipeline(StandardScaler(), Normalizer()),
    ],
)
def test_a_transformer_for_arrays_keeps_the_grid(transformer):
    raw = np.random.default_rng(0).normal(size=(12, 9))
    curves = FDataGrid(raw.copy(), np.arange(9) ** 2, argument_names=["nm"])
    step = CurveTransformer(transformer).fit(make_frame(curves))
    if hasattr(transformer, "fit"):
        transformer = transformer.fit(raw).transform
    found = step.transform(make_frame(curves[:3]))["curve"].array
    assert_allclose(found.data_matrix[..., 0], transformer(raw[:3].copy()))
    assert_allclose(found.grid_points, curves.grid_points)
    assert found.argument_names == ("nm",)
    assert_allclose(curves.data_matrix[..., 0], raw)


def test_a_function_that_drops_points_is_refused():
    with pytest.raises(TypeError, match="a value for each point of the grid"):
        CurveTransformer(np.diff).fit(FDataGrid(np.eye(4)))
