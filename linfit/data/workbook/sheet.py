"""A sheet's cells, and some of them as CSV text."""

import csv
import datetime
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from python_calamine import CalamineWorkbook, CellError

from linfit.arrays import Mask
from linfit.data import dates, numbers
from linfit.data.ranges import Range, cell_name
from linfit.data.skipping import words
from linfit.data.texts import matches
from linfit.data.workbook.markup import Cell, Markup
from linfit.errors import DataError
from linfit.options import ReadOptions

MAX_CELLS = 50_000_000  # from A1 to the farthest value, since calamine builds that whole rectangle
# A rectangle this large that is also this empty has been stretched by a stray cell.
_SPARSE_CELLS, _SPARSE_SHARE = 5_000_000, 0.01


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: NDArray[np.object_]  # (rows, columns) from A1. An empty cell is ""
    uncalculated: Sequence[Cell]  # formulas with no value. They hold 0, so that they keep a place

    @staticmethod
    def load(book: CalamineWorkbook, file: str, name: str, markup: Markup) -> Sheet:
        _check_extent(f"{file}, sheet {name}", [*markup.cells, *markup.uncalculated])
        loaded = book.get_sheet_by_name(name, load_merged_cells=markup.merged is None)
        corners = [loaded.end or (0, 0), *markup.uncalculated]
        cells = np.full(np.max(corners, axis=0) + 1, "", object)
        if rows := loaded.to_python(False, preserve_errors=True):
            cells[: len(rows), : len(rows[0])] = rows
        for row, column in markup.uncalculated:
            is_summary = any(isinstance(c, str) and words.is_label(c) for c in cells[row, :20])
            cells[row, column] = "" if is_summary else 0.0
        merged = markup.merged
        if merged is None:
            ends = loaded.merged_cell_ranges
            merged = [Range(range(a[0], b[0] + 1), range(a[1], a[1] + 1)) for a, b in ends]
        for area in merged:  # a merged label holds for every row that it spans
            cells[area.slices] = cells[area.slices][:1]
        return Sheet(name, cells, markup.uncalculated)

    @cached_property
    def _kinds(self) -> tuple[Mask, Mask, Mask]:
        types = np.frompyfunc(type, 1, 1)(self.cells)
        is_text, is_error = np.equal(types, str), np.equal(types, CellError)
        texts = pc.utf8_trim_whitespace(pa.array(self.cells[is_text], pa.string()))
        filled, values, wordings = ~is_text, ~is_text & ~is_error, np.zeros_like(is_text)
        filled[is_text] = np.asarray(pc.binary_length(texts)) > 0
        values[is_text] = matches(texts, f"^(?:{numbers.EITHER_MARK}|{dates.PATTERN})$")
        wordings[is_text] = ~values[is_text] & ~numbers.is_missing(texts, ())
        return filled, values, wordings

    @property
    def filled(self) -> Mask:
        return self._kinds[0]

    @property
    def values(self) -> Mask:
        """The cells that hold a number or a date, whether typed or as text."""
        return self._kinds[1]

    @property
    def wordings(self) -> Mask:
        """The cells of other text, apart from markers of missing values."""
        return self._kinds[2]

    def line_breaks_above(self, area: Range) -> list[int]:
        """For each of the area's rows, how many stand inside the cells above it."""
        own = [sum(str(cell).count("\n") for cell in row) for row in self.cells[area.slices]]
        return list(accumulate(own, initial=0))

    def as_csv(self, area: Range, options: ReadOptions) -> bytes:
        """The area's cells, under empty lines that keep each row's number."""
        text = io.StringIO()
        columns = _as_texts(self.cells[area.slices].T.tolist(), options)
        csv.writer(text, lineterminator="\n").writerows(zip(*columns))
        return ("\n" * area.rows.start + text.getvalue()).encode()


def _check_extent(place: str, cells: Sequence[Cell]) -> None:
    if not cells:
        return
    extent = int(np.prod(np.max(cells, axis=0) + 1))
    if extent > MAX_CELLS or (extent > _SPARSE_CELLS and len(cells) < _SPARSE_SHARE * extent):
        farthest = max(cells, key=lambda cell: (cell[0] + 1) * (cell[1] + 1))
        raise DataError(
            f"{place} has a value as far out as {cell_name(*farthest)}, and so spans {extent:,} "
            f"cells. The limit is {MAX_CELLS:,}, or {_SPARSE_CELLS:,} for a sheet that is nearly "
            "empty. Delete any stray cell, or save the table as CSV."
        )


def _as_texts(columns: list[list[Any]], options: ReadOptions) -> Iterator[list[str]]:
    """Each column. A typed cell is written as the text beside it is, and never ambiguously."""
    texts = [
        pa.array([c.strip() for c in own if isinstance(c, str)], pa.string()) for own in columns
    ]
    commas = [options.decimal == "," or bool(numbers.proves(own, ",").any()) for own in texts]
    for column, has_commas in zip(columns, commas):
        has_dates = any(isinstance(cell, str) and cell[:1].isdigit() for cell in column)
        written = [_as_text(cell, options.date_format if has_dates else None) for cell in column]
        for row, cell in enumerate(column if any(commas) else ()):
            if isinstance(cell, float | datetime.timedelta):
                text = re.sub(r"\.\d{3}$", r"\g<0>0", written[row])  # 1.125 could be thousands
                written[row] = text.replace(".", ",") if has_commas else text
        yield written


def _as_text(cell: object, date_format: str | None) -> str:
    if isinstance(cell, str):
        duration = re.fullmatch(r"PT(\d+)H(\d+)M([\d.]+)S", cell) if cell[:2] == "PT" else None
        if not duration:  # which ods gives as text from 24 hours up
            return cell
        cell = datetime.timedelta(
            seconds=np.dot(list(map(float, duration.groups())), [3600, 60, 1])
        )
    if isinstance(cell, CellError):
        return cell.value if cell.value in numbers.MISSING else "#N/A"
    if isinstance(cell, datetime.timedelta):
        return repr(cell / datetime.timedelta(days=1))
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if not isinstance(cell, datetime.date):
        return str(cell)
    if not isinstance(cell, datetime.datetime):
        cell = datetime.datetime.combine(cell, datetime.time())
    if date_format and re.search("%[HIcXT]", date_format):
        return cell.strftime(date_format)
    day = cell.strftime(date_format) if date_format else cell.date().isoformat()
    return f"{day} {cell.time()}".removesuffix(" 00:00:00")
