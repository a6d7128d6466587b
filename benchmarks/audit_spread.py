"""Prediction intervals row by row, on the audit's designs with a spread that varies.

The errors' standard deviation is constant, or differs up to fourfold with the mean, a
covariate or a dummy. Scores are relative to the same limits without a model of the
spread. Tecator and the study of known groups follow.
"""

import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import gmean, norm

from skfda_plm import PartiallyLinearFunctionalRegression as Model
from skfda_plm._core.errors.spread import Spread
from skfda_plm.datasets import load_tecator

from .designs import draw_design
from .study import parser, replicate, rmse, show

DRIVERS = ("constant", "mean", "covariate", "dummy")
QUARTERS = ["lowest", "second", "third", "highest"]


def interval_score(found, y, risk=0.05):
    """Return the mean score of Gneiting and Raftery (2007); less is better."""
    lower, upper = found["lower"].to_numpy(), found["upper"].to_numpy()
    missed = (lower - y).clip(0) + (y - upper).clip(0)
    return np.mean(upper - lower + 2 / risk * missed)


def with_and_without(model, X, y, X_test):
    """Return the limits, and those under a constant spread."""
    found = model.fit(X, y).predict_interval(X_test)
    with patch.object(Spread, "fit", return_value=Spread()):
        return found, model.fit(X, y).predict_interval(X_test)


def by_quarter(found, y):
    """Return which rows are covered, and the share in each quarter of predictions."""
    covered = pd.Series(
        (found["lower"].to_numpy() <= y) & (y <= found["upper"].to_numpy())
    )
    quarter = 4 * found["mean"].to_numpy().argsort().argsort() // len(y)
    return covered, dict(zip(QUARTERS, covered.groupby(quarter).mean(), strict=True))


def draw_spread(rng, driver):
    design = draw_design(rng)
    n, means = len(design.y), np.append(design.predictor, design.test_predictor)
    dummy = rng.random(len(means)) < rng.uniform(0.2, 0.8)
    covariate = rng.normal(size=len(means))
    means = means + 0.3 * dummy + 0.3 * covariate
    position = {
        "constant": 0 * means,
        "mean": norm.cdf(means, means.mean(), means.std()),
        "covariate": norm.cdf(covariate),
        "dummy": dummy,
    }[driver]
    spread = rng.uniform(2, 4) ** (position - 0.5) * design.traits["noise"]
    y = means + spread * np.append(design.errors, rng.normal(size=len(means) - n))
    X, X_test = (
        frame.assign(dummy=dummy[rows], covariate=covariate[rows])
        for frame, rows in ((design.X, slice(n)), (design.X_test, slice(n, None)))
    )
    with warnings.catch_warnings(action="ignore"):
        found, plain = with_and_without(Model(**design.arguments), X, y[:n], X_test)
    covered, quarters = by_quarter(found, y[n:])
    return quarters | {
        "dummy off": covered[~dummy[n:]].mean(),
        "dummy on": covered[dummy[n:]].mean(),
        "score": interval_score(found, y[n:]) / interval_score(plain, y[n:]),
        "rows": "under 100" if n < 100 else "100 or more",
    }


def held_out(frame, y, repeats=5, folds=5):
    """Return the coverage by quarter and the score, in repeated cross-validation."""
    parts, rng = [], np.random.default_rng(0)
    for _ in range(repeats):
        fold = rng.permutation(len(y)) % folds
        for test in (fold == each for each in range(folds)):
            both = with_and_without(
                Model(time=None), frame[~test], y[~test], frame[test]
            )
            parts.append([limits.assign(y=y[test]) for limits in both])
    rows = {}
    for name, limits in zip(
        ("default", "constant"), zip(*parts, strict=True), strict=True
    ):
        found = pd.concat(limits)
        outcomes = found["y"].to_numpy()
        rows[name] = by_quarter(found, outcomes)[1] | {
            "score": interval_score(found, outcomes)
        }
    return pd.DataFrame(rows).T


def draw_groups(rng, subjects, visits):
    """Hold out each subject's last row, under a correlation of 0.8 within subjects."""
    subject, visit = np.indices((subjects, visits + 1)).reshape(2, -1)
    frame = pd.DataFrame({"x": rng.normal(size=len(visit)), "subject": subject})
    y = (
        frame["x"]
        + 2 * rng.normal(size=subjects)[subject]
        + rng.normal(size=len(visit))
    )
    new, found = visit == visits, {}
    model = Model(time=None, groups="subject").fit(frame[~new], y[~new])
    for method in (model.predict_interval, model.forecast):
        limits, name = method(frame[new]), method.__name__
        found[f"{name}: RMSE"] = rmse(limits["mean"] - y[new])
        found[f"{name}: width"] = np.mean(limits["upper"] - limits["lower"])
        found[f"{name}: covered"] = (
            y[new].between(limits["lower"], limits["upper"]).mean()
        )
    return found


def main():
    options = parser(__doc__, draws=300).parse_args()
    table = replicate(draw_spread, [{"driver": name} for name in DRIVERS], options)
    measures = dict.fromkeys([*QUARTERS, "dummy off", "dummy on"], "mean")
    for keys in (["driver"], ["driver", "rows"]):
        found = table.groupby(keys, sort=False).agg(measures | {"score": gmean})
        show("Coverage, and the relative interval score", found)
    data = load_tecator()
    show(
        "Tecator's fat, held out",
        held_out(data.frame[["spectrum"]], np.asarray(data.target)),
    )
    cells = [{"subjects": s, "visits": v} for s, v in ((15, 3), (50, 2), (50, 8))]
    table = replicate(draw_groups, cells, options)
    show("Known groups", table.groupby(["subjects", "visits"]).mean())


if __name__ == "__main__":
    main()
