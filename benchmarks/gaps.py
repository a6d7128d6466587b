"""Curves with missing points, against complete curves and linear interpolation."""

import argparse

import numpy as np
import pandas as pd

from skfda_plm import PartiallyLinearFunctionalRegression, make_frame
from skfda_plm.datasets import load_electricity, make_partially_linear

from .real_data import rolling_errors
from .study import parser, replicate, show

PATTERNS = ("20% at random", "a quarter of a third")


def missing_points(rng, shape, pattern):
    n, p = shape
    if pattern == PATTERNS[0]:
        return rng.random(shape) < 0.2
    offsets = np.arange(p) - rng.integers(p - p // 4 + 1, size=(n, 1))
    return (offsets >= 0) & (offsets < p // 4) & (rng.random((n, 1)) < 1 / 3)


def versions(curves, missing):
    """Return the curves complete, with gaps, and interpolated."""
    values = np.where(missing, np.nan, curves.data_matrix[..., 0])
    lines = pd.DataFrame(values).interpolate(axis=1, limit_direction="both").to_numpy()
    return {
        "complete": curves,
        "gaps": curves.copy(data_matrix=values),
        "interpolated": curves.copy(data_matrix=lines),
    }


def draw_simulated(rng, pattern):
    data = make_partially_linear(700, ar=0.1, random_state=rng)
    missing = missing_points(rng, data.curves.data_matrix.shape[:2], pattern)
    result = {}
    for name, curves in versions(data.curves, missing).items():
        frame = make_frame(curves, data.covariates)
        model = PartiallyLinearFunctionalRegression().fit(
            frame[:200], data.target[:200]
        )
        result[name] = np.mean((model.predict(frame[200:]) - data.target[200:]) ** 2)
        if name == "gaps":
            table = model.inference().table[1:]
            covered = (table["lower"] <= data.coef) & (data.coef <= table["upper"])
    return result | {"coverage": covered.mean()}


def electricity(options):
    data = load_electricity()

    def draw(rng, pattern):
        missing = missing_points(rng, (365, 48), pattern)
        each = {
            c: versions(data.frame[c].array, missing) for c in ("cooling", "heating")
        }
        result = {}
        for name in each["cooling"]:
            frame = make_frame({c: each[c][name] for c in each}, data.frame.iloc[:, 2:])
            errors = rolling_errors(
                PartiallyLinearFunctionalRegression(), frame, data.target
            )
            result[name] = np.mean(errors**2)
        return result

    fewer = argparse.Namespace(**vars(options) | {"draws": max(options.draws // 40, 1)})
    return replicate(draw, [{"pattern": pattern} for pattern in PATTERNS], fewer)


def main():
    options = parser(__doc__, draws=1000).parse_args()
    simulated = replicate(draw_simulated, [{"pattern": p} for p in PATTERNS], options)
    for title, draws in (
        ("Paper's design", simulated),
        ("Electricity", electricity(options)),
    ):
        table = draws.groupby("pattern").mean()
        table[["complete", "gaps", "interpolated"]] **= 0.5
        show(f"{title}, prediction RMSE", table, ".4f")


if __name__ == "__main__":
    main()
