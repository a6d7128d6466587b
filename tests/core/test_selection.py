"""Categories as a whole, intervals after SCAD, and SCAD beyond one Gaussian series."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from skfda_plm import PartiallyLinearFunctionalClassifier as Classifier
from skfda_plm import make_frame
from tests.helpers import Model, dense_design, fit, r_data, r_values, simulate


def with_categories(n=120, d=3, shared=False):
    """Return a frame whose category "late" has a level in each stretch of the rows."""
    data, rng = simulate(n, coef=[1] + [0] * (d - 1)), np.random.default_rng(1)
    a, b = rng.integers(0, [4, 3], (n, 2)).T
    b = np.where(a == 0, 3, b) if shared else b
    codes = {"a": a, "b": b, "late": np.arange(n) * 4 // n, "two": np.arange(n) % 2}
    frame = data.frame.assign(**{k: pd.Categorical(v) for k, v in codes.items()})
    return frame, data.target + np.array([0, 1.5, -1.5, 1])[a] + b


def relevelled(frame):
    columns = frame.select_dtypes("category").items()
    return frame.assign(
        **{
            k: v.cat.reorder_categories(np.roll(v.cat.categories, 1))
            for k, v in columns
        }
    )


def with_control(n, d, effect=0.25):
    """Return data in which x1, correlated with x0, has a modest effect."""
    data = simulate(n, 3, coef=[0] * d)
    z = data.covariates
    z[:, 1] = 0.8 * z[:, 0] + 0.6 * z[:, 1]
    data.target = data.target + z[:, 0] + effect * z[:, 1]
    data.frame = make_frame(data.curves, z)
    return data


@pytest.mark.parametrize("alpha", [0.5, 0.3, 0.15, 0.05, 0.02])
def test_categories_agree_with_grpreg(alpha):
    table, curves = r_data()
    covariates = table[["z3", "z4"]].assign(
        a=pd.Categorical(np.digitize(table["z1"], [-1, 0, 1])),
        b=pd.Categorical(np.digitize(table["z2"], [-0.5, 0.5])),
        c=pd.Categorical(table["day"] % 5),
    )
    model = Model(3, penalty="scad", alpha=alpha).fit(curves, table["y"], covariates)
    assert_allclose(model.coef_, r_values(f"grouped {alpha}", "coef"), atol=1e-7)


def test_optimality_holds_for_many_categories():
    data, rng = simulate(60), np.random.default_rng(0)
    codes = (
        pd.DataFrame(rng.integers(0, 4, (60, 70))).add_prefix("c").astype("category")
    )
    y = data.errors + 3 * (codes["c0"] == 1).to_numpy()
    model = Model(2, penalty="scad").fit(data.curves, y, codes)
    given = np.column_stack([np.ones(60), model.fpca_.transform(data.curves)])
    dummies = pd.get_dummies(codes, drop_first=True).to_numpy(float)
    left = dummies - given @ np.linalg.lstsq(given, dummies)[0]
    residuals, alphas = y[:, None] - left @ model.coef_path_, model.alphas_ * 3**0.5
    for block in np.split(np.arange(210), 70):
        basis = np.linalg.qr(left[:, block]).Q / 60**0.5
        coef = basis.T @ left[:, block] @ model.coef_path_[block]
        size = np.linalg.norm(coef, axis=0)
        slope = np.minimum(alphas, np.maximum(3.7 * alphas - size, 0) / 2.7)
        gap = basis.T @ residuals - slope * coef / np.where(size > 0, size, 1)
        assert (np.linalg.norm(gap, axis=0) < alphas * (size == 0) + 1e-6).all()
    assert model.support_[:3].all()


@pytest.mark.parametrize(
    ("shape", "parameters"),
    [
        ({}, {"n_components": "auto"}),
        ({}, {"fit_intercept": False}),
        ({}, {"alpha": "cv", "cv": 4}),
        ({}, {"alpha": "cv", "cv": 4, "unpenalized": "late", "n_components": "cv"}),
        ({}, {"measurement_error": {"x0": 0.1}}),
        ({"shared": True}, {}),
        ({"d": 160}, {"fit_intercept": False}),
        ({"d": 160}, {"alpha": "cv", "cv": 4, "unpenalized": "late"}),
        ({}, {"separated": True}),
        ({}, {"separated": True, "penalty": None, "fit_intercept": False}),
    ],
)
def test_nothing_depends_on_the_reference_level(shape, parameters):
    frame, y = with_categories(**shape)
    parameters, kind = {"n_components": 2, "penalty": "scad"} | parameters, Model
    if parameters.pop("separated", False):
        y, kind = (y > 0.5) & (frame["a"] != 2).to_numpy(), Classifier
    results = []
    for coded in (frame, relevelled(frame)):
        model = kind(**parameters).fit(coded, y)
        summary = model.summary()
        assert ("predicted perfectly" in str(summary)) == (kind is Classifier)
        results.append(
            np.r_[
                getattr(model, "decision_function", model.predict)(coded),
                model.criterion_path_,
                summary.tables[1]["F"],
                summary.tables[2]["F"],
                np.log(summary.tables[2]["p_value"]),
                summary.inference.table.loc["x0", ["lower", "upper"]].astype(float),
            ]
        )
    assert_allclose(*results, rtol=1e-4, atol=1e-7)


def test_the_summary_tests_each_category_and_names_its_reference():
    frame, y = with_categories(shared=True)
    model = Model(2, penalty="scad").fit(frame, y)
    table = model.summary().tables[2]
    assert table["selected"].tolist() == [True, True, False, False]
    assert_allclose(
        table["p_value"], [model.inference().wald_test(c).p_value for c in table.index]
    )
    assert (table["reference"] == "0").all()
    assert "'x1', 'x2', 'late', 'two'" in str(model.summary())
    # "a" and "b" share a level, so each adds two columns to the other.
    kept = frame[["curve", "x0", "a", "b"]]
    inference = Model(2, penalty="scad", alpha=0).fit(kept, y).inference("classical")
    scores = model.fpca_.transform(frame["curve"].array)
    losses = []
    for names in (["x0", "a", "b"], ["x0", "b"]):
        columns = np.column_stack([pd.get_dummies(frame[names]).astype(float), scores])
        losses.append(np.sum((y - columns @ np.linalg.lstsq(columns, y)[0]) ** 2))
    test = inference.wald_test("a")
    assert_allclose([test.df_num, test.df_denom], [2, 111])
    assert_allclose(test.statistic, (losses[1] / losses[0] - 1) * 111 / 2, rtol=1e-5)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"measurement_error": {"x0": 0.05}},
        {"smooth": "x3"},
        # A shrunk fit without SCAD would keep the groups' variance of its pilot.
        {"groups": "site", "n_components": 3},
    ],
)
def test_intervals_are_those_of_the_full_model(parameters):
    data = with_control(150, 6)
    frame, weights = data.frame, 1 + np.arange(150) % 3
    if "groups" in parameters:
        frame = frame.assign(site=np.arange(150) // 5)
    model, full = (
        Model(penalty=penalty, **parameters).fit(frame, data.target, None, weights)
        for penalty in ("scad", None)
    )
    ours, theirs = model.inference(), full.inference()
    assert_array_equal(ours.table["selected"], np.r_[True, model.support_])
    assert not model.support_.all()
    assert_allclose(ours.table.drop(columns="selected"), theirs.table)
    assert_allclose(ours.covariance, theirs.covariance, atol=1e-12)
    assert_allclose(ours.df, theirs.df)
    assert_allclose(ours.effect(), theirs.effect())
    assert_allclose(ours.band().upper.data_matrix, theirs.band().upper.data_matrix)
    assert_allclose(ours.curve_test().p_value, theirs.curve_test().p_value)
    assert_allclose(*(i.wald_test(["x1", "x2"]).p_value for i in (ours, theirs)))
    assert "differ from coef_" in " ".join(str(model.summary()).split())


def test_double_selection_brings_a_dropped_control_back():
    data = with_control(200, 300)
    model = fit(data, 2, penalty="scad")
    table = model.inference().table
    assert table.dropna().index.tolist() == ["intercept", "x0", "x1"]
    assert table["selected"].sum() == 2
    oracle = Model(2).fit(data.frame.iloc[:, :3], data.target).inference().table
    assert_allclose(table.loc["x0", "coef"], oracle.loc["x0", "coef"], atol=0.04)
    assert_allclose(table.loc["x0", "std_err"], oracle.loc["x0", "std_err"], rtol=0.1)
    assert model.coef_[0] > oracle.loc["x0", "coef"] + 0.1


@pytest.mark.parametrize("family", ["poisson", "gamma", "binomial"])
@pytest.mark.parametrize("d", [6, 400])
def test_other_families_find_the_true_model(family, d):
    data, rng = simulate(300, coef=[1, -1] + [0] * (d - 2)), np.random.default_rng(0)
    signal = data.target - data.errors
    if family == "binomial":
        model, y = Classifier(2, penalty="scad"), signal > rng.logistic(size=300)
        reference = sm.families.Binomial()
    else:
        model, mean = Model(2, penalty="scad", family=family), np.exp(0.4 * signal)
        y = rng.poisson(mean) if family == "poisson" else rng.gamma(3, mean)
        reference = getattr(sm.families, family.title())(sm.families.links.Log())
    model.fit(data.frame, y)
    assert_array_equal(model.support_, data.coef != 0)
    if d < 100:
        full = sm.GLM(y, dense_design(model, data), reference).fit(tol=1e-12).params
        assert_allclose(model.inference().table["coef"][1:], full[1:-2], atol=1e-5)


def test_separated_classes_keep_the_covariates_that_separate():
    data = simulate(200, coef=[1, -1] + [0] * 28)
    model = Classifier(2, penalty="scad").fit(data.frame, data.target > data.errors)
    assert_array_equal(model.support_, data.coef != 0)
    assert np.isfinite(model.inference().table["std_err"]).all()


def test_traits_of_subjects_are_not_selected_by_chance():
    data, rng = simulate(400, coef=[0.5]), np.random.default_rng(0)
    traits = np.repeat(rng.standard_normal((40, 9)), 10, axis=0)
    frame = data.frame.join(pd.DataFrame(traits[:, 1:]).add_prefix("trait"))
    y, order = data.target + 1.5 * traits[:, 0], rng.permutation(400)
    plain = Model(2, penalty="scad", time=None).fit(frame, y)
    shuffled = Model(2, penalty="scad", time=None).fit(frame.iloc[order], y[order])
    assert_allclose(plain.criterion_path_, shuffled.criterion_path_)
    assert plain.support_[1:].any()
    frame = frame.assign(subject=np.arange(400) // 10).iloc[order]
    model = Model(2, penalty="scad", groups="subject").fit(frame, y[order])
    assert model.covariate_names_[model.support_].tolist() == ["x0"]


def test_the_groups_own_levels_stay_in():
    data, site = simulate(300, coef=[1, 0]), np.arange(300) % 20
    frame = data.frame.assign(
        id=site, site=pd.Categorical(site), other=pd.Categorical(site[::-1] % 3)
    )
    y = data.target + 0.5 * np.random.default_rng(0).normal(size=20)[site]
    model = Model(2, groups="id", penalty="scad").fit(frame, y)
    assert model.support_.tolist() == [True, False] + [True] * 19 + [False] * 2


def test_overdispersed_counts_do_not_let_noise_in():
    data, rng = simulate(300, coef=[1, -1] + [0] * 18), np.random.default_rng(0)
    mean = np.exp(3 + 0.4 * (data.target - data.errors))
    y = 10 * rng.poisson(mean / 10)  # Events come in tens.
    model = Model(2, penalty="scad", family="poisson").fit(data.frame, y)
    assert model.support_[:2].all()
    assert model.support_[2:].sum() <= 1


def test_double_selection_holds_a_control_that_is_no_rival():
    """At a correlation of 0.3, x1 gets no interval, yet dropping it would bias x0."""
    data = simulate(200, coef=[0] * 300)
    z, given = data.covariates, np.column_stack([np.ones(200), data.errors])
    z[:, :2] = np.linalg.qr(np.column_stack([given, z[:, :2]])).Q[:, 2:] * 200**0.5
    z[:, 1] = 0.3 * z[:, 0] + 0.91**0.5 * z[:, 1]
    frame, y = make_frame(data.curves, z), data.errors + z[:, :2] @ [1, 0.2]
    model = Model(1, penalty="scad").fit(frame, y)
    table = model.inference().table
    assert table.dropna().index.tolist() == ["intercept", "x0"]
    assert_allclose(model.coef_[0], 1.06, atol=0.015)
    assert_allclose(table.loc["x0", "coef"], 1, atol=0.025)


@pytest.mark.parametrize("persistence", [0, 0.8])
def test_offering_a_category_does_not_switch_the_criterion(persistence):
    data = simulate(200, coef=[2, 1, 0, 0], ar=persistence, persistence=persistence)
    frame = data.frame.assign(day=np.arange(200))
    extra = np.random.default_rng(0).integers(0, 3, 200)
    plain, other = (
        Model(2, penalty="scad", time="day").fit(frame.assign(idle=idle), data.target)
        for idle in (extra, pd.Categorical(extra))
    )
    assert_array_equal(plain.support_[:5], [True, True, False, False, False])
    assert_array_equal(other.support_[:5], plain.support_[:5])
    assert_allclose(other.criterion_path_.min(), plain.criterion_path_.min(), 1e-5)
