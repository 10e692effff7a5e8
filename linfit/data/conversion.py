"""Turns a block's cells into typed rows. Every format goes through here."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Ints, Mask, Texts
from linfit.data import dates, numbers, zones
from linfit.data.columns import Column
from linfit.data.evidence import Evidence, Findings, Key, LevelsMet, PowerSums
from linfit.data.kinds import may_count_rows
from linfit.data.levels import as_levels
from linfit.data.rows import Origin, Rows, Selection
from linfit.data.texts import matches
from linfit.errors import DataError, Misread
from linfit.notices import excerpt, option


@dataclass(frozen=True)
class Cells:
    """A block's cells before they are typed: some columns as numbers, and the rest as text."""

    names: Sequence[str]  # of the columns that it has parsed,
    parsed: Floats  # as a (columns, rows) array
    texts: Mapping[str, Texts]
    origin: Origin

    def take(self, rows: Ints) -> Cells:
        texts = {name: cells.take(rows) for name, cells in self.texts.items()}
        return Cells(self.names, self.parsed.take(rows, axis=1), texts, self.origin.take(rows))


class Converter:
    """Types the blocks of one file.

    A cell that contradicts its column's reading raises `Misread`.
    """

    def __init__(
        self, columns: Sequence[Column], selection: Selection, na: Sequence[str], file: int = 0
    ) -> None:
        self.columns = {column.name: column for column in columns}
        self.selection, self.na, self.file = selection, na, file
        self.numbers = list(dict.fromkeys(n for own in selection.parts for n in own.numbers))
        labels = (name for own in selection.parts for name in own.labels)
        self.texts = list(dict.fromkeys([*labels, *selection.watched]))
        marks = Counter(self.column(name).decimal for name in self.numbers)
        self.decimal = max(marks, key=marks.__getitem__, default=".")  # the commonest
        self._codes = {mark: numbers.missing_codes(na, mark) for mark in marks if na}

    def source_of(self, name: str) -> str:
        """The column whose cells give these numbers."""
        return name if name in self.columns else zones.column_behind(name)

    def column(self, name: str) -> Column:
        return self.columns[self.source_of(name)]

    def rows(self, cells: Cells) -> Rows:
        selection, matched, excluded, every = self.selection, None, 0, cells
        met, source = LevelsMet(), selection.derived
        derived = source.columns(self._rows(cells, source.selection)) if source else {}
        if selection.where:
            tested = self._rows(cells, selection.where.selection)
            matched, met = (
                selection.where.holds(tested),
                LevelsMet.of(tested.labels, selection.where.levels),
            )
            cells, excluded = cells.take(np.flatnonzero(matched)), int((~matched).sum())
            derived = {name: values[matched] for name, values in derived.items()}
        rows = self._rows(cells, selection, derived)
        # Whether a column counts the rows does not depend on which of them are fitted.
        evidence = dict(
            self._evidence(name, every if may_count_rows(name) else cells, rows)
            for name in selection.watched
        )
        findings = Findings(
            evidence,
            excluded=excluded,
            first_column=self._counting(every, rows),
            levels=met,
            unlike=self._unlike(cells),
        )
        return replace(rows, findings=findings, matched=matched)

    def _unlike(self, cells: Cells) -> int:
        """How many rows fail the selection's `like`. A cell that it cannot read stops nothing."""
        with suppress(DataError):
            if like := self.selection.like:
                return int((~like.holds(self._rows(cells, like.selection))).sum())
        return 0

    def _counting(self, cells: Cells, rows: Rows) -> PowerSums:
        if (name := self.selection.counter) not in self.selection.numbers or not name:
            return PowerSums(are_whole=False)
        if len(rows) == cells.parsed.shape[1]:
            return PowerSums.of(rows[name])
        if name in cells.names:
            return PowerSums.of(cells.parsed[cells.names.index(name)])
        return PowerSums.of(numbers.read_numbers(cells.texts[name].fill_null(""), "."))

    def _evidence(self, name: str, cells: Cells, rows: Rows) -> tuple[Key, Evidence]:
        is_text = self.columns[name].kind == "text"  # text needs no witnesses of its spelling
        if is_text:
            values = rows.labels[name] if name in rows.labels else as_levels(cells.texts[name])
        else:
            values = pc.utf8_trim_whitespace(cells.texts[name].fill_null(""))
        return (None if is_text else self.file, name), Evidence.of(values, self.na, not is_text)

    def _rows(
        self, cells: Cells, selection: Selection, derived: Mapping[str, Floats] = frozendict()
    ) -> Rows:
        names, values = selection.numbers, cells.parsed
        if list(cells.names) != list(names):
            known = {**dict(zip(cells.names, cells.parsed)), **derived}
            values = np.empty((len(names), cells.parsed.shape[1]))
            for j, name in enumerate(names):
                values[j] = known[name] if name in known else self._numbers(name, cells)
        if (infinite := np.isinf(values)).any():
            row, j = np.argwhere(infinite.T)[0].tolist()
            raise DataError(
                f"{cells.origin.location(row)}, column {names[j]}: the value is infinite, or too "
                "large to hold. Correct it, or leave the cell empty."
            )
        if self.na and names:
            values = values.copy()
            for name, own in zip(names, values):
                if name not in derived:
                    own[np.isin(own, self._codes[self.column(name).decimal])] = np.nan
        labels = {n: as_levels(cells.texts[n], self.selection.spelling) for n in selection.labels}
        return Rows(selection.index, values, labels, cells.origin, na=self.na)

    def _numbers(self, name: str, block: Cells) -> Floats:
        column, cells = self.column(name), block.texts[self.source_of(name)]
        cells = pc.utf8_trim_whitespace(cells.fill_null("") if cells.null_count else cells)
        is_wall_clock, name = name != column.name, column.name
        cells = zones.without_zones(cells) if is_wall_clock else cells

        if column.is_boolean:
            for word, digit in ("true", "1"), ("false", "0"):
                cells = pc.replace_substring_regex(cells, f"^(?i:{word})$", digit)

        def refuse(among: Mask, reason: str | None = None) -> None:
            for row in np.flatnonzero(among)[:1].tolist():
                value = cells[row].as_py()
                problem = f"{excerpt(value)} {reason or _stray(column, value)}"
                raise Misread(f"{block.origin.location(row)}, column {name}: {problem}", name)

        if form := column.date_format:
            values = dates.read_dates(cells, form, column.first_year).copy()
        else:
            values = numbers.read_numbers(cells, column.decimal)
            if column.decimal is None:
                values[matches(cells, r"\.") & ~numbers.proves(cells, ".")] = np.nan
        if self.na:
            values = np.where(numbers.is_missing(cells, self.na), np.nan, values)
        strays = np.isnan(values)
        strays[strays] = ~numbers.is_missing(cells.filter(strays), self.na)
        refuse(strays)
        if form:
            for rival in column.rivals:
                differ = np.abs(dates.read_dates(cells, rival, column.first_year) - values) > 0
                ways = f"{option('--date-format', form)} or {option('--date-format', rival)}"
                refuse(differ, f"can be read as two different dates. Use {ways}.")
            if column.zone and column.zone_is_fixed and not is_wall_clock:
                is_unplaced = ~zones.have_zones(cells) & ~np.isnan(values)
                if column.zone == zones.SEVERAL:
                    refuse(
                        is_unplaced,
                        "has no offset from UTC, and the training data had several. Add one.",
                    )
                else:
                    values[is_unplaced] = zones.from_wall_clock(values[is_unplaced], column.zone)
        else:
            signs = numbers.usual_signs(cells) if column.signs is None else column.signs
            for clash, reason in numbers.unit_clashes(cells, signs, column.signs_are_fixed):
                refuse(clash & ~np.isnan(values), reason)
        return values


def _stray(column: Column, value: str) -> str:
    """What to say of a cell that is neither a value nor missing."""
    if column.date_format:
        problem = (
            f"is not a date like the others ({column.date_format}; see --date-format). Correct it"
        )
    elif not numbers.is_number(value):
        problem = numbers.flaw(value)
    elif column.decimal is None:
        return "could have a decimal mark or a thousands mark. Use --decimal , or --decimal ."
    else:
        problem = "has another decimal mark than the column's others (see --decimal). Correct it"
    return (
        f"{problem}, or use {option('--na', value[:60])} if it means missing, or fit with "
        f"{option('--categorical', column.name)} if the column holds categories."
    )


def as_floats(table: pa.Table, columns: int) -> Floats:
    """A table's first columns, which are doubles, as a (columns, rows) array."""
    if not columns or not table.num_rows:
        return np.empty((columns, table.num_rows))
    (batch,) = table.select(range(columns)).combine_chunks().to_batches()
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T
