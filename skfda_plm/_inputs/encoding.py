"""From a table's columns to covariates, with each category as dummies."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._core.typing import Floats, Ints
from .covariates import NUMERIC, Columns, check_unique
from .labels import typed_like
from .messages import first_few, first_rows

MAX_LEVELS = 1000
MAX_DUMMY_CELLS = 10**8


@dataclass(frozen=True)
class Encoding:
    """How the columns seen in training become covariates.

    ``levels`` holds each category's levels, and ``dummies`` the positions of its
    columns in ``names``.
    """

    columns: list[str]
    named: bool
    levels: dict[str, pd.Index]
    names: list[str]
    dummies: dict[str, range]

    @classmethod
    def learn(cls, table: Columns, fit_intercept: bool) -> "Encoding":
        """Code each category against its first observed level."""
        n = len(table.numbers)
        levels, dummies, names = {}, {}, []
        needs_baseline = fit_intercept
        for column in table.names:
            if column not in table.categories:
                names.append(column)
                continue
            values = table.categories[column].remove_unused_categories()
            seen = levels[column] = values.categories
            most = min(MAX_LEVELS, max(n // 2, 2), MAX_DUMMY_CELLS // n)
            if len(seen) > most:
                raise ValueError(
                    f"Category {column!r} has {len(seen)} levels, and {n} rows allow at"
                    f" most {most}. If it identifies subjects or sites, pass"
                    f" groups={column!r}; otherwise merge rare levels."
                )
            coded = seen[1:] if needs_baseline and len(seen) > 1 else seen
            dummies[column] = range(len(names), len(names) + len(coded))
            names += [f"{column}_{level}" for level in coded]
            needs_baseline = True
        check_unique(names + ["intercept"] * fit_intercept)
        return cls(table.names, table.named, levels, names, dummies)

    def apply(self, table: Columns) -> Floats:
        """Return the covariates (n, len(names)), matching columns by name."""
        numbers, names = table.numbers, table.names
        if names != self.columns and set(names) == set(self.columns):
            positions = {name: j for j, name in enumerate(names)}
            names = self.columns
            numbers = numbers[:, [positions[name] for name in names]]
        elif len(names) != len(self.columns) or (
            names != self.columns and self.named and table.named
        ):
            self._refuse_columns(names)
        if not self.levels and not table.categories:
            return numbers
        parts = []
        for j, (column, given) in enumerate(zip(self.columns, names, strict=True)):
            values = table.categories.get(given)
            if column in self.levels:
                labels = numbers[:, j] if values is None else values
                parts.append(self._coded(column, labels, table.index))
            elif values is None:
                parts.append(numbers[:, j : j + 1])
            elif values.categories.inferred_type in NUMERIC:
                parts.append(np.asarray(values, np.float64)[:, None])
            else:
                raise TypeError(
                    f"Column {given!r} held numbers in fit, but now holds text or "
                    "categories. Convert it with pd.to_numeric."
                )
        return np.hstack(parts)

    def positions(self, wanted: Any, parameter: str) -> Ints:
        """Return the positions of covariates given by name, category or position."""
        found: set[int] = set()
        items: Any = [wanted] if np.isscalar(wanted) else wanted
        for item in () if wanted is None else items:
            is_position = isinstance(item, Integral) and not isinstance(item, bool)
            if is_position and -len(self.names) <= int(item) < len(self.names):
                found.add(int(item) % len(self.names))
            elif isinstance(item, str) and item in self.dummies:
                found.update(self.dummies[item])
            elif isinstance(item, str) and item in self.names:
                found.add(self.names.index(item))
            else:
                raise ValueError(
                    f"{parameter} holds {item!r}, which is neither the name nor the "
                    f"position of a covariate. They are {first_few(self.names)}."
                )
        return np.array(sorted(found), dtype=np.int64)

    def _coded(self, column: str, values: Any, index: pd.Index | None) -> Floats:
        levels, values = self.levels[column], pd.Categorical(values)
        given = values.categories
        given = given if given.identical(levels) else typed_like(given, levels)
        codes = levels.get_indexer(given)[values.codes]
        if (codes < 0).any():
            raise ValueError(
                f"Category {column!r} has levels unseen in fit,"
                f" {first_few(values[codes < 0].unique())}, in"
                f" {first_rows(codes < 0, index)}. Map them to one of"
                f" {first_few(levels)}, or refit."
            )
        coded = np.arange(len(levels))[-len(self.dummies[column]) :]
        return np.asarray(codes[:, None] == coded, dtype=np.float64)

    def _refuse_columns(self, names: list[str]) -> None:
        if not names:
            raise ValueError(
                f"The model was fitted with covariates ({first_few(self.columns)}), but"
                " got none. Pass covariates=Z. scikit-learn's scorers and searches do"
                " not pass it on, so give them one frame: X = make_frame(curves, Z)."
            )
        absent = first_few(c for c in self.columns if c not in names) or "none"
        unknown = first_few(c for c in names if c not in self.columns) or "none"
        raise ValueError(
            f"X has {len(names)} features, but prediction is expecting "
            f"{len(self.columns)} features as input, not counting curves. Missing "
            f"columns: {absent}. Unexpected columns: {unknown}."
        )
