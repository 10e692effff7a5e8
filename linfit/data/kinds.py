"""Settles what kind each column is, and how its values are written, from the opening sample."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from linfit.arrays import Mask, Texts
from linfit.data import dates, numbers
from linfit.data.columns import Column
from linfit.data.texts import matches
from linfit.notices import excerpt, option
from linfit.options import ReadOptions

SAMPLE_ROWS, SAMPLE_BYTES = 10_000, 8 << 20
# Most cells are such numbers, and need no closer look. `1.234` does: it may be a thousand.
_BARE = r"^-?(?:[0-9]+|(?:0|[0-9]{4,})\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))$"
_UNIT = r"(?:/?\pL|[°\"'])\S{0,11}(?: [^\s0-9]{1,6})?"
_WITH_UNIT = rf"^(?P<number>{numbers.EITHER_MARK})(?P<gap> *)(?P<unit>{_UNIT})$"
_BADLY_GROUPED = rf"^[-{numbers.CURRENCY_SIGNS}]*[0-9]+(?:,[0-9]+)+[.,][0-9]+$"


class Sample:
    """The opening cells, column after column. All are judged at once, so width costs little."""

    def __init__(
        self, cells: Texts, width: int, location: Callable[[int], str], na: Sequence[str]
    ) -> None:
        self.rows, self.location = len(cells) // width, location
        self._cells = pc.utf8_trim_whitespace(cells)
        shape = width, self.rows
        bare = matches(self._cells, _BARE).reshape(shape)
        whole = bare & ~np.asarray(pc.match_substring(self._cells, ".")).reshape(shape)
        rest = self._cells.filter(~bare.ravel())

        def flags(of_bare: Mask, of_rest: Mask) -> Mask:
            result = of_bare.copy()
            result[~bare] = of_rest
            return result

        def fit(pattern: Callable[[str], str]) -> dict[str, Mask]:
            marks = (".", bare), (",", whole)
            return {
                m: flags(ok, matches(rest, f"^{pattern(m)}$")) & self.present for m, ok in marks
            }

        self.present = flags(bare, ~numbers.is_missing(rest, na))
        point, comma = fit(numbers.pattern).values()
        self.filled = self.present.sum(axis=1)
        self.numeric = 2 * (point | comma).sum(axis=1) >= np.maximum(self.filled, 1)
        self.point_lead = point.sum(axis=1) - comma.sum(axis=1)
        self.ambiguous = flags(np.zeros(shape, bool), matches(rest, "[.,]")) & point & comma
        plain = fit(numbers.plain_pattern)
        self.plain = {mark: fits.sum(axis=1) == self.filled for mark, fits in plain.items()}

    def cells(self, column: int) -> Texts:
        return self._cells.slice(column * self.rows, self.rows)

    def values(self, column: int) -> Texts:
        return self.cells(column).filter(self.present[column])

    def doubt(self, column: int, name: str, among: Mask, reason: str) -> str:
        """An error message about the first of some cells."""
        row = int(among.argmax())
        value = excerpt(self.cells(column)[row].as_py())
        return f"{self.location(row)}, column {name}: {value} {reason}"


def settle(
    sample: Sample, columns: Sequence[Column], separator: str | None, options: ReadOptions
) -> list[Column]:
    """The columns with their kinds and conventions.

    A column that has a kind already keeps it, and its conventions settle what is ambiguous here.
    """
    columns = [_with_kind(sample, j, column, options) for j, column in enumerate(columns)]
    numeric = [column.kind in ("number", "empty") for column in columns]
    leads = set(np.sign(sample.point_lead[numeric]).tolist()) - {0}
    shared = ("." if leads == {1} else ",") if len(leads) == 1 else None
    for j in np.flatnonzero(numeric).tolist():
        own = None if sample.point_lead[j] == 0 else "." if sample.point_lead[j] > 0 else ","
        columns[j] = _with_decimal(
            sample, j, columns[j], options.decimal or own or shared, separator
        )
    return columns


def _with_kind(sample: Sample, j: int, column: Column, options: ReadOptions) -> Column:
    if column.kind in ("number", "text") or not sample.filled[j]:
        return column
    if column.kind == "empty" and sample.numeric[j] and not options.date_format:
        return replace(column, kind="number")
    values = sample.values(j)
    given = options.date_format
    if given and np.isfinite(dates.read_dates(values, given)).mean() > 0.5:
        return replace(column, kind="date", date_format=given)
    if column.date_format and np.isfinite(dates.read_dates(values, column.date_format)).all():
        return column
    if formats := dates.candidates(values):
        return _as_date(sample, j, column, formats)
    if column.kind == "date":
        return replace(column, date_format=column.date_format or dates.ISO)
    if sample.numeric[j]:
        return replace(column, kind="number")
    if flaw := _flaw_as_numbers(values.unique()):
        ways = f"{option('--drop', column.name)} or {option('--categorical', column.name)}"
        doubt = sample.doubt(j, column.name, sample.present[j], f"{flaw}, or use {ways}.")
        return replace(column, kind="number", doubt=doubt)
    return replace(column, kind="text", distinct=len(sample.cells(j).unique()))


def _as_date(sample: Sample, j: int, column: Column, formats: list[str]) -> Column:
    # An earlier file's format tells whether the day or the month comes first.
    # Nobody puts the month first with dots, so a clash there is a doubt and not a convention.
    order = (column.date_format or "")[:2]
    like_known = [form for form in formats if form[:2] == order and form[:3] != "%m."]
    form, *rivals = like_known or formats
    days = dates.read_dates(sample.cells(j), form)
    for rival in rivals:
        differ = np.abs(dates.read_dates(sample.cells(j), rival) - days) > 0
        if differ.any():
            ways = f"{option('--date-format', form)} or {option('--date-format', rival)}"
            reason = f"has a day and a month that cannot be told apart. Use {ways}."
            return replace(column, kind="date", doubt=sample.doubt(j, column.name, differ, reason))
    return replace(column, kind="date", date_format=form)


def _flaw_as_numbers(levels: Texts) -> str | None:
    """Why distinct texts look like numbers gone wrong, rather than like categories."""
    if matches(levels, _BADLY_GROUPED).mean() > 0.5:
        return "has digit groups that are not of three. Remove the grouping"
    if matches(levels, f"^[<>≤≥] *{numbers.EITHER_MARK}$").any():
        is_number = matches(levels, f"^{numbers.EITHER_MARK}$")
        if is_number.sum() > max(4, len(levels) / 2):
            return "is among both numbers and bounds such as <0.5. Replace the bounds"
    parts = pc.extract_regex(levels, _WITH_UNIT).drop_null()
    if len(parts) < max(0.8 * len(levels), 2):
        return None
    units = set(parts.field("unit").to_pylist()) - {"st", "nd", "rd", "th"}
    spaced = all(parts.field("gap").to_pylist())
    if 0 < len(units) <= 4 and (spaced or len(units) < len(parts.field("number").unique())):
        return f"is a number with a unit ({', '.join(sorted(units))}). Remove the unit"
    return None


def _with_decimal(
    sample: Sample, j: int, column: Column, mark: str | None, separator: str | None
) -> Column:
    doubt, ambiguous = column.doubt, sample.ambiguous[j]
    if mark is None and ambiguous.any():
        mark = _presumed_mark(sample.values(j), column.decimal, separator)
        if mark is None:
            reason = "could have a decimal mark or a thousands mark. Use --decimal , or --decimal ."
            doubt = sample.doubt(j, column.name, ambiguous, reason)
    mark = mark or ("." if separator == "," else column.decimal)
    plain = bool(sample.plain[mark or "."][j])
    signs = column.signs if plain else numbers.signs_in(sample.values(j), column.signs)
    plain = plain and "%" not in signs  # beside another file's percentages, it needs a look
    return replace(column, decimal=mark, plain=plain, signs=signs, doubt=doubt)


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
