"""The tests of a curve that has a kernel term."""

from dataclasses import replace
from functools import partial

from .._core.inference.uncertainty import CovarianceType
from .._terms.kernel import KernelTerm
from .._terms.model import Terms
from .inference import Inference


def with_kernel_tests(
    inference: Inference, terms: Terms, cov_type: CovarianceType
) -> Inference:
    """Test each kernel term for linearity, and its curve for any effect at all."""
    curves, others = dict(inference._curves), dict(inference._functions)
    for term in terms.functions:
        if isinstance(term, KernelTerm):
            bends, name = (
                partial(term.tests.nonlinear_effect, cov_type),
                term.curve.name,
            )
            acts = partial(term.tests.any_effect, cov_type)
            curves[name] = replace(curves[name], test=acts, linearity=bends)
            others[term.name] = replace(others[term.name], test=bends)
    return replace(inference, _curves=curves, _functions=others)
