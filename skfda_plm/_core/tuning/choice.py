"""Which combinations of a function's columns a model holds, and their penalty."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..design import Design
from ..typing import Floats, Ints
from .components import ComponentPath
from .priors import Priors


@dataclass(frozen=True, eq=False)
class Search:
    """How to choose a function's columns; with neither rule nor priors, all are kept.

    Attributes
    ----------
    rule : "bic" or "cv", to keep the leading ones.
    priors : to shrink instead.
    components : (m, c) principal components, in terms of columns that are shrunk. Their
        path is traced, and a covariate that they determine is reported.
    imputed : by a covariate's name, (m,) how the columns move with it where it stands
        in for unobserved parts of a curve. That is no sign of confounding.
    unshrinks_confounders : whether directions that predict a covariate go unshrunk.
    of_time : whether it is a trend or a cycle. Time confounds curves and smooth terms
        as it does covariates, so the directions that predict those go unshrunk too.
    max_edf : the most effective degrees of freedom that shrinkage may leave.
    controls : (m, c) the directions that predict covariates, where those are known.
    reliability : the share of the columns' variance that is not measurement error.
    """

    rule: str | None = None
    priors: Priors | None = None
    components: Floats | None = None
    imputed: Mapping[str, Floats] = field(default_factory=dict)
    unshrinks_confounders: bool = True
    of_time: bool = False
    max_edf: float = np.inf
    controls: Floats | None = None
    reliability: float = 1.0

    @property
    def is_tuned(self) -> bool:
        """Whether there is anything to choose."""
        return bool(self.rule or self.priors)


@dataclass(frozen=True, eq=False)
class Choice:
    """The r combinations of a function's m columns that the model holds.

    Attributes
    ----------
    combination : (m, r)
    penalty, prior_variance : (r,) of their coefficients.
    remainder : (m, m) covariance of what shrinkage leaves unsettled; None without it.
    error_if_rough : gives the expected squared error (m, m) of any coefficients, were
        the function known to be rough.
    probes, probe_share : (m, q) directions to test it by, as `choose_probes` has them.
    sharp : the probability of points of impact, under which predictions have no such
        ``remainder``.
    path : the search over the number of components.
    aliases : the covariates (0 to d - 1) that the function's columns determine.
    """

    combination: Floats
    penalty: Floats
    prior_variance: Floats
    remainder: Floats | None = None
    error_if_rough: Callable[[Floats], Floats] | None = None
    probes: Floats | None = None
    path: ComponentPath | None = None
    aliases: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    probe_share: float = 1.0
    sharp: float = 0.0

    @classmethod
    def leading(cls, m: int, count: int, path: ComponentPath | None = None) -> "Choice":
        """Return the first columns, with no penalty."""
        return cls(np.eye(m, count), np.zeros(count), np.zeros(count), path=path)


def counts(searches: Sequence[Search], choices: Sequence[Choice]) -> list[int]:
    """Return the numbers of components that a rule chose."""
    return [len(c.penalty) for s, c in zip(searches, choices, strict=True) if s.rule]


def chosen(design: Design, choices: Sequence[Choice]) -> Design:
    """Return the design with each function's chosen columns and their penalty."""
    if all(
        c.remainder is None and len(c.penalty) == len(c.combination) for c in choices
    ):
        return design
    first = design.n_scalars
    sizes = [len(choice.penalty) for choice in choices]
    table = np.empty((design.n_rows, first + sum(sizes) + 1))
    names = [*design.names[:first]]
    table[:, :first], table[:, -1] = design.table[:, :first], design.target
    centres = [design.centres[:first]]
    for span, choice, size in zip(design.spans, choices, sizes, strict=True):
        out = table[:, len(names) : len(names) + size]
        np.matmul(design.table[:, span], choice.combination, out=out)
        centres.append(design.centres[span] @ choice.combination)
        own = design.names[span]
        names += [own[min(j, len(own) - 1)] for j in range(size)]
    return replace(
        design,
        table=table,
        centres=np.concatenate([*centres, design.centres[-1:]]),
        names=names,
        error_covariance=design.combined_errors([c.combination for c in choices]),
        sizes=[*design.sizes[:2], *sizes],
        penalty=np.concatenate([np.zeros(first), *(c.penalty for c in choices)]),
        prior_variance=np.concatenate(
            [np.zeros(first), *(c.prior_variance for c in choices)]
        ),
    )
