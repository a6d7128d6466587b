"""An unknown smooth function of a whole curve, m(X), beside its linear effect."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from skfda import FDataGrid

from .._core.fit import Fit
from .._core.kernels.linearity import LinearityTest, nonlinear_probes
from .._core.kernels.problem import Problem
from .._core.kernels.stacking import Stack, fit_stack
from .._core.subsets import outward_order, systematic_sample
from .._core.tuning.choice import Search
from .._core.tuning.priors import Priors
from .._core.typing import Floats, Ints
from .._curves.coarse import coarse_readings
from .._inputs.covariates import column_name
from .._inputs.messages import first_few
from .base import Sample, Term
from .functional import CurveTerm

MIN_KERNEL_ROWS = 10
MAX_KERNELS = 5
# The kernels are chosen on at most this many rows; the fit itself uses all.
MAX_ROWS = 1000


class KernelTerm(Term):
    """The eigenfunctions of a stack of kernel ridge regressions on a curve.

    The fit may shrink them further than the stack did, but not less: the likelihood
    would interpolate replicates, and the stack was validated.
    """

    has_graph = False

    def __init__(
        self, curve: CurveTerm, function: int, linear: Fit, sample: Sample
    ) -> None:
        """Take the curve's term, and its number in the fit without kernels."""
        self.curve, self.setting = curve, ("kernel", curve.name)
        self.name = f"kernel({curve.name})"
        curve.has_kernel, curve.may_bend = True, False
        values = self._readings(sample)[sample.timeline.order]
        ranked = outward_order(values)
        rows = ranked[systematic_sample(len(values), MAX_ROWS)]
        problem = Problem.of(linear, function, rows)
        self.stack = stack = fit_stack(values[rows], problem)
        curve.remainder_share = stack.linear_weight
        probes = nonlinear_probes(values, ranked, stack.view)
        self.tests = LinearityTest(linear, function, probes)
        self.basis = FDataGrid(np.zeros((len(stack.means), 2)))
        shrunk, controls = np.hsplit(np.eye(len(stack.means)), [len(stack.ratios)])
        ratios = stack.ratios * len(values) / len(rows)
        max_edf = float(np.sum(ratios / (1 + ratios)))
        self.search = Search(None, Priors([shrunk]), max_edf=max_edf, controls=controls)
        self.squared_bias_bounds = _unlearnt_bias(linear, problem, rows, stack)

    def columns(self, sample: Sample, combination: Floats) -> Floats:
        """Return the functions at the rows' curves, times ``combination``."""
        return self.stack.columns(self._readings(sample), combination)

    def unknown_variance(self, sample: Sample, coef: Floats) -> Floats:
        """Return the variance of m that the training curves leave open."""
        return self.stack.unknown_variance(self._readings(sample), coef)

    def describe(self, count: int) -> dict[str, str]:
        """Return the view of the curves that predicts best."""
        return {"distance": str(self.stack.view)}

    def change(self, *arguments: Any) -> Floats:
        """Refuse, as the effect of a change depends on the curve that changes."""
        raise ValueError(
            f"{self.name} has no one effect. Compare predict before and after a change."
        )

    def _readings(self, sample: Sample) -> Floats:
        name, index = self.curve.name, sample.rows.columns.index
        curves = sample.rows.curves[name]
        return coarse_readings(self.curve.fpca, curves, name, index, sample.scalars)


def _unlearnt_bias(
    linear: Fit, problem: Problem, rows: Ints, stack: Stack
) -> dict[str, float]:
    """Return `Term.squared_bias_bounds` for what the rows cannot learn of m.

    The bias is at most the product of the errors in m and in a covariate's prediction,
    over that covariate's own variance (Chernozhukov and others, 2018). Each squared
    error is edf / n of its noise.
    """
    design, n = linear.design, linear.design.n_rows
    at = design.covariates[linear.support]
    columns = problem.rows.centred(design.table[np.ix_(rows, at)])
    loadings = np.linalg.lstsq(columns, stack.unlearnt)[0]
    edf = np.sum(stack.ratios / (1 + stack.ratios))
    bounds = np.sum(loadings**2, axis=1) * edf / n**2
    return dict(zip((design.names[j] for j in at), bounds.tolist(), strict=True))


def learn_kernels(
    kernel: Any, functions: Sequence[Term], linear: Fit, sample: Sample
) -> list[Term]:
    """Return a term for each named curve; a column stands for all its coordinates."""
    curves = [term for term in functions if isinstance(term, CurveTerm)]
    labels = () if kernel is None else [kernel] if np.isscalar(kernel) else kernel
    names = [str(n) if isinstance(n, bool) else column_name(n) for n in labels]
    aliases = [{term.name, term.name.rpartition("[")[0]} for term in curves]
    if both := [t.name for t in functions if not t.is_straight and t.name in names]:
        raise ValueError(
            f"{first_few(both)} cannot be in both smooth and kernel. Keep it in smooth "
            "to explain its effect, or in kernel to predict."
        )
    if unknown := [name for name in names if not any(name in a for a in aliases)]:
        raise ValueError(
            f"kernel holds {first_few(unknown)}, but it takes the names of curves. "
            f"This model has: {first_few([term.name for term in curves]) or 'none'}."
        )
    named = [t for t, own in zip(curves, aliases, strict=True) if own & set(names)]
    if len(named) > MAX_KERNELS:
        raise ValueError(
            f"kernel names {len(named)} curves, and at most {MAX_KERNELS} work. Leave "
            "the others linear."
        )
    if named and (n := linear.design.n_rows) < MIN_KERNEL_ROWS:
        raise ValueError(
            f"kernel needs at least {MIN_KERNEL_ROWS} rows, not {n}. Set kernel=None."
        )
    return [KernelTerm(t, functions.index(t), linear, sample) for t in named]
