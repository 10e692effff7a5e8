"""Reads the selected columns of a block, by the quickest way that is safe for it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats
from linfit.data.csv.cells import PANDAS_COLUMNS, Untidy, by_arrow, by_pandas, rows_among_parsed
from linfit.data.csv.raw_block import RawBlock, check_text
from linfit.data.rows import Converter, Rows
from linfit.errors import DataError
from linfit.notices import Notice


class Parser:
    """Reads the selected columns from the raw_blocks of one file."""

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
        # A header that is met again fails as a number, unless its names are such as 2020.
        self._header_stands_out = not all(name[0].isdigit() for name in self.plain)

    def read(self, raw: RawBlock) -> Rows:
        check_text(raw.data, raw.file, raw.line)
        try:
            rows = (
                self.carefully(raw)
                if raw.is_whole_file and len(self.wanted) <= PANDAS_COLUMNS
                else self.quickly(raw)
            )
        except (pa.ArrowInvalid, Untidy, DataError):  # only the careful way knows the true line
            rows = self.carefully(raw)
        multiline = b'"' in raw.data and len(rows) < raw.lines
        if raw.line == raw.layout.line:
            rows.notices += self.file_notices
        rows.notices += raw.doubts(multiline)
        return rows

    def carefully(self, raw: RawBlock) -> Rows:
        cells = dict(zip(self.wanted, by_pandas(raw, self._positions(self.wanted))))
        return self.converter.rows(np.empty((0, raw.is_row.sum())), cells, cells, raw.location)

    def quickly(self, raw: RawBlock) -> Rows:
        floats, texts = self._floats, self._positions(self.texts)

        table = by_arrow(raw, floats, texts, self.decimal)
        parsed = _as_floats(table, len(floats))
        # A row with no number in it may be blank or the header, and a count that is off means
        # empty lines or cells of several lines. Only then are the records looked at.
        numberless = not self._header_stands_out or (
            np.isnan(parsed[0]).any() and np.isnan(parsed).all(axis=0).any()
        )
        if numberless or raw.last or raw.totals or table.num_rows != raw.lines:
            kept = rows_among_parsed(raw, table.num_rows)
            if not kept.all():
                table, parsed = table.filter(kept), parsed[:, kept]
        cells = {name: table[str(j)].combine_chunks() for name, j in zip(self.texts, texts)}
        return self.converter.rows(parsed, cells, cells, raw.location)

    def _positions(self, names: Sequence[str]) -> list[int]:
        return [self.position[name] for name in names]


def _as_floats(table: pa.Table, columns: int) -> Floats:
    """The table's first columns as a (columns, rows) array."""
    if not columns or not table.num_rows:
        return np.empty((columns, table.num_rows))
    (batch,) = table.select(range(columns)).combine_chunks().to_batches()
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T


@dataclass
class CsvBlock:
    raw: RawBlock
    parser: Parser

    def read(self) -> Rows:
        return self.parser.read(self.raw)
