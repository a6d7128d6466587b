"""The tests that suit the rows' sampling, and what they find."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..errors.arma import ArmaProcess
from ..errors.working import fit_working_model
from ..levels import LEVEL
from ..linalg import orthogonal_part, orthonormal
from ..sampling import series_starts
from ..typing import Floats
from . import serial
from .influence import Influence, find_influence
from .omissions import Omission, find_omissions
from .rows import NO_EVIDENCE, FittedRows, Test

MIN_DIAGNOSED_ROWS = 15
MAX_LAGS = 400
MAX_VARIANCE_TERMS = 10


@dataclass(frozen=True)
class Findings:
    """Everything that a diagnosis reports, without the rows' labels.

    Attributes
    ----------
    series : (n,) what was tested: the residuals, or their innovations after GLS.
    process : the errors' linear process; white where rows are not series.
    correlations : (lags, 3) ACF, PACF and their bound.
    shared : the errors' correlation within "groups" and within "dates".
    effective_size : how many independent rows would estimate a mean as well.
    wandering : whether the errors seem not to be stationary.
    persistent, disagreeing : the covariates that depend on their past, and those on
        which least squares and GLS disagree.
    influence : None where the fit is exact.
    """

    series: Floats
    process: ArmaProcess
    effective_size: float
    tests: dict[str, Test] = field(default_factory=dict)
    correlations: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    shared: dict[str, float] = field(default_factory=dict)
    wandering: bool = False
    persistent: tuple[str, ...] = ()
    disagreeing: tuple[str, ...] = ()
    omissions: tuple[Omission, ...] = ()
    influence: Influence | None = None


def examine(rows: FittedRows, lags: int | None = None, model_df: int = 0) -> Findings:
    """Test the residuals at ``lags`` lags; ``model_df`` ARMA parameters made them."""
    residuals, n = rows.residuals, len(rows.residuals)
    model_df += sum(rows.process.order)
    lags = _checked_lags(lags, rows, model_df)
    signal = np.abs(residuals) + (0 if rows.fitted is None else np.abs(rows.fitted))
    if residuals.std() <= 1e-13 * signal.max():
        names = ["ljung_box", "breusch_godfrey", "durbin_watson"] if lags else []
        tests = dict.fromkeys(names, NO_EVIDENCE)
        exact = ArmaProcess(sigma2=0.0)
        return Findings(residuals, exact, n, tests, np.zeros((lags, 3)))

    left = orthogonal_part(residuals, rows.basis)
    errors = rows.errors or fit_working_model(rows.basis, left, rows.sampling)
    white = ArmaProcess(sigma2=float(left @ left) / rows.hat.df)
    process = errors.process if errors.serial else white
    found = Findings(residuals, process, errors.effective_sizes(rows.sampling)[0])
    shares = errors.shares
    effects = {"groups": errors.offsets, "dates": errors.shocks}
    for share, (name, effect) in zip(shares[1:], effects.items(), strict=True):
        if effect:
            found.tests[name] = Test(effect.statistic, 0, effect.p_value)
            found.shared[name] = float(share)
    if lags:
        # Kish's design effect, for products of errors that share a date.
        partners = n / len(errors.shocks.sizes) - 1 if errors.shocks else 0
        design_effect = 1 + partners * shares[2] ** 2
        found = _over_time(rows, found, lags, model_df, design_effect)

    centred = residuals - residuals.mean()
    innovations = found.process.whiten(centred, rows.sampling.positions)
    if test := _breusch_pagan(innovations / innovations.std(), rows):
        found.tests["breusch_pagan"] = test
    omissions = find_omissions(rows)
    for omission in sorted(omissions, key=lambda o: -o.test.p_value):
        found.tests[omission.argument] = omission.test
    return replace(
        found,
        omissions=tuple(omission for omission in omissions if omission.matters),
        influence=find_influence(rows),
    )


def _over_time(
    rows: FittedRows,
    found: Findings,
    lags: int,
    model_df: int,
    design_effect: float,
) -> Findings:
    """Add the findings on serial dependence."""
    periods, applied, n = rows.sampling.positions, rows.process, len(rows.residuals)
    process = found.process
    series = applied.whiten(rows.residuals, periods)
    unit, basis = series / series.std(), rows.biasing_basis
    basis = applied.whiten(basis if basis.size else np.ones((n, 1)), periods)
    squares = process.whiten(rows.residuals - rows.residuals.mean(), periods) ** 2
    tests = found.tests | {
        "ljung_box": serial.ljung_box(unit, periods, lags, model_df, design_effect),
        "breusch_godfrey": serial.breusch_godfrey(
            unit, basis, periods, lags, model_df, design_effect
        ),
        "durbin_watson": serial.durbin_watson(unit, periods, design_effect),
        "arch": serial.breusch_godfrey(
            squares / (squares.mean() or 1), np.ones((n, 1)), periods, min(lags, 5)
        ),
    }
    table = np.column_stack(serial.correlations(unit, periods, lags, design_effect))
    found = replace(found, series=series, tests=tests, correlations=table)
    if not rows.sampling.is_series:
        return found

    def rejecting(name: str, each: list[Test], level: float) -> tuple[str, ...]:
        """Record Bonferroni's test of all covariates; return those that reject."""
        p_values = np.minimum([len(each) * test.p_value for test in each], 1)
        if each:
            tests[name] = replace(each[p_values.argmin()], p_value=p_values.min())
        return tuple(rows.names[j] for j in np.flatnonzero(p_values < level).tolist())

    tests["unit_root"] = serial.unit_root(rows.residuals, rows.basis, process)
    own_past = [serial.ljung_box(x, periods, lags, 0) for x in rows.covariates.T]
    compares = rows.gls_columns is not None and not process.is_white
    return replace(
        found,
        wandering=serial.wanders(process, tests["unit_root"], n),
        persistent=rejecting("covariates", own_past, LEVEL),
        disagreeing=rejecting(
            "hausman", serial.hausman(rows, process) if compares else [], 0.01
        ),
    )


def _checked_lags(lags: int | None, rows: FittedRows, model_df: int) -> int:
    """Return how many autocorrelations to test: 0 where the rows are not series."""
    sampling, (n, k) = rows.sampling, rows.basis.shape
    needed = max(MIN_DIAGNOSED_ROWS, k + 2 * model_df + 8)
    if n < needed:
        raise ValueError(
            f"The data are too short to diagnose: there are {n} rows, and this model "
            f"needs at least {needed}."
        )
    # The order of undated rows in a group means something only to GLS.
    is_ordered = sampling.shared_time or sampling.groups is None or model_df
    if sampling.periods is None or sampling.has_ties or not is_ordered:
        return 0
    positions = sampling.positions
    firsts = series_starts(positions)
    since_first = positions - firsts[firsts.searchsorted(positions, "right") - 1]
    most = min((n - k) // 2, MAX_LAGS, int(since_first.max()))
    if lags is None:
        return min(most, max(min(n // 5, 14), model_df + 4))
    if not model_df < lags <= most:
        raise ValueError(f"lags must be from {model_df + 1} to {most}, not {lags}.")
    return lags


def _breusch_pagan(innovations: Floats, rows: FittedRows) -> Test | None:
    """Regress squared innovations on fitted values, covariates and their squares."""
    from statsmodels.stats.diagnostic import het_breuschpagan

    n, drivers = len(innovations), rows.covariates[:, :MAX_VARIANCE_TERMS]
    if rows.fitted is not None:
        drivers = np.column_stack([rows.fitted, drivers])
    drivers = drivers[:, : max(1, min(MAX_VARIANCE_TERMS, n // 10))]
    drivers = drivers[:, np.ptp(drivers, axis=0) > 0]
    if not drivers.size:
        return None
    if np.ptp(innovations**2) < 1e-8:
        return NO_EVIDENCE
    drivers = (drivers - drivers.mean(axis=0)) / drivers.std(axis=0)
    terms = np.column_stack([drivers, drivers**2 - 1])
    terms = orthonormal(terms[:, terms.std(axis=0) > 1e-10])
    statistic = het_breuschpagan(innovations, np.column_stack([np.ones(n), terms]))[0]
    return Test.chi_squared(statistic, terms.shape[1])
