"""What a summary says of selection and of categories."""

import numpy as np
import pandas as pd

from .._core.fit import Fit
from .._core.inference.after_selection import has_full_model
from .._core.inference.estimates import category_tests
from .._core.runtime import single_thread
from .._inputs.messages import first_few
from .._terms.linear import Covariates
from .inference import Inference


def selection_facts(fit: Fit, covariates: Covariates) -> dict[str, str]:
    """Return the penalty and what it dropped; a category counts once."""
    if fit.selection is None:
        return {}
    names = np.array(covariates.names, dtype=object)
    for category, dummies in covariates.categories.items():
        names[dummies] = category
    kept = dict.fromkeys(names[fit.support])
    dropped = [name for name in dict.fromkeys(names) if name not in kept]
    facts = {
        "Penalty": f"SCAD, alpha {fit.selection.alpha:.4g}, keeps {len(kept)} of "
        f"{len(kept) + len(dropped)} covariates"
    }
    return facts | ({"Dropped": first_few(dropped)} if dropped else {})


def selection_notes(fit: Fit, cov_type: str) -> list[str]:
    """Return which model the intervals after SCAD come from."""
    if fit.selection is None:
        return []
    if cov_type == "classical":
        return [
            "Intervals and tests are conditional on the selection of covariates: they "
            "miss when a covariate that matters was dropped. The default cov_type "
            "allows for that."
        ]
    model = (
        "with all covariates, selected or not"
        if has_full_model(fit)
        else "with the selected covariates and their correlates (double selection)"
    )
    return [
        f"Tables, tests and bands come from a refit {model}, so that they hold even if "
        "SCAD dropped a covariate that matters. Their estimates therefore differ from "
        "coef_, which is SCAD's and makes the predictions."
    ]


def category_table(covariates: Covariates, inference: Inference) -> pd.DataFrame:
    """Return a row for each category: its reference level and its test as a whole."""
    rows, tests, table = {}, _category_tests(inference), inference.table
    for name, dummies in inference._dummies.items():
        levels = covariates.encoding.levels[name]
        rows[name] = {
            "levels": len(levels),
            "reference": str(levels[0]) if len(dummies) < len(levels) else "",
            **dict(zip(("F", "p_value"), tests.get(name, (np.nan,) * 2), strict=True)),
        }
        if "selected" in table:
            rows[name]["selected"] = bool(table.loc[dummies[0], "selected"])
    return pd.DataFrame.from_dict(rows, orient="index")


def _category_tests(inference: Inference) -> dict[str, tuple[float, float]]:
    """Return F and p as `Inference.wald_test` does, from one covariance for all."""
    coef = inference.table["coef"].iloc[inference._estimated]
    levels = {name: c for name, c in inference._levels.items() if c is not None}
    contrasts = []
    for name, effects in levels.items():
        dummies = np.array(inference._dummies[name], object)
        contrasts.append(effects @ (dummies[:, None] == coef.index.to_numpy()))
    if not contrasts or inference._covariance_of is None:
        return {}
    with single_thread():
        tests = category_tests(
            list(levels.values()), contrasts, coef.to_numpy(), inference._covariance_of
        )
    return {
        name: (test.statistic, test.p_value)
        for name, test in zip(levels, tests, strict=True)
    }
