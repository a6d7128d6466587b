"""Studies of VaryingCoefficientRegression, beside R's mgcv where it applies.

python -m benchmarks.varying_coefficient STUDY [--draws 500] [--jobs 1]
"""

import shutil
import subprocess
import tempfile
import timeit
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from skfda import FDataGrid

from benchmarks.study import parser, replicate, rmse, show
from skfda_plm import VaryingCoefficientRegression, make_frame
from skfda_plm.datasets import make_varying_coefficient

RSCRIPT = shutil.which("Rscript")
MGCV_DRAWS = 20
BASELINES = {
    "10 sin(10πu)": lambda u: 10 * np.sin(10 * np.pi * u),
    "300 sin(6u)": lambda u: 300 * np.sin(6 * u),
    "1000u": lambda u: 1000 * u,
    "exp(8u)": lambda u: np.exp(8 * u),
    "a narrow peak": lambda u: 50 * np.exp(-(((u - 0.5) / 0.03) ** 2)),
    "a step of 20": lambda u: 20.0 * (u > 0.43),
    "none": lambda u: 0 * u,
}
CORRELATES = {
    "constant": lambda u: 1 + 0 * u,
    "rising": lambda u: 2 * u,
    "wave": lambda u: 1 + np.sqrt(2) * np.sin(2 * np.pi * u),
}
STRUCTURE = ["varying", "constant", "zero", "zero"]


def run_mgcv(tables, repeats=1, size=10):
    """Return bam's intercept and coefficients at each row, and its seconds."""
    script = Path(__file__).with_suffix(".R")
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{k}.csv" for k in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_csv(path, index=False)
        command = [RSCRIPT, script, str(repeats), str(size), *paths]
        output = subprocess.run(command, check=True, capture_output=True, text=True)
        coefs = [pd.read_csv(f"{path}.coef").to_numpy() for path in paths]
    return coefs, [float(seconds) for seconds in output.stdout.split()]


def inside(inference, name, truth, *, simultaneous=False):
    """Return at which points of its grid a band holds the function ``truth``."""
    band = inference.band(name, simultaneous=simultaneous)
    values = np.asarray(truth(band.estimate.grid_points[0]))
    lower, upper = band.lower.data_matrix.ravel(), band.upper.data_matrix.ravel()
    return (lower <= values) & (values <= upper)


def covers(inference, name, value):
    """Return whether there is an interval, and it holds the value."""
    return (
        inference.table.loc[name, "lower"]
        <= value
        <= inference.table.loc[name, "upper"]
    )


def fit(data, **parameters):
    parameters = {"measurement_error": data.measurement_error} | parameters
    return VaryingCoefficientRegression("u", **parameters).fit(data.frame, data.target)


def squared_error(coef, data):
    """Sum over the covariates; integrate over the sample's own index values."""
    errors = np.asarray(coef) - data.coef_at(data.frame["u"]).to_numpy()
    return np.mean(errors**2, axis=0).sum()


def accuracy_draw(rng, design, n, s):
    data = make_varying_coefficient(n, error_std=s, design=design, random_state=rng)
    model, u, truth = fit(data), data.frame["u"], data.structure
    inference, constants = model.inference(), data.coef_at(0.5).iloc[0]
    intervals = [
        covers(inference, k, constants[k]) for k in truth.index[truth == "constant"]
    ]
    bands = [
        inside(inference, k, lambda u, k=k: data.coef_at(u)[k], simultaneous=True).all()
        for k in truth.index[(truth == "varying") & (model.structure_ == "varying")]
    ]
    return {
        "exact structure": model.structure_.equals(truth),
        "by SCAD": fit(data, penalty="scad").structure_.equals(truth),
        "ISE": squared_error(model.coef_at(u), data),
        "ISE, uncorrected": squared_error(
            fit(data, measurement_error=None).coef_at(u), data
        ),
        "intervals cover": np.mean(intervals),
        "bands cover": np.mean(bands) if bands else np.nan,
    }


def accuracy(options):
    cells = [
        {"design": design, "n": n, "s": s}
        for design in ("uniform", "skewed")
        for n, s in [(200, 0.0), (400, 0.3), (400, 0.5), (1000, 0.5)]
    ]
    draws = replicate(accuracy_draw, cells[options.cells], options)
    rules = {name: "median" if "ISE" in name else "mean" for name in draws.columns[3:]}
    return draws.groupby(["design", "n", "s"], sort=False).agg(rules)


def with_baseline(rng, baseline, n):
    """Return a frame, its regression mean and y."""
    u, z = rng.random(n), rng.normal(size=(n, 4))
    mean = BASELINES[baseline](u) + 2 * np.sin(6 * u) * z[:, 0] + z[:, 1]
    frame = pd.DataFrame(np.column_stack([u, z]), columns=["u", "z0", "z1", "z2", "z3"])
    return frame, mean, mean + 0.5 * rng.normal(size=n)


def baseline_draw(rng, baseline):
    frame, _, y = with_baseline(rng, baseline, 500)
    model = VaryingCoefficientRegression().fit(frame, y)
    inference = model.inference()
    return {
        "exact structure": model.structure_.tolist() == STRUCTURE,
        "interval covers": covers(inference, "z1", 1),
        "intercept's band": inside(inference, "intercept", BASELINES[baseline]).mean(),
    }


def prediction_errors(baseline, seed):
    """Return both methods' RMSE against the true mean of new rows, within the range."""
    rng, tables, truths, ours = np.random.default_rng(seed), [], [], []
    for _ in range(MGCV_DRAWS):
        frame, _, y = with_baseline(rng, baseline, 500)
        new, mean, _ = with_baseline(rng, baseline, 1000)
        within = new["u"].between(frame["u"].min(), frame["u"].max())
        new, mean = new[within], mean[within]
        ours.append(VaryingCoefficientRegression().fit(frame, y).predict(new) - mean)
        tables.append(pd.concat([frame.assign(y=y), new]))
        truths.append((new.assign(u=1.0).to_numpy(), mean))
    theirs = [
        np.sum(coef[500:] * columns, axis=1) - mean
        for coef, (columns, mean) in zip(
            run_mgcv(tables, size=60)[0], truths, strict=True
        )
    ]
    return rmse(np.concatenate(ours)), rmse(np.concatenate(theirs))


def baselines(options):
    cells = [{"baseline": name} for name in BASELINES][options.cells]
    table = (
        replicate(baseline_draw, cells, options).groupby("baseline", sort=False).mean()
    )
    if RSCRIPT:
        table[["RMSE", "RMSE, mgcv"]] = [
            prediction_errors(b, options.seed) for b in table.index
        ]
    return table


def constants_draw(rng, correlate, size, correlation):
    """Estimate a constant beside a correlate whose effect is too weak to be sure of."""
    u, z = rng.random(400), rng.normal(size=(400, 4))
    rho = 0.8 if correlation == "0.8" else 0.8 * np.sin(2 * np.pi * u)
    z[:, 2] = rho * z[:, 1] + np.sqrt(1 - rho**2) * z[:, 2]
    y = (
        2 * np.sin(6 * u) * z[:, 0]
        + z[:, 1]
        + size * CORRELATES[correlate](u) * z[:, 2]
    )
    model = VaryingCoefficientRegression().fit(np.c_[u, z], y + rng.normal(size=400))
    return {
        "covers": covers(model.inference(), "x2", 1),
        "given the structure": covers(model.inference("classical"), "x2", 1),
    }


def constants(options):
    cells = [
        {"correlate": correlate, "size": size, "correlation": correlation}
        for correlation in ("0.8", "0.8 sin(2πu)")
        for correlate in CORRELATES
        for size in (0.1, 0.2, 0.3)
    ]
    draws = replicate(constants_draw, cells[options.cells], options)
    return draws.groupby(list(cells[0]), sort=False).mean()


def autoregression(rng, shape, rho=0.7):
    noise = rng.normal(size=(shape[0] + 50, *shape[1:]))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise, axis=0)[50:]


def rows_draw(rng, rows, index):
    """Let covariates and errors share the rows' dependence; the index may too."""
    count, length = ROWS[rows]
    n, times = count * length, np.tile(np.arange(length), count)
    series = autoregression(rng, (length, count, 5)).swapaxes(0, 1).reshape(n, 5)
    parameters = {"groups": "group"} if count > 1 else {}
    if "subjects" in rows:
        offsets = rng.normal(size=(count, 5)).repeat(length, axis=0)
        series = (offsets + rng.normal(size=(n, 5))) / np.sqrt(2)
    elif "sites" in rows:
        series = (series + autoregression(rng, (length, 5))[times]) / np.sqrt(2)
    if "subjects" not in rows:
        parameters["time"] = "day"
    u = {"random": rng.random(n), "time": (times + 0.5) / length}.get(index)
    u = rng.random(count).repeat(length) if u is None else u
    frame = pd.DataFrame(np.c_[u, series[:, :4]], columns=["u", "z0", "z1", "z2", "z3"])
    y = np.sin(3 * u) + 2 * np.sin(6 * u) * frame["z0"] + frame["z1"] + series[:, 4]
    keys = {"group": np.arange(n) // length, "day": times}
    frame = frame.assign(**{name: keys[name] for name in parameters.values()})
    model = VaryingCoefficientRegression(**parameters).fit(frame, y)
    inference = model.inference()
    return {
        "exact structure": model.structure_.tolist() == STRUCTURE,
        "interval covers": covers(inference, "z1", 1),
        "placebo covers": covers(inference, "z2", 0),
        "z0's band": inside(inference, "z0", lambda u: 2 * np.sin(6 * u)).mean(),
        "intercept's band": inside(
            inference, "intercept", lambda u: np.sin(3 * u)
        ).mean(),
    }


ROWS = {
    "one series of 400": (1, 400),
    "40 subjects × 8": (40, 8),
    "10 subjects × 30": (10, 30),
    "100 subjects × 5": (100, 5),
    "3 sites × 365": (3, 365),
    "30 sites × 50": (30, 50),
}


def rows(options):
    cells = [
        {"rows": name, "index": index} for name in ROWS for index in ("random", "time")
    ]
    cells.append({"rows": "100 subjects × 5", "index": "by subject"})
    draws = replicate(rows_draw, cells[options.cells], options)
    return draws.groupby(["rows", "index"], sort=False).mean()


GAMMAS = {
    "sin 2πt": lambda t: 10 * np.sin(2 * np.pi * t),
    "1 + 2t": lambda t: 1.5 + 3 * t,
    "exp(-5t)": lambda t: 30 * np.exp(-5 * t),
    "zero": lambda t: 0 * t,
}


def curves_draw(rng, gamma):
    """Add Brownian curves that z1 depends on, beside a rough baseline."""
    frame, _, y = with_baseline(rng, "10 sin(10πu)", 300)
    t = np.linspace(0, 1, 60)
    values = rng.normal(size=(300, 60)).cumsum(axis=1) / np.sqrt(60)
    frame["z1"] += values[:, 20]
    y += values[:, 20] + values @ GAMMAS[gamma](t) / 59
    model = VaryingCoefficientRegression().fit(
        make_frame(FDataGrid(values, t), frame), y
    )
    inference = model.inference()
    effect = inference.effect().iloc[0]
    return {
        "exact structure": model.structure_.tolist() == STRUCTURE,
        "interval covers": covers(inference, "z1", 1),
        "γ's band": inside(inference, "curve", GAMMAS[gamma]).mean(),
        "simultaneous": inside(
            inference, "curve", GAMMAS[gamma], simultaneous=True
        ).all(),
        "effect covers": effect["lower"]
        <= GAMMAS[gamma](t).sum() / 59
        <= effect["upper"],
        "test rejects": inference.curve_test().p_value < 0.05,
    }


def curves(options):
    cells = [{"gamma": name} for name in GAMMAS][options.cells]
    return replicate(curves_draw, cells, options).groupby("gamma", sort=False).mean()


def speed(options, repeats=7):
    table = {}
    for n in (400, 5_000, 50_000, 1_000_000)[options.cells]:
        data = make_varying_coefficient(n, random_state=0)
        fit(data)  # The first fit of a process also loads libraries.
        tracemalloc.start()
        fit(data)
        row = table[n] = {"peak MB": tracemalloc.get_traced_memory()[1] / 1e6}
        tracemalloc.stop()
        times = timeit.repeat(lambda data=data: fit(data), number=1, repeat=repeats)
        row["seconds"] = np.median(times)
        if RSCRIPT and n < 1_000_000:
            row["bam seconds"] = run_mgcv([data.frame.assign(y=data.target)], repeats)[
                1
            ][0]
            row["ratio"] = row["bam seconds"] / row["seconds"]
    return pd.DataFrame(table).T.rename_axis("n")


def main():
    studies = {
        f.__name__: f for f in (accuracy, baselines, constants, rows, curves, speed)
    }
    arguments = parser(__doc__.splitlines()[0], draws=500)
    arguments.add_argument("study", choices=studies)
    arguments.add_argument(
        "--cells",
        type=lambda text: slice(*map(int, text.split(":"))),
        default=slice(None),
        help="the rows of the table to run, as 2:4",
    )
    options = arguments.parse_args()
    if not RSCRIPT:
        print("Rscript is not on PATH: skipping the comparison with mgcv.")
    show(options.study, studies[options.study](options))


if __name__ == "__main__":
    main()
