import dataclasses

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from skfda.representation.basis import BSplineBasis

from skfda_plm import make_frame
from tests.helpers import (
    Model,
    dated,
    dense_design,
    fit,
    r_data,
    r_values,
    simulate,
    values,
)


@pytest.mark.parametrize(
    ("cov_type", "options"),
    [
        ("classical", {}),
        ("hac", {"cov_type": "HAC", "cov_kwds": {"maxlags": 4}, "use_t": True}),
    ],
)
def test_table_and_tests_equal_statsmodels(cov_type, options):
    data = simulate(ar=0.5)
    model = fit(data, 3)
    theirs = sm.OLS(data.target, dense_design(model, data)).fit(**options)
    ours = model.inference(cov_type, confidence_level=0.9)
    expected = [
        theirs.params,
        theirs.bse,
        theirs.tvalues,
        theirs.pvalues,
        *theirs.conf_int(0.1).T,
    ]
    assert_allclose(ours.table, np.array(expected).T[:3], rtol=1e-8)
    assert ours.table.index.tolist() == ["intercept", "x0", "x1"]
    assert ours.table.columns.tolist() == [
        "coef",
        "std_err",
        "t",
        "p_value",
        "lower",
        "upper",
    ]
    for test, restrictions in (
        (
            ours.wald_test([{"x0": 2, "x1": -1}, "intercept"], [0.1, 0]),
            "2 * x1 - x2 = 0.1, const",
        ),
        (ours.curve_test(), np.eye(6)[3:]),
    ):
        expected = theirs.f_test(restrictions)
        assert_allclose(
            [test.statistic, test.p_value], [expected.fvalue, expected.pvalue], 1e-6
        )


def test_hac_agrees_with_sandwich():
    table, curves = r_data()
    model = Model(3).fit(curves, table["y"], covariates=table[["z1", "z2"]])
    covariance = model.inference("hac").covariance.to_numpy()
    assert_allclose(covariance.ravel(), r_values("sandwich", "covariance"), rtol=1e-8)


@pytest.mark.parametrize("error_order", [None, (1, 0)])
def test_default_intervals_cover_where_classical_ones_fail(error_order):
    covered = {"auto": [], "classical": []}
    for seed in range(120):
        data = simulate(150, seed, n_points=11, ar=0.7, persistence=0.8)
        data.target += data.errors * (np.abs(data.covariates[:, 0]) - 1)
        model = fit(data, 2, error_order=error_order)
        for cov_type, hits in covered.items():
            row = model.inference(cov_type).table.loc["x0"]
            hits.append(row["lower"] < 1 < row["upper"])
    assert np.mean(covered["classical"]) < 0.8 < 0.88 < np.mean(covered["auto"])


def test_a_dummy_for_one_row_gets_the_errors_full_variance():
    data = simulate(200)
    model = Model(2).fit(data.frame.assign(holiday=np.arange(200) == 50), data.target)
    default, classical = (
        model.inference(c).table["std_err"] for c in ("auto", "classical")
    )
    assert_allclose(default["holiday"], classical["holiday"], rtol=0.1)


def test_one_restriction_is_the_t_test_and_a_category_is_tested_whole():
    data = simulate(ar=0.5, coef=[0.1, 2])
    frame = data.frame.assign(season=pd.Categorical(list("abc") * 40))
    inference = Model().fit(frame, data.target).inference()
    assert_allclose(
        inference.wald_test("x0").p_value, inference.table.loc["x0", "p_value"]
    )
    assert inference.wald_test("season").null == "season_b = 0 and season_c = 0"
    with pytest.raises(ValueError, match="'x9' has no"):
        inference.wald_test("x9")
    with pytest.raises(ValueError, match="not linearly independent"):
        inference.wald_test(["x0", {"x0": 2}])
    with pytest.raises(dataclasses.FrozenInstanceError):
        inference.table = None


def test_bands():
    data = simulate(200, n_points=101)
    model = fit(data, 4)
    theirs = sm.OLS(data.target, dense_design(model, data)).fit()
    basis = values(model.fpca_.components_).T[1:]
    limits = theirs.t_test(np.c_[np.zeros((100, 3)), basis])
    inference = model.inference("classical")
    band = inference.band()
    assert_allclose(values(band.estimate), values(model.functional_coef_))
    assert_allclose(
        np.r_[values(band.lower), values(band.upper)].T[1:], limits.conf_int()
    )

    rng = np.random.default_rng(0)
    errors = rng.multivariate_normal(np.zeros(4), theirs.cov_params()[3:, 3:], 20_000)
    errors /= np.sqrt(rng.chisquare(193, (20_000, 1)) / 193)
    half = values(inference.band(simultaneous=True).upper - band.estimate)[0, 1:]
    # The quantile is an upper bound, and a close one.
    assert 0.95 < np.mean((np.abs(errors @ basis.T) < half).all(axis=1)) < 0.97


def test_bands_of_several_curves_and_of_a_basis():
    data = simulate()
    smooth = simulate(seed=1).curves.to_basis(BSplineBasis(n_basis=6))
    model = Model(2).fit(make_frame({"a": data.curves, "b": smooth}), data.target)
    band = model.inference().band("b")
    assert_allclose(band.estimate(0.5), model.functional_terms_["b"].coef(0.5))
    with pytest.raises(ValueError, match=r"one of \['a', 'b'\]"):
        model.inference().band()


def test_reports_keep_names_as_text():
    data = simulate(ar=0.8, persistence=0.8)
    names = pd.DataFrame(data.covariates, columns=["<b>x</b>", "$a_$"])
    model = Model().fit(
        dated(make_frame({"<i>c</i>": data.curves}, names)), data.target
    )
    for report in (model.summary(), model.diagnose(), model.inference()):
        html = report._repr_html_()
        assert "&lt;b&gt;x&lt;/b&gt;" in html
        assert "<b>" not in html
        assert "<i>" not in html
        assert "<b>x</b>" in str(report)
    assert model.summary().inference.table.equals(model.inference().table)
