"""A run of a file's records: which are rows, where each stands, and what is amiss in them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Ints, Mask
from linfit.data.csv import totals
from linfit.data.csv.header import MISSING, is_value
from linfit.data.csv.layout import Layout
from linfit.data.csv.records import SPACES, UNCLOSED_QUOTE, Records, count_lines, split_cells
from linfit.data.csv.totals import Closing
from linfit.data.rows import Origin
from linfit.data.texts import matches
from linfit.errors import DataError
from linfit.notices import FIRST_SEEN, Notice, counted, excerpt, note, warning

_SMALL_FILE = 1 << 16  # bytes, which pandas reads in a few milliseconds
_PANDAS_COLUMNS = 200  # beyond this, its cost for each column outweighs the rest of a small fit
_MARKED = re.compile(r"[#*(]\D|\w[\w ]*:(\s|$)")  # as a remark starts
_LABEL_REACH = 2000  # characters of a record in which its label is sought


def can_cut_between(above: bytes, below: bytes, layout: Layout) -> bool:
    """Whether a plain row is on either side, so that no total, title or remark is split off."""
    ending, opening = above[-_LABEL_REACH:].rstrip(), below[:_LABEL_REACH].lstrip()
    lines = ending.rpartition(b"\n")[2], opening.partition(b"\n")[0]
    return all(_is_plain_row(line.decode(errors="ignore"), layout) for line in lines)


def _is_plain_row(line: str, layout: Layout) -> bool:
    cells = split_cells(line, layout.separator)
    label = totals.label_of(cells)
    if not label or totals.may_be_summary(label) or _MARKED.match(label):
        return False
    is_cut_short = len(line) > _LABEL_REACH // 2
    has_values = is_cut_short or not layout.has_values or any(map(is_value, cells))
    return has_values and label != totals.label_of(layout.names)


def check_text(data: bytes, file: str, first_line: int) -> None:
    try:
        bad = data.find(b"\0")
        if bad < 0 and not data.isascii():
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
    return any(cell and cell.lower() in MISSING for cell in cells)


@dataclass
class RawBlock:
    """Whole records of a file, in UTF-8, and where they stand in it."""

    file: str
    layout: Layout
    data: bytes
    line: int
    last: bool
    rows_above: Callable[[int], int | None] = lambda line: None  # counted only for a message
    is_plain: bool = field(default=False, init=False)  # once parsing shows each line to be a row

    @property
    def is_small_file(self) -> bool:
        is_whole = self.last and self.line == self.layout.line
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
        return split_cells(self.records.text[record].as_py()[:_LABEL_REACH], self.layout.separator)

    def label(self, record: int) -> str:
        return totals.label_of(self.cells(record))

    def labelled(self, label: str) -> Mask:
        return matches(self.records.text, totals.labelled(label, self.layout.separator))

    @cached_property
    def closing(self) -> Closing:
        """The totals and remarks that end the file, or one of several joined by `cat`."""
        ends = np.flatnonzero(self.repeats_header).tolist() if self.says_total else []
        ends += [len(self.records)] if self.last else []
        filled = (
            np.flatnonzero(~self.records.blank & ~self.repeats_header) if ends else np.arange(0)
        )
        closing = Closing([], [])
        for end, stop in zip(ends, filled.searchsorted(ends)):
            ending = filled[:stop][-totals.LOOKED_AT :].tolist()
            if end == len(self.records):
                closing.remarks.extend(self._remarks(ending))
                ending = ending[: len(ending) - len(closing.remarks)]
            ordinary, sure = self.layout.totals.ordinary, self.layout.keeps_places
            found = totals.trailing_totals(list(map(self.cells, ending)), ordinary, sure)
            closing.totals.extend(ending[index] for index in found)
        return closing

    def _remarks(self, ending: list[int]) -> list[int]:
        """The last records, if they are prose. A row that was cut short is not."""
        layout, width, first = self.layout, len(self.layout.names), len(ending)
        for index in reversed(range(len(ending) if width > 1 else 0)):
            record, cells = ending[index], self.cells(ending[index])
            is_alone = not any(cells[1:]) and not (layout.keeps_places and len(cells) >= width)
            is_apart = record == 0 or self.records.blank[record - 1]
            is_marked = bool(_MARKED.match(cells[0]))
            has_values = any(map(is_value, cells))
            is_prose = not width <= len(cells) <= layout.width and (
                is_marked or is_apart or not has_values
            )
            is_prose |= is_marked and (is_apart or (layout.separator == SPACES and not has_values))
            if not cells[0] or is_value(cells[0]) or not (is_alone or is_prose):
                break
            first = index
        return ending[first:] if first or self.line > layout.line else []

    @cached_property
    def says_total(self) -> bool:
        if b"o" not in self.data and b"O" not in self.data:  # one byte is the quicker to look for
            return False
        return bool(matches(pa.array([self.data]), "(?i)total")[0])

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
    def _subtotals(self) -> Mask:
        lines = self.layout.totals.subtotals
        if not (lines and self.says_total) or self.layout.keeps_places:
            return np.zeros(len(self.records), bool)
        return np.isin(self.record_lines, list(lines))

    @cached_property
    def _fitted_totals(self) -> list[int]:
        """The first rows of data that are labelled like subtotals, and not known to be data."""
        if not self.says_total or self.layout.keeps_places:
            return []
        records = np.flatnonzero(self.labelled(totals.SUBTOTAL) & self.is_row)[: totals.LOOKED_AT]
        return [r for r in records.tolist() if self.label(r) not in self.layout.totals.ordinary]

    @property
    def has_unjudged_totals(self) -> bool:
        """Whether any row's label can be judged only by the whole file."""
        if self.layout.totals.are_judged:
            return False
        labels = map(self.label, self.closing.totals)
        return bool(self._fitted_totals) or not all(map(totals.is_subtotal, labels))

    @cached_property
    def is_row(self) -> Mask:
        """Which records are data."""
        blank = self.records.blank
        is_row = ~blank & ~self.repeats_header & ~self._subtotals
        if self.layout.keeps_places and blank.any() and self.layout.separator != SPACES:
            is_row |= blank & (self.records.cell_counts() >= len(self.layout.names))
            if self.last:  # but at the very end they hold no place: spreadsheets leave them
                filled = self.data.rstrip(f" \r\n\x1a{self.layout.separator}".encode())
                is_row[len(Records(filled, self.layout.separator)) :] = False
        is_row[[*self.closing.totals, *self.closing.remarks]] = False
        return is_row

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
        """A title or a gap, then a header, starts another table."""
        filled = np.flatnonzero(~self.records.blank)
        mark = re.escape(self.layout.separator)
        has_number = matches(self.records.text, rf'(?:^|{mark})[ "$€£(-]*[.,]?[0-9]')
        for position in np.flatnonzero(~has_number[filled[:-1]])[: totals.LOOKED_AT].tolist():
            record, below = filled[position : position + 2].tolist()
            if not (self.is_row[record] and has_number[below:].any() and self.layout.has_values):
                continue
            is_apart = record > 0 and self.records.blank[record - 1]
            if any(self.cells(record)[1:]):
                starts = is_apart and all(
                    cell.lower() not in MISSING for cell in self.cells(record)
                )
            else:
                is_header = self.repeats_header[below] or not has_number[below]
                starts = (
                    is_header
                    and all(self.cells(below)[1:2] or [""])
                    and not _is_gap(self.cells(below))
                )
            if starts and (is_apart or self.repeats_header[below] or len(self.cells(record)) == 1):
                above = self.rows_above(self.line)
                above = self.line - self.layout.line if above is None else above
                table = replace(self, data=self.data[: self.records.bounds[record]], last=True)
                rows = above + int(table.is_row.sum())
                raise DataError(
                    f"{self._quoted(record)} starts a second table. To read only the first, use "
                    f"--rows {rows}. For the second, use "
                    f"--skip-rows {self.record_lines[record] - 1}."
                )

    def check_quotes(self) -> None:
        if (bad := self.records.badly_quoted()).any():
            raise DataError(f"{self.record_location(int(bad.argmax()))}: {UNCLOSED_QUOTE}")

    def doubts(self, multiline: bool) -> Iterator[Notice]:
        if found := [record for record in self.closing.totals if not self._subtotals[record]]:
            message = "Left out {} of totals at the end of the table. If data, change the label."
            yield counted(warning("total-row", message), len(found), self._quoted(found[0]))
        if self.says_total and len(sums := np.flatnonzero(self._subtotals)):
            message = "Left out {} of subtotals, whose numbers are the sums of the rows above."
            yield counted(warning("total-row", message), len(sums), self._quoted(int(sums[0])))
        if found := self._fitted_totals:
            message = "Read {} labelled like a subtotal as data. If it is none, delete it."
            yield counted(warning("total-row", message), len(found), self._quoted(found[0]))
        if len(found_again := self._headers_after_gaps()):
            message = "Skipped {} repeating the header, and pooled the tables. For one, use --rows."
            yield counted(
                note("rows-skipped", message), len(found_again), self._quoted(found_again[0])
            )
        if found := self.closing.remarks:
            message = "Skipped {} of remarks under the table."
            yield counted(note("rows-skipped", message), len(found), self._quoted(found[0]))
        if multiline and (merged := self._merged_rows()).any():
            yield warning(
                "quoted-rows",
                "A quoted cell spans lines that each look like a row, and was read as one cell. "
                f"If its quotes are strays, remove them.{FIRST_SEEN}"
                f"{self.record_location(int(merged.argmax()))}.",
            )

    def _headers_after_gaps(self) -> Ints:
        if self.is_plain:
            return np.arange(0)
        return np.flatnonzero(self.repeats_header[1:] & self.records.blank[:-1]) + 1

    def _merged_rows(self) -> Mask:
        mark = re.escape(self.layout.separator)
        line = rf"(?:[^{mark}\n]*{mark}){{{min(self.layout.width - 1, 400)}}}[^{mark}\n]*"
        return matches(self.records.text, rf"^{line}(?:\n{line})+$") & matches(
            self.records.text, rf"\n(?:.*{mark})?[0-9.]+(?:{mark}|$)"
        )
