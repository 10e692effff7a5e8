"""The verdicts on a column, from its evidence: its kind, and how a file writes its values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa

from linfit.arrays import Texts
from linfit.data import dates, numbers, zones
from linfit.data.columns import Column, Kind, Role, Stored
from linfit.data.evidence import Evidence
from linfit.data.texts import matches
from linfit.options import ReadOptions

# Most columns need no closer look: every cell is a number that a parser reads unaided. Such a
# column is known by the decimal mark that it proves, or as whole, or as typed by its format.
type Plain = Literal[".", ",", "whole", "number", "date"]
type Seen = Evidence | Plain

_ROW_LABEL = re.compile(
    r"#|№|(s|sl|sr|serial|row|obs|case|record|line)?[ ._]*(no|nr|num|number|#)\.?"
    r"|row([ ._]?names?)?|obs(ervation)?\.?|serial|s/n",
    re.IGNORECASE,
)
# The word for number in other languages, and NO, which is also nitric oxide. Any of them may head
# a measurement, so they are labels only if they count the rows.
_COUNTER = re.compile(
    r"NO|(?i:(lfd\.? ?)?(n\.?[°ºo]|nr|nro|n[úu]m|n[úu]m[eé]ro|numm?er|broj|sorszám|sıra|číslo"
    r"|l\.?p|αριθμός|α/α|номер|№ ?п/п|序号|编号|編號|番号|번호|رقم|stt|nomor)\.?)"
)
_NITROGEN_OXIDES = re.compile(r"no[2₂x]\b.*", re.IGNORECASE)
_HUNDREDS = r"^\D*\d{3}\D*$"
_OUTWEIGHS = 3  # how many values that suggest one decimal mark outweigh one that proves the other
_CODE = re.compile(
    r"(.*[\W_])?(?i:id|zip|(zip|post|postal|pin)[ ._-]?code|plz|postleitzahl)"
    r"|.*[a-z0-9](Id|ID|Zip(Code)?)"
)


def may_be_label(name: str) -> bool:
    """Whether whole numbers under this name could be something other than quantities."""
    return bool(may_count_rows(name) or _CODE.fullmatch(name))


def may_count_rows(name: str) -> bool:
    return bool(_ROW_LABEL.fullmatch(name) or _COUNTER.fullmatch(name))


def with_roles(columns: Sequence[Column]) -> list[Column]:
    """The roles that depend on a column's neighbours: `no` beside `no2` is a measurement."""
    if not any(_NITROGEN_OXIDES.fullmatch(column.name) for column in columns):
        return list(columns)
    return [replace(c, role=None) if c.name.lower() == "no" else c for c in columns]


def with_kind(
    column: Column, seen: Sequence[Seen], stored: Stored | None, options: ReadOptions
) -> Column:
    """The kind and role, by what is seen in each of the table's files."""
    parts = [one for one in seen if isinstance(one, Evidence)]
    if not parts:
        return replace(column, kind="date" if "date" in seen else "number", role=None, signs="")
    evidence = Evidence.merge(parts) if len(parts) > 1 else parts[0]
    sample, values = _present(evidence.sample, options), _values(evidence, options)
    column = replace(column, signs=numbers.usual_signs(values))
    if len(parts) < len(seen):
        return replace(column, kind="date" if "date" in seen else "number", role=None)
    kind: Kind = "text" if stored in (None, "string") else stored
    if not len(values):
        kind = "empty"
    elif stored == "text" or (stored == "string" and _are_codes(values, options)):
        pass
    elif _are_dates(column.name, sample if len(sample) else values, values, options):
        kind = "date"
    elif numbers.look_numeric(sample if len(sample) else values):
        kind = "number"
    is_boolean = kind == "text" and bool(matches(values, "^(?i:true|false)$").all())
    role = None if is_boolean else _role(column.name, kind, evidence, values)
    is_digits = (kind, stored) == ("number", "string") and matches(values, "^[0-9]+$").all()
    return replace(
        column,
        kind=kind,
        role=role,
        signs=column.signs if kind == "number" else "",
        is_boolean=is_boolean,
        is_digit_text=bool(is_digits),
    )


def _are_codes(values: Texts, options: ReadOptions) -> bool:
    """Whether text is all digits with some leading zeros, which a program keeps only for codes."""
    are_digits = matches(values, "^[0-9]+$").all() and matches(values, "^0.").any()
    return bool(are_digits) and not _reads_most(values, options.date_format)


def _present(values: Texts, options: ReadOptions) -> Texts:
    return values.filter(~numbers.is_missing(values, options.na))


def _values(evidence: Evidence, options: ReadOptions) -> Texts:
    return pa.concat_arrays([evidence.witnesses, _present(evidence.sample, options)])


def _are_dates(name: str, sample: Texts, values: Texts, options: ReadOptions) -> bool:
    if _reads_most(sample, options.date_format) or dates.candidates(sample):
        return True
    return not may_be_label(name) and bool(dates.digits_only_format(values))


def _reads_most(values: Texts, form: str | None) -> bool:
    return bool(form and np.isfinite(dates.read_dates(values, form)).mean() > 0.5)


def _role(name: str, kind: Kind, evidence: Evidence, values: Texts) -> Role | None:
    is_whole = kind == "number" and matches(values, numbers.WHOLE).all()
    if kind == "text" or (is_whole and _CODE.fullmatch(name)):
        return "identifier" if evidence.is_mostly_unique else "code" if is_whole else None
    # A counter is known by never repeating, not by rising, since the order of rows must not decide.
    is_rising = is_whole and (evidence.counts == 1).all()
    if not (is_rising and may_count_rows(name)):
        return None
    if name == "NO" or not _ROW_LABEL.fullmatch(name):
        least, most = np.minmax(numbers.read_numbers(values, "."))
        return "row label" if least >= 0 and most <= evidence.rows else None
    return "row label"


def with_spellings(
    columns: Sequence[Column], seen: Mapping[str, Seen], separator: str | None, options: ReadOptions
) -> list[Column]:
    """Columns of known kinds, as one file writes them.

    A spelling that a column already has, from another file or a model, settles what is ambiguous.
    """
    own = {
        c.name: _proven_mark(seen[c.name], separator, options)
        for c in columns
        if _is_numeric(c, seen)
    }
    proven = set(own.values()) - {None}
    shared = proven.pop() if len(proven) == 1 else None
    result = []
    for column in columns:
        found = seen.get(column.name)
        if column.name in own and found:
            mark = options.decimal or own[column.name] or shared
            column = _with_decimal(column, found, mark, separator, options)
        elif column.kind == "date" and isinstance(found, Evidence):
            column = _with_date_format(column, _values(found, options), options)
        result.append(column)
    return result


def _is_numeric(column: Column, seen: Mapping[str, Seen]) -> bool:
    return column.kind in ("number", "empty") and column.name in seen


def _proven_mark(seen: Seen, separator: str | None, options: ReadOptions) -> str | None:
    if not isinstance(seen, Evidence):
        return seen if seen in ".," else None
    values = _values(seen, options).unique()
    points, commas = (int(numbers.proves(values, mark).sum()) for mark in ".,")
    if points == commas:
        return None
    mark, other = ".," if points > commas else ",."
    return other if _groups_thousands(values, mark, abs(points - commas), separator) else mark


def _groups_thousands(values: Texts, mark: str, proofs: int, separator: str | None) -> bool:
    """Whether many values such as `1,250` and `600` outweigh a few odd ones such as `1,25`."""
    if (mark, separator) == (".", ","):  # between commas, a point has no other use
        return False
    grouped = values.filter(matches(values, rf"^\D*[1-9]\d{{0,2}}[{mark}]\d{{3}}\D*$"))
    is_out_of_place = (mark, separator) in ((",", ","), (".", ";"))
    # A program that drops the last 0 of 1,250 would have dropped all the others too.
    has_zeros = is_out_of_place and matches(grouped, r"0\D*$").any()
    are_trimmed = matches(values, rf"[{mark}]\d\d?\D*$").any()
    has_hundreds = matches(values, _HUNDREDS).sum() >= proofs
    return bool(
        len(grouped) >= _OUTWEIGHS * proofs and (has_hundreds or (has_zeros and are_trimmed))
    )


def _rests_on_odd_cells(values: Texts, mark: str, separator: str | None) -> bool:
    """Whether later rows could still outweigh the few values that prove a mark."""
    proofs, hundreds = numbers.proves(values.unique(), mark).sum(), matches(values, _HUNDREDS).sum()
    return (mark, separator) != (".", ",") and bool(0 < _OUTWEIGHS * proofs <= hundreds)


def _with_decimal(
    column: Column, seen: Seen, mark: str | None, separator: str | None, options: ReadOptions
) -> Column:
    # Between commas, a number that needs no quotes can be written in one way only.
    usual = "." if separator == "," else column.decimal
    if not isinstance(seen, Evidence):
        plain = "%" not in (column.signs or "") and (seen not in ".," or seen == mark)
        return replace(column, decimal=mark or usual, plain=plain, is_presumed=False)
    values = _values(seen, options)
    is_presumed = mark is None and bool(matches(values, "[.,]").any())
    mark = _presumed_mark(values, column.decimal, separator) if is_presumed else mark or usual
    signs = numbers.usual_signs(values) if column.signs is None else column.signs
    plain = bool(matches(values, f"^{numbers.plain_pattern(mark or '.')}$").all())
    is_presumed &= not (plain and separator == ",")
    is_presumed |= bool(
        mark and not options.decimal and _rests_on_odd_cells(values, mark, separator)
    )
    return replace(
        column,
        decimal=mark,
        plain=plain and "%" not in signs and not is_presumed,
        signs=signs,
        is_presumed=is_presumed,
    )


def _presumed_mark(values: Texts, known: str | None, separator: str | None) -> str | None:
    """The decimal mark where the file has only values such as `1,234` or `1.234` to go by."""
    if matches(values, ",").any():
        if separator == ";" and known == ".":  # semicolons suggest decimal commas: a clash
            return None
        return known or ("." if separator == "," else None)
    # No program writes 1.200 beside 950, unless the point groups thousands.
    is_grouped = matches(values, r"\.[0-9]{2}0").any() and not matches(values, r"\.").all()
    if separator == "," and not (is_grouped and matches(values, "€").any()):
        return "."
    return known or (None if separator == ";" or is_grouped else ".")


def _with_date_format(column: Column, values: Texts, options: ReadOptions) -> Column:
    known, forms = column.date_format, [column.date_format or dates.ISO]
    if not len(values):
        pass
    elif options.date_format and _reads_most(values, options.date_format):
        forms = [options.date_format]
    elif not (known and np.isfinite(dates.read_dates(values, known)).all()):
        found = dates.candidates(values) or dates.digits_only_format(values) or forms
        # An earlier file's format tells whether the day or the month comes first. Dates with dots
        # never have the month first, so it does not settle those that way.
        forms = [f for f in found if f[:2] == (known or "")[:2] and f[:3] != "%m."] or found
    first_year = column.first_year
    if "%y" in forms[0] and not (known and "%y" in known):
        first_year = dates.first_year(values, forms[0])
    zone = column.zone or zones.zone_of(values)
    return replace(
        column, date_format=forms[0], rivals=tuple(forms[1:]), first_year=first_year, zone=zone
    )
