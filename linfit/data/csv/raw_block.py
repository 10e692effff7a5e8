"""A run of a file's records: which are rows, where each stands, and what is amiss in them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Mask
from linfit.data.csv import totals
from linfit.data.csv.layout import Layout
from linfit.data.csv.records import SPACES, UNCLOSED_QUOTE, Records, count_lines, split_cells
from linfit.data.texts import matches
from linfit.errors import DataError
from linfit.notices import FIRST_SEEN, Notice, excerpt, warning

_SMALL_FILE = 1 << 16  # bytes, which pandas reads in a few milliseconds
_LABEL_REACH = 2000  # characters of a record in which its label is sought


def opens_with_row(data: bytes, layout: Layout) -> bool:
    """Whether there is any filled cell, and the first could not begin a totals row or a header."""
    mark = re.escape(layout.separator.encode())
    cell = re.search(rb'[^\s\x1a"%b][^\r\n"%b]{0,80}' % (mark, mark), data)
    if not cell:
        return False
    label = cell[0].decode(errors="ignore").strip()
    return not totals.may_be_summary(label) and label != totals.label_of(layout.names)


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


@dataclass
class RawBlock:
    """Whole records of a file, in UTF-8, and where they stand in it."""

    file: str
    layout: Layout
    data: bytes
    line: int
    last: bool

    @property
    def is_whole_file(self) -> bool:
        """Whether this is all of a small file."""
        return self.last and self.line == self.layout.line and len(self.data) < _SMALL_FILE

    @cached_property
    def lines(self) -> int:
        return count_lines(self.data)

    @cached_property
    def records(self) -> Records:
        return Records(self.data, self.layout.separator)

    @cached_property
    def totals(self) -> list[int]:
        """The records labelled as totals that end the file, or one of several joined by `cat`."""
        ends = np.flatnonzero(self.repeats_header).tolist() if self._says_total else []
        ends += [len(self.records)] if self.last else []
        filled = np.flatnonzero(~self.records.blank) if ends else np.empty(0, int)
        found = []
        for stop in filled.searchsorted(ends):
            ending = filled[:stop][-totals.LOOKED_AT :]
            texts = self.records.text.take(ending).to_pylist()
            rows = [split_cells(text[:_LABEL_REACH], self.layout.separator) for text in texts]
            ordinary, sure = self.layout.ordinary_labels, self.layout.keeps_places
            found += ending[totals.trailing_totals(rows, ordinary, sure)].tolist()
        return found

    @cached_property
    def _says_total(self) -> bool:
        if b"o" not in self.data and b"O" not in self.data:  # one byte is the quicker to look for
            return False
        return bool(matches(pa.array([self.data]), "(?i)total")[0])

    @cached_property
    def repeats_header(self) -> Mask:
        if self.layout.header is None:
            return np.zeros(len(self.records), bool)
        padding = f" \t{self.layout.separator}"
        bare = pc.utf8_trim(self.records.text, padding)
        return np.asarray(pc.equal(bare, self.layout.header.strip(padding)))

    @cached_property
    def is_row(self) -> Mask:
        """Which records are data."""
        blank = self.records.blank
        is_row = ~blank & ~self.repeats_header
        if self.layout.keeps_places and blank.any() and self.layout.separator != SPACES:
            is_row |= blank & (self.records.cell_counts() >= len(self.layout.names))
            if self.last:  # but at the very end they hold no place: spreadsheets leave them
                filled = self.data.rstrip(f" \r\n\x1a{self.layout.separator}".encode())
                is_row[len(Records(filled, self.layout.separator)) :] = False
        is_row[self.totals] = False
        return is_row

    def record_location(self, record: int) -> str:
        return f"{self.file}, line {self.line + self.records.lines_before(record):,}"

    def location(self, row: int) -> str:
        return self.record_location(np.flatnonzero(self.is_row)[row])

    def check_quotes(self) -> None:
        if (bad := self.records.badly_quoted()).any():
            raise DataError(f"{self.record_location(int(bad.argmax()))}: {UNCLOSED_QUOTE}")

    def doubts(self, multiline: bool) -> Iterator[Notice]:
        for record in self.totals:
            text = excerpt(self.records.text[record].as_py())
            message = f"{self.record_location(record)} looks like a totals row and was left out"
            yield warning("total-row", f"{message}: {text}. If it is data, change its label.")
        if self._says_total and not self.layout.keeps_places:
            labelled = matches(self.records.text, totals.subtotal_pattern(self.layout.separator))
            for record in np.flatnonzero(labelled & self.is_row)[:1].tolist():
                yield warning(
                    "total-row",
                    "A row within the table looks like a subtotal, and was read as data. Delete "
                    f"such rows.{FIRST_SEEN}{self.record_location(record)}: "
                    f"{excerpt(self.records.text[record].as_py())}.",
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
