"""Reports that read as text and as notebook HTML."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping
from html import escape
from typing import Any, TypeAlias

import pandas as pd

# A paragraph, labelled facts, or a table.
Block: TypeAlias = str | Mapping[str, str] | pd.DataFrame
WIDTH = 79


class Report(ABC):
    """A title and blocks. Users' names in them are never read as markup."""

    @abstractmethod
    def _blocks(self) -> tuple[str, list[Block]]:
        """Return the title and the blocks."""

    def __repr__(self) -> str:
        title, blocks = self._blocks()
        return "\n\n".join([f"{title}\n{'=' * len(title)}", *map(_as_text, blocks)])

    def _repr_html_(self) -> str:
        title, blocks = self._blocks()
        body = "".join(map(_as_html, blocks))
        # The classes keep MathJax away from dollar signs in names.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="max-width: 52em">'
            f"<h4>{escape(title)}</h4>{body}</div>"
        )


def _formatted(table: pd.DataFrame) -> pd.DataFrame:
    def cell(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, str):
            return value
        return "" if pd.isna(value) else f"{value:.4g}"

    text = table.map(cell)
    for name in table.columns.intersection(["p_value", "p_linear"]):
        text[name] = [
            "<0.0001" if p < 1e-4 else "" if pd.isna(p) else f"{p:.4f}"
            for p in table[name]
        ]
    return text


def _as_text(block: Block) -> str:
    if isinstance(block, str):
        return textwrap.fill(block, WIDTH)
    if isinstance(block, pd.DataFrame):
        lines = _formatted(block).to_string().splitlines()
        return "\n".join(line.rstrip() for line in lines)
    width = max(map(len, block))
    return "\n".join(f"{label:{width}}  {fact}" for label, fact in block.items())


def _as_html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    if isinstance(block, pd.DataFrame):
        return _formatted(block).to_html(escape=True, border=0)
    left = 'style="text-align: left"'
    rows = "".join(
        f"<tr><th {left}>{escape(label)}</th><td {left}>{escape(fact)}</td></tr>"
        for label, fact in block.items()
    )
    return f"<table>{rows}</table>"
