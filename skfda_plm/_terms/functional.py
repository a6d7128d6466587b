"""A curve's term, ∫ γ(t) X(t) dt."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from skfda.preprocessing.dim_reduction import FPCA
from skfda.representation import FData

from .._core.fit import FunctionFit
from .._core.tuning.choice import Search
from .._core.tuning.components import ComponentPath
from .._core.typing import Floats, Matrix
from .._curves.blocks import Product
from .._curves.fpca import AlignedFPCA
from .._curves.quadrature import reading_weights
from .._curves.starts import FEWEST_FACTORS
from .._inputs.frame import CURVE, Rows
from .._inputs.messages import counted, first_few
from .._inputs.new_curves import values_like
from .._inputs.parameters import check_count_or_share, check_number
from .base import Sample, Term
from .changes import change_in_columns
from .exposure import Exposure
from .function_space import FEW_CURVES, can_grow, function_space, misses_signal
from .surface import SurfaceTerm

RULES = ("auto", "bic", "cv")
MAX_CANDIDATES = 50
# The components that a shrunk γ draws on; soil spectra need so many.
N_SHRUNK = 40
MAX_CURVES = 50


@dataclass(frozen=True, eq=False)
class FunctionalTerm:
    """One curve's part in a fitted model, ∫ γ(t) X(t) dt.

    Attributes
    ----------
    coef : FData
        The coefficient function γ, in the representation of the curves. For a curve in
        ``smooth`` it is the surface's average slope; see `Inference.exposure_response`.
    edf : float
        Its effective degrees of freedom.
    fpca : AlignedFPCA
        The principal components that were kept. A truncated γ is a combination of
        them; a shrunk one is free to be smooth beyond them.
    n_components : int
        Their number.
    score_coef : ndarray of shape (n_components,)
        The coefficient of each component's score.
    path : ComponentPath or None
        The fits on the first component, two, and so on; None where a count was given.
    n_incomplete, n_missing : int
        How many training curves had missing points, and how many points in all.
    shrunk : bool
        Whether γ was shrunk, as ``"auto"`` does, and not truncated.
    """

    coef: FData
    edf: float
    fpca: AlignedFPCA
    n_components: int
    score_coef: Floats
    path: ComponentPath | None
    n_incomplete: int
    n_missing: int
    shrunk: bool


class CurveTerm(Term):
    """The inner products of a curve with its components, or with a basis for γ."""

    is_curve = True
    _can_grow = False

    def __init__(
        self,
        name: str,
        fpca: AlignedFPCA,
        rule: str | None,
        scalars: Sequence[str],
        values: Matrix,
    ) -> None:
        self.name, self.fpca, self.is_incomplete = name, fpca, any(fpca._gaps)
        self.setting, self._scalars = ("n_components", rule), scalars
        self.may_bend = not fpca._is_sparse
        bounds = zip(scalars, fpca._squared_bias_bounds, strict=False)
        self.squared_bias_bounds = {name: bound for name, bound in bounds if bound}
        if rule == "auto":
            is_few = fpca.n_samples_ <= FEW_CURVES and can_grow(fpca, 0)
            self._set_space(values if is_few else None)
        else:
            self.basis, self.projection = fpca.components_, fpca._projection
            self.search = Search(rule)

    def _set_space(self, values: Matrix | None) -> None:
        fpca = self.fpca
        self.basis, self.projection, components, priors = function_space(fpca, values)
        slopes = (slope @ self.projection for slope in fpca._covariate_slopes)
        imputed = dict(zip(self._scalars, slopes, strict=False))
        # A few readings see most directions of a curve so faintly, and in so few rows,
        # that leaving one unshrunk would make predictions wild.
        is_seen = not fpca._is_sparse or fpca._n_readings >= FEWEST_FACTORS
        self.search = Search(None, priors, components, imputed, is_seen)
        self._can_grow = values is None and can_grow(fpca, len(self.basis))

    def grown(self, sample: Sample, residuals: Floats) -> Term:
        """Return the term in all that the curves show, if its space misses signal."""
        if not self._can_grow:
            return self
        curves = sample.rows.curves[self.name]
        values: Matrix
        if self.is_incomplete or self.fpca._own_times:
            values = self.fpca._expected(curves, self.name, None, sample.scalars)
        else:
            values = values_like(curves, self.fpca.mean_, self.name)
        if not misses_signal(self.fpca, values, self.projection, residuals):
            return self
        grown = copy.copy(self)
        grown._set_space(values)
        return grown

    def columns(self, sample: Sample, combination: Floats) -> Floats:
        """Return the curves' expected inner products, times ``combination``."""
        return self.fpca._project(
            sample.rows.curves[self.name],
            self.projection @ combination,
            f"Curve {self.name!r}",
            sample.rows.columns.index,
            sample.scalars,
        )

    def labels(self) -> list[str]:
        """Return the columns' names."""
        return [f"component {j + 1} of {self.name}" for j in range(len(self.basis))]

    def describe(self, count: int) -> dict[str, str]:
        """Return the share of variance that truncation keeps, and the curves' gaps."""
        facts, (n_incomplete, n_missing) = {}, self.fpca._gaps
        if not self.search.priors:
            facts["of variance"] = (
                f"{self.fpca.explained_variance_ratio_[:count].sum():.1%}"
            )
        if self.fpca._own_times:
            facts["readings"] = f"{self.fpca._n_readings:.1f} a curve"
        elif n_missing:
            facts["missing"] = f"{n_missing} points in {n_incomplete} curves"
        return facts

    def scope(self, count: int) -> str:
        """Return what γ is beside a kernel term, or after truncation."""
        if self.has_kernel:
            return super().scope(count)
        kept = counted(count, "component")
        return "" if self.search.priors else f"projection on {kept}"

    def unknown_variance(self, sample: Sample, coef: Floats) -> Floats:
        """Return the variance that the unobserved parts of the curves leave."""
        curves = sample.rows.curves[self.name]
        return self.fpca._projection_variance(
            curves, self.projection @ coef, sample.scalars
        )

    def calibration_errors(self, sample: Sample, coef: Floats) -> Floats:
        """Return what estimating the model of incomplete curves may have moved."""
        curves, vector = sample.rows.curves[self.name], self.projection @ coef
        return self.fpca._calibration_errors(curves, vector, sample.scalars)

    def change(self, change: Any, window: Any, start: Any) -> Floats:
        """Return how the columns move when the curve does, the same from any start."""
        moved = change_in_columns(self.basis, self.projection, change, window)
        if not isinstance(start, FData):
            check_number("start", start, options=[None])
            return moved
        return moved.repeat(len(start) if len(moved) == 1 else 1, axis=0)

    def fitted(self, fit: FunctionFit) -> FunctionalTerm:
        """Return what users see of the term."""
        components = self.search.components
        count = len(fit.choice.penalty) if components is None else components.shape[1]
        n_incomplete, n_missing = self.fpca._gaps
        return FunctionalTerm(
            super().fitted(fit),
            fit.edf,
            self.fpca._truncated(count),
            count,
            fit.coef[:count] if components is None else fit.coef @ components,
            fit.choice.path,
            n_incomplete,
            n_missing,
            fit.choice.remainder is not None,
        )


def learn_curves(
    sample: Sample,
    n_components: Any,
    *,
    template: FPCA | None,
    sample_weight: Floats | None,
    scalar_names: Sequence[str],
    n_scalars: int,
    n_reserved: int,
    smooth: Sequence[str] = (),
    keeps_readings: bool = False,
) -> list[tuple[Term, Product]]:
    """Return each curve's term, and its columns for the training rows.

    Parameters
    ----------
    sample : the training rows.
    n_components : a count, share or rule, or a dict of them by curve.
    template : an FPCA whose other parameters to use.
    sample_weight : the rows' weights, in the caller's order.
    scalar_names : those of the sample's scalars.
    n_scalars : how many other parameters the model is sure to have.
    n_reserved : how many it may have, which limits the candidates.
    smooth : the names of curves that act through a surface.
    keeps_readings : whether results may need every training reading.
    """
    rows, n = sample.rows, len(sample.timeline.order)
    if len(rows.curves) > MAX_CURVES:
        raise ValueError(
            f"X holds {len(rows.curves)} curves, and at most {MAX_CURVES} work. Drop "
            "some, or pass AlignedFPCA's scores of them as scalar covariates."
        )
    wanted = _by_curve(n_components, list(rows.curves))
    if template is not None and not isinstance(template, FPCA):
        raise TypeError(f"fpca must be a scikit-fda FPCA or None, not {template!r}.")
    inherited = ("reference", "regularization", "components_basis")
    parameters: dict[str, Any] = {
        name: getattr(template, name, None) for name in inherited
    }
    # A search needs some rows for each column that it tries.
    searched = (n - max(n_reserved, n_scalars)) // (2 + len(wanted))
    limits = dict.fromkeys(RULES, max(1, min(MAX_CANDIDATES, searched))) | {
        "auto": N_SHRUNK
    }
    spare = n - n_scalars - len(wanted)

    learnt: list[tuple[Term, Product]] = []
    for name, curves in rows.curves.items():
        choice = wanted[name]
        if name in smooth and choice != "auto":
            raise ValueError(
                f"Curve {name!r} is in smooth, and a surface is shrunk, not truncated. "
                'Set n_components="auto", or give a dict that names other curves only.'
            )
        rule = choice if isinstance(choice, str) else None
        too_many = isinstance(choice, Integral) and int(choice) > spare > 0
        fpca = AlignedFPCA(
            limits[rule] if rule else spare if too_many else choice, **parameters
        )
        values = fpca._fit(
            curves,
            f"Curve {name!r}",
            rows.columns.index,
            exactly=not (rule or too_many),
            weigh=reading_weights,
            sample_weight=sample_weight,
            covariates=sample.scalars,
        )
        if too_many:
            raise ValueError(
                f"n_components={choice} for {name!r} gives more parameters than the "
                f"{n} rows can fit; at most {fpca.n_components_} works."
            )
        spare -= 0 if rule else fpca.n_components_ - 1
        term = CurveTerm(name, fpca, rule, scalar_names, values)
        keeps_all, order = keeps_readings or name in smooth, sample.timeline.order
        term.exposure = Exposure.of(values, fpca.mean_, order, sample_weight, keeps_all)
        if name in smooth:
            surface = SurfaceTerm(term, fpca, term.exposure)
            learnt.append((surface, Product(surface.of_curves(values))))
        else:
            learnt.append((term, Product(values, term.projection)))
    return learnt


def match_curves(terms: Sequence[str], rows: Rows) -> Rows:
    """Return the rows with their curves under the terms' names."""
    curves = rows.curves
    if curves.keys() != set(terms):
        # Bare curves have no name, so they match any one column.
        bare = (
            all(n.partition("[")[0] == CURVE for n in side) for side in (curves, terms)
        )
        columns = {name.partition("[")[0] for name in [*curves, *terms]}
        if len(curves) != len(terms) or not any(bare) or len(columns) > 2:
            raise ValueError(
                f"The model was fitted with the curves [{first_few(terms)}], but X"
                f" holds [{first_few(curves)}]. Pass a frame with the same curve"
                " columns."
            )
        return replace(rows, curves=dict(zip(terms, curves.values(), strict=True)))
    return rows


def only_term(terms: Mapping[str, FunctionalTerm], attribute: str) -> FunctionalTerm:
    """Return the term of a model with one curve."""
    if len(terms) != 1:
        raise AttributeError(
            f"{attribute} belongs to a model with one curve, and this has {len(terms)} "
            f"({first_few(terms)}). Use functional_terms_[name]."
        )
    return next(iter(terms.values()))


def _by_curve(n_components: Any, names: Sequence[str]) -> dict[str, Any]:
    """Return each curve's choice; a column's entry serves all its coordinates."""
    if not isinstance(n_components, Mapping):
        check_count_or_share(n_components, RULES)
        return dict.fromkeys(names, n_components)
    columns = {name: name.rpartition("[")[0] or name for name in names}
    if unknown := [
        key for key in n_components if key not in {*names, *columns.values()}
    ]:
        raise ValueError(
            f"n_components names unknown curves, {first_few(unknown)}. The curves are "
            f"{first_few(names)}."
        )
    for choice in n_components.values():
        check_count_or_share(choice, RULES)
    return {
        name: n_components.get(name, n_components.get(column, "auto"))
        for name, column in columns.items()
    }
