"""The defaults beside simple fits, on designs whose every trait is drawn at random.

It prints each measure's distribution and its ten worst cases. A case is drawn again by
``draw_design(np.random.default_rng([seed, number]), response)``.
"""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit
from scipy.stats import binom, gmean, norm
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.metrics import log_loss, r2_score

from skfda_plm import PartiallyLinearFunctionalClassifier as Classifier
from skfda_plm import PartiallyLinearFunctionalRegression as Regression

from .designs import draw_design
from .study import parser, rmse, show

TRAITS = ["number", "n", "points", "curves", "shape", "noise", "rows", "covariates"]


def ridge(estimator, design):
    """Return the predictions of ridge by leave-one-out, on readings and covariates."""
    tables = [
        np.column_stack([X["x"].array.data_matrix[..., 0], X.drop(columns="x")])
        for X in (design.X, design.X_test)
    ]
    alphas = np.sum(tables[0].var(axis=0)) * len(design.y) * np.logspace(-10, 1, 34)
    return estimator(alphas).fit(tables[0], design.y).predict(tables[1])


def truncated(estimator, design):
    model = estimator("bic", **design.arguments).fit(design.X, design.y)
    return model.predict(design.X_test)


def inference_measures(model, design):
    inference = model.inference()
    band, table = inference.band(), inference.table.drop("intercept")
    lower, upper = (edge.data_matrix.ravel() for edge in (band.lower, band.upper))
    holds = (table["lower"] <= design.beta) & (design.beta <= table["upper"])
    return {
        "band": np.mean((lower <= design.gamma) & (design.gamma <= upper)),
        "beta": holds.mean(),
        "p_value": inference.curve_test().p_value,
    }


def number(design):
    model = Regression(**design.arguments).fit(design.X, design.y)
    predicted, y = model.predict(design.X_test), design.y_test
    peers = ridge(RidgeCV, design), truncated(Regression, design)
    # The curve's own R², as covariates may explain much without it.
    curves = design.X_test["x"].array.data_matrix[..., 0] * (
        1 / (len(design.gamma) - 1)
    )
    own = curves @ model.functional_coef_.data_matrix.ravel()
    rest = y - design.X_test.drop(columns="x").to_numpy() @ design.beta
    return inference_measures(model, design) | {
        "ratio": rmse(predicted - y) / min(rmse(peer - y) for peer in peers),
        "r2": r2_score(rest - rest.mean(), own - own.mean()),
    }


def classes(design):
    model = Classifier(**design.arguments).fit(design.X, design.y)
    chances, y = model.predict_proba(design.X_test), design.y_test
    error = np.mean(model.predict(design.X_test) != y)
    peers = ridge(RidgeClassifierCV, design), truncated(Classifier, design)
    return inference_measures(model, design) | {
        "excess": error - min(np.mean(peer != y) for peer in peers),
        "overconfidence": chances.max(axis=1).mean() - (1 - error),
        "log loss": log_loss(y, chances, labels=[0, 1]),
    }


def count(design):
    model = Regression(**design.arguments).fit(design.X, design.y)
    predicted, mean = model.predict(design.X_test), np.exp(design.test_predictor)
    return inference_measures(model, design) | {
        "events": design.y.sum(),
        "largest": predicted.max() / max(mean.max(), design.y.max()),
        "log error": rmse(np.log(predicted / mean)),
    }


def outliers(design):
    """Move 3% of y by 5 to 50 of its standard deviations, and fit Student's t."""
    rng, y = np.random.default_rng(len(design.y)), design.y.copy()
    wrong = rng.choice(len(y), round(0.03 * len(y)), replace=False)
    sizes = np.exp(rng.uniform(np.log(5), np.log(50), len(wrong)))
    y[wrong] += y.std() * sizes * rng.choice([-1, 1], len(wrong))
    models = [
        Regression(family=family, **design.arguments).fit(design.X, response)
        for family, response in [
            ("gaussian", design.y),
            ("student", design.y),
            ("student", y),
        ]
    ]
    plain, clean, dirty = (
        rmse(m.predict(design.X_test) - design.y_test) for m in models
    )
    found = {"cost if normal": clean / plain, "cost of outliers": dirty / plain}
    return inference_measures(models[-1], design) | found


def shares(design):
    """Fit successes out of 1 to 30 trials, and the same trials as rows of classes."""
    rng, X = np.random.default_rng(len(design.y)), design.X
    trials = rng.integers(1, rng.integers(3, 31), len(X))
    successes = binom.ppf(norm.cdf(design.errors), trials, expit(design.predictor))
    model = Regression(family="binomial", **design.arguments)
    model.fit(X, successes / trials, sample_weight=trials)
    row = np.repeat(np.arange(len(X)), trials)
    is_success = np.arange(len(row)) - (trials.cumsum() - trials)[row] < successes[row]
    expanded = Classifier(time=None).fit(X.iloc[row].reset_index(drop=True), is_success)
    own, theirs = (
        rmse(m.functional_coef_.data_matrix.ravel() - design.gamma)
        for m in (model, expanded)
    )
    return inference_measures(model, design) | {"γ over expanded rows": own / theirs}


# Each study, the response that it draws, and the measure that picks its worst cases.
STUDIES = {
    "number": (number, "number", "ratio"),
    "class": (classes, "class", "excess"),
    "count": (count, "count", "largest"),
    "outliers": (outliers, "number", "cost of outliers"),
    "shares": (shares, "class", "γ over expanded rows"),
}


def run(response, seed, number, **traits):
    """Return one design's traits and measures, or why it was refused."""
    study, drawn, _ = STUDIES[response]
    design = draw_design(np.random.default_rng([seed, number]), drawn, **traits)
    row = {"number": number, **design.traits}
    try:
        with warnings.catch_warnings(action="ignore"):
            return row | study(design)
    except ValueError as error:
        return row | {"refused": str(error)[:70]}


def audit(response, draws, seed=0, jobs=1, **traits):
    tasks = (delayed(run)(response, seed, i, **traits) for i in range(draws))
    return pd.DataFrame(Parallel(n_jobs=jobs)(tasks))


def measures(table):
    """Return the figures that the defaults are judged by."""
    rejects, is_null = table["p_value"] < 0.05, table["shape"] == "zero"
    found = {
        "designs": len(table),
        "band covers": table["band"].mean(),
        "band under 0.8": np.mean(table["band"] < 0.8),
        "β covers": table["beta"].mean(),
        "null rejected": rejects[is_null].mean(),
    }
    if "ratio" in table:
        found["RMSE ratio"] = gmean(table["ratio"])
        found["above 1.25"] = np.mean(table["ratio"] > 1.25)
        found["rejected at R² > 0.5"] = rejects[table["r2"] > 0.5].mean()
    if "excess" in table:
        found["excess error"] = table["excess"].mean()
        found["above 0.1"] = np.mean(table["excess"] > 0.1)
        found["overconfidence"] = table["overconfidence"].mean()
        found["its size"] = table["overconfidence"].abs().mean()
        found["log loss"] = table["log loss"].mean()
    if "largest" in table:
        found["largest prediction"] = table["largest"].max()
        found["log error"] = gmean(table["log error"])
    for name in table.filter(regex="^cost|^γ over"):
        found[name] = gmean(table[name])
    return pd.Series(found)


def report(response, table, by=("rows",)):
    if "refused" in table:
        show("Refused", table["refused"].value_counts().to_frame())
        table = table[table.pop("refused").isna()]
    parts = [measures(table).to_frame("all").T]
    parts += [table.groupby(table[name].to_numpy()).apply(measures) for name in by]
    show(f"Response: {response}", pd.concat(parts))
    worst, table = STUDIES[response][2], table.set_index("number")
    show("Quantiles", table[[worst, "band"]].quantile([0, 0.05, 0.5, 0.95, 0.99, 1]))
    show("The ten worst", table.nlargest(10, worst)[[*TRAITS[1:], worst]])


def main():
    options = parser(__doc__, draws=1000)
    options.add_argument("--responses", nargs="+", default=list(STUDIES))
    options.add_argument("--by", nargs="*", default=["rows"], help="traits to split by")
    options.add_argument("--shape", help='fix γ; "zero" gives the size of the test')
    options = options.parse_args()
    for response in options.responses:
        table = audit(
            response, options.draws, options.seed, options.jobs, shape=options.shape
        )
        report(response, table, options.by)


if __name__ == "__main__":
    main()
