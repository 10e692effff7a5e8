"""Dates and times, as days since 1970-01-01."""

import re
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Texts
from linfit.data.texts import matches
from linfit.errors import UsageError

ISO = "ISO8601"
_MICROSECONDS_A_DAY, _YEAR_1000 = 86_400e6, -354_285
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p")
_TIMES = ("", *(joint + clock for joint in (" ", ", ") for clock in _CLOCKS))
_DAY, _YEAR, _MONTH = "[0-9]{1,2}", "[0-9]{2}(?:[0-9]{2})?", "[A-Za-z]{3,9}"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}[0-9:.,]*(?: ?[APap][Mm])?(?: ?(?:Z|UTC|[-+][0-9:]{2,5}))?"


def _spellings(*templates: str) -> list[str]:
    """Each template with every mark in place of `_`, and with short years and long months."""
    return list(
        dict.fromkeys(
            template.replace("_", mark).replace("%Y", year).replace("%b", month)
            for template in templates
            for mark in "/.- "
            for year in ("%Y", "%y")
            for month in ("%b", "%B")
        )
    )


# The shape of a date, and the formats that could have written it.
_FORMATS = {
    f"[0-9]{{4}}(?:-[0-9]{{2}}|[-/.]{_DAY}[-/.]{_DAY})": [ISO],
    f"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}": _spellings("%d_%m_%Y", "%m_%d_%Y", "%y_%m_%d"),
    f"{_DAY}[-/](?:19|20)[0-9]{{2}}": ["%m/%Y", "%m-%Y"],
    f"{_DAY}[A-Za-z]{{3}}[0-9]{{4}}": ["%d%b%Y"],
    "[A-Za-z]{3}-[0-9]{2}": ["%b-%y"],
    f"{_DAY}[-/. ]{_MONTH}[-/. ]{_YEAR}": _spellings("%d_%b_%Y"),
    f"{_MONTH}[- ](?:{_DAY},? )?[0-9]{{4}}": _spellings("%b %d, %Y", "%b %d %Y", "%b_%Y"),
    f"{_MONTH}, {_MONTH} {_DAY}, [0-9]{{4}}": ["%A, %B %d, %Y", "%a, %b %d, %Y"],
    _CLOCK: list(_CLOCKS[:1]),
}
PATTERN = f"(?:{'|'.join(_FORMATS)})(?:(?:T|,? ){_CLOCK})?"


def candidates(cells: Texts) -> list[str]:
    """The formats under which most of the trimmed cells are dates, and as many as under any."""
    for shape, formats in _FORMATS.items():
        shaped = matches(cells, f"^{shape}(?:(?:T|,? ){_CLOCK})?$")
        if shaped.mean() > 0.5:
            # Failing on a whole sample is slow, so a format must first read some of a few cells.
            few = cells.filter(shaped)[:: max(len(cells) // 20, 1)]
            scores = {
                form: np.isfinite(read_dates(cells, form)).mean()
                for form in formats
                if form in (ISO, _CLOCKS[0]) or _marks(few[0].as_py()).startswith(_marks(form))
                if np.isfinite(read_dates(few, form)).any() and _is_likely(cells, form)
            }
            best = max(scores.values(), default=0)
            return [form for form, score in scores.items() if score == best > 0.5]
    return []


def _is_likely(cells: Texts, form: str) -> bool:
    """Two formats also fit if the day is mistaken for the year, but then the years scatter."""
    if form == "%b-%y":
        months, years = (pc.utf8_slice_codeunits(cells, *at).unique() for at in ((0, 3), (4, 6)))
        return len(years) < len(months)
    if form in ("%y/%m/%d", "%y.%m.%d"):
        own, usual = (
            pd.Series(read_dates(cells, way)) for way in (form, "%d{0}%m{0}%y".format(form[2]))
        )
        return not usual.max() - usual.min() <= max(4 * (own.max() - own.min()), 15 * 365)
    return True


def _marks(text: str) -> str:
    return re.sub(r"%?\w", "", text)


def read_dates(cells: Texts, form: str) -> Floats:
    """Each trimmed cell in days, or NaN where it is not a date. A time may follow the date."""
    if form == ISO:
        with suppress(pa.ArrowInvalid):  # Arrow is many times quicker, but takes all or nothing
            microseconds: Floats = np.asarray(cells.cast(pa.timestamp("us")).cast("int64"))
            return microseconds / _MICROSECONDS_A_DAY
    coded = pc.dictionary_encode(cells)
    # The shape keeps out what pandas would take for a date: a bare number, or "today".
    unread = matches(coded.dictionary, f"^{PATTERN}$" if form == ISO else "[0-9]")
    days = np.full(len(unread), np.nan)
    for parse, variant in product((_by_arrow, _by_pandas), _variants(form)):
        if unread.any():
            days[unread] = parse(coded.dictionary.filter(unread), variant)
            unread &= np.isnan(days)
    return days.take(np.asarray(coded.indices))


def _variants(form: str) -> list[str]:
    if form in _CLOCKS:
        return list(_CLOCKS)
    if form == ISO:
        return [ISO, "%Y-%m-%d %H:%M:%S %Z", "%Y-%m-%d %H:%M:%S.%f %Z"]
    return [form] if re.search("%[HIMScXT]", form) else [form + t for t in _TIMES]


def _by_arrow(cells: Texts, form: str) -> Floats:
    """Ten times as quick as pandas, for the formats that it can be trusted with."""
    if not re.fullmatch(r"(?:%[dmYyHMS]|\W)*", form) or not re.search("%d.*%[Yy]", form):
        return np.full(len(cells), np.nan)
    seconds = np.asarray(pc.strptime(cells, form, "s", error_is_null=True).cast("int64"), float)
    days = seconds * 1e6 / _MICROSECONDS_A_DAY
    return np.where(days > _YEAR_1000, days, np.nan)  # its %Y takes 24 for the year 24


def _by_pandas(cells: Texts, form: str) -> Floats:
    try:
        stamps = pd.to_datetime(np.asarray(cells), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UsageError(f"--date-format: {error}. An example is '%d/%m/%Y'.") from None
    days = days_since_1970(stamps)
    return days % 1 if form in _CLOCKS else days


def days_since_1970(stamps: pd.DatetimeIndex) -> Floats:
    microseconds = stamps.as_unit("us").to_numpy("datetime64[us]").view(np.int64)
    return np.where(stamps.isna(), np.nan, microseconds / _MICROSECONDS_A_DAY)
