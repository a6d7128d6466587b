"""A frame with curves does what other frames do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid, FDataIrregular
from skfda.representation.basis import FourierBasis
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingRegressor, StackingRegressor
from sklearn.model_selection import permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfda_plm import PartiallyLinearFunctionalClassifier, make_frame
from tests.helpers import Model, simulate, values

LEVELS = np.array([1.0, 2, 2, 3, 1])
FLAT = FDataGrid(np.outer(LEVELS, np.ones(6)))


def levels(column):
    """Return the height of each flat curve."""
    curves = column.array
    return [
        np.nan if missing else float(curves[i].to_grid().data_matrix.mean())
        for i, missing in enumerate(column.isna())
    ]


@pytest.mark.parametrize(
    "curves",
    [FLAT, FLAT.to_basis(FourierBasis(n_basis=1)), FDataIrregular.from_fdatagrid(FLAT)],
    ids=type,
)
@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.shift(1),
        lambda f: f.shift(-2),
        lambda f: f.groupby([0, 1, 0, 1, 0]).shift(1),
        lambda f: f.reindex([4, 9, 0, 1, 2, 3, 7]),
        lambda f: f.shift(1).dropna(),
        lambda f: f.reindex([0, 9, 1]).ffill(),
        lambda f: f.replace(-999, np.nan),
        lambda f: f.replace({-999: 0, "n/a": 0}),
        lambda f: f.replace("n/a", "", regex=True),
        lambda f: f.assign(z=f["z"].mask(f["z"] < 0)).interpolate(),
        lambda f: f.drop_duplicates(),
        lambda f: f[["curve"]].drop_duplicates(keep="last"),
        lambda f: f.where(f["z"] > 0),
        lambda f: f.mask(f["z"] < 0).combine_first(f),
        lambda f: pd.DataFrame(index=range(3, 8)).join(f),
    ],
)
def test_a_curve_column_moves_as_a_column_of_numbers_does(curves, change):
    z = {"z": [1.0, -999, -999, 4, 5]}
    frame = make_frame(curves, z)
    found, expected = change(frame), change(pd.DataFrame({"curve": LEVELS} | z))
    assert_allclose(levels(found["curve"]), expected["curve"])
    assert found.drop(columns="curve").equals(expected.drop(columns="curve"))
    assert_allclose(levels(frame["curve"]), LEVELS)


def test_diff_subtracts_the_curve_of_the_row_before():
    readings = np.random.default_rng(0).normal(size=(5, 6))
    found = make_frame(FDataGrid(readings)).diff(2).dropna()["curve"].array
    assert_allclose(values(found), readings[2:] - readings[:-2])


def test_replace_says_that_it_leaves_the_readings():
    with pytest.warns(UserWarning, match="readings of 3.*before the curves are built"):
        make_frame(FLAT).replace(3, np.nan)


def test_a_columns_curves_still_shift_along_their_axis():
    line = FDataGrid([np.linspace(0, 1, 6)])
    found = make_frame(line)["curve"].array.shift(0.2)
    assert_array_equal(values(found), values(line.shift(0.2)))


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        ("category", bool),
        ("category", "boolean"),
        ("category", object),
        (bool, "category"),
    ],
)
def test_booleans_are_the_same_however_they_are_held(fitted, new):
    data = simulate(60)
    flag = data.frame["x0"] > 0
    frame = data.frame.assign(flag=flag.astype(fitted))
    model = Model(2).fit(frame, data.target)
    found = model.predict(frame.assign(flag=flag.astype(new)))
    assert_allclose(found, model.predict(frame))


def test_arrow_text_labels_levels_groups_and_classes():
    arrow = pd.ArrowDtype(pytest.importorskip("pyarrow").string())
    data = simulate(60)
    text = pd.DataFrame({"kind": ["a", "b", "c"] * 20, "id": list("pqrstuvwxy") * 6})
    text["y"] = np.where(data.target > 0, "yes", "no")
    found = []
    for labels in (text, text.astype(arrow)):
        new = data.frame.join(labels[["kind", "id"]])
        model = PartiallyLinearFunctionalClassifier(2, groups="id")
        model.fit(new.astype({"kind": "category"}), labels["y"])
        found.append(np.c_[model.predict_proba(new), model.forecast(new, labels["y"])])
    assert_allclose(*found)


def test_steps_that_turn_the_frame_into_an_array_work():
    data = simulate(60)
    frame = data.frame.assign(kind=pd.Categorical(["a", "b", "c"] * 20))
    y = data.target
    expected = Model(2).fit(frame, y).predict(frame)
    scaled = make_column_transformer(
        (StandardScaler(), ["x0"]), remainder="passthrough"
    )
    for whole in (
        make_pipeline(scaled, Model(2)),
        BaggingRegressor(Model(2), 2, bootstrap=False),
    ):
        assert_allclose(whole.fit(frame, y).predict(frame), expected)
    stack = StackingRegressor([("a", Model(1))], Model(2), cv=2, passthrough=True)
    assert stack.fit(frame, y).final_estimator_.n_components_ == 2
    assert_allclose(stack.predict(frame), expected, atol=0.5 * y.std())
    grouped = make_pipeline(scaled, Model(2, groups="kind"))
    with pytest.raises(ValueError, match=r"into an array.*set_output"):
        grouped.fit(frame, y)
    with pytest.raises(TypeError, match="a step before this one dropped the curves"):
        make_pipeline(clone(scaled).set_params(remainder="drop"), Model()).fit(frame, y)


def test_a_permuted_series_is_refused_with_the_remedy():
    data = simulate(60)
    y = pd.Series(data.target)
    with pytest.raises(ValueError, match=r"permutation_test_score, pass y.to_numpy"):
        permutation_test_score(Model(2), data.frame, y, n_permutations=4)
    found = permutation_test_score(Model(2), data.frame, y.to_numpy(), n_permutations=4)
    assert found[2] == 0.2
