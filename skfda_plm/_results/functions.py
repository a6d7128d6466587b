"""A fitted function, with the basis and the term that give it meaning."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from skfda.representation import FData

from .._core.fit import FunctionFit
from .._core.inference.covariance import Covariance
from .._core.inference.function_test import FTest
from .._core.inference.posterior import Posterior
from .._core.tuning.choice import Choice
from .._core.typing import Floats
from .._terms.base import Term


@dataclass(frozen=True)
class FunctionEstimate:
    """A function in ``basis``, with the three arguments of its `Posterior`.

    ``test`` is for a function that Wald's test of ``coef`` will not do for.
    """

    basis: FData
    coef: Floats
    covariance: Covariance
    choice: Choice | None = None
    term: Term | None = None
    test: Callable[[], FTest] | None = None

    @cached_property
    def posterior(self) -> Posterior:
        """What bands and effects are computed from."""
        return Posterior(self.coef, self.covariance, self.choice)

    @property
    def scope(self) -> str:
        """That of `Band`."""
        return self.term.scope(len(self.coef)) if self.term else ""


def estimate_function(
    term: Term,
    fit: FunctionFit,
    coef: Floats,
    covariance: Covariance,
    test: Callable[[], FTest] | None,
) -> FunctionEstimate:
    """Return the function that has these coefficients on its chosen columns."""
    return FunctionEstimate(term.basis, coef, covariance, fit.choice, term, test)
