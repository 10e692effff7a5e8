"""A run of a file's records: which are rows, where each stands, and what is amiss in them."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Ints, Mask
from linfit.data.csv.layout import Layout
from linfit.data.csv.records import SPACES, UNCLOSED_QUOTE, Records, count_lines, split_cells
from linfit.data.rows import Origin
from linfit.data.skipping import words
from linfit.data.skipping.ending import ENDING_ROWS, may_close_table
from linfit.data.skipping.verdict import Reason, Verdict, is_kept, notices_for
from linfit.data.texts import matches
from linfit.errors import DataError
from linfit.notices import FIRST_SEEN, Notice, counted, excerpt, note, warning

_SMALL_FILE = 1 << 16  # bytes, which pandas reads in a few milliseconds
_PANDAS_COLUMNS = 200  # beyond this, its cost for each column outweighs the rest of a small fit
_TITLES_TRIED = 1000  # records with no number that are tried as the start of a second table


def check_text(data: bytes, file: str, first_line: int) -> None:
    # Unlike the methods of bytes, numpy lets other threads run meanwhile.
    least, most = np.minmax(np.frombuffer(data, np.uint8), initial=(1, 1))
    try:
        bad = -1 if least else data.find(b"\0")
        if bad < 0 and most > 127:
            data.decode()
    except UnicodeDecodeError as error:
        bad = error.start
    if bad >= 0:
        line = first_line + data.count(b"\n", 0, bad)
        likely = "cp1252" if data[bad] else "utf-16-le"
        raise DataError(
            f"{file}, line {line:,}: byte 0x{data[bad]:02x} is not UTF-8 text. "
            f"The file is binary or damaged, or needs its encoding named: --encoding {likely}."
        )


def _is_gap(cells: list[str]) -> bool:
    """Whether a row lacks numbers only because they are missing."""
    return any(cell and cell.lower() in words.MISSING for cell in cells)


@dataclass
class RawBlock:
    """Whole records of a file, in UTF-8, and where they stand in it."""

    file: str
    layout: Layout
    data: bytes
    line: int
    last: bool
    rows_above: Callable[[int], int | None] = lambda line: None  # counted only for a message
    verdict: Verdict | None = None  # until it is judged, every candidate is taken for data
    is_plain: bool = field(default=False, init=False)  # once parsing shows each line to be a row

    @property
    def first(self) -> bool:
        return self.line == self.layout.line

    @property
    def is_small_file(self) -> bool:
        is_whole = self.first and self.last
        return is_whole and len(self.data) < _SMALL_FILE and self.layout.width <= _PANDAS_COLUMNS

    def check_text(self) -> None:
        check_text(self.data, self.file, self.line)

    @cached_property
    def lines(self) -> int:
        return count_lines(self.data)

    @cached_property
    def records(self) -> Records:
        return Records(self.data, self.layout.separator)

    def cells(self, record: int) -> list[str]:
        return split_cells(self.records.text[record].as_py(), self.layout.separator)

    def has_summary_word(self) -> bool:
        return words.holds_summary_word(self.data, self.layout.separator)

    def has_odd_records(self) -> bool:
        """Whether it may hold a heading, or end in remarks or in rows that stand apart."""
        candidates = np.flatnonzero(self.is_candidate)
        if self.last and len(ending := candidates[-ENDING_ROWS:]):
            cells, width = self.cells(int(ending[-1])), len(self.layout.names)
            fits = width <= len(cells) and not any(cells[width:])
            if ending[-1] - ending[0] >= len(ending) or may_close_table(cells, fits):
                return True
        mark = re.escape(self.layout.separator)
        cell = rf'"(?:[^"]|"")*"|[^{mark}]*[^{mark}0-9.,\s][^{mark}]*'
        lone = matches(self.records.text, rf'^(?:[{mark}\s]|"")*(?:{cell})(?:[{mark}\s]|"")*$')
        return len(self.layout.names) > 1 and bool(lone[candidates].any())

    @cached_property
    def repeats_header(self) -> Mask:
        if self.layout.header is None:
            return np.zeros(len(self.records), bool)
        padding = f" \t{self.layout.separator}"
        texts = [self.layout.header, f"# {self.layout.header}", *self.layout.units]
        bare = pc.utf8_trim(self.records.text, padding)
        return np.asarray(pc.is_in(bare, pa.array([text.strip(padding) for text in texts])))

    @cached_property
    def record_lines(self) -> Ints:
        breaks = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n"))
        return self.line + breaks.searchsorted(self.records.bounds[:-1])

    @cached_property
    def is_candidate(self) -> Mask:
        """Which records could be data: those that are neither blank nor the header again."""
        blank = self.records.blank
        is_row = ~blank & ~self.repeats_header
        if self.layout.keeps_blanks and blank.any() and self.layout.separator != SPACES:
            is_row |= blank & (self.records.cell_counts() >= len(self.layout.names))
            if self.last:  # except at the very end, where spreadsheets leave empty rows
                filled = self.data.rstrip(f" \r\n\x1a{self.layout.separator}".encode())
                is_row[len(Records(filled, self.layout.separator)) :] = False
        return is_row

    @property
    def has_reasons(self) -> bool:
        """Whether the verdict speaks of any of these records."""
        return self.verdict is not None and self.verdict.touches(self.line, self.line + self.lines)

    @property
    def _reasons(self) -> Ints:
        if self.verdict and self.has_reasons:
            return self.verdict.at(self.record_lines) * self.is_candidate
        return np.zeros(len(self.records), int)

    @property
    def is_row(self) -> Mask:
        """Which records are data."""
        return self.is_candidate & is_kept(self._reasons)

    def count_filled(self) -> int:
        """Counts the records that must each be used, or be counted in a notice."""
        return self.lines if self.is_plain else int((self.is_candidate | ~self.records.blank).sum())

    @property
    def origin(self) -> Origin:
        def lines(rows: Ints) -> Ints:
            return self.line + rows if self.is_plain else self.record_lines[self.is_row][rows]

        return Origin(f"{self.file}, line ", lines)

    def record_location(self, record: int) -> str:
        return f"{self.file}, line {self.record_lines[record]:,}"

    def location(self, row: int) -> str:
        return self.origin.location(row)

    def _quoted(self, record: int) -> str:
        return f"{self.record_location(record)}: {excerpt(self.records.text[record].as_py())}"

    def check_one_table(self) -> None:
        """Refuses a second table: a header that follows a title or a gap."""
        filled = np.flatnonzero(~self.records.blank)
        mark = re.escape(self.layout.separator)
        has_number = matches(self.records.text, rf'(?:^|{mark})[ "$€£(-]*[.,]?[0-9]')
        is_open = self.is_row | (self._reasons == Reason.HEADING)
        last_number = np.flatnonzero(has_number & is_open).max(initial=-1)
        for position in np.flatnonzero(~has_number[filled[:-1]])[:_TITLES_TRIED].tolist():
            record, below = filled[position : position + 2].tolist()
            if not (is_open[record] and below <= last_number and self.layout.has_values):
                continue
            is_apart = record > 0 and self.records.blank[record - 1]
            if any(self.cells(record)[1:]):
                starts = is_apart and all(
                    cell.lower() not in words.MISSING for cell in self.cells(record)
                )
            else:
                is_header = self.repeats_header[below] or not has_number[below]
                starts = (
                    is_header
                    and all(self.cells(below)[1:2] or [""])
                    and not _is_gap([*self.cells(record), *self.cells(below)])
                )
            if starts and (is_apart or self.repeats_header[below] or len(self.cells(record)) == 1):
                above = self.rows_above(self.line)
                above = self.line - self.layout.line if above is None else above
                rows = above + int(self.is_candidate[:record].sum())
                raise DataError(
                    f"{self._quoted(record)} starts a second table. To read only the first, use "
                    f"--rows {rows}. For the second, use "
                    f"--skip-rows {self.record_lines[record] - 1}."
                )

    def check_cells(self, columns: Collection[int]) -> None:
        """Refuse a row that has a faulty cell in one of these columns."""
        lines = set(self.record_lines[self.is_row].tolist()) if self.layout.faults else ()
        for (line, column), message in self.layout.faults.items():
            if column in columns and line in lines:
                raise DataError(message)

    def check_quotes(self) -> None:
        if (bad := self.records.badly_quoted()).any():
            raise DataError(f"{self.record_location(int(bad.argmax()))}: {UNCLOSED_QUOTE}")

    def notices(self, multiline: bool) -> Iterator[Notice]:
        """Tells of the records that were left out, and of those that were read but are in doubt."""
        if not self.is_plain:
            yield from notices_for(self._reasons, self._quoted)
            if len(again := np.flatnonzero(self.repeats_header & ~self.records.blank)):
                message = (
                    "Skipped {} repeating the header, and pooled the tables. For one, use --rows."
                )
                yield counted(
                    note("rows-skipped", message), len(again), self._quoted(int(again[0])), True
                )
        if multiline and (merged := self._merged_rows()).any():
            yield warning(
                "quoted-rows",
                "A quoted cell spans lines that each look like a row, and was read as one cell. "
                f"If its quotes are strays, remove them.{FIRST_SEEN}"
                f"{self.record_location(int(merged.argmax()))}.",
            )

    def _merged_rows(self) -> Mask:
        mark = re.escape(self.layout.separator)
        line = rf"(?:[^{mark}\n]*{mark}){{{min(self.layout.width - 1, 400)}}}[^{mark}\n]*"
        return matches(self.records.text, rf"^{line}(?:\n{line})+$") & matches(
            self.records.text, rf"\n(?:.*{mark})?[0-9.]+(?:{mark}|$)"
        )
