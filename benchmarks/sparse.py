"""Curves with a few readings each; refund's cd4 beside fpca.sc with pfr.

python -m benchmarks.sparse [prediction] [coverage] [audit] [cd4]
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from skfda import FDataGrid, FDataIrregular
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from skfda_plm import PartiallyLinearFunctionalRegression as Model
from skfda_plm import make_frame

from .study import parser, replicate, rmse, show
from .timing import timed

GRID = np.linspace(0, 1, 60)
COEF = np.array([1.5, -0.7])
N_TEST = 500


def draw(rng, curves, n, points, correlation=0.0):
    """Fit noisy readings of curves whose effect has variance 2 and goes with z₁."""
    size = n + N_TEST
    if curves == "cosine":
        a, b = rng.normal(size=(2, size, 1))
        true, effect = a + b * np.cos(np.pi * GRID), (a - b)[:, 0] / np.sqrt(2)
    else:
        true = rng.normal(size=(size, 60)).cumsum(axis=1) / np.sqrt(60)
        effect = true @ np.sin(2 * np.pi * GRID)
        effect /= effect.std()
    z = rng.normal(size=(size, 2))
    z[:, 0] = correlation * effect + np.sqrt(1 - correlation**2) * z[:, 0]
    y = z @ COEF + np.sqrt(2) * effect + 0.3 * rng.normal(size=size)
    at = np.sort(rng.random((size, 60)).argsort(axis=1)[:, :points], axis=1)
    readings = np.take_along_axis(true, at, 1) + 0.1 * rng.normal(size=at.shape)
    starts = points * np.arange(size)
    frame = make_frame(FDataIrregular(starts, GRID[at].ravel(), readings.ravel()), z)

    model = Model().fit(frame[:n], y[:n])
    table, interval = model.inference().table[1:], model.predict_interval(frame[n:])
    covered = ((table["lower"] <= COEF) & (table["upper"] >= COEF)).to_numpy()
    score = model.score(frame[n:], y[n:])
    return {
        "R²": score,
        "gain": score - LinearRegression().fit(z[:n], y[:n]).score(z[n:], y[n:]),
        "β₁ covered": covered[0],
        "β₂ covered": covered[1],
        "β₁ std_err": table["std_err"].iloc[0],
        "β₁ bias": model.coef_[0] - COEF[0],
        "y covered": np.mean(
            (interval["lower"] <= y[n:]) & (y[n:] <= interval["upper"])
        ),
    }


def prediction(options):
    sizes = [(100, 3)] + [(n, m) for n in (50, 1000) for m in (1, 3, 10)]
    cells = [
        {"curves": curves, "n": n, "points": points}
        for curves in ("cosine", "Brownian")
        for n, points in sizes
    ]
    draws = replicate(draw, cells, options).groupby(list(cells[0]), sort=False)
    table = draws.agg(
        **{"median R²": ("R²", "median"), "worst R²": ("R²", "min")},
        **{"least gain": ("gain", "min"), "y covered": ("y covered", "mean")},
    )
    show("Test R², and its gain over leaving the curves out", table)


def coverage(options):
    sizes = [(100, 1), (100, 2), (100, 3), (100, 10), (500, 3)]
    cells = [
        {"curves": curves, "n": n, "points": points, "correlation": 0.7}
        for curves in ("cosine", "Brownian")
        for n, points in sizes
    ]
    draws = replicate(draw, cells, options).groupby(list(cells[0])[:3], sort=False)
    table = draws[["β₁ covered", "β₂ covered", "β₁ bias", "β₁ std_err"]].mean()
    show("95% intervals; z₁ has a correlation of 0.7 with the curve's effect", table)


def draw_at_random(rng, curves, points):
    """Fit a design whose size, γ, noise and confounding are drawn too."""
    lags = np.abs(GRID[:, None] - GRID) / rng.uniform(0.15, 0.6)
    rough = [np.exp(-lags), np.minimum.outer(GRID, GRID) + 0.01][rng.integers(2)]
    covariance = rough if curves == "rough" else np.exp(-(lags**2))
    n = int(np.exp(rng.uniform(np.log(50), np.log(600))))
    true = rng.multivariate_normal(0 * GRID, covariance, n, method="eigh")

    def effect():
        wave = np.cos(rng.uniform(0, 3 * np.pi) * GRID + rng.uniform(0, 2 * np.pi))
        bump = np.exp(-(((GRID - rng.random()) / 0.1) ** 2))
        gamma = [wave, bump][rng.integers(2)]
        return true @ gamma / np.sqrt(gamma @ covariance @ gamma)

    on_y, correlation, z = effect(), rng.uniform(0.3, 0.85), rng.normal(size=(n, 2))
    on_z = on_y if rng.random() < 0.7 else effect()
    z[:, 0] = correlation * on_z + np.sqrt(1 - correlation**2) * z[:, 0]
    y = z @ COEF + np.sqrt(2) * on_y + rng.uniform(0.3, 1.5) * rng.normal(size=n)
    true += rng.uniform(0.05, 0.4) * rng.normal(size=true.shape)
    true[rng.random(true.shape).argsort(axis=1) >= points] = np.nan
    table = Model(time=None).fit(FDataGrid(true, GRID), y, z).inference().table[1:]
    errors = table["coef"] - COEF
    covered = ((table["lower"] <= COEF) & (table["upper"] >= COEF)).to_numpy()
    return {
        "β₁ covered": covered[0],
        "β₂ covered": covered[1],
        "β₁ error": abs(errors.iloc[0]),
        "β₁ half width": (table["upper"] - table["coef"]).iloc[0],
    }


def audit(options):
    cells = [
        {"curves": curves, "points": points}
        for curves in ("smooth", "rough")
        for points in (1, 2, 3, 6, 12)
    ]
    draws = replicate(draw_at_random, cells, options)
    show("Designs drawn at random", draws.groupby(list(cells[0]), sort=False).mean())


def cd4(options):
    script = Path(__file__).with_suffix(".R")
    with tempfile.TemporaryDirectory() as folder:
        data, splits = Path(folder, "cd4.csv"), Path(folder, "folds.csv")
        subprocess.run(["Rscript", script, "data", data], check=True)
        table, rng = pd.read_csv(data), np.random.default_rng(options.seed)
        folds = np.array([rng.permutation(len(table)) % 10 for _ in range(3)])
        pd.DataFrame(folds.T).to_csv(splits, index=False)
        output = subprocess.check_output(["Rscript", script, "fit", data, splits])
    y = table.pop("late").to_numpy()
    curves = FDataGrid(table.to_numpy(), table.columns.astype(float))
    errors = [
        cross_val_predict(Model(), curves, y, cv=PredefinedSplit(f)) - y for f in folds
    ]
    results = {
        "skfda-plm": (rmse(errors), timed(lambda: Model().fit(curves, y))[0]),
        "fpca.sc and pfr": tuple(map(float, output.split()[-2:])),
    }
    table = pd.DataFrame(results, ["RMSE", "ms"]).T * [1, 1000]
    show("cd4: three times ten folds, and one fit", table.rename_axis("method"))


def main():
    studies = {study.__name__: study for study in (prediction, coverage, audit, cd4)}
    options = parser(__doc__, draws=400)
    options.add_argument("studies", nargs="*", default=list(studies))
    options = options.parse_args()
    for name in options.studies:
        studies[name](options)


if __name__ == "__main__":
    main()
