"""The studies that judge the tuned constants: one design a call, drawn at random.

Each returns measures of the default fit alone. Those named "error", "width" or "score"
are compared as ratios, and the others are rates.
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from skfda import FDataGrid
from sklearn.metrics import log_loss

from skfda_plm import PartiallyLinearFunctionalClassifier as Classifier
from skfda_plm import PartiallyLinearFunctionalRegression as Regression
from skfda_plm import make_frame
from skfda_plm.datasets import make_varying_coefficient

from . import (
    audit_kernel,
    audit_spread,
    audit_surface,
    audit_varying,
    bands,
    coverage,
    panels,
    selection,
    sparse,
    terms,
    varying_coefficient,
)
from .designs import (
    SHAPES,
    Rows,
    curve_root,
    draw_design,
    draw_gamma,
    log_uniform,
    pick,
)
from .study import rmse


def of_coefficients(table, truth):
    """Return how often some rows of an inference's table hold the truth."""
    return {
        "β covered": np.mean((table["lower"] <= truth) & (truth <= table["upper"])),
        "β width": np.mean(table["upper"] - table["lower"]),
    }


def of_curve(model, design, rng):
    inference, t = model.inference(), design.X["x"].array.grid_points[0]
    band, (first, last) = inference.band(), np.sort(rng.integers(len(t), size=2))
    effect = inference.effect(window=t[[first, last]]).iloc[0]
    truth, inside = (
        t[1] * design.gamma[first : last + 1].sum(),
        bands.holds(band, design.gamma),
    )
    test = "size" if design.traits["shape"] == "zero" else "power"
    return of_coefficients(inference.table[1:], design.beta) | {
        "band covers": inside.mean(),
        "band under 0.8": inside.mean() < 0.8,
        "band width": np.mean((band.upper - band.lower).data_matrix),
        "effect covered": effect["lower"] <= truth <= effect["upper"],
        "effect width": effect["upper"] - effect["lower"],
        test: inference.curve_test().p_value < 0.05,
    }


def numbers(rng, **traits):
    design = draw_design(rng, **traits)
    model = Regression(**design.arguments).fit(design.X, design.y)
    error = rmse(model.predict(design.X_test) - design.y_test)
    return of_curve(model, design, rng) | {"error": error}


def lags(rng):
    """Effects that fall with the lag or not, on curves that are named as lags."""
    shape = pick(rng, ["decay", pick(rng, SHAPES[:6])])
    design = draw_design(rng, curves="lags", shape=shape)
    for frame in design.X, design.X_test:
        values = frame["x"].array.data_matrix
        curves = FDataGrid(values, np.arange(values.shape[1]), argument_names=["lag"])
        frame["x"] = make_frame({"x": curves})["x"].array
    model = Regression(**design.arguments).fit(design.X, design.y)
    return {"error": rmse(model.predict(design.X_test) - design.y_test)}


def fixed_designs(rng):
    """Fit the designs of `bands`, where dependent rows may lack their dates."""
    rows = pick(rng, [(0, False), (0.7, True), (0.7, False)])
    found = bands.draw(
        rng, pick(rng, [*bands.CURVES]), pick(rng, [*bands.SHAPES]), *rows
    )
    return {
        "band covers": found["pointwise"],
        "band under 0.8": found["pointwise"] < 0.8,
        "band width": found["width"],
        "simultaneous": found["simultaneous"],
        "effect covered": (found["effect, all"] & found["effect, middle"]),
        "γ error": found["error"] ** 0.5,
    }


def several_curves(rng):
    """Fit two to four correlated curves, of which some have no effect."""
    design, t = draw_design(rng, points=40), np.linspace(0, 1, 40)
    root, peak = curve_root(rng, t, design.traits["curves"])
    X, y = [design.X, design.X_test], [design.y, design.y_test]
    for name in "abc"[: rng.integers(1, 4)]:
        gamma = draw_gamma(rng, t, pick(rng, [*SHAPES[:6], "zero"]), root, peak)
        related = rng.uniform(0, 0.95)
        for k, rows in enumerate([design.rows, Rows("none", len(y[1]))]):
            values = related * X[k]["x"].array.data_matrix[..., 0]
            values += (1 - related**2) ** 0.5 * rows.normal(rng, len(root)) @ root
            X[k][name] = make_frame({name: FDataGrid(values, t)})[name].array
            y[k] = y[k] + values @ gamma
    model = Regression(**design.arguments).fit(X[0], y[0])
    inference = model.inference()
    return of_coefficients(inference.table[1:], design.beta) | {
        "band covers": bands.holds(inference.band("x"), design.gamma).mean(),
        "error": rmse(model.predict(X[1]) - y[1]),
    }


def weak_curves(rng):
    """Fit a curve of weak effect beside a correlated one of strong effect."""
    return {"effect covered": terms.draw(rng, "correlated_curves")["weak, effect"]}


def fine_grids(rng):
    """Few or many rows on 200 to 1,500 points."""
    return numbers(rng, points=round(log_uniform(rng, 200, 1500)))


def classes(rng):
    design = draw_design(rng, "class")
    model = Classifier(**design.arguments).fit(design.X, design.y)
    chances, true = (
        model.predict_proba(design.X_test)[:, 1],
        expit(design.test_predictor),
    )
    loss = log_loss(
        np.repeat([1, 0], len(true)),
        np.tile(chances, 2),
        sample_weight=np.r_[true, 1 - true],
    )
    return of_curve(model, design, rng) | {"error": loss}


def counts(rng):
    design = draw_design(rng, "count")
    model = Regression(**design.arguments).fit(design.X, design.y)
    error = rmse(np.log(model.predict(design.X_test)) - design.test_predictor)
    return of_curve(model, design, rng) | {"error": error}


def series(rng):
    """Fit the errors of `coverage`, in 50 to 500 rows."""
    n, errors = round(log_uniform(rng, 50, 500)), pick(rng, list(coverage.ERRORS))
    curves, z, y, *_ = coverage.simulate(rng, n, errors, pick(rng, [0, 0.8]))
    y += pick(rng, [0, 0, 1]) * panels.autoregression(rng, (n,)) * z[:, 0]  # A drift.
    frame = make_frame(curves, z).set_axis(pd.date_range("2020", periods=n))
    table = Regression(5).fit(frame, y).inference().table
    found = of_coefficients(table[1:], np.array([1, 2]))
    of_level = of_coefficients(table[:1], 0)
    return found | {
        "intercept covered": of_level["β covered"],
        "intercept width": of_level["β width"],
        "β error": rmse(table["coef"][1:] - [1, 2]),
    }


def short_gls(rng):
    n, errors = round(log_uniform(rng, 30, 100)), pick(rng, list(coverage.ERRORS))
    curves, z, y, gamma, _ = coverage.simulate(rng, n, errors, pick(rng, [0, 0.8]))
    model = Regression(error_order="auto").fit(make_frame(curves, z), y)
    return {"γ error": rmse((model.functional_coef_ - gamma).data_matrix)}


def omitted_driver(rng):
    """Leave out a slow series that drives both z and y, so that GLS has another aim."""
    n, ar, size = (
        round(log_uniform(rng, 100, 1000)),
        rng.uniform(0.6, 0.9),
        rng.uniform(1, 5),
    )
    slow, errors = panels.autoregression(rng, (2, n), ar)
    frame = pd.DataFrame({"z": slow + rng.normal(size=n)})
    table = Regression().fit(frame, size * slow + errors).inference().table
    return of_coefficients(table[1:], size / 2)


def sites(rng):
    """Up to 40 sites, whose shocks reach all of them or those of one region."""
    shape = round(log_uniform(rng, 2, 40)), round(log_uniform(rng, 8, 300))
    region = np.arange(shape[0]) % pick(rng, [1, 1, 2, 5])

    def mixed():
        ar, sizes = rng.uniform(0, 0.8), rng.uniform(0, 1, 3) * rng.integers(2, size=3)
        own, shared = panels.autoregression(rng, (2, *shape), ar)
        levels = rng.normal(size=(shape[0], 1))
        return (0.5 + sizes[0]) * own + sizes[1] * shared[region] + sizes[2] * levels

    z, slopes = mixed(), pick(rng, [0, 0, 0.3]) * rng.normal(size=(shape[0], 1))
    index = pd.MultiIndex.from_product(map(range, shape), names=["site", "period"])
    frame = pd.DataFrame({"z": z.ravel(), "x": mixed().ravel()}, index)
    model = Regression(groups="site", time="period")
    table = model.fit(frame, (mixed() + slopes * z).ravel()).inference().table
    return of_coefficients(table[1:], 0)


def smooth_terms(rng):
    """Fit a smooth covariate, a trend and a cycle, whose shapes may confound z."""
    n, period = round(log_uniform(rng, 80, 1500)), pick(rng, [7, 12, 24])
    ar, times = rng.uniform(0, 0.7), np.arange(n)
    u = audit_varying.draw_index(rng, pick(rng, audit_varying.INDICES), n)
    at = {
        "u": u,
        "trend": times / n,
        f"cycle_{period}": np.sin(np.pi * times / period) ** 2,
    }
    sizes = rng.uniform(0.3, 1.5, 3) * (rng.random(3) < 0.75)
    parts = [
        size * audit_varying.draw_function(rng)(x)
        for size, x in zip(sizes, at.values(), strict=True)
    ]
    z, errors = panels.autoregression(rng, (2, n), ar)
    z += pick(rng, [0, 0.5]) * sum(parts)
    frame, mean = pd.DataFrame({"z": z, "u": u}), z + sum(parts)
    noise = log_uniform(rng, 0.2, 2)
    model = Regression(smooth="u", trend=True, seasonal=period)
    inference = model.fit(frame, mean + noise * errors).inference()
    found = of_coefficients(inference.table[1:], 1)
    for name, size in zip(at, sizes, strict=True):
        found.setdefault("power" if size else "size", []).append(
            inference.curve_test(name).p_value < 0.05
        )
    band = inference.band("trend")
    truth = np.interp(band.estimate.grid_points[0], times, parts[1] - parts[1].mean())
    return {name: np.mean(value) for name, value in found.items()} | {
        "band covers": bands.holds(band, truth).mean(),
        "error": np.hypot(rmse(model.predict(frame) - mean), noise),
    }


def cycles(rng):
    """Fit a few turns of a cycle, which is a bump of any width."""
    period = pick(rng, [12, 24, 52])
    phases = np.arange(rng.integers(3, 20) * period) / period
    mean = np.exp(-((np.sin(np.pi * phases) / log_uniform(rng, 0.05, 1)) ** 2))
    frame = pd.DataFrame({"z": rng.normal(size=len(mean))})
    y = mean + log_uniform(rng, 0.05, 0.5) * rng.normal(size=len(mean))
    return {
        "error": rmse(Regression(seasonal=period).fit(frame, y).predict(frame) - mean)
    }


def surfaces(rng):
    found = audit_surface.bends(rng, pick(rng, audit_surface.RESPONSES), diagnose=False)
    names = [
        "band",
        "simultaneous",
        "band from true least",
        "effect",
        "not linear",
        "width",
    ]
    return {name: found[name] for name in names} | {"error": found["error"] ** 0.5}


def kernels(rng):
    t, values, y = audit_kernel.calibration(rng, pick(rng, audit_kernel.TRUTHS))
    curves, n = FDataGrid(values, t), len(y) - audit_kernel.N_TEST
    model = Regression(kernel="curve").fit(curves[:n], y[:n])
    return {"error": rmse(model.predict(curves[n:]) - y[n:])}


def confounded_kernels(rng):
    truth = pick(rng, ["nonlinear", "nonlinear", "linear"])
    design = audit_kernel.confounded(
        rng, truth, "number", pick(rng, ["none", "series"])
    )
    inference = design.model.fit(design.X, design.y).inference()
    test = "size" if truth == "linear" else "power"
    return of_coefficients(inference.table[1:], audit_kernel.BETA) | {
        test: inference.curve_test("kernel(x)").p_value < 0.05
    }


def novelty(rng):
    """Ordinary new curves, and the same with a foreign band."""
    t, values, y = audit_kernel.calibration(rng, pick(rng, ["linear", "mixture"]))
    n = len(y) - audit_kernel.N_TEST
    model = Regression(3).fit(FDataGrid(values[:n], t), y[:n])
    band = np.exp(-(((t - rng.random()) / log_uniform(rng, 0.02, 0.2)) ** 2))
    band *= log_uniform(rng, 0.03, 3) * values.std(axis=0).mean()
    usual, odd = (model.novelty(FDataGrid(values[n:] + x, t)) for x in (0, band))
    flagged = odd[odd["p_value"] < 0.01]
    return {
        "size": np.mean(usual["p_value"] < 0.01),
        "power": len(flagged) / len(odd),
        "found outside": np.mean(flagged["outside"] > flagged["within"]),
    }


def varying(rng):
    found = audit_varying.draw(rng)
    names = ["exact structure", "intervals", "pointwise bands", "intercept's band"]
    return {name: found[name] for name in names} | {
        "error": np.hypot(np.exp(found["log RMSE"]), 1)
    }


def baselines(rng):
    baseline = pick(rng, [*varying_coefficient.BASELINES])
    found = varying_coefficient.baseline_draw(rng, baseline)
    return {"band covers": found["intercept's band"]}


def weak_correlates(rng):
    cell = pick(rng, [*varying_coefficient.CORRELATES]), rng.uniform(0.1, 0.3)
    correlation = pick(rng, ["0.8", "0.8 sin(2πu)"])
    found = varying_coefficient.constants_draw(rng, *cell, correlation)
    return {"β covered": found["covers"]}


def double_scad(rng):
    data = make_varying_coefficient(
        round(log_uniform(rng, 200, 1000)),
        error_std=rng.uniform(0.2, 0.6),
        design=pick(rng, ["uniform", "skewed"]),
        random_state=rng,
    )
    model = varying_coefficient.fit(data, penalty="scad")
    return {
        "exact structure": model.structure_.equals(data.structure),
        "error": varying_coefficient.squared_error(model.coef_at(data.frame["u"]), data)
        ** 0.5,
    }


def sparse_curves(rng):
    """Fit the audit's designs, with 1 to 20 noisy readings a curve."""
    design = draw_design(
        rng, curves=pick(rng, ["Brownian", "smooth"]), shape=pick(rng, SHAPES[:4])
    )
    count, noise = round(log_uniform(rng, 1, 20)), rng.uniform(0.05, 0.4)
    for frame in design.X, design.X_test:
        values = frame["x"].array.data_matrix[..., 0]
        values += noise * rng.normal(size=values.shape)
        values[rng.random(values.shape).argsort(axis=1) >= count] = np.nan
    return _incomplete(design)


def gaps(rng):
    """Fit the audit's designs, with 5 to 70% of the readings missing."""
    design, share = draw_design(rng), rng.uniform(0.05, 0.7)
    for frame in design.X, design.X_test:
        values = frame["x"].array.data_matrix[..., 0]
        values[rng.random(values.shape).argsort(axis=1) < share * values.shape[1]] = (
            np.nan
        )
    return _incomplete(design)


def _incomplete(design):
    model = Regression(**design.arguments).fit(design.X, design.y)
    found, y = model.predict_interval(design.X_test), design.y_test
    return of_coefficients(model.inference().table[1:], design.beta) | {
        "error": rmse(found["mean"] - y),
        "y covered": np.mean((found["lower"] <= y) & (y <= found["upper"])),
        "score": audit_spread.interval_score(found, y),
    }


def confounded_sparse(rng):
    points = pick(rng, [1, 2, 3, 6])
    found = sparse.draw_at_random(rng, pick(rng, ["smooth", "rough"]), points)
    return {"β covered": found["β₁ covered"], "β width": found["β₁ half width"]}


def selected(rng):
    """SCAD beside a correlated control of any strength, in any family."""
    n, d = round(log_uniform(rng, 80, 400)), round(log_uniform(rng, 6, 300))
    family = pick(rng, ["gaussian", "gaussian", "poisson", "classes"])
    size = 0.4 if family == "poisson" else 1
    coef = np.r_[1, rng.uniform(0, 0.6), 1, np.zeros(d - 3)]
    φ, correlation = pick(rng, [0, 0.7]), 1 - log_uniform(rng, 0.01, 0.5)
    curves, z, signal, errors = selection.simulate(rng, n, coef, φ, correlation)
    y = selection.respond(rng, family, size * signal, errors)
    model = selection.scad(make_frame(curves, z), y, family)
    is_exact = model.support_[[0, 2]].all() and not model.support_[3:].any()
    table = model.inference().table.loc[["x0"]]
    return of_coefficients(table, size) | {"exact structure": is_exact}
