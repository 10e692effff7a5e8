"""Chooses the table that is meant, among those of a workbook."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from linfit.data.ranges import Range
from linfit.data.workbook.sheet import Sheet
from linfit.data.workbook.tables import Table, find_tables, whole_table
from linfit.errors import DataError
from linfit.notices import Notice, count, excerpt, listing, note, warning
from linfit.options import ReadOptions


class Chooser:
    def __init__(self, file: str, options: ReadOptions, known: Collection[str]) -> None:
        """The `known` names, and any that the options mention, mark the table."""
        self.file, self.options = file, options
        self._known = {name.casefold() for name in known}
        self._mentions = " ".join(options.mentions).casefold()
        self._found: dict[str, list[Table]] = {}

    def _sought(self, table: Table) -> set[str]:
        def is_mentioned(name: str) -> bool:
            return bool(re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", self._mentions))

        return {name for name in table.names if name in self._known or is_mentioned(name)}

    def _merit(self, table: Table) -> tuple[int, bool, bool]:
        return len(self._sought(table)), not table.is_report, table.is_substantial

    def _candidates(self, sheet: Sheet) -> list[Table]:
        everything = Range.parse(self.options.range or "A:XFD")
        tables = [] if self.options.range else find_tables(sheet, self.options.skip_rows or 0)
        self._found[sheet.name] = tables
        # Columns that are named on both sides of an empty one are wanted as one table.
        joined = [
            replace(a, area=Range(a.area.rows, range(a.area.columns.start, b.area.columns.stop)))
            for a, b in combinations(tables, 2)
            if a.body.rows == b.body.rows and self._sought(a).isdisjoint(self._sought(b))
        ]
        return [*tables, *joined] or [whole_table(sheet, everything)]

    def choose(self, sheets: Iterable[Sheet], looks_further: bool) -> tuple[Table, list[Table]]:
        """The first of the best tables, and any on other sheets that has the same names sought.

        It stops at the first sheet that will do, unless it has names to go by and `looks_further`.
        """
        best: list[Table] = []
        for sheet in sheets:
            tables = self._candidates(sheet)
            best.append(max(tables, key=lambda t: (*self._merit(t), t.has_header, t.rows > 1)))
            sought, is_data, is_substantial = self._merit(best[-1])
            is_enough = not looks_further and sought > 1 if self._known or self._mentions else True
            if is_data and is_substantial and is_enough:
                break
        table = max(best, key=lambda t: (*self._merit(t), t.rows > 1, t.has_header, t.rows > 0))
        self._refuse_rivals(table)
        alike = [other for other in best if self._merit(other) == self._merit(table)]
        return table, [other for other in alike if other is not table and self._sought(table)]

    def _refuse_rivals(self, table: Table) -> None:
        names = self._sought(table) or set(_header_names(table))
        is_settled_below = self.options.rows is not None or self.options.skip_rows is not None
        for other in self._found[table.sheet.name]:
            if is_settled_below and other.first_row >= table.area.rows.stop:
                continue
            is_alike = (
                names and names <= other.names.keys() and self._merit(other) == self._merit(table)
            )
            if is_alike and any(_column(table, name) != _column(other, name) for name in names):
                raise DataError(
                    f"{self.file}, sheet {table.sheet.name}: two tables could be meant, "
                    f"{_named_area(table)} and {_named_area(other)}. Choose one, as in --range "
                    f"{_named_area(table)}."
                )

    def outside(self, table: Table, header_row: int) -> Iterator[Notice]:
        """The range that was read, if the sheet has anything else."""
        sheet, area = table.sheet, table.area
        is_outside = sheet.filled.copy()
        is_outside[area.slices] = False
        is_outside[: self.options.skip_rows or 0] = False
        if self.options.range or not is_outside.any():
            return
        others = [
            other
            for other in self._found[sheet.name]
            if other.rows > 1 and is_outside[other.body.slices].any()
        ]
        row, column = divmod(int(is_outside.argmax()), is_outside.shape[1])
        first = Range(range(row, row + 1), range(column, column + 1))
        read = Range(range(header_row, area.rows.stop), area.columns)
        tables = f" They include {listing([str(_named_area(t)) for t in others], 4)}." * bool(
            others
        )
        message = (
            f"Read {read} of the sheet {sheet.name} in {self.file}. Left out "
            f"{count(int(is_outside.sum()), 'cell')} outside it, from "
            f"{excerpt(str(sheet.cells[row, column]))} in {first} on.{tables} --range picks others."
        )
        could_go_on = any(
            other.area.columns == area.columns and other.is_substantial and not other.is_report
            for other in others
        )
        yield (warning if could_go_on else note)("range-chosen", message)


def _header_row(table: Table) -> int:
    """The row above the values that has the most words."""
    words = table.sheet.wordings[table.area.slices][: table.first_row - table.area.rows.start]
    return table.area.rows.start + int(np.append(words.sum(axis=1), 0).argmax())


def _named_area(table: Table) -> Range:
    return Range(range(_header_row(table), table.area.rows.stop), table.area.columns)


def _header_names(table: Table) -> Iterator[str]:
    header = table.sheet.cells[_header_row(table), table.area.slices[1]]
    return (name for cell in header if (name := str(cell).strip().casefold()) in table.names)


def _column(table: Table, name: str) -> Sequence[object]:
    cells = table.sheet.cells[table.body.slices[0], table.names[name]]
    return [cell for cell in cells.tolist() if cell != ""]
