"""How often the default bands hold γ, and how accurate γ is, beside refund's pfr."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import gmean
from skfda import FDataGrid

from skfda_plm import PartiallyLinearFunctionalRegression as Model
from skfda_plm import make_frame

from .rscript import run_r
from .study import parser, replicate, show

T, STEP = np.linspace(0, 1, 60, retstep=True)
APART = np.abs(T - T[:, None])
CURVES = {
    "Brownian": np.minimum(T, T[:, None]),
    "smooth": np.exp(-(APART**2) / 0.045) + 0.02 * np.exp(-APART / 0.05),
}
SHAPES = {
    "paper": 2**0.5 * np.sin(np.pi * T / 2) + 3**1.5 * np.sin(1.5 * np.pi * T),
    "sine": np.sin(2 * np.pi * T),
    "line": 1 + 2 * T,
    "bumps": np.exp(-(((T - 0.3) / 0.06) ** 2))
    - 0.7 * np.exp(-(((T - 0.7) / 0.1) ** 2)),
    "decay": np.exp(-5 * T),
    "box": 1.0 * ((T > 0.35) & (T < 0.65)),
}
MIDDLE = (T >= 1 / 3) & (T <= 2 / 3)


def persistent(rng, n, width, ar):
    """Return AR(1) columns of unit variance."""
    shocks = rng.standard_normal((n, width))
    shocks[1:] *= np.sqrt(1 - ar**2)
    return lfilter([1], [1, -ar], shocks, axis=0)


def draw_curves(rng, n, curves, ar=0.0):
    variances, axes = np.linalg.eigh(CURVES[curves])
    return persistent(rng, n, len(T), ar) @ (axes * np.sqrt(variances.clip(0))).T


def true_gamma(curves, shape):
    """Return the shape, scaled so that the curve's signal has variance 4."""
    gamma = SHAPES[shape]
    return 2 * gamma / (STEP * np.sqrt(gamma @ CURVES[curves] @ gamma))


def simulate(rng, curves, shape, ar, n=200):
    values, others = draw_curves(rng, n, curves, ar), persistent(rng, n, 3, ar)
    y = STEP * values @ true_gamma(curves, shape) + others @ [1, 2, 1]
    return values, others[:, :2], y


def accuracy(estimate, half, gamma):
    size = np.mean(gamma**2)
    return {
        "pointwise": np.mean(np.abs(estimate - gamma) <= half),
        "error": np.mean((estimate - gamma) ** 2) / size,
        "width": 2 * half.mean() / size**0.5,
    }


def holds(band, truth):
    """Return where a band holds a function."""
    lower, upper = (edge.data_matrix.ravel() for edge in (band.lower, band.upper))
    return (lower <= truth) & (truth <= upper)


def draw(rng, curves, shape, ar, dated):
    values, covariates, y = simulate(rng, curves, shape, ar)
    frame = make_frame(FDataGrid(values, T), covariates)
    if dated:
        frame.index = pd.date_range("2020", periods=len(y))
    model = Model().fit(frame, y)
    inference, gamma = model.inference(), true_gamma(curves, shape)
    band = inference.band()
    half = (band.upper - band.estimate).data_matrix.ravel()
    result = accuracy(band.estimate.data_matrix.ravel(), half, gamma)
    result["simultaneous"] = holds(inference.band(simultaneous=True), gamma).all()
    for name, window, part in (
        ("all", None, T >= 0),
        ("middle", (1 / 3, 2 / 3), MIDDLE),
    ):
        row = inference.effect(window=window).iloc[0]
        result[f"effect, {name}"] = (
            row["lower"] <= STEP * gamma[part].sum() <= row["upper"]
        )
    return result | {"table": np.column_stack([y, covariates, values])}


def draw_useless(rng, curves):
    """Return the test error with one curve that matters, and with five useless ones."""
    values, covariates, y = simulate(rng, curves, "sine", 0.0, n=700)
    each = {f"c{j}": FDataGrid(draw_curves(rng, 700, curves), T) for j in range(5)}
    frame = make_frame({"real": FDataGrid(values, T)} | each, covariates)
    return {
        name: np.mean((Model().fit(X[:200], y[:200]).predict(X[200:]) - y[200:]) ** 2)
        for name, X in (("alone", frame.drop(columns=list(each))), ("with five", frame))
    }


def main():
    options = parser(__doc__, draws=300)
    options.add_argument("--no-r", action="store_true", help="leave out pfr")
    options = options.parse_args()
    for ar, dated in ((0.0, False), (0.7, True), (0.7, False)):
        rows = {"ar": ar, "dated": dated}
        cells = [{"curves": c, "shape": s} | rows for c in CURVES for s in SHAPES]
        draws = replicate(draw, cells, options).drop(columns=list(rows))
        tables = draws.pop("table")
        if not options.no_r and not ar:
            theirs = [
                accuracy(band[:, 0], 1.96 * band[:, 1], true_gamma(c, s))
                for band, c, s in zip(
                    run_r("band", *tables), draws["curves"], draws["shape"], strict=True
                )
            ]
            draws = draws.join(pd.DataFrame(theirs).add_prefix("pfr "))
        table = draws.groupby(["curves", "shape"], sort=False).mean()
        show(f"Errors, curves and covariates AR({ar}); dated: {dated}", table)
        summary = table.agg(["min", "mean"])
        summary.loc["geometric mean"] = gmean(table)
        show("Over the twelve designs", summary, ".4f")
    draws = replicate(draw_useless, [{"curves": c} for c in CURVES], options)
    show("Useless curves, test RMSE", draws.groupby("curves").mean() ** 0.5)


if __name__ == "__main__":
    main()
