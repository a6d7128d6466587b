"""Switch each tuned constant off in turn, and rerun the study that needs it.

A constant's comment in the source names that study, after "Tuned". The same designs are
fitted with the constant and without, so differences have small errors.
"""

import sys
import warnings
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skfda_plm._core.families.base import LogLink
from skfda_plm._core.kernels.candidates import CANDIDATES
from skfda_plm._core.tuning.priors import _stored_paths

from . import ablation_studies
from .study import BATCH, parser, show

NEVER = 10**9
ONE_SHAPE = [(view, shape) for view, shape in CANDIDATES if shape.length == 1]
# Each constant's plainest other value, its study, and the measure that it serves.
TUNED = {
    "COARSE_SCALES": ((0.32,), "fixed_designs", "γ error"),
    "FINE_SCALES": ((0.01,), "fixed_designs", "γ error"),
    "FINE_WEIGHT": (1.0, "numbers", "band width"),
    "EXPONENTIAL_SCALE": (1.0, "fixed_designs", "band covers"),
    "COMPONENT_COUNTS": ((), "classes", "error"),
    "ROWS_PER_COMPONENT": (1, "numbers", "band width"),
    "DECAYS": ((0.0,), "lags", "error"),
    "CYCLE_DECAYS": ((2.0,), "cycles", "error"),
    "TEMPERING": (1.0, "numbers", "band covers"),
    "ROUGH_SPREAD": (1, "fixed_designs", "effect covered"),
    "VISIBLE_RATIO": (0, "weak_curves", "effect covered"),
    "MAX_WIDENING": (NEVER, "numbers", "effect width"),
    "EXCESS": (np.ones(1), "fixed_designs", "γ error"),
    "LIKE_THE_PILOT": (0.0, "several_curves", "error"),
    "SMOOTH_SHARE": (0.5, "classes", "power"),
    "BLOCKS": ((4,), "numbers", "power"),
    "ROUGH_SHARE": (NEVER, "fine_grids", "error"),
    "FEW_CURVES": (0, "numbers", "error"),
    "CLEAR_SIGNAL": (NEVER, "fine_grids", "error"),
    "weak_prior": (2.5, "counts", "error"),
    "STRETCH_POWER": (0, "series", "β covered"),
    "MAX_EXCESS": (1, "series", "β covered"),
    "CHANCE_FACTOR": (NEVER, "omitted_driver", "β width"),
    "RISKY_PARTIAL": (1, "short_gls", "γ error"),
    "FEW_SERIES": (0, "sites", "β width"),
    "FALSE_CONTROLS": (1e-4, "selected", "β covered"),
    "FALSE_RIVALS": (0, "selected", "β covered"),
    "ROWS_TO_ITERATE": (0, "selected", "β width"),
    "WINDOW": (3, "kernels", "error"),
    "CANDIDATES": (ONE_SHAPE, "kernels", "error"),
    "OUTER_SHARE": (0, "kernels", "error"),
    "UNSHRUNK_SHARE": (0, "confounded_kernels", "β width"),
    "LEADING_SHARE": (1.0, "novelty", "found outside"),
    "ROWS_PER_COLUMN": (1, "varying", "error"),
    "STEEPER_LINES": ((), "baselines", "band covers"),
    "LEVEL_RATIO": (1, "weak_correlates", "β covered"),
    "RELIABILITY_MARGIN": (0.01, "double_scad", "error"),
    "WINDOW_ROWS": (1, "double_scad", "exact structure"),
    "DENSE_READINGS": (NEVER, "gaps", "error"),
    "PRIOR_CURVES": (1, "sparse_curves", "error"),
    "FEWEST_FACTORS": (3, "sparse_curves", "error"),
    "MATERN_RANGE": (1, "sparse_curves", "error"),
    "NOISE_SHARE": (1.0, "confounded_sparse", "β width"),
    "VARIANCE_SHARE": (1.0, "confounded_sparse", "β width"),
}
# The sizes of bases, grids and searches, which should not matter when doubled.
SIZES = {
    "numbers": [
        "N_WAVES",
        "N_SHRUNK",
        "N_FUNCTIONS",
        "MAX_IMPACTS",
        "MAX_SMOOTH_PROBES",
    ],
    "smooth_terms": [
        "N_WAVES",
        "MAX_SMOOTH_SPLINES",
        "N_DRAWN_POINTS",
        "MAX_HARMONICS",
    ],
    "surfaces": ["N_KNOTS", "N_SPLINES", "N_QUANTILES"],
    "kernels": ["FEW_LANDMARKS", "N_FINALISTS", "N_LANDMARKS"],
    "varying": ["N_POINTS", "MAX_SPLINES", "MAX_TERMS", "RANK_SPLINES"],
    "sparse_curves": ["N_FACTORS", "MAX_UPDATES"],
}
# Of ``--draws``, so that each study takes about as long.
SHARES = {"series": 4, "omitted_driver": 2, "sites": 2, "weak_correlates": 2}
SHARES |= dict.fromkeys(
    ["fine_grids", "kernels", "confounded_kernels", "surfaces"], 0.3
)
SHARES |= dict.fromkeys(["double_scad", "gaps", "selected"], 0.6)


def owners(name):
    """Return all that hold a constant; no two constants of the package share a name."""
    modules = [m for key, m in sys.modules.items() if key.startswith("skfda_plm")]
    found = [owner for owner in [*modules, LogLink] if name in vars(owner)]
    assert found, f"The package has no constant {name}."
    return found


def batch(study, values, seed, numbers):
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        for name, value in values.items():
            for owner in owners(name):
                stack.enter_context(patch.object(owner, name, value))
        _stored_paths.cache_clear()
        return [measures(study, np.random.default_rng([seed, i])) for i in numbers]


def measures(study, rng):
    """Return a design's measures, or none if the estimator refuses it."""
    try:
        return getattr(ablation_studies, study)(rng)
    except ValueError:
        return {}


def run(study, values, options):
    numbers = range(round(options.draws * SHARES.get(study, 1)))
    batches = Parallel(n_jobs=options.jobs)(
        delayed(batch)(study, values, options.seed, numbers[at : at + BATCH])
        for at in numbers[::BATCH]
    )
    return pd.DataFrame(row for rows in batches for row in rows).astype(float)


def change(default, other):
    """Describe a measure's paired change: a ratio and its worst, or two rates."""
    lost = int(other.isna().sum() - default.isna().sum())
    note = f"; {lost} more have none" * (lost > 0)
    if not any(word in default.name for word in ("error", "width")):
        error = (other - default).sem()
        return f"{default.mean():.3f} to {other.mean():.3f} (± {error:.3f}){note}"
    logs = np.log(other / default)
    mean, worst = np.exp([logs.mean(), logs.max()])
    return f"× {mean:.3f} (± {logs.sem():.3f}), at worst × {worst:.2f}{note}"


def main():
    options = parser(__doc__, draws=500)
    options.add_argument("constants", nargs="*", default=[*TUNED, "sizes"])
    options = options.parse_args()
    default, rows = cache(lambda study: run(study, {}, options)), {}
    for name in filter(TUNED.__contains__, options.constants):
        value, study, measure = TUNED[name]
        found = change(
            default(study)[measure], run(study, {name: value}, options)[measure]
        )
        rows[f"`{name}`"] = {"study": study, "measure": measure, "without it": found}
    show("Tuned constants", pd.DataFrame(rows).T.rename_axis("constant"))
    if "sizes" in options.constants:
        rows = {}
        for study, names in SIZES.items():
            doubled = {
                n: np.multiply(2, getattr(owners(n)[0], n)).tolist() for n in names
            }
            rows[study] = change(
                default(study)["error"], run(study, doubled, options)["error"]
            )
        show(
            "Sizes doubled",
            pd.Series(rows, name="error").rename_axis("study").to_frame(),
        )


if __name__ == "__main__":
    main()
