"""Dates however they are held, and numbered periods, as points in time."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta, timezone
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.typing import Floats, Ints

# Lengths of time, in microseconds. Months and years have their mean length.
SECOND, MINUTE, HOUR, DAY, MONTH = 1e6, 60e6, 3600e6, 86_400e6, 2_629_746e6
LENGTHS = {"second": SECOND, "minute": MINUTE, "hour": HOUR, "day": DAY}
LENGTHS |= {"week": 7 * DAY, "month": MONTH, "year": 12 * MONTH}
MONDAY = 4 * DAY  # 5 January 1970
# The range of years keeps identifiers such as "1001-01" from being taken as dates.
ISO_DATE = r"(1[6-9]|2[0-2])\d\d-\d\d"
QUARTER = r"(1[6-9]|2[0-2])\d\d-?Q[1-4]"
END_OF_DAY = "[ T]24:00"
UTC_OFFSET = r"(:\d\d(?:\.\d+)?)\s*(?:Z|[+-]\d\d(?::?\d\d)?)$"
# The zone of dates that each state their own offset.
OWN_OFFSETS = timezone(timedelta(0), "own offsets")
YEAR_CODE, MONTH_CODE = r"(18|19|20)\d\d", "(0[1-9]|1[0-2])"
DAY_CODE = f"{YEAR_CODE}{MONTH_CODE}(0[1-9]|[12][0-9]|3[01])"
# Dates written as whole numbers, and the arguments of pd.to_datetime that read each.
DATE_CODES = {
    YEAR_CODE + MONTH_CODE: "text, format='%Y%m'",
    YEAR_CODE + "(0[1-9]|[1-4][0-9]|5[0-3])": "text + '1', format='%G%V%u'",
    YEAR_CODE + "[0-3][0-9][0-9]": "text, format='%Y%j'",
    YEAR_CODE + "[1-4]": "pd.PeriodIndex(text.str[:4] + 'Q' + text.str[4], freq='Q')"
    ".start_time",
    DAY_CODE: "text, format='%Y%m%d'",
    DAY_CODE + "[0-2][0-9]": "text, format='%Y%m%d%H'",
    DAY_CODE + "[0-2][0-9][0-5][0-9]": "text, format='%Y%m%d%H%M'",
    DAY_CODE + "[0-2][0-9]([0-5][0-9]){2}": "text, format='%Y%m%d%H%M%S'",
}
# Codes that could as well be counts, and how to write each with its leading zeros.
AMBIGUOUS_CODES = {"%y%m": "{:04.0f}", "%y%m%d": "{:06.0f}", "%Y.%m": "{:.2f}"}
AMBIGUOUS_CODES |= dict.fromkeys(["%d%m%Y", "%m%d%Y"], "{:08.0f}")


@dataclass(frozen=True, eq=False)
class Instants:
    """Points in time, with NaN where one is missing.

    Attributes
    ----------
    universal, local : microseconds since 1970 on each clock, or plain numbers.
    kind : "dates", "durations" or "numbers".
    zone : the dates' time zone.
    frequency : the index's own frequency.
    span : that of pandas' periods, where the points are their starts.
    """

    universal: Floats
    local: Floats
    kind: str
    zone: Any = None
    frequency: Any = None
    span: Any = None

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, universal=self.universal[rows], local=self.local[rows])


def month_numbers(clock: Floats) -> Ints:
    """Return the month of each time, counted from January 1970."""
    return np.asarray(as_datetimes(clock).astype("M8[M]").view(np.int64))


def period_starts(clock: Floats, frequency: Any) -> Floats:
    """Return the start of the pandas period in which each time falls."""
    periods = pd.DatetimeIndex(as_datetimes(clock)).to_period(frequency)
    return microseconds(periods.to_timestamp())


def as_datetimes(values: Floats) -> Any:
    """Return microseconds since 1970 as NumPy's dates."""
    return values.astype(np.int64).view("M8[us]")


def microseconds(dates: Any) -> Floats:
    """Return dates as microseconds since 1970, on the universal clock."""
    if isinstance(dates, pd.DatetimeIndex):
        dates = (dates if dates.tz is None else dates.tz_convert(None)).to_numpy()
    return np.where(np.isnat(dates), np.nan, dates.astype("M8[us]").view(np.int64))


def read_numbers(labels: pd.Index) -> Instants:
    """Return numbered periods."""
    values = labels.to_numpy(np.float64, na_value=np.nan)
    values = np.where(np.isfinite(values), values, np.nan)
    return Instants(values, values, "numbers")


def refuse_date_codes(instants: Instants, name: str, *, if_years: bool = False) -> None:
    """Refuse numbers such as 202412, whose distance from 202501 is no length of time.

    With ``if_years``, as for what may be row numbers, only if they span several years.
    """
    if instants.kind != "numbers" or not (instants.local > 100).any():
        return
    values = np.unique(instants.local[~np.isnan(instants.local)])
    if call := _plain_code(values, if_years) or _ambiguous_code(values[:1000]):
        raise ValueError(
            f"{name} holds dates written as numbers, such as {values[0]:.14g}, which "
            f"would be read as distances. Convert them: {call}. If they do count "
            "periods, subtract the first."
        )


def _plain_code(values: Floats, if_years: bool) -> str | None:
    """Return the call that reads sorted codes which begin with the whole year."""
    if (values % 1).any() or not 1e4 < values[-1] < 1e14:
        return None
    text = pd.Index(values[:: 1 + len(values) // 1000].astype(np.int64)).astype(str)
    # Five or seven digits within one year are as likely to count days.
    if text[0][:4] == text[-1][:4] and (if_years or len(text[0]) % 2):
        return None
    for pattern, arguments in DATE_CODES.items():
        if text.str.fullmatch(pattern).all():
            convert = f"column = pd.to_datetime({arguments})"
            return f"text = column.astype(int).astype(str); {convert}"
    return None


def _ambiguous_code(values: Floats) -> str | None:
    """Return the call that reads sorted codes, if as dates they are far more even."""

    def unevenness(times: Floats) -> float:
        steps = np.diff(np.unique(times))
        return float(steps.max() / steps.min()) if len(steps) > 10 else np.nan

    if not (as_numbers := unevenness(values)) > 2 or values[-1] > 1e8:
        return None
    for code, digits in AMBIGUOUS_CODES.items():
        text = pd.Index(values).map(digits.format)
        dates = pd.to_datetime(text, format=code, errors="coerce")
        if not dates.hasnans and unevenness(microseconds(dates)) < as_numbers / 2:
            convert = f"column = pd.to_datetime(text, format={code!r})"
            return f"text = column.map({digits!r}.format); {convert}"
    return None


def read_dates(labels: pd.Index, zone: Any = None) -> Instants | None:
    """Return dates or durations, or None if the labels are neither.

    Dates that have a time zone are converted to ``zone``, unless that is a mere offset,
    which says nothing of the local clock in another season.
    """
    if zone is not None and str(zone) != "UTC" and zone.utcoffset(None) is not None:
        zone = None
    if isinstance(labels, pd.CategoricalIndex):
        labels = labels.categories.take(labels.codes, fill_value=np.nan)
    if isinstance(labels, pd.IntervalIndex):
        labels = labels.left
    kind = labels.dtype.kind
    inferred = pd.api.types.infer_dtype(labels) if kind in "OU" else ""
    if kind == "m" or inferred.startswith("timedelta"):
        elapsed = microseconds(pd.Timestamp(0).as_unit("us") + pd.to_timedelta(labels))
        return Instants(elapsed, elapsed, "durations")
    if inferred == "period":
        periods = pd.PeriodIndex(labels)
        starts = microseconds(periods.to_timestamp())
        return Instants(starts, starts, "dates", span=periods.freq)
    if inferred.startswith("date") or inferred == "string":
        return _read_text(labels, zone)
    if kind != "M":
        return None
    if isinstance(labels.array, pd.arrays.ArrowExtensionArray):
        # pandas itself would go through one object a row.
        arrow: Any = labels.array
        labels = arrow.__arrow_array__().to_pandas(date_as_object=False)
    dates = labels if isinstance(labels, pd.DatetimeIndex) else pd.DatetimeIndex(labels)
    universal = local = microseconds(dates)
    if dates.tz is not None:
        dates = dates if zone is None else dates.tz_convert(zone)
        local = microseconds(dates.tz_localize(None))
    return Instants(universal, local, "dates", dates.tz, dates.freq)


def _read_text(labels: pd.Index, zone: Any) -> Instants | None:
    """Read ISO text, and Python's dates through it, since their offsets may differ."""
    codes, distinct = labels.factorize()
    text: Any = pd.Index(distinct).astype(str).str.strip()
    if len(text) and text[:100].str.fullmatch(QUARTER).all():
        with suppress(ValueError):
            return read_dates(pd.PeriodIndex(labels, freq="Q"))
    if not np.sum(text[:100].str.match(ISO_DATE)) > len(text[:100]) / 2:
        return None
    plain = text.str.replace(UTC_OFFSET, r"\1", regex=True)

    def parse(part: pd.Index) -> Any:
        dates = pd.to_datetime(part, format="ISO8601", utc=True, errors="coerce")
        if dates.hasnans and (is_end := part.str.contains(END_OF_DAY)).any():
            return parse(part.str.replace(END_OF_DAY, " 00:00", regex=True)) + (
                pd.to_timedelta(is_end[codes].astype(int), "D")
            )
        return dates.take(codes, fill_value=np.nan)

    local = parse(plain)
    if local.isna().mean() > 0.5:
        return None
    if plain.equals(text):
        return read_dates(local.tz_localize(None))
    if zone is not None:
        return read_dates(parse(text), zone)
    return Instants(
        microseconds(parse(text)), microseconds(local), "dates", OWN_OFFSETS
    )
