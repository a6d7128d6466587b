"""The directions of a function that predict the covariates.

Shrinking those would leave part of the function's effect to the covariates, and so bias
their coefficients (Hahn, Carvalho, Puelz and He, 2018).
"""

from dataclasses import replace

import numpy as np

from ..linalg import inverse_root
from ..typing import Bools, Floats
from .impacts import impact_roots
from .priors import FINE_WEIGHT, Priors
from .smoothness import Spectrum, likelihoods
from .sufficient import Sufficient

# Each search for a point of impact is a pass over the grid.
MAX_SHARP = 10


def confounding_directions(data: Sufficient, priors: Priors) -> Floats:
    """Return (m, c) coefficients whose fits predict combinations of covariates.

    The combinations are canonical variates, so the coding of a category is immaterial.

    Parameters
    ----------
    data : the regression of the d covariates on the function's columns.
    priors : the first predicts them, unless a point of impact does better.
    """
    prior = priors.roots[0]
    projections = data.projections @ inverse_root(data.gram, 1e-10)
    if not projections.size:
        return prior[:, :0]

    spectrum, n_variates = Spectrum(data, prior), projections.shape[1]
    totals = spectrum.strengths + spectrum.strengths.mean() + 1e-12
    seen = spectrum.images.T @ projections / np.sqrt(totals)[:, None]
    projections = projections @ np.linalg.svd(seen, full_matrices=False)[2].T
    variates = replace(data, projections=projections, gram=np.eye(projections.shape[1]))
    (logs,), (errors,) = likelihoods([spectrum], variates)
    gains = logs.max(axis=0)
    coef = spectrum.variances[logs.argmax(axis=0)].T * (spectrum.images.T @ projections)
    directions = spectrum.functions @ coef
    for j in range(min(len(gains), MAX_SHARP)):
        if priors.spikes is None:
            break
        variate = replace(data, projections=projections[:, [j]])
        root, weight = next(impact_roots(variate, priors.spikes))
        fitted = np.linalg.lstsq(data.root @ root, projections[:, j])[0]
        left = max(1 - projections[:, j] @ data.root @ root @ fitted, 1e-12)
        # Schwarz's approximation for two coefficients, with the point's prior weight.
        gain = np.log(FINE_WEIGHT * weight / max(data.df, 1))
        gain -= data.df / 2 * np.log(left)
        if gain > gains[j] and left * data.df > 1e-6:
            gains[j], directions[:, j] = gain, root @ fitted
    # Each covariate is another chance to be fooled. One that the function determines
    # could not be told from it, and takes the effect.
    real = (gains > n_variates) & (errors.min(axis=0) * data.df > 1e-6)
    return np.asarray(directions[:, real])


def determined(data: Sufficient) -> Bools:
    """Return which covariates the columns give exactly, and not for lack of rows."""
    squares = data.gram.diagonal()
    left = squares - np.sum(data.projections**2, axis=0)
    exact = (left < 1e-11 * squares) & (len(data.root) < data.df - 2)
    return np.asarray(exact)
