"""Parses one block of a file: with Arrow when it is tidy, and with pandas when it is not."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from linfit.arrays import Floats, Mask, Texts
from linfit.errors import DataError
from linfit.notices import FIRST_PLACE, Notice, count, excerpt, warning
from linfit.reading import numbers, totals
from linfit.reading.grid import read_grid
from linfit.reading.layout import Layout
from linfit.reading.records import (
    SPACES,
    UNCLOSED_QUOTE,
    Records,
    count_lines,
    matches,
    split_cells,
    squeeze,
)
from linfit.reading.rows import Converter, Rows

_LABEL_REACH = 2000  # characters of a record in which its label is sought
_NULLS = sorted(
    {pad + f(m) for m in numbers.MISSING for f in (str, str.lower) for pad in ("", " ")}
)


def opens_with_row(data: bytes, separator: str) -> bool:
    """Whether there is any filled cell, and the first could not label a totals row."""
    mark = re.escape(separator.encode())
    cell = re.search(rb'[^\s\x1a"%b][^\r\n"%b]{0,80}' % (mark, mark), data)
    return bool(cell and not totals.may_be_summary(cell[0].decode(errors="ignore").strip()))


class Untidy(Exception):
    """Arrow cannot be trusted with this block."""


@dataclass
class Passage:
    """Whole records of a file, in UTF-8, and where they stand in it."""

    file: str
    layout: Layout
    data: bytes
    line: int
    last: bool

    @cached_property
    def lines(self) -> int:
        return count_lines(self.data)

    @cached_property
    def records(self) -> Records:
        return Records(self.data, self.layout.separator)

    @cached_property
    def totals(self) -> list[int]:
        """The records at the file's end that are labelled as totals."""
        if not self.last:
            return []
        ending = np.flatnonzero(~self.records.blank)[-totals.LOOKED_AT :]
        texts = self.records.text.take(ending).to_pylist()
        rows = [split_cells(text[:_LABEL_REACH], self.layout.separator) for text in texts]
        return [
            int(ending[row]) for row in totals.trailing_totals(rows, self.layout.ordinary_labels)
        ]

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
        if self.layout.keeps_blank_rows and blank.any() and self.layout.separator != SPACES:
            is_row |= blank & (self.records.cell_counts() >= len(self.layout.names))
            if self.last:  # but at the very end they hold no place: spreadsheets leave them
                filled = self.data.rstrip(f" \r\n\x1a{self.layout.separator}".encode())
                is_row[len(Records(filled, self.layout.separator)) :] = False
        is_row[self.totals] = False
        return is_row

    def place_of_record(self, record: int) -> str:
        return f"{self.file}, line {self.line + self.records.lines_before(record):,}"

    def place(self, row: int) -> str:
        return self.place_of_record(np.flatnonzero(self.is_row)[row])

    def check_text(self) -> None:
        try:
            bad = self.data.find(b"\0")
            if bad < 0 and not self.data.isascii():
                self.data.decode()
        except UnicodeDecodeError as error:
            bad = error.start
        if bad >= 0:
            line = self.line + self.data.count(b"\n", 0, bad)
            raise DataError(
                f"{self.file}, line {line:,}: byte 0x{self.data[bad]:02x} is not UTF-8 text. "
                "The file is binary or damaged, or needs its encoding named: --encoding cp1252."
            )

    def check_quotes(self) -> None:
        if (bad := self.records.badly_quoted()).any():
            raise DataError(f"{self.place_of_record(int(bad.argmax()))}: {UNCLOSED_QUOTE}")

    def doubts(self, multiline: bool) -> Iterator[Notice]:
        for record in self.totals:
            text = excerpt(self.records.text[record].as_py())
            message = f"{self.place_of_record(record)} looks like a totals row and was left out"
            yield warning("total-row", f"{message}: {text}. If it is data, change its label.")
        if multiline and (merged := self._merged_rows()).any():
            yield warning(
                "quoted-rows",
                "A quoted cell spans lines that each look like a row, and was read as one cell. "
                f"If its quotes are strays, remove them.{FIRST_PLACE}"
                f"{self.place_of_record(int(merged.argmax()))}.",
            )

    def _merged_rows(self) -> Mask:
        mark = re.escape(self.layout.separator)
        line = rf"(?:[^{mark}\n]*{mark}){{{min(self.layout.width - 1, 400)}}}[^{mark}\n]*"
        return matches(self.records.text, rf"^{line}(?:\n{line})+$") & matches(
            self.records.text, rf"\n(?:.*{mark})?[0-9.]+(?:{mark}|$)"
        )

    def _parsable(self, data: bytes) -> bytes:
        return squeeze(data) if self.layout.separator == SPACES else data

    def by_arrow(self, floats: Sequence[int], texts: Sequence[int], decimal: str) -> pa.Table:
        """The given columns of every record that is not an empty line."""
        names = [str(j) for j in range(self.layout.width)]
        types = {names[j]: pa.float64() for j in floats} | {names[j]: pa.string() for j in texts}
        types |= dict.fromkeys(names[len(self.layout.names) :], pa.null())
        table = csv.read_csv(
            pa.py_buffer(self._parsable(self.data)),
            csv.ReadOptions(use_threads=False, block_size=len(self.data) + 2, column_names=names),
            csv.ParseOptions(delimiter=self.layout.separator),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                include_columns=list(types) or names[:1],
                null_values=_NULLS,
                decimal_point=decimal,
            ),
        )
        quotes_after_padding = b'"' in self.data and any(
            _starts_padded_quote(table[names[j]]) for j in texts
        )
        if quotes_after_padding:
            raise Untidy
        return table

    def by_pandas(self, columns: Sequence[int]) -> list[Texts]:
        """The given columns of every row, as text."""
        self.check_quotes()
        lines = self.records.text.filter(self.is_row).to_pylist()
        if not lines:
            return [pa.array([], pa.string()) for _ in columns]
        tidy = Records(self._parsable("\n".join([*lines, ""]).encode()), self.layout.separator)
        self._check_widths(tidy)
        frame = pd.read_csv(
            # A first line of our own keeps pandas from judging the width, or a BOM, by the data.
            io.BytesIO(tidy.separator.encode() * len(self.layout.names) + b"\n" + tidy.data),
            sep=tidy.separator,
            header=None,
            usecols=sorted({0, *columns}),
            dtype=object,
            na_filter=False,
            skipinitialspace=tidy.separator != SPACES,
            skip_blank_lines=False,
            low_memory=False,
        )
        cells = frame[list(columns)].to_numpy()[1:]
        return [pa.array(column, pa.string()) for column in cells.T]

    def _check_widths(self, tidy: Records) -> None:
        """pandas pads short rows and drops extra cells, so count them first."""
        wanted, mark = len(self.layout.names), tidy.separator
        found = tidy.cell_counts()
        trimmed = pc.ascii_rtrim(tidy.text, f'{mark} "')
        trailing = pc.subtract(*(pc.count_substring(t, mark) for t in (tidy.text, trimmed)))
        wrong = (found < wanted) | (found - np.asarray(trailing) > wanted)
        if wrong.any():
            row = int(wrong.argmax())
            fix = f"Quote any cell that holds the separator, {mark!r}"
            if found[row] < wanted:
                fix = "Complete the row, or delete it if it is a remark"
            raise DataError(
                f"{self.place(row)}: {count(found[row], 'field')} where the table has {wanted:,}, "
                f"in {excerpt(tidy.text[row].as_py())}. {fix}. If every row is misread, set --sep "
                "or --skip-rows."
            )

    def cells(self, columns: Sequence[int] | None = None) -> list[Texts]:
        """The given columns, or all, of every row, as text."""
        self.check_text()
        columns = range(len(self.layout.names)) if columns is None else columns
        with suppress(pa.ArrowInvalid, Untidy):
            table = self.by_arrow((), columns, ".")
            kept = _rows_among_parsed(self, table.num_rows)
            table = table if kept.all() else table.filter(kept)
            return [column.combine_chunks() for column in table.columns[: len(columns)]]
        return self.by_pandas(columns)


def _starts_padded_quote(cells: pa.ChunkedArray) -> bool:
    """Arrow takes a quote after padding, as in `1, "a"`, for part of the text."""
    padded = pc.starts_with(cells, " ")
    return bool(pc.any(padded).as_py() and matches(cells.filter(padded), '^ +"').any())


class Parser:
    """Reads the selected columns from the passages of one file."""

    def __init__(self, converter: Converter, file_notices: Sequence[Notice]) -> None:
        self.converter, self.file_notices = converter, file_notices
        selection, columns = converter.selection, converter.columns
        self.position = {name: j for j, name in enumerate(columns)}
        marks = Counter(columns[name].decimal or "." for name in selection.numbers)
        self.decimal = max(marks, key=marks.__getitem__, default=".")
        labelled = {*selection.labels, *selection.watched}
        self.plain = [
            name
            for name in selection.numbers
            if columns[name].plain
            and (columns[name].decimal or ".") == self.decimal
            and name not in labelled
        ]
        self.wanted = list(dict.fromkeys([*selection.numbers, *selection.labels, *labelled]))
        self.texts = list(set(self.wanted) - set(self.plain))
        self._floats = self._positions(self.plain)
        # Once a block proves not to be a grid, the others probably are not either.
        self._expects_grid = bool(self.plain) and not self.texts and self.decimal == "."

    def read(self, passage: Passage) -> Rows:
        passage.check_text()
        try:
            rows = self.quickly(passage)
        except (pa.ArrowInvalid, Untidy, DataError):  # only the careful way knows the true line
            rows = self.carefully(passage)
        multiline = b'"' in passage.data and len(rows) < passage.lines
        if passage.line == passage.layout.line:
            rows.notices += self.file_notices
        rows.notices += passage.doubts(multiline)
        return rows

    def carefully(self, passage: Passage) -> Rows:
        cells = dict(zip(self.wanted, passage.by_pandas(self._positions(self.wanted))))
        return self.converter.rows(np.empty((0, passage.is_row.sum())), cells, cells, passage.place)

    def quickly(self, passage: Passage) -> Rows:
        layout, floats, texts = passage.layout, self._floats, self._positions(self.texts)
        if self._expects_grid and not passage.totals and layout.width == len(layout.names):
            grid = read_grid(passage.data, layout.separator, (passage.lines, layout.width), floats)
            if grid is not None:
                return self.converter.rows(grid, {}, {}, passage.place)
            self._expects_grid = False
        table = passage.by_arrow(floats, texts, self.decimal)
        parsed = _as_floats(table, len(floats))
        # A row with no number in it may be blank or the header, and a count that is off means
        # empty lines or cells of several lines. Only then are the records looked at.
        numberless = not floats or (
            np.isnan(parsed[0]).any() and np.isnan(parsed).all(axis=0).any()
        )
        if numberless or passage.last or table.num_rows != passage.lines:
            kept = _rows_among_parsed(passage, table.num_rows)
            if not kept.all():
                table, parsed = table.filter(kept), parsed[:, kept]
        cells = {name: table[str(j)].combine_chunks() for name, j in zip(self.texts, texts)}
        return self.converter.rows(parsed, cells, cells, passage.place)

    def _positions(self, names: Sequence[str]) -> list[int]:
        return [self.position[name] for name in names]


def _as_floats(table: pa.Table, columns: int) -> Floats:
    """The table's first columns as a (columns, rows) array."""
    if not columns or not table.num_rows:
        return np.empty((columns, table.num_rows))
    (batch,) = table.select(range(columns)).combine_chunks().to_batches()
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T


def _rows_among_parsed(passage: Passage, parsed: int) -> Mask:
    """Which of the records that Arrow parsed are data."""
    passage.check_quotes()
    kept: Mask = passage.is_row[np.asarray(pc.binary_length(passage.records.text)) > 0]
    if len(kept) != parsed or kept.sum() != passage.is_row.sum():
        raise Untidy
    return kept


@dataclass
class CsvBlock:
    passage: Passage
    parser: Parser

    def read(self) -> Rows:
        return self.parser.read(self.passage)
