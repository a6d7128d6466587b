import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from skfda import FDataGrid
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted
from statsmodels.miscmodels.tmodel import TLinearModel

from skfda_plm import PartiallyLinearFunctionalClassifier as Classifier
from skfda_plm import make_frame
from tests.helpers import ArraysAsCurves, Model, dense_design, simulate, values

DATA = simulate(300, coef=[0.5, -0.3])
PREDICTOR = (DATA.target - DATA.errors) * 0.7
RNG = np.random.default_rng(0)
RESPONSES = {
    "poisson": RNG.poisson(np.exp(PREDICTOR + 0.3 * DATA.errors)),
    "gamma": RNG.gamma(3, np.exp(PREDICTOR) / 3),
    "binomial": (RNG.random(300) < expit(PREDICTOR)).astype(int),
}
THEIRS = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "binomial": sm.families.Binomial(),
}


def model_of(family, *arguments, **parameters):
    if family == "binomial":
        return Classifier(*arguments, **parameters)
    return Model(*arguments, family=family, **parameters)


@pytest.mark.parametrize("family", RESPONSES)
def test_equals_statsmodels(family):
    y = RESPONSES[family]
    model = model_of(family, 3, time=None).fit(DATA.frame, y)
    glm = sm.GLM(y, dense_design(model, DATA), THEIRS[family])
    theirs = glm.fit(tol=1e-13, scale=None if family == "binomial" else "X2")
    table = model.inference("classical").table
    assert_allclose(table["coef"], theirs.params[:3], atol=1e-7)
    assert_allclose(table["std_err"], theirs.bse[:3], rtol=1e-6)
    assert_allclose(model.residuals_, theirs.resid_response, atol=1e-6)
    explained = 1 - theirs.deviance / theirs.null_deviance
    assert model.summary().facts["Deviance explained"] == f"{explained:.4f}"


def test_a_rate_with_its_exposure_is_an_offset():
    exposure = np.random.default_rng(1).uniform(1, 1000, 300)
    counts = np.random.default_rng(2).poisson(exposure * np.exp(PREDICTOR - 4))
    model = Model(3, family="poisson")
    model.fit(DATA.frame, counts / exposure, sample_weight=exposure)
    glm = sm.GLM(
        counts, dense_design(model, DATA), THEIRS["poisson"], exposure=exposure
    )
    theirs = glm.fit(tol=1e-13, scale="X2")
    assert_allclose(
        model.predict(DATA.frame) * exposure, theirs.fittedvalues, rtol=1e-6
    )
    assert_allclose(model.inference("classical").table["std_err"], theirs.bse[:3], 1e-6)


@pytest.mark.parametrize("family", RESPONSES)
def test_the_default_finds_the_function(family):
    inference = model_of(family).fit(DATA.frame, RESPONSES[family]).inference()
    band, gamma = inference.band(), 0.7 * values(DATA.functional_coef)
    assert np.mean((values(band.lower) < gamma) & (gamma < values(band.upper))) > 0.9
    assert np.mean((values(band.estimate) - gamma) ** 2) < 0.4 * np.mean(gamma**2)
    assert inference.curve_test().p_value < 0.01


@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_the_units_of_the_response_move_only_the_intercept(family, scale):
    y = RESPONSES[family]
    plain, scaled = (Model(family=family).fit(DATA.frame, s * y) for s in (1, scale))
    assert_allclose(scaled.predict(DATA.frame), scale * plain.predict(DATA.frame), 1e-5)


@pytest.mark.parametrize("n_components", ["auto", 2])
@pytest.mark.parametrize("by", ["covariate", "curve", "dummy"])
def test_separated_classes_give_finite_results(by, n_components):
    rare = np.arange(300) < 12
    y = {
        "covariate": DATA.covariates[:, 0] > 0,
        "curve": DATA.scores[:, 0] > 0,
        "dummy": (RESPONSES["binomial"] == 1) | rare,
    }[by]
    frame = DATA.frame.assign(rare=rare)
    model = Classifier(n_components).fit(frame, y)
    assert np.abs(model.coef_).max() < 30
    assert np.isfinite(model.inference().table.to_numpy()).all()
    assert model.score(frame, y) > (0.6 if by == "dummy" else 0.95)
    assert "nan" not in str(model.summary())


def test_a_level_with_no_counts_gives_finite_results():
    rare = np.arange(300) < 12
    model = Model(family="poisson")
    model.fit(DATA.frame.assign(rare=rare), RESPONSES["poisson"] * ~rare)
    assert -10 < model.coef_[-1] < -2
    assert "weak prior" in " ".join(str(model.summary()).split())


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"]),
        np.array([False, True]),
        np.array([-1.0, 1.0]),
        pd.Categorical(["no", "yes"], ["yes", "maybe", "no"]),
        pd.array([False, True], "boolean"),
    ],
)
def test_labels_of_any_kind(labels):
    codes = RESPONSES["binomial"]
    expected, y = Classifier(2).fit(DATA.frame, codes), pd.Series(labels[codes])
    model = Classifier(2).fit(DATA.frame, y)
    assert model.classes_.tolist() == list(labels)
    assert_allclose(model.predict_proba(DATA.frame), expected.predict_proba(DATA.frame))
    assert_array_equal(model.predict(DATA.frame), labels[expected.predict(DATA.frame)])
    assert model.score(DATA.frame, y) == expected.score(DATA.frame, codes)


def test_searches_scorers_and_calibration():
    y = np.array(["a", "b"])[RESPONSES["binomial"]]
    grid = {"n_components": [1, "auto"]}
    search = GridSearchCV(Classifier(), grid, scoring="roc_auc", cv=3).fit(
        DATA.frame, y
    )
    assert search.best_params_ == {"n_components": "auto"}
    calibrated = CalibratedClassifierCV(Classifier(), cv=3).fit(DATA.frame, y)
    assert (
        np.corrcoef(calibrated.predict_proba(DATA.frame)[:, 1], PREDICTOR)[0, 1] > 0.9
    )


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (Model(family="poisson"), np.r_[-1, [1] * 299], r"negative in 1 row \(0\)"),
        (Model(family="poisson"), np.zeros(300), "zero in every row"),
        (Model(family="gamma"), RESPONSES["poisson"], "above zero"),
        (Model(family="beta"), RESPONSES["binomial"], "family must"),
        (Model(family="binomial"), RESPONSES["poisson"], "successes / trials"),
        (Model(family="gamma", error_order="auto"), RESPONSES["gamma"], "error_order"),
        (Classifier(error_order=(1, 0)), RESPONSES["binomial"], "error_order cannot"),
        (
            Classifier(measurement_error={"x0": 0.1}),
            RESPONSES["binomial"],
            "measurement",
        ),
        (Model(), np.ones((300, 2)), "MultiOutputRegressor"),
        (Classifier(), ["a"] * 300, "only one class"),
        (Classifier(), ["a", "b", None] * 100, "missing"),
        (Classifier(), DATA.target, "continuous"),
    ],
)
def test_what_has_no_meaning_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(DATA.frame, y)


class OnArrays(ArraysAsCurves, Classifier):
    def decision_function(self, X, covariates=None):
        check_is_fitted(self)
        return super().decision_function(self._curves(X, reset=False))

    def score(self, X, y):
        return super().score(self._curves(X, reset=False), y)


@parametrize_with_checks([OnArrays()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_shares_of_trials_are_statsmodels_binomial_glm():
    rng = np.random.default_rng(3)
    trials = rng.integers(1, 40, 300)
    successes = rng.binomial(trials, expit(PREDICTOR + 0.5 * DATA.errors))
    model = Model(3, family="binomial", time=None)
    model.fit(DATA.frame, successes / trials, sample_weight=trials)
    counts = np.column_stack([successes, trials - successes])
    theirs = sm.GLM(counts, dense_design(model, DATA), THEIRS["binomial"]).fit(
        tol=1e-13
    )
    dispersion = theirs.pearson_chi2 / theirs.df_resid
    table = model.inference("classical").table
    assert dispersion > 1.5
    assert_allclose(table["coef"], theirs.params[:3], atol=1e-7)
    assert_allclose(table["std_err"], theirs.bse[:3] * dispersion**0.5, rtol=1e-6)
    limits = model.predict_interval(DATA.frame, sample_weight=trials)
    assert 0.92 < (successes / trials <= limits["upper"] + 1e-9).mean() < 0.995
    assert_allclose(limits["upper"] * trials, (limits["upper"] * trials).round())


def test_students_fit_maximises_the_t_likelihood():
    y = PREDICTOR + np.random.default_rng(4).standard_t(2, 300)
    model = Model(2, family="student", time=None).fit(DATA.frame, y)
    theirs = TLinearModel(y, dense_design(model, DATA)).fit(method="bfgs", disp=False)
    table = model.inference().table
    assert_allclose(table["coef"], theirs.params[:3], atol=0.1 * theirs.bse[1])
    assert_allclose(table["std_err"], theirs.bse[:3], rtol=0.25)
    assert_allclose(model._fit.family.df, theirs.params[-2], rtol=0.15)
    assert_allclose(model.residuals_, y - model.predict(DATA.frame), atol=1e-9)
    assert model.summary().facts["R²"] == f"{model.score(DATA.frame, y):.4f}"


def test_gross_errors_hardly_move_students_fit():
    typed = DATA.target.copy()
    typed[::35] *= 100
    clean = Model().fit(DATA.frame, DATA.target).predict(DATA.frame)
    moved = {
        family: np.std(
            Model(family=family).fit(DATA.frame, typed).predict(DATA.frame) - clean
        )
        for family in ("student", "gaussian")
    }
    assert 'family="student"' in " ".join(
        Model().fit(DATA.frame, typed).diagnose().advice
    )
    assert moved["student"] < 0.15 * DATA.errors.std() < moved["gaussian"] / 10


@pytest.mark.parametrize("n_events", [1, 2, 5])
def test_few_events_give_modest_predictions_and_no_false_findings(n_events):
    rng, rejected = np.random.default_rng(n_events), []
    for _ in range(6):
        y = rng.permutation(300) < n_events
        counts = Model(family="poisson").fit(DATA.frame, y * 1)
        assert counts.predict(simulate(300, 1, coef=[0.5, -0.3]).frame).max() < 2
        for model in counts, Classifier().fit(DATA.frame, y):
            inference = model.inference()
            rejected += [
                *inference.table["p_value"][1:],
                inference.curve_test().p_value,
            ]
    assert np.mean(np.array(rejected) < 0.05) < 0.12


def test_classes_that_a_weak_peak_separates_get_confident_probabilities():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 200)
    y = np.arange(260) % 2
    bands = rng.normal(size=(260, 4)) @ np.cos(np.outer(np.arange(4), 3 * t))
    peak = 0.05 * np.outer(y, np.exp(-(((t - 0.4) / 0.01) ** 2)))
    curves = FDataGrid(bands + peak + 0.003 * rng.normal(size=bands.shape), t)
    chances = Classifier().fit(curves[:40], y[:40]).predict_proba(curves[40:])
    assert chances[np.arange(220), y[40:]].mean() > 0.9


def test_curves_that_repeat_do_not_determine_their_subjects_covariate():
    rng, subject = np.random.default_rng(0), np.arange(100) // 5
    curves, age = FDataGrid(rng.normal(size=(20, 50))[subject]), rng.normal(size=20)
    frame = make_frame(curves).assign(age=age[subject], subject=subject)
    model = Model(groups="subject", time=None)
    model.fit(frame, 3 * age[subject] + rng.normal(size=100))
    assert_allclose(model.coef_, 3, atol=0.6)
