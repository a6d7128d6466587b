"""Coefficients and a criterion along a search."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from matplotlib.axes import Axes

from .._core.typing import Bools, Floats
from .._inputs.state import require_one_response
from ._display import Display, label, legend, whole_ticks, zero_line

N_COLOURS = 10


@dataclass(eq=False)
class _PathDisplay(Display):
    steps: Floats
    chosen: float
    criterion: Floats
    criterion_name: str
    coef: Floats
    names: list[str]
    support: Bools
    choice_name: str = "chosen"
    x_label: ClassVar[str]

    def _layout(self) -> tuple[list[list[int]], tuple[float, float]]:
        return ([[0, 1]], (9, 3.4)) if self.names else ([[0]], (5, 3.4))

    def _draw(self, axes: list[Axes]) -> None:
        for ax in axes:
            self._scale(ax)
            chosen = ax.axvline(self.chosen, color="0.2", linestyle=":")
        axes[-1].plot(self.steps, self.criterion, marker=".", markersize=4)
        label(axes[-1], x=self.x_label, y=self.criterion_name)
        legend(axes[-1], [chosen], [f"{self.choice_name}: {self.chosen:.3g}"])
        if not self.names:
            return
        ax, named = axes[0], np.flatnonzero(self.support)[:N_COLOURS]
        others = np.delete(self.coef, named, axis=0)
        zero_line(ax)
        ax.plot(self.steps, others[others.any(axis=1)].T, color="0.75", linewidth=0.8)
        lines = [
            ax.plot(self.steps, self.coef[j], color=f"C{i}")[0]
            for i, j in enumerate(named)
        ]
        if lines:
            legend(ax, lines, [self.names[j] for j in named])
        label(ax, x=self.x_label, y="coefficient")

    def _scale(self, ax: Axes) -> None:
        whole_ticks(ax)


class PenaltyPathDisplay(_PathDisplay):
    """The SCAD path, its criterion and the chosen alpha.

    Parameters
    ----------
    steps : ndarray of shape (n_alphas,)
        The alphas.
    chosen : float
    criterion : ndarray of shape (n_alphas,)
    criterion_name : str
    coef : ndarray of shape (n_covariates, n_alphas)
    names : list of str
    support : ndarray of bool, shape (n_covariates,)
        The covariates to colour and name.
    choice_name : str, default="chosen"
        What the legend calls ``chosen``.
    """

    x_label = "alpha"

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot the path of a `PartiallyLinearFunctionalRegression` with SCAD."""
        require_one_response(estimator, "A display")
        if not len(estimator.alphas_):
            raise ValueError('The model has no path; fit it with penalty="scad".')
        return cls(
            estimator.alphas_,
            estimator.alpha_,
            estimator.criterion_path_,
            "CV error" if estimator.alpha == "cv" else "extended BIC",
            estimator.coef_path_,
            list(estimator.covariate_names_),
            estimator.support_,
        ).plot(ax)

    def _scale(self, ax: Axes) -> None:
        ax.set_xscale("log" if self.steps.all() else "linear")
        ax.xaxis.set_inverted(True)


class ComponentPathDisplay(_PathDisplay):
    """β and the criterion against a curve's number of components.

    Where β still moves, the components left out confound it. ``"auto"`` keeps them all
    and shrinks, and for it the display shows what truncating would have given.

    Parameters
    ----------
    steps : ndarray of shape (n_candidates,)
        The numbers of components.
    chosen : int
    criterion : ndarray of shape (n_candidates,)
    criterion_name : str
    coef : ndarray of shape (n_covariates, n_candidates)
    names : list of str
    support : ndarray of bool, shape (n_covariates,)
        The covariates to colour and name.
    choice_name : str, default="chosen"
        What the legend calls ``chosen``.
    """

    x_label = "number of components"

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, name: str | None = None, ax: Any = None
    ) -> Self:
        """Plot the search that a fitted model made for one curve.

        ``name`` is needed among several curves.
        """
        require_one_response(estimator, "A display")
        terms = estimator.functional_terms_
        if name not in terms and (name is not None or len(terms) != 1):
            raise ValueError(f"name must be one of {list(terms)}, not {name!r}.")
        term = terms[next(iter(terms)) if name is None else name]
        if term.path is None:
            raise ValueError(
                'The number of components was given. Search it with n_components="bic".'
            )
        return cls(
            term.path.n_components,
            term.n_components,
            term.path.criterion,
            term.path.criterion_name,
            term.path.coef,
            list(estimator.covariate_names_),
            estimator.support_,
            "kept, and shrunk" if term.shrunk else "chosen",
        ).plot(ax)
