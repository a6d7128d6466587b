"""The simulation design of the partially linear model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from skfda import FDataGrid
from sklearn.utils import Bunch

from .. import make_frame
from .._core.typing import Floats
from .._inputs.parameters import check_number

N_TERMS = 50
BURN_IN = 500


def make_partially_linear(
    n_samples: int = 200,
    *,
    n_points: int = 100,
    coef: Sequence[float] = (1.0, 2.0),
    ar: float | Sequence[float] = 0.0,
    ma: float | Sequence[float] = 0.0,
    noise: float = 1.0,
    persistence: float = 0.0,
    random_state: Any = None,
) -> Bunch:
    r"""Simulate curves, covariates and a response with ARMA errors.

    This is the design of *Partially Functional Linear Models with Linear Process
    Errors*. The curves are the first 50 terms of Brownian motion on [0, 1], the
    covariates are standard normal, and
    :math:`\gamma(t) = \sqrt2 \sin(\pi t / 2) + 3 \sqrt3 \sin(3 \pi t / 2)`.

    Parameters
    ----------
    n_samples : int, default=200
        Number of rows.
    n_points : int, default=100
        Number of evenly spaced grid points.
    coef : sequence of float, default=(1, 2)
        β, whose length is the number of covariates.
    ar, ma : float or sequence of float, default=0
        The errors' autoregressive and moving-average coefficients.
    noise : float, default=1
        Standard deviation of the errors' innovations.
    persistence : float, default=0
        Lag-one autocorrelation of covariates and curves.
    random_state : int or Generator, optional
        Seed.

    Returns
    -------
    Bunch
        ``frame`` and ``target``; the same as ``curves`` and ``covariates``; and the
        truth: ``coef``, ``functional_coef``, ``components``, ``scores``, ``errors``.
    """
    from scipy.signal import lfilter

    check_number("n_samples", n_samples, at_least=1, integer=True)
    check_number("n_points", n_points, at_least=2, integer=True)
    check_number("noise", noise, at_least=0)
    check_number("persistence", persistence, above=-1, below=1)
    denominator = np.r_[1, np.negative(ar)]
    if np.abs(np.roots(denominator)).max(initial=0) >= 1:
        raise ValueError(f"ar={ar} is not stationary.")
    rng = np.random.default_rng(random_state)

    def persistent(width: int) -> Floats:
        shocks = rng.standard_normal((n_samples, width))
        shocks[1:] *= np.sqrt(1 - persistence**2)
        return np.asarray(lfilter([1], [1, -persistence], shocks, axis=0))

    grid = np.linspace(0, 1, n_points)
    frequencies = (np.arange(N_TERMS) + 0.5) * np.pi
    components = np.sqrt(2) * np.sin(frequencies[:, None] * grid)
    gamma = np.array([1, 3 * np.sqrt(1.5)])
    scores = persistent(N_TERMS) / frequencies
    covariates = persistent(len(coef))
    shocks = noise * rng.standard_normal(BURN_IN + n_samples)
    errors = lfilter(np.r_[1, ma], denominator, shocks)[BURN_IN:]
    curves = FDataGrid(scores @ components, grid)
    beta = np.array(coef, dtype=float)
    return Bunch(
        frame=make_frame(curves, covariates),
        target=covariates @ beta + scores[:, :2] @ gamma + errors,
        curves=curves,
        covariates=covariates,
        coef=beta,
        functional_coef=FDataGrid(gamma @ components[:2], grid),
        components=FDataGrid(components, grid),
        scores=scores,
        errors=errors,
    )
