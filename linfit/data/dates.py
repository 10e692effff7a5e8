"""Dates and times, as days since 1970-01-01."""

import re
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Texts
from linfit.data.columns import POSIX_FIRST_YEAR
from linfit.data.texts import matches
from linfit.errors import UsageError
from linfit.options import ReadOptions

ISO, QUARTER, DURATION = "ISO8601", "%Y-Q%q", "hours:%M:%S"
DIGITS_ONLY = ("%Y%m%d", "%Y%m")
DIGITS_ONLY_SHAPE = "^(?:(?:19|20)[0-9]{2}|2100)(?:0[1-9]|1[0-2])(?:[0-3][0-9])?$"
_MICROSECONDS_A_DAY, _YEAR_1000 = 86_400e6, -354_285
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p")
_TIMES = ("", *(joint + clock for joint in (" ", ", ") for clock in _CLOCKS))
_DAY, _YEAR, _MONTH = "[0-9]{1,2}", "[0-9]{2}(?:[0-9]{2})?", "[A-Za-z]{3,9}"
_MONTH_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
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
    f"(?:19|20)[0-9]{{2}}/{_DAY}": ["%Y/%m"],
    "[0-9]{4}[- ]?[Qq][1-4]|[Qq][1-4][- /][0-9]{4}": [QUARTER],
    "[0-9]{8}T[0-9]{4,6}(?:[.][0-9]+)?(?:Z|[-+][0-9]{4})?": [ISO],
    f"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}": _spellings("%d_%m_%Y", "%m_%d_%Y", "%y_%m_%d"),
    f"{_DAY}[-/](?:19|20)[0-9]{{2}}": ["%m/%Y", "%m-%Y"],
    f"{_DAY}[A-Za-z]{{3}}[0-9]{{4}}": ["%d%b%Y"],
    "[A-Za-z]{3}-[0-9]{2}": ["%b-%y"],
    f"{_DAY}[-/. ]{_MONTH}[-/. ]{_YEAR}": _spellings("%d_%b_%Y"),
    f"{_MONTH}[- ](?:{_DAY},? )?[0-9]{{4}}": _spellings("%b %d, %Y", "%b %d %Y", "%b_%Y"),
    f"(?:19|20)[0-9]{{2}}[-/ ](?i:{_MONTH_NAMES})[a-z]*": [
        "%Y %b",
        "%Y %B",
        "%Y-%b",
        "%Y-%B",
        "%Y/%b",
    ],
    f"{_MONTH}, {_MONTH} {_DAY}, [0-9]{{4}}": ["%A, %B %d, %Y", "%a, %b %d, %Y"],
    f"[0-9]*{_CLOCK}": list(_CLOCKS[:1]),
}
PATTERN = f"(?:{'|'.join(_FORMATS)})(?:(?:T|,? ){_CLOCK})?"


def candidates(cells: Texts) -> list[str]:
    """Finds the formats that read the most cells as dates, provided that is over half of them."""
    for shape, formats in _FORMATS.items():
        shaped = matches(cells, f"^(?:{shape})(?:(?:T|,? ){_CLOCK})?$")
        if shaped.mean() > 0.5:
            # Failing on a whole sample is slow, so a format must first read some of a few cells.
            few = cells.filter(shaped)[:: max(len(cells) // 20, 1)]
            scores = {
                form: np.isfinite(read_dates(cells, form)).mean()
                for form in formats
                if form in (ISO, QUARTER, _CLOCKS[0])
                or _marks(few[0].as_py()).startswith(_marks(form))
                if np.isfinite(read_dates(few, form)).any() and _is_likely(cells, form)
            }
            best = max(scores.values(), default=0)
            return [form for form, score in scores.items() if score == best > 0.5]
    return []


def _is_likely(cells: Texts, form: str) -> bool:
    """Rejects a format that fits only by taking the day for the year, which makes the years
    scatter.
    """
    if form == "%b-%y":
        months, years = (pc.utf8_slice_codeunits(cells, *at).unique() for at in ((0, 3), (4, 6)))
        low, high = pc.min(years).as_py(), pc.max(years).as_py()
        are_days = "01" <= low <= high <= "31" and (len(months) < 12 or high >= "28")
        return len(years) < len(months) or not are_days
    if form in ("%y/%m/%d", "%y.%m.%d"):
        own, usual = (
            pd.Series(read_dates(cells, way)) for way in (form, "%d{0}%m{0}%y".format(form[2]))
        )
        return not usual.max() - usual.min() <= max(4 * (own.max() - own.min()), 15 * 365)
    return True


def _marks(text: str) -> str:
    return re.sub(r"%?\w", "", text)


def digits_only_format(cells: Texts) -> list[str]:
    """YYYYMMDD or YYYYMM, if every one of the trimmed cells is such a date."""
    if not len(cells) or not matches(cells, DIGITS_ONLY_SHAPE).all():
        return []
    return [form for form in DIGITS_ONLY if np.isfinite(read_dates(cells, form)).all()]


def could_be_digits_only(least: float, options: ReadOptions) -> bool:
    """Whether a column of numbers with this least value needs looking at as dates."""
    return is_digits(options.date_format) or (190001 <= least <= 21001231 and least % 1 == 0)


def is_clock(form: str | None) -> bool:
    """Whether it writes a time of day or a duration, and no date."""
    return bool(form and form != ISO and not re.search("%[YyGmdbBjcxDF]", form))


def is_digits(form: str | None) -> bool:
    return bool(form and re.fullmatch("(%[YymdHMSj])+", form))


def first_year(cells: Texts, form: str) -> int:
    """The start of a hundred years that hold two-digit years in the shortest span."""
    years = np.unique(_years(read_dates(cells, form)))
    years = years[np.isfinite(years)].astype(int)
    if not len(years) or (gaps := np.diff(years, append=years[0] + 100))[-1] == gaps.max():
        return POSIX_FIRST_YEAR
    widest = gaps.argmax()  # the years after it belong to the century before
    return int(years[widest] + gaps[widest] // 2 + 1 - 100)


def _years(days: Floats) -> Floats:
    return np.asarray(pd.DatetimeIndex(pd.to_datetime(days, unit="D")).year, float)


def read_dates(cells: Texts, form: str, first_year: int = POSIX_FIRST_YEAR) -> Floats:
    """Each trimmed cell in days, or NaN where it is not a date. A time may follow the date."""
    if form in DIGITS_ONLY:
        shape = matches(cells, DIGITS_ONLY_SHAPE) if form == "%Y%m" else matches(cells, "^[0-9]{8}")
        shape &= matches(cells, "^[0-9]{6}$" if form == "%Y%m" else "^(?:19|20|2100)")
        days = np.full(len(cells), np.nan)
        days[shape] = _read(cells.filter(shape), form) if shape.any() else []
        return days
    if form == QUARTER:
        cells = pc.replace_substring_regex(cells, r"^[Qq]([1-4])[- /]([0-9]{4})$", r"\2Q\1")
        for quarter in range(4):
            month = rf"\1-{3 * quarter + 1:02}"
            cells = pc.replace_substring_regex(
                cells, f"^([0-9]{{4}})[- ]?[Qq]{quarter + 1}$", month
            )
        return _read(cells, "%Y-%m")
    if re.search("%[VUW]", form):
        cells, form = _with_weekday(cells, form)
    days = _read(cells, form)
    if "%y" in form and first_year != POSIX_FIRST_YEAR:
        late = _years(days) >= first_year + 100
        stamps = pd.to_datetime(np.floor(days[late]), unit="D") - pd.DateOffset(years=100)
        days[late] = days_since_1970(stamps) + days[late] % 1
    return days


def _with_weekday(cells: Texts, form: str) -> tuple[Texts, str]:
    """Adds the week's first day to cells and a format that name only a week."""
    form = form.replace("%Y", "%G") if "%V" in form else form
    if re.search("%[aAuwdj]", form):
        return cells, form
    first_day, field = ("0", "%w") if "%U" in form else ("1", "%u" if "%V" in form else "%w")
    return pc.binary_join_element_wise(cells, first_day, " "), f"{form} {field}"


def _read(cells: Texts, form: str) -> Floats:
    if form == ISO:
        with suppress(pa.ArrowInvalid):  # Arrow is many times quicker, but takes all or nothing
            microseconds: Floats = np.asarray(cells.cast(pa.timestamp("us")).cast("int64"))
            return microseconds / _MICROSECONDS_A_DAY
    coded = pc.dictionary_encode(cells)
    # The shape keeps out what pandas would take for a date: a bare number, or "today".
    unread = matches(coded.dictionary, f"^{PATTERN}$" if form == ISO else "[0-9]")
    days: Floats = np.full(len(unread), np.nan)
    for parse, variant in product((_by_arrow, _by_pandas), _variants(form)):
        if unread.any():
            days[unread] = parse(coded.dictionary.filter(unread), variant)
            unread &= np.isnan(days)
    return days.take(np.asarray(coded.indices, np.intp))


def _variants(form: str) -> list[str]:
    if form in _CLOCKS:
        return [*_CLOCKS, DURATION]
    if form == ISO:
        return [ISO, "%Y-%m-%d %H:%M:%S %Z", "%Y-%m-%d %H:%M:%S.%f %Z"]
    return [form] if re.search("%[HIMScXT]", form) else [form + t for t in _TIMES]


def _by_arrow(cells: Texts, form: str) -> Floats:
    """Parses dates with Arrow, ten times as quickly as pandas.

    Gives NaN for formats that it gets wrong.
    """
    if not re.fullmatch(r"(?:%[dmYyHMS]|\W)*", form) or not re.search("%d.*%[Yy]", form):
        return np.full(len(cells), np.nan)
    seconds = np.asarray(pc.strptime(cells, form, "s", error_is_null=True).cast("int64"), float)
    days: Floats = seconds * 1e6 / _MICROSECONDS_A_DAY
    days[days <= _YEAR_1000] = np.nan  # its %Y takes 24 for the year 24
    return days


def _by_pandas(cells: Texts, form: str) -> Floats:
    if form == DURATION:
        parts = pc.extract_regex(
            cells, r"^(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))?$"
        )
        hours, minutes, seconds = (
            np.asarray(pc.utf8_lpad(field, 1, "0").cast(pa.float64())) for field in parts.flatten()
        )
        return np.asarray((3600 * hours + 60 * minutes + seconds) / 86_400)
    try:
        stamps = pd.to_datetime(np.asarray(cells), format=form, errors="coerce", utc=True)
    except ValueError, re.error:
        problem = f"The fields of --date-format {form} do not make a date together"
        raise UsageError(f"{problem}. An example is '%d/%m/%Y'.") from None
    if is_clock(form):
        return np.asarray((stamps - stamps.normalize()) / pd.Timedelta(days=1))
    return days_since_1970(stamps)


def days_since_1970(stamps: pd.DatetimeIndex) -> Floats:
    microseconds = stamps.as_unit("us").to_numpy("datetime64[us]").view(np.int64)
    return np.where(stamps.isna(), np.nan, microseconds / _MICROSECONDS_A_DAY)
