"""Curves that act through a surface, on designs whose every trait is drawn at random.

``bends`` has U shapes, thresholds and effects that change with the lag, beside mgcv's
``te``. ``straight`` has the linear designs of the audit. ``speed`` races refund's
``pfr`` with ``af``.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import gmean, norm, poisson
from skfda import FDataGrid

from skfda_plm import PartiallyLinearFunctionalRegression as Regression
from skfda_plm import make_frame
from skfda_plm.datasets import load_electricity

from .designs import (
    STRUCTURES,
    Rows,
    autoregression,
    bump,
    curve_root,
    draw_design,
    log_uniform,
    pick,
)
from .rscript import run_r
from .study import parser, replicate, rmse, show
from .timing import milliseconds, noisy_data, print_table, timed

RESPONSES = ("number", "count")
# Of the RMSE, against new responses and against their true linear predictor.
RATIOS = ("response, ratio", "predictor, ratio")
SIZES = ("5 × 5", "8 × 7")
SHAPES = ("U", "threshold", "changing", "rare")


def draw_profile(rng, t):
    """Return how an effect is spread over the times, with a sum of 1."""
    profile = {
        "decay": np.exp(-log_uniform(rng, 2, 20) * t),
        "bump": bump(t, rng.uniform(0, 0.8), log_uniform(rng, 0.1, 0.4)),
        "line": 1 + rng.uniform(-1, 1) * (2 * t - 1),
    }[pick(rng, ["decay", "decay", "bump", "line"])]
    return profile / profile.sum()


def draw_surface(rng, t, shape):
    """Return what each reading (..., p) adds, for readings of variance near 1."""
    knee, side = rng.uniform(-1, 1), pick(rng, [-1, 1])
    first, second = draw_profile(rng, t), draw_profile(rng, t)
    power, cold = rng.uniform(1.3, 2.3), log_uniform(rng, 0.3, 1.5)
    if shape == "U":
        return lambda x: np.abs(x - knee) ** power * first
    if shape == "threshold":
        return lambda x: np.maximum(side * (x - knee), 0) * first
    # Heat acts at once, perhaps only when it is rare, and cold in a way of its own.
    hot, steep = knee, 1
    if shape == "rare":
        hot, steep = rng.uniform(1.2, 2.2), log_uniform(rng, 2, 30)
    prompt = np.exp(-log_uniform(rng, 8, 30) * t)
    return lambda x: (
        steep * np.maximum(side * x - hot, 0) ** power * prompt / prompt.sum()
        + cold * np.maximum(knee - side * x, 0) * second
    )


def draw_values(rng, rows, t, kind):
    """Return curves with readings of variance 1, which may be skewed."""
    if kind == "lags":
        series = rng.standard_normal(rows.n + len(t) - 1)
        series = autoregression(series, rng.uniform(0.3, 0.9))
        values = np.lib.stride_tricks.sliding_window_view(series, len(t))[:, ::-1]
    else:
        root = curve_root(rng, t, kind)[0]
        values = rows.normal(rng, len(root)) @ root
    values = values / values.std()
    values = np.expm1(pick(rng, [1e-6, rng.uniform(0.1, 0.4)]) * values)
    return values / values.std()


def draw_bent(rng, response):
    """Return the traits, the estimator's arguments, the data and the true surface."""
    kind = pick(rng, ["lags", "lags", "smooth", "Brownian"])
    structure = "series" if kind == "lags" else pick(rng, STRUCTURES)
    rows = Rows.draw(rng, round(log_uniform(rng, 150, 1500)), structure)
    t, shape = np.linspace(0, 1, round(log_uniform(rng, 7, 60))), pick(rng, SHAPES)
    values, surface = draw_values(rng, rows, t, kind), draw_surface(rng, t, shape)
    z, errors = rows.normal(rng, 2).T
    spread, noise = surface(values).sum(axis=1).std(), log_uniform(rng, 0.3, 3)
    scale = 1 if response == "number" else rng.uniform(0.05, 0.3)
    predictor = scale * (surface(values).sum(axis=1) / spread + 0.3 * z)
    if response == "number":
        y = predictor + noise * errors
    else:
        mean = np.exp(predictor - predictor.mean()) / (noise * scale) ** 2
        y = poisson.ppf(norm.cdf(errors), mean)
    grid = np.arange(len(t)) if kind == "lags" else t
    curves = FDataGrid(values.copy(), grid, argument_names=["lag" * (kind == "lags")])
    X = make_frame({"x": curves}, {"z": z})
    traits = {"n": rows.n, "points": len(t), "curves": kind, "shape": shape}
    arguments = rows.arguments | ({"family": "poisson"} if response == "count" else {})
    return (
        traits | {"noise": noise, "rows": structure},
        arguments,
        (X.set_axis(rows.index), y),
        lambda x: scale * surface(x) / spread,
    )


def holds(row, truth):
    return float(row["lower"] <= truth <= row["upper"])


def names_the_curve(arguments, X, y):
    advice = Regression(**arguments).fit(X, y).diagnose().advice
    return any("smooth=" in line and '"x"' in line for line in advice)


def bends(rng, response, gaps=0.0, diagnose=True):
    traits, arguments, (X, y), surface = draw_bent(rng, response)
    values = X["x"].array.data_matrix[..., 0].copy()
    (n, p), z = values.shape, X["z"].to_numpy()
    if gaps:
        X["x"].array.data_matrix[rng.random((n, p)) < gaps * (np.arange(p) != 3)] = (
            np.nan
        )
    inference = Regression(smooth="x", **arguments).fit(X, y).inference()

    def truth(levels, reference, part=slice(None)):
        held = surface(np.append(levels, reference)[:, None])[:, part].sum(axis=1)
        return held[:-1] - held[-1]

    # mgcv is compared at the same 41 values, which span 98% of the readings.
    levels = np.linspace(*np.quantile(values, [0.01, 0.99]), 41)
    middle, band = np.median(values), inference.exposure_response()
    against = inference.exposure_response(reference=middle)
    usual = np.linspace(*np.percentile(band.quantiles, [1, 99]), 201)
    heights = truth(usual, middle)
    least = usual[heights <= heights.min() + 1e-12]
    lowest, (low, high) = least[0], band.minimum_interval

    def inside(**arguments):
        band = inference.exposure_response(**arguments)
        expected = truth(band.estimate.grid_points[0], band.reference)
        misses = np.abs(expected - band.estimate.data_matrix.ravel())
        return misses <= (band.upper - band.estimate).data_matrix.ravel() + 1e-12

    found = {
        "band": inside(reference=middle).mean(),
        "simultaneous": float(inside(reference=middle, simultaneous=True).all()),
        "band from least": inside().mean(),
        "band from true least": inside(reference=lowest).mean(),
        "least": float(((low <= least) & (least <= high)).any()),
    }
    start, end = rng.choice(levels, 2, replace=False)
    first, last = np.sort(rng.integers(p, size=2))
    for name, window in ("effect", (0, p - 1)), ("in a window", (first, last)):
        row = inference.effect(
            end - start, start=start, window=X["x"].array.grid_points[0][[*window]]
        ).iloc[0]
        found[name] = holds(row, truth(end, start, slice(window[0], window[1] + 1))[0])
    if response == "count":
        for name, reference, low in (
            ("share", band.minimum, -np.inf),
            ("share of heat", band.minimum, band.minimum),
            ("share from true least", lowest, -np.inf),
        ):
            table = inference.attributable(reference=reference, between=(low, None))
            without = np.where(values >= low, reference, values)
            ratios = np.exp((surface(without) - surface(values)).sum(axis=1))
            found[name] = holds(table.loc["share"], 1 - y @ ratios / y.sum())
    # How far the truth is from a linear model, in units of the noise.
    signal = surface(values).sum(axis=1)
    table = np.column_stack([np.ones(n), values, signal])
    bend = np.linalg.qr(table, "r")[-1, -1] / signal.std() / traits["noise"]
    expected = truth(levels, middle)
    return (
        traits
        | found
        | {
            "error": np.mean((against.estimate(levels).ravel() - expected) ** 2)
            / expected.var(),
            "width": (against.upper - against.lower)(levels).mean() / expected.std(),
            "clear": abs(bend) > 10,
            "named": diagnose and names_the_curve(arguments, X, y),
            "not linear": inference.linearity_test().p_value < 0.05,
            "table": np.column_stack([y, z, values]),
            "expected": expected,
        }
    )


def straight(rng, response):
    design = draw_design(rng, response, n=round(log_uniform(rng, 100, 800)))
    data, link = (design.X, design.y), np.log if response == "count" else np.asarray
    errors = []
    for smooth in None, "x":
        with warnings.catch_warnings(action="ignore"):
            model = Regression(smooth=smooth, **design.arguments).fit(*data)
        predicted = model.predict(design.X_test)
        misses = predicted - design.y_test, link(predicted) - design.test_predictor
        errors.append(list(map(rmse, misses)))
    inference, t = model.inference(), design.X["x"].array.grid_points[0]
    first, last = np.sort(rng.integers(len(t), size=2))
    row = inference.effect(1, start=0, window=t[[first, last]]).iloc[0]
    return dict(zip(RATIOS, np.divide(errors[1], errors[0]), strict=True)) | {
        "in a window": holds(row, t[1] * design.gamma[first : last + 1].sum()),
        "named": names_the_curve(design.arguments, *data),
        "not linear": inference.linearity_test().p_value < 0.05,
    }


def with_mgcv(draws):
    """Add the coverage of mgcv's bands, and our squared error over theirs."""
    for response, rows in draws.groupby("response"):
        bands = run_r(f"te_{response}", *rows["table"], script="surface.R")
        for at, band, expected in zip(rows.index, bands, rows["expected"], strict=True):
            for name, (estimate, std_err) in zip(
                SIZES, band.T.reshape(2, 2, -1), strict=True
            ):
                misses = np.abs(estimate - expected)
                error = np.mean(misses**2) / expected.var()
                draws.loc[at, f"te {name}: error, mean"] = error
                draws.loc[at, f"te {name}: band"] = np.mean(misses <= 1.96 * std_err)
                draws.loc[at, f"te {name}: error ratio"] = (
                    draws.loc[at, "error"] / error
                )
    return draws


def averages(draws):
    """Return how to average each column: errors and ratios geometrically."""
    return {
        name: gmean if name.endswith(("error", "ratio", "width")) else "mean"
        for name in draws.select_dtypes(["number", "bool"])
    }


def study_bends(options):
    cells = [{"response": each, "gaps": options.gaps} for each in RESPONSES]
    draws = replicate(bends, cells, options)
    draws = draws if options.no_r else with_mgcv(draws)
    draws = draws.drop(columns=["table", "expected", "n", "points", "noise", "gaps"])
    draws["error, mean"] = draws["error"]
    parts = [
        draws.groupby(by).agg(averages(draws)) for by in ("response", "shape", "curves")
    ]
    show("Bends", pd.concat(parts).T)
    show(
        "Where the bend is clear",
        draws.groupby("clear")[["named", "not linear"]].mean(),
    )


def study_straight(options):
    draws = replicate(straight, [{"response": each} for each in RESPONSES], options)
    by_response = draws.groupby("response")
    show("Straight effects", by_response.agg(averages(draws)))
    show(
        "RMSE over the linear fit's",
        by_response[RATIOS[0]].describe(percentiles=[0.5, 0.95]),
    )


def study_electricity(_):
    data = load_electricity()
    raw = make_frame({"temperature": data.temperature}, data.frame.iloc[:, 2:])
    models = {
        "temperature, linear": (Regression(), raw),
        "cooling and heating": (Regression(), data.frame),
        "temperature in smooth": (Regression(smooth="temperature"), raw),
    }
    errors = {}
    for name, (model, X) in models.items():
        predicted = [
            model.fit(X[:end], data.target[:end]).predict(X[end : end + 14])
            for end in range(180, 365, 14)
        ]
        errors[name] = rmse(np.concatenate(predicted) - data.target[180:])
    show("RMSE of predict, 14 days ahead", pd.Series(errors, name="GWh").to_frame())


def study_speed(_):
    rows = []
    for response, (n, p) in product(RESPONSES, [(400, 48), (5000, 22), (5000, 96)]):
        data, rng = noisy_data(n, p, ar=0.5), np.random.default_rng(0)
        values, z = data.curves.data_matrix[..., 0], data.covariates[:, 0]
        y, family = (
            data.errors + z + np.mean(values**2, axis=1) / values.var(),
            "gaussian",
        )
        if response == "count":
            y, family = rng.poisson(np.exp(3 + 0.1 * y)), "poisson"
        X, model = (
            make_frame({"x": data.curves}, {"z": z}),
            Regression(family=family, smooth="x"),
        )

        def ours(model=model, X=X, y=y):
            return model.fit(X, y).inference().exposure_response()

        ours()  # Compiles.
        seconds, table = timed(ours)[0], np.column_stack([y, z, values])
        theirs = run_r(f"time_{response}", table, script="surface.R")[0].item()
        rows.append(
            {
                "response": response,
                "size": f"{n:,} × {p}",
                "ours, ms": milliseconds(seconds),
                "pfr with af, ms": milliseconds(theirs),
                "ratio": f"{theirs / seconds:.1f}×",
            }
        )
    print_table("A fit with its band", rows)


def main():
    every = study_bends, study_straight, study_electricity, study_speed
    studies = {study.__name__.removeprefix("study_"): study for study in every}
    options = parser(__doc__, draws=200)
    options.add_argument("study", choices=studies)
    options.add_argument("--no-r", action="store_true", help="leave out mgcv")
    options.add_argument("--gaps", type=float, default=0.0, help="share of readings")
    options = options.parse_args()
    studies[options.study](options)


if __name__ == "__main__":
    main()
