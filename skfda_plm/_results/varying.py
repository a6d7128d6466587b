"""Labels and text for a fitted varying-coefficient regression."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from skfda import FDataGrid
from sklearn.exceptions import ConvergenceWarning

from .._core.cached import Cached
from .._core.inference.categories import level_contrasts
from .._core.inference.covariance import Covariance
from .._core.inference.uncertainty import CovarianceType
from .._core.runtime import single_thread
from .._core.typing import Floats
from .._core.varying.coefficients import VaryingFit
from .._core.varying.double_scad import ScadSolutions
from .._core.varying.grid import interpolation
from .._core.varying.kernel import LocalFit
from .._core.varying.paper import Settings, local_linear
from .._core.varying.variables import CONSTANT, VARYING
from .._inputs.messages import first_few
from .._terms.base import Sample
from .._terms.model import Terms
from .functions import FunctionEstimate
from .inference import Inference
from .regression import label_inference
from .selection import category_table
from .summary import Summary, error_facts, function_table

EFFECTS = np.array(["zero", "constant", "varying"])
AFTER_SELECTION = (
    "Constant effects come from a model that keeps dropped covariates as controls, so "
    "their intervals hold whatever was selected, and they can differ from coef_at. A "
    "coefficient that varies has a band, which takes the structure as known."
)


@dataclass(frozen=True, eq=False)
class VaryingResult(Cached):
    """The fit by splines, and the kernel ``estimate`` if that is reported instead."""

    splines: VaryingFit
    terms: Terms
    index_name: str
    settings: Settings
    estimate: LocalFit | None
    scad: ScadSolutions | None

    @cached_property
    def coef(self) -> Floats:
        """What is reported of `VaryingFit.coef`."""
        return self.estimate.coef if self.estimate else self.splines.coef

    @cached_property
    def local(self) -> LocalFit:
        """The kernel estimate, whether or not it is reported."""
        with single_thread():
            return self.estimate or local_linear(self.splines, self.settings)

    @property
    def points(self) -> Floats:
        """The grid of the index."""
        return self.splines.structure.grid.points

    @property
    def structure(self) -> "pd.Series[str]":
        """Each covariate's effect in words."""
        words = EFFECTS[self.splines.structure.by_scalar[self.terms.has_intercept :]]
        return pd.Series(words, self.terms.covariates.names, str, "structure")

    def fitted_attributes(self) -> dict[str, Any]:
        """Return the fit in the user's terms."""
        names, first = self.terms.covariates.names, int(self.terms.has_intercept)
        alphas, structure = self.scad.alphas if self.scad else (0, 0), self.structure
        fit, intercept = self.splines.fit, first * self.coef.T[:1]
        return {
            "structure_": structure,
            "support_": np.array(structure != "zero"),
            "coef_functions_": self._on_index(self.coef.T[first:], names),
            "intercept_function_": self._on_index(intercept, ["intercept"]),
            "alpha_zero_": float(alphas[0]),
            "alpha_constant_": float(alphas[1]),
            "functional_terms_": self.terms.fitted(fit.functions, curves=True),
            "covariate_names_": np.array(names, dtype=object),
            "n_iter_": self.scad.n_iter if self.scad else 1,
        }

    def coef_at(self, index: Floats) -> pd.DataFrame:
        """Return the covariates' coefficients at values of the index."""
        coef = self.coef[:, self.terms.has_intercept :]
        # The difference from a first value keeps constants exact.
        values = coef[0] + interpolation(self.points, index) @ (coef - coef[0])
        labels = pd.Index(index, name=self.index_name)
        return pd.DataFrame(values, labels, self.terms.covariates.names)

    def shift(self, sample: Sample) -> Floats | float:
        """Return what the kernel estimate adds to the splines' mean of each row."""
        if not self.estimate:
            return 0.0
        linear, first = self.terms.covariates, int(self.terms.has_intercept)
        index = sample.scalars[:, linear.encoding.names.index(self.index_name)]
        slopes = interpolation(self.points, index) @ (self.coef - self.splines.coef)
        slopes[:, first:] *= linear.columns(sample.scalars)
        return np.asarray(slopes.sum(axis=1))

    def inference(self, cov_type: CovarianceType, confidence_level: float) -> Inference:
        """Return the table of constant effects, and a function for every scalar."""
        fit = larger = self.splines.fit
        valid, effects = fit.support, self.splines.structure.by_scalar
        if cov_type != "classical":
            larger, valid = self.splines.with_controls()
        whole = label_inference(larger, self.terms, cov_type, confidence_level)
        table, constants = whole.table, valid + self.terms.has_intercept
        constants = constants[effects[constants] < VARYING]
        shown = np.flatnonzero(np.isin(whole._estimated, constants))
        estimated = whole._estimated[shown]
        table.iloc[np.delete(np.arange(len(table)), estimated)] = np.nan
        table.loc[(effects < VARYING) & table["coef"].isna(), "coef"] = 0

        flat = self._on_index(np.ones((1, len(self.points))))
        functions, df = {}, whole.df.reindex(table.index, fill_value=1)
        for name, coef, spread in table[["coef", "std_err"]].fillna(0).itertuples():
            covariance = Covariance.plain(np.full((1, 1), spread**2), df[name])
            functions[name] = FunctionEstimate(flat, np.full(1, coef), covariance)
        covariance = fit.covariance(cov_type, np.eye(len(fit.solution.coef)))
        for j in np.flatnonzero(effects == VARYING).tolist():
            parts = self.splines.posterior(j, covariance, self.coef[:, j])
            basis = self._on_index(parts[0])
            functions[table.index[j]] = FunctionEstimate(basis, *parts[1:])
        levels = level_contrasts(larger, estimated - self.terms.has_intercept)
        picks = np.eye(len(whole._estimated))[shown]
        return replace(
            whole,
            notes=(*whole.notes, *[AFTER_SELECTION] * (cov_type != "classical")),
            _estimated=estimated,
            _covariance=whole._covariance.of(shown),
            _functions=functions,
            _levels=dict(zip(whole._levels, levels, strict=True)),
            _covariance_of=partial(_among, whole, picks),
        )

    def summary(self, inference: Inference, residuals: Floats, rows: str) -> Summary:
        """Return the report: the structure, then the effects."""
        fit, found, structure = self.splines.fit, self.splines.structure, self.structure
        method = "penalised splines"
        if local := self.estimate:
            method = f"{self.settings.kernel} kernel, bandwidth {local.bandwidth:.4g}"
            if share := self._widened_share():
                method += f", widened for {share:.1%} of the rows"
        if fit.design.error_covariance is not None:
            method += ", corrected for measurement error"
        counts = (f"{np.sum(structure == word)} {word}" for word in EFFECTS[::-1])
        weights, y = found.grid.weights, fit.design.target
        left = weights @ residuals**2
        total = weights @ (y - self.terms.has_intercept * weights @ y / len(y)) ** 2
        (low, high), scad = self.points[[0, -1]], self.scad
        facts = {
            "Rows": rows,
            "Index": f"{self.index_name}, from {low:.6g} to {high:.6g}",
            "Method": method,
            **error_facts(fit, inference.cov_type),
            "Structure": ", ".join(counts),
            "Penalty": scad and "SCAD, alphas {:.4g} and {:.4g}".format(*scad.alphas),
            "Zero": first_few(structure.index[structure == "zero"]),
            "Collinear, so zero": first_few(structure.index[found.aliases]),
            "R²": f"{1 - left / total if total else 1:.4f}",
            "Residual RMS": f"{np.sqrt(left / len(y)):.4g}",
            "Intervals": f"{100 * inference.confidence_level:g}%",
        }
        constants = inference._shown_table().dropna(subset="std_err")
        at = np.unique(found.grid.shares.cumsum().searchsorted(np.arange(0.1, 1, 0.2)))
        along = pd.DataFrame(self.coef[at], self.points[at], inference.table.index).T
        along.columns = along.columns.map("{:.4g}".format).rename(
            f"at {self.index_name}"
        )
        own = slice(self.splines.n_curves)
        tables = (
            constants.assign(effect=structure[constants.index]),
            along[found.by_scalar > CONSTANT],
            function_table(self.terms.functions[own], fit.functions[own], inference),
            category_table(self.terms.covariates, inference),
        )
        shown = {label: fact for label, fact in facts.items() if fact}
        return Summary("Varying-coefficient regression", shown, inference, tables)

    def warn_of_shortfalls(self) -> None:
        """Warn where the data or the solver fell short of what was asked for."""
        if self.scad and not self.scad.converged:
            warnings.warn(
                f"ADMM did not converge in max_iter={self.scad.n_iter} iterations. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=4,
            )
        for name, low, high in self.splines.structure.mostly_error():
            warnings.warn(
                f"The measurement error of {name!r} accounts for (nearly) all the "
                f"variation for some {self.index_name} from {low:.4g} to {high:.4g}, "
                "so estimates there are unreliable. If its variance changes with the "
                "index, take the covariate's logarithm, or fit that stretch apart.",
                stacklevel=4,
            )
        if self.settings.bandwidth and (share := self._widened_share()) > 0.2:
            warnings.warn(
                f"The windows of {share:.0%} of the rows were too sparse or too noisy, "
                'and were widened; see local_bandwidths_. Set bandwidth="auto".',
                stacklevel=4,
            )

    def _widened_share(self) -> float:
        shares = self.splines.structure.grid.shares
        return float(shares @ (self.local.widths > self.local.bandwidth))

    def _on_index(self, values: Floats, names: list[str] | None = None) -> FDataGrid:
        """Return rows of values on the grid as functions of the index."""
        return FDataGrid(
            np.array(values),
            self.points.copy(),
            argument_names=(self.index_name,),
            sample_names=names,
            extrapolation="bounds",
        )


def _among(whole: Inference, picks: Floats, contrasts: Floats) -> Covariance:
    """Return the covariance of contrasts of some of a table's coefficients."""
    assert whole._covariance_of is not None
    return whole._covariance_of(contrasts @ picks)
