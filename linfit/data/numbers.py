"""Numbers as people write them: with decimal commas, grouping, currency and percent signs."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Mask, Texts
from linfit.data.texts import end_to_end, matches

MISSING = (
    *(
        "",
        "NA",
        "N/A",
        "NaN",
        "-NaN",
        "nan(ind)",
        "-nan(ind)",
        "<NA>",
        "null",
        "None",
        "?",
        "-",
        "–",
        "—",
        ".",
        "#N/A",
    ),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
)
CURRENCY_SIGNS = "$€£¥₹₩₽₺₪¢"

_SPACES = " \u00a0\u202f\u2009"
_GROUP_MARKS = _SPACES + "'’"
_MONEY = f"(?:[A-Z]{{0,2}}[{CURRENCY_SIGNS}]|USD|EUR|GBP|CHF|JPY)"
_GAP = f"[{_SPACES}]*"
_SIGN = "[-+−–]"
_NO_MONEY = f"{_MONEY}{_GAP}-|-{_GAP}{_MONEY}"  # 0, in the accounting format of spreadsheets
_ORNAMENTS = f"{CURRENCY_SIGNS}{_SPACES}%()-+−–ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def plain_pattern(decimal: str) -> str:
    """Numbers that a CSV parser reads unaided."""
    return rf"[-+]?(?:[0-9]+[{decimal}]?[0-9]*|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def pattern(decimal: str | None) -> str:
    """Every spelling of a number under a decimal mark. With None, no comma is accepted."""
    mark = decimal or "."
    groups = _GROUP_MARKS + {".": ",", ",": ".", None: ""}[decimal]
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    money, after = f"(?:{_MONEY}{_GAP})", f"(?:{_GAP}(?:%|{_MONEY}))?"
    signed = f"(?:{_SIGN}?{money}?|{money}{_SIGN}){digits}{after}"
    return rf"(?:{signed}|{money}?\({money}?{digits}{after}\){after}|{digits}-|{_NO_MONEY})"


EITHER_MARK = f"(?:{pattern('.')}|{pattern(',')})"
WHOLE = r"^-?[0-9]+(?:\.0+)?$"
_UNIT = r"(?:/?\pL|[°\"'])\S{0,11}(?: [^\s0-9]{1,6})?"
_WITH_UNIT = rf"^(?P<number>{EITHER_MARK})(?P<gap> *)(?P<unit>{_UNIT})$"
_FRACTION = r"^-?0?[.,]0*[1-9][0-9]*$"
_BADLY_GROUPED = rf"^[-{CURRENCY_SIGNS}]*[0-9]+(?:,[0-9]+)+[.,][0-9]+$"


def proves(cells: Texts, decimal: str) -> Mask:
    """Which trimmed cells are numbers under this decimal mark alone."""
    other = "," if decimal == "." else "."
    return matches(cells, f"^{pattern(decimal)}$") & ~matches(cells, f"^{pattern(other)}$")


def look_numeric(distinct: Texts) -> bool:
    """Whether half of a column's distinct values are numbers, or most are numbers with a unit or
    bad grouping.
    """
    if matches(distinct, f"^{EITHER_MARK}$").mean() >= 0.5:
        return True
    if matches(distinct, _BADLY_GROUPED).mean() > 0.5:
        return True
    parts = pc.extract_regex(distinct, _WITH_UNIT).drop_null()
    if len(parts) < max(0.8 * len(distinct), 2):
        return False
    units = set(parts.field("unit").to_pylist()) - {"st", "nd", "rd", "th"}
    spaced = all(parts.field("gap").to_pylist())
    return 0 < len(units) <= 4 and (spaced or len(units) < len(parts.field("number").unique()))


def flaw(text: str) -> str:
    """Why a cell is not a number, and how to make it one."""
    cell = pa.array([text])
    if matches(cell, _BADLY_GROUPED)[0]:
        return "has digit groups that are not of three. Remove the grouping"
    if matches(cell, r"^[-+]?[0-9.]+[dD][-+]?[0-9]+$")[0]:
        return "has Fortran's D for an exponent. Write E in its place"
    if parts := pc.extract_regex(cell, _WITH_UNIT)[0].as_py():
        return f"is a number with a unit ({parts['unit']}). Remove the unit"
    return "is not a number. Correct it"


def is_missing(cells: Texts, extra: Sequence[str]) -> Mask:
    """Which trimmed cells stand for a missing number or date."""
    markers = pa.array([marker.lower() for marker in (*MISSING, *extra)])
    lower = pc.ascii_lower if all(marker.isascii() for marker in extra) else pc.utf8_lower
    return np.asarray(pc.is_in(lower(cells), markers))


def missing_codes(markers: Sequence[str], decimal: str | None) -> Floats:
    """The markers as numbers, so that -200 also covers -200.0. NaN for those that are words."""
    cells = pa.array(markers, pa.string())
    as_in_file, as_typed = read_numbers(cells, decimal or "."), read_numbers(cells, ".")
    return np.where(np.isnan(as_in_file), as_typed, as_in_file)


def read_numbers(cells: Texts, decimal: str | None) -> Floats:
    """The value of each trimmed cell, or NaN where it is not a number."""
    valid = matches(cells, f"^{pattern(decimal)}$")
    cells = cells if valid.all() else cells.filter(valid)
    digits = pc.utf8_trim(cells, _ORNAMENTS)
    written = bytes(end_to_end(digits))
    for mark in _GROUP_MARKS + ("." if decimal == "," else ","):
        if mark.encode() in written:
            digits = pc.replace_substring(digits, mark, "")
    if decimal == ",":
        digits = pc.replace_substring(digits, ",", ".")
    if (is_dash := pc.equal(digits, "")).true_count:
        digits = pc.if_else(is_dash, "0", digits)
    magnitudes = np.asarray(digits.cast(pa.float64()))
    values = np.full(len(valid), np.nan)
    values[valid] = np.where(matches(cells, "^[^0-9]*[-−–(]|-$"), 0 - magnitudes, magnitudes)
    return values


def is_number(text: str) -> bool:
    return bool(matches(pa.array([text]), f"^{EITHER_MARK}$")[0])


def signs_in(cells: Texts) -> str:
    """The signs of currency and percent that the cells hold, the commonest first."""
    written = bytes(end_to_end(cells))
    possible = "$%" if written.isascii() else CURRENCY_SIGNS + "%"
    found = [sign for sign in possible if sign.encode() in written]
    if len(found) > 1:
        found.sort(key=lambda sign: -written.count(sign.encode()))
    return "".join(found)


def usual_signs(values: Texts) -> str:
    """The signs that a column is taken to have.

    A few percentages among more fractions do not count.
    """
    signs = signs_in(values)
    is_odd = "%" in signs and matches(values, "%").sum() < matches(values, _FRACTION).sum()
    return signs.replace("%", "") if is_odd else signs


def unit_clashes(cells: Texts, known: str, are_fixed: bool) -> Iterator[tuple[Mask, str]]:
    """The trimmed cells that may not be in the units of the others, and why.

    `known` are the column's signs, which `are_fixed` if they are those of a model's training data.
    """
    signs = "".join(dict.fromkeys(known + signs_in(cells)))
    if len(currencies := signs.replace("%", "")) > 1:
        reason = f"is in another currency than the column's others ({currencies[0]}). Convert them."
        yield matches(cells, f"[{currencies[1:]}]"), reason
    for sign in signs[len(known) :]:
        if not are_fixed:
            yield (
                matches(cells, f"[{sign}]"),
                f"has a {sign} sign, unlike the column's others. Write them alike.",
            )
        elif sign == "%":
            yield (
                matches(cells, "%"),
                "has a % sign, and the training data had none. Write it as there.",
            )
    if "%" in known:
        reason = "is among percentages, and may be a fraction. Write them all with %."
        yield matches(cells, _FRACTION), reason
