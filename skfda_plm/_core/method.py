"""What the user asks of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from .families import GAUSSIAN, Family
from .tuning.choice import Search
from .tuning.folds import Folds
from .tuning.scad_selection import Scad
from .typing import Ints

ErrorOrder: TypeAlias = tuple[int, int] | Literal["auto"] | None
# Most turns of steps that depend on each other.
MAX_ROUNDS = 12


@dataclass(frozen=True)
class Method:
    """How to fit a design: ``searches`` has an entry for each of its functions.

    Where covariates were selected beforehand, ``preselection`` has those that are held
    while the functions are tuned, and those that stay in the model.
    """

    searches: Sequence[Search]
    family: Family = GAUSSIAN
    scad: Scad | None = None
    error_order: ErrorOrder = None
    folds: Folds = ()
    preselection: tuple[Ints, Ints] | None = None

    @property
    def validates(self) -> bool:
        """Whether anything is chosen by cross-validation, and so needs ``folds``."""
        rules = [search.rule for search in self.searches]
        return "cv" in [*rules, self.scad and self.scad.alpha]
