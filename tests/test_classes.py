import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight
from statsmodels.discrete.conditional_models import ConditionalLogit

from skfda_plm import PartiallyLinearFunctionalClassifier as Classifier
from skfda_plm.plotting import CoefficientDisplay, FunctionalCoefficientDisplay
from tests.helpers import Model, dense_design, simulate, values

DATA = simulate(1300, coef=[0.5, -0.3])
# Ordered classes, of which no straight boundary parts the middle ones from the rest.
TRUTH = softmax(np.outer(DATA.target - DATA.errors, [-3, -1, 1, 3]) - [1, 0, 0, 1], 1)
CODES = (np.random.default_rng(0).random((1300, 1)) > TRUTH.cumsum(axis=1)).sum(axis=1)
LABELS = np.array(["a", "b", "<c>", "d"])[CODES]
FRAME, Y = DATA.frame[:300], LABELS[:300]


@pytest.fixture(scope="module")
def model():
    return Classifier(time=None).fit(FRAME, Y)


def test_probabilities_beat_those_of_one_against_the_rest(model):
    chances = model.predict_proba(DATA.frame[300:])
    apart = [one.predict_proba(DATA.frame[300:])[:, 1] for one in model.estimators_]
    own, naive = (
        log_loss(LABELS[300:], each) - log_loss(CODES[300:], TRUTH[300:])
        for each in (chances, np.transpose(apart / np.sum(apart, axis=0)))
    )
    assert own < 0.6 * naive
    assert_allclose(np.log(chances), model.predict_log_proba(DATA.frame[300:]))
    predicted = model.predict(DATA.frame[300:])
    assert_array_equal(predicted, model.classes_[chances.argmax(axis=1)])
    assert model.score(DATA.frame[300:], LABELS[300:]) == np.mean(
        predicted == LABELS[300:]
    )


def test_each_class_is_the_fit_against_the_rest(model):
    inference, alone = model.inference(), Classifier(time=None).fit(FRAME, Y == "d")
    assert_allclose(inference.table.loc["d"], alone.inference().table, rtol=1e-6)
    assert_allclose(model.coef_[3], alone.coef_, rtol=1e-6)
    assert_allclose(
        values(model.functional_coef_)[3], values(inference["d"].band().estimate)[0]
    )
    least = min(each.curve_test().p_value for each in inference.values())
    assert inference.curve_test().p_value == 4 * least < 1e-4
    assert model.estimators_[3].diagnose().advice


def test_the_summary_has_every_class_and_one_test(model):
    summary = pickle.loads(pickle.dumps(model)).summary()
    assert summary.tables[2]["p_value"].item() == summary.inference.curve_test().p_value
    assert "4 classes" in str(summary)
    assert "&lt;c&gt;" in summary._repr_html_()


@pytest.mark.parametrize("method", ["diagnose", "forecast"])
def test_what_is_for_one_class_says_so(method):
    model = Classifier(2).fit(FRAME, Y)
    with pytest.raises(ValueError, match="estimators_"):
        model.diagnose() if method == "diagnose" else model.forecast(DATA.frame[300:])


@pytest.mark.parametrize("display", [CoefficientDisplay, FunctionalCoefficientDisplay])
def test_displays_take_one_class(model, display):
    with pytest.raises(ValueError, match="estimators_"):
        display.from_estimator(model)
    plt.close(display.from_estimator(model.estimators_[0]).figure_)


def test_held_out_log_odds_are_nearly_those_of_refits():
    model = Classifier(2).fit(FRAME[:80], Y[:80] == "a")
    columns, y = dense_design(model, DATA)[:80], 1 * (Y[:80] == "a")
    exact = [
        sm.Logit(np.delete(y, i), np.delete(columns, i, 0)).fit(disp=False).params @ row
        for i, row in enumerate(columns)
    ]
    fit = model._fit
    assert np.std(fit.held_out_predictor() - exact) < 0.3 * np.std(
        fit.predictor - exact
    )


@pytest.mark.parametrize("class_weight", ["balanced", {True: 3}])
def test_class_weights_are_scikit_learns(class_weight):
    model = Classifier(2, class_weight=class_weight).fit(FRAME, Y == "a")
    columns, y = dense_design(model, DATA)[:300], Y == "a"
    weights = compute_sample_weight(class_weight, y)
    theirs = sm.GLM(1 * y, columns, sm.families.Binomial(), var_weights=weights).fit()
    assert_allclose(model.coef_, theirs.params[1:3], rtol=1e-5)


@pytest.mark.parametrize("groups", [None, "set"])
@pytest.mark.parametrize("size", [2, 4])
def test_matched_sets_are_refused_with_a_remedy_that_is_exact(size, groups):
    sets = np.arange(300) // size
    is_case = (
        pd.Series(DATA.target[:300] + 3 * DATA.errors[:300]).groupby(sets).rank()
        == size
    )
    frame = FRAME.assign(
        level=pd.Categorical(sets), **({"set": sets} if groups else {})
    )
    arguments = {"time": None, "groups": groups}
    with pytest.raises(ValueError, match=r"'level' has.*poisson"):
        Classifier(2, **arguments).fit(frame, is_case)
    model = Model(2, family="poisson", **arguments).fit(frame, 1 * is_case)
    columns = dense_design(model, DATA)[:300, 1:]
    theirs = ConditionalLogit(is_case * 1, columns, groups=sets).fit(
        method="newton", disp=False
    )
    table = model.inference().table.iloc[1:3]
    assert_allclose(table["coef"], theirs.params[:2], atol=1e-5)
    assert_allclose(table["std_err"], theirs.bse[:2], rtol=0.3)


def test_intervals_reach_the_size_of_log_odds_that_nearly_separate():
    predictor = 80 * (DATA.target - DATA.errors)[:300]
    y = np.random.default_rng(0).logistic(size=300) < predictor
    table = Classifier().fit(FRAME, y).inference().table.iloc[1:]
    truth, half = 80 * DATA.coef, 2.5 * table["std_err"]
    assert (np.abs(table["coef"] - truth) > half).any()
    assert ((table["lower"] < truth) & (truth < table["upper"])).all()
    assert (table["lower"] * table["upper"] > 0).all()
