"""Reads the selected columns of a block: pandas for a small or untidy one, Arrow for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats, Texts
from linfit.data.conversion import Cells, Converter, as_floats
from linfit.data.csv.cells import (
    Untidy,
    by_arrow,
    by_pandas,
    read_cells,
    read_page,
    rows_among_parsed,
)
from linfit.data.csv.grid import Grid
from linfit.data.csv.raw_block import RawBlock
from linfit.data.csv.records import SPACES
from linfit.data.rows import Rows
from linfit.data.skipping.judge import Judge
from linfit.errors import DataError
from linfit.notices import Notice


class Parser:
    """Parses the blocks of one file."""

    def __init__(self, converter: Converter, judge: Judge, file_notices: Sequence[Notice]) -> None:
        self.converter, self.judge, self.file_notices = converter, judge, file_notices
        columns, as_text = converter.columns, set(converter.texts)
        self.position = {name: j for j, name in enumerate(columns)}
        self.wanted = list(dict.fromkeys(map(converter.source_of, converter.selection.columns)))
        self.plain = [
            name
            for name in converter.numbers
            if converter.column(name).plain and columns[name].decimal == converter.decimal
            if name not in as_text
        ]
        self.texts = list(set(self.wanted) - set(self.plain))
        self._unread = self.positions(list(columns.keys() - set(self.wanted)))
        passed = columns.keys() & converter.selection.passed
        self._in_use = set(self.positions([*self.wanted, *passed]))
        self._floats = self.positions(self.plain)
        self._tries_grid = bool(self.plain) and converter.decimal == "."
        self._has_markers = False  # for missing numbers, until a block shows one
        # A header that is met again fails as a number, unless its names are such as 2020.
        self._header_stands_out = not all(name[0].isdigit() for name in self.plain)

    def read(self, raw: RawBlock) -> Rows:
        raw.check_text()
        try:
            rows = self.carefully(raw) if raw.is_small_file else self.quickly(raw)
        except pa.ArrowInvalid, Untidy, DataError:  # only the careful way knows the true line
            raw.is_plain = False
            rows = self.carefully(raw)
        raw.check_cells(self._in_use)
        count = len(rows) + rows.findings.excluded
        notices = [*self.file_notices] if raw.first else []
        notices += raw.notices(multiline=count < raw.lines and b'"' in raw.data)
        return rows.accounted(raw.count_filled(), notices, self.converter.file, raw.verdict)

    def _judge(self, raw: RawBlock) -> None:
        raw.verdict = self.judge.of_block(read_page(raw), raw.first, raw.last)

    def _needs_judging(self, raw: RawBlock, parsed: Floats, cells: list[Texts]) -> bool:
        if not raw.is_plain and raw.has_odd_records():
            return True
        if self._unread and raw.has_summary_word():
            cells = [*cells, *read_cells(raw, self._unread)]
        return self.judge.suspects(cells, parsed)

    def carefully(self, raw: RawBlock) -> Rows:
        if raw.verdict is None and (raw.has_summary_word() or raw.has_odd_records()):
            self._judge(raw)
        texts = dict(zip(self.wanted, by_pandas(raw, self.positions(self.wanted))))
        return self.converter.rows(Cells([], np.empty((0, raw.is_row.sum())), texts, raw.origin))

    def quickly(self, raw: RawBlock) -> Rows:
        parsed, cells = self._by_grid(raw) or self._by_arrow(raw)
        rows = parsed.shape[1]
        # A row with no number in it may be blank or the header, and a count that is off means
        # empty lines or cells of several lines. Only then are the records looked at.
        numberless = not self._header_stands_out or (
            np.isnan(parsed[0]).any() and np.isnan(parsed).all(axis=0).any()
        )
        raw.is_plain = not (numberless or raw.last or raw.has_reasons or rows != raw.lines)
        if not (kept := rows_among_parsed(raw, rows)).all():
            parsed, cells = parsed[:, kept], [own.filter(kept) for own in cells]
        if raw.verdict is None and self._needs_judging(raw, parsed, cells):
            self._judge(raw)
            return self.quickly(raw)
        texts = dict(zip(self.texts, cells))
        return self.converter.rows(Cells(self.plain, parsed, texts, raw.origin))

    def _by_grid(self, raw: RawBlock) -> tuple[Floats, list[Texts]] | None:
        layout = raw.layout
        is_plain = layout.separator != SPACES and layout.width == len(layout.names)
        grid = (
            self._tries_grid
            and is_plain
            and Grid.of(raw.data, layout.separator, raw.lines, layout.width)
        )
        if not grid:
            return None
        try:
            return grid.numbers(self._floats), list(map(grid.cells, self.positions(self.texts)))
        except pa.ArrowInvalid:  # a gap or padding, which later blocks are likely to have too
            self._tries_grid = False
            return None

    def _by_arrow(self, raw: RawBlock) -> tuple[Floats, list[Texts]]:
        texts, has_markers = self.positions(self.texts), self._has_markers
        parse = partial(by_arrow, raw, self._floats, texts, self.converter.decimal)
        try:
            table = parse(has_markers)
        except pa.ArrowInvalid:
            if has_markers:
                raise
            table, self._has_markers = parse(), True
        return as_floats(table, len(self._floats)), [table[str(j)].combine_chunks() for j in texts]

    def positions(self, names: Sequence[str]) -> list[int]:
        return [self.position[name] for name in names]


@dataclass(frozen=True)
class CsvBlock:
    raw: RawBlock
    parser: Parser

    def read(self) -> Rows:
        return self.parser.read(self.raw)

    def texts(self, names: Sequence[str]) -> list[Texts]:
        return read_cells(self.raw, self.parser.positions(names))
