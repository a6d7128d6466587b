"""Audit of VaryingCoefficientRegression on designs whose traits are drawn at random.

python -m benchmarks.audit_varying [--draws 400] [--jobs 1] [--save FILE]
"""

import warnings

import numpy as np
import pandas as pd
from scipy.linalg import toeplitz

from benchmarks.designs import Rows, bump, log_uniform, pick
from benchmarks.study import parser, replicate, rmse, show
from benchmarks.varying_coefficient import covers, inside
from skfda_plm import VaryingCoefficientRegression

INDICES = ("uniform", "normal", "skewed", "tied")
N_TEST = 500


def draw_function(rng):
    """Return a function on [0, 1] of mean 0 and variance 1."""
    a, b, rate = rng.uniform(0.4, 2.5), rng.uniform(), log_uniform(rng, 2, 10)
    shape = pick(
        rng,
        [
            lambda t: t,
            lambda t: np.sin(2 * np.pi * (a * t + b)),
            lambda t: bump(t, b, 0.8 / rate),
            lambda t: np.exp(-rate * t),
            lambda t: np.tanh(2 * rate * (t - 0.2 - 0.6 * b)),
        ],
    )
    values = shape(np.linspace(0, 1, 200))
    return lambda t: (shape(t) - values.mean()) / values.std()


def draw_index(rng, kind, n):
    if kind == "normal":
        return (0.5 + rng.normal(size=n) / 6).clip(0, 1)
    if kind == "skewed":
        return (rng.gamma(2, size=n) / 8).clip(0, 1)
    return np.round(12 * rng.random(n)) / 12 if kind == "tied" else rng.random(n)


def draw(rng):
    """Fit one design. Its effects range from barely detectable to very clear."""
    structure = pick(rng, ["none", "none", "series", "subjects", "panel"])
    rows = Rows.draw(rng, round(log_uniform(rng, 60, 2000)), structure)
    d, kind = int(rng.integers(2, 11)), pick(rng, INDICES)
    root = np.linalg.cholesky(toeplitz(rng.uniform(0, 0.6) ** np.arange(d)))
    names, drift = [f"x{k}" for k in range(d)], pick(rng, [0, 1]) * rng.normal(size=d)
    truth = pd.Series(
        rng.choice(["zero", "constant", "varying"], d, p=[0.5, 0.25, 0.25]), names
    )
    levels = rng.choice([-1, 1], d) * rng.uniform(0.5, 1.5, d) * (truth != "zero")
    levels = np.where(truth == "varying", levels * rng.random(d), levels)
    sizes = rng.uniform(0.5, 1.2, d) * (truth == "varying").to_numpy()
    shapes = [draw_function(rng) for _ in range(d + 1)]
    height = pick(rng, [0, 1, 1, 10])
    noise = log_uniform(rng, 0.3, 2)
    error = pick(rng, [0, rng.uniform(0.1, 0.5)]) * (rng.random(d) < 0.7)

    def coef(u):
        return levels + sizes * np.column_stack([f(u) for f in shapes[1:]])

    def sample(rows):
        u = draw_index(rng, kind, rows.n)
        x = rows.normal(rng, d) @ root.T + np.outer(u, drift)
        mean = height * shapes[0](u) + np.sum(x * coef(u), axis=1)
        return pd.DataFrame(np.c_[u, x], rows.index, ["u", *names]), mean

    (frame, mean), (new, new_mean) = sample(rows), sample(Rows("none", N_TEST))
    spread = np.exp(pick(rng, [0, 0.4]) * frame["x0"].to_numpy())
    y = mean + noise * spread * rows.normal(rng, 1)[:, 0]
    frame[names] += error * rng.normal(size=(rows.n, d))
    model = VaryingCoefficientRegression(
        "u", measurement_error=dict(zip(names, error**2, strict=True)), **rows.arguments
    )
    result = {"n": rows.n, "rows": structure, "index": kind, "noisy": error.any()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        inference = model.fit(frame, y).inference()
    found, within = model.structure_, new["u"].between(*frame["u"].agg(["min", "max"]))
    intervals = [
        covers(inference, name, levels[k])
        for k, name in enumerate(names)
        if "varying" not in (truth[name], found[name])
    ]
    curves = {
        name: lambda u, k=k: coef(u)[:, k]
        for k, name in enumerate(names)
        if truth[name] == found[name] == "varying"
    }

    def share(values):
        return np.mean(values) if len(values) else np.nan

    return result | {
        "exact structure": found.equals(truth.astype(found.dtype)),
        "falsely varying": share(found[truth != "varying"] == "varying"),
        "log RMSE": np.log(rmse((model.predict(new) - new_mean)[within]) / noise),
        "intervals": share(intervals),
        "pointwise bands": share(
            [inside(inference, *c).mean() for c in curves.items()]
        ),
        "simultaneous": share(
            [inside(inference, *c, simultaneous=True).all() for c in curves.items()]
        ),
        "intercept's band": inside(
            inference, "intercept", lambda u: height * shapes[0](u)
        ).mean(),
    }


def main():
    arguments = parser(__doc__.splitlines()[0], draws=400)
    arguments.add_argument("--save", help="a CSV file for the draws")
    options = arguments.parse_args()
    draws = replicate(draw, [{}], options)
    if options.save:
        draws.to_csv(options.save)
    figures = draws.iloc[:, 4:].astype(float)
    size = pd.cut(draws["n"], [0, 150, 500, 2000]).map(
        lambda i: f"up to {i.right} rows"
    )
    groups = [np.full(len(draws), "all"), size, draws["rows"], draws["index"]]
    groups.append(np.where(draws["noisy"], "noisy", "exact"))
    tables = [figures.groupby(by, observed=True).mean() for by in groups]
    show("Designs drawn at random", pd.concat(tables).rename_axis("designs"))


if __name__ == "__main__":
    main()
