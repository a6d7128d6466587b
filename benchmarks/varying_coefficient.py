"""Accuracy and speed of VaryingCoefficientRegression, beside R's mgcv.

python benchmarks/varying_coefficient.py accuracy [--draws 500] [--jobs 1]
python benchmarks/varying_coefficient.py speed
"""

import argparse
import shutil
import subprocess
import tempfile
import timeit
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

from skfda_plm import VaryingCoefficientRegression
from skfda_plm.datasets import make_varying_coefficient

SETTINGS = [(200, 0.0), (400, 0.3), (400, 0.5), (1000, 0.5)]
# R takes a second to start, so each task fits several draws.
DRAWS_PER_TASK = 25
RSCRIPT = shutil.which("Rscript")


def fit(data, *, corrected=True):
    error = data.measurement_error if corrected else None
    model = VaryingCoefficientRegression("u", measurement_error=error)
    return model.fit(data.frame, data.target)


def run_mgcv(datasets, repeats=1):
    """Return bam's coefficients at each row, and its seconds, for each data set."""
    script = Path(__file__).with_suffix(".R")
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{k}.csv" for k in range(len(datasets))]
        for data, path in zip(datasets, paths, strict=True):
            data.frame.assign(y=data.target).to_csv(path, index=False)
        command = [RSCRIPT, script, str(repeats), *paths]
        output = subprocess.run(command, check=True, capture_output=True, text=True)
        coefs = [pd.read_csv(f"{path}.coef").to_numpy()[:, 1:] for path in paths]
    return coefs, [float(seconds) for seconds in output.stdout.split()]


def integrated_squared_error(coef, data):
    """Sum over the covariates; integrate over the sample's own index values."""
    errors = np.asarray(coef) - data.coef_at(data.frame["u"]).to_numpy()
    return np.mean(errors**2, axis=0).sum()


def measure(data):
    model, u = fit(data), data.frame["u"]
    inference = model.inference()
    naive = fit(data, corrected=False)

    # An interval that is absent, because the structure is wrong, is not counted.
    agreed = data.structure[data.structure == model.structure_]
    truth = data.coef_at(u[:1]).iloc[0][agreed.index[agreed == "constant"]]
    table = inference.table.loc[truth.index]
    bands = []
    for name in agreed.index[agreed == "varying"]:
        band = inference.band(name, simultaneous=True)
        curve = data.coef_at(band.estimate.grid_points[0])[name].to_numpy()
        lower, upper = band.lower.data_matrix.ravel(), band.upper.data_matrix.ravel()
        bands.append(np.all((lower <= curve) & (curve <= upper)))
    return {
        "exact structure": len(agreed) == len(data.structure),
        "ISE": integrated_squared_error(model.coef_at(u), data),
        "ISE uncorrected": integrated_squared_error(naive.coef_at(u), data),
        "intervals cover": truth.between(table["lower"], table["upper"]).tolist(),
        "bands cover": bands,
    }


def run_task(design, n, error_std, seeds):
    datasets = [
        make_varying_coefficient(
            n, error_std=error_std, design=design, random_state=seed
        )
        for seed in seeds
    ]
    rows = pd.DataFrame(map(measure, datasets)).assign(design=design, n=n, s=error_std)
    if RSCRIPT and (n, error_std) == SETTINGS[-1]:
        coefs, _ = run_mgcv(datasets)
        rows["ISE mgcv"] = list(map(integrated_squared_error, coefs, datasets))
    return rows


def accuracy(draws, jobs, seed):
    seeds = range(seed, seed + draws)
    tasks = [
        delayed(run_task)(design, n, error_std, seeds[start : start + DRAWS_PER_TASK])
        for design in ("uniform", "skewed")
        for n, error_std in SETTINGS
        for start in range(0, draws, DRAWS_PER_TASK)
    ]
    results = Parallel(jobs, return_as="generator")(tasks)
    rows = pd.concat(tqdm(results, total=len(tasks)))

    def pooled_mean(lists):
        return np.mean([value for values in lists for value in values])

    rules = {"exact structure": "mean"} | dict.fromkeys(
        rows.filter(like="ISE"), "median"
    )
    rules |= dict.fromkeys(rows.filter(like="cover"), pooled_mean)
    return rows.groupby(["design", "n", "s"], sort=False).agg(rules).reset_index()


def speed(repeats=7):
    rows = []
    for n in (400, 5_000, 50_000, 1_000_000):
        data = make_varying_coefficient(n, random_state=0)
        tracemalloc.start()
        fit(data)
        row = {"n": n, "peak MB": tracemalloc.get_traced_memory()[1] / 1e6}
        tracemalloc.stop()
        times = timeit.repeat(lambda data=data: fit(data), number=1, repeat=repeats)
        row["seconds"] = np.median(times)
        if RSCRIPT and n < 1_000_000:
            row["bam seconds"] = run_mgcv([data], repeats)[1][0]
            row["ratio"] = row["bam seconds"] / row["seconds"]
        rows.append(row)
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    study = commands.add_parser("accuracy")
    study.add_argument("--draws", type=int, default=500)
    study.add_argument("--jobs", type=int, default=1)
    study.add_argument("--seed", type=int, default=0)
    commands.add_parser("speed")
    args = parser.parse_args()

    if not RSCRIPT:
        print("Rscript is not on PATH: skipping the comparison with mgcv.")
    if args.command == "accuracy":
        table = accuracy(args.draws, args.jobs, args.seed)
    else:
        table = speed()
    print(table.round(3).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
