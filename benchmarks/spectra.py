"""The kernel term and `novelty` on real curves, beside PLS and kernel ridge."""

from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.stats import gmean
from skfda import FDataGrid
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold

from skfda_plm import PartiallyLinearFunctionalRegression
from skfda_plm.datasets import load_tecator

from .audit_kernel import mixtures
from .calibration_peers import peer_predictions
from .rscript import r_data
from .study import parser, show


def real_sets(files):
    """Yield each set's name, curves and response."""
    meat = load_tecator()
    spectra = meat.frame["spectrum"].array.data_matrix[..., 0]
    for name, y in meat.frame[["water", "protein"]].assign(fat=meat.target).items():
        yield f"Tecator, {name}", spectra, y.to_numpy()
    for name in "gasoline", "CanadianWeather":
        table = r_data(name)
        yield name, table[:, 2:], table[:, 1]
    for file in files:
        table = pd.read_csv(file)
        values = table.filter(regex=r"^[\d.]+$")
        for name, y in table.drop(columns=values.columns).items():
            if y.nunique() > 2:
                known = y.notna()
                yield f"{file.stem}, {name}", values[known].to_numpy(), y[known].array


def cross_validate(values, y, seed):
    """Return each method's RMSE over ten folds, and what intervals and novelty do."""
    curves, y, parts = FDataGrid(values), np.asarray(y), []
    shifted = FDataGrid(np.pad(values, ((0, 0), (2, 0)), "edge")[:, :-2])
    for train, test in KFold(10, shuffle=True, random_state=seed).split(y):
        part = pd.DataFrame(peer_predictions(values, y, train, test), test)
        for name, kernel in ("linear", None), ("kernel", "curve"):
            model = PartiallyLinearFunctionalRegression(kernel=kernel)
            part[name] = model.fit(curves[train], y[train]).predict(curves[test])
        limits = model.predict_interval(curves[test]).to_numpy()[:, 2:].T
        shares = {"covered": (limits[0] < y[test]) & (y[test] < limits[1])}
        for name, new in ("flagged", curves), ("flagged after a shift", shifted):
            shares[name] = model.novelty(new[test])["p_value"].to_numpy() < 0.01
        errors = part.sub(y[test], axis=0) ** 2
        parts.append(errors.assign(**shares))
    means = pd.concat(parts).mean()
    return means.where(means.index.isin(shares), np.sqrt(means))


def accuracy(options):
    rows, seeds = {}, range(options.seed, options.seed + options.draws)
    for name, values, y in real_sets(options.csv):
        found = pd.DataFrame([cross_validate(values, y, seed) for seed in seeds]).mean()
        rows[name] = found["linear":].to_dict() | {
            f"best {peer}": found.filter(like=f"{peer},").min()
            for peer in ("PLS", "kernel ridge")
        }
    table = pd.DataFrame(rows).T
    errors = table[["linear", "kernel"]].join(table.filter(like="best"))
    errors["over the best peer"] = table["kernel"] / errors.iloc[:, 2:].min(axis=1)
    errors.loc["geometric mean"] = gmean(errors)
    show("RMSE over 10 folds", errors)
    show("Shares of the held-out rows", table.filter(regex="covered|flagged"))


def speed(seed):
    """Time a fit, and a search of five scales and five penalties over five folds."""
    rows = {}
    for n in 60, 60, 200, 500, 1000, 2000, 50_000:  # The first warms up.
        values, y = mixtures(np.random.default_rng(seed), np.linspace(0, 1, 200), n)
        y = y + np.random.default_rng(seed + 1).normal(0, 0.1 * y.std(), n)
        gammas = np.logspace(-3, 1, 5) / values.var(axis=0).sum()
        grid = {"gamma": gammas, "alpha": np.logspace(-8, 0, 5)}
        fits = {"kernel": PartiallyLinearFunctionalRegression(kernel="curve")}
        if n <= 2000:
            fits["grid search"] = GridSearchCV(KernelRidge(kernel="rbf"), grid)
        rows[n] = {}
        for name, model in fits.items():
            start = perf_counter()
            model.fit(FDataGrid(values) if name == "kernel" else values, y)
            rows[n][name] = perf_counter() - start
    show("Seconds for 200 points", pd.DataFrame(rows).T.rename_axis("rows"), ".2f")


def main():
    arguments = parser(__doc__, draws=3)
    arguments.add_argument("--speed", action="store_true", help="time fits instead")
    arguments.add_argument(
        "--csv",
        nargs="*",
        type=Path,
        default=[],
        help="more sets; columns named by a number are readings, the others responses",
    )
    options = arguments.parse_args()
    speed(options.seed) if options.speed else accuracy(options)


if __name__ == "__main__":
    main()
