"""Finds the tables in a sheet: rectangles of cells, each under its header if it has one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from linfit.arrays import Ints, Mask
from linfit.data.columns import clean_name
from linfit.data.ranges import Range
from linfit.data.skipping import words
from linfit.data.workbook.sheet import Sheet

_MOST_TABLES = 60
_ROWS_SEEN = 30  # of a table's first rows, which show its columns
_HEAD_REACH = 50  # rows above a table's first value, in which its header is sought
# The titles and headers of the regression report that Excel pastes into a sheet.
_REPORT = re.compile(
    r"(summary|residual|probability) output|regression statistics|multiple r|anova|t stat",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    area: Range  # with any title and units that touch the header
    first_row: int  # of values

    def __str__(self) -> str:
        return f"{self.sheet.name}!{self.area}"

    @property
    def body(self) -> Range:
        return Range(range(self.first_row, self.area.rows.stop), self.area.columns)

    @cached_property
    def rows(self) -> int:
        return int(self.sheet.values[self.body.slices].any(axis=1).sum())

    @cached_property
    def names(self) -> dict[str, int]:
        """The column of each word above the values, in lower case."""
        head = Range(range(self.area.rows.start, self.first_row), self.area.columns)
        found = np.argwhere(self.sheet.wordings[head.slices]).tolist()
        cells = ((head.rows[row], head.columns[column]) for row, column in found)
        return {_name(self.sheet.cells[cell]): cell[1] for cell in cells}

    @property
    def has_header(self) -> bool:
        return len(set(self.names.values())) >= min(len(self.area.columns), 2)

    @property
    def is_report(self) -> bool:
        corner = _name(self.sheet.cells[self.first_row, self.area.columns.start])
        is_residuals = {"observation", "residuals"} <= self.names.keys()
        is_anova = {"df", "ss"} <= self.names.keys()
        return is_residuals or is_anova or any(map(_REPORT.fullmatch, [*self.names, corner]))

    @property
    def is_substantial(self) -> bool:
        """Whether it is more than a list of details, such as `Year: 2024` and `Version: 3`."""
        valued = 2 * self.sheet.values[self.body.slices].sum(axis=0) > self.rows
        return self.rows > 2 and (int(valued.sum()) > 1 or (self.has_header and self.rows > 5))


def _name(cell: object) -> str:
    return clean_name(str(cell).strip()).casefold()


def find_tables(sheet: Sheet, top: int) -> list[Table]:
    """Those from a row down, in the order of their first values."""
    return list(islice(_tables(sheet, top), _MOST_TABLES))


def whole_table(sheet: Sheet, area: Range) -> Table:
    """An area taken as it is."""
    height, width = sheet.cells.shape
    area = Range(range(height)[area.slices[0]], range(width)[area.slices[1]])
    rows = np.flatnonzero(sheet.values[area.slices].any(axis=1))
    return Table(sheet, area, area.rows.start + int(rows[0] if len(rows) else len(area.rows) > 1))


def _tables(sheet: Sheet, top: int) -> Iterator[Table]:
    is_free = np.ones_like(sheet.filled)
    is_free[:top] = False
    # A table starts at a value with another close under it, or failing that at any value.
    below = np.zeros_like(is_free)
    below[:-1] = sheet.values[1:]
    below[:-2] |= sheet.values[2:] & ~sheet.wordings[1:-1]
    for starts in sheet.values & below, sheet.values:
        while (open_starts := starts & is_free).any():
            row, column = divmod(int(open_starts.argmax()), is_free.shape[1])
            table = _table_at(sheet, is_free, row, column)
            is_free[table.area.slices] = False
            yield table


def _table_at(sheet: Sheet, is_free: Mask, row: int, column: int) -> Table:
    reach = _run_back(is_free[max(row - _HEAD_REACH, 0) : row, column])
    heads = np.flatnonzero(sheet.wordings[row - reach : row, column]) + row - reach
    head = int(heads[-1]) if len(heads) else row
    columns = _columns(sheet, is_free, head, row, column)
    band = slice(columns.start, columns.stop)
    is_open = is_free[:head, band].all(axis=1) & sheet.filled[:head, band].any(axis=1)
    top = head - min(_run_back(is_open), _HEAD_REACH)
    table = Table(sheet, Range(range(top, _bottom(sheet, top, row, band)), columns), row)
    return replace(table, area=_by_margins(table))


def _by_margins(table: Table) -> Range:
    """The area, allowing for labels such as `Mean` that stand just outside its columns.

    Labelled rows at the bottom are no part of it. Labels higher up are taken in, to be judged.
    """
    sheet, rows, columns = table.sheet, table.body.rows, table.area.columns
    margins = [j for j in (columns.start - 1, columns.stop) if 0 <= j < sheet.cells.shape[1]]
    is_worded = sheet.wordings[rows.start : rows.stop, margins]
    is_label = np.zeros_like(is_worded)
    is_label[is_worded] = list(
        map(words.is_label, sheet.cells[rows.start : rows.stop, margins][is_worded])
    )
    has_values = sheet.values[table.body.slices].any(axis=1)
    kept = len(rows) - _run_back(is_worded.any(axis=1) | ~has_values)
    ends = (is_label.any(axis=1) | ~np.roll(has_values, 1))[kept:] & has_values[kept:]
    stop = kept + int(ends.argmax()) if kept and ends.any() else len(rows)
    left = columns.start - bool(columns.start and is_label[:stop, 0].any())
    return Range(range(table.area.rows.start, rows.start + stop), range(left, columns.stop))


def _run_back(flags: Mask) -> int:
    """How many of the last flags are set."""
    return int(np.append(flags[::-1], False).argmin())


def _columns(sheet: Sheet, is_free: Mask, head: int, row: int, column: int) -> range:
    """The neighbouring columns that have a name, or a cell in most of the first rows."""
    height = int(np.append(sheet.filled[row : row + _ROWS_SEEN, column], False).argmin())
    counts = sheet.filled[row : row + height].sum(axis=0)
    is_named = sheet.filled[head].copy()
    if head and sheet.wordings[head - 1, column]:  # then the row found may be one of units
        is_named |= sheet.filled[head - 1] & (counts > 0)
    is_between = np.append(False, is_named[:-1]) & np.append(is_named[1:], False) & (counts > 0)
    belongs = (is_named | is_between | (2 * counts >= height)) & is_free[row]
    belongs[column] = True
    start = column - _run_back(belongs[:column])
    stop = column + _run_back(belongs[column:][::-1])
    if head < row and is_named[start:stop].sum() > 1:  # working beside the table has no name
        stop = start + int(np.flatnonzero(is_named[start:stop])[-1]) + 1
    return range(start, stop)


def _bottom(sheet: Sheet, top: int, first: int, band: slice) -> int:
    """The row under the table's last. It ends at a break that another header follows."""
    filled, values = sheet.filled[first:, band], sheet.values[first:, band]
    has_values = values.any(axis=1)
    beside = slice(max(band.start - 1, 0), band.stop + 1)
    typed = values[:_ROWS_SEEN][: _run_back(has_values[::-1])].any(axis=0)
    is_worded = (sheet.wordings[first:, band] & typed).any(axis=1)
    is_header = ~has_values & is_worded & (sheet.wordings[first:, beside].sum(axis=1) > 1)
    is_break = ~has_values & ~is_header & (filled.sum(axis=1) <= 1)
    is_row = ~is_break & ~is_header
    own_headers = [row.tolist() for row in sheet.cells[top:first, band]]
    for at in np.flatnonzero(~has_values).tolist():
        cells, gap = (
            sheet.cells[first + at, band].tolist(),
            _run_back(is_break[max(at - 9, 0) : at]),
        )
        is_titled = filled[at - gap : at].any()
        is_other = is_header[at] and (cells not in own_headers or is_titled)
        # Without a break, a header ends only a few details that stand above it.
        if (is_other and (gap or at < 3)) or any(_REPORT.fullmatch(_name(c)) for c in cells[:1]):
            return first + _after_last(is_row[:at])
    return first + _after_last(filled.any(axis=1))


def _after_last(flags: Mask) -> int:
    found: Ints = np.flatnonzero(flags)
    return int(found[-1]) + 1
