"""
Fat content from spectra, in a searched pipeline
================================================

Chemometricians usually differentiate a spectrum before they regress on it. Here a
search chooses the smoothing and the derivative for predicting the fat in meat from its
spectrum, water and protein. Selection then picks among the scalar covariates, and a
kernel term predicts from the spectrum alone. The data were recorded by Tecator.
"""

import matplotlib.pyplot as plt
import numpy as np
from skfda.preprocessing.smoothing import BasisSmoother
from skfda.representation.basis import BSplineBasis
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from skfda_plm import CurveTransformer, PartiallyLinearFunctionalRegression
from skfda_plm.datasets import load_tecator
from skfda_plm.plotting import (
    CoefficientDisplay,
    FunctionalCoefficientDisplay,
    PenaltyPathDisplay,
    PredictionDisplay,
)

data = load_tecator()
grid = data.frame["spectrum"].array.grid_points[0]


def derivative(curves, order=0):
    return curves.derivative(order=order).to_grid(grid)


bases = [BSplineBasis((850, 1050), n_basis=size, order=5) for size in (15, 30)]
pipeline = Pipeline(
    [
        ("smooth", CurveTransformer(BasisSmoother(bases[0], return_basis=True))),
        ("derive", CurveTransformer(FunctionTransformer(derivative))),
        ("model", PartiallyLinearFunctionalRegression()),
    ]
)
choices = {
    "smooth__transformer__basis": bases,
    "derive__transformer__kw_args": [{"order": order} for order in (0, 1, 2)],
}
folds = KFold(5, shuffle=True, random_state=0)
search = GridSearchCV(
    pipeline, choices, cv=folds, scoring="neg_root_mean_squared_error"
)
search.fit(data.frame, data.target)
results = search.cv_results_
for choice, score in zip(results["params"], results["mean_test_score"], strict=True):
    basis, arguments = (choice[name] for name in choices)
    print(
        f"{basis.n_basis} splines, derivative {arguments['order']}: RMSE {-score:.2f}"
    )

# %%
# Keeping the spectrum's detail matters more than differentiating it. γ shows how much
# each wavelength of the chosen curve counts, given water and protein.
FunctionalCoefficientDisplay.from_estimator(search.best_estimator_["model"])
plt.xlabel("wavelength (nm)")

# %%
# Add six covariates of pure noise, and let the SCAD penalty choose. It drops all six.
rng = np.random.default_rng(0)
noise = {f"noise {j}": rng.standard_normal(len(data.frame)) for j in range(6)}
selecting = search.best_estimator_.set_params(model__penalty="scad")
model = selecting.fit(data.frame.assign(**noise), data.target)["model"]
PenaltyPathDisplay.from_estimator(model)
CoefficientDisplay.from_estimator(model)

# %%
# Without water and protein, the spectrum's effect is far from linear. A kernel term
# finds its own derivative and scale. The last 43 samples are held back.
spectra, fat = data.frame[["spectrum"]], data.target
model = PartiallyLinearFunctionalRegression(kernel="spectrum", time=None)
model.fit(spectra[:172], fat[:172])
PredictionDisplay.from_estimator(model, spectra[172:], fat[172:])
plt.show()
