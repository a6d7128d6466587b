"""Tables 1 and 2 and the Q-Q figures of the partially functional linear paper."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import probplot

from skfda_plm import PartiallyLinearFunctionalRegression
from skfda_plm.datasets import make_partially_linear

from .study import parser, replicate, show

CELLS = [{"n": n, "φ": φ} for n in (50, 200) for φ in (0.1, 0.9)]
SPARSE = (1, 2, 0, 0, 0, 0, 0, 0)
TABLE_1 = {
    "MSE β₁": (0.0207, 0.1010, 0.0051, 0.0289),
    "MSE β₂": (0.0245, 0.1288, 0.0052, 0.0268),
    "MSE γ": (1.8649, 6.1297, 0.4606, 2.1421),
    "MSE γ, 3 components": (1.8649, 6.1297, 0.4606, 2.1421),
    "bias β₁": (0.0040, 0.0078, 0.0044, 0.0040),
    "bias β₂": (-0.0050, -0.0118, -0.0058, -0.0120),
}
TABLE_2 = {
    "C": (4.94, 4.12, 5.424, 4.982),
    "IC": (0, 0.048, 0, 0),
    "C-fit": (0.8675, 0.759, 0.928, 0.873),
    "MSE β": (0.0847, 0.5204, 0.0173, 0.0900),
    "exact model": (None,) * 4,
}


def fit(data, *args, **parameters):
    model = PartiallyLinearFunctionalRegression(*args, **parameters)
    return model.fit(data.curves, data.target, covariates=data.covariates)


def gamma_error(model, data):
    return np.mean((model.functional_coef_ - data.functional_coef).data_matrix ** 2)


def draw_least_squares(rng, n, φ):
    data = make_partially_linear(n, n_points=500, ar=φ, random_state=rng)
    model = fit(data, 0.85, fit_intercept=False)
    errors = model.coef_ - data.coef
    return {
        "MSE β₁": errors[0] ** 2,
        "MSE β₂": errors[1] ** 2,
        "MSE γ": gamma_error(model, data),
        "MSE γ, 3 components": gamma_error(fit(data, 3, fit_intercept=False), data),
        "bias β₁": errors[0],
        "bias β₂": errors[1],
    }


def draw_selection(rng, n, φ):
    data = make_partially_linear(n, n_points=500, coef=SPARSE, ar=φ, random_state=rng)
    model = fit(data, 0.85, fit_intercept=False, penalty="scad", alpha="cv")
    errors, right = model.coef_ - data.coef, model.support_ == (data.coef != 0)
    return {
        "C": right[2:].sum(),
        "IC": 2 - right[:2].sum(),
        "C-fit": right.mean(),
        "MSE β": errors @ errors,
        "exact model": right.all(),
        "bias β₁": errors[0],
        "bias β₂": errors[1],
    }


def beside(draws, published):
    """Return our means with their Monte Carlo errors, and the published values."""
    groups = draws.groupby(["n", "φ"])
    rows = {
        name: [
            f"{mean:.4f} ± {error:.4f}" + ("" if paper is None else f" ({paper:g})")
            for mean, error, paper in zip(
                groups[name].mean(), groups[name].sem(), values, strict=True
            )
        ]
        for name, values in published.items()
    }
    labels = [f"n = {cell['n']}, φ = {cell['φ']}" for cell in CELLS]
    return pd.DataFrame(rows, labels).T.rename_axis("ours (published)")


def save_quantile_plots(draws, path):
    figure, axes = plt.subplots(2, 4, figsize=(10, 5), layout="constrained")
    panels = iter(axes.flat)
    for (n, φ), cell in draws.groupby(["n", "φ"]):
        for truth, name in enumerate(("β₁", "β₂"), start=1):
            ax = next(panels)
            probplot(truth + cell[f"bias {name}"], plot=ax)
            ax.lines[0].set(markersize=2, color="C0")
            ax.set(title=f"{name}, n = {n}, φ = {φ}", xlabel="", ylabel="")
    figure.supxlabel("normal quantile")
    figure.supylabel("estimate")
    figure.savefig(path, dpi=80)


def main():
    options = parser(__doc__, draws=500)
    options.add_argument("--figures", type=Path, default=Path(), help="their folder")
    options = options.parse_args()
    for title, draw, published, name in (
        ("Table 1", draw_least_squares, TABLE_1, "qq-least-squares.png"),
        ("Table 2", draw_selection, TABLE_2, "qq-scad.png"),
    ):
        draws = replicate(draw, CELLS, options)
        show(title, beside(draws, published))
        save_quantile_plots(draws, options.figures / name)


if __name__ == "__main__":
    main()
