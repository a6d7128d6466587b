import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

from skfda_plm import make_frame
from tests.helpers import Model, dense_design, fit, simulate


def test_the_path_is_that_of_separate_regressions():
    data = simulate(100)
    design = dense_design(fit(data, 12), data)
    bic, cv = (
        fit(data, rule, cv=KFold(10)).functional_terms_["curve"].path
        for rule in ("bic", "cv")
    )
    expected = []
    for m in range(1, 13):
        columns = design[:, : 3 + m]
        result = sm.OLS(data.target, columns).fit()
        expected.append(100 * np.log(result.ssr) + m * np.log(100) * 100 / (96 - m))
        assert_allclose(bic.coef[:, m - 1], result.params[1:3])
        held_out = cross_val_predict(LinearRegression(), columns, data.target, cv=10)
        assert_allclose(cv.criterion[m - 1], np.mean((held_out - data.target) ** 2))
    assert_allclose(np.diff(bic.criterion[:12]), np.diff(expected), atol=1e-6)
    assert fit(data, "bic").n_components_ == np.argmin(expected) + 1
    assert fit(data, "cv", cv=KFold(10)).n_components_ == np.argmin(cv.criterion) + 1


@pytest.mark.parametrize("last", [3, 25])
def test_with_many_rows_the_search_goes_as_deep_as_needed(last):
    data = simulate(21_000, n_points=60)
    weak = data.scores[:, :last] / data.scores[:, :last].std(axis=0)
    model = Model("bic").fit(data.frame, data.target + weak.sum(axis=1))
    assert last <= model.n_components_ <= 3 * last
    assert np.std(model.residuals_) < 1.02


def test_with_many_rows_a_late_component_that_confounds_is_found():
    data = simulate(21_000, n_points=120)
    late = data.scores[:, 29] / data.scores[:, 29].std()
    frame = data.frame.assign(x0=data.frame["x0"] + late)
    model = Model().fit(frame, data.target + 2 * late)
    assert_allclose(model.coef_, data.coef, atol=0.03)


def test_each_curve_gets_its_own_number():
    first, second = simulate(300, noise=0.3), simulate(300, 1, n_points=93)
    frame = make_frame({"a": first.curves, "b": second.curves}, first.covariates)
    y = first.target + 20 * second.scores[:, 6]

    def counts(n_components):
        terms = Model(n_components).fit(frame, y).functional_terms_
        return [term.n_components for term in terms.values()]

    a, b = counts("bic")
    assert a < 5 < 7 <= b
    assert counts({"a": 0.85, "b": 4}) == [2, 4]
    assert counts({"a": 3})[1] >= 7
