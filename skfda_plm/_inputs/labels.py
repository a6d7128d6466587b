"""Rows are paired by position, so labels that say otherwise are refused."""

from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd

from .._core.typing import Bools
from .instants import DAY, read_dates
from .messages import first_few, first_rows, shown


def labels_of(data: Any) -> pd.Index | None:
    """Return the index of a pandas object."""
    return data.index if isinstance(data, pd.Series | pd.DataFrame) else None


def is_default(index: pd.Index) -> bool:
    """Return whether an index only numbers its rows from 0."""
    return index.dtype.kind in "iu" and index.equals(pd.RangeIndex(len(index)))


def detail(index: pd.Index) -> tuple[int, bool, bool]:
    """Return a key that is larger for an index that says more about its rows."""
    return index.nlevels, index.dtype.kind not in "iu", not is_default(index)


def says_more(index: pd.Index, other: pd.Index) -> bool:
    """Return whether, of two indexes that agree, the first says more about the rows."""
    return detail(index) > detail(other)


def levels(index: pd.Index) -> list[pd.Index]:
    """Return each level's labels, one for each row."""
    return [index.get_level_values(j) for j in range(index.nlevels)]


def typed_like(labels: pd.Index, known: pd.Index) -> pd.Index:
    """Replace each label that spells a known one, as "7" does 7, by that one.

    Text that differs from known text in spelling alone may be a slip or a new label,
    and is refused.
    """
    parts = []
    for new, old in zip(levels(labels), levels(known), strict=True):
        seen = old.dropna().unique().tolist()
        exact, distinct = set(map(repr, seen)), new.dropna().unique().tolist()
        others = [x for x in distinct if repr(x) not in exact]
        spelt = {_spelling(label): label for label in seen} if others else {}
        matches = {x: spelt[_spelling(x)] for x in others if _spelling(x) in spelt}
        if len(spelt) < len(seen):  # Training itself told "1.1" from "1.10".
            matches = {x: str(x) for x in matches if repr(str(x)) in exact}
        texts = {x: y for x, y in matches.items() if type(x) is type(y) is str}
        matches = {x: y for x, y in matches.items() if x not in texts}
        if slips := [x for x in texts if texts[x] not in distinct]:
            fitted = first_few(texts[x] for x in slips)
            raise ValueError(
                f"The labels {first_few(slips)} were {fitted} in fit. Spell them alike "
                "or, if they are new ones, rename them."
            )
        if matches:
            new = new.map({x: matches.get(x, x) for x in distinct})
        parts.append(new)
    return pd.MultiIndex.from_arrays(parts) if len(parts) > 1 else parts[0]


def _spelling(label: Any) -> Decimal | str:
    """Return what a label shares with its other forms, such as "007", 7 and 7.0."""
    if isinstance(label, bytes):
        label = label.decode(errors="replace")
    text = str(int(label) if isinstance(label, bool) else label)
    text = text.strip().casefold().removesuffix(" 00:00:00")
    with suppress(InvalidOperation):
        if (number := Decimal(text)).is_finite():
            return number
    return text


def check_same_labels(
    other: Any, index: pd.Index | None, name: str, owner: str = "X"
) -> None:
    """Refuse a pandas object whose labels are not those of ``index``, row for row."""
    own = labels_of(other)
    if index is None or own is None or len(own) != len(index):
        return
    kinds = ["i" if i.dtype.kind in "iuf" else i.dtype.kind for i in (own, index)]
    alike = kinds[0] == kinds[1] and own.nlevels == index.nlevels
    # Splitting turns a default index into any numbers, which say nothing of dates.
    if kinds.count("i") == 1 or (alike and own.equals(index)):
        return
    fewer, more = sorted((levels(own), levels(index)), key=len)
    differ = np.any(
        [min((_differ(a, b) for b in more), key=np.sum) for a in fewer], axis=0
    )
    if not differ.any():
        return
    is_reordered = alike and own.isin(index).all()
    is_numbered = is_default(own) or is_default(index)
    if is_numbered and not (is_reordered and index.isin(own).all()):
        return
    first = int(np.argmax(differ))
    fault = "the same labels in another order" if is_reordered else "other labels"
    remedy = (
        f"Align it with {name}.loc[X.index]"
        if is_reordered and own.is_unique and owner == "X"
        else "Put both in one table, so that they are sorted and dropped together"
    )
    raise ValueError(
        f"Compared with {owner}, {name} has {fault}, in {first_rows(differ, index)}: "
        f"{shown(own[first])} would be paired with {shown(index[first])}. {remedy}. "
        "If rows do match by position, as after a shift or in permutation_test_score, "
        f"pass {name}.to_numpy()."
    )


def _differ(a: pd.Index, b: pd.Index) -> Bools:
    """Return where two levels differ, comparing dates however they are held."""
    first, second = read_dates(a), read_dates(b)
    if first is None or second is None:
        codes, _ = pd.factorize(np.r_[a.to_numpy(object), b.to_numpy(object)])
        return np.asarray(codes[: len(a)] != codes[len(a) :])
    missing = np.isnan(first.local) | np.isnan(second.local)
    differ = np.isnan(first.local) != np.isnan(second.local)
    first, second = first[~missing], second[~missing]
    both_zoned = first.zone is not None and second.zone is not None
    pair = [m.universal if both_zoned else m.local for m in (first, second)]
    found = pair[0] != pair[1]
    # A day or a period stands for any moment in it, and is held as its start.
    for labels, coarse, fine in ((a, first, second), (b, second, first)):
        if labels.inferred_type == "period":
            ends = read_dates(pd.PeriodIndex(labels[~missing]).end_time)
            assert ends is not None
            found = (fine.local < coarse.local) | (fine.local > ends.local)
        elif not both_zoned:
            found &= coarse.local != fine.local - fine.local % DAY
    differ[~missing] = found
    return np.asarray(differ)
