"""How often SCAD finds the true model, and whether intervals hold after it."""

import numpy as np
import pandas as pd

from skfda_plm import (
    PartiallyLinearFunctionalClassifier,
    PartiallyLinearFunctionalRegression,
    make_frame,
)
from skfda_plm.datasets import make_partially_linear

from .paper import CELLS, SPARSE
from .study import parser, replicate, show

EFFECTS = (0, 0.1, 0.2, 0.3, 0.4, 0.6)
FITS = {
    "LS": {},
    "GLS": {"error_order": "auto"},
    "unpenalized": {"unpenalized": "x0"},
}


def scad(frame, y, family="gaussian", sample_weight=None, **parameters):
    if "time" not in parameters:
        frame = frame.set_axis(pd.date_range("2020-01-01", periods=len(frame)))
    model = (
        PartiallyLinearFunctionalClassifier(penalty="scad", **parameters)
        if family == "classes"
        else PartiallyLinearFunctionalRegression(
            penalty="scad", family=family, **parameters
        )
    )
    return model.fit(frame, y, sample_weight=sample_weight)


def simulate(rng, n, coef, φ=0.0, correlation=0.0):
    """Return curves, covariates of which x1 correlates with x0, signal and errors."""
    data = make_partially_linear(
        n,
        n_points=40,
        coef=np.zeros(len(coef)),
        ar=φ,
        noise=np.sqrt(1 - φ**2),
        persistence=φ,
        random_state=rng,
    )
    z = data.covariates
    z[:, 1] = correlation * z[:, 0] + np.sqrt(1 - correlation**2) * z[:, 1]
    return data.curves, z, data.target - data.errors + z @ coef, data.errors


def respond(rng, family, predictor, errors):
    if family == "classes":
        return predictor + rng.logistic(size=len(predictor)) > 0
    if family == "poisson":  # Overdispersed.
        return rng.poisson(np.exp(1 + predictor) * rng.gamma(10, 0.1, len(predictor)))
    if family == "gamma":
        return rng.gamma(2, np.exp(predictor) / 2)
    return predictor + errors


def covers(inference, name, truth):
    row = inference.table.loc[name]
    return bool(row["lower"] <= truth <= row["upper"])  # No interval is a miss.


def draw_coverage(rng, d, φ, fit, effect):
    coef = np.r_[1, effect, 1, np.zeros(d - 3)]
    curves, z, signal, errors = simulate(rng, 200, coef, φ, 0.8)
    model = scad(make_frame(curves, z), signal + errors, **FITS[fit])
    return {
        "default": covers(model.inference(), "x0", 1),
        "classical": covers(model.inference("classical"), "x0", 1),
    }


def coverage(options, d=10):
    cells = [
        {"d": d, "φ": φ, "fit": fit, "effect": effect}
        for φ in (0.0, 0.7)
        for fit in FITS
        for effect in EFFECTS
    ]
    means = replicate(draw_coverage, cells, options).groupby(list(cells[0])).mean()
    for kind in ("default", "classical"):
        table = means[kind].unstack()
        table["all"] = table.mean(axis=1)
        show(f"Coverage by the control's effect, {kind}", table)


def wide(options):
    coverage(options, d=300)


def draw_width(rng, d, φ, fit):
    coef = np.r_[1, 2, np.zeros(d - 2)]
    curves, z, signal, errors = simulate(rng, 200, coef, φ)
    model = scad(make_frame(curves, z), signal + errors, **FITS[fit])
    oracle = PartiallyLinearFunctionalRegression(error_order=model.error_order)
    oracle.fit(make_frame(curves, z[:, :2]), signal + errors)
    tables = (m.inference().table.loc[["x0", "x1"]] for m in (model, oracle))
    widths = [(table["upper"] - table["lower"]).mean() for table in tables]
    return {"width": widths[0], "oracle": widths[1]}


def width(options):
    cells = [
        {"d": d, "φ": φ, "fit": fit}
        for d in (10, 300)
        for φ in (0.0, 0.7)
        for fit in ("LS", "GLS")
    ]
    means = replicate(draw_width, cells, options).groupby(list(cells[0])).mean()
    show("Width of intervals", means.assign(ratio=means["width"] / means["oracle"]))


def draw_exact(rng, n, φ):
    data = make_partially_linear(n, coef=SPARSE, ar=φ, random_state=rng)
    return {
        fit: np.array_equal(
            scad(data.frame, data.target, **FITS[fit]).support_, data.coef != 0
        )
        for fit in ("LS", "GLS")
    }


def exact(options):
    draws = replicate(draw_exact, CELLS, options)
    show("Exact model in the paper's design", draws.groupby(["n", "φ"]).mean())


def draw_series(rng, n, d, φ, which):
    """Covariates and errors are persistent: all covariates, or every other one."""
    coef = np.r_[1, 0.7, 0.5, np.zeros(d - 3)]
    curves, z, signal, errors = simulate(rng, n, 0 * coef, φ)
    if which == "half":
        z[:, 1::2] = rng.standard_normal(z[:, 1::2].shape)
    support = scad(make_frame(curves, z), signal + z @ coef + errors).support_
    missed, false = np.sum(~support[:3]), np.sum(support[3:])
    return {"exact": not missed + false, "missed": missed, "false": false}


def series(options):
    cells = [
        {"n": n, "d": d, "φ": φ, "which": which}
        for n, d, φ in ((100, 10, 0.5), (200, 20, 0.8), (200, 300, 0.7))
        for which in ("all", "half")
    ]
    draws = replicate(draw_series, cells, options)
    show("Persistent series", draws.groupby(list(cells[0]), sort=False).mean())


def draw_family(rng, family, n, d, size):
    """Scale the predictor by ``size``; 30 separates the classes."""
    coef = np.r_[1, 0, -1, 1, np.zeros(d - 4)]
    curves, z, signal, errors = simulate(rng, n, coef, 0.0, 0.5)
    y = respond(rng, family, size * signal, errors)
    model = scad(make_frame(curves, z), y, family)
    return {
        "exact": np.array_equal(model.support_, coef != 0),
        "missed": np.sum(~model.support_ & (coef != 0)),
        "false": np.sum(model.support_ & (coef == 0)),
        "coverage": covers(model.inference(), "x0", size) if size < 10 else np.nan,
    }


def families(options):
    sizes = {"poisson": [0.4], "gamma": [0.4], "classes": [1.2, 30]}
    cells = [
        {"family": family, "n": n, "d": d, "size": size}
        for family in sizes
        for size in sizes[family]
        for n, d in ((200, 10), (200, 60), (200, 300), (1000, 20))
    ]
    draws = replicate(draw_family, cells, options)
    show(
        "Counts, amounts and classes", draws.groupby(list(cells[0]), sort=False).mean()
    )


def draw_grouped(rng, rows, groups, visits):
    """Half of the covariates are mostly traits of a subject, or shared by a date."""
    n, coef = groups * visits, np.r_[1, 0.5, np.zeros(10)]
    curves, z, signal, errors = simulate(rng, n, np.zeros(12))
    group, visit = np.divmod(np.arange(n), visits)
    level = group if rows == "subjects" else visit
    shared = rng.standard_normal((level.max() + 1, 7))[level]
    z[:, ::2] = 0.3 * z[:, ::2] + 0.95 * shared[:, :6]
    y = signal + z @ coef + 0.7 * (errors + shared[:, 6])
    frame = make_frame(curves, z).assign(group=group, visit=visit)
    model = scad(frame, y, groups="group", time="visit")
    return {
        "exact": np.array_equal(model.support_, coef != 0),
        "missed": np.sum(~model.support_ & (coef != 0)),
        "false": np.sum(model.support_ & (coef == 0)),
        "coverage": covers(model.inference(), "x0", 1),
    }


def grouped(options):
    cells = [
        {"rows": rows, "groups": groups, "visits": visits}
        for rows, groups, visits in (
            ("subjects", 40, 8),
            ("subjects", 20, 20),
            ("subjects", 200, 3),
            ("panel", 10, 60),
        )
    ]
    draws = replicate(draw_grouped, cells, options)
    show("Groups and panels", draws.groupby(list(cells[0]), sort=False).mean())


def draw_categories(rng, d, φ):
    coef = np.r_[1, np.zeros(d - 1)]
    curves, z, signal, errors = simulate(rng, 200, coef, φ)
    codes = rng.integers(0, [4, 4, 8], (200, 3))
    columns = {f"c{j}": pd.Categorical(codes[:, j]) for j in range(3)}
    y = signal + errors + np.array([0, 1, -1, 0.5])[codes[:, 0]]
    model = scad(make_frame(curves, z).assign(**columns), y)
    truth = np.r_[coef != 0, np.arange(13) < 3]
    result = {"exact": np.array_equal(model.support_, truth)}
    if d < 100:
        result["size"] = model.inference().wald_test("c2").p_value < 0.05
    return result


def categories(options):
    cells = [{"d": d, "φ": φ} for d in (10, 300) for φ in (0.0, 0.7)]
    draws = replicate(draw_categories, cells, options)
    show("Three categories, of which one matters", draws.groupby(["d", "φ"]).mean())


def main():
    studies = {
        f.__name__: f
        for f in (coverage, wide, width, exact, series, families, grouped, categories)
    }
    options = parser(__doc__, draws=1000)
    options.add_argument("--studies", nargs="+", default=list(studies), choices=studies)
    options = options.parse_args()
    for name in options.studies:
        studies[name](options)


if __name__ == "__main__":
    main()
