"""Designs whose every trait is drawn at random, for the audit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import norm, poisson
from skfda import FDataGrid

from skfda_plm import make_frame

CURVES = ("Brownian", "smooth", "lags", "spectra")
SHAPES = ("line", "wave", "bump", "decay", "reading", "difference", "peak", "zero")
RESPONSES = ("number", "class", "count")
STRUCTURES = ("none", "undated series", "series", "subjects", "panel")
N_TEST = 500


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pick(rng, options):
    return options[rng.integers(len(options))]


def autoregression(shocks, ar):
    """Return AR(1) columns with the variance of the shocks."""
    shocks = shocks.copy()
    shocks[1:] *= np.sqrt(1 - ar**2)
    return lfilter([1], [1, -ar], shocks, axis=0)


@dataclass
class Rows:
    """How n rows depend on each other, and the arguments that tell an estimator so."""

    structure: str
    n: int
    size: int = 1  # Rows in a group.

    @classmethod
    def draw(cls, rng, n, structure):
        size = {
            "subjects": rng.integers(2, 7),
            "panel": int(n ** rng.uniform(0.4, 0.6)),
        }
        size = int(size.get(structure, 1))
        return cls(structure, n // size * size, size)

    @property
    def arguments(self):
        return {
            "none": {"time": None},
            "subjects": {"time": None, "groups": "group"},
            "panel": {"groups": "group"},
        }.get(self.structure, {})

    @property
    def index(self):
        group, visit = np.divmod(np.arange(self.n), self.size)
        dates = pd.date_range("2015-01-01", periods=self.n)
        if self.structure == "series":
            return dates
        if self.size == 1:
            return pd.RangeIndex(self.n)
        visit = dates[visit] if self.structure == "panel" else visit
        return pd.MultiIndex.from_arrays([group, visit], names=["group", "visit"])

    def normal(self, rng, width):
        """Return standard normal columns, with a dependence of their own strength."""
        values, ar = rng.standard_normal((self.n, width)), rng.uniform(0, 0.8)
        if self.structure == "none":
            return values
        if self.size == 1:
            return autoregression(values, ar)
        values = values.reshape(self.size, self.n // self.size, width)
        if self.structure == "panel":
            shared, shocks = (
                rng.uniform(0, 0.4),
                rng.standard_normal(values[:, :1].shape),
            )
            values = (1 - shared) ** 0.5 * values + shared**0.5 * shocks
            values = autoregression(values, ar)
        share, levels = rng.uniform(0, 0.7), rng.standard_normal(values[0].shape)
        values = (1 - share) ** 0.5 * values + share**0.5 * levels
        return values.transpose(1, 0, 2).reshape(self.n, width)


def bump(t, centre, width):
    return np.exp(-(((t - centre) / width) ** 2))


def curve_root(rng, t, kind):
    """Return R, such that standard normal rows times R are curves; and a weak peak."""
    apart, peak = np.abs(t - t[:, None]), None
    if kind == "spectra":
        step = t[1] - t[0]
        broad = [
            bump(t, rng.uniform(), rng.uniform(0.1, 0.4))
            for _ in range(rng.integers(3, 8))
        ]
        narrow = [
            log_uniform(rng, 0.02, 0.2)
            * bump(t, rng.uniform(0.05, 0.95), max(rng.uniform(0.01, 0.04), step))
            for _ in range(rng.integers(2, 8))
        ]
        noise = log_uniform(rng, 3e-4, 1e-2) * np.eye(len(t))
        return np.vstack([*broad, *narrow, noise]), len(broad)
    if kind == "Brownian":
        covariance = np.minimum(t, t[:, None]) + t[1]
    elif kind == "smooth":
        covariance = np.exp(-((apart / log_uniform(rng, 0.05, 0.4)) ** 2))
        covariance += log_uniform(rng, 1e-4, 0.05) * np.exp(-apart / 0.05)
    else:
        covariance = rng.uniform(0, 0.9) ** np.rint(apart / t[1])
    return np.linalg.cholesky(covariance).T, peak


def draw_gamma(rng, t, shape, root, peak):
    """Return what each reading adds, scaled to a signal of variance 1."""
    at, unit = rng.integers(len(t) - 1), np.eye(len(t))
    if shape == "peak":  # The best linear reading of one weak peak's height.
        gamma = np.linalg.solve(root.T @ root, root[peak])
    else:
        gamma = {
            "line": rng.normal() + rng.normal() * (2 * t - 1),
            "wave": np.sin(2 * np.pi * (rng.uniform(0.5, 4) * t + rng.uniform())),
            "bump": bump(t, rng.uniform(), log_uniform(rng, 0.03, 0.25)),
            "decay": np.exp(-log_uniform(rng, 2, 20) * t),
            "reading": unit[at],
            "difference": unit[at] - unit[at + 1],
            "zero": 0 * t,
        }[shape]
    return gamma / (np.linalg.norm(root @ gamma) or 1)


@dataclass
class Design:
    """A training set, independent test rows, and the truth behind both.

    ``predictor`` and ``test_predictor`` are on the scale of the link, and so are
    ``gamma``, on the curves' grid, and ``beta``. ``errors`` are standard normal.
    """

    traits: dict
    arguments: dict
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    predictor: np.ndarray
    test_predictor: np.ndarray
    errors: np.ndarray
    gamma: np.ndarray
    beta: np.ndarray
    rows: Rows


def draw_design(
    rng,
    response="number",
    *,
    structure=None,
    curves=None,
    shape=None,
    n=None,
    points=None,
):
    """Return a design; the traits that are not given are drawn."""
    structure = structure or pick(rng, STRUCTURES)
    rows = Rows.draw(rng, n or round(log_uniform(rng, 30, 800)), structure)
    t = np.linspace(0, 1, points or round(log_uniform(rng, 15, 250)))
    curves = curves or pick(rng, CURVES)
    shape = shape or pick(
        rng, [s for s in SHAPES if s != "peak" or curves == "spectra"]
    )
    root, peak = curve_root(rng, t, curves)
    gamma, noise = draw_gamma(rng, t, shape, root, peak), log_uniform(rng, 0.03, 2)
    d, related = rng.integers(0, 4), pick(rng, [0, rng.uniform(0.3, 0.8)])
    beta = rng.normal(0, 0.3, d)
    slopes = np.zeros((len(t), d))
    for j in range(d):
        slopes[:, j] = draw_gamma(rng, t, pick(rng, SHAPES[:4]), root, peak)

    def sample(rows):
        values = rows.normal(rng, len(root)) @ root
        if curves == "lags" and "series" in rows.structure:  # Windows of one series.
            series = rng.standard_normal(rows.n + len(t) - 1)
            series = autoregression(series, (root.T @ root)[0, 1])
            values = np.lib.stride_tricks.sliding_window_view(series, len(t))[:, ::-1]
        scalars = related * values @ slopes
        scalars += (1 - related**2) ** 0.5 * rows.normal(rng, d)
        frame = make_frame({"x": FDataGrid(values.copy(), t)})
        for j in range(d):
            frame[f"z{j}"] = scalars[:, j]
        signal = values @ gamma + scalars @ beta
        return frame.set_axis(rows.index), signal, rows.normal(rng, 1)[:, 0]

    (X, signal, errors), (X_test, test_signal, test_errors) = map(
        sample, (rows, Rows("none", N_TEST))
    )
    respond, offset, scale = _response(rng, response, noise, signal)
    predictor, test_predictor = offset + scale * signal, offset + scale * test_signal
    y, y_test = respond(predictor, errors), respond(test_predictor, test_errors)
    traits = {"n": rows.n, "points": len(t), "curves": curves, "shape": shape}
    traits |= {"noise": noise, "rows": structure, "covariates": d, "related": related}
    return Design(
        traits,
        rows.arguments | ({"family": "poisson"} if response == "count" else {}),
        X,
        y,
        X_test,
        y_test,
        predictor,
        test_predictor,
        errors,
        scale * gamma / t[1],
        scale * beta,
        rows,
    )


def _response(rng, response, noise, signal):
    """Return y as a function of predictor and errors, and the predictor's line.

    Classes and counts are quantiles at the errors' ranks, so their marginal
    distributions are exactly logistic and Poisson, however the rows depend.
    """
    if response == "number":
        return lambda predictor, errors: predictor + noise * errors, rng.normal(), 1.0
    if response == "class":
        scale, share = 1.8 / noise, pick(rng, [0.5, rng.uniform(0.12, 0.5)])
        offset = brentq(lambda a: expit(a + scale * signal).mean() - share, -1e3, 1e3)
        return lambda at, errors: 1.0 * (norm.cdf(errors) < expit(at)), offset, scale
    scale, events = rng.uniform(0.1, 1), log_uniform(rng, 5, 50 * len(signal))
    offset = np.log(events / np.exp(scale * signal).sum())
    return lambda at, errors: poisson.ppf(norm.cdf(errors), np.exp(at)), offset, scale
