"""Tests for an intercept, a trend, a cycle or a bend that a model lacks.

Each candidate is a few columns. They are added to the model together, and each block
is tested with the default covariance, so dependent errors do not pass for a pattern.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import fft, special, stats

from ..inference.covariance import Covariance
from ..inference.hat import Hat
from ..inference.robust import robust_covariance
from ..inference.wald import wald_statistic
from ..levels import LEVEL
from ..linalg import orthogonal_part, orthonormal
from ..tuning.probes import n_smooth_probes
from ..tuning.surface_priors import bend_probes
from ..typing import Floats
from .rows import NO_EVIDENCE, FittedRows, Test

# Of each kind's test: a trend, a cycle and a bend share 5%.
KIND_LEVEL = LEVEL / 3
# Those of a candidate: four polynomials, or two harmonics.
N_COLUMNS = 4
# Only the covariates that look most curved get the costlier test.
N_CURVATURES = 3
# A pattern must be seen about twice to be told from a trend; see the yearly cycle of
# benchmarks/diagnosis.py.
MIN_CYCLES = 1.9


@dataclass(frozen=True, eq=False)
class Omission:
    """A term that the model lacks, with the value of the argument that adds it.

    ``trials`` is the number of candidates of its kind among which it was found.
    """

    argument: Literal["fit_intercept", "trend", "seasonal", "smooth"]
    value: bool | str | float
    columns: Floats
    trials: float = 1
    test: Test = NO_EVIDENCE

    @property
    def matters(self) -> bool:
        """Whether the residuals show it clearly."""
        return self.test.p_value < KIND_LEVEL


def find_omissions(rows: FittedRows) -> list[Omission]:
    """Return the candidates that could be tested, with their adjusted tests."""
    residuals = orthogonal_part(rows.residuals, rows.basis)
    level = Omission("fit_intercept", True, np.ones((len(residuals), 1)))
    candidates = [level] * rows.addable.intercept
    candidates += [*_in_time(rows), *_bends(rows, residuals)]
    tested, left = _test_together(rows, residuals, candidates)
    # Candidates blunt each other's tests, as a trend and a yearly cycle do. So the
    # likeliest of the rest is tested again, beside only those that matter.
    clear = [candidate for candidate in tested if candidate.matters]
    rest = sorted((c for c in tested if not c.matters), key=lambda c: c.test.p_value)
    hopeful = rest[:1]
    if not any(candidate.argument == "seasonal" for candidate in clear):
        hopeful += _strongest_cycle(rows, left)
    again = _test_together(rows, residuals, clear + hopeful)[0]
    return again + rest[1:]


def _in_time(rows: FittedRows) -> list[Omission]:
    times, found = rows.addable.times, []
    if times is None or not (span := np.ptp(times)):
        return []
    if rows.addable.trend:
        found.append(Omission("trend", True, _legendre(times, 1)))
    cycles = {
        name: phases
        for name, (length, phases) in rows.addable.cycles.items()
        if 2 <= length <= span / MIN_CYCLES
    }
    for name, phases in cycles.items():
        # The named cycles get half of the level, and the periodogram's peak the rest.
        columns = _harmonics(phases, N_COLUMNS // 2)
        found.append(Omission("seasonal", name, columns, 2 * len(cycles)))
    return found


def _legendre(values: Floats, lowest: int) -> Floats:
    unit = 2 * (values - values.min()) / np.ptp(values) - 1
    return np.polynomial.legendre.legvander(unit, lowest + N_COLUMNS - 1)[:, lowest:]


def _harmonics(phases: Floats, count: int) -> Floats:
    angles = 2 * np.pi * np.outer(phases, np.arange(1, count + 1))
    return np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(len(phases), -1)


def _bends(rows: FittedRows, residuals: Floats) -> list[Omission]:
    def candidate(position: int) -> Omission:
        # Functions of the ranks give no row much leverage. The bowl comes first.
        powers = _legendre(stats.rankdata(rows.covariates[:, position]), 2)
        return Omission("smooth", rows.names[position], powers, trials)

    def explained(position: int) -> float:
        added = rows.weighted(candidate(position).columns)
        added = orthogonal_part(added, rows.basis)
        return float(np.sum((residuals @ orthonormal(added)) ** 2))

    numeric, curves = rows.addable.numeric, rows.addable.readings
    trials = len(numeric) + len(curves)
    found = [candidate(j) for j in sorted(numeric, key=explained)[::-1][:N_CURVATURES]]
    count = n_smooth_probes(len(residuals), rows.hat.df)
    for name, readings in curves.items():
        probes = bend_probes(readings, rows.weighted, rows.basis, count)
        found.append(Omission("smooth", name, probes, trials))
    return found


def _strongest_cycle(rows: FittedRows, residuals: Floats) -> list[Omission]:
    """Return the peak of the periodogram, once the first autocorrelation is out."""
    times = rows.addable.times
    if times is None or not 2 * MIN_CYCLES < (span := np.ptp(times) + 1) <= 10 * len(
        times
    ):
        return []
    series = np.bincount(np.rint(times - times.min()).astype(np.int64), residuals)
    first = series[1:] @ series[:-1] / (series @ series or 1)
    size = fft.next_fast_len(8 * len(series), real=True)
    power = np.abs(fft.rfft(series[1:] - first * series[:-1], size))
    lowest = int(MIN_CYCLES * size / span)
    length = size / (lowest + np.argmax(power[lowest:]))
    # The peak may be a harmonic, and a whole number of periods is likeliest.
    multiples = length * np.arange(1, 4)
    is_whole = np.abs(multiples - multiples.round()) < multiples * length / (4 * span)
    harmonic = 1 + int(np.argmax(is_whole))
    value = round(length * harmonic) if is_whole.any() else float(f"{length:.5g}")
    columns = _harmonics(times * harmonic / value, 1)
    return [Omission("seasonal", value, columns, 2 * span)]


def _test_together(
    rows: FittedRows, residuals: Floats, candidates: list[Omission]
) -> tuple[list[Omission], Floats]:
    """Return the candidates with their tests, and the residuals that they leave."""
    (n, k), directions = rows.basis.shape, rows.basis[:, :0]
    owners: list[int] = []
    added = []
    for number, candidate in enumerate(candidates):
        columns = rows.weighted(candidate.columns)
        beyond = orthogonal_part(columns, rows.basis)
        for column, new in zip(columns.T, beyond.T, strict=True):
            new -= directions @ (new @ directions)
            # A column that the others nearly hold would blunt their tests too.
            if new @ new > 0.01 * (column @ column) and 2 * (len(owners) + 1) < n - k:
                directions = np.column_stack([directions, new / np.linalg.norm(new)])
                owners.append(number)
                added.append(column)
    if not owners:
        return [], residuals
    hat = Hat.of_basis(np.column_stack([rows.biasing_basis, directions]))
    contrasts = np.linalg.inv(directions.T @ np.transpose(added))
    coef = contrasts @ (residuals @ directions)
    left = orthogonal_part(residuals, directions)
    df = n - hat.basis.shape[1]
    classical = Covariance.plain(left @ left / df * contrasts @ contrasts.T, df)
    robust = robust_covariance(directions, left, rows.sampling, hat, contrasts)
    tested = []
    for number in dict.fromkeys(owners):
        candidate, block = candidates[number], np.flatnonzero(np.equal(owners, number))
        pairs = 2 if candidate.argument == "seasonal" else 1
        importance = 1 / (1 + np.arange(len(block)) // pairs)
        # Both must reject: errors can seem by chance to have little slow variation.
        statistic, df_num, df_denom = max(
            (
                wald_statistic(np.eye(len(block)), coef[block], c.of(block), importance)
                for c in (robust, classical)
            ),
            key=lambda f: special.fdtrc(f[1], f[2], f[0]),
        )
        p_value = candidate.trials * float(special.fdtrc(df_num, df_denom, statistic))
        tested.append(replace(candidate, test=Test(statistic, 0, min(p_value, 1))))
    return tested, left
