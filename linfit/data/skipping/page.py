"""A run of rows as every format gives it to be judged, and its values read leniently."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Ints, Mask, Texts
from linfit.data import dates, numbers
from linfit.data.skipping import words
from linfit.data.texts import matches

_COLUMNS_TYPED = 40  # enough to judge by, however wide the table
_ROWS_TYPED = 200


@dataclass(frozen=True)
class Page:
    positions: Ints  # rising: the rows' lines in a text file, and otherwise their numbers
    columns: Sequence[Texts]  # trimmed, with no nulls
    fits: Mask  # whether each row has the table's number of cells
    gaps: Mask  # whether blank lines or a header stand above each row, and below the last

    def __len__(self) -> int:
        return len(self.positions)

    def cells(self, row: int) -> list[str]:
        return [column[row].as_py() for column in self.columns]

    @cached_property
    def filled(self) -> Ints:
        """How many cells of each row are not blank."""
        return np.asarray(sum(np.asarray(pc.binary_length(cells)) > 0 for cells in self.columns))

    @cached_property
    def lone_wordings(self) -> dict[int, int]:
        """The rows that hold one cell of words and nothing else, each with that cell's column."""
        if len(self.columns) < 2:
            return {}
        rows = np.flatnonzero(self.filled == 1)
        return {
            row: j
            for j, column in enumerate(self.columns if len(rows) else ())
            for row, cell in zip(rows.tolist(), column.take(rows).to_pylist())
            if words.is_wording(cell)
        }

    @cached_property
    def breaks(self) -> Mask:
        """Whether a gap, an empty row or a heading stands above each row, and below the last."""
        is_break = self.filled == 0
        is_break[list(self.lone_wordings)] = True
        is_double_spaced = len(self) > 3 and self.gaps[1:-1].mean() > 0.9
        return np.append(False, is_break) | (self.gaps & (not is_double_spaced))


@dataclass(frozen=True)
class Types:
    """Which of the first columns hold numbers or dates, as the table's first rows show it."""

    marks: dict[int, str]  # the decimal mark of each numeric column
    dated: frozenset[int]

    @staticmethod
    def of(page: Page, usual_mark: str) -> Types:
        later_breaks = np.flatnonzero(page.breaks[3:]) + 3
        first_rows = int(later_breaks.min(initial=_ROWS_TYPED))
        marks, dated = {}, set()
        for j, column in enumerate(page.columns[:_COLUMNS_TYPED]):
            cells = _present(column[:first_rows]) or _present(column)[:_ROWS_TYPED]
            shares = {
                mark: matches(cells, f"^{numbers.pattern(mark)}$").sum() / max(len(cells), 1)
                for mark in (usual_mark, *".,")
            }
            if shares[best := max(shares, key=shares.__getitem__)] >= 0.5:
                marks[j] = best
            elif len(cells) and matches(cells, f"^{dates.PATTERN}$").mean() >= 0.5:
                dated.add(j)
        return Types(marks, frozenset(dated))

    def __contains__(self, column: int) -> bool:
        return column in self.marks or column in self.dated

    def values(self, page: Page) -> Floats:
        """The numeric columns as a (columns, rows) array, with NaN for all that is no number."""
        read = [_numbers(page.columns[j], mark) for j, mark in self.marks.items()]
        values = np.reshape(read, (len(read), len(page)))
        return np.where(np.isfinite(values) & page.fits, values, np.nan)


def _present(cells: Texts) -> Texts:
    return cells.filter(~numbers.is_missing(cells, ()))


def _numbers(cells: Texts, mark: str) -> Floats:
    if mark == ".":
        with suppress(pa.ArrowInvalid):  # Arrow is many times quicker, but takes all or nothing
            return np.asarray(cells.cast(pa.float64()))
    return numbers.read_numbers(cells, mark)
