"""Inference on more than two classes, each against the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from .inference import Inference, WaldTest
from .report import Block, Report
from .summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class ClassInference(Report, Mapping[Any, Inference]):
    """Each class's `Inference`, by its label: ``inference["a"].band()``.

    Coefficients are the log odds of a class against all the others.
    """

    _each: Mapping[Any, Inference]

    def __getitem__(self, label: Any) -> Inference:
        return self._each[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._each)

    def __len__(self) -> int:
        return len(self._each)

    @property
    def table(self) -> pd.DataFrame:
        """The coefficients of all classes, with the class as the first index level."""
        return _by_class({label: each.table for label, each in self.items()})

    @property
    def notes(self) -> tuple[str, ...]:
        """What the results assume."""
        return tuple(dict.fromkeys(n for each in self.values() for n in each.notes))

    def curve_test(self, name: str | None = None) -> WaldTest:
        """Test that a curve or another function has no effect on any class.

        This is the clearest of the classes' tests, with Bonferroni's adjustment.
        """
        tests = [each.curve_test(name) for each in self.values()]
        clearest = min(tests, key=lambda test: test.p_value)
        return replace(clearest, p_value=min(len(tests) * clearest.p_value, 1.0))

    def _blocks(self) -> tuple[str, list[Block]]:
        return "Log odds of each class against the rest", [self.table, *self.notes]


def summarise_classes(inference: Any, summaries: Mapping[Any, Summary]) -> Summary:
    """Return one report, with the facts that the classes share and all their tables."""
    first, *others = summaries.values()
    facts = {
        name: fact
        for name, fact in first.facts.items()
        if all(other.facts.get(name) == fact for other in others)
    }
    facts["Method"] = f"logistic, each of {len(summaries)} classes against the rest"
    scalars, functions, *rest = (
        _by_class(dict(zip(summaries, same, strict=True)))
        for same in zip(*(each.tables for each in summaries.values()), strict=True)
    )
    overall = {}
    if len(functions):
        least = functions["p_value"].groupby(level=1, sort=False).min()
        overall = {"p_value": (len(summaries) * least).clip(upper=1)}
    any_class = pd.DataFrame(overall).rename_axis("effect on any class")
    return Summary(
        first.title, facts, inference, (scalars, functions, any_class, *rest)
    )


def _by_class(tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    return pd.DataFrame(pd.concat(dict(tables), names=["class"]))
