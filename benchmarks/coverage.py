"""Coverage of the default intervals and bands, and the size of the tests."""

import numpy as np
from skfda import FDataGrid

from skfda_plm import PartiallyLinearFunctionalRegression, make_frame
from skfda_plm.datasets import make_partially_linear

from .bands import holds
from .study import parser, replicate, show

ERRORS = {
    "independent": {},
    "AR(0.5)": {"ar": 0.5},
    "AR(0.9)": {"ar": 0.9},
    "MA(3)": {"ma": (0.8, 0.6, 0.4)},
    "AR under noise": {"ar": 0.9, "ma": -0.7},
    "weekly": {"ar": (0, 0, 0, 0, 0, 0, 0.6)},
    "heteroscedastic": {"ar": 0.7},
    "confounded": {"ar": 0.5},
}
FITS = {"LS": None, "GLS": "auto"}


def simulate(rng, n, errors, persistence):
    """Return curves, covariates, the response, γ and the errors."""
    data = make_partially_linear(
        n, n_points=51, persistence=persistence, random_state=rng, **ERRORS[errors]
    )
    covariates, gamma, noise = data.covariates.copy(), data.functional_coef, data.errors
    signal = data.target - noise - covariates @ data.coef
    if errors == "heteroscedastic":
        noise = noise * np.sqrt(0.2 + 0.8 * covariates[:, 0] ** 2)
    if errors == "confounded":
        # Components 3 to 5 drive the first covariate, and y too weakly for BIC to see.
        spread = 1 / ((np.arange(2, 5) + 0.5) * np.pi)
        hidden = (data.scores[:, 2:5] / spread).sum(axis=1)
        covariates[:, 0] += 0.6 * hidden
        signal += 0.15 * hidden
        extra = (0.15 / spread) @ data.components.data_matrix[2:5, :, 0]
        gamma = gamma + FDataGrid(extra, gamma.grid_points)
    return (
        data.curves,
        covariates,
        covariates @ data.coef + signal + noise,
        gamma,
        noise,
    )


def draw(rng, n, errors, persistence, fit):
    curves, covariates, y, gamma, noise = simulate(rng, n, errors, persistence)
    frame = make_frame(curves, covariates)
    model = PartiallyLinearFunctionalRegression(error_order=FITS[fit]).fit(frame, y)
    default, classical, hac = map(model.inference, ("auto", "classical", "hac"))

    def covers(inference, name, truth):
        row = inference.table.loc[name]
        return row["lower"] <= truth <= row["upper"]

    gamma = gamma.data_matrix.ravel()
    null = PartiallyLinearFunctionalRegression(error_order=FITS[fit])
    null.fit(frame, covariates.sum(axis=1) + noise)
    width, classical_width = (
        np.ptp(i.table.loc["x0", ["lower", "upper"]]) for i in (default, classical)
    )
    return {
        "β₁": covers(default, "x0", 1),
        "β₂": covers(default, "x1", 2),
        "intercept": covers(default, "intercept", 0),
        "classical β₁": covers(classical, "x0", 1),
        "HAC β₁": covers(hac, "x0", 1),
        "width": width / classical_width,
        "pointwise": holds(default.band(), gamma).mean(),
        "simultaneous": holds(default.band(simultaneous=True), gamma).all(),
        "Wald": default.wald_test(["x0", "x1"], [1, 2]).p_value < 0.05,
        "curve test": null.inference().curve_test().p_value < 0.05,
    }


def draw_diagnosis(rng, n, errors, fit):
    curves, covariates, y, *_ = simulate(rng, n, errors, 0.0)
    model = PartiallyLinearFunctionalRegression(error_order=FITS[fit])
    tests = model.fit(curves, y, covariates=covariates).diagnose().tests
    return (tests["p_value"].drop("unit_root") < 0.05).astype(float).to_dict()


def main():
    options = parser(__doc__, draws=1000)
    options.add_argument("--rows", type=int, nargs="+", default=[200, 50])
    options.add_argument("--errors", nargs="+", default=list(ERRORS), choices=ERRORS)
    options.add_argument("--fits", nargs="+", default=list(FITS), choices=FITS)
    options = options.parse_args()
    keys = ["errors", "persistence"]
    for n in options.rows:
        for fit in options.fits:
            cells = [
                {"n": n, "errors": errors, "persistence": persistence, "fit": fit}
                for errors in options.errors
                for persistence in (0.0, 0.8)
            ]
            draws = replicate(draw, cells, options).drop(columns=["n", "fit"])
            show(f"{fit}, n = {n}", draws.groupby(keys, sort=False).mean())
    cells = [
        {"n": n, "errors": errors, "fit": fit}
        for n in options.rows
        for errors, fit in (("independent", "LS"), ("AR(0.9)", "GLS"))
    ]
    draws = replicate(draw_diagnosis, cells, options)
    show(
        "Size of the diagnosis' tests", draws.groupby(list(cells[0]), sort=False).mean()
    )


if __name__ == "__main__":
    main()
