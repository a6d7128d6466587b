"""Each function's choice, revised in turn given the others."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..typing import Floats
from .choice import Choice, Search, counts
from .components import bic_path, first_minimum, validation_path
from .folds import Folds, absent_level_ridge, fold_grams
from .moments import Conditional, Moments
from .shrinking import shrink
from .smoothness import LEAST_SHARE

MAX_SWEEPS = 5


def backfit(
    moments: Moments,
    searches: Sequence[Search],
    folds: Folds,
    start: Sequence[Choice] | None = None,
    *,
    pilot: bool = False,
) -> list[Choice]:
    """Return each function's choice; with ``pilot``, under its first prior alone."""
    choices = list(start or (_start(moments, *each) for each in enumerate(searches)))
    tuned = [j for j, search in enumerate(searches) if search.is_tuned]

    def sweep(functions: list[int], pilot: bool) -> None:
        for j in functions:
            columns = Conditional(moments, choices, j)
            if rule := searches[j].rule:
                choices[j] = _truncate(columns, rule, folds)
            else:
                choices[j] = shrink(columns, searches, pilot)

    if len(tuned) == 1:
        sweep(tuned, pilot)
        return choices
    if pilot or not start:
        sweep(tuned, True)
    # Shrinkage needs no more than that, but numbers of components have to settle.
    for _ in range(MAX_SWEEPS if counts(searches, choices) else 0):
        before = counts(searches, choices)
        sweep(tuned, True)
        if counts(searches, choices) == before:
            break
    # Time goes first, so that the others are not judged by the season that it leaves.
    shrunk = [j for j in tuned if searches[j].priors and not pilot]
    sweep(sorted(shrunk, key=lambda j: not searches[j].of_time), False)
    return choices


def _start(moments: Moments, function: int, search: Search) -> Choice:
    span, m = moments.design.spans[function], moments.design.sizes[2 + function]
    if search.priors is None:
        return Choice.leading(m, 1 if search.rule else m)
    # Lightly shrunk, so that the first function takes nothing from the later ones.
    root = search.priors.roots[0]
    variations = np.sum(moments.gram[span, span] @ root * root, axis=0)
    penalty = np.full(len(variations), 1e-3 * (variations.sum() or 1.0))
    kept = variations >= min(LEAST_SHARE * penalty[0], variations.max())
    return Choice(root[:, kept], penalty[kept], 0 * penalty[kept])


def _truncate(columns: Conditional, rule: str, folds: Folds) -> Choice:
    """Keep the leading columns that the rule asks for."""
    m, design, gram = len(columns.own), columns.design, columns.gram
    if rule == "cv":
        path = validation_path(gram, m, _fold_grams(columns, folds), design.covariates)
    else:
        path = bic_path(gram, m, design.n_rows, design.covariates)
    return Choice.leading(m, first_minimum(path.criterion) + 1, path)


def _fold_grams(
    columns: Conditional, folds: Folds
) -> Iterator[tuple[Floats, Floats, int]]:
    ridge = np.pad(absent_level_ridge(columns.design), (0, 1))
    for batch in fold_grams(columns.design.table, columns.moments.gram, folds):
        for (_, test), training, held_out in zip(*batch, strict=True):
            training = columns.penalised(columns.reduced(training + ridge))
            yield training, columns.reduced(held_out), len(test)
