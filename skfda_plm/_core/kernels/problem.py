"""What the fit without kernels leaves for them to explain."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..fit import Fit
from ..linalg import orthonormal, sums_of_squares
from ..subsets import held_out_labels
from ..typing import Floats, Ints
from .ridge import WeightedRows


@dataclass(frozen=True, eq=False)
class Problem:
    """A regression on one curve.

    Attributes
    ----------
    response : (n,) the working response less the other terms, centred and weighted.
    covariates : (n, d) an orthonormal basis of them and the other functions' effects.
    linear : (n, r) features whose ridge regression is the curve's linear fit.
    """

    rows: WeightedRows
    response: Floats
    covariates: Floats
    linear: Floats

    @classmethod
    def of(cls, fit: Fit, function: int, at: Ints) -> Self:
        """Take the rows ``at`` of a fit, in which the curve is number ``function``.

        A class is its own working response, as the working weights of classes that
        are nearly separated vanish.
        """
        design, family, span = fit.design, fit.family, fit.design.spans[function]
        own, labels = design.table[at, span], held_out_labels(fit)
        weights = family.row_scales(design, fit.predictor * (not family.is_class)) ** 2
        rows = WeightedRows(weights[at], None if labels is None else labels[at])
        effects = [design.table[at, s] @ fit.coef[s, None] for s in design.spans]
        effect = rows.centred(effects.pop(function))
        covariates = design.table[np.ix_(at, design.covariates[fit.support])]
        covariates = orthonormal(rows.centred(np.hstack([covariates, *effects])))
        if family.is_class:
            target = rows.centred(design.target[at, None])
            slopes = np.linalg.lstsq(np.hstack([covariates, effect]), target)[0]
            response = target - covariates @ slopes[:-1]
        else:
            residuals = (fit.residuals - fit.trimmed) / family.slope(
                family.mean(fit.predictor)
            )
            response = effect + rows.centred(residuals[at, None])
        penalty = design.penalty[span] + 1e-9 * sums_of_squares(own) + 1e-300
        return cls(rows, response[:, 0], covariates, own / np.sqrt(penalty))
