"""One function's penalty given the other columns, on rows that may be dependent."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import block_diag

from ..design import submatrix
from ..linalg import column_norms
from ..typing import Floats, Ints
from .choice import Choice, Search
from .components import ComponentPath, bic_path, solve_root
from .confounding import confounding_directions, determined
from .moments import Conditional
from .probes import choose_probes
from .smoothness import Spectrum, average_over_priors, error_if_rough, most_likely
from .sufficient import Inflation, Sufficient

# Below this share of a column's variation, what partialling leaves is rounding.
ROUNDING = 1e-12


def shrink(columns: Conditional, searches: Sequence[Search], pilot: bool) -> Choice:
    """Shrink a function, but not in the directions that predict covariates.

    A ``pilot`` uses the first prior alone, and ignores the covariates.
    """
    search = searches[columns.function]
    assert search.priors is not None
    design, moments, prior = columns.design, columns.moments, search.priors.roots[0]
    regression = _Partialled(columns, columns.gram, columns.given, columns.own[-1:] + 1)
    data = regression.deflated(prior)
    least, most = moments.least_dispersion, search.max_edf
    data = replace(data, least_dispersion=least, max_edf=most)
    # Over time the errors' model tells noise from signal, which may well be rough.
    spectrum = Spectrum(replace(data, has_excess=not search.of_time), prior)
    if pilot:
        found = most_likely(spectrum)
    else:
        found = average_over_priors(spectrum, search.priors)

    combination = found.functions
    penalty = found.penalty
    aliases = design.covariates[:0]
    exposures = design.covariates[:0] if pilot else _exposures(columns, searches)
    if len(exposures) and search.unshrinks_confounders:
        extra, aliases = _confounding(columns, search, exposures)
        combination = np.column_stack([combination, extra])
        # A unit-information prior (Kass and Wasserman, 1995), as BIC's is.
        penalty = np.append(
            penalty, _new_variances(regression.data, extra) / moments.n_events
        )
    inflation = regression.inflation.along(combination) if regression.inflation else 1
    rough, probes, share = search.priors.rough, None, 1.0
    if not pilot:
        probes, share = choose_probes(regression.data, search.priors, design.n_rows)
    # The priors were judged on noisy columns, whose coefficients are attenuated.
    reliability = 1 if pilot else search.reliability
    return Choice(
        combination,
        penalty * inflation * reliability,
        found.error_variance / penalty / reliability**2,
        found.remainder / reliability**2,
        None if rough is None else partial(error_if_rough, spectrum.data, rough),
        probes,
        None if pilot else _component_path(columns, search, data.df),
        aliases,
        share,
        found.sharp,
    )


class _Partialled:
    """The regression of some columns on the function's, beside the ``given`` ones."""

    def __init__(
        self, columns: Conditional, gram: Floats, given: Ints, responses: Ints
    ) -> None:
        self.columns, self.given, m = columns, given, len(columns.own)
        rest, norms = np.append(columns.own, responses), column_norms(gram)[given]
        root = solve_root(submatrix(gram, given), np.eye(len(given)), norms)
        explained = root @ gram[given][:, rest]
        left = submatrix(gram, rest) - explained.T @ explained
        is_real = left.diagonal() > ROUNDING * gram.diagonal()[rest]
        is_real[:m] = True
        df = columns.design.n_rows - int(np.sum(columns.penalty[given] == 0))
        self.floor = ROUNDING * gram.diagonal()[columns.own].max()
        self.slopes = root.T @ explained[:, :m]
        self.data = Sufficient.of(left * np.outer(is_real, is_real), m, self.floor, df)

    @cached_property
    def inflation(self) -> Inflation | None:
        """What dependence does to the noise in the partialled columns."""
        columns = self.columns
        if columns.spread is None:
            return None
        used = np.append(self.given, columns.own)
        net = np.vstack([-self.slopes, np.eye(len(columns.own))])
        plain = net.T @ submatrix(columns.plain, used) @ net
        spread = net.T @ submatrix(columns.spread, used) @ net
        return Inflation(plain, spread, self.floor, columns.design.n_rows)

    def deflated(self, prior: Floats) -> Sufficient:
        """Return the regression, with its evidence reduced for dependence."""
        return (
            self.data.deflated(self.inflation, prior) if self.inflation else self.data
        )


def _exposures(columns: Conditional, searches: Sequence[Search]) -> Ints:
    """Return the covariates and, for a function of time, the columns of all others."""
    of_time = searches[columns.function].of_time
    others = [j for j, other in enumerate(searches) if of_time and not other.of_time]
    return np.append(columns.design.covariates, columns.positions_of(others))


def _confounding(
    columns: Conditional, search: Search, exposures: Ints
) -> tuple[Floats, Ints]:
    """Return the directions that predict the given ``exposures``, and aliases."""
    gram, design, priors = columns.gram, columns.design, search.priors
    assert priors is not None
    if search.controls is not None:
        return search.controls, design.covariates[:0]
    if search.imputed:  # The covariates' own part in the function is taken out.
        net = np.eye(len(gram))
        for j in design.covariates:
            net[j, columns.own] -= search.imputed.get(design.names[j], 0)
        gram = net.T @ gram @ net
    others = np.delete(columns.given, exposures)
    regression = _Partialled(columns, gram, others, exposures)
    directions = confounding_directions(regression.data, priors)
    # Persistent series seem to predict each other, so a find is checked again.
    if directions.size and regression.inflation:
        directions = confounding_directions(
            regression.deflated(priors.roots[0]), priors
        )
    aliases = np.flatnonzero(determined(regression.data))
    # Few distinct curves, each in many rows, determine any covariate of theirs.
    if len(aliases) and (
        search.components is None
        or _n_distinct(columns) <= len(regression.data.root) + len(others) + 2
    ):
        aliases = aliases[:0]
    return directions, aliases


def _new_variances(data: Sufficient, directions: Floats) -> Floats:
    """Return how much directions may vary in new rows, where 1 is as in these.

    Few rows that overlap, as windows of lags do, hardly show the variation of a long
    sum. It is taken to be at least that of a typical direction.
    """
    rank, m = data.root.shape
    if rank < data.df or not directions.size:
        return np.ones(directions.shape[1])
    typical = np.median(np.linalg.eigvalsh(data.root @ data.root.T)) * rank / m
    return np.asarray(np.maximum(typical * np.sum(directions**2, axis=0), 1))


def _n_distinct(columns: Conditional) -> int:
    """Return how many distinct curves the rows have, whatever their weights.

    Rows that are fitted perfectly have no working weight, and do not count.
    """
    own = columns.design.table[:, columns.design.spans[columns.function]]
    sizes = np.einsum("ij,ij->i", own, own)
    own = own[sizes > 1e-8 * sizes.max()]
    # Sums of all columns, since any one may be constant, as where curves start at 0.
    ramp = np.linspace(0, 1, own.shape[1])
    angles = np.arctan2(own @ ramp[::-1], own @ ramp)
    return len(np.unique(angles.round(9))) if own.shape[1] > 2 else len(own)


def _component_path(
    columns: Conditional, search: Search, df: int
) -> ComponentPath | None:
    """Return what truncating a curve would have given."""
    if search.components is None:
        return None
    design, leading = columns.design, search.components[:, : max(df // 2, 1)]
    scores = block_diag(np.eye(len(columns.given)), leading, 1.0)
    gram = scores.T @ columns.gram @ scores
    return bic_path(gram, leading.shape[1], design.n_rows, design.covariates)
