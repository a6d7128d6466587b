"""Intervals, tests and bands, labelled by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from skfda.representation import FData

from .._core.families import GAUSSIAN
from .._core.families.base import LogLink
from .._core.fit import Fit
from .._core.inference.bands import t_table
from .._core.inference.covariance import Covariance
from .._core.inference.estimates import wald_of_levels
from .._core.inference.function_test import FTest
from .._core.inference.wald import wald_statistic
from .._core.runtime import single_thread
from .._core.sampling import Sampling
from .._core.typing import Floats, Ints
from .._inputs.curves import coefficients, on_grid, with_coefficients
from .exposure import ExposureResponse, attributable, exposure_response, readings_of
from .functions import Band, FunctionEstimate, running_sums
from .report import Block, Report

COLUMNS = pd.Index(["coef", "std_err", "t", "p_value", "lower", "upper"])
ASSUMPTIONS = {
    "auto": "Standard errors allow for {dependence}unequal variances.",
    "classical": (
        "Classical standard errors need a constant variance, and errors or covariates "
        "that are independent between rows."
    ),
    "hac": (
        "Textbook sandwich standard errors, Newey and West's for a series; they are too"
        " small when errors and covariates are both persistent, or groups are few."
    ),
}


@dataclass(frozen=True)
class WaldTest:
    """An F test of a linear hypothesis.

    Attributes
    ----------
    null : str
        The hypothesis.
    statistic, p_value : float
        The F statistic and its tail probability. That of a shrunk function is the
        clearer of several, and its p-value is adjusted for the choice.
    df_num, df_denom : float
        Its degrees of freedom, which a robust covariance makes fractional.
    """

    null: str
    statistic: float
    df_num: float
    df_denom: float
    p_value: float


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Report):
    """Standard errors, intervals, tests and bands of a fitted model.

    Attributes
    ----------
    table : DataFrame
        ``coef``, ``std_err``, ``t``, ``p_value``, ``lower`` and ``upper`` of the
        intercept and the covariates. After SCAD, ``selected`` says which were kept, and
        the rest comes from a larger model, so ``coef`` can differ from ``coef_``. A
        covariate with no interval has coefficient 0 and NaN elsewhere.
    cov_type : str
        How the covariance was estimated.
    confidence_level : float
        The level of intervals and bands.
    notes : tuple of str
        What the results assume.
    """

    table: pd.DataFrame
    cov_type: str
    confidence_level: float
    notes: tuple[str, ...]
    _estimated: Ints
    _covariance: Covariance
    _curves: Mapping[str, FunctionEstimate]
    _functions: Mapping[str, FunctionEstimate] = field(default_factory=dict)
    _dummies: Mapping[str, Sequence[str]] = field(default_factory=dict)
    _levels: Mapping[str, Floats | None] = field(default_factory=dict)
    _covariance_of: Callable[[Floats], Covariance] | None = None
    _fit: Fit | None = None

    @property
    def covariance(self) -> pd.DataFrame:
        """Covariance of the coefficients in `table` that were estimated."""
        names = self.table.index[self._estimated]
        return pd.DataFrame(self._covariance.matrix, names, names, copy=True)

    @property
    def df(self) -> "pd.Series[float]":
        """Degrees of freedom of each estimated coefficient's t distribution."""
        return pd.Series(
            self._covariance.df, self.table.index[self._estimated], copy=True
        )

    def wald_test(
        self, hypothesis: Any, value: float | Sequence[float] = 0
    ) -> WaldTest:
        """Test linear restrictions on the coefficients jointly.

        Parameters
        ----------
        hypothesis : str, dict or list of them
            Each restricts one coefficient by name, all dummies of a category by its
            name, or a combination ``{name: weight}``. ``{"a": 1, "b": -1}`` tests that
            two coefficients are equal.
        value : float or list of float, default=0
            What each restricted quantity equals under the null.

        Returns
        -------
        WaldTest

        References
        ----------
        Rao, J. N. K. and Scott, A. J. (1984). On chi-squared tests for multiway
        contingency tables with cell proportions estimated from survey data. Annals of
        Statistics 12, 46-60.
        """
        items = (
            [hypothesis] if isinstance(hypothesis, str | Mapping) else list(hypothesis)
        )
        names = self.table.index[self._estimated].tolist()
        rows: list[Mapping[str, float]] = []
        contrasts, unknown = [], []
        for item in items:
            if isinstance(item, Mapping):
                levels, new = None, [item]
            else:
                levels = self._levels.get(item)
                new = [{name: 1} for name in self._dummies.get(item, [item])]
                unknown += [item] * (levels is None and item in self._levels)
            if levels is None:
                unknown += [name for row in new for name in row if name not in names]
            rows += new
            contrasts.append(np.eye(len(new)) if levels is None else levels)
        if unknown:
            raise ValueError(
                f"{unknown[0]!r} has no estimated constant coefficient to test. Choose "
                f"from {names}."
            )
        matrix = np.array([[row.get(name, 0) for name in names] for row in rows], float)
        if (
            not rows
            or not all(any(row.values()) for row in rows)
            or np.size(value) not in (1, len(rows))
        ):
            raise ValueError(
                "Give at least one restriction, each with a weight that is not zero,"
                " and one value or one for each."
            )
        values = np.broadcast_to(np.asarray(value, dtype=float), len(rows))
        null = " and ".join(
            " + ".join(name if w == 1 else f"{w:g} {name}" for name, w in row.items())
            + f" = {target:g}"
            for row, target in zip(rows, values, strict=True)
        )
        distance = matrix @ self.table["coef"].to_numpy()[self._estimated] - values
        null = null.replace("+ -", "- ")
        dummies = {name for members in self._dummies.values() for name in members}
        if not (self._covariance_of and any(dummies.intersection(row) for row in rows)):
            return _test(null, *wald_statistic(matrix, distance, self._covariance))
        with single_thread():
            *statistic, count = wald_of_levels(
                contrasts, matrix, distance, self._covariance_of
            )
        null += ", apart from what other terms hold" * (count < len(rows))
        return _test(null, *statistic)

    def curve_test(self, name: str | None = None) -> WaldTest:
        """Test that a curve, a smooth term, the trend or a cycle has no effect.

        ``name`` is needed unless the model has one curve, or one function in all.

        References
        ----------
        Rao and Scott (1984), as in `wald_test`.
        """
        name, function = self._pick(name)
        restrictions = np.eye(len(function.coef))
        with single_thread():
            statistic = (
                function.test()
                if function.test
                else wald_statistic(restrictions, function.coef, function.covariance)
            )
        return _test(f"{name} has no effect", *statistic)

    def linearity_test(self, name: str | None = None) -> WaldTest:
        """Test that each reading of a curve acts in a straight line.

        The curve need not be in ``smooth``. ``name`` is needed among several curves.
        """
        name, function = self._pick(name)
        readings_of(name, function)
        if function.linearity is None:
            raise ValueError("This estimator has no test of linearity.")
        with single_thread():
            return _test(f"the effect of {name} is linear", *function.linearity())

    def effect(
        self,
        change: float | FData = 1.0,
        name: str | None = None,
        *,
        window: tuple[float, float] | None = None,
        start: float | FData | None = None,
    ) -> pd.DataFrame:
        """Return what changing a curve does to the linear predictor.

        The data determine such sums of γ far better than γ at a point. With a log
        link, ``np.exp`` of the effect is the ratio of the means.

        Parameters
        ----------
        change : float or FData, default=1.0
            What is added to the curve: a constant, or each of some curves.
        name : str, optional
            The curve; needed among several.
        window : (float, float), optional
            The part of the domain that changes, both ends included; by default all.
        start : float or FData, optional
            The curve before the change: a constant, or each of some curves. A curve in
            ``smooth`` needs it, and the effect of any other does not depend on it.

        Returns
        -------
        DataFrame
            A row for each change, with the columns of `table`.

        References
        ----------
        Wahba, G. (1983). Bayesian "confidence intervals" for the cross-validated
        smoothing spline. Journal of the Royal Statistical Society B 45, 133-150.
        """
        name, function = self._pick(name)
        if function.term is None:
            raise ValueError(f"effect is for curves, and {name!r} is none.")
        contrasts = function.term.change(change, window, start)
        values = function.posterior.table(
            contrasts, self.confidence_level, sums=function.term.is_straight
        )
        scope = function.scope
        labels: Any = [name + f" ({scope})" * bool(scope)]
        for curves in start, change:
            if isinstance(curves, FData) and len(curves) == len(values):
                names = enumerate(curves.sample_names)
                own = [j if given is None else given for j, given in names]
                labels = pd.Index(own, name=scope or None)
        return pd.DataFrame(values, labels, COLUMNS.copy())

    def exposure_response(
        self,
        name: str | None = None,
        *,
        window: tuple[float, float] | None = None,
        reference: float | None = None,
        simultaneous: bool = False,
    ) -> ExposureResponse:
        """Return the effect of holding a curve at each value, against a reference.

        It is a straight line unless the curve is in ``smooth``.

        Parameters
        ----------
        name, window
            The curve and the part of its domain that is held, as in `effect`.
        reference : float, optional
            The value to compare with; by default that of least effect.
        simultaneous : bool, default=False
            Whether the level holds for all values at once.

        Returns
        -------
        ExposureResponse

        References
        ----------
        Gasparrini, A., Scheipl, F., Armstrong, B. and Kenward, M. G. (2017). A
        penalized framework for distributed lag non-linear models. Biometrics 73,
        938-948.
        """
        level, picked = self.confidence_level, self._pick(name)
        family = self._fit.family if self._fit else GAUSSIAN
        with single_thread():
            return exposure_response(
                *picked, family, window, reference, level, simultaneous
            )

    def attributable(
        self,
        name: str | None = None,
        *,
        reference: float | None = None,
        between: tuple[float | None, float | None] | None = None,
    ) -> pd.DataFrame:
        """Return how many of the training rows' events are due to a curve.

        They are those that would not have happened, had its readings been at the
        reference. The events are y times any ``sample_weight``. It needs a log link.

        Parameters
        ----------
        name, reference
            As in `exposure_response`.
        between : (float, float), optional
            Only readings in this range are moved to the reference; None is an open end.

        Returns
        -------
        DataFrame
            The rows ``share`` and ``number``, with ``estimate``, ``lower``, ``upper``
            and the ``reference``, which the limits take as given.

        References
        ----------
        Gasparrini, A. and Leone, M. (2014). Attributable risk from distributed lag
        models. BMC Medical Research Methodology 14, 55.
        """
        if (fit := self._fit) is None or not isinstance(fit.family, LogLink):
            raise ValueError(
                'attributable needs a log link. Fit counts with family="poisson", or '
                "use effect for this response."
            )
        if reference is None:
            reference = self.exposure_response(name).minimum
        level, picked = self.confidence_level, self._pick(name)
        with single_thread():
            return attributable(*picked, fit.design.target, reference, between, level)

    def band(
        self,
        name: str | None = None,
        *,
        simultaneous: bool = False,
        cumulative: bool = False,
    ) -> Band:
        """Return a confidence band for a function.

        With ``n_components="auto"`` a curve's band holds γ itself. After truncation it
        holds only the part of γ that the kept components span; see ``scope``.

        Parameters
        ----------
        name : str, optional
            A curve, a smooth term, ``"trend"``, a cycle, or a covariate whose
            coefficient varies. It is needed as in `curve_test`.
        simultaneous : bool, default=False
            Whether the level holds for the whole function, not point by point.
        cumulative : bool, default=False
            For a curve, whether to give the running sum of γ: the `effect` of one unit
            more from the start up to each point. It is known far better than γ.

        Returns
        -------
        Band

        References
        ----------
        Nychka, D. (1988). Bayesian confidence intervals for smoothing splines. JASA 83,
        1134-1143.

        Sun, J. and Loader, C. R. (1994). Simultaneous confidence bands for linear
        regression and smoothing. Annals of Statistics 22, 1328-1345.
        """
        name, function = self._pick(name)
        if function.term and not function.term.has_graph:
            raise ValueError(
                f"{name} is a function of whole curves, and has no band. Use "
                "curve_test, or predict_interval for given curves."
            )
        basis = on_grid(function.basis)
        contrasts = coefficients(basis).T
        if cumulative:
            contrasts = running_sums(name, function)
        edges = function.posterior.band(
            contrasts, self.confidence_level, simultaneous=simultaneous, sums=cumulative
        )
        centre, lower, upper = (with_coefficients(basis, edge) for edge in edges)
        dates = function.term.dates() if function.term else None
        is_surface = function.term is not None and not function.term.is_straight
        return Band(
            centre,
            lower,
            upper,
            self.confidence_level,
            simultaneous,
            function.scope or "average slope" * is_surface,
            dates,
        )

    def _pick(self, name: str | None) -> tuple[str, FunctionEstimate]:
        functions = {**self._curves, **self._functions}
        if name is None and len(self._curves or functions) == 1:
            name = next(iter(functions))
        if name is None or name not in functions:
            raise ValueError(f"name must be one of {list(functions)}, not {name!r}.")
        return name, functions[name]

    def _shown_table(self) -> pd.DataFrame:
        """Return the table, with the degrees of freedom if any are few."""
        return self.table.assign(df=self.df) if (self.df < 5).any() else self.table

    def _blocks(self) -> tuple[str, list[Block]]:
        title = f"Coefficients with {100 * self.confidence_level:g}% intervals"
        return title, [self._shown_table(), *self.notes]


def assumptions(cov_type: str, sampling: Sampling, corrected: bool) -> list[str]:
    """Return what the standard errors assume."""
    dependence = "serial dependence and " * (sampling.periods is not None)
    if sampling.groups is not None:
        shocks = ", shocks that they share" * sampling.shared_time
        dependence = f"dependence within groups{shocks} and "
    note = ASSUMPTIONS[cov_type].format(dependence=dependence)
    known = "They allow for the correction, with the error variances as known."
    return [note, known] if corrected else [note]


def coefficient_table(
    names: Sequence[str],
    estimated: Ints,
    coef: Floats,
    covariance: Covariance,
    confidence_level: float,
) -> pd.DataFrame:
    """Return the table over ``names``, of which ``coef`` holds those ``estimated``."""
    values = np.full((len(names), len(COLUMNS)), np.nan)
    values[:, 0], variances = 0, covariance.matrix.diagonal()
    values[estimated] = t_table(
        coef, variances, covariance.df, confidence_level, covariance.stretch
    )
    return pd.DataFrame(values, pd.Index(names), COLUMNS.copy())


def _test(null: str, *statistic: float) -> WaldTest:
    test = FTest(*statistic)
    return WaldTest(null, test.statistic, test.df_num, test.df_denom, test.p_value)
