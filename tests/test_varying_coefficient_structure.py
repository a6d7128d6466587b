"""Strong baselines, categories, weights and dependent rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from skfda_plm import VaryingCoefficientRegression

STRUCTURE = ["varying", "constant", "zero"]


def simulate(seed=0, n=400):
    """Return a frame, the effects' part of the mean, and unit noise."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=["u", "a", "b", "c"])
    frame["u"] = rng.random(n)
    return frame, effects(frame), rng.normal(size=n)


def effects(frame):
    return (2 * np.sin(6 * frame["u"]) * frame["a"] + frame["b"]).to_numpy()


def fit(frame, y, sample_weight=None, **parameters):
    model = VaryingCoefficientRegression("u", **parameters)
    return model.fit(frame, y, sample_weight=sample_weight)


def band_values(model, name):
    band = model.inference().band(name)
    return band.lower.data_matrix.ravel(), band.upper.data_matrix.ravel()


@pytest.mark.parametrize(
    "baseline",
    [
        lambda u: 10 * np.sin(10 * np.pi * u),
        lambda u: 300 * np.sin(6 * u),
        lambda u: 1e3 * u,
    ],
    ids=["rough", "large", "steep"],
)
def test_a_strong_baseline_hides_no_effect(baseline):
    frame, mean, noise = simulate()
    mean = mean + baseline(frame["u"].to_numpy())
    model = fit(frame, mean + 0.5 * noise)

    assert model.structure_.tolist() == STRUCTURE
    assert np.std(model.predict(frame) - mean) < 0.2
    assert model.bandwidth_ > 0.04
    truth = baseline(model.intercept_function_.grid_points[0])
    lower, upper = band_values(model, "intercept")
    in_half_widths = (lower + upper - 2 * truth) / (upper - lower)
    assert 0.2 < np.sqrt(np.mean(in_half_widths**2)) < 1
    assert np.median(upper - lower) < 0.8
    assert_allclose((lower + upper) / 2, model.intercept_function_.data_matrix.ravel())


def test_a_rough_baseline_is_followed_under_measurement_error():
    frame, mean, noise = simulate()
    mean = mean + 10 * np.sin(10 * np.pi * frame["u"].to_numpy())
    noisy = frame.assign(a=frame["a"] + 0.3 * np.random.default_rng(1).normal(size=400))
    model = fit(noisy, mean + 0.5 * noise, measurement_error={"a": 0.09})

    assert model.structure_.tolist() == STRUCTURE
    assert np.std(model.predict(frame) - mean) < 0.3


def test_dependent_noise_along_time_is_not_taken_for_a_baseline():
    frame, _, noise = simulate()
    frame["u"] = np.linspace(0, 1, len(frame))
    y = effects(frame) + lfilter([0.7], [1, -0.7], noise)
    model = fit(frame.assign(day=frame.index), y, time="day")
    assert model.intercept_function_.data_matrix.std() < 0.3


@pytest.mark.parametrize(
    "correlation",
    [0.8, lambda u: 0.9 * np.sin(2 * np.pi * u)],
    ids=["steady", "varying"],
)
def test_a_dropped_correlate_does_not_bias_the_interval(correlation):
    frame, mean, _ = simulate()
    rho = correlation(frame["u"]) if callable(correlation) else correlation
    frame["c"] = rho * frame["b"] + np.sqrt(1 - rho**2) * frame["c"]
    # Noise that the fit cannot explain leaves the bias alone to be seen.
    powers = frame["u"].to_numpy()[:, None] ** np.arange(8)
    columns = np.hstack(
        [powers * frame[[name]].to_numpy() for name in "abc"] + [powers]
    )
    noise = np.random.default_rng(1).normal(size=len(frame))
    noise -= columns @ np.linalg.lstsq(columns, noise)[0]
    model = fit(frame, mean + 0.22 * rho * frame["c"] + noise)

    assert model.structure_.tolist() == STRUCTURE
    assert model.inference("classical").table.loc["b", "coef"] > 1.06
    assert_allclose(model.inference().table.loc["b", "coef"], 1, atol=0.02)


@pytest.mark.parametrize("parameters", [{}, {"penalty": "scad"}, {"refit": False}])
def test_nothing_depends_on_the_reference_level(parameters):
    frame, mean, noise = simulate()
    rng = np.random.default_rng(1)
    kind, site, idle = (rng.choice(list("pqrs"), len(frame)) for _ in range(3))
    y = mean + noise + 3 * (kind == "r") * np.cos(3 * frame["u"]) + (site == "q")
    results = []
    for levels in ("pqrs", "rspq"):
        dtype = pd.CategoricalDtype(list(levels))
        table = frame.assign(kind=kind, site=site, idle=idle, region=site < "r").astype(
            dict.fromkeys(["kind", "site", "idle"], dtype)
        )
        table = table[["region", *table.columns[:-1]]]
        model = fit(table, y, **parameters)
        summary = model.summary()
        tests = [
            summary.inference.wald_test(name).p_value for name in ("idle", "site", "c")
        ]
        results.append((model.structure_.tolist(), model.predict(table), tests))
        assert summary.tables[-1].loc["site", "reference"] == levels[0]

    assert results[0][0] == results[1][0]
    assert results[0][0][1:] == STRUCTURE + np.repeat(STRUCTURE, 3).tolist()
    assert_allclose(results[0][1], results[1][1], atol=1e-6)
    assert_allclose(results[0][2], results[1][2], rtol=1e-6)


@pytest.mark.parametrize("penalty", ["auto", "scad"])
def test_unpenalized_covariates_are_never_zero(penalty):
    frame, mean, noise = simulate()
    frame["kind"] = pd.Categorical(np.resize(list("pqr"), len(frame)))
    model = fit(frame, mean + noise, unpenalized=["a", "c", "kind"], penalty=penalty)

    assert model.structure_.tolist() == ["varying"] + ["constant"] * 4
    with pytest.raises(ValueError, match="unpenalized holds 'u'"):
        fit(frame, mean, unpenalized="u")


@pytest.mark.parametrize("error", [None, {"a": 0.1}])
def test_integer_weights_give_the_coefficients_of_repeated_rows(error):
    frame, mean, noise = simulate()
    counts = np.random.default_rng(1).integers(0, 4, len(frame))
    y, rows = mean + 0.5 * noise, np.arange(len(frame)).repeat(counts)
    parameters = {"bandwidth": 0.2, "time": None, "measurement_error": error}
    weighted = fit(frame, y, counts, **parameters)
    repeated = fit(frame.iloc[rows], y[rows], **parameters)
    assert_allclose(weighted.predict(frame), repeated.predict(frame), atol=1e-8)


def test_precision_weights_sharpen_the_fit_on_any_scale():
    frame, mean, noise = simulate()
    sd = np.resize([0.2, 3], len(frame))
    y = mean + sd * noise
    weighted, rescaled = fit(frame, y, sd**-2), fit(frame, y, 1e9 / sd**2)

    assert_allclose(weighted.inference().table, rescaled.inference().table, atol=1e-9)
    assert_allclose(
        weighted.inference().table.loc["b", "std_err"], 0.2 / 200**0.5, rtol=0.3
    )
    assert (
        np.std(weighted.predict(frame) - mean)
        < np.std(fit(frame, y).predict(frame) - mean) / 3
    )


def test_without_dates_the_fit_ignores_the_order_of_the_rows():
    frame, mean, noise = simulate()
    y, rows = mean + noise, np.argsort(mean + noise)
    one, other = fit(frame, y), fit(frame.iloc[rows], y[rows])
    assert_allclose(one.predict(frame), other.predict(frame), atol=1e-8)


def test_unordered_rows_give_one_result_in_any_order():
    frame, mean, noise = simulate()
    y = mean + noise
    rows = np.argsort(noise)
    one, other = fit(frame, y, time=None), fit(frame.iloc[rows], y[rows], time=None)

    assert_allclose(one.predict(frame), other.predict(frame), atol=1e-10)
    assert_allclose(one.inference().table, other.inference().table, atol=1e-10)
    assert_allclose(band_values(one, "a"), band_values(other, "a"), atol=1e-10)


def test_copies_of_a_subject_add_no_evidence():
    frame, mean, noise = simulate(n=200)
    rows = np.random.default_rng(1).permutation(np.arange(200).repeat(8))
    y = mean + noise
    jitter = 0.1 * np.random.default_rng(2).normal(size=len(rows))
    once = fit(frame, y, time=None)
    copies = fit(frame.iloc[rows].assign(id=rows), y[rows] + jitter, groups="id")

    assert copies.structure_.tolist() == STRUCTURE
    assert 0.5 < copies.bandwidth_ / once.bandwidth_ < 2
    errors = [m.inference().table.loc["b", "std_err"] for m in (once, copies)]
    assert_allclose(*errors, rtol=0.2)
    widths = [np.median(np.diff(band_values(m, "a"), axis=0)) for m in (once, copies)]
    assert_allclose(*widths, rtol=0.3)
    assert_allclose(copies.predict(frame), once.predict(frame), atol=0.8)


def test_slopes_that_differ_between_subjects_are_no_structure():
    found = []
    for seed in range(4):
        frame, _, noise = simulate(seed, n=1800)
        frame["id"] = subject = np.arange(1800) // 30
        frame["u"] = frame["u"].to_numpy()[subject]
        slopes = np.random.default_rng(100 + seed).normal(size=60)[subject]
        y = effects(frame) + 0.7 * slopes * frame["c"] + noise
        found.append(fit(frame, y, groups="id").structure_["c"])
    assert found == ["zero"] * 4


def test_the_summary_gives_the_r_squared_of_the_fit():
    frame, mean, noise = simulate()
    model = fit(frame, mean + noise)
    assert model.summary().facts["R²"] == f"{model.score(frame, mean + noise):.4f}"
