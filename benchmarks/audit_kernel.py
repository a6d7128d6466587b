"""The kernel term on designs drawn at random: accuracy, intervals and tests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import gmean
from skfda import FDataGrid
from sklearn.preprocessing import scale

from skfda_plm import (
    PartiallyLinearFunctionalClassifier,
    PartiallyLinearFunctionalRegression,
    make_frame,
)

from .calibration_peers import peer_predictions
from .designs import (
    CURVES,
    SHAPES,
    Rows,
    bump,
    curve_root,
    draw_gamma,
    log_uniform,
    pick,
)
from .study import parser, replicate, rmse, show

TRUTHS = ("linear", "nonlinear", "mixture")
N_TEST = 300


def mixtures(rng, t, n):
    """Return spectra of mixtures, and the share of one constituent.

    Each fault of a real instrument is present in half the designs.
    """

    def fault(low, high):
        return log_uniform(rng, low, high) * rng.integers(2)

    k, heat = rng.integers(3, 12), rng.standard_normal((n, 1))
    shares = rng.dirichlet(log_uniform(rng, 0.2, 10) * rng.uniform(0.4, 2, k), n)
    at = t + fault(0.001, 0.01) * heat + fault(0.005, 0.05) * shares[:, 1:2]
    values = sum(
        share[:, None]
        * log_uniform(rng, 0.1, 1)
        * bump(at, rng.uniform(), max(log_uniform(rng, 0.02, 0.3), 2 * t[1]))
        for share in shares.T
        for _ in range(rng.integers(2, 6))
    )
    tails = pick(rng, [4, 100])  # A few samples may be far from the rest.
    values *= np.exp(fault(0.03, 0.3) * rng.standard_t(tails, (n, 1)).clip(-6, 6))
    baselines = np.vander(t - 0.5, 3, increasing=True).T * [[1], [0.5], [0.3]]
    values += fault(0.02, 0.5) * rng.standard_t(tails, (n, 3)) @ baselines
    is_odd = rng.uniform(size=(n, 1)) < fault(0.002, 0.02)  # Each with a foreign band.
    foreign = bump(t, rng.uniform(size=(n, 1)), rng.uniform(0.2, 0.6, (n, 1)))
    values += is_odd * rng.uniform(1, 4) * values.std(axis=0).mean() * foreign
    values = -np.log10(10**-values + fault(0.01, 0.2))  # Stray light.
    values += log_uniform(rng, 3e-5, 1e-2) * rng.standard_normal(values.shape)
    return values, shares[:, 0]


def draw_curves(rng, truth, n, kinds=CURVES):
    """Return a grid, n curves, and their effect, of variance 1."""
    t = np.linspace(0, 1, round(log_uniform(rng, 30, 400)))
    if truth == "mixture":
        values, effect = mixtures(rng, t, n)
        return t, values, scale(effect)
    kind = pick(rng, kinds)
    root, peak = curve_root(rng, t, kind)
    values = rng.standard_normal((n, len(root))) @ root
    shapes = SHAPES[: 4 if truth == "nonlinear" else 7 if kind == "spectra" else 6]
    a, b, c = (
        values @ draw_gamma(rng, t, pick(rng, shapes), root, peak) for _ in range(3)
    )
    if truth == "linear":
        return t, values, a
    bent = [
        b**2,
        b * c,
        np.sin(1.5 * b),
        np.abs(b),
        np.tanh(2 * b),
        np.exp(b / 2),
        values.max(axis=1),
        np.log(np.mean(values**2, axis=1)),
    ]
    return t, values, scale(rng.uniform() * a + scale(pick(rng, bent)))


def calibration(rng, truth):
    """Return the grid, curves and responses; the last `N_TEST` rows are for testing."""
    n = round(log_uniform(rng, 30, 600))
    t, values, effect = draw_curves(rng, truth, n + N_TEST)
    return t, values, effect + log_uniform(rng, 0.03, 1) * rng.normal(size=len(effect))


def accuracy(rng, truth):
    t, values, y = calibration(rng, truth)
    train, test = np.split(np.arange(len(y)), [-N_TEST])
    curves = FDataGrid(values, t)
    linear, ours = (
        PartiallyLinearFunctionalRegression(kernel=kernel).fit(curves[train], y[train])
        for kernel in (None, "curve")
    )
    peers = peer_predictions(values, y, train, test).values()
    error = rmse(ours.predict(curves[test]) - y[test])
    limits = ours.predict_interval(curves[test])
    return {
        "over the best peer": error / min(rmse(p - y[test]) for p in peers),
        "over the linear fit": error / rmse(linear.predict(curves[test]) - y[test]),
        "covered": np.mean((limits["lower"] < y[test]) & (y[test] < limits["upper"])),
        "flagged": np.mean(ours.novelty(curves[test])["p_value"] < 0.01),
    }


@dataclass
class Confounded:
    """Rows whose covariate z, of coefficient `BETA`, goes with the curve's effect."""

    model: object
    X: pd.DataFrame
    y: np.ndarray
    predictor: np.ndarray


BETA = 0.3


def confounded(rng, truth, response, rows):
    rows = Rows.draw(rng, round(log_uniform(rng, 80, 500)), rows)
    # Lags can vary in so many ways that these rows cannot learn a nonlinear effect.
    truth, _, lags = truth.partition(", ")
    kinds = [kind for kind in CURVES if (kind == "lags") == bool(lags)]
    t, values, effect = draw_curves(rng, truth, rows.n, kinds)
    if rows.structure == "subjects":  # Replicates, whose curves differ a little.
        first = np.arange(rows.n) // rows.size * rows.size
        noise = 0.01 * values.std(axis=0).mean() * rng.standard_normal(values.shape)
        values, effect = values[first] + noise, effect[first]
    related = rng.uniform(0.3, 0.8)
    z = related * effect + (1 - related**2) ** 0.5 * rows.normal(rng, 1)[:, 0]
    X = make_frame({"x": FDataGrid(values, t)}, {"z": z}).set_axis(rows.index)
    arguments = rows.arguments | {"kernel": "x"}
    if response == "class":
        predictor = BETA * z + rng.uniform(0.5, 3) * effect
        y = 1.0 * (rng.uniform(size=rows.n) < expit(predictor))
        model = PartiallyLinearFunctionalClassifier(**arguments)
    elif response == "count":
        predictor = BETA * z + rng.uniform(0.2, 0.6) * effect.clip(-4, 4)
        predictor += rng.uniform(0, 3)
        y = rng.poisson(np.exp(predictor))
        model = PartiallyLinearFunctionalRegression(family="poisson", **arguments)
    else:
        predictor = BETA * z + effect
        y = predictor + log_uniform(rng, 0.2, 2) * rows.normal(rng, 1)[:, 0]
        model = PartiallyLinearFunctionalRegression(**arguments)
    return Confounded(model, X, y, predictor)


def inference(rng, truth, response, rows):
    design = confounded(rng, truth, response, rows)
    ours = design.model.fit(design.X, design.y).inference()
    linear = design.model.set_params(kernel=None).fit(design.X, design.y).inference()
    covers = [
        each.table.loc["z", "lower"] < BETA < each.table.loc["z", "upper"]
        for each in (ours, linear)
    ]
    return {
        "β covered": covers[0],
        "without kernel": covers[1],
        "kernel significant": ours.curve_test("kernel(x)").p_value < 0.05,
    }


def main():
    options = parser(__doc__, draws=200).parse_args()
    table = replicate(accuracy, [{"truth": truth} for truth in TRUTHS], options)
    ratios = table.drop(columns=["covered", "flagged"]).groupby("truth", sort=False)
    ratios = ratios.agg([gmean, lambda r: r.quantile(0.9), "max"])
    ratios.columns = [
        f"{name}: {statistic}"
        for name in ratios.columns.unique(0)
        for statistic in ("geometric mean", "90th percentile", "worst")
    ]
    show(
        "Test RMSE", ratios.join(table.groupby("truth")[["covered", "flagged"]].mean())
    )
    cells = [
        {"truth": truth, "response": response, "rows": rows}
        for truth in ("nonlinear", "linear")
        for response, rows in (
            ("number", "none"),
            ("number", "subjects"),
            ("number", "series"),
            ("count", "none"),
            ("class", "none"),
        )
    ]
    cells.append({"truth": "nonlinear, lags", "response": "number", "rows": "none"})
    table = replicate(inference, cells, options)
    show("Inference", table.groupby([*cells[0]], sort=False).mean())


if __name__ == "__main__":
    main()
