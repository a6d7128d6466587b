"""Simulated data with varying coefficients and noisy covariates."""

from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import toeplitz
from sklearn.utils import Bunch

from .._core.typing import Floats

NAMES = [f"x{k}" for k in range(1, 9)]


def make_varying_coefficient(
    n_samples: int = 400,
    *,
    error_std: float = 0.3,
    design: Literal["uniform", "skewed"] = "uniform",
    random_state: int | np.random.Generator | None = None,
) -> Bunch:
    """Simulate y = φ₀(u) + x'φ(u) + ε, where only z = x + v is observed.

    The eight covariates are Gaussian with unit variance and correlation 0.5^|j-k|.

    Parameters
    ----------
    n_samples : int, default=400
    error_std : float, default=0.3
        Standard deviation of the independent Gaussian errors v.
    design : {"uniform", "skewed"}, default="uniform"
        ``"uniform"``: u is uniform on [0, 1], φ₀ = 0, ε is standard normal and
        φ = (2 sin 2πu, 8u(1 - u), 1.5, -1, 0, 0, 0, 0).

        ``"skewed"``: u is gamma with shape 2, the covariates' means rise with u,
        φ₀ = 3 exp(-u / 2), the variance of ε grows with x4, and
        φ = (3u / (1 + u) - 1 + exp(-(u - 1.5)²), 0, 2 cos(2 log(1 + u)), 1, 0, -0.8,
        0, 0).
    random_state : int, Generator or None, default=None

    Returns
    -------
    Bunch
        ``frame`` holds the index ``u`` and the noisy ``x1`` to ``x8``, ``target`` is y
        and ``measurement_error`` maps each covariate to its error variance. The truth
        is in ``true_frame`` (without errors), ``structure``, and the functions
        ``coef_at(u)`` and ``intercept_at(u)``.

    Examples
    --------
    >>> data = make_varying_coefficient(100, random_state=0)
    >>> data.frame.shape
    (100, 9)
    >>> data.structure["x3"]
    'constant'
    """
    if design not in ("uniform", "skewed"):
        raise ValueError(f'design must be "uniform" or "skewed", got {design!r}.')
    if not error_std >= 0:
        raise ValueError(f"error_std must be at least 0, got {error_std!r}.")
    rng = np.random.default_rng(random_state)
    root = np.linalg.cholesky(toeplitz(0.5 ** np.arange(len(NAMES))))
    x = rng.standard_normal((n_samples, len(NAMES))) @ root.T
    noise = rng.standard_normal(n_samples)
    if design == "uniform":
        u = rng.random(n_samples)
    else:
        u = rng.gamma(2, size=n_samples)
        noise *= np.sqrt((1 + x[:, 3] ** 2) / 2)
        x += 1 + 0.3 * np.log1p(u)[:, None]
    z = x + error_std * rng.standard_normal(x.shape)

    coef_at, intercept_at = partial(_coef_at, design), partial(_intercept_at, design)
    probe = coef_at([0.1, 0.3])
    structure = np.select(
        [probe.nunique() > 1, probe.any()], ["varying", "constant"], "zero"
    )
    return Bunch(
        frame=pd.DataFrame(np.column_stack([u, z]), columns=["u", *NAMES]),
        target=intercept_at(u) + np.sum(x * coef_at(u).to_numpy(), axis=1) + noise,
        measurement_error=dict.fromkeys(NAMES, error_std**2),
        true_frame=pd.DataFrame(np.column_stack([u, x]), columns=["u", *NAMES]),
        structure=pd.Series(structure, index=NAMES, name="structure"),
        coef_at=coef_at,
        intercept_at=intercept_at,
    )


def _coef_at(design: str, index: ArrayLike) -> pd.DataFrame:
    u = np.atleast_1d(np.asarray(index, dtype=float))
    if design == "uniform":
        coef = {
            "x1": 2 * np.sin(2 * np.pi * u),
            "x2": 8 * u * (1 - u),
            "x3": 1.5,
            "x4": -1.0,
        }
    else:
        coef = {
            "x1": 3 * u / (1 + u) - 1 + np.exp(-((u - 1.5) ** 2)),
            "x3": 2 * np.cos(2 * np.log1p(u)),
            "x4": 1.0,
            "x6": -0.8,
        }
    return pd.DataFrame(coef, index=u).reindex(columns=NAMES, fill_value=0.0)


def _intercept_at(design: str, index: ArrayLike) -> Floats:
    u = np.atleast_1d(np.asarray(index, dtype=float))
    return np.zeros_like(u) if design == "uniform" else 3 * np.exp(-u / 2)
