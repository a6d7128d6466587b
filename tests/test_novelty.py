"""Unfamiliar curves, and the display of predictions."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skfda import FDataGrid
from skfda.representation.basis import FourierBasis
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from skfda_plm import (
    CurveTransformer,
    PartiallyLinearFunctionalClassifier,
    PartiallyLinearFunctionalRegression,
    make_frame,
)
from skfda_plm._core.novelty import Subspace, p_values
from skfda_plm.plotting import PredictionDisplay


def spectra(rng, n, points=40, shift=0.0):
    grid = np.linspace(0, 1, points)
    peaks = np.exp(-(((grid - shift - np.array([[0.2], [0.5], [0.7]])) / 0.1) ** 2))
    values = rng.normal(3, 1, (n, 3)) @ peaks + rng.normal(0, 0.005, (n, points))
    return FDataGrid(values, grid)


def fit(X, **options):
    y = np.sin(np.arange(len(X)))
    return PartiallyLinearFunctionalRegression(2, **options).fit(X, y)


@pytest.mark.parametrize("points", [8, 50])
def test_distances_are_hotellings_and_the_residual(points):
    values, new = np.random.default_rng(0).standard_normal((2, 20, points))
    pca = PCA(3).fit(values)
    scores = pca.transform(new)
    within = np.sum(scores**2 / pca.transform(values).var(axis=0), axis=1)
    outside = np.sum((new - pca.inverse_transform(scores)) ** 2, axis=1)
    assert_allclose(Subspace.of(values, 3).distances(new).T, [within, outside])


def test_p_values_are_exact_for_an_exponential_tail_beyond_the_rows():
    draws = np.random.default_rng(0).exponential(size=(1500, 80, 1))
    found = np.array([p_values(each[:30], each[30:]) for each in draws])
    for level in 0.005, 0.02, 0.2:
        assert np.mean(found <= level) == pytest.approx(level, rel=0.15)


@pytest.mark.parametrize(("n", "points"), [(60, 40), (600, 600)])
def test_shifted_and_extreme_curves_are_flagged_and_others_not(n, points):
    rng = np.random.default_rng(0)
    model, new = fit(spectra(rng, n, points)), spectra(rng, 300, points)
    ordinary = model.novelty(new)
    assert (ordinary["p_value"] < 0.01).mean() < 0.04
    assert 0.35 < ordinary["p_value"].median() < 0.65
    assert_allclose(ordinary[["within", "outside"]].median(), 1, atol=0.2)
    shifted = model.novelty(spectra(rng, 20, points, shift=0.01))
    assert (shifted["p_value"] < 0.01).all()
    assert shifted["outside"].median() > 5 > 2 > shifted["within"].median()
    assert model.novelty(new * 4)["within"].median() > 5


def test_replicates_do_not_make_new_samples_look_strange():
    rng, sample = np.random.default_rng(0), np.arange(60) // 3
    values = rng.standard_normal((220, 30))
    noisy = values[sample] + rng.normal(0, 0.01, (60, 30))
    model = fit(make_frame(FDataGrid(noisy), {"id": sample}), groups="id")
    new = make_frame(FDataGrid(values[20:]))
    assert (model.novelty(new)["p_value"] < 0.01).mean() < 0.1


def test_the_unusual_curve_is_named_whatever_the_order_and_classes():
    rng = np.random.default_rng(0)
    smooth = spectra(rng, 65).to_basis(FourierBasis((0, 1), 9))
    X, y = make_frame({"a": spectra(rng, 65), "b": smooth}), np.arange(60) % 3
    new = make_frame({"a": X["a"].array[60:], "b": smooth[60:] * 9}).set_axis(
        [*"vwxyz"]
    )
    found = PartiallyLinearFunctionalClassifier(2).fit(X[:60], y).novelty(new)
    assert found["curve"].to_dict() == dict.fromkeys("vwxyz", "b")
    pd.testing.assert_frame_equal(found, fit(X[59::-1]).novelty(new), rtol=1e-6)


def test_too_few_rows_are_refused():
    curves = spectra(np.random.default_rng(0), 4)
    with pytest.raises(ValueError, match="at least 5 rows"):
        fit(curves).novelty(curves)


def test_the_display_shows_a_pipelines_intervals():
    X = make_frame(spectra(np.random.default_rng(0), 40))
    y = pd.Series(np.sin(np.arange(40)), name="$ a_")
    model = PartiallyLinearFunctionalRegression(2)
    pipeline = make_pipeline(CurveTransformer(lambda x: x * 2), model).fit(X, y)
    display = PredictionDisplay.from_estimator(pipeline, X, y, confidence_level=0.5)
    display.figure_.canvas.draw()
    expected = model.predict_interval(pipeline[0].transform(X), confidence_level=0.5)
    bars, dots = display.ax_.collections
    assert_allclose(np.array(bars.get_segments())[..., 1], expected[["lower", "upper"]])
    assert_allclose(dots.get_offsets(), np.column_stack([pipeline.predict(X), y]))
    inside = y.between(expected["lower"], expected["upper"]).sum()
    assert display.axes_[1].get_title().startswith(f"{inside} of 40")
    plt.close(display.figure_)
