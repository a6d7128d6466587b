"""What chemometricians fit: PLS and kernel ridge, each after six preprocessings."""

from itertools import product

import numpy as np
from scipy.signal import savgol_filter
from scipy.spatial.distance import cdist
from sklearn.preprocessing import scale

from .prediction import fit_pls

GAMMAS, ALPHAS = np.logspace(-3, 0.5, 8), np.logspace(-9, 1, 21)


def preprocessed(values):
    """Yield raw and row-scaled spectra, with derivatives 0 to 2."""
    window = min(11, values.shape[1] // 4 * 2 + 1)
    for rows, order in product(("raw", "scaled"), range(3)):
        own = scale(values, axis=1) if rows == "scaled" else values
        yield f"{rows} {order}", savgol_filter(own, window, 2, order) if order else own


def kernel_ridge(values, y, new):
    """Predict by a Gaussian kernel; leave-one-out picks its scale and penalty."""
    distances, best = cdist(values, values, "sqeuclidean"), (np.inf,)
    for gamma in GAMMAS / distances.mean():
        strengths, axes = np.linalg.eigh(np.exp(-gamma * distances))
        inverses = 1 / (strengths[:, None].clip(0) + ALPHAS)
        duals = axes @ (inverses * (axes.T @ (y - y.mean()))[:, None])
        losses = np.sum((duals / (axes**2 @ inverses)) ** 2, axis=0)
        if losses.min() < best[0]:
            best = losses.min(), gamma, duals[:, losses.argmin()]
    return y.mean() + np.exp(-best[1] * cdist(new, values, "sqeuclidean")) @ best[2]


def peer_predictions(values, y, train, test):
    """Return the test rows' predictions by method and preprocessing."""
    found = {}
    for name, own in preprocessed(values):
        found[f"PLS, {name}"] = fit_pls(own[train], y[train]).predict(own[test])
        found[f"kernel ridge, {name}"] = kernel_ridge(own[train], y[train], own[test])
    return found
